"""Fitting a ring to each patch alone, by Algorithm 1 of the paper."""

from torch import Tensor

from ctn_gui import nn
from ctn_gui.solvers.patches.patches import Normalised, without_margin
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.contraction import Contraction
from ctn_gui.tensor.packing import Packing

_BETAS = 0.7, 0.98
# The weight of a penalty on the squares of the cores, for noise with a deviation of 1. Without it,
# a ring would fit the noise in a flat patch as readily as an edge.
_RIDGE = 5.0


class SeparateRings:
    """A ring for each of B normalised contexts' patches. All begin at the packed cores `start`."""

    def __init__(self, contexts: Normalised, packing: Packing, start: Tensor, rate: float) -> None:
        self._packing = packing
        self._targets = nn.fold(without_margin(contexts.values).permute(0, 2, 3, 1))
        self._cores = start.repeat(len(self._targets), 1)
        self._contraction = Contraction(packing, len(self._targets), start)
        self._ridges = _RIDGE * contexts.noise[:, None].square()
        self._adam = Adam([([self._cores], rate)], _BETAS)

    def step(self) -> Tensor:
        """Take one of Adam's steps (Eq. 6), and return each ring's mean squared error before it."""
        residual = self._contraction.forward(self._cores).sub_(self._targets)
        errors = residual.flatten(1).square().mean(1)  # Eq. 5
        self._adam.step([self._contraction.backward().addcmul(self._ridges, self._cores)])
        return errors

    def after(self, steps: int) -> list[Tensor]:
        """Take so many further steps, and return the cores."""
        for _ in range(steps):
            self.step()
        return self._packing.split(self._cores)
