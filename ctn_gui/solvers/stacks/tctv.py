"""Tensor correlated total variation (Wang, Peng, Qin, Wang and Meng 2023).

ADMM on the mean, over the axes k, of the tubal nuclear norm of the circular difference D_k X.
A Fourier transform of the rows and columns changes no singular value and makes D_k diagonal, so all
but the data's constraint is done on the spectrum, and on half of it, since X is real.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.options import option
from ctn_gui.solvers.base import iterations_option, tolerance_option
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.solvers.stacks.base import StackSolver, deviation, estimate_step
from ctn_gui.tensor.linalg import factorable

# Singular vectors change slowly, and ever more so: the steps at which they are found afresh.
_REFRESHES = frozenset({*range(0, 30, 3), *range(30, 1000, 8)})
# Slices this narrow cost little, and lose up to 0.5 dB by stale vectors and a late start.
_NARROW, _NARROW_LEAD = 48, 4
_MOST_STEPS = 500


@dataclass(frozen=True, kw_only=True)
class CorrelatedTotalVariation(StackSolver):
    """t-CTV: fills a stack so that its differences are low in tubal rank."""

    name = "t-ctv"
    gains_from_rerun = True
    title = "t-CTV"
    summary = (
        "Keeps the differences along each axis low in tubal rank: smooth and low-rank at once."
    )
    copies = 24

    iterations: int | Literal["auto"] = iterations_option(
        "Take exactly this many steps; auto stops when the fill no longer changes."
    )
    tolerance: float = tolerance_option(1e-3)
    penalty_growth: float = option(
        1.1, "ADMM's ρ: the factor on μ after each step.", low=1, high=2, label="Growth ρ"
    )

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Take ADMM steps until the fill settles, and yield the estimate before each."""
        assert problem.observed is not None
        spectrum, spread = _Spectrum(problem), deviation(problem)
        observed = spectrum.stacked(problem.observed[0])
        given = spectrum.stacked(problem.data[0] - problem.means) * observed / spread
        estimate, multiplier = given, torch.zeros_like(given)  # X and Λ / μ
        waves = spectrum.forward(estimate)
        gradients = [_Gradient(slope, waves) for slope in spectrum.slopes]
        stiffness = 1 + sum(slope.square() for slope in spectrum.slopes)
        # Above the largest singular value, 1 / μ would leave nothing, and steps would be idle.
        threshold, growth = (
            max(each.largest_singular_value(waves) for each in gradients),
            self.penalty_growth,
        )
        if narrow := min(problem.shape[:2]) <= _NARROW:
            threshold *= _NARROW_LEAD
        limit = _MOST_STEPS if self.iterations == "auto" else self.iterations
        usual = math.log(300) / math.log(max(growth, 1.01))
        change = residual = math.inf

        for step in itertools.count():
            progress = step / limit if self.iterations != "auto" and limit else step / (step + 10)
            progress = (
                min(1, max(progress, step / usual)) if self.iterations == "auto" else progress
            )
            # The start is the data itself, whose error of 0 would say nothing.
            model = spectrum.unstacked(estimate if step else torch.zeros_like(estimate))
            values = model.to(problem.data.device) * spread + problem.means
            yield estimate_step(problem, values, progress)
            settled = self.iterations == "auto" and max(change, residual) <= self.tolerance
            if settled or step >= limit:
                return
            total = spectrum.forward(torch.where(observed, given + multiplier, estimate))
            for gradient in gradients:
                gradient.add_pull(total, waves, threshold, growth, narrow or step in _REFRESHES)
                if step in _REFRESHES:
                    yield Step(None, None, progress)
            waves = total.div_(stiffness)
            before, estimate = estimate, spectrum.inverse(waves)
            misfit = (given - estimate).mul_(observed)
            multiplier.add_(misfit).div_(growth)
            change, residual = _rms(estimate - before), _rms(misfit)
            threshold /= growth


class _Spectrum:
    """Lays a tensor out as slices × shorter side × longer side, and Fourier-transforms it."""

    def __init__(self, problem: Problem) -> None:
        order = len(problem.shape)
        plane = sorted((0, 1), key=problem.shape.__getitem__)
        self._order = [*range(2, order), *plane]
        self._shape = [problem.shape[axis] for axis in self._order]
        if order == 2:
            self._shape.insert(0, 1)
        # The axis that is named last is the one that is halved.
        self._dims = list(range(len(self._shape)))[::-1]
        self.slopes = [
            self._slope(place + (order == 2)).to(factorable(problem.data[:0]).device)
            for place, axis in enumerate(self._order)
            if problem.axes[axis] != COLOUR
        ]

    def stacked(self, tensor: Tensor) -> Tensor:
        """Reorder a tensor's axes to slices × shorter side × longer side."""
        return factorable(tensor).permute(self._order).reshape(self._shape).contiguous()

    def unstacked(self, tensor: Tensor) -> Tensor:
        """Reorder a stacked tensor's axes back to the problem's."""
        tensor = tensor.view(self._shape[-len(self._order) :])
        return tensor.movedim(list(range(tensor.ndim)), self._order).contiguous()

    def forward(self, tensor: Tensor) -> Tensor:
        """Return the half spectrum of a stacked tensor."""
        return torch.fft.rfftn(tensor, dim=self._dims, norm="ortho").contiguous()

    def inverse(self, waves: Tensor) -> Tensor:
        """Return the stacked tensor that has this half spectrum."""
        return torch.fft.irfftn(waves, self._shape[::-1], self._dims, norm="ortho").contiguous()

    def _slope(self, axis: int) -> Tensor:
        """Return the size of the difference operator D_k at each frequency along one axis.

        Its phase changes no singular value.
        """
        frequencies = (torch.fft.fftfreq if axis else torch.fft.rfftfreq)(self._shape[axis])
        slope = 2 * torch.sin(math.pi * frequencies).abs()
        return slope.view(-1, *[1] * (len(self._shape) - 1 - axis))


class _Gradient:
    """ADMM's low-rank copy G_k of the differences along one axis, and its multiplier Γ_k / μ."""

    def __init__(self, slope: Tensor, waves: Tensor) -> None:
        self._slope, self._multiplier = slope, torch.zeros_like(waves)
        self._basis = waves

    def largest_singular_value(self, waves: Tensor) -> float:
        """Estimate the largest singular value of any slice of D_k X, by the power method."""
        slices = self._slope * waves
        vectors = slices.abs().sum(-2)[..., None].to(slices.dtype)
        for _ in range(4):
            vectors = slices.mH @ (slices @ (vectors / (_row_lengths(vectors.mT) + 1e-20)))
        return float(_row_lengths(vectors.mT).max()) ** 0.5

    def add_pull(
        self, total: Tensor, waves: Tensor, threshold: float, growth: float, refresh: bool
    ) -> None:
        """Update G_k and its multiplier, and add D_kᵀ (G_k − Γ_k / μ) to `total`.

        Shrinking the rows' lengths in the basis of the singular vectors is shrinking the singular
        values. In an older basis it minimises an upper bound of the nuclear norm.
        """
        target = self._multiplier.add_(self._slope * waves)
        if refresh:
            self._basis = torch.linalg.eigh(target @ target.mH).eigenvectors.mH.resolve_conj()
        rows = self._basis @ target
        removed = self._basis.mH @ rows.mul_(
            (threshold / (_row_lengths(rows) + 1e-20)).clamp_(max=1)
        )
        total.add_(target.sub_(removed, alpha=1 + 1 / growth).mul_(self._slope))
        self._multiplier = removed.div_(growth)


def _row_lengths(rows: Tensor) -> Tensor:
    """Return the Euclidean length of each complex row, keeping the last axis."""
    return torch.view_as_real(rows.contiguous()).flatten(-2).norm(dim=-1, keepdim=True)


def _rms(tensor: Tensor) -> float:
    """Return the root mean square of a tensor's entries."""
    return float(tensor.norm()) / tensor.numel() ** 0.5
