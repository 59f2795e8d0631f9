"""The training loop of the methods that learn from the damaged data itself, without a truth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator

import torch
from torch import Tensor

from ctn_gui.solvers.problem import Estimate, Step, progress_steps
from ctn_gui.tensor.work import Work

_WARM_UP_STEPS = 10
_PHASE = "Training"


class Learner(ABC):
    """A model that damages its data further, and learns to undo that."""

    # The loss is averaged over about this many steps, since each step sees other examples.
    remembered_steps = 5
    # The held-out error of `model`, if that is not the one of the latest review.
    held_out: float | None = None
    # Whether part of the data has not been restored yet.
    is_partial = False

    @abstractmethod
    def train(self, step: int) -> Tensor:
        """Take the step of this index. Return two numbers whose ratio is its squared error."""

    @abstractmethod
    def review(self, step: int) -> Work[Tensor]:
        """Restore the data as it stands after so many steps. Return each row's held-out error."""

    @abstractmethod
    def model(self, row: int) -> Estimate:
        """Return one row of the batch as the reviews have restored it."""


def schedule(steps: int) -> Tensor:
    """Return the step size's factor at each step: a short rise, a plateau, and a line to zero."""
    done = torch.arange(1, max(1, steps) + 1)
    return torch.minimum(done / _WARM_UP_STEPS, 1.5 * (1 - done / (steps + 1))).clamp(0, 1)


def training_steps(
    learner: Learner, steps: int, reviews: Collection[int], span: tuple[float, float]
) -> Iterator[Step]:
    """Train for so many steps, and yield the start and the state after each.

    The data is restored anew at the start and after the steps in `reviews`. The progress runs
    from the first to the second number of `span`.
    """
    start, end = span
    held_out = yield from progress_steps(learner.review(0), _PHASE, start, start)
    unknown = torch.full_like(held_out, math.nan)
    loss, recent = unknown, held_out.new_zeros(2)
    for step in range(steps + 1):
        progress = start + (end - start) * step / max(1, steps)
        if step:
            recent = recent.lerp(learner.train(step - 1), 1 / learner.remembered_steps)
            loss, held_out = (recent[0] / recent[1]).expand_as(unknown), unknown
            if step in reviews:
                work = learner.review(step)
                held_out = yield from progress_steps(work, _PHASE, progress, progress)
        yield Step(
            torch.stack([loss, held_out]),
            learner.model,
            progress,
            _PHASE,
            partial=learner.is_partial,
            held_out=learner.held_out,
        )
