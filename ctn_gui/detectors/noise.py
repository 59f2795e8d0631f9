"""Measuring the noise of a picture or a stack."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view

from ctn_gui.core.damage.noise_level import Noise, sigma_from_pairs, white_bands
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Floats, Missing, Pixels, float_type, mask_union
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.detectors.instrument_noise import instrument_noise
from ctn_gui.detectors.noise_network import BLOCK, FLOOR, NoiseNetwork
from ctn_gui.io.weights import load_network
from ctn_gui.tensor import devices

# Below this σ a picture counts as clean: rounding to 8 bits alone gives 0.3.
FAINTEST = 1.0
_MOST_BLOCKS, _BLOCKS_AT_ONCE = 4000, 256
_MOST_UNSEEN = 0.02  # of a block


class Estimate(NamedTuple):
    """The typical noise of a picture or a stack."""

    sigma: float  # on a scale where black to white is 255
    is_removable: bool  # whether σ auto takes it for noise


def estimate(data: Data, missing: Missing | None = None, device: str = "auto") -> Estimate:
    """Measure the typical noise of a picture or a stack."""
    unseen = mask_union(missing, data.ignored())
    black, white = data.levels(unseen)
    model, background = instrument_noise(data, unseen)
    if model is not None:
        return Estimate(255 * model.deviation / (white - black), bool(model.is_noisy.any()))
    sigma = measure(data.pixels, mask_union(unseen, background), black, white - black, device).sigma
    return Estimate(sigma, sigma >= FAINTEST if data.pixels.dtype == np.uint8 else sigma > 0)


@devices.computing()
@torch.no_grad()
def measure(
    pixels: Pixels, unseen: Missing | None, low: float, span: float, device: str = "auto"
) -> Noise:
    """Measure a picture's noise in six bands and map it, from its observed values.

    The bands are on a scale where `low` is 0 and `low` + `span` is 1.
    """
    height, width, channels = pixels.shape
    stride = max(BLOCK, math.isqrt(height * width // _MOST_BLOCKS))
    if min(height, width) >= BLOCK:
        blocks = _blocks(pixels, stride).astype(float_type(pixels.dtype))
        gaps = ~np.isfinite(blocks) | (unseen is not None and _blocks(unseen, stride))
        usable = gaps.mean(axis=(2, 3, 4)) <= _MOST_UNSEEN
        if usable.sum() >= min(4, usable.size):
            judge = partial(_log_bands, (blocks[usable] - low) / span, gaps[usable])
            found = devices.computed_on(device, judge)
            return _noise_map(found, usable, (height, width))
    return Noise(white_bands(sigma_from_pairs(pixels, unseen) / span, channels))


def _blocks(array: Pixels, stride: int) -> Pixels:
    """Return 32 × 32 blocks at every `stride` pixels, as a view of down × across × C × 32 × 32."""
    return sliding_window_view(array, (BLOCK, BLOCK), (0, 1))[::stride, ::stride]


def _log_bands(blocks: Floats, gaps: Missing, device: torch.device) -> torch.Tensor:
    """Return the network's log(band + FLOOR) for each of N blocks, as N × 6."""
    blocks = np.where(gaps, blocks.mean((2, 3), keepdims=True, where=~gaps), blocks).clip(-1, 2)
    network = load_network(NoiseNetwork, "noise", device)
    parts = torch.from_numpy(blocks).float().to(device).expand(-1, 3, -1, -1).split(_BLOCKS_AT_ONCE)
    return network.judge(torch.cat([network.describe(part) for part in parts])[None])[0].cpu()


def _noise_map(found: torch.Tensor, usable: Missing, size: tuple[int, int]) -> Noise:
    """Spread the `usable` blocks' log bands over a picture of this size, as a `Noise`."""
    typical = found.median(dim=0).values
    grid = typical.repeat(*usable.shape, 1)
    grid[torch.from_numpy(usable)] = found
    smooth = F.avg_pool2d(grid.permute(2, 0, 1)[None], 3, 1, 1, count_include_pad=False)
    cells = F.interpolate(smooth, [math.ceil(side / GRID) for side in size], mode="bilinear")
    bands, cells = ((each.exp() - FLOOR).clamp(min=0) for each in (typical, cells[0]))
    return Noise(bands.numpy(), cells.permute(1, 2, 0).numpy())
