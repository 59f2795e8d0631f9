"""Removing white noise from a stack, with the help of the neighbouring slices."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ctn_gui.core.damage.noise_level import Noise, white_bands
from ctn_gui.core.data.data import COLOUR
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.slices import overlapping_groups, slice_by_slice
from ctn_gui.solvers.stacks.blocks import Blocks, learned_bases, principal_components
from ctn_gui.solvers.tiled.solver import TiledTransfer
from ctn_gui.tensor.linalg import energy
from ctn_gui.tensor.work import Work, stage

_SIDE, _SHIFTS, _TRIAL_SHIFTS = 8, 8, 3
_THRESHOLD, _NUDGE = 2.7, 0.3  # times σ
_WINDOW = 8
_SMALLEST_PICTURE = 16
# So many values at the very end of the range mean that the noise was clipped there.
_PILED_UP = 0.002


class Denoiser:
    def __init__(self, problem: Problem, noisy: Tensor, rng: torch.Generator) -> None:
        """`noisy` is the problem's tensor with its gaps filled."""
        assert problem.noise is not None
        self._problem, self._noisy = problem, noisy
        self._seed = int(torch.randint(1 << 31, (), generator=rng))
        self._may_be_clipped = problem.noise.may_be_clipped
        self._sigma = problem.noise.sigma / 255

    def shrunk(self, learned_from: int) -> Work[Tensor]:
        """Thresholding, then Wiener filtering, with learned bases from that axis on."""
        pilot = yield from stage(self._filtered(self._noisy, None, learned_from), 0, 0.5)
        return (yield from stage(self._filtered(self._noisy, pilot, learned_from), 0.5, 1))

    def best(self) -> Work[Tensor]:
        """In the bases with the least risk, and led by Tiled tCTN if the slices are pictures."""
        noisy, order, pilots, risks = self._noisy, self._noisy.ndim, {}, {}
        for done, first in enumerate(sorted({0, 2, order}, reverse=True)):
            pilots[first], risks[first] = yield from stage(
                self._tried(first), done / 10, (done + 1) / 10
            )
        pilot = pilots[chosen := min(risks, key=risks.__getitem__)]
        if not chosen or min(noisy.shape[:2]) < _SMALLEST_PICTURE:
            return (yield from stage(self._filtered(noisy, pilot, chosen), 0.3, 1))
        led = yield from stage(self._by_components(pilots[order], _WINDOW), 0.3, 0.75)
        if chosen < order:
            whole = yield from stage(self._by_components(pilot, noisy.numel()), 0.75, 0.9)
            led.lerp_(whole, 0.6)
        return led.lerp_((yield from stage(self._filtered(noisy, led, chosen), 0.9, 1)), 0.45)

    def unclipped(self, values: Tensor) -> Tensor:
        """Undo the shift in the mean of noise that was cut off at black or white."""
        if not self._may_be_clipped:
            return values
        for sign in (1, -1):
            given = sign * self._noisy
            if (given == (end := given.min())).sum() > max(2, _PILED_UP * given.numel()):
                seen = (sign * values - end) / self._sigma
                true = seen.clone()
                for _ in range(3):  # Newton's method on E max(x + n, 0) = x Φ(x) + φ(x)
                    below = 0.5 * torch.erfc(-true / math.sqrt(2))
                    true = (seen - torch.exp(-true.square() / 2) / math.sqrt(2 * math.pi)) / below
                    true.clamp_(min=0)
                values = sign * (true * self._sigma + end)
        return values

    def _tried(self, learned_from: int) -> Work[tuple[Tensor, float]]:
        """Thresholding, and Stein's estimate of its error less a constant (Ramani et al. 2008)."""
        noisy, nudge = self._noisy, _NUDGE * self._sigma
        probe = torch.randn(noisy.shape, generator=self._rng()).to(noisy)
        pilot = yield from stage(self._filtered(noisy, None, learned_from, _TRIAL_SHIFTS), 0, 0.5)
        nudged = self._filtered(noisy + nudge * probe, None, learned_from, _TRIAL_SHIFTS)
        follows = float((yield from stage(nudged, 0.5, 1)).sub_(pilot).mul_(probe).sum()) / nudge
        return pilot, energy(noisy - pilot) + 2 * self._sigma**2 * follows

    def _filtered(
        self, noisy: Tensor, pilot: Tensor | None, learned_from: int, shifts: int = _SHIFTS
    ) -> Work[Tensor]:
        """The mean over blocks at several offsets, which are the same at each call."""
        bases = learned_bases(noisy if pilot is None else pilot, self._problem.axes, learned_from)
        total, rng, shifts = torch.zeros_like(noisy), self._rng(), shifts if learned_from else 1
        for done in range(shifts):
            blocks = Blocks(noisy, _SIDE, bases, rng)
            waves = blocks.of(noisy)
            if pilot is None:
                gains = (waves.abs() > _THRESHOLD * self._sigma).to(waves)
            else:
                gains = blocks.of(pilot).square_()
                gains.div_(gains + self._sigma**2)
            total += blocks.back(waves.mul_(gains.masked_fill_(blocks.slopes() == 0, 1)))
            yield (done + 1) / shifts
        return total.div_(shifts)

    def _rng(self) -> torch.Generator:
        # Not the run's own seed, which might also have made the noise.
        return torch.Generator().manual_seed(self._seed)

    def _by_components(self, pilot: Tensor, window: int) -> Work[Tensor]:
        """In each window of slices, denoise the principal components as pictures.

        A few of them hold all that the slices share, and no more noise than any one slice.
        """
        shape = self._noisy.shape
        colours = 3 if self._problem.axes[-1] == COLOUR and shape[-1] == 3 else 1
        noisy, pilot = (each.view(*shape[:2], -1, colours) for each in (self._noisy, pilot))
        window = min(window, count := noisy.shape[2])
        total = torch.zeros_like(noisy)
        groups = overlapping_groups(count, window, max(1, window // 2))
        # The largest variance that noise alone gives a component (Marchenko and Pastur 1967).
        ceiling = 1.02 * (self._sigma * (1 + (window / noisy[:, :, 0].numel()) ** 0.5)) ** 2
        for done, (part, weights) in enumerate(groups):
            means = noisy[:, :, part].mean((0, 1))
            vectors = principal_components(pilot[:, :, part] - means, 2)
            components = _mixed(vectors, noisy[:, :, part] - means)
            kept = components.square().mean((0, 1, 3)) > ceiling
            kept[0] = True
            work = self._as_pictures(components[:, :, kept], ("slices", COLOUR))
            cleaned = yield from stage(work, done / len(groups), (done + 1) / len(groups))
            slices = _mixed(vectors[kept].T, cleaned) + means
            total[:, :, part] += slices * weights.to(noisy)[:, None]
        return total.view(shape)

    def _as_pictures(self, values: Tensor, axes: Sequence[str]) -> Work[Tensor]:
        noise = Noise(white_bands(self._sigma, 3))
        pictures = Problem(data=values[None], axes=("rows", "columns", *axes), noise=noise)
        for step in slice_by_slice(TiledTransfer(effort="fast").iterate, pictures, self._rng()):
            yield step.progress or 0.0
        assert step.model is not None
        return step.model(0).reconstruct()


def _mixed(matrix: Tensor, slices: Tensor) -> Tensor:
    """H × W × S × C with each new slice a row's mix of the old."""
    return (slices.transpose(2, 3) @ matrix.T).transpose(2, 3)
