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
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Figure, Hotspot, Point, Raster
from ctn_gui.inspection.views import chooser

_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_LONGEST_REST = 2.0
_LARGEST_TEXT = 1.35


class FigureView(QWidget):
    """A widget that shows an inspection figure, and reads out the values under the cursor.

    Arrow keys go from part to part, Shift+arrows from value to value, and Enter clicks.
    """

    drawn = Signal()  # there is a new `figure`
    seen_changed = Signal()  # `is_seen` may have changed
    pointed = Signal(str)  # what is under the pointer or the keyboard's cursor
    chosen = Signal(object)  # changes to the choices, from a click

    def __init__(self, inspector: Inspector, choices: Callable[[], Choices], share: float) -> None:
        """Make a view whose building and painting may take this `share` of a run's time."""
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
    def is_up_to_date(self) -> bool:
        """Return whether `figure` is of the present snapshot, choices and size."""
        return not self._builder.busy and self._built == self._figure_inputs()

    @property
    def is_seen(self) -> bool:
        """Return whether the view is on the screen, and not behind another dock's tab."""
        return self._shown and self._uncovered

    def set_uncovered(self, uncovered: bool) -> None:
        """Note whether the view's dock is in front. Behind a tab, it gets no hide event."""
        self._uncovered = uncovered
        self._set_shown(self._shown)

    def refresh(self) -> None:
        """Build the figure again in the background, if it is visible and out of date."""
        if not self.is_seen or self._builder.busy:
            return
        if (wanted := self._figure_inputs()) == self._built:
            return
        if self._rest.isActive() and self._run_is_at_full_speed() and wanted[1:] == self._built[1:]:
            return
        self._built = wanted

        def build() -> tuple[Figure, dict[Raster, QImage], float]:
            """Return the figure, its images, and the seconds that they took."""
            began = time.thread_time()
            figure = views.draw(*wanted)
            return figure, painting.images_of(figure), time.thread_time() - began

        self._builder.submit("Drawing the view", build, self._on_figure_built, self._show_failure)

    def showEvent(self, event: QEvent) -> None:
        self._set_shown(True)

    def hideEvent(self, event: QEvent) -> None:
        self._set_shown(False)
        if self._cursor:  # its readout would stay in the status bar under another page
            self._move_cursor(None, by_keyboard=False)

    def resizeEvent(self, event: QEvent) -> None:
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self.refresh()

    def paintEvent(self, event: QEvent) -> None:
        """Draw the figure, or its caption if it is absent, and the keyboard's cursor."""
        began, colours = time.thread_time(), theme().colours
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.panel))
            if self.figure.absent:
                painter.setPen(QColor(colours.muted))
                margin = max(12, (self.width() - 36 * round(self.figure.em)) // 2)
                if self.figure.marks:  # the picture that chooses a part
                    margin = max(margin, round(chooser.SHARE * self.width()))
                flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
                room = self.rect().marginsRemoved(QMargins(margin, 0, margin, 0))
                painter.drawText(room, flags, self.figure.caption)
            painting.paint(painter, self.figure, self._images, self.font())
            if self.hasFocus() and self._by_keyboard:
                self._paint_cursor(painter)
        self._paint_seconds = time.thread_time() - began

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Read out the value under the mouse, and choose what follows the pointer or a drag."""
        before = self._choice_at_cursor()
        self._move_cursor((event.position().x(), event.position().y()), by_keyboard=False)
        spot = self._spot_at_cursor()
        clickable = spot and spot.choose
        self.setCursor(
            Qt.CursorShape.PointingHandCursor if clickable else Qt.CursorShape.ArrowCursor
        )
        if spot and spot.follows_pointer and self._choice_at_cursor() != before:
            self._click()
        # Dragging over a picture moves the chosen pixel.
        moves_pixel = set(self._choice_at_cursor()) - {"part"} == {"pixel"}
        if (
            event.buttons() & Qt.MouseButton.LeftButton
            and moves_pixel
            and spot
            and spot.follows_drag
        ):
            self.chosen.emit(self._choice_at_cursor())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Emit the choice of the figure's part under a left click."""
        if event.button() == Qt.MouseButton.LeftButton:
            self._move_cursor((event.position().x(), event.position().y()), by_keyboard=False)
            self._click()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore a double click, whose second press would undo the first one's enlarging."""

    def leaveEvent(self, event: QEvent) -> None:
        """Hide the cursor when the mouse leaves, unless the keyboard placed it."""
        if not self._by_keyboard:
            self._move_cursor(None, by_keyboard=False)

    def focusInEvent(self, event: Any) -> None:
        """Put the keyboard's cursor on the first part, when the focus comes by Tab."""
        if event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason):
            self._jump_to_spot(1, 0, afresh=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Move the cursor with arrow keys, click with Enter, or shrink a tile with Escape."""
        key, spot = Qt.Key(event.key()), self._spot_at_cursor()
        if key in _ARROWS and spot and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            assert self._cursor is not None
            (row, column), (across, down) = spot.cell_at(self._cursor), _ARROWS[key]
            cell = spot.cell_at(spot.cell_box(row + down, column + across).centre)
            self._move_cursor(spot.cell_box(*cell).centre, by_keyboard=True)
        elif key in _ARROWS:
            self._jump_to_spot(*_ARROWS[key], afresh=self._cursor is None)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._click()
        elif key == Qt.Key.Key_Escape and self._inspector.choices.enlarged:
            self._inspector.choose(enlarged=False)
        else:
            super().keyPressEvent(event)

    def _figure_inputs(self) -> tuple[Any, ...]:
        """Return what the figure is built from: snapshot, choices, width, height and text sizes."""
        width, height, em = self.width(), self.height(), self.fontInfo().pixelSize()
        # In a large figure, labels of the ordinary size would be lost.
        growth = min(width / (80 * em), height / (42 * em), _LARGEST_TEXT)
        return (
            self._inspector.paired_snapshot,
            self._choices(),
            width,
            height,
            round(em * max(1, growth)),
            ui.least_text_size(self),
        )

    def _run_is_at_full_speed(self) -> bool:
        """Return whether a run is in progress that is neither paused nor in slow motion."""
        runner = self._inspector.controller.runner
        return runner.running and not (runner.paused or self._inspector.slow_motion)

    def _set_shown(self, shown: bool) -> None:
        """Note whether the widget is shown, tell the recorder, and refresh the figure."""
        self._shown = shown
        self._inspector.recorder.set_watching(self, self.is_seen)
        self.seen_changed.emit()
        self.refresh()

    def _on_figure_built(self, built: tuple[Figure, dict[Raster, QImage], float]) -> None:
        """Show a newly built figure, and set the pause before the next from the time it took."""
        self.figure, self._images, seconds = built
        rest = min(_LONGEST_REST, (seconds + self._paint_seconds) / self._share)
        self._rest.start(round(1000 * rest))
        self.setAccessibleName(self.figure.title or "Figure")
        self.setAccessibleDescription(self.figure.caption)
        self.update()
        self.drawn.emit()
        if self._cursor:
            self.pointed.emit(self._readout_at_cursor())
        self.refresh()

    def _show_failure(self, error: Exception) -> None:
        """Show a drawing error in the view itself. A dialog would come back with every frame."""
        caption = f"This view could not be drawn. {messages.explain(error)}"
        self._on_figure_built(
            (
                replace(self.figure, caption=caption, absent=True, part=None, marks=[], spots=[]),
                {},
                0,
            )
        )

    def _spot_at_cursor(self) -> Hotspot | None:
        """Return the figure's interactive part that is under the cursor, or None."""
        return self.figure.spot_at(self._cursor) if self._cursor else None

    def _readout_at_cursor(self) -> str:
        """Return the text that describes the value under the cursor, or ""."""
        spot = self._spot_at_cursor()
        return spot.read(*spot.cell_at(self._cursor)) if spot and self._cursor else ""

    def _choice_at_cursor(self) -> dict[str, Any]:
        """Return the changes to the choices that a click at the cursor would make."""
        spot = self._spot_at_cursor()
        if spot and spot.choose and self._cursor:
            return dict(spot.choose(*spot.cell_at(self._cursor)))
        return {}

    def _click(self) -> None:
        """Emit `chosen` with the choice under the cursor, if there is one."""
        if choice := self._choice_at_cursor():
            self.chosen.emit(choice)

    def _move_cursor(self, cursor: Point | None, by_keyboard: bool) -> None:
        """Put the cursor at a point, or nowhere, and announce the value under it."""
        if by_keyboard or self._by_keyboard:
            self.update()
        self._cursor, self._by_keyboard = cursor, by_keyboard
        self.pointed.emit(reading := self._readout_at_cursor())
        if by_keyboard:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, reading))

    def _jump_to_spot(self, across: int, down: int, afresh: bool) -> None:
        """Move the cursor to the nearest part in a direction, from the corner if `afresh`."""
        here = self._spot_at_cursor()
        x, y = (0, 0) if afresh or not self._cursor else here.box.centre if here else self._cursor

        def distance(spot: Hotspot) -> float:
            """Return how far a part is in the wanted direction, or infinity if it lies behind."""
            dx, dy = spot.box.centre[0] - x, spot.box.centre[1] - y
            ahead, aside = dx * across + dy * down, abs(dx * down + dy * across)
            return ahead + 2.5 * aside if ahead > 1 else math.inf

        nearest = min(self.figure.spots, key=distance, default=None)
        if nearest and distance(nearest) < math.inf:
            middle = nearest.cell_box(*nearest.cell_at(nearest.box.centre)).centre
            self._move_cursor(middle, by_keyboard=True)

    def _paint_cursor(self, painter: QPainter) -> None:
        """Outline the part and the cell under the keyboard's cursor, or else the whole view."""
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(theme().colours.accent), 2))
        if (spot := self._spot_at_cursor()) and self._cursor:
            painter.drawRect(painting.rectangle(spot.box.inset(-2)))
            cell = painting.rectangle(spot.cell_box(*spot.cell_at(self._cursor)).inset(-2))
            for ink, width in (("#000000", 3), ("#ffffff", 1)) if spot.cells != (1, 1) else ():
                painter.setPen(QPen(QColor(ink), width))
                painter.drawRect(cell)
        else:
            painter.drawRect(self.rect().adjusted(1, 1, -1, -1))
