"""Removing white noise from a stack, with the help of the neighbouring slices."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ctn_gui.core.damage.noise_level import Noise, white_bands
from ctn_gui.core.data.data import COLOUR
from ctn_gui.solvers.clipping import Clipping
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.slices import overlapping_groups, slice_by_slice
from ctn_gui.solvers.stacks.blocks import BlockTransform, learned_bases, principal_components
from ctn_gui.solvers.tiled.solver import TiledTransfer
from ctn_gui.tensor.linalg import energy
from ctn_gui.tensor.work import Work, stage

_SIDE, _SHIFTS, _TRIAL_SHIFTS = 8, 8, 3
_THRESHOLD, _NUDGE = 2.7, 0.3  # times σ
_WINDOW = 8
_SMALLEST_PICTURE = 16
# So many values at the very end of the range mean that the noise was clipped there.


class Denoiser:
    """Removes white noise of a known deviation from one stack."""

    def __init__(self, problem: Problem, noisy: Tensor, rng: torch.Generator) -> None:
        """Take a problem with noise, and its tensor with the gaps filled as `noisy`."""
        assert problem.noise is not None
        self._problem, self._noisy = problem, noisy
        self._seed = int(torch.randint(1 << 31, (), generator=rng))
        self._sigma = problem.noise.sigma / 255
        self.clipping = Clipping(noisy, problem.noise)

    def by_shrinkage(self, learned_from: int) -> Work[Tensor]:
        """Threshold and then Wiener-filter the blocks, in learned bases from that axis on."""
        pilot = yield from stage(self._filter_blocks(self._noisy, None, learned_from), 0, 0.5)
        return (yield from stage(self._filter_blocks(self._noisy, pilot, learned_from), 0.5, 1))

    def by_best_method(self) -> Work[Tensor]:
        """Denoise in the bases with the least risk, led by Tiled tCTN if slices are pictures."""
        noisy, order, pilots, risks = self._noisy, self._noisy.ndim, {}, {}
        for done, first in enumerate(sorted({0, 2, order}, reverse=True)):
            pilots[first], risks[first] = yield from stage(
                self._threshold_with_risk(first), done / 10, (done + 1) / 10
            )
        pilot = pilots[chosen := min(risks, key=risks.__getitem__)]
        if not chosen or min(noisy.shape[:2]) < _SMALLEST_PICTURE:
            return (yield from stage(self._filter_blocks(noisy, pilot, chosen), 0.3, 1))
        led = yield from stage(self._by_components(pilots[order], _WINDOW), 0.3, 0.75)
        if chosen < order:
            whole = yield from stage(self._by_components(pilot, noisy.numel()), 0.75, 0.9)
            led.lerp_(whole, 0.6)
        return led.lerp_((yield from stage(self._filter_blocks(noisy, led, chosen), 0.9, 1)), 0.45)

    def _threshold_with_risk(self, learned_from: int) -> Work[tuple[Tensor, float]]:
        """Return a thresholded tensor, and Stein's estimate of its error less a constant.

        The estimate is that of Ramani et al. (2008).
        """
        noisy, nudge = self._noisy, _NUDGE * self._sigma
        probe = torch.randn(noisy.shape, generator=self._rng()).to(noisy)
        pilot = yield from stage(
            self._filter_blocks(noisy, None, learned_from, _TRIAL_SHIFTS), 0, 0.5
        )
        nudged = self._filter_blocks(noisy + nudge * probe, None, learned_from, _TRIAL_SHIFTS)
        follows = float((yield from stage(nudged, 0.5, 1)).sub_(pilot).mul_(probe).sum()) / nudge
        return pilot, energy(noisy - pilot) + 2 * self._sigma**2 * follows

    def _filter_blocks(
        self, noisy: Tensor, pilot: Tensor | None, learned_from: int, shifts: int = _SHIFTS
    ) -> Work[Tensor]:
        """Shrink block coefficients, and return the mean over several offsets of the blocks.

        With a `pilot` estimate it is a Wiener filter, and otherwise a threshold. The offsets are
        the same at each call.
        """
        bases = learned_bases(noisy if pilot is None else pilot, self._problem.axes, learned_from)
        total, rng, shifts = torch.zeros_like(noisy), self._rng(), shifts if learned_from else 1
        for done in range(shifts):
            blocks = BlockTransform(noisy, _SIDE, bases, rng)
            waves = blocks.forward(noisy)
            if pilot is None:
                gains = (waves.abs() > _THRESHOLD * self._sigma).to(waves)
            else:
                gains = blocks.forward(pilot).square_()
                gains.div_(gains + self._sigma**2)
            total += blocks.inverse(waves.mul_(gains.masked_fill_(blocks.slopes() == 0, 1)))
            yield (done + 1) / shifts
        return total.div_(shifts)

    def _rng(self) -> torch.Generator:
        """Return a new generator with this denoiser's own seed."""
        # Not the run's own seed, which might also have made the noise.
        return torch.Generator().manual_seed(self._seed)

    def _by_components(self, pilot: Tensor, window: int) -> Work[Tensor]:
        """Denoise the principal components of each window of slices as pictures.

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
            components = _mix_slices(vectors, noisy[:, :, part] - means)
            kept = components.square().mean((0, 1, 3)) > ceiling
            kept[0] = True
            work = self._denoise_as_pictures(components[:, :, kept], ("slices", COLOUR))
            cleaned = yield from stage(work, done / len(groups), (done + 1) / len(groups))
            slices = _mix_slices(vectors[kept].T, cleaned) + means
            total[:, :, part] += slices * weights.to(noisy)[:, None]
        return total.view(shape)

    def _denoise_as_pictures(self, values: Tensor, axes: Sequence[str]) -> Work[Tensor]:
        """Denoise each slice of a tensor with Tiled tCTN."""
        noise = Noise(white_bands(self._sigma, 3))
        pictures = Problem(data=values[None], axes=("rows", "columns", *axes), noise=noise)
        for step in slice_by_slice(TiledTransfer(effort="fast").iterate, pictures, self._rng()):
            yield step.progress or 0.0
        assert step.model is not None
        return step.model(0).reconstruct()


def _mix_slices(matrix: Tensor, slices: Tensor) -> Tensor:
    """Return H × W × S × C, where each new slice mixes the old ones by a row of `matrix`."""
    return (slices.transpose(2, 3) @ matrix.T).transpose(2, 3)
