"""Measure how much of the picture the core networks carry, and what shifted foldings gain.

    python benchmarks/network_share.py [DATA] [--images 4] [--parts steps,shifts]

Each picture runs alone, unless the row says otherwise.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from support.harness import evenly_spaced, make_parser, table, timed
from support.public_data import open_data
from support.runs import DamageCase, prepared_method

from ctn_gui.core.options import Value
from ctn_gui.core.task import Task
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers.paper import TransferredNetwork
from ctn_gui.solvers.paper.views import figures

METHODS = ("gd", "ctn", "tctn")
# The damage, the rank, and whether the pictures run jointly.
CASES = {
    "90% missing, rank 8": (DamageCase(rate=0.9), 8, False),
    "The same, jointly": (DamageCase(rate=0.9), 8, True),
    "90% missing, rank 4": (DamageCase(rate=0.9), 4, False),
    "70% missing, rank 16": (DamageCase(rate=0.7), 16, False),
    "SNR 10 dB, rank 12": (DamageCase(snr=10), 12, False),
}


def fit_snapshots(
    tasks: list[Task], joint: bool, algorithm: str, **options: Value
) -> list[Snapshot]:
    """Run an algorithm on the tasks, jointly or one by one, and return each result's snapshot."""
    method, batches = (
        prepared_method(algorithm, **options),
        [tasks] if joint else [[t] for t in tasks],
    )
    results = [result for batch in batches for result in run(batch, method)]
    subjects = (InspectedRun(picture=task.clean.pixels, given=task.pixels) for task in tasks)
    return list(map(Snapshot.of_result, subjects, results))


def mean_psnr(runs: list[Snapshot]) -> str:
    """Format the mean PSNR of some runs."""
    return f"{fmean(each.psnr for each in runs):.2f}"


def format_range(values: Iterator[float]) -> str:
    """Format the least and the greatest of some fractions, such as "12% to 34%"."""
    ordered = sorted(values)
    return f"{ordered[0]:.0%} to {ordered[-1]:.0%}"


def compare_step_sizes(files: list[Path]) -> str:
    """Return a table of the methods' PSNR, and of what the networks learn."""
    rows = []
    for label, (damage, rank, joint) in CASES.items():
        tasks = [damage.task(file, seed) for seed, file in enumerate(files)]
        gd, ctn, tctn = (fit_snapshots(tasks, joint, name, rank=rank) for name in METHODS)
        share = format_range(map(figures.main_cores_variance, ctn))
        change = format_range(map(figures.relative_change, tctn))
        rows.append([label, mean_psnr(gd), mean_psnr(ctn), share, mean_psnr(tctn), change])
    return table(["", "GD", "CTN", "The networks' share", "tCTN", "Its change"], rows)


def compare_shifts(files: list[Path]) -> str:
    """Return a table of tCTN's PSNR and time with one folding, and with eight shifted ones."""
    tasks = [DamageCase(rate=0.9).task(file, seed) for seed, file in enumerate(files)]
    rows = []
    for label, options in (("Defaults", {}), ("Best picture", TransferredNetwork.best_settings)):
        row = [label]
        for count in (1, 8):
            settings = {**options, "shifts": count}
            runs, seconds = timed(lambda each=settings: fit_snapshots(tasks, False, "tctn", **each))
            row.append(f"{mean_psnr(runs)} dB, {seconds / len(runs):.1f} s")
        rows.append(row)
    return table(["tCTN, 90% missing", "`--shifts 1`", "`--shifts 8`"], rows)


def main() -> None:
    """Run the chosen parts, and print their tables."""
    parts = {"steps": compare_step_sizes, "shifts": compare_shifts}
    parser = make_parser(__doc__, parts)
    parser.add_argument("--images", type=int, default=4)
    arguments = parser.parse_args()
    files = evenly_spaced(open_data(arguments.data).pictures("div2k256"), arguments.images)
    for name in arguments.parts:
        print(parts[name](files), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
