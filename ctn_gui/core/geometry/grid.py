"""The grid of 16 × 16 cells that lies over a picture.

Boxes for the networks start on it, so that strided layers meet every pixel in the same phase.
Coarse maps, such as that of the noise, have one value for each cell.
"""

from collections.abc import Iterator

import numpy as np

from ctn_gui.core.data.pixels import Missing, row_bands
from ctn_gui.core.geometry.box import Box

GRID = 16


def any_in_cells(marked: Missing) -> Missing:
    """Return, for each cell, whether an H × W × C mask has a true value in it."""
    height, width, channels = marked.shape
    rows = [marked[top : top + GRID].any(axis=0) for top in range(0, height, GRID)]
    starts = np.arange(0, width * channels, GRID * channels)
    return np.logical_or.reduceat(np.reshape(rows, (len(rows), -1)), starts, axis=1)


def cells_of(box: Box) -> Box:
    """Convert a box of pixels to the box of the cells that it touches."""
    return tuple(slice(side.start // GRID, -(-side.stop // GRID)) for side in box)


def pixels_of(cells: Box) -> Box:
    """Convert a box of cells to the box of their pixels. It may reach past the picture's edge."""
    return tuple(slice(side.start * GRID, side.stop * GRID) for side in cells)


def cell_pixels(cells: Missing, shape: tuple[int, ...]) -> Missing:
    """Enlarge a mask of cells to an H × W × 1 mask of the pixels of a picture of this shape."""
    return cells.repeat(GRID, 0).repeat(GRID, 1)[: shape[0], : shape[1], None]


def cell_bands(shape: tuple[int, ...]) -> Iterator[slice]:
    """Split a picture into runs of whole rows of cells, each small enough to copy as floats."""
    return row_bands(shape[0], shape[1], GRID)
