"""Randomized TR-SVD (Yuan, Li, Cao and Zhao 2019)."""

import dataclasses
from dataclasses import dataclass

import torch

from ctn_gui.core.cores import Cores
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.projected.base import ProjectedSolver, error_option
from ctn_gui.solvers.projected.tr_svd import rank_notice
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.ring_svd import ring_svd, ring_svd_size
from ctn_gui.tensor.work import stage


@dataclass(frozen=True, kw_only=True)
class RandomizedRingSVD(ProjectedSolver):
    """rTR-SVD: takes the TR-SVD of a random projection."""

    name = "rtr-svd"
    title = "rTR-SVD"
    summary = "TR-SVD of a small random projection of the tensor: the quickest decomposition here."
    instant = True

    allowed_rse: float = error_option()

    def working_size(self, shape: tuple[int, ...], rank: int) -> int:
        """Return roughly how many numbers it holds to decompose a projected tensor."""
        return ring_svd_size(shape, rank)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Project the tensor, decompose that, and yield the lifted ring once."""
        rank = self.chosen_rank(problem)
        projection = yield from stage(self.projected(problem, rank), 0, 0.8)
        allowed = self.allowed_rse**2 * projection.energy
        remaining = max(0.0, allowed - projection.floor)
        cores, error = yield from stage(ring_svd(projection.tensor, rank, remaining), 0.8, 1)
        state = self.fitted(problem, projection, Cores("ring", projection.lift(cores)), error)
        notice = rank_notice(cores, rank, projection.floor + error, allowed)
        yield dataclasses.replace(state, notice=f"{notice} {state.notice}".strip())
