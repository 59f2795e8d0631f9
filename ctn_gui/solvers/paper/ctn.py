"""Algorithm 2 of Zhang et al.: networks shared by all pictures emit the cores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.core.options import AUTO
from ctn_gui.solvers.base import learning_rate_option
from ctn_gui.solvers.paper.descent import (
    PAPER_ADAM,
    DescentSolver,
    first_layer_factor_option,
    network_phase_option,
    network_rate_option,
)
from ctn_gui.solvers.paper.networks import CoreNetworks, LayerRates
from ctn_gui.solvers.paper.record import Recorder
from ctn_gui.solvers.paper.stages import Loss, Stages
from ctn_gui.solvers.paper.step_basis import PlainBasis
from ctn_gui.solvers.paper.views import network_inspection
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.graphs import in_turn
from ctn_gui.tensor.packing import Packing

# Main and bias cores are added, so the picture goes to whichever takes the larger steps.
_BIAS_RATE, _NETWORK_RATE = 3e-4, 6e-3
# On one picture, quick hidden layers learn to shrink their outputs. That shortens the last layer's
# steps on the cores, and the fit stalls. Several pictures need them quick, to be told apart.
_ONE_PICTURE_RATES = LayerRates(first=5e-4, hidden=6e-6, last=0.04)
BY_BIAS: dict[str, Any] = {"learning_rate": "auto", "network_rate": 2e-4, "first_layer_factor": 1.0}
# All pictures pass through 16 units, and many more than this come out blurred.
MOST_LEARNED = 12
_LIMIT = f"The networks cannot hold more than about {MOST_LEARNED} pictures or tiles"


@dataclass(frozen=True, kw_only=True)
class CoreTensorNetwork(DescentSolver):
    """CTN: trains a network for each core, and bias cores for each picture."""

    name = "ctn"
    title = "CTN"
    summary = (
        "One network for each core, shared by all the pictures, learns to emit it (Algorithm 2)."
    )
    paper_settings: ClassVar = {
        **PAPER_ADAM,
        "network_rate": 1e-4,
        "first_layer_factor": 1.0,
        "network_phase": 1.0,
    }
    inspection = network_inspection(pretrained=False)
    shared_memory = CoreNetworks.FIRST_LAYER_BYTES

    learning_rate: float | Literal["auto"] = learning_rate_option(_BIAS_RATE)
    network_rate: float | Literal["auto"] = network_rate_option(AUTO)
    first_layer_factor: float = first_layer_factor_option(0.1)
    network_phase: float = network_phase_option(1.0)

    def reason_against_batching(self, tiles: int) -> str | None:
        """Say so if the tiles come out better with networks of their own."""
        if tiles > 1 and self.shifts == 1 and self.network_rate == AUTO:
            return "Networks fit one tile best, so each tile had networks of its own."
        if self._is_overloaded(tiles * self.shifts) and not self._is_overloaded(self.shifts):
            return f"{_LIMIT}, so each tile had networks of its own."
        return None

    def _is_overloaded(self, tensors: int) -> bool:
        """Tell whether so many tensors are too many for the networks at the default rates."""
        usual = self.learning_rate == _BIAS_RATE and self.network_rate in (AUTO, _NETWORK_RATE)
        return usual and tensors > MOST_LEARNED

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Run Algorithm 2. In too large a batch, the bias cores take the large steps."""
        if self._is_overloaded(len(problem.data)):
            steps = replace(self, **BY_BIAS)._descend(problem, rng)
            yield replace(next(steps), notice=f"{_LIMIT}, so the bias cores took the large steps.")
            yield from steps
        else:
            yield from self._descend(problem, rng)

    def _descend(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Take Adam's steps on θ and the bias cores for ever, and yield the state before each."""
        packing = self.packing(problem.shape)
        stages = self.stages(problem, packing)
        networks = self.networks(problem, packing, stages, rng)  # θ
        stages.clear_unused(networks.upper.last, networks.upper.last_bias)
        basis = self.basis(packing, problem.data.device)
        bias = problem.data.new_zeros(len(problem.data), basis.size)  # B
        main = problem.data.new_zeros(len(problem.data), packing.size)
        bias_adam = self.optimiser([([bias], self.step_size(packing))], self.step_limit)
        theta_steps = round(self.network_phase * self.step_limit)
        groups = networks.groups(self._layer_rates(problem, packing), self.first_layer_factor)
        theta_adam = self.optimiser(groups, theta_steps)

        def move_bias(loss: Loss) -> tuple[Tensor, Tensor, Tensor]:
            """Update B. Return the errors, the cores and the gradient on them, from before that."""
            cores = main + basis.to_cores(bias)  # Eq. 7
            errors, gradient = loss(cores)  # Eq. 5
            bias_adam.step([basis.to_coordinates(gradient)])  # Eq. 8
            return errors, cores, gradient

        def bias_step(loss: Loss) -> tuple[Tensor, ...]:
            """Take one step on B alone. Return the errors and the cores."""
            return move_bias(loss)[:2]

        def full_step(loss: Loss) -> tuple[Tensor, ...]:
            """Take one step on B and θ. Return the errors, the cores, θ and its gradient."""
            emitted, theta = networks()  # f(θ, T), and a copy of θ to look at
            main.copy_(emitted.detach())
            errors, cores, gradient = move_bias(loss)
            of_theta = networks.backpropagate(emitted, gradient)
            theta_adam.step(of_theta)  # Eq. 8
            return errors, cores, theta, networks.flatten(of_theta)

        record = Recorder(networks, packing)
        state = [bias, main, *networks.theta, *bias_adam.state, *theta_adam.state]
        learning = chain(repeat(True, theta_steps + 1), repeat(self.network_phase == 1))
        latest: list[Tensor] = []  # θ and its gradient, from the last step that trained it
        for loss, count in stages:
            full, light = partial(full_step, loss), partial(bias_step, loss)
            steps = (full if learns else light for learns in islice(learning, count))
            for errors, cores, *of_networks in in_turn(steps, state):
                latest = of_networks or latest
                models = record.models(cores, main, *latest)
                yield Step(errors.clone(), models, network_parameters=networks.size)

    def _layer_rates(self, problem: Problem, packing: Packing) -> LayerRates:
        """Return the layers' step sizes, before `first_layer_factor`."""
        if self.network_rate == AUTO and problem.layout.is_folded and len(problem.data) == 1:
            return _ONE_PICTURE_RATES._replace(last=self.steadied(_ONE_PICTURE_RATES.last, packing))
        rate = _NETWORK_RATE if self.network_rate == "auto" else self.network_rate
        return LayerRates(rate, rate, rate)

    def networks(
        self, problem: Problem, packing: Packing, stages: Stages, rng: torch.Generator
    ) -> CoreNetworks:
        """Return the core networks at their random start."""
        return CoreNetworks.random(problem, packing, stages.start_levels.mean(), self.seed, rng)

    def basis(self, packing: Packing, device: torch.device) -> PlainBasis:
        """Return the directions in which Adam moves the bias cores."""
        return PlainBasis(packing)

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        return super().memory(shape) + CoreNetworks.BYTES_PER_CORE_ENTRY * self.packing(shape).size
