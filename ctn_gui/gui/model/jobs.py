"""All slow work is a Job. One queue runs them: on the device's thread, or in Qt's thread pool."""

import enum
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, QThreadPool, Signal

from ctn_gui.core.records import Watcher
from ctn_gui.gui.model.engine import Engine

_PROGRESS_SECONDS = 0.25
# Each serial queue takes one at most, and none should wait for another's long export.
_POOL_THREADS = 16

Done = Callable[[Any], object] | None
Failed = Callable[[Exception], object] | None


class Priority(enum.IntEnum):
    """The urgency of a job on the device. A job makes way between steps for higher ones."""

    PRETRAINING = enum.auto()
    BATCH = enum.auto()
    SPARE_TIME = enum.auto()
    RUN = enum.auto()
    PREVIEW = enum.auto()
    STROKE = enum.auto()
    LOADING = enum.auto()


class NotStarted(Exception):
    """The error with which a job fails if it was stopped before its turn came."""


class Job(Watcher):
    """The progress and stop flag of one piece of background work.

    A job with a priority runs on the device's thread, and any other in the thread pool.
    """

    def __init__(
        self,
        label: str,
        priority: Priority | None = None,
        progressed: Callable[[], object] | None = None,
    ) -> None:
        self.label, self.priority = label, priority
        self.progress = 0.0, "Waiting for its turn"  # from 0 to 1, and what is being done
        self.stopped = self.cancelled = False
        self._progressed = progressed
        self._next_report_at, self._reporting = 0.0, False
        self._posted_calls: deque[Callable[[], object]] = deque()
        self._queue: JobQueue | None = None

    def stop(self) -> None:
        """Ask the work to end soon, with whatever it has made."""
        self.stopped = True
        if self._queue:
            self._queue.notify_changed(self)

    def cancel(self) -> None:
        """Ask the work to end soon, and drop all of its callbacks."""
        self.cancelled = True
        self.stop()

    def post(self, callback: Callable[..., object], *arguments: object) -> None:
        """From the work's thread, queue a call for the window's thread.

        Such calls are made in order, and before the job's end.
        """
        assert self._queue is not None
        self._posted_calls.append(partial(callback, *arguments))
        self._queue.posted.emit(self)

    def run_posted_calls(self) -> None:
        """On the window's thread, make the calls that were posted, unless the job is cancelled."""
        while self._posted_calls:
            call = self._posted_calls.popleft()
            if not self.cancelled:
                call()

    def advance(self, progress: float, phase: str) -> None:
        """Store the work's progress, and tell the window at most four times a second."""
        due = phase != self.progress[1] or time.monotonic() >= self._next_report_at
        self.progress = progress, phase
        if due and self._progressed and not self._reporting:
            self._reporting = True
            self.post(self._report_progress, self._progressed)

    def proceed(self) -> bool:
        """Let more urgent jobs run first, and return whether the work should go on."""
        self.wait_until(lambda: True)
        return not self.stopped

    def wait_until(self, ready: Callable[[], object], seconds: float | None = None) -> None:
        """Block the work until `ready()`, a stop or the timeout, and run more urgent jobs.

        This is for work on the device's thread. `wake` makes it call `ready` again.
        """
        if self._queue and self.priority and not self.stopped:
            self._queue.serve(self.priority, lambda: self.stopped or ready(), seconds)

    def wake(self) -> None:
        """Make work that is blocked in `wait_until` check its condition again."""
        if self._queue:
            self._queue.notify_changed(self)

    def _report_progress(self, progressed: Callable[[], object]) -> None:
        """Call the progress callback, and set the earliest time for the next call."""
        self._reporting, self._next_report_at = False, time.monotonic() + _PROGRESS_SECONDS
        progressed()


class _DeviceThread(QThread):
    """The one thread that loads torch and uses the device. It runs `serve` until that returns."""

    def __init__(self, parent: QObject, serve: Callable[[], None]) -> None:
        super().__init__(parent)
        self._serve = serve

    def run(self) -> None:
        self._serve()


class JobQueue(QObject):
    """The queue that runs all jobs in the background.

    A job's work touches no widget. Its `done` or `failed` is called on the window's thread.
    """

    engine_loaded = Signal()
    loading_changed = Signal()
    failed = Signal(str, object)  # a title and the error, of a job with no `failed` of its own
    posted = Signal(object)  # a Job with something to deliver

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.engine: Engine | None = None  # once torch has loaded
        self.loading = self.closed = False
        self._condition = threading.Condition()
        self._waiting: dict[Job, tuple[Callable[[], Any], Done, Failed]] = {}
        self._working: set[Job] = set()
        self._pool = QThreadPool(self, maxThreadCount=_POOL_THREADS)
        self._device = _DeviceThread(self, lambda: self.serve(0, lambda: self.closed))
        self.posted.connect(self._on_posted, Qt.ConnectionType.QueuedConnection)

    def load_engine(self) -> None:
        """Start the device's thread with loading torch, so that no other thread imports it."""
        if not (self.closed or self._device.isRunning()):
            self._device.start()
            self._set_loading(True)
            job = Job("Loading the engine", Priority.LOADING)
            self.start(job, Engine.load, self._on_engine_loaded, self._on_engine_failed)

    def with_engine(self, use: Callable[[Engine], object]) -> None:
        """Call `use` with the engine at once, or as soon as the engine has loaded."""
        if self.engine:
            use(self.engine)
        else:
            self.engine_loaded.connect(lambda: self.with_engine(use))

    def start(
        self, job: Job, work: Callable[[], Any], done: Done = None, failed: Failed = None
    ) -> None:
        """Queue a job's `work`. Its result goes to `done`, or its exception to `failed`."""
        if self.closed:
            return
        if job.priority:
            self.load_engine()
        job._queue = self
        with self._condition:
            self._waiting[job] = work, done, failed or partial(self.report_failure, job.label)
        if not job.priority:
            self._pool.start(partial(self._run_job, job))
        self.notify_changed(job)

    def report_failure(self, label: str, error: Exception) -> None:
        """Emit `failed` for the error of the job with this label, unless it never started."""
        if not isinstance(error, NotStarted):
            self.failed.emit(f"{label} failed", error)

    def stop_and_wait(self, job: Job) -> None:
        """Stop a job, wait for its work to end, and call its callbacks at once."""
        job.stop()
        with self._condition:
            self._condition.wait_for(lambda: job not in self._working)
        job.run_posted_calls()

    def close(self) -> None:
        """Cancel all jobs and wait for them.

        A thread that outlives the window aborts the process.
        """
        with self._condition:
            self.closed = True
            for job in (*self._waiting, *self._working):
                job.cancel()
            self._condition.notify_all()
        self._device.wait()
        self._pool.waitForDone()

    def notify_changed(self, job: Job) -> None:
        """Wake the waiting threads, and fail this job if it was stopped before it started."""
        with self._condition:
            if job.stopped and (entry := self._waiting.pop(job, None)) and (failed := entry[2]):
                job.post(failed, NotStarted())
            self._condition.notify_all()

    def serve(self, above: int, until: Callable[[], object], seconds: float | None = None) -> None:
        """On the device's thread, run the jobs of a priority `above` this one until `until()`.

        With `seconds`, it also returns when no such job has come for that long.
        """

        def most_urgent() -> Job | None:
            """Return the waiting job of the highest priority over `above`, or None."""
            urgent = (job for job in self._waiting if (job.priority or 0) > above)
            return max(urgent, key=lambda job: job.priority or 0, default=None)

        while True:
            with self._condition:
                self._condition.wait_for(lambda: most_urgent() or until(), seconds)
                job = most_urgent()
            if job is None:
                return
            self._run_job(job)
            del job  # or an idle thread would keep it alive

    def _run_job(self, job: Job) -> None:
        """Do a waiting job's work on this thread, and post its `done` or `failed` callback."""
        with self._condition:
            if job not in self._waiting:
                return
            work, done, failed = self._waiting.pop(job)
            self._working.add(job)
        job.progress = 0.0, "Starting"
        try:
            callback, outcome = done, work()
        except Exception as error:
            callback, outcome = failed, error
        with self._condition:
            if callback:
                job.post(callback, outcome)
            self._working.remove(job)
            self._condition.notify_all()

    def _on_posted(self, job: Job) -> None:
        """Make a job's posted calls on the window's thread, unless the queue has closed."""
        if not self.closed:
            job.run_posted_calls()

    def _on_engine_loaded(self, engine: Engine) -> None:
        """Store the loaded engine, and emit `engine_loaded`."""
        self.engine = engine
        self._set_loading(False)
        self.engine_loaded.emit()

    def _on_engine_failed(self, error: Exception) -> None:
        """End the loading state, and report why the engine could not be loaded."""
        self._set_loading(False)
        self.report_failure("Loading the engine", error)

    def _set_loading(self, loading: bool) -> None:
        """Store whether the engine is loading, and emit `loading_changed`."""
        self.loading = loading
        self.loading_changed.emit()


class SerialQueue(QObject):
    """A queue that runs jobs one at a time.

    Each job starts after the callback of the job before it, and so sees what that did.
    """

    changed = Signal()  # `busy` or `label`

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self._pending: deque[tuple[Job, Callable[[], Any], Done, Failed]] = deque()
        self._started = False

    @property
    def busy(self) -> bool:
        """Return whether a job of this queue is running or waiting."""
        return bool(self._pending) and not self._jobs.closed

    @property
    def label(self) -> str:
        """Return the label of the job in progress, or "" if there is none."""
        return self._pending[0][0].label if self._pending else ""

    def submit(
        self, job: Job | str, work: Callable[[], Any], done: Done = None, failed: Failed = None
    ) -> None:
        """Add a job to the end of the queue. A string is the label of a job for the thread pool."""
        job = Job(job) if isinstance(job, str) else job
        self._pending.append(
            (job, work, done, failed or partial(self._jobs.report_failure, job.label))
        )
        self._start_next()

    def replace(
        self, job: Job | str, work: Callable[[], Any], done: Done = None, failed: Failed = None
    ) -> None:
        """Drop all earlier jobs and submit this one.

        Use it where only the latest request matters.
        """
        self.clear()
        self.submit(job, work, done, failed)

    def clear(self) -> None:
        """Stop the job in progress, and drop its callbacks and the jobs after it."""
        while len(self._pending) > self._started:
            self._pending.pop()
        if self._pending:
            job, work, *_ = self._pending[0]
            self._pending[0] = job, work, None, None
            job.stop()

    def _start_next(self) -> None:
        """Start the first job unless it is running already, and emit `changed`."""
        if self._pending and not self._started:
            self._started = True
            job, work, *_ = self._pending[0]
            self._jobs.start(
                job, work, partial(self._on_job_ended, True), partial(self._on_job_ended, False)
            )
        self.changed.emit()

    def _on_job_ended(self, succeeded: bool, outcome: Any) -> None:
        """Pass the first job's result or error to its callback, and start the next job."""
        _, _, done, failed = self._pending.popleft()
        self._started = False
        try:
            if callback := done if succeeded else failed:
                callback(outcome)
        finally:
            self._start_next()
