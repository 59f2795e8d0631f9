"""What the methods for stacks share."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.inspection.methods import Inspection
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.layouts import Layout, Tiles
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.solvers.slices import upright
from ctn_gui.tensor.work import T, Work

_CONTEXT = 32


@dataclass(frozen=True, kw_only=True)
class StackSolver(Solver):
    family: ClassVar[str] = "Stacks"
    inspection: ClassVar[Inspection] = Inspection(has_cores=False)
    decomposes = False
    denoises: ClassVar[bool] = False
    # The most copies of a tensor that it holds.
    copies: ClassVar[int] = 16

    @property
    def layout(self) -> Layout:
        return Tiles(context=_CONTEXT)

    def refusal(self, *, masked: bool, noisy: bool) -> str | None:
        if masked or self.denoises:
            return None
        return f"{self.title} fills missing values; to remove noise, use auto or shrinkage."

    def memory(self, shape: tuple[int, ...]) -> int:
        return 4 * (self.copies * torch.Size(shape).numel() + 4 * max(shape) ** 2)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        notice = "" if problem.noise is None or self.denoises else f"{self.title} leaves the noise."
        for step in upright(self.restore, problem, rng):
            yield replace(step, notice=step.notice or notice)

    @abstractmethod
    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Work on one tensor, as `slices.upright` hands it over.

        What it gives at a place in `problem.held_out` must not rest on the value there.
        """


def step_to(
    problem: Problem,
    values: Tensor,
    progress: float,
    phase: str = "",
    errors: Tensor | None = None,
    sample: Callable[[], Cores | None] = lambda: None,
) -> Step:
    """A counted step, whose model is `values` wherever nothing was observed."""
    errors = problem.errors(values[None]) if errors is None else errors
    model = Estimate(pasted(problem, values), sample=sample)
    return Step(errors, lambda row: model, progress, phase)


def reported(work: Work[T], phase: str, start: float, end: float) -> Generator[Step, None, T]:
    """`work` as steps that only tell of progress, between two shares of it."""
    while True:
        try:
            share = next(work)
        except StopIteration as done:
            return done.value
        yield Step(None, None, start + (end - start) * share, phase)


def pasted(problem: Problem, values: Tensor) -> Tensor:
    if problem.observed is None:
        return problem.data[0]
    return torch.where(problem.observed[0], problem.data[0], values)


def deviation(problem: Problem) -> float:
    """Of the observed values, but never zero."""
    squares = ((problem.data - problem.means) * problem.weights).square().sum()
    return max(float(squares / problem.counts[0]) ** 0.5, 1e-6)
