"""This module computes CTN's first layer and the paper's pictures of it (Zhang et al., 4.4)."""

import math
import weakref
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Floats, Pixels, to_unit

_means: dict[int, Floats] = {}


@dataclass(frozen=True, eq=False)
class FirstLayer:
    """The first-layer weights of the nine core networks: 9 cores × 16 units × 128 × 128 × 3.

    On one picture Adam's change is `shift` (9 × 16) times `direction` (128 × 128 × 3), so a
    snapshot is small. On several pictures it is `dense_change`. A run's snapshots share `initial`.
    """

    initial: NDArray[np.float16]
    shift: Floats | None = None
    direction: Floats | None = None
    dense_change: Floats | None = None

    @classmethod
    def of(cls, model: Cores) -> Self:
        """Read the first layer from the arrays that a CTN run keeps in `Cores.learned`."""
        changes = (model.learned.get(f"first_{name}") for name in ("shift", "direction", "change"))
        return cls(model.learned["first_initial"], *changes)

    @property
    def only_mean(self) -> bool:
        """Return whether a replay has kept the change only as its mean over the units."""
        return self.dense_change is not None and self.dense_change.shape[1] == 1

    def change(self, core: int) -> Floats:
        """Return how far one core network's weights have moved, as 16 × 128 × 128 × 3."""
        if self.dense_change is not None:
            return self.dense_change[core]
        assert self.shift is not None and self.direction is not None
        return self.shift[core, :, None, None, None] * self.direction

    def mean_change(self) -> Floats:
        """Return the weights' change averaged over the 16 units, as 9 × 128 × 128 × 3."""
        if self.dense_change is not None:
            return mean_of_units(self.dense_change)[:, 0]
        assert self.shift is not None and self.direction is not None
        return self.shift.mean(axis=1)[:, None, None, None] * self.direction

    def weights(self, core: int) -> Floats:
        """Return one core network's current weights, as 16 × 128 × 128 × 3."""
        return self.initial[core] + self.change(core)


def mean_of_units(weights: NDArray[np.floating]) -> Floats:
    """Average 9 × 16 × 128 × 128 × 3 weights over the units, keeping that axis.

    The result is cached for as long as `weights` lives, so a run's frames and tiles share it.
    """
    if weights.shape[1] == 1:
        return weights.astype(np.float32, copy=False)
    key = id(weights)
    if key not in _means:
        _means[key] = weights.mean(axis=1, dtype=np.float32, keepdims=True)
        weakref.finalize(weights, _means.pop, key, None)
    return _means[key]


def mean_initial(layer: FirstLayer) -> Floats:
    """Return the initial weights averaged over the units, as 9 × 128 × 128 × 3."""
    return mean_of_units(layer.initial)[:, 0]


def mean_weights(layer: FirstLayer) -> Floats:
    """Return the current weights averaged over the units, as 9 × 128 × 128 × 3."""
    return mean_initial(layer) + layer.mean_change()


@lru_cache(maxsize=1)
def random_units(shape: tuple[int, ...], core: int) -> Floats:
    """Return random weights for one core network, drawn as CTN draws its untrained start.

    `shape` is that of the whole first layer. The result is 16 × 128 × 128 × 3.
    """
    bound = math.prod(shape[2:]) ** -0.5
    return (2 * np.random.default_rng(core).random(shape[1:], np.float32) - 1) * np.float32(bound)


@cache
def random_means(shape: tuple[int, ...]) -> Floats:
    """Return untrained random weights averaged over the units, as 9 × 128 × 128 × 3."""
    return np.stack([random_units(shape, core).mean(axis=0) for core in range(shape[0])])


def halve_size(pixels: Pixels) -> Floats:
    """Average a picture's 2 × 2 blocks, with white at 1, to the size of the first layer's input."""
    values = to_unit(pixels) if pixels.dtype.kind == "u" else np.nan_to_num(to_unit(pixels))
    padding = [(0, side % 2) for side in values.shape[:2]]
    if np.any(padding):
        values = np.pad(values, (*padding, (0, 0)), "edge")
    pairs = (values[::2] + values[1::2]).reshape(len(values) // 2, -1, 2 * values.shape[2])
    # A product, since a sum over three channels side by side is slow.
    return pairs @ np.tile(np.eye(values.shape[2], dtype=np.float32) / 4, (2, 1))


def paper_pictures(weights: Floats, small: Floats, together: bool = False) -> Floats:
    """Return the tiles of the paper's Figure 4: weights times the picture, standardised.

    `weights` is N × 128 × 128 × 3, and `small` is the picture from `halve_size`. Tiles are
    standardised one by one, or all `together`. Weights beyond the picture's edge are left out.
    """
    pictures = weights[:, : len(small), : small.shape[1]] * small
    flat: NDArray[np.float32] = pictures.reshape(1 if together else len(pictures), -1)
    flat -= flat.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("ij,ij->i", flat, flat) / flat.shape[1])
    flat /= np.where(deviation > 0, deviation, 1)[:, None]
    return flat.reshape(pictures.shape)
