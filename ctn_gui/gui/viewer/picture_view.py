"""A captioned picture that zooms and pans together with the others on its camera."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QTabletEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from ctn_gui.core.texture_sources import GuideLine
from ctn_gui.document.edits.guides import path_of
from ctn_gui.gui.viewer import caption, side_labels
from ctn_gui.gui.viewer.camera import Camera
from ctn_gui.gui.viewer.layers import Layer, Reader
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.inspection.drawing.colours import MARKER_INK

# Draws in picture coordinates, where a pixel is 1 × 1. Cosmetic pens keep their width.
Overlay = Callable[[QPainter], None]

ZOOM_STEP = 2**0.5
_GRIP = 11  # radius of the before-and-after handle
_NOTCH = 120
_GUIDE_INK = "#00e5ff"
_LEAST_OUTLINE = 11  # on the screen, where a patch may be smaller than a pixel
_SMOOTH_AFTER_MS = 120
_KEYPAD = Qt.KeyboardModifier.KeypadModifier  # which a Mac's arrow keys have
_ARROWS = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}


_ZOOM_KEYS = {
    Qt.Key.Key_Minus: 1 / ZOOM_STEP,
    Qt.Key.Key_Plus: ZOOM_STEP,
    Qt.Key.Key_Equal: ZOOM_STEP,
}


@dataclass(frozen=True)
class Pane:
    """The caption and the layers that one picture view shows."""

    title: str
    detail: str = ""
    layers: Sequence[Layer] = ()
    read: Reader | None = field(default=None, compare=False)  # the values behind the colours
    before: Sequence[Layer] = ()  # if any, shown to the left of a slider
    placeholder: str = ""  # shown while there are no layers
    unapplied: bool = False  # it shows a result that painting builds on
    guides: Sequence[GuideLine] = ()


class PictureView(QWidget):
    """A widget that shows a pane, and turns the mouse and keys into zoom, pan and strokes.

    The wheel zooms at the cursor and a drag pans. Arrow keys pan, and Enter picks the centre.
    """

    clicked = Signal(int, int)  # row and column
    hovered = Signal(object)  # QPointF in picture coordinates, or None on leaving
    # With `drawing` set, the left button gives these instead of panning: a QPointF each.
    pressed = Signal(object)
    dragged = Signal(object)
    released = Signal(object)
    resized = Signal()

    def __init__(self, camera: Camera | None = None, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.camera = camera or Camera(self)
        self.pane = Pane("")
        self.split = 0.5
        self.caption_lines = 1  # with 2, the detail goes under the title
        self.overlay: Overlay | None = None
        self.outline: QRectF | None = None  # in picture coordinates

        self.drawing = self.takes_alt = False
        self.pointer_state = PointerState()
        self.on_enter: Callable[[], object] | None = None  # instead of picking the centre
        self.on_step: Callable[[int], bool] = lambda by: False  # whether it went to another slice
        self._wheel = 0  # what is left over of a turn
        self._space = False
        self._gesture: str | None = None
        self._press = self._last = QPointF()
        self._smoother = QTimer(self, singleShot=True)
        self._smoother.timeout.connect(self._smooth_next_tile)
        self.camera.changed.connect(self._repaint)
        theme().changed.connect(self._repaint)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(80, 80)

    def display(self, pane: Pane) -> None:
        """Show a pane's caption and layers in this view."""
        if pane.layers:
            self.camera.set_picture_size(QSize(pane.layers[0].width, pane.layers[0].height))
        self.pane, before = pane, self.pane
        if pane != before:
            self.setAccessibleName(pane.title)
            self.setAccessibleDescription(pane.detail)
            self.update()

    def set_outline(self, area: QRectF | None) -> None:
        """Outline an area that is given in picture coordinates, or none."""
        if area != self.outline:
            self.outline = area
            self.update()

    @property
    def viewport(self) -> QRectF:
        """Return the widget's rectangle without its caption."""
        top = caption.height(self.font(), self.caption_lines) if self.pane.title else 0
        return QRectF(self.rect()).adjusted(0, top, 0, 0)

    @property
    def caption_width(self) -> float:
        """Return the width that the title and the detail's first part need at full size."""
        return caption.width(self.font(), self.pane.title, self.pane.detail)

    @property
    def zoom(self) -> float:
        """Return the number of logical screen pixels to the shorter side of a picture pixel."""
        return self.camera.zoom(self.viewport)

    def transform(self) -> QTransform:
        """Return the transform from picture coordinates to the widget's."""
        zoom, ratio = self.zoom, self.devicePixelRatioF()
        scale = QTransform.fromScale(*(zoom * side for side in self.camera.geometry.pixel_size))
        origin = (self.viewport.center() - scale.map(self.camera.centre)) * ratio
        left, top = round(origin.x()) / ratio, round(origin.y()) / ratio
        return scale * QTransform.fromTranslate(left, top)

    def to_picture(self, position: QPointF) -> QPointF:
        """Return the point of the picture that lies under a position in the widget."""
        # A mouse position names a screen pixel, and what shows there is what lies at its middle.
        half = 0.5 / self.devicePixelRatioF()
        return self.transform().inverted()[0].map(position + QPointF(half, half))

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Multiply the zoom by a factor, keeping the point under `anchor` where it is."""
        offset = QPointF() if anchor is None else anchor - self.viewport.center()
        zoom = self.camera.clamp_zoom(self.zoom * factor)
        shift = self.camera.in_pixels(offset, self.zoom) - self.camera.in_pixels(offset, zoom)
        self.camera.move_to(self.camera.centre + shift, zoom)

    def fit(self) -> None:
        """Zoom so that the whole picture shows."""
        self.camera.fit()

    def actual_size(self) -> None:
        """Zoom so that one picture pixel is one physical screen pixel."""
        self.camera.move_to(self.camera.centre, 1 / self.devicePixelRatioF())

    def update_area(self, area: QRectF) -> None:
        """Schedule a repaint of an area that is given in picture coordinates."""
        self.update(self.transform().mapRect(area).toAlignedRect().adjusted(-4, -4, 4, 4))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Draw the caption, the layers, the tool's overlay and the before-and-after slider."""
        colours, viewport = theme().colours, self.viewport
        with QPainter(self) as painter:
            painter.fillRect(viewport, QColor(colours.canvas))
            if event.rect().top() < viewport.top():
                strip, words = QRectF(0, 0, self.width(), viewport.top()), self.pane
                stacked, focused = self.caption_lines > 1, self.hasFocus()
                caption.paint(
                    painter,
                    strip,
                    words.title,
                    words.detail,
                    stacked,
                    focused,
                    ui.least_text_size(self),
                )
            if not self.pane.layers:
                ui.paint_placeholder(painter, viewport, self.pane.placeholder)
                return
            exposed = viewport.intersected(QRectF(event.rect()))
            self._paint_layers(painter, self.pane.layers, exposed)
            if self.pane.before:
                left = QRectF(0, 0, self._split_x(), self.height())
                self._paint_layers(painter, self.pane.before, exposed.intersected(left))
            painter.setClipRect(exposed)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_guides(painter)
            if sides := self.camera.geometry.sides:
                picture = self.transform().mapRect(QRectF(QPointF(), self.camera.size))
                side_labels.paint(painter, sides, picture, viewport)
            if self.outline:
                self._paint_outline(painter, self.outline)
            if self.overlay:
                painter.save()
                painter.setTransform(self.transform(), combine=True)
                self.overlay(painter)
                painter.restore()
            if self.pane.before:
                self._paint_slider(painter)
        if (
            self._tile_level() or self.pane.layers[0].allows_drafts
        ) and not self._smoother.isActive():
            self._smoother.start(_SMOOTH_AFTER_MS)

    def resizeEvent(self, event: QEvent) -> None:
        self.resized.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom at the cursor or, with Ctrl over a stack, step through the slices."""
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            turned = self._wheel - event.angleDelta().y()
            notches = int(turned / _NOTCH)
            self._wheel = turned - notches * _NOTCH
            if self.on_step(notches):
                return
        if self.pane.layers:
            self.zoom_by(2 ** (event.angleDelta().y() / 360), event.position())
            self.hovered.emit(self.to_picture(event.position()))

    def tabletEvent(self, event: QTabletEvent) -> None:
        """Store the pen's pressure, and let the event come again as a mouse event."""
        self.pointer_state = replace(self.pointer_state, pressure=event.pressure())
        event.ignore()  # so it comes again as a mouse event

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Begin a gesture: a pan, a drag of the slider, a stroke or a click."""
        if self._gesture or not self.pane.layers or not self.viewport.contains(event.position()):
            return
        self._press = self._last = event.position()
        self._update_pointer_state(event)
        alt = event.modifiers() & Qt.KeyboardModifier.AltModifier and not self.takes_alt
        if event.button() != Qt.MouseButton.LeftButton or self._space:
            self._gesture = "pan"
        elif self._is_on_slider(event.position()):
            self._gesture = "slide"
        elif self.drawing and not alt:
            self._gesture = "draw"
            self.pressed.emit(self.to_picture(event.position()))
        else:
            self._gesture = "click"
        self._update_cursor()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Continue the gesture in progress, and emit the point under the pointer."""
        self._update_pointer_state(event)
        position = event.position()
        moved = (position - self._press).manhattanLength() >= QApplication.startDragDistance() / 2
        if self._gesture == "click" and moved:
            self._gesture = "pan"
        if self._gesture == "pan":
            shift = self.camera.in_pixels(position - self._last, self.zoom)
            self.camera.move_to(self.camera.centre - shift, self.zoom)
        elif self._gesture == "slide":
            self._slide_to(position.x() / self.width())
        elif self._gesture == "draw":
            self.dragged.emit(self.to_picture(position))
        if self._gesture != "click":
            self._last = position
        self._update_cursor()
        self.hovered.emit(self.to_picture(position) if self.pane.layers else None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """End the gesture, and emit `released` for a stroke or `clicked` for a click."""
        if event.buttons() & Qt.MouseButton.LeftButton:
            return
        gesture, self._gesture = self._gesture, None
        if gesture == "draw":
            self.released.emit(self.to_picture(event.position()))
        elif gesture == "click":
            self._emit_click(self._press)
        self.pointer_state = replace(self.pointer_state, pressure=1.0)
        self._update_cursor()

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Pan, zoom, step through slices, move the slider or pick a pixel, by the key."""
        key = Qt.Key(event.key())
        shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        across = int(_ARROWS[key].x()) if key in _ARROWS else 0
        if key == Qt.Key.Key_Space:
            self._space = True
            self._update_cursor()
        elif key in _ARROWS and shift and self.pane.before:
            self._slide_to(self.split + 0.05 * _ARROWS[key].x())
        elif across and not event.modifiers() & ~_KEYPAD and self.on_step(across):
            pass
        elif key in _ARROWS and self.pane.layers:
            step = self.camera.in_pixels(_ARROWS[key] * 40, self.zoom).manhattanLength()
            pixels = 1 if shift else max(1, round(step))
            self.camera.move_to(self.camera.centre + _ARROWS[key] * pixels, self.zoom)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.on_enter:
            self.on_enter()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.pane.layers:
            self._emit_click(self.viewport.center())
        elif key in _ZOOM_KEYS:
            self.zoom_by(_ZOOM_KEYS[key])
        elif key in (Qt.Key.Key_0, Qt.Key.Key_1):
            (self.fit if key == Qt.Key.Key_0 else self.actual_size)()
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        """End the panning mode when the space bar is released."""
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._space = False
            self._update_cursor()
        else:
            event.ignore()

    def focusOutEvent(self, event: QEvent) -> None:
        self._space = False
        self.update()

    def _update_pointer_state(self, event: QMouseEvent) -> None:
        """Store a mouse event's modifier keys, and the zoom, in `pointer_state`."""
        held, keys = event.modifiers(), Qt.KeyboardModifier
        shift, alt = held & keys.ShiftModifier, held & (keys.AltModifier | keys.ControlModifier)
        self.pointer_state = PointerState(
            bool(shift), bool(alt), self.pointer_state.pressure, self.zoom, self.pane.unapplied
        )

    def _repaint(self) -> None:
        """Stop smoothing tiles, and schedule a repaint of the whole view."""
        self._smoother.stop()
        self.update()

    def _tile_level(self) -> int:
        """Return the level of tiles for the present zoom. Level L is reduced by 2^L."""
        return max(0, math.floor(-math.log2(self._longer_side)))

    @property
    def _longer_side(self) -> float:
        """Return the number of physical screen pixels to the longer side of a picture pixel."""
        return self.zoom * max(self.camera.geometry.pixel_size) * self.devicePixelRatioF()

    def _smooth_next_tile(self) -> None:
        """Redraw one rough tile in view smoothly, and schedule the next if there was one."""
        area = self.transform().inverted()[0].mapRect(self.viewport)
        if any(
            layer.smooth_one(area, self._tile_level())
            for layer in (*self.pane.layers, *self.pane.before)
        ):
            self._smoother.start(0)
            self.update()

    def _emit_click(self, position: QPointF) -> None:
        """Emit `clicked` with the pixel under a position, if that is inside the picture."""
        point, size = self.to_picture(position), self.camera.size
        if 0 <= point.x() < size.width() and 0 <= point.y() < size.height():
            self.clicked.emit(int(point.y()), int(point.x()))

    def _split_x(self) -> int:
        """Return the x of the before-and-after slider, in the widget's pixels."""
        return round(self.split * self.width())

    def _is_on_slider(self, position: QPointF) -> bool:
        """Return whether a position is near enough to the before-and-after slider to grab it."""
        return bool(self.pane.before) and abs(position.x() - self._split_x()) <= _GRIP

    def _slide_to(self, split: float) -> None:
        """Move the before-and-after slider to a share of the view's width."""
        self.split = min(max(split, 0.01), 0.99)
        self.update()

    def _update_cursor(self) -> None:
        """Set the mouse cursor's shape for the present gesture or tool."""
        shapes = Qt.CursorShape
        if self._gesture == "pan":
            shape = shapes.ClosedHandCursor
        elif self._gesture == "slide" or (not self._gesture and self._is_on_slider(self._last)):
            shape = shapes.SplitHCursor
        elif not self.pane.layers:
            shape = shapes.ArrowCursor
        else:
            shape = (
                shapes.CrossCursor if self.drawing and not self._space else shapes.OpenHandCursor
            )
        if shape != self.cursor().shape():
            self.setCursor(shape)

    def _paint_layers(self, painter: QPainter, layers: Sequence[Layer], exposed: QRectF) -> None:
        """Draw layers in the exposed rectangle, over a rim and, if transparent, chequers."""
        transform = self.transform()
        painter.save()
        painter.setClipRect(exposed)
        whole = transform.mapRect(QRectF(0, 0, layers[0].width, layers[0].height))
        # A rim shows the edge of a black picture, and where one too thin to draw lies.
        rim = whole.adjusted(-1, -1, 1, 1).intersected(exposed)
        painter.fillRect(rim, QColor(theme().colours.disabled))
        if layers[0].transparent:
            painter.fillRect(whole.intersected(exposed), QBrush(_chequers()))
        scale = self._longer_side
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, scale < 3 and scale % 1 > 0
        )
        painter.setTransform(transform, combine=True)
        for layer in layers:
            layer.draw(painter, transform.inverted()[0].mapRect(exposed), self._tile_level())
        painter.restore()

    def _paint_guides(self, painter: QPainter) -> None:
        """Draw the guide lines in thin dashes, which let the edge below show, with round ends."""
        for line in self.pane.guides:
            points = self.transform().map(QPolygonF([QPointF(*each) for each in path_of(line)]))
            painter.setBrush(QColor(_GUIDE_INK))
            for ink, width in ((QColor(0, 0, 0, 140), 3.0), (QColor(_GUIDE_INK), 1.5)):
                pen = QPen(ink, width, c=Qt.PenCapStyle.FlatCap)
                pen.setDashPattern([6 / width, 8 / width])
                painter.setPen(pen)
                painter.drawPolyline(points)
            painter.setPen(QColor(0, 0, 0, 140))
            for end in (points.first(), points.last()):
                painter.drawEllipse(end, 3, 3)

    def _paint_outline(self, painter: QPainter, area: QRectF) -> None:
        """Draw a yellow line on a black one around an area, leaving the area itself clear."""
        box = self.transform().mapRect(area)
        across, down = (max(2, (_LEAST_OUTLINE - side) / 2) for side in (box.width(), box.height()))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for ink, width in (("#000000", 4), (MARKER_INK, 2)):
            painter.setPen(QPen(QColor(ink), width, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(box.adjusted(-across, -down, across, down))

    def _paint_slider(self, painter: QPainter) -> None:
        """Draw the before-and-after slider's line and its round handle."""
        x, viewport = self._split_x(), self.viewport
        middle = QPointF(x, viewport.center().y())
        for pen in (QPen(QColor(0, 0, 0, 90), 4), QPen(QColor("white"), 2)):
            painter.setPen(pen)
            painter.drawLine(QPointF(x, viewport.top()), QPointF(x, viewport.bottom()))
        painter.setPen(QColor(0, 0, 0, 90))
        painter.setBrush(QColor("white"))
        painter.drawEllipse(middle, _GRIP, _GRIP)
        painter.setPen(QPen(QColor("#333333"), 1.5))
        for side in (-1, 1):
            corners = (QPointF(3 * side, -4), QPointF(7 * side, 0), QPointF(3 * side, 4))
            painter.drawPolyline([middle + corner for corner in corners])


@cache
def _chequers() -> QImage:
    """Return the grey and white pattern that shows behind transparent pixels."""
    image = QImage(16, 16, QImage.Format.Format_RGB32)
    image.fill(QColor("#ffffff"))
    with QPainter(image) as painter:
        for corner in (0, 8):
            painter.fillRect(corner, corner, 8, 8, QColor("#cccccc"))
    return image
