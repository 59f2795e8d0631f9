"""The picture that a lesson works on, and each step's damage to it."""

from dataclasses import replace

from ctn_gui.core.damage import Damage
from ctn_gui.core.data import Data
from ctn_gui.core.resize import resized
from ctn_gui.document import edits
from ctn_gui.document.model import Image


def clean_image(name: str, picture: Data, side: int) -> Image:
    """An experiment on the picture's middle square, at this size and without transparency."""
    height, width = picture.pixels.shape[:2]
    kept = min(height, width)
    top, left = (height - kept) // 2, (width - kept) // 2
    pixels, _ = resized(picture.pixels[top : top + kept, left : left + kept], None, side)
    square = Data(pixels, icc=picture.icc)
    return Image(name=name, picture=square, original=pixels, experiment=True)


def damaged(clean: Image, damage: Damage) -> Image:
    """Another image, so that its runs and curves stay apart from those of other damage."""
    return replace(edits.damaged(clean.successor(), damage), revision="")
