"""Brush, box and lasso shapes, exact to the pixel.

A point is (x, y) in picture coordinates: the pixel at row r and column c covers
c ≤ x < c + 1 and r ≤ y < r + 1.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, from_local, to_local, union
from ctn_gui.core.geometry.grid import GRID

Point = tuple[float, float]
SQUARE = 1.0, 1.0  # the width and height of a picture's pixel
# The mask, or one of the `TextureSources` of texture.
Marks = Literal["missing", "only", "never"]

# A long diagonal is drawn in pieces, whose boxes together are far smaller than its own.
_PIECE = 96


def brush_centre(point: Point, size: int, pixel_size: Point = SQUARE) -> Point:
    """Return the nearest point at which a disc `size` pixels wide is symmetric on the grid.

    Along a pixel's longer side this is its middle, so that a small brush never misses it.
    """
    x, y = (
        math.floor(place) + 0.5 if size % 2 or side > 1 else math.floor(place + 0.5)
        for place, side in zip(point, pixel_size, strict=True)
    )
    return x, y


def brush_extent(size: int, pixel_size: Point) -> Point:
    """Return the columns and rows, at least one, that a brush spans which is round on the screen.

    `size` counts the pixels' shorter sides.
    """
    return max(1, size / pixel_size[0]), max(1, size / pixel_size[1])


def soft_edge(distances: NDArray[np.floating], radius: float, softness: float) -> Floats:
    """Return a brush's opacity, from 0 to 1, at these distances from its centre.

    The outer share `softness` of the radius fades.
    """
    share = np.clip((radius - distances) / max(softness * radius, 0.5), 0, 1).astype(np.float32)
    return share * share * (3 - 2 * share)


class Stroke:
    """The pixels that one gesture covers.

    Each drawing method returns the box that it touched, or None.
    """

    def __init__(
        self, shape: tuple[int, ...], erase: bool = False, on_result: bool = False
    ) -> None:
        self.cover: Missing = np.zeros((*shape[:2], 1), bool)
        self.erase = erase
        self.marks: Marks = "missing"
        self.on_result = on_result  # it builds on a result that is not yet applied
        self.box: Box | None = None  # around everything covered
        self.planes: Sequence[Plane] = (Plane(),)  # of a stack, on which it is drawn
        self.through = False  # it marks the same pixels in every other plane
        self.pixel_size = SQUARE  # the width and height at which its pixels are drawn

    @classmethod
    def from_mask(cls, cover: Missing) -> "Stroke":
        """Return a stroke that covers the pixels of an H × W × 1 mask."""
        stroke = cls(cover.shape)
        stroke.cover, stroke.box = cover, (slice(0, cover.shape[0]), slice(0, cover.shape[1]))
        return stroke

    def is_visible_in(self, planes: Sequence[Plane]) -> bool:
        """Return whether a view of these planes of a stack shows the stroke."""
        if self.through:
            return self.planes[0].shown == planes[0].shown
        return not {each.key for each in self.planes}.isdisjoint(each.key for each in planes)

    def line(self, start: Point, end: Point, size: int) -> Box | None:
        """Add a line drawn with a round brush `size` pixels wide, and return its box."""
        first, last = (np.array(brush_centre(each, size, self.pixel_size)) for each in (start, end))
        # Distances are measured where the brush is round.
        scale = size / np.array(brush_extent(size, self.pixel_size))
        pieces = max(1, math.ceil(np.abs(last - first).max() / max(_PIECE, size)))
        along, radius = (last - first) * scale, size / 2
        touched = None
        for a, b in pairwise(np.linspace(first, last, pieces + 1)):
            box = self._clipped_box(*(np.minimum(a, b) - radius), *(np.maximum(a, b) + radius))
            if box is None:
                continue
            y = (np.arange(box[0].start, box[0].stop)[:, None] + (0.5 - first[1])) * scale[1]
            x = (np.arange(box[1].start, box[1].stop) + (0.5 - first[0])) * scale[0]
            t = np.clip((x * along[0] + y * along[1]) / max(along @ along, 1), 0, 1)
            if self._add_brush_pixels(
                box, (x - t * along[0]) ** 2 + (y - t * along[1]) ** 2, radius
            ):
                touched = union(touched, box)
        return touched

    def rectangle(self, corner: Point, opposite: Point) -> Box | None:
        """Add a rectangle that includes the pixels under both corners, and return its box."""
        left, right = sorted((math.floor(corner[0]), math.floor(opposite[0])))
        top, bottom = sorted((math.floor(corner[1]), math.floor(opposite[1])))
        box = self._clipped_box(left, top, right + 1, bottom + 1)
        return None if box is None else self._add_pixels(box, np.ones((1, 1), bool))

    def polygon(self, points: Sequence[Point]) -> Box | None:
        """Add the pixels whose centres lie inside an outline, and return their box."""
        corners = np.array(points)
        box = self._clipped_box(*corners.min(axis=0), *corners.max(axis=0))
        if box is None:
            return None
        height, width = (side.stop - side.start for side in box)
        corners -= (box[1].start + 0.5, box[0].start + 0.5)
        turns = np.zeros((height, width + 1), np.int8)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            rows = np.arange(max(0, math.ceil(min(y0, y1))), min(height, math.ceil(max(y0, y1))))
            if len(rows):
                crossings = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, width)
                turns[rows, crossings.astype(int)] += 1 if y1 > y0 else -1
        return self._add_pixels(box, turns[:, :-1].cumsum(axis=1, dtype=np.int8) != 0)

    def _clipped_box(self, left: float, top: float, right: float, bottom: float) -> Box | None:
        """Return the box of pixels that these bounds touch in the picture, or None."""
        height, width = self.cover.shape[:2]
        rows = slice(max(0, math.floor(top)), min(height, math.ceil(bottom)))
        columns = slice(max(0, math.floor(left)), min(width, math.ceil(right)))
        return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None

    def _add_brush_pixels(self, box: Box, squared_distances: Floats, radius: float) -> Box | None:
        """Cover the pixels of a box that are within `radius` of the brush's path."""
        return self._add_pixels(box, squared_distances <= radius**2)

    def _add_pixels(self, box: Box, inside: NDArray[np.bool_]) -> Box | None:
        """Add the `inside` pixels of a box to the stroke. Return the box, or None if empty."""
        if not inside.any():
            return None
        self.cover[box] |= inside[..., None]
        self.box = union(self.box, box)
        return box


class SoftStroke(Stroke):
    """A stroke of paint with an opacity for each pixel. Passing again does not build it up."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape, on_result=True)
        self.opacity = np.zeros(self.cover.shape, np.uint8)
        self.softness, self.pressure = 0.0, 1.0  # of the lines drawn from now on

    def _add_brush_pixels(self, box: Box, squared_distances: Floats, radius: float) -> Box | None:
        """Raise the opacity in a box to that of the soft brush, and cover those pixels."""
        edge = soft_edge(np.sqrt(squared_distances), radius, self.softness)
        opacity = np.rint(255 * self.pressure * edge).astype(np.uint8)
        np.maximum(self.opacity[box], opacity[..., None], out=self.opacity[box])
        return self._add_pixels(box, opacity > 0)


class SelectiveStroke(Stroke):
    """A stroke that covers only those pixels under the brush which `pick` selects.

    `pick` returns a mask for a box, and looks at most `reach` pixels around each pixel.
    """

    def __init__(self, shape: tuple[int, ...], pick: Callable[[Box], Missing], reach: int) -> None:
        super().__init__(shape)
        self._pick, self._reach = pick, reach
        self._swept = np.zeros_like(self.cover)

    def _add_pixels(self, box: Box, inside: NDArray[np.bool_]) -> Box | None:
        """Cover the newly swept pixels of a box that `pick` selects, and return their box."""
        fresh = inside[..., None] & ~self._swept[box]
        if not fresh.any():
            return None
        self._swept[box] |= fresh
        part = bounding_box(fresh)
        box = from_local(part, box)
        around = expanded(box, self._reach, self.cover.shape, GRID)
        within = to_local(box, around)
        return super()._add_pixels(box, (fresh[part] & self._pick(around)[within])[..., 0])
