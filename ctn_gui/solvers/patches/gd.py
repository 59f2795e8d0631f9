"""Patch GD, the control for Patch CTN: the same patches, start and blending, but no networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.core.cores import Array
from ctn_gui.solvers.base import iterations_option, learning_rate_option, rank_option
from ctn_gui.solvers.patches.base import PatchLearner, PatchSolver
from ctn_gui.solvers.patches.fitting import SeparateRings
from ctn_gui.solvers.patches.options import MAX_RANK
from ctn_gui.solvers.patches.patches import Normalised, contexts_at
from ctn_gui.solvers.patches.picture import ROUNDS, Picture
from ctn_gui.solvers.patches.rings import patch_packing, starting_cores
from ctn_gui.solvers.patches.views import OF_SEPARATE_RINGS

_STEPS, _RATE = 30, 0.1
_WATCHED_PATCHES = 512


@dataclass(frozen=True, kw_only=True)
class PatchGD(PatchSolver):
    """Patch GD: fits each patch's ring alone, so that no patch learns from another."""

    name = "patch-gd"
    title = "Patch GD"
    summary = "The control for Patch CTN: the same patches, but each ring is fitted alone by GD."
    inspection = OF_SEPARATE_RINGS

    rank: int = rank_option(2, MAX_RANK, automatic=False)
    iterations: int | Literal["auto"] = iterations_option(f"Steps for each ring; auto is {_STEPS}.")
    learning_rate: float | Literal["auto"] = learning_rate_option()

    def learner(self, pictures: Sequence[Picture], rng: torch.Generator) -> PatchLearner:
        """Return the rings at their common start."""
        return _SeparateFits(self, pictures, rng)


class _SeparateFits(PatchLearner):
    """Fits every ring afresh in each pass, for as many steps as the run has reached.

    Keeping all the rings would take too much memory. A sample of them is kept, for the loss curve.
    """

    remembered_steps = 1

    def __init__(self, solver: PatchGD, pictures: Sequence[Picture], rng: torch.Generator) -> None:
        steps = _STEPS if solver.iterations == "auto" else solver.iterations
        super().__init__(pictures, steps, solver.patch_size, solver.rank, solver.stride)
        like = pictures[0].filled
        self._rate = _RATE if solver.learning_rate == "auto" else solver.learning_rate
        self._packing = patch_packing(self.size, like.shape[2], self.rank)
        self._start = starting_cores(self._packing, solver.seed).to(like)
        self._rng, self._steps_taken = rng, 0

    def train(self, step: int) -> Tensor:
        """Take one step on the sample's rings. Return their mean squared error, and 1."""
        if not step:
            picture = self.pictures[0]
            rows, columns = picture.random_places(_WATCHED_PATCHES, self._rng)
            contexts = contexts_at(picture.filled, rows, columns, self.size)
            normalised = Normalised.of(contexts, picture.typical_level(self.extra_noise))
            self._watched, self._scales = self._rings(normalised), normalised.scales.flatten()
        self._steps_taken = step + 1
        error = (self._watched.step() * self._scales.square()).mean()
        return torch.stack([error, torch.ones_like(error)])

    def passes_after(self, step: int) -> int:
        """Return how many passes to take. Holes get all theirs at the end.

        Each pass over holes builds on the one before, so unfinished rings would blur the result.
        """
        if any(picture.has_holes for picture in self.pictures):
            return ROUNDS if step == self.steps else 0
        return super().passes_after(step)

    def cores(self, contexts: Normalised) -> list[Tensor]:
        """Fit a ring to each context's patch, and return the cores."""
        return self._rings(contexts).after(self._steps_taken)

    def learned(self) -> dict[str, Array]:
        """Return what the views need to fit any other patch in the same way."""
        steps, rate = torch.tensor([self._steps_taken, self._rate])
        return {"start": self._start, "steps": steps, "step_size": rate}

    def _rings(self, contexts: Normalised) -> SeparateRings:
        """Return the rings of these contexts' patches, at their start."""
        return SeparateRings(contexts, self._packing, self._start, self._rate)
