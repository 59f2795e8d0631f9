"""The job of runs that the user watches and steers."""

import time
from collections.abc import Callable
from dataclasses import replace

from ctn_gui.core.metrics import Scores
from ctn_gui.core.records import Frame
from ctn_gui.gui.model.jobs import Job, Priority

# Building a frame halts the solver, and may take this share of the time. The window draws it on its
# own thread, so building and drawing together may take more…
_BUILDING_SHARE, _FRAME_SHARE = 0.2, 0.5
# …and frames are this many seconds apart, at least and at most.
_FRAME_GAP = (0.06, 2.0)
# SSIM costs as much as the rest of a frame, and nobody reads a number faster than this.
_SCORE_GAP = 0.3


class LiveJob(Job):
    """A job whose runs send frames to the window, and can be paused, stepped and slowed.

    It keeps one frame in flight, so that a slow window costs frames, not memory or speed.
    """

    wants_psnr = wants_parts = True

    def __init__(
        self, receive: Callable[[Frame, bool, bool], None], progressed: Callable[[], object]
    ) -> None:
        super().__init__("The run", Priority.RUN, progressed)
        self.schedule: Callable[[int], bool] | None = None  # of steps to record
        self.delay = 0.0  # seconds of rest after each step
        self._receive = receive  # takes the frame, whether to draw it, whether to record it
        # Steps begun while paused, and how many may be. Each is written by one thread alone.
        self._stepped = 0
        self._limit: int | None = None
        self._in_flight = self._pausing = self._drawing = self._recording = False
        self._asked_at = self._next_at = self._gap = self._score_at = self._built_at = 0.0
        self._scores: tuple[int, Scores] | None = None  # the latest, and the task that they are of

    @property
    def paused(self) -> bool:
        """Return whether the run has been told to pause."""
        return self._limit is not None

    def allow_steps(self, steps: int | None) -> None:
        """Pause the run after so many more steps or, with None, let it run freely."""
        self._limit = None if steps is None else self._stepped + steps
        self.wake()

    def post_and_wait(self, callback: Callable[..., object], *arguments: object) -> None:
        """Post a call to the window's thread, and block the work until it has been made."""
        handled: list[bool] = []
        self.post(callback, *arguments)
        self.post(handled.append, True)
        self.post(self.wake)
        self.wait_until(lambda: handled)
        self._next_at, self._scores = 0.0, None

    def acknowledge_frame(self, drawn: bool) -> None:
        """Note that the window has dealt with the frame in flight, and time the next frame."""
        if drawn:
            now, (least, most) = time.perf_counter(), _FRAME_GAP
            # One slow frame, as the first one is, says little about the next.
            building, whole = self._built_at - self._asked_at, now - self._asked_at
            gap = max(building / _BUILDING_SHARE, whole / _FRAME_SHARE)
            gap, self._gap = min(self._gap, gap), gap
            self._next_at = self._asked_at + min(most, max(least, gap))
        self._in_flight = False
        self.wake()

    def advance(self, progress: float, phase: str) -> None:
        """Store the progress at the start of a step, and count the step if the run is paused."""
        super().advance(progress, phase)
        # A pause takes hold at the start of a step, so that the step it rests on is drawn.
        self._pausing = self.paused
        self._stepped += self._pausing

    def wants_frame(self, step: int) -> bool:
        """Return whether the solver should build a frame at this step, to draw or to record."""
        every_step, schedule = self._pausing or self.delay > 0, self.schedule
        self._recording = schedule is not None and schedule(step)
        if self._in_flight:
            if not (every_step or self._recording):
                return False
            self.wait_until(lambda: not self._in_flight)
        self._asked_at = time.perf_counter()
        self._drawing = every_step or self._asked_at >= self._next_at
        known = self._scores is not None and self._scores[0] == self.focus
        due = every_step or not known or self._asked_at >= self._score_at
        self.wants_scores = self._drawing and due
        return not self.stopped and (self._drawing or self._recording)

    def show(self, frame: Frame) -> None:
        """Send a frame to the window, with the latest scores if it has none of its own."""
        if frame.scores:
            self._scores, self._score_at = (frame.task, frame.scores), self._asked_at + _SCORE_GAP
        elif self._drawing and self._scores and self._scores[0] == frame.task:
            frame = replace(frame, scores=self._scores[1])
        self._in_flight, self._built_at = True, time.perf_counter()
        self.post(self._receive, frame, self._drawing, self._recording)

    def proceed(self) -> bool:
        """Block while the run is paused or slowed, and return whether it should go on."""
        if self._pausing:
            self.wait_until(lambda: (limit := self._limit) is None or limit > self._stepped)
        elif self.delay:
            self.wait_until(lambda: self.paused, self.delay)
        return super().proceed()
