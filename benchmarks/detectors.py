"""σ auto on clean and on compressed photographs, and the dust finder on dusty and on clean ones.

    python benchmarks/detectors.py DATA [--parts clean,jpeg,dust,soft_dust,dust_time] [--images 12]

DATA holds kodak24/, div2k256/, photo_16mp.jpg and film_damage/scan7.png, the outlines that no
training has seen.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from paper_runs import evenly
from PIL import Image, ImageFilter

import ctn_gui
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.io.images import list_images, read_image

SETS = ("kodak24", "div2k256")
OUTLINE_SCALE, OPACITY = 0.4, 0.8


def photographs(folder: Path, count: int) -> list[Pixels]:
    return [read_image(file).pixels for file in evenly(list_images(folder), count)]


def gain(restored: Pixels, damaged: Pixels, truth: Pixels) -> float:
    return ctn_gui.score(restored, truth).psnr - ctn_gui.score(damaged, truth).psnr


def through_jpeg(picture: Pixels, quality: int) -> Pixels:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def softly_scanned(picture: Pixels) -> Pixels:
    """Blur by one pixel, sharpen, and save as JPEG of quality 85."""
    soft = Image.fromarray(picture).filter(ImageFilter.GaussianBlur(1))
    return through_jpeg(np.asarray(soft.filter(ImageFilter.UnsharpMask(2, 100, 0))), 85)


def clean(data: Path, count: int) -> Iterator[str]:
    """Score σ auto on every picture of each set, none of which needs it."""
    for name in SETS:
        photos = [read_image(file).pixels for file in list_images(data / name)]
        scores = [ctn_gui.score(ctn_gui.restore(each, sigma="auto"), each).psnr for each in photos]
        unchanged = np.isinf(scores).sum()
        yield f"σ auto, {name}: {unchanged} of {len(scores)} unchanged, worst {min(scores):.1f} dB"


def jpeg(data: Path, count: int) -> Iterator[str]:
    for name in SETS:
        for quality in (10, 40, 75):
            gains = []
            for photo in photographs(data / name, count):
                blocky = through_jpeg(photo, quality)
                gains.append(gain(ctn_gui.restore(blocky, sigma="auto"), blocky, photo))
            mean, least = np.mean(gains), min(gains)
            yield f"σ auto, {name}, JPEG {quality}: {mean:+.2f} dB, at least {least:+.2f}"


def dust(data: Path, count: int, scan: Callable[[Pixels], Pixels] = np.asarray) -> Iterator[str]:
    """Lay real outlines over the pictures, light and dark in turn, and `scan` both versions."""
    outlines = Image.open(data / "film_damage/scan7.png").convert("L")
    size = [round(OUTLINE_SCALE * side) for side in outlines.size]
    covers = np.asarray(outlines.resize(size, Image.Resampling.BILINEAR))[..., None] / 255
    rng = np.random.default_rng(0)
    for name in SETS:
        gains, ideal, marked = [], [], []
        for index, photo in enumerate(photographs(data / name, count)):
            top, left = rng.integers(np.subtract(covers.shape[:2], photo.shape[:2]))
            cover = covers[top : top + photo.shape[0], left : left + photo.shape[1]]
            change = OPACITY * cover * (255.0 * (index % 2) - photo)
            dusty, truth = scan(np.rint(photo + change).astype(np.uint8)), scan(photo)
            spread = scan(np.rint(255 * cover).astype(np.uint8).repeat(3, axis=2))[..., 0]
            for mask, found in (("auto", gains), (spread > 0.1 * 255, ideal)):
                found.append(gain(ctn_gui.restore(dusty, mask, texture=0), dusty, truth))
            marked.append(ctn_gui.find_dust(truth).mean())
        yield (
            f"--mask auto, {name}: {np.mean(gains):+.1f} dB (the true mask {np.mean(ideal):+.1f});"
            f" {np.mean(marked):.3%} of the clean pixels marked"
        )


def soft_dust(data: Path, count: int) -> Iterator[str]:
    return (f"soft scans, {text}" for text in dust(data, count, softly_scanned))


def dust_time(data: Path, count: int) -> Iterator[str]:
    photo = read_image(data / "photo_16mp.jpg").pixels
    ctn_gui.find_dust(photo[:256, :256], device="cpu")
    began = time.process_time()
    ctn_gui.find_dust(photo, device="cpu")
    yield f"finding dust in {photo.size / 3e6:.0f} MP: {time.process_time() - began:.1f} CPU s"


def main() -> None:
    parts = {part.__name__: part for part in (clean, jpeg, dust, soft_dust, dust_time)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", default=",".join(parts))
    parser.add_argument("--images", type=int, default=12, help="of each set")
    arguments = parser.parse_args()
    for name in arguments.parts.split(","):
        for text in parts[name](arguments.data, arguments.images):
            print(text, flush=True)


if __name__ == "__main__":
    main()
