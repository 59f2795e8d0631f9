"""Measure how visible repairs are, and what they cost, beside OpenCV's SHIFTMAP.

    python benchmarks/texture.py [DATA] [--images 8]
        [--parts holes,scratches,guides,tries,stroke,large,denoise,shiftmap]

visibility.py defines the scores. The feature distance and SHIFTMAP need the `peers` extra, and
are skipped without it. Times are CPU seconds on one thread.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
import PIL.Image
import visibility
from scipy.ndimage import gaussian_filter
from support.harness import can_import, make_parser, peak_memory, timed
from support.public_data import DataFolder, open_data
from support.stand_ins import mirrored_to

import ctn_gui
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.edits.repairs import repair_stroke
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image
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
# Picture, and x and y of two points on its longest straight edge, as OpenCV's line segment detector
# finds it. These are all the Kodak pictures in which such an edge has room for the hole.
EDGES = (
    (2, 642, 314, 727, 449),
    (7, 224, 440, 384, 434),
    (8, 727, 352, 567, 365),
    (9, 190, 467, 180, 307),
    (20, 576, 321, 735, 302),
    (24, 525, 422, 521, 263),
)
EDGE_RADIUS, LINE_ERROR, TRIES = 60, 4, 4
FILM_GRAIN = 6
OURS = {"network alone": partial(ctn_gui.restore, texture=0), "defaults": ctn_gui.restore}
Case = tuple[np.ndarray, np.ndarray]  # the truth, and what is missing


@cache
def has_network() -> bool:
    """Return whether ResNet-18 can be loaded for the feature distance. If not, say why, once."""
    if not can_import("huggingface_hub", "the feature distance"):
        return False
    try:
        visibility.load_network()
    except OSError as error:
        print(f"Skipping the feature distance, since ResNet-18 cannot be downloaded: {error}")
        return False
    return True


def ellipse_mask(shape: tuple[int, ...], x: int, y: int, across: int, down: int) -> np.ndarray:
    """Return an H × W mask of the ellipse at (x, y), with half-axes `across` and `down`."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    horizontal = (((columns - x) / across) ** 2).astype(np.float32)
    vertical = (((rows - y) / down) ** 2).astype(np.float32)
    return horizontal + vertical <= 1


def kodak_rows(
    data: DataFolder, table: Sequence[tuple[int, ...]]
) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Yield, for each row of a table, the picture that it numbers and its other values."""
    if data.bundled:
        files = data.pictures("kodak24")
    else:
        files = [data.path("kodak24") / f"kodim{number:02}.png" for number, *_ in table]
    for file, (_, *values) in zip(files, table, strict=False):
        yield np.array(PIL.Image.open(file)), values


def hole_cases(data: DataFolder, count: int) -> Iterator[Case]:
    """Yield the truth and an elliptical hole, for the first `count` of `HOLES`."""
    for truth, hole in kodak_rows(data, HOLES[:count]):
        yield truth, ellipse_mask(truth.shape, *hole)


def scratch_cases(data: DataFolder, count: int, film: bool) -> Iterator[Case]:
    """Yield the middle 256 × 256 of each picture, and a mask of three lines across it.

    With `film` the picture gets grain. A scan of film is softer than its grain, so it is blurred
    first.
    """
    rng, grain = np.random.default_rng(0), np.random.default_rng(1)
    for whole, _ in hole_cases(data, count):
        top, left = (length // 2 - 128 for length in whole.shape[:2])
        truth = whole[top : top + 256, left : left + 256].astype(float)
        if film:
            truth = gaussian_filter(truth, (1, 1, 0)) + grain.normal(0, FILM_GRAIN, (256, 256, 1))
        stroke = Stroke(truth.shape)
        for width in (5, 7, 10):
            stroke.line(*rng.uniform(10, 246, (2, 2)), width)
        yield truth.round().clip(0, 255).astype(np.uint8), stroke.cover[..., 0]


def score_cases(name: str, cases: list[Case], methods: dict[str, Callable]) -> Iterator[str]:
    """Yield a line for each method, with its mean visibility, PSNR and time on the cases."""
    for title, method in methods.items():
        rows = []
        for truth, missing in cases:
            result, seconds = timed(partial(method, truth * ~missing[..., None], missing))
            distance = np.nan
            if has_network():
                distance = visibility.feature_distance(result, truth, missing)
            grain = visibility.grain_ratio(result, truth, missing)
            psnr = ctn_gui.score(result[missing][None], truth[missing][None]).psnr
            rows.append((distance, grain, psnr, seconds))
        distance, grain, psnr, seconds = np.mean(rows, axis=0)
        scores = f"grain {grain:.2f}, {psnr:.1f} dB inside, {seconds:.2f} s"
        if has_network():
            scores = f"distance {distance:.3f}, {scores}"
        yield f"{name}, {title}: {scores}"


def score_holes(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the scores of filling holes, with and without texture."""
    return score_cases("Holes", list(hole_cases(data, count)), OURS)


def score_scratches(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the scores of filling scratches, on clean pictures and on film grain."""
    for name, film in (("Scratches", False), ("Scratches on film grain", True)):
        yield from score_cases(name, list(scratch_cases(data, count, film)), OURS)


def score_guides(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the scores of filling holes across straight edges, without and with a guide line.

    An inexact line has each of its ends `LINE_ERROR` pixels off the edge, to a random side.
    """
    cases, exact, inexact, rng = [], [], [], np.random.default_rng(0)
    for truth, ends in kodak_rows(data, EDGES if count == len(HOLES) else EDGES[:count]):
        line = np.reshape(ends, (2, 2))[:, ::-1]
        (row, column), (down, across) = line.mean(0), line[1] - line[0]
        cases.append((truth, ellipse_mask(truth.shape, column, row, EDGE_RADIUS, EDGE_RADIUS)))
        normal = np.array([across, -down]) / np.hypot(down, across)
        exact.append([line])
        inexact.append([line + LINE_ERROR * rng.choice([-1, 1], (2, 1)) * normal])

    def guided(guides: Iterator[list[np.ndarray]]) -> Callable:
        """Return a method that takes the next of these guides for each case."""
        return lambda damaged, missing: ctn_gui.restore(damaged, missing, guides=next(guides))

    methods = {
        "no line": ctn_gui.restore,
        "a line": guided(iter(exact)),
        f"a line {LINE_ERROR} pixels off": guided(iter(inexact)),
    }
    return score_cases("Holes across edges", cases, methods)


def score_tries(data: DataFolder, count: int) -> Iterator[str]:
    """Yield how much each try at a hole differs from the one before, and how good later ones are.

    The difference in shape is the root mean square of the difference, blurred by 2 pixels.
    """
    shapes, apart, distances = [], [], []
    for truth, missing in hole_cases(data, count):
        damaged = truth * ~missing[..., None]
        tries = [ctn_gui.restore(damaged, missing, seed=seed) for seed in range(TRIES)]
        for earlier, later in pairwise(tries):
            blurred = gaussian_filter(later.astype(float) - earlier, (2, 2, 0))
            shapes.append(np.sqrt(np.mean(blurred[missing] ** 2)))
            if has_network():
                apart.append(visibility.feature_distance(later, earlier, missing))
                distances.append(visibility.feature_distance(later, truth, missing))
    line = f"Tries: shapes differ by {np.mean(shapes):.1f} levels"
    if has_network():
        line += f", distance {np.mean(apart):.3f} apart and {np.mean(distances):.3f} from the truth"
    yield line


def score_shiftmap(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the scores of filling the holes with OpenCV's SHIFTMAP, if that is installed."""
    if not can_import("cv2", "SHIFTMAP"):
        return
    import cv2

    cv2.setNumThreads(1)

    def fill(damaged: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Fill the missing pixels with SHIFTMAP, and keep the others."""
        result = np.zeros_like(damaged)
        known = np.uint8(255) * ~missing
        cv2.xphoto.inpaint(damaged, known, result, cv2.xphoto.INPAINT_SHIFTMAP)
        return np.where(missing[..., None], result, damaged)

    yield from score_cases("Holes", list(hole_cases(data, count)), {"SHIFTMAP": fill})


@cache
def large_photograph(data: DataFolder) -> np.ndarray:
    """Return the large photograph, mirrored out to 24 megapixels."""
    return mirrored_to(np.array(PIL.Image.open(data.path("photo_16mp.jpg"))), 4000, 6000)


def time_stroke(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the time of repairing one stroke on 24 megapixels, as "Repair as I paint" does it."""
    image = Image.opened("photo", Data(large_photograph(data)))
    line = Stroke(image.shape)
    line.line((2000, 2000), (2250, 2000), 20)
    for texture in (0, 1):
        method = Method(options={"effort": "fast", "texture": texture})
        repair = partial(
            repair_stroke, image, line, lambda task, m=method: run([task], m)[0].pixels
        )
        yield f"A stroke, texture {texture}: {min(timed(repair)[1] for _ in range(3)):.3f} s"


def time_large_hole(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the time and the peak memory of filling a hole 1,000 pixels across."""
    pixels = large_photograph(data)
    missing = ellipse_mask(pixels.shape, 2400, 2000, 500, 500)
    _, seconds = timed(partial(ctn_gui.restore, pixels, missing))
    peak = peak_memory() / 1e9
    yield f"A hole 1,000 pixels across: {seconds:.1f} s; the process has peaked at {peak:.2f} GB"


def time_denoising(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the time of denoising 24 megapixels."""
    _, seconds = timed(partial(ctn_gui.restore, large_photograph(data), sigma=10))
    yield f"Denoising 24 megapixels: {seconds:.1f} s"


def main() -> None:
    """Run the chosen parts, and print their lines."""
    parts = {
        "holes": score_holes,
        "scratches": score_scratches,
        "guides": score_guides,
        "tries": score_tries,
        "stroke": time_stroke,
        "large": time_large_hole,
        "denoise": time_denoising,
        "shiftmap": score_shiftmap,
    }
    parser = make_parser(__doc__, parts)
    parser.add_argument("--images", type=int, default=len(HOLES), help="at most %(default)s")
    arguments = parser.parse_args()
    data = open_data(arguments.data)
    ctn_gui.restore(np.zeros((64, 64, 3), np.uint8), np.eye(64))  # loads the network
    for name in arguments.parts:
        for line in parts[name](data, arguments.images):
            print(line, flush=True)


if __name__ == "__main__":
    main()
