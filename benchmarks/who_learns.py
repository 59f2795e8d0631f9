"""How much of the picture CTN's networks carry, and what shifted foldings gain.

    python benchmarks/who_learns.py DATA [--images 5] [--best-images 1]

DATA holds div2k256/. Each picture runs alone, with 90% of its channel values missing.
"""

import argparse
from pathlib import Path
from statistics import fmean

from paper_runs import Case, evenly, on_cpu, timed

from ctn_gui.core.options import Value
from ctn_gui.engine.run import run
from ctn_gui.inspection.snapshot import Inspected, Snapshot
from ctn_gui.solvers.paper import TransferredNetwork
from ctn_gui.solvers.paper.views import figures
from ctn_gui.storage.images import list_images


def row(label: str, files: list[Path], algorithm: str, **options: Value) -> None:
    tasks = [Case(rate=0.9).task(file, seed) for seed, file in enumerate(files)]
    method = on_cpu(algorithm, **options)
    results, seconds = timed(lambda: [run([task], method)[0] for task in tasks])
    subjects = (Inspected(picture=task.clean.pixels, given=task.pixels) for task in tasks)
    runs = list(map(Snapshot.of_result, subjects, results))
    sizes = ([*map(figure, runs)] for figure in (figures.share, figures.first_change))
    spans = " | ".join(f"{min(each):.0%} to {max(each):.0%}" for each in sizes)
    psnr = fmean(each.psnr for each in runs)
    print(
        f"| {label} | {len(runs)} | {psnr:.2f} | {spans} | {seconds / len(runs):.1f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--images", type=int, default=5)
    parser.add_argument("--best-images", type=int, default=1, help="for the rows of Best picture")
    arguments = parser.parse_args()
    files = list_images(arguments.data / "div2k256")
    some, few = evenly(files, arguments.images), evenly(files, arguments.best_images)
    row("CTN, defaults", some, "ctn")
    row(
        "CTN, fast bias cores",
        some,
        "ctn",
        learning_rate="auto",
        network_rate=2e-4,
        first_layer_factor=1,
    )
    row("tCTN, defaults", some, "tctn")
    row("tCTN, first layer factor 1", some, "tctn", first_layer_factor=1)
    best = TransferredNetwork.best_settings
    row("tCTN, defaults", few, "tctn")
    row("tCTN, Best picture without shifts", few, "tctn", **{**best, "shifts": 1})
    row("tCTN, Best picture", few, "tctn", **best)


if __name__ == "__main__":
    main()
