"""What a weights file of Tiled tCTN holds: one network for holes, and one for noise."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn

from ctn_gui.io.weights import Weights
from ctn_gui.solvers.tiled.network import TiledNetwork

# A file of release 0.1.0 holds one smaller network. Its blocks now have these places.
_OLD_BLOCKS = (0, 2, 7, 4, 8, 12, 10)
_NEW_BLOCKS = (1, 3, 5, 6, 9, 11)
_NEW_LAYERS = (
    "review.",
    "light_shift",
    "down.2.",
    "up.2.",
    *(f"blocks.{index}." for index in _NEW_BLOCKS),
)
# With these at zero, the new layers have no effect.
_NEW_OUTPUTS = ("up.2.weight", "second.weight")
_OLD_REACH = 2


class NetworkPair(nn.Module):
    """Tiled tCTN's two networks: one for holes, and one for noise."""

    def __init__(self) -> None:
        super().__init__()
        self.filling = TiledNetwork()
        self.denoising = TiledNetwork()  # also fills the holes of a noisy picture

    def load(self, weights: Weights) -> None:
        """Load a weights file. One that holds a single, smaller network is migrated first."""
        if "stem.weight" in weights.tensors:
            grown = _migrated(weights.tensors, self.filling.state_dict())
            tensors = {f"{part}.{name}": grown[name] for part in self._modules for name in grown}
            weights = replace(weights, tensors=tensors)
        weights.load_into(self)


def _migrated(old: Mapping[str, Tensor], fresh: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert a smaller network's tensors to those of a larger one that computes the same."""
    moves = {f"blocks.{was}.": f"blocks.{now}." for was, now in enumerate(_OLD_BLOCKS)}
    moved = {moves.get(name[:9], name[:9]) + name[9:]: each for name, each in old.items()}
    added = {
        name: torch.zeros_like(each) if name.endswith(_NEW_OUTPUTS) else each
        for name, each in fresh.items()
        if name.startswith(_NEW_LAYERS)
    }
    in_light_pass = torch.tensor([at in _OLD_BLOCKS for at in range(len(fresh["in_light_pass"]))])
    return {**moved, **added, "reach": torch.tensor(_OLD_REACH), "in_light_pass": in_light_pass}
