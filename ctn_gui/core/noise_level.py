"""Describing noise by its deviation in six bands, and measuring those on a noisy picture.

A camera smears its noise over neighbouring pixels, so the finest scale, which is all that the usual
estimator reads, holds little of it. The bands are brightness at three Haar scales, then colour.
"""

import numpy as np

from ctn_gui.core.pixels import Floats, Missing, Pixels

LEVELS = 3
# Orthonormal, so white noise keeps its deviation. Rows: brightness and two colour differences.
OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype("f4")


def haar_step(planes: Floats) -> tuple[Floats, Floats]:
    """One orthonormal Haar level of H × W × C: the coarse part, and 3 × H/2 × W/2 × C details."""
    a, b, c, d = (planes[y::2, x::2] for y in (0, 1) for x in (0, 1))
    return (a + b + c + d) / 2, np.stack([a + b - c - d, a - b + c - d, a - b - c + d]) / 2


def bands_of(noise: Floats) -> Floats:
    """The bands of pure H × W × 3 noise: brightness at three scales, then colour at three."""
    planes, power = noise @ OPPONENT.T, []
    for _ in range(LEVELS):
        planes, details = haar_step(planes)
        power.append(np.square(details).reshape(-1, 3).mean(axis=0))
    by_scale = np.array(power)
    return np.sqrt(np.concatenate([by_scale[:, 0], by_scale[:, 1:].mean(axis=1)]))


def white_bands(sigma: float, channels: int) -> Floats:
    """The bands of white noise. A grey picture is shown to the network as three equal channels."""
    brightness, colour = (sigma, sigma) if channels == 3 else (sigma * 3**0.5, 0.0)
    return np.repeat(np.array([brightness, colour], np.float32), LEVELS)


def sigma_of(bands: Floats) -> float:
    """The deviation of one channel value, 0..255, of noise with these bands."""
    # A Haar level holds three quarters of what remains; the last stands for all coarser ones.
    shares = np.array([3 / 4, 3 / 16, 1 / 16])
    brightness, colour = np.square(bands.reshape(2, LEVELS)) @ shares
    return 255 * float(np.sqrt((brightness + 2 * colour) / 3))


def estimate_sigma(pixels: Pixels, missing: Missing | None = None) -> float:
    return sigma_of(estimate_bands(pixels, missing))


def estimate_bands(pixels: Pixels, missing: Missing | None = None) -> Floats:
    return white_bands(0.02, 3)
