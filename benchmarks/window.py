"""Measure what the window costs a run, and how it copes with a 24-megapixel photograph.

    python benchmarks/window.py [--steps 600] [--repeats 3] [--shared-core]

It runs on a bundled sample, and draws on the display if there is one. Settings and recovery files
go to a temporary folder.
"""

import argparse
from dataclasses import replace

import numpy as np
from PIL import Image as Pillow
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from support.live_window import add_flags, opened_window, wait_until, wall_and_cpu_seconds

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.samples.catalogue import sample
from ctn_gui.document.session import Session
from ctn_gui.gui.app import Workbench

LEFT = Qt.MouseButton.LeftButton


def measure_live_runs(app: Workbench, steps: int, repeats: int) -> None:
    """Print the speed of GD, CTN and tCTN in the window, beside that without one."""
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
            """Run the method in the window, and note the event loop's delays."""
            controller.start_run()
            delays.extend(wait_until(lambda: not controller.runner.running))

        counter = controller.runner.frame.connect(lambda _, frames=frames: frames.append(1))
        for _ in range(repeats):
            headless.append(
                wall_and_cpu_seconds(lambda method=method: engine.run([image.task()], method))
            )
            live.append(wall_and_cpu_seconds(run))
        controller.runner.disconnect(counter)
        alone, watched = np.median(headless, axis=0), np.median(live, axis=0)
        kept = "{:.0%} ({:.0%})".format(*alone / watched)
        rate = "{:.0f} ({:.0f})".format(*len(frames) / np.sum(live, axis=0))
        print(
            f"{algorithm:6}  {alone[0]:10.2f}  {watched[0]:6.2f}  {kept:>30}"
            f"  {rate:>8}  {np.percentile(delays, 99):12.1f}"
        )


def measure_brush(app: Workbench, repeats: int) -> None:
    """Print the times of a brush move and of repairing a stroke, on 24 megapixels."""
    from ctn_gui.engine.run import driver as engine

    controller, small = app.controller, sample()
    pixels = np.array(Pillow.fromarray(small.original).resize((6000, 4000)))
    large = replace(Image.opened("large", Data(pixels)), missing=np.zeros((4000, 6000, 1), bool))
    controller.open_session(Session(Document(images=(large,)), scratch=True))
    app.shell.layout.set_folded(True)
    app.restore.tools.select_tool("brush")
    app.restore.tools.configure(size=24)
    view = app.restore.viewer.views[0]

    def stroke(length: int) -> list[np.ndarray]:
        """Press the mouse and move it `length` times. Return each move's wall and CPU time."""
        start = view.viewport.center().toPoint()
        QTest.mousePress(view, LEFT, pos=start)
        path = [start + QPoint(2 * step, step) for step in range(length)]
        return [
            wall_and_cpu_seconds(
                lambda point=point: (QTest.mouseMove(view, point), QApplication.processEvents())
            )
            for point in path
        ]

    def release() -> None:
        """Release the mouse, and wait until the stroke has been applied."""
        QTest.mouseRelease(view, LEFT, pos=view.viewport.center().toPoint())
        wait_until(lambda: not controller.edit_queue.busy)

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
        firsts.append(
            wall_and_cpu_seconds(lambda: engine.run([replace(small.task(), truth=None)], fast))
        )
        app.restore.viewer.camera.move_to(QPointF(500 + 400 * turn, 800), view.zoom)
        stroke(100)
        repairs.append(wall_and_cpu_seconds(release))
    assert controller.image and controller.image.retouched
    first, repair = (np.median(each[1:], axis=0) for each in (firsts, repairs))
    ratio = repair / first
    print(
        f"repairing a stroke 220 pixels long: {1000 * repair[0]:.0f} ms, which is {ratio[0]:.1f} "
        f"({ratio[1]:.1f}) first results at 256 × 256, of {1000 * first[0]:.0f} ms each"
    )


def measure_slice_steps(app: Workbench, repeats: int) -> None:
    """Print the time of a step through noisy slices, with the truth, input and result plotted."""
    controller, times = app.controller, {}
    for length in (200, 20_000):
        values = np.random.default_rng(0).normal(100, 20, (16, 16, length)).astype(np.float32)
        image = Image.opened("noise", Data(values, axes=("rows", "columns", "time")))
        image = generate_mask(image.edited(experiment=True), MaskRecipe(rate=0.1))
        document = Document(images=(image,), stack_method=Method("smoothing"))
        controller.open_session(Session(document, scratch=True))
        controller.start_run()
        wait_until(lambda: not controller.runner.running)

        def step() -> None:
            """Go to the next slice, and repaint."""
            controller.slices.step(1)
            QApplication.processEvents()
            QApplication.processEvents()

        times[length] = np.median([wall_and_cpu_seconds(step)[1] for _ in range(repeats + 2)])
    print(
        f"\na step through 20,000 slices: {1000 * times[20_000]:.0f} ms of processor time, which is"
        f" {times[20_000] / times[200]:.1f} times that through 200"
    )


def main() -> None:
    """Open the window, and measure the live runs, the brush and the steps through slices."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_flags(parser)
    arguments = parser.parse_args()
    with opened_window(arguments.shared_core) as app:
        measure_live_runs(app, arguments.steps, arguments.repeats)
        measure_brush(app, arguments.repeats)
        measure_slice_steps(app, arguments.repeats)


if __name__ == "__main__":
    main()
