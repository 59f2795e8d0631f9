"""How much of the picture the core networks carry, and what shifted foldings gain.

    python benchmarks/who_learns.py DATA [--images 4] [--parts steps,shifts]

DATA holds div2k256/. Each picture runs alone, unless the row says otherwise.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from paper_runs import Case, evenly, on_cpu, table, timed

from ctn_gui.core.options import Value
from ctn_gui.core.task import Task
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.io.images import list_images
from ctn_gui.solvers.paper import TransferredNetwork
from ctn_gui.solvers.paper.ctn import BY_BIAS
from ctn_gui.solvers.paper.views import figures

# The damage, the rank, and whether the pictures run jointly.
CASES = {
    "90% missing, rank 8": (Case(rate=0.9), 8, False),
    "The same, jointly": (Case(rate=0.9), 8, True),
    "90% missing, rank 4": (Case(rate=0.9), 4, False),
    "70% missing, rank 16": (Case(rate=0.7), 16, False),
    "SNR 10 dB, rank 12": (Case(snr=10), 12, False),
}


def fitted(tasks: list[Task], joint: bool, algorithm: str, **options: Value) -> list[Snapshot]:
    method, batches = on_cpu(algorithm, **options), [tasks] if joint else [[t] for t in tasks]
    results = [result for batch in batches for result in run(batch, method)]
    subjects = (InspectedRun(picture=task.clean.pixels, given=task.pixels) for task in tasks)
    return list(map(Snapshot.of_result, subjects, results))


def psnr(runs: list[Snapshot]) -> str:
    return f"{fmean(each.psnr for each in runs):.2f}"


def span(values: Iterator[float]) -> str:
    ordered = sorted(values)
    return f"{ordered[0]:.0%} to {ordered[-1]:.0%}"


def steps(files: list[Path]) -> str:
    rows = []
    for label, (damage, rank, joint) in CASES.items():
        tasks = [damage.task(file, seed) for seed, file in enumerate(files)]
        ctn, by_bias = (fitted(tasks, joint, "ctn", rank=rank, **each) for each in ({}, BY_BIAS))
        tctn, still = (
            fitted(tasks, joint, "tctn", rank=rank, **each)
            for each in ({}, {"first_layer_factor": 1})
        )
        share, change = (
            span(map(figures.main_cores_variance, ctn)),
            span(map(figures.relative_change, tctn)),
        )
        rows.append([label, share, psnr(ctn), psnr(by_bias), change, psnr(tctn), psnr(still)])
    heading = [
        "CTN's share",
        "PSNR",
        "With fast bias cores",
        "tCTN's change",
        "PSNR",
        "At factor 1",
    ]
    return table(["", *heading], rows)


def shifts(files: list[Path]) -> str:
    tasks = [Case(rate=0.9).task(file, seed) for seed, file in enumerate(files)]
    rows = []
    for label, options in (("Defaults", {}), ("Best picture", TransferredNetwork.best_settings)):
        row = [label]
        for count in (1, 8):
            settings = {**options, "shifts": count}
            runs, seconds = timed(lambda each=settings: fitted(tasks, False, "tctn", **each))
            row.append(f"{psnr(runs)} dB, {seconds / len(runs):.1f} s")
        rows.append(row)
    return table(["tCTN, 90% missing", "`--shifts 1`", "`--shifts 8`"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (steps, shifts)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--images", type=int, default=4)
    parser.add_argument("--parts", default=",".join(parts))
    arguments = parser.parse_args()
    files = evenly(list_images(arguments.data / "div2k256"), arguments.images)
    for name in arguments.parts.split(","):
        print(parts[name](files), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
