"""What each inspection view costs a run, beside the same run without a window.

    python benchmarks/inspection.py [--steps 600] [--repeats 3] [--algorithms ctn,tiled]

It draws on the display if there is one. Settings and recovery files go to a temporary folder.
"""

import argparse
from functools import partial

import numpy as np
from PySide6.QtWidgets import QApplication
from window import opened_window, timed, wait

from ctn_gui.core.task import Method
from ctn_gui.document.model import Document
from ctn_gui.document.samples import sample
from ctn_gui.document.session import Session
from ctn_gui.engine import run as engine
from ctn_gui.gui.app import Workbench
from ctn_gui.inspection.views import GENERIC

LAYOUTS = ("all hidden", "default", *GENERIC, "bias", "network", "layers", "play", "units")


def arrange(app: Workbench, layout: str) -> None:
    app.shell.layout.show_page("Restore")
    app.shell.layout.docks["Weights"].setVisible(layout != "all hidden")
    if layout not in LAYOUTS[:2]:
        units = layout == "units"
        app.inspect.inspector.show("weights" if units else layout, units=units)
    views = [view for view in (app.inspect.view, app.inspect.panel.view) if view.isVisible()]
    wait(lambda: all(view.settled for view in views))


def measure(app: Workbench, method: Method, repeats: int) -> None:

    controller, image = app.controller, sample()
    figures, delays = [], []
    for view in (app.inspect.view, app.inspect.panel.view):
        view.drawn.connect(lambda: figures.append(1))

    def run() -> None:
        controller.start_run()
        delays.extend(wait(lambda: not controller.runner.running))

    def afresh() -> None:
        controller.open_session(Session(Document(images=(image,), method=method), scratch=True))

    afresh()
    run()  # once, for what is loaded only the first time
    print(f"\n{method.algorithm} {dict(method.options)}, 256 × 256, median of {repeats}")
    print("layout      speed kept (by processor time)  figures  moments  p99 delay ms")
    for layout in LAYOUTS:
        headless, live, drawn = [], [], 0
        delays.clear()
        for _ in range(repeats):
            afresh()
            arrange(app, layout)
            headless.append(timed(partial(engine.run, [image.task()], method)))
            QApplication.processEvents()
            figures.clear()
            live.append(timed(run))
            drawn += len(figures)
        kept = "{:.0%} ({:.0%})".format(*np.median(np.divide(headless, live), axis=0))
        moments = len(app.inspect.inspector.moments)
        print(
            f"{layout:10}  {kept:>30}  {drawn // repeats:7}  {moments:7}"
            f"  {np.percentile(delays, 99):12.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=600, help="of each method but the tiled one")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--algorithms", default="ctn,tiled")
    arguments = parser.parse_args()
    with opened_window() as app:
        for algorithm in arguments.algorithms.split(","):
            steps = {} if algorithm == "tiled" else {"iterations": arguments.steps}
            measure(app, Method(algorithm, {**steps, "device": "cpu"}), arguments.repeats)


if __name__ == "__main__":
    main()
