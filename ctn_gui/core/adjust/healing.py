"""The smooth correction with which the heal brush makes a copy match its surroundings.

It works on a list of pixels and not on a rectangle, so a long diagonal stroke costs only its area.
"""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Floats

Indices = NDArray[np.intp]

_SWEEPS = 40
_OUTLIER = 5  # times the usual deviation along the rim


def correction(
    difference: Floats, known: NDArray[np.bool_], rows: Indices, columns: Indices
) -> Floats:
    """Return the smooth field to add to a copied patch, so that its edge does not show.

    Parameters
    ----------
    difference
        N × C: the picture less the patch, at N different pixels in and around the patch.
    known
        N: the pixels around the patch, at which alone `difference` counts. Outliers among them are
        left out, or an object that the patch merely touches would smear into it.
    rows, columns
        N: where the pixels are, in any order.

    Returns
    -------
    Floats
        N × C: the correction at those pixels.
    """
    width = int(columns.max()) + 2  # a spare column, so that no row's end touches the next row
    places = rows * width + columns
    order = np.argsort(places, kind="stable")
    places, difference, known = places[order], difference[order], known[order]
    rim = np.zeros_like(known)
    rim[_neighbours(places, width, np.flatnonzero(~known))] = True
    if (rim := rim & known).any():
        deviations = np.abs(difference - np.median(difference[rim], axis=0)).max(axis=1)
        known = known & (deviations <= _OUTLIER * np.median(deviations[rim]))
    field = np.empty_like(difference)
    field[order] = _harmonic_fill(difference, known, places, width)
    return field


def _harmonic_fill(values: Floats, known: NDArray[np.bool_], places: Indices, width: int) -> Floats:
    """Replace the N × C `values` that are not `known` by a harmonic interpolation.

    `places` holds row × `width` + column of each pixel, in rising order. The fill is solved from
    coarse to fine, so the cost follows the number of pixels.
    """
    values = np.where(known[:, None], values, np.float32(0))
    if known.all() or not known.any():
        return values
    rows, columns = np.divmod(places, width)
    blocks, block_of = np.unique(rows // 2 * width + columns // 2, return_inverse=True)
    counts = np.bincount(block_of, known)
    sums = np.column_stack([np.bincount(block_of, channel) for channel in values.T])
    means = (sums / counts.clip(1)[:, None]).astype(values.dtype)
    unknown = np.flatnonzero(~known)
    values[unknown] = _harmonic_fill(means, counts > 0, blocks, width)[block_of[unknown]]
    neighbours = _neighbours(places, width, unknown)
    for _ in range(_SWEEPS):
        values[unknown] = sum(values.take(each, axis=0) for each in neighbours) / len(neighbours)
    return values


def _neighbours(places: Indices, width: int, chosen: Indices) -> Indices:
    """Return the 5 × M indices in `places` of the M `chosen` pixels and of their four neighbours.

    A pixel stands in for any neighbour that is not in `places`.
    """
    wanted = places[chosen] + np.array([0, -width, width, -1, 1])[:, None]
    found = np.searchsorted(places, wanted).clip(max=len(places) - 1)
    return np.where(places[found] == wanted, found, chosen)
