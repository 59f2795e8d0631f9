"""Choosing the part of a stack on which `auto` holds its contest."""

import itertools
import math
from dataclasses import replace

import numpy as np
from torch import Tensor

from ctn_gui.core.data.data import BANDS, COLOUR, COLUMNS, ROWS
from ctn_gui.core.geometry.box import Box, whole
from ctn_gui.solvers.problem import Problem

# The longest axis is cut first, with its length counted so many times.
_LENGTH_WEIGHTS = {ROWS: 1.0, COLUMNS: 1.0, BANDS: 0.25, COLOUR: 0.0}
_FURTHER_WEIGHT, _STRIP_WEIGHT = 2.5, 0.3
# The values in a sample, for scattered gaps and for wide ones, of which fewer fit in it.
SAMPLE_VALUES, _WIDE_SAMPLE_VALUES = 150_000, 250_000
_MOST_PLACES = 5  # along each axis


def sample_box(problem: Problem, rough: Tensor, has_wide_gaps: bool) -> Box:
    """Return the box of the sample, which lies where a poor fill would cost the most.

    That is where much is missing, and where the smooth fill `rough` fits the rest badly. A tensor
    of under twice a sample's size is taken whole.
    """
    values = _WIDE_SAMPLE_VALUES if has_wide_gaps else SAMPLE_VALUES
    if math.prod(problem.shape) < 2 * values:
        return whole(problem.shape)
    sizes = list(problem.shape)
    weights = [_LENGTH_WEIGHTS.get(axis, _FURTHER_WEIGHT) for axis in problem.axes]
    if has_wide_gaps:
        # Such gaps, and what moves behind them, need room in the plane.
        weights[:2] = (0.5 * weight for weight in weights[:2])
    else:
        # A tall strip meets more of the scene than a square does.
        weights[0] *= _STRIP_WEIGHT
    while math.prod(sizes) > values:
        longest = int(np.multiply(sizes, weights).argmax())
        sizes[longest] = int(0.95 * sizes[longest])
    known = problem.weights[0]
    misfit = problem.residual(rough[None])[0].square_().add_(known, alpha=1e-9)

    def cost(box: Box) -> float:
        """Return the share of a box that is missing, times the misfit of the rest."""
        return float((1 - known[box].mean()) * misfit[box].sum())

    return max(itertools.product(*map(_spans, problem.shape, sizes)), key=cost)


def _spans(length: int, size: int) -> list[slice]:
    """Return spans of this size that cover a length, and overlap by half if few are enough."""
    count = max(math.ceil(length / size), min(_MOST_PLACES, math.ceil(2 * length / size) - 1))
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]


def part_in(problem: Problem, box: Box) -> Problem:
    """Return the problem of one box of a tensor, which must have a full mask."""
    assert problem.observed is not None
    data, observed = (each[:, *box].contiguous() for each in (problem.data, problem.observed))
    return replace(problem, data=data, observed=observed)
