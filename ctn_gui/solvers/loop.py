"""The one run loop: it owns timing, curves, stopping, and the choice of the step to keep."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.records import Curves, StopReason, Stretch
from ctn_gui.solvers.base import Solver, StoppingRule
from ctn_gui.solvers.problem import Model, Problem, Step
from ctn_gui.tensor import devices

# Convergence is judged over this many checks, since one step's change is noisy.
_WINDOW = 5
_DIVERGED = 1e6


class Clock:
    """A stopwatch for the solver's time, which leaves out what the watcher takes."""

    now = staticmethod(time.perf_counter)

    def __init__(self) -> None:
        self._earlier = 0.0
        self._since: float | None = self.now()  # None while paused

    def __call__(self) -> float:
        """Return the seconds counted so far."""
        return self._earlier + (0.0 if self._since is None else self.now() - self._since)

    @contextmanager
    def paused(self) -> Iterator[float]:
        """Stop counting for the duration, and give the seconds so far."""
        self._earlier, self._since = self(), None
        try:
            yield self._earlier
        finally:
            self._since = self.now()

    def wait_for(self, device: torch.device) -> None:
        """Wait until a GPU has done its queued work, and count that time even during a pause."""
        began = self.now()
        devices.wait_for(device)
        if self._since is None:
            self._earlier += self.now() - began


@dataclass
class Kept:
    """The best step so far for one tensor of the batch."""

    model: Model | None = None
    held_out: float = math.nan
    step: int = 0


@dataclass
class Fit:
    """One solver at work on one batch. Iterate over `steps()`; stop early with `finish`."""

    solver: Solver
    problem: Problem
    clock: Clock
    step: int = -1
    stop: StopReason | None = None
    notices: list[str] = field(default_factory=list)
    network_parameters: int | None = None

    def __post_init__(self) -> None:
        self._rule = self.solver.stopping_rule
        self.kept = [Kept() for _ in self.problem.data]
        self.latest = Step(None, None)
        self._lowest = np.full(len(self.kept), np.inf)
        # A score from few values is lowest at some early step by luck. Within this share of the
        # lowest, the later step is the better bet.
        held = self.problem.held_out
        self._luck = 0.7 * held.weights[:, 0].sqrt().cpu().numpy() if held else 0.0
        self._checked: Step | None = None
        self._unread: list[Tensor] = []
        # 2 × B for each step. Small arrays would each pin a freed tensor's memory in glibc's heap.
        self._errors: list[list[list[float]]] = []
        self._seconds: list[float] = []
        self._stretches: list[Stretch] = []
        self._began = self.clock()
        self._timed = 0  # steps that the device is known to have finished
        self._measured: dict[tuple[str, int, object], float] = {}

    def steps(self) -> Iterator[None]:
        """Advance the solver, yielding after each of its steps until it is time to stop."""
        rng = torch.Generator().manual_seed(self.solver.seed)
        for latest in self.solver.iterate(self.problem, rng):
            self.latest = latest
            if self.latest.notice and self.latest.notice not in self.notices:
                self.notices.append(self.latest.notice)
            self.network_parameters = self.latest.network_parameters or self.network_parameters
            if self.latest.errors is not None:
                self.step += 1
                self._note_stretch()
                self._unread.append(self.latest.errors)
                self._seconds.append(self.clock())
                if self._is_check_due():
                    self._catch_up()
                    self.stop = self._check()
            yield
            if self.stop:
                return
        self.finish(StopReason.FINISHED)

    def finish(self, reason: StopReason) -> None:
        """End the fit for this reason, after keeping the latest step if it is the best."""
        self._catch_up()
        if self.stop is None:
            diverged = self._checked is not self.latest and self._check() is StopReason.DIVERGED
            self.stop = StopReason.DIVERGED if diverged else reason

    @property
    def progress(self) -> float:
        """The share of the work that is done, from 0 to 1."""
        if self.latest.progress is not None:
            return self.latest.progress
        if self._rule:
            return max(0, self.step) / max(1, self._rule.step_limit)
        return 0.0

    def current(self, row: int) -> Model | None:
        """Return one tensor's model as it is now, which need not be the best."""
        self._catch_up()
        if self.latest.model is None or self.stop is StopReason.DIVERGED:
            return self.kept[row].model
        return self.latest.model(row)

    def measure(self, curve: str, value: float, owner: object = None) -> None:
        """Record this step's "psnr" or "rank", for one picture (`owner`) or for the whole batch."""
        self._measured[curve, self.step, owner] = value

    def curves(self, rows: list[int], owner: object = None) -> Curves:
        """Return the curves of some of the batch's tensors, averaged."""
        self._read_errors()
        count = len(self._errors)
        errors = np.reshape(self._errors, (count, 2, len(self.kept)))[:, :, rows]
        known = ~np.isnan(errors)
        with np.errstate(invalid="ignore"):
            loss, held_out = (errors.sum(2, where=known) / known.sum(2)).T.astype(np.float64)
        measured = {"psnr": np.full(count, np.nan), "rank": np.full(count, np.nan)}
        for (curve, step, measured_for), value in self._measured.items():
            if step >= 0 and measured_for in (None, owner):
                measured[curve][step] = value
        steps = np.arange(count, dtype=np.float64)
        seconds, stretches = np.array(self._seconds), tuple(self._stretches)
        return Curves(steps, seconds, loss, held_out, **measured, stretches=stretches)

    def _note_stretch(self) -> None:
        """Begin a new stretch at this step, if it belongs to another candidate than the last."""
        stretch = self.latest.stretch
        if stretch and not (self._stretches and self._stretches[-1].label == stretch.label):
            self._stretches.append(replace(stretch, start=self.step))

    def _is_check_due(self) -> bool:
        """Tell whether the errors are to be read and judged at this step."""
        if self._rule is None:
            return True
        return self.step % self._rule.check_every == 0 or self.step >= self._rule.step_limit

    def _catch_up(self) -> None:
        """Wait for a GPU, and share the time out among the steps since the last wait."""
        if self.problem.data.is_cpu:
            return
        self.clock.wait_for(self.problem.data.device)
        start = self._seconds[self._timed - 1] if self._timed else self._began
        ends = np.linspace(start, self.clock(), len(self._seconds) - self._timed + 1)
        self._seconds[self._timed :] = ends[1:].tolist()
        self._timed = len(self._seconds)

    def _read_errors(self) -> None:
        """Copy the errors of the steps since the last reading from the device."""
        if self._unread:
            self._errors.extend(torch.stack(self._unread).tolist())
            self._unread.clear()

    def _check(self) -> StopReason | None:
        """Keep the latest step where it is the best, and return a reason to stop, or None."""
        self._read_errors()
        self._checked = self.latest
        loss, held_out = (
            np.array(self._errors[-1]) if self._errors else np.full((2, len(self.kept)), np.nan)
        )
        sound = np.ones(len(self.kept), bool)
        if self._rule and self._errors:
            sound = loss <= _DIVERGED * max(1.0, *self._errors[0][0])
        if self.latest.held_out is not None:
            held_out = np.full(len(self.kept), self.latest.held_out)
        if self.latest.model is not None:
            self._keep(self.latest.model, sound, held_out)
        if not sound.all():
            self.notices.append(
                "The loss diverged, so an earlier step was kept; take smaller steps."
            )
            return StopReason.DIVERGED
        return self._reason_to_stop(self._rule) if self._rule else None

    def _keep(self, model: Callable[[int], Model], sound: np.ndarray, held_out: np.ndarray) -> None:
        """Keep this step's model for each `sound` tensor with a held-out error near its best."""
        if self.problem.held_out is not None:
            self._lowest = np.fmin(self._lowest, held_out)
            sound = sound & ~(held_out > self._lowest * (1 + self._luck))
        for row in np.flatnonzero(sound).tolist():
            self.kept[row] = Kept(model(row), float(held_out[row]), self.step)
        first = self.kept[0].model if self.kept[0].step == self.step else model(0)
        if first is not None and first.rank is not None:
            self.measure("rank", first.rank)

    def _reason_to_stop(self, rule: StoppingRule) -> StopReason | None:
        """Apply the stopping rule, and return why the run is to stop now, or None."""
        if self.step >= rule.step_limit:
            return StopReason.FINISHED
        if rule.tolerance is None:
            return None
        window = _WINDOW * rule.check_every
        patience = max(window, rule.step_limit // 3)
        if all(self.step - kept.step > patience for kept in self.kept):
            return StopReason.HELD_OUT
        if self.step >= window:
            before, now = np.array([self._errors[-1 - window][0], self._errors[-1][0]])
            if (np.abs(before - now) <= rule.tolerance * window * before + 1e-14).all():
                return StopReason.CONVERGED
        return None


def joined(parts: list[Curves]) -> Curves:
    """Join the curves of batches that ran one after another, end to end."""
    columns = {
        name: np.concatenate([np.empty(0), *(getattr(part, name) for part in parts)])
        for name in ("seconds", "loss", "held_out", "psnr", "rank")
    }
    offsets = accumulate((len(part.step) for part in parts), initial=0)
    stretches = tuple(
        replace(each, start=offset + each.start)
        for part, offset in zip(parts, offsets, strict=False)
        for each in part.stretches
    )
    steps = np.arange(len(columns["loss"]), dtype=np.float64)
    return Curves(step=steps, **columns, stretches=stretches)
