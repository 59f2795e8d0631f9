"""These functions measure what CTN's networks have learned, for lessons to quote."""

import math

import numpy as np

from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.inspection import algebra
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.solvers.paper.views import first_layer
from ctn_gui.solvers.paper.views.bias import explained_variance, main_cores
from ctn_gui.solvers.paper.views.first_layer import FirstLayer


def weight_count(run: Snapshot) -> float:
    """Return the number of weights in the first layers of all the core networks."""
    return _first_layer(run).initial.size


def picture_correlation(run: Snapshot) -> float:
    """Return how well the trained first layer's Figure 4 tiles correlate with the result."""
    return _picture_correlation(run, first_layer.mean_weights(_first_layer(run)))


def untrained_picture_correlation(run: Snapshot) -> float:
    """Return `picture_correlation` for random weights, as a control."""
    return _picture_correlation(run, first_layer.random_means(_first_layer(run).initial.shape))


def neighbour_correlation(run: Snapshot) -> float:
    """Return the correlation between neighbouring weights of the trained first layer."""
    return _neighbour_correlation(first_layer.mean_weights(_first_layer(run)))


def untrained_neighbour_correlation(run: Snapshot) -> float:
    """Return `neighbour_correlation` for random weights, as a control."""
    return _neighbour_correlation(first_layer.random_means(_first_layer(run).initial.shape))


def equal_change_fraction(run: Snapshot) -> float:
    """Return the fraction of first-layer weights that moved the usual distance.

    That is within 1% of the median distance in their network.
    """
    distances = np.abs(_first_layer(run).mean_change())
    usual = np.median(distances, axis=(1, 2, 3), keepdims=True)
    return float(np.mean(np.abs(distances - usual) <= 0.01 * usual))


def sign_match_fraction(run: Snapshot) -> float:
    """Return the fraction of first-layer weights whose change follows the brightness.

    A weight matches if "its pixel is brighter than mid-grey" predicts the sign of its change. The
    result is NaN unless the picture is 256 pixels high.
    """
    if len(run.subject.picture) != SIDE:
        return math.nan
    bright = first_layer.halve_size(run.subject.picture) > 0.5
    shares = ((_first_layer(run).mean_change() > 0) == bright).mean(axis=(1, 2, 3))
    return float(np.maximum(shares, 1 - shares).mean())  # a network may move either way


def main_cores_error(run: Snapshot) -> float:
    """Return the RMS error, on a 0..255 scale, of the main cores' picture without the bias."""
    return algebra.rms_error(main_cores(run.cores), run.subject.picture)


def main_cores_variance(run: Snapshot) -> float:
    """Return the fraction of the reconstruction's variance that the main cores explain."""
    return explained_variance(*map(algebra.reconstruct_picture, (main_cores(run.cores), run.cores)))


def relative_change(run: Snapshot) -> float:
    """Return the norm of the first layer's change, divided by the norm of its start."""
    start = _first_layer(run).initial[:, :, ::4, ::4].astype(np.float32)
    return float(np.linalg.norm(_sampled_change(run)) / np.linalg.norm(start))


def rank_one_energy(run: Snapshot) -> float:
    """Return the fraction of the first layer's change that one pattern explains.

    The pattern is common to all units: it is the change's first singular vector.
    """
    change = _sampled_change(run).astype(np.float64)
    energies = np.linalg.eigvalsh(change @ change.T)
    return float(energies[-1] / energies.sum()) if energies.any() else math.nan


def _sampled_change(run: Snapshot) -> Floats:
    """Return the first layer's change as a matrix with a row for each of the 144 units.

    Only every fourth row and column of a unit's weights is kept.
    """
    layer = _first_layer(run)
    change = np.stack([layer.change(core)[:, ::4, ::4] for core in range(len(layer.initial))])
    return change.reshape(-1, change[0, 0].size)


def _first_layer(run: Snapshot) -> FirstLayer:
    """Return the first layer of a run's core networks."""
    return FirstLayer.of(run.cores)


def _neighbour_correlation(means: Floats) -> float:
    """Return the correlation of each weight with the weight to its right.

    `means` is 9 × 128 × 128 × 3, and is centred within each tile and colour.
    """
    centred = means - means.mean(axis=(1, 2), keepdims=True)
    return float(np.corrcoef(centred[:, :, 1:].ravel(), centred[:, :, :-1].ravel())[0, 1])


def _picture_correlation(run: Snapshot, means: Floats) -> float:
    """Return the correlation of the restored picture with the magnitude of Figure 4's tiles.

    The tiles are `means` (9 × 128 × 128 × 3) times that picture. The result is NaN if either side
    is constant.
    """
    tile = run.restored(run.modelled)
    small = first_layer.halve_size(tile)
    sizes = np.abs(first_layer.paper_pictures(means, small)).mean(axis=0)
    small = np.broadcast_to(small, sizes.shape)
    if not (sizes.std() and small.std()):
        return math.nan
    return float(np.corrcoef(sizes.ravel(), small.ravel())[0, 1])


# The keys are the names that lesson files use.
FIGURES = {
    "weights": weight_count,
    "likeness": picture_correlation,
    "untrained_likeness": untrained_picture_correlation,
    "moved_alike": equal_change_fraction,
    "sign_match": sign_match_fraction,
    "main_error": main_cores_error,
    "share": main_cores_variance,
    "first_change": relative_change,
    "one_pattern": rank_one_energy,
    "neighbours_alike": neighbour_correlation,
    "untrained_neighbours_alike": untrained_neighbour_correlation,
}
