"""Mask files, as people really make them. White is missing."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.errors import InputError
from ctn_gui.core.picture import Picture
from ctn_gui.core.pixels import Missing, Pixels, peak
from ctn_gui.storage.formats import format_for
from ctn_gui.storage.images import read_image, write_image

# A red stroke and a missing red value look alike, so our own files say which they hold.
_PER_CHANNEL = b'ctn:Mask="per-channel"'
_PER_CHANNEL_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:ctn="urn:ctn-workbench:" ' + _PER_CHANNEL + b"/>"
    b"</rdf:RDF></x:xmpmeta>"
)
_HIGHEST_LABEL = 16
_SAMPLE = 1 << 18


def read_mask(path: str | Path, shape: tuple[int, ...], invert: bool = False) -> Missing:
    """The selection that a mask file makes on an upright picture of H × W × C."""
    mask = read_image(path)
    height, width = mask.pixels.shape[:2]
    if (height, width) != shape[:2]:
        hint = " Was the mask drawn on the picture before it was turned upright?"
        raise InputError(
            f"The mask {path} has {width} × {height} pixels, but the picture has "
            f"{shape[1]} × {shape[0]}." + (hint if (width, height) == shape[:2] else "")
        )
    values = np.nan_to_num(mask.pixels) if mask.pixels.dtype.kind == "f" else mask.pixels
    if shape[2:] == (3,) and _is_per_channel(mask):
        missing = values > values.max() / 2
    elif mask.alpha is not None and mask.alpha.min() < mask.alpha.max() / 2:
        missing = _from_layer(values, mask.alpha > mask.alpha.max() / 2)[..., None]
    elif _is_photograph(values):
        raise InputError(
            f"The mask {path} looks like a photograph; paint what is missing white on black."
        )
    else:
        missing = _from_colours(values)[..., None]
    return ~missing if invert else missing


def write_mask(path: str | Path, missing: Missing, *, overwrite: bool = False) -> None:
    """Save H × W × 1 as grey, or H × W × 3 as RGB with each missing value at full strength."""
    per_channel = missing.shape[2] == 3
    target = format_for(Path(path))
    if per_channel and (target.lossy or not target.metadata_bytes):
        raise InputError(f"{target.name} cannot hold a mask of single channel values; use PNG.")
    mask = Picture(missing * np.uint8(255), xmp=_PER_CHANNEL_XMP if per_channel else None)
    write_image(path, mask, overwrite=overwrite)


def _is_per_channel(mask: Picture) -> bool:
    if mask.pixels.shape[2] != 3:
        return False
    if _PER_CHANNEL in (mask.xmp or b""):
        return True
    # Random channel values from another program show all six pure hues, and nothing between.
    sample = _sampled(mask.pixels)
    on = sample == sample.max()
    return bool((on | (sample == 0)).all()) and set(range(1, 7)) <= set(np.unique(on @ [1, 2, 4]))


def _from_colours(values: Pixels) -> NDArray[np.bool_]:
    """Light or coloured paint on black, or coloured paint on white."""
    level = values.max(axis=2)
    low, high = float(level.min()), float(level.max())
    if low == 0 and high <= _HIGHEST_LABEL and level.dtype.kind == "u":
        return level > 0  # 0 and 1, or the labels of a segmentation
    if low < high / 2:
        return level > (low + high) / 2
    tint = level - values.min(axis=2)
    if tint.max() > high / 4 and tint.min() < tint.max() / 2:
        return tint > tint.max() / 2
    if high - low > high / 4:
        return level > (low + high) / 2
    return np.full(level.shape, high == 1 or high > peak(level.dtype) / 2)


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
