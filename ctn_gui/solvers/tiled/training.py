"""Supervised training of the tiled model on damaged crops of clean photographs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.options import Value
from ctn_gui.core.pixels import Floats
from ctn_gui.solvers.tiled.degrade import degrade
from ctn_gui.solvers.tiled.network import MAX_RANK, TiledNetwork
from ctn_gui.solvers.tiled.soap import Soap
from ctn_gui.solvers.training import Photographs
from ctn_gui.storage.weights import Weights
from ctn_gui.tensor.pyramid import rough_fill

# Side and number of crops. The large ones teach wide holes, and life away from a border.
_CROPS = ((48, 18), (64, 12), (64, 12), (96, 6), (96, 6), (128, 4), (192, 2))
_VALIDATION_SIDE = 128
# Weights settle at a deviation of about √(rate / 2 decay). Much above 1 / √inputs, the deep layers
# amplify so strongly that training silences them for good.
_PEAK_RATE, _DECAY = 1e-3, 0.3
_WARM_UP_STEPS = 100
# Errors far below this one (40 dB) are invisible, so such crops count for less.
_ERROR_FLOOR = 1e-4


class TiledTraining:
    smallest_side: ClassVar = 208
    usual_steps: ClassVar = 27_000
    loss_name: ClassVar = "loss"

    def __init__(self, device: torch.device, settings: Mapping[str, Value]) -> None:
        self.device = device
        self.network = TiledNetwork().to(device)
        self._optimizer = Soap(self.network.parameters())
        self.optimizer_state = self._optimizer.state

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
        examples = [degrade(_lively_crop(photos, side, rng), rng) for rng in rngs]
        clean, noisy, missing, bands = (
            torch.tensor(np.stack([getattr(example, part) for example in examples]))
            .to(self.device, torch.float32)
            .permute(0, 3, 1, 2)
            for part in ("clean", "noisy", "missing", "bands")
        )
        known = 1 - missing
        restored = self.network(rough_fill(noisy * known, known), known, bands, rank)
        scored = torch.where(bands.any((1, 2, 3), keepdim=True), 1, missing)
        share = scored.mean((1, 2, 3)).clamp(min=1e-4)
        return ((restored - clean).square() * scored).mean((1, 2, 3)) / share, share

    def update(self, step: int, steps: int, scale: float = 1.0) -> None:
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 3.0)
        rate = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.8)
        self._optimizer.step(step, _PEAK_RATE * scale * rate, _DECAY)

    def weights(self) -> dict[str, Tensor]:
        return {name: each.half() for name, each in self.network.state_dict().items()}


def _lively_crop(photos: Photographs, side: int, rng: np.random.Generator) -> Floats:
    """Favour detail over empty sky, and vary direction, colour and exposure."""
    crops = [photos.crop(side, rng) for _ in range(2 if rng.random() < 0.7 else 1)]
    crop = max(crops, key=lambda crop: float(np.abs(np.diff(crop[::4], axis=1)).mean()))
    crop = np.rot90(crop, int(rng.integers(4)))
    if rng.random() < 0.25:
        crop = crop[..., rng.permutation(3)]
    if rng.random() < 0.3:
        grey = crop.mean(axis=2, keepdims=True)
        crop = grey + (crop - grey) * np.float32(rng.uniform(0.3, 1.1))
    if rng.random() < 0.3:
        crop = crop * np.float32(rng.uniform(0.6, 1.4))
    return crop.clip(0, 1)
