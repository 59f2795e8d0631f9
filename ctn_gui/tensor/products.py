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
    """`left @ right`, for an inner length that grows with the data."""
    if not left.is_mps or left.shape[-1] <= _LONGEST_SUM:
        return left @ right
    parts = zip(left.split(_LONGEST_SUM, -1), right.split(_LONGEST_SUM, -2), strict=True)
    return reduce(torch.add, (first.contiguous() @ second.contiguous() for first, second in parts))


def along_each_mode(tensor: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply each mode by its square matrix. Every product moves the leading mode to the end."""
    shape = tensor.shape
    for matrix in matrices:
        tensor = tensor.reshape(len(matrix), -1).T @ matrix
    return tensor.view(shape)


def add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    if total.is_mps:
        total.add_(matmul(left, right))
    else:
        (total.addmm_ if total.ndim == 2 else total.baddbmm_)(left, right)


def planned_product(left: Tensor, right: Tensor, out: Tensor) -> Callable[[], Tensor]:
    """A function that multiplies what two batches of matrices then hold, into `out`."""
    if out.is_mps:
        return lambda: out.copy_(matmul(left, right))
    return partial(torch.bmm, left, right, out=out)
