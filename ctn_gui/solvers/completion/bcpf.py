"""Bayesian CP factorisation with an automatic rank (Zhao, Zhang and Cichocki 2015).

Variational inference for Gaussian noise of precision τ and factor rows with the prior
N(0, diag(γ)⁻¹). A row's posterior has the mean m and the covariance V; B = m mᵀ + V.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from ctn_gui.solvers.base import max_iterations_option, rank_option
from ctn_gui.solvers.completion.base import CompletionSolver, Scorer, mean_filled
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.cp_sweep import SliceSums, cp_start
from ctn_gui.tensor.linalg import energy, solve

# The priors are vague only on a large scale, so the data are taken as 0..255, as by the authors.
_SCALE = 255.0
_PRIOR = 1e-6
_FIRST_PRECISION = 1e4
# A component goes once its norm is this small a share of the whole's.
_VANISHED = 1e-5


@dataclass(frozen=True, kw_only=True)
class BayesianCP(CompletionSolver):
    """BCPF: fits CP factors by variational inference, and drops those that the data lack."""

    name = "bcpf"
    title = "BCPF"
    summary = "Bayesian CP: starts at a high rank, and drops the components that the data lack."
    rank_power = 1
    paper_settings: ClassVar = {"hold_out": 0.0}

    rank: int = rank_option(100, high=512, automatic=False)
    max_iterations: int = max_iterations_option(20)

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        numbers = SliceSums.size(shape, self.rank**2 // 2) + 6 * sum(shape) * self.rank**2
        return 4 * (numbers + 3 * math.prod(shape)) + super().memory(shape)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Update each factor, then γ and τ, drop the vanished components, and yield the model."""
        shape, score = problem.shape, Scorer(problem, "cp")
        data, count = _SCALE * problem.data[0], float(problem.counts[0])
        observed = data.new_ones([1] * len(shape))
        if problem.observed is not None:
            observed = problem.observed[0].to(data.dtype)
        data_sums, observed_sums, total = SliceSums(data), SliceSums(observed), energy(data)

        # No tensor of this shape needs more, and copies of one component shrink each other.
        rank = min(self.rank, math.prod(shape) // max(shape))
        means = yield from cp_start(_SCALE * mean_filled(problem), rank, rng)
        pairs = _Triangles(rank, data.device)
        # Uncertainty multiplies from mode to mode, so a higher order starts with less than V = I.
        doubt = 0.1 ** max(0, len(shape) - 3) * pairs.identity
        seconds = [pairs.packed(_outer_products(mean) + doubt) for mean in means]  # B
        precision, relevance = _FIRST_PRECISION, data.new_ones(rank)  # τ and γ
        unit = _SCALE ** (-1 / len(shape))
        while True:
            yield score([unit * mean for mean in means])
            spread = torch.zeros_like(relevance)
            for mode in range(len(shape)):
                moments = yield from data_sums(means, mode)
                grams = pairs.unpacked((yield from observed_sums(seconds, mode)))
                inverses = precision * grams + relevance.diag()
                covariances = yield from solve(inverses, pairs.identity.expand_as(inverses))
                rows = moments.view(len(covariances), -1, len(relevance))
                means[mode] = precision * (rows @ covariances).flatten(0, 1)
                second = _outer_products(means[mode]) + covariances
                seconds[mode] = pairs.packed(second)
                spread += second.diagonal(dim1=1, dim2=2).sum(0)
            relevance = (_PRIOR + sum(shape) / 2) / (_PRIOR + spread / 2)
            expected = (
                total - 2 * float((moments * means[-1]).sum()) + float((grams * second).sum())
            )
            precision = (_PRIOR + count / 2) / (_PRIOR + max(expected, 1e-6 * total) / 2)

            norms = torch.stack([mean.norm(dim=0) for mean in means]).prod(0)
            kept = norms > _VANISHED * math.sqrt(total)
            if not kept.any():  # too little is observed to tell any structure from noise
                level = [data.new_ones(length, 1) for length in shape]
                yield score([problem.means * level[0], *level[1:]])
                return
            if not kept.all():
                means, relevance = [mean[:, kept] for mean in means], relevance[kept]
                seconds = [second[:, pairs.among(kept)] for second in seconds]
                pairs = _Triangles(len(relevance), data.device)


def _outer_products(rows: Tensor) -> Tensor:
    """Return the outer product of each of I rows with itself, I × R × R."""
    return rows[:, :, None] * rows[:, None]


class _Triangles:
    """Stores symmetric R × R matrices by their upper triangles, which halves the work."""

    def __init__(self, rank: int, device: torch.device) -> None:
        rows, columns = torch.triu_indices(rank, rank)
        places = torch.empty(rank, rank, dtype=torch.long)
        places[rows, columns] = places[columns, rows] = torch.arange(len(rows))
        self._rows, self._columns = rows.to(device), columns.to(device)
        self._places = places.to(device)
        self.identity = torch.eye(rank, device=device)

    def packed(self, matrices: Tensor) -> Tensor:
        """Convert I × R × R symmetric matrices to their upper triangles, one in each row."""
        places = self._rows * len(self._places) + self._columns
        return matrices.flatten(1).gather(1, places.expand(len(matrices), -1))

    def unpacked(self, packed: Tensor) -> Tensor:
        """Convert rows of upper triangles back to I × R × R symmetric matrices."""
        places = self._places.flatten().expand(len(packed), -1)
        return packed.gather(1, places).view(-1, *self._places.shape)

    def among(self, kept: Tensor) -> Tensor:
        """Mark the packed entries that remain when only the `kept` components do."""
        return kept[self._rows] & kept[self._columns]
