"""Measure the speed of the rival methods, as ratios taken side by side.

    python benchmarks/rivals.py [DATA] [--parts als,svd,photo-als,rivals,slider]

Times are CPU seconds on one thread. On the 16-megapixel photograph, the part photo-als needs
about 10 GB of memory, for TensorLy.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from support.harness import evenly_spaced, make_parser, timed
from support.public_data import DataFolder, open_data
from support.runs import DamageCase, prepared_method, timed_decomposition
from tensorly.decomposition import tensor_ring_als

from ctn_gui.core.data.pixels import to_unit
from ctn_gui.core.records import Watcher
from ctn_gui.engine.compress import Compressor, Source
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image

RANK = 8
TENSORLY_SWEEPS = 10
# On the large photograph TensorLy is cut off once it has taken this many times as long.
CUT_OFF = 25
RIVALS = ("als", "tt-wopt", "trlrf", "bcpf")


def fastest_of_three(run: Callable[[], tuple[object, float]]) -> tuple:
    """Call `run` three times, and return the (result, seconds) with the fewest seconds."""
    return min((run() for _ in range(3)), key=lambda outcome: outcome[1])


def tensorly_als(
    pixels: np.ndarray, solver: str, enough: Callable[[int, float, float], bool]
) -> tuple[int, float, float]:
    """Run TensorLy's TR-ALS in float32, and return its sweeps, RSE and seconds.

    It stops once `enough(sweeps, rse, seconds)` is true.
    """
    history: list[tuple[float, float]] = []

    def state() -> tuple[int, float, float]:
        """Return the sweeps, the RSE and the seconds so far."""
        return len(history) - 1, history[-1][0], history[-1][1] - history[0][1]

    def record(cores: object, rse: float) -> bool:
        """Note a sweep's RSE and time, and return whether to stop."""
        history.append((float(rse), time.process_time()))
        return enough(*state())

    tensor_ring_als(to_unit(pixels), [RANK] * 4, ls_solve=solver, random_state=0, callback=record)
    return state()


def time_als(data: DataFolder) -> Iterator[str]:
    """Yield how much sooner our ALS reaches the error of ten sweeps of TensorLy's."""
    for file in evenly_spaced(data.pictures("div2k256"), 3):
        pixels = read_image(file).pixels
        errors = (
            np.sqrt(timed_decomposition(pixels, "als", rank=RANK, iterations=100)[0].curves.loss)
            / 0.5
        )
        for solver in ("lstsq", "normal_eq"):
            _, rse, theirs = tensorly_als(pixels, solver, lambda n, *_: n >= TENSORLY_SWEEPS)
            if errors.min() > rse:
                yield f"{file.name}: als never reaches the RSE {rse:.4f} of TensorLy ({solver})"
                continue
            sweeps = int(np.argmax(errors <= rse))
            _, ours = fastest_of_three(
                partial(timed_decomposition, pixels, "als", rank=RANK, iterations=sweeps)
            )
            yield (
                f"{file.name} to RSE {rse:.4f}: als {ours:.3f} s ({sweeps} sweeps), TensorLy"
                f" ({solver}) {theirs:.2f} s: {theirs / ours:.1f}x (target 5x)"
            )


def time_svd(data: DataFolder) -> Iterator[str]:
    """Yield the time and error of the randomized TR-SVD beside the exact one, on the photograph."""
    photo = read_image(data.path("photo_16mp.jpg")).pixels
    exact, theirs = timed_decomposition(photo, "tr-svd", rank=RANK)
    yield f"tr-svd: {theirs:.2f} s, RSE {exact.scores.rse:.4f}"
    for passes in (1, 0):
        run = partial(timed_decomposition, photo, "rtr-svd", rank=RANK, power_iterations=passes)
        outcome, ours = fastest_of_three(run)
        yield (
            f"rtr-svd, {passes} power iterations: {ours:.2f} s, RSE {outcome.scores.rse:.4f}"
            f" ({outcome.scores.rse / exact.scores.rse - 1:+.1%}): {theirs / ours:.1f}x"
        )


def time_photo_als(data: DataFolder) -> Iterator[str]:
    """Yield the time of the randomized TR-ALS on the photograph, beside TensorLy's TR-ALS."""
    photo = read_image(data.path("photo_16mp.jpg")).pixels
    outcome, ours = fastest_of_three(partial(timed_decomposition, photo, "rtr-als", rank=RANK))
    yield f"rtr-als: {ours:.2f} s, RSE {outcome.scores.rse:.4f}"
    # TensorLy's default, lstsq, is slower and would need over 20 GB here.
    sweeps, rse, theirs = tensorly_als(
        photo,
        "normal_eq",
        lambda _, rse, seconds: rse <= outcome.scores.rse or seconds > CUT_OFF * ours,
    )
    at_least = "over " if rse > outcome.scores.rse else ""
    yield (
        f"TensorLy (normal_eq): {theirs:.1f} s for {sweeps} sweeps, RSE {rse:.4f}:"
        f" {at_least}{theirs / ours:.1f}x (target 20x)"
    )


def time_rivals(data: DataFolder) -> Iterator[str]:
    """Yield the time of the four completion rivals, in units of 100 steps of GD."""
    task = DamageCase(rate=0.9).task(data.pictures("div2k256")[0], seed=0)
    run = partial(engine.run, [dataclasses.replace(task, truth=None)])
    _, unit = fastest_of_three(
        partial(timed, partial(run, prepared_method("gd", rank=RANK, iterations=100)))
    )
    seconds = {name: timed(partial(run, prepared_method(name)))[1] for name in RIVALS}
    each = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
    total = sum(seconds.values()) / unit
    yield f"100 GD steps {unit:.3f} s; {each}: {total:.0f}x together (target at most 200x)"


class StopChecks(Watcher):
    """A watcher that notes each time at which a run checks whether to stop."""

    def __init__(self) -> None:
        self.times = [time.process_time()]

    def proceed(self) -> bool:
        """Note the CPU time, and let the run go on."""
        self.times.append(time.process_time())
        return True


def time_slider(data: DataFolder) -> Iterator[str]:
    """Yield the time, ratio and PSNR of compressing the photograph at ranks of the slider."""
    compressor = Compressor(Source.of_picture("photo", read_image(data.path("photo_16mp.jpg"))))
    for rank, name in [*itertools.product((7, 8, 12, 16), ["rtr-svd"]), (16, "rtr-als")]:
        method = prepared_method(name, rank=rank)
        report, seconds = timed(partial(compressor.compress, method, gaps := StopChecks()))
        longest = max((b - a for a, b in itertools.pairwise(gaps.times)), default=math.nan)
        yield (
            f"{name} at rank {rank}: {seconds:.2f} s, ratio {report.ratio:.1f},"
            f" PSNR {report.psnr:.2f} dB, {report.core_bytes / 1e6:.1f} MB;"
            f" Stop waits at most {longest:.2f} s"
        )


PARTS = {
    "als": time_als,
    "svd": time_svd,
    "photo-als": time_photo_als,
    "rivals": time_rivals,
    "slider": time_slider,
}


def main() -> None:
    """Run the chosen parts, and print their lines."""
    arguments = make_parser(__doc__, PARTS).parse_args()
    data = open_data(arguments.data)
    for name in arguments.parts:
        for line in PARTS[name](data):
            print(line, flush=True)


if __name__ == "__main__":
    main()
