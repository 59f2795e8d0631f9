"""Pixels as differences, which are mostly zero or small, and so deflate well.

Values are subtracted as unsigned integers of their own width, so floats and NaN come back exactly.
"""

from collections import Counter

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.document.model.document import Document

_LONGEST_CHAIN = 50  # of runs, each made from the last. They are followed by recursion


def bases(document: Document) -> dict[int, Pixels | None]:
    """For each picture's array, by identity, the one that it was made from, if any."""
    found: dict[int, Pixels | None] = {}
    # A base always comes before what is made from it, so that there is no circle.
    for image in (*(run.image for run in document.runs), *document.images):
        found.setdefault(id(image.original), None)
    latest: dict[str, Pixels] = {}
    links: Counter[str] = Counter()
    for image, result in (
        *((run.image, run.result.pixels) for run in document.runs),
        *((image, None) for image in document.images),
    ):
        found.setdefault(id(image.picture.pixels), latest.get(image.id, image.original))
        found.setdefault(id(image.input), image.picture.pixels)
        if result is not None:
            links[image.id] += 1
            base = image.input if links[image.id] % _LONGEST_CHAIN else image.original
            found.setdefault(id(result), base)
            applied = document.image(image.id)
            if applied and applied.picture.pixels is not image.picture.pixels:
                latest[image.id] = result
    return found


def difference(pixels: Pixels, base: Pixels | None) -> Pixels:
    """Without a base, each pixel's from the one above it."""
    values = _unsigned(pixels)
    if base is not None:
        return (values - _unsigned(base)).view(pixels.dtype)
    steps = values.copy()
    steps[1:] -= values[:-1]
    return steps.view(pixels.dtype)


def restored(steps: Pixels, base: Pixels | None) -> Pixels:
    """Overwrites `steps`."""
    values = np.atleast_1d(_unsigned(steps))
    if base is None:
        for row in range(1, len(values)):  # far quicker than cumsum along this axis
            values[row] += values[row - 1]
    elif (base.shape, base.dtype) == (steps.shape, steps.dtype):
        values += _unsigned(base)
    else:
        raise ValueError("a difference does not match its picture")
    return values.view(steps.dtype)


def _unsigned(pixels: Pixels) -> Pixels:
    return pixels.view(np.dtype(f"u{pixels.itemsize}"))
