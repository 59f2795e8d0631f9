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
    """The images and the method of a run that the user has asked for."""

    images: tuple[Image, ...]
    method: Method
    drops_idle: bool = False  # a repair with no mask, in which Auto finds no noise, adds no run


class Runner(QObject):
    """The object that starts and steers the window's runs, one job at a time.

    A job is one run, or a study's runs in turn, each between `begin` and `end`.
    """

    state_changed = Signal()  # running, paused or idle, or at another run
    progressed = Signal()
    started = Signal()  # there is a new `request`
    frame = Signal(object)  # Frame, up to 18 times a second, for drawing
    recorded = Signal(object)  # Frame, at each step chosen with `set_recording_schedule`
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
        self.inspected_pixel: tuple[int, int] | None = None

    @property
    def running(self) -> bool:
        """Return whether a run or a study is in progress, even if it is paused."""
        return self._job is not None

    @property
    def paused(self) -> bool:
        """Return whether there is a run and it is paused."""
        return self._job is not None and self._job.paused

    @property
    def progress(self) -> tuple[float, str]:
        """Return the share that is done, from 0 to 1, and the name of the present phase."""
        return self._job.progress if self._job else (0.0, "")

    def run(
        self, request: Request, paused: bool = False, then: Callable[[], object] | None = None
    ) -> None:
        """Start restoring a request's images. `then` is called however the run ends."""

        def work(job: LiveJob) -> None:
            """Run the engine on the device's thread, and post its results to `end`."""
            from ctn_gui.engine.run.driver import run

            job.post(self.end, run([image.task() for image in request.images], request.method, job))

        self.begin(request)
        self.start(work, "The run could not finish", then, paused)

    def start(
        self,
        work: Callable[[LiveJob], None],
        failure: str,
        then: Callable[[], object] | None = None,
        paused: bool = False,
    ) -> None:
        """Start `work` as the live job on the device's thread.

        `failure` is the title for an error, and `then` is called however the job ends.
        """
        assert self._job is None

        def finish(error: Exception | None) -> None:
            """Clear the job, report its error if it had one, and announce that nothing runs."""
            self._job = None
            self.end([])
            if error and self._keeping and not isinstance(error, NotStarted):
                self._jobs.failed.emit(failure, error)
            if then:
                then()
            self.state_changed.emit()

        self._job = job = LiveJob(self._on_frame, self.progressed.emit)
        self._keeping = True
        self._configure_job()
        self._allow_steps(1 if paused else None)
        self._jobs.start(job, partial(work, job), finish, finish)

    def begin(self, request: Request) -> None:
        """Note that the job starts on this request's run, and emit `started`."""
        self.request = request
        self.started.emit()
        self._configure_job()
        self.state_changed.emit()

    def end(self, results: list[Result]) -> None:
        """Note that the current request's run has ended, and emit `ended` with its results."""
        request, self.request, self.latest = self.request, None, None
        if request:
            self.ended.emit(request, results if self._keeping else [])

    def pause(self) -> None:
        """Pause the run in progress."""
        self._allow_steps(0)

    def resume(self) -> None:
        """Let a paused run go on."""
        self._allow_steps(None)

    def step(self) -> None:
        """Let the run take one more step, and then pause it."""
        self._allow_steps(1)

    def stop(self) -> None:
        """Ask the run to end soon and keep its result. A study's later runs are left out."""
        if self._job:
            self._job.stop()

    def stop_and_wait(self, keep: bool) -> None:
        """Stop the run, and wait for its end. The result is dropped unless `keep` is set."""
        if self._job:
            self._keeping = keep
            self._jobs.stop_and_wait(self._job)

    def set_recording_schedule(self, schedule: Callable[[int], bool] | None) -> None:
        """Set which steps are emitted as `recorded`, or record none with None.

        With a schedule, frames also carry their `Cores`.
        """
        self._schedule = schedule
        self._configure_job()

    def slow_down(self, seconds_per_step: float) -> None:
        """Rest after each step and draw every one, in this run and later ones. 0 is full speed."""
        self._delay = seconds_per_step
        self._configure_job()

    def set_focus_image(self, image_id: str | None) -> None:
        """Choose the picture that a joint run's frames show."""
        self._focus = image_id
        self._configure_job()

    def set_inspected_pixel(self, pixel: tuple[int, int] | None) -> None:
        """Choose the pixel whose tile is kept whole, in this run and later ones."""
        self.inspected_pixel = pixel
        self._configure_job()

    def _configure_job(self) -> None:
        """Pass the recording schedule, the delay and what is inspected on to the live job."""
        if job := self._job:
            job.inspected_pixel = self.inspected_pixel
            job.schedule, job.delay = self._schedule, self._delay
            job.wants_internals = self._schedule is not None
            ids = [image.id for image in self.request.images] if self.request else []
            if self._focus in ids:
                job.focus = ids.index(self._focus)

    def _allow_steps(self, steps: int | None) -> None:
        """Pause the job after so many more steps or, with None, let it run freely."""
        if self._job:
            self._job.allow_steps(steps)
            self.state_changed.emit()

    def _on_frame(self, frame: Frame, drawn: bool, recorded: bool) -> None:
        """Emit a frame from the job for recording or drawing, and then acknowledge it."""
        assert self._job is not None
        # Not at once: the repaints that this frame causes are part of its cost.
        QTimer.singleShot(1 if drawn else 0, self, partial(self._job.acknowledge_frame, drawn))
        if recorded:
            self.recorded.emit(frame)
        if drawn:
            self.latest = frame
            self.frame.emit(frame)
