"""Cutting a large stack into overlapping parts, each of which fits in memory."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ctn_gui.core.damage.ranged_mask import RangedMask
from ctn_gui.core.data.data import BANDS, COLOUR, COLUMNS, ROWS, TIME, Data
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, lengths, whole
from ctn_gui.core.geometry.tiling import Tile, fading_tiles
from ctn_gui.engine.large.regions import find_regions

# A part has at most so many values and bytes. A smaller file is restored whole.
MOST_VALUES, _MOST_BYTES = 1 << 26, 1 << 28
# A part has at most so many slices along an axis. It has at least so many overlaps.
_LONGEST, _LEAST_OVERLAPS = 256, 4
_PLANE_OVERLAP, _OVERLAP = 32, 4
# A method that follows motion looks about this many frames each way.
MOTION_OVERLAP = 20
# A pixel's bands tell much about each other, so up to this many stay together.
_MOST_BANDS = 512
_MOST_EXTENTS = 4


def most_values(stack: Data) -> int:
    """Return the most values that a part of this stack may have."""
    return min(MOST_VALUES, _MOST_BYTES // stack.pixels.itemsize)


def damage_extents(stack: Data, mask: Missing | RangedMask, margin: int) -> list[Box]:
    """Return a few boxes that do not overlap, and that hold all of a mask's marks and a margin.

    The narrower they are, the longer their parts can be, and the less work goes into overlaps.
    """
    shape = stack.pixels.shape
    masks = [span.missing for span in mask.spans] if isinstance(mask, RangedMask) else [mask]
    if not (masks := [each for each in masks if each.any()]):
        return []
    marked = reduce(np.logical_or, masks)
    margins = [
        n if axis in (BANDS, COLOUR) else margin for axis, n in zip(stack.axes, shape, strict=True)
    ]
    box = list(bounding_box(marked, shape))
    if isinstance(mask, RangedMask):
        box[mask.axis] = slice(mask.spans[0].start, mask.spans[-1].stop)
    extent = expanded(tuple(box), margins, shape)
    regions = find_regions(damaged_pixels(marked, shape), margin)
    if len(regions) > _MOST_EXTENTS or any(each.is_mosaic for each in regions):
        return [extent]
    planes = [each.index for each in regions]
    if any(_overlap(*pair) for pair in itertools.combinations(planes, 2)):
        return [extent]
    return [(*plane, *extent[2:]) for plane in planes]


def damaged_pixels(missing: Missing, shape: Sequence[int]) -> Missing:
    """Return an H × W mask of the pixels that a stack's mask marks in any slice."""
    return np.broadcast_to(missing.any(axis=tuple(range(2, missing.ndim))), shape[:2])


def plan_parts(
    stack: Data, stored_axes: Sequence[str], extents: Sequence[Box] | None, follows_motion: bool
) -> list[Tile]:
    """Return fading parts that cover the `extents`, or all of the stack, in the file's order.

    The file's slowest axes are cut first, so that a part is read without much else.
    """
    order = [stack.axes.index(axis) for axis in stored_axes if axis != COLOUR]
    overlaps = [_PLANE_OVERLAP if axis in (ROWS, COLUMNS) else _OVERLAP for axis in stack.axes]
    if follows_motion and TIME in stack.axes:
        overlaps[stack.axes.index(TIME)] = MOTION_OVERLAP
    parts = []
    for extent in [whole(stack.pixels.shape)] if extents is None else extents:
        longest = _longest_sides(stack, lengths(extent), order, overlaps)
        sizes, counts = [], []
        for length, side, overlap in zip(lengths(extent), longest, overlaps, strict=True):
            overlap = min(overlap, side // 2)
            counts.append(1 if side == length else math.ceil((length - overlap) / (side - overlap)))
            sizes.append(math.ceil((length - overlap) / counts[-1]) + overlap)
        parts += fading_tiles(extent, sizes, counts)
    return sorted(parts, key=lambda part: [part.outer[axis].start for axis in order])


def _longest_sides(
    stack: Data, sides: Sequence[int], order: Sequence[int], overlaps: Sequence[int]
) -> list[int]:
    """Return the most that a part of a box with these `sides` may measure along each axis."""
    sizes, budget = list(sides), most_values(stack)
    least = [_LEAST_OVERLAPS * overlap for overlap in overlaps]
    for axis in order:
        if stack.axes[axis] == BANDS:
            least[axis] = _MOST_BANDS
        elif axis == order[0] and axis > 1:
            sizes[axis] = min(sizes[axis], _LONGEST)
    # The second round is for a stack of so many axes that the least lengths are too much.
    for floor in (least, [2] * len(least)):
        for axis in order:
            fitting = budget // (math.prod(sizes) // sizes[axis])
            sizes[axis] = min(sizes[axis], max(floor[axis], fitting))
    return sizes


def _overlap(first: Box, second: Box) -> bool:
    """Return whether two boxes share any place."""
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(first, second, strict=True))
