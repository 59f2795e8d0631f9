"""Edits of an image's guide lines, and finding what a line touches."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.geometry.box import bounding_box, from_local
from ctn_gui.core.texture_sources import GuideLine, guide_lines
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.document.model.document import Image


def line_through(path: Sequence[Point]) -> GuideLine:
    """Return the guide line through a stroke's (x, y) points."""
    return tuple((round(y - 0.5, 2), round(x - 0.5, 2)) for x, y in path)


def path_of(line: GuideLine) -> list[Point]:
    """Return a guide line's points as a stroke's (x, y) points."""
    return [(column + 0.5, row + 0.5) for row, column in line]


def add_guide(image: Image, line: GuideLine) -> Image:
    """Return the image with another guide line. One that starts at another's end lengthens that."""
    require_picture(image, "A guide line")
    guides = image.sources.guides
    if earlier := next((each for each in guides if each[-1] == line[0]), None):
        guides, line = tuple(each for each in guides if each is not earlier), earlier + line[1:]
    return _with_guides(image, guide_lines([*guides, line], image.shape))


def remove_guide(image: Image, line: GuideLine) -> Image:
    """Return the image without one of its guide lines."""
    return _with_guides(image, tuple(each for each in image.sources.guides if each != line))


def clear_guides(image: Image) -> Image:
    """Return the image without any guide lines."""
    return _with_guides(image, ())


def _with_guides(image: Image, guides: tuple[GuideLine, ...]) -> Image:
    """Return the image with these guide lines in the place of its own."""
    if guides == image.sources.guides:
        return image
    return image.edited(sources=replace(image.sources, guides=guides))


def distance_to(line: GuideLine, point: Point) -> float:
    """Return how far a stroke's (x, y) point is from a guide line."""
    path = np.array(path_of(line))
    steps, offsets = np.diff(path, axis=0), point - path[:-1]
    shares = ((offsets * steps).sum(1) / (steps**2).sum(1).clip(1e-9)).clip(0, 1)
    return float(np.linalg.norm(offsets - shares[:, None] * steps, axis=1).min())


def crossed_holes(marked: Missing, line: GuideLine) -> Stroke | None:
    """Return a stroke over those holes of a mask that a guide line crosses, or None."""
    from scipy import ndimage  # slow to import

    drawn, marked = Stroke(marked.shape), marked.min(axis=2, keepdims=True)
    for start, end in pairwise(path_of(line)):
        drawn.line(start, end, 3)
    if drawn.box is None or not (drawn.cover[drawn.box] & marked[drawn.box]).any():
        return None
    box, holes = bounding_box(marked), Stroke(marked.shape)
    labels, _ = ndimage.label(marked[box], np.ones((3, 3, 3)))
    holes.cover[box] = np.isin(labels, labels[drawn.cover[box] & marked[box]])
    holes.box = from_local(bounding_box(holes.cover[box]), box)
    return holes
