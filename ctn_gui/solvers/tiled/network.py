"""Tiled tCTN's core network: a U-Net that emits a small tensor ring at every second pixel.

Each ring describes a 4 × 4 × 3 tile. The overlapping tiles are blended and added to a rough fill.
Ranks are nested: the leading r × r corner of every slice is itself a trained ring of rank r.
"""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctn_gui.tensor import pyramid
from ctn_gui.tensor.devices import low_precision

TILE = 4
STRIDE = 2
MAX_RANK = 4
MODES = (TILE, TILE, 3)
WIDTHS = (48, 80, 112, 128)
INPUTS = ("fill", "detail", "missing")
# Typical size of what the network adds to a noise-free fill.
_DETAIL = 0.05
# On a CPU, rings are contracted this many for each thread at a time, to stay in its cache.
_CACHED_TILES = 4096
# How many cells into a hole the network is trusted: as deep as the holes that it trains on.
REACH = 4
# The blocks of a light pass, which takes under half the arithmetic.
LIGHT_BLOCKS = (0, 4, 5, 6, 7, 9, 12)


class Block(nn.Module):
    """A residual block whose hidden layer is shifted by the noise description."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.shift = nn.Linear(32, width, bias=False)
        with torch.no_grad():
            self.second.weight *= 0.3

    def forward(self, features: Tensor, noise: Tensor) -> Tensor:
        """Map features of B × F × H × W to new ones.

        `noise` is B × h × w × 32, and describes the noise in h × w equal parts of the picture.
        """
        count, down, across, _ = noise.shape
        shift = self.shift(noise) + self.first.get_parameter("bias")
        weight = self.first.get_parameter("weight")
        if (count, down, across) == (1, 1, 1):  # the convolution adds it at no cost
            hidden = F.conv2d(features, weight, shift.flatten(), padding=1)
        else:
            hidden = F.conv2d(features, weight, padding=1)
            parts = hidden.permute(0, 2, 3, 1).unflatten(2, (across, -1)).unflatten(1, (down, -1))
            parts += shift.view(count, down, 1, across, 1, -1).to(hidden.dtype)
        return self.second(F.leaky_relu_(hidden, 0.1)).add_(features)


class TiledNetwork(nn.Module):
    """The U-Net that restores a roughly filled picture, through a small ring for each tile."""

    reach: Tensor
    in_light_pass: Tensor  # for each block

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse, deep = WIDTHS
        levels = list(pairwise(WIDTHS))
        self.register_buffer("reach", torch.tensor(REACH))
        self.noise = nn.Sequential(nn.Linear(7, 32), nn.SiLU())
        self.stem = nn.Conv2d(3 * len(INPUTS), fine, TILE, stride=STRIDE, padding=1)
        self.review = nn.Conv2d(3, fine, TILE, stride=STRIDE, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(above, below, 2, stride=2) for above, below in levels)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(below, above, 2, stride=2, bias=False) for above, below in levels
        )
        widths = [fine, fine, middle, middle, coarse, deep]
        widths += [*widths[::-1], fine]
        self.blocks = nn.ModuleList(Block(width) for width in widths)
        self.register_buffer("in_light_pass", torch.ones(len(widths), dtype=torch.bool))
        self.light_shift = nn.Parameter(torch.zeros(32))
        self.heads = nn.ModuleList(nn.Linear(fine, size * MAX_RANK**2) for size in MODES)
        self._start_at_the_rough_fill()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def lighten(self, blocks: tuple[int, ...]) -> None:
        """Choose the blocks that a light pass goes through."""
        self.in_light_pass.copy_(torch.tensor([at in blocks for at in range(len(self.blocks))]))

    @torch.no_grad()
    def _start_at_the_rough_fill(self) -> None:
        """Set the heads so that the first correction is zero, but has a gradient.

        The colour core starts at zero, and the row and column cores near a cosine basis.
        """
        place = torch.arange(TILE) + 0.5
        waves = torch.cos(torch.pi * torch.outer(place, torch.arange(MAX_RANK) * 1.0) / TILE)
        rows, columns, colours = self.heads
        for head in (rows, columns):
            head.get_parameter("weight").mul_(0.3)
        rows.get_parameter("bias").view(MAX_RANK, TILE, MAX_RANK)[:, :, 0] += waves.T
        columns.get_parameter("bias").view(MAX_RANK, TILE, MAX_RANK)[0] += waves
        for parameter in (*colours.parameters(), *self.review.parameters()):
            parameter.zero_()

    def forward(
        self,
        rough: Tensor,
        known: Tensor,
        bands: Tensor,
        rank: int = MAX_RANK,
        draft: Tensor | None = None,
        light: bool = False,
    ) -> Tensor:
        """Restore B × 3 × H × W pictures, whose sides are multiples of `pyramid.CELL`.

        `rough` is the filled picture, `known` is 1 where observed, and `bands` is the noise's
        deviation in each band of `core.noise_level`: B × 6 × 1 × 1, or one set for each cell.
        Given the `draft` of an earlier pass, it makes up for that one's errors: use their mean.
        """
        # Three channels side by side are too few for vector instructions.
        rough, known = rough.contiguous(), known.contiguous()
        with low_precision(rough.device):
            features = self.features(rough, known, bands, draft, light)
        emit = self._core_emitter(rank, features.dtype)
        at_once = _CACHED_TILES * torch.get_num_threads() if rough.is_cpu else len(features)
        parts = features.split(at_once)
        tiles = torch.cat([contract(*emit(part)) for part in parts], dim=3)
        return rough + _blend(tiles, rough.shape) * (_unit_at(bands, rough) * self._trust(known))

    def responses(self, rough: Tensor, known: Tensor, bands: Tensor) -> Tensor:
        """Return the first layer's output, B × F × H/2 × W/2."""
        smooth = F.avg_pool2d(F.avg_pool2d(rough, 4), 3, 1, 1, count_include_pad=False)
        detail = rough - F.interpolate(smooth, scale_factor=4, mode="bilinear")
        planes = torch.cat([2 * rough - 1, detail / _unit_at(bands, rough), 1 - known], dim=1)
        precision = torch.bfloat16 if rough.is_cpu and torch.is_autocast_enabled("cpu") else None
        return self.stem(planes.to(dtype=precision, memory_format=torch.channels_last))

    def features(
        self,
        rough: Tensor,
        known: Tensor,
        bands: Tensor,
        draft: Tensor | None = None,
        light: bool = False,
    ) -> Tensor:
        """Return the U-Net's features for each of the N = B · H/2 · W/2 tiles, as N × F."""
        scale = unit(bands)
        described = torch.cat([2 * bands / scale, (scale / _DETAIL).log()], dim=1)
        noise = self.noise(described.permute(0, 2, 3, 1)) + light * self.light_shift
        used = (self.in_light_pass | (not light)).tolist()

        def through(features: Tensor, *blocks: int) -> Tensor:
            """Pass features through the blocks with these numbers, skipping those not in use."""
            for index in blocks:
                features = self.blocks[index](features, noise) if used[index] else features
            return features

        fine = self.responses(rough, known, bands)
        if draft is not None:
            drafted = (draft - rough) * (1 - known) / _DETAIL
            fine += self.review(drafted.contiguous(memory_format=torch.channels_last))
        fine = through(fine, 0, 1)
        middle = through(self.down[0](fine), 2, 3)
        coarse = through(self.down[1](middle), 4)
        deep = through(self.down[2](coarse), 5, 6)
        coarse = through(self.up[2](deep).add_(coarse), 7)
        middle = through(self.up[1](coarse).add_(middle), 8, 9)
        fine = through(self.up[0](middle).add_(fine), 10, 11, 12)
        return fine.permute(0, 2, 3, 1).flatten(0, 2)

    def cores(self, features: Tensor, rank: int) -> list[Tensor]:
        """Return the row, column and colour cores for N tiles' features, each R × I × R × N."""
        return self._core_emitter(rank, features.dtype)(features)

    def _core_emitter(self, rank: int, dtype: torch.dtype) -> Callable[[Tensor], list[Tensor]]:
        """Return a function from features to cores: the three heads at this rank, joined."""

        def corners(name: str) -> Tensor:
            """Return the heads' weights or biases for each slice's leading rank × rank part."""
            parts = (head.get_parameter(name) for head in self.heads)
            slices = (
                part.view(MAX_RANK, size, MAX_RANK, -1)
                for part, size in zip(parts, MODES, strict=True)
            )
            return torch.cat([each[:rank, :, :rank].flatten(0, 2) for each in slices])

        weight, bias = corners("weight").to(dtype), corners("bias")

        def emit(features: Tensor) -> list[Tensor]:
            """Return the three cores for N × F features."""
            cores = (
                (weight @ features.T).float().add_(bias).split([size * rank**2 for size in MODES])
            )
            return [core.view(rank, -1, rank, len(features)) for core in cores]

        return emit

    def _trust(self, known: Tensor) -> Tensor:
        """Return a weight that is 1 near observed pixels, and 0 deep inside a wide hole."""
        reach = int(self.reach)
        cells = F.max_pool2d(known.amax(1, keepdim=True), pyramid.CELL)
        near = F.max_pool2d(cells, 2 * reach + 1, 1, reach)
        return F.interpolate(near, scale_factor=pyramid.CELL, mode="bilinear")


def unit(bands: Tensor) -> Tensor:
    """Return the scale of detail and corrections for this noise, B × 1 × h × w.

    Dividing by it makes all noise levels look alike to the network.
    """
    return (bands.square().mean(1, keepdim=True) + _DETAIL**2).sqrt()


def _unit_at(bands: Tensor, planes: Tensor) -> Tensor:
    """Return `unit` for each pixel of `planes`, or one value if the noise is uniform."""
    scale = unit(bands)
    uniform = scale.shape[2:] == (1, 1)
    return scale if uniform else F.interpolate(scale, planes.shape[2:], mode="bilinear")


def contract(rows: Tensor, columns: Tensor, colours: Tensor) -> Tensor:
    """Multiply out N rings with cores of R × I × R × N to tiles of 4 × 4 × 3 × N (Eq. 4)."""
    rank = len(rows)
    # (b x, c) times (c, k a), then (y, a b) times (a b, x k).
    tail = _StackedProduct.apply(columns.flatten(0, 1), colours.flatten(1, 2))
    tail = tail.view(rank, TILE, 3, rank, -1).permute(3, 0, 1, 2, 4)
    tiles = _StackedProduct.apply(
        rows.transpose(0, 1).flatten(1, 2), tail.reshape(rank**2, TILE * 3, -1)
    )
    return tiles.view(*MODES, -1)


class _StackedProduct(torch.autograd.Function):
    """N small matrix products, I × K × N by K × J × N.

    With N last the work runs along long rows, which beats `bmm` on matrices this small.
    """

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        """Multiply the matrices, and keep both factors for the gradient."""
        ctx.save_for_backward(left, right)
        return _stacked_product(left, right)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradients on both factors."""
        left, right = ctx.saved_tensors
        return (
            _stacked_product(gradient, right.transpose(0, 1)),
            _stacked_product(left.transpose(0, 1), gradient),
        )


def _stacked_product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply N small matrices, I × K × N by K × J × N, into I × J × N."""
    product = left[:, :1] * right[0]
    for inner in range(1, len(right)):
        product.addcmul_(left[:, inner, None], right[inner])
    return product


def _blend(tiles: Tensor, shape: torch.Size) -> Tensor:
    """Overlap-add 4 × 4 × 3 × N tiles under a tent window, into B × 3 × H × W."""
    count, _, height, width = shape
    down, across = height // STRIDE, width // STRIDE
    taps = tiles.new_tensor([0.25, 0.75, 0.75, 0.25])
    tent = torch.outer(taps, taps).view(2, 2, 2, 2, 1, 1, 1, 1)
    # Each quarter of a tile lands on a 2 × 2 block, on a grid that starts one pixel outside.
    quarters = tiles.view(2, 2, 2, 2, 3, count, down, across)
    blocks = tiles.new_zeros(2, 2, 3, count, down + 1, across + 1)
    for y, x in product((0, 1), repeat=2):
        blocks[..., y : y + down, x : x + across].addcmul_(quarters[y, :, x], tent[y, :, x])
    planes = blocks.permute(3, 2, 0, 1, 4, 5).reshape(count, -1, down + 1, across + 1)
    return F.pixel_shuffle(planes, STRIDE)[..., 1:-1, 1:-1]
