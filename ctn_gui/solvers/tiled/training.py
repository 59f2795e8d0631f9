"""Supervised training of the tiled model on damaged crops of clean photographs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.options import Value
from ctn_gui.learning.photographs import Photographs
from ctn_gui.learning.soap import SoapTraining
from ctn_gui.solvers.tiled.degrade import degrade
from ctn_gui.solvers.tiled.network import MAX_RANK, TiledNetwork
from ctn_gui.storage.weights import Weights
from ctn_gui.tensor.pyramid import rough_fill

# Side and number of crops. The large ones teach wide holes, and life away from a border.
_CROPS = ((48, 18), (64, 12), (64, 12), (96, 6), (96, 6), (128, 4), (192, 2))
_VALIDATION_SIDE = 128
# Errors far below this one (40 dB) are invisible, so such crops count for less.
_ERROR_FLOOR = 1e-4


class TiledTraining(SoapTraining):
    usual_steps: ClassVar = 27_000
    # Weights settle at a deviation of about √(rate / 2 decay). Much above 1 / √inputs, the deep
    # layers amplify so strongly that training silences them for good.
    peak_rate, decay = 1e-3, 0.3
    network: TiledNetwork

    def __init__(self, device: torch.device, settings: Mapping[str, Value]) -> None:
        super().__init__(TiledNetwork(), device)

    def batch_size(self, step: int) -> int:
        return _CROPS[step % len(_CROPS)][1]

    def start_from(self, weights: Weights) -> None:
        replace(weights, tensors=self.network.completed(weights.tensors)).load_into(self.network)
        self.network.widen_reach()

    def losses(self, photos: Photographs, step: int, rngs: list[np.random.Generator]) -> Tensor:
        """One loss for each generator's crop: the log of its error, so a mean PSNR in effect."""
        # One step in eleven trains a lower rank, so that one file serves them all.
        rank = MAX_RANK if step % 11 else 1 + step // 11 % (MAX_RANK - 1)
        error, share = self._errors(photos, _CROPS[step % len(_CROPS)][0], rank, rngs)
        # Few scored pixels make a noisy gradient, which would drown the other crops'.
        return (error / _ERROR_FLOOR).log1p() * share**0.4

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[np.random.Generator]) -> Tensor:
        return self._errors(photos, _VALIDATION_SIDE, MAX_RANK, rngs)[0]

    def _errors(
        self, photos: Photographs, side: int, rank: int, rngs: list[np.random.Generator]
    ) -> tuple[Tensor, Tensor]:
        """Each crop's mean squared error where it was damaged, and the share that was."""
        examples = [degrade(photos.lively_crop(side, rng), rng) for rng in rngs]
        clean, noisy, missing, bands = self.batch(examples)
        known = 1 - missing
        restored = self.network(rough_fill(noisy * known, known), known, bands, rank)
        scored = torch.where(bands.any((1, 2, 3), keepdim=True), 1, missing)
        share = scored.mean((1, 2, 3)).clamp(min=1e-4)
        return ((restored - clean).square() * scored).mean((1, 2, 3)) / share, share
