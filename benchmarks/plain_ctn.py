"""Algorithm 2 transcribed plainly: nine `nn.Sequential`s and torch's default Adam.

The yardstick for CTN's speed, and the tests' reference for its losses.
"""

from collections.abc import Iterator

import torch
from torch import nn

from ctn_gui.core.cores import contract_ring
from ctn_gui.solvers.paper.ctn import CoreTensorNetwork
from ctn_gui.solvers.paper.networks import (
    CORES,
    HIDDEN,
    INPUTS,
    UNITS,
    fresh_layers,
    network_input,
    random_first_layer,
)
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.folding import unfold


def plain_losses(solver: CoreTensorNetwork, problem: Problem) -> Iterator[torch.Tensor]:
    """Each picture's mean squared error at each step, from the start that `solver` makes."""
    packing = solver.packing(problem.shape)
    first = random_first_layer(solver.seed)
    upper = fresh_layers(problem, packing, torch.Generator().manual_seed(solver.seed))
    lasts = upper.last.split(packing.core_sizes, dim=1)
    last_biases = upper.last_bias.split(packing.core_sizes)
    networks = nn.ModuleList(
        nn.Sequential(
            _linear(first.view(CORES, UNITS, INPUTS)[k].T, upper.first_bias[k]),
            nn.ELU(),
            _linear(upper.second[k].view(UNITS, HIDDEN), upper.second_bias[k]),
            nn.ELU(),
            _linear(upper.third[k], upper.third_bias[k]),
            nn.ELU(),
            _linear(lasts[k], last_biases[k]),
        )
        for k in range(CORES)
    )
    inputs = network_input(unfold(problem.data), unfold(problem.weights))
    biases = [torch.zeros(len(inputs), *shape, requires_grad=True) for shape in packing.core_shapes]
    first_weights = [net[0].weight for net in networks]
    final_biases = [net[-1].bias for net in networks]
    others = [p for n, p in networks.named_parameters() if not n.endswith((".0.weight", ".6.bias"))]
    optimizer = torch.optim.Adam(
        [
            {"params": first_weights, "lr": solver.network_rate * solver.first_layer_factor},
            {"params": others, "lr": solver.network_rate},
            {"params": final_biases, "lr": solver.network_rate * min(1, solver.first_layer_factor)},
            {"params": biases},
        ],
        lr=solver.step_size(packing),
        betas=(solver.beta1, solver.beta2),
    )
    while True:
        optimizer.zero_grad()
        cores = [
            net(inputs).view_as(bias) + bias for net, bias in zip(networks, biases, strict=True)
        ]
        squares = (
            (problem.weights * (problem.data - contract_ring(cores))).square().flatten(1).sum(1)
        )
        (squares.sum() / 2).backward()
        optimizer.step()
        yield squares.detach() / problem.counts


def _linear(weight: torch.Tensor, bias: torch.Tensor) -> nn.Linear:
    layer = nn.Linear(*weight.shape)
    layer.load_state_dict({"weight": weight.T.float(), "bias": bias.flatten()})
    return layer
