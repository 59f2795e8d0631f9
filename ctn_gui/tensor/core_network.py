"""The nine core networks f(θ, T) of Zhang et al. (Figure 1), evaluated side by side.

Each is 49,152 → 16 → 32 → 32 → one core, with ELU between the layers.
"""

import math
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.tensor.formats import Format
from ctn_gui.tensor.products import matmul
from ctn_gui.tensor.pyramid import rough_fill

CORES = 9
UNITS = 16
HIDDEN = 32
INPUT_SHAPE = (128, 128, 3)
INPUTS = math.prod(INPUT_SHAPE)
FIRST_LAYER_SHAPE = (CORES, UNITS, *INPUT_SHAPE)
# Adam moves each of a unit's 49,152 weights by a full step, so the input has to be small.
_INPUT_GAIN = 0.05


def network_input(values: Tensor, known: Tensor) -> Tensor:
    """B × 256 × 256 × C damaged pictures as B × 49,152, from their observed values alone."""
    inputs = []
    for picture, where in zip(values, known, strict=True):
        planes = (part.permute(2, 0, 1)[None].float() for part in (picture, where))
        small = F.avg_pool2d(rough_fill(*planes), 2)[0].permute(1, 2, 0)
        inputs.append(small.expand(INPUT_SHAPE).flatten())
    return _INPUT_GAIN * (torch.stack(inputs) - 0.5)


@lru_cache(maxsize=1)
def random_first_layer(seed: int) -> Tensor:
    """144 × 49,152 in half precision. Runs with one seed share it, so never write to it."""
    rng = torch.Generator().manual_seed(seed)
    bound = INPUTS**-0.5
    return torch.empty(CORES * UNITS, INPUTS).uniform_(-bound, bound, generator=rng).half()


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
    def random(cls, start: Tensor, rng: torch.Generator) -> Self:
        """Layers whose output is close to the cores `start`."""

        def uniform(inputs: int, *shape: int) -> Tensor:
            return (2 * torch.rand(shape, generator=rng) - 1).to(start) / math.sqrt(inputs)

        return cls(
            uniform(INPUTS, CORES, 1, UNITS),
            uniform(UNITS, CORES, UNITS, HIDDEN),
            uniform(UNITS, CORES, 1, HIDDEN),
            uniform(HIDDEN, CORES, HIDDEN, HIDDEN),
            uniform(HIDDEN, CORES, 1, HIDDEN),
            0.1 * uniform(HIDDEN, HIDDEN, len(start)),
            start.clone(),
        )

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def named(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.names()}

    def main_cores(self, first_outputs: Tensor, layout: Format) -> Tensor:
        """f(θ, T), B × size, from the first layer's products with the input (B × 144)."""
        hidden = F.elu(first_outputs.view(-1, CORES, UNITS).transpose(0, 1) + self.first_bias)
        hidden = F.elu(torch.baddbmm(self.second_bias, hidden, self.second))
        hidden = F.elu(torch.baddbmm(self.third_bias, hidden, self.third))
        # One product of every network with every column, most of it unused, beats nine small ones.
        owners = _owners(layout, hidden.device).expand(1, hidden.shape[1], -1)
        return (hidden @ self.last).gather(0, owners).squeeze(0) + self.last_bias


@cache
def _owners(layout: Format, device: torch.device) -> Tensor:
    """For each number in the cores, the core that it belongs to."""
    return torch.arange(CORES).repeat_interleave(torch.tensor(layout.core_sizes)).to(device)


class DenseFirstLayer:
    """The first layer as the paper has it: one matrix, shared by all the pictures."""

    def __init__(self, initial: Tensor, inputs: Tensor) -> None:
        self.inputs = inputs
        self.parameter = initial.to(inputs, copy=True).requires_grad_()

    def __call__(self) -> Tensor:
        return matmul(self.inputs, self.parameter.T)


class RankOneFirstLayer:
    """The first layer for one picture x, as 144 numbers u in place of seven million.

    The dense layer's gradient is δ xᵀ with x fixed, so Adam changes it by u sign(x)ᵀ (but for
    Adam's ε), and its output is W₀ x + ‖x‖₁ u.
    """

    def __init__(self, initial: Tensor, inputs: Tensor) -> None:
        self.inputs = inputs
        self._start = F.linear(inputs, initial.to(inputs))
        self._length = inputs.abs().sum()
        self.parameter = torch.zeros_like(self._start).requires_grad_()

    def __call__(self) -> Tensor:
        return torch.addcmul(self._start, self.parameter, self._length)
