"""Loading the engine, and starting, pausing and stopping its runs."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from ctn_gui.core.records import Frame
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.model.live import Request, Worker

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver


@dataclass(frozen=True)
class Engine:
    """What is known only once torch has loaded."""

    solvers: dict[str, type["Solver"]]
    devices: dict[str, str]  # name and description
    advice: str | None


def _load_engine() -> Engine:
    from skimage.metrics import structural_similarity  # noqa: F401  (or the first frame waits)

    from ctn_gui.engine import run  # noqa: F401
    from ctn_gui.solvers import installed
    from ctn_gui.tensor import devices

    devices.limit_threads(max(1, (os.cpu_count() or 1) - 1))  # a core stays free for the window
    described = {name: devices.describe(name) for name in devices.available()}
    return Engine(dict(installed()), described, devices.advice())


class Runner(QObject):
    """At most one run at a time. Start runs with `Controller.start_run`, which keeps results."""

    engine_loaded = Signal()
    state_changed = Signal()  # running, paused or idle
    started = Signal(object)  # Request
    frame = Signal(object)  # Frame, a few times a second, for drawing
    recorded = Signal(object)  # Frame, at each step chosen with `record`
    ended = Signal(object, object, object)  # Request, list[Result], Exception | None

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.engine: Engine | None = None
        self.latest: Frame | None = None  # of the run in progress
        self.loader = Background(self)
        self._worker: Worker | None = None
        self._inspectors: set[object] = set()
        self._schedules: dict[object, Callable[[int], bool]] = {}
        self._delay = 0.0
        self._focus: str | None = None
        self._loaded = threading.Event()

    def load_engine(self) -> None:
        def load() -> Engine:
            try:
                return _load_engine()
            finally:
                self._loaded.set()

        if not (self.engine or self.loader.busy):
            self.loader.submit("Loading the engine", load, self._engine_ready, self._no_engine)

    def title(self, algorithm: str) -> str:
        solver = self.engine.solvers.get(algorithm) if self.engine else None
        return solver.title if solver else algorithm

    @property
    def request(self) -> Request | None:
        return self._worker.request if self._worker else None

    @property
    def running(self) -> bool:
        return self._worker is not None

    @property
    def paused(self) -> bool:
        return self._worker is not None and self._worker.watcher.paused

    @property
    def progress(self) -> tuple[float, str]:
        """From 0 to 1, and what is being done."""
        return self._worker.watcher.progress if self._worker else (0.0, "")

    def start(self, request: Request, paused: bool = False) -> None:
        assert self._worker is None
        self.load_engine()
        self._worker = worker = Worker(self, request)
        worker.frame.connect(self._receive, Qt.ConnectionType.QueuedConnection)
        worker.finished.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        worker.watcher.allow(1 if paused else None)
        self.started.emit(request)
        self._steer()
        self.state_changed.emit()
        self._launch()

    def wait_for_engine(self) -> None:
        """A background job calls this before it imports anything that needs torch."""
        self._loaded.wait()

    def pause(self) -> None:
        self._allow(0)

    def resume(self) -> None:
        self._allow(None)

    def step(self) -> None:
        self._allow(1)

    def stop(self) -> None:
        """The run ends soon after, and keeps its result."""
        if self._worker:
            self._worker.watcher.stop()

    def halt(self, keep: bool) -> None:
        """Stop, and wait for the thread. The result is dropped unless `keep` is set."""
        if worker := self._worker:
            worker.watcher.stop()
            worker.wait()
            worker.results, worker.error = worker.results if keep else [], None
            self._end(worker)

    def want_internals(self, owner: object, wanted: bool) -> None:
        """Frames carry `Cores` while any owner wants them."""
        (self._inspectors.add if wanted else self._inspectors.discard)(owner)
        self._steer()

    def record(self, owner: object, chosen: Callable[[int], bool] | None) -> None:
        """Emit `recorded` at each step that `chosen` accepts. It runs on the solver's thread."""
        if chosen:
            self._schedules[owner] = chosen
        else:
            self._schedules.pop(owner, None)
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
        if self._worker:
            watcher, ids = self._worker.watcher, [each.id for each in self._worker.request.images]
            watcher.wants_internals = bool(self._inspectors)
            watcher.schedules = tuple(self._schedules.values())
            watcher.delay = self._delay
            if self._focus in ids:
                watcher.focus = ids.index(self._focus)

    def _allow(self, steps: int | None) -> None:
        if self._worker:
            self._worker.watcher.allow(steps)
            self.state_changed.emit()

    def _engine_ready(self, engine: Engine) -> None:
        self.engine = engine
        self._launch()
        self.engine_loaded.emit()

    def _no_engine(self, error: Exception) -> None:
        self.halt(keep=False)
        self.loader.failed.emit("Loading the engine", error)

    def _launch(self) -> None:
        # Two threads that import torch at once can each see the other's half-made modules.
        if self._worker and self.engine:
            self._worker.start()

    def _receive(self, frame: Frame, drawn: bool, recorded: bool) -> None:
        worker = self._worker
        if worker is None or self.sender() is not worker:
            return
        # Not at once: the repaints that this frame causes are part of its cost.
        QTimer.singleShot(1 if drawn else 0, worker, lambda: worker.watcher.acknowledge(drawn))
        if recorded:
            self.recorded.emit(frame)
        if drawn:
            self.latest = frame
            self.frame.emit(frame)

    def _finish(self) -> None:
        if self._worker and self.sender() is self._worker:
            self._worker.wait()
            self._end(self._worker)

    def _end(self, worker: Worker) -> None:
        self._worker = self.latest = None
        worker.deleteLater()
        self.ended.emit(worker.request, worker.results, worker.error)
        worker.results, worker.error = [], None
        self.state_changed.emit()
