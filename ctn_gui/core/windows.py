"""Cutting a large picture into windows that a local method can take one at a time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Area = tuple[slice, slice]

# Windows start on this grid, so that strided layers meet every pixel in the same phase.
GRID = 16


@dataclass(frozen=True)
class Window:
    inner: Area  # the part to keep
    outer: Area  # the part to compute: `inner` with its context

    @property
    def crop(self) -> Area:
        """`inner`, counted from the corner of `outer`."""
        rows, columns = (
            slice(inner.start - outer.start, inner.stop - outer.start)
            for inner, outer in zip(self.inner, self.outer, strict=True)
        )
        return rows, columns

    @property
    def pixels(self) -> int:
        return math.prod(side.stop - side.start for side in self.outer)


def windows(wanted: NDArray[np.bool_], side: int, margin: int) -> list[Window]:
    """Windows of at most `side` (plus `margin` all round) that cover an H × W × C selection.

    Each shrinks to the selected pixels inside it, and those without any are left out.
    """
    height, width = wanted.shape[:2]
    found = []
    for rows in _even_parts(height, side):
        for columns in _even_parts(width, side):
            part = wanted[rows, columns]
            if part.any():
                down, across = bounds(part)
                inner = _shifted(down, rows.start), _shifted(across, columns.start)
                outer = widened(inner[0], margin, height), widened(inner[1], margin, width)
                found.append(Window(inner, outer))
    return found


def bounds(marked: NDArray[np.bool_]) -> Area:
    """The smallest rectangle around an H × W × C selection that is not empty."""
    rows = np.flatnonzero(marked.any(axis=(1, 2)))
    columns = np.nonzero(marked[rows[0] : rows[-1] + 1].any(axis=0))[0]
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def widened(span: slice, margin: int, length: int) -> slice:
    """`span` with at least `margin` more on each side, out to the grid or the picture's edge."""
    start, stop = (span.start - margin) // GRID, math.ceil((span.stop + margin) / GRID)
    return slice(max(0, start * GRID), min(length, stop * GRID))


def _even_parts(length: int, side: int) -> list[slice]:
    step = GRID * math.ceil(length / math.ceil(length / side) / GRID)
    return [slice(start, min(length, start + step)) for start in range(0, length, step)]


def _shifted(span: slice, offset: int) -> slice:
    return slice(span.start + offset, span.stop + offset)
