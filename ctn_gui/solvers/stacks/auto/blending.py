"""Running the members of a blend one after another, as the steps of one run."""

import math
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.records import Stretch
from ctn_gui.solvers.completion.base import unseen_slices
from ctn_gui.solvers.holdout import with_held_out
from ctn_gui.solvers.loop import Clock, Fit
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.solvers.stacks.auto.members import MEMBERS, format_blend
from ctn_gui.solvers.stacks.base import with_observed
from ctn_gui.solvers.stacks.smoothing import rough_fill

# A candidate is given up once it stalls at so many times the blend's error.
HOPELESS = 2.0
# Those that lower a threshold step by step also seem to stall, until this much of their progress.
_JUDGED_FROM = 0.8


class Fill(NamedTuple):
    """One member's tensor, with its cores if it has any."""

    values: Tensor
    cores: Cores | None


@dataclass
class Blending:
    """The state of a run of `auto`. All the while, its steps show the best blend so far."""

    problem: Problem
    rough: Tensor  # a smooth fill, or NaN in the gaps if there is none
    seed: int
    shares: dict[str, float] = field(default_factory=dict)
    error: float | None = None  # of the blend, on the held-out entries
    cores: Cores | None = None
    done: float = 0.0
    each: float = 1.0  # a member's part of the progress
    is_settled: bool = False  # whether `shares` are final

    def __post_init__(self) -> None:
        self.show(self.rough)

    def run(self, name: str, problem: Problem, doing: str) -> Generator[Step, None, Fill]:
        """Run one member to its end, or until it is clearly losing a contest, and return its fill.

        `doing` is the verb for the status bar.
        """
        label, solver = MEMBERS[name]
        stretch = Stretch(label if doing != "Finishing" else f"finishing {label}", solver.name)
        given = replace(problem, noise=None)
        if given.held_out is None:
            given = with_held_out(given, solver.held_out_share, self.seed)
        fit = Fit(replace(solver, seed=self.seed), given, Clock())
        for _ in fit.steps():
            done = self.done + self.each * fit.progress
            yield replace(self.step(fit.latest.errors, done, f"{doing} {label}"), stretch=stretch)
            if not self.is_settled and self._is_losing(fit):
                break
        self.done += self.each
        model = fit.kept[0].model
        assert model is not None
        values = model.reconstruct()
        if solver.decomposes:
            # Low rank says nothing about a slice of which nothing is observed.
            for unseen in unseen_slices(problem).values():
                values = torch.where(unseen, rough_fill(problem), values)
        return Fill(values, model if isinstance(model, Cores) else None)

    def _is_losing(self, fit: Fit) -> bool:
        """Tell whether a member's held-out error has stalled far above the blend's."""
        if fit.latest.errors is None or not (fit.solver.decomposes or fit.progress > _JUDGED_FROM):
            return False
        errors = fit.curves([0]).held_out
        has_stalled = len(errors) > 6 and errors[-1] > 0.85 * errors[-4]
        return bool(has_stalled and errors[-1] > HOPELESS * (self.error or math.inf))

    def finish(self, fills: Mapping[str, Tensor], again: list[str]) -> Iterator[Step]:
        """Run the members in `again` on all the observed entries, and blend them with `fills`."""
        self.is_settled, fills = True, dict(fills)
        yield self.step(None, self.done)
        self.each = (1 - self.done) / max(1, len(again))
        for name in again:
            doing = "Running" if self.error is None else "Finishing"
            fills[name], cores = yield from self.run(name, self.problem, doing)
            self.cores = cores or self.cores
            self.show(self.mix(fills))
        yield self.step(None, 1.0)

    def mix(self, fills: Mapping[str, Tensor]) -> Tensor:
        """Return the blend of those members of which there are `fills`."""
        shares = {name: share for name, share in self.shares.items() if name in fills}
        total = torch.zeros_like(fills[next(iter(shares))])
        for name, share in shares.items():
            total.add_(fills[name], alpha=share / sum(shares.values()))
        return total

    def show(self, values: Tensor) -> None:
        """Make these values the model of the steps that follow."""
        cores, self._is_partial = self.cores, values is self.rough and bool(values.isnan().any())
        self._model = Estimate(with_observed(self.problem, values), sample=lambda: cores)

    def step(self, errors: Tensor | None, progress: float, phase: str = "") -> Step:
        """Return a step whose model is the blend that is being shown."""
        model = self._model
        return Step(
            errors,
            lambda row: model,
            progress,
            phase,
            partial=self._is_partial,
            held_out=self.error,
            blend={MEMBERS[name].label: share for name, share in self.shares.items()},
            settled={"blend": format_blend(self.shares)} if self.is_settled else {},
        )
