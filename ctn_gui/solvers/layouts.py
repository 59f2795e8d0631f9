"""How a picture or a stack becomes the tensors that a solver gets, and how they become it again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.geometry import folding
from ctn_gui.core.geometry.box import whole
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.core.geometry.tiling import Tile, fading_tiles, stack_tiles
from ctn_gui.tensor.folding import fold, unfold

_OVERLAP = 32
MOST_SHIFTS = 32


@dataclass(frozen=True)
class Whole:
    """The layout in which a solver gets one tensor at a time, as it is.

    Parameters
    ----------
    context : int, optional
        For a local method: how many pixels around the damage it looks at. It then gets only those
        parts of a picture, and a large stack in tiles.

    Examples
    --------
    A solver names its layout in a property::

        @property
        def layout(self):
            return Whole(context=32)
    """

    context: int | None = None
    # Whether all tensors have one shape, so that those of all the pictures can run as a batch.
    batched: ClassVar[bool] = False
    is_folded: ClassVar[bool] = False
    # Whether tensors of different sizes run as one batch, in `Problem.members`.
    is_joint: ClassVar[bool] = False

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """How far each copy of a tile is rolled down and to the right. Each gives one tensor."""
        return [(0, 0)]

    def tiles(
        self, shape: tuple[int, ...], axes: tuple[str, ...], wanted: Missing | None
    ) -> list[Tile]:
        """Cut an array into tiles that cover at least its `wanted` values (None is all)."""
        return [Tile(whole(shape[:2]), whole(shape[:2]))]

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape of the tensor for a tile of this shape."""
        return shape

    def batch_key(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return what a tile of this shape must have in common with the others in its batch."""
        return self.shape(shape)

    def to_tensor(self, values: Pixels, offset: tuple[int, int] = (0, 0)) -> Pixels:
        """Lay out one tile's values, or its mask, as the tensor for one of `offsets`."""
        return values

    def to_arrays(self, tensors: Tensor) -> Tensor:
        """Convert a batch of tensors to arrays with the data's own axes."""
        return tensors

    def to_tensors(self, arrays: Tensor) -> Tensor:
        """Convert a batch of arrays with the data's own axes to tensors."""
        return arrays

    def merge(self, tensors: Sequence[Tensor]) -> Tensor:
        """Return one tile's array, from its tensor for each of `offsets`."""
        return self.to_arrays(tensors[0][None])[0]


@dataclass(frozen=True)
class Joint(Whole):
    """The layout in which a solver gets all the pictures at once, whatever their sizes.

    `context` is as for `Whole`. Grey and colour pictures come in separate batches.
    """

    batched = is_joint = True

    def batch_key(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the number of channels."""
        return shape[2:]


@dataclass(frozen=True)
class StackTiles(Whole):
    """The layout that the engine uses for a local method on a stack: fading tiles of any order."""

    def tiles(
        self, shape: tuple[int, ...], axes: tuple[str, ...], wanted: Missing | None
    ) -> list[Tile]:
        """Cut a large stack into tiles around its `wanted` values. A small one stays whole."""
        return stack_tiles(shape, axes, wanted, self.context or 0)


@dataclass(frozen=True)
class Tiles(Whole):
    """The layout in which a solver gets overlapping tiles of up to 256 × 256 × C, one at a time.

    The engine blends the results. `context` and the use are as for `Whole`.
    """

    def tiles(
        self, shape: tuple[int, ...], axes: tuple[str, ...], wanted: Missing | None
    ) -> list[Tile]:
        """Spread tiles evenly over a picture, with an overlap of at least 32 pixels."""
        counts = [max(1, math.ceil((side - _OVERLAP) / (SIDE - _OVERLAP))) for side in shape[:2]]
        return fading_tiles(whole(shape[:2]), (SIDE, SIDE), counts)


@dataclass(frozen=True)
class Folded(Tiles):
    """The layout of the paper: a batch of tiles, each padded to 256 × 256 and folded to 4⁸ × C.

    Parameters
    ----------
    shifts : int
        How many rolled copies of each tile to give. Folding puts the edges of blocks at fixed
        places. The copies have them elsewhere, and the mean of their results has none.
    """

    shifts: int = 1
    batched = is_folded = True

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """How far each copy of a tile is rolled down and to the right."""
        # Odd strides, so that N copies part the blocks of N pixels in every way along each axis.
        return [(11 * k % MOST_SHIFTS, 5 * k % MOST_SHIFTS) for k in range(self.shifts)]

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return 4 × … × 4 × C for a tile of H × W × C."""
        return (*[4] * folding.LEVELS, shape[2])

    def to_tensor(self, values: Pixels, offset: tuple[int, int] = (0, 0)) -> Pixels:
        """Pad a tile with zeros, which count as unobserved, and then roll and fold it."""
        square = np.zeros((SIDE, SIDE, values.shape[2]), values.dtype)
        square[: values.shape[0], : values.shape[1]] = values
        return folding.fold(np.roll(square, offset, (0, 1)))

    def to_arrays(self, tensors: Tensor) -> Tensor:
        """Unfold a batch of tensors to B × 256 × 256 × C."""
        return unfold(tensors)

    def to_tensors(self, arrays: Tensor) -> Tensor:
        """Fold a batch of B × 256 × 256 × C."""
        return fold(arrays)

    def merge(self, tensors: Sequence[Tensor]) -> Tensor:
        """Unfold the copies of one tile, roll each back, and return their mean."""
        pairs = zip(self.to_arrays(torch.stack([*tensors])), self.offsets, strict=True)
        copies = [array.roll((-down, -right), (0, 1)) for array, (down, right) in pairs]
        return torch.stack(copies).mean(0)


Layout = Whole
