"""What a solver gets and what it yields."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from ctn_gui.core.internals import Internals
from ctn_gui.core.pixels import Floats


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Observed entries kept out of training, to measure overfitting. All are B × K."""

    places: Tensor  # into the flattened tensor
    values: Tensor
    weights: Tensor  # 1 / count, or 0 for padding; NaN in a row without any

    def error(self, estimate: Tensor, rows: slice = slice(None)) -> Tensor:
        difference = estimate.flatten(1).gather(1, self.places[rows]) - self.values[rows]
        return (difference.square() * self.weights[rows]).sum(1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """A batch of B damaged tensors of one shape, with values of about 0..1. Never the truth."""

    data: Tensor  # B × I₁ × … × I_N, float32; 0 where not observed
    observed: Tensor | None = None  # the paper's W: bool, broadcastable to `data`; None if all are
    held_out: HeldOut | None = None
    folded: bool = False  # pictures in the folding of `core.folding`
    noise: Floats | None = None  # one picture's noise in the bands of `core.noise_level`

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[1:])

    @cached_property
    def weights(self) -> Tensor:
        """W as floats, in the shape of `data`."""
        if self.observed is None:
            return torch.ones_like(self.data)
        return self.observed.expand_as(self.data).to(self.data.dtype).contiguous()

    @cached_property
    def counts(self) -> Tensor:
        """How many entries of each tensor are observed, but at least 1: B."""
        if self.observed is None:
            return self.data.new_full((len(self.data),), self.data[0].numel())
        return self.weights.flatten(1).sum(1).clamp(min=1)

    @property
    def means(self) -> Tensor:
        return self.data.flatten(1).sum(1) / self.counts

    def residual(self, estimate: Tensor) -> Tensor:
        """W ∗ (X − T)."""
        difference = estimate - self.data
        return difference if self.observed is None else difference.mul_(self.weights)

    def errors(self, estimate: Tensor) -> Tensor:
        """2 × B mean squared errors: on observed entries (Eq. 5), then held-out ones or NaN."""
        return self.errors_in_place(estimate.clone(), slice(None))

    def errors_in_place(self, estimate: Tensor, rows: slice) -> Tensor:
        """`errors` for some rows of the batch, turning `estimate` into its residual on the way."""
        held_out = self.held_out.error(estimate, rows) if self.held_out else None
        estimate.sub_(self.data[rows])
        if self.observed is not None:
            estimate.mul_(self.weights[rows])
        flat = estimate.flatten(1)
        squares = flat[0].dot(flat[0]) if len(flat) == 1 else torch.linalg.vecdot(flat, flat)
        loss = squares / self.counts[rows]
        return torch.stack(
            [loss, torch.full_like(loss, torch.nan) if held_out is None else held_out]
        )


class Model(Protocol):
    """One tensor's decomposition. It stays valid, and unchanged, while the solver goes on."""

    @property
    def rank(self) -> int | None: ...

    @property
    def parameters(self) -> int | None: ...

    def reconstruct(self) -> Tensor:
        """I₁ × … × I_N."""

    def internals(self) -> Internals | None: ...


@dataclass(frozen=True, eq=False)
class Step:
    """A solver's state. The first step with `errors` is the start: step 0.

    A step without `errors` is not counted. It only reports progress and lets the user stop.
    """

    errors: Tensor | None  # as `Problem.errors`; the engine keeps it, so never reuse the tensor
    # Builds the model of one row of the batch. Valid until the solver is resumed.
    model: Callable[[int], Model] | None
    progress: float | None = None  # 0 to 1; by default the share of the step limit
    phase: str = ""
    notice: str = ""  # a sentence to show with the result
    partial: bool = False  # part of the picture has not been reached yet
    held_out: float | None = None  # of the model, from a solver that chooses it by itself
