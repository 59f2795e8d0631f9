"""A widget that shows one figure, built off the window's thread and only while it is seen."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QEvent, QMargins, Qt, QTimer, Signal
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from ctn_gui.gui.features.inspect import painting
from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.model.jobs import SerialQueue
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Figure, Hotspot, Point, Raster

_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_LONGEST_REST = 2.0
_LARGEST_TEXT = 1.35


class FigureView(QWidget):
    """Arrow keys go from part to part, Shift+arrows from value to value, and Enter clicks."""

    drawn = Signal()  # there is a new `figure`
    pointed = Signal(str)  # what is under the pointer or the keyboard's cursor
    chosen = Signal(object)  # changes to the choices, from a click

    def __init__(self, inspector: Inspector, choices: Callable[[], Choices], share: float) -> None:
        """Building and painting may take this `share` of the time of a run in progress."""
        super().__init__()
        self.figure = Figure(1, 1, self.fontInfo().pixelSize(), absent=True)
        self._inspector, self._choices, self._share = inspector, choices, share
        self._images: dict[Raster, QImage] = {}
        self._built: tuple[Any, ...] = ()  # what `figure` was built from
        self._cursor: Point | None = None
        self._by_keyboard = False
        self._shown, self._uncovered = False, True
        self._paint_seconds = 0.0
        self._builder = SerialQueue(inspector.controller.jobs)
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self.refresh)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName("Figure")
        inspector.changed.connect(self.refresh)
        theme().changed.connect(self.update)

    @property
    def settled(self) -> bool:
        """Whether `figure` is of the present snapshot, choices and size."""
        return not self._builder.busy and self._built == self._wanted()

    def set_uncovered(self, uncovered: bool) -> None:
        """A dock behind another's tab is hidden without a hide event."""
        self._uncovered = uncovered
        self._set_shown(self._shown)

    def refresh(self) -> None:
        if not (self._shown and self._uncovered) or self._builder.busy:
            return
        if (wanted := self._wanted()) == self._built:
            return
        if self._rest.isActive() and self._is_racing() and wanted[1:] == self._built[1:]:
            return
        self._built = wanted

        def build() -> tuple[Figure, dict[Raster, QImage], float]:
            began = time.thread_time()
            figure = views.draw(*wanted)
            return figure, painting.images_of(figure), time.thread_time() - began

        self._builder.submit("Drawing the view", build, self._take, self._show_failure)

    def showEvent(self, event: QEvent) -> None:
        self._set_shown(True)

    def hideEvent(self, event: QEvent) -> None:
        self._set_shown(False)

    def resizeEvent(self, event: QEvent) -> None:
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self.refresh()

    def paintEvent(self, event: QEvent) -> None:
        began, colours = time.thread_time(), theme().colours
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.panel))
            if self.figure.absent:
                painter.setPen(QColor(colours.muted))
                margin = max(12, (self.width() - 36 * round(self.figure.em)) // 2)
                flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
                room = self.rect().marginsRemoved(QMargins(margin, 0, margin, 0))
                painter.drawText(room, flags, self.figure.caption)
            painting.paint(painter, self.figure, self._images, self.font())
            if self.hasFocus() and self._by_keyboard:
                self._paint_cursor(painter)
        self._paint_seconds = time.thread_time() - began

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point((event.position().x(), event.position().y()), by_keyboard=False)
        spot = self._spot()
        clickable = spot and spot.choose
        self.setCursor(
            Qt.CursorShape.PointingHandCursor if clickable else Qt.CursorShape.ArrowCursor
        )
        # Dragging over a picture moves the chosen pixel.
        if event.buttons() & Qt.MouseButton.LeftButton and set(self._choice()) == {"pixel"}:
            self.chosen.emit(self._choice())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._point((event.position().x(), event.position().y()), by_keyboard=False)
            self._click()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Its first press has enlarged a tile, which the second must not undo."""

    def leaveEvent(self, event: QEvent) -> None:
        if not self._by_keyboard:
            self._point(None, by_keyboard=False)

    def focusInEvent(self, event: Any) -> None:
        if event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason):
            self._jump(1, 0, afresh=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, spot = Qt.Key(event.key()), self._spot()
        if key in _ARROWS and spot and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            assert self._cursor is not None
            (row, column), (across, down) = spot.cell_at(self._cursor), _ARROWS[key]
            cell = spot.cell_at(spot.cell_box(row + down, column + across).centre)
            self._point(spot.cell_box(*cell).centre, by_keyboard=True)
        elif key in _ARROWS:
            self._jump(*_ARROWS[key], afresh=self._cursor is None)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._click()
        elif key == Qt.Key.Key_Escape and self._inspector.choices.enlarged:
            self._inspector.choose(enlarged=False)
        else:
            super().keyPressEvent(event)

    def _wanted(self) -> tuple[Any, ...]:
        width, height, em = self.width(), self.height(), self.fontInfo().pixelSize()
        # In a large figure, labels of the ordinary size would be lost.
        growth = min(width / (80 * em), height / (42 * em), _LARGEST_TEXT)
        return self._inspector.paired, self._choices(), width, height, round(em * max(1, growth))

    def _is_racing(self) -> bool:
        runner = self._inspector.controller.runner
        return runner.running and not (runner.paused or self._inspector.slow_motion)

    def _set_shown(self, shown: bool) -> None:
        self._shown = shown
        self._inspector.recorder.watch(self, shown and self._uncovered)
        self.refresh()

    def _take(self, built: tuple[Figure, dict[Raster, QImage], float]) -> None:
        self.figure, self._images, seconds = built
        rest = min(_LONGEST_REST, (seconds + self._paint_seconds) / self._share)
        self._rest.start(round(1000 * rest))
        self.setAccessibleName(self.figure.title or "Figure")
        self.setAccessibleDescription(self.figure.caption)
        self.update()
        self.drawn.emit()
        if self._cursor:
            self.pointed.emit(self._reading())
        self.refresh()

    def _show_failure(self, error: Exception) -> None:
        """In the view itself: a dialog would come back with every frame."""
        caption = f"This view could not be drawn. {messages.explain(error)}"
        self._take((replace(self.figure, caption=caption, absent=True, marks=[], spots=[]), {}, 0))

    def _spot(self) -> Hotspot | None:
        return self.figure.spot_at(self._cursor) if self._cursor else None

    def _reading(self) -> str:
        spot = self._spot()
        return spot.read(*spot.cell_at(self._cursor)) if spot and self._cursor else ""

    def _choice(self) -> dict[str, Any]:
        spot = self._spot()
        if spot and spot.choose and self._cursor:
            return dict(spot.choose(*spot.cell_at(self._cursor)))
        return {}

    def _click(self) -> None:
        if choice := self._choice():
            self.chosen.emit(choice)

    def _point(self, cursor: Point | None, by_keyboard: bool) -> None:
        if by_keyboard or self._by_keyboard:
            self.update()
        self._cursor, self._by_keyboard = cursor, by_keyboard
        self.pointed.emit(reading := self._reading())
        if by_keyboard:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, reading))

    def _jump(self, across: int, down: int, afresh: bool) -> None:
        """To the nearest part in that direction, or to the first one."""
        here = self._spot()
        x, y = (0, 0) if afresh or not self._cursor else here.box.centre if here else self._cursor

        def distance(spot: Hotspot) -> float:
            dx, dy = spot.box.centre[0] - x, spot.box.centre[1] - y
            ahead, aside = dx * across + dy * down, abs(dx * down + dy * across)
            return ahead + 2.5 * aside if ahead > 1 else math.inf

        nearest = min(self.figure.spots, key=distance, default=None)
        if nearest and distance(nearest) < math.inf:
            middle = nearest.cell_box(*nearest.cell_at(nearest.box.centre)).centre
            self._point(middle, by_keyboard=True)

    def _paint_cursor(self, painter: QPainter) -> None:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(theme().colours.accent), 2))
        if (spot := self._spot()) and self._cursor:
            painter.drawRect(painting.rectangle(spot.box.inset(-2)))
            cell = painting.rectangle(spot.cell_box(*spot.cell_at(self._cursor)).inset(-2))
            for ink, width in (("#000000", 3), ("#ffffff", 1)) if spot.cells != (1, 1) else ():
                painter.setPen(QPen(QColor(ink), width))
                painter.drawRect(cell)
        else:
            painter.drawRect(self.rect().adjusted(1, 1, -1, -1))
