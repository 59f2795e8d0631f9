"""A start for CP factors (I × F), and the sums that a sweep over them needs."""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from ctn_gui.core.cores import khatri_rao, middle
from ctn_gui.tensor.linalg import leading_vectors, least_squares, unfolding
from ctn_gui.tensor.projection import project
from ctn_gui.tensor.work import Work, product


class SliceSums:
    """The products of a tensor's unfoldings with the other CP factors (MTTKRP), for one sweep.

    Ask for the modes in order, changing each factor only after its turn. The tensor is then read
    twice in a sweep, whatever its order. A mode of length 1 stands for equal slices.
    """

    def __init__(self, tensor: Tensor) -> None:
        self._shape, self._cut = tensor.shape, middle(tensor.shape)
        self._matrix = tensor.reshape(math.prod(self._shape[: self._cut]), -1)
        self._half = tensor.new_empty(0)

    def __call__(self, factors: Sequence[Tensor], mode: int) -> Work[Tensor]:
        """Return I × F: each slice of `mode` times the other factors' rows, summed."""
        factors = [
            factor if len(factor) == length else factor.sum(0, keepdim=True)
            for factor, length in zip(factors, self._shape, strict=True)
        ]
        cut = self._cut
        start, stop = (0, cut) if mode < cut else (cut, len(factors))
        if mode == start:
            other = _khatri_rao_all(factors[:cut] if start else factors[cut:])
            self._half = yield from product(self._matrix.T if start else self._matrix, other)
        sums = self._half
        if before := factors[start:mode]:
            merged = _khatri_rao_all(before)
            sums = (sums.unflatten(0, (len(merged), -1)) * merged[:, None]).sum(0)
        if after := factors[mode + 1 : stop]:
            merged = _khatri_rao_all(after)
            sums = (sums.unflatten(0, (-1, len(merged))) * merged).sum(1)
        return sums

    @staticmethod
    def size(shape: tuple[int, ...], features: int) -> int:
        """Return roughly how many numbers a sweep holds beside the tensor."""
        cut = middle(shape)
        return 3 * (math.prod(shape[:cut]) + math.prod(shape[cut:])) * features


def cp_start(data: Tensor, rank: int, rng: torch.Generator) -> Work[list[Tensor]]:
    """Return starting CP factors: U √S of each unfolding, with random columns if it is too short.

    The first factor is instead the one that best fits the others. Above order 3 a higher root of S
    is taken, or the factors' product would overflow.
    """
    # A start need not be exact, and the SVD of a very long mode is slow.
    projection = yield from project(data, [max(256, 2 * rank)] * data.ndim, 0, rng.initial_seed())
    tensor, root = projection.tensor, 1 / max(2, data.ndim - 1)
    factors = [data.new_zeros(len(tensor), rank)]
    for mode in range(1, data.ndim):
        matrix = unfolding(tensor, mode)
        vectors, values, _ = yield from leading_vectors(matrix, min(rank, *matrix.shape))
        factor = torch.randn(len(matrix), rank, generator=rng).to(data)
        factor[:, : len(values)] = vectors * values.pow(root / 2).float().to(data.device)
        factors.append(factor)
    gram = torch.stack([factor.T @ factor for factor in factors[1:]]).prod(0)
    factors[0] = yield from least_squares((yield from SliceSums(tensor)(factors, 0)), gram)
    return projection.lift(factors)


def _khatri_rao_all(factors: Sequence[Tensor]) -> Tensor:
    """Return the Khatri-Rao product of several factors, (I I' …) × F."""
    return reduce(khatri_rao, [factor[None] for factor in factors])[0]
