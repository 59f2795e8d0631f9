"""The explicit choice to work at the paper's size."""

import numpy as np
from PIL import Image

from ctn_gui.core.folding import SIDE
from ctn_gui.core.pixels import Floats, Missing, Pixels, all_missing, from_unit, to_unit


def to_paper_size(pixels: Pixels, missing: Missing | None = None) -> tuple[Pixels, Missing | None]:
    return resized(pixels, missing, SIDE)


def resized(pixels: Pixels, missing: Missing | None, side: int) -> tuple[Pixels, Missing | None]:
    """The picture and its mask as squares of this side. No missing value reaches the result.

    A new pixel is missing where the old pixel at its centre was, which keeps the missing rate.
    """
    values, missing = to_unit(pixels), all_missing(pixels, missing)
    if missing is None:
        return from_unit(_resampled(values, side, Image.Resampling.BICUBIC), pixels.dtype), None
    np.copyto(values, 0, where=missing)
    known = (~missing).astype(np.float32)
    # Unlike bicubic, this filter has no negative weights to cancel a few known pixels out.
    sums, weights = (_resampled(part, side, Image.Resampling.BILINEAR) for part in (values, known))
    holes = _resampled(known, side, Image.Resampling.NEAREST) == 0
    means = np.where(holes, 0, sums / np.maximum(weights, 1e-20))
    return from_unit(means, pixels.dtype), holes


def _resampled(planes: Floats, side: int, method: Image.Resampling) -> Floats:
    images = (Image.fromarray(np.ascontiguousarray(plane)) for plane in planes.transpose(2, 0, 1))
    return np.stack([np.asarray(image.resize((side, side), method)) for image in images], axis=2)
