"""What the engine gives back: live frames, and a result for each picture."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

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
NO_NOISE = "No noise was found, so none was removed."


class StopReason(enum.StrEnum):
    """Why a run ended, in the words that the user sees."""

    FINISHED = "finished"
    CONVERGED = "converged"
    HELD_OUT = "held-out error stopped falling"
    DIVERGED = "diverged"
    CANCELLED = "stopped"


@dataclass(frozen=True)
class Stretch:
    """The steps of a run that one of several candidate methods took, up to the next stretch."""

    label: str
    algorithm: str
    start: int = 0  # its first step


@dataclass(frozen=True, eq=False)
class Curves:
    """A run's figures at each recorded step, with NaN where one was not measured.

    `loss` and `held_out` are mean squared errors on a scale where white is 1.
    """

    step: NDArray[np.float64]
    seconds: NDArray[np.float64]
    loss: NDArray[np.float64]
    held_out: NDArray[np.float64]
    psnr: NDArray[np.float64]
    rank: NDArray[np.float64]
    stretches: tuple[Stretch, ...] = ()  # of a method that runs other methods in turn

    @property
    def columns(self) -> dict[str, NDArray[np.float64]]:
        """The arrays that have a value for each step, by their fields' names."""
        names = "step", "seconds", "loss", "held_out", "psnr", "rank"
        return {name: getattr(self, name) for name in names}

    def steps_taken(self, by_one_batch: int) -> int:
        """Return the number of steps to report for the run.

        Batches of tiles repeat the same steps, so those of one batch count. Candidates differ from
        tile to tile, so a run with stretches counts all of its steps, as its curves do.
        """
        return len(self.step) - 1 if self.stretches else by_one_batch


def thinned_steps(steps: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Choose at most so many of a curve's steps to draw, with the first and the last.

    They are densest at the start, where a curve bends.
    """
    if len(steps) <= most:
        return steps
    return steps[np.unique((np.linspace(0, 1, most) ** 2 * (len(steps) - 1)).round().astype(int))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """The state of a run in progress, for display. The receiver may keep its arrays."""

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
    parts: tuple[Cores, ...] = ()  # the picture's other tiles: finished ones, and those in progress


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One restored picture or stack, with its scores and the record of its run."""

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
    network_parameters: int | None = None  # weights in one set of the method's networks
    sigma: float  # as given or as measured, 0..255
    device: str
    notices: tuple[str, ...] = ()  # sentences that the user should see
    internals: Cores | None = None
    parts: tuple[Cores, ...] = ()  # the picture's other tiles, if the watcher wanted them
    borrowed: TextureOrigins | None = None  # where holes got their texture
    # The share of each method that a blending method chose, by name. Projects do not keep it.
    blend: Mapping[str, float] = field(default_factory=dict)

    @property
    def kept_step(self) -> float:
        """The step of `curves` whose model became the result, or the last if tiles kept others."""
        same = np.isclose(self.curves.held_out, self.held_out or np.nan, rtol=1e-9, atol=0)
        same &= not self.curves.stretches  # a blend of the candidates is made at the end
        return float(self.curves.step[same if same.any() else slice(None)].max(initial=0))


class Watcher:
    """A listener that follows a run, and can pause or stop it. Override the methods that you need.

    The engine calls them on the thread that runs the solver.

    Examples
    --------
    >>> class Progress(Watcher):
    ...     def advance(self, progress, phase):
    ...         print(f"{progress:.0%} {phase}")
    """

    # Index of the picture that frames show, while it is being worked on.
    focus = 0
    # Whether frames carry `Cores`. Results always do.
    wants_internals = False
    # Whether the cores of a picture's other tiles come with them, as far as memory allows.
    wants_parts = False
    # The row and column whose tile is kept in any case, and whose neighbours are kept first.
    inspected_pixel: tuple[int, int] | None = None
    # Whether to measure a small picture's PSNR between frames too, for a finer curve.
    wants_psnr = False
    # Whether frames carry scores, of which SSIM costs several steps.
    wants_scores = True

    def proceed(self) -> bool:
        """Return False to stop the run, or block to pause it.

        Called after each step and its frame.
        """
        return True

    def wants_frame(self, step: int) -> bool:
        """Tell whether to build a frame for this step.

        It is called after each, so keep it cheap.
        """
        return False

    def show(self, frame: Frame) -> None:
        """Receive the frame that `wants_frame` asked for."""

    def advance(self, progress: float, phase: str) -> None:
        """Receive the progress from 0 to 1, and the name of the phase. Called after each step."""

    def finish(self, result: Result) -> None:
        """Receive the whole result from one of the API's functions, which return only an array."""
