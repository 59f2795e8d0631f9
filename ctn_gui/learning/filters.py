"""Small filters that the simulations share. Pictures are square, H × W × C, from 0 to 1."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ctn_gui.core.data.pixels import Floats, to_unit
from ctn_gui.learning.photographs import Rng

_RESAMPLINGS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def log_uniform(low: float, high: float, rng: Rng) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(planes: Floats, width: float) -> Floats:
    """Blur each channel with a Gaussian whose deviation is `width` pixels."""
    return gaussian_filter(planes, (width, width, 0), truncate=2.5)


def unsharp_mask(planes: Floats, rng: Rng) -> Floats:
    """Sharpen by a random radius and amount, without clipping."""
    detail = planes - blur(planes, rng.uniform(0.5, 2))
    return planes + np.float32(rng.uniform(0.3, 2)) * detail


def sharpened(picture: Floats, rng: Rng) -> Floats:
    """Sharpen by a random radius and amount, and clip to 0..1."""
    return unsharp_mask(picture, rng).clip(0, 1)


def resized(picture: Floats, side: int, rng: Rng) -> Floats:
    """Resize to side × side with one of the usual filters."""
    method = _RESAMPLINGS[rng.integers(len(_RESAMPLINGS))]
    planes = (Image.fromarray(plane) for plane in np.moveaxis(picture, 2, 0))
    scaled = [np.asarray(plane.resize((side, side), method)) for plane in planes]
    return np.dstack(scaled).clip(0, 1)


def coverage(canvas: Image.Image, oversampling: int) -> Floats:
    """Shrink a grey drawing to the share of each pixel that it covers, H × W × 1."""
    return to_unit(np.asarray(canvas.reduce(oversampling))[..., None])


def mottled(side: int, width: float, depth: float, rng: Rng) -> Floats:
    """Return a random gain between 1 − `depth` and 1 that varies over `width` pixels."""
    count = max(2, round(side / (2 * width)))
    field = Image.fromarray(rng.random((count, count), np.float32))
    smooth = np.asarray(field.resize((side, side), Image.Resampling.BILINEAR))
    return 1 - np.float32(depth) * smooth[..., None]
