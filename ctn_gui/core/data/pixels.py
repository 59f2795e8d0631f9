"""Arrays of values. A picture's are H × W × 1 or 3 of any integer type, float32 or float64."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Pixels = NDArray[Any]
Floats = NDArray[np.float32]
# H × W × 1 for whole pixels, or H × W × C for single channel values. True is missing.
Missing = NDArray[np.bool_]

MAX_PIXELS = 200_000_000
MAX_STACK_VALUES = 500_000_000  # in memory at once
MAX_FILE_VALUES, MAX_FILE_SLICES = 10**13, 1_000_000  # in a file that is restored part by part
PICTURE_TYPES = (
    *("uint8", "uint16", "uint32", "uint64"),
    *("int8", "int16", "int32", "int64"),
    *("float32", "float64"),
)
_BAND_PIXELS = 1 << 20
# Programs mark a void with the largest float32 or float64, often printed with few digits.
_VOID_SIZES = ((3.39e38, 3.41e38), (1.79e308, np.finfo(np.float64).max))


def is_fixed_point(dtype: DTypeLike) -> bool:
    """Return whether a type is uint8 or uint16, whose whole range runs from black to white.

    Signed and wider integers hold measurements on any scale, as floats do.
    """
    dtype = np.dtype(dtype)
    return dtype.kind == "u" and dtype.itemsize <= 2


def peak(dtype: DTypeLike) -> float:
    """Return the value that `to_unit` turns into 1: the largest of uint8 or uint16, or else 1."""
    return float(np.iinfo(np.dtype(dtype).name).max) if is_fixed_point(dtype) else 1.0


def typed_value(value: float, dtype: np.dtype[Any]) -> float:
    """Return a no-data value as a number that can be assigned to an array of this type.

    As a float, the largest 64-bit integer is rounded up to beyond its own type.
    """
    return min(int(value), np.iinfo(dtype).max) if dtype.kind in "iu" else value


def float_type(dtype: DTypeLike) -> np.dtype[Any]:
    """Return float32 if it holds every value of `dtype` exactly, and otherwise float64."""
    return np.result_type(dtype, np.float32)


def picture_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which a picture holds values of `dtype`."""
    return dtype if dtype in PICTURE_TYPES else float_type(dtype)


def to_unit(pixels: Pixels) -> Floats:
    """Return a float copy in which white is 1. It has the type that `float_type` gives."""
    return np.divide(pixels, peak(pixels.dtype), dtype=float_type(pixels.dtype))


def from_unit(values: NDArray[Any], dtype: DTypeLike) -> Pixels:
    """Convert values in which white is 1 to `dtype`. Integers are rounded and clipped."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    if not is_fixed_point(dtype):
        return cast_to(values.astype(np.float64), np.dtype(dtype))
    scaled = np.clip(values, 0, 1)
    scaled *= peak(dtype)
    return np.rint(scaled, out=scaled).astype(dtype)


def cast_to(values: NDArray[np.floating], dtype: np.dtype, avoiding: float | None = None) -> Pixels:
    """Round and clip floats to another type, stepping aside from the value `avoiding`.

    This overwrites `values`.
    """
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind == "f":
        if dtype.itemsize < values.itemsize:
            values.clip(np.finfo(dtype).min, np.finfo(dtype).max, out=values)
        return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    # The largest integer may round up on its way to a float, and would then wrap around.
    highest = np.nextafter(values.dtype.type(limits.max + 1), 0)
    np.rint(values, out=values).clip(limits.min, highest, out=values)
    if avoiding is not None:
        values[np.trunc(values) == avoiding] = avoiding + (1 if avoiding == limits.min else -1)
    return values.astype(dtype)


def is_numeric(dtype: np.dtype) -> bool:
    """Tell whether a type holds real numbers, or booleans, of up to 64 bits."""
    return dtype.kind in "buif" and dtype.itemsize <= 8


def row_bands(height: int, width: int, multiple: int = 1) -> Iterator[slice]:
    """Split a picture's rows into runs, each small enough for a float copy to cost little.

    Every run but the last has a number of rows that `multiple` divides.
    """
    rows = multiple * max(1, _BAND_PIXELS // multiple // max(1, width))
    return (slice(top, min(height, top + rows)) for top in range(0, height, rows))


def row_bands_of(array: Pixels) -> Iterator[slice]:
    """Split an array's first axis into runs, each small enough for a float copy to cost little."""
    return row_bands(len(array), max(array.shape[1], math.prod(array.shape[1:]) // 3))


def mask_with_non_finite(pixels: Pixels, missing: Missing | None = None) -> Missing | None:
    """Return the mask `missing` together with any NaN and infinity in `pixels`."""
    if pixels.dtype.kind == "f" and (unusable := ~np.isfinite(pixels)).any():
        return mask_union(unusable, missing)
    return missing


def find_voids(values: Pixels, no_data: float | None) -> Missing | None:
    """Mark the values that equal `no_data` or lie at the end of a float's range, such as ±3.4e38.

    Return None if there are none.
    """
    found = None
    if no_data is not None:
        found = np.isnan(values) if np.isnan(no_data) else values == no_data
    if values.dtype.kind == "f" and values.size:
        # The two ends need no copy of a large stack, and nearly always rule out any void.
        largest = max(-float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None)))
        for low, high in _VOID_SIZES:
            if low <= min(largest, float(np.finfo(values.dtype).max)):
                sizes = np.abs(values)
                found = mask_union(found, (sizes >= low) & (sizes <= np.float64(high)))
    return found if found is not None and found.any() else None


def shared_axes(mask: Missing) -> tuple[int, ...]:
    """Return the axes along which one value of a mask stands for all."""
    return tuple(axis for axis, length in enumerate(mask.shape) if length == 1)


def mask_union(first: Missing | None, second: Missing | None) -> Missing | None:
    """Return the union of two masks, of which None marks nothing."""
    return first if second is None else second if first is None else first | second
