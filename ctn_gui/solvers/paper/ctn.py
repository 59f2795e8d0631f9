"""Algorithm 2 of Zhang et al.: networks shared by all pictures emit the cores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from ctn_gui.solvers.base import learning_rate_option
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.paper.descent import (
    PAPER_ADAM,
    DescentSolver,
    first_layer_factor_option,
    network_rate_option,
)
from ctn_gui.solvers.paper.networks import CoreNetworks
from ctn_gui.solvers.paper.record import Recorder
from ctn_gui.solvers.paper.step_basis import PlainBasis
from ctn_gui.solvers.paper.views import network_inspection
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.graphs import repeated
from ctn_gui.tensor.packing import Packing

# Main and bias cores are added, so the picture goes to whichever takes the larger steps.
_BIAS_RATE, _NETWORK_RATE = 3e-4, 6e-3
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
    paper_settings: ClassVar = {**PAPER_ADAM, "network_rate": 1e-4, "first_layer_factor": 1.0}
    inspection = network_inspection(pretrained=False)
    shared_memory = CoreNetworks.FIRST_LAYER_BYTES

    learning_rate: float | Literal["auto"] = learning_rate_option(_BIAS_RATE)
    network_rate: float = network_rate_option(_NETWORK_RATE)
    first_layer_factor: float = first_layer_factor_option(0.1)

    def reason_against_batching(self, tiles: int) -> str | None:
        """Say so if the networks could not hold that many tiles at once."""
        if self._is_overloaded(tiles * self.shifts) and not self._is_overloaded(self.shifts):
            return f"{_LIMIT}, so each tile had networks of its own."
        return None

    def _is_overloaded(self, tensors: int) -> bool:
        """Tell whether so many tensors are too many for the networks at the default rates."""
        usual = (self.learning_rate, self.network_rate) == (_BIAS_RATE, _NETWORK_RATE)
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
        networks = self.networks(problem, packing, rng)  # θ
        basis = self.basis(packing, problem.data.device)
        bias = problem.data.new_zeros(len(problem.data), basis.size)  # B
        loss = Objective(problem, packing, self.smoothness)
        adam = self.optimiser(
            packing, bias, *networks.groups(self.network_rate, self.first_layer_factor)
        )

        def step() -> tuple[Tensor, ...]:
            """Take one step. Return the errors, the cores, the main cores, θ and its gradient."""
            main, theta = networks()  # f(θ, T), and a copy of θ to look at
            cores = main.detach() + basis.to_cores(bias)  # Eq. 7
            errors, gradient = loss(cores)  # Eq. 5
            of_theta = networks.backpropagate(main, gradient)
            adam.step([basis.to_coordinates(gradient), *of_theta])  # Eq. 8
            return errors, cores, main.detach(), theta, networks.flatten(of_theta)

        record = Recorder(networks, packing)
        for errors, *state in repeated(step, adam):
            yield Step(errors.clone(), record.models(*state))

    def networks(self, problem: Problem, packing: Packing, rng: torch.Generator) -> CoreNetworks:
        """Return the core networks at their random start."""
        return CoreNetworks.random(problem, packing, self.seed, rng)

    def basis(self, packing: Packing, device: torch.device) -> PlainBasis:
        """Return the directions in which Adam moves the bias cores."""
        return PlainBasis(packing)

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        return super().memory(shape) + CoreNetworks.BYTES_PER_CORE_ENTRY * self.packing(shape).size
