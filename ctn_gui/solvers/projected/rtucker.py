"""Randomized Tucker decomposition (Zhou, Cichocki and Xie 2014), refined by TensorLy's HOOI."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores, contract_tucker
from ctn_gui.solvers.base import max_iterations_option
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.projected.base import AlternatingSolver, own_rank_option
from ctn_gui.solvers.separate import Fitting
from ctn_gui.tensor.linalg import energy, factorable, leading_vectors, unfolding


@dataclass(frozen=True, kw_only=True)
class RandomizedTucker(AlternatingSolver):
    """rTucker: fits a Tucker model to a random projection."""

    name = "rtucker"
    title = "rTucker"
    summary = "A small core tensor and a basis for each mode, from a random projection."
    rank_power: ClassVar[int] = 1

    rank: int | Literal["auto"] = own_rank_option(4096)
    max_iterations: int = max_iterations_option(3)

    def prepare(self) -> None:
        """Import TensorLy's torch backend, before the clock starts."""
        import tensorly.backend.pytorch_backend  # noqa: F401

    def working_size(self, shape: tuple[int, ...], rank: int) -> int:
        """Return roughly how many numbers it holds to decompose a projected tensor."""
        return 10 * math.prod(shape)

    def fit(self, problem: Problem, rng: torch.Generator) -> Fitting:
        """Project the tensor, start from its HOSVD, and yield the model after each sweep."""
        rank = self.chosen_rank(problem)
        projection = yield from self.projected(problem, rank)
        tensor, total = projection.tensor, energy(projection.tensor)
        ranks = [min(rank, length) for length in tensor.shape]
        # No unfolding of the core has more independent rows than it has columns.
        ranks = [min(each, math.prod(ranks) // each) for each in ranks]
        factors = []
        for mode, count in enumerate(ranks):
            factors.append((yield from leading_vectors(unfolding(tensor, mode), count))[0])
        core = contract_tucker([factor.T for factor in factors], tensor)
        while True:
            model = Cores("tucker", [*projection.lift(factors), core])
            yield self.fitted(problem, projection, model, max(0.0, total - energy(core)))
            core, *factors = _hooi_sweep(tensor, core, factors)


def _hooi_sweep(tensor: Tensor, core: Tensor, factors: list[Tensor]) -> list[Tensor]:
    """Return the core and the factors after one sweep of higher-order orthogonal iteration."""
    import tensorly  # slow to import
    from tensorly.decomposition import partial_tucker

    start = factorable(core), [factorable(factor) for factor in factors]
    with tensorly.backend_context("pytorch", local_threadsafe=True):
        (core, factors), _ = partial_tucker(
            factorable(tensor), core.shape, n_iter_max=1, init=start
        )
    return [part.to(tensor.device) for part in (core, *factors)]
