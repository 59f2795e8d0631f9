"""Tiled tCTN: a pretrained convolutional core network, and a small ring for every tile."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.noise_level import Noise
from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.geometry.tiling import Tile, cheapest_tiles, tiles_with_margin
from ctn_gui.core.options import option
from ctn_gui.io.weights import load_weights
from ctn_gui.learning.training import Training
from ctn_gui.solvers.base import Solver, weights_option
from ctn_gui.solvers.layouts import Layout, Whole
from ctn_gui.solvers.problem import Estimate, Problem, Repaired, Retouch, Step
from ctn_gui.solvers.slices import slice_by_slice
from ctn_gui.solvers.texture.stage import textured
from ctn_gui.solvers.tiled.network import MAX_RANK, MODES, STRIDE, TiledNetwork
from ctn_gui.solvers.tiled.rings import in_colour, loaded_networks, ring_at
from ctn_gui.solvers.tiled.symmetries import reorient
from ctn_gui.solvers.tiled.views import INSPECTION
from ctn_gui.tensor.devices import capacity
from ctn_gui.tensor.pyramid import CELL, Overview, fill

# The network sees about this far. Under noise alone, only nearer pixels matter.
_HOLE_MARGIN, _NOISE_MARGIN = 64, 16
_CPU_WINDOWS, _GPU_WINDOWS = (640, 192), (2048, 512)
# What the network holds for each pixel of a window, and the share of a device that it may fill.
_BYTES_A_PIXEL, _WINDOW_SHARE = 800, 0.25
# Past this many pixels, balanced takes no second look, and noise gets the light pass.
_BALANCED_PIXELS = 2_000_000
# Opposite symmetries come first, as their errors differ most.
_SYMMETRIES = (0, 7, 3, 4, 1, 6, 2, 5)


@dataclass(frozen=True, kw_only=True)
class TiledTransfer(Solver):
    """Tiled tCTN: restores a picture with a pretrained network, and then adds texture."""

    name = "tiled"
    title = "Tiled tCTN"
    summary = "The one for real photographs: a pretrained network emits a small ring for each tile."
    family = "Core Tensor Networks"
    decomposes = False
    gains_from_rerun = True
    inspection = INSPECTION
    shared_memory = 80_000_000  # the networks, as stored and as loaded

    effort: str = option(
        "balanced",
        "Fast is one pass; balanced averages two; best averages eight.",
        choices=("fast", "balanced", "best"),
        advanced=False,
    )
    texture: float | Literal["auto"] = option(
        "auto",
        "How much of the picture's own texture and grain holes get, from 0 to 1; auto is 1, but 0"
        " in an experiment and for float or signed data.",
        kind=float,
        low=0,
        high=1,
        automatic=True,
        advanced=False,
    )
    rank: int | Literal["auto"] = option(
        MAX_RANK,
        "Size of the bonds in each tile's ring; 4 can already express any 4×4 tile.",
        low=1,
        high=128,
        automatic=True,
    )
    weights: str = weights_option()

    @property
    def layout(self) -> Layout:
        """Only the damage, with the margin that the network sees."""
        return Whole(context=_HOLE_MARGIN)

    @classmethod
    def trainer(cls) -> type[Training]:
        """Return the class that pretrains this method's two networks."""
        from ctn_gui.solvers.tiled.training import TiledTraining  # slow to import

        return TiledTraining

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return the bytes of the network's work on one window, and of the picture's copies."""
        side = _window_sides(torch.device("cpu"))[0] + 2 * _HOLE_MARGIN
        window = math.prod(min(side, length + 2 * CELL) for length in shape[:2])
        return _BYTES_A_PIXEL * window + 4 * 4 * math.prod(shape)

    def prepare(self) -> None:
        """Load the weights, before the clock starts."""
        load_weights(self.name, self.weights)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Restore a picture, or each slice of a stack."""
        return slice_by_slice(self._restore_picture, problem, rng)

    def _restore_picture(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Run the network over one picture, once for each pass that the effort asks for."""
        pair = loaded_networks(load_weights(self.name, self.weights), problem.data.device)
        network = pair.filling if problem.noise is None else pair.denoising
        if self.rank != "auto" and self.rank > MAX_RANK:
            yield Step(None, None, notice=f"Rank {MAX_RANK} was used: a 4×4 tile needs no more.")
        yield from _Restoration(problem, network, self._rank, self.effort).steps()

    def retouch(self, repaired: Repaired, rng: torch.Generator) -> Iterator[Retouch] | None:
        """Return the steps of the texture stage, or None if this picture is to get no texture."""
        amount = float(repaired.for_show) if self.texture == "auto" else self.texture
        is_wanted = amount or repaired.sources.guides
        return textured(repaired, amount, self._refill, rng) if is_wanted else None

    def _refill(self, picture: Floats, missing: NDArray[np.bool_]) -> Iterator[Step]:
        """Fill the H × W `missing` pixels of a picture anew, in place and on the CPU."""
        values, observed = torch.from_numpy(picture), torch.from_numpy(~missing)[..., None]
        problem = Problem(data=(values * observed)[None], observed=observed[None])
        network = loaded_networks(load_weights(self.name, self.weights), values.device).filling
        restoration = _Restoration(problem, network, self._rank, self.effort)
        yield from restoration.steps()
        values.copy_(values.where(observed, restoration.picture))

    @property
    def _rank(self) -> int:
        """The rank that the tiles' rings get."""
        return MAX_RANK if self.rank == "auto" else min(self.rank, MAX_RANK)


class _Restoration:
    """One picture's windows, and its estimate, which each pass improves in place."""

    def __init__(self, problem: Problem, network: TiledNetwork, rank: int, effort: str) -> None:
        data = problem.data[0]
        self._network, self._rank = network, rank
        self._overview = Overview(data, None if problem.observed is None else problem.observed[0])
        self._noise = problem.noise or Noise(np.zeros(6, np.float32))
        self._bands = data.new_tensor(self._noise.bands).view(1, 6, 1, 1)
        self._windows = _windows(problem)
        self._pixels = sum(window.size for window in self._windows)
        self.picture = problem.unreached()
        is_large, is_noisy = self._pixels > _BALANCED_PIXELS, problem.noise is not None
        self._passes = {"fast": 1, "balanced": 1 if is_large else 2, "best": 8}[effort]
        self._light = is_noisy and is_large and self._passes == 1
        # Without noise, every second pass sees the draft of the pass before, and corrects it.
        self._uses_drafts = not is_noisy and self._passes > 1
        self._drafts: list[Tensor] = []

    def steps(self) -> Iterator[Step]:
        """Average the passes into the estimate, and yield a step after each window."""
        rings = self._passes * self._pixels // STRIDE**2
        numbers = rings * sum(MODES) * self._rank**2
        model, done = Estimate(self.picture, self._rank, self._sample_cores, numbers), 0
        weights = sum(each.numel() for each in self._network.parameters())
        for number in range(self._passes):
            for window in self._windows:
                new, mean = self._restore_window(window, number), self.picture[window.inner]
                mean.copy_(mean.lerp(new, 1 / (number + 1)) if number else new)
                done += window.size
                progress = done / (self._passes * self._pixels)
                phase = "Refining" if number else "First result"
                yield Step(
                    None,
                    lambda row: model,
                    progress,
                    phase,
                    partial=done < self._pixels,
                    network_parameters=weights,
                )

    def _restore_window(self, window: Tile, number: int) -> Tensor:
        """Return the inner part of a window, h × w × C, as restored in the pass of this number."""
        values, known = self._overview.planes(window.outer)
        rough, bands = self._overview.fill(window.outer, values, known).contiguous(), self._bands
        if (cells := self._noise.part(window.outer).cells) is not None:
            bands = rough.new_tensor(cells).permute(2, 0, 1)[None]
        draft = self._drafts.pop(0) if self._uses_drafts and number % 2 else None
        restore = partial(self._network, rank=self._rank, light=self._light)
        restored = _restore_reoriented(restore, rough, known, bands, draft, _SYMMETRIES[number])
        if self._uses_drafts and draft is None:
            self._drafts.append(restored)
        restored = restored if rough.shape[1] == 3 else restored.mean(1, keepdim=True)
        return _within_contrast(restored, rough)[0].permute(1, 2, 0)[window.crop]

    def _sample_cores(self) -> Cores:
        """Return the ring of the tile in the middle of the first window, with the first layer."""
        row, column = ((side.start + side.stop) // 2 for side in self._windows[0].inner)
        return ring_at(
            self._network, self._overview, (row, column), self._bands, self._rank, self._light
        )


def _restore_reoriented(
    restore: Callable[..., Tensor],
    rough: Tensor,
    known: Tensor,
    bands: Tensor,
    draft: Tensor | None,
    symmetry: int,
) -> Tensor:
    """Flip or rotate a window, restore it with the network, and turn the result back."""
    rough, known = (reorient(in_colour(part), symmetry) for part in (rough, known))
    height, width = rough.shape[2:]
    top = left = 0
    if symmetry:
        # A result depends on where things lie on the strided layers' grid, so vary that too.
        top, left = symmetry, 3 * symmetry % 8
        padding = left, CELL - left, top, CELL - top
        rough, known = (F.pad(part, padding, mode="reflect") for part in (rough, known))
        rough = fill(rough * known, known, F.avg_pool2d(rough, CELL))
        if draft is not None:
            draft = F.pad(reorient(draft, symmetry), padding, mode="reflect")
        if bands.numel() > 6:
            bands = F.pad(reorient(bands, symmetry), (0, 1, 0, 1), mode="replicate")
    restored = restore(rough, known, bands, draft=draft)
    return reorient(restored[..., top : top + height, left : left + width], symmetry, back=True)


def _within_contrast(restored: Tensor, rough: Tensor) -> Tensor:
    """Limit a correction to the contrast nearby, so that a flat colour stays exactly flat."""
    cells = rough.unflatten(2, (-1, CELL))
    lows, highs = (
        pick(pick(cells, 3).unflatten(3, (-1, CELL)), 4) for pick in (torch.amin, torch.amax)
    )
    extremes = (F.max_pool2d(side, 5, 1, 2) for side in (highs, -lows))
    limit = F.interpolate(torch.add(*extremes).amax(1, keepdim=True), scale_factor=CELL)
    return restored.clamp(rough - limit, rough + limit)


def _window_sides(device: torch.device) -> list[int]:
    """Return the sides of the large and of the small windows, for this device's memory."""
    fitting = math.sqrt(_WINDOW_SHARE * capacity(device) / _BYTES_A_PIXEL) - 2 * _HOLE_MARGIN
    most = CELL * max(4, int(fitting) // CELL)
    return [min(side, most) for side in (_CPU_WINDOWS if device.type == "cpu" else _GPU_WINDOWS)]


def _windows(problem: Problem) -> list[Tile]:
    """Cover what needs restoring with large or with small windows, whichever is less work."""
    sides = _window_sides(problem.data.device)
    margin = _NOISE_MARGIN if problem.observed is None else _HOLE_MARGIN
    if problem.noise is not None or problem.observed is None:
        return tiles_with_margin(np.ones((*problem.shape[:2], 1), bool), sides[0], margin)
    return cheapest_tiles(~problem.observed[0].cpu().numpy(), sides, margin)
