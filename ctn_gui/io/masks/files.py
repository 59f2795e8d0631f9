"""Mask files, as people really make them. White is missing."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import COLOUR, PICTURE_AXES, Data
from ctn_gui.core.data.labels import labelled
from ctn_gui.core.data.pixels import (
    Missing,
    Pixels,
    is_fixed_point,
    peak,
)
from ctn_gui.core.data.planes import Plane, whole_pixels
from ctn_gui.core.errors import InputError
from ctn_gui.io import writing
from ctn_gui.io.formats.stack_layout import reorder_axes
from ctn_gui.io.listing import list_images
from ctn_gui.io.masks import grids
from ctn_gui.io.masks import stacks as stack_masks
from ctn_gui.io.metadata import calibration
from ctn_gui.io.reading import ReadOptions, read, read_image
from ctn_gui.io.registry import ONLY_STACK_SUFFIXES, PICTURE_FORMATS, format_for, suffix_of

# A red stroke and a missing red value look alike, so our own files say which they hold.
_PER_CHANNEL = b'ctn:Mask="per-channel"'
_PER_CHANNEL_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:ctn="urn:ctn-workbench:" ' + _PER_CHANNEL + b"/>"
    b"</rdf:RDF></x:xmpmeta>"
)
_NEAR_BLACK = 1 / 15  # of white
_SAMPLE = 1 << 18


def read_mask(
    path: str | Path,
    shape: tuple[int, ...] | Data,
    invert: bool = False,
    *,
    array: str | None = None,
) -> Missing:
    """The selection that a mask file makes on a picture or a stack, or on a picture's H × W × C.

    `array` chooses among the variables of a .mat or .npz.
    """
    path, data = Path(path), shape
    if not isinstance(data, Data):
        data = Data(np.broadcast_to(np.uint8(0), (*data[:2], 3 if data[2:] == (3,) else 1)))
    if data.is_stack and path.is_dir():
        missing = _from_folder(path, data)
        return ~missing if invert else missing
    if data.is_stack or suffix_of(path) in ONLY_STACK_SUFFIXES:
        mask = read(path, ReadOptions(array=array))
    elif (mask := read_image(path)).frames == data.frames and data.frame:
        mask = read_image(path, data.frame)
    mask = _on_geotiff_grid(path, mask, data)
    if "stack" in mask.origin:
        missing = stack_masks.placed(path, mask, data)
    else:
        colours = data.pixels.shape[-1] if data.axes[-1] == COLOUR else 1
        flat = _from_picture(path, mask, (*data.pixels.shape[:2], colours))
        missing = reorder_axes(flat, PICTURE_AXES, data.axes)
    return ~missing if invert else missing


def _on_geotiff_grid(path: Path, mask: Data, data: Data) -> Data:
    """Order a georeferenced mask's rows and columns as those of georeferenced data."""
    if not ((own := calibration.grid_of(mask)) and (target := calibration.grid_of(data))):
        return mask
    alpha, voids = mask.alpha, mask.void_mask
    if voids is not None:
        voids = grids.aligned(path, voids, own, target)
    if alpha is not None:
        alpha = grids.aligned(path, alpha[..., None], own, target)[..., 0]
    pixels = grids.aligned(path, mask.pixels, own, target)
    return replace(mask, pixels=pixels, alpha=alpha, void_mask=voids)


def _from_folder(folder: Path, stack: Data) -> Missing:
    paths, count = list_images(folder), math.prod(stack.further_axes.values())
    if len(paths) != count:
        raise InputError(f"{folder} has {len(paths)} masks, but the stack has {count} slices.")
    each = [_from_picture(path, read_image(path), stack.pixels.shape[:2]) for path in paths]
    return np.dstack(each).reshape(whole_pixels(stack))


def _from_picture(path: Path, mask: Data, shape: tuple[int, ...]) -> Missing:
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
        missing = _from_layer(values, mask.alpha > mask.alpha.max() / 2)[..., None]
    elif _is_labelled(level := values.max(axis=2)):
        missing = (level > 0)[..., None]
    elif _is_photograph(values):
        raise InputError(
            f"The mask {path} looks like a photograph; paint what is missing white on black."
        )
    else:
        missing = _from_colours(values, level)[..., None]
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


def write_mask(
    path: str | Path, missing: Missing, *, overwrite: bool = False, of: Data | None = None
) -> None:
    """Save H × W × 1 as grey, or H × W × 3 as RGB with each missing value at full strength.

    A mask `of` a stack is saved as a stack, unless it is the same in every slice.
    """
    if of is not None and of.is_stack:
        if suffix_of(Path(path)) in ONLY_STACK_SUFFIXES or not _is_flat(missing, of):
            stack_masks.write(Path(path), missing, of, overwrite)
            return
        missing = Plane().cut(of, missing)
    per_channel = missing.shape[2] == 3
    target = format_for(Path(path), PICTURE_FORMATS)
    if per_channel and (target.lossy or not target.metadata_bytes):
        raise InputError(f"{target.name} cannot hold a mask of single channel values; use PNG.")
    mask = Data(missing * np.uint8(255), xmp=_PER_CHANNEL_XMP if per_channel else None)
    writing.write(path, mask, overwrite=overwrite)


def mask_suffix(missing: Missing, data: Data) -> str:
    """Of the most usual format that holds this mask exactly."""
    if data.is_picture or _is_flat(missing, data):
        return ".png"
    return ".npy" if data.axes[-1] == COLOUR and missing.shape[-1] > 1 else ".tif"


def _is_flat(missing: Missing, stack: Data) -> bool:
    return all(missing.shape[stack.axes.index(axis)] == 1 for axis in stack.further_axes)


def _is_per_channel(mask: Data) -> bool:
    if mask.pixels.shape[2] != 3:
        return False
    if _PER_CHANNEL in (mask.xmp or b""):
        return True
    # Random channel values from another program show all six pure hues, and nothing between.
    sample = _sampled(mask.pixels)
    on = sample == sample.max()
    return bool((on | (sample == 0)).all()) and set(range(1, 7)) <= set(np.unique(on @ [1, 2, 4]))


def _is_labelled(level: Pixels) -> bool:
    """Whether the dim values on black are regions in their own right, as in a segmentation.

    Those of a soft edge or of JPEG's ringing differ from one pixel to the next instead.
    """
    high, white = float(level.max()), peak(level.dtype)
    dim = np.flatnonzero((level > 0) & (level <= high / 2))
    if not dim.size or level.min() != 0:
        return False
    around = _neighbourhoods(level, _sampled(dim[:, None])[:, 0])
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
    """Whether most of it changes from pixel to pixel, as noise does."""
    places = np.random.default_rng(0).integers(level.size, size=min(_SAMPLE, 4 * level.size))
    return bool(np.ptp(_neighbourhoods(level, places), axis=(1, 2)).astype(bool).mean() > 0.5)


def _neighbourhoods(level: Pixels, places: NDArray[np.intp]) -> Pixels:
    """N × 3 × 3 values around these flat indices."""
    rows, columns = (
        np.clip(index[:, None] + np.arange(-1, 2), 0, length - 1)
        for index, length in zip(np.unravel_index(places, level.shape), level.shape, strict=True)
    )
    return level[rows[:, :, None], columns[:, None, :]]


def _from_colours(values: Pixels, level: Pixels) -> NDArray[np.bool_]:
    """Light or coloured paint on black, or coloured paint on white."""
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


def _from_layer(values: Pixels, opaque: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Paint of any colour on a transparent layer, or a photograph with parts erased."""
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
    """Many shades, and much of the area neither dark nor light. Soft edges are not enough."""
    level = _sampled(values).max(axis=1)
    low, high = float(level.min()), float(level.max())
    middling = np.abs(level - (low + high) / 2) < (high - low) / 4
    return len(np.unique(level)) > 64 and bool(middling.mean() > 0.25)


def _sampled(values: Pixels) -> Pixels:
    """N × C of the pixels, enough to judge what kind of picture they make."""
    flat = values.reshape(-1, values.shape[-1])
    if len(flat) <= _SAMPLE:
        return flat
    return flat[np.random.default_rng(0).integers(len(flat), size=_SAMPLE)]
