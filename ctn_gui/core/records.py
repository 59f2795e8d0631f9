"""What the engine gives back: live frames, and a result for each picture."""

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.metrics import Scores
from ctn_gui.core.task import Method
from ctn_gui.core.texture_sources import TextureOrigins

# A run changes fast at first and then slowly, so ever fewer steps are worth a look.
EARLY_STEPS = frozenset({0, *(round(1.8**power) for power in range(24))})
# The notice of a result in which some of the missing values are still blank.
UNFINISHED = "Stopped before the whole picture was restored."


class StopReason(enum.StrEnum):
    FINISHED = "finished"
    CONVERGED = "converged"
    HELD_OUT = "held-out error stopped falling"
    DIVERGED = "diverged"
    CANCELLED = "stopped"


@dataclass(frozen=True, eq=False)
class Curves:
    """One entry for each recorded step, NaN where a figure was not measured at that step.

    `loss` and `held_out` are mean squared errors on a scale where white is 1.
    """

    step: NDArray[np.float64]
    seconds: NDArray[np.float64]
    loss: NDArray[np.float64]
    held_out: NDArray[np.float64]
    psnr: NDArray[np.float64]
    rank: NDArray[np.float64]


def thinned_steps(steps: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """With the first and the last, and densest at the start, where a curve bends."""
    if len(steps) <= most:
        return steps
    return steps[np.unique((np.linspace(0, 1, most) ** 2 * (len(steps) - 1)).round().astype(int))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """A run as it stands. The arrays are the receiver's to keep."""

    task: int  # index of the picture shown
    pixels: Pixels  # the whole picture, in the task's own shape and type
    step: int
    seconds: float  # the solver's time, without pauses, frames and scores
    progress: float  # 0 to 1
    phase: str  # a few words, such as "Trying rank 6"
    device: str  # such as "CPU, 1 thread"
    curves: Curves  # from the start of the run
    scores: Scores | None  # where the truth is known
    internals: Cores | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One restored picture and how it came about."""

    name: str
    method: Method
    pixels: Pixels  # in the task's own shape and type
    scores: Scores | None
    held_out: float | None  # mean squared error of the step that was kept
    curves: Curves
    iterations: int
    seconds: float  # the solver's time; pictures run jointly share it equally
    stop: StopReason
    rank: int | None  # as used or reached; None for a method without one
    parameters: int | None  # numbers in the cores that describe this picture
    sigma: float  # as given or as measured, 0..255
    device: str
    notices: tuple[str, ...] = ()  # sentences that the user should see
    internals: Cores | None = None
    borrowed: TextureOrigins | None = None  # where holes got their texture

    @property
    def kept_step(self) -> float:
        """Where along `curves` the result is from. Tiles keep different steps: then the last."""
        same = np.isclose(self.curves.held_out, self.held_out or np.nan, rtol=1e-9, atol=0)
        return float(self.curves.step[same if same.any() else slice(None)].max(initial=0))


class Watcher:
    """Follows and steers a run. The engine calls it on the thread that runs the solver."""

    # Index of the picture that frames show, while it is being worked on.
    focus = 0
    # Whether frames carry `Cores`. Results always do.
    wants_internals = False
    # Whether to measure a small picture's PSNR between frames too, for a finer curve.
    wants_psnr = False
    # Whether frames carry scores, of which SSIM costs several steps.
    wants_scores = True

    def proceed(self) -> bool:
        """Called after each step and its frame. Block to pause; return False to stop."""
        return True

    def wants_frame(self, step: int) -> bool:
        """Called after each step, so it must be cheap. A frame is built only if it says so."""
        return False

    def show(self, frame: Frame) -> None:
        """Receive the frame that `wants_frame` asked for."""

    def advance(self, progress: float, phase: str) -> None:
        """Called after each step, for progress bars that need no picture."""

    def finish(self, result: Result) -> None:
        """The API's functions that return only an array give their whole result here."""
