"""Tiled tCTN: a pretrained convolutional core network, and a small ring for every tile."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.areas import Patch, patches, widened
from ctn_gui.core.cores import Cores
from ctn_gui.core.noise_level import Noise
from ctn_gui.core.options import option
from ctn_gui.io.weights import Weights, load_weights
from ctn_gui.learning.training import Training
from ctn_gui.solvers.base import Solver, iterations_option, learning_rate_option, weights_option
from ctn_gui.solvers.layouts import Layout, Whole
from ctn_gui.solvers.problem import Estimate, Problem, Repaired, Retouch, Step
from ctn_gui.solvers.slices import slice_by_slice
from ctn_gui.solvers.tiled.adaptation import Adaptation, in_colour, patches_near, turned
from ctn_gui.solvers.tiled.network import MAX_RANK, STRIDE, TiledNetwork, unit
from ctn_gui.solvers.tiled.pair import NetworkPair
from ctn_gui.solvers.tiled.texture import textured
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
_JUDGE_EVERY = 5
_ADAPTING_RATE = 1.5e-5
# Opposite turns first, as their errors differ most.
_TURNS = (0, 7, 3, 4, 1, 6, 2, 5)


@dataclass(frozen=True, kw_only=True)
class TiledTransfer(Solver):
    name = "tiled"
    title = "Tiled tCTN"
    summary = "The one for real photographs: a pretrained network emits a small ring for each tile."
    family = "Core Tensor Networks"
    decomposes = False
    inspection = INSPECTION
    shared_memory = 80_000_000  # the networks, Adam's moments, and the patches to adapt to

    effort: str = option(
        "balanced",
        "Fast is one pass; balanced averages two; best adapts to the picture and averages eight.",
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
        advanced=False,
    )
    iterations: int | Literal["auto"] = iterations_option(
        "Steps of adapting to this picture; auto goes by Effort."
    )
    learning_rate: float | Literal["auto"] = learning_rate_option()
    weights: str = weights_option()

    @property
    def layout(self) -> Layout:
        return Whole(context=_HOLE_MARGIN)

    @classmethod
    def trainer(cls) -> type[Training]:
        from ctn_gui.solvers.tiled.training import TiledTraining  # slow to import

        return TiledTraining

    def memory(self, shape: tuple[int, ...]) -> int:
        side = _window_sides(torch.device("cpu"))[0] + 2 * _HOLE_MARGIN
        window = math.prod(min(side, length + 2 * CELL) for length in shape[:2])
        return _BYTES_A_PIXEL * window + 4 * (4 + 2 * (self.effort == "best")) * math.prod(shape)

    def prepare(self) -> None:
        load_weights(self.name, self.weights)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        return slice_by_slice(self._restored, problem, rng)

    def _restored(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        pair = _pair(load_weights(self.name, self.weights), problem.data.device)
        network = pair.filling if problem.noise is None else pair.denoising
        work = _Restoration(
            problem, network, MAX_RANK if self.rank == "auto" else min(self.rank, MAX_RANK)
        )
        if self.rank != "auto" and self.rank > MAX_RANK:
            yield Step(None, None, notice=f"Rank {MAX_RANK} was used: a 4×4 tile needs no more.")
        steps, turns = self._plan(work.pixels)
        work.expect(steps, turns)

        yield from work.sweep(network, 0, "First result")
        best = network
        if steps and (patches := patches_near(work.overview, work.picture, work.areas, rng)):
            rate = _ADAPTING_RATE if self.learning_rate == "auto" else self.learning_rate
            adaptation = Adaptation(network, patches, work.bands, work.rank, rate, rng)
            best = yield from work.adapt(adaptation, steps)
        elif steps and self.iterations != "auto":
            yield work.step("", notice="The picture is too small to adapt to.")
        if best is not network and turns == 1:
            yield from work.sweep(best, 0, "Refining")
        for done in range(1, turns):
            # Adapted and pretrained err differently, so their mean is safer. Each takes two turns.
            yield from work.sweep(best if done & 2 or turns == 2 else network, done, "Refining")

    def retouch(self, repaired: Repaired, rng: torch.Generator) -> Iterator[Retouch] | None:
        amount = float(repaired.for_show) if self.texture == "auto" else self.texture
        return textured(repaired, amount, rng) if amount else None

    def _plan(self, pixels: int) -> tuple[int, int]:
        """Steps of adaptation, and how many flips and rotations to average."""
        steps, turns = (150, 8) if self.effort == "best" else (0, 1)
        if self.effort == "balanced" and pixels <= _BALANCED_PIXELS:
            turns = 2
        return steps if self.iterations == "auto" else self.iterations, turns


class _Restoration:
    """One picture's windows, and its estimate, which each sweep improves in place."""

    def __init__(self, problem: Problem, network: TiledNetwork, rank: int) -> None:
        data = problem.data[0]
        observed = None if problem.observed is None else problem.observed[0]
        self.rank = rank
        self.overview = Overview(data, observed)
        self._noise = problem.noise or Noise(np.zeros(6, np.float32))
        self.bands = data.new_tensor(self._noise.bands).view(1, 6, 1, 1)
        self._windows = _windows(problem)
        self.areas = [window.outer for window in self._windows]
        self.pixels = sum(window.pixels for window in self._windows)
        self.picture = problem.unreached()
        self._pretrained = self._shown = network
        self._drafts: list[Tensor] = []
        self._noisy = problem.noise is not None
        self._reviews = self._light = False
        self._whole = False
        self._held_out: float | None = None
        self._work_done, self._work = 0.0, 1.0

    def expect(self, steps: int, turns: int) -> None:
        self._reviews = not self._noisy and turns > 1
        self._light = self._noisy and (steps, turns) == (0, 1) and self.pixels > _BALANCED_PIXELS
        passes = max(turns, 1 + bool(steps))
        self._work = passes * self.pixels + steps * Adaptation.PIXELS_A_STEP

    def step(self, phase: str, errors: Tensor | None = None, notice: str = "") -> Step:
        model = Estimate(self.picture, self.rank, partial(self._internals, self._shown))
        progress = min(1.0, self._work_done / self._work)
        errors = None if errors is None else errors[:, None]
        return Step(
            errors, lambda row: model, progress, phase, notice, not self._whole, self._held_out
        )

    def sweep(self, network: TiledNetwork, done: int, phase: str) -> Iterator[Step]:
        """One more pass over every window, into the mean of the `done` passes before it.

        Without noise, every second pass reviews the draft of the one before.
        """
        for window in self._windows:
            values, known = self.overview.planes(window.outer)
            rough, bands = self.overview.fill(window.outer, values, known).contiguous(), self.bands
            if (cells := self._noise.part(window.outer).cells) is not None:
                bands = rough.new_tensor(cells).permute(2, 0, 1)[None]
            draft = self._drafts.pop(0) if self._reviews and done % 2 else None
            restore = partial(network, rank=self.rank, light=self._light)
            restored = _seen_turned(restore, rough, known, bands, draft, _TURNS[done])
            if self._reviews and draft is None:
                self._drafts.append(restored)
            restored = restored if rough.shape[1] == 3 else restored.mean(1, keepdim=True)
            new = _within_contrast(restored, rough)[0].permute(1, 2, 0)[window.crop]
            mean = self.picture[window.inner]
            mean.copy_(mean.lerp(new, 1 / (done + 1)) if done else new)
            self._work_done += window.pixels
            self._whole |= window is self._windows[-1]
            yield self.step(phase)

    def adapt(self, adaptation: Adaptation, steps: int) -> Generator[Step, None, TiledNetwork]:
        self._shown = adaptation.network
        errors = adaptation.judge()
        yield self.step("Adapting", errors)
        unmeasured = torch.full_like(errors, torch.nan)
        for step in range(1, steps + 1):
            adaptation.train(scale=min(1, step / 3, 2 * (1 - (step - 1) / steps)))
            due = step % _JUDGE_EVERY == 0 or step == steps
            self._work_done += Adaptation.PIXELS_A_STEP
            yield self.step("Adapting", adaptation.judge() if due else unmeasured)
        self._shown = adaptation.best
        self._held_out = adaptation.best_error
        yield self.step("Adapting")
        return adaptation.best

    def _internals(self, network: TiledNetwork) -> Cores:
        """The first layer around the middle of the first window, and the ring of the tile there."""
        middle = [(side.start + side.stop) // 2 for side in self._windows[0].inner]
        rows, columns = (
            widened(slice(place, place + 1), 40, length)
            for place, length in zip(middle, self.overview.size, strict=True)
        )
        values, known = self.overview.planes((rows, columns))
        rough = self.overview.fill((rows, columns), values, known)
        inputs = in_colour(rough), in_colour(known), self.bands
        y, x = (middle[0] - rows.start) // STRIDE, (middle[1] - columns.start) // STRIDE
        with torch.no_grad():
            responses = network.responses(*inputs)[0]
            features = network.features(*inputs, light=self._light)[y * responses.shape[2] + x]
            cores = [core[..., 0] for core in network.cores(features[None], self.rank)]
        cores[2] = cores[2] * unit(self.bands).item()
        learned = {
            "filters": network.stem.weight,
            "filters_initial": self._pretrained.stem.weight,
            "responses": responses,
            "tile": np.array([y, x]),
        }
        origin = rows.start + STRIDE * y - 1, columns.start + STRIDE * x - 1
        return Cores("ring", cores, learned, origin=origin)


def _seen_turned(
    restore: Callable[..., Tensor],
    rough: Tensor,
    known: Tensor,
    bands: Tensor,
    draft: Tensor | None,
    turn: int,
) -> Tensor:
    """The network's result for one flip or rotation of a window, turned back."""
    rough, known = (turned(in_colour(part), turn) for part in (rough, known))
    height, width = rough.shape[2:]
    top = left = 0
    if turn:
        # A result depends on where things lie on the strided layers' grid, so vary that too.
        top, left = turn, 3 * turn % 8
        padding = left, CELL - left, top, CELL - top
        rough, known = (F.pad(part, padding, mode="reflect") for part in (rough, known))
        rough = fill(rough * known, known, F.avg_pool2d(rough, CELL))
        if draft is not None:
            draft = F.pad(turned(draft, turn), padding, mode="reflect")
        if bands.numel() > 6:
            bands = F.pad(turned(bands, turn), (0, 1, 0, 1), mode="replicate")
    restored = restore(rough, known, bands, draft=draft)
    return turned(restored[..., top : top + height, left : left + width], turn, back=True)


def _within_contrast(restored: Tensor, rough: Tensor) -> Tensor:
    """Limit the correction to the contrast nearby, so that a flat colour stays exactly flat."""
    cells = rough.unflatten(2, (-1, CELL))
    lows, highs = (
        pick(pick(cells, 3).unflatten(3, (-1, CELL)), 4) for pick in (torch.amin, torch.amax)
    )
    extremes = (F.max_pool2d(side, 5, 1, 2) for side in (highs, -lows))
    limit = F.interpolate(torch.add(*extremes).amax(1, keepdim=True), scale_factor=CELL)
    return restored.clamp(rough - limit, rough + limit)


def _window_sides(device: torch.device) -> list[int]:
    fitting = math.sqrt(_WINDOW_SHARE * capacity(device) / _BYTES_A_PIXEL) - 2 * _HOLE_MARGIN
    most = CELL * max(4, int(fitting) // CELL)
    return [min(side, most) for side in (_CPU_WINDOWS if device.type == "cpu" else _GPU_WINDOWS)]


def _windows(problem: Problem) -> list[Patch]:
    """Large windows waste less on margins; small ones follow thin damage more closely."""
    sides = _window_sides(problem.data.device)
    margin = _NOISE_MARGIN if problem.observed is None else _HOLE_MARGIN
    if problem.noise is not None or problem.observed is None:
        return patches(np.ones((*problem.shape[:2], 1), bool), sides[0], margin)
    missing = ~problem.observed[0].cpu().numpy()
    options = (patches(missing, side, margin) for side in sides)
    return min(options, key=lambda found: sum(window.pixels for window in found))


@lru_cache(maxsize=1)
def _pair(weights: Weights, device: torch.device) -> NetworkPair:
    with torch.random.fork_rng(devices=[]):
        pair = NetworkPair()
    pair.load(weights)
    return pair.to(device).requires_grad_(False)
