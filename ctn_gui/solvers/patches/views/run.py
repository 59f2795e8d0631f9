"""A patch method's model, rebuilt from a snapshot so that the views can apply it anywhere.

A run has a ring for every pixel, which are far too many to keep. It keeps what it has learned.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Floats, Pixels, from_unit, peak, to_unit
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.solvers.patches import patches
from ctn_gui.solvers.patches.fitting import SeparateRings
from ctn_gui.solvers.patches.interpolation import in_line_with
from ctn_gui.solvers.patches.networks import PatchNetworks
from ctn_gui.solvers.patches.patches import MARGIN, Normalised
from ctn_gui.solvers.patches.rings import for_views, origin_around, patch_packing
from ctn_gui.tensor.work import blocks, completed

# A unit is a network's index, and its own in that network's first layer.
Unit = tuple[int, int]

# Of a larger picture, the views apply the model to so many pixels each way around the patch.
_LARGEST_SIDE = 1200
_MOST_CONTEXTS = 100_000
_FILL_MARGIN = 16


class PatchRun:
    """The model of one snapshot, and the picture that it reads. Values are on a scale of 0 to 1."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, cores = snapshot, snapshot.cores
        self.size, self.channels = 1 << len(cores.shape) - 1, cores.shape[-1]
        white = peak(snapshot.subject.given.dtype)
        self._level, self._sigma = torch.tensor(cores.learned["level"] / white).float()

    @cached_property
    def networks(self) -> PatchNetworks | None:
        """The core networks, or None if each ring was fitted alone."""
        cores = self.snapshot.cores
        if "first" not in cores.learned:
            return None
        layers = {name: torch.tensor(each) for name, each in cores.learned.items()}
        built = PatchNetworks.from_layers(layers, self.size, self.channels, cores.rank)
        return built.requires_grad_(False)

    @property
    def area(self) -> Rect:
        """The whole picture or, of a very large one, the part around the chosen patch."""
        origin, shape = self.snapshot.cores.origin, self.snapshot.subject.given.shape
        top, left = origin_around(origin, _LARGEST_SIDE, shape)
        return Rect(top, left, _LARGEST_SIDE, _LARGEST_SIDE).within(shape)

    def cores(self, contexts: Normalised) -> list[Tensor]:
        """Return the cores for some contexts, as the run would have made them."""
        if self.networks is not None:
            return self.networks.cores(contexts)
        kept = self.snapshot.cores
        packing, start = patch_packing(self.size, self.channels, kept.rank), kept.learned["start"]
        rings = SeparateRings(
            contexts, packing, torch.tensor(start), float(kept.learned["step_size"])
        )
        return rings.after(int(kept.learned["steps"]))

    def context_at(self, origin: tuple[int, int]) -> Normalised:
        """Return the context of the patch with this first pixel, as a batch of one."""
        area = self.around(origin, MARGIN + _FILL_MARGIN)
        row, column = torch.tensor([[origin[0] - area.top], [origin[1] - area.left]])
        contexts = patches.contexts_at(self._filled(area), row, column, self.size)
        return Normalised.of(contexts, self._level)

    def around(self, origin: tuple[int, int], margin: int) -> Rect:
        """Return the patch with this first pixel and a margin, as far as it is in the picture."""
        side = self.size + 2 * margin
        grown = Rect(origin[0] - margin, origin[1] - margin, side, side)
        return grown.within(self.snapshot.subject.given.shape)

    def responses(self, unit: Unit) -> tuple[Floats, int]:
        """Return a map of one unit's filter times the contexts in `area`, and its stride.

        Entry (i, j) is that of the patch that ends at pixel `stride` · (i + 1, j + 1) of the area.
        """
        assert self.networks is not None
        area, width = self.area, self.networks.widths[0]
        stride = math.ceil(math.sqrt(area.height * area.width / _MOST_CONTEXTS))
        grid = patches.context_grid(self._filled(area), self.size, stride)
        weights = self.networks.first[unit[0] * width + unit[1]]
        bands = (grid[rows].flatten(0, 1) for rows in blocks(len(grid), grid[0].numel(), 1 << 18))
        products = [Normalised.of(band, self._level).values.flatten(1) @ weights for band in bands]
        return torch.cat(products).view(grid.shape[:2]).numpy(), stride

    def blend(self, silent: Collection[Unit]) -> Pixels:
        """Return `area` as the rings give it in one pass, if the `silent` units give 0."""
        networks, area = PatchRun(self.snapshot).networks, self.area
        assert networks is not None
        for unit in silent:
            networks.upper["second"][unit] = 0
        stride = self.size if area.height * area.width > 5 * _MOST_CONTEXTS else self.size // 2
        work = patches.blended(
            networks.cores, self._filled(area), self._level.view(1, 1), self.size, stride
        )
        return self.as_pixels(completed(work))

    def as_pixels(self, values: Tensor) -> Pixels:
        """Convert h × w × C values to the picture's own type and channels."""
        given = self.snapshot.subject.given
        return from_unit(values.expand(-1, -1, given.shape[2]).numpy().copy(), given.dtype)

    def _filled(self, area: Rect) -> Tensor:
        """Return what the model reads in an area: the given values, with guesses between them."""
        subject = self.snapshot.subject
        restored, given = (
            torch.tensor(to_unit(each[..., : self.channels]), dtype=torch.float32)
            for each in (self.snapshot.restored(area, _LARGEST_SIDE), subject.given[area.slices])
        )
        restored, known = restored.nan_to_num(0, 0, 0), given.isfinite()
        if subject.missing is not None:
            known &= torch.tensor(~subject.missing[area.slices][..., : self.channels])
        if self._sigma and not known.all():
            return in_line_with(restored, given.where(known, 0), known)
        return given.where(known, restored)


def cores_at(snapshot: Snapshot, row: int, column: int) -> Cores:
    """Return the ring of the patch around a pixel."""
    run = PatchRun(snapshot)
    origin = origin_around((row, column), run.size, snapshot.subject.given.shape)
    context = run.context_at(origin)
    ring = for_views(run.cores(context), context, origin, snapshot.cores.learned)
    return replace(ring, cores=[core.numpy() for core in ring.cores])
