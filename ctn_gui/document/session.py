"""A document being worked on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ctn_gui.core.geometry.box import Box
from ctn_gui.core.task import Method
from ctn_gui.document.current import State, showing
from ctn_gui.document.history import History
from ctn_gui.document.model.contrast import Contrast
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.document.project_file.archive import stamp_of
from ctn_gui.document.samples.catalogue import FIRST_METHOD


class Session:
    """A document with its undo history, its selection and its file."""

    def __init__(
        self, document: Document, path: Path | None = None, stamp: str = "", scratch: bool = False
    ) -> None:
        self.history = History(document)
        self.path = path
        self.stamp = stamp  # of the file, when it was opened or saved
        self.file_lost = False  # as of the last `check_file`
        self.contrast = Contrast(document.contrast_limits)
        self.scratch = scratch  # never asked about, never recovered
        self._saved: _Summary | None = _summary(document)
        # The first is shown.
        self.selected = document.selected or tuple(image.id for image in document.images[:1])
        self.view = document.view
        stacks = (image for image in document.images if image.id in document.sights)
        self.sights = {each.id: document.sights[each.id].within(each.picture) for each in stacks}
        # The first start's options that the user has left as they were. They are a demonstration.
        self._preset = set(FIRST_METHOD.options) if document.method == FIRST_METHOD else set()
        # The image before and after the latest edit, if that stayed inside a box.
        self.last_patch: tuple[str, str, Box] | None = None

    @property
    def shown(self) -> str | None:
        """The id of the image in view."""
        return next(iter(self.selected), None)

    @property
    def undo_label(self) -> str | None:
        return self.history.undo_label(self.shown)

    @property
    def redo_label(self) -> str | None:
        return self.history.redo_label(self.shown)

    @property
    def own_method(self) -> Method:
        """The method for pictures, without what only the first start's demonstration has set."""
        method = self.history.document.method
        if self._preset and method == FIRST_METHOD:
            return Method()
        chosen = {name: each for name, each in method.options.items() if name not in self._preset}
        return replace(method, options=chosen)

    def set_method(self, method: Method, for_stacks: bool) -> None:
        """Set the method for pictures, or the one for stacks. This is not an undo step."""
        document = self.history.document
        if for_stacks:
            self.history.document = replace(document, stack_method=method)
            return
        self.history.document = replace(document, method=method)
        self._preset = {
            name
            for name in self._preset
            if method.algorithm == FIRST_METHOD.algorithm
            and method.options.get(name) == FIRST_METHOD.options[name]
        }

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
        limits = {id: each for id, each in dict(self.contrast.chosen).items() if document.image(id)}
        return replace(
            document, selected=self.selected, view=self.view, sights=sights, contrast_limits=limits
        )

    def sight(self, image: Image) -> SliceSettings:
        if not image.picture.is_stack:
            return SliceSettings()
        return self.sights.get(image.id) or SliceSettings.first(image.picture)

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
        """Return what the view shows of an image, and what saving writes."""
        return State.current(self.history.document, image)

    def pick(self, image: Image, run: Run | None) -> None:
        """Show this run, or none, until the image is edited or run again."""
        self.history.document = self.history.document.with_chosen_run(image, run)

    def add_runs(self, runs: Sequence[Run]) -> None:
        """Add runs and show each, even if its image was edited while it ran."""
        document = self.history.document.with_runs(*runs)
        for run in runs:
            document = showing(document, run)
        self.history.document = document

    def commit_edits(
        self,
        label: str,
        pairs: Sequence[tuple[Image, Image]],
        box: Box | None,
        supersedes: bool = False,
        shown: str | None = None,
    ) -> None:
        """Put each new image in the place of its old one, as one undo step.

        `shown` is the id of the image that was in view when the user asked for the edit.
        """
        document = self.history.document
        pairs = [(old, new) for old, new in pairs if new is not old and old in document.images]
        if box and len(pairs) == 1:
            old, new = pairs[0]
            self.last_patch = old.id + old.revision, new.id + new.revision, box
            self.history.commit_image(label, new, box)
        elif pairs:
            documents = []
            for old, new in pairs:
                same = new.id == old.id
                document = document.with_images(new) if same else document.with_successor(old, new)
                if supersedes and not same:
                    document = document.without(old.id)
                documents.append(document)
            self.history.commit(label, *documents, shown=shown)
            successors = {old.id: new.id for old, new in pairs}
            self.selected = tuple(successors.get(id, id) for id in self.selected)


class _Summary(NamedTuple):
    """Enough to tell two documents apart, without keeping their pixels alive."""

    work: frozenset[object]
    images: tuple[str, ...]
    methods: tuple[Method, Method]
    shown_runs: tuple[str | None, ...]


def _summary(document: Document) -> _Summary:
    images = tuple(image.id for image in document.images)
    runs = (State.current(document, image).run for image in document.images)
    shown_runs = tuple(run.id if run else None for run in runs)
    return _Summary(document.work(), images, (document.method, document.stack_method), shown_runs)
