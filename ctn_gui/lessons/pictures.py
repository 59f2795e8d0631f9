"""The picture that a lesson works on, and each step's damage to it."""

from dataclasses import replace

import numpy as np

from ctn_gui.core.picture import Picture
from ctn_gui.core.resize import resized
from ctn_gui.document import edits
from ctn_gui.document.model import Image
from ctn_gui.lessons.model import Damage


def clean_image(name: str, picture: Picture, side: int) -> Image:
    """An experiment on the picture's middle square, at this size and without transparency."""
    height, width = picture.pixels.shape[:2]
    kept = min(height, width)
    top, left = (height - kept) // 2, (width - kept) // 2
    pixels, _ = resized(picture.pixels[top : top + kept, left : left + kept], None, side)
    square = Picture(pixels, icc=picture.icc)
    return Image(name=name, picture=square, original=pixels, experiment=True)


def damaged(clean: Image, damage: Damage) -> Image:
    """Another image, so that its runs and curves stay apart from those of other damage."""
    image = edits.set_noise(clean.successor(), damage.noise)
    if damage.missing:
        image = edits.generate_mask(image, damage.missing)
    if hole := damage.hole:
        side = clean.shape[0]
        top, left, size = (round(side * share) for share in (hole.top, hole.left, hole.side))
        missing = np.zeros((side, side, 1), bool)
        missing[top : top + size, left : left + size] = True
        image = edits.set_mask(image, missing)
    return replace(image, revision="")
