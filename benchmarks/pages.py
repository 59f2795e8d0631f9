"""What the Compare page costs its runs, and how the Compress page copes with a large photograph.

python benchmarks/pages.py PHOTOGRAPH [--steps 300]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from window import opened_window, timed, wait

from ctn_gui.core.task import Method
from ctn_gui.engine.study.sweep import variants
from ctn_gui.gui.app import Workbench


def comparing(app: Workbench, steps: int) -> None:
    from ctn_gui.engine.run import driver as engine

    app.shell.layout.show_page("Compare")
    task, delays = app.controller.image.task(), []
    methods = {
        name: Method(name, {"iterations": steps, "device": "cpu"}) for name in ("gd", "ctn", "tctn")
    }
    for name in methods:
        engine.run([task], Method(name, {"iterations": 2, "device": "cpu"}))

    def compare() -> None:
        app.comparisons.start(app.controller.image, variants(methods, {}))
        delays.extend(wait(lambda: not app.comparisons.running))

    headless = timed(lambda: [engine.run([task], method) for method in methods.values()])
    kept = "{:.0%} ({:.0%} by processor time)".format(*headless / timed(compare))
    print(f"gd, ctn and tctn, {steps} steps each, on the Compare page: {kept} of headless speed")
    print(f"p99 delay of the event loop: {np.percentile(delays, 99):.0f} ms")


def compressing(app: Workbench, photograph: Path) -> None:
    app.files.open_paths([photograph])
    wait(lambda: not app.controller.lane.busy)
    app.shell.layout.show_page("Compress")
    page, delays, ticks = app.compress, [], [time.thread_time()]

    def ready() -> bool:
        ticks.append(time.thread_time())
        return page.save.isEnabled()

    print(f"\n{photograph.name} on the Compress page (processor time in brackets)")
    for rank in (12, 13, 6, 7, 5):
        page.controls.slider.setValue(rank)
        wall, processor = timed(lambda: delays.extend(wait(ready)))
        print(
            f"rank {rank:2}: shown after {wall:.1f} s ({processor:.1f}),"
            f" {page.shown.size / 1e6:.2f} MB, {page.shown.scores.psnr:.2f} dB"
        )
    print(
        f"delay of the event loop: p99 {np.percentile(delays, 99):.0f} ms, at worst"
        f" {max(delays):.0f} ms ({1000 * np.diff(ticks).max():.0f} on the window's thread)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photograph", type=Path)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    with opened_window() as app:
        comparing(app, arguments.steps)
        compressing(app, arguments.photograph)


if __name__ == "__main__":
    main()
