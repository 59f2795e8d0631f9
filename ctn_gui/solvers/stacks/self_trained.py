"""CTN's idea without pretraining: a network learns on the stack itself to emit its tiles' cores.

It hides some of the observed entries, in the shapes of the real gaps, and learns to predict them.
"""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.cores import Cores
from ctn_gui.core.options import option
from ctn_gui.inspection.views.filters import FirstConvolution
from ctn_gui.learning.soap import Soap
from ctn_gui.solvers.base import iterations_option, learning_rate_option
from ctn_gui.solvers.problem import Estimate, Problem, Step, progress_steps
from ctn_gui.solvers.self_training import Learner, schedule, training_steps
from ctn_gui.solvers.slices import overlapping_groups
from ctn_gui.solvers.stacks.base import StackSolver, deviation, with_observed
from ctn_gui.solvers.stacks.gaps import Gaps, merge_without_leak, real_gaps, with_validation_split
from ctn_gui.solvers.stacks.network import INPUTS, STRIDE, StackNetwork
from ctn_gui.solvers.stacks.smoothing import best_widths, blurred, smoothed
from ctn_gui.tensor.work import Work

_GROUP, _CROP, _CROPS = 8, 32, 6
_HIDDEN_SHARE = 0.2
_RATE, _DECAY = 3e-3, 0.1
_JUDGINGS = 10
_VALUES_A_STEP, _USUAL_STEPS = 3000, (100, 500)
_SHOWN_SIDE = 80

INSPECTION = FirstConvolution(
    inputs=INPUTS,
    described="a smooth fill's detail, what the observed values add to it, and the mask."
    " Three neighbouring slices show as red, green and blue",
    channels="slices",
    stride=STRIDE,
    learning="training on this stack",
    unchanged="These filters are still the random ones: training has not lowered the held-out"
    " error.",
).inspection()


@dataclass(frozen=True, kw_only=True)
class SelfTrained(StackSolver):
    """Trains a small core network on the stack itself, and fills the gaps with it."""

    name = "self-trained"
    title = "Self-trained core network"
    summary = "A network learns from the stack alone to emit a small ring for each 3-D tile."
    copies = 30
    inspection = INSPECTION
    shared_memory = 80_000_000

    iterations: int | Literal["auto"] = iterations_option(
        "Steps of training; auto is 100 to 500, by the size of the stack."
    )
    learning_rate: float | Literal["auto"] = learning_rate_option()
    emits: str = option(
        "cores",
        "What the network gives for each tile: the cores of a ring, or plain values to compare.",
        choices=("cores", "values"),
    )

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Train the network, keep the state with the least held-out error, and predict the gaps."""
        trial = with_validation_split(problem, rng)
        widths = yield from progress_steps(best_widths(trial), "Choosing widths", 0, 0.02)
        steps = self.steps(math.prod(problem.shape))
        rate = _RATE if self.learning_rate == "auto" else self.learning_rate
        learner = _Learner(
            problem, trial, widths, self.emits == "cores", rng, rate * schedule(steps)
        )
        reviews = {*range(0, steps, max(1, steps // _JUDGINGS)), steps}
        yield from training_steps(learner, steps, reviews, (0.02, 0.97))
        learner.use_held_out_entries()
        weights = sum(each.numel() for each in learner.network.parameters())
        yield Step(None, learner.model, 1.0, held_out=learner.held_out, network_parameters=weights)

    def steps(self, size: int) -> int:
        """Return the number of training steps for a tensor with so many entries."""
        if self.iterations != "auto":
            return self.iterations
        return min(max(size // _VALUES_A_STEP, _USUAL_STEPS[0]), _USUAL_STEPS[1])


class _Learner(Learner):
    """Trains a network on one stack, which it sees as rows × columns × slices."""

    _model: Estimate

    def __init__(
        self,
        given: Problem,
        problem: Problem,
        widths: Sequence[float],
        rings: bool,
        rng: torch.Generator,
        rates: Tensor,
    ) -> None:
        """`problem` is the `given` one with entries held out, and `rates` are the steps' sizes."""
        self._given, self._problem, self._widths, self._rng = given, problem, widths, rng
        self._rates = rates.tolist()
        self._gaps, self._rings = Gaps(real_gaps(problem)), rings
        self.fill, self._spread = smoothed(problem, widths), deviation(problem)
        self._shape = height, width, slices = (*problem.shape[:2], math.prod(problem.shape[2:]))
        # Groups start at a whole pixel, so that each of the network's channels has one colour.
        last = problem.shape[-1]
        self._inner = last if len(problem.shape) > 3 and last <= 4 else 1
        self._group = min(slices, math.ceil(_GROUP / self._inner) * self._inner)
        self._crop = [min(_CROP, length + length % 2) for length in (height, width)]
        self._renew_every = max(1, self.fill.numel() // (_CROPS * _CROP**2 * self._group))
        self._unit = 1.0
        self._hide_entries()
        self._unit = self._spread  # the size of the fill's errors, if enough of them are known
        if (count := float(self._hidden.sum())) > 30:
            self._unit = max(float(self._targets.norm()) / count**0.5, 1e-3 * self._spread)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(rng.initial_seed())
            self.network = StackNetwork(self._group, rings).to(problem.data.device)
        self._first_filters = self.network.stem.weight.detach().clone()
        self.held_out = math.inf
        self._keep(self.fill)
        self._optimiser = Soap(self.network.parameters())

    def train(self, step: int) -> Tensor:
        """Take one step. Return the squared errors on its crops: the network's, and the fill's."""
        if step % self._renew_every == 0:
            self._hide_entries()
        places = [self._random_crop() for _ in range(_CROPS)]
        flips = [axis for axis in (1, 2) if torch.rand((), generator=self._rng) < 0.5]
        planes, targets, hidden = (
            torch.stack([each[place] for place in places]).flip(flips)
            for each in (self._planes, self._targets, self._hidden)
        )
        with torch.enable_grad():
            output = self.network(planes.flatten(3).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            loss = ((output - targets[:, :, :, 0]) * hidden[:, :, :, 0]).square().sum()
            loss = loss / hidden.sum().clamp(min=1)
            self.network.zero_grad()
            loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self._optimiser.step(step, self._rates[step], _DECAY)
        squares = loss.detach() * hidden.sum() * self._fill_error, targets.square().sum()
        return torch.stack(squares)

    def review(self, step: int) -> Work[Tensor]:
        """Fill the stack, keep the network if its held-out error is the least, and return that."""
        yield from ()
        values = self.predict(self.network, self._problem) if step else self.fill
        error = self._problem.errors(values[None])[1]
        assert self.held_out is not None
        if not float(error) >= self.held_out:  # with nothing held out, the latest is kept
            self.held_out = float(error)
            self._keep(values)
        return error

    def model(self, row: int) -> Estimate:
        """Return the best fill so far."""
        return self._model

    def use_held_out_entries(self) -> None:
        """Fill the stack again with the best network, which now sees every observed entry."""
        values = self.predict(self._best, self._problem.whole())
        if self._problem is self._given:
            values = merge_without_leak(self._problem, self._kept, values)
        self._model = replace(self._model, values=with_observed(self._given, values))

    def _keep(self, values: Tensor) -> None:
        """Remember the network as it is now, and its fill, as the best."""
        self._best, self._kept = deepcopy(self.network), values
        sample = partial(self.sample, self._best)
        self._model = Estimate(with_observed(self._given, values), sample=sample)

    @torch.no_grad()
    def predict(self, network: StackNetwork, problem: Problem) -> Tensor:
        """Return the whole tensor as a network fills it, from overlapping groups of slices."""
        fill = self.fill if problem is self._problem else smoothed(problem, self._widths)
        planes, (height, width, slices) = (
            self._inputs(problem, fill, problem.weights[0]),
            self._shape,
        )
        total = fill.new_zeros(self._shape)
        stride = max(1, self._group // 2 // self._inner) * self._inner
        for group, weights in overlapping_groups(slices, self._group, stride):
            output = network(planes[None, ..., group].flatten(3).permute(0, 3, 1, 2))
            total[..., group] += output[0, :, :height, :width].permute(1, 2, 0) * weights.to(fill)
        return fill + (total * self._unit).view(fill.shape)

    @torch.no_grad()
    def sample(self, network: StackNetwork) -> Cores | None:
        """Return one tile's ring, with the first layer's responses around it, for inspection."""
        if not self._rings:
            return None
        top, left = (max(0, length - _SHOWN_SIDE) // 4 * 2 for length in self._shape[:2])
        planes = self._planes[top : top + _SHOWN_SIDE, left : left + _SHOWN_SIDE, :, : self._group]
        planes = planes[None].flatten(3).permute(0, 3, 1, 2)
        responses = network.stem(planes)[0]
        y, x = (length // 2 for length in responses.shape[1:])
        rows, columns, slices = network.cores(network.emit(planes)[0, y, x])
        learned = {
            "filters": network.stem.weight,
            "filters_initial": self._first_filters,
            "responses": responses,
            "tile": torch.tensor([y, x]),
        }
        origin = top + STRIDE * y - 1, left + STRIDE * x - 1
        return Cores("ring", [rows, columns, slices * self._unit], learned, origin=origin)

    def _hide_entries(self) -> None:
        """Hide another share of the observed entries, and make the inputs and targets for them."""
        problem = self._problem
        assert problem.observed is not None
        hidden = self._gaps.among(problem.observed[0], _HIDDEN_SHARE, self._rng)
        fill = smoothed(problem, self._widths, hidden)
        self._planes = self._inputs(problem, fill, problem.weights[0].masked_fill(hidden, 0))
        self._hidden = self._padded_to_even(hidden.to(fill))
        self._targets = self._padded_to_even((problem.data[0] - fill) / self._unit).mul_(
            self._hidden
        )
        self._fill_error = float(self._targets.square().sum() / self._hidden.sum()) * self._unit**2

    def _inputs(self, problem: Problem, fill: Tensor, known: Tensor) -> Tensor:
        """Return the network's input, H × W × 3 × slices: the fill's detail, residual and mask."""
        detail = (fill - blurred(fill, [2 * width for width in self._widths])).div_(self._unit)
        residual = (problem.data[0] - fill).mul_(known).div_(self._unit)
        return torch.cat(
            [self._padded_to_even(each) for each in (detail, residual, 1 - known)], dim=2
        )

    def _padded_to_even(self, tensor: Tensor) -> Tensor:
        """Reshape a tensor to H × W × 1 × slices, padded to even sides."""
        height, width, slices = self._shape
        return F.pad(
            tensor.view(height, width, 1, slices), (0, 0, 0, 0, 0, width % 2, 0, height % 2)
        )

    def _random_crop(self) -> tuple[slice, ...]:
        """Return a random box to train on. Edges are favoured, as fewer crops cover them."""

        def span(length: int, size: int, unit: int = 1) -> slice:
            """Return a random span of `size` in `length`, starting at a multiple of `unit`."""
            reach = size // 4 // unit
            start = int(
                torch.randint(-reach, (length - size) // unit + 1 + reach, (), generator=self._rng)
            )
            start = min(max(unit * start, 0), length - size)
            return slice(start, start + size)

        rows, columns = map(span, self._hidden.shape[:2], self._crop)
        return rows, columns, slice(None), span(self._shape[2], self._group, self._inner)
