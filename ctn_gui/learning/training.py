"""What a network needs for `ctn pretrain` to train it."""

from collections.abc import Mapping
from typing import ClassVar, Protocol

import torch
from torch import Tensor, nn

from ctn_gui.core.options import Value
from ctn_gui.learning.batches import MakeExample
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.storage.weights import Weights


class Training(Protocol):
    """One network with its loss and optimiser."""

    smallest_side: ClassVar[int]  # of a photograph
    usual_steps: ClassVar[int]
    loss_name: ClassVar[str]

    def __init__(self, device: torch.device, settings: Mapping[str, Value]) -> None: ...

    @property
    def network(self) -> nn.Module: ...

    @property
    def optimizer_state(self) -> dict[str, Tensor]: ...

    @property
    def make_example(self) -> MakeExample: ...

    def start_from(self, weights: Weights) -> None: ...

    def batch_size(self, step: int) -> int: ...

    def losses(self, batch: list[Tensor], step: int) -> Tensor:
        """Return one loss for each example of a batch that `make_example` made for this step."""

    def validation_errors(self, photos: Photographs, rngs: list[Rng]) -> Tensor:
        """A mean squared error for each generator's crop."""

    def update(self, step: int, steps: int, scale: float) -> None: ...

    def weights(self) -> dict[str, Tensor]: ...
