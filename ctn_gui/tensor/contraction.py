"""A format's contraction and its gradient, planned once and then run in fixed buffers.

A step at order nine is a few dozen small products. Autograd's bookkeeping, and fresh memory for
each result, would take as long as the arithmetic.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ctn_gui.core.cores import middle
from ctn_gui.tensor.packing import Packing
from ctn_gui.tensor.products import planned_product

# A value, and the gradient with respect to it.
Pair = tuple[Tensor, Tensor]


class Contraction:
    """For `count` tensors at a time. Each call overwrites what the previous one returned."""

    def __init__(self, packing: Packing, count: int, like: Tensor) -> None:
        self._like = like
        self._forward: list[Callable[[], object]] = []
        self._backward: list[Callable[[], object]] = []  # in the order of `_forward`
        self._cores, self._gradient = self._pair(count, packing.size)
        cores = list(zip(packing.split(self._cores), packing.split(self._gradient), strict=True))
        cut = middle(packing.shape)
        if packing.kind == "cp":
            left, right = self._khatri_rao(cores[:cut]), self._khatri_rao(cores[cut:])
        else:
            left = self._rows(cores[:cut], (0, 2, 3, 1))
            right = self._rows(cores[cut:], (0, 2, 1, 3))
        joined = like.new_empty(count, left[0].shape[1], right[0].shape[1])
        self._forward.append(planned_product(left[0], right[0].mT, joined))
        self._backward.append(planned_product(joined, right[0], left[1]))
        self._backward.append(planned_product(joined.mT, left[0], right[1]))
        self._estimate = joined.view(count, *packing.shape)

    def forward(self, cores: Tensor) -> Tensor:
        """The tensors of cores of count × size."""
        self._cores.copy_(cores)
        for operation in self._forward:
            operation()
        return self._estimate

    def backward(self) -> Tensor:
        """The cores' gradient, once the caller has put the tensors' gradient in their place."""
        for operation in reversed(self._backward):
            operation()
        return self._gradient

    def _pair(self, *shape: int) -> Pair:
        return self._like.new_empty(shape), self._like.new_empty(shape)

    def _chain(self, cores: Sequence[Pair]) -> Pair:
        """Neighbouring ring cores as one: count × R × I × R'."""
        chain = cores[0]
        for core in cores[1:]:
            count, first, length, bond = chain[0].shape
            left, left_gradient = (part.view(count, -1, bond) for part in chain)
            right, right_gradient = (part.view(count, bond, -1) for part in core)
            chain = self._pair(count, first, length * core[0].shape[2], core[0].shape[3])
            product, gradient = (part.view(count, first * length, -1) for part in chain)
            self._forward.append(planned_product(left, right, product))
            self._backward.append(planned_product(gradient, right.mT, left_gradient))
            self._backward.append(planned_product(left.mT, gradient, right_gradient))
        return chain

    def _rows(self, cores: Sequence[Pair], order: tuple[int, ...]) -> Pair:
        """A half ring as a matrix with one flattened slice in each row."""
        chain = self._chain(cores)
        source, source_gradient = (part.permute(order) for part in chain)
        # Each of a product's two buffers is idle while the other is in use. Borrowing them
        # crosswise halves what has to stay in the cache.
        spare = chain if len(cores) > 1 else self._pair(*source.shape)
        gradient, rows = (part.view(source.shape) for part in spare)
        self._forward.append(partial(rows.copy_, source))
        self._backward.append(partial(source_gradient.copy_, gradient))
        return rows.flatten(2), gradient.flatten(2)

    def _khatri_rao(self, factors: Sequence[Pair]) -> Pair:
        chain = factors[0]
        for factor, factor_gradient in factors[1:]:
            left, right = chain[0][:, :, None], factor[:, None]
            product, gradient = self._pair(*torch.broadcast_tensors(left, right)[0].shape)
            self._forward.append(partial(torch.mul, left, right, out=product))
            self._backward.append(partial(_sum_of_products, gradient, right, 2, chain[1]))
            self._backward.append(partial(_sum_of_products, gradient, left, 1, factor_gradient))
            chain = product.flatten(1, 2), gradient.flatten(1, 2)
        return chain


def _sum_of_products(first: Tensor, second: Tensor, axis: int, out: Tensor) -> None:
    torch.sum(first * second, axis, out=out)
