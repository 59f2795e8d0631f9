"""A U-Net that tells dust, hair, scratches and cracks from a photograph's own detail."""

from dataclasses import replace
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctn_gui.io.weights import Weights
from ctn_gui.tensor.devices import low_precision

_WIDTHS = (32, 48, 80, 96)
# Further blocks at the coarsest level cost little, and see a whole eye or a field of stars.
_CONTEXT_BLOCKS = 2


class _Residual(nn.Module):
    """Two 3 × 3 convolutions, whose result is added to their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """Return the features plus what the two convolutions make of them."""
        return self.second(F.leaky_relu_(self.first(features), 0.1)).add_(features)


class DustNetwork(nn.Module):
    """A U-Net of four levels that scores each pixel as light damage and as dark damage."""

    def __init__(self) -> None:
        super().__init__()
        levels = list(pairwise(_WIDTHS))
        self.stem = nn.Conv2d(6, _WIDTHS[0], 4, stride=2, padding=1)
        self.before = nn.ModuleList(map(_Residual, _WIDTHS))
        self.context = nn.Sequential(*(_Residual(_WIDTHS[-1]) for _ in range(_CONTEXT_BLOCKS)))
        self.after = nn.ModuleList(map(_Residual, _WIDTHS[:-1]))
        self.down = nn.ModuleList(nn.Conv2d(above, below, 2, stride=2) for above, below in levels)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(below, above, 2, stride=2, bias=False) for above, below in levels
        )
        self.head = nn.Conv2d(_WIDTHS[0], 2 * 4, 3, padding=1)
        nn.init.constant_(self.head.get_parameter("bias"), -4)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> Tensor:
        """Map B × 3 × H × W pictures, with sides of 16 n, to logits of B × 2 × H × W."""
        planes = torch.cat([2 * pictures - 1, _fine_detail(pictures)], dim=1)
        with low_precision(pictures.device):
            stem = self.stem(planes.contiguous(memory_format=torch.channels_last))
            levels = [self.before[0](stem)]
            for down, block in zip(self.down, self.before[1:], strict=True):
                levels.append(block(down(levels[-1])))
            features = self.context(levels.pop())
            for up, block in zip(self.up[::-1], self.after[::-1], strict=True):
                features = block(up(features).add_(levels.pop()))
            logits = self.head(features)
        return F.pixel_shuffle(logits.float(), 2)


def _fine_detail(pictures: Tensor) -> Tensor:
    """Return asinh of 20 times each value's difference from the mean of its 3 × 3 pixels.

    Torch's own pooling and asinh use no vector instructions, and would take a quarter of the time.
    """
    padded = F.pad(pictures, (1, 1, 1, 1), mode="replicate")
    rows = (padded[..., :-2, :] + padded[..., 1:-1, :]).add_(padded[..., 2:, :])
    sums = (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:])
    detail = sums.mul_(-20 / 9).add_(pictures, alpha=20)
    return detail.square().add_(1).sqrt_().add_(detail).log_()


def with_context_blocks(weights: Weights, network: nn.Module) -> Weights:
    """Migrate a file without context blocks, by adding the network's own with an output of zero."""
    blocks = {
        name: torch.zeros_like(each) if name.endswith("second.weight") else each
        for name, each in network.state_dict().items()
        if name.startswith("context.")
    }
    return replace(weights, tensors={**blocks, **weights.tensors})
