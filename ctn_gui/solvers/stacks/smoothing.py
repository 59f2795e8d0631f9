"""Normalised convolution (Knutsson and Westin 1993), with a width for each axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR
from ctn_gui.solvers.problem import Problem, Step, progress_steps
from ctn_gui.solvers.stacks.base import StackSolver, estimate_step
from ctn_gui.solvers.stacks.gaps import merge_without_leak, with_validation_split
from ctn_gui.tensor.products import along_each_mode
from ctn_gui.tensor.work import Work

# From all but no mixing along an axis, to its plain mean.
_WIDTHS = (0.03, 0.15, 0.3, 0.45, 0.65, 0.9, 1.3, 1.9, 3.0, 5.0, 10.0, 30.0, 1000.0)
_USUAL = _WIDTHS.index(0.9)
_WORTHWHILE = 0.998


@dataclass(frozen=True, kw_only=True)
class Smoothing(StackSolver):
    """Fills each gap with a weighted mean of the observed entries around it."""

    name = "smoothing"
    title = "Smoothing (not a tensor method)"
    summary = "A weighted mean of the observed neighbours, as wide along each axis as fits best."
    copies = 13

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Yield a rough fill at once, and then the fill with the widths that predict best."""
        yield estimate_step(problem, rough_fill(problem), 0.1, "First result")
        if (trial := with_validation_split(problem, rng)).held_out is None:
            return
        widths = yield from progress_steps(best_widths(trial), "Choosing widths", 0.1, 1)
        without, with_all = (smoothed(each, widths) for each in (trial, trial.whole()))
        values = merge_without_leak(trial, without, with_all) if trial is problem else with_all
        yield estimate_step(problem, values, 1.0, errors=trial.errors(without[None]))


def rough_fill(problem: Problem) -> Tensor:
    """Return the tensor smoothed with the usual widths, as a first fill."""
    return smoothed(problem, [_WIDTHS[each] for each in _usual_widths(problem)])


def smoothed(problem: Problem, widths: Sequence[float], hidden: Tensor | None = None) -> Tensor:
    """Return every entry as a mean of the observed ones around it, leaving out the `hidden`."""
    weights = problem.weights[0] if hidden is None else problem.weights[0].masked_fill(hidden, 0)
    total = blurred((problem.data[0] - problem.means).mul_(weights), widths)
    return total.div_(blurred(weights, widths).clamp_(min=1e-30)).add_(problem.means)


def blurred(values: Tensor, widths: Sequence[float]) -> Tensor:
    """Blur a tensor along each axis, with a kernel of that axis's width."""
    sizes = zip(values.shape, widths, strict=True)
    return along_each_mode(values, [[_kernel(*each, values.device)] for each in sizes])


def best_widths(problem: Problem) -> Work[list[float]]:
    """Find the widths with the lowest held-out error, one axis at a time."""
    errors: dict[tuple[int, ...], float] = {}

    def error(choice: tuple[int, ...]) -> float:
        """Return the held-out error with these widths, which are indices into `_WIDTHS`."""
        if choice not in errors and problem.held_out is not None:
            estimate = smoothed(problem, [_WIDTHS[each] for each in choice])
            errors[choice] = float(problem.held_out.error(estimate[None]))
        return errors.get(choice, 0.0)

    best = _usual_widths(problem)
    turns = [(axis, way) for axis in reversed(range(len(best))) for way in (-1, 1)] * 2
    for done, (axis, way) in enumerate(turns):
        while 0 <= best[axis] + way < len(_WIDTHS):
            other = (*best[:axis], best[axis] + way, *best[axis + 1 :])
            if not error(other) < _WORTHWHILE * error(best):
                break
            best = other
            yield done / len(turns)
    return [_WIDTHS[each] for each in best]


def _usual_widths(problem: Problem) -> tuple[int, ...]:
    """Return each axis's usual width, as an index into `_WIDTHS`. Colours are not mixed."""
    return tuple(0 if axis == COLOUR else _USUAL for axis in problem.axes)


@lru_cache(maxsize=32)
def _kernel(length: int, width: float, device: torch.device) -> Tensor:
    """Return a length × length blurring matrix, from Student's t distribution.

    That is like a Gaussian nearby, but has tails that reach across any gap.
    """
    places = torch.arange(length, dtype=torch.float32) / width
    kernel = (1 + (places[:, None] - places).square() / 7).pow(-4)
    return (kernel / kernel.sum(0)).to(device)
