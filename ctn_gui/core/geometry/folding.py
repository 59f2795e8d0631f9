"""The paper's folding of a 256 × 256 × C picture into a 4 × … × 4 × C tensor of order nine.

With row y = Σ y_k 2^k and column x = Σ x_k 2^k, mode k + 1 has index y_k + 2 x_k. The first mode
is the place inside a 2 × 2 block, the eighth is the quadrant, and colour is last.
"""

from typing import Any

from numpy.typing import NDArray

LEVELS = 8
SIDE = 1 << LEVELS


def bit_order(levels: int = LEVELS) -> list[int]:
    """Return the permutation that takes the axes (y bits, x bits, colour) to (x_0, y_0, x_1, …).

    The bits of the row y and of the column x come with the highest first.
    """
    pairs = ((2 * levels - 1 - k, levels - 1 - k) for k in range(levels))
    return [axis for pair in pairs for axis in pair] + [2 * levels]


def fold(picture: NDArray[Any]) -> NDArray[Any]:
    """Fold a picture of 2^L × 2^L × C into a tensor of 4 × … × 4 × C."""
    levels = len(picture).bit_length() - 1
    bits = picture.reshape((2,) * 2 * levels + (-1,))
    return bits.transpose(bit_order(levels)).reshape((4,) * levels + (-1,))


def unfold(tensor: NDArray[Any]) -> NDArray[Any]:
    """Unfold a tensor of 4 × … × 4 × C into a picture of 2^L × 2^L × C."""
    levels = tensor.ndim - 1
    order = bit_order(levels)
    bits = tensor.reshape((2,) * 2 * levels + (-1,))
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return bits.transpose(inverse).reshape(1 << levels, 1 << levels, -1)


def indices(row: int, column: int, levels: int = LEVELS) -> tuple[int, ...]:
    """Return a pixel's index in each of the spatial modes of the folded tensor."""
    return tuple((row >> k & 1) + 2 * (column >> k & 1) for k in range(levels))
