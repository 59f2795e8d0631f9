"""Orthonormal transforms of a stack in small blocks, in which its detail is sparse."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR
from ctn_gui.tensor.linalg import factorable
from ctn_gui.tensor.products import along_each_mode, matmul

# What counts as the frequency of any learned component but the first.
_LEARNED_SLOPE = 0.5
# Cosines along a long axis are applied in stretches of about this length, which saves time.
_STRETCH = 48


@dataclass(frozen=True)
class Basis:
    """An orthonormal basis of one axis: each stretch's vectors as rows, and their slopes²."""

    stretches: list[Tensor]
    slopes: Tensor

    @classmethod
    def learned(cls, values: Tensor, axis: int) -> Self:
        """Return the basis of a tensor's principal components along one axis."""
        later = torch.arange(values.shape[axis]).clamp(max=1).to(values)
        return cls([principal_components(values, axis)], later * _LEARNED_SLOPE**2)


def principal_components(values: Tensor, axis: int) -> Tensor:
    """Return the principal components of the slices along `axis`, strongest row first."""
    rows = values.movedim(axis, 0).flatten(1)
    gram = factorable(matmul(rows, rows.T)).double()
    return torch.linalg.eigh(gram).eigenvectors.flip(1).T.float().to(values.device)


class BlockTransform:
    """Cosines in blocks at a random offset along each axis, or a given basis along some."""

    def __init__(
        self, like: Tensor, side: int, given: dict[int, Basis], rng: torch.Generator
    ) -> None:
        offsets = torch.randint(side, (like.ndim,), generator=rng).tolist()
        self._bases = [
            given.get(axis) or _cosines(length, side, offset * (2 * length > side), like.device)
            for axis, (length, offset) in enumerate(zip(like.shape, offsets, strict=True))
        ]

    def forward(self, values: Tensor) -> Tensor:
        """Return the coefficients of a tensor, in its own shape."""
        return along_each_mode(
            values, [[part.T for part in each.stretches] for each in self._bases]
        )

    def inverse(self, weights: Tensor) -> Tensor:
        """Return the tensor that has these coefficients."""
        return along_each_mode(weights, [each.stretches for each in self._bases])

    def slopes(self) -> Tensor:
        """Return the squared slope of each coefficient's wave, in the tensor's shape."""
        total = self._bases[0].slopes
        for basis in self._bases[1:]:
            total = total[..., None] + basis.slopes
        return total


def learned_bases(values: Tensor, axes: tuple[str, ...], first: int) -> dict[int, Basis]:
    """Return principal components for the colour axis, and for all axes from `first` on."""
    chosen = (axis for axis in range(values.ndim) if axis >= first or axes[axis] == COLOUR)
    return {axis: Basis.learned(values, axis) for axis in chosen}


@lru_cache(maxsize=64)
def _cosines(length: int, side: int, offset: int, device: torch.device) -> Basis:
    """Return the basis of cosines in blocks of `side`, with a block's edge at `offset`."""
    edges = sorted({0, *range(offset, length, side), length})
    vectors, slopes = [], []
    for size in torch.tensor(edges).diff().tolist():
        angles = torch.arange(size) * math.pi / size
        waves = torch.cos(torch.outer(angles, torch.arange(size) + 0.5))
        vectors.append(waves / waves.norm(dim=1, keepdim=True))
        slopes.append(2 - 2 * angles.cos())
    run = math.ceil(len(vectors) / max(1, length // _STRETCH))
    stretches = [torch.block_diag(*vectors[at : at + run]) for at in range(0, len(vectors), run)]
    return Basis([each.to(device) for each in stretches], torch.cat(slopes).to(device))
