"""Replaying a step as a CUDA graph: a step this small is bound by kernel launches."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import torch
from torch import Tensor

StepFunction = Callable[[], tuple[Tensor, ...]]

_WARM_UP_STEPS = 3
_log = logging.getLogger(__name__)


def in_turn(steps: Iterable[StepFunction], state: Sequence[Tensor]) -> Iterator[tuple[Tensor, ...]]:
    """Take the steps one after another, as CUDA graphs if possible, and yield their outputs.

    Each function is captured once, and its outputs may overwrite those of its previous call.
    `state` is every tensor that the steps change.
    """
    graph_of = cache(lambda step: replayed(step, state))
    for step in steps:
        yield graph_of(step)()


def replayed(step: StepFunction, state: Sequence[Tensor]) -> StepFunction:
    """Return `step` as a CUDA graph if its replay is right, and otherwise `step` itself.

    `state` is every tensor that the step changes. A call overwrites the previous call's outputs.
    """
    if not state[0].is_cuda:
        return step
    try:
        return checked(step, state, _capture)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        _log.warning("A CUDA graph could not be captured; taking ordinary steps.", exc_info=True)
        return step


def checked(
    step: StepFunction, state: Sequence[Tensor], capture: Callable[[StepFunction], StepFunction]
) -> StepFunction:
    """Return `capture(step)` if it gives the same outputs as `step`, and otherwise `step`.

    `state` is left as it was.
    """
    saved = [tensor.detach().clone() for tensor in state]

    @torch.no_grad()
    def rewind() -> None:
        """Put the saved values back into the state."""
        for tensor, value in zip(state, saved, strict=True):
            tensor.copy_(value)

    def second_outputs(function: StepFunction) -> list[Tensor]:
        """Return the outputs of a function's second call, starting from the saved state."""
        # The second step's outputs depend on the first one's update.
        rewind()
        function()
        return [output.clone() for output in function()]

    try:
        replay = capture(step)
        pairs = zip(second_outputs(replay), second_outputs(step), strict=True)
        if all(torch.allclose(a, b, rtol=1e-3, atol=1e-5, equal_nan=True) for a, b in pairs):
            return replay
        _log.warning("A replayed step differed from an ordinary one; taking ordinary steps.")
        return step
    finally:
        rewind()


def _capture(step: StepFunction) -> StepFunction:
    """Warm a step up, record it as a CUDA graph, and return a function that replays that."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_WARM_UP_STEPS):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = step()

    def replay() -> tuple[Tensor, ...]:
        """Run the recorded graph, and return the tensors that it writes to."""
        graph.replay()
        return outputs

    return replay
