"""This module writes the small and the large input files that every case reads."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from support.stand_ins import mirrored_to, read_sample

# The picture's height and width, and the stack's rows, columns and slices.
SIZES = {"small": ((256, 256), (48, 48, 12)), "large": ((1024, 1536), (128, 128, 48))}


def write_inputs(folder: Path, size: str) -> None:
    """Write pictures, masks and a stack of one of `SIZES` into a folder.

    Nothing of the app is used, so that two versions of it get the same files.
    """
    (height, width), stack_shape = SIZES[size]
    rng = np.random.default_rng(0)
    clean = mirrored_to(np.asarray(read_sample("astronaut.png")), height, width)
    noisy = (clean + rng.normal(0, 20, clean.shape)).round().clip(0, 255).astype(np.uint8)
    Image.fromarray(clean).save(folder / "clean.png")
    Image.fromarray(noisy).save(folder / "noisy.png")

    mask = Image.new("L", (width, height))
    pen = ImageDraw.Draw(mask)
    for ends in rng.random((6, 4)):
        pen.line(list(ends * (width, height, width, height)), fill=255, width=3)
    pen.ellipse((0.4 * width, 0.4 * height, 0.5 * width, 0.55 * height), fill=255)
    mask.save(folder / "mask.png")
    scratched = np.where(np.asarray(mask)[..., None] > 0, np.uint8(255), clean)
    Image.fromarray(scratched).save(folder / "scratched.png")

    (folder / "pictures").mkdir()
    for number in range(3):
        picture = np.roll(scratched, 40 * number, axis=1)
        Image.fromarray(picture).save(folder / "pictures" / f"{number}.png")

    # A camera that pans by one pixel a slice. Half of the entries are lost, as NaN.
    rows, columns, slices = stack_shape
    grey = clean.mean(axis=2, dtype=np.float32) / 255
    stack = np.dstack([grey[:rows, shift : shift + columns] for shift in range(slices)])
    stack[rng.random(stack.shape) < 0.5] = np.nan
    np.save(folder / "stack.npy", stack)
