"""Torch's fused Adam kernel, with the whole schedule on the device so that a graph can replay it.

`torch.optim.Adam` would also cost two seconds of imports at its first use.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """The Adam optimiser, for gradients that the caller computes."""

    def __init__(
        self,
        groups: Sequence[tuple[Sequence[Tensor], float]],
        betas: tuple[float, float],
        schedule: Tensor | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        """Take `groups` of parameters, each with a step size that `schedule[step]` multiplies.

        The `weight_decay` is AdamW's: each step shrinks the parameters by it times the step size.
        """
        self._groups = [list(parameters) for parameters, _ in groups]
        self.parameters = [parameter for group in self._groups for parameter in group]
        device = self.parameters[0].device
        self._betas, self._weight_decay = betas, weight_decay
        rates = torch.tensor([rate for _, rate in groups])
        self._rates = torch.outer(torch.ones(1) if schedule is None else schedule, rates).to(device)
        self._clock = torch.zeros(1, dtype=torch.long, device=device)
        self._means = [[torch.zeros_like(each) for each in group] for group in self._groups]
        self._squares = [[torch.zeros_like(each) for each in group] for group in self._groups]
        self._counts = [[each.new_zeros(()) for each in group] for group in self._groups]

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes, apart from the parameters."""
        kinds = (self._means, self._squares, self._counts)
        return [self._clock, *(each for kind in kinds for group in kind for each in group)]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], scale: float = 1.0) -> None:
        """Update the parameters, given their gradients in the same order."""
        rates = self._rates.index_select(0, self._clock)[0] * scale
        self._clock.add_(1).clamp_(max=len(self._rates) - 1)
        remaining = iter(gradients)
        for index, group in enumerate(self._groups):
            adam(
                group,
                [_laid_out_like(parameter, next(remaining)) for parameter in group],
                self._means[index],
                self._squares[index],
                [],
                self._counts[index],
                fused=True,
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=rates[index],
                weight_decay=self._weight_decay,
                decoupled_weight_decay=bool(self._weight_decay),
                eps=1e-8,
                maximize=False,
            )


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    """Return a gradient with its parameter's strides.

    The fused kernel pairs numbers by their place in memory, and only a GPU checks that they match.
    """
    if gradient.stride() == parameter.stride():
        return gradient
    return torch.empty_like(parameter).copy_(gradient)
