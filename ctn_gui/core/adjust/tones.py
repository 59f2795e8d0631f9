"""The Levels adjustment: which values become black and white, and how the rest are spread."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels, cast_to, is_fixed_point, row_bands


class Tones(NamedTuple):
    """One channel's Levels setting. Black and white are shares of the picture's range."""

    black: float = 0.0
    white: float = 1.0
    gamma: float = 1.0  # above 1, the midtones get lighter


def adjusted(picture: Data, tones: Sequence[Tones], span: tuple[float, float]) -> Pixels:
    """Return a picture's pixels with each channel's `tones` applied.

    `span` holds the values of black and white. Voids stay as they are, and floats are not clipped.
    """
    pixels, (low, high) = picture.pixels, span
    result = pixels.copy()

    def curve(values: Pixels, black: float, white: float, gamma: float) -> Pixels:
        """Map some values through one channel's black point, white point and gamma."""
        shares = ((values.astype(np.float64) - low) / (high - low) - black) / (white - black)
        if is_fixed_point(pixels.dtype):
            shares = shares.clip(0, 1)
        shares = np.copysign(np.abs(shares) ** (1 / gamma), shares)
        return cast_to(low + (high - low) * shares, pixels.dtype, picture.no_data)

    for channel, each in enumerate(tones):
        if each == Tones():
            continue
        table = None
        if is_fixed_point(pixels.dtype):
            table = curve(np.arange(np.iinfo(pixels.dtype).max + 1), *each)
        for band in row_bands(*pixels.shape[:2]):
            values = pixels[band, :, channel]
            result[band, :, channel] = curve(values, *each) if table is None else table[values]
    if (voids := picture.voids()) is not None:
        np.copyto(result, pixels, where=voids)
    return result
