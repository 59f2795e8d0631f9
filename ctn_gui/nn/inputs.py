"""Turning damaged tensors into the vectors that the core networks read.

Only observed values are used. The vectors are centred and small, because Adam moves each of a
unit's weights by a full step, and so moves the unit by the step times the sum of its inputs.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.geometry.folding import LEVELS, SIDE
from ctn_gui.tensor.folding import unfold
from ctn_gui.tensor.pyramid import rough_fill

THUMBNAIL_SHAPE = (128, 128, 3)
THUMBNAIL_SIZE = math.prod(THUMBNAIL_SHAPE)
THUMBNAIL_GAIN = 0.05


def is_folded_picture(shape: tuple[int, ...]) -> bool:
    """Tell whether a tensor of this shape is a folded grey or colour picture of 256 × 256."""
    return shape[:-1] == (4,) * LEVELS and shape[-1] in (1, 3)


def flattened(values: Tensor, known: Tensor) -> Tensor:
    """Return B tensors as B vectors, with each tensor's mean at its unobserved places.

    `known` is 1 where observed, and `values` is 0 elsewhere.
    """
    values, known = values.flatten(1), known.flatten(1)
    means = values.sum(1, keepdim=True) / known.sum(1, keepdim=True).clamp(min=1)
    gain = min(1, THUMBNAIL_GAIN * THUMBNAIL_SIZE / values.shape[1])
    return gain * (values + (1 - known) * means - 0.5)


def thumbnails(values: Tensor, known: Tensor, folded: bool) -> Tensor:
    """Return B tensors as roughly filled pictures of 128 × 128 × 3, flattened to B × 49,152.

    `known` is 1 where observed, and `values` is 0 elsewhere. Unless they are `folded` pictures, the
    first two modes are scaled to fit, and each third of the rest is averaged into a colour.
    """
    as_pictures = unfold if folded else _summary
    small = []
    for picture, where in zip(as_pictures(values), as_pictures(known), strict=True):
        planes = (part.permute(2, 0, 1)[None].float() for part in (picture, where))
        halved = F.avg_pool2d(rough_fill(*planes), 2)[0].permute(1, 2, 0)
        small.append(halved.expand(THUMBNAIL_SHAPE).flatten())
    return THUMBNAIL_GAIN * (torch.stack(small) - 0.5)


def _summary(tensors: Tensor) -> Tensor:
    """Average B tensors of any order down or up to B × 256 × 256 × 3."""
    sides = (*tensors.shape[1:3], 1)[:2]
    # Apple's GPUs have no kernel for this pooling.
    volumes = tensors.reshape(len(tensors), 1, *sides, -1).cpu()
    return F.adaptive_avg_pool3d(volumes, (SIDE, SIDE, 3))[:, 0].to(tensors)
