"""Resizing a picture and its mask to the paper's 256 × 256, when the user asks for that."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.levels import baseline
from ctn_gui.core.data.pixels import (
    Floats,
    Missing,
    Pixels,
    from_unit,
    mask_union,
    mask_with_non_finite,
    to_unit,
    typed_value,
)
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.core.texture_sources import GuideLine, moved_guides


def to_paper_size(picture: Data, missing: Missing | None = None) -> tuple[Data, Missing | None]:
    """Return a picture and its mask at 256 × 256. Voids and hidden colour stay as such."""
    if not picture.is_picture:
        raise InputError("Only a picture can be resized, and this is a stack.")
    if (ignored := picture.ignored()) is None:
        pixels, missing = resized(picture.pixels, missing, SIDE)
        return picture.with_pixels(pixels), missing
    pixels, holes = resized(picture.pixels, mask_union(missing, ignored), SIDE)
    assert holes is not None
    outside = _resample(ignored.astype(np.float32), SIDE, Image.Resampling.NEAREST) > 0
    if (void := picture.void_value()) is not None:
        np.copyto(pixels, typed_value(void, pixels.dtype), casting="unsafe", where=outside)
    small = picture.with_pixels(pixels)
    if picture.void_mask is not None:
        small = replace(small, void_mask=outside.min(axis=2, keepdims=True))
    if small.alpha is not None:
        small = replace(small, alpha=small.alpha * ~outside.all(axis=2))
    holes = holes & ~outside
    return small, holes if holes.any() else None


def guides_at_paper_size(
    guides: tuple[GuideLine, ...], shape: tuple[int, ...]
) -> tuple[GuideLine, ...]:
    """Return the guide lines of a picture of this shape, as they lie after `to_paper_size`."""
    return moved_guides(guides, np.diag([SIDE / shape[1], SIDE / shape[0], 1]), (SIDE, SIDE))


def resized(pixels: Pixels, missing: Missing | None, side: int) -> tuple[Pixels, Missing | None]:
    """Resize pixels and their mask to squares of this side. No missing value reaches the result.

    A new pixel is missing where the old pixel at its centre was, which keeps the missing rate.
    """
    values, missing = to_unit(pixels), mask_with_non_finite(pixels, missing)
    # Pillow resamples in float32, which cannot hold fine detail beside a large offset.
    offset = np.float64(baseline(values, missing) if values.dtype == np.float64 else 0)
    values -= offset
    if missing is None:
        smooth = _resample(values, side, Image.Resampling.BICUBIC)
        return from_unit(smooth + offset if offset else smooth, pixels.dtype), None
    np.copyto(values, 0, where=missing)
    known = (~missing).astype(np.float32)
    # Unlike bicubic, this filter has no negative weights to cancel a few known pixels out.
    sums, weights = (_resample(part, side, Image.Resampling.BILINEAR) for part in (values, known))
    holes = _resample(known, side, Image.Resampling.NEAREST) == 0
    means = sums / np.maximum(weights, 1e-20)
    return from_unit(np.where(holes, 0, means + offset if offset else means), pixels.dtype), holes


def _resample(planes: Floats, side: int, method: Image.Resampling) -> Floats:
    """Resize each channel of an H × W × C array to side × side, with one of Pillow's filters."""
    images = (
        Image.fromarray(np.ascontiguousarray(plane, np.float32))
        for plane in planes.transpose(2, 0, 1)
    )
    return np.stack([np.asarray(image.resize((side, side), method)) for image in images], axis=2)
