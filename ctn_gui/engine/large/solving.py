"""Restoring one part of a large stack, with measurements and methods that hold for all parts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.damage.ranged_mask import RangedMask
from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.data.data import BANDS, COLOUR, DEPTH, TIME
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Missing, mask_union
from ctn_gui.core.geometry.box import Box, bounding_box, lengths, part_of
from ctn_gui.core.geometry.tiling import Tile
from ctn_gui.core.records import NO_NOISE, Result
from ctn_gui.core.task import Measurements, Method, Task
from ctn_gui.engine.large.parts import damaged_pixels
from ctn_gui.engine.large.patches import Patch
from ctn_gui.engine.large.progress import Progress
from ctn_gui.engine.large.regions import Region, find_regions
from ctn_gui.engine.large.sampling import read_sample
from ctn_gui.engine.run.canvas import Canvas
from ctn_gui.engine.run.driver import run, solver_for
from ctn_gui.io.masks.large_masks import MaskFile
from ctn_gui.io.reading import Reader
from ctn_gui.solvers.stacks.auto.members import MEMBERS

Mask = Missing | RangedMask | MaskFile

_LEAST_MARGIN = 32
# The methods are compared in so many parts, on about so many values and slices of each.
_CONTESTS, _CONTEST_VALUES, _CONTEST_SLICES = 3, 400_000, 24
_HOLES, _SPECKS = "holes", "specks"
_NOTHING_TO_GO_ON = (
    "Some damage is so large that a whole part of the file is missing. That part has been filled"
    " with the median value."
)


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """What is done to a large stack, beside filling what its mask marks."""

    method: Method
    sigma: float | Literal["auto"] = 0.0
    strength: float = 1.0
    colour_strength: float | Literal["auto"] = "auto"
    dust: DustSearch | None = None
    transparent_is_missing: bool = False


class PartSolver:
    """Reads the parts of one open file, and restores each through the engine's one run.

    Attributes:
        methods: What fills holes and what fills specks, if `auto` has chosen.
        notices: What the runs have had to say so far.
    """

    def __init__(
        self, name: str, reader: Reader, mask: Mask | None, treatment: Treatment, progress: Progress
    ) -> None:
        self._name, self._reader, self._mask = name, reader, mask
        self._treatment, self._progress = treatment, progress
        self._stack = stack = reader.header.template
        solver = solver_for(treatment.method, [Task(name, stack)])
        context = solver.layout.context
        self._is_local, self.margin = context is not None, max(context or 0, _LEAST_MARGIN)
        self.chooses = not solver.is_settled
        self.methods: dict[str, Method] = {}
        self.notices: dict[str, None] = {}
        self._whole_axes: set[str] = {COLOUR}
        self._regions: tuple[Missing, list[Region]] | None = None  # the last mask's

    @property
    def has_unmarked_work(self) -> bool:
        """Whether a part may need work where the mask marks nothing, and so must be read."""
        treatment, is_float = self._treatment, self._stack.pixels.dtype.kind == "f"
        has_alpha = treatment.transparent_is_missing and self._stack.alpha is not None
        return bool(treatment.sigma or treatment.dust or has_alpha or is_float)

    @property
    def follows_motion(self) -> bool:
        """Whether the method for holes draws on distant frames."""
        method = self.methods.get(_HOLES, self._treatment.method)
        return method.algorithm == "motion" or "motion" in str(method.options.get("blend"))

    @property
    def sigma(self) -> float:
        """The noise that is removed, as given or as measured, where black to white is 255."""
        return self._for_noise.sigma if self._treatment.sigma else 0.0

    @property
    def levels(self) -> tuple[float, float]:
        """The values that stand for black and white in all the parts."""
        return self._for_filling.levels

    def may_need_work(self, part: Tile) -> bool:
        """Return whether a part may need work, as far as that is known without reading a file."""
        if self.has_unmarked_work or isinstance(self._mask, MaskFile):
            return True
        return self._marked(part.outer) is not None

    def measure(self, parts: Sequence[Tile]) -> None:
        """Measure the noise. Each band has its own, unless the parts divide the bands."""
        sides = zip(self._stack.axes, self._stack.pixels.shape, strict=True)
        for number, (axis, length) in enumerate(sides):
            is_channel = number > 1 and axis not in (TIME, DEPTH) and length <= 512
            if is_channel and all(lengths(part.outer)[number] == length for part in parts):
                self._whole_axes.add(axis)
        if self._treatment.sigma and not self.sigma:
            self.notices[NO_NOISE] = None

    def choose_methods(self, parts: Sequence[Tile]) -> list[str]:
        """Let `auto` fill a little of the damage in a few parts, and keep its main methods.

        Return a sentence on each choice.
        """
        votes: dict[str, Counter[str]] = {_HOLES: Counter(), _SPECKS: Counter()}
        for number, task in enumerate(self._spread_damage(parts)):
            assert task.to_fill is not None
            regions = sorted(self._regions_of(task), key=lambda region: region.own.size)
            for kind, region in {_kind(region): region for region in regions}.items():
                if trial := self._contest_task(task, region, (number + 0.5) / _CONTESTS):
                    (result,) = run([trial], self._contest_for(kind), self._progress)
                    votes[kind].update(result.blend)
        sentences = []
        for kind, shares in votes.items():
            winner = max(shares, key=shares.__getitem__, default="")
            solver = next((each.solver for each in MEMBERS.values() if each.label == winner), None)
            # A method that is not local would have to fit all of a part at once.
            if solver and solver.layout.context is not None:
                given = self._treatment.method.options
                shared = {name: given[name] for name in ("device", "seed") if name in given}
                self.methods[kind] = Method(solver.name, solver.values() | shared)
                sentences.append(f"Chose {winner} for the {kind}, on a sample.")
        return sentences

    def restore(self, part: Tile) -> Patch | None:
        """Read and restore one part. Return its changes, or None if it needs none."""
        if (task := self._task(part.outer)) is None:
            return None
        treatment, to_fill = self._treatment, task.to_fill
        has_holes = to_fill is not None and bool(to_fill.any())
        is_blank = self._fill_if_blank(task)
        if not self.sigma or is_blank:
            if to_fill is None or not has_holes:
                return None
            if not is_blank:
                self._fill(task, 1.0)
            return Patch.of(task.pixels, to_fill)
        task = replace(task, missing=to_fill, sigma=self.sigma, measured=self._for_noise)
        to_solve = task
        if has_holes and self.chooses:
            self._fill(replace(task, sigma=0.0), 0.5)
            to_solve = replace(task, missing=None)
        self._progress.next_run(0.0 if to_solve is task else 0.5, 1.0)
        restored = self._run(to_solve, treatment.method).pixels
        restored = blend(task, restored, treatment.strength, treatment.colour_strength)
        return Patch.of(restored, np.ones([1] * restored.ndim, bool))

    def _marked(self, box: Box) -> Missing | None:
        """Return what the mask marks in a box, or None if that is nothing."""
        if not isinstance(self._mask, np.ndarray):
            return self._mask.part(box) if self._mask else None
        return marked if (marked := part_of(self._mask, box)).any() else None

    def _task(self, box: Box) -> Task | None:
        """Read a box and all that is missing in it, unless it is known to need no work."""
        treatment, missing = self._treatment, self._marked(box)
        if missing is None and not self.has_unmarked_work:
            return None
        data = self._reader.read_as_stored(box)
        data = replace(data, origin={**data.origin, "levels": self.levels})
        if treatment.dust:
            from ctn_gui.detectors.dust import find_dust  # slow to import

            self._progress.next_run(0.0, 0.0)
            dust = find_dust(data, treatment.dust, treatment.method.device, self._progress)
            missing = mask_union(missing, dust)
        if treatment.transparent_is_missing:
            missing, data = mask_union(missing, data.transparent()), data.made_opaque()
        return Task(self._name, data, missing)

    def _regions_of(self, task: Task) -> list[Region]:
        """Return the regions of a part's damage. Most masks give every part the same ones."""
        assert task.to_fill is not None
        damaged = damaged_pixels(task.to_fill, task.pixels.shape)
        if self._regions is None or not np.array_equal(damaged, self._regions[0]):
            self._regions = damaged, find_regions(damaged, self.margin)
        return self._regions[1]

    def _region_task(self, task: Task, index: Box) -> Task:
        """Return the task of filling a region of a part, or any other index into it."""
        assert task.to_fill is not None
        data, shape = task.data, task.pixels.shape
        missing = np.broadcast_to(task.to_fill, (*shape[:2], *task.to_fill.shape[2:]))
        missing = part_of(missing[index[:2]], (slice(None), slice(None), *index[2:]))
        alpha = (
            None
            if data.alpha is None
            else np.ascontiguousarray(data.alpha[index[: len(shape) - 1]])
        )
        data = replace(data, pixels=np.ascontiguousarray(data.pixels[index]), alpha=alpha)
        return Task(self._name, data, np.ascontiguousarray(missing), measured=self._for_filling)

    def _fill(self, task: Task, share: float) -> None:
        """Fill a part's missing values in place, region by region, in this `share` of its time."""
        regions = self._regions_of(task)
        ends = np.cumsum([0, *(region.own.size for region in regions)])
        for number, region in enumerate(regions):
            self._progress.next_run(*(share * ends[number : number + 2] / ends[-1]))
            own = self._region_task(task, region.index)
            if own.to_fill is None or not own.to_fill.any():
                continue
            filled = own.pixels
            if not self._fill_if_blank(own):
                filled = self._run(
                    own, self.methods.get(_kind(region), self._treatment.method)
                ).pixels
            if region.is_mosaic:
                task.pixels[tuple(each[region.own] for each in region.index)] = filled[region.own]
            else:
                task.pixels[region.index][region.own] = filled[region.own]

    def _fill_if_blank(self, task: Task) -> bool:
        """Return whether a task has no value to go on. If so, fill it in place with the median."""
        if not _is_blank(task):
            return False
        if task.to_fill is not None and task.to_fill.any():
            known = sample(
                self._sample.pixels, mask_union(self._sample.to_fill, self._sample.ignored)
            )
            median = np.sort(known)[len(known) // 2] if len(known) else 0
            np.copyto(task.pixels, median, where=task.to_fill)
            self.notices[_NOTHING_TO_GO_ON] = None
        return True

    def _run(self, task: Task, method: Method) -> Result:
        """Run one task, and keep its notices, except on what `auto` chose for it alone."""
        (result,) = run([task], method, self._progress)
        self.notices |= {each: None for each in result.notices if not each.startswith("Chose ")}
        return result

    def _contest_for(self, kind: str) -> Method:
        """Return `auto` for a kind of damage. Specks get only its quick methods, unless asked."""
        method = self._treatment.method
        if kind == _SPECKS and method.options.get("effort") != "best":
            return replace(method, options={**method.options, "effort": "fast"})
        return method

    def _spread_damage(self, parts: Sequence[Tile]) -> Iterator[Task]:
        """Yield the first part with missing values in each of a few stretches of the file.

        Stretches share a part if there are too few.
        """
        has_own_damage = self._treatment.dust or self._treatment.transparent_is_missing
        if self._mask is None and not (has_own_damage or self._stack.pixels.dtype.kind == "f"):
            return
        task_of = lru_cache(maxsize=1)(lambda number: self._task(parts[number].outer))
        for stretch in range(_CONTESTS):
            first, stop = (len(parts) * each // _CONTESTS for each in (stretch, stretch + 1))
            numbers = np.arange(first, max(stop, first + 1))
            for number in np.roll(numbers, -(len(numbers) // 2)).tolist():
                self._progress.check()
                task = task_of(number)
                if task is not None and task.to_fill is not None and task.to_fill.any():
                    yield task
                    break

    def _contest_task(self, task: Task, region: Region, share: float) -> Task | None:
        """Return the task of a small box round some of a region's damage, unless it is blank.

        The box lies at this `share` of the way through the damaged pixels and their slices.
        """
        own = self._region_task(task, region.index)
        if own.to_fill is None or not own.to_fill.any():
            return None
        shape, axes = own.pixels.shape, own.data.axes
        sizes = [
            n if axis in (BANDS, COLOUR) else min(n, _CONTEST_SLICES)
            for axis, n in zip(axes, shape, strict=True)
        ]
        side = max(3 * _LEAST_MARGIN, math.isqrt(_CONTEST_VALUES // math.prod(sizes[2:])))
        sizes[:2] = (min(length, side) for length in shape[:2])
        pixels = np.argwhere(damaged_pixels(own.to_fill, shape))
        pixel = pixels[int(share * len(pixels))].tolist()
        slices = np.argwhere(np.broadcast_to(own.to_fill, shape)[tuple(pixel)])
        centres = *pixel, *slices[int(share * len(slices))].tolist()
        damage, box = bounding_box(own.to_fill, shape), []
        for centre, extent, size, length in zip(centres, damage, sizes, shape, strict=True):
            if extent.stop - extent.start <= size:
                centre = (extent.start + extent.stop) // 2
            start = min(max(0, centre - size // 2), length - size)
            box.append(slice(start, start + size))
        trial = self._region_task(own, tuple(box))
        return None if _is_blank(trial) else trial

    @cached_property
    def _sample(self) -> Task:
        """Boxes from all over the stack, one below another, with what is missing in them."""
        return read_sample(self._name, self._reader, self._marked, self._whole_axes, self._progress)

    @cached_property
    def _for_filling(self) -> Measurements:
        """The range of values in which solvers fill all the parts."""
        if self._stack.pixels.dtype == np.uint8:
            return Measurements(levels=(0.0, 255.0), low=0.0, span=255.0)
        return Canvas(self._sample).measure(self._is_local)

    @cached_property
    def _for_noise(self) -> Measurements:
        """The noise of all the parts, and the range of values in which solvers remove it."""
        treatment = self._treatment
        if treatment.sigma != "auto":
            return replace(self._for_filling, sigma=treatment.sigma)
        task = replace(self._sample, sigma="auto")
        return Canvas(task, treatment.method.device).measure(self._is_local)


def _kind(region: Region) -> str:
    """Return the word for the damage in a region."""
    return _SPECKS if region.is_mosaic else _HOLES


def _is_blank(task: Task) -> bool:
    """Return whether every value of a task is missing or ignored."""
    unseen = mask_union(task.to_fill, task.ignored)
    return unseen is not None and bool(unseen.all())
