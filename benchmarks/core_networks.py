"""Compare GD, CTN and tCTN at rank 8, with 90% of the channel values missing and no smoothness.

    python benchmarks/core_networks.py [DATA] [--images 100] [--parts quality,race,paper,plain]

Times are CPU seconds on one thread.
"""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from support.harness import evenly_spaced, make_parser
from support.public_data import DataFolder, open_data
from support.runs import PLAIN_LOSS

from ctn_gui import nn
from ctn_gui.core.damage.recipes import Damage, MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import to_unit
from ctn_gui.core.geometry.folding import fold
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image
from ctn_gui.solvers.holdout import with_held_out
from ctn_gui.solvers.layouts import Folded
from ctn_gui.solvers.loop import Clock
from ctn_gui.solvers.paper import CoreTensorNetwork, GradientDescent
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor import devices

GD_GRID = [
    {"learning_rate": rate, "beta1": beta1, "beta2": beta2}
    for rate in (0.03, 0.06, 0.12, 0.2)
    for beta1, beta2 in ((0.9, 0.95), (0.9, 0.85), (0.8, 0.8))
]


def use_threads(count: int | None) -> None:
    """Limit torch's threads. On one thread, time by CPU time, which other programs disturb less."""
    devices.limit_threads(count)
    devices.prepare_thread()
    if count == 1:
        Clock.now = time.process_time


def masked_tasks(data: DataFolder, count: int) -> list[Task]:
    """Return tasks for `count` DIV2K pictures, each with 90% of its channel values missing."""
    tasks = []
    for seed, file in enumerate(evenly_spaced(data.pictures("div2k256"), count)):
        clean = read_image(file).pixels
        missing = MaskRecipe(pattern="channels", rate=0.9, seed=seed).generate(clean.shape)
        tasks.append(Damage().apply(file.name, Data(clean), missing))
    return tasks


def measure(
    tasks: Sequence[Task], algorithm: str, joint: bool = False, **options: Value
) -> tuple[float, float]:
    """Run an algorithm on the tasks. Return the mean PSNR, and the seconds for each image."""
    method = Method(algorithm, {"device": "cpu", **PLAIN_LOSS, **options})
    batches = [tasks] if joint else [[task] for task in tasks]
    results = [result for batch in batches for result in engine.run(batch, method)]
    psnr = np.mean([result.scores.psnr for result in results])
    return float(psnr), float(np.mean([result.seconds for result in results]))


def format_result(name: str, figures: tuple[float, float]) -> str:
    """Format a name with its (PSNR, seconds) as one line of the report."""
    return f"{name}: {figures[0]:.2f} dB, {figures[1]:.3f} s an image"


def default_quality(tasks: list[Task]) -> Iterator[str]:
    """Yield the PSNR and time of GD, CTN and tCTN at their default step sizes."""
    for algorithm in ("gd", "ctn", "tctn"):
        yield format_result(
            f"{algorithm}, default step sizes, one image at a time", measure(tasks, algorithm)
        )


def race_against_gd(tasks: list[Task]) -> Iterator[str]:
    """Yield the PSNR and time of a tuned GD, and of tCTN after a few numbers of steps.

    GD is tuned on some of these very images, which favours it. tCTN keeps its defaults.
    """
    plain = {"hold_out": 0.0}
    sample = evenly_spaced(tasks, 6)
    tuned = max(GD_GRID, key=lambda each: measure(sample, "gd", iterations=300, **plain, **each)[0])
    yield format_result(
        f"gd, 300 steps, {tuned}", measure(tasks, "gd", True, iterations=300, **plain, **tuned)
    )
    for steps, joint in ((30, False), (45, True), (60, False), (60, True)):
        figures = measure(tasks, "tctn", joint, iterations=steps, **plain)
        yield format_result(
            f"tctn, {steps} steps, {'jointly' if joint else 'one at a time'}", figures
        )
    figures = measure(
        tasks, "tctn", iterations=60, learned_basis=False, learning_rate=0.04, **plain
    )
    yield format_result("tctn, 60 steps, without the learned basis", figures)


def time_to_paper_gd(tasks: list[Task]) -> Iterator[str]:
    """Yield how much sooner tCTN reaches the PSNR of GD at the paper's settings."""
    sample = evenly_spaced(tasks, 3)
    target, slow = measure(sample, "gd", **GradientDescent.paper_settings)
    yield format_result(f"gd at the paper's settings, {len(sample)} images", (target, slow))
    for steps in (10, 20, 30, 45, 60, 100, 150):
        psnr, seconds = measure(sample, "tctn", iterations=steps, hold_out=0.0)
        if psnr >= target:
            yield format_result(
                f"tctn, {steps} steps, {slow / seconds:.0f}× sooner", (psnr, seconds)
            )
            return
    yield "tctn does not reach that in 150 steps"


def step_against_plain(tasks: list[Task]) -> Iterator[str]:
    """Time a step of the app's CTN, and one of the plain Algorithm 2 in `ctn_gui.nn`."""
    data, observed = (
        torch.tensor(fold(part))[None] for part in (to_unit(tasks[0].pixels), ~tasks[0].missing)
    )
    problem = with_held_out(Problem(data=data, observed=observed, layout=Folded()), 0.02, 0)
    fast, model = CoreTensorNetwork().iterate(problem, torch.Generator()), nn.CTN(data.shape[1:])
    runs = (
        lambda steps: [next(fast) for _ in range(steps)],
        lambda steps: nn.fit(model, data, observed, steps=steps, threshold=0),
    )
    ours, theirs = 1000 * np.median([[_step_seconds(run) for run in runs] for _ in range(7)], 0)
    yield f"a CTN step: {ours:.2f} ms; ctn_gui.nn.fit: {theirs:.1f} ms; {theirs / ours:.1f}×"


def _step_seconds(run: Callable[[int], object], steps: int = 20) -> float:
    """Return the time of one step of a function that takes so many."""
    began = Clock.now()
    run(steps)
    return (Clock.now() - began) / steps


def main() -> None:
    """Run the chosen parts, and print their lines."""
    parts = {
        "quality": default_quality,
        "race": race_against_gd,
        "paper": time_to_paper_gd,
        "plain": step_against_plain,
    }
    parser = make_parser(__doc__, parts)
    parser.add_argument("--images", type=int, default=100)
    arguments = parser.parse_args()
    use_threads(1)
    tasks = masked_tasks(open_data(arguments.data), arguments.images)
    for name in arguments.parts:
        for text in parts[name](tasks):
            print(text, flush=True)


if __name__ == "__main__":
    main()
