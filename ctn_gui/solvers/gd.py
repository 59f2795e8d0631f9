"""Algorithm 1 of Zhang et al.: fit the cores directly."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ctn_gui.solvers.base import tensor_option
from ctn_gui.solvers.descent import PAPER_ADAM, DescentSolver, Objective
from ctn_gui.solvers.models import Cores
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.graphs import replayed


@dataclass(frozen=True, kw_only=True)
class GradientDescent(DescentSolver):
    name = "gd"
    title = "GD"
    summary = "Fits one set of cores to each picture by gradient descent (Algorithm 1)."
    paper_settings = PAPER_ADAM

    tensor: str = tensor_option("folded")

    @property
    def folds(self) -> bool:
        return self.tensor == "folded"

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        layout = self.layout(problem.shape)
        objective = Objective(problem, layout, self.smoothness)
        cores = layout.start(problem.means, rng)
        adam = Adam([([cores], self.step_size(layout))], (self.beta1, self.beta2), self.schedule())

        def advance() -> tuple[Tensor, Tensor]:
            scored = cores.clone()
            errors, gradient = objective(cores)  # Eq. 5
            adam.step([gradient])  # Eq. 6
            return errors, scored

        def model(scored: Tensor, row: int) -> Cores:
            return Cores(self.format, layout.split_one(scored[row]))

        step = replayed(advance, [cores, *adam.state])
        while True:
            errors, scored = step()
            yield Step(errors.clone(), partial(model, scored))
