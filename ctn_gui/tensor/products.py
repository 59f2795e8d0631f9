"""Matrix products that are right on an Apple GPU too. Elsewhere they are torch's own.

There, torch 2.13 silently gets two kinds wrong: on M1 and M2, sums of 32,767 terms or more; on
macOS 14, products written into part of a tensor (pytorch/pytorch#195163 and #193385).
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import torch
from torch import Tensor

_LONGEST_SUM = 1 << 14


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right`. Use it where the inner length grows with the data."""
    if not left.is_mps or left.shape[-1] <= _LONGEST_SUM:
        return left @ right
    parts = zip(left.split(_LONGEST_SUM, -1), right.split(_LONGEST_SUM, -2), strict=True)
    return reduce(torch.add, (first.contiguous() @ second.contiguous() for first, second in parts))


def along_each_mode(tensor: Tensor, matrices: Sequence[Sequence[Tensor]]) -> Tensor:
    """Multiply each mode of a tensor by a square matrix, given as its diagonal's blocks.

    Every product moves the leading mode to the end.
    """
    shape = tensor.shape
    for length, blocks in zip(shape, matrices, strict=True):
        parts = tensor.reshape(length, -1).T.split([len(block) for block in blocks], dim=1)
        products = [part @ block for part, block in zip(parts, blocks, strict=True)]
        tensor = torch.cat(products, dim=1) if len(products) > 1 else products[0]
    return tensor.view(shape)


def add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """Add `left @ right` to `total` in place, for matrices or batches of them."""
    if total.is_mps:
        total.add_(matmul(left, right))
    else:
        (total.addmm_ if total.ndim == 2 else total.baddbmm_)(left, right)


def planned_product(left: Tensor, right: Tensor, out: Tensor) -> Callable[[], Tensor]:
    """Return a function that multiplies what two batches of matrices then hold into `out`."""
    if out.is_mps:
        return lambda: out.copy_(matmul(left, right))
    return partial(torch.bmm, left, right, out=out)
