"""The reference to a file that is too large for memory, of which an image holds a few slices."""

from dataclasses import dataclass, replace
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

    def with_mask_edit(self, before: Missing | None, after: Missing | None) -> Self:
        """Return the excerpt after an edit of its image's mask.

        What the edit marks or unmarks in all the image's slices, it does in all the file's.
        """
        given = [each for each in (before, after) if each is not None]
        nothing = np.zeros((1,) * given[0].ndim, bool)
        old, new = np.broadcast_arrays(
            *(nothing if each is None else each for each in (before, after))
        )
        marks = self.marks
        for changed, erase in ((new & ~old, False), (old & ~new, True)):
            # A stroke through all the slices also changes only some of them if the others had it.
            anywhere = changed.any(self.axis, keepdims=True)
            through = (old if erase else new).all(self.axis, keepdims=True) & anywhere
            if erase:
                through &= ~new.any(self.axis, keepdims=True)
            if through.any():
                marks = marks.painted(0, self.length, through, erase=erase)
            for at, own in enumerate(
                np.split(changed & ~through, changed.shape[self.axis], self.axis)
            ):
                if own.any():
                    marks = marks.painted(
                        self.start + at, self.start + at + 1, own.copy(), erase=erase
                    )
        return replace(self, marks=marks)
