"""One task on its way through a run: the pieces that solvers get, and the result that they build.

Pictures and tensors take the same three steps. The data is cut into regions of damage. Each region
gets one or more normalisations, which bring its values to about 0..1. The solver's layout then cuts
each of those into tiles. A tensor has one region and one normalisation, since clipping would raise
its rank.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.damage.noise_level import Noise
from ctn_gui.core.data.levels import baseline
from ctn_gui.core.data.pixels import Floats, Missing, Pixels, cast_to, mask_union, row_bands
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, from_local, part_of, whole
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.core.geometry.tiling import Tile, damage_regions, ramp, tiles_with_margin
from ctn_gui.core.records import NO_NOISE
from ctn_gui.core.task import Measurements, Task
from ctn_gui.engine.run.noise_plan import NoisePlan
from ctn_gui.engine.run.normalisation import Normalisation, has_unlike_channels, linear, plan
from ctn_gui.solvers.layouts import Layout
from ctn_gui.solvers.problem import Repaired
from ctn_gui.tensor.pyramid import fill_smoothly

# The share of its range below which an area is lost in a solver's errors: what 8 bits cannot hold.
# Noise has to span several such steps to be measured and removed.
_FLAT, _FLAT_FOR_NOISE = 1 / 256, 1 / 32
_FLAT_SIDE, _FLAT_MARGIN = 384, 16
# Stabilised values have no black or white, at which solvers would take the noise to be clipped.
_NO_LEVELS = -1e30, 1e30
# This takes a pass over the data, and a task is often decomposed at one rank after another.
_linear_normalisations: WeakKeyDictionary[Task, Normalisation] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Piece:
    """One box of a canvas in one normalisation: what a solver gets as one tensor."""

    canvas: "Canvas"
    box: Box
    normalisation: Normalisation
    noise: Noise | None  # in normalised values
    changes: Missing | None  # the values in `box` that it restores; None is all
    fade: tuple[int, ...] = ()  # as `Tile.fade`
    grey: bool = False  # its channels are equal, and must stay so

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the piece's values."""
        return self.normalisation.channels(self.canvas.task.pixels[self.box]).shape

    def part(self, tile: Tile) -> "Piece":
        """Return the part that restores a tile, whose boxes count from this piece's corner."""
        changes = self.changes
        if changes is not None:
            has_margin = tile.inner != tile.outer
            changes = tile.inner_part(changes) if has_margin else part_of(changes, tile.outer)
        noise = None if self.noise is None else self.noise.part(tile.outer)
        box = from_local(tile.outer, self.box)
        return replace(self, box=box, noise=noise, changes=changes, fade=tile.fade)


class Canvas:
    """Cuts one task into pieces for a solver, and pastes the solver's estimates into the result."""

    def __init__(self, task: Task, device: str = "auto") -> None:
        """Refuse a task with nothing to restore, or no values. Noise is measured on `device`."""
        task.data.check(task.name, task.missing)
        self.task = task
        self.is_repair = task.data.is_picture and not task.decompose
        self.missing = _compact(task.to_fill)
        self._unseen = mask_union(self.missing, _compact(task.ignored))
        if self._unseen is not None and self._unseen.all():
            what = "pixel" if task.data.is_picture else "entry"
            raise InputError(f"Every {what} of {task.name} is missing: there is nothing to go on.")
        self.noise = NoisePlan(task, self._unseen, device)
        if self.is_idle and not task.searched:
            raise InputError(
                f"Nothing to restore in {task.name}: mark missing pixels, or give a noise level."
            )
        self._fills_smoothly = False  # whether solvers get a smooth fill for the unseen values

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to fill, to denoise or to decompose."""
        return self.missing is None and not (self.noise.is_wanted or self.task.decompose)

    @property
    def notices(self) -> list[str]:
        """The sentences that tell the user what was looked for in vain."""
        notices = []
        if self.task.searched and self.missing is None:
            notices.append("No dust was found.")
        if self.noise.none_found:
            notices.append(NO_NOISE)
        return notices

    @cached_property
    def pixels(self) -> Pixels:
        """The result. Whatever a stopped run has not reached stays as it was given."""
        pixels = self.task.pixels.copy()
        if self.missing is not None and pixels.dtype.kind == "f":
            np.copyto(pixels, 0, where=self.missing & ~np.isfinite(pixels))
        return pixels

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The values that stand for black and for white."""
        return self.task.clean.levels(self._unseen if self.task.truth is None else None)

    def pieces(self, layout: Layout) -> list[Piece]:
        """Cut all that needs work into pieces for a solver with this layout."""
        if self.noise.is_wanted:
            self._prepare_for_noise(is_local=layout.context is not None)
        if self.is_idle:
            return []
        return [
            piece.part(tile if self.is_repair else self._reaching_data(tile))
            for region in self._regions(layout.context)
            for piece in self._pieces_of(region, layout.context)
            for tile in layout.tiles(piece.shape, self.task.data.axes, piece.changes)
            if piece.changes is None or part_of(piece.changes, tile.inner).any()
        ]

    def measure(self, is_local: bool) -> Measurements:
        """Return what a run would measure on this stack, for the tasks that it is a sample of."""
        if self.noise.is_wanted:
            self._prepare_for_noise(is_local)
        scale, noise = self._tensor_normalisation(is_local), self.noise
        return Measurements(
            levels=self.levels, low=scale.low, span=scale.span, sigma=noise.sigma, noise=noise.model
        )

    def values(self, piece: Piece, gapless: bool = False) -> tuple[Floats, Missing]:
        """Return a piece's normalised values, with 0 where unobserved, and where it is observed.

        A solver that needs them `gapless` gets a smooth fill in place of the ignored values.
        """
        values = piece.normalisation.normalise(
            piece.normalisation.channels(self.noise.source(piece.box))
        )
        if self._unseen is not None:
            unseen = part_of(self._unseen, piece.box)
            np.copyto(values, 0, where=unseen)
            if not (gapless or self._fills_smoothly):
                return values, ~unseen
            planes = values.reshape(*values.shape[:2], -1)
            fill_smoothly(planes, np.broadcast_to(unseen, values.shape).reshape(planes.shape))
        return values, np.broadcast_to(True, (*values.shape[:-1], 1))

    def difficulty(self, piece: Piece) -> float:
        """Return the squared error to expect in a piece, if its gaps were filled with the mean."""
        values, observed = self.values(piece)
        observed = np.broadcast_to(observed, values.shape)
        gaps = observed.size - np.count_nonzero(observed)
        return gaps * (float(values[observed][::7].var()) + 1e-12) if observed.any() else 0.0

    def paste(self, piece: Piece, estimate: Floats, onto: Pixels) -> None:
        """Write a piece's estimate into `onto`. NaN in it marks what the solver has not reached."""
        height, width, *_ = piece.shape
        target, void = piece.normalisation.channels(onto[piece.box]), self.task.data.no_data
        for band in row_bands(height, math.prod(piece.shape[1:-1])):
            reached = ~np.isnan(estimate[band, :width])
            values = np.where(reached, estimate[band, :width].clip(-1e6, 1e6), 0)
            if piece.grey:
                values[:] = values.mean(axis=2, keepdims=True)
            values = piece.normalisation.denormalise(values, onto.dtype)
            if piece.changes is not None:
                reached &= part_of(piece.changes, (band,))
            values = self.noise.in_own_units(values, reached, from_local((band,), piece.box))
            if any(piece.fade):
                first, *others = map(ramp, piece.shape, piece.fade)
                weight = reduce(np.multiply.outer, others, first[band])
                weight = weight.reshape(weight.shape + (1,) * (values.ndim - weight.ndim))
                values += (1 - weight) * (target[band] - values)
            np.copyto(target[band], cast_to(values, onto.dtype, avoiding=void), where=reached)

    def repaired(self) -> Repaired | None:
        """Return the input of a solver's last stage, or None unless this picture has holes."""
        task = self.task
        if not self.is_repair or self.missing is None:
            return None
        return Repaired(self.pixels, self.missing, task.ignored, task.sources, task.is_for_show)

    def put(self, places: NDArray[np.int32], values: Floats) -> None:
        """Write K × C values into the result, at K pixels that are counted in reading order."""
        fitted = cast_to(values, self.pixels.dtype, avoiding=self.task.data.no_data)
        self.pixels[np.divmod(places, self.pixels.shape[1])] = fitted

    def _prepare_for_noise(self, is_local: bool) -> None:
        """Measure the noise, and hide a constant background so that its edge does not ring.

        With holes the background stays in view, since a hole across its edge must continue that.
        """
        self.noise.prepare(self.levels[1] - self.levels[0], is_local)
        hidden = mask_union(self._unseen, self.noise.background)
        if hidden is not self._unseen and is_local and self.missing is None and not np.all(hidden):
            # Completing a stack's background would take far longer than denoising the rest.
            self._unseen, self._fills_smoothly = hidden, not self.is_repair

    def _regions(self, context: int | None) -> list[Tile]:
        """Return the regions of a picture's holes for a local method, and otherwise the whole."""
        if self.is_repair and context is not None and not self.noise.is_wanted:
            assert self.missing is not None
            return [self._reaching_data(each) for each in damage_regions(self.missing, context)]
        shape = self.task.pixels.shape
        box = whole(shape[:2] if self.is_repair else shape)
        return [Tile(box, box)]

    def _reaching_data(self, tile: Tile) -> Tile:
        """Grow a tile that holds no observed value, until it reaches the nearest ones."""
        grid = margin = GRID if self.is_repair else 1
        while self._unseen is not None and part_of(self._unseen, tile.outer).all():
            outer = expanded(tile.outer, margin, self.task.pixels.shape, grid)
            tile, margin = Tile(tile.inner if self.is_repair else outer, outer), 2 * margin
        return tile

    def _pieces_of(self, region: Tile, context: int | None) -> Iterator[Piece]:
        """Yield a region's piece in each of its normalisations, less what that does not change."""
        wanted = self._wanted(region)
        unseen = None if self._unseen is None else part_of(self._unseen, region.outer)
        if self.is_repair:
            pixels = self.noise.source(region.outer)
            planned = self._picture_normalisations(pixels, unseen, wanted, context is not None)
            grey = _is_grey(pixels, unseen)
        else:
            planned, grey = [self._tensor_normalisation(context is not None)], False
        for normalisation, noise in zip(planned, self.noise.noises(planned), strict=True):
            changes = wanted
            if self.noise.is_wanted and noise is None and not self.task.decompose:
                if self.missing is None:
                    continue
                changes = self.missing
            if normalisation.owned is not None:
                changes = normalisation.owned if changes is None else normalisation.owned & changes
            piece = Piece(self, region.outer, normalisation, noise, changes, grey=grey)
            if not self.is_repair or changes is None or context is None or not changes.any():
                yield piece
            elif self.missing is None and normalisation.kind == "narrower":
                # Flat areas lie here and there, and noise in them needs little around it.
                yield from map(piece.part, tiles_with_margin(changes, _FLAT_SIDE, _FLAT_MARGIN))
            else:
                box = expanded(bounding_box(changes), context, piece.shape, GRID)
                has_data = unseen is None or not unseen[box].all()
                yield piece.part(Tile(box, box)) if has_data else piece

    def _wanted(self, region: Tile) -> Missing | None:
        """Mark the values of a region that the run is to change. None stands for all."""
        if self.task.decompose:
            return None
        if self.noise.is_wanted:
            spared = _compact(self.noise.noise_free())
            return None if spared is None else mask_union(~spared, self.missing)
        assert self.missing is not None
        return region.inner_part(self.missing) if self.is_repair else self.missing

    def _picture_normalisations(
        self, pixels: Pixels, unseen: Missing | None, wanted: Missing | None, is_local: bool
    ) -> list[Normalisation]:
        """Plan the ranges of values in which a solver restores one region of a picture."""
        flat = _FLAT_FOR_NOISE if self.noise.is_wanted and is_local else _FLAT
        levels = _NO_LEVELS if self.noise.model else self.levels
        apart = is_local and self._needs_channels_apart
        return [
            replace(normalisation, channel=channel if apart else None)
            for channel, planes in enumerate(np.split(pixels, 3 if apart else 1, axis=2))
            for normalisation in plan(planes, unseen, wanted, levels, self.noise.deviation, flat)
        ]

    def _tensor_normalisation(self, is_local: bool) -> Normalisation:
        """Return the one range of values in which a solver restores or decomposes a tensor."""
        task = self.task
        if task.measured:
            return Normalisation(task.measured.low, task.measured.span)
        if self.noise.model:
            return self.noise.stabilised_normalisation()
        if is_local and task.pixels.dtype == np.uint8:
            return Normalisation(span=255)
        if task not in _linear_normalisations:
            # The cores of a decomposition must describe the offset too.
            low = 0.0 if task.decompose else baseline(task.pixels, self._unseen)
            _linear_normalisations[task] = linear(task.pixels, self._unseen, low)
        return _linear_normalisations[task]

    @cached_property
    def _needs_channels_apart(self) -> bool:
        """Whether a picture's channels differ so much in range that each is restored by itself.

        That is never so if single channel values are missing, since the other channels are their
        best source, nor for stabilised channels, which are alike.
        """
        if self.noise.model or (self._unseen is not None and self._unseen.shape[2] > 1):
            return False
        return has_unlike_channels(self.task.pixels, self._unseen)


def _compact(marked: Missing | None) -> Missing | None:
    """Return None for a mask that marks nothing, and one channel of one that marks whole pixels."""
    if marked is None or not marked.any():
        return None
    if 1 < marked.shape[-1] <= 3 and (marked == marked[..., :1]).all():
        return marked[..., :1]
    return marked


def _is_grey(pixels: Pixels, unseen: Missing | None) -> bool:
    """Tell whether a colour picture's channels are equal wherever they are observed."""
    if pixels.shape[2] == 1 or (unseen is not None and unseen.shape[2] > 1):
        return False
    return all(
        ((pixels[band] == pixels[band, :, :1]) | (unseen is not None and unseen[band])).all()
        for band in row_bands(*pixels.shape[:2])
    )
