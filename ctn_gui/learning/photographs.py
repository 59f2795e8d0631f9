"""Training photographs, kept in memory at several scales and cut into random crops."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.data.pixels import Floats, Pixels, from_unit, to_unit
from ctn_gui.core.errors import InputError

Rng = np.random.Generator
_SCALE_STEP = 0.7
_LONGEST_SIDE = 2048


class Photographs:
    """A set of photographs, each at several scales, from which random crops are cut.

    Shrinking hides a file's JPEG blocks and noise, and packs more detail into a crop.
    """

    def __init__(self, pictures: Iterable[Pixels], smallest_side: int, pixels_each: int) -> None:
        self._scales = [_scales(picture, smallest_side, pixels_each) for picture in pictures]
        if not self._scales:
            raise InputError("There are no pictures to train on.")

    def split(self, every: int) -> tuple[Self, Self | None]:
        """Return all but every so-manyth photograph as one set, and those as another or None."""
        most, few = copy(self), copy(self)
        most._scales = [each for place, each in enumerate(self._scales, 1) if place % every]
        few._scales = self._scales[every - 1 :: every]
        return most, few if few._scales else None

    @cached_property
    def shrunk(self) -> "Photographs":
        """The same set without the photographs' own sizes, which hold their cameras' noise."""
        others = Photographs.__new__(Photographs)
        others._scales = [scales[1:] for scales in self._scales if scales[1:]] or self._scales
        return others

    @cached_property
    def _sizes(self) -> NDArray[np.int64]:
        """A table of sizes. Row k has each photograph's largest among its last k + 1 scales."""
        counts = range(1, max(map(len, self._scales)) + 1)
        return np.array([[each[-count:][0].size for each in self._scales] for count in counts])

    def crop(self, side: int, rng: Rng, smallest_scales: int = 99) -> Floats:
        """Return a side × side × 3 crop from a photograph's `smallest_scales` last scales."""
        crop = _random_square(self._random_picture(rng, smallest_scales), side, rng)
        return crop[:, ::-1] if rng.random() < 0.5 else crop

    def lively_crop(self, side: int, rng: Rng, tries: int = 2, smallest_scales: int = 99) -> Floats:
        """Return the most detailed of a few crops, with a random direction, colour and exposure."""
        count = tries if rng.random() < 0.7 else 1
        crops = [self.crop(side, rng, smallest_scales) for _ in range(count)]
        crop = max(crops, key=lambda crop: float(np.abs(np.diff(crop[::4], axis=1)).mean()))
        return _augmented(crop, rng)

    def mosaic(self, side: int, part: int, rng: Rng) -> Floats:
        """Return a crop that is put together from squares of side `part` of one photograph."""
        picture, count = self._random_picture(rng), side // part
        rows = (
            np.hstack([_random_square(picture, part, rng) for _ in range(count)])
            for _ in range(count)
        )
        return _augmented(np.vstack(list(rows)), rng)

    def _random_picture(self, rng: Rng, smallest_scales: int = 99) -> Pixels:
        """Return one scale of a random photograph. Larger photographs are drawn more often."""
        # A large photograph holds more different crops than a small one.
        sizes = self._sizes[:smallest_scales][-1]
        scales = self._scales[rng.choice(len(sizes), p=sizes / sizes.sum())][-smallest_scales:]
        return scales[rng.integers(len(scales))]


def _random_square(picture: Pixels, side: int, rng: Rng) -> Floats:
    """Return a random square of a picture, as floats from 0 to 1."""
    top, left = (rng.integers(length - side + 1) for length in picture.shape[:2])
    return to_unit(picture[top : top + side, left : left + side])


def _augmented(crop: Floats, rng: Rng) -> Floats:
    """Rotate a crop at random, and now and then change its colours or its exposure."""
    crop = np.rot90(crop, int(rng.integers(4)))
    if rng.random() < 0.25:
        crop = crop[..., rng.permutation(3)]
    if rng.random() < 0.3:
        grey = crop.mean(axis=2, keepdims=True)
        crop = grey + (crop - grey) * np.float32(rng.uniform(0.3, 1.1))
    if rng.random() < 0.3:
        crop = crop * np.float32(rng.uniform(0.6, 1.4))
    return crop.clip(0, 1)


def _scales(pixels: Pixels, smallest_side: int, most_pixels: int) -> list[Pixels]:
    """Return a picture in 8-bit colour at falling sizes, from `most_pixels` to `smallest_side`."""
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
