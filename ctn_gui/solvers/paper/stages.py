"""The narrow start: a ring first fits with only a part of its closing bond, and then with all.

Most of a step is the product that joins the two half rings, and its cost is the middle bond's rank
times the closing bond's. The closing bond lies between the colour and the finest scale, and early
in a run it has little to carry. So the colour core's further columns start at zero and stay there.
That is exactly a ring with a smaller closing bond, which is quicker to contract.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.packing import Packing

NARROW_RANK = 8

# Takes packed cores, and returns the errors and the gradient, as an `Objective` does.
Loss = Callable[[Tensor], tuple[Tensor, Tensor]]


class Stages:
    """The losses that a run descends on in turn. Both take all the cores of `packing`."""

    def __init__(
        self,
        problem: Problem,
        packing: Packing,
        smoothness: float | Literal["auto"],
        narrow_rank: int,
        narrow_steps: int,
    ) -> None:
        self._problem, self._packing, self._smoothness = problem, packing, smoothness
        self._steps = narrow_steps if narrow_rank < packing.rank else 0
        self._closing = narrow_rank if self._steps else packing.rank

    @property
    def start_levels(self) -> Tensor:
        """The levels for `Packing.start`, which `clear_unused` brings down to the data's means."""
        return self._problem.means * (self._packing.rank / self._closing)

    @torch.no_grad()
    def clear_unused(self, *packed: Tensor) -> None:
        """Set the colour core's further columns to zero, in tensors of … × `packing.size`."""
        if self._steps:
            for each in packed:
                self._packing.split(each.view(-1, each.shape[-1]))[-1][..., self._closing :] = 0

    def __iter__(self) -> Iterator[tuple[Loss, int | None]]:
        """Yield each loss with its number of steps, which is None for the last."""
        if self._steps:
            yield self._narrow_loss(), self._steps
        yield Objective(self._problem, self._packing, self._smoothness), None

    def _narrow_loss(self) -> Loss:
        """Return the loss of the narrow ring, whose gradient is zero on all the other entries."""
        whole, data = self._packing, self._problem.data
        narrow = replace(whole, bonds=(whole.rank,) * (len(whole.shape) - 1) + (self._closing,))
        objective = Objective(self._problem, narrow, self._smoothness)
        places = whole.places_of(narrow).to(data.device).expand(len(data), -1)

        def loss(cores: Tensor) -> tuple[Tensor, Tensor]:
            """Return the errors, and the gradient on all the cores."""
            errors, gradient = objective(cores.gather(1, places))
            return errors, torch.zeros_like(cores).scatter_(1, places, gradient)

        return loss
