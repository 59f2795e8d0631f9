"""Finding an exactly constant background, such as that of a masked scan or a padded frame."""

import math

import numpy as np

from ctn_gui.core.data.data import COLOUR, COLUMNS, ROWS, Data
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Missing, mask_union

# A value is looked at if it makes up this share of the data.
_SMALLEST_SHARE, _MOST_VALUES = 0.005, 3
# With more lone specks than this on it, a constant area is the darkness between single photons.
_RARE_SPECKS = 2e-3
# Such darkness is background only where this many specks are lacking.
_TELLING_SPECKS = 15
_NEARLY_ALL = 0.98


def constant_background(data: Data, unseen: Missing | None) -> Missing | None:
    """Mark the areas in which one value repeats too often for noise. Return None without any."""
    values, counts = np.unique(sample(data.pixels, unseen), return_counts=True)
    common = np.argsort(-counts)[:_MOST_VALUES]
    found = None
    for value in values[common[counts[common] >= _SMALLEST_SHARE * counts.sum()]]:
        equal = data.pixels == value
        if data.axes[-1] == COLOUR:
            equal = equal.all(axis=-1, keepdims=True)
        if unseen is not None:
            equal = equal & ~unseen
        if (area := _constant_area(equal, plane_axes(data))).any():
            found = mask_union(found, area)
    return found


def plane_axes(data: Data) -> tuple[int, int]:
    """Return the numbers of the axes of rows and columns, or else of the first two."""
    if ROWS in data.axes and COLUMNS in data.axes:
        return data.axes.index(ROWS), data.axes.index(COLUMNS)
    return 0, 1


def _constant_area(equal: Missing, plane: tuple[int, int]) -> Missing:
    """Return the part of `equal` that chance does not explain."""
    from scipy import ndimage  # slow to import

    window = np.ones([3 if axis in plane else 1 for axis in range(equal.ndim)], bool)
    ring = window.copy()
    ring.flat[window.size // 2] = False
    enclosed = ndimage.binary_erosion(equal, ring)
    flat = enclosed & equal
    if not flat.any():
        return flat
    specks = 1 - np.count_nonzero(flat) / np.count_nonzero(enclosed)
    side = 5 if specks < _RARE_SPECKS else math.ceil(math.sqrt(_TELLING_SPECKS / specks)) | 1
    cores = ndimage.minimum_filter(equal, side, mode="constant", axes=plane)
    if specks >= _RARE_SPECKS:
        return ndimage.maximum_filter(cores, side, axes=plane)
    # The background's narrow inlets belong to it, and so do small islands if there are few.
    area = ndimage.binary_propagation(cores, window, equal)
    return equal if np.count_nonzero(area) > _NEARLY_ALL * np.count_nonzero(equal) else area
