"""What the paper's three algorithms share: their options, and Adam."""

import math
from dataclasses import dataclass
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
from ctn_gui.solvers.layouts import Folded, Layout
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.packing import KINDS, Kind, Packing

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


def network_rate_option(default: float) -> Any:
    text = "Adam's step size for the core networks; Step size is that of the bias cores."
    return option(default, text, low=0, high=1, label="Network step size")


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
    def layout(self) -> Layout:
        return Folded()

    def optimiser(
        self, packing: Packing, cores: Tensor, *others: tuple[list[Tensor], float]
    ) -> Adam:
        """Adam on the cores, and on any other parameters with a step size of their own."""
        groups = [([cores], self.step_size(packing)), *others]
        schedule = rise_and_decay(self.step_limit) if self.decay else None
        return Adam(groups, (self.beta1, self.beta2), schedule)

    def step_size(self, packing: Packing) -> float:
        if self.learning_rate != "auto":
            return self.learning_rate
        return self.usual_rate * (
            1 if self.format == "cp" else min(1, self.steady_rank / packing.rank)
        )

    def packing(self, shape: tuple[int, ...]) -> Packing:
        assert self.rank != "auto"
        return Packing(self.format, shape, self.rank)

    def memory(self, shape: tuple[int, ...]) -> int:
        return 4 * self.packing(shape).working_size + super().memory(shape)


def rise_and_decay(count: int, rise_share: float = 1 / 3) -> Tensor:
    """The factor on the step size at each step: a short rise, then a line down to zero."""
    steps = torch.arange(count + 1)
    rise = (steps + 1) / min(20, math.ceil(len(steps) * rise_share))
    return torch.minimum(rise, (1 - steps / len(steps)) / 0.7).clamp(max=1)
