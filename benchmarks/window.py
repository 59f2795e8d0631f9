"""What the window costs a run, and how it copes with a 24-megapixel photograph.

    python benchmarks/window.py [--steps 600] [--repeats 3] [--shared-core]

It draws on the display if there is one. Settings and recovery files go to a temporary folder.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image as Pillow
from PySide6.QtCore import QEventLoop, QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.model import Document, Image
from ctn_gui.document.samples import sample
from ctn_gui.document.session import Session
from ctn_gui.gui.app import Workbench, collect_garbage_here
from ctn_gui.gui.model import live as live_job
from ctn_gui.gui.widgets import messages

TICK_MS = 10
LEFT = Qt.MouseButton.LeftButton


def wait(finished: Callable[[], object]) -> list[float]:
    """Run the event loop until `finished`. Returns how late each tick was, in milliseconds."""
    loop, ticks = QEventLoop(), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if finished():
            loop.quit()

    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return list((1000 * np.diff(ticks) - TICK_MS).clip(min=0))


def timed(work: Callable[[], object]) -> np.ndarray:
    """Seconds on the wall clock, and of processor time on all threads."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


class ProcessorTimer(QTimer):
    """A single shot that counts only this process's processor time."""

    def __init__(self, due: Callable[[], object]) -> None:
        super().__init__(interval=TICK_MS)
        self._due, self._at = due, 0.0
        self.timeout.connect(self._look)

    def start(self, milliseconds: int = 0) -> None:
        self._at = time.process_time() + milliseconds / 1000
        super().start()

    def _look(self) -> None:
        if time.process_time() >= self._at:
            self.stop()
            self._due()


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, default=600, help="of each method that takes steps")
    parser.add_argument("--repeats", type=int, default=3)
    text = "pace the frames by processor time, as if the app had one core to itself"
    parser.add_argument("--shared-core", action="store_true", help=text)


def live_runs(app: Workbench, steps: int, repeats: int) -> None:
    from ctn_gui.engine.run import driver as engine

    controller, image = app.controller, sample(damage=MaskRecipe(pattern="channels"))
    print(f"{steps} steps at rank 8 on 256 × 256, median of {repeats}")
    print("method  headless s  live s  speed kept (by processor time)  frames/s  p99 delay ms")
    for algorithm in ("gd", "ctn", "tctn"):
        method = Method(algorithm, {"iterations": steps, "device": "cpu"})
        engine.run([image.task()], Method(algorithm, {**method.options, "iterations": 10}))
        controller.open_session(Session(Document(images=(image,), method=method), scratch=True))
        headless, live, delays, frames = [], [], [], []

        def run(delays: list[float] = delays) -> None:
            controller.start_run()
            delays.extend(wait(lambda: not controller.runner.running))

        counter = controller.runner.frame.connect(lambda _, frames=frames: frames.append(1))
        for _ in range(repeats):
            headless.append(timed(lambda method=method: engine.run([image.task()], method)))
            live.append(timed(run))
        controller.runner.disconnect(counter)
        alone, watched = np.median(headless, axis=0), np.median(live, axis=0)
        kept = "{:.0%} ({:.0%})".format(*alone / watched)
        rate = "{:.0f} ({:.0f})".format(*len(frames) / np.sum(live, axis=0))
        print(
            f"{algorithm:6}  {alone[0]:10.2f}  {watched[0]:6.2f}  {kept:>30}"
            f"  {rate:>8}  {np.percentile(delays, 99):12.1f}"
        )


def large_photograph(app: Workbench, repeats: int) -> None:
    from ctn_gui.engine.run import driver as engine

    controller, small = app.controller, sample()
    pixels = np.array(Pillow.fromarray(small.original).resize((6000, 4000)))
    large = replace(Image.opened("large", Data(pixels)), missing=np.zeros((4000, 6000, 1), bool))
    controller.open_session(Session(Document(images=(large,)), scratch=True))
    app.shell.layout.fold(True)
    app.restore.tools.take("brush")
    app.restore.tools.configure(size=24)
    view = app.restore.viewer.views[0]

    def stroke(length: int) -> list[np.ndarray]:
        start = view.viewport.center().toPoint()
        QTest.mousePress(view, LEFT, pos=start)
        path = [start + QPoint(2 * step, step) for step in range(length)]
        return [
            timed(lambda point=point: (QTest.mouseMove(view, point), QApplication.processEvents()))
            for point in path
        ]

    def release() -> None:
        QTest.mouseRelease(view, LEFT, pos=view.viewport.center().toPoint())
        wait(lambda: not controller.lane.busy)

    print("\n6000 × 4000, a brush of 24 pixels (processor time in brackets)")
    for name in ("fitted", "at 100%"):
        QApplication.processEvents()
        moves = 1000 * np.array(stroke(100))
        release()
        middle, worst = np.median(moves, axis=0), np.percentile(moves, 99, axis=0)
        print(
            f"brush move {name}, with its repaint: median {middle[0]:.1f} ms ({middle[1]:.1f}), "
            f"p99 {worst[0]:.1f} ms ({worst[1]:.1f})"
        )
        view.actual_size()

    app.restore.tools.set_repairing(True)
    fast, firsts, repairs = Method("tiled", {"effort": "fast", "device": "cpu"}), [], []
    controller.set_method(fast)
    for turn in range(repeats + 1):
        firsts.append(timed(lambda: engine.run([replace(small.task(), truth=None)], fast)))
        app.restore.viewer.camera.look(QPointF(500 + 400 * turn, 800), view.zoom)
        stroke(100)
        repairs.append(timed(release))
    assert controller.image and controller.image.retouched
    first, repair = (np.median(each[1:], axis=0) for each in (firsts, repairs))
    ratio = repair / first
    print(
        f"repairing a stroke 220 pixels long: {1000 * repair[0]:.0f} ms, which is {ratio[0]:.1f} "
        f"({ratio[1]:.1f}) first results at 256 × 256, of {1000 * first[0]:.0f} ms each"
    )


@contextmanager
def opened_window(shared_core: bool = False) -> Iterator[Workbench]:
    """The window at 1280 × 720 as a first start leaves it, with the engine loaded."""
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
        wait(lambda: jobs.engine)
        print(f"{QApplication.platformName()}; {jobs.engine.devices['cpu']}")
        try:
            yield app
        finally:
            jobs.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_flags(parser)
    arguments = parser.parse_args()
    with opened_window(arguments.shared_core) as app:
        live_runs(app, arguments.steps, arguments.repeats)
        large_photograph(app, arguments.repeats)


if __name__ == "__main__":
    main()
