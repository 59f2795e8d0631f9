"""What Patch CTN and its control share: their options, and the rounds of training and restoring."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.cores import Array, Cores
from ctn_gui.core.options import AUTO, option
from ctn_gui.solvers.base import Solver, hold_out_option
from ctn_gui.solvers.layouts import Joint, Layout
from ctn_gui.solvers.patches.options import PATCH_SIZES, patch_size_option
from ctn_gui.solvers.patches.patches import Normalised, contexts_at
from ctn_gui.solvers.patches.picture import ROUNDS, Picture, extra_noise_after
from ctn_gui.solvers.patches.rings import for_views, origin_around
from ctn_gui.solvers.problem import Estimate, Problem, Step, progress_steps
from ctn_gui.solvers.self_training import Learner, training_steps
from ctn_gui.tensor.work import Work, stage

# Pixels around the damage, from which the networks learn what belongs in it.
_CONTEXT = 128
_PREVIEWED_PIXELS = 600_000
_DENSE_PIXELS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class PatchSolver(Solver):
    """The base of the methods that restore a picture from a ring for each overlapping patch."""

    family: ClassVar[str] = "Rings for patches"
    pictures_only = True
    decomposes = False
    shared_memory = 60_000_000  # the examples, and a pass's work on one window

    patch_size: int = patch_size_option()
    stride: int | Literal["auto"] = option(
        AUTO,
        "Pixels from one patch to the next in the last pass; auto is a quarter of a patch, or half"
        " above a megapixel.",
        kind=int,
        low=1,
        high=max(PATCH_SIZES),
        automatic=True,
    )
    hold_out: float = hold_out_option(0.02)

    @property
    def layout(self) -> Layout:
        """All the pictures at once. Without noise, only the damage and its surroundings."""
        return Joint(context=_CONTEXT)

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return the bytes of a picture's copies."""
        return 4 * 9 * math.prod(shape)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Fill the pictures roughly, train with a pass after each round, and take a last pass."""
        members = problem.members or (problem,)
        previewed = _PREVIEWED_PIXELS / len(members)
        pictures = [Picture(each, self.hold_out, self.seed, previewed) for each in members]
        learner = self.learner(pictures, rng)
        yield Step(None, None, 0.0, network_parameters=learner.network_parameters)
        yield from training_steps(
            learner, learner.steps, set(learner.round_ends), (0, learner.training_share)
        )
        for step in progress_steps(learner.finish(), "Last pass", learner.training_share, 1):
            yield replace(step, model=learner.model, partial=learner.is_partial)
        yield Step(None, learner.model, 1.0, notice=learner.notice)

    @abstractmethod
    def learner(self, pictures: Sequence[Picture], rng: torch.Generator) -> "PatchLearner":
        """Return the model that restores these pictures' patches, at its start."""


class PatchLearner(Learner):
    """A model of patches, which restores its pictures once after each round of training."""

    # What one step of training costs, in patches restored. It only serves the progress bar.
    step_cost = 0.0
    network_parameters: int | None = None
    notice = ""  # a sentence to show with the result

    def __init__(
        self,
        pictures: Sequence[Picture],
        steps: int,
        size: int,
        rank: int,
        stride: int | Literal["auto"],
    ) -> None:
        self.pictures, self.steps, self.size, self.rank = pictures, steps, size, rank
        # Early rounds are shorter, since a model changes most at first.
        self.round_ends = [math.ceil(steps * (k / ROUNDS) ** 1.5) for k in range(1, ROUNDS + 1)]
        self._passes = 0
        self._core_parameters: dict[Picture, int] = {}  # of all the rings of its latest pass
        pixels = sum(picture.pixels for picture in pictures)
        usual = size // (4 if pixels <= _DENSE_PIXELS else 2)
        self._stride = max(1, usual) if stride == "auto" else min(stride, size)
        holed = sum(picture.pixels for picture in pictures if picture.has_holes)
        training = steps * self.step_cost + ROUNDS * holed / size**2
        self.training_share = training / (training + pixels / self._stride**2)

    @property
    def extra_noise(self) -> float:
        """The deviation of the noise that stands for the guesses' errors in this round."""
        return extra_noise_after(self._passes)

    @abstractmethod
    def cores(self, contexts: Normalised) -> list[Tensor]:
        """Return the cores of these contexts' patches, as the model stands."""

    @abstractmethod
    def learned(self) -> dict[str, Array]:
        """Return the arrays from which the views can compute any patch's cores."""

    def review(self, step: int) -> Work[Tensor]:
        """Make the rough fill at the start, and take a pass for each round that has ended."""
        if not step:
            for picture in self.pictures:
                yield from picture.fill_roughly()
        for _ in range(self.passes_after(step)):
            yield from self._run_pass(is_last=False)
        return torch.cat([picture.held_out_error() for picture in self.pictures])

    def passes_after(self, step: int) -> int:
        """Return how many passes to take after so many steps."""
        return self.round_ends.count(step) if step else 0

    def finish(self) -> Work[None]:
        """Take the last pass, which sees the held-out values too."""
        for picture in self.pictures:
            picture.use_held_out_values()
        yield from self._run_pass(is_last=True)

    def model(self, row: int) -> Estimate:
        """Return one picture as the passes so far have restored it."""
        picture = self.pictures[row]
        sample = partial(self._sample, picture)
        return Estimate(picture.result, self.rank, sample, self._core_parameters.get(picture))

    @torch.no_grad()
    def _sample(self, picture: Picture) -> Cores:
        """Return the ring of one patch of a picture, with all that was learned.

        "level" holds `typical_level` and the real noise, in the picture's own units.
        """
        level = picture.typical_level(self.extra_noise)
        origin = origin_around(picture.detailed_pixel, self.size, picture.filled.shape)
        row, column = torch.tensor(origin, device=level.device)[:, None]
        context = Normalised.of(contexts_at(picture.filled, row, column, self.size), level)
        noise = {"level": picture.span * np.array([float(level), picture.sigma])}
        return for_views(self.cores(context), context, origin, self.learned() | noise)

    def _run_pass(self, *, is_last: bool) -> Work[None]:
        """Restore all the pictures once."""
        count, size = len(self.pictures), self.size
        # Overlap would gain the earlier passes nothing, as each has its patches' edges elsewhere.
        stride = self._stride if is_last else size
        numbers: list[int] = []

        def counted_cores(contexts: Normalised) -> list[Tensor]:
            """Return the cores of these contexts' patches, and note how many numbers they hold."""
            cores = self.cores(contexts)
            numbers.extend(core.numel() for core in cores)
            return cores

        for done, picture in enumerate(self.pictures):
            numbers.clear()
            work = picture.run_pass(counted_cores, self._passes, size, stride)
            yield from stage(work, done / count, (done + 1) / count)
            self._core_parameters[picture] = sum(numbers)
        self._passes += 1
        self.is_partial = any(picture.is_partial for picture in self.pictures)
