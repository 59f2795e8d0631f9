"""Setting aside a few observed values, whose error tells when a model starts to overfit."""

import dataclasses

import torch

from ctn_gui.solvers.problem import HeldOut, Problem

# Fewer values than this give a score too noisy to trust; more than this add nothing.
_FEWEST = 30
_MOST = 50_000


def with_held_out(problem: Problem, share: float, seed: int) -> Problem:
    """Return the problem with about `share` of its observed places moved to `held_out`.

    A mask of whole pixels holds out whole pixels: a pixel's other channels would give it away.
    """
    if share == 0:
        return problem
    data = problem.data
    observed = (
        torch.ones_like(data, dtype=torch.bool) if problem.observed is None else problem.observed
    )
    # The same draw for every tensor, so that a picture's result does not depend on its batch.
    lots = torch.rand(observed.shape[1:], generator=torch.Generator().manual_seed(seed))
    shares = (_MOST / problem.counts).clamp(max=share).view(-1, *[1] * (data.ndim - 1))
    return with_places_held_out(problem, observed & (lots.to(data.device) < shares))


def with_places_held_out(problem: Problem, held: torch.Tensor) -> Problem:
    """Return the problem with the `held` places moved from training to `held_out`.

    A tensor with too few of them holds nothing out.
    """
    data = problem.data
    held[held.expand_as(data).flatten(1).sum(1) < _FEWEST] = False
    rows = [each.flatten().nonzero()[:, 0] for each in held.expand_as(data)]
    counts = data.new_tensor([len(row) for row in rows])[:, None]
    if not counts.any():
        return problem
    places = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    weights = (torch.arange(places.shape[1], device=data.device) < counts) / counts
    return dataclasses.replace(
        problem,
        data=data.masked_fill(held, 0),
        observed=~held if problem.observed is None else problem.observed & ~held,
        held_out=HeldOut(places, data.flatten(1).gather(1, places), weights),
    )
