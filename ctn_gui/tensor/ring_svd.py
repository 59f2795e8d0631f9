"""TR-SVD (Zhao et al. 2016, Algorithm 1), and the start that it gives to iterative methods."""

import math

import torch
from torch import Tensor

from ctn_gui.tensor.linalg import Leading, leading_vectors
from ctn_gui.tensor.projection import project
from ctn_gui.tensor.work import Work, product, stage

_START_NOISE = 0.01


def ring_svd(
    data: Tensor, rank: int, allowed: float = 0.0, *, closed: bool = True
) -> Work[tuple[list[Tensor], float]]:
    """Return cores (R × I × R') with bonds of at most `rank`, and their squared error.

    Bonds are kept smaller where the squared error can stay within `allowed`. Without `closed`
    the first bond is 1, which is TT-SVD.
    """
    shape, allowance = data.shape, allowed / data.ndim
    matrix = data.reshape(shape[0], -1)
    limit = min(rank**2 if closed else rank, *matrix.shape)
    svd = yield from stage(leading_vectors(matrix, limit), 0, 0.85)
    needed = _needed_rank(svd, 2 * allowance)
    closing, bond = _split_rank(needed, limit, rank) if closed else (1, needed)
    vectors, error = _truncated(svd, closing * bond)
    cores = [vectors.reshape(-1, closing, bond).transpose(0, 1).contiguous()]
    rest = yield from stage(product(vectors.T, matrix), 0.85, 0.9)
    rest = rest.view(closing, -1).T  # the closing bond moves to the far end
    for length in shape[1:-1]:
        matrix = rest.reshape(bond * length, -1)
        svd = yield from stage(leading_vectors(matrix, min(rank, *matrix.shape)), 0.9, 0.9)
        vectors, dropped = _truncated(svd, _needed_rank(svd, allowance))
        cores.append(vectors.reshape(bond, length, -1))
        bond, error = vectors.shape[1], error + dropped
        rest = yield from stage(product(vectors.T, matrix), 0.9, 0.9)
    return [*cores, rest.reshape(bond, shape[-1], closing)], error


def ring_svd_size(shape: tuple[int, ...], rank: int) -> int:
    """Return roughly how many float32 numbers `ring_svd` holds beside the data."""
    size = math.prod(shape)
    sides = [min(shape[0], size // shape[0])]
    sides += [min(rank * shape[k], rank * math.prod(shape[k + 1 :])) for k in range(1, len(shape))]
    return 2 * size + 8 * min(size, max(sides) ** 2)


def ring_start(
    data: Tensor, rank: int, rng: torch.Generator, *, closed: bool
) -> Work[list[Tensor]]:
    """Return small random R × I × R cores, with those of `ring_svd` in their corner."""
    # A start need not be exact, and the SVD of a very long mode is slow.
    sizes = [max(256, 2 * rank ** (1 + closed))] * data.ndim
    projection = yield from project(data, sizes, 0, rng.initial_seed())
    corners, _ = yield from ring_svd(projection.tensor, rank, closed=closed)
    cores = []
    for corner in projection.lift(corners):
        core = torch.randn(rank, corner.shape[1], rank, generator=rng).to(data)
        core *= _START_NOISE * corner.norm() / core.norm()
        core[: len(corner), :, : corner.shape[2]] = corner
        cores.append(core)
    return cores


def _needed_rank(svd: Leading, allowance: float) -> int:
    """Return how many singular values to keep, so that the others' squares fit the allowance."""
    if allowance == 0:
        return len(svd.values)
    return min(len(svd.values), 1 + int((svd.total - svd.values.cumsum(0) > allowance).sum()))


def _truncated(svd: Leading, count: int) -> tuple[Tensor, float]:
    """Return the first `count` singular vectors, and the squared error of keeping only those."""
    return svd.vectors[:, :count], max(0.0, svd.total - float(svd.values[:count].sum()))


def _split_rank(needed: int, limit: int, rank: int) -> tuple[int, int]:
    """Split a rank into two bonds of at most `rank`, whose product is at most `limit`.

    The product reaches `needed` if it can. Among such pairs it takes the one with the smallest sum:
    the most nearly equal, with the fewest to spare.
    """
    pairs = [
        (first, min(rank, limit // first, math.ceil(needed / first)))
        for first in range(1, min(rank, limit) + 1)
    ]
    return min(pairs, key=lambda pair: (-min(needed, math.prod(pair)), sum(pair), math.prod(pair)))
