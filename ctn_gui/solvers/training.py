"""What a method gives to be pretrained, and the photographs that it is trained on."""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.pixels import Floats, Pixels, from_unit, to_unit
from ctn_gui.storage.weights import Weights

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


class Training(Protocol):
    """One method's network, loss and optimiser."""

    smallest_side: ClassVar[int]  # of a photograph
    usual_steps: ClassVar[int]
    loss_name: ClassVar[str]

    def __init__(self, device: torch.device, settings: Mapping[str, Value]) -> None: ...

    @property
    def network(self) -> nn.Module: ...

    @property
    def optimizer_state(self) -> dict[str, Tensor]: ...

    def start_from(self, weights: Weights) -> None: ...

    def batch_size(self, step: int) -> int: ...

    def losses(self, photos: Photographs, step: int, rngs: list[np.random.Generator]) -> Tensor: ...

    def validation_errors(self, photos: Photographs, rngs: list[np.random.Generator]) -> Tensor:
        """A mean squared error for each generator's crop."""

    def update(self, step: int, steps: int, scale: float) -> None: ...

    def weights(self) -> dict[str, Tensor]: ...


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
