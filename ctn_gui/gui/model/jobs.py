"""Work that must not hold up the window."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, Signal


@dataclass(frozen=True)
class _Job:
    label: str
    work: Callable[[], Any]
    done: Callable[[Any], object] | None
    failed: Callable[[Exception], object] | None


class _Thread(QThread):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.work: Callable[[], Any] | None = None
        self.outcome: tuple[Any, Exception | None] = (None, None)

    def run(self) -> None:
        assert self.work is not None
        try:
            self.outcome = self.work(), None
        except Exception as error:
            self.outcome = None, error


class Background(QObject):
    """Runs jobs on a thread, one at a time and in order. Callbacks run on the window's thread.

    A job starts only after the previous one's callback, so it sees what that callback did.
    The window closes every Background among its descendants before it goes.
    """

    changed = Signal()  # `busy` or `label`
    failed = Signal(str, object)  # label and error, of a job with no `failed` of its own

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.closing = threading.Event()  # long jobs should look at this, and return early
        self._jobs: deque[_Job] = deque()
        self._thread = _Thread(self)
        self._thread.finished.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @property
    def label(self) -> str:
        return self._jobs[0].label if self._jobs else ""

    def submit(
        self,
        label: str,
        work: Callable[[], Any],
        done: Callable[[Any], object] | None = None,
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """Call `work`, which must touch no widget, then `done` with its result."""
        if not self.closing.is_set():
            self._jobs.append(_Job(label, work, done, failed))
            self._start()

    def drop_waiting(self) -> None:
        """Forget the jobs that have not started, as when only the latest request matters."""
        while len(self._jobs) > (self._thread.work is not None):
            self._jobs.pop()

    def close(self) -> None:
        """Wait for the job in hand. No callback is called after this."""
        self.closing.set()
        self._thread.wait()
        self._jobs.clear()

    def retire(self) -> None:
        """Close without waiting, and be deleted once the job in hand has ended."""
        self.closing.set()
        self._thread.finished.connect(self.deleteLater)
        if not self._thread.isRunning():
            self.deleteLater()

    def _start(self) -> None:
        if self._jobs and self._thread.work is None:
            self._thread.work = self._jobs[0].work
            self._thread.start()
        self.changed.emit()

    def _finish(self) -> None:
        if self.closing.is_set():
            return
        self._thread.wait()
        job = self._jobs.popleft()
        (result, error), self._thread.outcome = self._thread.outcome, (None, None)
        self._thread.work = None
        try:
            if error is None:
                if job.done:
                    job.done(result)
            elif job.failed:
                job.failed(error)
            else:
                self.failed.emit(job.label, error)
        finally:
            self._start()
