"""PSNR, RSE and SSIM against a known truth, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctn_gui.core.data import Data
from ctn_gui.core.pixels import Floats, Missing, Pixels, all_missing, row_bands

_SSIM_WINDOW = 7
_Part = tuple[Floats, Floats, Missing | None]


@dataclass(frozen=True)
class Scores:
    psnr: float  # dB, against the range from black to white; infinite for a perfect result
    rse: float  # ‖result − truth‖ / ‖truth‖
    ssim: float  # NaN for a picture narrower than SSIM's 7 × 7 window


def psnr_of(mean_square: float) -> float:
    """The PSNR of a mean squared error on a scale where white is 1."""
    return math.inf if mean_square == 0 else -10 * math.log10(mean_square)


def score(result: Pixels, truth: Data, *, quick: bool = False) -> Scores:
    """Compare two pictures. What the truth ignores, and its NaN, is left out.

    `quick`, for live frames, estimates the SSIM from a sample of its windows.
    """
    pair = _Pair(result, truth)
    mean_error, mean_energy = pair.mean_squares()
    rse = math.sqrt(mean_error / mean_energy) if mean_energy else (math.inf if mean_error else 0.0)
    ssim = math.nan
    if min(pair.shape[:2]) >= _SSIM_WINDOW:
        ssim = (_sampled_ssim if quick else _ssim)(pair)
    return Scores(psnr_of(mean_error), rse, ssim)


def psnr(result: Pixels, truth: Data) -> float:
    return psnr_of(_Pair(result, truth).mean_squares()[0])


class _Pair:
    """Gives parts of both pictures on a scale where black to white is 1, and 0 where left out."""

    def __init__(self, result: Pixels, truth: Data) -> None:
        self.shape = truth.sheet(truth.pixels).shape
        self._pictures = truth.sheet(result), truth.sheet(truth.pixels)
        self._ignored = truth.ignored()
        self._levels = (
            (truth if result.dtype == truth.pixels.dtype else Data(result)).black_and_white,
            truth.black_and_white,
        )

    def part(self, cut: Callable[[Pixels], Pixels], from_black: bool = False) -> _Part:
        """What `cut` takes from each picture, and which of those values are left out, if any."""
        unknown = None if self._ignored is None else cut(self._ignored)
        unknown = all_missing(cut(self._pictures[1]), unknown)
        scaled = []
        for picture, (black, white) in zip(self._pictures, self._levels, strict=True):
            values = cut(picture) - np.float64(black) if from_black and black else cut(picture)
            if unknown is not None:
                values = np.where(unknown, 0, values)
            scaled.append(np.divide(values, white - black, dtype=np.float32))
        ours, true = scaled
        return ours, true, None if unknown is None else np.broadcast_to(unknown, true.shape)

    def bands(self, overlap: int, from_black: bool = False) -> Iterator[_Part]:
        for rows in row_bands(self.shape[0] - overlap, self.shape[1]):
            yield self.part(itemgetter(slice(rows.start, rows.stop + overlap)), from_black)

    def mean_squares(self) -> tuple[float, float]:
        """Of the error, and of the truth."""
        error, energy, count = 0.0, 0.0, 0
        for ours, true, unknown in self.bands(overlap=0):
            ours -= true
            error += float(np.square(ours, out=ours).sum())
            energy += float(np.square(true, out=true).sum())
            count += true.size - (0 if unknown is None else int(np.count_nonzero(unknown)))
        return error / max(1, count), energy / max(1, count)


def _ssim(pair: _Pair) -> float:
    """The mean over the windows whose centre counts. Float32 loses variances far from black."""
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
    """SSIM's mean over a grid of at most 36 × 36 of its windows, spread over the picture."""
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
