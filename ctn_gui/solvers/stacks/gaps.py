"""Hiding observed entries in the shapes of the real gaps.

A method that is good at single entries may be useless for a lost slice, so it must be trained and
judged on what it will meet.
"""

import math

import torch
from torch import Tensor

from ctn_gui.solvers.holdout import with_places_held_out
from ctn_gui.solvers.problem import Problem

# So many gaps are enough to judge by, within these shares of the observed entries.
_ENOUGH_GAPS, _LEAST_SHARE, _MOST_SHARE = 3000, 0.01, 0.06
_MOST_DOUBLINGS = 24


class Gaps:
    """The pattern of a tensor's real gaps, from which look-alike gaps can be drawn."""

    def __init__(self, missing: Tensor) -> None:
        self._missing = missing.cpu()
        share = float(missing.count_nonzero()) / missing.numel()
        self.sides = [_cell_side(self._missing, axis, share) for axis in range(missing.ndim)]

    def among(self, observed: Tensor, share: float, rng: torch.Generator) -> Tensor:
        """Mark about `share` of the observed entries, in shapes like the real gaps.

        None are marked if that would leave too few.
        """
        known = observed.cpu()
        wanted, pattern = math.ceil(share * int(known.count_nonzero())), _rolled(self._missing, rng)
        for _ in range(_MOST_DOUBLINGS):
            if (found := int((hidden := pattern & known).count_nonzero())) >= wanted:
                break
            pattern |= _rolled(pattern, rng)
        if found > wanted:
            lots = self._cell_lots(rng)
            hidden &= lots <= lots[hidden].kthvalue(wanted).values.item()
        if 2 * hidden.count_nonzero() > known.count_nonzero():
            hidden.zero_()
        return hidden.to(observed.device)

    def _cell_lots(self, rng: torch.Generator) -> Tensor:
        """Return a random number for each entry, the same throughout a cell that can hold a gap."""
        shape = self._missing.shape
        cells = [-(-length // side) for length, side in zip(shape, self.sides, strict=True)]
        lots = torch.rand(cells, generator=rng)
        for axis, side in enumerate(self.sides):
            if 1 < side < shape[axis]:
                lots = lots.repeat_interleave(side, axis).narrow(axis, 0, shape[axis])
        return lots.expand(shape)


def with_validation_split(problem: Problem, rng: torch.Generator) -> Problem:
    """Return the problem with entries held out, unless it has some or can spare none."""
    if problem.held_out is not None or problem.observed is None:
        return problem
    observed = problem.observed[0]
    gaps = Gaps(~observed)
    share = _ENOUGH_GAPS * math.prod(gaps.sides) / float(problem.counts[0])
    hidden = gaps.among(observed, min(max(share, _LEAST_SHARE), _MOST_SHARE), rng)
    return with_places_held_out(problem, hidden[None])


def real_gaps(problem: Problem) -> Tensor:
    """Mark the entries that are missing, without those that are only held out."""
    whole = problem.whole().observed
    assert whole is not None
    return ~whole[0]


def merge_without_leak(problem: Problem, without: Tensor, with_all: Tensor) -> Tensor:
    """Return the fill that saw the held-out entries, but at their places the other one.

    `without` is the fill that did not see them, so that it can still be scored there.
    """
    return torch.where(real_gaps(problem), with_all, without)


def _cell_side(missing: Tensor, axis: int, share: float) -> int:
    """Return a few times the gaps' length along an axis, or 1 if entries go missing singly."""
    changes = missing.diff(dim=axis)
    if not (count := int(changes.count_nonzero())):
        return missing.shape[axis]
    length = 2 * share * (1 - share) * changes.numel() / count
    return 1 if length < 1.5 else min(missing.shape[axis], math.ceil(4 * length))


def _rolled(pattern: Tensor, rng: torch.Generator) -> Tensor:
    """Return a pattern rolled by a random distance along each axis."""
    shifts = [int(torch.randint(length, (), generator=rng)) for length in pattern.shape]
    return pattern.roll(shifts, list(range(pattern.ndim)))
