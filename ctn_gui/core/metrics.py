"""PSNR, RSE and SSIM against a known truth, in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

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

    `quick`, for live frames, takes the SSIM of a large picture from its middle 256 × 256.
    """
    error, energy = _sums_of_squares(result, truth)
    rse = math.sqrt(error / energy) if energy else (math.inf if error else 0.0)
    top, left = (max(0, length - 256) // 2 for length in truth.shape[:2])
    area = np.s_[top : top + 256, left : left + 256] if quick else np.s_[:, :]
    return Scores(psnr_of(error / truth.size), rse, _ssim(result[area], truth[area]))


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

    if min(truth.shape[:2]) < _SSIM_WINDOW:
        return math.nan
    total = 0.0
    border = _SSIM_WINDOW - 1
    for ours, true in _bands(result, truth, overlap=border):
        mean = structural_similarity(ours, true, data_range=1.0, channel_axis=2)
        total += float(mean) * (len(true) - border)
    return total / (len(truth) - border)


def _bands(result: Pixels, truth: Pixels, overlap: int) -> Iterator[tuple[Floats, Floats]]:
    rows = max(1, _BAND_PIXELS // truth.shape[1])
    for top in range(0, len(truth) - overlap, rows):
        band = slice(top, top + rows + overlap)
        ours, true = to_unit(result[band]), to_unit(truth[band])
        if truth.dtype.kind == "f":
            unknown = ~np.isfinite(true)
            ours[unknown] = true[unknown] = 0
        yield ours, true
