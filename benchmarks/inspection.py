"""Measure what each inspection view costs a run, beside the same run without a window.

    python benchmarks/inspection.py [--steps 600] [--repeats 3] [--algorithms ctn,tiled]
        [--layouts default,network] [--rank 8] [--shared-core]

It runs on a bundled sample, and draws on the display if there is one. Settings and recovery files
go to a temporary folder.
"""

import argparse
from functools import partial

import numpy as np
from PySide6.QtWidgets import QApplication
from support.live_window import add_flags, opened_window, wait_until, wall_and_cpu_seconds

from ctn_gui.core.task import Method
from ctn_gui.document.model.document import Document
from ctn_gui.document.samples.catalogue import sample
from ctn_gui.document.session import Session
from ctn_gui.engine.run import driver as engine
from ctn_gui.gui.app import Workbench
from ctn_gui.inspection.views import GENERIC

LAYOUTS = ("all hidden", "default", *GENERIC, "bias", "network", "layers", "play", "units")


def show_layout(app: Workbench, layout: str) -> None:
    """Arrange the window as one of `LAYOUTS`, and wait until its views are drawn."""
    app.shell.layout.show_page("Restore")
    app.shell.layout.docks["Weights"].setVisible(layout != "all hidden")
    if layout not in LAYOUTS[:2]:
        units = layout == "units"
        app.inspect.inspector.show("weights" if units else layout, units=units)
    views = [view for view in (app.inspect.view, app.inspect.panel.view) if view.isVisible()]
    wait_until(lambda: all(view.is_up_to_date for view in views))


def measure_layouts(app: Workbench, method: Method, repeats: int, layouts: list[str]) -> None:
    """Print, for each layout, a run's speed in the window beside its speed without one."""
    controller, image = app.controller, sample()
    figures, frames, delays = [], [], []
    controller.runner.frame.connect(lambda _: frames.append(1))
    for view in (app.inspect.view, app.inspect.panel.view):
        view.drawn.connect(lambda: figures.append(1))

    def run() -> None:
        """Run the method in the window, and note the event loop's delays."""
        controller.start_run()
        delays.extend(wait_until(lambda: not controller.runner.running))

    def open_new_project() -> None:
        """Replace the window's project by one with only the sample."""
        controller.open_session(Session(Document(images=(image,), method=method), scratch=True))

    open_new_project()
    run()  # once, for what is loaded only the first time
    print(f"\n{method.algorithm} {dict(method.options)}, 256 × 256, median of {repeats}")
    print(
        "layout      speed kept (by processor time)  pictures/s  figures/s  moments  p99 delay ms"
    )
    for layout in layouts:
        headless, live, drawn = [], [], np.zeros(2)
        delays.clear()
        for _ in range(repeats):
            open_new_project()
            show_layout(app, layout)
            headless.append(wall_and_cpu_seconds(partial(engine.run, [image.task()], method)))
            QApplication.processEvents()
            figures.clear()
            frames.clear()
            live.append(wall_and_cpu_seconds(run))
            drawn += len(frames), len(figures)
        kept = "{:.0%} ({:.0%})".format(*np.median(np.divide(headless, live), axis=0))
        rates = ["{:.0f} ({:.0f})".format(*each / np.sum(live, axis=0)) for each in drawn]
        moments = len(app.inspect.inspector.moments)
        print(
            f"{layout:10}  {kept:>30}  {rates[0]:>10}  {rates[1]:>9}  {moments:7}"
            f"  {np.percentile(delays, 99):12.1f}",
            flush=True,
        )


def main() -> None:
    """Open the window, and measure each chosen algorithm in each chosen layout."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_flags(parser)
    parser.add_argument("--layouts", default=",".join(LAYOUTS), help="default: %(default)s")
    parser.add_argument("--rank", type=int, default=8)
    parser.add_argument("--algorithms", default="ctn,tiled")
    arguments = parser.parse_args()
    with opened_window(arguments.shared_core) as app:
        for algorithm in arguments.algorithms.split(","):
            options = {"device": "cpu"}
            if algorithm != "tiled":
                options |= {"iterations": arguments.steps, "rank": arguments.rank}
            method = Method(algorithm, options)
            measure_layouts(app, method, arguments.repeats, arguments.layouts.split(","))


if __name__ == "__main__":
    main()
