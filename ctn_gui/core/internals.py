"""What a solver has learned, as numpy arrays for the inspection views."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.pixels import Floats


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

    planes: tuple[str, ...]
    weights: Floats  # F × P × k × k
    initial: Floats  # the same, before adapting to this picture
    responses: Floats  # F × h × w, on a patch of the picture
    tile: tuple[int, int] = (0, 0)  # where in `responses` the tile that the cores describe is


@dataclass(frozen=True, eq=False, kw_only=True)
class Internals:
    """The model of one part of a picture, on a scale where white is 1.

    Ring and train cores are R × I × R'. CP cores are I × R. Tucker's are I × R, then its core
    tensor. If `folded`, the modes are those of `core.folding`; otherwise rows, columns, colour.
    """

    format: Literal["ring", "train", "cp", "tucker"]
    cores: tuple[Floats, ...]
    folded: bool = False
    origin: tuple[int, int] = (0, 0)  # row and column of the modelled part's first pixel
    main_cores: tuple[Floats, ...] | None = None  # CTN's f(θ, T), without the bias cores
    first_layer: FirstLayer | None = None
    filters: Filters | None = None
