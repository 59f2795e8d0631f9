"""One picture on its way through a run: the pieces that solvers get, and the result they build."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core import noise_level
from ctn_gui.core.errors import InputError
from ctn_gui.core.folding import SIDE
from ctn_gui.core.levels import nominal_range
from ctn_gui.core.pixels import (
    MAX_PIXELS,
    Floats,
    Missing,
    Pixels,
    either,
    from_unit,
    peak,
    row_bands,
    to_unit,
)
from ctn_gui.core.task import SIGMA, Task
from ctn_gui.core.windows import Area, Window, bounds, regions, shifted, widened
from ctn_gui.engine import exposures
from ctn_gui.engine.exposures import Exposure
from ctn_gui.tensor.pyramid import fill_smoothly

OVERLAP = 32
# The share of its range below which an area is lost in a solver's errors. A method that fits a
# whole picture is there to be studied, so it gets more exposures only for what 8 bits cannot hold.
_FLAT_FOR_LOCAL, _FLAT_FOR_GLOBAL = 1 / 64, 1 / 256
# In a wider exposure, noise below this is less than a solver's own error.
_FAINTEST_NOISE = 1 / 255


@dataclass(frozen=True, eq=False)
class Piece:
    """A rectangle of a canvas. It fades in over the rows and columns that earlier pieces cover."""

    canvas: "Canvas"
    area: Area
    exposure: Exposure
    noise: Floats | None  # as solvers see it
    changes: Missing | None  # the values in `area` that it restores; None is all
    fade_rows: int = 0
    fade_columns: int = 0

    @property
    def size(self) -> tuple[int, int]:
        rows, columns = self.area
        return rows.stop - rows.start, columns.stop - columns.start

    def part(self, area: Area) -> "Piece":
        """`area` counts from this piece's corner."""
        changes = None if self.changes is None else self.changes[area]
        return replace(self, area=shifted(area, self.area), changes=changes)


class Canvas:
    def __init__(self, task: Task) -> None:
        _check(task)
        self.task = task
        self.missing = _compact(task.all_missing())
        self._unseen = either(self.missing, _compact(task.ignored))
        if self._unseen is not None and self._unseen.all():
            raise InputError(f"Every pixel of {task.name} is missing: there is nothing to go on.")
        self._given_sigma = SIGMA.check(task.sigma)
        self.noisy = bool(self._given_sigma)
        if self.missing is None and not self.noisy:
            raise InputError(
                f"Nothing to restore in {task.name}: mark missing pixels, or give a noise level."
            )
        # In an experiment σ is a share of the clean picture's range, which noise would widen.
        scale = task.pixels if task.truth is None else task.truth
        black, white = nominal_range(scale, self._unseen if task.truth is None else task.ignored)
        self._nominal = black / peak(scale.dtype), white / peak(scale.dtype)
        self.sigma = 0.0 if self._given_sigma == "auto" else float(self._given_sigma)
        self._grey = self.noisy and _is_grey(task.pixels, self._unseen)
        # Whatever a stopped run has not reached stays as it was given.
        self.pixels = task.pixels.copy()
        if self.missing is not None and self.pixels.dtype.kind == "f":
            np.copyto(self.pixels, 0, where=self.missing & ~np.isfinite(self.pixels))

    def pieces(self, context: int | None) -> list[Piece]:
        """Everything to repair, with `context` pixels around it; None is the whole picture."""
        whole = slice(0, self.pixels.shape[0]), slice(0, self.pixels.shape[1])
        if context is None or self.noisy:
            return self._exposed(Window(whole, whole), context)
        assert self.missing is not None
        found = regions(self.missing, context)
        return [piece for region in found for piece in self._exposed(region, context)]

    def tiles(self) -> list[Piece]:
        """Overlapping 256 × 256 tiles in reading order, without those that need no repair."""
        height, width = self.pixels.shape[:2]
        tiles = (
            replace(piece.part((rows, columns)), fade_rows=fade_rows, fade_columns=fade_columns)
            for piece in self.pieces(None)
            for rows, fade_rows in _spans(height)
            for columns, fade_columns in _spans(width)
        )
        return [tile for tile in tiles if tile.changes is None or tile.changes.any()]

    def _exposed(self, region: Window, context: int | None) -> list[Piece]:
        """A piece for each exposure that the region needs."""
        pixels, wanted = self.task.pixels[region.outer], self._wanted(region)
        unseen = None if self._unseen is None else self._unseen[region.outer]
        if unseen is not None and unseen.all():
            return []
        flat = _FLAT_FOR_GLOBAL if context is None else _FLAT_FOR_LOCAL
        planned = exposures.plan(pixels, unseen, wanted, self._nominal, self._deviation, flat)
        pieces = []
        for exposure, noise in zip(planned, self._noises(planned), strict=True):
            changes = wanted
            if self.noisy and noise is None:
                changes = np.zeros((1, 1, 1), bool) if self.missing is None else self.missing
            if exposure.owned is not None:
                changes = exposure.owned if changes is None else exposure.owned & changes
            piece = Piece(self, region.outer, exposure, noise, changes)
            if changes is None or context is None:
                pieces += [piece] if changes is None or changes.any() else []
            elif changes.any():
                rows, columns = map(widened, bounds(changes), [context] * 2, piece.size)
                pieces.append(piece.part((rows, columns)))
        return pieces

    def _wanted(self, region: Window) -> Missing | None:
        """The values of a region to restore; None is all."""
        if self.noisy:
            ignored = self.task.ignored
            return None if ignored is None else either(~ignored, self.missing)
        assert self.missing is not None
        wanted = np.zeros_like(self.missing[region.outer])
        wanted[region.crop] = self.missing[region.inner]
        return wanted

    @property
    def _deviation(self) -> float:
        """σ on the scale of `to_unit`."""
        return self.sigma / 255 * (self._nominal[1] - self._nominal[0])

    def _noises(self, planned: list[Exposure]) -> list[Floats | None]:
        """The bands of each exposure of the whole picture. Auto sets `sigma` on the way."""
        if not self.noisy:
            return [None] * len(planned)
        if self._given_sigma == "auto":
            own = {each: self._measured(each) for each in planned if each.kind != "wider"}
            main = max(
                own, key=lambda each: 0 if each.owned is None else each.owned.sum(), default=None
            )
            shared = self._measured(planned[0]) if main is None else own[main]
            self.sigma = noise_level.sigma_of(shared) / (self._nominal[1] - self._nominal[0])
        else:
            own = {}
            shared = noise_level.given_bands(self._deviation, self.task.pixels, self._unseen)
        seen = [own.get(each, shared) / np.float32(each.span) for each in planned]
        return [
            None if each.kind == "wider" and bands.max() < _FAINTEST_NOISE else bands
            for each, bands in zip(planned, seen, strict=True)
        ]

    def _measured(self, exposure: Exposure) -> Floats:
        """The noise in an exposure's own pixels, if it has enough, on the scale of `to_unit`."""
        unseen, owned = self._unseen, exposure.owned
        if owned is not None and (exposure.kind == "narrower" or owned.mean() > 0.1):
            unseen = either(~owned, unseen)
        return noise_level.estimate_bands(self.task.pixels, unseen, exposure.low, exposure.span)

    def values(self, piece: Piece, whole: bool = False) -> tuple[Floats, NDArray[np.bool_]]:
        """All that a solver sees of a piece: its values, 0 where missing, and what is observed.

        One that needs the piece `whole` gets a smooth fill in place of the ignored values.
        """
        values = piece.exposure.seen(self.task.pixels[piece.area])
        if self._unseen is not None:
            unseen = self._unseen[piece.area]
            np.copyto(values, 0, where=unseen)
            if not whole:
                return values, ~unseen
            fill_smoothly(values, unseen)
        return values, np.ones((*piece.size, 1), bool)

    def paste(self, piece: Piece, estimate: Floats, onto: Pixels) -> None:
        """Write a piece's estimate into `onto`. Without noise, only missing values change.

        NaN in the estimate marks what the solver has not reached.
        """
        height, width = piece.size
        target = onto[piece.area]
        for band in row_bands(height, width):
            reached = ~np.isnan(estimate[band, :width])
            values = np.where(reached, estimate[band, :width].clip(-1e6, 1e6), 0)
            if self._grey:
                values[:] = values.mean(axis=2, keepdims=True)
            values *= piece.exposure.span
            values += piece.exposure.low
            if piece.fade_rows or piece.fade_columns:
                weight = np.outer(
                    _ramp(height, piece.fade_rows)[band], _ramp(width, piece.fade_columns)
                )
                values += (1 - weight[..., None]) * (to_unit(target[band]) - values)
            if piece.changes is not None:
                reached &= piece.changes[band]
            np.copyto(target[band], from_unit(values, onto.dtype), where=reached)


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


def _compact(marked: Missing | None) -> Missing | None:
    """None if it marks nothing, and one channel if it marks whole pixels."""
    if marked is None or not marked.any():
        return None
    if marked.shape[2] > 1 and (marked == marked[..., :1]).all():
        return marked[..., :1]
    return marked


def _is_grey(pixels: Pixels, unseen: Missing | None) -> bool:
    """Whether a colour picture's channels are equal wherever they are observed."""
    if pixels.shape[2] == 1 or (unseen is not None and unseen.shape[2] > 1):
        return False
    return all(
        ((pixels[band] == pixels[band, :, :1]) | (unseen is not None and unseen[band])).all()
        for band in row_bands(*pixels.shape[:2])
    )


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
