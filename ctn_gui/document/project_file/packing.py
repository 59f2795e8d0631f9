"""Storing pixels as differences, which are mostly zero or small, and so compress well.

Values are subtracted as unsigned integers of their own width, so floats and NaN come back exactly.
"""

from collections import Counter

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.document.model.document import Document

_LONGEST_CHAIN = 50  # of runs, each made from the last. They are followed by recursion


def find_bases(document: Document) -> dict[int, Pixels | None]:
    """Map the `id` of each pixel array to the array that it was made from, or to None."""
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


def to_difference(pixels: Pixels, base: Pixels | None) -> Pixels:
    """Return `pixels` less `base` or, without a base, each row less the row above it."""
    values = _as_unsigned(pixels)
    if base is not None:
        return (values - _as_unsigned(base)).view(pixels.dtype)
    steps = values.copy()
    steps[1:] -= values[:-1]
    return steps.view(pixels.dtype)


def from_difference(steps: Pixels, base: Pixels | None) -> Pixels:
    """Return the pixels from which `to_difference` made `steps`, overwriting `steps`."""
    values = np.atleast_1d(_as_unsigned(steps))
    if base is None:
        for row in range(1, len(values)):  # far quicker than cumsum along this axis
            values[row] += values[row - 1]
    elif (base.shape, base.dtype) == (steps.shape, steps.dtype):
        values += _as_unsigned(base)
    else:
        raise ValueError("a difference does not match its picture")
    return values.view(steps.dtype)


def _as_unsigned(pixels: Pixels) -> Pixels:
    """Return a view of an array's bytes as unsigned integers of the same width."""
    return pixels.view(np.dtype(f"u{pixels.itemsize}"))
