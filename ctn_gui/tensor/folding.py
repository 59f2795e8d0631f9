"""The paper's folding (see `core.geometry.folding`), for batches in torch."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.geometry import folding


def fold(pictures: Tensor) -> Tensor:
    """Fold pictures of B × 2^L × 2^L × C into tensors of B × 4 × … × 4 × C."""
    count, side, _, channels = pictures.shape
    order = _picture_order(side, channels, pictures.device).expand(count, -1)
    flat = pictures.new_empty(order.shape).scatter_(1, order, pictures.flatten(1))
    return flat.view(count, *[4] * (side.bit_length() - 1), channels)


def unfold(tensors: Tensor) -> Tensor:
    """Unfold tensors of B × 4 × … × 4 × C into pictures of B × 2^L × 2^L × C."""
    count, side, channels = len(tensors), 1 << tensors.ndim - 2, tensors.shape[-1]
    order = _picture_order(side, channels, tensors.device)
    return tensors.flatten(1).gather(1, order.expand(count, -1)).view(count, side, side, channels)


@cache
def _picture_order(side: int, channels: int, device: torch.device) -> Tensor:
    """Return, for each value of a flattened picture, its place in the flattened tensor.

    Such a lookup is several times faster than a permutation of seventeen axes.
    """
    places = np.arange(side * side * channels).reshape((4,) * (side.bit_length() - 1) + (-1,))
    return torch.tensor(folding.unfold(places).ravel(), device=device)
