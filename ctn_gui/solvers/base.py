"""What every solver declares. A solver is a frozen set of options with one generator."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import torch

from ctn_gui.core.options import AUTO, Option, Options, Value, option
from ctn_gui.inspection.methods import Inspection
from ctn_gui.learning.training import Training
from ctn_gui.solvers.layouts import Layout, Whole
from ctn_gui.solvers.problem import Problem, Repaired, Retouch, Step

DEVICES = (AUTO, "cpu", "cuda", "mps")
# Those that a search for the rank tries.
RANKS = (2, 4, 6, 8, 12, 16, 24, 32)


def rank_option(default: int, high: int = 128, automatic: bool = True) -> Any:
    """With `automatic`, the engine tries rising ranks and takes the best held-out score."""
    text = "Size of the bonds between cores: more keeps more detail, and overfits sooner."
    return option(default, text, low=1, high=high, automatic=automatic, advanced=False)


def iterations_option(text: str) -> Any:
    return option(AUTO, text, kind=int, low=0, high=1_000_000, automatic=True)


def max_iterations_option(default: int) -> Any:
    text = "The most steps to take when Iterations is auto."
    return option(default, text, low=1, high=1_000_000, label="Step limit")


def tolerance_option(default: float) -> Any:
    text = "Stop once the loss changes by less than this share of itself in a step."
    return option(default, text, low=0, high=1)


def hold_out_option(default: float) -> Any:
    text = "Share of the observed values kept out of training, to find the step that restores best."
    return option(default, text, low=0, high=0.5, label="Hold out")


def learning_rate_option(default: float | Literal["auto"] = AUTO) -> Any:
    text = "Adam's step size; auto suits the method and rank (in CTN: large, as for GD)."
    return option(default, text, kind=float, low=1e-6, high=1, automatic=True, label="Step size")


def weights_option() -> Any:
    text = "A file made by pretraining on your own pictures; empty uses the shipped weights."
    return option("", text, is_file=True)


def tensor_option(default: Literal["folded", "natural"]) -> Any:
    """Name the field `tensor`, and follow it in `Solver.layout`."""
    text = "Fold each 256×256 tile to order nine, or keep the natural rows × columns × colour."
    return option(default, text, choices=("folded", "natural"))


class StoppingRule(NamedTuple):
    """When the engine stops a solver that would yield for ever."""

    step_limit: int
    check_every: int  # steps between two looks at the errors
    tolerance: float | None  # the loss's relative change in a step; None goes on to the limit


@dataclass(frozen=True, kw_only=True)
class Solver(Options, ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    family: ClassVar[str]
    paper_settings: ClassVar[Mapping[str, Value]] = {}
    # Those that give its best picture, where the defaults are a quicker or plainer method.
    best_settings: ClassVar[Mapping[str, Value]] = {}
    pictures_only: ClassVar[bool] = False
    # Whether one set of its cores describes a whole tensor.
    decomposes: ClassVar[bool] = True
    # Its own views and exported arrays, beside those that any cores have.
    inspection: ClassVar[Inspection] = Inspection()
    # Whether it decomposes a picture fast enough to follow a slider.
    instant: ClassVar[bool] = False
    # Its cores grow as this power of the rank: 2 for a ring or a train, 1 for CP.
    rank_power: ClassVar[int] = 2
    # Whether `auto` runs it again on all the entries, once it has done well with some held out.
    gains_from_rerun: ClassVar[bool] = False
    # Bytes that a batch takes whatever its size, beside `memory` for each tensor.
    shared_memory: ClassVar[int] = 0

    device: str = option(
        AUTO,
        "Where to compute; auto takes an NVIDIA GPU, then an Apple GPU, then the CPU.",
        choices=DEVICES,
        advanced=False,
    )
    seed: int = option(0, "The same seed gives the same result.", low=0, high=2**31 - 1)

    @property
    def layout(self) -> Layout:
        """How it wants a picture."""
        return Whole()

    @property
    def stopping_rule(self) -> StoppingRule | None:
        """When the engine is to stop `iterate`, or None if that ends by itself."""
        return None

    @property
    def held_out_share(self) -> float:
        """The share of the observed values that the engine keeps from the solver, to score it."""
        return 0.0

    @classmethod
    def trainer(cls) -> type[Training] | None:
        """What `ctn pretrain` makes its weights with, if it has any."""
        return None

    @classmethod
    def training_options(cls) -> dict[str, Option]:
        """Return the options of `ctn pretrain` that only this method's training has."""
        trainer = cls.trainer()
        return trainer.Settings.options() if trainer else {}

    def refusal(self, *, masked: bool, noisy: bool) -> str | None:
        """Why this solver cannot take such a problem, if it cannot."""
        return None

    def memory(self, shape: tuple[int, ...]) -> int:
        """Roughly the most bytes that one tensor of this shape takes."""
        return 4 * 7 * math.prod(shape)

    def why_one_by_one(self, tiles: int) -> str | None:
        """Why so many tiles of one picture should not run as a batch, if they should not."""
        return None

    def rank_within(self, shape: tuple[int, ...], numbers: float) -> int | None:
        """The rank to compress at, in at most so many numbers. None if the options settle it."""
        return None

    def prepare(self) -> None:
        """Load libraries and weights, before the clock starts."""

    def draft(self) -> "Solver | None":
        """One whose first step is to fill all the pieces, before this one starts on any."""
        return None

    def retouch(self, repaired: Repaired, rng: torch.Generator) -> Iterator[Retouch] | None:
        """A last stage, if it has one for such a picture, that sees the whole of it."""
        return None

    @abstractmethod
    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Work on `problem`, on the device that it is on. `rng` is a CPU generator.

        Never yield inside `torch.no_grad()`: that would switch gradients off for the caller.
        """


@dataclass(frozen=True, kw_only=True)
class IterativeSolver(Solver):
    """A solver that yields for ever. The engine decides when to stop, and which step to keep."""

    # The engine reads the errors only this often, so that a GPU need not wait for it.
    check_every: ClassVar[int] = 1

    iterations: int | Literal["auto"] = iterations_option(
        "Take exactly this many steps; auto stops when the result no longer improves."
    )
    max_iterations: int = max_iterations_option(100)
    tolerance: float = tolerance_option(1e-4)
    hold_out: float = hold_out_option(0.02)

    @property
    def step_limit(self) -> int:
        return self.max_iterations if self.iterations == "auto" else self.iterations

    @property
    def stopping_rule(self) -> StoppingRule:
        """The options' rule: a fixed number of steps, or until the result stops improving."""
        tolerance = self.tolerance if self.iterations == "auto" else None
        return StoppingRule(self.step_limit, self.check_every, tolerance)

    @property
    def held_out_share(self) -> float:
        """The option `hold_out`."""
        return self.hold_out
