"""The ring that Tiled tCTN emits for one tile, computed again for the views.

A run has a ring for every second row and column, which are far too many to keep.
"""

from dataclasses import replace
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import to_unit
from ctn_gui.core.geometry.box import expanded
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.io.weights import Weights, load_weights
from ctn_gui.solvers.tiled.network import STRIDE, TiledNetwork, unit
from ctn_gui.solvers.tiled.pair import NetworkPair
from ctn_gui.tensor.pyramid import Overview

# The network reads this many pixels around the tile, and their rough fill comes from this many.
_PATCH_MARGIN, _FILL_MARGIN = 40, 256
# A ring counts as repeated if its first layer's responses differ by less than this share.
_TOLERANCE = 0.02
_repeated: WeakKeyDictionary[Cores, bool] = WeakKeyDictionary()


@lru_cache(maxsize=2)
def loaded_networks(weights: Weights, device: torch.device) -> NetworkPair:
    """Return both networks with these weights on a device. They are shared between runs."""
    with torch.random.fork_rng(devices=[]):
        pair = NetworkPair()
    pair.load(weights)
    return pair.to(device).requires_grad_(False)


def in_colour(planes: Tensor) -> Tensor:
    """Return B × 3 × H × W. Grey is repeated, not expanded: MPS can misread a stride of 0."""
    return planes if planes.shape[1] == 3 else planes.repeat(1, 3, 1, 1)


def ring_at(
    network: TiledNetwork,
    picture: Overview,
    pixel: tuple[int, int],
    bands: Tensor,
    rank: int,
    light: bool,
) -> Cores:
    """Return the ring of the tile around a pixel, with the first layer and its responses there.

    `bands` is the noise, 1 × 6 × 1 × 1, and `light` says whether the pass is a light one.
    """
    single = tuple(slice(place, place + 1) for place in pixel)
    rows, columns = box = expanded(single, _PATCH_MARGIN, picture.size, GRID)
    values, known = picture.planes(box)
    inputs = in_colour(picture.fill(box, values, known)), in_colour(known), bands
    y, x = (pixel[0] - rows.start) // STRIDE, (pixel[1] - columns.start) // STRIDE
    with torch.no_grad():
        responses = network.responses(*inputs)[0]
        features = network.features(*inputs, light=light)[y * responses.shape[2] + x]
        cores = [core[..., 0] for core in network.cores(features[None], rank)]
    cores[2] = cores[2] * unit(bands).item()
    learned = {
        "filters": network.stem.weight,
        "filters_initial": network.stem.weight,
        "responses": responses,
        "tile": np.array([y, x]),
        "bands": bands,
        "light": np.array([light]),
    }
    origin = rows.start + STRIDE * y - 1, columns.start + STRIDE * x - 1
    return Cores("ring", cores, learned, origin=origin)


def can_repeat(run: Snapshot) -> bool:
    """Return whether `cores_at` gives the first layer's responses that the run itself kept.

    It does not for a run with other weights than the shipped ones, or for a picture that the run
    saw in another range of values.
    """
    kept, noted = run.cores, _repeated.get(run.cores)
    if noted is None:
        noted = "bands" in kept.learned and _shipped_network(kept) is not None
        if noted:
            again = cores_at(run, kept.origin[0] + 1, kept.origin[1] + 1).learned["responses"]
            own = kept.learned["responses"]
            noted = again.shape == own.shape and bool(
                np.linalg.norm(again - own) <= _TOLERANCE * np.linalg.norm(own)
            )
        _repeated[kept] = noted
    return noted


def cores_at(run: Snapshot, row: int, column: int) -> Cores:
    """Return the ring that a run's network emits for the tile around a pixel of its picture."""
    kept, given, missing = run.cores, run.subject.given, run.subject.missing
    network, single = _shipped_network(kept), (slice(row, row + 1), slice(column, column + 1))
    assert network is not None
    rows, columns = box = expanded(single, _FILL_MARGIN, given.shape[:2], GRID)
    values = to_unit(given[box]).astype(np.float32)
    unknown = ~np.isfinite(values) | (False if missing is None else missing[box])
    values[unknown] = 0
    observed = torch.from_numpy(~unknown) if unknown.any() else None
    picture, pixel = (
        Overview(torch.from_numpy(values), observed),
        (row - rows.start, column - columns.start),
    )
    bands, light = torch.tensor(kept.learned["bands"]), bool(kept.learned["light"][0])
    ring = ring_at(network, picture, pixel, bands, kept.rank, light)
    own = {"responses": ring.learned["responses"].numpy(), "tile": ring.learned["tile"]}
    found = replace(
        ring,
        cores=[core.numpy() for core in ring.cores],
        learned={**kept.learned, **own},
        origin=(rows.start + ring.origin[0], columns.start + ring.origin[1]),
    )
    _repeated[found] = True
    return found


def _shipped_network(kept: Cores) -> TiledNetwork | None:
    """Return the shipped network, on the CPU, whose first layer a run has kept, or else None."""
    pair = loaded_networks(load_weights("tiled", ""), torch.device("cpu"))
    for network in (pair.filling, pair.denoising):
        if np.array_equal(network.stem.weight.numpy(), kept.learned["filters"]):
            return network
    return None
