"""Patch CTN's training examples: patches of the damaged picture itself, with noise added.

Under noise of deviation σ, the networks predict y − z / α from y + α z, where z is fresh noise
like the picture's. The two have independent errors, so in the mean that is the same as predicting
the clean patch (Pang et al. 2021, Recorrupted-to-Recorrupted). Under holes, the networks learn to
remove further noise from the current fill. Every patch comes twice, with opposite noise, which
cancels most of the gradient's variance.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.damage.noise_level import LEVELS
from ctn_gui.solvers.patches.patches import (
    MARGIN,
    Normalised,
    contexts_at,
    opponent_matrix,
    windows_at,
    without_margin,
)
from ctn_gui.solvers.patches.picture import Picture

BATCH = 256
_ALPHA = 0.2
# The added noise lies between these multiples of the round's deviation.
_EXTRA_RANGE = 0.5, 1.2
# Examples are made for so many steps at a time, from so many draws of a picture.
_STEPS_AT_ONCE, _DRAWS = 8, 2
_NOISE_SIDE = 64


class Examples(NamedTuple):
    """Inputs and targets for the networks, on the scale of `Normalised`."""

    inputs: Tensor  # B × C × S × S
    targets: Tensor  # B × C × P × P
    scales: Tensor  # B
    weights: Tensor  # B; turns a squared error on that scale into a multiple of the noise's
    offsets: Tensor  # B; the mean square of z / α, which no network can predict


def batches(
    pictures: Sequence[Picture], size: int, extra: Callable[[], float], rng: torch.Generator
) -> Iterator[Examples]:
    """Yield batches of examples from random places of the pictures for ever.

    `extra` gives the current deviation of the noise to add to pictures with holes.
    """
    areas = torch.tensor([float(picture.filled.numel()) for picture in pictures])
    count = _STEPS_AT_ONCE * BATCH // 2 // _DRAWS
    while True:
        chosen = torch.multinomial(areas, _DRAWS, replacement=True, generator=rng).tolist()
        draws = [_examples(pictures[index], count, size, extra(), rng) for index in chosen]
        # Each batch gets both halves of its pairs, from all the draws.
        parts = (
            torch.cat(
                [each.unflatten(0, (2, _STEPS_AT_ONCE, -1)).transpose(0, 1) for each in part], 2
            )
            for part in zip(*draws, strict=True)
        )
        yield from map(Examples, *(part.flatten(1, 2) for part in parts))


def noise_field(bands: Tensor, side: int, rng: torch.Generator) -> Tensor:
    """Return 3 × side × side noise in opponent colours, with the six deviations of `Noise.bands`.

    The side must be a multiple of 8.
    """
    coarse = torch.randn(1, 3, side, side, generator=rng)
    deviations, noise = bands.view(2, LEVELS)[[0, 1, 1], :, None, None], torch.zeros(3, side, side)
    for level in range(1, LEVELS):
        coarser = F.interpolate(F.avg_pool2d(coarse, 1 << level), (side, side))
        noise += deviations[:, level - 1] * (coarse - coarser)[0]
        coarse = coarser
    return noise + deviations[:, -1] * coarse[0]


def _examples(
    picture: Picture, count: int, size: int, extra: float, rng: torch.Generator
) -> Examples:
    """Return twice `count` examples from one picture. The second half has the opposite noise."""
    filled = picture.filled
    places = picture.random_places(count, rng)
    cells = (
        each * many // length
        for each, many, length in zip(places, picture.sigmas.shape, filled.shape, strict=False)
    )
    levels = picture.sigmas[*cells]
    rows, columns = (each - size // 2 for each in places)
    contexts = contexts_at(filled, rows, columns, size)
    own = added = torch.zeros_like(contexts)
    if picture.noise is not None:
        own = _like_own_noise(picture, contexts, rows, columns, rng)
        own *= (levels / picture.sigma).view(-1, 1, 1, 1)
    if extra := picture.extra_noise(extra):
        low, high = _EXTRA_RANGE
        more = (extra * low * (high / low) ** torch.rand(count, generator=rng)).to(levels)
        added = _noise_like(contexts, torch.ones(6), rng) * more.view(-1, 1, 1, 1)
        levels = torch.hypot(levels, more)
    added, removed = added.add(own, alpha=_ALPHA), without_margin(own) / _ALPHA
    middles, levels = without_margin(contexts), levels.repeat(2)
    inputs = Normalised.of(torch.cat([contexts + added, contexts - added]), levels)
    targets = inputs.on_same_scale(torch.cat([middles - removed, middles + removed]))
    scales, offsets = inputs.scales.flatten(), removed.square().mean((1, 2, 3)).repeat(2)
    return Examples(inputs.values, targets, scales, inputs.noise**-2, offsets)


def _like_own_noise(
    picture: Picture, contexts: Tensor, rows: Tensor, columns: Tensor, rng: torch.Generator
) -> Tensor:
    """Return fresh noise like a picture's, for the contexts of the patches at these places.

    If it were stronger than the real noise anywhere, the networks would learn to overshoot there.
    """
    assert picture.noise is not None
    _, channels, side, _ = contexts.shape
    # The bands of a grey picture are those of three equal channels.
    noise = _noise_like(contexts, torch.tensor(picture.noise.bands) * (channels / 3) ** 0.5, rng)

    def at_contexts(values: Tensor) -> Tensor:
        """Cut the contexts' windows from an H × W × C map, as B × C × S × S."""
        return windows_at(values, rows - MARGIN, columns - MARGIN, side).permute(0, 3, 1, 2)

    if picture.unclipped is not None:
        matrix = opponent_matrix(channels, noise.device)
        in_colours = (matrix.T @ noise.flatten(2)) * at_contexts(picture.unclipped).flatten(2)
        noise = (matrix @ in_colours).view(noise.shape)
    if picture.has_holes and picture.known is not None:
        noise = _interpolated(noise, at_contexts(picture.known).to(noise))
    return noise


def _noise_like(contexts: Tensor, bands: Tensor, rng: torch.Generator) -> Tensor:
    """Return noise with these six bands, in the shape of some contexts."""
    count, channels, side, _ = contexts.shape
    field = noise_field(bands, _NOISE_SIDE, rng)[:channels].to(contexts)
    windows = field.unfold(1, side, 1).unfold(2, side, 1).permute(1, 2, 0, 3, 4)
    rows, columns = torch.randint(len(windows), (2, count), generator=rng).to(contexts.device)
    return windows[rows, columns]


def _interpolated(noise: Tensor, known: Tensor) -> Tensor:
    """Return contexts of noise as a fill would spread it from the `known` places to the others."""
    steps = torch.arange(noise.shape[2]).to(noise)
    weights = torch.exp(-1.5 * (steps[:, None] - steps).abs())
    sums, counts = (weights @ each @ weights for each in (noise * known, known))
    return torch.lerp(sums / (counts + 1e-3), noise, known)
