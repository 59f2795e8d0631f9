"""How a picture becomes the tensors that a solver gets, and how they become a picture again.

Data that is no picture always comes whole.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from ctn_gui.core import folding
from ctn_gui.core.areas import Area
from ctn_gui.core.folding import SIDE
from ctn_gui.core.pixels import Pixels
from ctn_gui.tensor.folding import fold, unfold

_OVERLAP = 32


@dataclass(frozen=True)
class Whole:
    """One tensor at a time, as it is. A local method names how many pixels around the damage it
    looks at, and then gets only those parts."""

    context: int | None = None
    # Whether tensors have one shape, so that those of all the pictures can run as a batch.
    batched: ClassVar[bool] = False

    def cut(self, height: int, width: int) -> list[tuple[Area, tuple[int, int]]]:
        """The areas in reading order, each with its overlap with those above and to the left."""
        return [((slice(0, height), slice(0, width)), (0, 0))]

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """That of the tensor for an area of this shape."""
        return shape

    def tensor(self, values: Pixels) -> Pixels:
        """One area's values, or which of them are observed."""
        return values

    def arrays(self, tensors: Tensor) -> Tensor:
        """A batch of tensors, with the data's own axes."""
        return tensors

    def tensors(self, arrays: Tensor) -> Tensor:
        """The inverse of `arrays`."""
        return arrays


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
    """A batch of tiles, each padded to 256 × 256 and folded to 4⁸ × C as in the paper."""

    batched = True

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*[4] * folding.LEVELS, shape[2])

    def tensor(self, values: Pixels) -> Pixels:
        square = np.zeros((SIDE, SIDE, values.shape[2]), values.dtype)  # zero is unobserved
        square[: values.shape[0], : values.shape[1]] = values
        return folding.fold(square)

    def arrays(self, tensors: Tensor) -> Tensor:
        return unfold(tensors)

    def tensors(self, arrays: Tensor) -> Tensor:
        return fold(arrays)


Layout = Whole


def _spans(length: int) -> list[tuple[slice, int]]:
    """Evenly spread tiles along one side, each with its overlap with the one before."""
    count = max(1, math.ceil((length - _OVERLAP) / (SIDE - _OVERLAP)))
    starts = np.linspace(0, max(0, length - SIDE), count).round().astype(int).tolist()
    return [
        (slice(start, min(length, start + SIDE)), before + SIDE - start)
        for before, start in zip([-SIDE, *starts], starts, strict=False)
    ]
