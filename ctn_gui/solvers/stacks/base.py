"""What the methods for stacks share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.inspection.methods import Inspection
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.layouts import Layout, Tiles
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.solvers.slices import in_standard_order

CONTEXT = 32


@dataclass(frozen=True, kw_only=True)
class StackSolver(Solver):
    """The base of the local methods for stacks, which get one tensor in a standard order."""

    family: ClassVar[str] = "Stacks"
    inspection: ClassVar[Inspection] = Inspection(has_cores=False)
    decomposes = False
    denoises: ClassVar[bool] = False
    # The most copies of a tensor that it holds.
    copies: ClassVar[int] = 16

    @property
    def layout(self) -> Layout:
        """Tiles with some context around the damage."""
        return Tiles(context=CONTEXT)

    def refusal(self, *, masked: bool, noisy: bool) -> str | None:
        """Refuse a problem that has only noise, unless this method removes noise."""
        if masked or self.denoises:
            return None
        return f"{self.title} fills missing values; to remove noise, use auto or shrinkage."

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        return 4 * (self.copies * torch.Size(shape).numel() + 4 * max(shape) ** 2)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Run `restore`, with a notice if there is noise that this method leaves."""
        notice = "" if problem.noise is None or self.denoises else f"{self.title} leaves the noise."
        for step in in_standard_order(self.restore, problem, rng):
            yield replace(step, notice=step.notice or notice)

    @abstractmethod
    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Restore one tensor, with rows and columns first and colour last, and yield its steps.

        What it gives at a place in `problem.held_out` must not rest on the value there.
        """


def estimate_step(
    problem: Problem,
    values: Tensor,
    progress: float,
    phase: str = "",
    errors: Tensor | None = None,
    sample: Callable[[], Cores | None] = lambda: None,
) -> Step:
    """Return a counted step, whose model is `values` wherever nothing was observed."""
    errors = problem.errors(values[None]) if errors is None else errors
    model = Estimate(with_observed(problem, values), sample=sample)
    return Step(errors, lambda row: model, progress, phase)


def with_observed(problem: Problem, values: Tensor) -> Tensor:
    """Return `values` with the problem's observed entries pasted over them."""
    if problem.observed is None:
        return problem.data[0]
    return torch.where(problem.observed[0], problem.data[0], values)


def deviation(problem: Problem) -> float:
    """Return the standard deviation of the observed values, but never zero."""
    squares = ((problem.data - problem.means) * problem.weights).square().sum()
    return max(float(squares / problem.counts[0]) ** 0.5, 1e-6)
