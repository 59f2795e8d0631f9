"""What a lesson can quote of the core networks."""

import math

import numpy as np

from ctn_gui.core.folding import SIDE
from ctn_gui.core.pixels import Floats
from ctn_gui.inspection import algebra
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.solvers.paper.views import first_layer
from ctn_gui.solvers.paper.views.bias import main_cores, share_of
from ctn_gui.solvers.paper.views.first_layer import FirstLayer


def weights(run: Snapshot) -> float:
    return _layer(run).initial.size


def likeness(run: Snapshot) -> float:
    return _likeness(run, first_layer.mean_weights(_layer(run)))


def untrained_likeness(run: Snapshot) -> float:
    return _likeness(run, first_layer.random_means(_layer(run).initial.shape))


def neighbours_alike(run: Snapshot) -> float:
    return _neighbours_alike(first_layer.mean_weights(_layer(run)))


def untrained_neighbours_alike(run: Snapshot) -> float:
    return _neighbours_alike(first_layer.random_means(_layer(run).initial.shape))


def moved_alike(run: Snapshot) -> float:
    """The share of the first layer that moved within 1% as far as its network's median."""
    distances = np.abs(_layer(run).mean_change())
    usual = np.median(distances, axis=(1, 2, 3), keepdims=True)
    return float(np.mean(np.abs(distances - usual) <= 0.01 * usual))


def sign_match(run: Snapshot) -> float:
    """The share of the first layer that moved as "brighter than mid-grey or not" predicts."""
    if len(run.subject.picture) != SIDE:
        return math.nan
    bright = first_layer.halved(run.subject.picture) > 0.5
    shares = ((_layer(run).mean_change() > 0) == bright).mean(axis=(1, 2, 3))
    return float(np.maximum(shares, 1 - shares).mean())  # a network may move either way


def main_error(run: Snapshot) -> float:
    return algebra.error_of(main_cores(run.cores), run.subject.picture)


def share(run: Snapshot) -> float:
    return share_of(*map(algebra.picture_of, (main_cores(run.cores), run.cores)))


def first_change(run: Snapshot) -> float:
    """The norm of the first layer's change, over that of its start."""
    start = _layer(run).initial[:, :, ::4, ::4].astype(np.float32)
    return float(np.linalg.norm(_sampled_change(run)) / np.linalg.norm(start))


def one_pattern(run: Snapshot) -> float:
    """The share of the first layer's change that one pattern, common to all units, explains."""
    change = _sampled_change(run).astype(np.float64)
    energies = np.linalg.eigvalsh(change @ change.T)
    return float(energies[-1] / energies.sum()) if energies.any() else math.nan


def _sampled_change(run: Snapshot) -> Floats:
    """A row for each of the 144 units, with every fourth row and column of its weights."""
    layer = _layer(run)
    change = np.stack([layer.change(core)[:, ::4, ::4] for core in range(len(layer.initial))])
    return change.reshape(-1, change[0, 0].size)


def _layer(run: Snapshot) -> FirstLayer:
    return FirstLayer.of(run.cores)


def _neighbours_alike(means: Floats) -> float:
    """How a weight correlates with the one to its right, within a tile and a colour."""
    centred = means - means.mean(axis=(1, 2), keepdims=True)
    return float(np.corrcoef(centred[:, :, 1:].ravel(), centred[:, :, :-1].ravel())[0, 1])


def _likeness(run: Snapshot, means: Floats) -> float:
    """How the size of the values in the paper's pictures correlates with the result."""
    tile = run.restored(run.modelled)
    small = first_layer.halved(tile)
    sizes = np.abs(first_layer.paper_pictures(means, small)).mean(axis=0)
    small = np.broadcast_to(small, sizes.shape)
    if not (sizes.std() and small.std()):
        return math.nan
    return float(np.corrcoef(sizes.ravel(), small.ravel())[0, 1])


FIGURES = {
    figure.__name__: figure
    for figure in (
        *(weights, likeness, untrained_likeness, moved_alike, sign_match, main_error),
        *(share, first_change, one_pattern, neighbours_alike, untrained_neighbours_alike),
    )
}
