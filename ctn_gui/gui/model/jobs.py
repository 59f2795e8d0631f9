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
# Each lane takes one at most, and none should wait for another's long export.
_POOL_THREADS = 16

Done = Callable[[Any], object] | None
Failed = Callable[[Exception], object] | None


class Priority(enum.IntEnum):
    """On the device, a job makes way between its steps for any of a higher priority."""

    PRETRAINING = enum.auto()
    BATCH = enum.auto()
    SPARE_TIME = enum.auto()
    RUN = enum.auto()
    PREVIEW = enum.auto()
    STROKE = enum.auto()
    LOADING = enum.auto()


class NotStarted(Exception):
    """How a job fails that was stopped before its turn came."""


class Job(Watcher):
    """The watcher of one piece of work. With a priority it runs on the device, else in the pool."""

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
        self._letters: deque[Callable[[], object]] = deque()
        self._queue: JobQueue | None = None

    def stop(self) -> None:
        """End soon, with whatever has been made."""
        self.stopped = True
        if self._queue:
            self._queue.reconsider(self)

    def cancel(self) -> None:
        """Stop, and call nothing back."""
        self.cancelled = True
        self.stop()

    def tell(self, callback: Callable[..., object], *arguments: object) -> None:
        """From the work: call this on the window's thread, in order and before the job's end."""
        assert self._queue is not None
        self._letters.append(partial(callback, *arguments))
        self._queue.posted.emit(self)

    def deliver(self) -> None:
        while self._letters:
            letter = self._letters.popleft()
            if not self.cancelled:
                letter()

    def advance(self, progress: float, phase: str) -> None:
        due = phase != self.progress[1] or time.monotonic() >= self._next_report_at
        self.progress = progress, phase
        if due and self._progressed and not self._reporting:
            self._reporting = True
            self.tell(self._report, self._progressed)

    def proceed(self) -> bool:
        self.wait_until(lambda: True)
        return not self.stopped

    def wait_until(self, ready: Callable[[], object], seconds: float | None = None) -> None:
        """From work on the device, which more urgent jobs get meanwhile. `wake` looks again."""
        if self._queue and self.priority and not self.stopped:
            self._queue.serve(self.priority, lambda: self.stopped or ready(), seconds)

    def wake(self) -> None:
        if self._queue:
            self._queue.reconsider(self)

    def _report(self, progressed: Callable[[], object]) -> None:
        self._reporting, self._next_report_at = False, time.monotonic() + _PROGRESS_SECONDS
        progressed()


class _DeviceThread(QThread):
    def __init__(self, parent: QObject, serve: Callable[[], None]) -> None:
        super().__init__(parent)
        self._serve = serve

    def run(self) -> None:
        self._serve()


class JobQueue(QObject):
    """Work touches no widget. Its `done` or `failed` is called on the window's thread."""

    engine_loaded = Signal()
    loading_changed = Signal()
    failed = Signal(str, object)  # a title and the error, of a job with no `failed` of its own
    posted = Signal(object)  # a Job with something to deliver

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.engine: Engine | None = None  # once torch has loaded
        self.loading = self.closed = False
        self._turn = threading.Condition()
        self._waiting: dict[Job, tuple[Callable[[], Any], Done, Failed]] = {}
        self._working: set[Job] = set()
        self._pool = QThreadPool(self, maxThreadCount=_POOL_THREADS)
        self._device = _DeviceThread(self, lambda: self.serve(0, lambda: self.closed))
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def load_engine(self) -> None:
        """The device's first job, so that no other thread ever imports torch."""
        if not (self.closed or self._device.isRunning()):
            self._device.start()
            self._set_loading(True)
            job = Job("Loading the engine", Priority.LOADING)
            self.start(job, Engine.load, self._take_engine, self._lack_engine)

    def with_engine(self, use: Callable[[Engine], object]) -> None:
        """Now, or as soon as it has loaded."""
        if self.engine:
            use(self.engine)
        else:
            self.engine_loaded.connect(lambda: self.with_engine(use))

    def start(
        self, job: Job, work: Callable[[], Any], done: Done = None, failed: Failed = None
    ) -> None:
        if self.closed:
            return
        if job.priority:
            self.load_engine()
        job._queue = self
        with self._turn:
            self._waiting[job] = work, done, failed or partial(self.report, job.label)
        if not job.priority:
            self._pool.start(partial(self._work_on, job))
        self.reconsider(job)

    def report(self, label: str, error: Exception) -> None:
        if not isinstance(error, NotStarted):
            self.failed.emit(f"{label} failed", error)

    def finish(self, job: Job) -> None:
        """Stop a job, wait for it, and call its callbacks now."""
        job.stop()
        with self._turn:
            self._turn.wait_for(lambda: job not in self._working)
        job.deliver()

    def close(self) -> None:
        """Cancel everything and wait: a thread that outlived the window would abort the process."""
        with self._turn:
            self.closed = True
            for job in (*self._waiting, *self._working):
                job.cancel()
            self._turn.notify_all()
        self._device.wait()
        self._pool.waitForDone()

    def reconsider(self, job: Job) -> None:
        with self._turn:
            if job.stopped and (order := self._waiting.pop(job, None)) and (failed := order[2]):
                job.tell(failed, NotStarted())
            self._turn.notify_all()

    def serve(self, above: int, until: Callable[[], object], seconds: float | None = None) -> None:
        """On the device's thread: do the jobs of a priority `above` this one, and wait `until`."""

        def most_urgent() -> Job | None:
            urgent = (job for job in self._waiting if (job.priority or 0) > above)
            return max(urgent, key=lambda job: job.priority or 0, default=None)

        while True:
            with self._turn:
                self._turn.wait_for(lambda: most_urgent() or until(), seconds)
                job = most_urgent()
            if job is None:
                return
            self._work_on(job)
            del job  # or an idle thread would keep it alive

    def _work_on(self, job: Job) -> None:
        with self._turn:
            if job not in self._waiting:
                return
            work, done, failed = self._waiting.pop(job)
            self._working.add(job)
        job.progress = 0.0, "Starting"
        try:
            callback, outcome = done, work()
        except Exception as error:
            callback, outcome = failed, error
        with self._turn:
            if callback:
                job.tell(callback, outcome)
            self._working.remove(job)
            self._turn.notify_all()

    def _deliver(self, job: Job) -> None:
        if not self.closed:
            job.deliver()

    def _take_engine(self, engine: Engine) -> None:
        self.engine = engine
        self._set_loading(False)
        self.engine_loaded.emit()

    def _lack_engine(self, error: Exception) -> None:
        self._set_loading(False)
        self.report("Loading the engine", error)

    def _set_loading(self, loading: bool) -> None:
        self.loading = loading
        self.loading_changed.emit()


class SerialQueue(QObject):
    """Jobs in a row: each starts after the callback of the one before, and sees what that did."""

    changed = Signal()  # `busy` or `label`

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self._row: deque[tuple[Job, Callable[[], Any], Done, Failed]] = deque()
        self._started = False

    @property
    def busy(self) -> bool:
        return bool(self._row) and not self._jobs.closed

    @property
    def label(self) -> str:
        return self._row[0][0].label if self._row else ""

    def submit(
        self, job: Job | str, work: Callable[[], Any], done: Done = None, failed: Failed = None
    ) -> None:
        """A label stands for a job in the pool."""
        job = Job(job) if isinstance(job, str) else job
        self._row.append((job, work, done, failed or partial(self._jobs.report, job.label)))
        self._start_next()

    def replace(
        self, job: Job | str, work: Callable[[], Any], done: Done = None, failed: Failed = None
    ) -> None:
        """For requests of which only the latest matters."""
        self.clear()
        self.submit(job, work, done, failed)

    def clear(self) -> None:
        """Stop the job in hand, and forget its callbacks and the jobs after it."""
        while len(self._row) > self._started:
            self._row.pop()
        if self._row:
            job, work, *_ = self._row[0]
            self._row[0] = job, work, None, None
            job.stop()

    def _start_next(self) -> None:
        if self._row and not self._started:
            self._started = True
            job, work, *_ = self._row[0]
            self._jobs.start(job, work, partial(self._end, True), partial(self._end, False))
        self.changed.emit()

    def _end(self, succeeded: bool, outcome: Any) -> None:
        _, _, done, failed = self._row.popleft()
        self._started = False
        try:
            if callback := done if succeeded else failed:
                callback(outcome)
        finally:
            self._start_next()
