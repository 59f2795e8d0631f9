"""Treating a tensor as a pile of pictures."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ctn_gui.core.damage.noise_level import Noise, white_bands
from ctn_gui.core.data.data import COLOUR, COLUMNS, PICTURE_AXES, ROWS
from ctn_gui.solvers.problem import Estimate, Model, Problem, Step

Restorer = Callable[[Problem, torch.Generator], Iterator[Step]]
_NO_SOURCE = "Slices that are wholly missing got the mean value; auto fills them from the others."


def in_standard_order(restore: Restorer, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
    """Run `restore` on the tensor with rows and columns first, colour last and a full mask.

    The steps' models come back in the tensor's own order.
    """
    ranks = {ROWS: -2, COLUMNS: -1, COLOUR: 1}
    # A problem made without names has a picture's, whatever its order.
    axes = problem.axes if len(problem.axes) == len(problem.shape) else ("",) * len(problem.shape)
    order = sorted(range(len(axes)), key=lambda axis: ranks.get(axes[axis], 0))
    data, observed = (
        None if each is None else each[0].expand(problem.shape).permute(order).contiguous()[None]
        for each in (problem.data, problem.observed)
    )
    assert data is not None
    turned = replace(problem, data=data, observed=observed, axes=tuple(axes[k] for k in order))

    def in_own_order(model: Callable[[int], Model], row: int) -> Model:
        """Return one row's estimate with its axes moved back to the tensor's own order."""
        estimate = model(row)
        assert isinstance(estimate, Estimate)
        return replace(estimate, values=estimate.values.movedim([*range(len(order))], order))

    for step in restore(turned, rng):
        yield replace(step, model=step.model and partial(in_own_order, step.model))


def overlapping_groups(count: int, size: int, stride: int) -> list[tuple[slice, torch.Tensor]]:
    """Return groups that cover `count` slices, each with its slices' weights in a blend."""
    ramp = torch.arange(1.0, size + 1)
    tent = torch.minimum(ramp, ramp.flip(0))
    starts = sorted({*range(0, count - size, stride), count - size})
    groups, total = [slice(start, start + size) for start in starts], torch.zeros(count)
    for group in groups:
        total[group] += tent
    return [(group, tent / total[group]) for group in groups]


def is_picture(problem: Problem) -> bool:
    """Tell whether the problem's tensor is a grey or colour picture."""
    return problem.axes == PICTURE_AXES and problem.shape[2:] in ((1,), (3,))


def slice_by_slice(restore: Restorer, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
    """Run a method for pictures on a picture, or on each slice of a stack by itself."""
    if is_picture(problem):
        return restore(problem, rng)
    return in_standard_order(partial(_each_slice, restore), problem, rng)


def _each_slice(restore: Restorer, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
    """Restore one slice after another, each in its own range, into one estimate."""
    channels = 3 if problem.axes[-1] == COLOUR and problem.shape[-1] == 3 else 1
    shape = (*problem.shape[:2], -1, channels)
    model = Estimate(problem.unreached())
    pictures, results = problem.data.view(shape), model.values.view(shape)
    knowns = (problem.weights > 0).view(shape)
    sigma = 0.0 if problem.noise is None else problem.noise.sigma / 255
    count, notice, weights = pictures.shape[2], "", None
    for index in range(count):
        picture, known, result = (each[:, :, index] for each in (pictures, knowns, results))
        if not known.any():
            result[:], notice = problem.means, _NO_SOURCE
        elif sigma or not known.all():
            low, span = _value_range(picture[known], sigma)
            noise = Noise(white_bands(sigma / span, channels)) if sigma else None
            values, whole = ((picture - low) / span * known)[None], bool(known.all())
            alone = Problem(data=values, observed=None if whole else known[None], noise=noise)
            for step in restore(alone, rng):
                notice, weights = step.notice or notice, step.network_parameters or weights
                if step.model:
                    result[:] = step.model(0).reconstruct().to(result.device) * span + low
                done = (index + (step.progress or 0)) / count
                yield Step(None, lambda row: model, done, "Slice by slice", notice, partial=True)
    yield Step(None, lambda row: model, 1.0, notice=notice, network_parameters=weights)


def _value_range(values: torch.Tensor, sigma: float) -> tuple[float, float]:
    """Return the value to map to 0, and the span to map to 1. Values that suit 0..1 stay."""
    low, high = (float(end) for end in values.aminmax())
    if low >= 0 and high <= 1 and high - low > 0.25:
        return 0.0, 1.0
    span = max(high - low, 6 * sigma, float(np.finfo(np.float32).eps) * 100 * abs(high), 1e-20)
    return (low + high - span) / 2, span
