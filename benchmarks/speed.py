"""Time a step, time to a given PSNR, peak memory and share of the device's peak, for each method.

    python benchmarks/speed.py DATA [--device auto] [--algorithms gd,ctn,tctn] [--images 1,10,100]
        [--ranks 8,16,32] [--psnr 18] [--budget 10] [--threads N]

DATA holds div2k256/; 90% of the channel values are missing. Each row runs in a fresh process, with
ever more steps until the mean PSNR is reached or the next run would pass `--budget` seconds.
Times are for each image; with `--threads 1` they are CPU time.
"""

import argparse
import itertools
import math
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import torch
from core_networks import tasks_of, use_threads

import ctn_gui
from ctn_gui.core.records import Result
from ctn_gui.core.task import Method
from ctn_gui.engine.run import driver as engine
from ctn_gui.solvers import installed
from ctn_gui.solvers.loop import Clock
from ctn_gui.solvers.paper.descent import DescentSolver
from ctn_gui.tensor import devices, graphs

STEPS = (4, 10, 20, 30, 45, 70, 100, 150, 220, 330, 500)


def peak_memory() -> int:
    """The most bytes that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # its getrusage carries the parent's peak over into a child
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def peak_flops(device: torch.device) -> float:
    """The best rate of a large matrix product: in float32, unless under autocast."""
    side = 1536 if device.type == "cpu" else 8192
    matrix, best = torch.rand(side, side, device=device), math.inf
    for _ in range(8):
        began = Clock.now()
        (matrix @ matrix)[0, 0].item()
        best = min(best, Clock.now() - began)
    return 2 * side**3 / best


def step_flops(rank: int) -> int:
    """One image's contraction (two half rings and their join) and twice that for the gradient."""
    halves = (16 + 64 + 256) + (16 + 64 + 256 + 768)
    return 3 * 2 * (halves * rank**3 + 256 * 768 * rank**2)


def step_seconds(result: Result) -> float:
    return float(np.diff(result.curves.seconds[1:]).mean())


def row(arguments: argparse.Namespace, algorithm: str, count: int, rank: int) -> str:
    use_threads(arguments.threads)
    tasks, device = tasks_of(arguments.data, count), devices.choose(arguments.device)
    reached, each = "not in the budget", math.nan
    for steps in STEPS:
        if steps * each * count > arguments.budget:
            break
        options = {"rank": rank, "iterations": steps, "device": arguments.device}
        results = engine.run(tasks, Method(algorithm, options))
        each = step_seconds(results[0]) / (count if installed()[algorithm]().layout.batched else 1)
        if np.mean([result.scores.psnr for result in results]) >= arguments.psnr:
            reached = f"{np.mean([result.seconds for result in results]):.3f} ({steps} steps)"
            break
    memory = torch.cuda.max_memory_allocated() if device.type == "cuda" else peak_memory()
    descends = issubclass(installed()[algorithm], DescentSolver)
    share = f"{step_flops(rank) / each / peak_flops(device):.0%}" if descends else ""
    cells = algorithm, count, rank, f"{1000 * each:.2f}", share, reached, f"{memory / 1e9:.2f}"
    return f"| {' | '.join(map(str, cells))} |"


def graph_gain(data: Path) -> float:
    """How many times as many steps a second a CUDA graph gives on one image."""
    tasks, method = tasks_of(data, 1), Method("gd", {"iterations": 500, "device": "cuda"})
    replayed = step_seconds(engine.run(tasks, method)[0])
    with mock.patch.object(graphs, "_capture", lambda step: step):
        return step_seconds(engine.run(tasks, method)[0]) / replayed


def denoising_seconds(device: str, shape: tuple[int, int, int]) -> float:
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for _ in range(2):  # the first run also loads and tunes the kernels
        began = Clock.now()
        ctn_gui.restore(picture, sigma=25, effort="fast", device=device)
    return Clock.now() - began


def main() -> None:
    def numbers(text: str) -> list[int]:
        return [int(each) for each in text.split(",")]

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--algorithms", default="gd,ctn,tctn", help="any that take steps")
    parser.add_argument("--images", type=numbers, default=[1, 10, 100])
    parser.add_argument("--ranks", type=numbers, default=[8, 16, 32])
    parser.add_argument("--psnr", type=float, default=18)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    use_threads(arguments.threads)
    device = devices.choose(arguments.device)
    print(f"{devices.describe(device.type)}: {peak_flops(device) / 1e9:.0f} GFLOP/s at best\n")
    print(f"| Method | Images | Rank | ms a step | Of peak | s to {arguments.psnr:g} dB | GB |")
    print("|---" * 7 + "|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        cases = itertools.product(
            arguments.algorithms.split(","), arguments.ranks, arguments.images
        )
        for algorithm, rank, count in cases:
            print(fresh.submit(row, arguments, algorithm, count, rank).result(), flush=True)
    height, width = (1000, 1000) if device.type == "cpu" else (4000, 6000)
    seconds = denoising_seconds(device.type, (height, width, 3))
    print(f"\nTiled tCTN denoises {width} × {height} pixels in {seconds:.2f} s.")
    if device.type == "cuda":
        print(f"A CUDA graph gives {graph_gain(arguments.data):.1f}× the steps a second.")


if __name__ == "__main__":
    main()
