"""Describing noise by its deviation in six bands, and measuring those on a noisy picture.

A camera smears its noise over neighbouring pixels, so the finest scale, which is all that the usual
estimator reads, holds little of it. The bands are brightness at three Haar scales, then colour.
"""

import math

import numpy as np

from ctn_gui.core.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.pixels import Floats, Missing, Pixels, either

LEVELS = 3
# Orthonormal, so white noise keeps its deviation. Rows: brightness and two colour differences.
OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype("f4")

_BLOCK = 16
_MOST_BLOCKS = 4000
_FLAT_SHARE = 0.25
# From one scale to the next, smeared noise grows by at most these factors. More is detail.
_STEEPEST = np.array([[2.8, 1.6], [3.5, 3.5]])
# A camera smooths flat areas most, so the rest of its picture has about this much noise besides.
_UNSEEN = np.array([[4.0, 8.0, 12.0], [0.9, 2.6, 8.0]]) / 255
# Below this much fine noise in its flat areas, a picture is probably clean.
_FAINTEST = 0.5 / 255


def bands_of(noise: Floats) -> Floats:
    """The bands of pure H × W × 3 noise in each block of 16 pixels: H/16 × W/16 × 6."""
    down, across = (length // _BLOCK for length in noise.shape[:2])
    blocks = noise.reshape(down, _BLOCK, across, _BLOCK, 3).swapaxes(1, 2)
    return np.sqrt(_band_powers(blocks.reshape(-1, _BLOCK, _BLOCK, 3)).reshape(down, across, -1))


def white_bands(sigma: float, channels: int) -> Floats:
    """The bands of white noise. A grey picture counts as three equal channels."""
    brightness, colour = (sigma, sigma) if channels == 3 else (sigma * 3**0.5, 0.0)
    return np.repeat(np.array([brightness, colour], np.float32), LEVELS)


def sigma_of(bands: Pixels) -> float:
    """The deviation of one channel value, 0..255, of noise with these bands."""
    # A Haar level holds three quarters of what remains; the last stands for all coarser ones.
    shares = np.array([3 / 4, 3 / 16, 1 / 16])
    brightness, colour = np.square(bands.reshape(2, LEVELS)) @ shares
    return 255 * float(np.sqrt((brightness + 2 * colour) / 3))


def given_bands(sigma: float, pixels: Pixels, missing: Missing | None) -> Floats:
    """The bands of white noise of a given deviation in each channel of this picture.

    In a grey or toned picture that is stored in colour, the channels share their noise.
    """
    if pixels.shape[2] == 3:
        blocks = _sample_blocks(pixels, missing)
        steps = np.diff(blocks, axis=2).reshape(-1, 3)
        steps = steps[np.isfinite(steps).all(axis=1)] @ OPPONENT.T
        if len(steps):
            brightness, *colours = np.median(np.abs(steps), axis=0) / 0.6745 / 2**0.5
            colour = max(colours)
            if not np.abs(steps[:, 1:]).max() > 1e-4 * sigma or (
                brightness > 1.3 * sigma and colour < 0.3 * sigma
            ):
                return np.maximum(white_bands(sigma, 1), white_bands(colour, 3))
    return white_bands(sigma, pixels.shape[2])


def estimate_sigma(data: Data, missing: Missing | None = None) -> float:
    """On a scale where black to white is 255."""
    unseen = either(missing, data.ignored())
    black, white = data.levels(unseen)
    return sigma_of(estimate_bands(data.pixels, unseen, black, white - black) / (white - black))


def estimate_bands(pixels: Pixels, missing: Missing | None, low: float, span: float) -> Pixels:
    """Measure the noise in the flattest parts of a picture, from observed values only.

    `low` and `span` give the picture's range. They and the bands are in its own values.
    """
    blocks = (_sample_blocks(pixels, missing) - low) / span
    return _bands_in(blocks.astype(np.float32)) * np.float64(span)


def _bands_in(blocks: Floats) -> Floats:
    channels = blocks.shape[3]
    whole = blocks[np.isfinite(blocks).all(axis=(1, 2, 3))]
    if len(whole) < 8 or min(blocks.shape[1:3]) < _BLOCK:
        return white_bands(_sigma_from_pairs(blocks), channels)
    # Burnt-out areas and plain borders have lost their noise.
    clipped = ((whole == 0) | (whole == 1)).mean(axis=(1, 2, 3))
    telling = (clipped <= max(0.05, np.quantile(clipped, 0.3))) & np.ptp(whole, axis=(1, 2)).any(1)
    if not telling.any():
        return white_bands(0, 3)
    colour = np.broadcast_to(whole[telling], (telling.sum(), _BLOCK, _BLOCK, 3))
    powers = _band_powers(_without_slope(colour))
    # Clipping a share p of Gaussian noise lowers its deviation by about 0.85 p.
    powers /= np.square(1 - 0.85 * clipped[telling].clip(max=0.5))[:, None, None]

    bands = np.sqrt([_in_flat_blocks(powers, level) for level in range(LEVELS)]).T
    (fine, middle, _), (fine_colour, middle_colour, _) = bands
    if fine_colour > 0.35 * fine and middle_colour < 1.4 * fine_colour:
        # Photographs have next to no fine colour detail, so this band is the purest.
        return white_bands(float(fine_colour), 3)
    if fine_colour < 0.01 * fine and middle < 1.4 * fine:
        return white_bands(float(fine) / 3**0.5, 1)
    for level in (1, 2):
        bands[:, level] = np.minimum(bands[:, level], bands[:, level - 1] * _STEEPEST[:, level - 1])
    # 12-bit data in a 16-bit file has noise as small as its range.
    unseen = _UNSEEN * min(1, fine / _FAINTEST) * min(1, 2 * float(np.abs(whole).max()))
    if channels == 1:
        unseen[1] = 0
    return np.hypot(bands, unseen).ravel().astype(np.float32)


def _in_flat_blocks(powers: Floats, level: int) -> Floats:
    """One scale's two powers, in the blocks that the other scales show to be flat.

    Choosing blocks by the scale that is measured would pick those whose noise happens to be low.
    """
    others = [each for each in range(1, LEVELS) if each != level]
    busyness = powers[:, :, others].sum(axis=(1, 2))
    flat = powers[busyness <= np.quantile(busyness, _FLAT_SHARE), :, level]
    return np.minimum(flat, 3 * np.median(flat, axis=0)).mean(axis=0)


def _band_powers(blocks: Floats) -> Floats:
    """N × H × W × 3 to mean squares of N × (brightness, colour) × scale."""
    planes, powers = blocks @ OPPONENT.T, []
    for _ in range(LEVELS):
        a, b, c, d = (planes[:, y::2, x::2] for y in (0, 1) for x in (0, 1))
        planes = (a + b + c + d) / 2
        details = np.stack([a + b - c - d, a - b + c - d, a - b - c + d], axis=1) / 2
        power = np.square(details).reshape(len(blocks), -1, 3).mean(axis=1)
        powers.append(np.stack([power[:, 0], power[:, 1:].mean(axis=1)], axis=1))
    return np.stack(powers, axis=2)


def _without_slope(blocks: Floats) -> Floats:
    """Take out each block's plane of best fit, as shading is not noise."""
    ramp = np.arange(_BLOCK, dtype=np.float32) - (_BLOCK - 1) / 2
    for slope in (ramp[:, None, None], ramp[:, None]):
        amount = (blocks * slope).mean(axis=(1, 2), keepdims=True) / np.square(ramp).mean()
        blocks = blocks - amount * slope
    return blocks


def _sample_blocks(pixels: Pixels, missing: Missing | None) -> Pixels:
    """Blocks from all over the picture, N × 16 × 16 × C (less if it is smaller); NaN if missing."""
    height, width, channels = pixels.shape
    stride = max(_BLOCK // 2, math.isqrt(height * width // _MOST_BLOCKS))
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


def _sigma_from_pairs(blocks: Floats) -> float:
    """For sparse or tiny pictures: white noise, from the differences of observed neighbours."""
    steps = [np.diff(blocks, axis=axis).reshape(-1, blocks.shape[3]) for axis in (1, 2)]
    differences = np.concatenate(steps)
    whole = differences[np.isfinite(differences).all(axis=1)]
    if blocks.shape[3] == 3 and len(whole) > 100:
        differences = whole @ OPPONENT[1:].T
    differences = differences[np.isfinite(differences)]
    if differences.size < 20:
        raise InputError("Too few neighbouring pixels are observed to measure the noise; give σ.")
    return float(np.median(np.abs(differences))) / 0.6745 / 2**0.5
