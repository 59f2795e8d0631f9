"""Adapting the tiled model to one picture, from that picture's own observed values.

It hides known pixels and learns to predict them. Under noise it uses recorrupted pairs (Pang et al.
2021): with fresh noise n, y + a n and y − n / a have independent noise, so one can be the target.
"""

import copy
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.areas import Area
from ctn_gui.core.noise_level import LEVELS, OPPONENT
from ctn_gui.solvers.tiled.network import TiledNetwork
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.pyramid import Overview, rough_fill

PATCH = 64
_MOST_PATCHES = 96
_MOST_HELD_OUT = 8
_BATCH = 3
_FRESH_NOISE = 0.6
# Where more than this is missing, hiding a copy of the mask would leave too little.
_DENSE_DAMAGE = 0.4
_THINNING = 0.15
# The gain must exceed this many standard errors, or it may be luck.
_CONFIDENCE = 2.0


class Patches(NamedTuple):
    """Each is N × 3 × 64 × 64."""

    values: Tensor
    known: Tensor
    first: Tensor  # the pretrained network's result


@dataclass(frozen=True)
class _Exercise:
    """Patches with further damage, and the observed values to predict. B × 3 × 64 × 64."""

    rough: Tensor
    known: Tensor
    bands: Tensor
    target: Tensor
    scored: Tensor


class Adaptation:
    """Trains a copy of the network on some patches, and judges it on others."""

    # The cost of a step, as the pixels that plain passes would restore in that time.
    PIXELS_A_STEP = 5 * _BATCH * PATCH**2

    def __init__(
        self,
        network: TiledNetwork,
        patches: Patches,
        bands: Tensor,
        rank: int,
        rate: float,
        rng: torch.Generator,
    ) -> None:
        self.network = copy.deepcopy(network).requires_grad_()
        self.best = network
        self._values, self._known, self._first = patches
        self._bands, self._rank, self._rng = bands, rank, rng
        self._adam = Adam([(list(self.network.parameters()), rate)], (0.9, 0.99))
        self._held = min(_MOST_HELD_OUT, max(1, len(self._values) // 4))
        self._test = self._exercise(torch.arange(self._held))
        # Each batch has other patches and other damage, so its loss says little about progress.
        self._watched = self._exercise(torch.arange(self._held, len(self._values))[:_BATCH])
        self._first_errors: Tensor | None = None
        self.best_error = math.inf

    def train(self, scale: float) -> None:
        rows = torch.randint(self._held, len(self._values), (_BATCH,), generator=self._rng)
        exercise = self._exercise(rows)
        loss = _mean(self._squared_errors(exercise), exercise.scored)
        # Scaled so that the gradient stays well above Adam's ε.
        gradients = torch.autograd.grad(1e3 * loss, self._adam.parameters, materialize_grads=True)
        self._adam.step(gradients, scale)

    @torch.no_grad()
    def judge(self) -> Tensor:
        """The errors on some training patches and on the held-out ones. Call it before training.

        The network becomes `best` if it is clearly the best so far.
        """
        errors = self._squared_errors(self._test)
        held_out = _mean(errors, self._test.scored)
        if self._first_errors is None:
            self._first_errors, self.best_error = errors, float(held_out)
        gains = F.avg_pool2d((self._first_errors - errors).mean(1), 8).flatten()
        if held_out < self.best_error and gains.sum() > _CONFIDENCE * gains.norm():
            self.best = copy.deepcopy(self.network).requires_grad_(False)
            self.best_error = float(held_out)
        training = _mean(self._squared_errors(self._watched), self._watched.scored)
        return torch.stack([training, held_out])

    def _squared_errors(self, exercise: _Exercise) -> Tensor:
        restored = self.network(exercise.rough, exercise.known, exercise.bands, self._rank)
        return (restored - exercise.target).square() * exercise.scored

    def _exercise(self, rows: Tensor) -> _Exercise:
        turn = int(torch.randint(8, (), generator=self._rng))
        values, observed = (turned(part[rows], turn) for part in (self._values, self._known))
        known = observed * self._kept(observed)
        bands = self._bands.expand(len(rows), -1, -1, -1)
        if not self._bands.any():
            return _Exercise(
                rough_fill(values * known, known), known, bands, values, observed - known
            )
        noise = _noise_with(self._bands[0], values.shape, self._rng)
        rough = rough_fill((values + _FRESH_NOISE * noise).clamp(0, 1) * known, known)
        # Near black and white the file's noise is clipped, so the pairs mislead. There the network
        # is held to its first result.
        first = turned(self._first[rows], turn)
        unclipped = (first - 0.5).abs() < 0.5 - 2.5 * self._bands.mean()
        target = torch.where(unclipped, values - noise / _FRESH_NOISE, first)
        return _Exercise(rough, known, bands * (1 + _FRESH_NOISE**2) ** 0.5, target, observed)

    def _kept(self, observed: Tensor) -> Tensor:
        """0 where a further value is hidden, in the manner of the picture's own damage."""
        if self._known.mean() < 1 - _DENSE_DAMAGE:
            whole_pixels = bool((observed == observed[:, :1]).all())
            shape = len(observed), 1 if whole_pixels else 3, PATCH, PATCH
            return (torch.rand(shape, generator=self._rng) > _THINNING).to(observed)
        damage = (1 - self._known).mean((1, 2, 3)).cpu() + 1e-9
        donors = torch.multinomial(damage.sqrt(), len(observed), True, generator=self._rng)
        shift = torch.randint(8, PATCH - 8, (2,), generator=self._rng).tolist()
        return self._known[donors].roll(shift, (2, 3))


def patches_near(
    overview: Overview, first: Tensor, areas: list[Area], rng: torch.Generator
) -> Patches | None:
    """Patches that touch `areas`, or None if there are too few. `first` is H × W × C."""
    height, width = overview.size
    corners = sorted(
        {
            (top, left)
            for rows, columns in areas
            for top in range(rows.start // PATCH * PATCH, min(rows.stop, height - PATCH + 1), PATCH)
            for left in range(
                columns.start // PATCH * PATCH, min(columns.stop, width - PATCH + 1), PATCH
            )
        }
    )
    if len(corners) < 4:
        return None
    order = torch.randperm(len(corners), generator=rng)[:_MOST_PATCHES].tolist()
    chosen = (corners[index] for index in order)
    squares = [(slice(y, y + PATCH), slice(x, x + PATCH)) for y, x in chosen]
    planes = [(*overview.planes(each), first[each].permute(2, 0, 1)[None]) for each in squares]
    return Patches(*(in_colour(torch.cat(part)) for part in zip(*planes, strict=True)))


def in_colour(planes: Tensor) -> Tensor:
    """B × 3 × H × W. Grey is repeated, not expanded: MPS's kernels can misread a stride of 0."""
    return planes if planes.shape[1] == 3 else planes.repeat(1, 3, 1, 1)


def turned(planes: Tensor, turn: int, *, back: bool = False) -> Tensor:
    """One of the eight flips and rotations of B × C × H × W, or with `back` its inverse."""
    axes = [axis for bit, axis in ((2, 2), (4, 3)) if turn & bit]
    if back:
        planes = planes.flip(axes) if axes else planes
        return planes.mT if turn & 1 else planes
    planes = planes.mT if turn & 1 else planes
    return planes.flip(axes) if axes else planes


def _mean(squared_errors: Tensor, scored: Tensor) -> Tensor:
    return squared_errors.sum() / scored.sum().clamp(min=1)


def _noise_with(bands: Tensor, shape: torch.Size, rng: torch.Generator) -> Tensor:
    """Gaussian noise with the given six bands."""
    gains = bands.view(2, LEVELS)[[0, 1, 1], :, None, None]
    white = torch.randn(shape, generator=rng).to(bands)
    noise = gains[:, 0] * white
    for level in range(1, LEVELS):
        coarse = F.interpolate(F.avg_pool2d(white, 1 << level), scale_factor=1 << level)
        noise += (gains[:, level] - gains[:, level - 1]) * coarse
    return torch.einsum("bkhw,kc->bchw", noise, bands.new_tensor(OPPONENT))
