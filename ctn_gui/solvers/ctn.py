"""Algorithm 2 of Zhang et al.: networks shared by all pictures emit the cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ctn_gui.core.internals import FirstLayer
from ctn_gui.core.options import option
from ctn_gui.solvers.descent import PAPER_ADAM, DescentSolver, Objective
from ctn_gui.solvers.models import Cores, to_numpy
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.core_network import (
    CORES,
    FIRST_LAYER_SHAPE,
    HIDDEN,
    INPUT_SHAPE,
    INPUTS,
    UNITS,
    DenseFirstLayer,
    RankOneFirstLayer,
    UpperLayers,
    network_input,
    random_first_layer,
)
from ctn_gui.tensor.folding import unfold
from ctn_gui.tensor.formats import Format
from ctn_gui.tensor.graphs import replayed
from ctn_gui.tensor.step_basis import PlainBasis

# Runs that start from the same weights share one array, in memory and in a project file.
_shared_starts: WeakValueDictionary[int, NDArray[np.float16]] = WeakValueDictionary()


def network_rate_option(default: float) -> Any:
    text = "Adam's step size for the core networks; Step size is that of the bias cores."
    return option(default, text, low=0, high=1, label="Network step size")


@dataclass(frozen=True, kw_only=True)
class CoreTensorNetwork(DescentSolver):
    name = "ctn"
    title = "CTN"
    summary = "Nine networks, shared by all the pictures, learn to emit the cores (Algorithm 2)."
    paper_settings: ClassVar = {**PAPER_ADAM, "network_rate": 1e-4}
    pictures_only = True
    # The first layer, with its start, its gradient and Adam's two moments.
    shared_memory = 4 * 6 * CORES * UNITS * INPUTS

    network_rate: float = network_rate_option(2e-4)

    def memory(self, shape: tuple[int, ...]) -> int:
        return super().memory(shape) + 4 * (5 * HIDDEN + 2 * CORES) * self.layout(shape).size

    def start(
        self, problem: Problem, layout: Format, rng: torch.Generator
    ) -> tuple[Tensor, UpperLayers]:
        """θ before the first step: the first layer's weights (on the CPU), and the rest."""
        return random_first_layer(self.seed), self.fresh_layers(problem, layout, rng)

    def fresh_layers(self, problem: Problem, layout: Format, rng: torch.Generator) -> UpperLayers:
        return UpperLayers.random(layout.start(problem.means.mean()[None], rng)[0], rng)

    def basis(self, layout: Format, device: torch.device) -> PlainBasis:
        return PlainBasis(layout)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        layout = self.layout(problem.shape)
        objective = Objective(problem, layout, self.smoothness)
        initial, upper = self.start(problem, layout, rng)
        inputs = network_input(unfold(problem.data), unfold(problem.weights))
        first = (RankOneFirstLayer if len(inputs) == 1 else DenseFirstLayer)(initial, inputs)
        theta = [first.parameter, *(each.requires_grad_() for each in upper.named().values())]
        basis = self.basis(layout, inputs.device)
        bias_cores = inputs.new_zeros(len(inputs), basis.size)
        groups = [(theta, self.network_rate), ([bias_cores], self.step_size(layout))]
        adam = Adam(groups, (self.beta1, self.beta2), self.schedule())

        def advance() -> tuple[Tensor, Tensor, Tensor]:
            main = upper.main_cores(first(), layout)
            cores = main.detach() + basis.to_cores(bias_cores)  # Eq. 7
            errors, gradient = objective(cores)  # Eq. 5
            through_networks = torch.autograd.grad((main * gradient).sum(), theta)
            adam.step([*through_networks, basis.to_coordinates(gradient)])  # Eq. 8
            return errors, cores, main.detach()

        view = _FirstLayerView(initial, first)

        def model(cores: Tensor, main: Tensor, row: int) -> Cores:
            parts = layout.split_one(cores[row]), layout.split_one(main[row])
            return Cores(self.format, *parts, first_layer=view.snapshot())

        step = replayed(advance, [*adam.parameters, *adam.state])
        while True:
            view.before_step()
            errors, cores, main = step()
            yield Step(errors.clone(), partial(model, cores, main))


class _FirstLayerView:
    """Builds the first layer for display, and only when someone asks."""

    def __init__(self, initial: Tensor, layer: DenseFirstLayer | RankOneFirstLayer) -> None:
        self._layer = layer
        array = initial.numpy().reshape(FIRST_LAYER_SHAPE)
        self._initial = _shared_starts.setdefault(initial.data_ptr(), array)
        self._direction = to_numpy(layer.inputs[0].sign()).reshape(INPUT_SHAPE)
        self._shift: Tensor | None = None
        self._dense: FirstLayer | None = None

    def before_step(self) -> None:
        self._dense = None
        if isinstance(self._layer, RankOneFirstLayer):
            self._shift = self._layer.parameter.detach().clone()

    def snapshot(self) -> Callable[[], FirstLayer]:
        """A dense layer is too large to copy at each check, so its pictures share the latest."""
        return self._latest_dense if self._shift is None else partial(self._rank_one, self._shift)

    def _rank_one(self, shift: Tensor) -> FirstLayer:
        return FirstLayer(self._initial, to_numpy(shift).reshape(CORES, UNITS), self._direction)

    def _latest_dense(self) -> FirstLayer:
        if self._dense is None:
            weights = self._layer.parameter.detach().cpu().view(FIRST_LAYER_SHAPE)
            change = weights - torch.from_numpy(self._initial)
            self._dense = FirstLayer(self._initial, dense_change=change.numpy())
        return self._dense
