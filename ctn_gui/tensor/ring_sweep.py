"""Least squares for one core of a ring after another.

For mode n the model's unfolding is A Q: the rows of A (I × F, F = R R') are the core's slices,
and each column of Q is a product of the other cores' slices. Q itself is never built whole.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor

from ctn_gui.core.cores import merge, middle
from ctn_gui.tensor.linalg import factorable, least_squares, orthonormal
from ctn_gui.tensor.products import add_product, matmul
from ctn_gui.tensor.work import Work, blocks, product

# Columns of Q are built and gathered in blocks of this many numbers, to stay near the cache.
_BLOCK_NUMBERS = 1 << 19

# From the mode, the moments X Qᵀ (I × F) and the Gram matrix Q Qᵀ (F × F) to the new A.
# The Gram matrix is float64, and so on the CPU for an Apple GPU.
Update = Callable[[int, Tensor, Tensor], Work[Tensor]]


def as_rows(core: Tensor) -> Tensor:
    """Convert an R × I × R' core to the I × (R R') matrix of its flattened slices."""
    return core.transpose(0, 1).flatten(1)


def sweep(
    data: Tensor, cores: list[Tensor], update: Update | None = None, *, regauge: bool = True
) -> Work[None]:
    """Solve for each of `cores` (R × I × R') in turn, in place. It reads the data only twice.

    Without `update` this is ALS on complete data. `regauge` makes each new core orthonormal and
    passes its weight on. The tensor stays the same, but cores cannot grow to cancel one another.
    """
    order, cut = data.ndim, middle(data.shape)
    matrix = data.reshape(math.prod(data.shape[:cut]), -1)
    # Q Qᵀ is a chain of transfer matrices: first the later cores', then the updated earlier ones'.
    later: list[Tensor | None] = [None]
    for core in reversed(cores[1:]):
        later.append(
            (yield from _product_or_either((yield from _transfer_matrix(core)), later[-1]))
        )
    earlier: Tensor | None = None
    for start, stop in ((0, cut), (cut, order)):
        other = _merge_all(cores[:cut] if start else cores[cut:])
        half = yield from product(matrix.T if start else matrix, other.permute(1, 2, 0).flatten(1))
        half = half.view(-1, other.shape[2], other.shape[0])
        for mode in range(start, stop):
            left, length, right = cores[mode].shape
            moments = _moments(half, cores[start:mode], length, cores[mode + 1 : stop])
            chain = yield from _product_or_either(later.pop(), earlier)
            assert chain is not None
            gram = chain.view(right, right, left, left).permute(2, 0, 3, 1)
            gram = gram.reshape(left * right, -1)
            rows = yield from (
                update(mode, moments, gram) if update else least_squares(moments, gram)
            )
            cores[mode] = rows.view(length, left, right).transpose(0, 1).contiguous()
            if regauge:
                _pass_weight_on(cores, mode)
            if later:
                earlier = yield from _product_or_either(
                    earlier, (yield from _transfer_matrix(cores[mode]))
                )


def sweep_size(shape: tuple[int, ...], rank: int) -> int:
    """Return roughly how many numbers a sweep holds beside the data."""
    cut = middle(shape)
    halves = math.prod(shape[:cut]) + math.prod(shape[cut:])
    return 4 * (halves + sum(shape)) * rank**2 + 2 * (len(shape) + 6) * rank**4


def _pass_weight_on(cores: list[Tensor], mode: int) -> None:
    """Make one core orthonormal, and multiply the rest of it into the next core."""
    columns, following = cores[mode].flatten(0, 1), (mode + 1) % len(cores)
    basis = orthonormal(columns).contiguous()
    cores[mode] = basis.view(cores[mode].shape)
    cores[following] = torch.tensordot(matmul(basis.T, columns), cores[following], 1)


def _merge_all(cores: Sequence[Tensor]) -> Tensor:
    """Multiply several neighbouring ring cores into one."""
    return reduce(merge, [core[None] for core in cores])[0]


def _transfer_matrix(core: Tensor) -> Work[Tensor]:
    """Return a core's transfer matrix Σ_i G[i] ⊗ G[i], R² × R'², in float64.

    In float32, a chain of these loses an exact fit to rounding.
    """
    (left, _, right), rows = core.shape, factorable(as_rows(core)).double()
    gram = yield from product(rows.T, rows)
    return gram.view(left, right, left, right).transpose(1, 2).reshape(left**2, right**2)


def _product_or_either(first: Tensor | None, second: Tensor | None) -> Work[Tensor | None]:
    """Multiply two matrices, of which None stands for the identity."""
    if first is None or second is None:
        return second if first is None else first
    return (yield from product(first, second))


def _moments(half: Tensor, before: list[Tensor], length: int, after: list[Tensor]) -> Tensor:
    """Contract a half ring's moments (P × R × R') with its cores before and after one mode."""
    if before:
        merged = _merge_all(before)
        rows = half.unflatten(0, (merged.shape[1], -1)).permute(1, 3, 2, 0)  # p c a l
        half = matmul(rows.flatten(2).flatten(0, 1), merged.flatten(0, 1))
        half = half.unflatten(0, rows.shape[:2]).mT  # p u c
    if after:
        rows = half.unflatten(0, (length, -1)).transpose(1, 2)  # i u m c
        half = matmul(rows.flatten(2).flatten(0, 1), _merge_all(after).flatten(1).T)
    return half.reshape(length, -1)


class MaskedGrams:
    """The Gram matrices Q Qᵀ of one mode's slices, each over the columns where it is observed.

    A slice that is mostly observed subtracts its missing columns from the whole instead.
    """

    def __init__(self, observed: Tensor, shape: tuple[int, ...], mode: int, rank: int) -> None:
        """Take a mask that broadcasts to `shape`. Slices with one mask share a matrix."""
        self._others = [*range(mode + 1, len(shape)), *range(mode)]
        lengths = [shape[other] for other in self._others]
        self._cut = middle(lengths) if len(lengths) > 1 else 1
        mask = observed.permute(mode, *self._others).expand(-1, *lengths)
        mask = mask.reshape(len(mask), math.prod(lengths[: self._cut]), -1)
        self._subtracts = 2 * mask.sum((1, 2)) > mask[0].numel()
        self._blocks = [
            (heads, *_true_places(mask[:, heads].flatten(1) ^ self._subtracts[:, None]))
            for heads in blocks(mask.shape[1], mask.shape[2] * rank**2, _BLOCK_NUMBERS)
        ]

    def __call__(self, cores: Sequence[Tensor], whole: Tensor) -> Work[Tensor]:
        """Return the Gram matrices, I × F × F or 1 × F × F. `whole` is the one without a mask."""
        others, features = [cores[other] for other in self._others], len(whole)
        head = _merge_all(others[: self._cut]).permute(1, 2, 0).contiguous()
        rest = others[self._cut :]
        tail = _merge_all(rest).permute(1, 2, 0).flatten(0, 1) if rest else None
        grams = whole.new_zeros(len(self._subtracts), features, features)
        for heads, places, is_real in self._blocks:
            columns = (head[heads] if tail is None else tail @ head[heads]).view(-1, features)
            for rows in blocks(len(grams), places.shape[1] * features, _BLOCK_NUMBERS):
                chosen = columns.index_select(0, places[rows].flatten())
                chosen = chosen.view(*places[rows].shape, features).mul_(is_real[rows, :, None])
                add_product(grams[rows], chosen.mT, chosen)
                yield 0.0
        subtracts = self._subtracts[:, None, None].to(whole.dtype)
        grams.mul_(1 - 2 * subtracts).addcmul_(subtracts, whole)
        return grams

    @staticmethod
    def size(shape: tuple[int, ...], rank: int) -> int:
        """Return roughly how many float32 numbers all modes' lists and one mode's matrices take."""
        return 2 * len(shape) * math.prod(shape) + 4 * max(shape) * rank**4


def _true_places(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the places of each row's true entries, padded to one length, and which are real."""
    counts = mask.sum(1, keepdim=True)
    is_real = torch.arange(int(counts.max()), device=mask.device) < counts
    places = counts.new_zeros(is_real.shape).masked_scatter_(is_real, mask.nonzero()[:, 1])
    return places.int(), is_real
