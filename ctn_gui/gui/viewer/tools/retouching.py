"""The brushes that paint with pixels: clone, heal, and the original."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPainterPath

from ctn_gui.core.geometry.box import Box
from ctn_gui.core.options import Option
from ctn_gui.document.edits import retouching
from ctn_gui.document.edits.retouching import Offset, PaintSource
from ctn_gui.document.edits.strokes import Point, SoftStroke, Stroke, brush_centre, soft_edge
from ctn_gui.document.model.document import Image
from ctn_gui.gui.viewer.layers import Layer, to_qimage
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools.base import Change, Gesture
from ctn_gui.gui.viewer.tools.marking import SIZE, Brush
from ctn_gui.io.display import DisplayTransform

SOFTNESS = Option.of(
    "softness", 50, "How much of the brush fades out, in percent of its radius.", low=0, high=100
)
ALIGNED = Option.of(
    "aligned", True, "The source moves with the brush. Otherwise each stroke starts from it afresh."
)
MIRROR = Option.of(
    "mirror", False, "Swap the source's left and right, to mend one eye from the other."
)


class PreviewedStroke(SoftStroke):
    """A soft stroke that draws its own paint over the picture until its edit is made."""

    def __init__(self, source: PaintSource, display: DisplayTransform) -> None:
        shape = source.like.pixels.shape
        super().__init__(shape)
        self.offset, self.mirrored = source.offset, source.mirrored
        opacity = self.opacity  # a reference to the stroke itself would keep it from being freed
        self.layer = Layer(shape, lambda box: _paint_colours(source, display, box, opacity[box]))
        self.layer.allows_drafts = False

    def paint(self, painter: QPainter) -> None:
        """Draw the stroke's paint, with a painter that is in picture coordinates."""
        if self.box:
            scale = painter.deviceTransform().m11()
            area = painter.clipBoundingRect().intersected(_to_rectangle(self.box))
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)  # or tiles show seams
            self.layer.draw(painter, area, max(0, math.floor(-math.log2(scale))))
            painter.restore()


class Original(Brush):
    """The brush that paints the picture back as it was opened."""

    name, title, key, icon = "original", "Ori&ginal brush", "Y", "history"
    tip = "Paint the picture back as it was opened."
    menu, pictures_only = "Retouch", True
    options: ClassVar[tuple[Option, ...]] = (SIZE, SOFTNESS)

    def source(self, image: Image, point: Point) -> PaintSource | None:
        """Return the pixels that a stroke paints with: those of the picture as opened."""
        return PaintSource(image.original.__getitem__, image.picture)

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke | None:
        """Return a stroke of paint, or None in an experiment or if there is no source."""
        if image.experiment:
            self.controller.notified.emit(
                "An experiment keeps its truth. Choose Repair to retouch."
            )
            return None
        source = self.source(image, point)
        return PreviewedStroke(source, self.controller.display_transform(image)) if source else None

    def drag(self, gesture: Gesture) -> Box | None:
        """Paint the path's last segment with the softness and pressure, and return its box."""
        stroke = gesture.stroke
        assert isinstance(stroke, PreviewedStroke)
        stroke.softness = int(self.settings["softness"]) / 100
        stroke.pressure = gesture.pointer_state.pressure
        if box := super().drag(gesture):
            stroke.layer.refresh(box)
        return box

    def edit(self, gesture: Gesture) -> Change:
        """Return the edit that paints the original pixels under the stroke."""
        assert isinstance(gesture.stroke, PreviewedStroke)
        return partial(retouching.paint_original, stroke=gesture.stroke)

    def paint(self, painter: QPainter, path: list[Point], pointer: Point | None) -> None:
        """Draw under the pointer a preview of what a click would paint."""
        image = self.controller.image
        if path or pointer is None or image is None or image.experiment:
            return
        if source := self.source(image, pointer):
            size = int(self.settings["size"])
            x, y = brush_centre(pointer, size)
            top, left = round(y - size / 2), round(x - size / 2)
            box = slice(top, top + size), slice(left, left + size)
            across = np.arange(size) + 0.5 - size / 2
            distances = np.hypot(across[:, None], across)[..., None]
            opacity = 255 * soft_edge(distances, size / 2, int(self.settings["softness"]) / 100)
            colours = _paint_colours(
                source, self.controller.display_transform(image), box, opacity.astype(np.uint8)
            )
            painter.drawImage(_to_rectangle(box), to_qimage(colours))


@dataclass(eq=False)
class Clone(Original):
    """The brush that paints with another part of the picture."""

    name, title, key, icon = "clone", "&Clone", "S", "stamper"
    tip = "Paint with another part of the picture. Alt-click or Ctrl-click chooses it."
    options = (SIZE, SOFTNESS, ALIGNED, MIRROR)
    takes_alt = True
    heals: ClassVar[bool] = False

    # For each picture: where the source was chosen, and where the stroke that aligns it began.
    _picks: dict[str, tuple[Point, Point | None]] = field(default_factory=dict)

    def source(self, image: Image, point: Point) -> PaintSource | None:
        """Return the pixels that a stroke from `point` copies, or None if no source is chosen."""
        if (offset := self._source_offset(point)) is None:
            return None
        return PaintSource(self.reader(image), image.picture, offset, bool(self.settings["mirror"]))

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke | None:
        """Choose the source on an Alt-click. Otherwise begin a stroke that copies from it."""
        if pointer_state.alt:
            self._picks[image.id] = point, None
            self.controller.notified.emit("")
            return None
        if image.id not in self._picks:
            self.controller.notified.emit("First Alt-click or Ctrl-click the place to copy from.")
        elif self._picks[image.id][1] is None or not (
            pointer_state.shift or self.settings["aligned"]
        ):
            self._picks[image.id] = self._picks[image.id][0], point
        return super().press(image, point, pointer_state)

    def edit(self, gesture: Gesture) -> Change:
        """Return the edit that clones or heals the pixels under the stroke."""
        stroke = gesture.stroke
        assert isinstance(stroke, PreviewedStroke)
        return partial(
            retouching.clone,
            stroke=stroke,
            offset=stroke.offset,
            heal=self.heals,
            mirrored=stroke.mirrored,
        )

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the brush's circle, and a crossed circle where it copies from."""
        shape = super().outline(path, pointer)
        if pointer and (offset := self._source_offset(path[0] if path else pointer)) is not None:
            size = int(self.settings["size"])
            x, y = brush_centre(pointer, size)
            centre = QPointF(offset[1] + (1 - x if self.settings["mirror"] else x), offset[0] + y)
            shape.addEllipse(centre, size / 2, size / 2)
            for arm in (QPointF(size / 4, 0), QPointF(0, size / 4)):
                shape.moveTo(centre - arm)
                shape.lineTo(centre + arm)
        return shape

    def _source_offset(self, start: Point) -> Offset | None:
        """Return the rows and columns from a stroke at `start` to its source, or None."""
        image = self.controller.image
        if image is None or image.id not in self._picks:
            return None
        picked, first = self._picks[image.id]
        if first is not None and self.settings["aligned"]:
            start = first
        # In whole pixels, so that another size of brush keeps the alignment.
        (x, y), (to_x, to_y) = (map(math.floor, each) for each in (picked, start))
        return y - to_y, x + to_x if self.settings["mirror"] else x - to_x


class Heal(Clone):
    """The clone brush that keeps the copy's texture, and takes the tone of its new place."""

    name, title, key, icon = "heal", "&Heal", "J", "bandage"
    tip = "Paint with another part's texture, in this part's tone. Alt- or Ctrl-click chooses it."
    heals = True


def _paint_colours(
    source: PaintSource, display: DisplayTransform, box: Box, opacity: NDArray[np.uint8]
) -> NDArray[np.uint8]:
    """Return the h × w × 4 display colours of a source's paint in a box, with this opacity."""
    pixels, usable = source.pixels_for(box)
    return np.dstack([display.colours(pixels), opacity * usable])


def _to_rectangle(box: Box) -> QRectF:
    """Return a box of rows and columns as a Qt rectangle."""
    rows, columns = box
    return QRectF(QPointF(columns.start, rows.start), QPointF(columns.stop, rows.stop))
