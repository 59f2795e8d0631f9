"""The arithmetic of cores: what each mode means, one entry's product, and singular values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core import folding
from ctn_gui.core.cores import Cores
from ctn_gui.core.pixels import Floats, Pixels, to_unit

Doubles = NDArray[np.float64]
# Up to this rank, CP's rows are given as the diagonal slices of the ring that CP is.
_LARGEST_DIAGONAL = 32


def mode_names(folded: bool) -> tuple[str, ...]:
    """What each mode's index chooses. A folded mode chooses a square of this side."""
    if not folded:
        return "rows", "columns", "colour"
    return (*(f"{1 << level} px" for level in range(folding.LEVELS)), "colour")


def modes_of(cores: Cores) -> tuple[str, ...]:
    return cores.modes or mode_names(cores.folded)


def index_of(internals: Cores, row: int, column: int, channel: int) -> tuple[int, ...]:
    """The tensor's index for a value of the picture."""
    place = row - internals.origin[0], column - internals.origin[1]
    spatial = folding.indices(*place) if internals.folded else place
    return (*spatial, min(channel, internals.shape[-1] - 1))


@dataclass(frozen=True, eq=False)
class Product:
    """How one entry comes about: a slice from each mode, and the product after each (Eq. 4)."""

    slices: list[Doubles]
    partial: list[Doubles]

    @property
    def terms(self) -> Doubles:
        """What adds up to the entry: the last product's diagonal, or its only row."""
        last = self.partial[-1]
        return last[0] if len(last) == 1 else np.diagonal(last)

    @property
    def value(self) -> float:
        return float(self.terms.sum())


def product(internals: Cores, index: Sequence[int]) -> Product:
    """CP's rows are multiplied entry by entry. Tucker's are multiplied into its core tensor."""
    pairs = zip(internals.cores, index, strict=False)
    picked = [core[..., place, :].astype(np.float64) for core, place in pairs]
    if internals.format == "tucker":
        rest, partial = internals.cores[-1], []
        for row in picked:
            rest = np.tensordot(row.astype(rest.dtype), rest, axes=1)
            partial.append(rest.reshape(len(rest) if rest.ndim > 1 else 1, -1).astype(np.float64))
        return Product([row[None] for row in picked], partial)
    if internals.format == "cp":
        return Product(
            [*map(_as_slice, picked)], [*map(_as_slice, accumulate(picked, np.multiply))]
        )
    return Product(picked, list(accumulate(picked, np.matmul)))


def picture_of(cores: Cores) -> Floats:
    """The 256 × 256 × C picture of folded cores."""
    return folding.unfold(cores.reconstruct())


def error_of(cores: Cores, truth: Pixels) -> float:
    """The RMS error of their own picture, on a 0..255 scale. NaN unless they fold all of it."""
    if not cores.folded or truth.shape[:2] != (folding.SIDE, folding.SIDE):
        return math.nan
    errors = picture_of(cores).clip(0, 1) - to_unit(truth)
    return 255 * math.sqrt(np.square(errors).mean(dtype=np.float64))


def unfolding(core: Floats, axis: int) -> Floats:
    return np.moveaxis(core, axis, 0).reshape(core.shape[axis], -1)


def singular_values(core: Floats, axis: int) -> Doubles:
    """Of the matrix that has this axis for its rows and all the others for its columns."""
    return np.linalg.svd(unfolding(core, axis).astype(np.float64), compute_uv=False)


def _as_slice(row: Doubles) -> Doubles:
    return np.diag(row) if len(row) <= _LARGEST_DIAGONAL else row[None]
