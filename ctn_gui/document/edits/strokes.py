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
# The mask, or one of the `TextureSources` of texture.
Marks = Literal["missing", "only", "never"]

# A long diagonal is drawn in pieces, whose boxes together are far smaller than its own.
_PIECE = 96


def brush_centre(point: Point, size: int) -> Point:
    """The nearest place where a disc of `size` pixels is symmetric on the pixel grid."""
    x, y = point
    if size % 2:
        return math.floor(x) + 0.5, math.floor(y) + 0.5
    return math.floor(x + 0.5), math.floor(y + 0.5)


def soft_edge(distances: NDArray[np.floating], radius: float, softness: float) -> Floats:
    """A brush's opacity at these distances from its centre. `softness` of the radius fades."""
    share = np.clip((radius - distances) / max(softness * radius, 0.5), 0, 1).astype(np.float32)
    return share * share * (3 - 2 * share)


class Stroke:
    """The pixels that one gesture covers. Each method returns the box that it touched, if any."""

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

    @classmethod
    def of(cls, cover: Missing) -> "Stroke":
        stroke = cls(cover.shape)
        stroke.cover, stroke.box = cover, (slice(0, cover.shape[0]), slice(0, cover.shape[1]))
        return stroke

    def lies_in(self, planes: Sequence[Plane]) -> bool:
        """Whether a view of these planes of a stack shows it."""
        if self.through:
            return self.planes[0].shown == planes[0].shown
        return not {each.key for each in self.planes}.isdisjoint(each.key for each in planes)

    def line(self, start: Point, end: Point, size: int) -> Box | None:
        first, last = np.array(brush_centre(start, size)), np.array(brush_centre(end, size))
        pieces = max(1, math.ceil(np.abs(last - first).max() / max(_PIECE, size)))
        along, radius = last - first, size / 2
        touched = None
        for a, b in pairwise(np.linspace(first, last, pieces + 1)):
            box = self._clip(*(np.minimum(a, b) - radius), *(np.maximum(a, b) + radius))
            if box is None:
                continue
            y = np.arange(box[0].start, box[0].stop)[:, None] + (0.5 - first[1])
            x = np.arange(box[1].start, box[1].stop) + (0.5 - first[0])
            t = np.clip((x * along[0] + y * along[1]) / max(along @ along, 1), 0, 1)
            if self._brush(box, (x - t * along[0]) ** 2 + (y - t * along[1]) ** 2, radius):
                touched = union(touched, box)
        return touched

    def rectangle(self, corner: Point, opposite: Point) -> Box | None:
        """Includes the pixels under both corners."""
        left, right = sorted((math.floor(corner[0]), math.floor(opposite[0])))
        top, bottom = sorted((math.floor(corner[1]), math.floor(opposite[1])))
        box = self._clip(left, top, right + 1, bottom + 1)
        return box and self._cover(box, np.ones((1, 1), bool))

    def polygon(self, points: Sequence[Point]) -> Box | None:
        """The pixels whose centres the outline winds around."""
        corners = np.array(points)
        box = self._clip(*corners.min(axis=0), *corners.max(axis=0))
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
        return self._cover(box, turns[:, :-1].cumsum(axis=1, dtype=np.int8) != 0)

    def _clip(self, left: float, top: float, right: float, bottom: float) -> Box | None:
        height, width = self.cover.shape[:2]
        rows = slice(max(0, math.floor(top)), min(height, math.ceil(bottom)))
        columns = slice(max(0, math.floor(left)), min(width, math.ceil(right)))
        return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None

    def _brush(self, box: Box, squared_distances: Floats, radius: float) -> Box | None:
        return self._cover(box, squared_distances <= radius**2)

    def _cover(self, box: Box, inside: NDArray[np.bool_]) -> Box | None:
        if not inside.any():
            return None
        self.cover[box] |= inside[..., None]
        self.box = union(self.box, box)
        return box


class SoftStroke(Stroke):
    """Paint, not a mark. Going over a place again does not build it up."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape, on_result=True)
        self.opacity = np.zeros(self.cover.shape, np.uint8)
        self.softness, self.pressure = 0.0, 1.0  # of the lines drawn from now on

    def _brush(self, box: Box, squared_distances: Floats, radius: float) -> Box | None:
        edge = soft_edge(np.sqrt(squared_distances), radius, self.softness)
        opacity = np.rint(255 * self.pressure * edge).astype(np.uint8)
        np.maximum(self.opacity[box], opacity[..., None], out=self.opacity[box])
        return self._cover(box, opacity > 0)


class PickyStroke(Stroke):
    """It covers only what `pick` finds in a box, by looking at most `reach` around each pixel."""

    def __init__(self, shape: tuple[int, ...], pick: Callable[[Box], Missing], reach: int) -> None:
        super().__init__(shape)
        self._pick, self._reach = pick, reach
        self._swept = np.zeros_like(self.cover)

    def _cover(self, box: Box, inside: NDArray[np.bool_]) -> Box | None:
        fresh = inside[..., None] & ~self._swept[box]
        if not fresh.any():
            return None
        self._swept[box] |= fresh
        part = bounding_box(fresh)
        box = from_local(part, box)
        around = expanded(box, self._reach, self.cover.shape, GRID)
        within = to_local(box, around)
        return super()._cover(box, (fresh[part] & self._pick(around)[within])[..., 0])
