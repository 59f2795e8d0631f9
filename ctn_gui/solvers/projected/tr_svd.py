"""Tensor ring decomposition by a sequence of SVDs (Zhao, Zhou, Xie, Zhang and Cichocki 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.projected.base import CompleteDataSolver, error_option, errors_of
from ctn_gui.solvers.separate import Fitted, Fitting
from ctn_gui.tensor.linalg import energy
from ctn_gui.tensor.ring_svd import ring_svd, ring_svd_size


@dataclass(frozen=True, kw_only=True)
class RingSVD(CompleteDataSolver):
    """TR-SVD: splits off one ring core after another, with exact SVDs."""

    name = "tr-svd"
    title = "TR-SVD"
    summary = "Splits off one core of the ring after another with exact SVDs, in a single pass."

    allowed_rse: float = error_option()

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        rank = self.rank_for(shape)
        return 4 * ring_svd_size(shape, rank) + self.model_memory(shape, rank)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Decompose the tensor, and yield its ring once."""
        data, rank = problem.data[0], self.chosen_rank(problem)
        allowed = self.allowed_rse**2 * energy(data)
        cores, error = yield from ring_svd(data, rank, allowed)
        notice = rank_notice(cores, rank, error, allowed)
        yield Fitted(Cores("ring", cores), errors_of(problem, error), notice)


def rank_notice(cores: Sequence[Tensor], rank: int, error: float, allowed: float) -> str:
    """Return sentences that say if a bond is below `rank`, or the error above that allowed."""
    bonds = [core.shape[2] for core in cores]
    sentences = [] if set(bonds) == {rank} else [f"The bonds are {', '.join(map(str, bonds))}."]
    if 0 < allowed < error:
        sentences.append("The allowed RSE is out of reach at this rank.")
    return " ".join(sentences)
