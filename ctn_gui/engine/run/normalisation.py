"""Normalisations: the ranges of values in which solvers see a part of a picture.

Solvers expect values of about 0..1, and their errors are a share of that range. So no one range
serves a faint background and a star. The usual values get a range of their own, what it clips gets
ever wider ones, and areas that are all but flat in it get narrower ones. Each pixel is restored in
exactly one.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import (
    Floats,
    Missing,
    Pixels,
    float_type,
    mask_union,
    row_bands,
    row_bands_of,
)
from ctn_gui.core.geometry.grid import GRID, any_in_cells, cell_bands, cell_pixels
from ctn_gui.tensor.pyramid import fill_smoothly

Cells = NDArray[np.bool_]
Range = tuple[float, float]
Around = Callable[[Range], "Normalisation"]  # gives the normalisation for a range of values

# Solvers see this share of the range beyond either end.
_HEADROOM = 0.35
# From one normalisation to the next, the range changes by about this factor.
_FACTOR = 16
_MOST_NARROWER = 5
_FEWEST_CELLS = 4
# A range is at least this many times as wide as the deviation of its noise.
NARROWEST_SIGMAS = 12
# As a share of the values, the smallest range that each type can tell from its own rounding.
_FINEST_FLOAT32, _FINEST_FLOAT64 = 1e-5, 1e-13
# A tensor's root mean square as solvers see it, which is about a photograph's.
LINEAR_LEVEL = 0.5


@dataclass(frozen=True, eq=False)
class Normalisation:
    """One range of the data's values, which solvers get as 0..1, and the pixels that use it."""

    low: float = 0.0  # what solvers see as 0
    span: float = 1.0  # and as 1 more
    limits: Range = (-np.inf, np.inf)  # what lies beyond is clipped
    kind: Literal["usual", "wider", "narrower"] = "usual"
    owned: Missing | None = None  # H × W × 1: the pixels restored in it; None is all
    channel: int | None = None  # the one that it shows; None is all

    def channels(self, values: Pixels) -> Pixels:
        """Return the one channel that this normalisation is for, or all of them."""
        return values if self.channel is None else values[..., self.channel, None]

    @property
    def share(self) -> float:
        """The share of the pixels that are restored in this normalisation."""
        return 1.0 if self.owned is None else float(self.owned.mean())

    def normalise(self, pixels: Pixels) -> Floats:
        """Return the values as solvers get them. The offset goes before the cast to float32."""
        values, precise = np.empty(pixels.shape, np.float32), float_type(pixels.dtype)
        with np.errstate(over="ignore"):  # what a missing place holds is never used
            for rows in row_bands_of(pixels):
                band = pixels[rows].astype(precise)
                if self.limits != Normalisation.limits:
                    band.clip(*self.limits, out=band)
                band -= self.low
                np.divide(band, self.span, out=values[rows], casting="unsafe")
        return values

    def denormalise(self, values: Floats, dtype: np.dtype) -> NDArray[np.floating]:
        """Invert `normalise`, precisely enough for that type. This overwrites `values`."""
        own = values.astype(float_type(dtype), copy=False)
        own *= self.span
        own += self.low
        return own


def linear(values: Pixels, unseen: Missing | None, low: float = 0.0) -> Normalisation:
    """Return one scale for a whole tensor, in which `low` becomes 0 and nothing is clipped."""
    where = True if unseen is None else ~unseen
    known = values.flat[0 if unseen is None else np.broadcast_to(unseen, values.shape).argmin()]
    ends = values.min(where=where, initial=known), values.max(where=where, initial=known)
    # Dividing by the largest value first keeps the squares within float32.
    largest = Normalisation(low, max(abs(float(end) - low) for end in ends) or 1.0)
    squares, count = 0.0, 0
    for rows in row_bands(len(values), values[0].size):
        band = largest.normalise(values[rows])
        if unseen is not None:
            band = band[~np.broadcast_to(unseen, values.shape)[rows]]
        squares, count = squares + float(np.vdot(band, band)), count + band.size
    return Normalisation(low, largest.span * (math.sqrt(squares / count) or 1.0) / LINEAR_LEVEL)


def has_unlike_channels(pixels: Pixels, unseen: Missing | None) -> bool:
    """Tell whether one channel is nearly flat in the range of all, as a faint dye can be."""
    if pixels.dtype == np.uint8 or pixels.shape[2] == 1:
        return False
    samples = [sample(plane, unseen).astype(np.float64) for plane in np.split(pixels, 3, axis=2)]
    if not all(map(len, samples)):
        return False
    lows, highs = np.transpose([np.quantile(each, (0.005, 0.995)) for each in samples])
    return bool((highs - lows).min() < (highs.max() - lows.min()) / _FACTOR)


def plan(
    pixels: Pixels,
    unseen: Missing | None,
    wanted: Missing | None,
    nominal: Range,
    sigma: float,
    flat: float,
) -> list[Normalisation]:
    """Return the normalisations that restore the `wanted` pixels (None is all), the usual first.

    `nominal` is black and white, and `sigma` is the noise if known. An area counts as flat below
    the share `flat` of the range.
    """
    if pixels.dtype == np.uint8:
        return [Normalisation(span=255)]
    from scipy.ndimage import maximum_filter  # slow to import

    lows, highs = _cell_extremes(pixels, unseen)
    near = ~np.isnan(lows)
    if wanted is not None:
        close = near & maximum_filter(any_in_cells(wanted), 3)
        near = close if close.any() else near
    left_out = ~cell_pixels(near, pixels.shape)
    values = sample(pixels, mask_union(left_out, unseen))
    lows, highs = np.where(near, lows, np.nan), np.where(near, highs, np.nan)
    extremes = float(np.nanmin(lows)), float(np.nanmax(highs))
    finest = _FINEST_FLOAT64 if pixels.dtype == np.float64 else _FINEST_FLOAT32
    around = partial(_around, nominal=nominal, sigma=sigma, finest=finest)
    usual = _usual(values if len(values) else extremes, nominal, around)
    # Values in steps as coarse as 8 bits hold nothing that a closer look could show.
    step = np.diff(np.unique(values).astype(np.float64)).min(initial=np.inf)
    coarse = usual.span == nominal[1] - nominal[0] and step > usual.span / 256
    narrower = [] if coarse else _narrower(usual, lows, highs, around, flat)
    wider = list(_wider(usual, extremes, partial(around, sigma=0.0)))
    if not narrower and not wider:
        return [usual]
    # The narrowest that suits a pixel takes it.
    candidates = [*narrower[::-1], *((each, None) for each in (usual, *wider))]
    free = np.ones((*pixels.shape[:2], 1), bool)
    taken = []
    for place, (normalisation, cells) in enumerate(candidates, 1):
        owned = free.copy()
        if cells is not None:
            owned &= cell_pixels(maximum_filter(cells, 3), pixels.shape)
        if place < len(candidates):
            owned &= _unclipped(normalisation, pixels, unseen)
        free &= ~owned
        if (owned if wanted is None else owned & wanted).any():
            taken.append(replace(normalisation, owned=owned))
    return sorted(taken, key=lambda normalisation: normalisation.kind != "usual")


def _usual(values: NDArray[np.floating] | Range, nominal: Range, around: Around) -> Normalisation:
    """Return the normalisation for all but the outliers: black to white, if the values suit."""
    values = np.asarray(values, np.float64)
    first, last = np.quantile(values, (0.1, 0.9)).tolist()
    if reach := 2 * (last - first):
        values = values[(values >= first - reach) & (values <= last + reach)]
    low, high = float(values.min()), float(values.max())
    black, white = nominal
    room = _HEADROOM * (white - black)
    inside = black - room <= first and last <= white + room and black < (first + last) / 2 < white
    if inside and high - low >= (white - black) / 8:
        return Normalisation(
            black, white - black, (min(low, black - room), max(high, white + room))
        )
    return around((low, high))


def _around(values: Range, nominal: Range, sigma: float, finest: float) -> Normalisation:
    """Return a normalisation that holds these values, wider than their noise and rounding."""
    (low, high), (black, white) = values, nominal
    size = max(abs(low), abs(high))
    least = max(NARROWEST_SIGMAS * sigma, finest * size)
    if not sigma and high - low <= least:  # the values are constant
        least = max(least, _FINEST_FLOAT32 * min(size or math.inf, white - black))
    margin = max(0.1 * (high - low), (least - (high - low)) / 2)
    # Black and white stay at the ends, where a model of photographs expects noise to be clipped.
    bottom = black if black <= low < (black + high) / 2 else low - margin
    top = min(high + margin, white) if bottom < high <= white else high + margin
    room = _HEADROOM * (top - bottom)
    return Normalisation(bottom, top - bottom, (bottom - room, top + room))


def _wider(usual: Normalisation, extremes: Range, around: Around) -> Iterator[Normalisation]:
    """Yield ever wider normalisations, until one holds the picture's extreme values."""
    normalisation = usual
    while extremes[0] < normalisation.limits[0] or extremes[1] > normalisation.limits[1]:
        reach = _FACTOR * normalisation.span
        values = max(extremes[0], usual.low - reach), min(extremes[1], usual.low + reach)
        covered = (
            min(values[0], normalisation.low),
            max(values[1], normalisation.low + normalisation.span),
        )
        yield (normalisation := replace(around(covered), kind="wider"))


def _narrower(
    usual: Normalisation, lows: Floats, highs: Floats, around: Around, flat: float
) -> list[tuple[Normalisation, Cells]]:
    """Return normalisations for groups of flat cells at one level, each with its cells.

    Wider ones come first.
    """
    found: list[tuple[Normalisation, Cells]] = []
    spans = np.full(lows.shape, usual.span)  # of the narrowest normalisation that each cell has
    contrast, waiting = highs - lows, highs > lows
    while len(found) < _MOST_NARROWER and (too_flat := waiting & (contrast < flat * spans)).any():
        width = spans[too_flat].max() / _FACTOR
        too_flat &= spans == spans[too_flat].max()
        levels = np.sort(lows[too_flat])
        start = levels[np.argmax(np.searchsorted(levels, levels + width) - np.arange(len(levels)))]
        group = too_flat & (lows >= start) & (lows <= start + width)
        normalisation = around((float(lows[group].min()), float(highs[group].max())))
        if group.sum() >= _FEWEST_CELLS and normalisation.span < 4 * width:
            found.append((replace(normalisation, kind="narrower"), group))
            spans[group] = normalisation.span
        else:
            waiting &= ~group
    return found


def _cell_extremes(pixels: Pixels, unseen: Missing | None) -> tuple[Floats, Floats]:
    """Return the lowest and the highest observed value in each cell, or NaN without any."""
    lows: list[Floats] = []
    highs: list[Floats] = []
    picks: tuple[np.ufunc, ...] = np.fmin, np.fmax
    for rows in cell_bands(pixels.shape):
        values = pixels[rows].astype(float_type(pixels.dtype))
        if unseen is not None:
            np.copyto(values, np.nan, where=unseen[rows])
        down, across = (np.arange(0, length, GRID) for length in values.shape[:2])
        for found, pick in zip((lows, highs), picks, strict=True):
            found.append(pick.reduce(pick.reduceat(pick.reduceat(values, down), across, 1), 2))
    return np.concatenate(lows), np.concatenate(highs)


def _unclipped(normalisation: Normalisation, pixels: Pixels, unseen: Missing | None) -> Missing:
    """Mark the pixels that lie within a normalisation's limits.

    A hole's level is that of a smooth fill on a log scale. On a linear one, a lamp would light up
    every hole for far around.
    """
    middle = normalisation.low + normalisation.span / 2

    def level(values: Pixels) -> Floats:
        """Return values on that log scale."""
        return np.arcsinh((values.astype(np.float64) - middle) / normalisation.span).astype(
            np.float32
        )

    lowest, highest = level(np.array(normalisation.limits, float_type(pixels.dtype)))
    levels = np.concatenate([level(pixels[rows]) for rows in cell_bands(pixels.shape)])
    if unseen is not None:
        fill_smoothly(levels, unseen)
    return ((levels >= lowest) & (levels <= highest)).all(axis=2, keepdims=True)
