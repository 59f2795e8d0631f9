"""These functions compute with cores: mode names, one entry's product, and singular values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Floats, Pixels, to_unit
from ctn_gui.core.geometry import folding

Doubles = NDArray[np.float64]
# Up to this rank, CP's rows are given as the diagonal slices of the ring that CP is.
_LARGEST_DIAGONAL = 32


def mode_names(folded: bool, levels: int = folding.LEVELS) -> tuple[str, ...]:
    """Return a label for each mode of a picture's tensor.

    A folded spatial mode is labelled by the side of the square that its index selects, such as "4
    px". A folded tensor has `levels` of them.
    """
    if not folded:
        return "rows", "columns", "colour"
    return (*(f"{1 << level} px" for level in range(levels)), "colour")


def modes_of(cores: Cores) -> tuple[str, ...]:
    """Return the cores' own mode labels, or else the labels of a picture's modes."""
    return cores.modes or mode_names(cores.folded, len(cores.shape) - 1)


def tensor_index(internals: Cores, row: int, column: int, channel: int) -> tuple[int, ...]:
    """Return the index into the cores' tensor of one value of the whole picture."""
    place = row - internals.origin[0], column - internals.origin[1]
    spatial = folding.indices(*place, len(internals.shape) - 1) if internals.folded else place
    return (*spatial, min(channel, internals.shape[-1] - 1))


@dataclass(frozen=True, eq=False)
class EntryProduct:
    """The steps that compute one tensor entry from the cores (Eq. 4).

    `slices` holds the matrix that each mode's index selects, and `partial` the running product
    after each mode.
    """

    slices: list[Doubles]
    partial: list[Doubles]

    @property
    def terms(self) -> Doubles:
        """Return the terms that sum to the entry: the last product's diagonal, or its only row."""
        last = self.partial[-1]
        return last[0] if len(last) == 1 else np.diagonal(last)

    @property
    def value(self) -> float:
        """Return the tensor entry, which is the sum of `terms`."""
        return float(self.terms.sum())


def entry_product(internals: Cores, index: Sequence[int]) -> EntryProduct:
    """Multiply the core slices that `index` selects, and keep every partial product.

    CP's rows are multiplied entry by entry. Tucker's rows are multiplied into its core tensor.
    """
    pairs = zip(internals.cores, index, strict=False)
    picked = [core[..., place, :].astype(np.float64) for core, place in pairs]
    if internals.format == "tucker":
        rest, partial = internals.cores[-1], []
        for row in picked:
            rest = np.tensordot(row.astype(rest.dtype), rest, axes=1)
            partial.append(rest.reshape(len(rest) if rest.ndim > 1 else 1, -1).astype(np.float64))
        return EntryProduct([row[None] for row in picked], partial)
    if internals.format == "cp":
        return EntryProduct(
            [*map(_as_slice, picked)], [*map(_as_slice, accumulate(picked, np.multiply))]
        )
    return EntryProduct(picked, list(accumulate(picked, np.matmul)))


def reconstruct_picture(cores: Cores) -> Floats:
    """Contract folded cores, and return their square picture."""
    return folding.unfold(cores.reconstruct())


def rms_error(cores: Cores, truth: Pixels) -> float:
    """Return the RMS error of the cores' reconstruction, on a 0..255 scale.

    The result is NaN unless the cores are folded and `truth` has their size.
    """
    if not cores.folded or truth.shape[:2] != cores.sides:
        return math.nan
    errors = reconstruct_picture(cores).clip(0, 1) - to_unit(truth)
    return 255 * math.sqrt(np.square(errors).mean(dtype=np.float64))


def unfolding(core: Floats, axis: int) -> Floats:
    """Return a core as a matrix, with `axis` as its rows and all other axes as its columns."""
    return np.moveaxis(core, axis, 0).reshape(core.shape[axis], -1)


def singular_values(core: Floats, axis: int) -> Doubles:
    """Return the singular values of a core's unfolding along `axis`, largest first."""
    return np.linalg.svd(unfolding(core, axis).astype(np.float64), compute_uv=False)


def _as_slice(row: Doubles) -> Doubles:
    """Return a CP factor's row as a diagonal matrix, or as a 1 × R matrix if R is large."""
    return np.diag(row) if len(row) <= _LARGEST_DIAGONAL else row[None]
