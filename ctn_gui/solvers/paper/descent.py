"""What the paper's three algorithms share: their options, and Adam."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, option
from ctn_gui.nn.inputs import is_folded_picture
from ctn_gui.solvers.base import (
    IterativeSolver,
    learning_rate_option,
    max_iterations_option,
    rank_option,
    tolerance_option,
)
from ctn_gui.solvers.layouts import MOST_SHIFTS, Folded, Layout
from ctn_gui.solvers.paper.stages import NARROW_RANK, Stages
from ctn_gui.solvers.problem import Problem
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
    "narrow_start": 0.0,
    "shifts": 1,
}


def network_rate_option(default: float | Literal["auto"]) -> Any:
    """Declare the field `network_rate`, Adam's step size for the core networks."""
    text = "Adam's step size for the core networks; Step size is that of the bias cores."
    automatic = default == AUTO
    return option(
        default, text, kind=float, low=0, high=1, automatic=automatic, label="Network step size"
    )


def first_layer_factor_option(default: float) -> Any:
    """Declare the field `first_layer_factor`, a factor on `network_rate`."""
    text = "Multiplies Network step size for the first layer and, if below 1, for the last bias."
    return option(default, text, low=0, high=1000)


def network_phase_option(default: float) -> Any:
    """Declare the field `network_phase`, the share of the steps in which θ is trained."""
    text = "Share of the steps in which the networks learn; after it, only the bias cores do."
    return option(default, text, low=0, high=1)


def beta_option(default: float, number: Literal[1, 2]) -> Any:
    """Declare the field `beta1` or `beta2`, one of Adam's two rates of decay."""
    remembered = "gradients" if number == 1 else "squared gradients"
    label = "β₁" if number == 1 else "β₂"
    return option(
        default, f"How long Adam remembers {remembered}.", low=0, high=0.9999, label=label
    )


@dataclass(frozen=True, kw_only=True)
class DescentSolver(IterativeSolver):
    """The base of GD, CTN and tCTN, with the options that they share."""

    family: ClassVar[str] = "Core Tensor Networks"
    best_settings: ClassVar = {"rank": 24, "shifts": 8, "max_iterations": 200}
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
    smoothness: float | Literal["auto"] = option(
        AUTO,
        "Penalty on differences between neighbours; auto suits a picture's damage, and 0 is Eq. 5.",
        kind=float,
        low=0,
        high=10,
        automatic=True,
    )
    narrow_start: float = option(
        0.75,
        f"Share of the steps in which a folded ring's closing bond has at most rank {NARROW_RANK},"
        " for speed.",
        low=0,
        high=1,
    )
    shifts: int = option(
        1,
        "Average this many shifted foldings: it removes the blocks, at that many times the work.",
        low=1,
        high=MOST_SHIFTS,
    )
    bonds: str = option(
        "",
        "A rank for each bond in place of Rank, from the one after the first core on, such as"
        " 4-8-12-12-12-8-4-3-3; a train has one fewer.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bond_ranks and (self.format == "cp" or self.rank == "auto"):
            raise InputError("Bonds are for a ring or a train, and not for the rank auto.")

    @property
    def bond_ranks(self) -> tuple[int, ...]:
        """The ranks that the option `bonds` lists. It is empty if that is not set."""
        rank = replace(self.options()["rank"], label="A rank in Bonds", automatic=False)
        return tuple(int(rank.parse(each)) for each in re.findall(r"[^-,\s]+", self.bonds))

    @property
    def layout(self) -> Layout:
        """A batch of folded tiles, with as many shifted copies as the option `shifts` says."""
        return Folded(shifts=self.shifts)

    def stages(self, problem: Problem, packing: Packing) -> Stages:
        """Return the run's objectives. Only a folded ring of equal bonds starts narrow."""
        is_usual = problem.layout.is_folded and self.format == "ring" and not self.bond_ranks
        steps = int(self.narrow_start * self.step_limit) if is_usual else 0
        return Stages(problem, packing, self.smoothness, self.narrow_rank(packing), steps)

    def narrow_rank(self, packing: Packing) -> int:
        """Return the rank of the closing bond during the narrow start."""
        return NARROW_RANK

    def optimiser(self, groups: list[tuple[list[Tensor], float]], steps: int) -> Adam:
        """Return Adam for groups of parameters and their step sizes, for a run of `steps`."""
        schedule = rise_and_decay(steps) if self.decay else None
        return Adam(groups, (self.beta1, self.beta2), schedule)

    def step_size(self, packing: Packing) -> float:
        """Return the step size for the cores. Auto shrinks at high ranks, to stay stable."""
        if self.learning_rate != "auto":
            return self.learning_rate
        return self.steadied(self.usual_rate, packing)

    def steadied(self, rate: float, packing: Packing) -> float:
        """Return a step size that suits low ranks, shrunk as far as this rank needs."""
        return rate if self.format == "cp" else rate * min(1, self.steady_rank / packing.rank)

    def packing(self, shape: tuple[int, ...]) -> Packing:
        """Return the layout of the cores for a tensor of this shape."""
        assert self.rank != "auto"
        bonds, count = self.bond_ranks, len(shape) - (self.format == "train")
        if bonds and len(bonds) != count:
            raise InputError(f"This {self.format} has {count} bonds, and Bonds gives {len(bonds)}.")
        return Packing(self.format, shape, max(bonds, default=self.rank), bonds)

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        penalty = 6 * math.prod(shape) if self.smoothness and is_folded_picture(shape) else 0
        return 4 * (self.packing(shape).working_size + penalty) + super().memory(shape)


def rise_and_decay(count: int, rise_share: float = 1 / 3) -> Tensor:
    """Return the step size's factor at each step: a short rise, then a line down to zero."""
    steps = torch.arange(count + 1)
    rise = (steps + 1) / min(20, math.ceil(len(steps) * rise_share))
    return torch.minimum(rise, (1 - steps / len(steps)) / 0.7).clamp(max=1)
