"""Cutting a large stack into overlapping blocks, so that time and memory follow its size."""

import itertools
import math

import numpy as np

from ctn_gui.core.data import BANDS, COLOUR, COLUMNS, ROWS
from ctn_gui.core.pixels import Missing, Pixels

Block = tuple[slice, ...]

MOST_VALUES = 3_000_000
_LONGEST = 512
_PLANE_OVERLAP, _OVERLAP = 16, 6
# A pixel's bands tell more about each other than its neighbours do, so they are cut last.
_BAND_WEIGHT = 1 / 4


def blocks(
    shape: tuple[int, ...], axes: tuple[str, ...], wanted: Missing | None, context: int
) -> list[tuple[Block, tuple[int, ...]]]:
    """Blocks that cover `wanted` (None is all), each with its overlaps with those before it."""
    box = tuple(slice(0, length) for length in shape)
    if math.prod(shape) <= MOST_VALUES and max(shape) <= 4 * _LONGEST:
        return [(box, (0,) * len(shape))]
    if wanted is not None:
        margins = [shape[k] if axis in (BANDS, COLOUR) else context for k, axis in enumerate(axes)]
        box = grown(_bounds(wanted, shape), margins, shape)
    lengths = [side.stop - side.start for side in box]
    overlaps = [_PLANE_OVERLAP if axis in (ROWS, COLUMNS) else _OVERLAP for axis in axes]
    counts, sizes = [1] * len(shape), list(lengths)
    weights = [_BAND_WEIGHT if axis == BANDS else 1 for axis in axes]
    while True:
        weighted = np.multiply(sizes, weights)
        if math.prod(sizes) <= MOST_VALUES and weighted.max() <= _LONGEST:
            break
        k = int(weighted.argmax())
        counts[k] += 1
        overlaps[k] = min(overlaps[k], sizes[k] // 4)
        sizes[k] = math.ceil((lengths[k] - overlaps[k]) / counts[k]) + overlaps[k]
    each_axis = map(spans, box, sizes, counts)
    return [tuple(zip(*parts, strict=True)) for parts in itertools.product(*each_axis)]


def spans(whole: slice, size: int, count: int) -> list[tuple[slice, int]]:
    """Evenly spread parts of one axis, each with its overlap with the one before."""
    last = max(whole.start, whole.stop - size)
    starts = np.linspace(whole.start, last, count).round().astype(int).tolist()
    return [
        (slice(start, min(whole.stop, start + size)), before + size - start)
        for before, start in zip([whole.start - size, *starts], starts, strict=False)
    ]


def grown(block: Block, margins: list[int], shape: tuple[int, ...]) -> Block:
    sides = zip(block, margins, shape, strict=True)
    return tuple(
        slice(max(0, side.start - by), min(end, side.stop + by)) for side, by, end in sides
    )


def part_of(marked: Pixels, block: Block) -> Pixels:
    """Return a block of a mask or a like array, in which an axis of length 1 stays as it is."""
    return marked[
        tuple(
            side if length > 1 else slice(None)
            for side, length in zip(block, marked.shape, strict=False)
        )
    ]


def _bounds(marked: Missing, shape: tuple[int, ...]) -> Block:
    box = []
    for axis, length in enumerate(shape):
        others = tuple(each for each in range(len(shape)) if each != axis)
        places = np.flatnonzero(np.broadcast_to(marked.any(axis=others), length))
        box.append(slice(int(places[0]), int(places[-1]) + 1))
    return tuple(box)
