"""Undo and redo, bounded by bytes."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.areas import Area, bounds
from ctn_gui.core.pixels import Missing, Pixels
from ctn_gui.core.sizes import array_sizes
from ctn_gui.document.model import Document, Image, Run

BUDGET_BYTES = 512 << 20
_MOST_STEPS = 1000


@dataclass(frozen=True)
class _EarlierImages:
    """Goes back to an earlier list of images. Runs made since then stay, with their images."""

    images: tuple[Image, ...]
    restores: tuple[Run, ...]
    removes: frozenset[str]

    @classmethod
    def between(cls, old: Document, new: Document) -> "_EarlierImages":
        before, after = ({run.id for run in document.runs} for document in (old, new))
        gone = tuple(run for run in old.runs if run.id not in after)
        return cls(old.images, gone, frozenset(after - before))

    def revert(
        self, document: Document, in_use: Collection[str]
    ) -> tuple[Document, "_EarlierImages"]:
        kept = document.with_runs(*self.restores).without(*self.removes)
        needed = {*in_use, *(run.image.id for run in kept.runs)}
        needed -= {image.id for image in self.images}
        images = list(self.images)
        for place, image in enumerate(document.images):
            if image.id in needed:
                images.insert(place, image)
        earlier = replace(kept, images=tuple(images))
        return earlier, self.between(document, earlier)


@dataclass(frozen=True)
class _EarlierArea:
    """Goes back on an edit inside one box, so that a stroke costs its own size and no more."""

    id: str
    revision: str
    box: Area
    pixels: Pixels | None  # None if the edit left them alone
    missing: Missing | None  # None if there was no mask

    @classmethod
    def between(cls, old: Image, new: Image, box: Area) -> "_EarlierArea":
        same = old.picture.pixels is new.picture.pixels
        pixels = None if same else old.picture.pixels[box].copy()
        missing = None if old.missing is None else old.missing[box].copy()
        return cls(old.id, old.revision, box, pixels, missing)

    def revert(
        self, document: Document, in_use: Collection[str]
    ) -> tuple[Document, "_EarlierArea"]:
        image = document.image(self.id)
        assert image is not None
        picture, missing = image.picture, None
        if self.pixels is not None:
            picture = picture.with_pixels(picture.pixels.copy())
            picture.pixels[self.box] = self.pixels
        if self.missing is not None:
            blank = (*image.shape[:2], *self.missing.shape[2:])
            missing = np.zeros(blank, bool) if image.missing is None else image.missing.copy()
            missing[self.box] = self.missing
        earlier = replace(image, picture=picture, missing=missing, revision=self.revision)
        return document.with_images(earlier), self.between(image, earlier, self.box)


def _where_marks_differ(old: Image, new: Image) -> Area | None:
    """The rows and columns of a stack, if nothing else has changed, not even the mask's shape."""
    if old.picture is not new.picture or old.missing is None or new.missing is None:
        return None
    if old.missing.shape != new.missing.shape or old.missing.shape[:2] != old.shape[:2]:
        return None
    changed = (old.missing != new.missing).reshape(*old.shape[:2], -1)
    return bounds(changed) if changed.any() else None


@dataclass(frozen=True)
class _UndoStep:
    label: str
    change: _EarlierImages | _EarlierArea
    sizes: dict[int, int]  # bytes of each array that it holds, by identity

    @classmethod
    def of(cls, label: str, change: _EarlierImages | _EarlierArea) -> "_UndoStep":
        return cls(label, change, array_sizes(change))


class History:
    """The current document, and the way back. The latest step is kept whatever its size."""

    def __init__(self, document: Document, budget: int = BUDGET_BYTES) -> None:
        self.document = document  # assign to it for changes that undo should not see
        self._budget = budget
        self._past: list[_UndoStep] = []
        self._future: list[_UndoStep] = []

    @property
    def undo_label(self) -> str | None:
        return self._past[-1].label if self._past else None

    @property
    def redo_label(self) -> str | None:
        return self._future[-1].label if self._future else None

    def commit(self, label: str, document: Document) -> None:
        # Undo takes no run away, not even one that came with this step.
        back = replace(_EarlierImages.between(self.document, document), removes=frozenset())
        self._push(label, back, document)

    def commit_image(self, label: str, image: Image, box: Area | None = None) -> None:
        """`box` promises that only pixels and mask have changed, and only inside it."""
        old, document = self.document.image(image.id), self.document.with_images(image)
        if box and old and image.picture.is_stack:
            box = _where_marks_differ(old, image)  # the box may be one of any plane
        if box is None or old is None or old.recipe is not None:
            self.commit(label, document)
        else:
            self._push(label, _EarlierArea.between(old, image, box), document)

    def undo(self, in_use: Collection[str] = ()) -> None:
        """The images with these ids stay too, for a run that is still to end."""
        self._move(self._past, self._future, in_use)

    def redo(self, in_use: Collection[str] = ()) -> None:
        self._move(self._future, self._past, in_use)

    def held_bytes(self) -> int:
        """The memory that only undo and redo keep alive."""
        sizes: dict[int, int] = {}
        for step in (*self._past, *self._future):
            sizes |= step.sizes
        in_use = array_sizes(self.document.images)
        return sum(size for identity, size in sizes.items() if identity not in in_use)

    def _push(self, label: str, change: _EarlierImages | _EarlierArea, document: Document) -> None:
        self.document = document
        self._past.append(_UndoStep.of(label, change))
        self._future.clear()
        del self._past[:-_MOST_STEPS]
        while len(self._past) > 1 and self.held_bytes() > self._budget:
            del self._past[0]

    def _move(
        self, source: list[_UndoStep], target: list[_UndoStep], in_use: Collection[str]
    ) -> None:
        if source:
            step = source[-1]
            self.document, inverse = step.change.revert(self.document, in_use)
            source.pop()
            target.append(_UndoStep.of(step.label, inverse))
