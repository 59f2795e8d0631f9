"""Training the noise estimator, on noisy pictures and on clean ones that are easy to mistake."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.noise_level import bands_of
from ctn_gui.core.options import Value
from ctn_gui.core.pixels import Floats
from ctn_gui.detectors.noise_network import BLOCK, FLOOR, NoiseNetwork
from ctn_gui.learning import camera
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.soap import SoapTraining

_SIDE = 4 * BLOCK


class NoiseTraining(SoapTraining):
    usual_steps: ClassVar = 9000
    peak_rate, decay = 2e-3, 0.05

    def __init__(self, device: torch.device, settings: Mapping[str, Value]) -> None:
        super().__init__(NoiseNetwork(), device)

    def batch_size(self, step: int) -> int:
        return 8

    def losses(self, photos: Photographs, step: int, rngs: list[Rng]) -> Tensor:
        """The absolute error, so that a picture that is more likely clean is called clean."""
        found, true = self._estimates(photos, rngs)
        return (found - (true + FLOOR).log()).abs().mean((1, 2))

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        found, true = self._estimates(photos, rngs)
        return (found.exp() - FLOOR - true).square().mean((1, 2))

    def _estimates(self, photos: Photographs, rngs: list[Rng]) -> tuple[Tensor, Tensor]:
        pictures, bands = self.batch([_example(photos.shrunk, rng) for rng in rngs])
        blocks = pictures.unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK).flatten(2, 3)
        true = torch.nn.functional.avg_pool2d(bands.square(), 2).sqrt().flatten(2).mT
        return self.network(blocks.transpose(1, 2)), true


def _example(photos: Photographs, rng: Rng) -> tuple[Floats, Floats]:
    """A picture of 4 × 4 blocks, and its bands in each cell."""
    if rng.random() < 0.35:
        clean = photos.mosaic(_SIDE, 2 * BLOCK, rng)
    elif rng.random() < 0.5:
        clean = photos.lively_crop(_SIDE, rng)
    else:  # texture all over, with no flat place to tell by
        clean = np.tile(photos.lively_crop(2 * BLOCK, rng, tries=12), (2, 2, 1))
    if rng.random() < 0.3:
        clean = clean.mean(axis=2, keepdims=True)
    kind = rng.choice(["clean", "white", "camera"], p=[0.33, 0.17, 0.5])
    if rng.random() < (0.55 if kind == "clean" else 0.15):
        clean = camera.sharpened(clean, rng)
    elif kind == "camera" or rng.random() < 0.35:
        clean = camera.at_full_size(clean, rng)
    if kind == "white":
        flat = rng.random() < 0.1  # as a detector's faint background is, once it is stretched
        clean = (clean / 20 + 0.5).astype(np.float32) if flat else clean
        picture, bands = camera.white_noise(clean, rng)
    elif kind == "camera":
        picture = camera.noisy_shot(clean, rng)
        bands = camera.smoothed(bands_of(np.broadcast_to(picture - clean, (_SIDE, _SIDE, 3))), 1.5)
    else:
        picture, bands = (
            camera.stored(clean, rng, jpeg=0.25, worst=87),
            np.zeros((8, 8, 6), np.float32),
        )
    return np.broadcast_to(picture, (_SIDE, _SIDE, 3)), bands
