"""The contest of `auto`: its candidates predict held-out entries in a sample of the stack."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR, SLICES, TIME
from ctn_gui.solvers.completion.base import unseen_slices
from ctn_gui.solvers.holdout import with_places_held_out
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.solvers.stacks.auto.blending import HOPELESS, Blending
from ctn_gui.solvers.stacks.auto.members import MEMBERS, RINGS
from ctn_gui.solvers.stacks.auto.sample import part_in, sample_box
from ctn_gui.solvers.stacks.gaps import Gaps, real_gaps, with_validation_split

# The winners run again on all the entries, so a sample can spare this share of its own.
_SAMPLE_HELD_OUT = 0.15
# Within so many entries of a cut, methods do worse than they would in the whole stack.
_EDGE = 4
_SMALLEST_SHARE = 0.04
# A member is not run on the whole stack for less than this factor on the sample's error: 0.07 dB,
# or 0.5 dB under wide gaps, whose few samples favour some member by chance.
_WORTH_A_MEMBER, _WIDE_WORTH_A_MEMBER = 1.016, 1.12
# In video, any other blend flickers or smears where motion does not. It must lead by this factor.
_LEAD_OVER_MOTION = 1.5
# A member's share times that of the entries held out. Below this, a second run gains under 0.1 dB.
_WORTH_A_RERUN = 0.009
# A tensor counts as recovered at this share of its variance.
_EXACT = 1e-6
_TRYING_SHARE = 0.5  # of the progress bar


@dataclass
class _Entry:
    """One member's result in a contest."""

    values: Tensor  # of the sample, or of the whole stack
    misses: np.ndarray  # at the held-out places

    @property
    def error(self) -> float:
        """The mean squared error at the held-out places."""
        return float(np.square(self.misses).mean())


class Contest:
    """A contest on one tensor, which sets the shares of a `Blending`."""

    def __init__(self, blending: Blending, rng: torch.Generator) -> None:
        """Choose the sample, and hold entries out of it in the shapes of the real gaps."""
        self._blending, problem = blending, blending.problem
        self._sides = Gaps(real_gaps(problem)).sides
        self._has_wide_gaps = min(self._sides[:2]) > 1
        self._box = sample_box(problem, blending.rough, self._has_wide_gaps)
        part = part_in(problem, self._box)
        self._is_sampled = part.shape != problem.shape
        self._trial = (
            self._split(part, rng) if self._is_sampled else with_validation_split(part, rng)
        )
        self._entries: dict[str, _Entry] = {}

    def _split(self, sample: Problem, rng: torch.Generator) -> Problem:
        """Return the sample with entries held out, away from the edges at which it was cut."""
        assert sample.observed is not None
        observed, inside = sample.observed[0], torch.zeros_like(sample.observed[0])
        # A margin across long gaps would show what a held-out gap hides.
        axes = zip(sample.shape, self._blending.problem.shape, self._sides, strict=True)
        margins = [
            min(_EDGE, own // 6) if own < whole and side == 1 else 0 for own, whole, side in axes
        ]
        inside[*(slice(margin, -margin or None) for margin in margins)] = True
        hidden = Gaps(~observed).among(observed & inside, _SAMPLE_HELD_OUT, rng)
        return with_places_held_out(sample, hidden[None])

    @property
    def can_judge(self) -> bool:
        """Whether the tensor could spare entries to judge by."""
        return self._trial.held_out is not None

    def steps(self, effort: str) -> Iterator[Step]:
        """Try the candidates for this effort, and then fill the whole stack with the best blend."""
        names = self._candidates(effort)
        tries_low_rank = "t-ctv" in names
        self._blending.each = _TRYING_SHARE / (len(names) + 2 * tries_low_rank)
        for name in names:
            yield from self._enter(name, self._trial)
        if tries_low_rank:
            yield from self._enter_low_rank()
        if self._prefers_motion():
            self._blend(*self._best_blend(["motion"]))
        elif self._is_sampled:
            self._drop_needless_members()
        shares, whole = self._blending.shares, self._blending.problem
        fills = {name: self._entries[name].values for name in shares}
        fills = {name: values for name, values in fills.items() if values.shape == whole.shape}
        assert self._trial.held_out is not None
        held = self._trial.held_out.places.numel() / float(whole.counts[0])
        again = [
            name
            for name in sorted(shares, key=shares.__getitem__, reverse=True)
            if name not in fills
            or (shares[name] * held >= _WORTH_A_RERUN and MEMBERS[name].solver.gains_from_rerun)
        ]
        self._entries.clear()
        yield from self._blending.finish(fills, again)

    def _candidates(self, effort: str) -> list[str]:
        """Return the names of the members to try, as the effort and the gaps' shape suggest."""
        shape, axes = self._trial.shape, self._trial.axes
        further = [axis for axis in range(2, len(shape)) if axes[axis] != COLOUR]
        has_pictures, is_best = min(shape[:2]) >= 16, effort == "best"
        # Slices without a name may be frames.
        may_move = has_pictures and any(axes[axis] in (TIME, SLICES) for axis in further)
        # Where gaps run through the slices, only the rest of each slice can say what was there.
        runs_through = all(self._sides[axis] > 1 for axis in further)
        # Under a logo, no model of a pixel's course through time has anything to go on.
        is_logo = may_move and TIME in axes and self._has_wide_gaps and runs_through
        is_thorough = is_best or not (effort == "fast" or is_logo)
        suits = {
            "motion": may_move and (self._has_wide_gaps or is_best),
            "smoothing": True,
            "shrinkage": True,
            "tiled": is_thorough and has_pictures and (runs_through or is_best),
            "learned": is_thorough and bool(further),
            "t-ctv": is_thorough,
            "self-trained": is_best and has_pictures,
        }
        return [name for name, is_suited in suits.items() if is_suited]

    def _enter(self, name: str, trial: Problem) -> Generator[Step, None, float]:
        """Run one member, blend it in, and return its error on the held-out entries."""
        blending, held = self._blending, trial.held_out
        assert held is not None
        values, cores = yield from blending.run(name, trial, "Trying")
        misses = values.flatten()[held.places[0]] - held.values[0]
        entry = _Entry(values, misses.cpu().double().numpy())
        rivals = [each for each in self._entries if MEMBERS[each].solver.decomposes]
        if cores and all(entry.error < self._entries[each].error for each in rivals):
            blending.cores = cores if values.shape == blending.rough.shape else None
        self._entries[name] = entry
        # Rings of several ranks would together fit the held-out entries by chance.
        rings = sorted(RINGS.keys() & self._entries, key=lambda each: self._entries[each].error)
        for worse in rings[1:]:
            del self._entries[worse]
        self._blend(*self._best_blend([*self._entries]))
        yield blending.step(None, blending.done)
        return entry.error

    def _enter_low_rank(self) -> Iterator[Step]:
        """Enter BCPF, and then rings of rising rank for as long as low rank has a chance."""
        blending, trial = self._blending, self._low_rank_trial()
        assert trial.held_out is not None and blending.error is not None
        reached = real_gaps(blending.problem)
        for unseen in unseen_slices(blending.problem).values():
            reached &= ~unseen
        if not reached.any():
            return
        to_beat, exact = blending.error, _EXACT * float(trial.held_out.values.var())
        shape = blending.problem.shape
        room = MEMBERS["t-ctv"].solver.memory(shape) * 2 + 10**8
        lowest, ring = (yield from self._enter("bcpf", trial)), np.inf
        for tried, (name, member) in enumerate(RINGS.items()):
            hopeless = tried > 1 and lowest > HOPELESS * to_beat
            if lowest <= exact or hopeless or member.solver.memory(shape) > room:
                break
            blending.each /= 2
            before, ring = ring, (yield from self._enter(name, trial))
            if not ring < 0.9 * before:
                break
            lowest = min(lowest, ring)

    def _low_rank_trial(self) -> Problem:
        """Return the sample or, under scattered gaps, the whole stack less the held-out entries.

        A low-rank model gains from entries anywhere, and a sample may have too few to find it.
        """
        whole, held = self._blending.problem, self._trial.held_out
        if self._has_wide_gaps or not self._is_sampled:
            return self._trial
        assert held is not None
        in_sample = held.places.new_zeros(self._trial.data.numel(), dtype=torch.bool)
        hidden = torch.zeros_like(whole.data, dtype=torch.bool)
        hidden[0][self._box] = in_sample.index_fill(0, held.places[0], True).view(self._trial.shape)
        return with_places_held_out(whole, hidden)

    def _best_blend(self, names: list[str]) -> tuple[dict[str, float], float]:
        """Return these members' shares with the least held-out error, without tiny ones, and it."""
        misses = np.stack([self._entries[name].misses for name in names], axis=1)
        shares = _best_shares(misses)
        if shares.min() < _SMALLEST_SHARE:
            return self._best_blend([name for name in names if name != names[shares.argmin()]])
        error = float(np.square(misses @ shares).mean())
        return dict(zip(names, shares.tolist(), strict=True)), error

    def _prefers_motion(self) -> bool:
        """Tell whether this is a video in which the best blend has no clear lead over motion."""
        if "motion" not in self._entries or TIME not in self._trial.axes:
            return False
        return self._entries["motion"].error <= _LEAD_OVER_MOTION * (self._blending.error or 0)

    def _drop_needless_members(self) -> None:
        """Leave out the members that gain too little for the time of a run on the whole stack."""
        shares = self._blending.shares
        # The best member often gains more from the whole stack than a weak one, which then harms.
        errors = {name: self._entries[name].error for name in shares}
        strong = [name for name in shares if errors[name] <= HOPELESS * min(errors.values())]
        shares, error = self._best_blend(strong)
        limit = error * (_WIDE_WORTH_A_MEMBER if self._has_wide_gaps else _WORTH_A_MEMBER)
        while len(shares) > 1:
            costly = [
                name for name in shares if self._entries[name].values.shape == self._trial.shape
            ]
            fewer = [self._best_blend([*filter(name.__ne__, shares)]) for name in costly]
            best = min(fewer, key=lambda each: each[1], default=None)
            if best is None or best[1] > limit:
                break
            shares, error = best
        self._blend(shares, error)

    def _blend(self, shares: dict[str, float], error: float) -> None:
        """Take these shares, and show their blend in the sample."""
        blending = self._blending
        blending.shares, blending.error = shares, error
        fills = {name: self._entries[name].values for name in shares}
        shown = blending.rough.clone()
        if all(each.shape == shown.shape for each in fills.values()):
            shown = blending.mix(fills)
        else:
            parts = {
                name: each[self._box] if each.shape == shown.shape else each
                for name, each in fills.items()
            }
            shown[self._box] = blending.mix(parts)
        blending.show(shown)


def _best_shares(misses: np.ndarray) -> np.ndarray:
    """Return the shares, adding up to 1, whose mix of K × N errors has the least squares."""
    from scipy.optimize import nnls  # slow to import

    # Least ‖M v‖² + (Σv − 1)² lies on the same ray as least ‖M w‖² with Σw = 1.
    scale = max(float(np.linalg.norm(misses, axis=0).min()), 1e-12)
    triangle = np.linalg.qr(misses / scale, mode="r")
    rows = np.vstack([triangle, np.ones(misses.shape[1])])
    shares, _ = nnls(rows, np.eye(len(rows))[-1])
    return shares / shares.sum()
