"""A plot that follows the theme."""

import math
from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QFontMetrics, QIcon, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QApplication, QWidget

from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme


def series_pen(index: int, dashed: bool = False, faint: bool = False) -> QPen:
    """The pen of the `index`th series in the present theme."""
    series = theme().colours.series
    colour = QColor(series[index % len(series)])
    colour.setAlphaF(0.55 if faint else 1)
    # A cosmetic pen is measured in the screen's own pixels.
    scale = QApplication.primaryScreen().devicePixelRatio()
    pen = pg.mkPen(colour, width=scale * (1 if faint else 2))
    if dashed:
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        pen.setDashPattern([4, 4] if faint else [2.5, 2])
    return pen


def series_dot(series: int) -> QIcon:
    """The colour of a run's curves."""
    dot = QPixmap(24, 24)
    dot.fill(Qt.GlobalColor.transparent)
    with QPainter(dot) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(series_pen(series).color())
        painter.drawEllipse(3, 3, 18, 18)
    icon = QIcon(dot)
    icon.addPixmap(dot, QIcon.Mode.Selected)
    return icon


class _Axis(pg.AxisItem):
    """On a log scale, labels 1, 2 and 5 of each decade, or only the decades if there are many."""

    def logTickValues(self, low: float, high: float, size: float, standard: Any) -> Any:
        room = size / (1.25 * QFontMetrics(self.label.font()).height())
        decades = range(math.floor(low), math.ceil(high) + 1)
        for digits in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [d + math.log10(digit) for d in decades for digit in digits]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) <= room:
                break
        if len(ticks) < 3 and high - low < 1:
            values = (10 ** (low + (high - low) * part) for part in (0.15, 0.5, 0.85))
            ticks = [
                math.log10(float(f"{value:.{2 if high - low > 0.05 else 3}g}")) for value in values
            ]
        return [(None, ticks[:: max(1, math.ceil(len(ticks) / max(room, 2)))])]

    def logTickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        return [f"{10**value:.3g}".replace("e-0", "e-") for value in values]


class Plot(pg.PlotWidget):
    """Labelled axes and a quiet grid. While `placeholder` is set, it is shown instead."""

    def __init__(
        self, x_label: str, y_label: str, log_y: bool = False, parent: QWidget | None = None
    ) -> None:
        super().__init__(parent, axisItems={side: _Axis(side) for side in ("left", "bottom")})
        self._labels = {"bottom": x_label, "left": y_label}
        self._placeholder = ""
        self.setAccessibleName(f"{y_label} against {x_label}")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(120, 90)
        self.setAntialiasing(True)
        item = self.getPlotItem()
        item.setLogMode(y=log_y)
        item.setMenuEnabled(False)
        item.setMouseEnabled(False, False)
        item.hideButtons()
        item.showGrid(y=True, alpha=0.15)
        item.layout.setContentsMargins(2, 8, 8, 2)
        for side in self._labels:
            item.getAxis(side).enableAutoSIPrefix(False)
            item.getAxis(side).setStyle(maxTickLevel=0, maxTextLevel=0, tickLength=4)
        self._restyle()
        theme().changed.connect(self._restyle)

    def set_labels(self, x_label: str, y_label: str) -> None:
        """The labels are HTML, so they must not hold a user's text."""
        if (labels := {"bottom": x_label, "left": y_label}) != self._labels:
            self._labels = labels
            self._restyle()

    def set_placeholder(self, text: str) -> None:
        if text != self._placeholder:
            self._placeholder = text
            self.viewport().update()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and "_labels" in vars(self):
            self.follow_font()

    def follow_font(self) -> None:
        """The items of a scene do not take their view's font by themselves."""
        for side in self._labels:
            axis = self.getPlotItem().getAxis(side)
            axis.label.setFont(self.font())
            axis.setTickFont(self.font())
        self._restyle()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._placeholder:
            super().paintEvent(event)
            return
        area = self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(area, QColor(theme().colours.panel))
            ui.paint_placeholder(painter, area.toRectF(), self._placeholder)

    def _restyle(self) -> None:
        colours = theme().colours
        self.setBackground(colours.panel)
        for side, text in self._labels.items():
            axis = self.getPlotItem().getAxis(side)
            axis.setPen(colours.disabled)
            axis.setTextPen(colours.muted)
            axis.setLabel(text, color=colours.muted)
