"""These functions open the real window for a benchmark, and time its event loop."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from ctn_gui.gui.app import Workbench, collect_garbage_here
from ctn_gui.gui.model import live as live_job
from ctn_gui.gui.widgets import messages

TICK_MS = 10


def wait_until(finished: Callable[[], object]) -> list[float]:
    """Run the event loop until `finished()` is true. Return how late each tick was, in ms."""
    loop, ticks = QEventLoop(), [time.perf_counter()]

    def tick() -> None:
        """Note the time, and end the loop if the wait is over."""
        ticks.append(time.perf_counter())
        if finished():
            loop.quit()

    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return list((1000 * np.diff(ticks) - TICK_MS).clip(min=0))


def wall_and_cpu_seconds(work: Callable[[], object]) -> np.ndarray:
    """Call `work`, and return its seconds on the wall clock and of CPU time on all threads."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


class ProcessorTimer(QTimer):
    """A single-shot timer that counts this process's CPU time, and not the wall clock."""

    def __init__(self, due: Callable[[], object]) -> None:
        super().__init__(interval=TICK_MS)
        self._due, self._at = due, 0.0
        self.timeout.connect(self._fire_if_due)

    def start(self, milliseconds: int = 0) -> None:
        """Start waiting for this many milliseconds of CPU time."""
        self._at = time.process_time() + milliseconds / 1000
        super().start()

    def _fire_if_due(self) -> None:
        """Stop and call the callback, once enough CPU time has passed."""
        if time.process_time() >= self._at:
            self.stop()
            self._due()


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add --steps, --repeats and --shared-core, which the window's benchmarks share."""
    parser.add_argument("--steps", type=int, default=600, help="of each method that takes steps")
    parser.add_argument("--repeats", type=int, default=3)
    text = "pace the frames by processor time, as if the app had one core to itself"
    parser.add_argument("--shared-core", action="store_true", help=text)


@contextmanager
def opened_window(shared_core: bool = False) -> Iterator[Workbench]:
    """Open the window at 1280 × 720 as a first start leaves it, with the engine loaded.

    Settings go to a temporary folder. With `shared_core`, frames are paced by CPU time.
    """
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    QApplication([])
    with tempfile.TemporaryDirectory() as folder:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
        messages.data_folder = lambda: Path(folder)
        app = Workbench()
        collect_garbage_here(app.controller)
        if shared_core:
            live_job.time = SimpleNamespace(perf_counter=time.process_time)
            for view in (app.inspect.view, app.inspect.panel.view):
                view._rest = ProcessorTimer(view.refresh)
        app.window.showNormal()
        app.window.resize(1280, 720)
        app.start(argparse.Namespace(files=[]))
        jobs = app.controller.jobs
        wait_until(lambda: jobs.engine)
        print(f"{QApplication.platformName()}; {jobs.engine.devices['cpu']}")
        try:
            yield app
        finally:
            jobs.close()
