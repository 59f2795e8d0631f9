"""How a picture becomes the tensors that a solver gets, and how they become a picture again.

Data that is no picture comes whole or, if it is large and the method is local, in blocks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core import folding
from ctn_gui.core.areas import Area
from ctn_gui.core.blocks import spans
from ctn_gui.core.folding import SIDE
from ctn_gui.core.pixels import Pixels
from ctn_gui.tensor.folding import fold, unfold

_OVERLAP = 32
MOST_SHIFTS = 32


@dataclass(frozen=True)
class Whole:
    """One tensor at a time, as it is. A local method names how many pixels around the damage it
    looks at, and then gets only those parts."""

    context: int | None = None
    # Whether tensors have one shape, so that those of all the pictures can run as a batch.
    batched: ClassVar[bool] = False
    is_folded: ClassVar[bool] = False

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """An area gives a tensor for each of these: how far it is rolled down and to the right."""
        return [(0, 0)]

    def cut(self, height: int, width: int) -> list[tuple[Area, tuple[int, int]]]:
        """The areas in reading order, each with its overlap with those above and to the left."""
        return [((slice(0, height), slice(0, width)), (0, 0))]

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """That of the tensor for an area of this shape."""
        return shape

    def tensor(self, values: Pixels, offset: tuple[int, int] = (0, 0)) -> Pixels:
        """One area's values, or which of them are observed."""
        return values

    def arrays(self, tensors: Tensor) -> Tensor:
        """A batch of tensors, with the data's own axes."""
        return tensors

    def tensors(self, arrays: Tensor) -> Tensor:
        """The inverse of `arrays`."""
        return arrays

    def merged(self, tensors: Sequence[Tensor]) -> Tensor:
        """An area's array, from its tensor for each of `offsets`."""
        return self.arrays(tensors[0][None])[0]


@dataclass(frozen=True)
class Tiles(Whole):
    """Overlapping tiles of up to 256 × 256 × C, one at a time."""

    def cut(self, height: int, width: int) -> list[tuple[Area, tuple[int, int]]]:
        return [
            ((rows, columns), (above, beside))
            for rows, above in _spans(height)
            for columns, beside in _spans(width)
        ]


@dataclass(frozen=True)
class Folded(Tiles):
    """A batch of tiles, each padded to 256 × 256 and folded to 4⁸ × C as in the paper.

    Folding puts the edges of blocks at fixed places. With `shifts`, so many copies of a tile have
    them elsewhere, and the mean of their results has none.
    """

    shifts: int = 1
    batched = is_folded = True

    @property
    def offsets(self) -> list[tuple[int, int]]:
        # Odd strides, so that N copies part the blocks of N pixels in every way along each axis.
        return [(11 * k % MOST_SHIFTS, 5 * k % MOST_SHIFTS) for k in range(self.shifts)]

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*[4] * folding.LEVELS, shape[2])

    def tensor(self, values: Pixels, offset: tuple[int, int] = (0, 0)) -> Pixels:
        square = np.zeros((SIDE, SIDE, values.shape[2]), values.dtype)  # zero is unobserved
        square[: values.shape[0], : values.shape[1]] = values
        return folding.fold(np.roll(square, offset, (0, 1)))

    def arrays(self, tensors: Tensor) -> Tensor:
        return unfold(tensors)

    def tensors(self, arrays: Tensor) -> Tensor:
        return fold(arrays)

    def merged(self, tensors: Sequence[Tensor]) -> Tensor:
        pairs = zip(self.arrays(torch.stack([*tensors])), self.offsets, strict=True)
        copies = [array.roll((-down, -right), (0, 1)) for array, (down, right) in pairs]
        return torch.stack(copies).mean(0)


Layout = Whole


def _spans(length: int) -> list[tuple[slice, int]]:
    """Evenly spread tiles along one side, each with its overlap with the one before."""
    count = max(1, math.ceil((length - _OVERLAP) / (SIDE - _OVERLAP)))
    return spans(slice(0, length), SIDE, count)
