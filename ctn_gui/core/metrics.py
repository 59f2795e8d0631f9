"""PSNR, RSE and SSIM against a known truth, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctn_gui.core.data import Data
from ctn_gui.core.pixels import Floats, Pixels, row_bands

_SSIM_WINDOW = 7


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
        self._spans = (
            (truth if result.dtype == truth.pixels.dtype else Data(result)).span,
            truth.span,
        )

    def part(self, cut: Callable[[Pixels], Pixels]) -> tuple[Floats, Floats, int]:
        """What `cut` takes from each picture, and how many of those values count."""
        ours, true = (
            np.divide(cut(each), span, dtype=np.float32)
            for each, span in zip(self._pictures, self._spans, strict=True)
        )
        if self._ignored is None and self._pictures[1].dtype.kind != "f":
            return ours, true, true.size
        unknown = ~np.isfinite(true)
        if self._ignored is not None:
            unknown |= cut(self._ignored)
        ours[unknown] = true[unknown] = 0
        return ours, true, true.size - int(np.count_nonzero(unknown))

    def bands(self, overlap: int) -> Iterator[tuple[Floats, Floats, int]]:
        for rows in row_bands(self.shape[0] - overlap, self.shape[1]):
            yield self.part(itemgetter(slice(rows.start, rows.stop + overlap)))

    def mean_squares(self) -> tuple[float, float]:
        """Of the error, and of the truth."""
        error, energy, count = 0.0, 0.0, 0
        for ours, true, counted in self.bands(overlap=0):
            ours -= true
            error += float(np.square(ours, out=ours).sum())
            energy += float(np.square(true, out=true).sum())
            count += counted
        return error / max(1, count), energy / max(1, count)


def _ssim(pair: _Pair) -> float:
    from skimage.metrics import structural_similarity  # slow to import

    total = 0.0
    border = _SSIM_WINDOW - 1
    for ours, true, _ in pair.bands(overlap=border):
        mean = structural_similarity(ours, true, data_range=1.0, channel_axis=2)
        total += float(mean) * (len(true) - border)
    return total / (pair.shape[0] - border)


def _sampled_ssim(pair: _Pair) -> float:
    """SSIM's mean over a grid of at most 36 × 36 of its windows, spread over the picture."""
    down, across = (max(1, math.ceil((side - _SSIM_WINDOW + 1) / 36)) for side in pair.shape[:2])
    windows = pair.part(
        lambda each: sliding_window_view(each, (_SSIM_WINDOW,) * 2, (0, 1))[::down, ::across]
    )
    ours, true = (each.reshape(-1, _SSIM_WINDOW**2) for each in windows[:2])
    mean_ours, mean_true = ours.mean(axis=1), true.mean(axis=1)
    ours -= mean_ours[:, None]
    true -= mean_true[:, None]
    degrees, c1, c2 = _SSIM_WINDOW**2 - 1, 0.01**2, 0.03**2
    spread = (np.vecdot(ours, ours) + np.vecdot(true, true)) / degrees
    light = (2 * mean_ours * mean_true + c1) / (mean_ours**2 + mean_true**2 + c1)
    return float(np.mean(light * (2 * np.vecdot(ours, true) / degrees + c2) / (spread + c2)))
