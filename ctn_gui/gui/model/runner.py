"""Starting, pausing and stopping the runs that the window shows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from ctn_gui.core.records import Frame, Result
from ctn_gui.core.task import Method
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.jobs import JobQueue, NotStarted
from ctn_gui.gui.model.live import LiveJob


@dataclass(frozen=True, eq=False)
class Request:
    """A run as it was asked for."""

    images: tuple[Image, ...]
    method: Method


class Runner(QObject):
    """One job at a time: a run, or a study's runs in turn, each between `begin` and `end`."""

    state_changed = Signal()  # running, paused or idle, or at another run
    progressed = Signal()
    started = Signal()  # there is a new `request`
    frame = Signal(object)  # Frame, up to 18 times a second, for drawing
    recorded = Signal(object)  # Frame, at each step chosen with `record`
    ended = Signal(object, object)  # Request and list[Result], empty if it failed or was dropped

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(jobs)
        self.request: Request | None = None
        self.latest: Frame | None = None  # of that run
        self._jobs = jobs
        self._job: LiveJob | None = None
        self._keeping = True
        self._schedule: Callable[[int], bool] | None = None
        self._delay = 0.0
        self._focus: str | None = None

    @property
    def running(self) -> bool:
        return self._job is not None

    @property
    def paused(self) -> bool:
        return self._job is not None and self._job.paused

    @property
    def progress(self) -> tuple[float, str]:
        """From 0 to 1, and what is being done."""
        return self._job.progress if self._job else (0.0, "")

    def run(
        self, request: Request, paused: bool = False, then: Callable[[], object] | None = None
    ) -> None:
        def work(job: LiveJob) -> None:
            from ctn_gui.engine.run.driver import run

            job.tell(self.end, run([image.task() for image in request.images], request.method, job))

        self.begin(request)
        self.start(work, "The run could not finish", then, paused)

    def start(
        self,
        work: Callable[[LiveJob], None],
        failure: str,
        then: Callable[[], object] | None = None,
        paused: bool = False,
    ) -> None:
        """`failure` is the title for an error, and `then` is called however it ends."""
        assert self._job is None

        def finish(error: Exception | None) -> None:
            self._job = None
            self.end([])
            if error and self._keeping and not isinstance(error, NotStarted):
                self._jobs.failed.emit(failure, error)
            if then:
                then()
            self.state_changed.emit()

        self._job = job = LiveJob(self._receive, self.progressed.emit)
        self._keeping = True
        self._steer()
        self._allow(1 if paused else None)
        self._jobs.start(job, partial(work, job), finish, finish)

    def begin(self, request: Request) -> None:
        self.request = request
        self.started.emit()
        self._steer()
        self.state_changed.emit()

    def end(self, results: list[Result]) -> None:
        request, self.request, self.latest = self.request, None, None
        if request:
            self.ended.emit(request, results if self._keeping else [])

    def pause(self) -> None:
        self._allow(0)

    def resume(self) -> None:
        self._allow(None)

    def step(self) -> None:
        self._allow(1)

    def stop(self) -> None:
        """The run ends soon after, and keeps its result. A study's later runs are left out."""
        if self._job:
            self._job.stop()

    def halt(self, keep: bool) -> None:
        """Stop, and wait. The result is dropped unless `keep` is set."""
        if self._job:
            self._keeping = keep
            self._jobs.finish(self._job)

    def record(self, schedule: Callable[[int], bool] | None) -> None:
        """With a schedule, frames carry `Cores`, and the steps that it accepts are `recorded`."""
        self._schedule = schedule
        self._steer()

    def slow_down(self, seconds_per_step: float) -> None:
        """Rest after each step and draw every one, in this run and later ones. 0 is full speed."""
        self._delay = seconds_per_step
        self._steer()

    def follow(self, image_id: str | None) -> None:
        """Choose the picture that a joint run's frames show."""
        self._focus = image_id
        self._steer()

    def _steer(self) -> None:
        if job := self._job:
            job.schedule, job.delay = self._schedule, self._delay
            job.wants_internals = self._schedule is not None
            ids = [image.id for image in self.request.images] if self.request else []
            if self._focus in ids:
                job.focus = ids.index(self._focus)

    def _allow(self, steps: int | None) -> None:
        if self._job:
            self._job.allow(steps)
            self.state_changed.emit()

    def _receive(self, frame: Frame, drawn: bool, recorded: bool) -> None:
        assert self._job is not None
        # Not at once: the repaints that this frame causes are part of its cost.
        QTimer.singleShot(1 if drawn else 0, self, partial(self._job.acknowledge, drawn))
        if recorded:
            self.recorded.emit(frame)
        if drawn:
            self.latest = frame
            self.frame.emit(frame)
