"""Algorithm 3 of Zhang et al., lines 12 to 16: CTN, starting from meta-trained networks."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch

from ctn_gui.core.options import option
from ctn_gui.learning.training import Training
from ctn_gui.nn.layers import UpperLayers
from ctn_gui.nn.pretrained import PretrainedLayers
from ctn_gui.solvers.base import learning_rate_option, max_iterations_option, weights_option
from ctn_gui.solvers.paper.ctn import CoreTensorNetwork
from ctn_gui.solvers.paper.descent import (
    beta_option,
    first_layer_factor_option,
    network_phase_option,
    network_rate_option,
)
from ctn_gui.solvers.paper.networks import CoreNetworks
from ctn_gui.solvers.paper.stages import Stages
from ctn_gui.solvers.paper.step_basis import PlainBasis, pretrained_basis
from ctn_gui.solvers.paper.training import MetaTraining
from ctn_gui.solvers.paper.views import network_inspection
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor.packing import Packing


@dataclass(frozen=True, kw_only=True)
class TransferredNetwork(CoreTensorNetwork):
    """tCTN: runs CTN from meta-trained networks."""

    name = "tctn"
    title = "tCTN"
    summary = "CTN pretrained on other photographs, so it needs far fewer steps (Algorithm 3)."
    paper_settings: ClassVar = {**CoreTensorNetwork.paper_settings, "learned_basis": False}
    best_settings: ClassVar = {**CoreTensorNetwork.best_settings, "max_iterations": 100}
    pictures_only = True
    inspection = network_inspection(pretrained=True)
    usual_rate = 0.1
    steady_rank = 16

    max_iterations: int = max_iterations_option(150)
    network_rate: float = network_rate_option(1e-5)
    first_layer_factor: float = first_layer_factor_option(60.0)
    network_phase: float = network_phase_option(0.25)
    learning_rate: float | Literal["auto"] = learning_rate_option()
    beta1: float = beta_option(0.8, 1)
    beta2: float = beta_option(0.7, 2)
    learned_basis: bool = option(
        True, "Step along the directions that pretraining found best; the paper's tCTN does not."
    )
    weights: str = weights_option()

    def networks(
        self, problem: Problem, packing: Packing, stages: Stages, rng: torch.Generator
    ) -> CoreNetworks:
        """Return the core networks as meta-training (lines 1 to 11) has left them."""
        fresh = UpperLayers.random(packing, problem.means.mean(), rng)
        upper = self._pretrained.resized_for(packing, fresh)
        return CoreNetworks(problem, packing, self._pretrained.tensors["first"], upper)

    def narrow_rank(self, packing: Packing) -> int:
        """Return the closing bond's first rank, which leaves the pretrained cores whole."""
        head = self._pretrained.head_for(packing)
        return max(super().narrow_rank(packing), head.rank if head else 0)

    def basis(self, packing: Packing, device: torch.device) -> PlainBasis:
        """Return the directions for the bias cores' steps: those of the pretraining, if wanted."""
        if not self.learned_basis:
            return PlainBasis(packing)
        return pretrained_basis(self._pretrained, packing, device)

    @classmethod
    def trainer(cls) -> type[Training]:
        """Return the class that meta-trains this method's weights."""
        return MetaTraining

    def prepare(self) -> None:
        """Load the weights, before the clock starts."""
        PretrainedLayers.load(self.weights)

    @property
    def _pretrained(self) -> PretrainedLayers:
        """The layers in the chosen weights file."""
        return PretrainedLayers.load(self.weights)

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Run CTN, with a notice if no pretrained last layer fits this format and rank."""
        steps = super().iterate(problem, rng)
        if self._pretrained.head_for(self.packing(problem.shape)) is None:
            notice = "No last layer is pretrained for this format and rank, so it starts afresh."
            yield dataclasses.replace(next(steps), notice=notice)
        yield from steps
