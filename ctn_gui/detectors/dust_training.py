"""Training the dust finder, on clean photographs with simulated wear and without."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Options, option
from ctn_gui.detectors.dust_network import DustNetwork, with_context_blocks
from ctn_gui.detectors.synthetic_damage import Outlines, Scan, worn
from ctn_gui.io.weights import Weights
from ctn_gui.learning.batches import as_planes, stacked
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.scenery import dust_lookalikes
from ctn_gui.learning.soap import SoapTraining

_SIDE = 96
# A change above the first is damage, and one below the second is none. In between either will do.
_PLAIN, _INVISIBLE = 0.04, 0.008
# Within this many pixels of plain damage, a fainter change is its halo, and would leave a stain.
_HALO_REACH = 3
# Plain damage costs more to miss, and a false mark costs more where its repair would erase detail.
_WEIGHT_OF_CHANGE, _WEIGHT_OF_DETAIL = 8.0, 20.0


@dataclass(frozen=True, kw_only=True)
class DustTrainingSettings(Options):
    """The options of `ctn pretrain` that only the dust finder has."""

    outlines: str = option(
        "", "For the dust finder: a folder of masks of real dust and hair.", is_file=True
    )


class DustTraining(SoapTraining):
    """The dust finder's pretraining, as a `Training`."""

    Settings: ClassVar[type[Options]] = DustTrainingSettings
    usual_steps: ClassVar = 12_000
    peak_rate, decay = 1.5e-3, 0.1

    def __init__(self, device: torch.device, settings: DustTrainingSettings, seed: int) -> None:
        if not settings.outlines:
            raise InputError("The dust finder needs Outlines: a folder of masks of real dust.")
        super().__init__(DustNetwork(), device)
        self.make_example = partial(_example, Outlines(Path(settings.outlines)))

    def start_from(self, weights: Weights) -> None:
        """Load earlier weights, which may lack the context blocks."""
        with_context_blocks(weights, self.network).load_into(self.network)

    def batch_size(self, step: int) -> int:
        """Return the number of crops in every batch."""
        return 6

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return each crop's cross-entropy, weighted by what each mistake would cost."""
        pictures, change, detail = as_planes(batch, self._device)
        near = F.max_pool2d(change, 2 * _HALO_REACH + 1, 1, _HALO_REACH) > 1.5 * _PLAIN
        damaged = (change > _PLAIN) | (near & (change > 1.5 * _INVISIBLE + 0.7 * detail))
        weights = damaged * (1 + _WEIGHT_OF_CHANGE * change)
        weights += (change < _INVISIBLE) * (1 + _WEIGHT_OF_DETAIL * detail)
        logits = self.network(pictures)
        entropy = F.binary_cross_entropy_with_logits(logits, damaged.float(), reduction="none")
        return 20 * (entropy * weights).mean((1, 2, 3))

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """Return each new crop's squared error: missed damage, and a repair's where marked."""
        batch = stacked([self.make_example(photos, 0, rng) for rng in rngs])
        pictures, change, _ = as_planes(batch, self._device)
        return torch.where(self.network(pictures) > 0, 0.05, change).square().sum(1).mean((1, 2))


def _example(outlines: Outlines, photos: Photographs, step: int, rng: Rng) -> Scan:
    """Return one simulated scan, with the change that its damage made."""
    return worn(dust_lookalikes(photos, _SIDE, rng), outlines, rng)
