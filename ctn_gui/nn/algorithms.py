"""The paper's three algorithms, line for line. A number in a comment is that of the paper's line.

They are written to be read and changed. The app runs faster versions of them, which are tested
against these. A departure from the paper is marked as such.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Adam

from ctn_gui.nn.functional import loss
from ctn_gui.nn.layers import USUAL_LEVEL
from ctn_gui.nn.model import CTN
from ctn_gui.tensor.packing import Packing


class Decomposition(NamedTuple):
    """The result of fitting rings to a batch of tensors."""

    cores: list[Tensor]  # each B × R × I × R; `ring` multiplies them out
    losses: list[float]  # Eq. 5 before each update


class State(NamedTuple):
    """An algorithm's state at one of the lines that calculate the loss."""

    line: int
    cores: list[Tensor]
    error: Tensor  # Eq. 5


def gradient_descent(
    tensors: Tensor,
    observed: Tensor | None = None,
    *,
    rank: int = 8,
    steps: int = 300,
    learning_rate: float = 2e-2,
    threshold: float = 1e-4,
) -> Decomposition:
    """Fit a ring to each tensor by gradient descent on its cores (Algorithm 1).

    Parameters
    ----------
    tensors, observed : Tensor, B × I₁ × … × I_N
        The data T, with values of about 0 to 1, and the mask W, as `loss` takes them.
    rank : int
        The rank of every bond.
    steps, learning_rate, threshold
        The most updates, Adam's step size, and the change in the loss that counts as converged.
        The paper has 10,000 steps of 0.0001, which end no better.

    Examples
    --------
    >>> cores, losses = gradient_descent(torch.rand(2, 6, 7, 8), rank=3, steps=20)
    >>> losses[-1] < losses[0]
    True
    """
    # Departure: the random start is near the identity, or a long ring vanishes or explodes.
    packing = Packing("ring", tuple(tensors.shape[1:]), rank)
    start = packing.start(tensors.new_full((len(tensors),), USUAL_LEVEL), torch.default_generator)
    cores = [core.clone().requires_grad_() for core in packing.split(start)]  # 1
    optimizer = Adam(cores, learning_rate, fused=True)
    losses: list[float] = []
    while not _converged(losses, steps, threshold):  # 2
        error = loss(cores, tensors, observed)  # 3: Eq. 5
        _update(optimizer, error)  # 4: Eq. 6
        losses.append(error.item())
    return Decomposition([core.detach() for core in cores], losses)


def fit(
    model: CTN,
    tensors: Tensor,
    observed: Tensor | None = None,
    *,
    steps: int = 300,
    learning_rate: float = 1e-3,
    threshold: float = 1e-4,
) -> Decomposition:
    """Train core networks and bias cores on some tensors (Algorithm 2). This changes `model`.

    With a new model, whose construction is line 1, this is CTN. With a pretrained one it is tCTN,
    lines 12 to 16 of Algorithm 3.

    Parameters
    ----------
    model : CTN
        The networks, made for tensors of this shape.
    tensors, observed, steps, learning_rate, threshold
        As for `gradient_descent`.

    Examples
    --------
    >>> cores, losses = fit(CTN((6, 7, 8), rank=3), torch.rand(2, 6, 7, 8), steps=20)
    >>> losses[-1] < losses[0]
    True
    """
    losses: list[float] = []
    states = fit_states(model, tensors, observed, learning_rate)
    state = next(states)
    while not _converged(losses, steps, threshold):  # 3
        losses.append(state.error.item())
        state = next(states)
    return Decomposition([core.detach() for core in state.cores], losses)


def fit_states(
    model: CTN, tensors: Tensor, observed: Tensor | None, learning_rate: float
) -> Iterator[State]:
    """Run Algorithm 2 for ever, and yield the state before each update. `fit` stops it."""
    bias = model.bias_cores(len(tensors))  # 2
    optimizer = Adam([*model.parameters(), *bias], learning_rate, fused=True)
    while True:  # 3
        cores = _added(model(tensors, observed), bias)  # Eq. 7
        error = loss(cores, tensors, observed)  # 4: Eq. 5
        yield State(4, cores, error)
        _update(optimizer, error)  # 5: Eq. 8


def meta_train(
    model: CTN,
    batches: Iterable[tuple[Tensor, Tensor | None]],
    *,
    gamma: int = 20,
    inner_rate: float = 1e-2,
    outer_rate: float = 3e-4,
) -> list[float]:
    """Pretrain core networks, so that bias cores need few steps (Algorithm 3, lines 1 to 11).

    Parameters
    ----------
    model : CTN
        The networks to train, which this changes. Their construction is line 1.
    batches : iterable of (tensors, observed)
        Damaged training tensors and their masks. θ is updated once for each batch.
    gamma : int
        The paper's γ: how many steps the bias cores take before that update. 0 is Eq. 9.
    inner_rate, outer_rate : float
        Adam's step sizes for the bias cores and for θ.

    Returns
    -------
    list of float
        Each batch's loss after the γ steps.

    Examples
    --------
    >>> batches = ((torch.rand(4, 6, 7, 8), None) for _ in range(3))
    >>> len(meta_train(CTN((6, 7, 8), rank=3), batches, gamma=2))
    3
    """
    states = meta_states(model, batches, gamma, inner_rate, outer_rate)
    return [state.error.item() for state in states if state.line == 9]


def meta_states(
    model: CTN,
    batches: Iterable[tuple[Tensor, Tensor | None]],
    gamma: int,
    inner_rate: float,
    outer_rate: float,
) -> Iterator[State]:
    """Run lines 2 to 11 of Algorithm 3 for `meta_train`, and yield the state before each update."""
    # Departure: the first layer takes smaller steps and the last bias larger ones.
    outer = Adam(model.parameter_groups(outer_rate, first=0.1, last_bias=15), fused=True)
    for tensors, observed in batches:  # 2, 3
        main = model(tensors, observed)
        fixed, bias = [core.detach() for core in main], model.bias_cores(len(tensors))  # 4
        inner = Adam(bias, inner_rate, betas=(0.5, 0.95))
        for _ in range(gamma):  # 5
            cores = _added(fixed, bias)
            error = loss(cores, tensors, observed)  # 6
            yield State(6, cores, error)
            _update(inner, error)  # 7
        cores = _added(main, bias)
        error = loss(cores, tensors, observed)  # 9
        yield State(9, cores, error)
        if gamma:
            # Departure: the main cores move towards the cores that the γ steps reached, as in
            # Reptile (Nichol et al. 2018). The gradient of line 9 itself gained nothing.
            reached = [core.detach() for core in cores]
            error = torch.stack(
                [(a - b).square().sum() for a, b in zip(main, reached, strict=True)]
            )
        _update(outer, error.sum())  # 10


def _added(main: Iterable[Tensor], bias: Iterable[Tensor]) -> list[Tensor]:
    """Return the cores of Eq. 7: each main core plus its bias core."""
    return [first + second for first, second in zip(main, bias, strict=True)]


def _update(optimizer: Adam, error: Tensor) -> None:
    """Take one step of Eq. 6 on the optimiser's parameters, with Adam as in the paper."""
    optimizer.zero_grad()
    error.backward()
    optimizer.step()


def _converged(losses: list[float], steps: int, threshold: float) -> bool:
    """Apply the paper's rule for stopping: enough steps, or |L_t − L_{t−1}| < `threshold`."""
    return len(losses) >= steps or (len(losses) > 1 and abs(losses[-1] - losses[-2]) < threshold)
