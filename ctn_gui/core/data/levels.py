"""Which values stand for black and white. A float file does not say, so its values must."""

import math

import numpy as np

from ctn_gui.core.data.pixels import Missing, Pixels, peak

_SAMPLE = 100_000
# Noise and sharpening carry values this far past white.
_OVERSHOOT = 1.35
# Values have a baseline if they lie more than this many times their range away from zero.
_FAR_FROM_ZERO = 2


def nominal_range(
    pixels: Pixels, ignored: Missing | None = None, *, counts: bool = False
) -> tuple[float, float]:
    """Return the values that stand for black and white, against which σ and PSNR count.

    Floats that fit 0..1, 0..255 or 0..65535 have that range, and others their own. A few extreme
    values, such as a lamp or a hot pixel, do not decide. An instrument's `counts` seldom fill 16
    bits, so that range is not theirs.
    """
    if pixels.dtype in (np.uint8, bool) or (pixels.dtype == np.uint16 and not counts):
        return 0.0, peak(pixels.dtype)
    values = sample(pixels, ignored).astype(np.float64)
    values = values[values != 0]  # a blank background says nothing
    if values.size == 0:
        return 0.0, 1.0
    bottom, low, high, top = np.quantile(values, (0.0005, 0.05, 0.95, 0.9995)).tolist()
    if low > -high / 2:
        if high <= _OVERSHOOT and top >= 1 / 255:
            return 0.0, 1.0
        for white in (255.0,) if counts else (255.0, 65535.0):
            if high <= _OVERSHOOT * white and white / 8 <= top <= 2 * white:
                return 0.0, white
    reach = top - bottom
    usual = values[(values >= bottom - reach) & (values <= top + reach)]
    black, white = float(usual.min()), float(usual.max())
    if black == white or 0 < black < white / 2:
        return min(0.0, black), max(0.0, white)
    return black, white


def baseline(values: Pixels, ignored: Missing | None = None) -> float:
    """Return the offset to subtract from values that lie far from zero, or 0 for other values.

    It is the roundest number near the values. An instrument's offset is usually round, and only
    subtracting that very number leaves a tensor with the rank of its signal.
    """
    known = sample(values, ignored).astype(np.float64)
    if not known.size:
        return 0.0
    low, high = np.quantile(known, (0.005, 0.995)).tolist()
    width, middle = high - low, low / 2 + high / 2
    if not width or abs(middle) <= _FAR_FROM_ZERO * width:
        return 0.0
    digits = -math.floor(math.log10(abs(middle)))
    while abs(round(middle, digits) - middle) > width:
        digits += 1
    return round(middle, digits)


def sample(pixels: Pixels, ignored: Missing | None = None) -> Pixels:
    """Return up to 100,000 finite values from all over an array, without the `ignored` ones.

    They are drawn at random, since a stride can match a pattern.
    """
    values, left_out = pixels, np.broadcast_to(False if ignored is None else ignored, pixels.shape)
    if pixels.size > _SAMPLE:
        drawn = np.random.default_rng(0).integers(pixels.size, size=_SAMPLE)
        places = np.unravel_index(drawn, pixels.shape)
        values, left_out = pixels[places], left_out[places]
    return values[np.isfinite(values) & ~left_out]
