"""Finding the small distinct objects that a fill must not copy, such as a float on the sea.

This is the RX anomaly detector (Reed and Yu 1990) at several scales. A pixel is distinct if its
colour is very unlikely among the colours of a ring around it. Waves, leaves and edges go on into
the ring, so they are not. Planes here are 1 × C × H × W.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

# The ring's statistics are gathered in cells of this side. Its outer and inner sides count cells.
_CELL, _OUTER, _INNER = 4, 11, 5
_NOISE = 0.004  # a difference that is too faint to see, even in a flat colour
# An object has a pixel this many deviations from its ring, and reaches as far as the second number.
_DISTINCT, _JOINED = 7.0, 5.0
_MARGIN = 2  # pixels around an object, for its blur and its shadow
_LONGEST = 16  # pixels at the scale of the search; something longer is no small object
_SHALLOWEST = 8  # a hole of this depth has no room for an object, at the finest scale


def distinct_objects(picture: Tensor, known: Tensor, depth: Tensor) -> Tensor:
    """Mark the small objects around a hole that are unlike their surroundings, as H × W.

    `picture` is H × W × C, of about 0..1, and `depth` is 0 outside the hole. An object that the
    hole cuts is left out, since the fill must complete it.
    """
    found = torch.zeros_like(known)
    planes, marks = picture.permute(2, 0, 1)[None], torch.stack([~known, depth > 0])[None].float()
    scale = 1
    while depth.max() > _SHALLOWEST * scale**2 and scale <= 4:
        scale *= 2
        planes = F.avg_pool2d(planes, 2, ceil_mode=True)
        marks = F.max_pool2d(marks, 2, ceil_mode=True)
        scores = _deviations(planes, 1 - marks[:, :1])
        objects = torch.from_numpy(_objects(scores.numpy(), marks[0, 1].numpy() > 0))
        larger = objects.repeat_interleave(scale, 0).repeat_interleave(scale, 1)
        found |= larger[: len(found), : found.shape[1]]
    return found


def _deviations(planes: Tensor, known: Tensor) -> Tensor:
    """Return each known pixel's Mahalanobis distance from the ring around it, as H × W."""
    channels, height, width = planes.shape[1:]
    padding = 0, -width % _CELL, 0, -height % _CELL
    planes, known = F.pad(planes, padding), F.pad(known, padding)
    # The slow changes of light would hide an object, so the mean of each neighbourhood goes.
    sums = _box_sums(F.avg_pool2d(torch.cat([planes * known, known], 1), _CELL), _INNER)
    light = sums[:, :-1] / sums[:, -1:].clamp(min=1e-6)
    detail = (planes - F.interpolate(light, scale_factor=_CELL, mode="bilinear")) * known
    # One row of `cells` holds a cell's pixels, as C × _CELL².
    cells = detail[0].unfold(1, _CELL, _CELL).unfold(2, _CELL, _CELL).permute(1, 2, 0, 3, 4)
    cells = cells.flatten(3)
    products = (cells @ cells.mT / _CELL**2).flatten(2).permute(2, 0, 1)[None]
    moments = torch.cat([products, F.avg_pool2d(known, _CELL)], 1).double()
    ring = (_box_sums(moments, _OUTER) - _box_sums(moments, _INNER))[0].permute(1, 2, 0)
    covariances = (ring[..., :-1] / ring[..., -1:].clamp(min=1)).unflatten(2, (channels, channels))
    inverses = torch.linalg.inv(covariances + _NOISE**2 * torch.eye(channels)).float()
    squares = (cells * (inverses @ cells)).sum(2) * (ring[..., -1:] >= _OUTER)
    squares = F.pixel_shuffle(squares.permute(2, 0, 1), _CELL)
    return squares[0, :height, :width].clamp(min=0).sqrt()


def _objects(scores: NDArray[np.float32], hole: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the small groups of high scores that do not touch the hole, with a margin."""
    if scores.max() <= _DISTINCT:
        return np.zeros_like(hole)
    labels, count = ndimage.label(ndimage.maximum_filter(scores > _JOINED, 2 * _MARGIN + 1))
    chosen = np.zeros(count + 1, bool)
    chosen[labels[scores > _DISTINCT]] = True
    chosen[labels[hole]] = False
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        chosen[label] &= max(side.stop - side.start for side in box) <= _LONGEST + 2 * _MARGIN
    return chosen[labels]


def _box_sums(planes: Tensor, side: int) -> Tensor:
    """Return the sum over the square of this odd side around each place."""
    return torch.from_numpy(
        side**2 * ndimage.uniform_filter(planes.numpy(), (1, 1, side, side), mode="constant")
    )
