"""Filling by shrinking a stack's small blocks at a falling threshold (after Guleryuz 2006).

Each step takes blocks at another offset, so that none leaves its edges.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.core.options import option
from ctn_gui.solvers.base import iterations_option
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.solvers.stacks.base import StackSolver, deviation, pasted, reported, step_to
from ctn_gui.solvers.stacks.blocks import Blocks, learned_bases
from ctn_gui.solvers.stacks.denoising import Denoiser
from ctn_gui.solvers.stacks.smoothing import rough_fill

_SIDE = 12
_RELEARN_EVERY = 5
_STEPS_AN_OCTAVE = 14
# The last threshold lies between these shares of the first.
_DEEPEST, _SHALLOWEST = 1 / 2000, 1 / 40
# Sparse observations are pushed past their values, which speeds the fill. From 3 on it diverges.
_MOST_PUSH = 2.8
_MIX = _MOMENTUM = 0.5


@dataclass(frozen=True, kw_only=True)
class BlockShrinkage(StackSolver):
    name = "shrinkage"
    gains_from_rerun = True
    title = "Block shrinkage"
    summary = "Finds the fill that small 3-D blocks describe with the fewest waves."
    denoises = True

    basis: str = option(
        "cosine",
        "Along the slices: cosines in short blocks, or components learned from the whole axis,"
        " which suit spectra.",
        choices=("cosine", "learned"),
        advanced=False,
    )
    iterations: int | Literal["auto"] = iterations_option(
        "Steps from the first threshold to the last; auto goes by the data's range of detail."
    )

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        values = problem.data[0]
        if problem.observed is not None:
            values = yield from self._filled(problem, rng)
        if problem.noise is not None:
            denoiser = Denoiser(problem, pasted(problem, values), rng)
            work = denoiser.shrunk(self._learned_from(problem))
            start = 0.99 * (problem.observed is not None)
            model = Estimate(
                denoiser.unclipped((yield from reported(work, "Removing noise", start, 1)))
            )
            yield Step(None, lambda row: model, 1.0)

    def _learned_from(self, problem: Problem) -> int:
        return 2 if self.basis == "learned" else len(problem.shape)

    def _filled(self, problem: Problem, rng: torch.Generator) -> Generator[Step, None, Tensor]:
        given, weights = problem.data[0], problem.weights[0]
        push = weights * min(_MOST_PUSH, given.numel() / float(problem.counts[0]))
        estimate = ahead = rough_fill(problem)
        first = deviation(problem)
        fall = min(max(0.3 * _detail(estimate) / first, _DEEPEST), _SHALLOWEST)
        steps = round(-_STEPS_AN_OCTAVE * math.log2(fall))
        steps = steps if self.iterations == "auto" else self.iterations
        yield step_to(problem, estimate, 0.0)
        for step in range(steps):
            if step % _RELEARN_EVERY == 0:
                bases = learned_bases(estimate, problem.axes, self._learned_from(problem))
            blocks = Blocks(given, _SIDE, bases, rng)
            waves = blocks.of(torch.lerp(ahead, given, push))
            # The garrote, w (1 − t² / w²), with a higher t for steeper waves.
            floor = blocks.slopes().sqrt_().mul_((first * fall ** ((step + 1) / steps)) ** 2)
            waves.mul_(floor.div_(waves.square().add_(1e-30)).neg_().add_(1).clamp_(min=0))
            before, estimate = estimate, blocks.back(waves).lerp_(ahead, 1 - _MIX)
            ahead = before.lerp(estimate, 1 + _MOMENTUM)
            yield step_to(problem, estimate, 0.99 * (step + 1) / steps)
        return estimate


def _detail(values: Tensor) -> float:
    """The usual step from row to row, where the values are not flat."""
    steps = values.diff(dim=0).flatten()[::7].abs()
    steps = steps[steps > 1e-5 * values.abs().max()]
    return float(steps.median()) if len(steps) else math.inf
