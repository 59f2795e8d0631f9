"""Noise that was cut off at black or white, which shifts its mean and lowers its deviation."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.damage.noise_level import Noise

# An end counts as cut off if more than this share of the values lie exactly at it.
_PILED_UP = 0.002


class Clipping:
    """The ends at which some noisy values pile up."""

    def __init__(self, noisy: Tensor, noise: Noise) -> None:
        self._sigma = noise.sigma / 255
        self._ends: dict[int, float] = {}  # by the direction in which the other values lie
        if noise.may_be_clipped and noisy.numel():
            for sign, end in zip((1, -1), noisy.aminmax(), strict=True):
                if (noisy == end).sum() > max(2, _PILED_UP * noisy.numel()):
                    self._ends[sign] = float(end)

    def deviations(self, noisy: Tensor, observed: Tensor | None) -> Tensor | None:
        """Return the share of the noise's deviation that is left at each value of a picture.

        The tensors are H × W × C, or H × W × 1 for `observed`. The result is None without clipping.
        """
        if not self._ends:
            return None
        seen = torch.ones_like(noisy) if observed is None else observed.expand_as(noisy).to(noisy)
        clipped = seen * sum(noisy == end for end in self._ends.values())
        side = 5 if observed is None else 9
        clipped, seen = (
            F.avg_pool2d(each.permute(2, 0, 1), side, 1, side // 2) for each in (clipped, seen)
        )
        # If half of the values are cut off, 0.58 of the deviation is left; if a sixth, 0.87.
        return (
            (1 - clipped / seen.clamp(min=1e-6)).clamp(min=0).pow(0.8).permute(1, 2, 0).contiguous()
        )

    def without_bias(self, values: Tensor) -> Tensor:
        """Return the clean values whose clipped noisy copies have the means `values`."""
        for sign, end in self._ends.items():
            seen = sign * (values - end) / self._sigma
            true = seen.clone()
            for _ in range(3):  # Newton's method on E max(x + n, 0) = x Φ(x) + φ(x)
                below = 0.5 * torch.erfc(-true / math.sqrt(2))
                true = (seen - torch.exp(-true.square() / 2) / math.sqrt(2 * math.pi)) / below
                true.clamp_(min=0)
            values = end + sign * self._sigma * true
        return values
