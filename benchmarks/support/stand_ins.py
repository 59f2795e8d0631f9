"""These functions write a stand-in for each public data set, made from the bundled samples.

A stand-in has its set's layout, so a benchmark reads both in the same way. Its scores say nothing
about the real set.
"""

from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

import ctn_gui

# These come with scikit-image's wheel. No picture is in both lists.
_TEST_PICTURES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")
_TRAINING_PICTURES = ("hubble_deep_field.jpg", "ihc.png", "motorcycle_left.png", "retina.jpg")


def read_sample(name: str) -> Image.Image:
    """Read one of scikit-image's bundled pictures by its file name, as RGB."""
    with (files("skimage") / "data" / name).open("rb") as file:
        return Image.open(file).convert("RGB")


def mirrored_to(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Crop an H × W × C picture to this size, or extend it by mirroring, which keeps its detail."""
    pixels = pixels[:height, :width]
    padding = (0, height - pixels.shape[0]), (0, width - pixels.shape[1]), (0, 0)
    return np.pad(pixels, padding, mode="symmetric")


def write_small_pictures(folder: Path) -> None:
    """Write the test pictures into a new folder, resized to 256 × 256."""
    folder.mkdir()
    for name in _TEST_PICTURES:
        read_sample(name).resize((256, 256)).save(folder / f"{Path(name).stem}.png")


def write_one_picture(path: Path) -> None:
    """Write the first test picture, resized to 256 × 256."""
    read_sample(_TEST_PICTURES[0]).resize((256, 256)).save(path)


def write_medium_pictures(folder: Path) -> None:
    """Write the test pictures into a new folder, mirrored out to 768 × 768."""
    folder.mkdir()
    for name in _TEST_PICTURES:
        pixels = mirrored_to(np.asarray(read_sample(name)), 768, 768)
        Image.fromarray(pixels).save(folder / f"{Path(name).stem}.png")


def write_training_pictures(folder: Path) -> None:
    """Write pictures that are not among the test pictures into a new folder."""
    folder.mkdir()
    for name in _TRAINING_PICTURES:
        read_sample(name).save(folder / f"{Path(name).stem}.png")


def write_large_photograph(path: Path) -> None:
    """Write a JPEG of one test picture, mirrored out to 2048 × 1536."""
    pixels = mirrored_to(np.asarray(read_sample("coffee.png")), 1536, 2048)
    Image.fromarray(pixels).save(path, quality=95)


def write_noisy_pairs(folder: Path) -> None:
    """Write two pictures as NAME_mean.png, and with Gaussian noise of σ 8 as NAME_real.png."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for name in _TEST_PICTURES[:2]:
        clean = np.asarray(read_sample(name))
        noisy = (clean + rng.normal(0, 8, clean.shape)).round().clip(0, 255).astype(np.uint8)
        Image.fromarray(clean).save(folder / f"{Path(name).stem}_mean.png")
        Image.fromarray(noisy).save(folder / f"{Path(name).stem}_real.png")


def write_dust_mask(path: Path) -> None:
    """Write a 2400 × 2400 mask of generated dust, which is white on black."""
    Image.fromarray(ctn_gui.make_mask((2400, 2400), 0.01, "dust", size=12)).save(path)


def write_tiny_pictures(path: Path) -> None:
    """Write 256 squares of one picture as a uint8 array of 256 × 32 × 32 × 3."""
    squares = np.asarray(read_sample("astronaut.png")).reshape(16, 32, 16, 32, 3).swapaxes(1, 2)
    np.save(path, squares.reshape(-1, 32, 32, 3))


def write_rotated_pictures(path: Path) -> None:
    """Write the test pictures at 72 angles each, as a uint8 array of 4 × 72 × 32 × 32 × 3."""
    pictures = [read_sample(name).resize((32, 32)) for name in _TEST_PICTURES]
    views = [[np.asarray(each.rotate(5 * turn)) for turn in range(72)] for each in pictures]
    np.save(path, np.array(views))
