"""Turning mouse gestures on the picture into edits of its mask."""

import math
from functools import partial

from PySide6.QtCore import QObject, QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from ctn_gui.core.pixels import Pixels
from ctn_gui.core.selection import by_colour
from ctn_gui.core.task import DEFAULT_ALGORITHM, Method, Task
from ctn_gui.document import edits
from ctn_gui.document.model import Image
from ctn_gui.document.strokes import Point, Stroke, brush_centre
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.live import Stoppable

SIZE_RANGE = (1, 500)


class Tools(QObject):
    """The tool in hand: pan, brush, eraser, box, lasso or colour."""

    changed = Signal()  # the tool or one of its settings
    stroked = Signal(object)  # the Box in which `strokes` has changed
    pending_changed = Signal()  # `strokes` has gained or lost one
    outlined = Signal(object)  # the QRectF in which `paint_outline` draws something else

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.tool = "pan"
        self.size = 12
        self.tolerance = 24
        self.contiguous = True
        self.repair_as_i_paint = False
        self.strokes: list[Stroke] = []  # being drawn, or waiting for their edit
        self._controller = controller
        self._stroke: Stroke | None = None
        self._repairs: dict[Stroke, Stoppable] = {}
        self._path: list[Point] = []
        self._pointer: Point | None = None
        self._outline = QRectF()
        controller.selection_changed.connect(self._follow_image)
        self._image_id: str | None = None

    def configure(self, **settings: object) -> None:
        """Set some of `tool`, `size`, `tolerance`, `contiguous` and `repair_as_i_paint`."""
        if any(getattr(self, name) != value for name, value in settings.items()):
            if "tool" in settings:
                self.cancel()
            vars(self).update(settings)
            self._move_outline()
            self.changed.emit()

    def resize_brush(self, direction: int) -> None:
        size = self.size + direction * max(1, round(self.size / 5))
        self.configure(size=min(max(size, SIZE_RANGE[0]), SIZE_RANGE[1]))

    def hover(self, point: QPointF | None) -> None:
        self._pointer = None if point is None else (point.x(), point.y())
        self._move_outline()

    def press(self, point: QPointF, on_result: bool = False) -> None:
        """A stroke builds on the result if it is drawn on it, or is itself a repair."""
        if image := self._controller.image:
            erase = self.tool == "eraser"  # takes back marks, which only the working image has
            repairs = self.repair_as_i_paint and not image.experiment
            self._stroke = Stroke(image.shape, erase, (on_result or repairs) and not erase)
            self.strokes.append(self._stroke)
            self._path = [(point.x(), point.y())]
            self.pending_changed.emit()
            self.drag(point)

    def drag(self, point: QPointF) -> None:
        if self._stroke is None:
            return
        self._path.append((point.x(), point.y()))
        if self.tool in ("brush", "eraser"):
            if box := self._stroke.line(self._path[-2], self._path[-1], self.size):
                self.stroked.emit(box)
        else:
            self._move_outline()

    def release(self, point: QPointF) -> None:
        self.drag(point)
        stroke, path, image = self._stroke, self._path, self._controller.image
        if stroke is None or image is None:
            return
        self._stroke, self._path = None, []
        self._move_outline()
        if self.tool == "box":
            stroke.rectangle(path[0], path[-1])
        elif self.tool == "lasso":
            stroke.polygon(path)
        elif self.tool == "colour":
            self._select_colour(
                image, math.floor(path[0][1]), math.floor(path[0][0]), stroke.on_result
            )
        if stroke.box is None:
            self.retire(stroke)
            return
        if self.tool in ("box", "lasso"):
            self.stroked.emit(stroke.box)
        if self.repair_as_i_paint and not image.experiment and not stroke.erase:
            self._repair(stroke)
        else:
            paint, retire = partial(edits.paint, stroke=stroke), partial(self.retire, stroke)
            self._controller.edit(
                self.tool.capitalize(),
                paint,
                box=stroke.box,
                on_result=stroke.on_result,
                then=retire,
            )

    def cancel(self) -> None:
        """Drop the gesture in progress."""
        if stroke := self._stroke:
            self._stroke, self._path = None, []
            self.retire(stroke)
            self._move_outline()

    def stop_repairs(self) -> None:
        """Drop the strokes that are still waiting for their repair."""
        for watcher in self._repairs.values():
            watcher.stopped = True

    def paint_outline(self, painter: QPainter) -> None:
        """The brush, box or lasso, in picture coordinates, visible on any colour."""
        if self._outline.isNull():
            return
        for colour, width in ((QColor(0, 0, 0, 160), 3), (QColor("white"), 1)):
            pen = QPen(colour, width * painter.device().devicePixelRatioF())
            pen.setCosmetic(True)
            painter.setPen(pen)
            if self.tool == "lasso":
                painter.drawPolygon(self._polygon())
            elif self.tool == "box":
                painter.drawRect(self._outline)
            else:
                painter.drawEllipse(self._outline)

    def _polygon(self) -> QPolygonF:
        return QPolygonF([QPointF(*point) for point in self._path])

    def _move_outline(self) -> None:
        old, self._outline = self._outline, QRectF()
        if self.tool in ("brush", "eraser") and self._pointer:
            x, y = brush_centre(self._pointer, self.size)
            self._outline = QRectF(x - self.size / 2, y - self.size / 2, self.size, self.size)
        elif self.tool == "box" and self._path:
            first, last = (QRectF(x // 1, y // 1, 1, 1) for x, y in (self._path[0], self._path[-1]))
            self._outline = first.united(last)
        elif self.tool == "lasso" and self._path:
            self._outline = self._polygon().boundingRect()
        for area in (old, self._outline):
            if not area.isNull():
                self.outlined.emit(area)

    def show_stroke(self, stroke: Stroke) -> None:
        """Draw it as part of the mask, until it is retired."""
        self.strokes.append(stroke)
        self.pending_changed.emit()
        self.stroked.emit(stroke.box)

    def retire(self, stroke: Stroke) -> None:
        if stroke in self.strokes:
            self.strokes.remove(stroke)
            if stroke.box:
                self.stroked.emit(stroke.box)
            self.pending_changed.emit()

    def _follow_image(self) -> None:
        image = self._controller.image
        if image is None or image.id != self._image_id:
            self._image_id = image.id if image else None
            self.cancel()
            self.strokes.clear()

    def _select_colour(self, image: Image, row: int, column: int, on_result: bool) -> None:
        tolerance, contiguous, look = self.tolerance, self.contiguous, self._controller.look(image)

        def select(image: Image) -> Image:
            return edits.add_to_mask(
                image, by_colour(look.stretched(image.input), row, column, tolerance, contiguous)
            )

        if 0 <= row < image.shape[0] and 0 <= column < image.shape[1]:
            self._controller.edit("Select by colour", select, slow=True, on_result=on_result)

    def _repair(self, stroke: Stroke) -> None:
        controller = self._controller
        chosen = controller.document.method
        options = chosen.options if chosen.algorithm == DEFAULT_ALGORITHM else {}
        kept = {name: options[name] for name in ("rank", "device", "weights") if name in options}
        method = Method(DEFAULT_ALGORITHM, {**kept, "effort": "fast"})

        self._repairs[stroke] = watcher = Stoppable(controller.jobs.closing)

        def fill(task: Task) -> Pixels | None:
            controller.runner.wait_for_engine()
            from ctn_gui.engine import run as engine

            pixels = engine.run([task], method, watcher)[0].pixels if watcher.proceed() else None
            return pixels if watcher.proceed() else None

        def finish() -> None:
            del self._repairs[stroke]
            self.retire(stroke)

        repair = partial(edits.repair_stroke, stroke=stroke, restore=fill)
        controller.edit(
            "Repair stroke", repair, box=stroke.box, slow=True, on_result=True, then=finish
        )
