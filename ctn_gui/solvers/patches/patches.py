"""Cutting a picture into overlapping patches, and blending restored patches back together.

A patch of P × P pixels is cut with a margin around it. The two together are its context, of
S × S pixels. Pictures are H × W × C. Contexts are B × C × S × S and patches are B × C × P × P,
both in opponent colours: brightness and two colour differences.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui import nn
from ctn_gui.core.damage.noise_level import OPPONENT
from ctn_gui.tensor.work import Work, blocks

MARGIN = 2
# On a CPU, patches go through in groups of about this many values, to stay in the cache.
_CPU_VALUES, _GPU_VALUES = 1 << 18, 1 << 24
# A context's scale is at least this many times the noise, so that noise alone stays small.
_LEAST_SCALE = 1.25


class Normalised(NamedTuple):
    """Contexts less their means, and divided by their contrast."""

    values: Tensor  # B × C × S × S
    means: Tensor  # B × C × 1 × 1
    scales: Tensor  # B × 1 × 1 × 1
    noise: Tensor  # B; its deviation in `values`

    @classmethod
    def of(cls, contexts: Tensor, levels: Tensor) -> "Normalised":
        """Normalise contexts whose noise has the deviations `levels` (B).

        A faint and a strong edge then look alike, and one set of weights serves any noise.
        """
        means = contexts.mean((2, 3), keepdim=True)
        centred = contexts - means
        powers = torch.linalg.vector_norm(centred.flatten(1), dim=1).square() / centred[0].numel()
        scales = (powers + (_LEAST_SCALE * levels).square()).sqrt().view(-1, 1, 1, 1)
        return cls(centred.div_(scales), means, scales, levels / scales.flatten())

    def on_same_scale(self, patches: Tensor) -> Tensor:
        """Normalise patches as their contexts were."""
        return (patches - self.means) / self.scales

    def on_own_scale(self, patches: Tensor) -> Tensor:
        """Undo `on_same_scale`."""
        return torch.addcmul(self.means, patches, self.scales)


# Maps normalised contexts to the cores of their patches' rings.
CoreSource = Callable[[Normalised], list[Tensor]]


def restored_patches(source: CoreSource, contexts: Tensor, levels: Tensor) -> Tensor:
    """Return the patches that a source's rings give for contexts with noise of these deviations."""
    normalised = Normalised.of(contexts, levels)
    return normalised.on_own_scale(ring_patches(source(normalised)))


def ring_patches(cores: list[Tensor]) -> Tensor:
    """Multiply out a batch of rings, and unfold them to patches."""
    return nn.unfold(nn.ring(cores)).permute(0, 3, 1, 2)


def without_margin(contexts: Tensor) -> Tensor:
    """Return the patches in the middle of contexts."""
    return contexts[..., MARGIN:-MARGIN, MARGIN:-MARGIN]


@cache
def opponent_matrix(channels: int, device: torch.device) -> Tensor:
    """Return the orthogonal C × C matrix that takes a pixel's channels to opponent colours."""
    return (torch.tensor(OPPONENT) if channels == 3 else torch.eye(channels)).to(device)


def contexts_at(picture: Tensor, rows: Tensor, columns: Tensor, size: int) -> Tensor:
    """Return the contexts of the patches of this size whose first pixels are at these B places."""
    return in_opponent_colours(
        windows_at(picture, rows - MARGIN, columns - MARGIN, size + 2 * MARGIN)
    )


def windows_at(picture: Tensor, rows: Tensor, columns: Tensor, side: int) -> Tensor:
    """Return B × side × side × C windows with these first pixels, mirrored at the edges."""
    steps = torch.arange(side, device=picture.device)
    down, across = (
        _mirrored(firsts[:, None] + steps, length)
        for firsts, length in zip((rows, columns), picture.shape, strict=False)
    )
    places = down[:, :, None] * picture.shape[1] + across[:, None]
    return picture.flatten(0, 1).index_select(0, places.flatten()).view(*places.shape, -1)


def context_grid(
    picture: Tensor, size: int, stride: int, shift: tuple[int, int] = (0, 0)
) -> Tensor:
    """Return the contexts of a patch at every `stride` pixels, as a view of N × M × C × S × S.

    The first patch starts `size` − `stride` + `shift` pixels before the picture, so that every
    pixel lies in as many patches as any other.
    """
    for axis, extra in enumerate(shift):
        length, before = picture.shape[axis], size - stride + extra
        count = math.ceil((length + before) / stride)
        first, last = -before - MARGIN, -before + (count - 1) * stride + size + MARGIN
        places = torch.arange(first, last, device=picture.device)
        picture = picture.index_select(axis, _mirrored(places, length))
    planes, side = in_opponent_colours(picture[None])[0], size + 2 * MARGIN
    return planes.unfold(1, side, stride).unfold(2, side, stride).permute(1, 2, 0, 3, 4)


def blended(
    source: CoreSource,
    picture: Tensor,
    levels: Tensor,
    size: int,
    stride: int,
    shift: tuple[int, int] = (0, 0),
) -> Work[Tensor]:
    """Restore the patches of `context_grid`, and return their blend under a Hann window.

    `levels` is a map of the noise's deviation, of any size, that covers the picture.
    """
    grid = context_grid(picture, size, stride, shift)
    (down, across), (height, width, channels) = grid.shape[:2], picture.shape
    levels = F.interpolate(levels[None, None], (down, across))[0, 0]
    weights = _blending_weights(size, stride).to(picture)
    total = picture.new_zeros(channels, *((count - 1) * stride + size for count in (down, across)))
    for rows in blocks(down, grid[0].numel(), _CPU_VALUES if picture.is_cpu else _GPU_VALUES):
        with torch.no_grad():
            contexts = grid[rows].flatten(0, 1).contiguous()
            patches = restored_patches(source, contexts, levels[rows].flatten())
        band = total[:, rows.start * stride : (rows.stop - 1) * stride + size]
        columns = (patches * weights).permute(1, 2, 3, 0).reshape(1, -1, len(patches))
        band += F.fold(columns, band.shape[1:], size, stride=stride)[0]
        yield rows.stop / down
    top, left = (size - stride + extra for extra in shift)
    return in_own_colours(total[:, top : top + height, left : left + width])


def _blending_weights(size: int, stride: int) -> Tensor:
    """Return a P × P Hann window, scaled so that the patches over any pixel sum to 1."""
    taps = torch.sin(math.pi * (torch.arange(size) + 0.5) / size).square()
    phases = torch.arange(size) % stride
    taps /= torch.zeros(stride).index_add_(0, phases, taps)[phases]
    return torch.outer(taps, taps)


def in_opponent_colours(pictures: Tensor) -> Tensor:
    """Convert B × H × W × C to B × C × H × W in opponent colours."""
    matrix = opponent_matrix(pictures.shape[3], pictures.device)
    planes = matrix @ pictures.flatten(0, 2).T
    return planes.unflatten(1, pictures.shape[:3]).transpose(0, 1).contiguous()


def in_own_colours(planes: Tensor) -> Tensor:
    """Convert C × H × W in opponent colours back to a picture of H × W × C."""
    matrix = opponent_matrix(len(planes), planes.device)
    return (matrix.T @ planes.flatten(1)).view(planes.shape).permute(1, 2, 0)


def _mirrored(places: Tensor, length: int) -> Tensor:
    """Map places along an axis, which may lie outside it, to their mirror images inside."""
    period = max(1, 2 * (length - 1))
    return torch.minimum(places % period, -places % period)
