"""The reference to a file that is too large for memory, of which an image holds a few slices."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from ctn_gui.core.damage.ranged_mask import RangedMask
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.geometry.box import Box, whole
from ctn_gui.io.fingerprint import Fingerprint
from ctn_gui.io.reading import ReadOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class Excerpt:
    """Which slices of which file an image holds, and the marks of all of that file."""

    path: str
    fingerprint: Fingerprint
    axes: tuple[str, ...] | None  # as the user named them, in the file's order
    length: int  # of the file, along the axis of `marks`
    start: int  # the first of the image's slices
    count: int  # how many it has
    marks: RangedMask

    @property
    def axis(self) -> int:
        """The number of the axis along which the image holds only some slices."""
        return self.marks.axis

    @property
    def reading(self) -> ReadOptions:
        """The options with which the file is read."""
        return ReadOptions(axes=self.axes)

    def holds(self, position: int) -> bool:
        """Return whether the image has the file's slice at this position."""
        return self.start <= position < self.start + self.count

    def start_for(self, position: int) -> int:
        """Return the first of the slices that are read together with the one at this position."""
        return min(position - position % self.count, self.length - self.count)

    def box(self, shape: tuple[int, ...]) -> Box:
        """Return where an image of this shape lies in the file."""
        box = list(whole(shape))
        box[self.axis] = slice(self.start, self.start + self.count)
        return tuple(box)

    def problem(self) -> str | None:
        """Return a sentence if the file has moved or changed, or else None. It reads a little."""
        path = Path(self.path)
        try:
            if not path.is_file():
                return f"{path.name} is no longer in {path.parent}."
            if Fingerprint.of(path) != self.fingerprint:
                return f"{path.name} has changed since it was opened."
        except OSError as error:
            return f"{path.name} cannot be read: {error.strerror}."
        return None

    def painted(self, marks: Missing, *, erase: bool = False) -> Self:
        """Return the excerpt with some marks of its image added to the file's, or erased.

        Marks with a length of 1 along `axis` hold for the whole file. Others hold only for the
        image's slices, even if those all have them.
        """
        edges = range(self.start, self.start + self.count + 1)
        spans = [(0, self.length)] if marks.shape[self.axis] == 1 else list(pairwise(edges))
        ranged = self.marks
        for (start, stop), own in zip(spans, np.split(marks, len(spans), self.axis), strict=True):
            if own.any():
                ranged = ranged.painted(start, stop, own.copy(), erase=erase)
        return replace(self, marks=ranged)

    def with_mask_added(self, missing: Missing) -> Self:
        """Return the excerpt with a mask that was found in its image, or made for it, added.

        What the mask has in all the image's slices, such as a dead pixel, holds for the whole file.
        """
        common = np.logical_and.reduce(missing, self.axis, keepdims=True)
        return self.painted(common).painted(missing & ~common)

    def cleared(self) -> Self:
        """Return the excerpt with no marks in any of the file's slices."""
        return replace(self, marks=RangedMask(self.axis))
