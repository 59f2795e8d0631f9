"""Measure what the Compare page costs its runs, and the Compress page on a large photograph.

    python benchmarks/pages.py [DATA] [--steps 300]

It draws on the display if there is one.
"""

import time
from pathlib import Path

import numpy as np
from support.harness import make_parser
from support.live_window import opened_window, wait_until, wall_and_cpu_seconds
from support.public_data import open_data

from ctn_gui.core.task import Method
from ctn_gui.engine.study.sweep import variants
from ctn_gui.gui.app import Workbench


def measure_compare_page(app: Workbench, steps: int) -> None:
    """Print the speed of three methods on the Compare page, beside that without a window."""
    from ctn_gui.engine.run import driver as engine

    app.shell.layout.show_page("Compare")
    task, delays = app.controller.image.task(), []
    methods = {
        name: Method(name, {"iterations": steps, "device": "cpu"}) for name in ("gd", "ctn", "tctn")
    }
    for name in methods:
        engine.run([task], Method(name, {"iterations": 2, "device": "cpu"}))

    def compare() -> None:
        """Run the comparison in the window, and note the event loop's delays."""
        app.comparisons.start(app.controller.image, variants(methods, {}))
        delays.extend(wait_until(lambda: not app.comparisons.running))

    headless = wall_and_cpu_seconds(
        lambda: [engine.run([task], method) for method in methods.values()]
    )
    kept = "{:.0%} ({:.0%} by processor time)".format(*headless / wall_and_cpu_seconds(compare))
    print(f"gd, ctn and tctn, {steps} steps each, on the Compare page: {kept} of headless speed")
    print(f"p99 delay of the event loop: {np.percentile(delays, 99):.0f} ms")


def measure_compress_page(app: Workbench, photograph: Path) -> None:
    """Print how soon the Compress page shows each of five ranks, and its delays."""
    app.files.open_paths([photograph])
    wait_until(lambda: not app.controller.edit_queue.busy)
    app.shell.layout.show_page("Compress")
    page, delays, ticks = app.compress, [], [time.thread_time()]

    def ready() -> bool:
        """Note the window thread's CPU time, and return whether the result is shown."""
        ticks.append(time.thread_time())
        return page.save.isEnabled()

    print(f"\n{photograph.name} on the Compress page (processor time in brackets)")
    for rank in (12, 13, 6, 7, 5):
        page.controls.slider.setValue(rank)
        wall, processor = wall_and_cpu_seconds(lambda: delays.extend(wait_until(ready)))
        print(
            f"rank {rank:2}: shown after {wall:.1f} s ({processor:.1f}),"
            f" {page.shown.size / 1e6:.2f} MB, {page.shown.scores.psnr:.2f} dB"
        )
    print(
        f"delay of the event loop: p99 {np.percentile(delays, 99):.0f} ms, at worst"
        f" {max(delays):.0f} ms ({1000 * np.diff(ticks).max():.0f} on the window's thread)"
    )


def main() -> None:
    """Open the window, and measure both pages."""
    parser = make_parser(__doc__)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    photograph = open_data(arguments.data).path("photo_16mp.jpg")
    with opened_window() as app:
        measure_compare_page(app, arguments.steps)
        measure_compress_page(app, photograph)


if __name__ == "__main__":
    main()
