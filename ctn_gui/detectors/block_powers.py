"""The level and the finest detail of small blocks from all over a picture or a stack.

The highest frequencies of a block hold little but noise (Ponomarenko et al. 2007). Orthogonal
polynomials serve as its waves, since a bright, smooth slope would leak into cosines. Detail that a
slice shares with its neighbours is taken out first, since it is not noise.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import COLOUR, DEPTH, TIME, Data
from ctn_gui.core.data.pixels import Missing
from ctn_gui.detectors.background import plane_axes

Doubles = NDArray[np.float64]

_MOST_BLOCKS, _FEWEST_DRAWN, _FEWEST_USABLE = 6000, 200, 12
# A longer axis holds frames or slices, whatever its name.
_MOST_CHANNELS = 512
_NEIGHBOURS = 2  # bands on either side
# Blocks overlap by half, so only about this share of their coefficients is independent.
_INDEPENDENT_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class BlockPowers:
    """Figures of N blocks in each of C channels. Each array is N × C."""

    level: Doubles  # the mean value
    high: Doubles  # the mean square of the highest frequencies
    middle: Doubles  # that of the next lower ones, which tells how much texture there is
    whole: Missing  # whether all of the block is observed
    usable: Missing  # whether the block is whole and not constant
    freedom: float  # the degrees of freedom of one block's `high`
    channel_shape: tuple[int, ...]  # the data's shape, with 1 along axes that hold no channels


def block_powers(data: Data, unseen: Missing | None) -> BlockPowers | None:
    """Measure blocks of 8 × 8 or, if too few are whole, 4 × 4. Return None if those are few too."""
    for side in (8, 4):
        if min(data.pixels.shape[axis] for axis in plane_axes(data)) >= side:
            found = _measure_blocks(data, unseen, side)
            if found.usable.sum(axis=0).max() >= _FEWEST_USABLE * 8 // side:
                return found
    return None


def _measure_blocks(data: Data, unseen: Missing | None, side: int) -> BlockPowers:
    """Sample blocks of this side in every channel, and measure their levels and powers."""
    shape, channels = data.pixels.shape, _channel_axes(data)
    blocks = _sampled_blocks(data, unseen, channels, side)
    whole = np.asarray(np.isfinite(blocks).all(axis=(0, 3, 4)))
    blocks[:, ~whole] = 0
    detail = blocks[0] if len(blocks) == 1 else (blocks[0] - blocks[1]) / math.sqrt(2)
    usable = whole & (np.ptp(detail, axis=(2, 3)) > 0)
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, side), increasing=True)).Q
    waves = basis.T @ detail @ basis
    lower, higher = np.sort(np.indices((side, side)), axis=0)
    is_high = lower >= side // 2
    is_middle = ~is_high & (lower >= side // 4) & (lower + higher >= 3 * side // 4)
    # The level weighs each pixel as the high waves do, so that it predicts their shot noise.
    weights = np.square(basis[:, side // 2 :]).mean(axis=1)
    level = blocks.mean(axis=0) @ weights @ weights
    high, middle = waves[..., is_high], waves[..., is_middle]
    if len(blocks) == 1 and not data.is_picture:
        colours = shape[-1] if data.axes[-1] == COLOUR else 1
        high, middle = _without_shared_detail(high, middle, usable, colours)
    return BlockPowers(
        level,
        np.square(high).mean(axis=2),
        np.square(middle).mean(axis=2),
        whole,
        usable,
        _INDEPENDENT_SHARE * high.shape[2],
        tuple(length if axis in channels else 1 for axis, length in enumerate(shape)),
    )


def _channel_axes(data: Data) -> list[int]:
    """Return the axes along which the noise may differ: all but the plane, time and depth."""
    shape, plane = data.pixels.shape, plane_axes(data)
    axes = [k for k, name in enumerate(data.axes) if k not in plane and name not in (TIME, DEPTH)]
    while math.prod(shape[axis] for axis in axes) > _MOST_CHANNELS:
        axes.remove(max(axes, key=shape.__getitem__))
    return axes


def _sampled_blocks(data: Data, unseen: Missing | None, channels: list[int], side: int) -> Doubles:
    """Return K × N × C × side × side values, with NaN where they are unseen.

    K is 2 if each block comes with the same one of the next frame or slice, and otherwise 1.
    """
    shape, plane = data.pixels.shape, plane_axes(data)
    others = [axis for axis in range(len(shape)) if axis not in (*plane, *channels)]
    paired = max((axis for axis in others if shape[axis] > 1), key=shape.__getitem__, default=None)
    starts = {axis: np.arange(shape[axis] - (axis == paired)) for axis in others}
    starts |= {axis: np.arange(0, shape[axis] - side + 1, side // 2) for axis in plane}
    counts, lengths = [len(each) for each in starts.values()], [shape[axis] for axis in channels]
    wanted = max(_FEWEST_DRAWN, _MOST_BLOCKS * (8 // side) ** 2 // math.prod(lengths))
    total = math.prod(counts)
    drawn = np.random.default_rng(0).choice(total, min(total, wanted), replace=False)

    places = {
        axis: each[chosen][:, None, None, None]
        for (axis, each), chosen in zip(
            starts.items(), np.unravel_index(drawn, counts), strict=True
        )
    }
    places[plane[0]] = places[plane[0]] + np.arange(side)[:, None]
    places[plane[1]] = places[plane[1]] + np.arange(side)
    for axis, positions in zip(channels, np.indices(lengths), strict=True):
        places[axis] = positions.reshape(-1, 1, 1)
    if paired is not None:
        places[paired] = np.stack([places[paired], places[paired] + 1])
    index = tuple(places[axis] for axis in range(len(shape)))
    blocks = data.pixels[index].astype(np.float64)
    if unseen is not None:
        blocks[np.broadcast_to(unseen, shape)[index]] = np.nan
    return blocks[None] if paired is None else blocks


def _without_shared_detail(
    high: Doubles, middle: Doubles, usable: Missing, colours: int
) -> tuple[Doubles, Doubles]:
    """Subtract from each band what a regression on its neighbours predicts (as HySime does).

    The arrays are N × C × frequencies. A pixel's colours often share their noise, so a band's
    neighbours are those of its own colour.
    """
    waves, split = np.concatenate([high, middle], axis=2), high.shape[2]
    count, rest = waves.shape[1], waves.copy()
    weights = np.zeros((count, count))
    for band in range(count):
        near = band + colours * np.r_[-_NEIGHBOURS:0, 1 : _NEIGHBOURS + 1]
        near = near[(near >= 0) & (near < count)]
        known = high[usable[:, band]]
        if len(near) and len(known):
            others = known[:, near].swapaxes(1, 2).reshape(-1, len(near))
            weights[band, near] = np.linalg.lstsq(others, known[:, band].ravel())[0]
            rest[:, band] -= weights[band, near] @ waves[:, near]
    # The prediction brings the neighbours' noise with it.
    power = np.square(rest[..., :split]).mean(axis=(0, 2)) + np.finfo(float).tiny
    rest *= np.sqrt(power / (power + np.square(weights) @ power))[:, None]
    return rest[..., :split], rest[..., split:]
