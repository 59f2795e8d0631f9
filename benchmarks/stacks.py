"""The default for stacks beside its parts, a plain t-CTV, and TensorLy's masked CP and Tucker.

    python benchmarks/stacks.py CUBES [--parts 90,50,noise,scaling] [--sets ...] [--methods ...]

CUBES holds suzie.mat, hangzhou.mat and mni152.nii.gz; Indian Pines comes with TensorLy. Each set
is scaled to a maximum of 1. PSNR is over all entries, and times are CPU seconds on one thread.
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

import nibabel
import numpy as np
import scipy.io
import tensorly
import torch
from plain_tctv import plain_tctv
from tensorly.datasets import load_indian_pines
from tensorly.decomposition import parafac, tucker

import ctn_gui
from ctn_gui.core.records import Frame, Watcher

SIGMA = 25
# Its axes, and how to read it from the folder.
SETS = {
    "suzie": ("time", lambda at: scipy.io.loadmat(at / "suzie.mat")["X"][..., :50]),
    "pines": ("bands", lambda at: load_indian_pines().tensor[..., 20:80]),
    "mri": ("depth", lambda at: nibabel.load(at / "mni152.nii.gz").dataobj[34:162, 52:180, 70:110]),
    "hangzhou": ("slices", lambda at: scipy.io.loadmat(at / "hangzhou.mat")["tensor"]),
}


class FirstResult(Watcher):
    """Notes when the first whole result could be shown."""

    at: float | None = None

    def wants_frame(self, step: int) -> bool:
        return self.at is None

    def show(self, frame: Frame) -> None:
        self.at = self.at or time.process_time()


def plain(data: np.ndarray, missing: np.ndarray, **_: object) -> np.ndarray:
    return plain_tctv(torch.tensor(data), torch.tensor(~missing)).numpy()


def masked_cp(data: np.ndarray, missing: np.ndarray, **_: object) -> np.ndarray:
    start, mask = np.where(missing, data[~missing].mean(), data), (~missing).astype(data.dtype)
    fit = parafac(start, 30, mask=mask, init="random", random_state=0, n_iter_max=200)
    return np.where(missing, tensorly.cp_to_tensor(fit), data)


def masked_tucker(data: np.ndarray, missing: np.ndarray, **_: object) -> np.ndarray:
    start, mask = np.where(missing, data[~missing].mean(), data), (~missing).astype(data.dtype)
    fit = tucker(start, [min(20, side // 5) for side in data.shape], mask=mask, n_iter_max=200)
    return np.where(missing, tensorly.tucker_to_tensor(fit), data)


OURS = ("auto", "smoothing", "shrinkage", "t-ctv", "self-trained")
METHODS: dict[str, Callable[..., np.ndarray]] = {
    **{name: partial(ctn_gui.complete, algorithm=name) for name in OURS},
    "learned": partial(ctn_gui.complete, algorithm="shrinkage", basis="learned"),
    "values": partial(ctn_gui.complete, algorithm="self-trained", emits="values"),
    **{name: partial(ctn_gui.complete, algorithm=name, rank=8) for name in ("als", "ctn")},
    "cp": masked_cp,
    "tucker": masked_tucker,
    "plain": plain,
}


def loaded(folder: Path, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    further, read = SETS[name]
    values = np.array(read(folder), np.float32, order="C")
    return values / values.max(), ("rows", "columns", further)


def measured(method: Callable[..., np.ndarray], truth: np.ndarray) -> str:
    began = time.process_time()
    result = method(watcher=(watcher := FirstResult()))
    seconds, psnr = time.process_time() - began, -10 * np.log10(np.square(result - truth).mean())
    first = f", first result {watcher.at - began:.2f} s" if watcher.at else ""
    return f"{psnr:.2f} dB, {seconds:.1f} s{first}"


def filling(percent: int, arguments: argparse.Namespace) -> Iterator[str]:
    for name in arguments.sets.split(","):
        truth, axes = loaded(arguments.cubes, name)
        missing = np.random.default_rng(0).random(truth.shape) < percent / 100
        for title in arguments.methods.split(","):
            method = partial(METHODS[title], truth * ~missing, missing, axes=axes)
            yield f"{percent}% missing, {name}, {title}: {measured(method, truth)}"


def noise(arguments: argparse.Namespace) -> Iterator[str]:
    for name in ("suzie", "pines"):
        truth, axes = loaded(arguments.cubes, name)
        noisy = truth + np.random.default_rng(0).normal(0, SIGMA / 255, truth.shape).astype("f4")
        for title in ("auto", "tiled"):
            method = partial(ctn_gui.complete, noisy, sigma=SIGMA, axes=axes, algorithm=title)
            yield f"σ {SIGMA}, {name}, {title}: {measured(method, truth)}"


def scaling(arguments: argparse.Namespace) -> Iterator[str]:
    for slices in (40, 400):
        with ProcessPoolExecutor(1, get_context("spawn")) as alone:  # for its own peak
            yield alone.submit(long_clip, arguments.cubes, slices).result()


def long_clip(folder: Path, slices: int) -> str:
    """Suzie at half size, played back and forth."""
    clip, axes = loaded(folder, "suzie")
    truth = np.pad(clip[::2, ::2], ((0, 0), (0, 0), (0, 400)), mode="reflect")[..., :slices].copy()
    missing = np.random.default_rng(0).random(truth.shape) < 0.9
    line = measured(partial(ctn_gui.complete, truth * ~missing, missing, axes=axes), truth)
    # Linux only. getrusage would give the parent's peak, if that is higher.
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return f"{slices} slices, {truth.nbytes / 1e6:.0f} MB: {line}, peak {peak / 1e6:.0f} MB"


def main() -> None:
    parts = {"90": partial(filling, 90), "50": partial(filling, 50)}
    parts |= {"noise": noise, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cubes", type=Path)
    for flag, names in (("--parts", parts), ("--sets", SETS), ("--methods", METHODS)):
        parser.add_argument(flag, default=",".join(names))
    arguments = parser.parse_args()
    ctn_gui.complete(np.eye(32), np.eye(32)[::-1])  # loads the methods
    for name in arguments.parts.split(","):
        for line in parts[name](arguments):
            print(line, flush=True)


if __name__ == "__main__":
    main()
