"""Training the noise estimator, on noisy pictures and on clean ones that are easy to mistake."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.damage.noise_level import measure_bands
from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.options import Options
from ctn_gui.detectors.noise_network import BLOCK, FLOOR, NoiseNetwork
from ctn_gui.learning import camera, compression, prints, scenery
from ctn_gui.learning.batches import as_planes, stacked
from ctn_gui.learning.filters import sharpened
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.soap import SoapTraining

_SIDE = 4 * BLOCK


class NoiseTraining(SoapTraining):
    """The noise estimator's pretraining, as a `Training`."""

    usual_steps: ClassVar = 9000
    peak_rate, decay = 2e-3, 0.05

    def __init__(self, device: torch.device, settings: Options, seed: int) -> None:
        super().__init__(NoiseNetwork(), device)

    def batch_size(self, step: int) -> int:
        """Return the number of pictures in every batch."""
        return 8

    @staticmethod
    def make_example(photos: Photographs, step: int, rng: Rng) -> tuple[Floats, Floats]:
        """Return a picture of 4 × 4 blocks, and its bands in each cell."""
        picture, bands = _damaged(_scene(photos.shrunk, rng), photos.shrunk, rng)
        return np.broadcast_to(picture, (_SIDE, _SIDE, 3)), bands

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return each picture's absolute error in log bands.

        An absolute error makes the network call a picture clean if that is more likely than not.
        """
        found, true = self._estimates(batch)
        return (found - (true + FLOOR).log()).abs().mean((1, 2))

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """Return the mean squared error of the bands, on one new picture for each generator."""
        found, true = self._estimates(stacked([self.make_example(photos, 0, rng) for rng in rngs]))
        return (found.exp() - FLOOR - true).square().mean((1, 2))

    def _estimates(self, batch: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the network's log bands for each block of a batch, and the true bands."""
        pictures, bands = as_planes(batch, self._device)
        blocks = pictures.unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK).flatten(2, 3)
        true = torch.nn.functional.avg_pool2d(bands.square(), 2).sqrt().flatten(2).mT
        return self.network(blocks.transpose(1, 2)), true


def _scene(photos: Photographs, rng: Rng) -> Floats:
    """Return a clean crop, in colour or grey."""
    if rng.random() < 0.35:
        clean = photos.mosaic(_SIDE, 2 * BLOCK, rng)
    elif rng.random() < 0.5:
        clean = photos.lively_crop(_SIDE, rng)
    else:  # texture all over, with no flat place to tell by
        clean = np.tile(photos.lively_crop(2 * BLOCK, rng, tries=12), (2, 2, 1))
    if rng.random() < 0.03:
        clean = scenery.with_stars(clean, rng)
    elif rng.random() < 0.1:
        clean = scenery.with_objects(clean, photos, rng)
    return clean.mean(axis=2, keepdims=True) if rng.random() < 0.25 else clean


def _damaged(clean: Floats, photos: Photographs, rng: Rng) -> tuple[Floats, Floats]:
    """Return the crop with one kind of noise, or with none, and its bands in each cell."""
    kinds = {"clean": 0.32, "white": 0.13, "camera": 0.25, "jpeg": 0.2, "print": 0.1}
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    if rng.random() < (0.45 if kind == "clean" else 0.15):
        clean = sharpened(clean, rng)
    elif kind == "camera" or rng.random() < 0.3:
        clean = camera.at_full_size(clean, photos, rng)
    if kind == "white":
        flat = rng.random() < 0.1  # as a detector's faint background is, once it is stretched
        return camera.white_noise((clean / 20 + 0.5).astype(np.float32) if flat else clean, rng)
    if kind != "print" and rng.random() < 0.08:  # or a tint alone would count as grain
        clean = prints.old_print(clean, rng)
    if kind == "clean":
        picture = compression.stored(clean, rng, jpeg=0.25, worst=compression.WORST_CLEAN_QUALITY)
        return picture, np.zeros((8, 8, 6), np.float32)
    if kind == "camera":
        _, picture = camera.noisy_shot(clean, rng)
    else:
        simulate = compression.web_copy if kind == "jpeg" else prints.grainy_print
        clean, picture = simulate(clean, rng)
    errors = np.broadcast_to(picture - clean, (_SIDE, _SIDE, 3))
    return picture, camera.smoothed(measure_bands(errors), 1.5)
