"""Pixels as an sRGB screen should show them."""

from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ctn_gui.core.pixels import Pixels, from_unit, row_bands
from ctn_gui.storage import colour


def to_display(pixels: Pixels, icc: bytes | None) -> NDArray[np.uint8]:
    """A contiguous H × W × 3 array of 8-bit sRGB. Floats are clipped to 0..1, and NaN is black.

    It is `pixels` itself if they need no change, so do not write to it.
    """
    if icc is not None and not _changes_colours(icc):
        icc = None
    if icc is None and pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.ascontiguousarray(pixels)
    shown = np.empty((*pixels.shape[:2], 3), np.uint8)
    for rows in row_bands(*pixels.shape[:2]) if pixels.size else ():
        shown[rows] = _converted(pixels[rows], icc)
    return shown


def to_depth(samples: Pixels, dtype: DTypeLike) -> Pixels:
    """The nearest values of an integer type."""
    if samples.dtype == dtype:
        return samples
    if samples.dtype.kind == "f":
        return from_unit(np.nan_to_num(samples), dtype)
    return from_unit(np.arange(256**samples.itemsize) / np.iinfo(samples.dtype).max, dtype)[samples]


def _converted(band: Pixels, icc: bytes | None) -> Pixels:
    if icc is not None:
        # Dark tones of a linear profile need more than 8 bits on the way in.
        samples = band if band.dtype.kind == "u" else to_depth(band, np.uint16)
        channels = 1 if colour.space_of(icc) == colour.GREY else 3
        if samples.shape[2] <= channels:
            samples = np.broadcast_to(samples, (*samples.shape[:2], channels))
            if (converted := colour.to_srgb(samples, icc, np.uint8)) is not None:
                return converted
    return to_depth(band, np.uint8)


@lru_cache(maxsize=16)
def _changes_colours(icc: bytes) -> bool:
    """Most embedded profiles are some maker's sRGB, and a live frame need not pay for those."""
    if colour.space_of(icc) != colour.RGB:
        return colour.space_of(icc) == colour.GREY
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    converted = colour.to_srgb(cube, icc, np.uint8)
    return converted is not None and bool(np.abs(converted.astype(int) - cube).max() > 1)
