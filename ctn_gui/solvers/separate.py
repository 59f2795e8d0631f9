"""Solvers that fit each tensor of a batch by itself, and those among them that take a mask."""

import dataclasses
import time
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from ctn_gui.core.options import option
from ctn_gui.solvers.base import IterativeSolver, Solver, tensor_option
from ctn_gui.solvers.models import Cores
from ctn_gui.solvers.problem import HeldOut, Model, Problem, Step
from ctn_gui.tensor.formats import Kind

# Inside a long step the engine hears from the solver this often, so that the user can stop it.
REPORT_SECONDS = 0.1
_UNSEEN = (
    "Whole rows, columns or slices are missing. Low rank says nothing about those, so they got"
    " the average of the others."
)


@dataclass(frozen=True, eq=False)
class Fitted:
    """One tensor's state after a step."""

    model: Model
    errors: Tensor  # 2 × 1, as `Problem.errors`
    notice: str = ""


# Between steps it yields the share done of whatever it is busy with.
Fitting = Generator[float | Fitted, None, None]


@dataclass(frozen=True, kw_only=True)
class SeparateSolver(Solver):
    @abstractmethod
    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Work on a batch of one. A model that was yielded must never be changed in place."""

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Take one step on each tensor in turn. All get the same random numbers."""
        fittings = [
            self.fit(single, torch.Generator().manual_seed(rng.initial_seed()))
            for single in _singles(problem)
        ]
        iterative = isinstance(self, IterativeSolver)
        latest = Step(None, None, phase="Preparing")
        while True:
            states: list[Fitted] = []
            reported_at = time.monotonic()
            for fitting in fittings:
                for event in fitting:
                    if isinstance(event, Fitted):
                        states.append(event)
                        break
                    if time.monotonic() - reported_at >= REPORT_SECONDS:
                        yield Step(None, latest.model, None if iterative else event, latest.phase)
                        reported_at = time.monotonic()
                else:
                    return
            latest = Step(
                torch.cat([state.errors for state in states], dim=1),
                [state.model for state in states].__getitem__,
                progress=None if iterative else 1.0,
                notice=max(state.notice for state in states),
            )
            yield latest


def _singles(problem: Problem) -> list[Problem]:
    if len(problem.data) == 1:
        return [problem]
    observed, held = problem.observed, problem.held_out
    return [
        dataclasses.replace(
            problem,
            data=problem.data[row],
            observed=None if observed is None else observed[row if len(observed) > 1 else ...],
            held_out=held and HeldOut(held.places[row], held.values[row], held.weights[row]),
        )
        for row in (slice(index, index + 1) for index in range(len(problem.data)))
    ]


@dataclass(frozen=True, kw_only=True)
class CompletionSolver(SeparateSolver, IterativeSolver):
    family: ClassVar[str] = "Classical completion"

    tensor: str = tensor_option("natural")
    tiles: bool = option(
        True, "Cut a large picture into 256×256 tiles even when its tensor is the natural one."
    )

    @property
    def folds(self) -> bool:
        return self.tensor == "folded"

    @property
    def in_tiles(self) -> bool:
        return self.folds or self.tiles


class Scorer:
    """Turns one tensor's cores into a `Fitted`, with the average for slices never seen."""

    def __init__(self, problem: Problem, kind: Kind) -> None:
        self._problem, self._kind = problem, kind
        self._unseen: dict[int, Tensor] = {}
        if problem.observed is not None and problem.observed.any():
            for mode in range(len(problem.shape)):
                seen = problem.observed[0].movedim(mode, 0).flatten(1).any(1, keepdim=True)
                if not seen.all():
                    self._unseen[mode] = ~seen

    def __call__(self, cores: Sequence[Tensor], errors: Tensor | None = None) -> Fitted:
        """`errors`, if they are known already, are those of `cores`."""
        cores = list(cores)
        for mode, unseen in self._unseen.items():
            seen_sum = cores[mode].masked_fill(unseen, 0).sum(-2, keepdim=True)
            cores[mode] = torch.where(unseen, seen_sum / (~unseen).sum(), cores[mode])
        model = Cores(self._kind, cores)
        if errors is None or self._unseen:
            errors = self._problem.errors(model.reconstruct()[None])
        # A folded tile's unseen slices are usually the padding around a small picture.
        return Fitted(model, errors, _UNSEEN if self._unseen and not self._problem.folded else "")


def mean_filled(problem: Problem) -> Tensor:
    """One tensor with the mean of its observed values in place of the others."""
    if problem.observed is None:
        return problem.data[0]
    return torch.where(problem.observed[0], problem.data[0], problem.means[0])
