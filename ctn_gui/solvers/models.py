"""Decompositions as solvers hand them to the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ctn_gui.core.internals import FirstLayer, Internals
from ctn_gui.core.pixels import Floats
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.formats import Kind, contract_cp, contract_ring


def to_numpy(tensor: Tensor) -> Floats:
    return tensor.detach().float().cpu().numpy().copy()


@dataclass(frozen=True, eq=False)
class Cores:
    """One tensor's ring or train cores (R × I × R'), or CP factors (I × R)."""

    kind: Kind
    cores: Sequence[Tensor]
    main_cores: Sequence[Tensor] | None = None
    first_layer: Callable[[], FirstLayer] | None = None

    @property
    def rank(self) -> int:
        return max(core.shape[-1] for core in self.cores)

    @property
    def parameters(self) -> int:
        return sum(core.numel() for core in self.cores)

    def reconstruct(self) -> Tensor:
        contract = contract_cp if self.kind == "cp" else contract_ring
        return contract([core[None] for core in self.cores])[0]

    def internals(self) -> Internals:
        return Internals(
            format=self.kind,
            cores=tuple(map(to_numpy, self.cores)),
            main_cores=tuple(map(to_numpy, self.main_cores)) if self.main_cores else None,
            first_layer=self.first_layer() if self.first_layer else None,
        )


def unreached(problem: Problem) -> Tensor:
    """The start of an `Estimate`: the first picture, with NaN where it is yet to be restored."""
    if problem.observed is None or problem.noise is not None:
        return torch.full_like(problem.data[0], torch.nan)
    return torch.where(problem.observed[0], problem.data[0], torch.nan)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A restored picture that no single set of cores describes.

    Its solver may go on improving `picture` in place, so it must hold nothing out via the engine.
    """

    picture: Tensor
    rank: int | None = None
    internals: Callable[[], Internals | None] = lambda: None
    parameters: None = None

    def reconstruct(self) -> Tensor:
        return self.picture
