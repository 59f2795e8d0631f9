"""Linear algebra that survives singular matrices, can be stopped, and runs on every device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ctn_gui.tensor.work import Work, blocks, product, stage

# A little above float32's rounding error, as a share of a Gram matrix's diagonal.
DAMPING = 2e-6
_TINY = 1e-20
_PART = 1024
# A larger eigenproblem is solved by iteration, since LAPACK cannot be stopped.
_LARGEST_DIRECT = 1100
_MOST_ITERATIONS = 100


def factorable(tensor: Tensor) -> Tensor:
    """Move a tensor to the CPU if it is on an Apple GPU, which lacks float64 and factorisations."""
    return tensor.cpu() if tensor.is_mps else tensor


def energy(tensor: Tensor) -> float:
    """Return a tensor's sum of squares, added in parts that are short enough for float32."""
    flat, whole = tensor.flatten(), tensor.numel() // _PART * _PART
    norms = torch.cat([flat[:whole].view(-1, _PART).norm(dim=1), flat[whole:]])
    return float(factorable(norms).double().square().sum())


def unfolding(tensor: Tensor, mode: int) -> Tensor:
    """Return the matrix whose rows are the tensor's flattened slices along `mode`."""
    return tensor.movedim(mode, 0).flatten(1)


def orthonormal(columns: Tensor) -> Tensor:
    """Return an orthonormal basis of a matrix's columns, by QR."""
    return torch.linalg.qr(factorable(columns)).Q.to(columns.device)


def solve(grams: Tensor, sides: Tensor) -> Work[Tensor]:
    """Solve X · gram = side, for B Gram matrices (B × F × F) and B × K × F right-hand sides."""
    parts = []
    for block in blocks(len(grams), 4 * grams.shape[1] ** 2 * max(sides.shape[1:])):
        lower = _cholesky(factorable(grams[block]))
        parts.append(torch.cholesky_solve(factorable(sides[block]).mT.to(lower), lower).mT)
        yield block.stop / len(grams)
    return torch.cat(parts).to(sides.dtype).to(sides.device)


def least_squares(moments: Tensor, grams: Tensor) -> Work[Tensor]:
    """Return the I × F rows that solve `row · gram = moment`.

    There is one Gram matrix, or one for each row. What singular equations leave open comes out near
    zero.
    """
    grams = grams.view(-1, *grams.shape[-2:])
    rows = yield from solve(grams, moments.reshape(len(grams), -1, moments.shape[1]))
    return rows.reshape(moments.shape)


def _cholesky(grams: Tensor) -> Tensor:
    """Return the matrices' lower Cholesky factors, each damped just enough to exist."""
    diagonals = grams.diagonal(dim1=1, dim2=2).abs()
    extra = DAMPING * (diagonals + DAMPING * diagonals.mean(1, keepdim=True)) + _TINY
    for _ in range(12):
        damped = grams.clone()
        damped.diagonal(dim1=1, dim2=2).add_(extra)
        lower, failures = torch.linalg.cholesky_ex(damped)
        if not failures.any():
            return lower
        extra = torch.where(failures[:, None] > 0, 10 * extra, extra)
    # The matrix is not finite. The engine will see the loss diverge, and keep an earlier step.
    return torch.full_like(grams, torch.nan)


class Leading(NamedTuple):
    """The leading part of a matrix's singular value decomposition."""

    vectors: Tensor  # the first left singular vectors, as columns
    values: Tensor  # their squared singular values, in float64 on the CPU
    total: float  # the sum of all the squared singular values


def leading_vectors(matrix: Tensor, count: int) -> Work[Leading]:
    """Return a matrix's first `count` left singular vectors, with their squared values.

    They come from the shorter side's Gram matrix in float64, which is as exact as a float32 SVD.
    """
    is_wide = len(matrix) <= matrix.shape[1]
    gram = yield from stage(_gram(matrix if is_wide else matrix.T), 0, 0.8)
    values, vectors = yield from stage(_leading_eigenvectors(gram, count), 0.8, 1)
    vectors = vectors.to(matrix.dtype).to(matrix.device)
    if not is_wide:
        vectors = orthonormal((yield from stage(product(matrix, vectors), 1, 1)))
    # TR-SVD's result depends on the signs, which libraries choose freely.
    signs = vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
    return Leading(vectors * signs, values.cpu().clamp(min=0), float(gram.trace()))


def _gram(matrix: Tensor) -> Work[Tensor]:
    """Return `matrix @ matrix.T` in float64, summed over blocks of columns."""
    rows, columns = matrix.shape
    gram = factorable(matrix[:0]).new_zeros(rows, rows, dtype=torch.float64)
    # Very thin blocks would spend their time on reading and writing the result.
    for block in blocks(columns, min(rows * max(rows, 512), 1 << 24)):
        part = factorable(matrix[:, block]).double()
        gram.addmm_(part, part.T)
        yield block.stop / columns
    return gram


def _leading_eigenvectors(gram: Tensor, count: int) -> Work[tuple[Tensor, Tensor]]:
    """Return a Gram matrix's `count` largest eigenvalues, and their eigenvectors."""
    width = 2 * count + 8
    if len(gram) <= max(_LARGEST_DIRECT, 1.5 * width):
        values, vectors = torch.linalg.eigh(gram)
        return values.flip(0)[:count], vectors.flip(1)[:, :count]
    # Subspace iteration, until the energy that is left out no longer falls.
    start = torch.randn(len(gram), width, generator=torch.Generator().manual_seed(0))
    image = yield from stage(product(gram, start.to(gram)), 0, 0)
    total, left_out = float(gram.trace()), math.inf
    for turn in range(_MOST_ITERATIONS):
        basis, share = orthonormal(image), turn / (turn + 3)
        image = yield from stage(product(gram, basis), share, share)
        values, vectors = torch.linalg.eigh(basis.T @ image)
        before, left_out = left_out, total - float(values[-count:].sum())
        if before - left_out <= 1e-6 * left_out + 1e-14 * total:
            break
    return values.flip(0)[:count], basis @ vectors.flip(1)[:, :count]


def shrink(matrix: Tensor, threshold: float) -> Tensor:
    """Return a matrix with its singular values lowered by `threshold`, but not below zero."""
    if len(matrix) > matrix.shape[1]:
        return shrink(matrix.T, threshold).T
    precise = factorable(matrix).double()
    values, vectors = torch.linalg.eigh(precise @ precise.T)
    kept = (1 - threshold * values.clamp(min=_TINY).rsqrt()).clamp(min=0)
    return ((vectors * kept) @ vectors.T).to(matrix.dtype).to(matrix.device) @ matrix
