"""The one run: cut the data into batches, drive the solver, and report to a watcher."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import torch

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.metrics import psnr, score
from ctn_gui.core.records import EARLY_STEPS, Frame, Result, StopReason, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import fields, rank_search
from ctn_gui.engine.run.canvas import Canvas, Piece
from ctn_gui.engine.run.placement import Placement
from ctn_gui.engine.run.result_builder import ResultBuilder, learned_cores, mean
from ctn_gui.solvers import build, installed
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.holdout import with_held_out
from ctn_gui.solvers.layouts import StackTiles, Whole
from ctn_gui.solvers.loop import Clock, Fit, joined
from ctn_gui.solvers.problem import Model, Problem
from ctn_gui.tensor import devices

# A frame of a large picture is slow to build; this bounds its share of the run's time.
_SLOW_FRAME_SECONDS = 0.1
_REST_PER_FRAME = 6
_RANK_SEARCH_TILES = 8
_LAST_STAGE_SHARE = 0.4  # of the progress bar
_SMALL_VALUES = 512 * 512 * 3
_SCORED_VALUES = 768 * 768 * 3  # the pictures of Kodak, BSD and Set14 fit
# Solvers keep a problem's projections, so a task that is decomposed again gets the same problem.
_decomposed: WeakKeyDictionary[Task, Problem] = WeakKeyDictionary()


@devices.computing()
def run(tasks: Sequence[Task], method: Method, watcher: Watcher | None = None) -> list[Result]:
    """Restore each task with a method, and return the results in the same order.

    The paper's methods take all the pictures as one batch. `watcher` follows the run and can stop
    it.
    """
    if fields.any_interlaced(tasks):
        return fields.run_apart(run, tasks, method, watcher or Watcher())
    solver, watcher = solver_for(method, tasks), watcher or Watcher()
    solver.prepare()
    if not rank_search.is_wanted(solver):
        return _Driver(tasks, solver, watcher).solve().retouch().results(method)

    seconds: list[float] = []

    def attempt(fixed: Solver, phase: str, sample: int | None = _RANK_SEARCH_TILES) -> _Driver:
        """Run the solver at one fixed rank, on a sample of the pieces or on all."""
        tried = _Driver(tasks, fixed, watcher, phase).solve(sample)
        seconds.append(tried.seconds)
        return tried

    rank, best, notice, stopped = rank_search.best_rank(solver, attempt)
    if best.is_sample and not stopped:
        best = attempt(rank_search.at_rank(solver, rank), "", None)
    if not stopped:
        seconds.append(-best.seconds + best.retouch().seconds)
    return [
        replace(
            result,
            seconds=sum(seconds) / len(tasks),
            stop=StopReason.CANCELLED if stopped else result.stop,
            notices=(notice, *result.notices),
        )
        for result in best.results(method)
    ]


def solver_for(method: Method, tasks: Sequence[Task]) -> Solver:
    """Return the method's solver, or raise an InputError if it cannot take these tasks."""
    solver = build(method)
    if all(task.data.is_picture and not task.decompose for task in tasks):
        return solver
    decomposing = any(task.decompose for task in tasks)
    if solver.name not in (suited := installed(for_tensors=True, with_cores=decomposing)):
        fault = "works only on pictures" if solver.pictures_only else "gives no cores for the whole"
        raise InputError(f"The algorithm {solver.name!r} {fault}; here use {', '.join(suited)}.")
    if method.options.get("tensor") == "folded":
        raise InputError("Folding is for restoring pictures; here the tensor is taken as it is.")
    whole = all(task.decompose and task.to_fill is None and not task.sigma for task in tasks)
    if whole and "hold_out" in solver.options() and not rank_search.is_wanted(solver):
        # Nothing is to be predicted, so every value may as well be fitted.
        return solver.from_values({"hold_out": 0.0, **method.options})
    return solver


class _Driver:
    """Runs one solver with fixed options on all the tasks, batch by batch."""

    def __init__(
        self, tasks: Sequence[Task], solver: Solver, watcher: Watcher, phase: str = ""
    ) -> None:
        self._solver, self._watcher, self._phase = solver, watcher, phase
        self._clock = Clock()
        canvases = [Canvas(task, solver.device) for task in tasks]
        self._layout = solver.layout
        if not all(each.is_repair for each in canvases):
            is_local = solver.layout.context is not None and not any(t.decompose for t in tasks)
            self._layout = StackTiles(solver.layout.context) if is_local else Whole()
        self._copies = copies = len(self._layout.offsets)
        self._builders = {
            each: ResultBuilder(each, self._pieces(each), copies) for each in canvases
        }
        self._waiting = [piece for each in self._builders.values() for piece in each.pieces]
        self._place = Placement(solver, map(self._shape, self._waiting), copies)
        if len(tasks) == 1 and (reason := solver.reason_against_batching(len(self._waiting))):
            self._place.run_one_by_one(reason)
        self._last_stages = {
            builder: stage
            for canvas, builder in self._builders.items()
            if (repaired := canvas.repaired())
            and (stage := solver.retouch(repaired, torch.Generator().manual_seed(solver.seed)))
        }
        for canvas, builder in self._builders.items():
            if (
                canvas.task.sources.guides
                and canvas.missing is not None
                and builder not in self._last_stages
            ):
                builder.notices.append(
                    "The guide lines were not used: they steer only Tiled tCTN, on a picture."
                )
        self._done, self._progress, self._next_frame_at = 0, 0.0, 0.0
        self.cancelled = self.is_sample = False

    def solve(self, sample: int | None = None) -> "_Driver":
        """Solve all the pieces, or a `sample` of so many, and return this driver."""
        if sample is not None and len(self._waiting) > sample:
            self._waiting = self._waiting[:: math.ceil(len(self._waiting) / sample)]
            self.is_sample = True
        self._draft()
        while self._waiting and not self.cancelled:
            # Grey and colour tiles are tensors of different shapes.
            key = self._layout.batch_key(self._waiting[0].shape)
            alike = [each for each in self._waiting if self._layout.batch_key(each.shape) == key]
            batch = alike[: self._place.batch if self._layout.batched else 1]
            try:
                self._search(batch[0].canvas)
                if not self.cancelled:
                    self._fit(batch)
            except devices.FAILURES as error:
                _decomposed.pop(batch[0].canvas.task, None)
                self._place.retreat(error, len(batch))
            else:
                self._done += len(batch)
                self._waiting = [piece for piece in self._waiting if piece not in batch]
        return self

    def _draft(self) -> None:
        """Fill all of a large stack quickly, so that its last tiles need not wait."""
        draft = self._solver.draft()
        if draft is None or len(self._waiting) < 2:
            return
        for piece in self._waiting:
            if piece.canvas.missing is not None and not self.cancelled:
                fit = Fit(draft, self._lay_out([piece], torch.device("cpu")), self._clock)
                next(fit.steps())
                self._paste(piece, [fit.current(0)], piece.canvas.pixels)
                with self._clock.paused():
                    self._watcher.advance(0.0, fit.latest.phase)
                    self.cancelled = not self._watcher.proceed()

    def retouch(self) -> "_Driver":
        """Run the solver's last stage on each picture that has one, and return this driver.

        A stop keeps what is done.
        """
        for done, (builder, stage) in enumerate(self._last_stages.items()):
            began = self._clock()
            while not self.cancelled and (step := next(stage, None)):
                builder.add_retouch(step)
                left = 1 - (done + step.progress) / len(self._last_stages)
                with self._clock.paused():
                    self._watcher.advance(1 - _LAST_STAGE_SHARE * left, "Adding texture")
                    self.cancelled = not self._watcher.proceed()
            builder.seconds += self._clock() - began
            if self.cancelled:
                builder.stop = StopReason.CANCELLED
        return self

    @property
    def held_out(self) -> float:
        """The mean held-out error over all the pieces."""
        return mean([error for each in self._builders.values() for error in each.held_out])

    @property
    def seconds(self) -> float:
        """The solver's time for all the tasks."""
        return sum(builder.seconds for builder in self._builders.values())

    def results(self, method: Method) -> list[Result]:
        """Return each task's result as it stands."""
        device = devices.describe(self._place.device.type)
        return [
            each.result(method, device, self._place.notices) for each in self._builders.values()
        ]

    def _pieces(self, canvas: Canvas) -> list[Piece]:
        """Return a canvas's pieces, or raise an InputError if the solver cannot take them."""
        if canvas.is_idle:
            return []
        noisy = canvas.noise.is_wanted or canvas.task.decompose
        if refusal := self._solver.refusal(masked=canvas.missing is not None, noisy=noisy):
            raise InputError(refusal)
        if not canvas.is_repair and self._layout.context is None:
            # What cannot fit is refused before a pass over it.
            Placement(self._solver, [canvas.task.pixels.shape])
        return canvas.pieces(self._layout)

    def _shape(self, piece: Piece) -> tuple[int, ...]:
        """Return the shape of the tensor that the solver gets for a piece."""
        return self._layout.shape(piece.shape)

    def _problem(self, batch: list[Piece]) -> Problem:
        """Return a batch's problem with its held-out values. That of a decomposition is cached."""
        task = batch[0].canvas.task
        problem = _decomposed.get(task)
        if problem is None or problem.data.device.type != self._place.device.type:
            problem = self._lay_out(batch, self._place.device)
            if task.decompose and task.ignored is None:
                _decomposed[task] = problem
        return with_held_out(problem, self._solver.held_out_share, self._solver.seed)

    def _lay_out(self, batch: list[Piece], device: torch.device) -> Problem:
        """Return a batch's problem on `device`."""
        if not self._layout.is_joint:
            return self._stack(batch, device)
        members = tuple(self._stack([piece], device) for piece in batch)
        return Problem(data=torch.empty(len(batch), 0, device=device), members=members)

    def _stack(self, batch: list[Piece], device: torch.device) -> Problem:
        """Normalise a batch's pieces, and stack their tensors into a problem on `device`."""
        gapless = self._solver.refusal(masked=True, noisy=True) is not None
        parts = (piece.canvas.values(piece, gapless) for piece in batch)
        layout = self._layout
        copies = (
            [layout.to_tensor(each, by) for each in part] for part in parts for by in layout.offsets
        )
        data, observed = zip(*copies, strict=True)

        def stacked(arrays: Sequence[Pixels]) -> torch.Tensor:
            """Stack arrays into one tensor on the device."""
            joint = np.stack(np.broadcast_arrays(*arrays)) if len(arrays) > 1 else arrays[0][None]
            return torch.from_numpy(np.require(joint, requirements=["C", "W"])).to(device)

        sigmas = (piece.noise.sigma if piece.noise else 0.0 for piece in batch)
        deviations = tuple(sigma / 255 for sigma in sigmas for _ in layout.offsets)
        return Problem(
            data=stacked(data),
            observed=None if all(each.all() for each in observed) else stacked(observed),
            layout=self._layout,
            axes=batch[0].canvas.task.data.axes,
            picture_noise=deviations if batch[0].canvas.is_repair else None,
            noise=batch[0].noise if layout.is_joint or not layout.batched else None,
            span=batch[0].normalisation.span,
        )

    def _search(self, canvas: Canvas) -> None:
        """Let a solver that searches among methods do so once, on a canvas's hardest piece."""
        builder = self._builders[canvas]
        is_needless = self._solver.is_settled or builder.settled or len(builder.pieces) < 2
        if is_needless or canvas.missing is None:
            return
        began, piece = self._clock(), max(builder.pieces, key=canvas.difficulty)
        fit = Fit(self._solver, self._problem([piece]), self._clock)
        for _ in fit.steps():
            with self._clock.paused() as seconds:
                self._report(fit, [piece], seconds)
            if fit.latest.settled:
                break
        builder.add_search(fit, self._clock() - began)

    def _fit(self, batch: list[Piece]) -> None:
        """Run the solver on one batch, paste its results, and record them for each task."""
        settled = self._builders[batch[0].canvas].settled
        began = self._clock() if self._done or settled else 0.0
        solver = self._solver.from_values({**self._solver.values(), **settled})
        fit = Fit(solver, self._problem(batch), self._clock)
        for _ in fit.steps():
            with self._clock.paused() as seconds:
                self._report(fit, batch, seconds)
        for index, piece in enumerate(batch):
            if not piece.canvas.task.decompose:
                models = [fit.kept[row].model for row in self._rows_of(index)]
                self._paste(piece, models, piece.canvas.pixels)
        with self._clock.paused() as seconds:
            # All is read off the device first: if it fails, the batch is done and recorded again.
            rows = {piece.canvas: self._rows(batch, piece.canvas) for piece in batch}
            shared: dict[object, Pixels] = {}
            tiles = {
                canvas: self._tiles(batch, canvas, lambda row: fit.kept[row].model, shared)
                for canvas in rows
                if self._wants_parts(canvas) or not self._builders[canvas].internals
            }
            for canvas, own in rows.items():
                share = (seconds - began) * len(own) / len(fit.kept)
                self._builders[canvas].add_batch(fit, own, share)
            for canvas, cores in tiles.items():
                self._builders[canvas].add_tiles(cores, self._watcher.inspected_pixel)

    def _wants_parts(self, canvas: Canvas) -> bool:
        """Tell whether the cores of all of a canvas's tiles are wanted, and can be inspected."""
        computed = self._solver.inspection.cores_at is not None
        return self._watcher.wants_parts and canvas.is_repair and not computed

    def _tiles(
        self,
        batch: list[Piece],
        canvas: Canvas,
        model: Callable[[int], Model | None],
        shared: dict[object, Pixels],
    ) -> list[Cores]:
        """Return the cores of a canvas's first piece in the batch or, if wanted, of all of them."""
        indices = _indices_of(batch, canvas)[: None if self._wants_parts(canvas) else 1]
        tiles = (
            learned_cores(batch[index], model(index * self._copies), self._layout, shared)
            for index in indices
        )
        return [*filter(None, tiles)]

    def _rows_of(self, index: int) -> range:
        """Return the problem's rows for the piece at this index of the batch."""
        return range(index * self._copies, (index + 1) * self._copies)

    def _rows(self, batch: list[Piece], canvas: Canvas) -> list[int]:
        """Return the problem's rows for all of one canvas's pieces in the batch."""
        return [row for index in _indices_of(batch, canvas) for row in self._rows_of(index)]

    def _paste(self, piece: Piece, models: list[Model | None], onto: Pixels) -> None:
        """Write the models of one piece's copies into `onto`, unless one of them is lacking."""
        tensors = [model.reconstruct().detach() for model in models if model is not None]
        if len(tensors) == len(models):
            piece.canvas.paste(piece, self._layout.merge(tensors).float().cpu().numpy(), onto)

    def _report(self, fit: Fit, batch: list[Piece], seconds: float) -> None:
        """Tell the watcher of one step, give it a frame if it wants one, and stop if it says so."""
        watcher = self._watcher
        progress = (self._done + len(batch) * fit.progress) / (self._done + len(self._waiting))
        # The piece on which a solver has searched is started again.
        progress = self._progress = max(progress, self._progress)
        if self._last_stages:
            progress *= 1 - _LAST_STAGE_SHARE
        watcher.advance(progress, self._phase or fit.latest.phase)
        # These are on the PSNR curve, with or without a frame.
        marked = fit.latest.errors is not None and (fit.step in EARLY_STEPS or fit.stop)
        marked = marked or (fit.step >= 0 and fit.latest.progress == 1)
        if time.monotonic() >= self._next_frame_at and watcher.wants_frame(fit.step):
            self._show(fit, batch, seconds, progress)
        elif watcher.wants_psnr and marked:
            for canvas in filter(_has_psnr_curve, dict.fromkeys(piece.canvas for piece in batch)):
                _record_psnr(fit, canvas, self._current_pixels(fit, batch, canvas))
        if not watcher.proceed():
            self.cancelled = True
            fit.finish(StopReason.CANCELLED)

    def _focused_canvas(self, batch: list[Piece]) -> Canvas:
        """Return the canvas that the watcher wants to see if it is in the batch, or the first."""
        canvas = list(self._builders)[min(self._watcher.focus, len(self._builders) - 1)]
        return canvas if _indices_of(batch, canvas) else batch[0].canvas

    def _current_pixels(self, fit: Fit, batch: list[Piece], canvas: Canvas) -> Pixels:
        """Return a copy of a canvas's result, with the batch's current models pasted in."""
        pixels = canvas.pixels.copy()
        for index in _indices_of(batch, canvas):
            self._paste(batch[index], [*map(fit.current, self._rows_of(index))], pixels)
        return pixels

    def _show(self, fit: Fit, batch: list[Piece], seconds: float, progress: float) -> None:
        """Build a frame of the run as it stands, and give it to the watcher."""
        began = time.monotonic()
        canvas = self._focused_canvas(batch)
        rows, task = self._rows(batch, canvas), canvas.task
        pixels, scores, builder = (
            self._current_pixels(fit, batch, canvas),
            None,
            self._builders[canvas],
        )
        tiles = self._tiles(batch, canvas, fit.current, {}) if self._watcher.wants_internals else []
        if tiles and builder.internals and self._wants_parts(canvas):
            tiles += [builder.internals, *builder.parts]
        if task.truth is not None and self._watcher.wants_scores:
            scores = score(pixels, task.clean, quick=True)
            fit.measure("psnr", scores.psnr, canvas)
        elif _has_psnr_curve(canvas):
            _record_psnr(fit, canvas, pixels)
        curves = joined([*builder.curves, fit.curves(rows, canvas)])
        frame = Frame(
            task=list(self._builders).index(canvas),
            pixels=pixels,
            step=curves.steps_taken(max(0, fit.step)),
            seconds=seconds,
            progress=progress,
            phase=self._phase or fit.latest.phase,
            device=devices.describe(self._place.device.type),
            curves=curves,
            scores=scores,
            internals=tiles[0] if tiles else None,
            parts=tuple(tiles[1:]),
        )
        spent = time.monotonic() - began
        if spent > _SLOW_FRAME_SECONDS and pixels.size > _SMALL_VALUES // 4:
            self._next_frame_at = time.monotonic() + _REST_PER_FRAME * spent
        self._watcher.show(frame)


def _indices_of(batch: list[Piece], canvas: Canvas) -> list[int]:
    """Return the indices of one canvas's pieces in a batch."""
    return [index for index, piece in enumerate(batch) if piece.canvas is canvas]


def _has_psnr_curve(canvas: Canvas) -> bool:
    """Tell whether a canvas has a truth, and is small enough to score between frames."""
    return canvas.task.truth is not None and canvas.task.truth.size <= _SCORED_VALUES


def _record_psnr(fit: Fit, canvas: Canvas, pixels: Pixels) -> None:
    """Score these pixels, and add the PSNR to the fit's curve."""
    fit.measure("psnr", psnr(pixels, canvas.task.clean), canvas)
