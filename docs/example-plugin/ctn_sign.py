"""Sign descent: every entry of the cores moves by the same amount, against its gradient."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch

from ctn_gui.plugin import (
    Folded,
    IterativeSolver,
    Objective,
    Packing,
    Problem,
    Step,
    max_iterations_option,
    option,
    rank_option,
)


@dataclass(frozen=True, kw_only=True)
class SignDescent(IterativeSolver):
    name = "sign"
    title = "Sign descent"
    summary = "Moves every entry of the cores by the same amount."
    family = "Examples"
    layout = Folded()

    rank: int = rank_option(8)
    step: float = option(0.02, "How far each entry moves at first.", low=0, high=1)
    max_iterations: int = max_iterations_option(300)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        packing = Packing("ring", problem.shape, self.rank)
        objective = Objective(problem, packing)
        cores = packing.start(problem.means, rng)
        for step in torch.linspace(self.step, 0, self.step_limit + 1):
            errors, gradient = objective(cores)
            yield Step(errors, partial(packing.cores, cores))
            cores = cores - step * gradient.sign()
