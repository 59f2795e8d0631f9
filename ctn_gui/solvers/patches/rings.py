"""The ring of one patch: its layout, its start, and the form in which the views get it."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from ctn_gui.core.cores import Array, Cores
from ctn_gui.solvers.patches.patches import Normalised, opponent_matrix
from ctn_gui.tensor.packing import Packing


def patch_packing(size: int, channels: int, rank: int) -> Packing:
    """Return the layout of the ring of a folded patch, which is 4 × … × 4 × C."""
    return Packing("ring", (*[4] * (size.bit_length() - 1), channels), rank)


def starting_cores(packing: Packing, seed: int) -> Tensor:
    """Return packed cores whose ring is zero, but has a gradient: only the colour core is zero."""
    cores = torch.randn(packing.size, generator=torch.Generator().manual_seed(seed))
    cores[-packing.core_sizes[-1] :] = 0
    return cores / math.sqrt(packing.rank)


def for_views(
    cores: list[Tensor], context: Normalised, origin: tuple[int, int], learned: Mapping[str, Array]
) -> Cores:
    """Return the ring of a batch of one patch, in the picture's own colours and on its scale.

    It then describes the restored patch less the mean of its context.
    """
    *spatial, colour = (core[0].detach() for core in cores)
    colour = opponent_matrix(colour.shape[1], colour.device).T @ colour * context.scales[0]
    return Cores("ring", [*spatial, colour], learned, folded=True, origin=origin)


def origin_around(pixel: tuple[int, ...], size: int, shape: tuple[int, ...]) -> tuple[int, int]:
    """Return the first pixel of the patch around a pixel, inside a picture of this shape."""
    row, column = (max(0, min(pixel[axis] - size // 2, shape[axis] - size)) for axis in (0, 1))
    return row, column
