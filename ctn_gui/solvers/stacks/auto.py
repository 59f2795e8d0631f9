"""No one method wins on every stack, so try them on held-out entries, and blend the results."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.options import option
from ctn_gui.core.records import Stretch
from ctn_gui.inspection.methods import Inspection
from ctn_gui.solvers.base import RANKS, Solver
from ctn_gui.solvers.completion.als import RingAlternatingLeastSquares
from ctn_gui.solvers.completion.base import unseen_slices
from ctn_gui.solvers.completion.bcpf import BayesianCP
from ctn_gui.solvers.loop import Clock, Fit
from ctn_gui.solvers.problem import Estimate, Problem, Step, progress_steps
from ctn_gui.solvers.stacks.base import StackSolver, estimate_step, with_observed
from ctn_gui.solvers.stacks.denoising import Denoiser
from ctn_gui.solvers.stacks.gaps import Gaps, real_gaps, with_validation_split
from ctn_gui.solvers.stacks.self_trained import SelfTrained
from ctn_gui.solvers.stacks.shrinkage import BlockShrinkage
from ctn_gui.solvers.stacks.smoothing import Smoothing, rough_fill
from ctn_gui.solvers.stacks.tctv import CorrelatedTotalVariation
from ctn_gui.solvers.tiled.solver import TiledTransfer

_BAYESIAN = BayesianCP(rank=20, max_iterations=100)
# A tensor of this size may spare nothing to judge by. BCPF needs nothing.
_TINY = 4096
_SMALLEST_SHARE = 0.04
# A method's share times that of the entries held out. Below this, a second run gains under 0.1 dB.
_WORTH_A_RUN = 0.009
# A low-rank fit is given up once it stalls at so many times the blend's error.
_HOPELESS = 2.0
# A tensor counts as recovered at this share of its variance.
_EXACT = 1e-6
_TRYING_SHARE = 0.7  # of the progress bar
_FILLING_SHARE = 0.7  # of it, if there is noise too


@dataclass(frozen=True, kw_only=True)
class Blend(StackSolver):
    """The method `auto`: holds a contest of the stack methods, blends the best, and denoises."""

    name = "auto"
    title = "Auto (for stacks)"
    summary = "Tries the methods for stacks on held-out entries, and blends those that do best."
    denoises = True
    copies = 44
    shared_memory = SelfTrained.shared_memory
    inspection = Inspection(
        cores_title="The low-rank fit",
        cores_note="These cores are the low-rank fit that was tried. The result is a blend.",
    )

    effort: str = option(
        "balanced",
        "On a stack, fast tries two methods, balanced those that suit the gaps, and best all.",
        choices=("fast", "balanced", "best"),
        advanced=False,
    )

    def draft(self) -> Solver:
        """Return smoothing, for a quick first fill of a large stack."""
        return Smoothing()

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Fill the gaps by a contest, and then remove any noise."""
        last = estimate_step(problem, problem.data[0], 0.0)
        share = 1.0 if problem.noise is None else _FILLING_SHARE * (problem.observed is not None)
        if problem.observed is not None:
            for last in self._fill(problem, rng):
                yield replace(last, progress=share * (last.progress or 0))
        if problem.noise is not None:
            filled = last.model and last.model(0)
            assert isinstance(filled, Estimate)
            denoiser = Denoiser(problem, filled.values, rng)
            work = (
                denoiser.by_shrinkage(len(problem.shape))
                if self.effort == "fast"
                else denoiser.by_best_method()
            )
            values = denoiser.clipping.without_bias(
                (yield from progress_steps(work, "Removing noise", share, 1))
            )
            model = replace(filled, values=values)
            yield replace(last, errors=None, model=lambda row: model, progress=1.0)

    def _fill(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Hold entries out, let each candidate predict them, and yield the best blend so far."""
        first = rough_fill(problem)
        rough = Stretch("rough fill", Blend.name)
        yield replace(estimate_step(problem, first, 0.01, "First result"), stretch=rough)
        contest = _Contest(trial := with_validation_split(problem, rng), first, self.seed)
        if trial.held_out is None:
            yield from contest.run_alone(_BAYESIAN if first.numel() <= _TINY else BlockShrinkage())
            return
        candidates = self._candidates(trial)
        contest.expect(len(candidates) + 2 * (self.effort != "fast"))
        for name, solver in candidates.items():
            yield from contest.enter(name, solver)
        if self.effort != "fast":
            yield from contest.enter_low_rank()
        yield from contest.finish()

    def _candidates(self, trial: Problem) -> dict[str, Solver]:
        """Return the methods to try by name, as the effort and the shape of the gaps suggest."""
        found: dict[str, Solver] = {"smoothing": Smoothing(), "block shrinkage": BlockShrinkage()}
        if self.effort == "fast":
            return found
        further = [axis for axis in range(2, len(trial.shape)) if trial.axes[axis] != COLOUR]
        if further:
            found["shrinkage in a learned basis"] = BlockShrinkage(basis="learned")
        found["t-CTV"] = CorrelatedTotalVariation()
        sides, best = Gaps(real_gaps(trial)).sides, self.effort == "best"
        if min(trial.shape[:2]) >= 16:
            # Where gaps run through the slices, only the rest of each slice can say what was there.
            if best or all(sides[axis] > 1 for axis in further):
                found["Tiled tCTN slice by slice"] = TiledTransfer(effort="fast")
            if best:
                found["the self-trained network"] = SelfTrained()
        return found


@dataclass
class _Entry:
    """One method's result in a contest."""

    solver: Solver
    values: Tensor
    misses: np.ndarray  # at the held-out places

    @property
    def error(self) -> float:
        """The mean squared error at the held-out places."""
        return float(np.square(self.misses).mean())


@dataclass
class _Contest:
    """A contest of methods on one tensor. All the while, its steps show the best blend so far."""

    trial: Problem
    shown: Tensor
    seed: int
    entries: dict[str, _Entry] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    error: float | None = None
    cores: Cores | None = None
    done: float = 0.0
    each: float = 1.0  # a method's part of the progress

    def __post_init__(self) -> None:
        self._whole = self.trial.whole()
        self._model = Estimate(with_observed(self._whole, self.shown))

    def expect(self, count: int) -> None:
        """Share the progress bar among so many methods."""
        self.each = _TRYING_SHARE / count

    def run_alone(self, solver: Solver) -> Iterator[Step]:
        """Run one method without a contest, for a tensor that can spare no entries to judge by."""
        values, self.cores = yield from self._run(solver, self.trial, solver.title, solver.title)
        self.shares = {solver.title: 1.0}
        self._show(values)
        yield self._step(None, 1.0)

    def enter(self, name: str, solver: Solver) -> Generator[Step, None, _Entry]:
        """Run one method, score it on the held-out entries, blend it in, and return its entry."""
        held = self.trial.held_out
        assert held is not None
        label = (
            f"{name}, rank {solver.rank}"
            if isinstance(solver, RingAlternatingLeastSquares)
            else name
        )
        values, cores = yield from self._run(solver, self.trial, f"Trying {label}", label)
        if solver.decomposes:
            # Low rank says nothing about a slice of which nothing is observed.
            for unseen in unseen_slices(self.trial).values():
                values = torch.where(unseen, self.shown, values)
        misses = values.flatten()[held.places[0]] - held.values[0]
        entry = _Entry(solver, values, misses.cpu().double().numpy())
        if name not in self.entries or entry.error < self.entries[name].error:
            self.entries[name] = entry
            rivals = (each for each in self.entries.values() if each.solver.decomposes)
            if (
                cores is not None
                and min(rivals, key=lambda each: each.error, default=None) is entry
            ):
                self.cores = cores
            self._choose_shares()
        yield self._step(None, self.done)
        return entry

    def enter_low_rank(self) -> Iterator[Step]:
        """Enter BCPF, and then rings of rising rank for as long as low rank has a chance."""
        assert self.trial.held_out is not None and self.error is not None
        reached = real_gaps(self.trial)
        for unseen in unseen_slices(self._whole).values():
            reached &= ~unseen
        if not reached.any():
            return
        to_beat, exact = self.error, _EXACT * float(self.trial.held_out.values.var())
        lowest = (yield from self.enter("BCPF", _BAYESIAN)).error
        ring = np.inf
        for rank in RANKS:
            solver = RingAlternatingLeastSquares(rank=rank)
            hopeless = rank > RANKS[1] and lowest > _HOPELESS * to_beat
            too_large = solver.memory(self.trial.shape) > Blend().memory(self.trial.shape) + 10**8
            if lowest <= exact or hopeless or too_large:
                break
            self.each /= 2
            before, ring = ring, (yield from self.enter("TR-ALS", solver)).error
            if not ring < 0.9 * before:
                break
            lowest = min(lowest, ring)

    def finish(self) -> Iterator[Step]:
        """Run the methods that matter most again, now with the held-out entries, and blend anew."""
        assert self.trial.held_out is not None
        held = self.trial.held_out.places.numel() / float(self._whole.counts[0])
        again = [
            name
            for name, share in self.shares.items()
            if share * held >= _WORTH_A_RUN and self.entries[name].solver.gains_from_rerun
        ]
        self.each = (1 - self.done) / max(1, len(again))
        for name in again:
            entry = self.entries[name]
            entry.values, _ = yield from self._run(
                entry.solver, self._whole, f"Finishing {name}", f"finishing {name}"
            )
            self._mix()
        yield self._step(None, 1.0)

    def _run(
        self, solver: Solver, problem: Problem, phase: str, label: str
    ) -> Generator[Step, None, tuple[Tensor, Cores | None]]:
        """Run one solver to its end, or until it is hopeless.

        `phase` is for the status bar, and `label` for its stretch of the curves. Return its tensor,
        and its cores if any.
        """
        fit = Fit(replace(solver, seed=self.seed), replace(problem, noise=None), Clock())
        for _ in fit.steps():
            step = self._step(fit.latest.errors, self.done + self.each * fit.progress, phase)
            yield replace(step, stretch=Stretch(label, solver.name))
            if solver.decomposes and fit.latest.errors is not None:
                errors = fit.curves([0]).held_out
                stalled = len(errors) > 6 and errors[-1] > 0.85 * errors[-4]
                if stalled and errors[-1] > _HOPELESS * (self.error or np.inf):
                    break
        self.done += self.each
        model = fit.kept[0].model
        assert model is not None
        return model.reconstruct(), model if isinstance(model, Cores) else None

    def _choose_shares(self) -> None:
        """Find the entries' shares with the least held-out error, leaving out tiny ones."""
        names = list(self.entries)
        while True:
            misses = np.stack([self.entries[name].misses for name in names], axis=1)
            shares = _best_shares(misses)
            if shares.min() >= _SMALLEST_SHARE:
                break
            names.pop(int(shares.argmin()))
        self.shares = dict(zip(names, shares.tolist(), strict=True))
        self.error = float(np.square(misses @ shares).mean())
        self._mix()

    def _mix(self) -> None:
        """Blend the entries' tensors by their shares, and show the result."""
        total = torch.zeros_like(self.shown)
        for name, share in self.shares.items():
            total.add_(self.entries[name].values, alpha=share)
        self._show(total)

    def _show(self, values: Tensor) -> None:
        """Make these values the model of the steps that follow."""
        cores, self.shown = self.cores, values
        self._model = Estimate(with_observed(self._whole, values), sample=lambda: cores)

    def _step(self, errors: Tensor | None, progress: float, phase: str = "") -> Step:
        """Return a step whose model is the blend that is being shown."""
        model = self._model
        return Step(
            errors, lambda row: model, progress, phase, held_out=self.error, blend=self.shares
        )


def _best_shares(misses: np.ndarray) -> np.ndarray:
    """Return the shares, adding up to 1, whose mix of K × N errors has the least squares."""
    from scipy.optimize import nnls  # slow to import

    # Least ‖M v‖² + (Σv − 1)² lies on the same ray as least ‖M w‖² with Σw = 1.
    scale = max(float(np.linalg.norm(misses, axis=0).min()), 1e-12)
    triangle = np.linalg.qr(misses / scale, mode="r")
    rows = np.vstack([triangle, np.ones(misses.shape[1])])
    shares, _ = nnls(rows, np.eye(len(rows))[-1])
    return shares / shares.sum()
