"""Time and score the default for stacks on logos in video and on scattered gaps.

    python benchmarks/auto.py [DATA] [--parts logos,scattered] [--against CHECKOUT]

With --against, another checkout of the project fills the same inputs. Times are CPU seconds on one
thread. A logo's PSNR is inside the logo, and the other over all entries. Flicker is the deviation
of the change in the fill's error from one frame to the next.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from stacks import PUBLIC_SETS, load_set
from support.harness import make_parser, table, table_row
from support.public_data import DataFolder, open_data

import ctn_gui

BENCHMARKS = Path(__file__).resolve().parent
VIDEO_AXES = ("rows", "columns", "time", "colour")
# Each clip's file and frames.
CLIPS = {
    "Bikes, frames 137 to 186": ("cubes/bikes.mp4", slice(137, 187)),
    "Bikes, frames 190 to 219": ("cubes/bikes.mp4", slice(190, 220)),
    "Carphone, 30 frames": ("cubes/carphone.mp4", slice(30)),
}


class Case(NamedTuple):
    """A stack with its gaps."""

    name: str
    truth: np.ndarray
    missing: np.ndarray
    axes: tuple[str, ...]


def with_logo(name: str, clip: np.ndarray) -> Case:
    """Return a clip of rows × columns × time × colour, with letters a third of its height."""
    height, width = clip.shape[:2]
    logo, size = np.zeros((height, width), np.uint8), height / 90
    cv2.putText(logo, "CTN", (width // 6, height // 2), cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    logo = cv2.dilate(logo, np.ones((5, 5), np.uint8))
    return Case(name, clip, (logo > 0)[..., None, None], VIDEO_AXES)


def logos(data: DataFolder) -> Iterator[Case]:
    """Yield a pan and a still view of a photograph with camera noise, and then the real clips."""
    photo = ctn_gui.read_image(data.pictures("kodak24")[4]).pixels.astype(np.float32)
    rng = np.random.default_rng(0)
    for name, speed in (("A pan over a photograph", 1.6), ("A still camera", 0.0)):
        centres = [(200 + speed * frame, 200 + 0.3 * speed * frame) for frame in range(30)]
        clip = np.stack([cv2.getRectSubPix(photo, (192, 128), each) for each in centres], axis=2)
        yield with_logo(name, np.uint8((clip + rng.normal(0, 2, clip.shape)).clip(0, 255).round()))
    for name, (file, frames) in {} if data.bundled else CLIPS.items():
        yield with_logo(name, ctn_gui.read_stack(data.path(file)).pixels[:, :, frames])


def scattered(data: DataFolder) -> Iterator[Case]:
    """Yield the sets of `stacks.py`, with 90% of their entries missing."""
    for name in ("sample",) if data.bundled else PUBLIC_SETS:
        truth, axes = load_set(data, name)
        yield Case(name, truth, np.random.default_rng(0).random(truth.shape) < 0.9, axes)


def measure(case: Case, checkout: Path) -> list[str]:
    """Fill a case with a checkout's default, and return its PSNR, flicker and seconds."""
    missing = np.broadcast_to(case.missing, case.truth.shape)
    paths = os.pathsep.join(map(str, (checkout, BENCHMARKS)))
    with tempfile.TemporaryDirectory() as folder:
        given, filled = Path(folder, "given.npz"), Path(folder, "filled.npz")
        np.savez(given, values=case.truth * ~missing, missing=case.missing, axes=case.axes)
        command = [sys.executable, "-m", "support.complete_worker", given, filled]
        subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": paths}, check=True)
        with np.load(filled) as result:
            errors, seconds = result["values"] - case.truth.astype(np.float32), result["seconds"]
    if case.axes != VIDEO_AXES:
        return [f"{-10 * np.log10(np.square(errors).mean()):.2f}", "", f"{seconds:.1f}"]
    inside = errors[case.missing[:, :, 0, 0]]
    psnr = -10 * np.log10(np.square(inside / 255).mean())
    return [f"{psnr:.2f}", f"{np.diff(inside, axis=1).std():.1f}", f"{seconds:.1f}"]


def main() -> None:
    """Print a row for each case of the chosen parts."""
    parts = {"logos": logos, "scattered": scattered}
    parser = make_parser(__doc__, parts)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also run this checkout")
    arguments = parser.parse_args()
    data = open_data(arguments.data)
    checkouts = [BENCHMARKS.parent, *([arguments.against.resolve()] if arguments.against else [])]
    print(table(["Case", *["PSNR", "Flicker", "Seconds"] * len(checkouts)]))
    for part in arguments.parts:
        for case in parts[part](data):
            cells = [cell for checkout in checkouts for cell in measure(case, checkout)]
            print(table_row([case.name, *cells]), flush=True)


if __name__ == "__main__":
    main()
