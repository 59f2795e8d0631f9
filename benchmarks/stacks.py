"""Compare the default for stacks with its parts, a plain t-CTV, and TensorLy's CP and Tucker.

    python benchmarks/stacks.py [DATA] [--parts 90,50,noise,scaling] [--sets ...] [--methods ...]

Indian Pines comes with TensorLy. Without DATA, the default set is the sample cube. Each set is
scaled to a maximum of 1. PSNR is over all entries, and times are CPU seconds on one thread.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import runpy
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
from support.harness import (
    add_list_flag,
    make_parser,
    peak_memory,
)
from support.public_data import DataFolder, open_data
from tensorly.datasets import load_indian_pines
from tensorly.decomposition import parafac, tucker

import ctn_gui
from ctn_gui.core.records import Frame, Watcher
from ctn_gui.document.samples.catalogue import sample_picture

SIGMA = 25
# Each set's third axis, and how to read it from the data folder.
SETS = {
    "suzie": ("time", lambda data: scipy.io.loadmat(data.path("cubes/suzie.mat"))["X"][..., :50]),
    "pines": ("bands", lambda data: load_indian_pines().tensor[..., 20:80]),
    "mri": ("depth", lambda data: nibabel.load(data.path("cubes/mni152.nii.gz")).dataobj[_BRAIN]),
    "hangzhou": (
        "slices",
        lambda data: scipy.io.loadmat(data.path("cubes/hangzhou.mat"))["tensor"],
    ),
    "sample": ("bands", lambda data: sample_picture("Farmland").pixels),
}
PUBLIC_SETS = ("suzie", "pines", "mri", "hangzhou")
_BRAIN = np.s_[34:162, 52:180, 70:110]
# The tests check our t-CTV against this same transcription.
_PLAIN_TCTV = Path(__file__).parents[1] / "tests" / "solvers" / "plain_tctv.py"


class FirstResult(Watcher):
    """A watcher that notes the CPU time at which the first whole result could be shown."""

    at: float | None = None

    def wants_frame(self, step: int) -> bool:
        """Return whether the first frame is still to come."""
        return self.at is None

    def show(self, frame: Frame) -> None:
        """Note the CPU time of the first frame."""
        self.at = self.at or time.process_time()


def complete_by_plain_tctv(data: np.ndarray, missing: np.ndarray, **_: object) -> np.ndarray:
    """Fill a tensor's missing entries by the plain transcription of t-CTV."""
    plain_tctv = runpy.run_path(str(_PLAIN_TCTV))["plain_tctv"]
    return plain_tctv(torch.tensor(data), torch.tensor(~missing)).numpy()


def masked_cp(data: np.ndarray, missing: np.ndarray, **_: object) -> np.ndarray:
    """Fill a tensor's missing entries from TensorLy's masked CP decomposition, of rank 30."""
    start, mask = np.where(missing, data[~missing].mean(), data), (~missing).astype(data.dtype)
    fit = parafac(start, 30, mask=mask, init="random", random_state=0, n_iter_max=200)
    return np.where(missing, tensorly.cp_to_tensor(fit), data)


def masked_tucker(data: np.ndarray, missing: np.ndarray, **_: object) -> np.ndarray:
    """Fill a tensor's missing entries from TensorLy's masked Tucker decomposition."""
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
    "plain": complete_by_plain_tctv,
}


def load_set(data: DataFolder, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return one of `SETS` as float32 with a maximum of 1, and the names of its axes."""
    further, read = SETS[name]
    values = np.array(read(data), np.float32, order="C")
    return values / values.max(), ("rows", "columns", further)


def measure(method: Callable[..., np.ndarray], truth: np.ndarray) -> str:
    """Run a method, and format its PSNR, its CPU time and the time to its first result."""
    began = time.process_time()
    result = method(watcher=(watcher := FirstResult()))
    seconds, psnr = time.process_time() - began, -10 * np.log10(np.square(result - truth).mean())
    first = f", first result {watcher.at - began:.2f} s" if watcher.at else ""
    return f"{psnr:.2f} dB, {seconds:.1f} s{first}"


def score_filling(percent: int, arguments: argparse.Namespace) -> Iterator[str]:
    """Yield each method's PSNR and time on each set, with `percent` of the entries missing."""
    for name in arguments.sets:
        truth, axes = load_set(arguments.data, name)
        missing = np.random.default_rng(0).random(truth.shape) < percent / 100
        for title in arguments.methods:
            method = partial(METHODS[title], truth * ~missing, missing, axes=axes)
            yield f"{percent}% missing, {name}, {title}: {measure(method, truth)}"


def score_noise(arguments: argparse.Namespace) -> Iterator[str]:
    """Yield the PSNR and time of denoising a stack, as a whole and slice by slice."""
    for name in ("sample",) if arguments.data.bundled else ("suzie", "pines"):
        truth, axes = load_set(arguments.data, name)
        noisy = truth + np.random.default_rng(0).normal(0, SIGMA / 255, truth.shape).astype("f4")
        for title in ("auto", "tiled"):
            method = partial(ctn_gui.complete, noisy, sigma=SIGMA, axes=axes, algorithm=title)
            yield f"σ {SIGMA}, {name}, {title}: {measure(method, truth)}"


def measure_scaling(arguments: argparse.Namespace) -> Iterator[str]:
    """Yield the time and peak memory of filling 40 slices, and 400."""
    for slices in (40, 400):
        with ProcessPoolExecutor(1, get_context("spawn")) as alone:  # for its own peak
            yield alone.submit(measure_long_clip, arguments.data, slices).result()


def measure_long_clip(data: DataFolder, slices: int) -> str:
    """Fill a clip of this many slices, and format the PSNR, time and peak memory.

    The clip is Suzie, or the sample cube, at half size and played back and forth.
    """
    clip, axes = load_set(data, "sample" if data.bundled else "suzie")
    truth = np.pad(clip[::2, ::2], ((0, 0), (0, 0), (0, 400)), mode="reflect")[..., :slices].copy()
    missing = np.random.default_rng(0).random(truth.shape) < 0.9
    line = measure(partial(ctn_gui.complete, truth * ~missing, missing, axes=axes), truth)
    peak = peak_memory()
    return f"{slices} slices, {truth.nbytes / 1e6:.0f} MB: {line}, peak {peak / 1e6:.0f} MB"


def main() -> None:
    """Run the chosen parts, and print their lines."""
    parts = {"90": partial(score_filling, 90), "50": partial(score_filling, 50)}
    parts |= {"noise": score_noise, "scaling": measure_scaling}
    parser = make_parser(__doc__, parts)
    add_list_flag(parser, "--sets", SETS)
    add_list_flag(parser, "--methods", METHODS)
    parser.set_defaults(sets=None)
    arguments = parser.parse_args()
    arguments.data = open_data(arguments.data)
    if arguments.sets is None:
        arguments.sets = ("sample",) if arguments.data.bundled else PUBLIC_SETS
    ctn_gui.complete(np.eye(32), np.eye(32)[::-1])  # loads the methods
    for name in arguments.parts:
        for line in parts[name](arguments):
            print(line, flush=True)


if __name__ == "__main__":
    main()
