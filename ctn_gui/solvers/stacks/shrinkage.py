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
from ctn_gui.solvers.problem import Estimate, Problem, Step, progress_steps
from ctn_gui.solvers.stacks.base import (
    StackSolver,
    deviation,
    estimate_step,
    with_observed,
)
from ctn_gui.solvers.stacks.blocks import BlockTransform, learned_bases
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
    """Fills and denoises a stack by shrinking the coefficients of its small 3-D blocks."""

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
        """Fill the gaps, and then remove any noise."""
        values = problem.data[0]
        if problem.observed is not None:
            values = yield from self._fill(problem, rng)
        if problem.noise is not None:
            denoiser = Denoiser(problem, with_observed(problem, values), rng)
            work = denoiser.by_shrinkage(self._first_learned_axis(problem))
            start = 0.99 * (problem.observed is not None)
            model = Estimate(
                denoiser.clipping.without_bias(
                    (yield from progress_steps(work, "Removing noise", start, 1))
                )
            )
            yield Step(None, lambda row: model, 1.0)

    def _first_learned_axis(self, problem: Problem) -> int:
        """Return the first axis whose basis is learned, or the order if there is none."""
        return 2 if self.basis == "learned" else len(problem.shape)

    def _fill(self, problem: Problem, rng: torch.Generator) -> Generator[Step, None, Tensor]:
        """Shrink at a falling threshold, yield each estimate, and return the last."""
        given, weights = problem.data[0], problem.weights[0]
        push = weights * min(_MOST_PUSH, given.numel() / float(problem.counts[0]))
        estimate = ahead = rough_fill(problem)
        first = deviation(problem)
        fall = min(max(0.3 * _typical_step(estimate) / first, _DEEPEST), _SHALLOWEST)
        steps = round(-_STEPS_AN_OCTAVE * math.log2(fall))
        steps = steps if self.iterations == "auto" else self.iterations
        yield estimate_step(problem, estimate, 0.0)
        for step in range(steps):
            if step % _RELEARN_EVERY == 0:
                bases = learned_bases(estimate, problem.axes, self._first_learned_axis(problem))
            blocks = BlockTransform(given, _SIDE, bases, rng)
            waves = blocks.forward(torch.lerp(ahead, given, push))
            # The garrote, w (1 − t² / w²), with a higher t for steeper waves.
            floor = blocks.slopes().sqrt_().mul_((first * fall ** ((step + 1) / steps)) ** 2)
            waves.mul_(floor.div_(waves.square().add_(1e-30)).neg_().add_(1).clamp_(min=0))
            before, estimate = estimate, blocks.inverse(waves).lerp_(ahead, 1 - _MIX)
            ahead = before.lerp(estimate, 1 + _MOMENTUM)
            yield estimate_step(problem, estimate, 0.99 * (step + 1) / steps)
        return estimate


def _typical_step(values: Tensor) -> float:
    """Return the median difference between neighbouring rows, where values are not flat."""
    steps = values.diff(dim=0).flatten()[::7].abs()
    steps = steps[steps > 1e-5 * values.abs().max()]
    return float(steps.median()) if len(steps) else math.inf
