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

# Halves that are joined by shorter sums than this are not worth converting to bfloat16.
_SHORTEST_ROUNDED_SUM = 128


class Contraction:
    """Multiplies out the cores of `count` tensors, and gives the gradient on those cores.

    Each call overwrites what the previous one returned. With `may_round`, the large product that
    joins the two halves runs in bfloat16, so the tensors are exact to about one part in 500.
    """

    def __init__(self, packing: Packing, count: int, like: Tensor, may_round: bool = False) -> None:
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
        if may_round and left[0].shape[2] >= _SHORTEST_ROUNDED_SUM:
            self._plan_rounded_join(left, right, joined)
        else:
            self._plan_join(left, right, joined)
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

    def _plan_join(self, left: Pair, right: Pair, joined: Tensor) -> None:
        """Plan the product of the two halves. `joined` holds first that, and then its gradient."""
        self._forward.append(planned_product(left[0], right[0].mT, joined))
        self._backward.append(planned_product(joined, right[0], left[1]))
        self._backward.append(planned_product(joined.mT, left[0], right[1]))

    def _plan_rounded_join(self, left: Pair, right: Pair, joined: Tensor) -> None:
        """Plan the same product on copies in bfloat16."""
        halves = []
        for value, gradient in (left, right):
            copies = _in_bfloat16(value), _in_bfloat16(gradient)
            self._forward.append(partial(copies[0].copy_, value))
            self._backward.append(partial(gradient.copy_, copies[1]))
            halves.append(copies)
        product = _in_bfloat16(joined)
        self._plan_join(halves[0], halves[1], product)
        self._forward.append(partial(joined.copy_, product))
        self._backward.append(partial(product.copy_, joined))

    def _plan_chain(self, cores: Sequence[Pair]) -> Pair:
        """Plan the products that merge neighbouring ring cores into count × R × I × R'."""
        if len(cores) == 1:
            return cores[0]
        # Merging two halves leaves only one large product, where one core at a time has several.
        cut = middle([core[0].shape[2] for core in cores])
        head, tail = self._plan_chain(cores[:cut]), self._plan_chain(cores[cut:])
        count, first, length, bond = head[0].shape
        left, left_gradient = (part.view(count, -1, bond) for part in head)
        right, right_gradient = (part.view(count, bond, -1) for part in tail)
        chain = self._buffers(count, first, length * tail[0].shape[2], tail[0].shape[3])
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


def _in_bfloat16(like: Tensor) -> Tensor:
    """Allocate a buffer of the same shape in bfloat16."""
    return like.new_empty(like.shape, dtype=torch.bfloat16)


def _sum_of_products(first: Tensor, second: Tensor, axis: int, out: Tensor) -> None:
    """Multiply two tensors entry by entry, and write the sum along `axis` to `out`."""
    torch.sum(first * second, axis, out=out)
