"""A quick, smooth fill of missing values: the push-pull pyramid (Gortler et al. 1996).

Planes are B × C × H × W. `known` is 1 where observed, and `values` is 0 elsewhere.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.geometry.grid import GRID, cell_bands, cells_of

# Side of a cell of the overview. Windows that start on this grid all get the same fill.
CELL = GRID


class Overview:
    """A coarse fill of one H × W × C picture, from which any window can be filled by itself."""

    def __init__(self, values: Tensor, observed: Tensor | None) -> None:
        self._values = values
        self.size = values.shape[0], values.shape[1]
        self._observed = values.new_ones((), dtype=torch.bool) if observed is None else observed
        self._coarse: Tensor | None = None
        if observed is not None:
            bands = (self.planes((rows, slice(None))) for rows in cell_bands(values.shape))
            means = torch.cat([F.avg_pool2d(torch.cat(band), CELL) for band in bands], dim=2)
            self._coarse = overview(means[:1], means[1:])

    def planes(self, area: Box) -> tuple[Tensor, Tensor]:
        """Return a window's values and known places, 1 × C × h × w, mirrored to whole cells."""
        parts = self._values[area], self._observed.expand_as(self._values)[area].float()
        for axis in (0, 1):
            if (length := parts[0].shape[axis]) % CELL:
                places = torch.arange(length + -length % CELL, device=self._values.device)
                mirrored = torch.minimum(places % (2 * length), ~places % (2 * length))
                parts = parts[0].index_select(axis, mirrored), parts[1].index_select(axis, mirrored)
        return parts[0][None].permute(0, 3, 1, 2), parts[1][None].permute(0, 3, 1, 2)

    def fill(self, area: Box, values: Tensor, known: Tensor) -> Tensor:
        """Fill the holes in the `planes` of a window that starts on the grid."""
        if self._coarse is None:
            return values
        return fill(values, known, self._coarse[:, :, *cells_of(area)])

    def filled(self, area: Box) -> Tensor:
        """Return a window with its holes filled smoothly, as h × w × C."""
        height, width = self._values[area].shape[:2]
        return self.fill(area, *self.planes(area))[0, :, :height, :width].permute(1, 2, 0)


def fill_smoothly(picture: Floats, missing: Missing) -> None:
    """Fill the missing values of an H × W × C array smoothly, in place."""
    np.copyto(picture, 0, where=missing)
    whole = Overview(torch.from_numpy(picture), torch.from_numpy(~missing))
    for rows in cell_bands(picture.shape):
        filled = whole.filled((rows, slice(0, picture.shape[1])))
        np.copyto(picture[rows], filled.numpy(), where=missing[rows])


def rough_fill(values: Tensor, known: Tensor) -> Tensor:
    """Return whole pictures with their holes filled. Their sides must be multiples of `CELL`."""
    coarse = overview(F.avg_pool2d(values, CELL), F.avg_pool2d(known, CELL))
    return fill(values, known, coarse)


def overview(value_means: Tensor, known_means: Tensor) -> Tensor:
    """Return a small picture without holes, from each cell's means of `values` and of `known`."""
    if max(value_means.shape[2:]) == 1:
        # A channel without any observation borrows the others' level.
        borrowed = value_means.sum(1, keepdim=True), known_means.sum(1, keepdim=True)
        return torch.where(known_means > 0, _ratio(value_means, known_means), _ratio(*borrowed))
    coarser = overview(halve(value_means), halve(known_means))
    return _over_background(value_means, known_means, coarser)


def fill(values: Tensor, known: Tensor, coarse: Tensor) -> Tensor:
    """Return `values` with its holes filled. `coarse` is the overview of the same area."""
    if values.shape[2:] == coarse.shape[2:]:
        return coarse
    return _over_background(values, known, fill(halve(values), halve(known), coarse))


def _over_background(values: Tensor, known: Tensor, coarser: Tensor) -> Tensor:
    """Lay the known values over the enlarged next coarser level, as far as they are known."""
    height, width = values.shape[2:]
    background = F.interpolate(coarser, scale_factor=2, mode="bilinear")[:, :, :height, :width]
    return torch.lerp(background, _ratio(values, known), (3 * known).clamp(max=1))


def _ratio(values: Tensor, known: Tensor) -> Tensor:
    """Return the mean of the known values, from weighted `values` and their weights `known`."""
    return values / known.clamp(min=1e-12)


def halve(planes: Tensor) -> Tensor:
    """Blur with [1 3 3 1] / 8 and take every second sample; odd sides round up."""
    channels, height, width = planes.shape[1:]
    taps = planes.new_tensor([1.0, 3.0, 3.0, 1.0]) / 8
    # Repeated, not expanded: MPS misreads a kernel with a stride of 0.
    kernel = torch.outer(taps, taps).repeat(channels, 1, 1, 1)
    padded = F.pad(planes, (1, 1 + width % 2, 1, 1 + height % 2), mode="replicate")
    return F.conv2d(padded, kernel, stride=2, groups=channels)
