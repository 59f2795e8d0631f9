"""These cases time each feature through the Python API.

A case reads its inputs from the current folder, and returns the call that is to be timed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

import ctn_gui

Call = Callable[[], object]


def read(name: str) -> np.ndarray:
    """Read the pixels of the input NAME.png."""
    return np.array(Image.open(f"{name}.png"))


def experiment(algorithm: str, **options: int) -> Call:
    """Return the call that runs an experiment with 70% of the pixels missing."""
    clean = read("clean")
    missing = ctn_gui.make_mask(clean.shape, 0.7)
    return partial(ctn_gui.experiment, clean, missing, algorithm=algorithm, **options)


def write_and_read_pictures() -> Call:
    """Return the call that saves a picture as PNG, TIFF and JPEG, and reads each file."""
    picture = ctn_gui.read_image("clean.png")

    def call() -> None:
        for name in ("out.png", "out.tif", "out.jpg"):
            ctn_gui.write_image(name, picture, overwrite=True)
            ctn_gui.read_image(name)

    return call


def write_and_read_stacks() -> Call:
    """Return the call that saves a stack as TIFF and as .npy, and reads each file."""
    stack = ctn_gui.read_stack("stack.npy")

    def call() -> None:
        for name in ("out.tif", "out.npy"):
            ctn_gui.write_stack(name, stack, overwrite=True)
            ctn_gui.read_stack(name)

    return call


CASES: dict[str, Callable[[], Call]] = {
    "fill": lambda: partial(ctn_gui.restore, read("scratched"), read("mask")),
    "denoise": lambda: partial(ctn_gui.restore, read("noisy"), sigma=20),
    "estimate-noise": lambda: partial(ctn_gui.estimate_sigma, read("noisy")),
    "find-dust": lambda: partial(ctn_gui.find_dust, read("scratched")),
    "make-mask": lambda: partial(ctn_gui.make_mask, read("clean").shape, 0.1, "scratches"),
    "score": lambda: partial(ctn_gui.score, read("noisy"), read("clean")),
    "gd": partial(experiment, "gd", iterations=30),
    "ctn": partial(experiment, "ctn", iterations=30),
    "tctn": partial(experiment, "tctn", iterations=30),
    "als": partial(experiment, "als", rank=4, iterations=2),
    "stack": lambda: partial(ctn_gui.complete, np.load("stack.npy")),
    "compress": lambda: partial(ctn_gui.decompose, read("clean"), rank=8),
    "picture-files": write_and_read_pictures,
    "stack-files": write_and_read_stacks,
}
