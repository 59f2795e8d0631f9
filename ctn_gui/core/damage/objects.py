"""From a segmentation model's coarse answers to the mask of an object, with its margin.

A point is (x, y) in picture coordinates: the pixel at row r and column c has its centre at
(c + 0.5, r + 0.5).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, lengths, union

Point = tuple[float, float]
Cells = NDArray[np.bool_]

SIZES = ("small", "medium", "large")
# A margin covers the model's error, which is in its cells, and the blur of an edge, in pixels.
_MARGIN_CELLS, _MARGIN_PIXELS = 1.5, 2.0
# A piece or a hole below this share of the object's largest piece is a speck or a pinhole.
_SPECK_SHARE = 0.03
# Distances are measured on a grid of at most this many samples a side, and then interpolated.
_MOST_SAMPLES = 512


@dataclass(frozen=True)
class Prompt:
    """What the user has pointed at: places on the object, places off it, and a box around it."""

    on: tuple[Point, ...] = ()
    off: tuple[Point, ...] = ()
    corners: tuple[Point, Point] | None = None  # top left and bottom right


@dataclass(frozen=True, eq=False)
class Segment:
    """The model's answer to one prompt: three sizes of object, of which one is chosen."""

    prompt: Prompt
    region: Box  # of the picture, over which the logits are spread
    logits: Floats  # 3 × h × w, smallest object first; positive inside
    size: int  # the chosen one
    subtracts: bool = False  # it is taken out of the segments before it

    @property
    def cell(self) -> Floats:
        """Return the height and the width of one logit, in the picture's pixels."""
        return np.divide(lengths(self.region), self.logits.shape[1:])

    @property
    def box(self) -> Box | None:
        """Return the box of the picture around the chosen object, or None if that is empty."""
        inside = self.logits[self.size] > 0
        if not inside.any():
            return None
        return tuple(
            slice(at.start + math.floor(side.start * cell), at.start + math.ceil(side.stop * cell))
            for side, at, cell in zip(bounding_box(inside), self.region, self.cell, strict=True)
        )

    @property
    def margin(self) -> float:
        """Return by how many pixels the object must grow, for its repair to leave no halo."""
        return _MARGIN_CELLS * float(self.cell.max()) + _MARGIN_PIXELS

    def contains(self, point: Point) -> bool:
        """Return whether a point of the picture lies on the chosen object."""
        at = cell_at(point, self.region, self.logits.shape[1:])
        return at is not None and bool(self.logits[self.size][at] > 0)

    def next_size(self) -> Self:
        """Return the segment with the next larger size chosen, or after that the smallest."""
        return replace(self, size=(self.size + 1) % len(SIZES))

    def outlines(self) -> list[Floats]:
        """Return the chosen object's closed outlines, each N × 2 of x and y in the picture."""
        from skimage.measure import find_contours  # slow to import

        corner = np.array([side.start for side in self.region])
        padded = np.pad(self.logits[self.size], 1, constant_values=-1e3)
        limit = np.array(lengths(self.region))
        return [
            (corner + ((line - 0.5) * self.cell).clip(0, limit))[:, ::-1]
            for line in find_contours(padded, 0)
        ]

    def sampled(self, box: Box, shape: tuple[int, int]) -> Cells:
        """Return the chosen object on a grid of this shape, which covers a box of the picture."""
        from scipy.ndimage import affine_transform  # slow to import

        step = np.divide(lengths(box), shape)
        first = np.array([a.start - b.start for a, b in zip(box, self.region, strict=True)])
        first = first + step / 2
        logits = affine_transform(
            self.logits[self.size],
            step / self.cell,
            first / self.cell - 0.5,
            shape,
            order=1,
            mode="nearest",
        )
        rows, columns = (first[k] + step[k] * np.arange(shape[k]) for k in (0, 1))
        height, width = lengths(self.region)
        seen = ((rows >= 0) & (rows < height))[:, None] & (columns >= 0) & (columns < width)
        return (logits > 0) & seen


def cell_at(point: Point, region: Box, shape: Sequence[int]) -> tuple[int, int] | None:
    """Return the row and column of a point in a grid that covers a region, or None outside it."""
    row, column = (
        math.floor((place - side.start) * count / (side.stop - side.start))
        for place, side, count in zip(point[::-1], region, shape, strict=True)
    )
    return (row, column) if 0 <= row < shape[0] and 0 <= column < shape[1] else None


def cleaned(
    logits: Floats, on: Sequence[tuple[int, int]], off: Sequence[tuple[int, int]]
) -> Floats:
    """Return h × w logits without stray specks and pinholes.

    A piece that holds a cell of `on` stays, however small, and so does a hole with one of `off`.
    """
    from scipy.ndimage import label  # slow to import

    pieces, _ = label(logits > 0, np.ones((3, 3)))
    areas = np.bincount(pieces.ravel())
    least = _SPECK_SHARE * areas[1:].max(initial=0)
    specks = areas < least
    specks[[0, *(pieces[at] for at in on)]] = False
    logits = np.where(specks[pieces], np.float32(-1), logits)
    holes, _ = label(logits <= 0)
    pinholes = np.bincount(holes.ravel()) < least
    pinholes[[0, *(holes[at] for at in off)]] = False
    return np.where(pinholes[holes], np.float32(1), logits)


def object_mask(
    segments: Sequence[Segment], shape: Sequence[int], margin: float
) -> tuple[Box, Cells] | None:
    """Return a box of a picture of this shape, and in it the object grown by `margin` pixels.

    The segments are added and subtracted in turn. Returns None if they leave nothing.
    """
    from scipy import ndimage  # slow to import

    boxes = [box for each in segments if not each.subtracts and (box := each.box)]
    if not boxes:
        return None
    coarsest = max(float(each.cell.max()) for each in segments)
    box = expanded(reduce(union, boxes), math.ceil(margin + coarsest), shape)
    height, width = lengths(box)
    step = max(1, height / _MOST_SAMPLES, width / _MOST_SAMPLES)
    grid = math.ceil(height / step), math.ceil(width / step)
    inside = np.zeros(grid, bool)
    for segment in segments:
        part = segment.sampled(box, grid)
        if segment.subtracts:
            # Two answers differ by about a cell along the same edge, which would leave slivers.
            reach = 2 * math.ceil(segment.cell.max() / step) + 1
            left = inside & ~part
            thick = ndimage.maximum_filter(ndimage.minimum_filter(left, reach), reach + 2)
            inside = left & (thick | ~ndimage.maximum_filter(part, reach + 2))
        else:
            inside |= part
    if not inside.any():
        return None
    # Each distance is between the centres of two samples, and the edge lies half way.
    beyond = ndimage.distance_transform_edt(~inside) - 0.5
    distances = Pillow.fromarray((step * beyond).astype(np.float32))
    return box, np.asarray(distances.resize((width, height), Pillow.Resampling.BILINEAR)) < margin
