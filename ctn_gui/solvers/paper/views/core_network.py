"""This module evaluates one core network in NumPy, from the weights that a run has kept.

`paper.record` lists those weights.
"""

from dataclasses import dataclass

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection.view import NothingToShow

LAYERS = ("first", "second", "third", "last")


@dataclass(frozen=True, eq=False)
class CoreNetwork:
    """One of a model's nine core networks, with that model's picture as its input."""

    model: Cores
    core: int

    def __post_init__(self) -> None:
        if "last" not in self.model.learned:
            reason = "This run is from an earlier version, which kept only the first layer."
            raise NothingToShow(reason, remedy="ctn")

    def layer(self, index: int) -> tuple[Floats, Floats]:
        """Return the weights (inputs × outputs) and biases of layer 1, 2 or 3, counted from 0."""
        weights, bias = (self.model.learned[LAYERS[index] + end] for end in ("", "_bias"))
        if index < 3:
            return weights[self.core], bias[self.core, 0]
        ends = np.cumsum([0, *(core.size for core in self.model.cores)])
        own = slice(ends[self.core], ends[self.core + 1])
        return weights[:, own], bias[own]

    def activations(self, silent: tuple[int, int] | None = None) -> list[Floats]:
        """Return the outputs of the four layers, of which the last is the main core.

        `silent` is a (layer, unit) pair whose output is set to 0.
        """
        learned, outputs = self.model.learned, []
        sums = learned["first_output"][self.core] + learned["first_bias"][self.core, 0]
        for index in range(3):
            outputs.append(np.where(sums > 0, sums, np.expm1(np.minimum(sums, 0))))
            if silent and silent[0] == index:
                outputs[-1][silent[1]] = 0
            weights, bias = self.layer(index + 1)
            sums = outputs[-1] @ weights + bias
        return [*outputs, sums.reshape(self.model.cores[self.core].shape)]


def as_matrix(core: Floats) -> Floats:
    """Reshape a core to a matrix with its slices side by side."""
    return core.reshape(len(core), -1)
