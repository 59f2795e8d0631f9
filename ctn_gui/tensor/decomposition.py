"""One tensor's cores as numpy arrays, laid out as TensorLy has them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from ctn_gui.tensor.formats import contract_cp, contract_ring, middle
from ctn_gui.tensor.work import blocks

FORMATS = ("ring", "train", "cp", "tucker")
MAX_ORDER = 24
_BAND_NUMBERS = 1 << 22


def is_numeric(dtype: np.dtype) -> bool:
    return dtype.kind in "buif" and dtype.itemsize <= 8


def contract_tucker(factors: Sequence[Tensor], core: Tensor) -> Tensor:
    """The core with each mode multiplied by its I × R factor: I₁ × … × I_N."""
    # The modes that grow least go first, so that the large tensor is built only once.
    for mode in sorted(range(core.ndim), key=lambda k: len(factors[k]) / core.shape[k]):
        core = torch.tensordot(factors[mode], core, ([1], [mode])).movedim(0, mode)
    return core.contiguous()


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A tensor as a product of small cores, on the tensor's own scale.

    Ring and train cores are R × I × R', and a train starts and ends with a bond of 1. CP's are
    I × R. Tucker's are I × R for each mode, and then its core of R₁ × … × R_N.
    """

    format: Literal["ring", "train", "cp", "tucker"]
    cores: tuple[NDArray[np.floating], ...]

    def __post_init__(self) -> None:
        if not _fit_together(self.format, [core.shape for core in self.cores]):
            raise ValueError(f"these cores do not fit together as a {self.format}")

    @property
    def _mode_cores(self) -> tuple[NDArray[np.floating], ...]:
        return self.cores[:-1] if self.format == "tucker" else self.cores

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(core.shape[-2] for core in self._mode_cores)

    @property
    def ranks(self) -> tuple[int, ...]:
        """For each mode, the bond that follows it."""
        return tuple(core.shape[-1] for core in self._mode_cores)

    @property
    def parameters(self) -> int:
        return sum(core.size for core in self.cores)

    @property
    def compression_ratio(self) -> float:
        """Entries of the tensor for each number in the cores."""
        return math.prod(self.shape) / self.parameters

    @property
    def working_bytes(self) -> int:
        """Roughly the memory that `to_array` needs beside its result."""
        cut = middle(self.shape)
        halves = math.prod(self.shape[:cut]) + math.prod(self.shape[cut:])
        return (
            3 * self.cores[0].itemsize * halves * max(self.ranks) ** (1 + (self.format == "ring"))
        )

    def part(self, *index: slice) -> "Decomposition":
        """The decomposition of `tensor[index]`, which costs nothing until it is multiplied out."""
        cut = (core[..., each, :] for core, each in zip(self._mode_cores, index, strict=False))
        return Decomposition(self.format, (*cut, *self.cores[len(index) :]))

    def to_array(self, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Multiply the cores out. An integer `dtype` is rounded and clipped to its range."""
        result = np.empty(self.shape, dtype or self.cores[0].dtype)
        for index in self.bands():
            result[index] = _fitted_to(self.part(*index)._contracted(), result.dtype)
        return result

    def bands(self) -> list[tuple[slice, ...]]:
        """Indices that cut the tensor into parts small enough to multiply out at once."""
        longest = max(self.shape)
        # Each band merges the other cores anew, which a thin band would not repay.
        budget = max(_BAND_NUMBERS, math.prod(self.shape) // 32)
        cuts = blocks(longest, math.prod(self.shape) // longest, budget)
        return [(*[slice(None)] * self.shape.index(longest), cut) for cut in cuts]

    def to_tensorly(self) -> Any:
        """The same cores as TensorLy's TRTensor, TTTensor, CPTensor or TuckerTensor."""
        import tensorly  # slow to import

        cores = [tensorly.tensor(core) for core in self.cores]
        if self.format == "cp":
            return tensorly.cp_tensor.CPTensor((None, cores))
        if self.format == "tucker":
            return tensorly.tucker_tensor.TuckerTensor((cores[-1], cores[:-1]))
        if self.format == "train":
            return tensorly.tt_tensor.TTTensor(cores)
        return tensorly.tr_tensor.TRTensor(cores)

    def _contracted(self) -> NDArray[np.floating]:
        cores = [torch.from_numpy(np.require(core, requirements=["C", "W"])) for core in self.cores]
        if self.format == "tucker":
            return contract_tucker(cores[:-1], cores[-1]).numpy()
        contract = contract_cp if self.format == "cp" else contract_ring
        return contract([core[None] for core in cores])[0].numpy()


def _fitted_to(values: NDArray[np.floating], dtype: np.dtype) -> NDArray[Any]:
    """The nearest values of another type. Overwrites `values`."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind == "f":
        if dtype.itemsize < values.itemsize:
            values.clip(np.finfo(dtype).min, np.finfo(dtype).max, out=values)
        return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    # The largest integer may round up on its way to a float, and would then wrap around.
    highest = np.nextafter(values.dtype.type(limits.max + 1), 0)
    return np.rint(values, out=values).clip(limits.min, highest, out=values).astype(dtype)


def _fit_together(kind: str, shapes: list[tuple[int, ...]]) -> bool:
    order = len(shapes) - (kind == "tucker")
    if kind not in FORMATS or not 2 <= order <= MAX_ORDER or any(0 in s for s in shapes):
        return False
    if kind == "tucker":
        return all(len(s) == 2 for s in shapes[:-1]) and shapes[-1] == tuple(
            s[1] for s in shapes[:-1]
        )
    if kind == "cp":
        return all(len(s) == 2 and s[1:] == shapes[0][1:] for s in shapes)
    chained = all(len(s) == 3 and s[:1] == shapes[k - 1][2:] for k, s in enumerate(shapes))
    return chained and (kind == "ring" or shapes[0][0] == 1)
