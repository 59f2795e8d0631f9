"""Telling what a mask picture marks: paint, labels, a transparent layer or erased parts."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.labels import labelled
from ctn_gui.core.data.pixels import (
    Missing,
    Pixels,
    is_fixed_point,
    peak,
)
from ctn_gui.core.errors import InputError

# A red stroke and a missing red value look alike, so our own files say which they hold.
_PER_CHANNEL = b'ctn:Mask="per-channel"'
PER_CHANNEL_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:ctn="urn:ctn-workbench:" ' + _PER_CHANNEL + b"/>"
    b"</rdf:RDF></x:xmpmeta>"
)
_NEAR_BLACK = 1 / 15  # of white
_SAMPLE = 1 << 18


def from_picture(path: Path, mask: Data, shape: tuple[int, ...]) -> Missing:
    """Return what a mask picture marks on a picture of `shape`, as H × W × 1 or 3.

    Raise an InputError, which names `path`, if its size is wrong or it looks like a photograph.
    """
    height, width = mask.pixels.shape[:2]
    if (height, width) != shape[:2]:
        hint = " Was the mask drawn on the picture before it was turned upright?"
        raise InputError(
            f"The mask {path} has {width} × {height} pixels, but the picture has "
            f"{shape[1]} × {shape[0]}." + (hint if (width, height) == shape[:2] else "")
        )
    if (labels := _signed_labels(mask)) is not None:
        return labelled(labels, mask.voids())
    values = _brightness_values(mask.pixels)
    if shape[2:] == (3,) and _is_per_channel(mask):
        missing = values > values.max() / 2
    elif mask.alpha is not None and mask.alpha.min() < mask.alpha.max() / 2:
        missing = _from_transparent_layer(values, mask.alpha > mask.alpha.max() / 2)[..., None]
    elif _has_label_regions(level := values.max(axis=2)):
        missing = (level > 0)[..., None]
    elif _is_photograph(values):
        raise InputError(
            f"The mask {path} looks like a photograph; paint what is missing white on black."
        )
    else:
        missing = _from_opaque_paint(values, level)[..., None]
    return missing


def _brightness_values(pixels: Pixels) -> Pixels:
    """Return a mask's pixels as uint8, uint16 or finite floats, which have a known white."""
    if is_fixed_point(pixels.dtype):
        return pixels
    if pixels.dtype.kind == "f":
        return np.nan_to_num(pixels)
    fits_16_bits = pixels.min() >= 0 and pixels.max() <= peak(np.uint16)
    return pixels.astype(np.uint16 if fits_16_bits else np.float64)


def _signed_labels(mask: Data) -> Pixels | None:
    """Return the stored values of a grey mask of whole numbers that has negative ones or voids.

    Such a mask is a program's output, in which brightness means nothing.
    """
    if mask.pixels.shape[2] != 1 or mask.alpha is not None:
        return None
    values = mask.pixels
    is_whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values), equal_nan=True)
    return values if is_whole and ((values < 0).any() or mask.voids() is not None) else None


def _is_per_channel(mask: Data) -> bool:
    """Return whether an RGB mask marks single channel values, and not whole pixels in colour."""
    if mask.pixels.shape[2] != 3:
        return False
    if _PER_CHANNEL in (mask.xmp or b""):
        return True
    # Random channel values from another program show all six pure hues, and nothing between.
    sample = _sample_pixels(mask.pixels)
    on = sample == sample.max()
    return bool((on | (sample == 0)).all()) and set(range(1, 7)) <= set(np.unique(on @ [1, 2, 4]))


def _has_label_regions(level: Pixels) -> bool:
    """Return whether the dim values on black are regions of their own, as in a segmentation.

    Those of a soft edge or of JPEG's ringing differ from one pixel to the next instead.
    """
    high, white = float(level.max()), peak(level.dtype)
    dim = np.flatnonzero((level > 0) & (level <= high / 2))
    if not dim.size or level.min() != 0:
        return False
    around = _neighbourhoods(level, _sample_pixels(dim[:, None])[:, 0])
    own = around[:, 1, 1]
    if high > white / 2 and own.max() < white * _NEAR_BLACK / 2:
        return False  # white paint on a black that is not quite even
    same, black = around == own[:, None, None], around == 0
    corners = np.lib.stride_tricks.sliding_window_view(same, (2, 2), axis=(1, 2))
    even = np.any(corners.all(axis=(3, 4)), axis=(1, 2)) | (same | black).all(axis=(1, 2))
    # A very wide blur has even steps too, but they are all small.
    abrupt = len(np.unique(own)) <= 16 or np.ptp(around, axis=(1, 2)).max() > high / 16
    return bool(abrupt and np.average(even, weights=own.astype(float)) > 0.75)


def _is_speckled(level: Pixels) -> bool:
    """Return whether most of an H × W picture changes from pixel to pixel, as noise does."""
    places = np.random.default_rng(0).integers(level.size, size=min(_SAMPLE, 4 * level.size))
    return bool(np.ptp(_neighbourhoods(level, places), axis=(1, 2)).astype(bool).mean() > 0.5)


def _neighbourhoods(level: Pixels, places: NDArray[np.intp]) -> Pixels:
    """Return the N × 3 × 3 values around N flat indices into an H × W picture."""
    rows, columns = (
        np.clip(index[:, None] + np.arange(-1, 2), 0, length - 1)
        for index, length in zip(np.unravel_index(places, level.shape), level.shape, strict=True)
    )
    return level[rows[:, :, None], columns[:, None, :]]


def _from_opaque_paint(values: Pixels, level: Pixels) -> NDArray[np.bool_]:
    """Return the H × W mask of light or coloured paint on black, or of coloured paint on white.

    `level` is each pixel's brightest channel.
    """
    low, high = float(level.min()), float(level.max())
    if high <= _NEAR_BLACK * 255 and level.dtype.kind == "u":
        if low == 0 and ((level == 0) | (level == high)).all():
            return level > 0  # 0 and 1
        if _is_speckled(level):
            return np.zeros(level.shape, bool)
        return level > low  # small labels, however finely they are mixed
    if low < high / 2:
        return level > (low + high) / 2
    tint = level - values.min(axis=2)
    if tint.max() > high / 4 and tint.min() < tint.max() / 2:
        return tint > tint.max() / 2
    if high - low > high / 4:
        return level > (low + high) / 2
    return np.full(level.shape, high > peak(level.dtype) / 2)


def _from_transparent_layer(values: Pixels, opaque: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the H × W mask of paint on a transparent layer, or of a photograph's erased parts."""
    visible = values[opaque]
    if _is_photograph(visible):
        return opaque if opaque.mean() < 0.5 else ~opaque
    level = visible.max(axis=1)
    half = level.max() / 2
    # White on black with transparent margins is still a black and white mask.
    if half > peak(level.dtype) / 4 and level.min() < half / 4:
        return opaque & (values.max(axis=2) > half)
    return opaque


def _is_photograph(values: Pixels) -> bool:
    """Return whether pixels have many shades, with much of the area neither dark nor light.

    The soft edges of a painted mask are not enough for that.
    """
    level = _sample_pixels(values).max(axis=1)
    low, high = float(level.min()), float(level.max())
    middling = np.abs(level - (low + high) / 2) < (high - low) / 4
    return len(np.unique(level)) > 64 and bool(middling.mean() > 0.25)


def _sample_pixels(values: Pixels) -> Pixels:
    """Return N × C pixels drawn at random, enough to judge what kind of picture they make."""
    flat = values.reshape(-1, values.shape[-1])
    if len(flat) <= _SAMPLE:
        return flat
    return flat[np.random.default_rng(0).integers(len(flat), size=_SAMPLE)]
