"""tCTN's pretrained networks as they are stored, and how they start cores of any rank.

The first three layers serve all ranks. A file has a last layer, called a head, for each of a few
formats. A higher rank takes the largest head that fits, and pads its slices.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Self

import torch
from torch import Tensor, nn

from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import LEVELS
from ctn_gui.io.weights import Weights, load_weights
from ctn_gui.nn.inputs import THUMBNAIL_SIZE
from ctn_gui.nn.layers import PAPER_WIDTHS, USUAL_LEVEL, UpperLayers, random_first_layer
from ctn_gui.tensor.packing import Packing

PICTURE_SHAPE = (4,) * LEVELS + (3,)
MAX_RANK = 64
_FIRST_UNITS = len(PICTURE_SHAPE) * PAPER_WIDTHS[0]
_HEAD_NAMES = ("last", "last_bias")
# New rows and columns start as a weak copy of a fresh start: enough to carry a gradient.
_NEW_SHARE = 0.5


class PretrainedLayers:
    """θ with several heads, as named tensors. `heads` lists their formats, the main one first."""

    def __init__(self, tensors: Mapping[str, Tensor] | nn.ParameterDict, rank: int) -> None:
        self.tensors = tensors
        self.heads = _head_formats(rank)

    @classmethod
    def random(cls, rank: int, seed: int) -> Self:
        """Return the untrained layers from which a pretraining at this rank starts."""
        first = random_first_layer(seed, _FIRST_UNITS)
        return cls({"first": first, **_random_upper_layers(rank, seed)}, rank)

    @staticmethod
    def load(path: str) -> "PretrainedLayers":
        """Return the layers in a file, or the shipped ones for "". Never write to them."""
        return _checked(load_weights("tctn", path))

    def upper(self, head: Packing) -> UpperLayers:
        """Return the upper layers with one of the heads, without a copy."""
        return UpperLayers(**{name: self.tensors[_key(head, name)] for name in UpperLayers.names()})

    def head_for(self, packing: Packing) -> Packing | None:
        """Return the largest head whose cores fit inside those of `packing`, or None."""
        alike = (each for each in self.heads if each.kind == packing.kind)
        return next((each for each in alike if each.rank <= packing.least_rank), None)

    def resized_for(self, packing: Packing, fresh: UpperLayers) -> UpperLayers:
        """Return a copy of the upper layers that emits the cores of `packing`.

        `fresh` gives the device, and the random values of all that is not pretrained.
        """
        head = self.head_for(packing)
        layers = self.upper(head or self.heads[0]).named()
        layers = {name: each.to(fresh.last, copy=True) for name, each in layers.items()}
        for name in _HEAD_NAMES:
            new = getattr(fresh, name)
            layers[name] = new if head is None else _padded(layers[name], head, new, packing)
        return UpperLayers(**layers)


def covariance_key(head: Packing) -> str:
    """Return the name under which a file holds the covariance of one head's gradients."""
    return f"covariance_{head.kind}{head.rank}"


def covariance_shape(head: Packing) -> tuple[int, int, int, int]:
    """Return the shape of that covariance: a padded square matrix for each axis of each core."""
    side = max(head.rank, *head.shape)
    return len(head.shape), 3, side, side


@lru_cache(maxsize=1)
def _checked(weights: Weights) -> PretrainedLayers:
    """Return a file's layers, or raise an InputError if they do not have the right shapes."""
    rank = weights.details.get("rank")
    if not isinstance(rank, int) or not 1 <= rank <= MAX_RANK:
        raise InputError("These tctn weights are damaged: they do not give their rank.")
    shapes = {name: tuple(each.shape) for name, each in _random_upper_layers(rank, 0).items()}
    weights.require({"first": (_FIRST_UNITS, THUMBNAIL_SIZE), **shapes})
    return PretrainedLayers({**weights.tensors, "first": weights.tensors["first"].half()}, rank)


def _head_formats(rank: int) -> list[Packing]:
    """Return the formats that weights pretrained at `rank` have a head for, the main one first."""
    rings = dict.fromkeys(max(1, rank // part) for part in (1, 2, 4))
    return [
        *(Packing("ring", PICTURE_SHAPE, each) for each in rings),
        Packing("train", PICTURE_SHAPE, rank),
    ]


def _key(head: Packing, name: str) -> str:
    """Return the name under which a file holds one of `UpperLayers`' tensors for this head."""
    return f"{name}_{head.kind}{head.rank}" if name in _HEAD_NAMES else name


def _random_upper_layers(rank: int, seed: int) -> dict[str, Tensor]:
    """Return all of an untrained file's tensors but the first layer, by name."""
    rng, tensors = torch.Generator().manual_seed(seed), {}
    for head in _head_formats(rank):
        upper = UpperLayers.random(head, torch.tensor(USUAL_LEVEL), rng)
        tensors.update({_key(head, name): each for name, each in upper.named().items()})
        tensors[covariance_key(head)] = torch.zeros(covariance_shape(head))
    return tensors


def _padded(trained: Tensor, head: Packing, fresh: Tensor, packing: Packing) -> Tensor:
    """Put each trained slice in the corner of a fresh one. The last axis holds the packed cores."""
    padded = _NEW_SHARE * fresh
    pairs = zip(
        head.split(trained.view(-1, head.size)),
        packing.split(padded.view(-1, packing.size)),
        strict=True,
    )
    for small, large in pairs:
        if large.shape[2] == 1:  # a grey picture's colour mode
            small = small.mean(2, keepdim=True)
        large[:, : small.shape[1], :, : small.shape[3]] = small
    return padded
