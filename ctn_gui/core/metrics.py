"""PSNR, RSE and SSIM against a known truth, in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctn_gui.core.pixels import Floats, Pixels, to_unit

_SSIM_WINDOW = 7
_BAND_PIXELS = 1 << 20


@dataclass(frozen=True)
class Scores:
    psnr: float  # dB, against the format's peak; infinite for a perfect result
    rse: float  # ‖result − truth‖ / ‖truth‖
    ssim: float  # NaN for a picture narrower than SSIM's 7 × 7 window


def psnr_of(mean_square: float) -> float:
    """The PSNR of a mean squared error on a scale where white is 1."""
    return math.inf if mean_square == 0 else -10 * math.log10(mean_square)


def score(result: Pixels, truth: Pixels, *, quick: bool = False) -> Scores:
    """Compare two H × W × C pictures. Values that the truth lacks (NaN) count as right.

    `quick`, for live frames, estimates the SSIM from a sample of its windows.
    """
    error, energy = _sums_of_squares(result, truth)
    rse = math.sqrt(error / energy) if energy else (math.inf if error else 0.0)
    ssim = math.nan
    if min(truth.shape[:2]) >= _SSIM_WINDOW:
        ssim = (_sampled_ssim if quick else _ssim)(result, truth)
    return Scores(psnr_of(error / truth.size), rse, ssim)


def psnr(result: Pixels, truth: Pixels) -> float:
    return psnr_of(_sums_of_squares(result, truth)[0] / truth.size)


def _sums_of_squares(result: Pixels, truth: Pixels) -> tuple[float, float]:
    """Of the error, and of the truth."""
    error = energy = 0.0
    for ours, true in _bands(result, truth, overlap=0):
        ours -= true
        error += float(np.square(ours, out=ours).sum())
        energy += float(np.square(true, out=true).sum())
    return error, energy


def _ssim(result: Pixels, truth: Pixels) -> float:
    from skimage.metrics import structural_similarity  # slow to import

    total = 0.0
    border = _SSIM_WINDOW - 1
    for ours, true in _bands(result, truth, overlap=border):
        mean = structural_similarity(ours, true, data_range=1.0, channel_axis=2)
        total += float(mean) * (len(true) - border)
    return total / (len(truth) - border)


def _sampled_ssim(result: Pixels, truth: Pixels) -> float:
    """SSIM's mean over a grid of at most 36 × 36 of its windows, spread over the picture."""
    down, across = (max(1, math.ceil((side - _SSIM_WINDOW + 1) / 36)) for side in truth.shape[:2])
    ours, true = (
        to_unit(sliding_window_view(each, (_SSIM_WINDOW,) * 2, (0, 1))[::down, ::across]).reshape(
            -1, _SSIM_WINDOW**2
        )
        for each in (result, truth)
    )
    unknown = ~np.isfinite(true)
    ours[unknown] = true[unknown] = 0
    mean_ours, mean_true = ours.mean(axis=1), true.mean(axis=1)
    ours -= mean_ours[:, None]
    true -= mean_true[:, None]
    degrees, c1, c2 = _SSIM_WINDOW**2 - 1, 0.01**2, 0.03**2
    spread = (np.vecdot(ours, ours) + np.vecdot(true, true)) / degrees
    light = (2 * mean_ours * mean_true + c1) / (mean_ours**2 + mean_true**2 + c1)
    return float(np.mean(light * (2 * np.vecdot(ours, true) / degrees + c2) / (spread + c2)))


def _bands(result: Pixels, truth: Pixels, overlap: int) -> Iterator[tuple[Floats, Floats]]:
    rows = max(1, _BAND_PIXELS // truth.shape[1])
    for top in range(0, len(truth) - overlap, rows):
        band = slice(top, top + rows + overlap)
        ours, true = to_unit(result[band]), to_unit(truth[band])
        if truth.dtype.kind == "f":
            unknown = ~np.isfinite(true)
            ours[unknown] = true[unknown] = 0
        yield ours, true
