"""Algorithm 1 of Zhang et al.: fit the cores directly."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat

import torch
from torch import Tensor

from ctn_gui.solvers.base import tensor_option
from ctn_gui.solvers.layouts import Layout, Whole
from ctn_gui.solvers.paper.descent import PAPER_ADAM, DescentSolver
from ctn_gui.solvers.paper.stages import Loss
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.graphs import in_turn


@dataclass(frozen=True, kw_only=True)
class GradientDescent(DescentSolver):
    """GD: fits one set of cores to each picture with Adam."""

    name = "gd"
    title = "GD"
    summary = "Fits one set of cores to each picture by gradient descent (Algorithm 1)."
    paper_settings = PAPER_ADAM

    tensor: str = tensor_option("folded")

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Take Adam's steps on the cores for ever, and yield the state before each."""
        packing = self.packing(problem.shape)
        stages = self.stages(problem, packing)
        cores = packing.start(stages.start_levels, rng)  # G
        stages.clear_unused(cores)
        adam = self.optimiser([([cores], self.step_size(packing))], self.step_limit)

        def step(loss: Loss) -> tuple[Tensor, Tensor]:
            """Take one step, and return the errors and the cores from before it."""
            scored = cores.clone()
            errors, gradient = loss(cores)  # Eq. 5
            adam.step([gradient])  # Eq. 6
            return errors, scored

        for loss, count in stages:
            steps = islice(repeat(partial(step, loss)), count)
            for errors, scored in in_turn(steps, [cores, *adam.state]):
                yield Step(errors.clone(), partial(packing.cores, scored))

    @property
    def layout(self) -> Layout:
        """The folded layout or the whole picture, as the option `tensor` says."""
        return super().layout if self.tensor == "folded" else Whole()
