"""One task on its way through a run: the pieces that solvers get, and the result they build."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.areas import GRID, Area, Patch, bounds, patches, regions, shifted, widened
from ctn_gui.core.blocks import Block, blocks, grown, part_of
from ctn_gui.core.errors import InputError
from ctn_gui.core.levels import baseline
from ctn_gui.core.noise_level import Noise
from ctn_gui.core.pixels import Floats, Missing, Pixels, either, fitted_to, row_bands
from ctn_gui.core.task import Task
from ctn_gui.engine import exposures
from ctn_gui.engine.exposures import Exposure
from ctn_gui.engine.noise_plan import NoisePlan
from ctn_gui.solvers.layouts import Layout
from ctn_gui.solvers.problem import Repaired
from ctn_gui.tensor.pyramid import fill_smoothly

# The share of its range below which an area is lost in a solver's errors: what 8 bits cannot hold.
# Noise has to span several such steps to be measured and removed.
_FLAT, _FLAT_FOR_NOISE = 1 / 256, 1 / 32
_FLAT_SIDE, _FLAT_MARGIN = 384, 16
# Stabilised values have no black or white, at which solvers would take the noise to be clipped.
_NO_LEVELS = -1e30, 1e30
# It takes a pass over the data, and a task is often decomposed at one rank after another.
_linear_exposures: WeakKeyDictionary[Task, Exposure] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Piece:
    """A rectangle of a canvas. It fades in over the rows and columns that earlier pieces cover."""

    canvas: "Canvas"
    area: Block
    exposure: Exposure
    noise: Noise | None  # as solvers see it
    changes: Missing | None  # the values in `area` that it restores; None is all
    fade: tuple[int, ...] = ()
    grey: bool = False  # its channels are equal, and must stay so

    @property
    def pixels(self) -> Pixels:
        return self.exposure.channels(self.canvas.noise.source(self.area))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.exposure.channels(self.canvas.task.pixels[self.area]).shape

    def part(self, area: Area, fade: tuple[int, int] = (0, 0)) -> "Piece":
        """`area` counts from this piece's corner."""
        changes = None if self.changes is None else self.changes[area]
        noise = self.noise and self.noise.part(area)
        area = shifted(area, (self.area[0], self.area[1]))
        return replace(self, area=area, noise=noise, changes=changes, fade=fade)

    def within(self, patch: Patch) -> "Piece":
        """The part that restores the inside of a patch."""
        assert self.changes is not None
        return replace(self.part(patch.outer), changes=patch.own(self.changes))


class Canvas:
    def __init__(self, task: Task, device: str = "auto") -> None:
        """`device` is where the noise is measured."""
        task.data.check(task.name, task.missing)
        self.task = task
        # Anything else is one tensor on one scale, since clipping would raise its rank.
        self.is_repair = task.data.is_picture and not task.decompose
        self.missing = _compact(task.to_fill)
        self._unseen = either(self.missing, _compact(task.ignored))
        if self._unseen is not None and self._unseen.all():
            what = "pixel" if task.data.is_picture else "entry"
            raise InputError(f"Every {what} of {task.name} is missing: there is nothing to go on.")
        self.noise = NoisePlan(task, self._unseen, device)
        self.noisy = self.noise.is_wanted
        self.is_idle = self.missing is None and not (self.noisy or task.decompose)
        if self.is_idle and not task.searched:
            raise InputError(
                f"Nothing to restore in {task.name}: mark missing pixels, or give a noise level."
            )
        self._fills_smoothly = False  # whether solvers get a smooth fill for the unseen values

    @property
    def notices(self) -> list[str]:
        """The sentences that tell the user what was looked for in vain."""
        notices = []
        if self.task.searched and self.missing is None:
            notices.append("No dust was found.")
        if self.noise.none_found:
            notices.append("No noise was found, so none was removed.")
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
        """Black and white."""
        return self.task.clean.levels(self._unseen if self.task.truth is None else None)

    @cached_property
    def _channels_apart(self) -> bool:
        """Not if single channel values are missing: the other channels are their best source."""
        if self.noise.model:  # its channels are alike once they are stabilised
            return False
        whole_pixels = self._unseen is None or self._unseen.shape[2] == 1
        return whole_pixels and exposures.has_unlike_channels(self.task.pixels, self._unseen)

    def pieces(self, layout: Layout) -> list[Piece]:
        """All that needs work, as the layout cuts it."""
        whole = slice(0, self.task.pixels.shape[0]), slice(0, self.task.pixels.shape[1])
        if self.noisy:
            self._prepare_for_noise(is_local=layout.context is not None)
        if self.missing is None and not (self.noisy or self.task.decompose):
            return []
        if not self.is_repair:
            return self._blocks(layout.context)
        found = [Patch(whole, whole)]
        if layout.context is not None and self.missing is not None and not self.noisy:
            found = [self._with_a_source(each) for each in regions(self.missing, layout.context)]
        parts = (
            piece.part(area, fade)
            for region in found
            for piece in self._exposed(region, layout.context)
            for area, fade in layout.cut(*piece.shape[:2])
        )
        return [part for part in parts if part.changes is None or part.changes.any()]

    def values(self, piece: Piece, gapless: bool = False) -> tuple[Floats, Missing]:
        """All that a solver sees of a piece: its values, 0 where missing, and what is observed.

        A solver that needs them `gapless` gets a smooth fill in place of the ignored values.
        """
        values = piece.exposure.seen(piece.pixels)
        if self._unseen is not None:
            unseen = part_of(self._unseen, piece.area)
            np.copyto(values, 0, where=unseen)
            if not (gapless or self._fills_smoothly):
                return values, ~unseen
            planes = values.reshape(*values.shape[:2], -1)
            fill_smoothly(planes, np.broadcast_to(unseen, values.shape).reshape(planes.shape))
        return values, np.broadcast_to(True, (*values.shape[:-1], 1))

    def paste(self, piece: Piece, estimate: Floats, onto: Pixels) -> None:
        """Write a piece's estimate into `onto`. NaN in it marks what the solver has not reached."""
        height, width, *_ = piece.shape
        target, void = piece.exposure.channels(onto[piece.area]), self.task.data.no_data
        for band in row_bands(height, math.prod(piece.shape[1:-1])):
            reached = ~np.isnan(estimate[band, :width])
            values = np.where(reached, estimate[band, :width].clip(-1e6, 1e6), 0)
            if piece.grey:
                values[:] = values.mean(axis=2, keepdims=True)
            values = piece.exposure.undone(values, onto.dtype)
            if piece.changes is not None:
                reached &= np.broadcast_to(piece.changes, target.shape)[band]
            rows = slice(piece.area[0].start + band.start, piece.area[0].start + band.stop)
            values = self.noise.in_own_units(values, reached, (rows, *piece.area[1:]))
            if any(piece.fade):
                first, *others = map(_ramp, piece.shape, piece.fade)
                weight = reduce(np.multiply.outer, others, first[band])
                weight = weight.reshape(weight.shape + (1,) * (values.ndim - weight.ndim))
                values += (1 - weight) * (target[band] - values)
            np.copyto(target[band], fitted_to(values, onto.dtype, avoiding=void), where=reached)

    def repaired(self) -> Repaired | None:
        """What a solver's last stage gets, if this is a picture with holes."""
        task = self.task
        if not self.is_repair or self.missing is None:
            return None
        return Repaired(self.pixels, self.missing, task.ignored, task.sources, task.is_for_show)

    def put(self, places: NDArray[np.int32], values: Floats) -> None:
        """Write pixels, at places that count in reading order."""
        fitted = fitted_to(values, self.pixels.dtype, avoiding=self.task.data.no_data)
        self.pixels[np.divmod(places, self.pixels.shape[1])] = fitted

    def _prepare_for_noise(self, is_local: bool) -> None:
        """Measure the noise, and hide a constant background so that its edge does not ring.

        With holes the background stays in view, since a hole across its edge must continue that.
        """
        self.noise.prepare(self.levels[1] - self.levels[0], is_local)
        self.noisy = self.noise.is_wanted
        hidden = either(self._unseen, self.noise.background)
        if hidden is not self._unseen and is_local and self.missing is None and not np.all(hidden):
            # Completing a stack's background would take far longer than denoising the rest.
            self._unseen, self._fills_smoothly = hidden, not self.is_repair

    def _blocks(self, context: int | None) -> list[Piece]:
        """A tensor on one scale: whole or, for a local method, in blocks if it is large."""
        task, shape = self.task, self.task.pixels.shape
        if self.noise.model:
            exposure = self.noise.stabilised_exposure()
        elif context is not None and task.pixels.dtype == np.uint8:
            exposure = Exposure(span=255)
        elif task in _linear_exposures:
            exposure = _linear_exposures[task]
        else:
            # The cores of a decomposition must describe the offset too.
            low = 0.0 if task.decompose else baseline(task.pixels, self._unseen)
            exposure = _linear_exposures[task] = exposures.linear(task.pixels, self._unseen, low)
        (noise,) = self.noise.noises([exposure])
        wanted = None if task.decompose else self.missing
        if noise and not task.decompose:
            wanted = self._to_denoise()
        elif wanted is None and not task.decompose:
            return []
        found = [(tuple(slice(0, length) for length in shape), (0,) * len(shape))]
        if context is not None:
            found = blocks(shape, task.data.axes, wanted, context)
        pieces = []
        for block, fade in found:
            if wanted is not None and not part_of(wanted, block).any():
                continue
            area, margin = block, 1
            while self._unseen is not None and part_of(self._unseen, area).all():
                area, margin, fade = grown(block, [margin] * len(shape), shape), 2 * margin, ()
            changes = None if wanted is None else part_of(wanted, area)
            pieces.append(Piece(self, area, exposure, noise, changes, fade))
        return pieces

    def _with_a_source(self, region: Patch) -> Patch:
        """Damage amid voids or transparency reaches out to the nearest part of the picture."""
        assert self._unseen is not None
        outer, margin = region.outer, GRID
        while self._unseen[outer].all():
            rows, columns = map(widened, outer, [margin] * 2, self._unseen.shape)
            outer, margin = (rows, columns), 2 * margin
        return Patch(region.inner, outer)

    def _exposed(self, region: Patch, context: int | None) -> list[Piece]:
        """A piece for each exposure that a region of a picture needs."""
        pixels, wanted = self.noise.source(region.outer), self._wanted(region)
        unseen = None if self._unseen is None else self._unseen[region.outer]
        flat = _FLAT_FOR_NOISE if self.noisy and context is not None else _FLAT
        apart = context is not None and self._channels_apart
        levels = _NO_LEVELS if self.noise.model else self.levels
        planned = [
            replace(exposure, channel=channel if apart else None)
            for channel, planes in enumerate(np.split(pixels, 3 if apart else 1, axis=2))
            for exposure in exposures.plan(
                planes, unseen, wanted, levels, self.noise.deviation, flat
            )
        ]
        pieces, grey = [], _is_grey(pixels, unseen)
        for exposure, noise in zip(planned, self.noise.noises(planned), strict=True):
            changes = self.missing if self.noisy and noise is None else wanted
            if changes is None and noise is None:
                continue
            if exposure.owned is not None:
                changes = exposure.owned if changes is None else exposure.owned & changes
            piece = Piece(self, region.outer, exposure, noise, changes, grey=grey)
            if (
                changes is not None
                and context
                and self.missing is None
                and exposure.kind == "narrower"
            ):
                # Flat areas lie here and there, and noise in them needs little around it.
                found = patches(changes, _FLAT_SIDE, _FLAT_MARGIN)
                pieces += [piece.within(patch) for patch in found]
                continue
            if changes is not None and context is not None and changes.any():
                rows, columns = map(widened, bounds(changes), [context] * 2, piece.shape)
                if unseen is None or not unseen[rows, columns].all():
                    piece = piece.part((rows, columns))
            pieces.append(piece)
        return pieces

    def _wanted(self, region: Patch) -> Missing | None:
        """The values of a region to restore; None is all."""
        if self.noisy:
            return self._to_denoise()
        assert self.missing is not None
        return region.own(self.missing)

    def _to_denoise(self) -> Missing | None:
        """Return the values that a run with noise changes; None is all."""
        spared = _compact(self.noise.noise_free())
        return None if spared is None else either(~spared, self.missing)


def _compact(marked: Missing | None) -> Missing | None:
    """None if it marks nothing, and one channel if it marks whole pixels."""
    if marked is None or not marked.any():
        return None
    if 1 < marked.shape[-1] <= 3 and (marked == marked[..., :1]).all():
        return marked[..., :1]
    return marked


def _is_grey(pixels: Pixels, unseen: Missing | None) -> bool:
    """Whether a colour picture's channels are equal wherever they are observed."""
    if pixels.shape[2] == 1 or (unseen is not None and unseen.shape[2] > 1):
        return False
    return all(
        ((pixels[band] == pixels[band, :, :1]) | (unseen is not None and unseen[band])).all()
        for band in row_bands(*pixels.shape[:2])
    )


def _ramp(length: int, fade: int) -> Floats:
    return np.minimum(np.arange(1, length + 1, dtype=np.float32) / (fade + 1), 1)
