"""The penalty on the differences between neighbours, and its automatic weight for pictures.

The penalty is Σ ρ(d) over the differences d between neighbours along the spatial axes, in opponent
colours. ρ(d) is d² / 2, or Huber's function, which goes on as a straight line beyond a threshold.
A penalty on the squared Laplacian may be added.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.damage.noise_level import OPPONENT
from ctn_gui.core.data.data import COLOUR, SPATIAL
from ctn_gui.core.geometry import folding
from ctn_gui.solvers.problem import Problem

# Colour varies more slowly than brightness, so its differences count twice.
_TO_OPPONENT = OPPONENT * np.array([[1], [2], [2]], np.float32)
# The automatic strength is the sum of two parts, for values of 0..1. The first suited every rank
# and every rate of missing values on the training photographs, and the second is for noise.
_BASE_WEIGHT, _BASE_THRESHOLD = 0.07, 0.07
_WEIGHT_PER_VARIANCE, _NOISE_THRESHOLD = 90.0, 0.03
# Cores with this share of the tensor's values, as just above rank 32, get the whole part for noise.
# Beyond it, the first part gives way to curvature, at this rate of exchange.
_AMPLE_SHARE, _CURVATURE = 0.185, 0.15


class Strength(NamedTuple):
    """How strongly each of B tensors is smoothed."""

    weights: Tensor  # B
    thresholds: Tensor | None = None  # B; Huber's, or None for squares throughout
    curvature: float = 0.0  # the weight of half the squared Laplacian


def strength_for(
    problem: Problem, smoothness: float | Literal["auto"], parameters: int
) -> Strength | None:
    """Return the strength that the option `smoothness` asks for, or None for no penalty.

    A number is the weight of plain squares. "auto" is for pictures that are being restored. It has
    Huber's function, which spares edges, and it grows with the variance of each picture's noise.
    That part is less for cores of few `parameters`, which have no room for the noise anyway.
    Cores of very many could put a spike on each observed value, so they get a penalty on curvature.
    """
    data = problem.data
    if smoothness != "auto":
        return Strength(data.new_full((len(data),), smoothness)) if smoothness else None
    if problem.picture_noise is None:
        return None
    variances = data.new_tensor(problem.picture_noise).square()
    room = parameters / (_AMPLE_SHARE * math.prod(problem.shape))
    for_noise = _WEIGHT_PER_VARIANCE * math.sqrt(min(1, room)) * variances
    base = _BASE_WEIGHT / max(1, room)
    weights = base + for_noise
    thresholds = (base * _BASE_THRESHOLD + for_noise * _NOISE_THRESHOLD) / weights
    return Strength(weights, thresholds, _CURVATURE * (_BASE_WEIGHT - base))


class Smoothness:
    """The penalty's gradient, for tensors that have the data's own axes."""

    # How many pixels' colours one row of a product converts. Rows of only 3 numbers are slow.
    _PIXELS = 1

    def __init__(self, problem: Problem, strength: Strength) -> None:
        places = {name: place for place, name in enumerate(problem.axes, 1)}
        self._axes = [places[name] for name in SPATIAL if name in places]
        self._colour = -1 if problem.layout.is_folded else places.get(COLOUR)
        if self._colour is not None and problem.data.shape[self._colour] != 3:
            self._colour = None
        basis = _TO_OPPONENT if self._colour is not None else np.ones((1, 1))
        basis = np.kron(np.eye(1 if self._colour is None else self._PIXELS), basis)
        matrix = torch.tensor(basis, dtype=problem.data.dtype, device=problem.data.device)
        # In units of the threshold, ρ′ has the same limits for every tensor.
        self._is_limited = strength.thresholds is not None
        units = strength.thresholds if strength.thresholds is not None else 1.0
        self._inward = matrix.T * (torch.ones_like(strength.weights) / units)[:, None, None]
        self._outward = matrix * (strength.weights * units)[:, None, None]
        self._curvature = strength.curvature / strength.weights if strength.curvature else None

    def gradient(self, estimate: Tensor, rows: slice) -> Tensor:
        """Return the weighted penalty's gradient on `estimate`, some `rows` of the batch."""
        values = self._converted(estimate, self._inward[rows])
        gradient = self._roughness(values, rows, self._is_limited)
        if self._curvature is not None:
            laplacian = self._roughness(values, rows, is_limited=False)
            bending = self._roughness(laplacian, rows, is_limited=False)
            gradient.addcmul_(bending, self._curvature[rows].view(-1, *[1] * (values.ndim - 1)))
        return self._converted(gradient, self._outward[rows])

    def _converted(self, values: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each tensor's colours by its matrix, or other values by its one number."""
        if self._colour is None:
            return values * matrices.view(-1, *[1] * (values.ndim - 1))
        pixels = values.movedim(self._colour, -1)
        product = pixels.reshape(len(values), -1, matrices.shape[1]) @ matrices
        return product.view(pixels.shape).movedim(-1, self._colour)

    def _roughness(self, values: Tensor, rows: slice, is_limited: bool) -> Tensor:
        """Return the gradient of Σ ρ(d) on `values`. Unless `is_limited`, ρ is d² / 2."""
        gradient = torch.zeros_like(values)
        for axis in self._axes:
            slopes = _slopes(values.diff(dim=axis), is_limited)
            gradient.narrow(axis, 1, slopes.shape[axis]).add_(slopes)
            gradient.narrow(axis, 0, slopes.shape[axis]).sub_(slopes)
        return gradient


class FoldedSmoothness(Smoothness):
    """The same for folded pictures, without unfolding them.

    As a matrix, a folded picture has a row for each place inside a block of 16 × 16 pixels, and a
    column for each block and channel. So most neighbours are whole rows of that matrix, and only
    those across a block's edge must be looked up.
    """

    _PIXELS = 4

    def __init__(self, problem: Problem, strength: Strength) -> None:
        super().__init__(problem, strength)
        levels, channels, device = len(problem.shape) - 1, problem.shape[-1], problem.data.device
        inside = _places(levels // 2, 1)[..., 0]
        columns = _places(levels - levels // 2, channels)
        self._side = len(inside)
        self._to_grid = torch.tensor(inside.ravel(), device=device)
        self._from_grid = torch.tensor(inside.ravel().argsort(), device=device)

        def by_column(grid: np.ndarray) -> Tensor:
            """Lay out blocks × blocks × C values in the order of the matrix's columns."""
            return torch.tensor(grid.ravel()[columns.ravel().argsort()], device=device)

        self._next = [by_column(np.roll(columns, -1, axis)) for axis in (0, 1)]
        self._previous = [by_column(np.roll(columns, 1, axis)) for axis in (0, 1)]
        # Differences wrap around. The one that joins the picture's opposite edges gets weight 0,
        # and a shifted copy has it at its offset.
        offsets = problem.layout.offsets
        seams = torch.tensor(offsets * (len(problem.data) // len(offsets)), device=device)
        steps = torch.arange(1, self._side + 1, device=device)[:, None]
        self._joins = []
        for axis in (0, 1):
            reached = (by_column(self._side * np.indices(columns.shape)[axis]) + steps) % (
                1 << levels
            )
            joins = reached != seams[:, axis, None, None]
            self._joins.append(joins.to(problem.data).unsqueeze(2 - axis))

    def _roughness(self, values: Tensor, rows: slice, is_limited: bool) -> Tensor:
        """Return the gradient of Σ ρ(d) on folded `values`. Unless `is_limited`, ρ is d² / 2."""
        side = self._side
        matrix = values.view(len(values), side * side, -1)
        grid = matrix.index_select(1, self._to_grid).unflatten(1, (side, side))
        gradient = torch.zeros_like(grid)
        for axis, following, preceding, joins in zip(
            (1, 2), self._next, self._previous, self._joins, strict=True
        ):
            beyond = _columns(grid.narrow(axis, 0, 1), following)
            differences = torch.cat([grid.narrow(axis, 1, side - 1), beyond], axis).sub_(grid)
            slopes = _slopes(differences, is_limited).mul_(joins[rows])
            gradient.sub_(slopes)
            gradient.narrow(axis, 1, side - 1).add_(slopes.narrow(axis, 0, side - 1))
            gradient.narrow(axis, 0, 1).add_(_columns(slopes.narrow(axis, side - 1, 1), preceding))
        return gradient.flatten(1, 2).index_select(1, self._from_grid).view(values.shape)


def _slopes(differences: Tensor, is_limited: bool) -> Tensor:
    """Replace differences d, in units of the threshold, by ρ′(d) in place, and return them."""
    return differences.clamp_(-1, 1) if is_limited else differences


def _places(levels: int, channels: int) -> np.ndarray:
    """Return, for each value of a picture of 2^levels × 2^levels × C, its place when folded."""
    return folding.unfold(np.arange(4**levels * channels).reshape((4,) * levels + (channels,)))


def _columns(values: Tensor, columns: Tensor) -> Tensor:
    """Return `values[..., columns]`, by the quickest kernel."""
    return values.gather(-1, columns.expand(values.shape))
