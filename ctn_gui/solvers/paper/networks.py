"""The layers of `ctn_gui.nn`, bound to one batch of tensors so that a step is fast.

The input is computed once. For a single tensor, the first layer's seven million weights are
replaced by 144 numbers that follow the same path.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self
from weakref import WeakValueDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.cores import Array
from ctn_gui.nn.inputs import THUMBNAIL_SHAPE, THUMBNAIL_SIZE, thumbnails
from ctn_gui.nn.layers import PAPER_WIDTHS, UpperLayers, random_first_layer
from ctn_gui.nn.pretrained import PICTURE_SHAPE
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.packing import Packing
from ctn_gui.tensor.products import matmul

UNITS = PAPER_WIDTHS[0]  # in each network's first layer
_FILTERS_SHAPE = (-1, UNITS, *THUMBNAIL_SHAPE)
# The dense layer is too large to copy at each step. This stride meets every row and colour.
_SAMPLE_STRIDE = 191

# Runs that start from the same weights share one array, in memory and in a project file.
_shared_starts: WeakValueDictionary[int, Array] = WeakValueDictionary()


class LayerRates(NamedTuple):
    """Adam's step sizes for the four layers of the core networks."""

    first: float
    hidden: float  # the second and the third
    last: float


class CoreNetworks:
    """The core networks' weights θ, with one batch of tensors for their input."""

    # The memory of the first layer, with its start, its gradient and Adam's two moments.
    FIRST_LAYER_BYTES = 4 * 6 * len(PICTURE_SHAPE) * UNITS * THUMBNAIL_SIZE
    # The same of the last layer, for each entry of the cores.
    BYTES_PER_CORE_ENTRY = 4 * (5 * PAPER_WIDTHS[2] + 2 * len(PICTURE_SHAPE))

    def __init__(
        self, problem: Problem, packing: Packing, first: Tensor, upper: UpperLayers
    ) -> None:
        """Start from these layers. `first` is on the CPU and stays as it is; `upper` is trained."""
        inputs = thumbnails(problem.data, problem.weights, problem.layout.is_folded)
        self.first = (RankOneFirstLayer if len(inputs) == 1 else DenseFirstLayer)(first, inputs)
        self.theta = [self.first.parameter, *map(Tensor.requires_grad_, upper.named().values())]
        self.upper, self._packing = upper, packing
        # The whole first layer counts, however few numbers its training takes.
        self.size = first.numel() + sum(each.numel() for each in self.theta[1:])
        start = first.numpy().reshape(_FILTERS_SHAPE)
        self.first_initial = _shared_starts.setdefault(first.data_ptr(), start)

    @classmethod
    def random(
        cls, problem: Problem, packing: Packing, level: Tensor, seed: int, rng: torch.Generator
    ) -> Self:
        """Return untrained networks, whose tensors start near the value `level`."""
        first = random_first_layer(seed, len(packing.shape) * UNITS)
        return cls(problem, packing, first, UpperLayers.random(packing, level, rng))

    def __call__(self) -> tuple[Tensor, Tensor]:
        """Return the main cores, B × size, and a vector for inspection.

        That vector is `flatten(θ)`, followed by the first layer's outputs.
        """
        outputs = self.first()
        state = torch.cat([self.flatten(self.theta), outputs.detach().flatten()])
        return self.upper.main_cores(outputs, self._packing), state

    def groups(self, rates: LayerRates, first_factor: float) -> list[tuple[list[Tensor], float]]:
        """Return the parts of θ, each with its step size.

        The last bias is no faster than the first layer. Otherwise it would act as one more bias
        core, and learn the picture in the networks' place.
        """
        first, *hidden, last, last_bias = self.theta
        return [
            ([first], rates.first * first_factor),
            (hidden, rates.hidden),
            ([last], rates.last),
            ([last_bias], rates.first * min(1, first_factor)),
        ]

    def backpropagate(self, main: Tensor, core_gradient: Tensor) -> tuple[Tensor, ...]:
        """Return the loss's gradient on each part of θ, given its gradient on the `main` cores."""
        return torch.autograd.grad((main * core_gradient).sum(), self.theta)

    def flatten(self, theta: Sequence[Tensor]) -> Tensor:
        """Copy θ, or its gradient, into one vector, with only a sample of the first layer."""
        first, *upper = (each.detach() for each in theta)
        return torch.cat([each.flatten() for each in (self.first.sample(first), *upper)])


class DenseFirstLayer:
    """The first layer as the paper has it: one matrix, shared by all the tensors."""

    # The root mean square of the weights' gradient, over that of `parameter`'s gradient.
    gradient_scale = 1.0

    def __init__(self, initial: Tensor, inputs: Tensor) -> None:
        self.inputs = inputs
        self._initial = initial
        self.parameter = initial.to(inputs, copy=True).requires_grad_()

    def __call__(self) -> Tensor:
        """Return the products of the units with each input, B × units."""
        return matmul(self.inputs, self.parameter.T)

    def sample(self, like_parameter: Tensor) -> Tensor:
        """Return a few evenly spread columns of the weights, or of their gradient."""
        return like_parameter[:, ::_SAMPLE_STRIDE]

    def learned(self, sample: Tensor) -> dict[str, Array]:
        """Return this layer's part of `Cores.learned`: a function that gives its latest change."""
        return {"first_change": self._change}

    def _change(self) -> Tensor:
        """Return the weights less their start, as networks × units × 128 × 128 × 3."""
        return (self.parameter.detach().cpu() - self._initial).view(_FILTERS_SHAPE)


class RankOneFirstLayer:
    """The first layer for one input x, trained through one number u for each unit.

    The dense layer's gradient is δ xᵀ with x fixed, so Adam changes it by u sign(x)ᵀ (but for
    Adam's ε), and its output is W₀ x + ‖x‖₁ u. The methods are those of `DenseFirstLayer`.
    """

    def __init__(self, initial: Tensor, inputs: Tensor) -> None:
        self.inputs = inputs
        self._start = F.linear(inputs, initial.to(inputs))
        self._length = inputs.abs().sum()
        self.gradient_scale = inputs.square().mean().sqrt() / self._length.clamp(min=1e-12)
        self._direction = inputs[0].sign().cpu().numpy().reshape(THUMBNAIL_SHAPE)
        self.parameter = torch.zeros_like(self._start).requires_grad_()

    def __call__(self) -> Tensor:
        """Return the products of the units with the input, 1 × units."""
        return torch.addcmul(self._start, self.parameter, self._length)

    def sample(self, like_parameter: Tensor) -> Tensor:
        """Return all of u, or of its gradient, since that is small enough to keep."""
        return like_parameter

    def learned(self, sample: Tensor) -> dict[str, Array]:
        """Return this layer's part of `Cores.learned`: u, which is `sample`, and sign(x)."""
        shift = sample.view(-1, UNITS).clone()
        return {"first_shift": shift, "first_direction": self._direction}
