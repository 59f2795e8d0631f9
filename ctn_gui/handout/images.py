"""This module encodes the images of a handout's figures, and keeps each of them once."""

import hashlib
import io
import math
from typing import Any

from PIL import Image

from ctn_gui.inspection.drawing.figure import Raster
from ctn_gui.report.pictures import data_uri

LONGEST_SIDE = 512
# An image that takes no more than this without loss is not worth making smaller.
_FEW_BYTES = 4000
# A photograph may have this many pixels to each of its figure's, for dense screens.
_DENSITY = 2
_QUALITY = 85


class ImageStore:
    """The encoded images of one page, by number. They carry none of a file's metadata."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._encoded: list[tuple[str, bytes]] = []  # the MIME type and the content

    def add(self, mark: Raster) -> int:
        """Encode a raster's colours unless an equal one is here already, and return its number."""
        room = max(mark.box.width, mark.box.height) * (_DENSITY if mark.smooth else 1.25)
        reduction = math.ceil(max(mark.colours.shape[:2]) / max(1, min(room, LONGEST_SIDE)))
        digest = hashlib.blake2b(mark.colours.tobytes(), digest_size=16).digest()
        key = digest, mark.colours.shape, reduction, mark.smooth
        if key not in self._numbers:
            self._numbers[key] = len(self._encoded)
            self._encoded.append(_encode(Image.fromarray(mark.colours), reduction, mark.smooth))
        return self._numbers[key]

    def size(self, number: int) -> int:
        """Return about how many bytes an image takes in the page."""
        return len(self._encoded[number][1]) * 4 // 3

    def uri(self, number: int) -> str:
        """Return an image as a data URI."""
        return data_uri(*self._encoded[number])

    def shrink(self) -> None:
        """Halve the width and the height of every image that is not small already."""
        for number, (_, content) in enumerate(self._encoded):
            if len(content) > _FEW_BYTES:
                with Image.open(io.BytesIO(content)) as image:
                    self._encoded[number] = _encode(image.convert("RGB"), 2, smooth=True)


def _encode(image: Image.Image, reduction: int, smooth: bool) -> tuple[str, bytes]:
    """Return the MIME type and the content of an image, without loss where that costs little.

    Its sides are divided by `reduction`: by averaging if `smooth`, and else by leaving out pixels,
    since noise would average to grey.
    """
    size = math.ceil(image.width / reduction), math.ceil(image.height / reduction)
    small = image.resize(size, Image.Resampling.BOX if smooth else Image.Resampling.NEAREST)
    exact = _saved(small, "WEBP", lossless=True, method=1, quality=20)
    if len(exact) <= _FEW_BYTES:
        return "image/webp", exact
    # Lossy WebP halves the resolution of colour, which would hide a picture's colour noise.
    lossy = _saved(small, "JPEG", quality=_QUALITY, subsampling=0)
    return ("image/webp", exact) if len(exact) <= 1.5 * len(lossy) else ("image/jpeg", lossy)


def _saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    """Return the bytes of an image in one of Pillow's formats."""
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()
