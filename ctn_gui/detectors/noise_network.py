"""A network that tells noise from texture.

One block of fine texture looks like noise. But noise lies on all of a picture, so each block is
judged beside a summary of the others, in which the network weighs the telling ones most.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctn_gui.core.damage.noise_level import LEVELS, OPPONENT
from ctn_gui.tensor.devices import low_precision

BLOCK = 32
# Bands are judged on a log scale, down to about this much.
FLOOR = 0.6 / 255
_WIDTH, _HEADS = 96, 6
_BANDS = 2 * LEVELS


class NoiseNetwork(nn.Module):
    """Estimates the noise's six bands in each 32 × 32 block of a picture."""

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Sequential(
            *_with_activation(nn.Conv2d(3, 32, 4, stride=2, padding=1)),
            *_with_activation(nn.Conv2d(32, 32, 3)),
            *_with_activation(nn.Conv2d(32, 48, 2, stride=2)),
            *_with_activation(nn.Conv2d(48, 48, 3)),
            *_with_activation(nn.Conv2d(48, 64, 3)),
        )
        self.block = _perceptron(64 + 3 * _BANDS + 5, _WIDTH)
        self.attention = nn.Linear(_WIDTH, _HEADS)
        self.summary = _perceptron(_WIDTH + _HEADS * _BANDS, _WIDTH)
        self.answer = _perceptron(2 * _WIDTH, _BANDS)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, blocks: Tensor) -> Tensor:
        """Map B pictures of N blocks, B × N × 3 × 32 × 32, to log(band + FLOOR), B × N × 6."""
        return self.judge(self.describe(blocks.flatten(0, 1)).unflatten(0, blocks.shape[:2]))

    def describe(self, blocks: Tensor) -> Tensor:
        """Return N × F features of N blocks, each by itself. The last six are its own log bands."""
        colour = blocks.mean((2, 3))
        centred = blocks - colour[..., None, None]
        planes = torch.einsum("kc,nchw->nkhw", blocks.new_tensor(OPPONENT), centred)
        powers = _quarter_powers(planes)
        bands = [each.sqrt().add(FLOOR).log() for each in (*powers.aminmax(dim=2), powers.mean(2))]
        # All levels of noise look alike to the filters.
        scale = powers.mean(2)[:, [0, 1, LEVELS]].mean(1).sqrt() + FLOOR
        seen = (planes / scale[:, None, None, None]).asinh()
        with low_precision(blocks.device):
            found = self.filters(seen.contiguous(memory_format=torch.channels_last))
        clipped = ((blocks == 0) | (blocks == 1)).float().mean((1, 2, 3))
        plain = [2 * colour - 1, 3 * clipped[:, None], scale.log()[:, None] / 2 + 2]
        facts = torch.cat(
            [found.float().mean((2, 3)), *plain, *(each / 2 + 2 for each in bands)], 1
        )
        return torch.cat([self.block(facts), bands[2]], dim=1)

    def judge(self, described: Tensor) -> Tensor:
        """Map B × N × F features to log bands, B × N × 6, beside a summary of each picture."""
        features, own = described.split([_WIDTH, _BANDS], dim=2)
        weights = self.attention(features).softmax(dim=1)[..., None]
        pooled = (weights * features.unflatten(2, (_HEADS, -1))).sum(1).flatten(1)
        typical = (weights * own[:, :, None]).sum(1)
        summary = self.summary(torch.cat([pooled, typical.flatten(1) / 2 + 2], dim=1))
        both = torch.cat([features, summary[:, None].expand_as(features)], dim=2)
        return typical[:, :1] + self.answer(both)


def _with_activation(convolution: nn.Module) -> tuple[nn.Module, nn.Module]:
    """Return a convolution followed by its activation."""
    return convolution, nn.LeakyReLU(0.1, inplace=True)


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    """Return a perceptron with two hidden layers."""
    return nn.Sequential(
        *(nn.Linear(inputs, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU()),
        nn.Linear(128, outputs),
    )


def _quarter_powers(planes: Tensor) -> Tensor:
    """Return the mean square in each noise band and each quarter of N blocks, N × 6 × 4."""
    powers = []
    for _ in range(LEVELS):
        coarse = 2 * F.avg_pool2d(planes, 2)
        # What a Haar step's three details hold, a third each.
        detail = (4 * F.avg_pool2d(planes.square(), 2) - coarse.square()).clamp(min=0) / 3
        powers.append(F.avg_pool2d(detail, detail.shape[2] // 2).flatten(2))
        planes = coarse
    stacked = torch.stack(powers, dim=2)
    return torch.cat([stacked[:, 0], stacked[:, 1:].mean(1)], dim=1)
