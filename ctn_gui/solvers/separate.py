"""Solvers that fit each tensor of a batch by itself."""

import dataclasses
import time
from abc import abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.problem import HeldOut, Model, Problem, Step

# Inside a long step the engine hears from the solver this often, so that the user can stop it.
REPORT_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Fitted:
    """One tensor's model and errors after a step."""

    model: Model
    errors: Tensor  # 2 × 1, as `Problem.errors`
    notice: str = ""


# Between steps it yields the share done of whatever it is busy with.
Fitting = Generator[float | Fitted, None, None]


@dataclass(frozen=True, kw_only=True)
class SeparateSolver(Solver):
    """The base of solvers that fit each tensor of a batch by itself."""

    @abstractmethod
    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Solve a batch of one tensor, and yield each state.

        Never change a model that was yielded.
        """

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Take one step on each tensor in turn. All get the same random numbers."""
        fittings = [
            self.fit(single, torch.Generator().manual_seed(rng.initial_seed()))
            for single in _split_batch(problem)
        ]
        iterative = self.stopping_rule is not None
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


def _split_batch(problem: Problem) -> list[Problem]:
    """Split a problem into one problem for each of its tensors."""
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
