"""What the eight EXIF orientations do to pixels, and to the places that metadata names."""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box

TRANSPOSED = (5, 6, 7, 8)
_MIRRORED, _UPSIDE_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)


def apply_orientation(samples: Pixels, orientation: int) -> Pixels:
    """Return a view of H × W × … samples, turned and mirrored as an EXIF orientation says."""
    if orientation in TRANSPOSED:
        samples = samples.swapaxes(0, 1)
    if orientation in _MIRRORED:
        samples = samples[:, ::-1]
    return samples[::-1] if orientation in _UPSIDE_DOWN else samples


def stored_box(upright: Box, orientation: int, size: tuple[int, int]) -> Box:
    """Return where a box of an upright picture lies in its stored height × width."""
    height, width = size[::-1] if orientation in TRANSPOSED else size
    rows, columns = upright
    if orientation in _UPSIDE_DOWN:
        rows = slice(height - rows.stop, height - rows.start)
    if orientation in _MIRRORED:
        columns = slice(width - columns.stop, width - columns.start)
    return (columns, rows) if orientation in TRANSPOSED else (rows, columns)


def inverse_orientation(orientation: int) -> int:
    """Return the EXIF orientation that undoes the given one."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def upright_matrix(orientation: int) -> NDArray[np.float64]:
    """Return the matrix from a stored place (x, y, 1) to the upright one, in shares of a side."""
    matrix = np.eye(3)[[1, 0, 2]] if orientation in TRANSPOSED else np.eye(3)
    for axis, reversing in enumerate((_MIRRORED, _UPSIDE_DOWN)):
        if orientation in reversing:
            matrix[axis] = matrix[2] - matrix[axis]
    return matrix
