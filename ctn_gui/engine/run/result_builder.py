"""Collecting what the finished batches of a run did for one task, into that task's result."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from ctn_gui.core.cores import Array, Cores
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.metrics import Scores, psnr_of, score
from ctn_gui.core.options import Value
from ctn_gui.core.parts import MOST_BYTES, within_budget
from ctn_gui.core.records import UNFINISHED, Curves, Result, StopReason
from ctn_gui.core.task import Method
from ctn_gui.core.texture_sources import TextureOrigins
from ctn_gui.engine.run.canvas import Canvas, Piece
from ctn_gui.engine.run.normalisation import LINEAR_LEVEL
from ctn_gui.solvers.layouts import Layout
from ctn_gui.solvers.loop import Fit, joined
from ctn_gui.solvers.problem import Estimate, Model, Retouch


@dataclass(eq=False)
class ResultBuilder:
    """The curves, notices and figures of one task, gathered batch by batch."""

    canvas: Canvas
    pieces: list[Piece]
    copies: int = 1  # tensors for each piece
    finished: int = 0  # of the tensors
    curves: list[Curves] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    loss: float = math.nan  # of the last piece's kept step
    iterations: int = 0
    seconds: float = 0.0
    stop: StopReason = StopReason.FINISHED
    rank: int | None = None
    parameters: int | None = None
    network_parameters: int | None = None
    internals: Cores | None = None
    parts: tuple[Cores, ...] = ()
    borrowed: list[TextureOrigins] = field(default_factory=list)
    blends: list[Mapping[str, float]] = field(default_factory=list)
    settled: Mapping[str, Value] = field(default_factory=dict)  # as `Step.settled`

    def add_batch(self, fit: Fit, rows: list[int], seconds: float) -> None:
        """Add this task's `rows` of a finished batch."""
        assert fit.stop is not None
        self.curves.append(curves := fit.curves(rows, self.canvas))
        self.notices += fit.notices
        if fit.latest.blend:
            self.blends.append(fit.latest.blend)
        self.iterations = max(self.iterations, fit.step)
        self.network_parameters = fit.network_parameters or self.network_parameters
        self.seconds += seconds
        if self.stop is not StopReason.DIVERGED:
            self.stop = fit.stop
        for kept in (fit.kept[row] for row in rows):
            if kept.model is not None:
                self.finished += not fit.latest.partial
                self.held_out.append(kept.held_out)
                self.loss = curves.loss[kept.step] if len(curves.loss) else math.nan
                self.rank = max(self.rank or 0, kept.model.rank or 0) or None
                self.parameters = (self.parameters or 0) + (kept.model.parameters or 0) or None

    def add_search(self, fit: Fit, seconds: float) -> None:
        """Add a fit that was run only until its solver had settled its options."""
        self.curves.append(fit.curves([0], self.canvas))
        self.held_out.append(math.nan if fit.latest.held_out is None else fit.latest.held_out)
        self.settled = fit.latest.settled
        self.seconds += seconds

    def add_tiles(self, tiles: Sequence[Cores], pixel: tuple[int, int] | None) -> None:
        """Keep the cores of finished tiles, of which those far from `pixel` give way first."""
        if self.internals is None and tiles:
            self.internals, *tiles = tiles
        if self.internals and tiles:
            self.parts = within_budget(self.internals, [*self.parts, *tiles], pixel, MOST_BYTES)

    def add_retouch(self, step: Retouch) -> None:
        """Apply one step of a solver's last stage to the result."""
        if step.notice:
            self.notices.append(step.notice)
        if step.borrowed and step.values is not None:
            self.canvas.put(step.borrowed.places, step.values)
            self.borrowed.append(step.borrowed)

    def result(self, method: Method, device: str, notices: Sequence[str]) -> Result:
        """Return the task's result as it stands.

        It counts as stopped if any piece is unfinished.
        """
        task, held_out = self.canvas.task, mean(self.held_out)
        unfinished = self.finished < len(self.pieces) * self.copies
        sentences = [*notices, *self.canvas.notices, *self.notices, *self._blend_notices()]
        if unfinished:
            sentences.append(UNFINISHED)
        curves = joined(self.curves)
        return Result(
            name=task.name,
            method=method,
            pixels=task.pixels if task.decompose else self.canvas.pixels,
            scores=self._scores(),
            held_out=None if math.isnan(held_out) else held_out,
            curves=curves,
            iterations=curves.steps_taken(self.iterations),
            seconds=self.seconds,
            stop=StopReason.CANCELLED if unfinished else self.stop,
            rank=self.rank,
            parameters=self.parameters,
            network_parameters=self.network_parameters,
            sigma=self.canvas.noise.sigma,
            device=device,
            notices=tuple(dict.fromkeys(sentences)),
            internals=self.internals,
            parts=self.parts,
            borrowed=TextureOrigins.joined(self.borrowed),
            blend=self._mean_blend(),
        )

    def _mean_blend(self) -> dict[str, float]:
        """Return each method's share of the blends of all the pieces, the greatest first."""
        total: Counter[str] = sum(map(Counter, self.blends), Counter())
        return {name: share / len(self.blends) for name, share in total.most_common()}

    def _blend_notices(self) -> list[str]:
        """Return a sentence on what a blending method chose over all pieces, if one was used."""
        shares = [f"{share:.0%} {name}" for name, share in self._mean_blend().items()]
        return [f"Chose {', '.join(shares)}."] if shares else []

    def _scores(self) -> Scores | None:
        """Score the result against the truth, or a decomposition against its data."""
        task = self.canvas.task
        if not task.decompose:
            return None if task.truth is None else score(self.canvas.pixels, task.clean)
        # From the solver's loss, since multiplying the cores out can take far longer than the fit.
        (black, white), error = self.canvas.levels, math.sqrt(self.loss)
        share = error * self.pieces[0].normalisation.span / (white - black)
        return Scores(psnr_of(share * share), error / LINEAR_LEVEL, math.nan)


def learned_cores(
    piece: Piece, model: Model | None, layout: Layout, shared: dict[object, Pixels]
) -> Cores | None:
    """Copy a model's cores and learned arrays to numpy, placed where the piece lies.

    Models whose learned arrays come from the same function get one array, which `shared` keeps.
    """
    cores = model.sample() if isinstance(model, Estimate) else model
    if cores is None:
        return None

    def array(part: Array) -> Pixels:
        """Convert a tensor, or a function that gives one, to a numpy array."""
        if callable(part):
            if part not in shared:
                shared[part] = array(part())
            return shared[part]
        return part.detach().float().cpu().numpy().copy() if isinstance(part, Tensor) else part

    cores = replace(
        cores,
        cores=tuple(map(array, cores.cores)),
        learned={name: array(part) for name, part in cores.learned.items()},
        folded=layout.is_folded or cores.folded,
        origin=(piece.box[0].start + cores.origin[0], piece.box[1].start + cores.origin[1]),
    )
    return cores if piece.canvas.is_repair else cores.scaled(piece.normalisation.span)


def mean(values: list[float]) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan
