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
    """Multiplies out the cores of `count` tensors, and gives the gradient on those cores.

    Each call overwrites what the previous one returned.
    """

    def __init__(self, packing: Packing, count: int, like: Tensor) -> None:
        self._like = like
        self._forward: list[Callable[[], object]] = []
        self._backward: list[Callable[[], object]] = []  # in the order of `_forward`
        self._cores, self._gradient = self._buffers(count, packing.size)
        cores = list(zip(packing.split(self._cores), packing.split(self._gradient), strict=True))
        cut = middle(packing.shape)
        if packing.kind == "cp":
            left, right = self._plan_khatri_rao(cores[:cut]), self._plan_khatri_rao(cores[cut:])
        else:
            left = self._plan_half_ring(cores[:cut], (0, 2, 3, 1))
            right = self._plan_half_ring(cores[cut:], (0, 2, 1, 3))
        joined = like.new_empty(count, left[0].shape[1], right[0].shape[1])
        self._forward.append(planned_product(left[0], right[0].mT, joined))
        self._backward.append(planned_product(joined, right[0], left[1]))
        self._backward.append(planned_product(joined.mT, left[0], right[1]))
        self._estimate = joined.view(count, *packing.shape)

    def forward(self, cores: Tensor) -> Tensor:
        """Return the count × I₁ × … × I_N tensors of packed cores of count × size."""
        self._cores.copy_(cores)
        for operation in self._forward:
            operation()
        return self._estimate

    def backward(self) -> Tensor:
        """Return the gradient on the packed cores.

        The caller must first overwrite the result of `forward` with the gradient on the tensors.
        """
        for operation in reversed(self._backward):
            operation()
        return self._gradient

    def _buffers(self, *shape: int) -> Pair:
        """Allocate a buffer for a value of this shape, and one for its gradient."""
        return self._like.new_empty(shape), self._like.new_empty(shape)

    def _plan_chain(self, cores: Sequence[Pair]) -> Pair:
        """Plan the products that merge neighbouring ring cores into count × R × I × R'."""
        chain = cores[0]
        for core in cores[1:]:
            count, first, length, bond = chain[0].shape
            left, left_gradient = (part.view(count, -1, bond) for part in chain)
            right, right_gradient = (part.view(count, bond, -1) for part in core)
            chain = self._buffers(count, first, length * core[0].shape[2], core[0].shape[3])
            product, gradient = (part.view(count, first * length, -1) for part in chain)
            self._forward.append(planned_product(left, right, product))
            self._backward.append(planned_product(gradient, right.mT, left_gradient))
            self._backward.append(planned_product(left.mT, gradient, right_gradient))
        return chain

    def _plan_half_ring(self, cores: Sequence[Pair], order: tuple[int, ...]) -> Pair:
        """Plan the merging of half a ring into a matrix with one flattened slice in each row."""
        chain = self._plan_chain(cores)
        source, source_gradient = (part.permute(order) for part in chain)
        # Each of a product's two buffers is idle while the other is in use. Borrowing them
        # crosswise halves what has to stay in the cache.
        spare = chain if len(cores) > 1 else self._buffers(*source.shape)
        gradient, rows = (part.view(source.shape) for part in spare)
        self._forward.append(partial(rows.copy_, source))
        self._backward.append(partial(source_gradient.copy_, gradient))
        return rows.flatten(2), gradient.flatten(2)

    def _plan_khatri_rao(self, factors: Sequence[Pair]) -> Pair:
        """Plan the products that merge neighbouring CP factors into count × I × R."""
        chain = factors[0]
        for factor, factor_gradient in factors[1:]:
            left, right = chain[0][:, :, None], factor[:, None]
            product, gradient = self._buffers(*torch.broadcast_tensors(left, right)[0].shape)
            self._forward.append(partial(torch.mul, left, right, out=product))
            self._backward.append(partial(_sum_of_products, gradient, right, 2, chain[1]))
            self._backward.append(partial(_sum_of_products, gradient, left, 1, factor_gradient))
            chain = product.flatten(1, 2), gradient.flatten(1, 2)
        return chain


def _sum_of_products(first: Tensor, second: Tensor, axis: int, out: Tensor) -> None:
    """Multiply two tensors entry by entry, and write the sum along `axis` to `out`."""
    torch.sum(first * second, axis, out=out)
