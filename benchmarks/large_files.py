"""Measure the time and the memory of `ctn restore` on files that it restores part by part.

    python benchmarks/large_files.py [--parts video,tiff,length] [--seconds 60] [--gigabytes 4]

It makes its own inputs in a temporary folder, which needs room for the TIFF stack twice. Each run
is a process of its own with default settings, and its times include loading the program.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from support.harness import add_list_flag, peak_memory, table, table_row

from ctn_gui.io.reading import open_file

HEIGHT, WIDTH, RATE = 720, 1280, 25
SIDE, DEAD_PIXELS = 2048, 200


class Cost(NamedTuple):
    """What one process has used."""

    seconds: float
    cpu_seconds: float
    gigabytes: float

    def cells(self) -> list[str]:
        """Return the figures as cells of a table."""
        return [f"{self.seconds:.1f}", f"{self.cpu_seconds:.1f}", f"{self.gigabytes:.2f}"]


def restore_here(arguments: list[str]) -> Cost:
    """Run `ctn restore` in this process, and return what the process has used."""
    began = time.monotonic()
    from ctn_gui.cli import main

    if main(["restore", *arguments]):
        raise RuntimeError("the run has failed")
    return Cost(time.monotonic() - began, time.process_time(), peak_memory() / 1e9)


def restore(source: Path, mask: np.ndarray, flags: list[str]) -> tuple[Path, Cost]:
    """Restore a file in a new process. Return the result's path and the cost."""
    target, mask_path = source.with_stem("restored"), source.with_name("mask.png")
    Image.fromarray(mask).save(mask_path)
    arguments = [str(source), "-o", str(target), "--mask", str(mask_path), "--overwrite", *flags]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return target, pool.submit(restore_here, arguments).result()


def psnr(result: np.ndarray, truth: np.ndarray, white: float) -> str:
    """Return the PSNR of some values as text."""
    return f"{10 * np.log10(white**2 / np.square(result - truth.astype(float)).mean()):.1f}"


def clean_frames(numbers: range) -> Iterator[np.ndarray]:
    """Yield frames of a camera that sways over a photograph, by fractions of a pixel too."""
    scene = Image.fromarray(data.coffee()).resize((1800, 1200), Image.Resampling.LANCZOS)
    for number in numbers:
        left, top = 260 + 250 * np.sin(number / 70), 240 + 200 * np.sin(number / 110)
        box = left, top, left + WIDTH, top + HEIGHT
        yield np.array(scene.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, box))


def measure_video(folder: Path, count: int, flags: list[str]) -> list[str]:
    """Remove a logo from so many frames of 720p. Return the table's row."""
    drawn, source = Image.new("1", (WIDTH, HEIGHT)), folder / "clip.mp4"
    ImageDraw.Draw(drawn).text((1080, 50), "TV 24", 1, ImageFont.load_default(52), stroke_width=2)
    logo = np.array(drawn)
    with av.open(str(source), "w") as container:
        track = container.add_stream("libx264", RATE, options={"crf": "18", "preset": "veryfast"})
        track.width, track.height = WIDTH, HEIGHT
        for frame in clean_frames(range(count)):
            frame[logo] = 255
            picture = av.VideoFrame.from_ndarray(frame, "rgb24")
            container.mux(track.encode(picture.reformat(format="yuv420p", dst_colorspace="ITU709")))
        container.mux(track.encode())
    # Coding spreads a logo's edge, so a user marks a little more than the logo.
    ImageDraw.Draw(drawn).text((1080, 50), "TV 24", 1, ImageFont.load_default(52), stroke_width=5)
    target, cost = restore(source, np.array(drawn), flags)
    numbers = range(0, count, max(1, count // 20))
    with open_file(target) as reader:
        boxes = ((slice(None), slice(None), slice(each, each + 1)) for each in numbers)
        filled = np.array([reader.read(box).pixels[logo, 0] for box in boxes])
    truth = np.array([frame[logo] for frame in clean_frames(numbers)])
    rate = f"{count / cost.cpu_seconds:.1f} frames a CPU second"
    return [f"A logo on {count:,} frames of 720p", *cost.cells(), psnr(filled, truth, 255), rate]


def measure_tiff(folder: Path, gigabytes: float, flags: list[str]) -> list[str]:
    """Fill dead pixels in a noisy 16-bit TIFF stack of this size. Return the table's row."""
    count, source = round(gigabytes * 1e9 / (2 * SIDE**2)), folder / "stack.tif"
    rng = np.random.default_rng(0)
    scene = Image.fromarray(data.cell()).resize((SIDE + count, SIDE), Image.Resampling.BICUBIC)
    signal = np.asarray(scene).astype(np.int16) * 15 + 200
    noise = rng.normal(0, 20, (SIDE + count, SIDE)).astype(np.int16)
    dead = np.zeros((SIDE, SIDE), bool)
    dead.flat[rng.choice(dead.size, DEAD_PIXELS, replace=False)] = True
    places = np.nonzero(dead)

    def pages() -> Iterator[np.ndarray]:
        """Yield the slices, in which the scene drifts sideways and the noise moves down."""
        for number in range(count):
            page = signal[:, number : number + SIDE] + noise[number : number + SIDE]
            page[places] = 0
            yield page.view(np.uint16)

    options = {"shape": (count, SIDE, SIDE), "dtype": np.uint16, "metadata": {"axes": "ZYX"}}
    tifffile.imwrite(source, pages(), bigtiff=True, **options)
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    began, began_cpu = time.monotonic(), time.process_time()
    with shutil.copyfile(source, folder / "copy.tif").open("r+b") as file:
        os.fsync(file.fileno())  # as every save does
    copy = f"a copy: {time.monotonic() - began:.1f} s, {time.process_time() - began_cpu:.1f} CPU s"
    (folder / "copy.tif").unlink()
    target, cost = restore(source, dead, flags)
    numbers = range(0, count, max(1, count // 20))
    filled = np.array([tifffile.imread(target, key=each)[places] for each in numbers])
    truth = np.array([signal[:, each : each + SIDE][places] for each in numbers])
    source.unlink()
    target.unlink()
    name = f"{DEAD_PIXELS} dead pixels in a TIFF stack of {gigabytes:g} GB"
    return [name, *cost.cells(), psnr(filled, truth, 4095), copy]


def main() -> None:
    """Print a row for each case."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_list_flag(parser, "--parts", ("video", "tiff", "length"))
    parser.add_argument("--seconds", type=float, default=60, help="the video's length")
    parser.add_argument("--gigabytes", type=float, default=4, help="the TIFF stack's size")
    parser.add_argument("--algorithm", help="a method in place of the default")
    arguments = parser.parse_args()
    flags = ["--algorithm", arguments.algorithm] if arguments.algorithm else []
    print(table(["Case", "Seconds", "CPU seconds", "Peak GB", "dB inside", ""]), flush=True)
    # The part "length" is a tenth of each of the other cases.
    shares = [1.0, 0.1] if "length" in arguments.parts else [1.0]
    with tempfile.TemporaryDirectory() as folder:
        for share in shares if "video" in arguments.parts else ():
            count = round(share * arguments.seconds * RATE)
            print(table_row(measure_video(Path(folder), count, flags)), flush=True)
        for share in shares if "tiff" in arguments.parts else ():
            row = measure_tiff(Path(folder), share * arguments.gigabytes, flags)
            print(table_row(row), flush=True)


if __name__ == "__main__":
    main()
