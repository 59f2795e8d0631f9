"""The speed of the rival methods, as ratios measured side by side.

    python benchmarks/rivals.py DATA [--parts als,svd,photo-als,rivals,slider]

DATA holds div2k256/ and photo_16mp.jpg. Times are CPU seconds on one thread. The part photo-als
needs about 10 GB of memory, for TensorLy.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from paper_runs import Case, decomposed, evenly, on_cpu, timed
from tensorly.decomposition import tensor_ring_als

from ctn_gui.core.data.pixels import to_unit
from ctn_gui.core.records import Watcher
from ctn_gui.engine.compress import Compressor, Source
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.images import list_images, read_image

RANK = 8
TENSORLY_SWEEPS = 10
# On the large photograph TensorLy is cut off once it has taken this many times as long.
CUT_OFF = 25
RIVALS = ("als", "tt-wopt", "trlrf", "bcpf")


def quickest(run: Callable[[], tuple[object, float]]) -> tuple:
    """The quickest of three, for runs too short to time once."""
    return min((run() for _ in range(3)), key=lambda outcome: outcome[1])


def tensorly_als(
    pixels: np.ndarray, solver: str, enough: Callable[[int, float, float], bool]
) -> tuple[int, float, float]:
    """Sweeps, RSE and seconds of TensorLy's TR-ALS in float32, once `enough` says so of them."""
    history: list[tuple[float, float]] = []

    def state() -> tuple[int, float, float]:
        return len(history) - 1, history[-1][0], history[-1][1] - history[0][1]

    def record(cores: object, rse: float) -> bool:
        history.append((float(rse), time.process_time()))
        return enough(*state())

    tensor_ring_als(to_unit(pixels), [RANK] * 4, ls_solve=solver, random_state=0, callback=record)
    return state()


def als(data: Path) -> Iterator[str]:
    for file in evenly(list_images(data / "div2k256"), 3):
        pixels = read_image(file).pixels
        errors = np.sqrt(decomposed(pixels, "als", rank=RANK, iterations=100)[0].curves.loss) / 0.5
        for solver in ("lstsq", "normal_eq"):
            _, rse, theirs = tensorly_als(pixels, solver, lambda n, *_: n >= TENSORLY_SWEEPS)
            if errors.min() > rse:
                yield f"{file.name}: als never reaches the RSE {rse:.4f} of TensorLy ({solver})"
                continue
            sweeps = int(np.argmax(errors <= rse))
            _, ours = quickest(partial(decomposed, pixels, "als", rank=RANK, iterations=sweeps))
            yield (
                f"{file.name} to RSE {rse:.4f}: als {ours:.3f} s ({sweeps} sweeps), TensorLy"
                f" ({solver}) {theirs:.2f} s: {theirs / ours:.1f}x (target 5x)"
            )


def svd(data: Path) -> Iterator[str]:
    photo = read_image(data / "photo_16mp.jpg").pixels
    exact, theirs = decomposed(photo, "tr-svd", rank=RANK)
    yield f"tr-svd: {theirs:.2f} s, RSE {exact.rse:.4f}"
    for passes in (1, 0):
        run = partial(decomposed, photo, "rtr-svd", rank=RANK, power_iterations=passes)
        outcome, ours = quickest(run)
        yield (
            f"rtr-svd, {passes} power iterations: {ours:.2f} s, RSE {outcome.scores.rse:.4f}"
            f" ({outcome.scores.rse / exact.rse - 1:+.1%}): {theirs / ours:.1f}x"
        )


def photo_als(data: Path) -> Iterator[str]:
    photo = read_image(data / "photo_16mp.jpg").pixels
    outcome, ours = quickest(partial(decomposed, photo, "rtr-als", rank=RANK))
    yield f"rtr-als: {ours:.2f} s, RSE {outcome.scores.rse:.4f}"
    # TensorLy's default, lstsq, is slower and would need over 20 GB here.
    sweeps, rse, theirs = tensorly_als(
        photo,
        "normal_eq",
        lambda _, rse, seconds: rse <= outcome.scores.rse or seconds > CUT_OFF * ours,
    )
    yield (
        f"TensorLy (normal_eq): {theirs:.1f} s for {sweeps} sweeps, RSE {rse:.4f}:"
        f" {'over ' * (rse > outcome.scores.rse)}{theirs / ours:.1f}x (target 20x)"
    )


def rivals(data: Path) -> Iterator[str]:
    task = Case(rate=0.9).task(list_images(data / "div2k256")[0], seed=0)
    run = partial(engine.run, [dataclasses.replace(task, truth=None)])
    _, unit = quickest(partial(timed, partial(run, on_cpu("gd", rank=RANK, iterations=100))))
    seconds = {name: timed(partial(run, on_cpu(name)))[1] for name in RIVALS}
    each = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
    total = sum(seconds.values()) / unit
    yield f"100 GD steps {unit:.3f} s; {each}: {total:.0f}x together (target at most 200x)"


class Gaps(Watcher):
    """Notes when Stop could have been heard."""

    def __init__(self) -> None:
        self.times = [time.process_time()]

    def proceed(self) -> bool:
        self.times.append(time.process_time())
        return True


def slider(data: Path) -> Iterator[str]:
    compressor = Compressor(Source.of_picture("photo", read_image(data / "photo_16mp.jpg")))
    for rank, name in [*itertools.product((7, 8, 12, 16), ["rtr-svd"]), (16, "rtr-als")]:
        method = on_cpu(name, rank=rank)
        report, seconds = timed(partial(compressor.compress, method, gaps := Gaps()))
        longest = max((b - a for a, b in itertools.pairwise(gaps.times)), default=math.nan)
        yield (
            f"{name} at rank {rank}: {seconds:.2f} s, ratio {report.ratio:.1f},"
            f" PSNR {report.psnr:.2f} dB, {report.core_bytes / 1e6:.1f} MB;"
            f" Stop waits at most {longest:.2f} s"
        )


PARTS = {"als": als, "svd": svd, "photo-als": photo_als, "rivals": rivals, "slider": slider}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--parts", default=",".join(PARTS), help="default: %(default)s")
    arguments = parser.parse_args()
    chosen = arguments.parts.split(",")
    if unknown := [name for name in chosen if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}")
    for name in chosen:
        for line in PARTS[name](arguments.data):
            print(line, flush=True)


if __name__ == "__main__":
    main()
