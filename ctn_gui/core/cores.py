"""A tensor as a product of small cores, laid out as TensorLy has them.

The arrays are torch's inside a solver and numpy's everywhere else, so the products here use only
what the two share. Leading axes beyond a core's own are a batch.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ctn_gui.core.data.pixels import cast_to

Array = Any
FORMATS = ("ring", "train", "cp", "tucker")
MAX_ORDER = 24
_BAND_NUMBERS = 1 << 22
# Beyond this scale, products of float32 cores could overflow or vanish.
_FLOAT32_REACH = 1e20


@dataclass(frozen=True, eq=False)
class Cores:
    """One tensor's decomposition. A solver must not change the cores that it has handed over.

    Parameters
    ----------
    format : "ring", "train", "cp" or "tucker"
        How the cores connect.
    cores : sequence of arrays
        Ring and train cores are R × I × R', and a train starts and ends with a bond of 1. CP's are
        I × R. Tucker's are I × R for each mode, and then its core of R₁ × … × R_N.
    learned : mapping of str to array, optional
        Whatever else the method has learned, for its own views.

    Raises
    ------
    ValueError
        If the cores' shapes do not fit together in that format.

    Examples
    --------
    >>> Cores("cp", [np.ones((4, 2)), np.ones((5, 2))]).to_array().shape
    (4, 5)
    """

    format: Literal["ring", "train", "cp", "tucker"]
    cores: Sequence[Array]
    # Whatever else the method has learned, for its own views. A solver may give a function in
    # place of an array that is costly to build.
    learned: Mapping[str, Array] = field(default_factory=dict)
    folded: bool = False  # the modes are those of `core.folding`
    origin: tuple[int, int] = (0, 0)  # row and column of the first pixel that it describes
    modes: tuple[str, ...] = ()  # their names, for the views, unless they are a picture's

    def __post_init__(self) -> None:
        if not _fit_together(self.format, [tuple(core.shape) for core in self.cores]):
            raise ValueError(f"these cores do not fit together as a {self.format}")

    @property
    def _mode_cores(self) -> Sequence[Array]:
        """The cores that belong to a mode: all but Tucker's central one."""
        return self.cores[:-1] if self.format == "tucker" else self.cores

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the tensor that the cores describe."""
        return tuple(core.shape[-2] for core in self._mode_cores)

    @property
    def sides(self) -> tuple[int, int]:
        """The height and the width of the part of a picture that the cores describe."""
        if self.folded:
            return (side := 2 ** (len(self.shape) - 1)), side
        return self.shape[0], self.shape[1]

    @property
    def ranks(self) -> tuple[int, ...]:
        """The rank of the bond after each mode."""
        return tuple(core.shape[-1] for core in self._mode_cores)

    @property
    def rank(self) -> int:
        """The largest rank of any bond."""
        return max(self.ranks)

    @property
    def parameters(self) -> int:
        """How many numbers the cores hold."""
        return sum(math.prod(core.shape) for core in self.cores)

    @property
    def compression_ratio(self) -> float:
        """The number of the tensor's entries for each number in the cores."""
        return math.prod(self.shape) / self.parameters

    @property
    def working_bytes(self) -> int:
        """Roughly the memory that `to_array` needs beside its result."""
        cut = middle(self.shape)
        halves = math.prod(self.shape[:cut]) + math.prod(self.shape[cut:])
        return 3 * self.cores[0].itemsize * halves * self.rank ** (1 + (self.format == "ring"))

    def reconstruct(self) -> Array:
        """Multiply the cores out to I₁ × … × I_N, in their own library and type."""
        if self.format == "tucker":
            return contract_tucker(self.cores[:-1], self.cores[-1])
        return (contract_cp if self.format == "cp" else contract_ring)(self.cores)

    def part(self, *index: slice) -> "Cores":
        """Return the cores of `tensor[index]`, without multiplying anything out."""
        cut = (core[..., each, :] for core, each in zip(self._mode_cores, index, strict=False))
        return Cores(self.format, (*cut, *self.cores[len(index) :]))

    def scaled(self, factor: float) -> Self:
        """Return the cores of the tensor times `factor`. Learned arrays named `…_core_K` follow."""
        cores = list(self.cores)
        if not 1 / _FLOAT32_REACH < factor < _FLOAT32_REACH:
            cores = [core.astype(np.float64) for core in cores]
        if self.format == "tucker":  # its factors stay orthonormal
            return replace(self, cores=(*cores[:-1], cores[-1] * factor))
        each = factor ** (1 / len(cores))
        parts = {name: part * each for name, part in self.learned.items() if "_core_" in name}
        return replace(
            self, cores=tuple(core * each for core in cores), learned={**self.learned, **parts}
        )

    def to_array(self, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Multiply the cores out in bounded memory. An integer `dtype` is rounded and clipped."""
        result = np.empty(self.shape, dtype or self.cores[0].dtype)
        for index in self.bands():
            result[index] = cast_to(self.part(*index).reconstruct(), result.dtype)
        return result

    def bands(self) -> list[tuple[slice, ...]]:
        """Return indices that cut the tensor into parts small enough to multiply out at once."""
        longest, size = max(self.shape), math.prod(self.shape)
        # Each band merges the other cores anew, which a thin band would not repay.
        step = max(1, max(_BAND_NUMBERS, size // 32) * longest // size)
        before = [slice(None)] * self.shape.index(longest)
        return [(*before, slice(start, start + step)) for start in range(0, longest, step)]

    def to_tensorly(self) -> Any:
        """Return the same cores as TensorLy's TRTensor, TTTensor, CPTensor or TuckerTensor."""
        import tensorly  # slow to import

        cores = [tensorly.tensor(core) for core in self.cores]
        if self.format == "cp":
            return tensorly.cp_tensor.CPTensor((None, cores))
        if self.format == "tucker":
            return tensorly.tucker_tensor.TuckerTensor((cores[-1], cores[:-1]))
        if self.format == "train":
            return tensorly.tt_tensor.TTTensor(cores)
        return tensorly.tr_tensor.TRTensor(cores)


def merge(left: Array, right: Array) -> Array:
    """Multiply two neighbouring ring cores into one of R × (I I') × R''."""
    *batch, first_rank, _, inner_rank = left.shape
    merged = left.reshape(*batch, -1, inner_rank) @ right.reshape(*batch, inner_rank, -1)
    return merged.reshape(*batch, first_rank, -1, right.shape[-1])


def khatri_rao(left: Array, right: Array) -> Array:
    """Multiply two neighbouring CP factors into one of (I I') × R."""
    *batch, _, rank = left.shape
    return (left[..., None, :] * right[..., None, :, :]).reshape(*batch, -1, rank)


def contract_ring(cores: Sequence[Array]) -> Array:
    """Multiply out a ring or a train: each entry is trace(G₁[i₁] … G_N[i_N]) (Eq. 4)."""
    batch, shape = cores[0].shape[:-3], [core.shape[-2] for core in cores]
    cut = middle(shape)
    left = reduce(merge, cores[:cut]).swapaxes(-3, -2).swapaxes(-2, -1)  # I × R' × R
    right = reduce(merge, cores[cut:]).swapaxes(-3, -2)  # I' × R' × R
    left, right = (half.reshape(*batch, half.shape[-3], -1) for half in (left, right))
    return (left @ right.swapaxes(-2, -1)).reshape(*batch, *shape)


def contract_cp(factors: Sequence[Array]) -> Array:
    """Multiply out CP factors: each entry is Σ_r A₁[i₁, r] … A_N[i_N, r]."""
    batch, shape = factors[0].shape[:-2], [factor.shape[-2] for factor in factors]
    cut = middle(shape)
    left, right = (reduce(khatri_rao, half) for half in (factors[:cut], factors[cut:]))
    return (left @ right.swapaxes(-2, -1)).reshape(*batch, *shape)


def contract_tucker(factors: Sequence[Array], core: Array) -> Array:
    """Multiply each mode of a Tucker core by its I × R factor, giving I₁ × … × I_N."""
    # The modes that grow least go first, so that the large tensor is built only once.
    for mode in sorted(range(core.ndim), key=lambda k: len(factors[k]) / core.shape[k]):
        turned = core.swapaxes(0, mode)
        product = factors[mode] @ turned.reshape(len(turned), -1)
        core = product.reshape(-1, *turned.shape[1:]).swapaxes(0, mode)
    return core


def middle(shape: Sequence[int]) -> int:
    """Return the number of modes after which a cut leaves the two smallest halves."""
    return min(range(1, len(shape)), key=lambda k: math.prod(shape[:k]) + math.prod(shape[k:]))


def _fit_together(kind: str, shapes: list[tuple[int, ...]]) -> bool:
    """Tell whether cores of these shapes form a valid decomposition of this kind."""
    order = len(shapes) - (kind == "tucker")
    if kind not in FORMATS or not 2 <= order <= MAX_ORDER or any(0 in s for s in shapes):
        return False
    if kind == "tucker":
        factors = shapes[:-1]
        return all(len(s) == 2 for s in factors) and shapes[-1] == tuple(s[1] for s in factors)
    if kind == "cp":
        return all(len(s) == 2 and s[1:] == shapes[0][1:] for s in shapes)
    chained = all(len(s) == 3 and s[:1] == shapes[k - 1][2:] for k, s in enumerate(shapes))
    return chained and (kind == "ring" or shapes[0][0] == 1)
