"""Randomized TR-ALS (Yuan, Li, Cao and Zhao 2019)."""

from dataclasses import dataclass
from typing import Literal

import torch

from ctn_gui.core.cores import Cores
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.projected.base import AlternatingSolver, own_rank_option
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.linalg import energy
from ctn_gui.tensor.ring_svd import ring_start, ring_svd_size
from ctn_gui.tensor.ring_sweep import sweep, sweep_size


@dataclass(frozen=True, kw_only=True)
class RandomizedRingALS(AlternatingSolver):
    """rTR-ALS: fits a ring to a random projection, by alternating least squares."""

    name = "rtr-als"
    title = "rTR-ALS"
    summary = "TR-ALS on a small random projection of the tensor: slower than rTR-SVD, and closer."

    rank: int | Literal["auto"] = own_rank_option(64)

    def working_size(self, shape: tuple[int, ...], rank: int) -> int:
        """Return roughly how many numbers it holds to decompose a projected tensor."""
        return ring_svd_size(shape, rank) + sweep_size(shape, rank)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Project the tensor, start from its TR-SVD, and yield the lifted ring after each sweep."""
        rank = self.chosen_rank(problem)
        projection = yield from self.projected(problem, rank)
        cores = yield from ring_start(projection.tensor, rank, rng, closed=True)
        while True:
            error = energy(Cores("ring", cores).reconstruct().sub_(projection.tensor))
            yield self.fitted(problem, projection, Cores("ring", projection.lift(cores)), error)
            yield from sweep(projection.tensor, cores)
