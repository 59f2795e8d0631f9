"""A document being worked on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ctn_gui.core.areas import Area
from ctn_gui.core.task import Method
from ctn_gui.document.contrast import Contrast
from ctn_gui.document.current import State
from ctn_gui.document.history import History
from ctn_gui.document.model import Document, Image, Run
from ctn_gui.document.project import stamp_of
from ctn_gui.document.sight import Sight


class Session:
    """A document with its undo history, its selection and its file."""

    def __init__(
        self, document: Document, path: Path | None = None, stamp: str = "", scratch: bool = False
    ) -> None:
        self.history = History(document)
        self.path = path
        self.stamp = stamp  # of the file, when it was opened or saved
        self.file_lost = False  # as of the last `check_file`
        self.contrast = Contrast()
        self.scratch = scratch  # never asked about, never recovered
        self._saved: _Summary | None = _summary(document)
        # The first is shown.
        self.selected = document.selected or tuple(image.id for image in document.images[:1])
        self.view = document.view
        stacks = (image for image in document.images if image.id in document.sights)
        self.sights = {each.id: document.sights[each.id].within(each.picture) for each in stacks}
        # For each image, the run that the user chose to look at, and the image's revision then.
        self._picks: dict[str, tuple[str | None, str]] = {}
        # The image before and after the latest edit, if that stayed inside a box.
        self.last_patch: tuple[str, str, Area] | None = None

    @property
    def unsaved(self) -> bool:
        """Without a file, only edits and runs count: pictures can simply be opened again."""
        if self.scratch or self.file_lost or self._saved is None:
            return not self.scratch
        now = _summary(self.history.document)
        return now != self._saved if self.path else not now.work <= self._saved.work

    def as_seen(self) -> Document:
        """The document to save, which reopens on the same picture and view."""
        document = self.history.document
        sights = {id: sight for id, sight in dict(self.sights).items() if document.image(id)}
        return replace(document, selected=self.selected, view=self.view, sights=sights)

    def sight(self, image: Image) -> Sight:
        if not image.picture.is_stack:
            return Sight()
        return self.sights.get(image.id) or Sight.first(image.picture)

    def mark_saved(self, document: Document | None) -> None:
        """None means that nothing of it is saved, as after a crash."""
        self._saved = _summary(document) if document else None

    def saved_as(self, path: Path, stamp: str, document: Document) -> None:
        self.path, self.stamp, self.file_lost = path, stamp, False
        self.mark_saved(document)

    def check_file(self) -> None:
        """A file that has changed or vanished no longer holds this work."""
        self.file_lost = self.path is not None and stamp_of(self.path) != self.stamp

    def state(self, image: Image) -> State:
        """What is shown of an image: its current state, unless the user has picked another run."""
        document = self.history.document
        id, revision = self._picks.get(image.id, (None, None))
        if revision == image.revision and ((run := document.run(id)) or id is None):
            return State(image, run)
        return State.current(document, image)

    def pick(self, image: Image, run: Run | None) -> None:
        """Show this run, or none, until the image is edited or run again."""
        self._picks[image.id] = run.id if run else None, image.revision

    def show_current(self) -> None:
        self._picks.clear()

    def add_runs(self, runs: Sequence[Run]) -> None:
        """Each is shown, even if its image was edited while it ran."""
        self.history.document = document = self.history.document.with_runs(*runs)
        for run in runs:
            self._picks.pop(run.image.id, None)
            if image := document.image(run.image.id):
                state = self.state(image)
                if run not in (state.run, state.outdated):
                    self.pick(image, run)

    def commit_edits(
        self,
        label: str,
        pairs: Sequence[tuple[Image, Image]],
        box: Area | None,
        supersedes: bool = False,
    ) -> None:
        """Put each new image in the place of its old one, as one undo step."""
        document = self.history.document
        pairs = [(old, new) for old, new in pairs if new is not old and old in document.images]
        if box and len(pairs) == 1:
            old, new = pairs[0]
            self.last_patch = old.id + old.revision, new.id + new.revision, box
            self.history.commit_image(label, new, box)
        elif pairs:
            for old, new in pairs:
                same = new.id == old.id
                document = document.with_images(new) if same else document.with_successor(old, new)
                if supersedes and not same:
                    document = document.without(old.id)
            successors = {old.id: new.id for old, new in pairs}
            self.selected = tuple(successors.get(id, id) for id in self.selected)
            self.history.commit(label, document)


class _Summary(NamedTuple):
    """Enough to tell two documents apart, without keeping their pixels alive."""

    work: frozenset[object]
    images: tuple[str, ...]
    methods: tuple[Method, Method]


def _summary(document: Document) -> _Summary:
    images = tuple(image.id for image in document.images)
    return _Summary(document.work(), images, (document.method, document.stack_method))
