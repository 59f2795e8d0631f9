"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each mode's gradient covariance."""

from collections.abc import Iterable
from typing import ClassVar

import torch
from torch import Tensor, nn

from ctn_gui.core.options import Options
from ctn_gui.io.weights import Weights
from ctn_gui.tensor.devices import low_precision
from ctn_gui.tensor.graphs import StepFunction, replayed
from ctn_gui.tensor.products import along_each_mode

_MOMENTUM = 0.95
_MEMORY = 0.99
_REFRESH_STEPS = 40
_USUAL_INPUTS = 400
_WARM_UP_STEPS = 100


class SoapTraining:
    """The part of a `Training` that the supervised networks share: SOAP and its schedule."""

    Settings: ClassVar[type[Options]] = Options
    smallest_side: ClassVar = 208
    loss_name: ClassVar = "loss"
    peak_rate: ClassVar[float]
    decay: ClassVar[float]

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.network, self._device = network.to(device), device
        self._optimizer = Soap(self.network.parameters())
        self.optimizer_state = self._optimizer.state

    def start_from(self, weights: Weights) -> None:
        """Load the weights of an earlier training."""
        weights.load_into(self.network)

    def update(self, step: int, steps: int, scale: float = 1.0) -> None:
        """Clip the gradients and take one step, at a rate that rises, holds and falls to zero."""
        nn.utils.clip_grad_norm_(self.network.parameters(), 3.0)
        rate = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.8)
        self._optimizer.step(step, self.peak_rate * scale * rate, self.decay)

    def weights(self) -> dict[str, Tensor]:
        """Return the network's tensors in half precision."""
        return {name: each.half() for name, each in self.network.state_dict().items()}


class Soap:
    """The SOAP optimiser.

    A kernel is a tensor of outputs × taps × inputs; vectors get plain Adam.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        # Flat names, so that a checkpoint can hold the state as it is.
        self.state: dict[str, Tensor] = {}
        for index, parameter in enumerate(self.parameters):
            shape = _as_modes(parameter).shape
            for moment in ("mean", "square"):
                self.state[f"{index}.{moment}"] = parameter.new_zeros(shape)
            for mode, size in enumerate(shape if len(shape) > 1 else ()):
                self.state[f"{index}.gram{mode}"] = parameter.new_zeros(size, size)
                self.state[f"{index}.basis{mode}"] = torch.eye(size, device=parameter.device)
        # A CUDA graph reads its inputs from fixed places.
        self._gradients = [each.new_zeros(_as_modes(each).shape) for each in self.parameters]
        self._rate_and_shrinking = self.parameters[0].new_zeros(2)
        self._update: StepFunction | None = None

    @torch.no_grad()
    def step(self, step: int, rate: float, decay: float) -> None:
        """Apply the parameters' gradients. `step` counts from 0."""
        correction = (1 - _MEMORY ** (step + 1)) ** 0.5 / (1 - _MOMENTUM ** (step + 1))
        self._rate_and_shrinking.copy_(torch.tensor([rate * correction, 1 - rate * decay]))
        for gradient, parameter in zip(self._gradients, self.parameters, strict=True):
            assert parameter.grad is not None
            gradient.copy_(_as_modes(parameter.grad))
        if self._update is None:
            self._update = replayed(self._move, [*self.parameters, *self.state.values()])
        self._update()
        if step % 4 == 0:
            self._add_to_grams()
        if step % _REFRESH_STEPS == 0 or step in (4, 8, 20):
            self._refresh_bases()

    def _move(self) -> tuple[Tensor, ...]:
        """Take Adam's step in each parameter's bases, and return the parameters."""
        rate, shrinking = self._rate_and_shrinking.split(1)
        for index, parameter in enumerate(self.parameters):
            mean, square = self.state[f"{index}.mean"], self.state[f"{index}.square"]
            bases = self._for_each_mode(index, "basis")
            rotated = _rotate(self._gradients[index], bases)
            mean.lerp_(rotated, 1 - _MOMENTUM)
            square.mul_(_MEMORY).addcmul_(rotated, rotated, value=1 - _MEMORY)
            update = _rotate(mean / square.sqrt().add_(1e-12), [basis.T for basis in bases])
            weights = _as_modes(parameter)
            if bases:
                weights.mul_(shrinking)
            # A unit with more inputs needs a smaller step on each.
            size = min(1, (_USUAL_INPUTS / weights[0].numel()) ** 0.5)
            weights.addcmul_(update, rate, value=-size)
        return tuple(self.parameters)

    def _add_to_grams(self) -> None:
        """Add the latest gradients' Gram matrix along each mode to its running sum."""
        for index, gradient in enumerate(self._gradients):
            for mode, gram in enumerate(self._for_each_mode(index, "gram")):
                unfolded = gradient.movedim(mode, 0).flatten(1)
                gram.addmm_(unfolded, unfolded.T, beta=0.96)

    def _refresh_bases(self) -> None:
        """Set each basis to its Gram matrix's eigenvectors, and carry the momentum over."""
        for index in range(len(self.parameters)):
            mean, bases = self.state[f"{index}.mean"], self._for_each_mode(index, "basis")
            plain_mean = _rotate(mean, [basis.T for basis in bases])
            for gram, basis in zip(self._for_each_mode(index, "gram"), bases, strict=True):
                basis.copy_(torch.linalg.eigh(gram.cpu().double()).eigenvectors.float())
            mean.copy_(_rotate(plain_mean, bases))

    def _for_each_mode(self, index: int, name: str) -> list[Tensor]:
        """Return one parameter's Gram matrices or bases. A vector has none."""
        order = self._gradients[index].ndim
        return [self.state[f"{index}.{name}{mode}"] for mode in range(order if order > 1 else 0)]


def _as_modes(tensor: Tensor) -> Tensor:
    """View a channels-last kernel as outputs × taps × inputs. Other tensors stay as they are."""
    if tensor.ndim < 4:
        return tensor
    return tensor.permute(0, 2, 3, 1).view(len(tensor), -1, tensor.shape[1])


def _rotate(tensor: Tensor, bases: list[Tensor]) -> Tensor:
    """Multiply each mode of a tensor by its basis. Without bases, it stays as it is."""
    if not bases:
        return tensor
    with low_precision(tensor.device):
        return along_each_mode(tensor, [[basis] for basis in bases]).float()
