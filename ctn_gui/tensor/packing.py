"""A batch of ring, train or CP cores as one matrix, for methods that step on all at once."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores, contract_cp, contract_ring, middle

Kind = Literal["ring", "train", "cp"]
KINDS = ("ring", "train", "cp")


@dataclass(frozen=True)
class Packing:
    """The layout of one decomposition's cores, end to end in a vector of `size` numbers.

    Parameters
    ----------
    kind : "ring", "train" or "cp"
        How the cores connect.
    shape : tuple of int
        The shape of the tensor that they describe.
    rank : int
        The rank of every bond.

    Examples
    --------
    >>> packing = Packing("ring", (6, 7, 8), rank=2)
    >>> packing.contract(packing.start(torch.tensor([0.5]), torch.Generator())).shape
    torch.Size([1, 6, 7, 8])
    """

    kind: Kind
    shape: tuple[int, ...]
    rank: int
    bonds: tuple[int, ...] = ()  # the rank after each core, if they differ; `rank` is the largest

    @property
    def least_rank(self) -> int:
        """The smallest rank of any bond, not counting the ends of a train."""
        return min(self.bonds, default=self.rank)

    @cached_property
    def core_shapes(self) -> list[tuple[int, ...]]:
        """The shape of each core, without a batch axis."""
        if self.kind == "cp":
            return [(length, self.rank) for length in self.shape]
        ranks = self.bonds or (self.rank,) * len(self.shape)
        closing = ranks[-1] if self.kind == "ring" else 1
        bonds = [closing, *ranks[: len(self.shape) - 1], closing]
        return [(bonds[k], length, bonds[k + 1]) for k, length in enumerate(self.shape)]

    @cached_property
    def core_sizes(self) -> list[int]:
        """The number of entries in each core."""
        return [math.prod(shape) for shape in self.core_shapes]

    @property
    def size(self) -> int:
        """The number of entries in all the cores together."""
        return sum(self.core_sizes)

    @property
    def working_size(self) -> int:
        """Roughly how many numbers a contraction and its gradient hold at once."""
        cut = middle(self.shape)
        halves = math.prod(self.shape[:cut]) + math.prod(self.shape[cut:])
        return 3 * math.prod(self.shape) + 5 * halves * self.rank ** (1 + (self.kind == "ring"))

    def places_of(self, smaller: "Packing") -> Tensor:
        """Return where `smaller`'s entries are here, with each of its cores in a corner of ours."""
        cores = zip(self.split(torch.arange(self.size)[None]), smaller.core_shapes, strict=True)
        return torch.cat([core[0][tuple(map(slice, shape))].flatten() for core, shape in cores])

    def split(self, flat: Tensor) -> list[Tensor]:
        """View packed cores of B × size as a list of cores with a batch axis, without a copy."""
        parts = flat.split(self.core_sizes, dim=1)
        return [part.view(-1, *shape) for part, shape in zip(parts, self.core_shapes, strict=True)]

    def split_one(self, flat: Tensor) -> list[Tensor]:
        """Copy one tensor's packed cores into a list of cores without a batch axis."""
        return [core[0] for core in self.split(flat[None].clone())]

    def cores(self, flat: Tensor, row: int) -> Cores:
        """Copy one row of a batch of packed cores into a `Cores`, for a step's model."""
        return Cores(self.kind, self.split_one(flat[row]))

    def contract(self, flat: Tensor) -> Tensor:
        """Multiply packed cores of B × size out to tensors of B × I₁ × … × I_N."""
        return (contract_cp if self.kind == "cp" else contract_ring)(self.split(flat))

    def start(self, levels: Tensor, rng: torch.Generator) -> Tensor:
        """Return random packed cores, B × size, of tensors nearly constant at `levels` (B).

        At order nine a factor 2 in the cores is 512 in the tensor, so a plain random start either
        vanishes or explodes. Each slice is a multiple of the identity, plus a little noise.
        """
        identities = [
            torch.ones(shape)
            if self.kind == "cp"
            else torch.eye(shape[0], shape[2])[:, None].expand(shape)
            for shape in self.core_shapes
        ]
        identity = torch.cat([core.flatten() for core in identities])
        spread = 0.1 if self.kind == "cp" else 0.1 / math.sqrt(self.rank)
        noise = spread * torch.randn(self.size, generator=rng)
        paths = 1 if self.kind == "train" else self.least_rank
        gain = (levels.clamp(min=0.02) / paths) ** (1 / len(self.shape))
        return gain[:, None] * identity.to(levels) + noise.to(levels)
