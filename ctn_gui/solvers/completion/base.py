"""What the completion methods share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.options import option
from ctn_gui.solvers.base import IterativeSolver, tensor_option
from ctn_gui.solvers.layouts import Folded, Layout, Tiles, Whole
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.separate import Fitted, SeparateSolver
from ctn_gui.tensor.packing import Kind

_UNSEEN = (
    "Whole rows, columns or slices are missing. Low rank says nothing about those, so they got"
    " the average of the others."
)


@dataclass(frozen=True, kw_only=True)
class CompletionSolver(SeparateSolver, IterativeSolver):
    """The base of the classical methods that fit one low-rank model to each tensor."""

    family: ClassVar[str] = "Classical completion"

    tensor: str = tensor_option("natural")
    tiles: bool = option(
        True, "Cut a large picture into 256×256 tiles even when its tensor is the natural one."
    )

    @property
    def layout(self) -> Layout:
        """The folded layout, tiles or the whole picture, as the options say."""
        return Folded() if self.tensor == "folded" else Tiles() if self.tiles else Whole()


class Scorer:
    """Builds one tensor's `Fitted` from its cores. Unobserved slices get the others' average."""

    def __init__(self, problem: Problem, kind: Kind) -> None:
        self._problem, self._kind = problem, kind
        self._unseen = {mode: each.view(-1, 1) for mode, each in unseen_slices(problem).items()}

    def __call__(self, cores: Sequence[Tensor], errors: Tensor | None = None) -> Fitted:
        """Return the model of these cores with its errors, which the caller may give if known."""
        cores = list(cores)
        for mode, unseen in self._unseen.items():
            seen_sum = cores[mode].masked_fill(unseen, 0).sum(-2, keepdim=True)
            cores[mode] = torch.where(unseen, seen_sum / (~unseen).sum(), cores[mode])
        model = Cores(self._kind, cores)
        if errors is None or self._unseen:
            errors = self._problem.errors(model.reconstruct()[None])
        # A folded tile's unseen slices are usually the padding around a small picture.
        padded = self._problem.layout.is_folded
        return Fitted(model, errors, _UNSEEN if self._unseen and not padded else "")


def unseen_slices(problem: Problem) -> dict[int, Tensor]:
    """Return, for each mode that has any, a mask of the slices without an observed value."""
    found: dict[int, Tensor] = {}
    if problem.observed is not None and problem.observed.any():
        for mode in range(order := len(problem.shape)):
            seen = problem.observed[0].movedim(mode, 0).flatten(1).any(1)
            if not seen.all():
                found[mode] = ~seen.view(-1, *[1] * (order - 1 - mode))
    return found


def mean_filled(problem: Problem) -> Tensor:
    """Return the first tensor, with the mean of its observed values in place of the others."""
    if problem.observed is None:
        return problem.data[0]
    return torch.where(problem.observed[0], problem.data[0], problem.means[0])
