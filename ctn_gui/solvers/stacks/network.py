"""The self-trained core network: it emits a ring for each 4 × 4 × S tile of a group of S slices."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctn_gui.core.cores import contract_ring
from ctn_gui.tensor.devices import low_precision

TILE, STRIDE, RANK = 4, 2, 4
INPUTS = ("detail", "residual", "missing")
_WIDTH, _BLOCKS = 64, 3


class StackNetwork(nn.Module):
    """A small convolutional network that predicts a correction to a group of slices."""

    def __init__(self, slices: int, rings: bool) -> None:
        """Make one for so many `slices`. Without `rings` it emits each tile's plain values."""
        super().__init__()
        self._modes, self._rings = (TILE, TILE, slices), rings
        self.stem = nn.Conv2d(len(INPUTS) * slices, _WIDTH, TILE, stride=STRIDE, padding=1)
        self.layers = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in range(2 * _BLOCKS)
        )
        self.head = nn.Linear(_WIDTH, RANK**2 * sum(self._modes) if rings else TILE**2 * slices)
        self._start_at_the_fill()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def _start_at_the_fill(self) -> None:
        """Set the head so that the first correction is zero, but has a gradient.

        The slices' core starts at zero, and the other two start by picking one pixel each.
        """
        weight, bias = self.head.weight, self.head.bias.zero_()
        weight[-(TILE**2) * self._modes[2] :] = 0
        weight *= 0.03
        if self._rings:
            rows, columns = bias[: 2 * TILE * RANK**2].view(2, RANK, TILE, RANK)
            rows[:, :, 0] = columns[0] = torch.eye(TILE)

    def forward(self, planes: Tensor) -> Tensor:
        """Map inputs of B × 3S × H × W, with even sides, to a correction of B × S × H × W."""
        emitted = self.emit(planes)
        count, down, across, _ = emitted.shape
        tiles = contract_ring(self.cores(emitted)) if self._rings else emitted
        taps = torch.tensor([0.25, 0.75, 0.75, 0.25]).to(planes)
        tiles = tiles.view(count, down, across, *self._modes) * torch.outer(taps, taps)[..., None]
        # Each quarter of a tile lands on a 2 × 2 block, on a grid that starts one pixel outside.
        quarters = tiles.view(count, down, across, 2, 2, 2, -1).unbind(3)
        blocks = sum(
            F.pad(quarter, (0, 0, 0, 0, x, 1 - x, y, 1 - y))
            for y, half in enumerate(quarters)
            for x, quarter in enumerate(half.unbind(4))
        )
        assert isinstance(blocks, Tensor)
        pixels = blocks.transpose(2, 3).reshape(count, 2 * down + 2, 2 * across + 2, -1)
        return pixels[:, 1:-1, 1:-1].permute(0, 3, 1, 2)

    def emit(self, planes: Tensor) -> Tensor:
        """Return the N numbers that describe each tile, B × H/2 × W/2 × N."""
        with low_precision(planes.device):
            features = self.stem(planes)
            for first, second in zip(self.layers[::2], self.layers[1::2], strict=True):
                features = features + second(F.leaky_relu(first(features), 0.1))
            return self.head(features.permute(0, 2, 3, 1)).float()

    def cores(self, emitted: Tensor) -> list[Tensor]:
        """Split the emitted numbers into the row, column and slice cores, each … × R × I × R."""
        rows, columns, slices = emitted.split([RANK**2 * size for size in self._modes], dim=-1)
        # With two of them bounded, a rare large input cannot come out cubed.
        parts = rows.tanh(), columns.tanh(), slices
        return [part.unflatten(-1, (RANK, -1, RANK)) for part in parts]
