"""A picture as a decoder hands it over, and the arithmetic on samples that formats share."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_PIXELS, Missing, Pixels, is_fixed_point
from ctn_gui.io.formats.errors import UnreadableFileError


@dataclass(kw_only=True)
class StoredPicture:
    """One decoded frame as its file stores it, which may be on its side, CMYK or premultiplied."""

    samples: Pixels  # H × W × (colours, then alpha if there is one)
    colours: int  # 1, 3 or 4
    premultiplied: bool = False
    orientation: int = 1
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    no_data: float | None = None
    void_mask: Missing | None = None  # H × W × 1, and already upright
    encoded: bytes | None = None
    frames: int = 1
    losses: list[str] = field(default_factory=list)  # what no saved copy will have
    origin: dict[str, Any] = field(default_factory=dict)


def check_picture_size(width: int, height: int) -> None:
    """Refuse a picture that has more pixels than the limit."""
    if width * height > MAX_PIXELS:
        raise UnreadableFileError(
            f"it has {width} × {height} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels"
        )


def check_frame_index(frame: int, frames: int) -> None:
    """Refuse a frame index, counted from 0, that a file with this many frames does not have."""
    if not 0 <= frame < frames:
        raise UnreadableFileError(f"there is no frame {frame + 1}; the file has {frames}")


def widen_samples(samples: NDArray[Any], bits: int) -> Pixels:
    """Scale unsigned samples of `bits` bits so that white is the top of uint8 or uint16."""
    dtype = np.uint8 if bits <= 8 else np.uint16
    if bits in (8, 16):
        return samples.astype(dtype, copy=False)
    levels = np.rint(np.linspace(0, np.iinfo(dtype).max, 2**bits)).astype(dtype)
    return levels[samples.astype(dtype, copy=False)]


def narrow_samples(samples: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """Round 8-bit samples to the nearest of 2^bits levels. This undoes `widen_samples`."""
    return np.rint(np.linspace(0, 2**bits - 1, 256)).astype(np.uint8)[samples]


def pack_rows(grey: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """Pack H × W 8-bit grey into 1, 2 or 4 bits a pixel, with each row padded to whole bytes."""
    planes = np.unpackbits(narrow_samples(grey, bits)[..., None], axis=2)[..., -bits:]
    return np.packbits(planes.reshape(len(grey), -1), axis=1)


def low_bit_depth(picture: Data) -> int | None:
    """Return 1, 2 or 4 for a plain grey picture from a file of that depth, and otherwise None."""
    plain = picture.alpha is None and picture.pixels.shape[2] == 1
    return picture.origin.get("bits") if plain and picture.pixels.dtype == np.uint8 else None


def count_bit_depth(picture: Data) -> int | None:
    """Return the file's depth, such as 12 bits, if the pixels are its unscaled counts, or None."""
    bits = picture.origin.get("count_bits")
    held = bits and picture.pixels.dtype == (np.uint8 if bits < 8 else np.uint16)
    return bits if held and picture.alpha is None else None


def interleave_alpha(picture: Data, rows: slice = slice(None)) -> Pixels:
    """Return some rows of a picture as H × W × samples, with any alpha after the colours."""
    if picture.alpha is None:
        return picture.pixels[rows]
    return np.dstack([picture.pixels[rows], picture.alpha[rows]])


def exact_suffix(pixels: Pixels) -> str:
    """Return the suffix of the most usual picture format that holds these pixels exactly."""
    return ".png" if is_fixed_point(pixels.dtype) else ".tif"


def exact_no_data(no_data: float, values: Pixels) -> float:
    """Return the end of float32's range if `no_data` is that end rounded, and some value has it.

    Programs print the ends with too few digits, as in -3.40282e+38. Other numbers are unchanged.
    """
    end = math.copysign(float(np.finfo(np.float32).max), no_data)
    return end if math.isclose(no_data, end, rel_tol=1e-3) and (values == end).any() else no_data


def non_finite_notices(data: Data) -> list[str]:
    """Return a sentence on the NaN and infinite values that are not voids, if there are any."""
    if data.pixels.dtype.kind != "f":
        return []
    lacking = ~np.isfinite(data.pixels)
    if (voids := data.voids()) is not None:
        lacking &= ~voids
    count = np.count_nonzero(lacking)
    return [f"{count} values are NaN or infinite, and count as missing."] if count else []
