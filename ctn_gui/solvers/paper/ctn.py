"""Algorithm 2 of Zhang et al.: networks shared by all pictures emit the cores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.paper.descent import PAPER_ADAM, DescentSolver, network_rate_option
from ctn_gui.solvers.paper.networks import CoreNetworks
from ctn_gui.solvers.paper.step_basis import PlainBasis
from ctn_gui.solvers.paper.views import network_inspection
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.graphs import repeated
from ctn_gui.tensor.packing import Packing


@dataclass(frozen=True, kw_only=True)
class CoreTensorNetwork(DescentSolver):
    name = "ctn"
    title = "CTN"
    summary = "Nine networks, shared by all the pictures, learn to emit the cores (Algorithm 2)."
    paper_settings: ClassVar = {**PAPER_ADAM, "network_rate": 1e-4}
    pictures_only = True
    inspection = network_inspection(pretrained=False)
    shared_memory = CoreNetworks.SHARED_BYTES

    network_rate: float = network_rate_option(2e-4)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        packing = self.packing(problem.shape)
        networks = self.networks(problem, packing, rng)  # θ
        basis = self.basis(packing, problem.data.device)
        bias = problem.data.new_zeros(len(problem.data), basis.size)  # B
        loss = Objective(problem, packing, self.smoothness)
        adam = self.optimiser(packing, bias, (networks.theta, self.network_rate))

        def step() -> tuple[Tensor, ...]:
            main, seen = networks(), networks.first.snapshot()  # f(θ, T)
            cores = main.detach() + basis.to_cores(bias)  # Eq. 7
            errors, gradient = loss(cores)  # Eq. 5
            adam.step([basis.to_coordinates(gradient), *networks.gradient(main, gradient)])  # Eq. 8
            return errors, cores, main.detach(), seen

        for errors, cores, main, seen in repeated(step, adam):
            yield Step(errors.clone(), partial(networks.model, cores, main, seen))

    def networks(self, problem: Problem, packing: Packing, rng: torch.Generator) -> CoreNetworks:
        return CoreNetworks.random(problem, packing, self.seed, rng)

    def basis(self, packing: Packing, device: torch.device) -> PlainBasis:
        """The directions in which Adam moves the bias cores."""
        return PlainBasis(packing)

    def memory(self, shape: tuple[int, ...]) -> int:
        return super().memory(shape) + CoreNetworks.BYTES_A_NUMBER * self.packing(shape).size
