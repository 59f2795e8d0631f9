"""The session: a document that is being worked on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ctn_gui.core.geometry.box import Box
from ctn_gui.core.task import Method
from ctn_gui.document.current import ImageState, with_run_shown
from ctn_gui.document.history import History
from ctn_gui.document.model.contrast import Contrast
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.document.project_file.archive import file_fingerprint
from ctn_gui.document.samples.catalogue import FIRST_METHOD


class Session:
    """A document with its undo history, its selection and its file."""

    def __init__(
        self,
        document: Document,
        path: Path | None = None,
        fingerprint: str = "",
        scratch: bool = False,
    ) -> None:
        self.history = History(document)
        self.path = path
        self.fingerprint = fingerprint  # of the file, when it was opened or saved
        self.file_lost = False  # as of the last `check_file`
        self.contrast = Contrast(document.contrast_limits)
        self.scratch = scratch  # never asked about, never recovered
        self._saved: _Summary | None = _summarise(document)
        # The first is shown.
        self.selected = document.selected or tuple(image.id for image in document.images[:1])
        self.view = document.view
        stacks = (image for image in document.images if image.id in document.slice_settings)
        self.slice_settings = {
            each.id: document.slice_settings[each.id].clamped_to(each.picture) for each in stacks
        }
        # The image before and after the latest edit, if that stayed inside a box.
        self.last_patch: tuple[str, str, Box] | None = None

    @property
    def shown(self) -> str | None:
        """Return the id of the image in view, or None."""
        return next(iter(self.selected), None)

    @property
    def undo_label(self) -> str | None:
        """Return the name of the edit that Undo would take back on the shown image, or None."""
        return self.history.undo_label(self.shown)

    @property
    def redo_label(self) -> str | None:
        """Return the name of the edit that Redo would repeat on the shown image, or None."""
        return self.history.redo_label(self.shown)

    @property
    def own_method(self) -> Method:
        """Return the method for pictures, or the default while the first start's is untouched."""
        method = self.history.document.method
        return Method() if method is FIRST_METHOD else method

    def set_method(self, method: Method, for_stacks: bool) -> None:
        """Set the method for pictures, or the one for stacks. This is not an undo step."""
        document = self.history.document
        if for_stacks:
            self.history.document = replace(document, stack_method=method)
        elif method != document.method:
            self.history.document = replace(document, method=method)

    @property
    def unsaved(self) -> bool:
        """Return whether closing the session would lose work.

        Without a project file, only edits and runs count, because pictures can be opened again.
        """
        if self.scratch or self.file_lost or self._saved is None:
            return not self.scratch
        now = _summarise(self.history.document)
        return now != self._saved if self.path else not now.work <= self._saved.work

    def document_to_save(self) -> Document:
        """Return the document with the present selection, view, slices and contrast limits."""
        document = self.history.document
        slice_settings = {
            id: slice_settings
            for id, slice_settings in dict(self.slice_settings).items()
            if document.image(id)
        }
        limits = {id: each for id, each in dict(self.contrast.chosen).items() if document.image(id)}
        return replace(
            document,
            selected=self.selected,
            view=self.view,
            slice_settings=slice_settings,
            contrast_limits=limits,
        )

    def slice_settings_of(self, image: Image) -> SliceSettings:
        """Return the settings with which a stack is viewed, or the defaults for a picture."""
        if not image.picture.is_stack:
            return SliceSettings()
        return self.slice_settings.get(image.id) or image.initial_slice_settings()

    def mark_saved(self, document: Document | None) -> None:
        """Note which document is on disk. None means that nothing is, as after a crash."""
        self._saved = _summarise(document) if document else None

    def record_save(self, path: Path, fingerprint: str, document: Document) -> None:
        """Note that this document was saved to `path`, and the fingerprint of that file."""
        self.path, self.fingerprint, self.file_lost = path, fingerprint, False
        self.mark_saved(document)

    def check_file(self) -> None:
        """Set `file_lost` if the project file has changed or vanished since it was saved."""
        self.file_lost = self.path is not None and file_fingerprint(self.path) != self.fingerprint

    def state(self, image: Image) -> ImageState:
        """Return what the view shows of an image, and what saving writes."""
        return ImageState.current(self.history.document, image)

    def choose_run(self, image: Image, run: Run | None) -> None:
        """Show this run, or none, until the image is edited or run again."""
        self.history.document = self.history.document.with_chosen_run(image, run)

    def add_runs(self, runs: Sequence[Run]) -> None:
        """Add runs and show each, even if its image was edited while it ran."""
        document = self.history.document.with_runs(*runs)
        for run in runs:
            document = with_run_shown(document, run)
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
    """A few ids and settings that tell two documents apart, without holding their pixels."""

    work: frozenset[object]
    images: tuple[str, ...]
    methods: tuple[Method, Method]
    shown_runs: tuple[str | None, ...]


def _summarise(document: Document) -> _Summary:
    """Return what is compared to find out whether a document has unsaved changes."""
    images = tuple(image.id for image in document.images)
    runs = (ImageState.current(document, image).run for image in document.images)
    shown_runs = tuple(run.id if run else None for run in runs)
    return _Summary(
        document.work_signature(), images, (document.method, document.stack_method), shown_runs
    )
