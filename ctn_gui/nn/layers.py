"""The layers of the core networks f(θ, T) (Figure 1 of the paper), and their random start.

There is one network for each of a tensor's N modes, and they are evaluated side by side. With the
paper's widths, each is input → 16 → 32 → 32 → one core, with ELU between the layers. The first
layers together are one matrix of (N · 16) × inputs, and `UpperLayers` holds the rest.
"""

import math
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.nn.inputs import THUMBNAIL_SIZE
from ctn_gui.tensor.packing import Packing

Widths = tuple[int, int, int]

PAPER_WIDTHS: Widths = (16, 32, 32)
# The mean value of a typical photograph.
USUAL_LEVEL = 0.45


@lru_cache(maxsize=1)
def random_first_layer(seed: int, units: int, inputs: int = THUMBNAIL_SIZE) -> Tensor:
    """Return a units × inputs matrix in half precision. It is shared, so never write to it."""
    rng = torch.Generator().manual_seed(seed)
    bound = inputs**-0.5
    return torch.empty(units, inputs).uniform_(-bound, bound, generator=rng).half()


@dataclass(frozen=True)
class UpperLayers:
    """All of θ but the first layer's weights. The shapes are those for the paper's widths."""

    first_bias: Tensor  # N × 1 × 16
    second: Tensor  # N × 16 × 32
    second_bias: Tensor  # N × 1 × 32
    third: Tensor  # N × 32 × 32
    third_bias: Tensor  # N × 1 × 32
    last: Tensor  # 32 × `Packing.size`; each core's columns belong to its own network
    last_bias: Tensor  # `Packing.size`

    @classmethod
    def random(
        cls,
        packing: Packing,
        level: Tensor,
        rng: torch.Generator,
        widths: Widths = PAPER_WIDTHS,
        inputs: int = THUMBNAIL_SIZE,
    ) -> Self:
        """Return layers whose cores describe a tensor that is nearly constant at `level`.

        The last bias holds those cores, and the last weights are small. The layers are on the
        device of `level`, which is one number.
        """
        start = packing.start(level[None], rng)[0]
        count, (first, second, third) = len(packing.shape), widths

        def uniform(fan_in: int, *shape: int) -> Tensor:
            """Draw weights as torch's `Linear` does for so many inputs."""
            return (2 * torch.rand(shape, generator=rng) - 1).to(start) / math.sqrt(fan_in)

        return cls(
            first_bias=uniform(inputs, count, 1, first),
            second=uniform(first, count, first, second),
            second_bias=uniform(first, count, 1, second),
            third=uniform(second, count, second, third),
            third_bias=uniform(second, count, 1, third),
            last=0.1 * uniform(third, third, packing.size),
            last_bias=start.clone(),
        )

    @classmethod
    def names(cls) -> list[str]:
        """Return the names of the tensors, from the input to the output."""
        return [field.name for field in fields(cls)]

    def named(self) -> dict[str, Tensor]:
        """Return the tensors by name, without a copy."""
        return {name: getattr(self, name) for name in self.names()}

    def hidden(self, first_outputs: Tensor) -> Tensor:
        """Return the last layers' inputs, N × B × 32, from the first's products, B × (N · 16)."""
        sums = first_outputs.unflatten(1, (len(self.first_bias), -1)).transpose(0, 1)
        hidden = F.elu(sums + self.first_bias)
        hidden = F.elu(torch.baddbmm(self.second_bias, hidden, self.second))
        return F.elu(torch.baddbmm(self.third_bias, hidden, self.third))

    def cores(self, first_outputs: Tensor, packing: Packing) -> list[Tensor]:
        """Return f(θ, T) as N cores with a batch axis, from the first layer's products."""
        weights, biases = (
            each.split(packing.core_sizes, -1) for each in (self.last, self.last_bias)
        )
        layers = zip(biases, self.hidden(first_outputs), weights, packing.core_shapes, strict=True)
        return [torch.addmm(*terms).view(-1, *shape) for *terms, shape in layers]

    def main_cores(self, first_outputs: Tensor, packing: Packing) -> Tensor:
        """Return `cores` packed as B × `packing.size`, which is quicker for a few tensors."""
        hidden = self.hidden(first_outputs)
        # One product of every network with every column, most of it unused, beats nine small ones.
        owners = core_of_each_entry(packing, hidden.device).expand(1, hidden.shape[1], -1)
        return (hidden @ self.last).gather(0, owners).squeeze(0) + self.last_bias


@cache
def core_of_each_entry(packing: Packing, device: torch.device) -> Tensor:
    """Return, for each of the `packing.size` entries, the index of the core that it belongs to."""
    return torch.repeat_interleave(torch.tensor(packing.core_sizes)).to(device)
