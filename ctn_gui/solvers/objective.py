"""The loss of Eq. 5 and its gradient, for methods that descend on the cores."""

from functools import cache
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.smoothness import FoldedSmoothness, Smoothness, strength_for
from ctn_gui.tensor import devices
from ctn_gui.tensor.contraction import Contraction
from ctn_gui.tensor.packing import Packing

# On a CPU, a batch goes through in parts of about this many numbers, to stay in the cache.
_CACHED_NUMBERS = 1_000_000


class Objective:
    """The loss of Eq. 5 and its gradient, for a batch of packed cores.

    Parameters
    ----------
    problem : Problem
        The data and the mask.
    packing : Packing
        The layout of the cores.
    smoothness : float or "auto"
        The weight of a penalty on the differences between neighbours along the spatial axes.
        "auto" suits it to the damage of a picture that is being restored, and is 0 for other data.

    Examples
    --------
    Inside a solver's `iterate`::

        objective = Objective(problem, packing)
        errors, gradient = objective(cores)
    """

    def __init__(
        self, problem: Problem, packing: Packing, smoothness: float | Literal["auto"] = 0.0
    ) -> None:
        self._problem, data = problem, problem.data
        self._smoothness: Smoothness | None = None
        if strength := strength_for(problem, smoothness, packing.size):
            kind = FoldedSmoothness if problem.layout.is_folded else Smoothness
            self._smoothness = kind(problem, strength)
        # A smoothed picture is far less exact than bfloat16, but Eq. 5 alone may fit exactly.
        is_rough = strength is not None and problem.layout.is_folded
        rounded = is_rough and devices.fast_bfloat16(data.device)
        stride = max(1, _CACHED_NUMBERS // packing.working_size) if data.is_cpu else len(data)
        plan = cache(lambda count: Contraction(packing, count, data, may_round=rounded))
        parts = (slice(row, row + stride) for row in range(0, len(data), stride))
        self._parts = [(rows, plan(len(data[rows]))) for rows in parts]

    def __call__(self, cores: Tensor) -> tuple[Tensor, Tensor]:
        """Return `Problem.errors` for packed cores of B × size, and the gradient on them.

        The gradient is that of half the sum of squares, and of the penalty.
        """
        errors, gradient = [], torch.empty_like(cores)
        for rows, contraction in self._parts:
            estimate = contraction.forward(cores[rows])
            penalty = self._smoothness.gradient(estimate, rows) if self._smoothness else None
            errors.append(self._problem.errors_in_place(estimate, rows))
            if penalty is not None:
                estimate.add_(penalty)
            gradient[rows] = contraction.backward()
        return torch.cat(errors, dim=1), gradient
