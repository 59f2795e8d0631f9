"""The noise estimator on clean photographs, and the dust finder on dusty and on clean ones.

    python benchmarks/detectors.py DATA [--parts clean,dust]

DATA holds kodak24/, div2k256/ and film_damage/scan7.png, the outlines that no training has seen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from paper_runs import evenly
from PIL import Image

import ctn_gui
from ctn_gui.storage.images import list_images, read_image

SETS = ("kodak24", "div2k256")
OUTLINE_SCALE, OPACITY = 0.4, 0.8


def clean(data: Path) -> Iterator[str]:
    for name in SETS:
        photos = [read_image(file).pixels for file in list_images(data / name)]
        scores = [ctn_gui.score(ctn_gui.restore(each, sigma="auto"), each).psnr for each in photos]
        unchanged = np.isinf(scores).sum()
        yield f"σ auto, {name}: {unchanged} of {len(scores)} unchanged, worst {min(scores):.1f} dB"


def dust(data: Path) -> Iterator[str]:
    outlines = Image.open(data / "film_damage/scan7.png").convert("L")
    size = [round(OUTLINE_SCALE * side) for side in outlines.size]
    covers = np.asarray(outlines.resize(size, Image.Resampling.BILINEAR))[..., None] / 255
    rng = np.random.default_rng(0)
    for name in SETS:
        gains, ideal, marked = [], [], []
        for index, file in enumerate(evenly(list_images(data / name), 12)):
            photo = read_image(file).pixels
            top, left = rng.integers(np.subtract(covers.shape[:2], photo.shape[:2]))
            cover = covers[top : top + photo.shape[0], left : left + photo.shape[1]]
            dusty = np.rint(photo + OPACITY * cover * (255.0 * (index % 2) - photo)).astype(
                np.uint8
            )
            before = ctn_gui.score(dusty, photo).psnr
            for mask, found in (("auto", gains), (cover > 0.1, ideal)):
                repaired = ctn_gui.restore(dusty, mask, texture=0)
                found.append(ctn_gui.score(repaired, photo).psnr - before)
            marked.append(ctn_gui.find_dust(photo).mean())
        yield (
            f"--mask auto, {name}: {np.mean(gains):+.1f} dB (the true mask {np.mean(ideal):+.1f});"
            f" {np.mean(marked):.3%} of the clean pixels marked"
        )


def main() -> None:
    parts = {part.__name__: part for part in (clean, dust)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", default=",".join(parts))
    arguments = parser.parse_args()
    for name in arguments.parts.split(","):
        for text in parts[name](arguments.data):
            print(text, flush=True)


if __name__ == "__main__":
    main()
