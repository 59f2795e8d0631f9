"""Tensor train completion by weighted optimisation (Yuan, Zhao and Cao 2017)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.solvers.base import max_iterations_option, rank_option, tensor_option, tolerance_option
from ctn_gui.solvers.descent import Objective
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.separate import CompletionSolver, Fitting, Scorer
from ctn_gui.tensor.formats import Format
from ctn_gui.tensor.lbfgs import minimise


@dataclass(frozen=True, kw_only=True)
class WeightedTrain(CompletionSolver):
    name = "tt-wopt"
    title = "TT-WOPT"
    summary = "Fits all the cores of a tensor train at once, with L-BFGS."
    paper_settings: ClassVar = {"hold_out": 0.0}

    rank: int | Literal["auto"] = rank_option(16)
    tensor: str = tensor_option("folded")
    max_iterations: int = max_iterations_option(500)
    tolerance: float = tolerance_option(1e-5)

    def _layout(self, shape: tuple[int, ...]) -> Format:
        assert self.rank != "auto"
        return Format("train", shape, self.rank)

    def memory(self, shape: tuple[int, ...]) -> int:
        layout = self._layout(shape)
        return 4 * (layout.working_size + 30 * layout.size) + super().memory(shape)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        layout, score = self._layout(problem.shape), Scorer(problem, "train")
        objective, count = Objective(problem, layout), float(problem.counts[0])
        errors = None

        def half_squared_error(cores: Tensor) -> tuple[float, Tensor]:
            nonlocal errors
            errors, gradient = objective(cores[None])
            return float(errors[0, 0]) * count / 2, gradient[0]

        for cores in minimise(half_squared_error, layout.start(problem.means, rng)[0]):
            yield 0.0 if cores is None else score(layout.split_one(cores), errors)
