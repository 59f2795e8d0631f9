"""Describing noise by its deviation in six bands.

A camera smears its noise over neighbouring pixels, so the finest scale, which is all that the usual
estimator reads, holds little of it. The bands are brightness at three Haar scales, then colour.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Floats, Missing, Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.geometry.grid import cells_of

LEVELS = 3
# Orthonormal, so white noise keeps its deviation. Rows: brightness and two colour differences.
OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype("f4")

_BLOCK = 16
_MOST_BLOCKS, _FEW_BLOCKS = 4000, 50
_MOST_AXES, _CORNERS, _FEWEST_CORNERS = 4, 100_000, 300


@dataclass(frozen=True, eq=False)
class Noise:
    """A picture's noise, as its deviation in six bands, where the picture's range is 1."""

    bands: Floats  # 6, typical of the picture
    cells: Floats | None = None  # H/16 × W/16 × 6, where it varies
    may_be_clipped: bool = True  # whether values that pile up at an end are cut-off noise

    @property
    def sigma(self) -> float:
        """The typical deviation of one channel value, on a 0..255 scale."""
        return sigma_of(self.bands)

    @property
    def most(self) -> float:
        """The deviation in the noisiest tenth of the picture, on a 0..255 scale."""
        return self.sigma if self.cells is None else sigma_of(np.quantile(self.cells, 0.9, (0, 1)))

    def part(self, area: Box) -> "Noise":
        """Return the noise of one box of the picture."""
        return self if self.cells is None else replace(self, cells=self.cells[cells_of(area)])


def measure_bands(noise: Floats) -> Floats:
    """Measure the six bands of pure H × W × 3 noise in each block of 16 pixels: H/16 × W/16 × 6."""
    down, across = (length // _BLOCK for length in noise.shape[:2])
    blocks = noise.reshape(down, _BLOCK, across, _BLOCK, 3).swapaxes(1, 2)
    return np.sqrt(_band_powers(blocks.reshape(-1, _BLOCK, _BLOCK, 3)).reshape(down, across, -1))


def white_bands(sigma: float, channels: int) -> Floats:
    """Return the six bands of white noise. A grey picture counts as three equal channels."""
    brightness, colour = (sigma, sigma) if channels == 3 else (sigma * 3**0.5, 0.0)
    return np.repeat(np.array([brightness, colour], np.float32), LEVELS)


def sigma_of(bands: Pixels) -> float:
    """Return the deviation of one channel value, on a 0..255 scale, of noise with these bands."""
    return float(sigmas_of(bands))


def sigmas_of(cells: Pixels) -> Pixels:
    """Return `sigma_of` for each set of six bands along the last axis."""
    # A Haar level holds three quarters of what remains; the last stands for all coarser ones.
    shares = np.array([3 / 4, 3 / 16, 1 / 16])
    powers = np.square(cells.reshape(*cells.shape[:-1], 2, LEVELS)) @ shares
    return 255 * np.sqrt((powers[..., 0] + 2 * powers[..., 1]) / 3)


def given_bands(sigma: float, pixels: Pixels, missing: Missing | None) -> Floats:
    """Return the six bands of white noise that has the deviation `sigma` in each channel.

    The picture is looked at since, in a grey or toned one that is stored in colour, the channels
    share their noise.
    """
    if pixels.shape[2] == 3:
        blocks = _sample_blocks(pixels, missing, _FEW_BLOCKS)
        steps = np.diff(blocks, axis=2).reshape(-1, 3)
        steps = steps[np.isfinite(steps).all(axis=1)] @ OPPONENT.T
        if len(steps):
            brightness, *colours = np.median(np.abs(steps), axis=0) / 0.6745 / 2**0.5
            colour = max(colours)
            grey = steps[:, 0].any() and not np.abs(steps[:, 1:]).max() > 1e-4 * sigma
            if grey or (brightness > 1.3 * sigma and colour < 0.3 * sigma):
                return np.maximum(white_bands(sigma, 1), white_bands(colour, 3))
    return white_bands(sigma, pixels.shape[2])


def _band_powers(blocks: Floats) -> Floats:
    """Return the mean squares of N × H × W × 3 blocks, as N × (brightness, colour) × scale."""
    planes, powers = blocks @ OPPONENT.T, []
    for _ in range(LEVELS):
        a, b, c, d = (planes[:, y::2, x::2] for y in (0, 1) for x in (0, 1))
        planes = (a + b + c + d) / 2
        details = np.stack([a + b - c - d, a - b + c - d, a - b - c + d], axis=1) / 2
        power = np.square(details).reshape(len(blocks), -1, 3).mean(axis=1)
        powers.append(np.stack([power[:, 0], power[:, 1:].mean(axis=1)], axis=1))
    return np.stack(powers, axis=2)


def _sample_blocks(pixels: Pixels, missing: Missing | None, most: int = _MOST_BLOCKS) -> Pixels:
    """Return blocks from all over a picture, N × 16 × 16 × C at most, with NaN where missing."""
    height, width, channels = pixels.shape
    stride = max(_BLOCK // 2, math.isqrt(height * width // most))
    rows, columns = (
        np.arange(0, max(1, length - _BLOCK + 1), stride)[:, None] + np.arange(min(length, _BLOCK))
        for length in (height, width)
    )
    places = rows[:, None, :, None], columns[None, :, None, :]
    blocks = pixels[places].astype(np.float64)
    np.copyto(
        blocks, np.nan, where=~np.isfinite(blocks) | (missing is not None and missing[places])
    )
    return blocks.reshape(-1, *blocks.shape[2:4], channels)


def sigma_from_pairs(pixels: Pixels, missing: Missing | None) -> float:
    """Estimate white noise's deviation, in the data's units, from neighbours' differences.

    It takes texture for noise, so it serves only where the network has no whole blocks to judge.
    """
    blocks = _sample_blocks(pixels, missing)
    steps = [np.diff(blocks, axis=axis).reshape(-1, blocks.shape[3]) for axis in (1, 2)]
    differences = np.concatenate(steps)
    whole = differences[np.isfinite(differences).all(axis=1)]
    if blocks.shape[3] == 3 and len(whole) > 100:
        differences = whole @ OPPONENT[1:].T
    differences = differences[np.isfinite(differences)]
    if differences.size < 20:
        raise InputError("Too few neighbouring pixels are observed to measure the noise; give σ.")
    return float(np.median(np.abs(differences))) / 0.6745 / 2**0.5


def tensor_sigma(data: Data, unseen: Missing | None) -> float:
    """Return a tensor's white noise in its own units, even if most values are unseen."""
    if (sigma := sigma_from_corners(data.pixels, unseen)) is not None:
        return sigma
    return sigma_from_pairs(data.sheet(data.pixels), None if unseen is None else data.sheet(unseen))


def sigma_from_corners(values: Pixels, missing: Missing | None) -> float | None:
    """Estimate white noise's deviation in a stack, in its own units.

    It uses a difference along every axis at once, which cancels whatever neighbouring slices share.
    The result is None if too few neighbours are observed.
    """
    axes = sorted(range(values.ndim), key=lambda axis: -values.shape[axis])[:_MOST_AXES]
    axes = [axis for axis in axes if values.shape[axis] > 3]
    rng, unseen = (
        np.random.default_rng(0),
        np.broadcast_to(missing is not None and missing, values.shape),
    )
    first = [
        rng.integers(length - (k in axes), size=_CORNERS) for k, length in enumerate(values.shape)
    ]
    corners = list(np.ndindex(*[1 + (k in axes) for k in range(values.ndim)]))
    places = tuple(
        np.add.outer(each, start) for each, start in zip(np.transpose(corners), first, strict=True)
    )
    cubes = np.where(unseen[places], np.nan, values[places].astype(np.float64))
    cubes = cubes[:, np.isfinite(cubes).all(axis=0)]
    if cubes.shape[1] < _FEWEST_CORNERS or not axes:
        return None
    # A blank background has no noise, and says nothing about the rest.
    lively = cubes[:, np.ptp(cubes, axis=0) > 0]
    differences = (-1.0) ** np.sum(corners, axis=1) @ lively / len(corners) ** 0.5
    return float(np.median(np.abs(differences))) / 0.6745 if len(differences) else 0.0
