"""How visible repairs are, and what they cost, beside OpenCV's SHIFTMAP.

    python benchmarks/texture.py DATA SCORER [--parts holes,scratches,stroke,large,denoise,shiftmap]

DATA holds kodak24/ and photo_16mp.jpg. SCORER is a Python file with two functions of (result,
truth, missing): `distance`, between ResNet-18 features inside the repair, and `grain`, its finest
detail as a share of the truth's. Times are CPU seconds on one thread. The part shiftmap needs the
extra `peers`.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import resource
import runpy
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_filter

import ctn_gui
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document import edits
from ctn_gui.document.model import Image
from ctn_gui.document.strokes import Stroke
from ctn_gui.engine.run.driver import run

# Picture, x, y, half-width and half-height.
HOLES = (
    (1, 400, 420, 70, 50),
    (13, 380, 400, 60, 70),
    (16, 400, 330, 80, 45),
    (19, 330, 560, 45, 70),
    (22, 500, 400, 60, 60),
    (2, 560, 330, 55, 70),
    (21, 300, 400, 80, 45),
    (6, 560, 330, 70, 50),
)
FILM_GRAIN = 6
OURS = {"network alone": partial(ctn_gui.restore, texture=0), "defaults": ctn_gui.restore}
Case = tuple[np.ndarray, np.ndarray]  # the truth, and what is missing


def timed(work: Callable[[], object]) -> tuple:
    began = time.process_time()
    return work(), time.process_time() - began


def ellipse(shape: tuple[int, ...], x: int, y: int, across: int, down: int) -> np.ndarray:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return (((columns - x) / across) ** 2).astype("f4") + (((rows - y) / down) ** 2).astype(
        "f4"
    ) <= 1


def holed(data: Path) -> Iterator[Case]:
    for number, *hole in HOLES:
        truth = np.array(PIL.Image.open(data / "kodak24" / f"kodim{number:02}.png"))
        yield truth, ellipse(truth.shape, *hole)


def scratched(data: Path, film: bool) -> Iterator[Case]:
    """Three lines across the middle 256 × 256 of each picture.

    A scan of film is softer than its grain, so that case is blurred before it gets any.
    """
    rng, grain = np.random.default_rng(0), np.random.default_rng(1)
    for whole, _ in holed(data):
        top, left = (length // 2 - 128 for length in whole.shape[:2])
        truth = whole[top : top + 256, left : left + 256].astype(float)
        if film:
            truth = gaussian_filter(truth, (1, 1, 0)) + grain.normal(0, FILM_GRAIN, (256, 256, 1))
        stroke = Stroke(truth.shape)
        for width in (5, 7, 10):
            stroke.line(*rng.uniform(10, 246, (2, 2)), width)
        yield truth.round().clip(0, 255).astype(np.uint8), stroke.cover[..., 0]


def scored(
    name: str, cases: list[Case], methods: dict[str, Callable], scorer: dict
) -> Iterator[str]:
    for title, method in methods.items():
        rows = []
        for truth, missing in cases:
            result, seconds = timed(partial(method, truth * ~missing[..., None], missing))
            scores = (scorer[score](result, truth, missing) for score in ("distance", "grain"))
            psnr = ctn_gui.score(result[missing][None], truth[missing][None]).psnr
            rows.append((*scores, psnr, seconds))
        distance, grain, psnr, seconds = np.mean(rows, axis=0)
        yield (
            f"{name}, {title}: distance {distance:.3f}, grain {grain:.2f},"
            f" {psnr:.1f} dB inside, {seconds:.2f} s"
        )


def holes(data: Path, scorer: dict) -> Iterator[str]:
    return scored("Holes", list(holed(data)), OURS, scorer)


def scratches(data: Path, scorer: dict) -> Iterator[str]:
    for name, film in (("Scratches", False), ("Scratches on film grain", True)):
        yield from scored(name, list(scratched(data, film)), OURS, scorer)


def shiftmap(data: Path, scorer: dict) -> Iterator[str]:
    import cv2

    cv2.setNumThreads(1)

    def fill(damaged: np.ndarray, missing: np.ndarray) -> np.ndarray:
        result = np.zeros_like(damaged)
        known = np.uint8(255) * ~missing
        cv2.xphoto.inpaint(damaged, known, result, cv2.xphoto.INPAINT_SHIFTMAP)
        return np.where(missing[..., None], result, damaged)

    return scored("Holes", list(holed(data)), {"SHIFTMAP": fill}, scorer)


@cache
def photograph(data: Path) -> np.ndarray:
    """Mirrored out to 24 megapixels."""
    pixels = np.array(PIL.Image.open(data / "photo_16mp.jpg"))[:4000, :6000]
    extra = (0, 4000 - pixels.shape[0]), (0, 6000 - pixels.shape[1]), (0, 0)
    return np.pad(pixels, extra, mode="symmetric")


def stroke(data: Path, scorer: dict) -> Iterator[str]:
    """As Repair as I paint does it."""
    image = Image.opened("photo", Data(photograph(data)))
    line = Stroke(image.shape)
    line.line((2000, 2000), (2250, 2000), 20)
    for texture in (0, 1):
        method = Method(options={"effort": "fast", "texture": texture})
        repair = partial(
            edits.repair_stroke, image, line, lambda task, m=method: run([task], m)[0].pixels
        )
        yield f"A stroke, texture {texture}: {min(timed(repair)[1] for _ in range(3)):.3f} s"


def large(data: Path, scorer: dict) -> Iterator[str]:
    pixels = photograph(data)
    missing = ellipse(pixels.shape, 2400, 2000, 500, 500)
    _, seconds = timed(partial(ctn_gui.restore, pixels, missing))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    yield f"A hole 1,000 pixels across: {seconds:.1f} s; the process has peaked at {peak:.2f} GB"


def denoise(data: Path, scorer: dict) -> Iterator[str]:
    _, seconds = timed(partial(ctn_gui.restore, photograph(data), sigma=10))
    yield f"Denoising 24 megapixels: {seconds:.1f} s"


def main() -> None:
    parts = {each.__name__: each for each in (holes, scratches, stroke, large, denoise, shiftmap)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("--parts", default=",".join(parts))
    arguments = parser.parse_args()
    scorer = runpy.run_path(arguments.scorer)
    ctn_gui.restore(np.zeros((64, 64, 3), np.uint8), np.eye(64))  # loads the network
    for name in arguments.parts.split(","):
        for line in parts[name](arguments.data, scorer):
            print(line, flush=True)


if __name__ == "__main__":
    main()
