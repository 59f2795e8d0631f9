"""Measure GD, CTN and tCTN against the CTN paper's Table 3, and what smoothness changes.

    python benchmarks/paper_table.py [DATA] [--parts picture,div2k,ranks,speed] [--against CHECKOUT]

Each picture runs alone, at the default settings but for the rank. Single channel values go missing.
Times are CPU seconds on one thread.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from support.harness import evenly_spaced, make_parser, table
from support.public_data import open_data
from support.runs import DamageCase, prepared_method

from ctn_gui.core.damage.recipes import Damage, NoiseRecipe
from ctn_gui.core.options import Value
from ctn_gui.core.task import Task
from ctn_gui.engine.run.driver import run
from ctn_gui.io.reading import read_image
from ctn_gui.solvers import installed

# The share of missing values, and the rank.
COLUMNS = ((0.9, 8), (0.9, 10), (0.7, 16))
SMOOTHNESS: dict[str, Value] = {"defaults": "auto", "`--smoothness 0`": 0.0}
Rows = dict[str, tuple[str, dict[str, Value]]]  # an algorithm and its options, by label
ROWS: Rows = {
    f"{installed()[name].title}, {label}": (name, {"smoothness": smoothness})
    for label, smoothness in SMOOTHNESS.items()
    for name in ("gd", "ctn", "tctn")
}
FURTHER_ROWS: Rows = {
    "tCTN, 600 steps": ("tctn", {"max_iterations": 600}),
    "GD, `--learning-rate 0.1`": ("gd", {"learning_rate": 0.1}),
}
RANKS = (4, 8, 12, 16, 24, 32, 48)
MASKS = 3  # of the paper's picture

# It runs in a fresh process on the public API alone, so that an older checkout can run it too.
TIMED_RUNS = """
import json, sys, time
import ctn_gui

files, settings = json.loads(sys.argv[1])
pictures = [ctn_gui.read_image(file).pixels for file in files]
masks = [ctn_gui.make_mask(each.shape, 0.9, "channels", seed=k) for k, each in enumerate(pictures)]
common = {"algorithm": "tctn", "rank": 24, "device": "cpu"}
ctn_gui.experiment(pictures[0], masks[0], iterations=1, **common)
for options in settings:
    began = time.process_time()
    results = [ctn_gui.experiment(*pair, **common, **options) for pair in zip(pictures, masks)]
    seconds = time.process_time() - began
    print(sum(each.scores.psnr for each in results) / len(files), seconds / len(files))
"""


def psnrs(tasks: Sequence[Task], algorithm: str, **options: Value) -> list[float]:
    """Restore each task alone, and return the PSNRs."""
    method = prepared_method(algorithm, **options)
    return [run([task], method)[0].scores.psnr for task in tasks]


def completion_table(files: Sequence[Path], rows: Rows = ROWS) -> str:
    """Return a table of each method's mean PSNR in `COLUMNS`. Each file gets another mask."""
    tasks = {
        rate: [DamageCase(rate=rate).task(file, seed) for seed, file in enumerate(files)]
        for rate, _ in COLUMNS
    }
    lines = []
    for label, (name, options) in rows.items():
        scores = (psnrs(tasks[rate], name, rank=rank, **options) for rate, rank in COLUMNS)
        lines.append([label, *(f"{fmean(each):.2f}" for each in scores)])
    return table(["Method", *(f"{rate:.0%} missing, rank {rank}" for rate, rank in COLUMNS)], lines)


def rank_table(files: Sequence[Path]) -> str:
    """Return a table of tCTN's mean PSNR by rank, and the most that a higher rank lost."""
    cases = {"90% missing": [DamageCase(rate=0.9).task(f, k) for k, f in enumerate(files)]}
    for sigma in (25, 50):
        noises = (Damage(noise=NoiseRecipe(level=sigma, seed=k)) for k in range(len(files)))
        pairs = zip(noises, files, strict=True)
        cases[f"σ {sigma}"] = [noise.apply(file.name, read_image(file)) for noise, file in pairs]
    rows = []
    for damage, tasks in cases.items():
        for label, smoothness in SMOOTHNESS.items():
            scores = [psnrs(tasks, "tctn", rank=rank, smoothness=smoothness) for rank in RANKS]
            worst = max(
                max(picture[: k + 1]) - picture[k]
                for picture in zip(*scores, strict=True)
                for k in range(len(RANKS))
            )
            means = (f"{fmean(each):.2f}" for each in scores)
            rows.append([f"{damage}, {label}", *means, f"{worst:.2f}"])
    return table(["Rank", *RANKS, "Most lost on one picture"], rows)


def speed_table(files: Sequence[Path], other: Path | None) -> str:
    """Return a table of tCTN's PSNR and time at rank 24, here and in another checkout."""
    ours = [{}, {"smoothness": 0.03}, *({"max_iterations": steps} for steps in (100, 80, 60))]
    checkouts = {"This": (Path(__file__).parents[1], ours)}
    if other:
        theirs = [{"smoothness": 0.03, "max_iterations": steps} for steps in (150, 80)]
        checkouts["The other"] = other, theirs
    rows = []
    for label, (root, settings) in checkouts.items():
        given = json.dumps([[str(file.resolve()) for file in files], settings])
        lines = subprocess.check_output(
            [sys.executable, "-c", TIMED_RUNS, given],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root.resolve()), "OMP_NUM_THREADS": "1"},
            text=True,
        ).splitlines()
        for options, line in zip(settings, lines, strict=True):
            rows.append([label, options, *(f"{float(each):.2f}" for each in line.split())])
    return table(["Checkout", "Options", "PSNR", "Seconds"], rows)


def main() -> None:
    """Run the chosen parts, and print their tables."""
    parser = make_parser(__doc__, ("picture", "div2k", "ranks", "speed"))
    parser.add_argument("--images", type=int, default=10, help="of div2k256, for the part div2k")
    parser.add_argument("--slow-images", type=int, default=4, help="for ranks and speed")
    parser.add_argument("--against", type=Path, help="another checkout, for the part speed")
    arguments = parser.parse_args()
    data = open_data(arguments.data)

    def pictures(count: int) -> list[Path]:
        """Return so many evenly spaced pictures of DIV2K."""
        return evenly_spaced(data.pictures("div2k256"), count)

    parts = {
        "picture": lambda: completion_table(
            [data.path("paper_picture.png")] * MASKS, ROWS | FURTHER_ROWS
        ),
        "div2k": lambda: completion_table(pictures(arguments.images)),
        "ranks": lambda: rank_table(pictures(arguments.slow_images)),
        "speed": lambda: speed_table(pictures(arguments.slow_images), arguments.against),
    }
    for name in arguments.parts:
        print(parts[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
