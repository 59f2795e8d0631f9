"""Time a step and the way to a given PSNR, and measure the peak memory, for each method.

    python benchmarks/speed.py [DATA] [--device auto] [--algorithms gd,ctn,tctn]
        [--images 1,10,100] [--ranks 8,16,32] [--psnr 18] [--budget 10] [--threads N]

90% of the channel values are missing. Each row runs in a fresh process, with ever more steps
until the mean PSNR is reached or the next run would pass `--budget` seconds. Times are for each
image; with `--threads 1` they are CPU time.
"""

import argparse
import itertools
import math
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import numpy as np
import torch
from core_networks import masked_tasks, use_threads
from support.harness import (
    make_parser,
    peak_memory,
    table,
    table_row,
)
from support.public_data import DataFolder, open_data
from support.runs import PLAIN_LOSS

import ctn_gui
from ctn_gui.core.records import Result
from ctn_gui.core.task import Method
from ctn_gui.engine.run import driver as engine
from ctn_gui.solvers import installed
from ctn_gui.solvers.loop import Clock
from ctn_gui.solvers.paper.descent import DescentSolver
from ctn_gui.tensor import devices, graphs

STEPS = (4, 10, 20, 30, 45, 70, 100, 150, 220, 330, 500)
# With these options every step does the same work, so the share of the peak has a meaning.
WHOLE_STEP = PLAIN_LOSS | {"network_phase": 1.0}


def peak_flops(device: torch.device) -> float:
    """Return the best FLOP/s of a large matrix product: in float32, unless under autocast."""
    side = 1536 if device.type == "cpu" else 8192
    matrix, best = torch.rand(side, side, device=device), math.inf
    for _ in range(8):
        began = Clock.now()
        (matrix @ matrix)[0, 0].item()
        best = min(best, Clock.now() - began)
    return 2 * side**3 / best


def step_flops(rank: int) -> int:
    """Return the FLOPs of one step on one image.

    That is the contraction (two half rings and their join), and twice as much for the gradient.
    """
    halves = (16 + 64 + 256) + (16 + 64 + 256 + 768)
    return 3 * 2 * (halves * rank**3 + 256 * 768 * rank**2)


def step_seconds(result: Result) -> float:
    """Return the mean time of a run's steps, without the first."""
    return float(np.diff(result.curves.seconds[1:]).mean())


def measure_row(arguments: argparse.Namespace, algorithm: str, count: int, rank: int) -> str:
    """Measure one algorithm on `count` images at one rank, and return its row of the table."""
    use_threads(arguments.threads)
    tasks, device = masked_tasks(arguments.data, count), devices.choose(arguments.device)
    count = len(tasks)  # the set may have fewer
    reached, each = "not in the budget", math.nan
    for steps in STEPS:
        if steps * each * count > arguments.budget:
            break
        options = {"rank": rank, "iterations": steps, "device": arguments.device}
        declared = installed()[algorithm].options()
        options |= {name: value for name, value in WHOLE_STEP.items() if name in declared}
        results = engine.run(tasks, Method(algorithm, options))
        each = step_seconds(results[0]) / (count if installed()[algorithm]().layout.batched else 1)
        if np.mean([result.scores.psnr for result in results]) >= arguments.psnr:
            reached = f"{np.mean([result.seconds for result in results]):.3f} ({steps} steps)"
            break
    memory = torch.cuda.max_memory_allocated() if device.type == "cuda" else peak_memory()
    descends = issubclass(installed()[algorithm], DescentSolver)
    share = f"{step_flops(rank) / each / peak_flops(device):.0%}" if descends else ""
    cells = algorithm, count, rank, f"{1000 * each:.2f}", share, reached, f"{memory / 1e9:.2f}"
    return table_row(cells)


def graph_gain(data: DataFolder) -> float:
    """Return how many times as many steps a second a CUDA graph gives on one image."""
    tasks, method = masked_tasks(data, 1), Method("gd", {"iterations": 500, "device": "cuda"})
    replayed = step_seconds(engine.run(tasks, method)[0])
    with mock.patch.object(graphs, "_capture", lambda step: step):
        return step_seconds(engine.run(tasks, method)[0]) / replayed


def denoising_seconds(device: str, shape: tuple[int, int, int]) -> float:
    """Return the time of Tiled tCTN's fast pass on a random picture of this shape."""
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for _ in range(2):  # the first run also loads and tunes the kernels
        began = Clock.now()
        ctn_gui.restore(picture, sigma=25, effort="fast", device=device)
    return Clock.now() - began


def main() -> None:
    """Print the device's peak rate, the table, and the time of denoising a large picture."""

    def numbers(text: str) -> list[int]:
        """Parse a comma-separated list of integers."""
        return [int(each) for each in text.split(",")]

    parser = make_parser(__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--algorithms", default="gd,ctn,tctn", help="any that take steps")
    parser.add_argument("--images", type=numbers, default=[1, 10, 100])
    parser.add_argument("--ranks", type=numbers, default=[8, 16, 32])
    parser.add_argument("--psnr", type=float, default=18)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    arguments.data = open_data(arguments.data)
    use_threads(arguments.threads)
    device = devices.choose(arguments.device)
    print(f"{devices.describe(device.type)}: {peak_flops(device) / 1e9:.0f} GFLOP/s at best\n")
    target = f"s to {arguments.psnr:g} dB"
    print(table(["Method", "Images", "Rank", "ms a step", "Of peak", target, "GB"]))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        cases = itertools.product(
            arguments.algorithms.split(","), arguments.ranks, arguments.images
        )
        for algorithm, rank, count in cases:
            print(fresh.submit(measure_row, arguments, algorithm, count, rank).result(), flush=True)
    height, width = (1000, 1000) if device.type == "cpu" else (4000, 6000)
    seconds = denoising_seconds(device.type, (height, width, 3))
    print(f"\nTiled tCTN denoises {width} × {height} pixels in {seconds:.2f} s.")
    if device.type == "cuda":
        print(f"A CUDA graph gives {graph_gain(arguments.data):.1f}× the steps a second.")


if __name__ == "__main__":
    main()
