"""Hiding observed entries in the shapes of the real gaps.

A method that is good at single entries may be useless for a lost slice, so it must be trained and
judged on what it will meet.
"""

import math

import torch
from torch import Tensor

from ctn_gui.solvers.holdout import holding
from ctn_gui.solvers.problem import Problem

# So many gaps are enough to judge by, within these shares of the observed entries.
_ENOUGH_GAPS, _LEAST_SHARE, _MOST_SHARE = 3000, 0.01, 0.06
_MOST_DOUBLINGS = 24


class Gaps:
    def __init__(self, missing: Tensor) -> None:
        self._missing = missing.cpu()
        share = float(missing.count_nonzero()) / missing.numel()
        self.sides = [_side(self._missing, axis, share) for axis in range(missing.ndim)]

    def among(self, observed: Tensor, share: float, rng: torch.Generator) -> Tensor:
        """About `share` of the observed entries, or none if that would leave too few."""
        known = observed.cpu()
        wanted, pattern = math.ceil(share * int(known.count_nonzero())), _moved(self._missing, rng)
        for _ in range(_MOST_DOUBLINGS):
            if (found := int((hidden := pattern & known).count_nonzero())) >= wanted:
                break
            pattern |= _moved(pattern, rng)
        if found > wanted:
            lots = self._lots(rng)
            hidden &= lots <= lots[hidden].kthvalue(wanted).values.item()
        if 2 * hidden.count_nonzero() > known.count_nonzero():
            hidden.zero_()
        return hidden.to(observed.device)

    def _lots(self, rng: torch.Generator) -> Tensor:
        """A random number for each entry, the same throughout a cell that can hold a gap."""
        shape = self._missing.shape
        cells = [-(-length // side) for length, side in zip(shape, self.sides, strict=True)]
        lots = torch.rand(cells, generator=rng)
        for axis, side in enumerate(self.sides):
            if 1 < side < shape[axis]:
                lots = lots.repeat_interleave(side, axis).narrow(axis, 0, shape[axis])
        return lots.expand(shape)


def judged(problem: Problem, rng: torch.Generator) -> Problem:
    """`problem` with entries held out, unless it has some or can spare none."""
    if problem.held_out is not None or problem.observed is None:
        return problem
    observed = problem.observed[0]
    gaps = Gaps(~observed)
    share = _ENOUGH_GAPS * math.prod(gaps.sides) / float(problem.counts[0])
    hidden = gaps.among(observed, min(max(share, _LEAST_SHARE), _MOST_SHARE), rng)
    return holding(problem, hidden[None])


def real_gaps(problem: Problem) -> Tensor:
    """What is missing, without what is only held out."""
    whole = problem.whole().observed
    assert whole is not None
    return ~whole[0]


def honest(problem: Problem, without: Tensor, with_all: Tensor) -> Tensor:
    """The fill that saw the held-out entries, but at their own places the one that did not."""
    return torch.where(real_gaps(problem), with_all, without)


def _side(missing: Tensor, axis: int, share: float) -> int:
    """A few times the gaps' length along an axis, or 1 if neighbours go missing independently."""
    changes = missing.diff(dim=axis)
    if not (count := int(changes.count_nonzero())):
        return missing.shape[axis]
    length = 2 * share * (1 - share) * changes.numel() / count
    return 1 if length < 1.5 else min(missing.shape[axis], math.ceil(4 * length))


def _moved(pattern: Tensor, rng: torch.Generator) -> Tensor:
    shifts = [int(torch.randint(length, (), generator=rng)) for length in pattern.shape]
    return pattern.roll(shifts, list(range(pattern.ndim)))
