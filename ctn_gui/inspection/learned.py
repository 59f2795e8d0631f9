"""The networks' weights among what a method has learned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.pixels import Floats


def main_cores(model: Cores | None) -> Cores | None:
    """CTN's f(θ, T), without the bias cores."""
    if model is None or "main_core_1" not in model.learned:
        return None
    mains = [model.learned[f"main_core_{number}"] for number in range(1, len(model.cores) + 1)]
    return replace(model, cores=mains, learned={})


@dataclass(frozen=True, eq=False)
class FirstLayer:
    """The first layers of the nine core networks: 9 cores × 16 units × 128 × 128 × 3.

    On one picture Adam's change is `shift` (9 × 16) times `direction` (128 × 128 × 3), so a
    snapshot is small. On several it is `dense_change`. Snapshots of a run share `initial`.
    """

    initial: NDArray[np.float16]
    shift: Floats | None = None
    direction: Floats | None = None
    dense_change: Floats | None = None

    @classmethod
    def of(cls, model: Cores | None) -> Self | None:
        if model is None or "first_initial" not in model.learned:
            return None
        changes = (model.learned.get(f"first_{name}") for name in ("shift", "direction", "change"))
        return cls(model.learned["first_initial"], *changes)

    def change(self, core: int) -> Floats:
        """How far one core network's weights have moved: 16 × 128 × 128 × 3."""
        if self.dense_change is not None:
            return self.dense_change[core]
        assert self.shift is not None and self.direction is not None
        return self.shift[core, :, None, None, None] * self.direction

    def mean_change(self) -> Floats:
        """The change averaged over the 16 units: 9 × 128 × 128 × 3."""
        if self.dense_change is not None:
            return self.dense_change.mean(axis=1)
        assert self.shift is not None and self.direction is not None
        return self.shift.mean(axis=1)[:, None, None, None] * self.direction

    def weights(self, core: int) -> Floats:
        """One core network's weights now: 16 × 128 × 128 × 3."""
        return self.initial[core] + self.change(core)


@dataclass(frozen=True, eq=False)
class Filters:
    """The tiled model's first convolution: F filters over P named input planes."""

    weights: Floats  # F × P × k × k
    initial: Floats  # the same, before adapting to this picture
    responses: Floats  # F × h × w, on a patch of the picture
    tile: tuple[int, int] = (0, 0)  # where in `responses` the tile that the cores describe is
    planes = tuple(
        f"{kind} {colour}" for kind in ("fill", "detail", "missing") for colour in ("R", "G", "B")
    )

    @classmethod
    def of(cls, model: Cores | None) -> Self | None:
        if model is None or "filters" not in model.learned:
            return None
        weights, initial, responses, (row, column) = (
            model.learned[name] for name in ("filters", "filters_initial", "responses", "tile")
        )
        return cls(weights, initial, responses, (int(row), int(column)))
