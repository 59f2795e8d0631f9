"""Supervised training of the tiled model's two networks on damaged crops of clean photographs."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.options import Options, option
from ctn_gui.io.weights import Weights
from ctn_gui.learning.batches import as_planes, stacked
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.soap import SoapTraining
from ctn_gui.solvers.tiled.examples import Example, with_holes, with_noise
from ctn_gui.solvers.tiled.network import LIGHT_BLOCKS, MAX_RANK, REACH
from ctn_gui.solvers.tiled.pair import NetworkPair
from ctn_gui.solvers.tiled.symmetries import reorient
from ctn_gui.tensor.pyramid import CELL, rough_fill

_VALIDATION_SIDE = 128
# Errors far below this one (40 dB) are invisible, so such crops count for less.
_ERROR_FLOOR = 1e-4
# One step in so many trains a lower rank, or the light pass, so that one file serves them all.
_LOW_RANK_STEPS, _LIGHT_STEPS = 16, 5
_PLAIN_STEP = 1  # neither of those

# Each crop's mean squared error where it was damaged, and the share that was.
Errors = tuple[Tensor, Tensor]


# The networks take their steps in these turns. A step for holes takes twice as long.
_TURNS = {"both": ("holes", "noise", "noise"), "holes": ("holes",), "noise": ("noise",)}
Turns = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TiledTrainingSettings(Options):
    """The options of `ctn pretrain` that only Tiled tCTN has."""

    networks: str = option(
        "both", "For Tiled tCTN: which of its two networks to train.", choices=tuple(_TURNS)
    )


class TiledTraining:
    """The pretraining of the tiled networks for holes and for noise, as a `Training`."""

    Settings: ClassVar[type[Options]] = TiledTrainingSettings
    smallest_side: ClassVar = SoapTraining.smallest_side
    loss_name: ClassVar = SoapTraining.loss_name
    usual_steps: ClassVar = 45_000

    def __init__(self, device: torch.device, settings: TiledTrainingSettings, seed: int) -> None:
        self._turns = _TURNS[settings.networks]
        self.make_example = partial(_example, self._turns)
        self.network = NetworkPair()
        self.network.denoising.lighten(LIGHT_BLOCKS)
        self._filling = _Filling(self.network.filling, device)
        self._denoising = _Denoising(self.network.denoising, device)
        self.optimizer_state = {
            f"{index}.{name}": each
            for index, part in enumerate((self._filling, self._denoising))
            for name, each in part.optimizer_state.items()
        }

    def start_from(self, weights: Weights) -> None:
        """Load earlier weights, and set what this training makes both networks able to do."""
        self.network.load(weights)
        for network in (self.network.filling, self.network.denoising):
            network.reach.fill_(REACH)
        self.network.denoising.lighten(LIGHT_BLOCKS)

    def batch_size(self, step: int) -> int:
        """Return the number of crops at this step, which is smaller for larger crops."""
        return _crops_at(self._turns, step)[1]

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return each crop's loss: the log of its error, so that the mean is a PSNR in effect."""
        part, own_step = self._turn(step)
        passes = part.errors(batch, own_step)
        # Few scored pixels make a noisy gradient, which would drown the other crops'.
        losses = [(error / _ERROR_FLOOR).log1p() * share**0.4 for error, share in passes]
        return losses[0].lerp(losses[-1], 0.7)

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """Return the mean squared errors on new crops, half with holes and half with noise."""
        holes = stacked([with_holes(photos, _VALIDATION_SIDE, rng) for rng in rngs[::2]])
        noise = stacked([with_noise(photos, _VALIDATION_SIDE, rng) for rng in rngs[1::2]])
        halves = (self._filling, holes), (self._denoising, noise)
        return torch.cat([part.errors(batch, _PLAIN_STEP)[-1][0] for part, batch in halves])

    def update(self, step: int, steps: int, scale: float = 1.0) -> None:
        """Apply the gradients of the network whose step this is."""
        part, own_step = self._turn(step)
        part.update(own_step, _steps_among(self._turns, part.name, steps), scale)

    def weights(self) -> dict[str, Tensor]:
        """Return the tensors to store, in half precision."""
        return {name: each.half() for name, each in self.network.state_dict().items()}

    def _turn(self, step: int) -> tuple["_Filling | _Denoising", int]:
        """Return the part that this step trains, and how many steps that part has had."""
        name, own_step = _turn_at(self._turns, step)
        return self._filling if name == "holes" else self._denoising, own_step


class _Part(SoapTraining):
    """The optimiser's settings for either network."""

    # Weights settle at a deviation of about √(rate / 2 decay). Much above 1 / √inputs, the deep
    # layers amplify so strongly that training silences them for good.
    peak_rate, decay = 1e-3, 0.3


class _Filling(_Part):
    """The training of the network for holes."""

    name = "holes"
    # Side and number of crops. The large ones teach wide holes, and life away from a border.
    crops = ((64, 14), (64, 14), (80, 10), (80, 10), (112, 5), (144, 3), (208, 2))

    def errors(self, batch: list[Tensor], step: int) -> list[Errors]:
        """Return the errors of a first pass, and of its mean with a turned and shifted second."""
        clean, _, missing, bands = as_planes(batch, self._device)
        bands, known, rank = bands[..., :1, :1], 1 - missing, _rank_at(step)
        draft = self.network(rough_fill(clean * known, known), known, bands, rank)
        first = _errors(draft, clean, missing)

        crops = _turned_part(torch.cat([clean, known, draft.detach()], dim=1), step)
        clean, known, draft = crops.chunk(3, dim=1)
        second = self.network(rough_fill(clean * known, known), known, bands, rank, draft)
        return [first, _errors((draft + second) / 2, clean, 1 - known)]


class _Denoising(_Part):
    """The training of the network for noise."""

    name = "noise"
    crops = ((64, 12), (96, 6), (128, 4))

    def errors(self, batch: list[Tensor], step: int) -> list[Errors]:
        """Return the errors of one pass, which is a light one at some steps."""
        clean, noisy, missing, bands = as_planes(batch, self._device)
        known, light = 1 - missing, step % _LIGHT_STEPS == 0
        rough = rough_fill(noisy * known, known)
        restored = self.network(rough, known, bands, _rank_at(step), light=light)
        return [_errors(restored, clean, torch.ones_like(clean))]


def _steps_among(turns: Turns, name: str, steps: int) -> int:
    """Return how many of the first `steps` steps of the whole training are the named network's."""
    rounds, rest = divmod(steps, len(turns))
    return rounds * turns.count(name) + turns[:rest].count(name)


def _turn_at(turns: Turns, step: int) -> tuple[str, int]:
    """Return the name of the network that a step trains, and how many steps that one has had."""
    name = turns[step % len(turns)]
    return name, _steps_among(turns, name, step)


def _crops_at(turns: Turns, step: int) -> tuple[int, int]:
    """Return the side and the number of the crops of one step of the whole training."""
    name, own_step = _turn_at(turns, step)
    crops = _Filling.crops if name == "holes" else _Denoising.crops
    return crops[own_step % len(crops)]


def _example(turns: Turns, photos: Photographs, step: int, rng: Rng) -> Example:
    """Return one crop with holes or with noise, for the network whose step it is."""
    make = with_holes if _turn_at(turns, step)[0] == "holes" else with_noise
    return make(photos, _crops_at(turns, step)[0], rng)


def _rank_at(step: int) -> int:
    """Return the rank to train at: the full one, but now and then a lower."""
    turn, since = divmod(step, _LOW_RANK_STEPS)
    return MAX_RANK if since else 1 + turn % (MAX_RANK - 1)


def _turned_part(planes: Tensor, seed: int) -> Tensor:
    """Return a flipped or rotated copy of some planes, cropped by one cell at a random place."""
    rng = np.random.default_rng(seed)
    top, left = rng.integers(1, CELL, size=2)
    return reorient(planes, int(rng.integers(1, 8)))[..., top : top - CELL, left : left - CELL]


def _errors(restored: Tensor, clean: Tensor, scored: Tensor) -> Errors:
    """Return each crop's mean squared error on its `scored` values, and their share of it."""
    share = scored.mean((1, 2, 3)).clamp(min=1e-4)
    return ((restored - clean).square() * scored).mean((1, 2, 3)) / share, share
