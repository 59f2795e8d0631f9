"""Tiled tCTN with default settings beside the classical tools, on the same inputs.

    python benchmarks/restoration.py DATA [--images 12]
        [--parts masks,noise,camera,kodak,large,peak]

DATA holds div2k256/, kodak24/, camera_noise/ and photo_16mp.jpg. Needs the `peers` extra. The
peers are slow, so they get `--images` pictures of each set, cut to the middle 256 × 256.
Everything runs on one CPU thread, but for the largest picture, which also gets two.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import bm3d
import cv2
import numpy as np
import torch
from paper_runs import evenly
from PIL import Image, ImageDraw
from skimage.restoration import inpaint_biharmonic
from speed import peak_flops, peak_memory
from torch.utils.flop_counter import FlopCounterMode

import ctn_gui
from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, from_unit
from ctn_gui.core.metrics import psnr
from ctn_gui.core.task import Task
from ctn_gui.io.images import list_images, read_image
from ctn_gui.tensor.devices import low_precision

Restorer = Callable[[Task], Pixels]
SETS = ("div2k256", "kodak24")
CAMERA_SIGMAS = (10, 15, 22, 32, 45)


def ours(task: Task, **options: str) -> Pixels:
    """Without texture, as in an experiment."""
    return ctn_gui.restore(
        task.pixels, task.missing, sigma=task.sigma, texture=0, device="cpu", **options
    )


def telea(task: Task) -> Pixels:
    return cv2.inpaint(task.pixels, task.missing.astype(np.uint8), 3, cv2.INPAINT_TELEA)


def biharmonic(task: Task) -> Pixels:
    return from_unit(
        inpaint_biharmonic(task.pixels, task.missing[..., 0], channel_axis=2), np.uint8
    )


def fsr(task: Task) -> Pixels:
    bgr = np.ascontiguousarray(task.pixels[..., ::-1])
    filled = np.zeros_like(bgr)
    cv2.xphoto.inpaint(bgr, (~task.missing).astype(np.uint8), filled, cv2.xphoto.INPAINT_FSR_FAST)
    return filled[..., ::-1]


def cbm3d(task: Task, sigma: float | None = None) -> Pixels:
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return from_unit(
        bm3d.bm3d_rgb(task.pixels / 255, (sigma or task.sigma) / 255, profile), np.uint8
    )


OURS = {"first result": partial(ours, effort="fast"), "default": ours}


def measure(restorer: Restorer, tasks: list[Task]) -> tuple[np.ndarray, float]:
    """Each task's PSNR, with observed pixels pasted back unless they are noisy, and the time."""
    scores, seconds = [], []
    for task in tasks:
        began = time.perf_counter()
        result = restorer(task)
        seconds.append(time.perf_counter() - began)
        if task.missing is not None:
            result = np.where(task.missing, result, task.pixels)
        scores.append(psnr(result, task.clean))
    return np.array(scores), float(np.median(seconds))


def compare(case: str, tasks: list[Task], peers: dict[str, Restorer]) -> str:
    figures = {name: measure(restorer, tasks) for name, restorer in (peers | OURS).items()}
    lead = figures["default"][0].mean() - max(figures[name][0].mean() for name in peers)
    cells = (f"{name} {each.mean():.2f} ({took:.3g} s)" for name, (each, took) in figures.items())
    return f"{case}: {', '.join(cells)}; lead {lead:+.2f} dB"


def middle(pixels: Pixels) -> Pixels:
    top, left = ((side - 256) // 2 for side in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + 256, left : left + 256])


def pictures(folder: Path, count: int) -> list[Pixels]:
    return [middle(read_image(file).pixels) for file in evenly(list_images(folder), count)]


def mixed(marks: list[tuple[str, int]], rate: float, seed: int) -> Missing:
    recipes = (
        MaskRecipe(pattern=pattern, size=size, rate=rate / len(marks), seed=10 * seed + index)
        for index, (pattern, size) in enumerate(marks)
    )
    return np.any([recipe.generate((256, 256, 3)) for recipe in recipes], axis=0)


def masks(data: Path, count: int) -> Iterator[str]:
    cases = {
        "70% missing": partial(mixed, [("pixels", 1)], 0.7),
        "90% missing": partial(mixed, [("pixels", 1)], 0.9),
        "scratches": partial(mixed, [("scratches", width) for width in (2, 4, 6)], 0.09),
        "holes": partial(
            mixed, [("blocks", 16), ("blocks", 24), ("blocks", 32), ("dust", 32)], 0.1
        ),
    }
    for case, mask in cases.items():
        for name in SETS:
            clean = pictures(data / name, count)
            tasks = [Damage().apply("", Data(each), mask(seed)) for seed, each in enumerate(clean)]
            peers = {"Telea": telea, "biharmonic": biharmonic, "FSR": fsr}
            yield compare(f"{case}, {name}", tasks, peers)


def noisy(clean: list[Pixels], sigma: float) -> list[Task]:
    recipes = (NoiseRecipe(level=sigma, seed=seed) for seed in range(len(clean)))
    return [Damage(noise=next(recipes)).apply("", Data(each)) for each in clean]


def noise(data: Path, count: int) -> Iterator[str]:
    for sigma in (15, 25, 50):
        for name in SETS:
            tasks = noisy(pictures(data / name, count), sigma)
            yield compare(f"σ {sigma}, {name}", tasks, {"CBM3D": cbm3d})


def camera(data: Path, count: int) -> Iterator[str]:
    tasks = []
    for file in sorted((data / "camera_noise").glob("*_real.*")):
        mean = file.with_name(file.name.replace("_real", "_mean"))
        real, truth = (middle(read_image(each).pixels) for each in (file, mean))
        tasks.append(Task("", Data(real), sigma="auto", truth=truth))
    theirs = np.array([measure(partial(cbm3d, sigma=each), tasks)[0] for each in CAMERA_SIGMAS])
    by_sigma = dict(zip(CAMERA_SIGMAS, theirs.mean(axis=1).round(2).tolist(), strict=True))
    yield f"camera noise: CBM3D by σ {by_sigma}"
    yield f"camera noise: CBM3D with each picture's best σ {theirs.max(axis=0).mean():.2f}"
    best = theirs[theirs.mean(axis=1).argmax()]
    for name, restorer in {"untouched": lambda task: task.pixels, **OURS}.items():
        scores = measure(restorer, tasks)[0]
        yield f"camera noise: {name} {scores.mean():.2f}; leads {(scores - best).round(2)}"


def kodak(data: Path, count: int) -> Iterator[str]:
    tasks = noisy([read_image(file).pixels for file in list_images(data / "kodak24")], 25)
    scores, seconds = measure(ours, tasks)
    yield f"all of kodak24 at full size, σ 25: default {scores.mean():.2f} ({seconds:.3g} s)"


def enlarged(data: Path, size: tuple[int, int]) -> Pixels:
    return np.asarray(Image.fromarray(read_image(data / "photo_16mp.jpg").pixels).resize(size))


def whole(pixels: Pixels, threads: int) -> tuple[float, int]:
    torch.set_num_threads(threads)
    ours(Task("", Data(middle(pixels)), sigma=10), effort="fast")
    began = time.perf_counter()
    ours(Task("", Data(pixels), sigma=10))
    return time.perf_counter() - began, peak_memory()


def large(data: Path, count: int) -> Iterator[str]:
    photo = enlarged(data, (6000, 4000))
    stroke = Image.new("1", (6000, 4000))
    ImageDraw.Draw(stroke).line((3000, 2000, 3240, 2120), fill=1, width=20)
    one = Damage().apply("", Data(photo), np.asarray(stroke.convert("L"))[..., None] > 0)
    small = Damage().apply("", Data(middle(photo)), mixed([("pixels", 1)], 0.9, 0))
    first, repair = (measure(OURS["first result"], [task] * 5)[1] for task in (small, one))
    yield f"a 270 × 20 stroke on 24 megapixels: {repair:.3f} s, {repair / first:.1f} first results"
    for pixels, threads in ((enlarged(data, (1897, 1265)), 1), (photo, 1), (photo, 2)):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, memory = fresh.submit(whole, pixels, threads).result()
        size = pixels.size / 3e6
        cost = f"{seconds:.1f} s, {seconds / size:.2f} s a MP, {memory / 1e9:.2f} GB"
        yield f"{size:.1f} MP on {threads} thread(s): {cost}"


def peak(data: Path, count: int) -> Iterator[str]:
    """A whole run's convolutions and products, against a large product in the same precision."""
    with low_precision(cpu := torch.device("cpu")):
        most = peak_flops(cpu)
    for name, size in {"full": (1024, 1024), "light": (2048, 1536)}.items():
        task = Task("", Data(enlarged(data, size)), sigma=10)
        with FlopCounterMode(display=False) as counter:
            OURS["first result"](task)
        rate = counter.get_total_flops() / measure(OURS["first result"], [task] * 3)[1]
        yield f"the {name} pass: {rate / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s, {rate / most:.0%}"


def main() -> None:
    parts = {part.__name__: part for part in (masks, noise, camera, kodak, large, peak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=12)
    parser.add_argument("--parts", default=",".join(parts))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts.split(","):
        for text in parts[name](arguments.data, arguments.images):
            print(text, flush=True)


if __name__ == "__main__":
    main()
