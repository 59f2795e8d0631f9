"""Pictures drawn from cached tiles, so that a repaint costs screen pixels, not picture pixels."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from ctn_gui.core.data.pixels import Missing, Pixels, from_unit, to_unit
from ctn_gui.core.data.plane_geometry import PlaneGeometry
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.box import Box
from ctn_gui.document.edits.strokes import Marks, SoftStroke, Stroke
from ctn_gui.io.display import DisplayTransform

Reader = Callable[[Box], Pixels]
# The colours of a box, whose slices may have a step: h × w × 3 or 4, uint8 sRGB.
Sampler = Callable[[Box], NDArray[np.uint8]]
# A tile's level, row and column. At level L one of its pixels stands for 2^L × 2^L.
_Key = tuple[int, int, int]

_TILE = 256
_MOST_TILES = 400  # more than a 4K screen can show of one level
_HURRY_AREA = 1_000_000
_DRAW_SECONDS = 0.012  # after which a repaint makes do with drafts of its remaining tiles
# The first is rare in photographs, and colour-blind eyes tell them from grey and from each other.
_TINTS = {"missing": (255, 0, 128), "only": (0, 200, 255), "never": (255, 220, 0)}
_MARK_OPACITY = 0.6


def to_qimage(colours: NDArray[np.uint8]) -> QImage:
    """Return a QImage copy of h × w × 3 or 4 bytes, in the format that Qt draws fastest."""
    colours = np.ascontiguousarray(colours)
    height, width, channels = colours.shape
    formats = QImage.Format
    given = formats.Format_RGB888 if channels == 3 else formats.Format_RGBA8888
    wanted = formats.Format_RGB32 if channels == 3 else formats.Format_ARGB32_Premultiplied
    return QImage(colours.data, width, height, width * channels, given).convertToFormat(wanted)


def colour_sampler(read: Reader, display: DisplayTransform, alpha: Pixels | None = None) -> Sampler:
    """Return a function that gives the display colours of a box, with alpha if there is any."""

    def sample(box: Box) -> NDArray[np.uint8]:
        """Return the h × w × 3 or 4 sRGB bytes of a box."""
        colours = display.colours(read(box))
        if alpha is None:
            return colours
        return np.dstack([colours, from_unit(np.nan_to_num(to_unit(alpha[box])), np.uint8)])

    return sample


class Layer:
    """A picture whose tiles are first sampled sparsely, and smoothed when there is time."""

    blend = QPainter.CompositionMode.CompositionMode_SourceOver

    def __init__(self, shape: tuple[int, ...], sample: Sampler, transparent: bool = False) -> None:
        self.height, self.width = shape[:2]
        self.transparent = transparent
        # Only a large picture is worth a coarse draft.
        self.allows_drafts = self.height * self.width > _HURRY_AREA
        self.sample = sample
        self.sources: tuple[object, ...] = ()  # kept alive, as the cache knows them by identity
        self._tiles: OrderedDict[_Key, QImage] = OrderedDict()
        self._rough: set[_Key] = set()

    def draw(self, painter: QPainter, area: QRectF, level: int) -> None:
        """Draw the tiles that cover `area`, reduced by 2^`level`, making those not yet cached.

        `painter` and `area` are in picture coordinates.
        """
        painter.setCompositionMode(self.blend)
        hurry_at = time.thread_time() + _DRAW_SECONDS
        for key in self._tile_keys(area, level):
            if key not in self._tiles:
                self._add_tile(key, hurry=self.allows_drafts and time.thread_time() > hurry_at)
            self._tiles.move_to_end(key)
            rows, columns = self._tile_box(key)
            size = columns.stop - columns.start, rows.stop - rows.start
            source = QRectF(0, 0, size[0] / 2**level, size[1] / 2**level)
            painter.drawImage(QRectF(columns.start, rows.start, *size), self._tiles[key], source)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)

    def smooth_one(self, area: QRectF, level: int) -> bool:
        """Redraw one rough tile in `area` smoothly. Return False if no tile needs it."""
        key = next((key for key in self._tile_keys(area, level) if key in self._rough), None)
        if key:
            self._tiles[key] = self._render(self._tile_box(key), level, smooth=True)
            self._rough.discard(key)
        return key is not None

    def take_tiles(self, other: "Layer", changed: Box) -> None:
        """Take over the tiles of a layer that differs from this one only inside a box."""
        self._tiles, other._tiles = other._tiles, OrderedDict()
        self._rough, other._rough = other._rough, set()
        self.refresh(changed)

    def refresh(self, changed: Box) -> None:
        """Draw a box again in every tile that it touches."""
        for key, tile in self._tiles.items():
            step, whole = 1 << key[0], self._tile_box(key)
            rows, columns = (
                slice(max(a.start, b.start // step * step), min(a.stop, -(-b.stop // step) * step))
                for a, b in zip(whole, changed, strict=True)
            )
            if rows.start < rows.stop and columns.start < columns.stop:
                left, top = columns.start - whole[1].start, rows.start - whole[0].start
                part = self._render((rows, columns), key[0], smooth=True)
                with QPainter(tile) as painter:
                    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
                    painter.drawImage(QPoint(left // step, top // step), part)

    def thumbnail(self, side: int, geometry: PlaneGeometry | None = None) -> QImage:
        """Return the whole layer scaled to fit a square of `side` pixels, in its true shape."""
        level = max(0, int(math.log2(max(self.height, self.width) / side)))
        image = self._render((slice(0, self.height), slice(0, self.width)), level, smooth=True)
        size = (geometry or PlaneGeometry()).size((self.height, self.width))
        width, height = (max(1, round(side * each / max(size))) for each in size)
        return image.scaled(width, height, mode=Qt.TransformationMode.SmoothTransformation)

    def _add_tile(self, key: _Key, hurry: bool) -> None:
        """Render and cache one tile, as a coarse draft if `hurry`, and drop the oldest if full."""
        level = key[0]
        tile = self._render(self._tile_box(key), level + 2 if hurry else level, smooth=False)
        self._tiles[key] = tile.scaled(tile.size() * 4) if hurry else tile
        if level or hurry:
            self._rough.add(key)
        if len(self._tiles) > _MOST_TILES:
            self._rough.discard(self._tiles.popitem(last=False)[0])

    def _render(self, box: Box, level: int, smooth: bool) -> QImage:
        """Return the image of a box reduced by 2^`level`. If `smooth`, samples are averaged."""
        halve = smooth and level > 0
        step = 1 << (level - 1 if halve else level)
        rows, columns = (slice(side.start, side.stop, step) for side in box)
        colours = self.sample((rows, columns))
        return to_qimage(_block_means(colours, 2) if halve else colours)

    def _tile_keys(self, area: QRectF, level: int) -> Iterator[_Key]:
        """Yield the level, row and column of each tile that overlaps an area of the picture."""
        side = _TILE << level
        right, bottom = min(area.right(), self.width), min(area.bottom(), self.height)
        for row in range(max(0, math.floor(area.top() / side)), math.ceil(bottom / side)):
            for column in range(max(0, math.floor(area.left() / side)), math.ceil(right / side)):
                yield level, row, column

    def _tile_box(self, key: _Key) -> Box:
        """Return the box of picture pixels that a tile covers."""
        level, row, column = key
        side = _TILE << level
        return (
            slice(row * side, min((row + 1) * side, self.height)),
            slice(column * side, min((column + 1) * side, self.width)),
        )


class MaskLayer(Layer):
    """A mask, with the strokes not yet part of it. It blanks what is missing, or tints it.

    Every mask pixel counts at every zoom, so that a hairline never drops out of sight.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        missing: Missing | None,
        strokes: Sequence[Stroke],
        blank: bool,
        marks: Marks = "missing",
        planes: Sequence[Plane] = (),
    ) -> None:
        super().__init__(shape, partial(_coverage, missing, strokes, marks, planes))
        self._tint = _TINTS[marks]
        self._blank = blank
        self.allows_drafts = False
        if blank:
            self.blend = QPainter.CompositionMode.CompositionMode_Multiply

    def smooth_one(self, area: QRectF, level: int) -> bool:
        """Return False, because a mask's tiles are never rough."""
        return False

    def _render(self, box: Box, level: int, smooth: bool) -> QImage:
        """Return the tint or the blanking of a box, reduced by 2^`level` with exact coverage."""
        height, width = (-((side.start - side.stop) >> level) for side in box)
        coverage = _block_means(self.sample(box), 1 << level)
        colours = np.empty((height, width, 3 if self._blank else 4), np.uint8)
        if self._blank:
            colours[:] = 255 - coverage
        else:
            colours[..., :3] = self._tint
            share = coverage.max(axis=2) * np.float32(1 / 255)
            colours[..., 3] = 255 * _MARK_OPACITY * np.sqrt(share)
        return to_qimage(colours)


def _coverage(
    missing: Missing | None,
    strokes: Sequence[Stroke],
    marks: Marks,
    planes: Sequence[Plane],
    box: Box,
) -> NDArray[np.uint8]:
    """Return 255 where a box is marked and 0 elsewhere, with the strokes in progress applied."""
    marked = np.zeros((1, 1, 1), bool) if missing is None else missing[box]
    for stroke in strokes:
        if isinstance(stroke, SoftStroke) or (stroke.marks == "missing") != (marks == "missing"):
            continue
        if planes and not stroke.is_visible_in(planes):
            continue
        removes = stroke.erase or stroke.marks != marks
        marked = marked & ~stroke.cover[box] if removes else marked | stroke.cover[box]
    return marked.view(np.uint8) * np.uint8(255)


def _block_means(values: NDArray[np.uint8], factor: int) -> NDArray[np.uint8]:
    """Return the means of the `factor` × `factor` blocks of an h × w × c array."""
    if factor == 1:
        return values
    plane = values[..., 0] if values.shape[2] == 1 else values
    return np.atleast_3d(np.asarray(Pillow.fromarray(plane).reduce(factor)))
