"""The core networks f(θ, T) of Zhang et al. (Figure 1), evaluated side by side.

There is one for each mode, and so nine for a folded picture, as in the shapes given here. Each is
49,152 → 16 → 32 → 32 → one core, with ELU between the layers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from typing import Self
from weakref import WeakValueDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.cores import Array
from ctn_gui.core.folding import SIDE
from ctn_gui.solvers.layouts import Folded
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.packing import Packing
from ctn_gui.tensor.products import matmul
from ctn_gui.tensor.pyramid import rough_fill

CORES = 9
UNITS = 16
HIDDEN = 32
INPUT_SHAPE = (128, 128, 3)
INPUTS = math.prod(INPUT_SHAPE)
FIRST_LAYER_SHAPE = (-1, UNITS, *INPUT_SHAPE)
# Adam moves each of a unit's 49,152 weights by a full step, so the input has to be small.
INPUT_GAIN = 0.05
# The dense layer is too large to copy at each step. This stride meets every row and colour.
_SAMPLE_STRIDE = 191


# Runs that start from the same weights share one array, in memory and in a project file.
_shared_starts: WeakValueDictionary[int, Array] = WeakValueDictionary()


class CoreNetworks:
    """θ, with a batch of pictures for its input. Its main cores are B × size."""

    # The first layer, with its start, its gradient and Adam's two moments.
    SHARED_BYTES = 4 * 6 * CORES * UNITS * INPUTS
    # The same of the last layer, for each number in the cores.
    BYTES_A_NUMBER = 4 * (5 * HIDDEN + 2 * CORES)

    def __init__(
        self, problem: Problem, packing: Packing, first: Tensor, upper: "UpperLayers"
    ) -> None:
        """`first` is on the CPU, and stays as it is."""
        arrays = (problem.layout.arrays(each) for each in (problem.data, problem.weights))
        folded = isinstance(problem.layout, Folded)
        inputs = network_input(*(arrays if folded else _as_pictures(*arrays)))
        self.first = (RankOneFirstLayer if len(inputs) == 1 else DenseFirstLayer)(first, inputs)
        self.theta = [self.first.parameter, *map(Tensor.requires_grad_, upper.named().values())]
        self.upper, self._packing = upper, packing
        start = first.numpy().reshape(FIRST_LAYER_SHAPE)
        self.first_initial = _shared_starts.setdefault(first.data_ptr(), start)

    @classmethod
    def random(cls, problem: Problem, packing: Packing, seed: int, rng: torch.Generator) -> Self:
        first = random_first_layer(seed, len(packing.shape))
        return cls(problem, packing, first, fresh_layers(problem, packing, rng))

    def __call__(self) -> tuple[Tensor, Tensor]:
        """The main cores; and one vector of θ, as `flat` has it, and the first layer's outputs."""
        outputs = self.first()
        state = torch.cat([self.flat(self.theta), outputs.detach().flatten()])
        return self.upper.main_cores(outputs, self._packing), state

    def groups(self, rate: float, first_factor: float) -> list[tuple[list[Tensor], float]]:
        """θ with its step sizes. The last bias is no faster than the first layer, or it would be
        one more bias core, and learn the picture in the networks' place."""
        first, *middle, last_bias = self.theta
        return [
            ([first], rate * first_factor),
            (middle, rate),
            ([last_bias], rate * min(1, first_factor)),
        ]

    def gradient(self, main: Tensor, of_cores: Tensor) -> tuple[Tensor, ...]:
        """The loss's gradient on θ, from that on the cores."""
        return torch.autograd.grad((main * of_cores).sum(), self.theta)

    def flat(self, theta: Sequence[Tensor]) -> Tensor:
        """A copy of θ, or of its gradient, with only `first.sample` of the first layer."""
        first, *upper = (each.detach() for each in theta)
        return torch.cat([each.flatten() for each in (self.first.sample(first), *upper)])


def fresh_layers(problem: Problem, packing: Packing, rng: torch.Generator) -> "UpperLayers":
    start = packing.start(problem.means.mean()[None], rng)[0]
    return UpperLayers.random(start, rng, len(packing.shape))


def _as_pictures(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Tensors of any order as B × 256 × 256 × 3, and how much of each value was observed.

    The first two modes are scaled to fit, and each third of the rest is averaged into a colour.
    """
    sides = (*values.shape[1:3], 1)[:2]
    sums, shares = (
        F.adaptive_avg_pool3d(each.reshape(len(each), 1, *sides, -1).cpu(), (SIDE, SIDE, 3))[:, 0]
        for each in (values, known)
    )
    return sums.to(values), shares.to(values)


def network_input(values: Tensor, known: Tensor) -> Tensor:
    """B × 256 × 256 × C damaged pictures as B × 49,152, from their observed values alone."""
    inputs = []
    for picture, where in zip(values, known, strict=True):
        planes = (part.permute(2, 0, 1)[None].float() for part in (picture, where))
        small = F.avg_pool2d(rough_fill(*planes), 2)[0].permute(1, 2, 0)
        inputs.append(small.expand(INPUT_SHAPE).flatten())
    return INPUT_GAIN * (torch.stack(inputs) - 0.5)


@lru_cache(maxsize=1)
def random_first_layer(seed: int, count: int = CORES) -> Tensor:
    """144 × 49,152 in half precision. Runs with one seed share it, so never write to it."""
    rng = torch.Generator().manual_seed(seed)
    bound = INPUTS**-0.5
    return torch.empty(count * UNITS, INPUTS).uniform_(-bound, bound, generator=rng).half()


@dataclass(frozen=True)
class UpperLayers:
    """All of θ but the first layer's weights. Weights are core × inputs × outputs."""

    first_bias: Tensor  # 9 × 1 × 16
    second: Tensor  # 9 × 16 × 32
    second_bias: Tensor
    third: Tensor  # 9 × 32 × 32
    third_bias: Tensor
    last: Tensor  # 32 × size: each core's columns belong to its own network
    last_bias: Tensor  # size

    @classmethod
    def random(cls, start: Tensor, rng: torch.Generator, count: int = CORES) -> Self:
        """The layers of `count` networks, whose output is close to the cores `start`."""

        def uniform(inputs: int, *shape: int) -> Tensor:
            return (2 * torch.rand(shape, generator=rng) - 1).to(start) / math.sqrt(inputs)

        return cls(
            uniform(INPUTS, count, 1, UNITS),
            uniform(UNITS, count, UNITS, HIDDEN),
            uniform(UNITS, count, 1, HIDDEN),
            uniform(HIDDEN, count, HIDDEN, HIDDEN),
            uniform(HIDDEN, count, 1, HIDDEN),
            0.1 * uniform(HIDDEN, HIDDEN, len(start)),
            start.clone(),
        )

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def named(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.names()}

    def main_cores(self, first_outputs: Tensor, packing: Packing) -> Tensor:
        """f(θ, T), B × size, from the first layer's products with the input (B × 144)."""
        sums = first_outputs.unflatten(1, (-1, UNITS)).transpose(0, 1)
        hidden = F.elu(sums + self.first_bias)
        hidden = F.elu(torch.baddbmm(self.second_bias, hidden, self.second))
        hidden = F.elu(torch.baddbmm(self.third_bias, hidden, self.third))
        # One product of every network with every column, most of it unused, beats nine small ones.
        owners = owners_of(packing, hidden.device).expand(1, hidden.shape[1], -1)
        return (hidden @ self.last).gather(0, owners).squeeze(0) + self.last_bias


@cache
def owners_of(packing: Packing, device: torch.device) -> Tensor:
    """For each number in the cores, the core that it belongs to."""
    return torch.repeat_interleave(torch.tensor(packing.core_sizes)).to(device)


class DenseFirstLayer:
    """The first layer as the paper has it: one matrix, shared by all the pictures."""

    # The weights' RMS gradient over that of `parameter`.
    gradient_scale = 1.0

    def __init__(self, initial: Tensor, inputs: Tensor) -> None:
        self.inputs = inputs
        self._initial = initial
        self.parameter = initial.to(inputs, copy=True).requires_grad_()

    def __call__(self) -> Tensor:
        return matmul(self.inputs, self.parameter.T)

    def sample(self, like_parameter: Tensor) -> Tensor:
        return like_parameter[:, ::_SAMPLE_STRIDE]

    def learned(self, sample: Tensor) -> dict[str, Array]:
        """Its models all show the latest weights."""
        return {"first_change": self._change}

    def _change(self) -> Tensor:
        return (self.parameter.detach().cpu() - self._initial).view(FIRST_LAYER_SHAPE)


class RankOneFirstLayer:
    """The first layer for one picture x, as 144 numbers u in place of seven million.

    The dense layer's gradient is δ xᵀ with x fixed, so Adam changes it by u sign(x)ᵀ (but for
    Adam's ε), and its output is W₀ x + ‖x‖₁ u.
    """

    def __init__(self, initial: Tensor, inputs: Tensor) -> None:
        self.inputs = inputs
        self._start = F.linear(inputs, initial.to(inputs))
        self._length = inputs.abs().sum()
        self.gradient_scale = inputs.square().mean().sqrt() / self._length.clamp(min=1e-12)
        self._direction = inputs[0].sign().cpu().numpy().reshape(INPUT_SHAPE)
        self.parameter = torch.zeros_like(self._start).requires_grad_()

    def __call__(self) -> Tensor:
        return torch.addcmul(self._start, self.parameter, self._length)

    def sample(self, like_parameter: Tensor) -> Tensor:
        return like_parameter

    def learned(self, sample: Tensor) -> dict[str, Array]:
        shift = sample.view(-1, UNITS).clone()
        return {"first_shift": shift, "first_direction": self._direction}
