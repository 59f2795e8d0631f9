"""Texture for one hole, copied from its surroundings, coarse to fine (Newson et al. 2017).

The network's fill starts the search, and keeps the last word on whatever it can know: the coarser
a detail, the deeper into the hole. Planes here are 1 × C × H × W.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.geometry.box import Box, bounding_box, expanded
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.solvers.texture.distinct import distinct_objects
from ctn_gui.solvers.texture.patch_match import Level, whole_patches
from ctn_gui.tensor.pyramid import halve, overview

# The search starts at the level where the hole is at most this deep.
_COARSEST_DEPTH = 16
_LAYOUT_ROUNDS, _ROUNDS = 6, 2
_ROUGHNESS = 5.0  # its weight in a match, beside colour
# Patches are matched with the network's fill, not their own vote, about this far into the hole.
_GUIDED_DEPTH = 9.0
# A detail of 2ⁿ pixels is the network's until 2ⁿ times this far into the hole.
_TRUSTED_DEPTH = 5.0
_BANDS = 4
# In a hole deeper than this, all those depths shrink, down to this share.
_BRIDGED_DEPTH, _LEAST_TRUST = 20, 0.25
_HEALING_STEPS, _MOMENTUM, _MOST_HEALING = 80, 0.8, 0.08
_GENTLE_SLOPE = 0.01
# Past a rim of about this depth, it may correct the patches only by so much.
_RIM, _MOST_LEVELLING = 3.0, 0.02
# The best match of a grainy patch is a calmer one, and its finest band makes up for that.
_GRAIN_GAIN, _RIM_GAIN = 1.05, 0.15


class Copy(NamedTuple):
    """The texture that was found for one hole."""

    places: Tensor  # K × 2: the hole's pixels
    shifts: Tensor  # K × 2: from each to the origin of its finest detail
    change: Tensor  # K × C: to add to the network's fill


def depths(hole: NDArray[np.bool_], box: Box, shape: tuple[int, ...]) -> Floats:
    """Return how far each pixel of a hole in `box` is from its rim. A picture's edge is no rim."""
    rim = [
        (int(side.start > 0), int(side.stop < length))
        for side, length in zip(box, shape, strict=False)
    ]
    (top, _), (left, _) = rim
    distances = distance_transform_edt(np.pad(hole, rim))
    return distances[top : top + len(hole), left : left + hole.shape[1]].astype(np.float32)


def synthesise(
    picture: Tensor,
    depth: Tensor,
    filled: Tensor,
    hidden: Tensor,
    sources: Tensor,
    sides: Tensor,
    rng: torch.Generator,
) -> Iterator[tuple[float, Copy | None]]:
    """Fill a hole by patch matching. Yield the progress, and at the end the copied texture.

    Nothing is yielded if `sources` holds no whole patch.

    `picture` is H × W × C, of about 0..1, with the network's fill in it. The others are H × W:
    `depth` is 0 outside the hole, `filled` has other holes too, and `hidden` matches anything.
    `sides` is H × W × L, the signed distances from L guide lines.
    """
    if not whole_patches(sources).any():
        return
    plain = sources & ~distinct_objects(picture, ~(filled | hidden), depth)
    sources = plain if whole_patches(plain).any() else sources
    levels = _build_levels(picture, depth, filled, hidden, sources, sides, rng)
    # It is surest where it sees both sides of a hole.
    trust = min(1.0, max(_LEAST_TRUST, _BRIDGED_DEPTH / float(depth.max())))
    work, done, coarser = sum(level.patches for level in levels), 0, None
    while levels:
        level = levels.pop()
        rounds = _LAYOUT_ROUNDS if coarser is None and len(levels) > 1 else _ROUNDS
        guided = trust * _GUIDED_DEPTH / 2 ** len(levels)
        if coarser:
            level.inherit(coarser)
            yield done / work, None
            level.vote(guided)
        for turn in range(1, rounds + 1):
            for share in level.search(coarser is None, 0 if coarser else rng.initial_seed()):
                yield (done + level.patches * (turn - 1 + share) / rounds) / work, None
            level.vote(guided if turn < rounds else None)
        if rounds == _LAYOUT_ROUNDS:
            _spread_seams(level.colours, level.hole, level.slopes())
        done, coarser = done + level.patches, level
    places, origins = level.origins()
    box = _box_around(depth > 0)
    voted = level.colours[box].clone()
    del level, coarser  # they hold several times the area's size
    yield 1.0, None
    change = _texture_change(picture, box, voted, depth[box] / trust, places, origins)
    yield 1.0, Copy(places, origins - places, change)


def _build_levels(
    picture: Tensor,
    depth: Tensor,
    filled: Tensor,
    hidden: Tensor,
    sources: Tensor,
    sides: Tensor,
    rng: torch.Generator,
) -> list[Level]:
    """Return the levels of the search from full size down, while there is something to copy."""
    height, width, colours = picture.shape
    planes = picture.permute(2, 0, 1)[None]
    rough = _roughness(planes, ~(filled | hidden)[None, None])
    full = F.interpolate(rough, scale_factor=2)[0, :, :height, :width].permute(1, 2, 0)
    levels = [Level(torch.cat([picture, full], 2), colours, depth, hidden, sources, sides, rng)]
    del full
    planes = torch.cat([_halved(planes), rough], 1)
    marks = torch.stack([depth, hidden, sources])[None]
    steps = max(1, math.ceil(math.log2(depth.max() / _COARSEST_DEPTH)))
    for step in range(1, 1 + steps):
        marks = _halved(marks)
        deep, unseen, free = marks[0]
        # A speck of dust would otherwise rule out a wide area of a coarse level.
        free = (free > 0.8) & (deep == 0)
        lays_out = step == steps > 1
        small = planes[0].permute(1, 2, 0)
        sides = sides[::2, ::2] / 2
        level = Level(small, colours, deep / 2**step, unseen > 0.5, free, sides, rng, lays_out)
        if not level.has_sources:
            break
        levels.append(level)
        planes = _halved(planes)
    return levels


def _roughness(planes: Tensor, known: Tensor) -> Tensor:
    """Return the local mean of |∂y| and |∂x| at half size, as two features to match by.

    Without them, smooth patches would win everywhere.
    """
    grey = sum(planes.split(1, 1), torch.zeros(())) / planes.shape[1]
    slopes = [grey.diff(dim=axis, append=grey.narrow(axis, -1, 1)).abs_() for axis in (2, 3)]
    known = (known & known.roll(-1, 2) & known.roll(-1, 3)).float()
    sums = _blurred(_halved(torch.cat([slopes[0] * known, slopes[1] * known, known], 1)))
    return _ROUGHNESS * (planes.shape[1] / 3) ** 0.5 * overview(sums[:, :2], sums[:, 2:])


def _spread_seams(colours: Tensor, hole: Tensor, slopes: Tensor) -> None:
    """Change the hole's colours in place so that they have these slopes (Pérez et al. 2003)."""
    box = _box_around(hole)
    planes, slopes = (each[box].permute(2, 0, 1)[None] for each in (colours, slopes))
    hole = hole[box]
    # Light that changes slowly, as in a sky, is better taken from the rim than from a copy.
    light = _blurred(slopes * hole, 2) / _blurred(hole[None, None].float(), 2).clamp(min=1e-6)
    down, across = (slopes - light.clamp(-_GENTLE_SLOPE, _GENTLE_SLOPE)).chunk(2, 1)
    down = F.pad(down[..., :-1, :], (0, 0, 1, 1)).diff(dim=2)
    strain = down + F.pad(across[..., :-1], (1, 1)).diff(dim=3)
    healed, step = planes.contiguous().clone(), torch.zeros(planes.shape)
    for _ in range(_HEALING_STEPS):
        wide = F.pad(healed, (1, 1, 1, 1), mode="replicate")
        near = (
            wide[..., :-2, 1:-1] + wide[..., 2:, 1:-1] + wide[..., 1:-1, :-2] + wide[..., 1:-1, 2:]
        )
        step = hole * (_MOMENTUM * step + (near - strain) / 4 - healed)
        healed += step
    planes += (healed - planes).clamp(-_MOST_HEALING, _MOST_HEALING)


def _box_around(hole: Tensor) -> Box:
    """Return the box around a hole, with a small margin."""
    return expanded(bounding_box(hole.numpy()), 2, hole.shape, GRID)


def _texture_change(
    picture: Tensor, box: Box, voted: Tensor, depth: Tensor, places: Tensor, origins: Tensor
) -> Tensor:
    """Return the K × C values to add to the network's fill at `places`.

    Votes blur, so the finest detail comes from one source alone. `voted` and `depth` are of `box`.
    """
    top, left = (origins.amin(0) - 2).clamp(min=0).tolist()
    bottom, right = (origins.amax(0) + 3).tolist()
    used = picture[top:bottom, left:right].permute(2, 0, 1)[None]
    grain = (used - _blurred(used, 2))[0, :, origins[:, 0] - top, origins[:, 1] - left]

    rows, columns = box
    inside = places[:, 0] - rows.start, places[:, 1] - columns.start
    smooth = picture[None, rows, columns].permute(0, 3, 1, 2)
    depth = depth[None, None]
    hole, near = (depth > 0).float(), (-depth / _GUIDED_DEPTH).exp()
    copied = torch.zeros_like(smooth)
    copied[0, :, *inside] = grain
    copied *= _GRAIN_GAIN + _RIM_GAIN * near
    change = _blurred(voted[None].permute(0, 3, 1, 2), 2).add_(copied).sub_(smooth)

    # An edge that the network has continued stays where it is, and needs less of the copy.
    own = (smooth - _blurred(smooth, 2)).mul_(hole)
    ours, theirs, shared = (
        _blurred((first * second).sum(1, keepdim=True), 2) + 1e-8
        for first, second in ((own, own), (copied, copied), (own, copied))
    )
    change.addcmul_(own, (1 - shared / ours).clamp(0, 1))
    change *= (1 - near * ours / theirs).clamp(min=0).sqrt()

    del copied, own, ours, theirs, shared, near, grain
    beyond = _faded_towards_rim(change.mul_(hole), hole, depth, 0)[0, :, *inside].T
    change, depth = change[0, :, *inside].T, depth[0, :, *inside].T
    # Where the two differ by much, the network has blurred an edge, and would leave a fog.
    limit = _MOST_LEVELLING * (-depth / 2**_BANDS).exp() + (-depth / _RIM).exp()
    return change + (beyond - change).clamp(-limit, limit)


def _faded_towards_rim(change: Tensor, hole: Tensor, depth: Tensor, band: int) -> Tensor:
    """Fade each frequency band of `change` out towards the rim, where the network knows it.

    `change` and `depth` come multiplied by `hole`, so that halving them averages the hole alone.
    """
    share = hole.clamp(min=1e-6)
    kept = (depth / share / (_TRUSTED_DEPTH * 2**band)).clamp(max=1) if band else 1
    if band == _BANDS:
        return kept * change / share
    smaller = halve(change), halve(hole), halve(depth)
    coarse = smaller[0] / smaller[1].clamp(min=1e-6), _faded_towards_rim(*smaller, band + 1)
    height, width = change.shape[2:]
    smooth, rest = (
        F.interpolate(each, scale_factor=2, mode="bilinear")[..., :height, :width]
        for each in coarse
    )
    return kept * (change / share - smooth) + rest


def _halved(planes: Tensor) -> Tensor:
    """Return planes at half their size, as the means of 2 × 2 blocks."""
    return F.avg_pool2d(planes, 2, ceil_mode=True)


def _blurred(planes: Tensor, times: int = 1) -> Tensor:
    """Blur planes so many times with [1 2 1] / 4 along both axes."""
    planes = F.pad(planes, (times,) * 4, mode="replicate")
    for _ in range(2 * times):
        planes = planes[..., 1:, :] + planes[..., :-1, :]
        planes = planes[..., 1:] + planes[..., :-1]
    return planes.div_(16**times)
