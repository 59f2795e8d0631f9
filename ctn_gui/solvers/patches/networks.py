"""The paper's core networks, for the patches of a picture."""

import math
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor

from ctn_gui import nn
from ctn_gui.core.errors import InputError
from ctn_gui.io.weights import Weights
from ctn_gui.solvers.patches.options import MAX_RANK, MAX_WIDTH, PATCH_SIZES
from ctn_gui.solvers.patches.patches import MARGIN, Normalised
from ctn_gui.solvers.patches.rings import patch_packing, starting_cores

# The names under which a weights file gives the sizes of its networks.
_SETTINGS = "patch_size", "patch_rank", "width"


class PatchNetworks(nn.CTN):
    """One network for each core of a folded patch. All the patches share them.

    The networks read a patch's normalised context, B × C × S × S. Their ring is the restored patch
    on that scale. There are no bias cores.
    """

    def __init__(self, size: int, channels: int, rank: int, width: int, seed: int) -> None:
        """Start at random. The hidden layers have `width` units, and then twice as many."""
        packing = patch_packing(size, channels, rank)
        self.size, self.rank = size, rank
        self.context_shape = channels, size + 2 * MARGIN, size + 2 * MARGIN
        widths = width, 2 * width, 2 * width
        super().__init__(
            packing.shape, rank, widths=widths, reads=math.prod(self.context_shape), seed=seed
        )
        with torch.no_grad():
            self.upper["last_bias"].copy_(starting_cores(packing, seed))

    @classmethod
    def from_layers(cls, layers: Mapping[str, Tensor], size: int, channels: int, rank: int) -> Self:
        """Return networks with a copy of these tensors, which are named as in `layers`."""
        networks = cls(size, channels, rank, layers["second"].shape[1], 0)
        for name, own in networks.layers().items():
            own.copy_(layers[name])
        return networks

    @classmethod
    def from_weights(cls, weights: Weights, channels: int) -> Self:
        """Return the pretrained networks of a file, for colour or for grey.

        Raise an InputError if the file's layers do not fit its settings.
        """
        size, rank, width = (weights.details.get(name, 0) for name in _SETTINGS)
        limits = (
            (size, PATCH_SIZES),
            (rank, range(1, MAX_RANK + 1)),
            (width, range(1, MAX_WIDTH + 1)),
        )
        if not all(isinstance(value, int) and value in allowed for value, allowed in limits):
            raise InputError("These patch-ctn weights are damaged: they do not give their sizes.")
        networks = cls(size, 3, rank, width, 0)
        weights.load_into(networks)
        return networks if channels == 3 else networks._for_grey()

    @property
    def sizes(self) -> str:
        """The patch size, the rank and the width, in words."""
        return f"patch size {self.size}, rank {self.rank} and width {self.widths[0]}"

    def layers(self) -> dict[str, Tensor]:
        """Return θ without a copy: the first layer as "first", and the fields of `UpperLayers`."""
        return {name: each.detach() for name, each in (("first", self.first), *self.upper.items())}

    def network_input(self, tensors: Tensor, observed: Tensor | None = None) -> Tensor:
        """Return normalised contexts as vectors."""
        return tensors.flatten(1)

    def cores(self, contexts: Normalised) -> list[Tensor]:
        """Return the cores for normalised contexts. This is a `CoreSource`."""
        return self.forward(contexts.values)

    def _for_grey(self) -> Self:
        """Return networks that treat a grey picture as these treat three equal channels."""
        tensors, gain = self.layers(), math.sqrt(3)  # three equal channels' brightness
        tensors["first"] = gain * tensors["first"].unflatten(1, (3, -1))[:, 0]
        for name in ("last", "last_bias"):
            others, colour = tensors[name].tensor_split([-3 * self.rank**2], -1)
            brightness = colour.unflatten(-1, (self.rank, 3, self.rank))[..., 0, :].flatten(-2)
            tensors[name] = torch.cat([others, brightness / gain], -1)
        return self.from_layers(tensors, self.size, 1, self.rank)
