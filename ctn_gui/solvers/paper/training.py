"""Meta-training of the core networks (Zhang et al., Algorithm 3, lines 1 to 11).

The outer update takes the form of Reptile (Nichol et al. 2018): the main cores move towards the
cores that γ steps on the bias cores reach. With γ = 0 it is Eq. 9.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctn_gui.core.damage import masks
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry import folding
from ctn_gui.core.options import Options, option
from ctn_gui.io.weights import Weights
from ctn_gui.learning.batches import stacked
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.nn.inputs import thumbnails
from ctn_gui.nn.pretrained import MAX_RANK, PretrainedLayers, covariance_key
from ctn_gui.solvers.layouts import Folded
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.paper.descent import rise_and_decay
from ctn_gui.solvers.paper.step_basis import covariance_of, pretrained_basis
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.adam import Adam
from ctn_gui.tensor.packing import Packing

_BATCH = 4
_INNER_RATE = 3e-2
_INNER_BETAS = (0.6, 0.8)
_COVARIANCE_RATE = 0.02
_FIRST_RATE, _HIDDEN_RATE, _LAST_BIAS_RATE = 5e-5, 6e-4, 8e-3
_MAIN_HEAD_SHARE = 0.8


@dataclass(frozen=True, kw_only=True)
class MetaTrainingSettings(Options):
    """The options of `ctn pretrain` that only tCTN has."""

    gamma: int = option(
        20,
        "For tCTN: steps on the bias cores before each update of the networks.",
        low=0,
        high=1000,
        label="γ",
        advanced=False,
    )
    rank: int = option(
        8, "For tCTN: the rank that the weights suit best.", low=1, high=MAX_RANK, advanced=False
    )


class MetaTraining:
    """tCTN's pretraining, as a `Training`. It is a faster `nn.meta_train` with several heads."""

    Settings: ClassVar[type[Options]] = MetaTrainingSettings
    smallest_side: ClassVar = folding.SIDE
    usual_steps: ClassVar = 1200
    loss_name: ClassVar = "meta-loss"

    def __init__(self, device: torch.device, settings: MetaTrainingSettings, seed: int) -> None:
        self._device, self._gamma, rank = device, settings.gamma, settings.rank
        start = PretrainedLayers.random(rank, seed).tensors
        self.network = nn.ParameterDict({name: each.float() for name, each in start.items()})
        self.network.to(device)
        self._layers = PretrainedLayers(self.network, rank)
        self.make_example = partial(_example, len(self._layers.heads))
        self._covariances = [covariance_key(head) for head in self._layers.heads]
        trained = (name for name in self.network if name not in self._covariances)
        groups = [([self.network[name]], _outer_rate(name)) for name in trained]
        self._adam = Adam(groups, (0.9, 0.99))
        self.optimizer_state = {str(index): each for index, each in enumerate(self._adam.state)}

    def start_from(self, weights: Weights) -> None:
        """Load earlier weights, which must have the same rank."""
        if (rank := weights.details.get("rank")) != self._layers.heads[0].rank:
            raise InputError(f"These weights were trained at rank {rank}; go on at that rank.")
        weights.load_into(self.network)

    def batch_size(self, step: int) -> int:
        """Return the number of pictures in every batch."""
        return _BATCH

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return each example's Eq. 5 after the γ steps. Its gradient is that of Reptile."""
        data, observed, head_indices = (each.to(self._device) for each in batch)
        first = F.linear(thumbnails(data, observed, folded=True), self.network["first"])
        heads = [self._layers.heads[index] for index in head_indices.tolist()]
        losses = []
        for head in dict.fromkeys(heads):
            rows = [row for row, each in enumerate(heads) if each == head]
            problem = Problem(data=data[rows], observed=observed[rows], layout=Folded())
            cores = self._layers.upper(head).main_cores(first[rows], head)
            losses.append(self._meta_loss(cores, problem, head))
        return torch.cat(losses)

    @torch.no_grad()
    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """Return the error after the γ steps, on one new example for each generator."""
        return self.losses(stacked([self.make_example(photos, 0, rng) for rng in rngs]), 0)

    def _meta_loss(self, main: Tensor, problem: Problem, packing: Packing) -> Tensor:
        """Take γ steps on bias cores, and return the loss there, with Reptile's gradient."""
        objective = Objective(problem, packing)
        errors, gradient = objective(main.detach())
        pull, met = gradient / problem.counts[:, None], [gradient]
        if self._gamma:
            basis = pretrained_basis(self._layers, packing, self._device)
            bias = main.new_zeros(len(main), basis.size)
            adam = Adam(
                [([bias], _INNER_RATE)], _INNER_BETAS, rise_and_decay(self._gamma, rise_share=0.05)
            )
            for _ in range(self._gamma):
                adam.step([basis.to_coordinates(gradient)])
                pull = -basis.to_cores(bias)
                errors, gradient = objective(main.detach() - pull)
                met.append(gradient)
        # As a gradient, the covariance is summed over all processes like everything else.
        covariance = covariance_of(torch.cat(met), packing) / len(main)
        stored = self.network[covariance_key(packing)]
        linear = (main * pull).sum(1) + (stored * covariance).sum()
        return errors[0] + (linear - linear.detach())

    @torch.no_grad()
    def update(self, step: int, steps: int, scale: float = 1.0) -> None:
        """Apply Adam to θ, and move the stored covariances towards this batch's."""
        gradients = [each.grad for each in self._adam.parameters if each.grad is not None]
        self._adam.step(gradients, scale=scale * min(1, 2 * (1 - step / steps)))
        for name in self._covariances:
            self.network[name].lerp_(self.network[name].grad, _COVARIANCE_RATE)

    def weights(self) -> dict[str, Tensor]:
        """Return the tensors to store, with the first layer in half precision."""
        return {**self.network, "first": self.network["first"].half()}


def _outer_rate(name: str) -> float:
    """Return Adam's step size for the layer of this name."""
    if name == "first":
        return _FIRST_RATE
    return _LAST_BIAS_RATE if name.startswith("last_bias") else _HIDDEN_RATE


def _example(heads: int, photos: Photographs, step: int, rng: Rng) -> tuple[np.ndarray, ...]:
    """Return a folded, damaged picture, its observed places, and which of the heads it trains."""
    picture = photos.crop(folding.SIDE, rng, smallest_scales=3)
    observed = np.ones(picture.shape, bool)
    if rng.random() < 0.8:
        pattern = "channels" if rng.random() < 0.5 else "pixels"
        observed &= ~masks.generate(pattern, picture.shape, rng.uniform(0.5, 0.92), rng)
    else:
        noise = rng.uniform(0, 0.2) * rng.standard_normal(picture.shape, np.float32)
        picture = (picture + noise).clip(0, 1)
    head = 0 if rng.random() < _MAIN_HEAD_SHARE else 1 + rng.integers(heads - 1)
    return folding.fold(picture * observed), folding.fold(observed), np.array(head)
