"""Tensor ring completion by alternating least squares (Wang, Aggarwal and Aeron 2017)."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.core.options import option
from ctn_gui.solvers.base import max_iterations_option, rank_option, tensor_option
from ctn_gui.solvers.completion.base import CompletionSolver, Scorer, mean_filled
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.linalg import DAMPING, energy, least_squares
from ctn_gui.tensor.ring_svd import ring_start
from ctn_gui.tensor.ring_sweep import MaskedGrams, as_rows, sweep, sweep_size
from ctn_gui.tensor.work import Work


@dataclass(frozen=True, kw_only=True)
class RingAlternatingLeastSquares(CompletionSolver):
    """TR-ALS: solves for one ring core after another, on the observed values."""

    name = "als"
    title = "TR-ALS"
    summary = "Solves for one core of the ring after another, by least squares on what is observed."
    paper_settings: ClassVar = {"ridge": 0.0, "hold_out": 0.0}

    rank: int | Literal["auto"] = rank_option(8, high=64)
    tensor: str = tensor_option("folded")
    max_iterations: int = max_iterations_option(40)
    ridge: float = option(
        1.0,
        "How firmly a slice with few observed values is drawn to the average slice.",
        low=0,
        high=1000,
    )

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        assert self.rank != "auto"
        numbers = sweep_size(shape, self.rank) + MaskedGrams.size(shape, self.rank)
        return 4 * numbers + super().memory(shape)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Start from TT-SVD of the mean-filled tensor, and yield the ring after each sweep."""
        assert self.rank != "auto"
        data, shape, score = problem.data[0], problem.shape, Scorer(problem, "ring")
        filled = mean_filled(problem)
        cores = yield from ring_start(filled, self.rank, rng, closed=False)
        yield (state := score(cores))
        if problem.observed is None:
            while True:
                yield from sweep(data, cores)
                yield score(cores)

        variance = energy(filled - problem.means[0]) / float(problem.counts[0])
        masked = []
        for mode in range(len(shape)):
            masked.append(MaskedGrams(problem.observed[0], shape, mode, self.rank))
            yield 0.0

        def update(mode: int, moments: Tensor, whole: Tensor) -> Work[Tensor]:
            """Solve for one core's slices, each drawn towards the average slice by the ridge."""
            # The prior that a slice differs from the average as much as the data vary. It is
            # measured on the tensor, not the cores, and fades as the predictions become exact.
            unexplained = min(1.0, float(state.errors.nan_to_num().max()) / (variance + 1e-12))
            pull = self.ridge * unexplained * len(whole) * shape[mode] / math.prod(shape)
            whole = whole.float().to(data.device)
            grams = yield from masked[mode](cores, whole)
            # The second term outweighs the rounding of a Gram matrix found by subtraction.
            grams += pull * whole + DAMPING * whole.diagonal().diag()
            average = as_rows(cores[mode]).mean(0)
            return (yield from least_squares(moments + pull * average @ whole, grams))

        while True:
            yield from sweep(data, cores, update)
            yield (state := score(cores))
