"""The tools that say which pixels are missing."""

import math
from dataclasses import dataclass
from typing import ClassVar

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPolygonF

from ctn_gui.core.damage.selection import SPECK_REACH, by_colour, specks
from ctn_gui.core.data.pixels import Missing, peak
from ctn_gui.core.geometry.box import WHOLE, Box
from ctn_gui.core.options import Option, Options, option
from ctn_gui.document.edits.masks import add_to_mask, mark_similar, paint_mask
from ctn_gui.document.edits.strokes import (
    Point,
    SelectiveStroke,
    Stroke,
    brush_centre,
    brush_extent,
)
from ctn_gui.document.model.document import Image
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools.base import Gesture, Tool


@dataclass(frozen=True, kw_only=True)
class _ToolOptions(Options):
    """The declarations of the marking tools' settings."""

    size: int = option(
        12, "Width of the brush, in the picture's pixels. ([ and ])", low=1, high=500
    )
    tolerance: int = option(24, "How far a colour may differ, on a 0..255 scale.", low=0, high=255)
    connected: bool = option(True, "Mark only the area that touches the click.")
    subtract: bool = option(False, "Take the shape out of the mask, as holding Alt or Ctrl does.")
    contrast: int = option(
        16,
        "How far a speck must stand out, on a 0..255 scale. Keep it above the grain.",
        low=1,
        high=255,
    )
    dark: bool = option(False, "Mark dark specks, and not light ones.")


SIZE, TOLERANCE, CONNECTED, SUBTRACT, CONTRAST, DARK = _ToolOptions.options().values()


class Pan(Tool):
    """The tool that draws nothing: a drag pans, and a click inspects a pixel."""

    name, title, key, icon = "pan", "&Pan", "H", "cursor-move"
    tip = "Drag to pan, or click a pixel to inspect it."
    draws = False


class Brush(Tool):
    """The round brush that marks pixels as missing."""

    name, title, key, icon = "brush", "&Brush", "B", "brush"
    tip = "Paint pixels as missing. Shift-click draws a straight line."
    options: ClassVar[tuple[Option, ...]] = (SIZE,)
    joins = True

    def drag(self, gesture: Gesture) -> Box | None:
        """Draw the path's last segment into the stroke, and return the box that changed."""
        return gesture.stroke.line(gesture.path[-2], gesture.path[-1], int(self.settings["size"]))

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the brush's circle at the pointer."""
        shape, size = QPainterPath(), int(self.settings["size"])
        if pointer and (image := self.controller.image):
            pixel_size = self.controller.slicer_for(image).geometry.pixel_size
            columns, rows = brush_extent(size, pixel_size)
            centre = QPointF(*brush_centre(pointer, size, pixel_size))
            shape.addEllipse(centre, columns / 2, rows / 2)
        return shape


class Eraser(Brush):
    """The round brush that takes pixels out of the mask."""

    name, title, key, icon = "eraser", "&Eraser", "E", "eraser"
    tip = "Take pixels out of the mask."
    erases = True


class Specks(Brush):
    """The brush that marks only the specks and fine cracks under it."""

    name, title, key, icon = "specks", "Spec&k brush", "K", "broom"
    tip = "Sweep over an area to mark only its specks and fine cracks."
    options = (SIZE, CONTRAST, DARK)

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke:
        """Return a stroke that covers only the specks that stand out by the set contrast."""
        read, display = self.reader(image), self.controller.display_transform(image)
        contrast, dark = int(self.settings["contrast"]), bool(self.settings["dark"])

        def pick(box: Box) -> Missing:
            """Return the mask of the specks in a box."""
            return specks(display.stretch(read(box)), contrast, dark)

        return SelectiveStroke(self.controller.slicer_for(image).shape, pick, SPECK_REACH)


class _Shape(Tool):
    """The base of the tools that add a whole shape to the mask, or subtract it."""

    options = (SUBTRACT,)
    takes_alt = True

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke:
        """Return an empty stroke, which erases if either Alt is held or Subtract is ticked."""
        return Stroke(
            self.controller.slicer_for(image).shape,
            erase=pointer_state.alt != self.settings["subtract"],
        )


class Rectangle(_Shape):
    """The tool that marks a dragged rectangle."""

    name, title, key, icon = "box", "Bo&x", "R", "selection-drag"
    tip = "Drag a rectangle of missing pixels. Alt or Ctrl subtracts."

    def release(self, gesture: Gesture) -> Box | None:
        """Fill the rectangle between the drag's ends into the stroke, and return its box."""
        return gesture.stroke.rectangle(gesture.path[0], gesture.path[-1])

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the rectangle between the drag's ends, on whole pixels."""
        shape = QPainterPath()
        if path:
            first, last = (QRectF(x // 1, y // 1, 1, 1) for x, y in (path[0], path[-1]))
            shape.addRect(first.united(last))
        return shape


class Lasso(_Shape):
    """The tool that marks the area inside a drawn outline."""

    name, title, key, icon = "lasso", "&Lasso", "L", "lasso"
    tip = "Draw around missing pixels. Alt or Ctrl subtracts."

    def release(self, gesture: Gesture) -> Box | None:
        """Fill the area inside the drawn path into the stroke, and return its box."""
        return gesture.stroke.polygon(gesture.path)

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the drawn path as a closed polygon."""
        shape = QPainterPath()
        shape.addPolygon(QPolygonF([QPointF(*point) for point in path + path[:1]]))
        return shape


class ByColour(Tool):
    """The tool that marks the pixels whose colour is near that of a clicked pixel."""

    name, title, key, icon = "colour", "Select by c&olour", "W", "eyedropper-variant"
    tip = "Click to mark a colour."
    options = (TOLERANCE, CONNECTED)

    def release(self, gesture: Gesture) -> None:
        """Start the edit that marks the pixels whose colour is near the clicked pixel's."""
        (column, row), shown = map(math.floor, gesture.path[0]), self.controller.image
        if shown is None:
            return
        slicer, stroke = self.controller.slicer_for(shown), gesture.stroke
        if not (0 <= row < slicer.shape[0] and 0 <= column < slicer.shape[1]):
            return
        display, on_result = self.controller.display_transform(shown), stroke.on_result
        tolerance, connected = int(self.settings["tolerance"]), bool(self.settings["connected"])

        def select(image: Image) -> Image:
            """Return the image with the similar pixels marked, in one slice or in all."""
            if stroke.through:
                black, white = display.levels or (0, peak(image.input.dtype))
                reach = tolerance / 255 * (white - black)
                return mark_similar(image, stroke.planes[0], (row, column), reach, connected)
            seen = display.stretch(slicer.reader(image.input.__getitem__)(WHOLE))
            alike = by_colour(seen, row, column, tolerance, connected)
            if image.picture.is_picture:
                return add_to_mask(image, alike)
            marks = Stroke.from_mask(alike)
            marks.planes = stroke.planes
            return paint_mask(image, marks)

        self.controller.edit("Select by colour", select, slow=True, on_result=on_result)
