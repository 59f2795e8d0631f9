"""Cutting pictures and stacks into tiles, so that time and memory follow the work to be done.

Neighbouring tiles share values in one of two ways. A tile can compute a margin and throw it away,
which suits a method that looks only so far. Or it can keep all, and fade in over the tiles before
it, which suits a method whose results differ from tile to tile.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ctn_gui.core.data.data import BANDS, COLOUR, COLUMNS, ROWS
from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.geometry.box import (
    Box,
    bounding_box,
    expanded,
    from_local,
    lengths,
    to_local,
    whole,
)
from ctn_gui.core.geometry.grid import GRID, any_in_cells, pixels_of

# A stack's tile has at most so many values, and is at most so long on any axis.
MOST_VALUES, _LONGEST = 3_000_000, 512
_PLANE_OVERLAP, _OVERLAP = 16, 6
# A pixel's bands tell more about each other than its neighbours do, so they are cut last.
_BAND_WEIGHT = 1 / 4
# A region of damage is cut up until its box has at most this many pixels.
_LARGEST_REGION = 2048 * 2048


@dataclass(frozen=True)
class Tile:
    """A box to restore, with what it shares with its neighbours."""

    inner: Box  # the part to keep
    outer: Box  # the part to compute: `inner` with its margin
    fade: tuple[int, ...] = ()  # along each axis, how far it overlaps the tile before it

    @classmethod
    def around(cls, inner: Box, margin: int, shape: Sequence[int]) -> "Tile":
        """Return a picture's tile with at least this margin, whose outer box is on the grid."""
        return cls(inner, expanded(inner, margin, shape, GRID))

    @property
    def crop(self) -> Box:
        """`inner`, counted from the corner of `outer`."""
        return to_local(self.inner, self.outer)

    @property
    def size(self) -> int:
        """The number of pixels or entries in `outer`."""
        return math.prod(lengths(self.outer))

    def inner_part(self, marked: Missing) -> Missing:
        """Return a mask's part in `outer`, with all that lies in the margin cleared."""
        part = np.zeros_like(marked[self.outer])
        part[self.crop] = marked[self.inner]
        return part


def fading_tiles(box: Box, sizes: Sequence[int], counts: Sequence[int]) -> list[Tile]:
    """Spread tiles of these sizes evenly over a box, so many along each axis, in reading order."""
    each_axis = map(_even_spans, box, sizes, counts)
    pairs = (zip(*spans, strict=True) for spans in itertools.product(*each_axis))
    return [Tile(sides, sides, fade) for sides, fade in pairs]


def ramp(length: int, fade: int) -> Floats:
    """Return `length` weights that rise in a line over the first `fade`, and then stay at 1."""
    return np.minimum(np.arange(1, length + 1, dtype=np.float32) / (fade + 1), 1)


def slabs(shape: Sequence[int], order: Sequence[int], most_values: int) -> Iterator[Box]:
    """Yield boxes of about `most_values` at most that tile an array, each an unbroken run of it.

    `order` lists the axes that may be cut, from the slowest in the array's file to the fastest.
    """
    sizes = list(shape)
    for axis in order:
        sizes[axis] = min(shape[axis], max(1, most_values // (math.prod(sizes) // sizes[axis])))
    box = list(whole(shape))
    for corner in itertools.product(*(range(0, shape[axis], sizes[axis]) for axis in order)):
        for axis, start in zip(order, corner, strict=True):
            box[axis] = slice(start, min(shape[axis], start + sizes[axis]))
        yield tuple(box)


def stack_tiles(
    shape: tuple[int, ...], axes: tuple[str, ...], wanted: Missing | None, context: int
) -> list[Tile]:
    """Return fading tiles that cover the `wanted` values of a stack, and `context` around them.

    None stands for all the values. A small stack is one tile.
    """
    box, counts = whole(shape), [1] * len(shape)
    if math.prod(shape) <= MOST_VALUES and max(shape) <= 4 * _LONGEST:
        return fading_tiles(box, shape, counts)
    if wanted is not None:
        margins = [shape[k] if axis in (BANDS, COLOUR) else context for k, axis in enumerate(axes)]
        box = expanded(bounding_box(wanted, shape), margins, shape)
    sizes = list(lengths(box))
    overlaps = [_PLANE_OVERLAP if axis in (ROWS, COLUMNS) else _OVERLAP for axis in axes]
    weights = [_BAND_WEIGHT if axis == BANDS else 1 for axis in axes]
    while True:
        weighted = np.multiply(sizes, weights)
        if math.prod(sizes) <= MOST_VALUES and weighted.max() <= _LONGEST:
            return fading_tiles(box, sizes, counts)
        k = int(weighted.argmax())
        counts[k] += 1
        overlaps[k] = min(overlaps[k], sizes[k] // 4)
        sizes[k] = math.ceil((lengths(box)[k] - overlaps[k]) / counts[k]) + overlaps[k]


def tiles_with_margin(wanted: Missing, side: int, margin: int) -> list[Tile]:
    """Return tiles of at most `side`, plus their margins, that cover an H × W × C mask.

    Each shrinks to the marked pixels inside it, and those without any are left out.
    """
    boxes = itertools.product(*(_grid_spans(length, side) for length in wanted.shape[:2]))
    return [_shrunk_to_mask(box, wanted, margin) for box in boxes if wanted[box].any()]


def cheapest_tiles(wanted: Missing, sides: Sequence[int], margin: int) -> list[Tile]:
    """Return `tiles_with_margin` for whichever of these sides leaves the fewest pixels to compute.

    Large tiles waste less on margins, and small ones follow sparse marks more closely.
    """
    options = (tiles_with_margin(wanted, side, margin) for side in sides)
    return min(options, key=lambda tiles: sum(tile.size for tile in tiles))


def damage_regions(missing: Missing, margin: int) -> list[Tile]:
    """Return tiles with margins that cover the damage in an H × W × C mask, and little else.

    They never cut through a wide hole, so that each can be filled by itself.
    """
    touched, blank = any_in_cells(missing), None
    waiting, found = [bounding_box(touched)], []
    while waiting:
        cells = waiting.pop()
        if touched[cells].size * GRID**2 > _LARGEST_REGION:
            blank = ~any_in_cells(~missing) if blank is None else blank
            if halves := _split_damage(touched[cells], blank[cells]):
                waiting += [from_local(half, cells) for half in halves[::-1]]
                continue
        found.append(_shrunk_to_mask(pixels_of(cells), missing, margin))
    return found


def _shrunk_to_mask(box: Box, marked: Missing, margin: int) -> Tile:
    """Return the tile around the marked pixels inside a box."""
    return Tile.around(from_local(bounding_box(marked[box]), box), margin, marked.shape)


def _split_damage(touched: Missing, blank: Missing) -> list[Box]:
    """Cut damage in two near its middle, through as little of it as can be, and return both boxes.

    `touched` marks the cells with any damage, and `blank` those that are wholly missing. The list
    is empty if every cut would meet a wide hole, which is one that holds 2 × 2 blank cells.
    """
    wide = blank[1:, 1:] & blank[:-1, 1:] & blank[1:, :-1] & blank[:-1, :-1]
    for axis in sorted((0, 1), key=lambda axis: -touched.shape[axis]):
        length = touched.shape[axis]
        barred = np.convolve(wide.any(axis=1 - axis), [1, 1, 1])[:length] > 0
        cuts = np.flatnonzero(~barred[1:]) + 1
        if len(cuts):
            cost = touched.sum(axis=1 - axis)[cuts] + np.abs(cuts - length / 2)
            cut, across = int(cuts[cost.argmin()]), slice(0, touched.shape[1 - axis])
            sides = [
                (side, across) if axis == 0 else (across, side)
                for side in (slice(0, cut), slice(cut, length))
            ]
            return [from_local(bounding_box(touched[side]), side) for side in sides]
    return []


def _even_spans(side: slice, size: int, count: int) -> list[tuple[slice, int]]:
    """Spread spans evenly over one side. Return each with its overlap with the one before."""
    last = max(side.start, side.stop - size)
    starts = np.linspace(side.start, last, count).round().astype(int).tolist()
    return [
        (slice(start, min(side.stop, start + size)), before + size - start)
        for before, start in zip([side.start - size, *starts], starts, strict=False)
    ]


def _grid_spans(length: int, longest: int) -> list[slice]:
    """Split a length into nearly equal spans of about `longest` at most, that start on the grid."""
    step = GRID * math.ceil(length / math.ceil(length / longest) / GRID)
    return [slice(start, min(length, start + step)) for start in range(0, length, step)]
