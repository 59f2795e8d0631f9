"""Score σ auto on clean and compressed photographs, and the dust finder on dusty and clean ones.

    python benchmarks/detectors.py [DATA] [--parts clean,jpeg,dust,soft_dust,dust_time]
        [--images 12]

The dust has the outlines of film_damage/scan7.png, which no training has seen.
"""

import io
import time
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageFilter
from support.harness import evenly_spaced, make_parser
from support.public_data import DataFolder, open_data

import ctn_gui
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.io.reading import read_image

SETS = ("kodak24", "div2k256")
OUTLINE_SCALE, OPACITY = 0.4, 0.8


def read_photographs(data: DataFolder, name: str, count: int) -> list[Pixels]:
    """Read `count` evenly spaced pictures of the set `name`."""
    return [read_image(file).pixels for file in evenly_spaced(data.pictures(name), count)]


def psnr_gain(restored: Pixels, damaged: Pixels, truth: Pixels) -> float:
    """Return how many dB closer to the truth the restored picture is than the damaged one."""
    return ctn_gui.score(restored, truth).psnr - ctn_gui.score(damaged, truth).psnr


def through_jpeg(picture: Pixels, quality: int) -> Pixels:
    """Return a picture after it has been saved as a JPEG of this quality and read again."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def simulate_soft_scan(picture: Pixels) -> Pixels:
    """Blur a picture by one pixel, sharpen it, and pass it through a JPEG of quality 85."""
    soft = Image.fromarray(picture).filter(ImageFilter.GaussianBlur(1))
    return through_jpeg(np.asarray(soft.filter(ImageFilter.UnsharpMask(2, 100, 0))), 85)


def score_clean(data: DataFolder, count: int) -> Iterator[str]:
    """Yield how much σ auto changes every picture of each set, none of which needs it."""
    for name in SETS:
        photos = [read_image(file).pixels for file in data.pictures(name)]
        scores = [ctn_gui.score(ctn_gui.restore(each, sigma="auto"), each).psnr for each in photos]
        unchanged = np.isinf(scores).sum()
        yield (
            f"σ auto, {data.label(name)}: {unchanged} of {len(scores)} unchanged,"
            f" worst {min(scores):.1f} dB"
        )


def score_jpeg(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the PSNR that σ auto gains on JPEGs of three qualities."""
    for name in SETS:
        for quality in (10, 40, 75):
            gains = []
            for photo in read_photographs(data, name, count):
                blocky = through_jpeg(photo, quality)
                gains.append(psnr_gain(ctn_gui.restore(blocky, sigma="auto"), blocky, photo))
            mean, least = np.mean(gains), min(gains)
            yield f"σ auto, {data.label(name)}, JPEG {quality}: {mean:+.2f} dB, least {least:+.2f}"


def score_dust(
    data: DataFolder, count: int, scan: Callable[[Pixels], Pixels] = np.asarray
) -> Iterator[str]:
    """Yield the PSNR gained by finding and filling dust, beside that with the true mask.

    Real outlines are laid over the pictures, light and dark in turn. `scan` is applied to both the
    dusty and the clean version.
    """
    outlines = Image.open(data.path("film_damage/scan7.png")).convert("L")
    size = [round(OUTLINE_SCALE * side) for side in outlines.size]
    covers = np.asarray(outlines.resize(size, Image.Resampling.BILINEAR))[..., None] / 255
    rng = np.random.default_rng(0)
    for name in SETS:
        gains, ideal, marked = [], [], []
        for index, photo in enumerate(read_photographs(data, name, count)):
            top, left = rng.integers(np.subtract(covers.shape[:2], photo.shape[:2]))
            cover = covers[top : top + photo.shape[0], left : left + photo.shape[1]]
            change = OPACITY * cover * (255.0 * (index % 2) - photo)
            dusty, truth = scan(np.rint(photo + change).astype(np.uint8)), scan(photo)
            spread = scan(np.rint(255 * cover).astype(np.uint8).repeat(3, axis=2))[..., 0]
            for mask, found in (("auto", gains), (spread > 0.1 * 255, ideal)):
                found.append(psnr_gain(ctn_gui.restore(dusty, mask, texture=0), dusty, truth))
            marked.append(ctn_gui.find_dust(truth).mean())
        yield (
            f"--mask auto, {data.label(name)}: {np.mean(gains):+.1f} dB"
            f" (the true mask {np.mean(ideal):+.1f});"
            f" {np.mean(marked):.3%} of the clean pixels marked"
        )


def score_soft_dust(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the lines of `score_dust` for soft, sharpened JPEG scans."""
    return (f"soft scans, {text}" for text in score_dust(data, count, simulate_soft_scan))


def time_dust(data: DataFolder, count: int) -> Iterator[str]:
    """Yield the CPU time of finding dust in the large photograph."""
    photo = read_image(data.path("photo_16mp.jpg")).pixels
    ctn_gui.find_dust(photo[:256, :256], device="cpu")
    began = time.process_time()
    ctn_gui.find_dust(photo, device="cpu")
    yield f"finding dust in {photo.size / 3e6:.0f} MP: {time.process_time() - began:.1f} CPU s"


def main() -> None:
    """Run the chosen parts, and print their lines."""
    parts = {
        "clean": score_clean,
        "jpeg": score_jpeg,
        "dust": score_dust,
        "soft_dust": score_soft_dust,
        "dust_time": time_dust,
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
