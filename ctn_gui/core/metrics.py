"""PSNR, RSE, SSIM and the spectral angle against a known truth, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import (
    Floats,
    Missing,
    Pixels,
    float_type,
    mask_with_non_finite,
    row_bands_of,
)
from ctn_gui.core.data.planes import planes

_SSIM_WINDOW = 7
_QUICK_SLICES = 4
_Part = tuple[Floats, Floats, Missing | None]


@dataclass(frozen=True)
class Scores:
    """How close a result is to the truth."""

    psnr: float  # dB, against the range from black to white; infinite for a perfect result
    rse: float  # ‖result − truth‖ / ‖truth‖
    ssim: float  # NaN for a picture narrower than SSIM's 7 × 7 window
    # Of a stack, whose SSIM is the mean of its slices':
    slice_psnr: tuple[float, ...] = ()  # in the order of `planes`; NaN where nothing counts
    angle: float = math.nan  # degrees between the spectra, as a mean over the pixels

    @property
    def mean_slice_psnr(self) -> float:
        """The papers' MPSNR. Slices that are exact, having had no damage, are left out."""
        finite = [each for each in self.slice_psnr if math.isfinite(each)]
        if finite:
            return sum(finite) / len(finite)
        return self.psnr if self.slice_psnr else math.nan


def psnr_of(mean_square: float) -> float:
    """Convert a mean squared error, on a scale where white is 1, to a PSNR in dB."""
    return math.inf if mean_square == 0 else -10 * math.log10(mean_square)


def score(result: Pixels, truth: Data, *, quick: bool = False) -> Scores:
    """Score a picture or a stack against the truth. Values that the truth lacks are left out.

    `quick`, for live frames, estimates the SSIM from a sample of its windows.
    """
    pair = _Pair.of(result, truth)
    if truth.is_stack:
        return _score_stack(pair, truth, quick)
    mean_error, mean_energy = pair.mean_squares()
    return Scores(psnr_of(mean_error), _rse(mean_error, mean_energy), _mean_ssim([pair], quick))


def psnr(result: Pixels, truth: Data) -> float:
    """Return only the PSNR of a result against the truth, which is quicker than `score`."""
    return psnr_of(_Pair.of(result, truth).mean_squares()[0])


@dataclass(frozen=True, eq=False)
class _Pair:
    """A result and its truth. It gives their parts on a scale where black to white is 1."""

    _pictures: tuple[Pixels, Pixels]
    _ignored: Missing | None
    _levels: tuple[tuple[float, float], tuple[float, float]]

    @classmethod
    def of(cls, result: Pixels, truth: Data) -> Self:
        """Pair a result with its truth. A result of another type is scaled by its own levels."""
        alike = truth.is_stack or result.dtype == truth.pixels.dtype
        levels = (truth if alike else Data(result)).black_and_white, truth.black_and_white
        pair = cls((result, truth.pixels), truth.ignored(), levels)
        return pair if truth.is_stack else pair.viewed(truth.sheet)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of both arrays."""
        return self._pictures[1].shape

    def viewed(self, view: Callable[[Pixels], Pixels]) -> Self:
        """Return the pair with one function, such as taking a slice, applied to all its arrays."""
        ours, true = map(view, self._pictures)
        ignored = None if self._ignored is None else view(self._ignored)
        return type(self)((ours, true), ignored, self._levels)

    def part(self, cut: Callable[[Pixels], Pixels], from_black: bool = False) -> _Part:
        """Return what `cut` takes from the result and from the truth, scaled, and what is left out.

        Values that are left out are 0. With `from_black`, black is moved to 0 as well.
        """
        unknown = None if self._ignored is None else cut(self._ignored)
        unknown = mask_with_non_finite(cut(self._pictures[1]), unknown)
        scaled = []
        for picture, (black, white) in zip(self._pictures, self._levels, strict=True):
            values = cut(picture) - np.float64(black) if from_black and black else cut(picture)
            if unknown is not None:
                values = np.where(unknown, 0, values)
            scaled.append(np.divide(values, white - black, dtype=float_type(picture.dtype)))
        ours, true = scaled
        return ours, true, None if unknown is None else np.broadcast_to(unknown, true.shape)

    def bands(self, overlap: int, from_black: bool = False) -> Iterator[_Part]:
        """Yield `part` for one run of rows after another, each with `overlap` further rows."""
        for rows in row_bands_of(self._pictures[1][overlap:]):
            yield self.part(itemgetter(slice(rows.start, rows.stop + overlap)), from_black)

    def mean_squares(self) -> tuple[float, float]:
        """Return the mean square of the error, and that of the truth."""
        error, energy, count = 0.0, 0.0, 0
        for ours, true, unknown in self.bands(overlap=0):
            ours -= true
            error += float(np.square(ours, out=ours).sum())
            energy += float(np.square(true, out=true).sum())
            count += true.size - (0 if unknown is None else int(np.count_nonzero(unknown)))
        return error / max(1, count), energy / max(1, count)


def _rse(error: float, energy: float) -> float:
    """Return the relative error ‖error‖ / ‖truth‖, from their sums or means of squares."""
    return math.sqrt(error / energy) if energy else (math.inf if error else 0.0)


def _score_stack(pair: _Pair, truth: Data, quick: bool) -> Scores:
    """Score a stack as a whole and slice by slice, with its spectral angle if it has bands."""
    further, spectral = truth.further_axes, truth.spectral_axis
    within = tuple(place for place, axis in enumerate(truth.axes) if axis not in further)
    errors, counts = np.zeros((2, *further.values()))
    energy, angles = 0.0, np.zeros(2)
    for ours, true, unknown in pair.bands(overlap=0):
        if spectral:
            angles += _spectral_angles(ours, true, truth.axes.index(spectral))
        ours -= true
        errors += np.square(ours, out=ours).sum(axis=within, dtype=np.float64)
        energy += float(np.square(true, out=true).sum(dtype=np.float64))
        counts += true.size / errors.size - (0 if unknown is None else unknown.sum(axis=within))
    every = list(planes(truth))
    chosen = every[:: math.ceil(len(every) / _QUICK_SLICES)] if quick else every
    each = zip(np.ravel(errors).tolist(), np.ravel(counts).tolist(), strict=True)
    return Scores(
        psnr_of(float(errors.sum()) / max(1, float(counts.sum()))),
        _rse(float(errors.sum()), energy),
        _mean_ssim((pair.viewed(partial(plane.cut, truth)) for plane in chosen), quick),
        tuple(psnr_of(error / count) if count else math.nan for error, count in each),
        math.degrees(angles[0] / angles[1]) if angles[1] else math.nan,
    )


def _spectral_angles(ours: Floats, true: Floats, axis: int) -> tuple[float, int]:
    """Return the sum of the angles between the spectra along `axis`, and their number.

    A true spectrum of zeros has no angle.
    """
    lengths = [np.linalg.norm(each, axis=axis, keepdims=True) for each in (ours, true)]
    a, b = (
        each / np.maximum(length, 1e-30) for each, length in zip((ours, true), lengths, strict=True)
    )
    # Unlike an arccosine, this is accurate for the small angles of a good result.
    apart, together = (np.linalg.norm(each, axis=axis, keepdims=True) for each in (a - b, a + b))
    angles = 2 * np.arctan2(apart, together)[lengths[1] > 0]
    return float(angles.sum(dtype=np.float64)), angles.size


def _mean_ssim(pairs: Iterable[_Pair], quick: bool) -> float:
    """Return the mean SSIM of those pairs that are large enough, or NaN without any."""
    measure = _sampled_ssim if quick else _ssim
    each = [measure(pair) for pair in pairs if min(pair.shape[:2]) >= _SSIM_WINDOW]
    known = [value for value in each if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


def _ssim(pair: _Pair) -> float:
    """Return the mean SSIM over all windows whose centre is not left out.

    The values count from black, since float32 loses variances far from zero.
    """
    from skimage.metrics import structural_similarity  # slow to import

    total, count = 0.0, 0
    half = _SSIM_WINDOW // 2
    centres = np.s_[half:-half, half:-half]
    for ours, true, unknown in pair.bands(overlap=2 * half, from_black=True):
        _, each = structural_similarity(ours, true, data_range=1.0, channel_axis=2, full=True)
        counted = each[centres] if unknown is None else each[centres][~unknown[centres]]
        total, count = total + float(counted.sum(dtype=np.float64)), count + counted.size
    return total / count if count else math.nan


def _sampled_ssim(pair: _Pair) -> float:
    """Estimate the mean SSIM from a grid of at most 36 × 36 windows, spread over the picture."""
    down, across = (max(1, math.ceil((side - _SSIM_WINDOW + 1) / 36)) for side in pair.shape[:2])
    windows = pair.part(
        lambda each: sliding_window_view(each, (_SSIM_WINDOW,) * 2, (0, 1))[::down, ::across],
        from_black=True,
    )
    ours, true = (each.reshape(-1, _SSIM_WINDOW**2) for each in windows[:2])
    if (unknown := windows[2]) is not None:
        counted = ~unknown[..., _SSIM_WINDOW // 2, _SSIM_WINDOW // 2].ravel()
        if not counted.any():
            return math.nan
        ours, true = ours[counted], true[counted]
    mean_ours, mean_true = ours.mean(axis=1), true.mean(axis=1)
    ours -= mean_ours[:, None]
    true -= mean_true[:, None]
    degrees, c1, c2 = _SSIM_WINDOW**2 - 1, 0.01**2, 0.03**2
    spread = (np.vecdot(ours, ours) + np.vecdot(true, true)) / degrees
    light = (2 * mean_ours * mean_true + c1) / (mean_ours**2 + mean_true**2 + c1)
    return float(np.mean(light * (2 * np.vecdot(ours, true) / degrees + c2) / (spread + c2)))
