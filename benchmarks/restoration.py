"""Compare Tiled tCTN at its default settings with the classical tools, on the same inputs.

    python benchmarks/restoration.py [DATA] [--images 12]
        [--parts masks,noise,camera,kodak,large,peak]

OpenCV and BM3D come with the `peers` extra, and are skipped without it. They are slow, so all get
`--images` pictures of each set, cut to the middle 256 × 256. Everything runs on one CPU thread,
but for the largest picture, which also gets two.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import torch
from PIL import Image, ImageDraw
from skimage.restoration import inpaint_biharmonic
from speed import peak_flops
from support.harness import can_import, evenly_spaced, make_parser, peak_memory
from support.public_data import DataFolder, open_data
from torch.utils.flop_counter import FlopCounterMode

import ctn_gui
from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, from_unit
from ctn_gui.core.metrics import psnr
from ctn_gui.core.task import Task
from ctn_gui.io.reading import read_image
from ctn_gui.tensor.devices import low_precision

Restorer = Callable[[Task], Pixels]
SETS = ("div2k256", "kodak24")
CAMERA_SIGMAS = (10, 15, 22, 32, 45)


def tiled_tctn(task: Task, **options: str) -> Pixels:
    """Restore a task with Tiled tCTN, without texture, as in an experiment."""
    return ctn_gui.restore(
        task.pixels, task.missing, sigma=task.sigma, texture=0, device="cpu", **options
    )


def telea(task: Task) -> Pixels:
    """Fill a task's missing pixels with OpenCV's Telea inpainting."""
    import cv2

    return cv2.inpaint(task.pixels, task.missing.astype(np.uint8), 3, cv2.INPAINT_TELEA)


def biharmonic(task: Task) -> Pixels:
    """Fill a task's missing pixels with scikit-image's biharmonic inpainting."""
    return from_unit(
        inpaint_biharmonic(task.pixels, task.missing[..., 0], channel_axis=2), np.uint8
    )


def fsr(task: Task) -> Pixels:
    """Fill a task's missing pixels with OpenCV's fast frequency-selective reconstruction."""
    import cv2

    bgr = np.ascontiguousarray(task.pixels[..., ::-1])
    filled = np.zeros_like(bgr)
    cv2.xphoto.inpaint(bgr, (~task.missing).astype(np.uint8), filled, cv2.xphoto.INPAINT_FSR_FAST)
    return filled[..., ::-1]


def cbm3d(task: Task, sigma: float | None = None) -> Pixels:
    """Denoise a task's picture with colour BM3D, at `sigma` or else at the task's own σ."""
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return from_unit(
        bm3d.bm3d_rgb(task.pixels / 255, (sigma or task.sigma) / 255, profile), np.uint8
    )


OURS = {"first result": partial(tiled_tctn, effort="fast"), "default": tiled_tctn}


def measure(restorer: Restorer, tasks: list[Task]) -> tuple[np.ndarray, float]:
    """Restore each task, and return each one's PSNR and the median seconds.

    In a task with a mask, the observed pixels are pasted back first.
    """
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
    """Return one line with the PSNR and time of the peers and of Tiled tCTN, and its lead."""
    figures = {name: measure(restorer, tasks) for name, restorer in (peers | OURS).items()}
    cells = (f"{name} {each.mean():.2f} ({took:.3g} s)" for name, (each, took) in figures.items())
    text = f"{case}: {', '.join(cells)}"
    if peers:
        lead = figures["default"][0].mean() - max(figures[name][0].mean() for name in peers)
        text += f"; lead {lead:+.2f} dB"
    return text


def middle_crop(pixels: Pixels) -> Pixels:
    """Return the middle 256 × 256 pixels of a picture."""
    top, left = ((side - 256) // 2 for side in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + 256, left : left + 256])


def read_crops(data: DataFolder, name: str, count: int) -> list[Pixels]:
    """Read the middle 256 × 256 of `count` evenly spaced pictures of the set `name`."""
    return [
        middle_crop(read_image(file).pixels) for file in evenly_spaced(data.pictures(name), count)
    ]


def mixed_mask(marks: list[tuple[str, int]], rate: float, seed: int) -> Missing:
    """Return a 256 × 256 mask that joins several (pattern, size) masks, which share `rate`."""
    recipes = (
        MaskRecipe(pattern=pattern, size=size, rate=rate / len(marks), seed=10 * seed + index)
        for index, (pattern, size) in enumerate(marks)
    )
    return np.any([recipe.generate((256, 256, 3)) for recipe in recipes], axis=0)


def score_masks(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the comparison with the inpainting peers, for each kind of mask and each set."""
    cases = {
        "70% missing": partial(mixed_mask, [("pixels", 1)], 0.7),
        "90% missing": partial(mixed_mask, [("pixels", 1)], 0.9),
        "scratches": partial(mixed_mask, [("scratches", width) for width in (2, 4, 6)], 0.09),
        "holes": partial(
            mixed_mask, [("blocks", 16), ("blocks", 24), ("blocks", 32), ("dust", 32)], 0.1
        ),
    }
    peers = {"biharmonic": biharmonic}
    if can_import("cv2", "Telea and FSR"):
        import cv2

        cv2.setNumThreads(1)
        peers = {"Telea": telea, "biharmonic": biharmonic, "FSR": fsr}
    for case, mask in cases.items():
        for name in SETS:
            clean = read_crops(data, name, count)
            tasks = [Damage().apply("", Data(each), mask(seed)) for seed, each in enumerate(clean)]
            yield compare(f"{case}, {data.label(name)}", tasks, peers)


def noisy_tasks(clean: list[Pixels], sigma: float) -> list[Task]:
    """Return a denoising task for each clean picture, with Gaussian noise of this σ added."""
    recipes = (NoiseRecipe(level=sigma, seed=seed) for seed in range(len(clean)))
    return [Damage(noise=next(recipes)).apply("", Data(each)) for each in clean]


def score_noise(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the comparison with CBM3D, for each of three noise levels and each set."""
    peers = {"CBM3D": cbm3d} if can_import("bm3d", "CBM3D") else {}
    for sigma in (15, 25, 50):
        for name in SETS:
            tasks = noisy_tasks(read_crops(data, name, count), sigma)
            yield compare(f"σ {sigma}, {data.label(name)}", tasks, peers)


def score_camera_noise(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the PSNR on real camera noise, of σ auto and of CBM3D at its best σ."""
    tasks = []
    for file in sorted(data.path("camera_noise").glob("*_real.*")):
        mean = file.with_name(file.name.replace("_real", "_mean"))
        real, truth = (middle_crop(read_image(each).pixels) for each in (file, mean))
        tasks.append(Task("", Data(real), sigma="auto", truth=truth))
    label, best = data.label("camera_noise"), None
    if can_import("bm3d", "CBM3D"):
        theirs = np.array([measure(partial(cbm3d, sigma=s), tasks)[0] for s in CAMERA_SIGMAS])
        by_sigma = dict(zip(CAMERA_SIGMAS, theirs.mean(axis=1).round(2).tolist(), strict=True))
        yield f"{label}: CBM3D by σ {by_sigma}"
        yield f"{label}: CBM3D with each picture's best σ {theirs.max(axis=0).mean():.2f}"
        best = theirs[theirs.mean(axis=1).argmax()]
    for name, restorer in {"untouched": lambda task: task.pixels, **OURS}.items():
        scores = measure(restorer, tasks)[0]
        leads = "" if best is None else f"; leads {(scores - best).round(2)}"
        yield f"{label}: {name} {scores.mean():.2f}{leads}"


def score_all_kodak(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the PSNR on all the Kodak photographs at full size, with noise of σ 25."""
    tasks = noisy_tasks([read_image(file).pixels for file in data.pictures("kodak24")], 25)
    scores, seconds = measure(tiled_tctn, tasks)
    label = data.label("kodak24")
    yield f"all of {label} at full size, σ 25: default {scores.mean():.2f} ({seconds:.3g} s)"


def resized_photograph(data: DataFolder, size: tuple[int, int]) -> Pixels:
    """Return the large photograph, resized to this (width, height)."""
    return np.asarray(Image.fromarray(read_image(data.path("photo_16mp.jpg")).pixels).resize(size))


def denoising_cost(pixels: Pixels, threads: int) -> tuple[float, int]:
    """Denoise a picture on this many threads. Return the seconds and the peak bytes."""
    torch.set_num_threads(threads)
    tiled_tctn(Task("", Data(middle_crop(pixels)), sigma=10), effort="fast")
    began = time.perf_counter()
    tiled_tctn(Task("", Data(pixels), sigma=10))
    return time.perf_counter() - began, peak_memory()


def time_large(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the time of a stroke's repair, and the time and memory of denoising, up to 24 MP."""
    photo = resized_photograph(data, (6000, 4000))
    stroke = Image.new("1", (6000, 4000))
    ImageDraw.Draw(stroke).line((3000, 2000, 3240, 2120), fill=1, width=20)
    one = Damage().apply("", Data(photo), np.asarray(stroke.convert("L"))[..., None] > 0)
    small = Damage().apply("", Data(middle_crop(photo)), mixed_mask([("pixels", 1)], 0.9, 0))
    first, repair = (measure(OURS["first result"], [task] * 5)[1] for task in (small, one))
    yield f"a 270 × 20 stroke on 24 megapixels: {repair:.3f} s, {repair / first:.1f} first results"
    for pixels, threads in ((resized_photograph(data, (1897, 1265)), 1), (photo, 1), (photo, 2)):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, memory = fresh.submit(denoising_cost, pixels, threads).result()
        size = pixels.size / 3e6
        cost = f"{seconds:.1f} s, {seconds / size:.2f} s a MP, {memory / 1e9:.2f} GB"
        yield f"{size:.1f} MP on {threads} thread(s): {cost}"


def share_of_peak(data: DataFolder, count: int) -> Iterator[str]:
    """Yield a run's FLOP rate as a share of a large matrix product's, in the same precision."""
    with low_precision(cpu := torch.device("cpu")):
        most = peak_flops(cpu)
    for name, size in {"full": (1024, 1024), "light": (2048, 1536)}.items():
        task = Task("", Data(resized_photograph(data, size)), sigma=10)
        with FlopCounterMode(display=False) as counter:
            OURS["first result"](task)
        rate = counter.get_total_flops() / measure(OURS["first result"], [task] * 3)[1]
        yield f"the {name} pass: {rate / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s, {rate / most:.0%}"


def main() -> None:
    """Run the chosen parts, and print their lines."""
    parts = {
        "masks": score_masks,
        "noise": score_noise,
        "camera": score_camera_noise,
        "kodak": score_all_kodak,
        "large": time_large,
        "peak": share_of_peak,
    }
    parser = make_parser(__doc__, parts)
    parser.add_argument("--images", type=int, default=12, help="of each set")
    arguments = parser.parse_args()
    data = open_data(arguments.data)
    for name in arguments.parts:
        for text in parts[name](data, arguments.images):
            print(text, flush=True)


if __name__ == "__main__":
    main()
