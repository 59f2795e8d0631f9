"""Undo and redo for each picture, within one budget of bytes.

A step names the pictures that it changes. Steps of different pictures do not depend on each other,
so the latest step of one picture can be undone while later steps of other pictures stay.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np

from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.geometry.box import Box, bounding_box
from ctn_gui.core.sizes import array_sizes
from ctn_gui.document.current import with_run_shown
from ctn_gui.document.model.document import Document, Image, Run

BUDGET_BYTES = 512 << 20
_MOST_STEPS = 1000


@dataclass(frozen=True)
class _EarlierImages:
    """A change that puts back some images and their deleted runs.

    It does not remove an image that has later runs.
    """

    ids: frozenset[str]  # those that have no entry in `images` did not exist yet
    images: Mapping[int, Image]  # by their places in the document
    restores: tuple[Run, ...]
    removes: frozenset[str]  # ids of runs

    @classmethod
    def between(cls, old: Document, new: Document, ids: Collection[str] = ()) -> "_EarlierImages":
        """Return the way back from `new` to `old`, for the images that differ and for `ids`."""
        before, after = ({run.id for run in document.runs} for document in (old, new))
        gone = tuple(run for run in old.runs if run.id not in after)
        added = [run for run in new.runs if run.id not in before]
        changed = {image.id for image in set(old.images) ^ set(new.images)}
        changed.update(ids, (run.image.id for run in (*gone, *added)))
        images = {place: image for place, image in enumerate(old.images) if image.id in changed}
        return cls(frozenset(changed), images, gone, frozenset(after - before))

    def revert(
        self, document: Document, in_use: Collection[str]
    ) -> tuple[Document, "_EarlierImages"]:
        """Return the document with the earlier images, and the change that redoes the edit.

        The images whose ids are `in_use` are not removed.
        """
        kept = document.with_runs(*self.restores).without(*self.removes)
        needed = {*in_use, *(run.image.id for run in kept.runs)}
        needed.update(image.id for image in self.images.values())
        images = [image for image in kept.images if image.id in needed or image.id not in self.ids]
        for place, image in self.images.items():
            if kept.image(image.id) is None:
                images.insert(place, image)
        earlier = replace(kept, images=tuple(images)).with_images(*self.images.values())
        return earlier, self.between(document, earlier, self.ids)


@dataclass(frozen=True)
class _EarlierStrengths:
    """A change that puts back a run's denoising strengths, and shows that run."""

    run: str
    strength: float
    colour_strength: float | None

    @classmethod
    def from_run(cls, run: Run) -> "_EarlierStrengths":
        """Return the change that puts back the strengths which this run has at present."""
        return cls(run.id, run.strength, run.colour_strength)

    def revert(
        self, document: Document, in_use: Collection[str]
    ) -> tuple[Document, "_EarlierStrengths"]:
        """Return the document with the earlier strengths, and the change that redoes them."""
        run = document.run(self.run)
        assert run is not None
        earlier = replace(run, strength=self.strength, colour_strength=self.colour_strength)
        return with_run_shown(document.with_runs(earlier), earlier), self.from_run(run)


@dataclass(frozen=True)
class _EarlierBox:
    """A change that puts back one box of an image, so that a stroke costs only its own size."""

    id: str
    revision: str
    box: Box
    pixels: Pixels | None  # None if the edit left them alone
    missing: Missing | None  # None if there was no mask

    @classmethod
    def between(cls, old: Image, new: Image, box: Box) -> "_EarlierBox":
        """Return the way back from `new` to `old`, which differ only inside the box."""
        same = old.picture.pixels is new.picture.pixels
        pixels = None if same else old.picture.pixels[box].copy()
        missing = None if old.missing is None else old.missing[box].copy()
        return cls(old.id, old.revision, box, pixels, missing)

    def revert(self, document: Document, in_use: Collection[str]) -> tuple[Document, "_EarlierBox"]:
        """Return the document with the box put back, and the change that redoes the edit."""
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


def _box_of_mask_changes(old: Image, new: Image) -> Box | None:
    """Return the rows and columns in which two versions of a stack's mask differ.

    Returns None if they do not differ, or if the pixels or the mask's shape have changed.
    """
    if old.picture is not new.picture or old.missing is None or new.missing is None:
        return None
    if old.missing.shape != new.missing.shape or old.missing.shape[:2] != old.shape[:2]:
        return None
    changed = (old.missing != new.missing).reshape(*old.shape[:2], -1)
    return bounding_box(changed) if changed.any() else None


_Change = _EarlierImages | _EarlierStrengths | _EarlierBox


@dataclass(frozen=True, eq=False)
class _UndoStep:
    """One entry of the undo or redo list: a change, and the images that it concerns."""

    label: str
    command: int  # a command that edits several pictures makes a step for each, with one number
    images: frozenset[str]  # the ids of the images that it changes
    shown: str | None  # the id of the image that was in view, which may be none of those
    change: _Change
    sizes: dict[int, int]  # bytes of each array that it holds, by identity


class History:
    """The current document, with its undo and redo steps.

    The latest command is kept whatever its size. Methods take `shown`, the id of the image in view.
    """

    def __init__(self, document: Document, budget: int = BUDGET_BYTES) -> None:
        self.document = document  # assign to it for changes that undo should not see
        self._budget = budget
        self._commands = count()
        self._past: list[_UndoStep] = []
        self._future: list[_UndoStep] = []  # the step that was undone last is at the end
        self._fresh: _UndoStep | None = None  # the latest step, until something is undone

    @property
    def is_empty(self) -> bool:
        """Return whether there is nothing to undo or redo, on any image."""
        return not (self._past or self._future)

    def undo_label(self, shown: str | None) -> str | None:
        """Return the name of what `undo` would take back, or None if there is nothing."""
        return next((step.label for step in self._next_steps(self._past, shown)), None)

    def redo_label(self, shown: str | None) -> str | None:
        """Return the name of what `redo` would do again, or None if there is nothing."""
        return next((step.label for step in self._next_steps(self._future, shown)), None)

    def commit(self, label: str, *documents: Document, shown: str | None = None) -> None:
        """Record one command. If it edits several images, give the document after each edit."""
        changes = [_EarlierImages.between(*pair) for pair in pairwise((self.document, *documents))]
        self._push(label, [(each.ids, each) for each in changes], documents[-1], shown)

    def commit_image(self, label: str, image: Image, box: Box | None = None) -> None:
        """Record an edit. `box` promises that only pixels and mask changed, and only inside it."""
        old, document = self.document.image(image.id), self.document.with_images(image)
        if box and old and image.picture.is_stack:
            box = _box_of_mask_changes(old, image)  # the box may be one of any plane
        # An excerpt may hold other slices by the time that the edit is undone.
        if box is None or old is None or old.recipe is not None or old.excerpt:
            self.commit(label, document)
        else:
            self._push(label, [({image.id}, _EarlierBox.between(old, image, box))], document)

    def commit_strengths(self, label: str, run: Run, continues: bool = False) -> None:
        """Record a run's new strengths. A change that `continues` the last one joins its step."""
        old, document = self.document.run(run.id), self.document.with_runs(run)
        assert old is not None
        last = self._fresh.change if self._fresh else None
        if continues and isinstance(last, _EarlierStrengths) and last.run == run.id:
            self.document = document
        else:
            self._push(label, [({run.image.id}, _EarlierStrengths.from_run(old))], document)

    def undo(self, shown: str | None, in_use: Collection[str] = ()) -> None:
        """Take back the shown image's latest command, or a later removal of images.

        The images `in_use` are not removed, because a run on them is still to end.
        """
        self._revert_steps(self._past, self._future, shown, in_use)

    def redo(self, shown: str | None, in_use: Collection[str] = ()) -> None:
        """Do again what was last undone on the shown image."""
        self._revert_steps(self._future, self._past, shown, in_use)

    def held_bytes(self) -> int:
        """Return the memory that only undo and redo keep alive."""
        sizes: dict[int, int] = {}
        for step in (*self._past, *self._future):
            sizes |= step.sizes
        in_use = array_sizes(self.document.images)
        return sum(size for identity, size in sizes.items() if identity not in in_use)

    def _next_steps(self, steps: list[_UndoStep], shown: str | None) -> Iterator[_UndoStep]:
        """Yield the steps of the latest command that can be taken with this image in view."""
        present = {image.id for image in self.document.images}
        covered: set[str] = set()  # images that have a later step
        command = None
        for step in reversed(steps):
            if not step.images & covered:
                # A removed image cannot be in view, so its removal is undone from any image.
                removal = steps is self._past and not step.images & present
                own = shown is not None and (shown in step.images or shown == step.shown)
                if command is None and (own or removal):
                    command = step.command
                if step.command == command:
                    yield step
            covered |= step.images

    def _push(
        self,
        label: str,
        changes: Sequence[tuple[Collection[str], _Change]],
        document: Document,
        shown: str | None = None,
    ) -> None:
        """Record one command's changes, make `document` current, and trim to the budget."""
        command = next(self._commands)
        for ids, change in changes:
            if ids:
                sizes = array_sizes(change)
                self._fresh = _UndoStep(label, command, frozenset(ids), shown, change, sizes)
                self._past.append(self._fresh)
                self._forget_redo(ids)
        self.document = document
        while len(self._past) > _MOST_STEPS or self.held_bytes() > self._budget:
            if self._past and self._past[0].command != command:
                del self._past[0]
            elif self._future:
                del self._future[0]
            else:
                break

    def _forget_redo(self, edited: Collection[str]) -> None:
        """Drop the undone steps of these images, and the steps that build on those."""
        stale = set(edited)
        for step in self._future[::-1]:
            if step.images & stale or step.shown in stale:
                stale |= step.images
                self._future.remove(step)

    def _revert_steps(
        self,
        source: list[_UndoStep],
        target: list[_UndoStep],
        shown: str | None,
        in_use: Collection[str],
    ) -> None:
        """Revert the next command of the list `source`, and put its inverse on `target`."""
        self._fresh = None
        for step in list(self._next_steps(source, shown)):
            self.document, inverse = step.change.revert(self.document, in_use)
            source.remove(step)
            target.append(replace(step, change=inverse, sizes=array_sizes(inverse)))
