"""L-BFGS (Nocedal and Wright, Algorithms 7.4 and 7.5), one evaluation at a time.

`torch.optim.LBFGS` cannot be stopped inside its line search, and its first use imports for seconds.
"""

from collections import deque
from collections.abc import Callable, Iterator

from torch import Tensor

_HISTORY = 10
_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIALS = 20

# From a point to its value and gradient.
Function = Callable[[Tensor], tuple[float, Tensor]]


def minimise(function: Function, point: Tensor) -> Iterator[Tensor | None]:
    """Minimise a function by L-BFGS. Yield the start and then each new point, for ever.

    A point is yielded straight after its own evaluation. None is yielded after a trial that failed.
    """
    value, gradient = function(point)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_HISTORY)
    while True:
        yield point
        direction = _direction(gradient, history)
        slope, length = float(direction @ gradient), 1.0
        for _ in range(_MOST_TRIALS if slope < 0 else 0):
            trial = point + length * direction
            trial_value, trial_gradient = function(trial)
            if trial_value <= value + _SUFFICIENT_DECREASE * length * slope:
                move, change = trial - point, trial_gradient - gradient
                if (curvature := move @ change) > 1e-6 * move.norm() * change.norm():
                    history.append((move, change, curvature))
                point, value, gradient = trial, trial_value, trial_gradient
                break
            length *= 0.3
            yield None
        else:
            history.clear()
            value, gradient = function(point)


def _direction(gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    """Return the direction to search in, by the two-loop recursion over the recent steps."""
    if not history:
        return -0.1 * gradient / gradient.norm().clamp(min=1e-20)
    direction, weights = -gradient, []
    for move, change, curvature in reversed(history):
        weights.append(move @ direction / curvature)
        direction.addcmul_(weights[-1], change, value=-1)
    _, change, curvature = history[-1]
    direction *= curvature / (change @ change).clamp(min=1e-30)
    for move, change, curvature in history:
        direction.addcmul_(weights.pop() - change @ direction / curvature, move)
    return direction
