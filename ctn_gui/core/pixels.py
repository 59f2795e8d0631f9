"""Pixels are H × W × C arrays (C is 1 or 3) of uint8, uint16 or float32, as their file has them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Pixels = NDArray[Any]
Floats = NDArray[np.float32]
# H × W × 1 for whole pixels, or H × W × C for single channel values. True is missing.
Missing = NDArray[np.bool_]

MAX_PIXELS = 200_000_000
_BAND_PIXELS = 1 << 20


def peak(dtype: DTypeLike) -> float:
    """The value of white."""
    kind = np.dtype(dtype)
    return float(np.iinfo(kind.name).max) if kind.kind == "u" else 1.0


def to_unit(pixels: Pixels) -> Floats:
    """A float32 copy on which white is 1."""
    return np.divide(pixels, np.float32(peak(pixels.dtype)), dtype=np.float32)


def from_unit(values: NDArray[Any], dtype: DTypeLike) -> Pixels:
    """The inverse of `to_unit`. Integers are rounded and clipped; floats keep their range."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    scaled = np.clip(values, 0, 1)
    scaled *= peak(dtype)
    return np.rint(scaled, out=scaled).astype(dtype)


def row_bands(height: int, width: int) -> Iterator[slice]:
    """Runs of rows that cover a picture, each small enough for a float copy to cost little."""
    rows = max(1, _BAND_PIXELS // max(1, width))
    return (slice(top, min(height, top + rows)) for top in range(0, height, rows))


def all_missing(pixels: Pixels, missing: Missing | None = None) -> Missing | None:
    """`missing` together with any NaN and infinity in `pixels`."""
    if pixels.dtype.kind == "f" and (unusable := ~np.isfinite(pixels)).any():
        return either(unusable, missing)
    return missing


def either(first: Missing | None, second: Missing | None) -> Missing | None:
    return first if second is None else second if first is None else first | second
