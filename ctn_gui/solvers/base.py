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
    """Declare a solver's field `rank`.

    Parameters
    ----------
    default, high : int
        The default rank, and the highest that is allowed.
    automatic : bool
        Whether the rank may be "auto". The engine then tries rising ranks, and takes the one with
        the best held-out score, which needs an `IterativeSolver`.

    Examples
    --------
    >>> rank: int = rank_option(8)
    """
    text = "Size of the bonds between cores: more keeps more detail, and overfits sooner."
    return option(default, text, low=1, high=high, automatic=automatic, advanced=False)


def iterations_option(text: str) -> Any:
    """Declare the field `iterations`, a number of steps or auto, with this help text."""
    return option(AUTO, text, kind=int, low=0, high=1_000_000, automatic=True)


def max_iterations_option(default: int) -> Any:
    """Declare an `IterativeSolver`'s field `max_iterations`, with another default.

    Examples
    --------
    >>> max_iterations: int = max_iterations_option(500)
    """
    text = "The most steps to take when Iterations is auto."
    return option(default, text, low=1, high=1_000_000, label="Step limit")


def tolerance_option(default: float) -> Any:
    """Declare the field `tolerance`, the relative change in the loss that counts as converged."""
    text = "Stop once the loss changes by less than this share of itself in a step."
    return option(default, text, low=0, high=1)


def hold_out_option(default: float) -> Any:
    """Declare the field `hold_out`, the share of observed values kept out of training."""
    text = "Share of the observed values kept out of training, to find the step that restores best."
    return option(default, text, low=0, high=0.5, label="Hold out")


def learning_rate_option(default: float | Literal["auto"] = AUTO) -> Any:
    """Declare the field `learning_rate`, Adam's step size or auto."""
    text = "Adam's step size; auto suits the method and rank (in CTN: large, as for GD)."
    return option(default, text, kind=float, low=1e-6, high=1, automatic=True, label="Step size")


def weights_option() -> Any:
    """Declare the field `weights`, the path of a pretrained file."""
    text = "A file made by pretraining on your own pictures; empty uses the shipped weights."
    return option("", text, is_file=True)


def tensor_option(default: Literal["folded", "natural"]) -> Any:
    """Declare the field `tensor`, folded or natural. `Solver.layout` must follow it."""
    text = "Fold each 256×256 tile to order nine, or keep the natural rows × columns × colour."
    return option(default, text, choices=("folded", "natural"))


class StoppingRule(NamedTuple):
    """When the engine stops a solver that would yield for ever."""

    step_limit: int
    check_every: int  # steps between two looks at the errors
    tolerance: float | None  # the loss's relative change in a step; None goes on to the limit


@dataclass(frozen=True, kw_only=True)
class Solver(Options, ABC):
    """The base of every method: a frozen dataclass whose fields are all options.

    A subclass sets `name`, `title`, `summary` and `family`, and writes `iterate`, which ends by
    itself. docs/plugins.md has the contract.

    Raises
    ------
    InputError
        If an option's value is not allowed.

    Examples
    --------
    >>> @dataclass(frozen=True, kw_only=True)
    ... class MeanFill(Solver):
    ...     name, title, family = "mean", "Mean fill", "Examples"
    ...     summary = "Fills the gaps with the mean of the rest."
    ...
    ...     def iterate(self, problem, rng):
    ...         filled = problem.data + (1 - problem.weights) * problem.means[0]
    ...         yield Step(problem.errors(filled), lambda row: Estimate(filled[row]))
    """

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
        """How the engine is to cut a picture into tensors for this solver."""
        return Whole()

    @property
    def stopping_rule(self) -> StoppingRule | None:
        """When the engine is to stop `iterate`, or None if that ends by itself."""
        return None

    @property
    def held_out_share(self) -> float:
        """The share of the observed values that the engine keeps from the solver, to score it."""
        return 0.0

    @property
    def is_settled(self) -> bool:
        """Whether it treats all the pieces of an image alike, with no search on each.

        If not, the engine first runs it on one piece, until a step gives `Step.settled`.
        """
        return True

    @classmethod
    def trainer(cls) -> type[Training] | None:
        """Return the class with which `ctn pretrain` makes this solver's weights, or None."""
        return None

    @classmethod
    def training_options(cls) -> dict[str, Option]:
        """Return the options of `ctn pretrain` that only this method's training has."""
        trainer = cls.trainer()
        return trainer.Settings.options() if trainer else {}

    def refusal(self, *, masked: bool, noisy: bool) -> str | None:
        """Return a sentence if this solver cannot take a problem with holes or noise, or None."""
        return None

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        return 4 * 7 * math.prod(shape)

    def reason_against_batching(self, tiles: int) -> str | None:
        """Return a sentence if so many tiles of one picture should not run jointly, or None."""
        return None

    def rank_within(self, shape: tuple[int, ...], numbers: float) -> int | None:
        """Return the rank at which the cores hold at most so many numbers, for compressing.

        The result is None if the options settle the rank.
        """
        return None

    def prepare(self) -> None:
        """Load libraries and weights, before the clock starts."""

    def draft(self) -> "Solver | None":
        """Return a fast solver for the first preview of a large stack, or None."""
        return None

    def retouch(self, repaired: Repaired, rng: torch.Generator) -> Iterator[Retouch] | None:
        """Return the steps of a last stage that sees the whole restored picture, or None."""
        return None

    @abstractmethod
    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Solve `problem` on the device that it is on, and yield a `Step` for each state.

        `rng` is a CPU generator. Never yield inside `torch.no_grad()`: that would switch gradients
        off for the caller.
        """


@dataclass(frozen=True, kw_only=True)
class IterativeSolver(Solver):
    """A solver whose `iterate` yields for ever. The engine stops it, and keeps its best step.

    It has the options `iterations`, `max_iterations`, `tolerance` and `hold_out`.
    docs/example-plugin is a whole example.
    """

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
        """The most steps that a run takes."""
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
