"""Tensor train completion by weighted optimisation (Yuan, Zhao and Cao 2017)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.solvers.base import max_iterations_option, rank_option, tensor_option, tolerance_option
from ctn_gui.solvers.completion.base import CompletionSolver, Scorer
from ctn_gui.solvers.completion.lbfgs import minimise
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.packing import Packing


@dataclass(frozen=True, kw_only=True)
class WeightedTrain(CompletionSolver):
    """TT-WOPT: fits all the cores of a tensor train at once, by L-BFGS."""

    name = "tt-wopt"
    title = "TT-WOPT"
    summary = "Fits all the cores of a tensor train at once, with L-BFGS."
    paper_settings: ClassVar = {"hold_out": 0.0}

    rank: int | Literal["auto"] = rank_option(16)
    tensor: str = tensor_option("folded")
    max_iterations: int = max_iterations_option(500)
    tolerance: float = tolerance_option(1e-5)

    def _packing(self, shape: tuple[int, ...]) -> Packing:
        """Return the layout of the train's cores for a tensor of this shape."""
        assert self.rank != "auto"
        return Packing("train", shape, self.rank)

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        packing = self._packing(shape)
        return 4 * (packing.working_size + 30 * packing.size) + super().memory(shape)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Minimise the error on the observed values, and yield the train after each step."""
        packing, score = self._packing(problem.shape), Scorer(problem, "train")
        objective, count = Objective(problem, packing), float(problem.counts[0])
        errors = None

        def half_squared_error(cores: Tensor) -> tuple[float, Tensor]:
            """Return half the sum of squared errors and its gradient, and note the errors."""
            nonlocal errors
            errors, gradient = objective(cores[None])
            return float(errors[0, 0]) * count / 2, gradient[0]

        for cores in minimise(half_squared_error, packing.start(problem.means, rng)[0]):
            yield 0.0 if cores is None else score(packing.split_one(cores), errors)
