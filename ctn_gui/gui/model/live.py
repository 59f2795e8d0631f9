"""The thread that runs the engine, and the watcher that paces and steers it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, QThread, Signal

from ctn_gui.core.records import Frame, Result, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.document.model import Image

# Building and drawing a frame may take this share of a run's time…
_FRAME_SHARE = 0.05
# …and frames are this many seconds apart, at least and at most.
_FRAME_GAP = (0.08, 2.0)


@dataclass(frozen=True, eq=False)
class Request:
    """A run as it was asked for."""

    images: tuple[Image, ...]
    method: Method

    def tasks(self) -> list[Task]:
        return [image.task() for image in self.images]


class Stoppable(Watcher):
    """For work in a `Background`, which ends when it is stopped or the window closes."""

    def __init__(self, closing: threading.Event) -> None:
        self.progress = 0.0, "Starting"
        self.stopped = False
        self._closing = closing

    def advance(self, progress: float, phase: str) -> None:
        self.progress = progress, phase

    def proceed(self) -> bool:
        return not (self.stopped or self._closing.is_set())


class LiveWatcher(Watcher):
    """Keeps one frame in flight, so that a slow window costs frames, not memory or speed."""

    wants_psnr = True

    def __init__(self, deliver: Callable[[Frame, bool, bool], None]) -> None:
        self.progress: tuple[float, str] = (0.0, "Starting")
        self.schedules: tuple[Callable[[int], bool], ...] = ()  # of steps to record
        self.delay = 0.0  # seconds of rest after each step
        self.stopped = False
        self._deliver = deliver  # takes the frame, whether to draw it, whether to record it
        self._turn = threading.Condition()
        self._allowance: int | None = None  # steps left before pausing; None while running freely
        self._in_flight = False
        self._pausing = self._drawing = self._recording = False
        self._asked_at = self._next_at = self._cost = 0.0

    @property
    def paused(self) -> bool:
        return self._allowance is not None

    def allow(self, steps: int | None) -> None:
        """Pause after so many more steps, or run freely."""
        with self._turn:
            self._allowance = steps
            self._turn.notify()

    def stop(self) -> None:
        with self._turn:
            self.stopped = True
            self._turn.notify()

    def acknowledge(self, drawn: bool) -> None:
        """The window has dealt with the frame in flight."""
        with self._turn:
            if drawn:
                now, (least, most) = time.perf_counter(), _FRAME_GAP
                # One slow frame, as the first one is, says little about the next.
                cost, self._cost = min(self._cost, now - self._asked_at), now - self._asked_at
                self._next_at = now + min(most, max(least, cost / _FRAME_SHARE))
            self._in_flight = False
            self._turn.notify()

    def advance(self, progress: float, phase: str) -> None:
        self.progress = progress, phase
        # A pause takes hold at the start of a step, so that the step it rests on is drawn.
        self._pausing = self.paused
        if self._pausing:
            # Counted before its frame goes out, or a prompt press of Step would pay for this one.
            with self._turn:
                self._allowance = self._allowance and self._allowance - 1

    def wants_frame(self, step: int) -> bool:
        every_step = self._pausing or self.delay > 0
        self._recording = any(chosen(step) for chosen in self.schedules)
        if self._in_flight:
            if not (every_step or self._recording):
                return False
            with self._turn:
                self._turn.wait_for(lambda: self.stopped or not self._in_flight)
        self._asked_at = time.perf_counter()
        self._drawing = every_step or self._asked_at >= self._next_at
        self.wants_scores = self._drawing
        return not self.stopped and (self._drawing or self._recording)

    def show(self, frame: Frame) -> None:
        self._in_flight = True
        self._deliver(frame, self._drawing, self._recording)

    def proceed(self) -> bool:
        if self._pausing:
            with self._turn:
                self._turn.wait_for(lambda: self.stopped or self._allowance != 0)
        elif self.delay:
            with self._turn:
                self._turn.wait_for(lambda: self.stopped or self.paused, self.delay)
        return not self.stopped


class Worker(QThread):
    """One run. When it has finished it holds `results` or `error`."""

    frame = Signal(object, bool, bool)

    def __init__(self, parent: QObject, request: Request) -> None:
        super().__init__(parent)
        self.request = request
        self.watcher = LiveWatcher(self.frame.emit)
        self.results: list[Result] = []
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            from ctn_gui.engine import run as engine  # loads torch

            self.results = engine.run(self.request.tasks(), self.request.method, self.watcher)
        except Exception as error:
            self.error = error
