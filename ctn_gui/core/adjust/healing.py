"""The smooth correction with which the heal brush makes a copy match its surroundings."""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Floats

_SWEEPS = 40
_OUTLIER = 5  # times the usual deviation along the rim


def correction(difference: Floats, known: NDArray[np.bool_]) -> Floats:
    """Return the smooth H × W × C field to add to a copied patch, so that its edge does not show.

    `difference` is the picture less the patch, and counts only at the `known` pixels around the
    patch. Outliers there are left out, or an object that the patch merely touches would smear into
    it.
    """
    from scipy.ndimage import binary_dilation  # slow to import

    if (rim := known & binary_dilation(~known)).any():
        deviations = np.abs(difference - np.median(difference[rim], axis=0)).max(axis=2)
        known = known & (deviations <= _OUTLIER * np.median(deviations[rim]))
    return _harmonic_fill(difference, known)


def _harmonic_fill(values: Floats, known: NDArray[np.bool_]) -> Floats:
    """Replace the H × W × C `values` that are not `known` (H × W) by a harmonic interpolation.

    It is solved from coarse to fine, so the cost follows the number of pixels.
    """
    values = np.where(known[..., None], values, np.float32(0))
    if known.all() or not known.any():
        return values
    height, width = known.shape
    counts = _block_sums(known[..., None].astype(np.float32))
    coarse = _harmonic_fill(_block_sums(values) / counts.clip(1), counts[..., 0] > 0)
    rows, columns = np.nonzero(~known)
    values[rows, columns] = coarse[rows // 2, columns // 2]
    flat, places = values.reshape(height * width, -1), rows * width + columns
    neighbours = [
        (rows + down).clip(0, height - 1) * width + (columns + across).clip(0, width - 1)
        for down, across in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
    ]
    for _ in range(_SWEEPS):
        flat[places] = sum(flat.take(each, axis=0) for each in neighbours) / len(neighbours)
    return flat.reshape(values.shape)


def _block_sums(values: Floats) -> Floats:
    """Return the sum of each 2 × 2 block of an H × W × C array."""
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], 2), axis)
    return values
