"""What a solver gets and what it yields."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.noise_level import Noise
from ctn_gui.core.data.data import PICTURE_AXES
from ctn_gui.core.data.pixels import Floats, Missing, Pixels
from ctn_gui.core.options import Value
from ctn_gui.core.records import Stretch
from ctn_gui.core.texture_sources import TextureOrigins, TextureSources
from ctn_gui.solvers.layouts import Layout, Whole
from ctn_gui.tensor.work import T, Work


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Observed entries that are kept out of training, to measure overfitting. All are B × K."""

    places: Tensor  # into the flattened tensor
    values: Tensor
    weights: Tensor  # 1 / count, or 0 for padding; NaN in a row without any

    def error(self, estimate: Tensor, rows: slice = slice(None)) -> Tensor:
        """Return the mean squared error at the held-out places, for some `rows` of the batch."""
        difference = estimate.flatten(1).gather(1, self.places[rows]) - self.values[rows]
        return (difference.square() * self.weights[rows]).sum(1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """What a solver gets: B damaged tensors of one shape, with values of about 0..1.

    It never holds the truth, and a solver must not change it.

    Examples
    --------
    >>> problem = Problem(data=torch.ones(2, 3, 4))
    >>> problem.errors(torch.zeros(2, 3, 4))[0]
    tensor([1., 1.])
    """

    data: Tensor  # B × I₁ × … × I_N, float32; 0 where not observed
    observed: Tensor | None = None  # the paper's W: bool, broadcastable to `data`; None if all are
    held_out: HeldOut | None = None
    layout: Layout = field(default_factory=Whole)
    axes: tuple[str, ...] = PICTURE_AXES  # of each of `layout.to_arrays(data)`
    noise: Noise | None = None  # None if there is none to remove, and in a batch of tiles
    # If the tensors are pictures to restore, the deviation of each one's noise, which may be 0.
    picture_noise: tuple[float, ...] | None = None
    span: float = 1.0  # what a difference of 1 is in the first tensor's own units
    # In a joint layout, each picture's own problem. `data` is then an empty B × 0.
    members: tuple["Problem", ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one tensor, I₁ × … × I_N."""
        return tuple(self.data.shape[1:])

    @cached_property
    def weights(self) -> Tensor:
        """The mask W as floats, in the shape of `data`."""
        if self.observed is None:
            return torch.ones_like(self.data)
        return self.observed.expand_as(self.data).to(self.data.dtype).contiguous()

    @cached_property
    def counts(self) -> Tensor:
        """How many entries of each tensor are observed, but at least 1. Its shape is B."""
        if self.observed is None:
            return self.data.new_full((len(self.data),), self.data[0].numel())
        return self.weights.flatten(1).sum(1).clamp(min=1)

    @property
    def means(self) -> Tensor:
        """The mean of each tensor's observed values. Its shape is B."""
        return self.data.flatten(1).sum(1) / self.counts

    def whole(self) -> "Problem":
        """Return the problem with its held-out entries observed again."""
        if self.held_out is None or self.observed is None:
            return self
        places, shape = self.held_out.places, self.data.shape
        data = self.data.flatten(1).scatter(1, places, self.held_out.values)
        observed = self.observed.expand(shape).flatten(1).scatter(1, places, True)
        return replace(self, data=data.view(shape), observed=observed.view(shape), held_out=None)

    def unreached(self) -> Tensor:
        """Return the start of an `Estimate`: the first tensor, with NaN where work remains."""
        if self.observed is None or self.noise is not None:
            return torch.full_like(self.data[0], torch.nan)
        return torch.where(self.observed[0], self.data[0], torch.nan)

    def residual(self, estimate: Tensor) -> Tensor:
        """Return W ∗ (estimate − data), which is 0 at the unobserved places."""
        difference = estimate - self.data
        return difference if self.observed is None else difference.mul_(self.weights)

    def errors(self, estimate: Tensor) -> Tensor:
        """Return 2 × B mean squared errors: on the observed entries (Eq. 5), then on held-out ones.

        The second row is NaN if none are held out.
        """
        return self.errors_in_place(estimate.clone(), slice(None))

    def errors_in_place(self, estimate: Tensor, rows: slice) -> Tensor:
        """Return `errors` for some rows of the batch. `estimate` becomes its residual."""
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


@dataclass(frozen=True, eq=False)
class Estimate:
    """A restored tensor that no single set of cores describes. NaN marks what is not reached yet.

    Its solver may go on improving `values` in place, so it must hold nothing out via the engine.

    Examples
    --------
    >>> Estimate(torch.zeros(3, 4)).reconstruct().shape
    torch.Size([3, 4])
    """

    values: Tensor
    rank: int | None = None
    sample: Callable[[], Cores | None] = lambda: None  # the cores of some part, to look at
    parameters: int | None = None  # numbers in all the rings that were blended into it

    def reconstruct(self) -> Tensor:
        """Return the restored tensor, as `Cores.reconstruct` does."""
        return self.values


Model = Cores | Estimate


@dataclass(frozen=True, eq=False)
class Step:
    """One state that a solver yields. The first step with `errors` is the start: step 0.

    A step without `errors` is not counted. It only reports progress and lets the user stop.

    Examples
    --------
    Inside a solver's `iterate`, for a batch of packed cores::

        yield Step(errors, partial(packing.cores, cores.clone()))
    """

    errors: Tensor | None  # as `Problem.errors`; the engine keeps it, so never reuse the tensor
    # Builds the model of one row of the batch. Valid until the solver is resumed.
    model: Callable[[int], Model] | None
    progress: float | None = None  # 0 to 1; by default the share of the step limit
    phase: str = ""
    notice: str = ""  # a sentence to show with the result
    partial: bool = False  # part of the picture has not been reached yet
    held_out: float | None = None  # of the model, from a solver that chooses it by itself
    blend: Mapping[str, float] = field(default_factory=dict)  # methods' shares in the model
    # Once a solver's search has ended: the options with which it does the same without one.
    settled: Mapping[str, Value] = field(default_factory=dict)
    stretch: Stretch | None = None  # the candidate that `errors` belong to, if there are several
    network_parameters: int | None = None  # how many weights its networks have; once is enough


@dataclass(frozen=True, eq=False)
class Repaired:
    """The input of a solver's last stage: a whole restored picture, in its own type."""

    pixels: Pixels  # to read; each `Retouch` is in it when the solver is resumed
    filled: Missing
    ignored: Missing | None  # no part of the picture
    sources: TextureSources
    for_show: bool  # as `Task.is_for_show`


class Retouch(NamedTuple):
    """One step of a last stage: its progress, perhaps with K × C new values for K pixels."""

    progress: float
    borrowed: TextureOrigins | None = None
    values: Floats | None = None
    notice: str = ""


def progress_steps(work: Work[T], phase: str, start: float, end: float) -> Generator[Step, None, T]:
    """Run `work`, yielding steps that only report progress from `start` to `end`.

    Its result is returned.
    """
    while True:
        try:
            share = next(work)
        except StopIteration as done:
            return done.value
        yield Step(None, None, start + (end - start) * share, phase)
