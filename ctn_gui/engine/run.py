"""Restoring pictures: cut them into batches, drive the solver, and report to a watcher."""

import dataclasses
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from ctn_gui.core import folding
from ctn_gui.core.errors import InputError
from ctn_gui.core.internals import Internals
from ctn_gui.core.metrics import Scores, psnr, score
from ctn_gui.core.pixels import Pixels
from ctn_gui.core.records import EARLY_STEPS, UNFINISHED, Curves, Frame, Result, StopReason, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine import memory, rank_search
from ctn_gui.engine.canvas import Canvas, Piece
from ctn_gui.engine.holdout import with_held_out
from ctn_gui.engine.loop import Clock, Fit, joined
from ctn_gui.solvers import build
from ctn_gui.solvers.base import IterativeSolver, Solver
from ctn_gui.solvers.problem import Model, Problem
from ctn_gui.tensor import devices
from ctn_gui.tensor.folding import unfold

# A frame of a large picture is slow to build; this bounds its share of the run's time.
_SLOW_FRAME_SECONDS = 0.1
_REST_PER_FRAME = 6
_RANK_SEARCH_TILES = 8
_TRACED_VALUES = 512 * 512 * 3


@devices.computing()
def restore(tasks: Sequence[Task], method: Method, watcher: Watcher | None = None) -> list[Result]:
    """Restore each task's picture. The paper's methods take the pictures as one batch."""
    solver = build(method)
    watcher = watcher or Watcher()
    solver.prepare()
    if not rank_search.is_wanted(solver):
        return _Run(tasks, method, solver, watcher).results()

    runs_seconds: list[float] = []

    def attempt(fixed: Solver, phase: str, sample: int | None = _RANK_SEARCH_TILES) -> _Run:
        run = _Run(tasks, method, fixed, watcher, phase, sample)
        runs_seconds.append(run.seconds)
        return run

    rank, run, notice, stopped = rank_search.best_rank(solver, attempt)
    if run.is_sample and not stopped:
        run = attempt(rank_search.at_rank(solver, rank), "", None)
    return [
        dataclasses.replace(
            result,
            seconds=sum(runs_seconds) / len(tasks),
            stop=StopReason.CANCELLED if stopped else result.stop,
            notices=(notice, *result.notices),
        )
        for result in run.results()
    ]


@dataclass
class _Account:
    """What the finished batches have done for one picture."""

    pieces_left: int
    curves: list[Curves] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    iterations: int = 0
    seconds: float = 0.0
    stop: StopReason = StopReason.FINISHED
    rank: int | None = None
    parameters: int | None = None
    internals: Internals | None = None


class _Run:
    """One solver with fixed options on all the pictures, or on a `sample` of their tiles."""

    def __init__(
        self,
        tasks: Sequence[Task],
        method: Method,
        solver: Solver,
        watcher: Watcher,
        phase: str = "",
        sample: int | None = None,
    ) -> None:
        self._method, self._solver, self._watcher, self._phase = method, solver, watcher, phase
        self._clock = Clock()
        self._next_frame_at = 0.0
        self._canvases = [Canvas(task) for task in tasks]
        pieces = [piece for canvas in self._canvases for piece in self._pieces(canvas)]
        self._accounts = {
            canvas: _Account(sum(piece.canvas is canvas for piece in pieces))
            for canvas in self._canvases
        }
        self.is_sample = sample is not None and len(pieces) > sample
        if sample is not None and pieces:
            pieces = pieces[:: math.ceil(len(pieces) / sample)]
        self.cancelled = False
        self._done, self._total = 0, len(pieces)
        self._place = memory.Placement(solver, map(self._shape, pieces))
        self._work_through(pieces)

    @property
    def held_out(self) -> float:
        return _mean([error for each in self._accounts.values() for error in each.held_out])

    @property
    def seconds(self) -> float:
        return sum(account.seconds for account in self._accounts.values())

    def results(self) -> list[Result]:
        return [self._result(canvas, account) for canvas, account in self._accounts.items()]

    def _pieces(self, canvas: Canvas) -> list[Piece]:
        masked, noisy = canvas.missing is not None, canvas.noisy
        if refusal := self._solver.refusal(masked=masked, noisy=noisy):
            raise InputError(refusal)
        return canvas.tiles() if self._solver.in_tiles else canvas.pieces(self._solver.context)

    def _shape(self, piece: Piece) -> tuple[int, ...]:
        sides = (4,) * folding.LEVELS if self._solver.folds else piece.size
        return (*sides, piece.canvas.pixels.shape[2])

    def _work_through(self, pieces: list[Piece]) -> None:
        while pieces and not self.cancelled:
            limit = self._place.batch if self._solver.folds else 1
            # Grey and colour tiles are tensors of different shapes.
            batch = [each for each in pieces if self._shape(each) == self._shape(pieces[0])][:limit]
            try:
                self._fit(batch)
            except devices.FAILURES as error:
                self._place.retreat(error, len(batch))
            else:
                pieces = [each for each in pieces if each not in batch]

    def _problem(self, batch: list[Piece]) -> Problem:
        whole = self._solver.refusal(masked=True, noisy=True) is not None
        parts = [piece.canvas.values(piece, whole) for piece in batch]
        if self._solver.folds:
            channels = max(observed.shape[2] for _, observed in parts)
            data = np.stack([_folded(values, values.shape[2]) for values, _ in parts])
            observed = np.stack([_folded(observed, channels) for _, observed in parts])
        else:
            data, observed = (part[None] for part in parts[0])
        problem = Problem(
            data=torch.from_numpy(data).to(self._place.device),
            observed=None if observed.all() else torch.from_numpy(observed).to(self._place.device),
            folded=self._solver.folds,
            noise=None if self._solver.folds else batch[0].noise,
        )
        if isinstance(self._solver, IterativeSolver):
            return with_held_out(problem, self._solver.hold_out, self._solver.seed)
        return problem

    def _fit(self, batch: list[Piece]) -> None:
        began = self._clock() if self._done else 0.0
        fit = Fit(self._solver, self._problem(batch), self._clock)
        for _ in fit.steps():
            with self._clock.paused() as seconds:
                progress = (self._done + len(batch) * fit.progress) / self._total
                self._watcher.advance(progress, self._phase or fit.latest.phase)
                if time.monotonic() >= self._next_frame_at and self._watcher.wants_frame(fit.step):
                    self._show(fit, batch, seconds, progress)
                elif self._watcher.wants_psnr and fit.step in EARLY_STEPS:
                    self._trace_psnr(fit, batch)
                if not self._watcher.proceed():
                    self.cancelled = True
                    fit.finish(StopReason.CANCELLED)
        for piece, kept in zip(batch, fit.kept, strict=True):
            if kept.model is not None:
                self._paste(piece, kept.model, piece.canvas.pixels)
        with self._clock.paused() as seconds:
            self._done += len(batch)
            self._book(fit, batch, (seconds - began) / len(batch))

    def _paste(self, piece: Piece, model: Model, onto: Pixels) -> None:
        estimate = model.reconstruct().detach()
        picture = unfold(estimate[None])[0] if self._solver.folds else estimate
        piece.canvas.paste(piece, picture.float().cpu().numpy(), onto)

    def _book(self, fit: Fit, batch: list[Piece], seconds_each: float) -> None:
        assert fit.stop is not None
        for canvas in dict.fromkeys(piece.canvas for piece in batch):
            rows = _rows(batch, canvas)
            account = self._accounts[canvas]
            account.curves.append(fit.curves(rows, canvas))
            account.notices += fit.notices
            account.iterations = max(account.iterations, fit.step)
            account.seconds += seconds_each * len(rows)
            if account.stop is not StopReason.DIVERGED:
                account.stop = fit.stop
            for row in rows:
                if (model := fit.kept[row].model) is None:
                    continue
                account.pieces_left -= not fit.latest.partial
                account.held_out.append(fit.kept[row].held_out)
                account.rank = max(account.rank or 0, model.rank or 0) or None
                account.parameters = (account.parameters or 0) + (model.parameters or 0) or None
                account.internals = account.internals or self._internals(batch[row], model)

    def _internals(self, piece: Piece, model: Model) -> Internals | None:
        if (internals := model.internals()) is None:
            return None
        rows, columns = piece.area
        origin = rows.start + internals.origin[0], columns.start + internals.origin[1]
        return dataclasses.replace(internals, folded=self._solver.folds, origin=origin)

    def _focus(self, batch: list[Piece]) -> Canvas:
        canvas = self._canvases[min(self._watcher.focus, len(self._canvases) - 1)]
        return canvas if _rows(batch, canvas) else batch[0].canvas

    def _as_it_stands(self, fit: Fit, batch: list[Piece], canvas: Canvas) -> Pixels:
        pixels = canvas.pixels.copy()
        for row in _rows(batch, canvas):
            if (model := fit.current(row)) is not None:
                self._paste(batch[row], model, pixels)
        return pixels

    def _trace_psnr(self, fit: Fit, batch: list[Piece]) -> None:
        canvas = self._focus(batch)
        truth = canvas.task.truth
        if truth is not None and truth.size <= _TRACED_VALUES and fit.latest.errors is not None:
            fit.measure(
                "psnr",
                psnr(self._as_it_stands(fit, batch, canvas), truth, canvas.task.ignored),
                canvas,
            )

    def _show(self, fit: Fit, batch: list[Piece], seconds: float, progress: float) -> None:
        began = time.monotonic()
        canvas = self._focus(batch)
        rows = _rows(batch, canvas)
        pixels, internals = self._as_it_stands(fit, batch, canvas), None
        if self._watcher.wants_internals and (model := fit.current(rows[0])) is not None:
            internals = self._internals(batch[rows[0]], model)
        truth = canvas.task.truth
        scores = None
        if truth is not None and self._watcher.wants_scores:
            scores = score(pixels, truth, canvas.task.ignored, quick=True)
            fit.measure("psnr", scores.psnr, canvas)
        elif truth is not None and truth.size <= _TRACED_VALUES:
            fit.measure("psnr", psnr(pixels, truth, canvas.task.ignored), canvas)
        frame = Frame(
            task=self._canvases.index(canvas),
            pixels=pixels,
            step=max(0, fit.step),
            seconds=seconds,
            progress=progress,
            phase=self._phase or fit.latest.phase,
            device=devices.describe(self._place.device.type),
            curves=joined([*self._accounts[canvas].curves, fit.curves(rows, canvas)]),
            scores=scores,
            internals=internals,
        )
        if (spent := time.monotonic() - began) > _SLOW_FRAME_SECONDS and len(pixels) > folding.SIDE:
            self._next_frame_at = time.monotonic() + _REST_PER_FRAME * spent
        self._watcher.show(frame)

    def _result(self, canvas: Canvas, account: _Account) -> Result:
        notices = [*self._place.notices, *account.notices]
        if account.pieces_left:
            notices = [*notices, UNFINISHED]
        scores: Scores | None = None
        if canvas.task.truth is not None:
            scores = score(canvas.pixels, canvas.task.truth, canvas.task.ignored)
        held_out = _mean(account.held_out)
        return Result(
            name=canvas.task.name,
            method=self._method,
            pixels=canvas.pixels,
            scores=scores,
            held_out=None if math.isnan(held_out) else held_out,
            curves=joined(account.curves),
            iterations=account.iterations,
            seconds=account.seconds,
            stop=StopReason.CANCELLED if account.pieces_left else account.stop,
            rank=account.rank,
            parameters=account.parameters,
            sigma=canvas.sigma,
            device=devices.describe(self._place.device.type),
            notices=tuple(dict.fromkeys(notices)),
            internals=account.internals,
        )


def _rows(batch: list[Piece], canvas: Canvas) -> list[int]:
    return [row for row, piece in enumerate(batch) if piece.canvas is canvas]


def _folded(part: np.ndarray, channels: int) -> np.ndarray:
    """A tile, padded with zeros (unobserved) to 256 × 256 and folded."""
    square = np.zeros((folding.SIDE, folding.SIDE, channels), part.dtype)
    square[: part.shape[0], : part.shape[1]] = part
    return folding.fold(square)


def _mean(values: list[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan
