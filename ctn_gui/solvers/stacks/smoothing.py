"""Normalised convolution (Knutsson and Westin 1993), with a width for each axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.solvers.stacks.base import StackSolver, reported, step_to
from ctn_gui.solvers.stacks.gaps import honest, judged
from ctn_gui.tensor.products import along_each_mode
from ctn_gui.tensor.work import Work

# From all but no mixing along an axis, to its plain mean.
_WIDTHS = (0.03, 0.15, 0.3, 0.45, 0.65, 0.9, 1.3, 1.9, 3.0, 5.0, 10.0, 30.0, 1000.0)
_USUAL = _WIDTHS.index(0.9)
_WORTHWHILE = 0.998


@dataclass(frozen=True, kw_only=True)
class Smoothing(StackSolver):
    name = "smoothing"
    title = "Smoothing (not a tensor method)"
    summary = "A weighted mean of the observed neighbours, as wide along each axis as fits best."
    copies = 13

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        yield step_to(problem, rough_fill(problem), 0.1, "First result")
        if (trial := judged(problem, rng)).held_out is None:
            return
        widths = yield from reported(best_widths(trial), "Choosing widths", 0.1, 1)
        without, with_all = (smoothed(each, widths) for each in (trial, trial.whole()))
        values = honest(trial, without, with_all) if trial is problem else with_all
        yield step_to(problem, values, 1.0, errors=trial.errors(without[None]))


def rough_fill(problem: Problem) -> Tensor:
    return smoothed(problem, [_WIDTHS[each] for each in _start(problem)])


def smoothed(problem: Problem, widths: Sequence[float], hidden: Tensor | None = None) -> Tensor:
    """Every entry as a mean of the observed ones around it, leaving out the `hidden`."""
    weights = problem.weights[0] if hidden is None else problem.weights[0].masked_fill(hidden, 0)
    total = blurred((problem.data[0] - problem.means).mul_(weights), widths)
    return total.div_(blurred(weights, widths).clamp_(min=1e-30)).add_(problem.means)


def blurred(values: Tensor, widths: Sequence[float]) -> Tensor:
    sizes = zip(values.shape, widths, strict=True)
    return along_each_mode(values, [[_kernel(*each, values.device)] for each in sizes])


def best_widths(problem: Problem) -> Work[list[float]]:
    """Those with the lowest held-out error, found one axis at a time."""
    errors: dict[tuple[int, ...], float] = {}

    def error(choice: tuple[int, ...]) -> float:
        if choice not in errors and problem.held_out is not None:
            estimate = smoothed(problem, [_WIDTHS[each] for each in choice])
            errors[choice] = float(problem.held_out.error(estimate[None]))
        return errors.get(choice, 0.0)

    best = _start(problem)
    turns = [(axis, way) for axis in reversed(range(len(best))) for way in (-1, 1)] * 2
    for done, (axis, way) in enumerate(turns):
        while 0 <= best[axis] + way < len(_WIDTHS):
            other = (*best[:axis], best[axis] + way, *best[axis + 1 :])
            if not error(other) < _WORTHWHILE * error(best):
                break
            best = other
            yield done / len(turns)
    return [_WIDTHS[each] for each in best]


def _start(problem: Problem) -> tuple[int, ...]:
    return tuple(0 if axis == COLOUR else _USUAL for axis in problem.axes)


@lru_cache(maxsize=32)
def _kernel(length: int, width: float, device: torch.device) -> Tensor:
    """Student's t: like a Gaussian nearby, but with tails that reach across any gap."""
    places = torch.arange(length, dtype=torch.float32) / width
    kernel = (1 + (places[:, None] - places).square() / 7).pow(-4)
    return (kernel / kernel.sum(0)).to(device)
