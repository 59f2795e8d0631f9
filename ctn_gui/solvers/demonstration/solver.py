"""All of Algorithm 3 in miniature: pretraining on tiles of another photograph, and then the fit.

It runs the plain code of `ctn_gui.nn`. A counted step is one moment worth showing, not one update.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import as_file, files

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui import nn
from ctn_gui.core.cores import Cores
from ctn_gui.core.options import option
from ctn_gui.core.records import EARLY_STEPS
from ctn_gui.io.reading import read_image
from ctn_gui.learning.photographs import Photographs
from ctn_gui.nn.algorithms import State, fit_states, meta_states
from ctn_gui.solvers.base import Solver, rank_option
from ctn_gui.solvers.demonstration.view import GAMMA, INSPECTION, SHOWN_TILES
from ctn_gui.solvers.problem import Estimate, Problem, Step

_SIDE, _BATCH, _FIT_STEPS = 16, 8, 62
_INNER_RATE, _OUTER_RATE, _FIT_RATE = 3e-2, 3e-3, 3e-3
# The first two rounds of the outer loop and its last are shown line by line, and so many others.
_SHOWN_ROUNDS = 15
# It comes with scikit-image, and is none of the samples that a lesson restores.
_TRAINING_PHOTOGRAPH = "motorcycle_left.png"

Batch = tuple[Tensor, Tensor]  # folded tiles, and their masks


@dataclass(frozen=True, kw_only=True)
class MiniatureTransfer(Solver):
    """Pretrains small core networks on another photograph, and fits them to a picture's tiles."""

    name = "tctn-mini"
    title = "tCTN in miniature"
    summary = "To watch, not to restore: all of Algorithm 3, with its pretraining, on 16×16 tiles."
    family = "Demonstration"
    pictures_only = True
    decomposes = False
    inspection = INSPECTION
    shared_memory = 20_000_000

    rank: int = rank_option(3, 8, automatic=False)
    iterations: int = option(150, "Rounds of the outer loop.", low=1, high=10_000)

    def prepare(self) -> None:
        """Read the training photograph, before the clock starts."""
        _training_photographs()

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that the fit of all the tiles takes."""
        return 4 * (16 + self.rank**2) * math.prod(shape)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Pretrain the networks (lines 1 to 11), and fit the picture (lines 12 to 16)."""
        # The tensors are too small for a GPU to gain anything.
        observed = None if problem.observed is None else problem.observed.cpu()
        on_cpu = Problem(data=problem.data.cpu(), observed=observed)
        run = _Run(on_cpu, self.rank, self.iterations, self.seed)
        yield from run.pretrain()
        yield from run.fit()


class _Run:
    """The networks, the picture's tiles, and the errors so far."""

    def __init__(self, problem: Problem, rank: int, rounds: int, seed: int) -> None:
        self._rounds, self._detailed_rounds = rounds, (1, 2, rounds)
        self._problem, self._rng = problem, np.random.default_rng(seed)
        self._tiles: Batch = _tiles_of(problem.data[0]), _tiles_of(problem.weights[0])
        self._model = nn.CTN(self._tiles[0].shape[1:], rank, seed=seed)
        # The tiles with the most contrast are the ones to look at.
        contrast = self._model.network_input(*self._tiles).std(1)
        self._shown = contrast.topk(min(SHOWN_TILES, len(contrast))).indices
        self._batch = self._tiles
        self._outer: list[tuple[float, float]] = []  # each round's error before and after γ steps

    def pretrain(self) -> Iterator[Step]:
        """Run the outer loop, and yield its moments."""
        inner: list[float] = []
        states = meta_states(self._model, self._batches(), GAMMA, _INNER_RATE, _OUTER_RATE)
        ended: tuple[Batch, State] | None = None
        for state in states:
            if ended:  # θ has been updated since the state of line 9
                yield self._after_round(*ended, inner)
                ended, inner = None, []
            inner.append(_mean_error(state, self._batch))
            if len(self._outer) + 1 in self._detailed_rounds:
                yield self._moment(state.line, len(self._outer) + 1, self._batch, state, inner)
            if state.line == 9:
                self._outer.append((inner[0], inner[-1]))
                ended = self._batch, state
        assert ended is not None
        yield self._after_round(*ended, inner)

    def fit(self) -> Iterator[Step]:
        """Fit θ and new bias cores to the picture's tiles, and yield ever fewer of the steps."""
        errors: list[float] = []
        states = fit_states(self._model, *self._tiles, _FIT_RATE)
        for step, state in zip(range(_FIT_STEPS + 1), states, strict=False):
            errors.append(_mean_error(state, self._tiles))
            if step in EARLY_STEPS or step == _FIT_STEPS:
                yield self._moment(14, self._rounds, self._tiles, state, errors)
            else:
                yield Step(None, None, self._progress(step), "Fitting")

    def _batches(self) -> Iterator[Batch]:
        """Yield a batch of training tiles for each round (line 3), with masks from the picture."""
        like, masks = self._tiles
        for _ in range(self._rounds):
            crops = np.stack(
                [_training_photographs().lively_crop(_SIDE, self._rng) for _ in range(_BATCH)]
            )
            crops = crops if like.shape[-1] == 3 else crops.mean(axis=3, keepdims=True)
            chosen = masks[self._rng.integers(len(masks), size=_BATCH)]
            self._batch = nn.fold(torch.from_numpy(crops)) * chosen, chosen
            yield self._batch

    def _after_round(self, batch: Batch, state: State, inner: list[float]) -> Step:
        """Return the moment after line 10 or, if this round is not shown, its progress alone."""
        done = len(self._outer)
        if done in self._detailed_rounds or done % math.ceil(self._rounds / _SHOWN_ROUNDS) == 0:
            return self._moment(10, done, batch, state, inner)
        return Step(None, None, self._progress(0), "Pretraining")

    def _progress(self, fitted: int) -> float:
        """Return the share of the work that is done, after so many steps of the fit."""
        return (len(self._outer) + fitted) / (self._rounds + _FIT_STEPS)

    @torch.no_grad()
    def _moment(
        self, line: int, round: int, batch: Batch, state: State, errors: list[float]
    ) -> Step:
        """Return a counted step. Until the fit, its picture is what the main cores alone give."""
        is_fit = line > 11
        cores = state.cores if is_fit else self._model(*self._tiles)
        rows = self._shown if is_fit else slice(SHOWN_TILES)
        given, observed = (each[rows] for each in batch)
        learned = {
            "position": np.array([line, round, self._rounds]),
            "given": nn.unfold(given),
            "observed": nn.unfold(observed),
            "main": nn.unfold(nn.ring(self._model(given, observed))),
            "whole": nn.unfold(nn.ring([core[rows] for core in state.cores])),
            "inner_errors": np.array(errors),
            "outer_errors": np.reshape(self._outer, (-1, 2)),
        }
        height, width = self._problem.shape[:2]
        tile, across = int(self._shown[0]), math.ceil(width / _SIDE)
        row, column = divmod(tile, across)
        origin = row * _SIDE, column * _SIDE
        ring = Cores("ring", [core[tile].clone() for core in cores], learned, True, origin)
        rows_of_tiles = nn.unfold(nn.ring(cores)).unflatten(0, (-1, across)).transpose(1, 2)
        picture = rows_of_tiles.flatten(2, 3).flatten(0, 1)[:height, :width].contiguous()
        model = Estimate(picture, ring.rank, lambda: ring)
        progress = self._progress(len(errors) - 1 if is_fit else 0)
        phase = "Fitting" if is_fit else "Pretraining"
        return Step(self._problem.errors(picture[None]), lambda row: model, progress, phase)


def _tiles_of(picture: Tensor) -> Tensor:
    """Cut an H × W × C picture into folded tiles, row by row. It is padded with zeros."""
    height, width = picture.shape[:2]
    padded = F.pad(picture, (0, 0, 0, -width % _SIDE, 0, -height % _SIDE))
    tiles = padded.unflatten(1, (-1, _SIDE)).unflatten(0, (-1, _SIDE)).transpose(1, 2)
    return nn.fold(tiles.flatten(0, 1))


def _mean_error(state: State, batch: Batch) -> float:
    """Return the RMS error of a state on a batch's observed values, on a scale of 0 to 255."""
    return 255 * math.sqrt(state.error.item() * len(batch[1]) / max(1, batch[1].sum().item()))


@cache
def _training_photographs() -> Photographs:
    """Return the training set: one photograph at several scales."""
    with as_file(files("skimage") / "data" / _TRAINING_PHOTOGRAPH) as path:
        pixels = read_image(path).pixels
    return Photographs([pixels], 128, pixels.size)
