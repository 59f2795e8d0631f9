"""Patch CTN's pretraining: its networks learn to restore patches of damaged photographs."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.damage import masks
from ctn_gui.core.damage.noise_level import LEVELS, Noise, sigmas_of, white_bands
from ctn_gui.core.data.pixels import Floats, Missing, Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Options, option
from ctn_gui.io.weights import Weights
from ctn_gui.learning.batches import stacked
from ctn_gui.learning.filters import log_uniform
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.soap import SoapTraining
from ctn_gui.solvers.patches.examples import noise_field
from ctn_gui.solvers.patches.networks import PatchNetworks
from ctn_gui.solvers.patches.options import MAX_RANK, patch_size_option, width_option
from ctn_gui.solvers.patches.patches import (
    MARGIN,
    in_opponent_colours,
    restored_patches,
    without_margin,
)
from ctn_gui.solvers.patches.picture import ROUNDS, Picture, extra_noise_after
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.work import completed

# The crops in a batch, and the patches across each.
_NOISY_CROPS, _NOISY_PATCHES, _HOLED_CROPS, _HOLED_PATCHES = 12, 8, 2, 16
# Errors far below this one (40 dB) are invisible, so such crops count for less.
_ERROR_FLOOR = 1e-4
_GREY_SHARE, _SMEARED_SHARE, _NOISY_HOLES_SHARE = 0.12, 0.12, 0.2
_SIGMAS = 6 / 255, 70 / 255


@dataclass(frozen=True, kw_only=True)
class PatchTrainingSettings(Options):
    """The options of `ctn pretrain` that only Patch CTN has."""

    patch_size: int = patch_size_option()
    patch_rank: int = option(
        4, "For Patch CTN: the rank of each patch's ring.", low=1, high=MAX_RANK, advanced=False
    )
    width: int = width_option(32)


class _Noisy(NamedTuple):
    """One clean crop, with noise to add to it."""

    clean: Floats  # H × W × 3
    noise: Floats  # 3 × H × W, in opponent colours
    level: Floats  # the noise's deviation


class _Holed(NamedTuple):
    """One clean crop, its damaged copy, and how many passes go before the one to train."""

    clean: Floats  # H × W × 3
    given: Floats  # H × W × 3, with 0 where missing
    missing: Missing  # H × W × 3
    bands: Floats  # 6; zero without noise
    passes: Pixels


class PatchTraining(SoapTraining):
    """The pretraining of Patch CTN's networks, as a `Training`.

    Steps on noise and on holes take turns. For holes, the networks first take some passes as in a
    run, so that they learn from their own errors.
    """

    Settings: ClassVar[type[Options]] = PatchTrainingSettings
    usual_steps: ClassVar = 20_000
    peak_rate, decay = 3e-3, 0.05

    def __init__(self, device: torch.device, settings: PatchTrainingSettings, seed: int) -> None:
        self._networks = PatchNetworks(
            settings.patch_size, 3, settings.patch_rank, settings.width, seed
        )
        super().__init__(self._networks, device)
        self.make_example = partial(_example, settings.patch_size)

    def start_from(self, weights: Weights) -> None:
        """Load earlier weights, or raise an InputError if their sizes are not those asked for."""
        earlier = PatchNetworks.from_weights(weights, 3)
        if earlier.sizes != self._networks.sizes:
            raise InputError(f"Those weights have {earlier.sizes}; give the same to go on.")
        super().start_from(weights)

    def batch_size(self, step: int) -> int:
        """Return the number of crops at this step. Those with holes are larger, and fewer."""
        return _HOLED_CROPS if step % 2 else _NOISY_CROPS

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return each crop's loss: the log of its error, so that the mean is a PSNR in effect."""
        return (self._errors(batch, step) + _ERROR_FLOOR).log()

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """Return the mean squared errors of the patches of new crops, half of them with holes."""
        batches = (
            stacked([self.make_example(photos, step, rng) for rng in rngs[step::2]])
            for step in (0, 1)
        )
        return torch.cat([self._errors(batch, step) for step, batch in enumerate(batches)])

    def _errors(self, batch: list[Tensor], step: int) -> Tensor:
        """Cut each crop into patches, restore them, and return each crop's mean squared error."""
        crops, *others = (each.to(self._device) for each in batch)
        planes, size = in_opponent_colours(crops), self._networks.size
        if step % 2:
            filled, levels = map(torch.stack, zip(*map(self._after_passes, *others), strict=True))
            damaged = in_opponent_colours(filled)
        else:
            damaged, levels = planes + others[0], others[1]
        side = size + 2 * MARGIN
        clean, contexts = (
            each.unfold(2, side, size).unfold(3, side, size).movedim(1, 3).flatten(0, 2)
            for each in (planes, damaged)
        )
        levels = levels.repeat_interleave(len(contexts) // len(crops))
        restored = restored_patches(self._networks.cores, contexts, levels)
        return (restored - without_margin(clean)).square().reshape(len(crops), -1).mean(1)

    def _after_passes(
        self, given: Tensor, missing: Tensor, bands: Tensor, passes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Take so many passes over one crop. Return what the next reads, and its noise level."""
        noise = Noise(bands.cpu().numpy(), may_be_clipped=False) if bands.any() else None
        observed = ~missing[..., :1] if missing.equal(missing.roll(1, 2)) else ~missing
        problem = Problem(data=given[None], observed=observed[None], noise=noise)
        picture, size = Picture(problem, hold_out=0, seed=0, previewed=0), self._networks.size
        completed(picture.fill_roughly())
        for number in range(int(passes)):
            completed(picture.run_pass(self._networks.cores, number, size, size))
        return picture.filled, picture.typical_level(extra_noise_after(int(passes)))


def _example(size: int, photos: Photographs, step: int, rng: Rng) -> _Noisy | _Holed:
    """Return a crop for patches of this size: with noise at even steps, and holes at odd ones."""
    across = _HOLED_PATCHES if step % 2 else _NOISY_PATCHES
    clean, channels = photos.lively_crop(across * size + 2 * MARGIN, rng), 3
    if rng.random() < _GREY_SHARE:
        clean, channels = clean.mean(axis=2, keepdims=True).repeat(3, axis=2), 1
    return (_with_holes if step % 2 else _with_noise)(clean, channels, rng)


def _with_noise(clean: Floats, channels: int, rng: Rng) -> _Noisy:
    """Return a crop of so many distinct channels with Gaussian noise, which may be smeared."""
    bands, side = white_bands(1, channels), len(clean)
    if rng.random() < _SMEARED_SHARE:
        # A camera moves noise to the coarser scales.
        bands *= np.tile(rng.uniform(1, 2.5) ** np.arange(LEVELS), 2)
    level = np.float32(log_uniform(*_SIGMAS, rng))
    bands *= level * 255 / sigmas_of(bands)
    seeded = torch.Generator().manual_seed(int(rng.integers(2**31)))
    noise = noise_field(torch.from_numpy(bands), -(-side // 8) * 8, seeded)[:, :side, :side]
    return _Noisy(clean, noise.numpy(), np.asarray(level))


def _with_holes(clean: Floats, channels: int, rng: Rng) -> _Holed:
    """Return a crop of so many distinct channels with a mask, and now and then white noise too."""
    shape = (*clean.shape[:2], channels)
    pattern = rng.choice(("pixels", "channels", "scratches"), p=(0.6, 0.25, 0.15))
    rate = rng.uniform(0.1, 0.3) if pattern == "scratches" else rng.triangular(0.3, 0.75, 0.93)
    missing = np.broadcast_to(
        masks.generate(pattern, shape, rate, rng, int(rng.integers(1, 5))), clean.shape
    )
    sigma = log_uniform(8 / 255, 45 / 255, rng) if rng.random() < _NOISY_HOLES_SHARE else 0.0
    given = (clean + np.float32(sigma) * rng.standard_normal(shape, np.float32)) * ~missing
    passes = int((1.5 * ROUNDS) * rng.random() ** 2)
    return _Holed(clean, given, missing, white_bands(sigma, channels), np.asarray(passes))
