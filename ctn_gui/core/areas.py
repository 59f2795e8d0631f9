"""Cutting a large picture into patches that a local method can take one at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.pixels import row_bands

Area = tuple[slice, slice]  # rows and columns
WHOLE: Area = (slice(None), slice(None))

# Patches start on this grid, so that strided layers meet every pixel in the same phase.
GRID = 16
# A region of damage is cut up until its box has at most this many pixels.
_LARGEST_REGION = 2048 * 2048


@dataclass(frozen=True)
class Patch:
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

    def own(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """What a selection marks in `inner`, at the size of `outer`."""
        own = np.zeros_like(marked[self.outer])
        own[self.crop] = marked[self.inner]
        return own

    @property
    def pixels(self) -> int:
        return math.prod(side.stop - side.start for side in self.outer)


def patches(wanted: NDArray[np.bool_], side: int, margin: int) -> list[Patch]:
    """Patches of at most `side` (plus `margin` all round) that cover an H × W × C selection.

    Each shrinks to the selected pixels inside it, and those without any are left out.
    """
    height, width = wanted.shape[:2]
    found = []
    for rows in _even_parts(height, side):
        for columns in _even_parts(width, side):
            part = wanted[rows, columns]
            if part.any():
                found.append(_around(shifted(bounds(part), (rows, columns)), margin, wanted.shape))
    return found


def regions(missing: NDArray[np.bool_], margin: int) -> list[Patch]:
    """Patches that cover the damage in H × W × C, so that the work follows it and not its box.

    Unlike those of `patches`, they never cut through a wide hole, so each can be filled by itself.
    """
    touched, blank = any_in_cells(missing), None
    waiting, found = [bounds(touched[..., None])], []
    while waiting:
        box = waiting.pop()
        if touched[box].size * GRID**2 > _LARGEST_REGION:
            blank = ~any_in_cells(~missing) if blank is None else blank
            if parts := _halves(touched[box], blank[box]):
                waiting += [shifted(part, box) for part in parts[::-1]]
                continue
        rows, columns = (slice(side.start * GRID, side.stop * GRID) for side in box)
        inner = shifted(bounds(missing[rows, columns]), (rows, columns))
        found.append(_around(inner, margin, missing.shape))
    return found


def _halves(touched: NDArray[np.bool_], blank: NDArray[np.bool_]) -> list[Area]:
    """The damage on either side of the cut near the middle that meets least of it, if any."""
    for axis in sorted((0, 1), key=lambda axis: -touched.shape[axis]):
        length = touched.shape[axis]
        # A hole is wide if it holds 2 × 2 whole cells; the cut keeps clear of those.
        wide = blank[1:, 1:] & blank[:-1, 1:] & blank[1:, :-1] & blank[:-1, :-1]
        barred = np.convolve(wide.any(axis=1 - axis), [1, 1, 1])[:length] > 0
        cuts = np.flatnonzero(~barred[1:]) + 1
        if len(cuts):
            cost = touched.sum(axis=1 - axis)[cuts] + np.abs(cuts - length / 2)
            cut, whole = int(cuts[cost.argmin()]), slice(0, touched.shape[1 - axis])
            sides = [
                (side, whole) if axis == 0 else (whole, side)
                for side in (slice(0, cut), slice(cut, length))
            ]
            return [shifted(bounds(touched[side][..., None]), side) for side in sides]
    return []


def any_in_cells(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which cells of the grid hold any of an H × W × C selection."""
    height, width, channels = marked.shape
    rows = [marked[top : top + GRID].any(axis=0) for top in range(0, height, GRID)]
    starts = np.arange(0, width * channels, GRID * channels)
    return np.logical_or.reduceat(np.reshape(rows, (len(rows), -1)), starts, axis=1)


def cells_of(area: Area) -> Area:
    """The cells of the grid that an area touches."""
    rows, columns = (slice(side.start // GRID, -(-side.stop // GRID)) for side in area)
    return rows, columns


def cell_pixels(cells: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The pixels of those cells, H × W × 1."""
    return cells.repeat(GRID, 0).repeat(GRID, 1)[: shape[0], : shape[1], None]


def cell_bands(shape: tuple[int, ...]) -> Iterator[slice]:
    """Runs of whole rows of cells, each small enough for a float copy to cost little."""
    return row_bands(shape[0], shape[1], GRID)


def _around(inner: Area, margin: int, shape: tuple[int, ...]) -> Patch:
    return Patch(inner, (widened(inner[0], margin, shape[0]), widened(inner[1], margin, shape[1])))


def bounds(marked: NDArray[np.bool_]) -> Area:
    """The smallest rectangle around an H × W × C selection that is not empty."""
    rows = np.flatnonzero(marked.any(axis=(1, 2)))
    columns = np.nonzero(marked[rows[0] : rows[-1] + 1].any(axis=0))[0]
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def union(first: Area | None, second: Area) -> Area:
    if first is None:
        return second
    rows, columns = (
        slice(min(a.start, b.start), max(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )
    return rows, columns


def widened(span: slice, margin: int, length: int) -> slice:
    """`span` with at least `margin` more on each side, out to the grid or the picture's edge."""
    start, stop = (span.start - margin) // GRID, math.ceil((span.stop + margin) / GRID)
    return slice(max(0, start * GRID), min(length, stop * GRID))


def _even_parts(length: int, side: int) -> list[slice]:
    step = GRID * math.ceil(length / math.ceil(length / side) / GRID)
    return [slice(start, min(length, start + step)) for start in range(0, length, step)]


def shifted(area: Area, within: Area) -> Area:
    """An area that counts from the corner of `within`, counted as `within` is."""
    rows, columns = (
        slice(side.start + outer.start, side.stop + outer.start)
        for side, outer in zip(area, within, strict=True)
    )
    return rows, columns
