"""Simulated JPEG files for training. Pictures are square, H × W × C, from 0 to 1."""

import io

import numpy as np
from PIL import Image

from ctn_gui.core.data.pixels import Floats, from_unit, to_unit
from ctn_gui.learning.filters import resized
from ctn_gui.learning.photographs import Rng

# Pillow's numbers for 4:4:4, 4:2:2 and 4:2:0, as often as files have them.
_SUBSAMPLINGS = (0, 0, 1, 2, 2, 2, 2, 2)
_MACROBLOCK = 16
WORST_QUALITY = 5
# The estimator learns that files up to the first quality need repair, and those from the second
# on do not.
BEST_DAMAGED_QUALITY, WORST_CLEAN_QUALITY = 82, 87


def stored(picture: Floats, rng: Rng, jpeg: float, worst: int = 65) -> Floats:
    """Round a picture to 8 bits and, with the chance `jpeg`, compress it at `worst` or better."""
    if rng.random() < jpeg:
        return through_jpeg(picture, int(rng.integers(worst, 99)), rng)
    return to_unit(from_unit(picture, np.uint8))


def web_copy(clean: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Return a picture without and with heavy compression. Some are resized, or saved twice."""
    side, history = len(clean), rng.random()
    if history < 0.65:
        return clean, through_jpeg(clean, _low_quality(rng), rng)
    if history < 0.8:
        qualities = rng.permutation([_low_quality(rng), int(rng.integers(40, 96))]).tolist()
        return clean, through_jpeg(through_jpeg(clean, qualities[0], rng), qualities[1], rng)
    first_side = round(side * np.exp(rng.uniform(np.log(0.5), np.log(1.5))))
    margin = max(0, first_side - side)
    first = np.pad(clean, ((0, margin), (0, margin), (0, 0)), "reflect")[:first_side, :first_side]
    both = np.concatenate([first, through_jpeg(first, min(70, _low_quality(rng)), rng)], axis=2)
    clean, compressed = np.split(resized(both, side, rng), 2, axis=2)
    return clean, stored(compressed, rng, jpeg=0.6, worst=50)


def through_jpeg(picture: Floats, quality: int, rng: Rng) -> Floats:
    """Compress and decode a picture. Half of the time its blocks are shifted, as after a crop."""
    top, left = rng.integers(_MACROBLOCK, size=2) if rng.random() < 0.5 else (0, 0)
    padded = np.pad(from_unit(picture, np.uint8), ((top, 0), (left, 0), (0, 0)), "reflect")
    file, subsampling = io.BytesIO(), _SUBSAMPLINGS[rng.integers(len(_SUBSAMPLINGS))]
    Image.fromarray(padded.squeeze()).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return to_unit(np.asarray(Image.open(file)).reshape(padded.shape)[top:, left:])


def _low_quality(rng: Rng) -> int:
    """Draw a quality. The low ones come more often, since they differ most from each other."""
    return round(WORST_QUALITY + (BEST_DAMAGED_QUALITY - WORST_QUALITY) * rng.random() ** 1.6)
