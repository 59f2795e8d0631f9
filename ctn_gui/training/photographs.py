"""Training photographs, kept in memory at several scales and cut into random crops."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.errors import InputError
from ctn_gui.core.pixels import Floats, Pixels, from_unit, to_unit

_SCALE_STEP = 0.7
_LONGEST_SIDE = 2048


class Photographs:
    """Shrinking hides a file's JPEG blocks and noise, and packs more detail into a crop."""

    def __init__(self, pictures: Iterable[Pixels], smallest_side: int, pixels_each: int) -> None:
        self._scales = [_scales(picture, smallest_side, pixels_each) for picture in pictures]
        if not self._scales:
            raise InputError("There are no pictures to train on.")

    def split(self, every: int) -> tuple[Self, Self | None]:
        """All but every so-manyth photograph, and those, if there are any."""
        most, few = copy(self), copy(self)
        most._scales = [each for place, each in enumerate(self._scales, 1) if place % every]
        few._scales = self._scales[every - 1 :: every]
        return most, few if few._scales else None

    @cached_property
    def _chances(self) -> NDArray[np.float64]:
        # A large photograph holds more different crops than a small one.
        weights = np.array([scales[0].size for scales in self._scales]) ** 0.8
        return weights / weights.sum()

    def crop(self, side: int, rng: np.random.Generator, smallest_scales: int = 99) -> Floats:
        """A side × side × 3 crop from one of a photograph's `smallest_scales` last scales."""
        scales = self._scales[rng.choice(len(self._scales), p=self._chances)][-smallest_scales:]
        picture = scales[rng.integers(len(scales))]
        top, left = (rng.integers(length - side + 1) for length in picture.shape[:2])
        crop = to_unit(picture[top : top + side, left : left + side])
        return crop[:, ::-1] if rng.random() < 0.5 else crop


def _scales(pixels: Pixels, smallest_side: int, most_pixels: int) -> list[Pixels]:
    if pixels.dtype != np.uint8:
        pixels = from_unit(np.nan_to_num(to_unit(pixels)), np.uint8)
    image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]).convert("RGB")
    least = smallest_side / min(image.size)
    scale = min(1, _LONGEST_SIDE / max(image.size), (most_pixels * 3 / pixels.size) ** 0.5)
    factors = [max(scale, least)]
    while factors[-1] * _SCALE_STEP >= least:
        factors.append(factors[-1] * _SCALE_STEP)
    sizes = ((round(image.width * factor), round(image.height * factor)) for factor in factors)
    return [np.asarray(image.resize(size, Image.Resampling.LANCZOS)) for size in sizes]
