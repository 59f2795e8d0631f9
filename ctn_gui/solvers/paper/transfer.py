"""Pretrained core networks, and how they start a decomposition of any rank.

The first three layers are shared. There is a last layer (a head) for each of a few formats; a
higher rank takes the largest head that fits and grows its slices.
"""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from ctn_gui.core.folding import LEVELS
from ctn_gui.solvers.paper.networks import CORES, INPUTS, UNITS, UpperLayers, random_first_layer
from ctn_gui.solvers.paper.step_basis import LearnedBasis, PlainBasis, covariance_shape
from ctn_gui.tensor.packing import Packing

PICTURE_SHAPE = (4,) * LEVELS + (3,)
_HEAD = ("last", "last_bias")
# New rows and columns start as a weak copy of a fresh start: enough to carry a gradient.
_NEW_SHARE = 0.5


def head_formats(rank: int) -> list[Packing]:
    """The formats that weights pretrained at `rank` have a head for, the main one first."""
    rings = dict.fromkeys(max(1, rank // part) for part in (1, 2, 4))
    return [
        *(Packing("ring", PICTURE_SHAPE, each) for each in rings),
        Packing("train", PICTURE_SHAPE, rank),
    ]


def _key(packing: Packing, name: str) -> str:
    return f"{name}_{packing.kind}{packing.rank}" if name in _HEAD else name


def covariance_key(packing: Packing) -> str:
    return f"covariance_{packing.kind}{packing.rank}"


def _random_upper(rank: int, seed: int) -> dict[str, Tensor]:
    rng, tensors = torch.Generator().manual_seed(seed), {}
    for packing in head_formats(rank):
        upper = UpperLayers.random(packing.start(torch.tensor([0.45]), rng)[0], rng)
        tensors.update({_key(packing, name): each for name, each in upper.named().items()})
        tensors[covariance_key(packing)] = torch.zeros(covariance_shape(packing))
    return tensors


class PretrainedLayers:
    """θ, as named tensors."""

    def __init__(self, tensors: Mapping[str, Tensor] | nn.ParameterDict, rank: int) -> None:
        self.tensors = tensors
        self.heads = head_formats(rank)

    @classmethod
    def random(cls, rank: int, seed: int) -> Self:
        return cls({"first": random_first_layer(seed), **_random_upper(rank, seed)}, rank)

    @staticmethod
    def shapes(rank: int) -> dict[str, tuple[int, ...]]:
        upper = {name: tuple(each.shape) for name, each in _random_upper(rank, 0).items()}
        return {"first": (CORES * UNITS, INPUTS), **upper}

    def upper(self, head: Packing) -> UpperLayers:
        return UpperLayers(**{name: self.tensors[_key(head, name)] for name in UpperLayers.names()})

    def head_for(self, packing: Packing) -> Packing | None:
        alike = (each for each in self.heads if each.kind == packing.kind)
        return next((each for each in alike if each.rank <= packing.least_rank), None)

    def basis(self, packing: Packing, device: torch.device) -> PlainBasis:
        if (head := self.head_for(packing)) is None:
            return PlainBasis(packing)
        return LearnedBasis(packing, self.tensors[covariance_key(head)].detach().to(device), head)

    def adapted(self, packing: Packing, fresh: UpperLayers) -> UpperLayers:
        """A copy for `packing`, on the device of `fresh`, which supplies what is not pretrained."""
        head = self.head_for(packing)
        layers = self.upper(head or self.heads[0]).named()
        layers = {name: each.to(fresh.last, copy=True) for name, each in layers.items()}
        for name in _HEAD:
            new = getattr(fresh, name)
            layers[name] = new if head is None else _grown(layers[name], head, new, packing)
        return UpperLayers(**layers)


def _grown(trained: Tensor, head: Packing, fresh: Tensor, packing: Packing) -> Tensor:
    """Put each trained slice in the corner of a fresh one. The last axis holds the cores."""
    grown = _NEW_SHARE * fresh
    pairs = zip(
        head.split(trained.view(-1, head.size)),
        packing.split(grown.view(-1, packing.size)),
        strict=True,
    )
    for small, large in pairs:
        if large.shape[2] == 1:  # a grey picture's colour mode
            small = small.mean(2, keepdim=True)
        large[:, : small.shape[1], :, : small.shape[3]] = small
    return grown
