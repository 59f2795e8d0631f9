"""What a network needs for `ctn pretrain` to train it."""

from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from ctn_gui.core.options import Options
from ctn_gui.io.weights import Weights
from ctn_gui.learning.batches import MakeExample
from ctn_gui.learning.photographs import Photographs, Rng


class Training(Protocol):
    """One network with its examples, its loss and its optimiser."""

    # The options that only this training has. All but those that name files are stored with the
    # weights, and must stay the same when it is resumed.
    Settings: ClassVar[type[Options]]
    smallest_side: ClassVar[int]  # photographs are enlarged to at least this many pixels across
    usual_steps: ClassVar[int]  # enough for usable weights from a random start
    loss_name: ClassVar[str]

    def __init__(self, device: torch.device, settings: Any, seed: int) -> None:
        """Start at random. `settings` is an instance of `Settings`."""

    @property
    def network(self) -> nn.Module:
        """The module whose parameters are trained."""

    @property
    def optimizer_state(self) -> dict[str, Tensor]:
        """The optimiser's own tensors, which a checkpoint saves and restores in place."""

    @property
    def make_example(self) -> MakeExample:
        """The function that simulates one example, on the CPU."""

    def start_from(self, weights: Weights) -> None:
        """Replace the random start with the weights of an earlier training."""

    def batch_size(self, step: int) -> int:
        """Return the usual number of examples in the batch of this step."""

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return one loss for each example of a batch that `make_example` made for this step."""

    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """Return the mean squared error on one new example for each generator."""

    def update(self, step: int, steps: int, scale: float) -> None:
        """Apply the parameters' gradients, as step `step` of `steps`, at `scale` times the rate."""

    def weights(self) -> dict[str, Tensor]:
        """Return the tensors to write to the weights file."""
