"""The loss of Eq. 5 and its gradient, for methods that descend on the cores."""

from functools import cache

import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR, SPATIAL
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.contraction import Contraction
from ctn_gui.tensor.packing import Packing

# On a CPU, a batch goes through in parts of about this many numbers, to stay in the cache.
_CACHED_NUMBERS = 1_000_000
_COLOUR_SMOOTHNESS = 4.0


class Objective:
    """The loss of Eq. 5 and its gradient, for a batch of packed cores.

    Parameters
    ----------
    problem : Problem
        The data and the mask.
    packing : Packing
        The layout of the cores.
    smoothness : float
        The weight of a penalty on the differences between neighbours along the spatial axes.

    Examples
    --------
    Inside a solver's `iterate`::

        objective = Objective(problem, packing)
        errors, gradient = objective(cores)
    """

    def __init__(self, problem: Problem, packing: Packing, smoothness: float = 0.0) -> None:
        self._problem, self._smoothness = problem, smoothness
        data = problem.data
        stride = max(1, _CACHED_NUMBERS // packing.working_size) if data.is_cpu else len(data)
        plan = cache(lambda count: Contraction(packing, count, data))
        parts = (slice(row, row + stride) for row in range(0, len(data), stride))
        self._parts = [(rows, plan(len(data[rows]))) for rows in parts]
        self._seam_weights = _seam_weights(problem) if len(problem.layout.offsets) > 1 else ()

    def __call__(self, cores: Tensor) -> tuple[Tensor, Tensor]:
        """Return `Problem.errors` for packed cores of B × size, and the gradient on them.

        The gradient is that of half the sum of squares.
        """
        errors, gradient = [], torch.empty_like(cores)
        for rows, contraction in self._parts:
            estimate = contraction.forward(cores[rows])
            penalty = self._roughness(estimate, rows) if self._smoothness else None
            errors.append(self._problem.errors_in_place(estimate, rows))
            if penalty is not None:
                estimate.add_(penalty, alpha=self._smoothness)
            gradient[rows] = contraction.backward()
        return torch.cat(errors, dim=1), gradient

    def _roughness(self, estimate: Tensor, rows: slice) -> Tensor:
        """Return the gradient of half the squared differences between neighbouring values."""
        layout = self._problem.layout
        arrays = layout.to_arrays(estimate)
        places = {name: place for place, name in enumerate(self._problem.axes, 1)}
        if COLOUR in places and arrays.shape[places[COLOUR]] == 3:
            # Colour varies more slowly than brightness.
            grey = arrays.mean(places[COLOUR], keepdim=True)
            arrays = torch.lerp(grey, arrays, _COLOUR_SMOOTHNESS)
        gradient = torch.zeros_like(arrays)
        for axis in (places[name] for name in SPATIAL if name in places):
            rise = arrays.diff(dim=axis)
            if self._seam_weights:
                rise *= self._seam_weights[axis - 1][rows]
            gradient.narrow(axis, 1, rise.shape[axis]).add_(rise)
            gradient.narrow(axis, 0, rise.shape[axis]).sub_(rise)
        return layout.to_tensors(gradient)


def _seam_weights(problem: Problem) -> tuple[Tensor, ...]:
    """Return weights for the differences down and across: 0 where a roll joins two edges."""
    offsets = problem.layout.offsets
    seams = torch.tensor(offsets * (len(problem.data) // len(offsets)))
    rows, columns = (torch.arange(1, SIDE) != seams.T[..., None]).to(problem.data)
    return rows[:, :, None, None], columns[:, None, :, None]
