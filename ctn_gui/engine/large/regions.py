"""Finding the small regions of a large slice that hold its damage, so that only they are solved."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, from_local, lengths, to_local
from ctn_gui.core.geometry.grid import GRID, any_in_cells, pixels_of

# A speck, such as a dead pixel, is at most this wide. It is filled from a cell of this side.
_SPECK, _CELL = 3, 12
# A single pixel is filled about as well from a smaller cell, in less than half the time.
_PIXEL_CELL = 8
# Regions are worth their runs while together they have at most this share of the damage's box.
_WORTHWHILE_SHARE = 0.6
_MOST_CELLS = 1024  # in one mosaic


@dataclass(frozen=True, eq=False)
class Region:
    """Some pixels of a slice, which a solver gets as one picture in each of the slices."""

    index: Any  # a box of rows and columns or, for a mosaic, an array of each
    own: Missing  # height × width: the pixels that it restores; the rest is context

    @property
    def is_mosaic(self) -> bool:
        """Whether it is the cells round many specks side by side, and not one box."""
        return not isinstance(self.index[0], slice)


def find_regions(damaged: Missing, margin: int) -> list[Region]:
    """Return regions that restore all the pixels marked in an H × W mask, with `margin` around."""
    from scipy import ndimage  # slow to import

    everything = _boxed(bounding_box(damaged), margin, damaged.shape)
    enough = _WORTHWHILE_SHARE * everything.own.size
    labels, count = ndimage.label(damaged, np.ones((3, 3)))
    if count * _CELL**2 > enough or min(damaged.shape) < _CELL:
        return [everything]
    marks = ndimage.find_objects(labels)
    is_hole = np.array([False, *(max(lengths(box)) > _SPECK for box in marks)])
    regions, left = [], damaged.copy()
    if is_hole.any():
        holes = is_hole[labels]
        near = ndimage.maximum_filter(any_in_cells(holes[..., None]), 1 + 2 * (margin // GRID))
        groups = ndimage.label(near, np.ones((3, 3)))[0]
        for box in map(pixels_of, ndimage.find_objects(groups)):
            inner = from_local(bounding_box(holes[box]), box)
            regions.append(_boxed(inner, margin, damaged.shape))
            left[inner] = False
    specks = [
        box for box, hole in zip(marks, is_hole[1:], strict=True) if not hole and left[box].any()
    ]
    for is_pixel, side in ((True, _PIXEL_CELL), (False, _CELL)):
        alike = [box for box in specks if (lengths(box) == (1, 1)) == is_pixel]
        for first in range(0, len(alike), _MOST_CELLS):
            regions.append(_mosaic(alike[first : first + _MOST_CELLS], side, damaged.shape))
    return regions if sum(each.own.size for each in regions) <= enough else [everything]


def _boxed(inner: Box, margin: int, shape: tuple[int, ...]) -> Region:
    """Return the region that restores a box."""
    outer = expanded(inner, margin, shape)
    own = np.zeros(lengths(outer), bool)
    own[to_local(inner, outer)] = True
    return Region(outer, own)


def _mosaic(specks: list[Box], side: int, shape: tuple[int, ...]) -> Region:
    """Return the region with a cell of this side round each speck, in a nearly square grid."""
    across = math.ceil(math.sqrt(len(specks)))
    down = math.ceil(len(specks) / across)
    rows, columns = np.empty((2, down * side, across * side), np.intp)
    own = np.zeros(rows.shape, bool)
    for number in range(down * across):
        speck = specks[number % len(specks)]  # the last row is filled up with repeats
        # An even start keeps the lines of an interlaced video's fields apart.
        starts = ((each.start + each.stop - side) // 2 + 1 & ~1 for each in speck)
        corner = [min(max(0, start), n - side) for start, n in zip(starts, shape, strict=True)]
        cell = tuple(slice(start, start + side) for start in corner)
        place = tuple(slice(at * side, (at + 1) * side) for at in divmod(number, across))
        rows[place], columns[place] = np.mgrid[cell]
        own[place][to_local(speck, cell)] = number < len(specks)
    return Region((rows, columns), own)
