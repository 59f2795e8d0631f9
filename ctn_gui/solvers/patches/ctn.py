"""Patch CTN: the paper's networks, shared by all the small patches of the user's own pictures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.core.cores import Array
from ctn_gui.core.options import option
from ctn_gui.io.weights import load_weights
from ctn_gui.learning.training import Training
from ctn_gui.solvers.base import (
    iterations_option,
    learning_rate_option,
    rank_option,
    weights_option,
)
from ctn_gui.solvers.patches.base import PatchLearner, PatchSolver
from ctn_gui.solvers.patches.examples import BATCH, Examples, batches
from ctn_gui.solvers.patches.networks import PatchNetworks
from ctn_gui.solvers.patches.options import MAX_RANK, width_option
from ctn_gui.solvers.patches.patches import Normalised, ring_patches
from ctn_gui.solvers.patches.picture import ROUNDS, Picture
from ctn_gui.solvers.patches.views import OF_NETWORKS
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.solvers.self_training import schedule
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.graphs import StepFunction, replayed
from ctn_gui.tensor.work import Work

# The steps for 256 × 256 pixels, and Adam's step size: from a random start, and when pretrained.
_FROM_SCRATCH, _TUNING = (600, 1e-2), (200, 1e-3)
# The steps grow with the square root of the pixels, up to this factor.
_MOST_GROWTH = 4
_BETAS, _WEIGHT_DECAY = (0.9, 0.98), 0.1


@dataclass(frozen=True, kw_only=True)
class PatchCTN(PatchSolver):
    """Patch CTN: trains core networks on the patches of the damaged pictures, and restores them."""

    name = "patch-ctn"
    title = "Patch CTN"
    summary = "The paper's networks learn from the picture's own patches, and emit a ring for each."
    inspection = OF_NETWORKS

    rank: int = rank_option(4, MAX_RANK, automatic=False)
    width: int = width_option(16)
    pretrained: bool = option(
        False,
        "Start from weights that have learned from other photographs, with their patch size, rank"
        " and width, and tune them on this picture.",
        advanced=False,
    )
    iterations: int | Literal["auto"] = iterations_option(
        "Steps of training; auto is 600, or 200 if pretrained, and up to four times as many"
        " above 256×256 pixels."
    )
    learning_rate: float | Literal["auto"] = learning_rate_option()
    weights: str = weights_option()

    @property
    def is_pretrained(self) -> bool:
        """Whether the networks start from a file: the shipped one, or one that the user gives."""
        return self.pretrained or bool(self.weights)

    @classmethod
    def trainer(cls) -> type[Training]:
        """Return the class that pretrains this method's networks."""
        from ctn_gui.solvers.patches.training import PatchTraining  # slow to import

        return PatchTraining

    def prepare(self) -> None:
        """Load and check any weights, before the clock starts."""
        self.networks(3)

    def networks(self, channels: int) -> PatchNetworks:
        """Return new networks for grey or colour, at their random or pretrained start."""
        if self.is_pretrained:
            return PatchNetworks.from_weights(load_weights(self.name, self.weights), channels)
        return PatchNetworks(self.patch_size, channels, self.rank, self.width, self.seed)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Run the method, with a notice if pretrained weights overrule sizes that the user set."""
        networks = self.networks(3)
        used = {"patch_size": networks.size, "rank": networks.rank, "width": networks.widths[0]}
        if any(
            getattr(self, name) not in (used[name], self.options()[name].default) for name in used
        ):
            yield Step(None, None, notice=f"The pretrained weights have {networks.sizes}.")
        yield from super().iterate(problem, rng)

    def learner(self, pictures: Sequence[Picture], rng: torch.Generator) -> PatchLearner:
        """Return the networks at their start."""
        return _SharedNetworks(self, pictures, rng)


class _SharedNetworks(PatchLearner):
    """Trains one set of networks on the patches of all the pictures (Algorithm 2, without bias)."""

    remembered_steps = 20
    step_cost = 3 * BATCH

    def __init__(self, solver: PatchCTN, pictures: Sequence[Picture], rng: torch.Generator) -> None:
        like = pictures[0].filled
        self._networks = networks = solver.networks(like.shape[2]).to(like.device)
        self.network_parameters = sum(each.numel() for each in networks.parameters())
        self._is_pretrained, self._rng = solver.is_pretrained, rng
        self._has_holes = any(picture.has_holes for picture in pictures)
        self._first_initial = networks.first.detach().cpu().numpy().copy()
        steps, rate = _TUNING if self._is_pretrained else _FROM_SCRATCH
        side = math.sqrt(sum(math.prod(picture.filled.shape[:2]) for picture in pictures))
        steps = math.ceil(steps * min(max(1, side / 256), _MOST_GROWTH))
        steps = steps if solver.iterations == "auto" else solver.iterations
        rate = rate if solver.learning_rate == "auto" else solver.learning_rate
        super().__init__(pictures, steps, networks.size, networks.rank, solver.stride)
        groups = [([*networks.parameters()], rate)]
        self._adam = Adam(groups, _BETAS, schedule(steps), _WEIGHT_DECAY)
        self._batches = batches(pictures, self.size, lambda: self.extra_noise, rng)
        self._step: StepFunction | None = None

    def train(self, step: int) -> Tensor:
        """Take one of Adam's steps. Return the batch's mean squared error, and 1."""
        batch = next(self._batches)
        if self._step is None:
            # A CUDA graph reads its inputs from fixed places.
            self._batch = Examples(*(each.clone() for each in batch))
            self._step = replayed(self._descend, [*self._adam.parameters, *self._adam.state])
        for fixed, new in zip(self._batch, batch, strict=True):
            fixed.copy_(new)
        return self._step()[0]

    def passes_after(self, step: int) -> int:
        """Return how many passes to take. Pretrained networks restore the pictures at the start."""
        if self._is_pretrained and not step:
            return ROUNDS if self._has_holes else 1
        return super().passes_after(step)

    def review(self, step: int) -> Work[Tensor]:
        """Take this step's passes. After the last, undo a tuning that has made holes worse.

        Pretraining has taught the networks the errors of fills, and tuning can make them forget.
        """
        errors = yield from super().review(step)
        if not (self._is_pretrained and self._has_holes):
            return errors
        state = [*self._networks.layers().values(), *(each.filled for each in self.pictures)]
        if not step:
            self._untuned = errors, [each.clone() for each in state]
        before, untuned = self._untuned
        scored = ~before.isnan()
        # A tuning that has diverged has errors of NaN, which must count as worse too.
        if step == self.steps and not errors[scored].sum() <= before[scored].sum():
            for tensor, saved in zip(state, untuned, strict=True):
                tensor.copy_(saved)
            self.notice = "Tuning raised the held-out error, so the pretrained weights were kept."
        return errors

    def cores(self, contexts: Normalised) -> list[Tensor]:
        """Return the cores that the networks emit for these contexts."""
        return self._networks.cores(contexts)

    def learned(self) -> dict[str, Array]:
        """Return θ, and the first layer at the start."""
        return {**self._networks.layers(), "first_initial": self._first_initial}

    def _descend(self) -> tuple[Tensor]:
        """Take one step on the current batch, and return what `train` does."""
        batch = self._batch
        with torch.enable_grad():
            patches = ring_patches(self._networks(batch.inputs))  # Eq. 7 and Eq. 4
            errors = (patches - batch.targets).square().mean((1, 2, 3))  # Eq. 5
            gradients = torch.autograd.grad((errors * batch.weights).sum(), self._adam.parameters)
        self._adam.step(gradients)  # Eq. 8
        error = (errors.detach() * batch.scales.square() - batch.offsets).mean()
        return (torch.stack([error, torch.ones_like(error)]),)
