"""Tensor ring completion with low-rank factors (Yuan, Li, Mandic, Cao and Zhao 2019).

ADMM on Σ_n Σ_i ‖(G_n)_(i)‖_* + (λ/2) ‖X − ring(G)‖², where X is the data wherever that is observed.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.core.cores import contract_ring
from ctn_gui.core.options import option
from ctn_gui.solvers.base import max_iterations_option, rank_option, tolerance_option
from ctn_gui.solvers.completion.base import CompletionSolver, Scorer, mean_filled
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.linalg import energy, least_squares, shrink, unfolding
from ctn_gui.tensor.packing import Packing
from ctn_gui.tensor.ring_sweep import as_rows, sweep, sweep_size
from ctn_gui.tensor.work import Work

_LARGEST_PENALTY = 100.0
# Below this sum of squares the nuclear norms would outweigh the data, and the result turn black.
_LEAST_ENERGY = 100.0


@dataclass(frozen=True, kw_only=True)
class LowRankFactors(CompletionSolver):
    """TRLRF: fits a ring whose cores have a small nuclear norm in each unfolding."""

    name = "trlrf"
    title = "TRLRF"
    summary = "Fits a ring whose cores are themselves kept low in rank, so too high a rank is safe."
    paper_settings: ClassVar = {"hold_out": 0.0}

    rank: int | Literal["auto"] = rank_option(8, high=64)
    max_iterations: int = max_iterations_option(300)
    tolerance: float = tolerance_option(1e-6)
    fidelity: float = option(
        1.0,
        "TRLRF's λ: the weight of fitting the data, against keeping the cores low in rank.",
        low=1e-3,
        high=1e6,
        label="Fidelity λ",
    )
    penalty: float = option(
        0.1, "ADMM's first μ.", low=1e-3, high=_LARGEST_PENALTY, label="Penalty μ"
    )
    penalty_growth: float = option(
        1.015, "ADMM's ρ: the factor on μ after each step.", low=1, high=2, label="Growth ρ"
    )

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        assert self.rank != "auto"
        numbers = sweep_size(shape, self.rank) + 12 * sum(shape) * self.rank**2
        return 4 * numbers + super().memory(shape)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Take one ADMM step after another, and yield the ring after each."""
        assert self.rank != "auto"
        packing, score = Packing("ring", problem.shape, self.rank), Scorer(problem, "ring")
        cores = packing.split_one(packing.start(problem.means, rng)[0])
        copies = [torch.stack([core] * 3) for core in cores]  # M
        multipliers = [torch.zeros_like(copy) for copy in copies]  # Y
        completed, penalty = mean_filled(problem), self.penalty  # X and μ
        fidelity = self.fidelity * max(1.0, _LEAST_ENERGY / (energy(problem.data) + 1e-3))
        yield score(cores)

        def update(mode: int, moments: Tensor, gram: Tensor) -> Work[Tensor]:
            """Solve for one core, drawn towards its three low-rank copies."""
            pull = as_rows((penalty * copies[mode] + multipliers[mode]).sum(0))
            gram = fidelity * gram
            gram.diagonal().add_(3 * penalty)
            return least_squares(fidelity * moments + pull, gram)

        while True:
            yield from sweep(completed, cores, update, regauge=False)
            for core, copy, multiplier in zip(cores, copies, multipliers, strict=True):
                for axis in range(3):
                    target = unfolding(core - multiplier[axis] / penalty, axis)
                    laid_out = copy[axis].movedim(axis, 0)
                    laid_out.copy_(shrink(target, 1 / penalty).reshape(laid_out.shape))
                    yield 0.0
                multiplier += penalty * (copy - core)
            penalty = min(self.penalty_growth * penalty, _LARGEST_PENALTY)
            estimate = contract_ring([core[None] for core in cores])
            if problem.observed is not None:
                completed = torch.addcmul(problem.data, estimate, 1 - problem.weights)[0]
            yield score(cores, problem.errors(estimate))
