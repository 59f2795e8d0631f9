"""Boxes: rectangular parts of arrays with any number of axes.

A box is a tuple of slices, so it indexes an array as it is. It may have fewer axes than the array,
and then takes all of the remaining ones. A picture's boxes have rows and columns only.
"""

import math
from collections.abc import Sequence

import numpy as np

from ctn_gui.core.data.pixels import Missing, Pixels

Box = tuple[slice, ...]
# All of an array of any size. The functions below need real bounds, which `whole` gives.
WHOLE: Box = (slice(None), slice(None))


def whole(shape: Sequence[int]) -> Box:
    """Return the box that covers an array of this shape."""
    return tuple(slice(0, length) for length in shape)


def lengths(box: Box) -> tuple[int, ...]:
    """Return a box's length along each axis."""
    return tuple(side.stop - side.start for side in box)


def bounding_box(marked: Missing, shape: Sequence[int] | None = None) -> Box:
    """Return the smallest box around the true values of a mask, which must have some.

    The box has rows and columns or, with `shape`, the axes of that shape. Along an axis where the
    mask has a length of 1, it then spans the whole shape.
    """
    box = []
    for axis, length in enumerate(shape or marked.shape[:2]):
        # Reducing the leading axes first, and narrowing as it goes, keeps a large mask quick.
        rest = np.asarray(marked.any(axis=tuple(range(axis)))) if axis else marked
        any_there = rest.any(axis=tuple(range(1, rest.ndim)))
        first, last = np.flatnonzero(any_there)[[0, -1]].tolist()
        box.append(slice(first, last + 1) if marked.shape[axis] > 1 else slice(0, length))
        marked = marked[(*[slice(None)] * axis, slice(first, last + 1))]
    return tuple(box)


def union(first: Box | None, second: Box) -> Box:
    """Return the smallest box that holds both boxes. None stands for an empty box."""
    if first is None:
        return second
    pairs = zip(first, second, strict=True)
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)


def expanded(box: Box, margin: int | Sequence[int], shape: Sequence[int], grid: int = 1) -> Box:
    """Return a box with a margin on every side, out to multiples of `grid` but within `shape`."""
    margins = margin if isinstance(margin, Sequence) else [margin] * len(box)
    return tuple(
        slice(
            max(0, (side.start - extra) // grid * grid),
            min(length, math.ceil((side.stop + extra) / grid) * grid),
        )
        for side, extra, length in zip(box, margins, shape, strict=False)
    )


def from_local(box: Box, outer: Box) -> Box:
    """Convert a box that counts from the corner of `outer` to the coordinates of `outer` itself.

    Along any further axes of `outer`, the result spans all of `outer`.
    """
    pairs = zip(box, outer, strict=False)
    moved = (slice(side.start + at.start, side.stop + at.start) for side, at in pairs)
    return (*moved, *outer[len(box) :])


def to_local(box: Box, outer: Box) -> Box:
    """Convert a box so that it counts from the corner of `outer`."""
    pairs = zip(box, outer, strict=True)
    return tuple(slice(side.start - at.start, side.stop - at.start) for side, at in pairs)


def part_of(array: Pixels, box: Box) -> Pixels:
    """Index a mask or another array that is to be broadcast: an axis of length 1 stays as it is."""
    pairs = zip(box, array.shape, strict=False)
    return array[tuple(side if length > 1 else slice(None) for side, length in pairs)]
