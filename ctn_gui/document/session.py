"""A document being worked on."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctn_gui.core.task import Method
from ctn_gui.document.history import History
from ctn_gui.document.model import Box, Document, Image


class Session:
    """A document with its undo history, its selection and its file."""

    def __init__(self, document: Document, path: Path | None = None, scratch: bool = False) -> None:
        self.history = History(document)
        self.path = path
        self.scratch = scratch  # never asked about, never recovered
        self._saved: _State | None = _state(document)
        self.selected = tuple(image.id for image in document.images[:1])  # the first is shown
        self.shown_runs = {run.image.id: run.id for run in document.runs}
        # The image before and after the latest edit, if that stayed inside a box.
        self.last_patch: tuple[str, str, Box] | None = None

    @property
    def unsaved(self) -> bool:
        """Without a file, only edits and runs count: pictures can simply be opened again."""
        if self.scratch or self._saved is None:
            return not self.scratch
        now = _state(self.history.document)
        return now != self._saved if self.path else not now.work <= self._saved.work

    def mark_saved(self, document: Document | None) -> None:
        """None means that nothing of it is saved, as after a crash."""
        self._saved = _state(document) if document else None

    def commit_edits(
        self, label: str, pairs: Sequence[tuple[Image, Image]], box: Box | None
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
            successors = {old.id: new.id for old, new in pairs}
            self.selected = tuple(successors.get(id, id) for id in self.selected)
            self.history.commit(label, document)


class _State(NamedTuple):
    """Enough to tell two documents apart, without keeping their pixels alive."""

    work: frozenset[object]
    images: tuple[str, ...]
    method: Method


def _state(document: Document) -> _State:
    return _State(document.work(), tuple(image.id for image in document.images), document.method)
