"""Randomized CP-ALS (Erichson, Manohar, Brunton and Kutz 2017).

TensorLy's `parafac` would not do: it fails on singular normal equations, as any flat picture
gives, and for the colour mode it builds a matrix of rows × columns × rank.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch

from ctn_gui.core.cores import Cores
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.projected.base import AlternatingSolver, own_rank_option
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.cp_sweep import SliceSums, cp_start
from ctn_gui.tensor.linalg import energy, least_squares


@dataclass(frozen=True, kw_only=True)
class RandomizedCP(AlternatingSolver):
    """rCP-ALS: fits CP factors to a random projection, by alternating least squares."""

    name = "rcp-als"
    title = "rCP-ALS"
    summary = "CP by alternating least squares, on a small random projection of the tensor."
    rank_power: ClassVar[int] = 1

    rank: int | Literal["auto"] = own_rank_option(4096)

    def working_size(self, shape: tuple[int, ...], rank: int) -> int:
        """Return roughly how many numbers it holds to decompose a projected tensor."""
        return 3 * math.prod(shape) + SliceSums.size(shape, rank) + (len(shape) + 4) * rank**2

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Project the tensor, and yield the lifted factors after each sweep."""
        rank = self.chosen_rank(problem)
        projection = yield from self.projected(problem, rank)
        factors = yield from cp_start(projection.tensor, rank, rng)
        sums, grams = SliceSums(projection.tensor), [factor.T @ factor for factor in factors]
        while True:
            error = energy(Cores("cp", factors).reconstruct().sub_(projection.tensor))
            yield self.fitted(problem, projection, Cores("cp", projection.lift(factors)), error)
            for mode in range(len(factors)):
                gram = torch.stack(grams[:mode] + grams[mode + 1 :]).prod(0)
                factors[mode] = yield from least_squares((yield from sums(factors, mode)), gram)
                grams[mode] = factors[mode].T @ factors[mode]
