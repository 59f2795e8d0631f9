"""What the paper's three algorithms share: the loss of Eq. 5, its gradient, and Adam's options."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.core.options import option
from ctn_gui.solvers.base import (
    IterativeSolver,
    learning_rate_option,
    max_iterations_option,
    rank_option,
    tolerance_option,
)
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.contraction import Contraction
from ctn_gui.tensor.folding import fold, unfold
from ctn_gui.tensor.formats import KINDS, Format, Kind

# On a CPU, a batch goes through in parts of about this many numbers, to stay in the cache.
_CACHED_NUMBERS = 1_000_000
_COLOUR_SMOOTHNESS = 4.0

PAPER_ADAM = {
    "learning_rate": 1e-4,
    "beta1": 0.9,
    "beta2": 0.999,
    "decay": False,
    "max_iterations": 10_000,
    "tolerance": 1e-6,
    "hold_out": 0.0,
    "smoothness": 0.0,
}


def beta_option(default: float, number: Literal[1, 2]) -> Any:
    remembered = "gradients" if number == 1 else "squared gradients"
    label = "β₁" if number == 1 else "β₂"
    return option(
        default, f"How long Adam remembers {remembered}.", low=0, high=0.9999, label=label
    )


@dataclass(frozen=True, kw_only=True)
class DescentSolver(IterativeSolver):
    family: ClassVar[str] = "Core Tensor Networks"
    check_every: ClassVar[int] = 10
    # The automatic step size, and the rank above which it must shrink to stay stable.
    usual_rate: ClassVar[float] = 0.06
    steady_rank: ClassVar[int] = 10

    rank: int | Literal["auto"] = rank_option(8)
    format: Kind = option(
        "ring",
        "How the cores connect: in a closed ring, an open train, or CP's sum of products.",
        choices=KINDS,
        advanced=False,
    )
    max_iterations: int = max_iterations_option(600)
    tolerance: float = tolerance_option(1e-6)
    learning_rate: float | Literal["auto"] = learning_rate_option()
    beta1: float = beta_option(0.9, 1)
    beta2: float = beta_option(0.85, 2)
    decay: bool = option(True, "Lower the step size to zero by the last step.")
    smoothness: float = option(
        0.0,
        "Penalty on differences between neighbours; about 0.03 helps when most pixels are missing.",
        low=0,
        high=10,
    )

    @property
    def folds(self) -> bool:
        return True

    def step_size(self, layout: Format) -> float:
        if self.learning_rate != "auto":
            return self.learning_rate
        return self.usual_rate * (
            1 if self.format == "cp" else min(1, self.steady_rank / layout.rank)
        )

    def layout(self, shape: tuple[int, ...]) -> Format:
        assert self.rank != "auto"
        return Format(self.format, shape, self.rank)

    def memory(self, shape: tuple[int, ...]) -> int:
        return 4 * self.layout(shape).working_size + super().memory(shape)

    def schedule(self) -> Tensor | None:
        return rise_and_decay(self.step_limit) if self.decay else None


def rise_and_decay(count: int, rise_share: float = 1 / 3) -> Tensor:
    """The factor on the step size at each step: a short rise, then a line down to zero."""
    steps = torch.arange(count + 1)
    rise = (steps + 1) / min(20, math.ceil(len(steps) * rise_share))
    return torch.minimum(rise, (1 - steps / len(steps)) / 0.7).clamp(max=1)


class Objective:
    """Eq. 5 for a batch of cores."""

    def __init__(self, problem: Problem, layout: Format, smoothness: float = 0.0) -> None:
        self._problem, self._smoothness = problem, smoothness
        data = problem.data
        stride = max(1, _CACHED_NUMBERS // layout.working_size) if data.is_cpu else len(data)
        plan = cache(lambda count: Contraction(layout, count, data))
        parts = (slice(row, row + stride) for row in range(0, len(data), stride))
        self._parts = [(rows, plan(len(data[rows]))) for rows in parts]

    def __call__(self, cores: Tensor) -> tuple[Tensor, Tensor]:
        """For cores of B × size: `Problem.errors`, and the gradient of half the sum of squares."""
        errors, gradient = [], torch.empty_like(cores)
        for rows, contraction in self._parts:
            estimate = contraction.forward(cores[rows])
            penalty = self._roughness(estimate) if self._smoothness else None
            errors.append(self._problem.errors_in_place(estimate, rows))
            if penalty is not None:
                estimate.add_(penalty, alpha=self._smoothness)
            gradient[rows] = contraction.backward()
        return torch.cat(errors, dim=1), gradient

    def _roughness(self, estimate: Tensor) -> Tensor:
        if self._problem.folded:
            return fold(_roughness_gradient(unfold(estimate)))
        return _roughness_gradient(estimate)


def _roughness_gradient(pictures: Tensor) -> Tensor:
    """Gradient of half the squared differences along the first two modes of B × H × W × …."""
    if pictures.ndim == 4 and pictures.shape[3] == 3:
        # Colour varies more slowly than brightness.
        pictures = torch.lerp(pictures.mean(3, keepdim=True), pictures, _COLOUR_SMOOTHNESS)
    gradient = torch.zeros_like(pictures)
    for axis in (1, 2):
        rise = pictures.diff(dim=axis)
        gradient.narrow(axis, 1, rise.shape[axis]).add_(rise)
        gradient.narrow(axis, 0, rise.shape[axis]).sub_(rise)
    return gradient
