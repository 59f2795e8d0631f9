"""Training the dust finder, on clean photographs with simulated wear and without."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.detectors.dust_network import DustNetwork
from ctn_gui.detectors.scenery import scene
from ctn_gui.detectors.wear import Outlines, worn
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.soap import SoapTraining

_SIDE = 80
# A change above the first is damage, and one below the second is none. In between either will do.
_PLAIN, _INVISIBLE = 0.04, 0.01
_WEIGHT_OF_CHANGE = 5.0


class DustTraining(SoapTraining):
    usual_steps: ClassVar = 12_000
    peak_rate, decay = 1.5e-3, 0.1

    def __init__(self, device: torch.device, settings: Mapping[str, Value]) -> None:
        if not settings["outlines"]:
            raise InputError("The dust finder needs Outlines: a folder of masks of real dust.")
        super().__init__(DustNetwork(), device)
        self._outlines = Outlines(Path(str(settings["outlines"])))

    def batch_size(self, step: int) -> int:
        return 8

    def losses(self, photos: Photographs, step: int, rngs: list[Rng]) -> Tensor:
        logits, change = self._judged(photos, rngs)
        damaged = change > _PLAIN
        # The plainer the damage, the more it costs to miss.
        weights = damaged * (1 + _WEIGHT_OF_CHANGE * change) + (change < _INVISIBLE)
        entropy = F.binary_cross_entropy_with_logits(logits, damaged.float(), reduction="none")
        return 20 * (entropy * weights).mean((1, 2, 3))

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """The damage that is missed, with a typical repair's error wherever a pixel is marked."""
        logits, change = self._judged(photos, rngs)
        return torch.where(logits > 0, 0.05, change.clamp(min=0)).square().sum(1).mean((1, 2))

    def _judged(self, photos: Photographs, rngs: list[Rng]) -> tuple[Tensor, Tensor]:
        """The logits, and how much lighter and how much darker damage has made each pixel."""
        examples = [worn(scene(photos, _SIDE, rng), self._outlines, rng) for rng in rngs]
        pictures, change = self.batch(examples)
        return self.network(pictures), torch.cat([change, -change], dim=1)
