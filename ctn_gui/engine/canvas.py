"""One picture on its way through a run: the pieces that solvers get, and the result they build."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core import noise_level
from ctn_gui.core.errors import InputError
from ctn_gui.core.folding import SIDE
from ctn_gui.core.pixels import (
    MAX_PIXELS,
    Floats,
    Missing,
    Pixels,
    all_missing,
    from_unit,
    row_bands,
    to_unit,
)
from ctn_gui.core.task import SIGMA, Task
from ctn_gui.core.windows import bounds, widened

OVERLAP = 32


@dataclass(frozen=True, eq=False)
class Piece:
    """A rectangle of a canvas. It fades in over the rows and columns that earlier pieces cover."""

    canvas: "Canvas"
    rows: slice
    columns: slice
    fade_rows: int = 0
    fade_columns: int = 0

    @property
    def size(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start


class Canvas:
    def __init__(self, task: Task) -> None:
        _check(task)
        self.task = task
        self.missing = _mask_of(task)
        if self.missing is not None and self.missing.all():
            raise InputError(f"Every pixel of {task.name} is missing: there is nothing to go on.")
        self._low, self._span = _working_range(task.pixels, self.missing)
        sigma = SIGMA.check(task.sigma)
        if sigma == "auto":
            bands = noise_level.estimate_bands(task.pixels, self.missing)
        else:
            bands = noise_level.white_bands(float(sigma) / 255, task.pixels.shape[2])
        self.sigma = noise_level.sigma_of(bands) if sigma == "auto" else float(sigma)
        self.noise = bands / np.float32(self._span) if sigma else None
        if self.missing is None and self.noise is None:
            raise InputError(
                f"Nothing to restore in {task.name}: mark missing pixels, or give a noise level."
            )
        # Whatever a stopped run has not reached stays as it was given.
        self.pixels = np.nan_to_num(task.pixels, posinf=0, neginf=0)

    def damaged_area(self, margin: int | None) -> Piece:
        """Everything to repair, with `margin` pixels around it; None is the whole picture."""
        height, width = self.pixels.shape[:2]
        if margin is None or self.noise is not None:
            return Piece(self, slice(0, height), slice(0, width))
        assert self.missing is not None
        rows, columns = bounds(self.missing)
        return Piece(self, widened(rows, margin, height), widened(columns, margin, width))

    def tiles(self) -> list[Piece]:
        """Overlapping 256 × 256 tiles in reading order, without those that need no repair."""
        height, width = self.pixels.shape[:2]
        return [
            Piece(self, rows, columns, fade_rows, fade_columns)
            for rows, fade_rows in _spans(height)
            for columns, fade_columns in _spans(width)
            if self.noise is not None or self.missing is None or self.missing[rows, columns].any()
        ]

    def values(self, piece: Piece) -> tuple[Floats, NDArray[np.bool_]]:
        """All that a solver sees of a piece: its values, 0 where missing, and what is observed."""
        values = to_unit(self.task.pixels[piece.rows, piece.columns])
        if (self._low, self._span) != (0, 1):
            values -= self._low
            values /= self._span
        if self.task.pixels.dtype != np.uint8:
            # A few extreme values must not swamp their neighbours.
            values.clip(-1, 2, out=values)
        if self.missing is None:
            return values, np.ones((*piece.size, 1), bool)
        missing = self.missing[piece.rows, piece.columns]
        np.copyto(values, 0, where=missing)
        return values, ~missing

    def paste(self, piece: Piece, estimate: Floats, onto: Pixels) -> None:
        """Write a piece's estimate into `onto`. Without noise, only missing values change.

        NaN in the estimate marks what the solver has not reached.
        """
        height, width = piece.size
        target = onto[piece.rows, piece.columns]
        for band in row_bands(height, width):
            reached = ~np.isnan(estimate[band, :width])
            values = np.where(reached, estimate[band, :width].clip(-1e6, 1e6), 0)
            values *= self._span
            values += self._low
            if piece.fade_rows or piece.fade_columns:
                weight = np.outer(
                    _ramp(height, piece.fade_rows)[band], _ramp(width, piece.fade_columns)
                )
                values += (1 - weight[..., None]) * (to_unit(target[band]) - values)
            reached &= self._changes(piece, band)
            np.copyto(target[band], from_unit(values, onto.dtype), where=reached)

    def _changes(self, piece: Piece, band: slice) -> Missing | bool:
        missing = False if self.missing is None else self.missing[piece.rows, piece.columns][band]
        if self.noise is None:
            return missing
        if self.task.pixels.dtype == np.uint8:
            return True
        # What `values` clipped is far above the noise, and stays as it was.
        given = to_unit(self.task.pixels[piece.rows, piece.columns][band])
        return missing | (np.abs(given - self._low - self._span / 2) < 1.5 * self._span)


def _check(task: Task) -> None:
    pixels, missing = task.pixels, task.missing
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or pixels.size == 0:
        raise InputError(f"{task.name} must be a grey or RGB picture, not of shape {pixels.shape}.")
    height, width, channels = pixels.shape
    if height * width > MAX_PIXELS:
        raise InputError(f"{task.name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if missing is not None and missing.shape not in ((height, width, 1), (height, width, channels)):
        sizes = " × ".join(map(str, missing.shape)), " × ".join(map(str, pixels.shape))
        raise InputError(f"The mask's shape is {sizes[0]}, but that of {task.name} is {sizes[1]}.")


def _mask_of(task: Task) -> Missing | None:
    """The mask together with any NaN and infinity; None if nothing is missing."""
    missing = all_missing(task.pixels, task.missing)
    if missing is None or not missing.any():
        return None
    if missing.shape[2] > 1 and (missing == missing[..., :1]).all():
        return missing[..., :1]
    return missing


def _working_range(pixels: Pixels, missing: Missing | None) -> tuple[float, float]:
    """The value that solvers see as 0, and the span that they see as 1.

    Floats may lie anywhere, and 16-bit files often hold 12-bit data.
    """
    if pixels.dtype == np.uint8:
        return 0.0, 1.0
    stride = max(1, math.isqrt(pixels.size // 300_000))
    sample = to_unit(pixels[::stride, ::stride])
    if missing is not None:
        sample = sample[~np.broadcast_to(missing[::stride, ::stride], sample.shape)]
    if sample.size == 0:
        return 0.0, 1.0
    low, high = (float(value) for value in np.quantile(sample, (0.001, 0.999)))
    if low >= 0 and 0.25 <= high <= 1:
        return 0.0, 1.0
    low = low if low < 0 or low > high / 2 else 0.0
    return low, (high - low) or abs(high) or 1.0


def _spans(length: int) -> list[tuple[slice, int]]:
    """Evenly spread tiles along one side, each with its overlap with the one before."""
    count = max(1, math.ceil((length - OVERLAP) / (SIDE - OVERLAP)))
    starts = np.linspace(0, max(0, length - SIDE), count).round().astype(int).tolist()
    return [
        (slice(start, min(length, start + SIDE)), before + SIDE - start)
        for before, start in zip([-SIDE, *starts], starts, strict=False)
    ]


def _ramp(length: int, fade: int) -> Floats:
    return np.minimum(np.arange(1, length + 1, dtype=np.float32) / (fade + 1), 1)
