"""The one chart widget. It draws the same charts that the reports export."""

import html
import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRect, QRectF, QSize, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFontInfo,
    QFontMetrics,
    QIcon,
    QPainter,
    QPainterPath,
    QPen,
    QPixmap,
)
from PySide6.QtWidgets import (
    QApplication,
    QGraphicsItem,
    QLabel,
    QSizePolicy,
    QStackedLayout,
    QWidget,
)

from ctn_gui.core.palette import Ink
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.report.chart_data import Chart, Line, Numbers, stretch_labels

_SYMBOLS = {"o": "●", "s": "■", "d": "◆", "t1": "▲", "t": "▼"}
_MOST_IN_LEGEND = 12
_CHOSEN_BAND_OPACITY = 0.2
_LONG_LABEL = 36  # characters. A longer label may break between its settings.
_MOST_BOLD_TRAVEL = 50  # the way up and down along a line, in heights of the line
_EMPTY = Chart(x_label="", y_label="", lines=())


def ink_colour(ink: Ink) -> QColor:
    """Return an ink's colour in the theme that is in force."""
    return QColor(ink.colour(theme().dark))


def ink_dot(ink: Ink) -> QIcon:
    """Return an icon of a dot in an ink's colour."""
    dot = QPixmap(24, 24)
    dot.fill(Qt.GlobalColor.transparent)
    with QPainter(dot) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink_colour(ink))
        painter.drawEllipse(3, 3, 18, 18)
    icon = QIcon(dot)
    icon.addPixmap(dot, QIcon.Mode.Selected)
    return icon


class _Axis(pg.AxisItem):
    """A plot axis whose log scale has as many round ticks as there is room for."""

    def logTickValues(self, low: float, high: float, size: float, standard: Any) -> Any:
        """Return round ticks for a log axis from 10^`low` to 10^`high`, `size` pixels long."""
        upright = self.orientation == "left"
        room = size / ((1.25 if upright else 3) * QFontMetrics(self.label.font()).height())
        decades = range(math.floor(low), math.ceil(high) + 1)
        for digits in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [d + math.log10(digit) for d in decades for digit in digits]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) <= room:
                break
        if len(ticks) < 3 and high - low < 1:
            values = (10 ** (low + (high - low) * part) for part in (0.15, 0.5, 0.85))
            figures = 2 if high - low > 0.05 else 3
            ticks = [math.log10(float(f"{value:.{figures}g}")) for value in values]
        return [(None, ticks[:: max(1, math.ceil(len(ticks) / max(room, 2)))])]

    def logTickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        """Return the labels of a log axis's ticks, as plain numbers."""
        return [f"{10**value:.5g}".replace("e-0", "e-") for value in values]


class _Curve(QGraphicsItem):
    """A plotted line whose bounds are the whole plot. Finding its own costs more than drawing."""

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__()
        self._path, self._pen, self._bounds = QPainterPath(), QPen(), box.viewRect()
        self._brush = QBrush()
        box.sigRangeChanged.connect(lambda: self._set_bounds(box.viewRect()))

    def set_points(self, x: Numbers, y: Numbers, joins: object, pen: QPen) -> None:
        """Set the line's points and pen. `joins` is pyqtgraph's `connect` argument."""
        self._path, self._pen = pg.arrayToQPath(x, y, joins, finiteCheck=False), pen
        self.update()

    def set_fill(self, colour: QColor) -> None:
        """Fill the line's outline with this colour."""
        self._brush = QBrush(colour)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: Any) -> None:
        painter.setBrush(self._brush)
        painter.setPen(self._pen)
        painter.drawPath(self._path)

    def _set_bounds(self, bounds: QRectF) -> None:
        """Make this rectangle, which is the plot's visible range, the line's bounds."""
        self.prepareGeometryChange()
        self._bounds = bounds


class _Plot(pg.PlotWidget):
    """The axes and lines of a chart.

    Its items are kept between frames, because new ones cost more than drawing.
    """

    def __init__(self, spans: Sequence[float], dot: int) -> None:
        axes = {side: _Axis(side) for side in ("bottom", "left")}
        super().__init__(axisItems=axes, enableMenu=False)
        self._axes, self._spans = axes, spans
        self._chart = _EMPTY
        self._axes_for: object = None
        self._ranges: object = None
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAntialiasing(True)
        item = self.getPlotItem()
        # Pyqtgraph makes this menu although it is off. Without a parent it would outlive the plot.
        item.ctrlMenu.setParent(self, Qt.WindowType.Popup)
        item.setMouseEnabled(False, False)
        item.hideButtons()
        item.disableAutoRange()
        item.showGrid(y=True, alpha=0.15)
        item.layout.setContentsMargins(2, 8, 8, 2)
        for axis in self._axes.values():
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=0, maxTextLevel=0, tickLength=4)
            for part in (axis, axis.label):  # they hold still for many frames
                part.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._box = item.getViewBox()
        self._curves: list[_Curve] = []
        self._bands: list[_Curve] = []
        self._dots = pg.ScatterPlotItem(size=dot, pen=None)
        self._dots.setZValue(2)
        self._bars = _Curve(self._box)
        self._marker = pg.InfiniteLine(pen=pg.mkPen("#888888", width=2))
        for each in (self._bars, self._dots, self._marker):
            self._box.addItem(each, ignoreBounds=True)

    def set_cursor_line(self, x: float | None) -> None:
        """Show a vertical line at this x, or hide it with None."""
        self._marker.setVisible(x is not None)
        self._marker.setPos(x or 0)

    def draw(self, chart: Chart, faint: Collection[Line]) -> None:
        """Update the curves, dots, error bars and axes from a chart."""
        if chart.stretches or self._chart.stretches:
            self.viewport().update()  # the labels are no item of the scene
        self._chart = chart
        self._show_items(self._curves, len(chart.lines))
        dots, points = [], self._draw_bands(faint)
        for curve, line in zip(self._curves, chart.lines, strict=False):
            pen = _pen_for(line, is_faint := line in faint)
            x, y = self._to_plot_coordinates(line.x, line.y)
            known = np.isfinite(y)  # the line breaks at the others
            path = x[known], y[known]
            if _is_dense(path[1]):
                pen.setWidth(1)
            curve.set_points(*path, "all" if known.all() else np.roll(known, -1)[known], pen)
            curve.setZValue(0 if is_faint else 1)
            points += [path, ends := self._to_plot_coordinates(*line.dots)]
            style = {"brush": pen.color(), "symbol": _symbol_for(line)}
            dots += [{"pos": position, **style} for position in zip(*ends, strict=True)]
        self._dots.setVisible(bool(dots))
        if dots:
            self._dots.setData(dots)
        bars = [line.bars for line in chart.lines if len(line.bars[0])]
        self._bars.setVisible(bool(bars))
        if bars:
            across, up = map(np.concatenate, zip(*bars, strict=True))
            if chart.log_y:  # a bar may reach below 0
                up = up.clip(min=min(line.y.min(initial=np.inf) for line in chart.lines) / 2)
            points.append(ends := self._to_plot_coordinates(across, up))
            self._bars.set_points(*ends, "pairs", pg.mkPen(theme().colours.muted, width=2))
        if points:
            self._fit_axes(*(np.concatenate(axis) for axis in zip(*points, strict=True)))

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        """Write each candidate's name upright, where its stretch of the x axis starts."""
        if not self._chart.stretches:
            return
        area, (low, high) = self._box.sceneBoundingRect(), self._box.viewRange()[0]
        font = self.font()
        font.setPointSizeF(0.85 * QFontInfo(font).pointSizeF())
        metrics, scale = QFontMetrics(font), max(1.0, area.width()) / (high - low)
        painter.setFont(font)
        for place, stretch in stretch_labels(self._chart, low, high, metrics.height() / scale):
            left = area.left() + (place - low) * scale
            room = round(area.height()) - 2
            label = metrics.elidedText(stretch.label, Qt.TextElideMode.ElideRight, room)
            painter.save()
            painter.translate(left, area.bottom() - 2)  # a loss starts high, so there is room below
            painter.rotate(-90)
            box = QRectF(0, 0, metrics.horizontalAdvance(label) + 1, metrics.height())
            veil = QColor(theme().colours.panel)
            veil.setAlphaF(0.7)
            painter.fillRect(box.adjusted(0, 2, 0, -2), veil)
            painter.setPen(ink_colour(Ink(stretch.algorithm)))
            painter.drawText(box, Qt.TextFlag.TextDontClip, label)
            painter.restore()

    def _show_items(self, items: list[_Curve], count: int) -> None:
        """Show so many of a list's items and hide the rest. Those that it lacks are made."""
        while len(items) < count:
            items.append(_Curve(self._box))
            self._box.addItem(items[-1], ignoreBounds=True)
        for index, item in enumerate(items):
            item.setVisible(index < count)

    def _draw_bands(self, faint: Collection[Line]) -> list[tuple[Numbers, Numbers]]:
        """Draw the bands behind the lines that stand out, and return their outlines as plotted."""
        chart, outlines = self._chart, []
        banded = [(line, line.band) for line in chart.lines if line.band and line not in faint]
        self._show_items(self._bands, len(banded))
        for item, (line, (lower, upper)) in zip(self._bands, banded, strict=False):
            x, y = np.append(line.x, line.x[::-1]), np.append(lower, upper[::-1])
            outlines.append(outline := self._to_plot_coordinates(x, y))
            colour = ink_colour(line.ink)
            colour.setAlphaF(_CHOSEN_BAND_OPACITY if faint else chart.band_opacity)
            item.set_fill(colour)
            item.set_points(*outline, "all", QPen(Qt.PenStyle.NoPen))
            item.setZValue(-1)
        return outlines

    def _to_plot_coordinates(self, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        """Return x and y as they are plotted, which is log10 on a logarithmic axis."""
        return np.log10(x) if self._chart.log_x else x, np.log10(y) if self._chart.log_y else y

    def _fit_axes(self, x: Numbers, y: Numbers) -> None:
        """Set the axes' ranges to hold these points, and update their labels and colours."""
        chart, colours = self._chart, theme().colours
        ticks = [(math.log10(at) if chart.log_x else at, text) for at, text in chart.ticks.items()]
        across = _axis_range(np.concatenate([x, self._spans, [at for at, _ in ticks]]), bool(ticks))
        if (ranges := (across, _axis_range(y))) != self._ranges:
            self._ranges = ranges
            self._box.setRange(xRange=across, yRange=ranges[1], padding=0.05)
        sides = {"bottom": (chart.x_label, chart.log_x), "left": (chart.y_label, chart.log_y)}
        if (wanted := (sides, ticks, colours, self.font())) == self._axes_for:
            return
        self._axes_for = wanted
        self.setBackground(colours.panel)
        for side, (name, log) in sides.items():
            axis = self._axes[side]
            axis.label.setFont(self.font())  # the items of a scene do not take their view's font
            axis.setTickFont(self.font())
            axis.setPen(colours.disabled)
            axis.setTextPen(colours.muted)
            axis.setLabel(html.escape(name), color=colours.muted)
            axis.setLogMode(log)
        metrics = self.fontMetrics()  # an axis that sizes itself does so one repaint late
        width = metrics.horizontalAdvance("0.00015") + metrics.height() + 12
        self._axes["left"].setWidth(width if chart.log_y else None)
        self._axes["bottom"].setTicks([ticks] if ticks else None)


class _PlotArea(QWidget):
    """The place of a plot, which asks for a plot's room even while it has none."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(120, 90)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(600, 480)


class ChartView(QWidget):
    """A widget that plots a `Chart` above its legend, or shows a placeholder."""

    def __init__(
        self, placeholder: str, legend: bool = True, spans: Sequence[float] = (), dot: int = 8
    ) -> None:
        """Make an empty chart. Its x axis will always include the values in `spans`."""
        super().__init__()
        self.shown = _EMPTY
        self.placeholder = ui.label(placeholder, "placeholder", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._has_legend, self._spans, self._dot = legend, spans, dot
        self._faint: Collection[Line] = ()
        self._cursor_x: float | None = None
        # A plot is slow to make and most charts stay empty, so it is made for the first line.
        self._plot: _Plot | None = None
        self._plot_area = _PlotArea()
        self._legend = QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self._legend.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._note = ui.label(role="muted", wrap=True)
        self._note.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._stack = QStackedLayout()
        self.setLayout(ui.column((self._stack, 1), self._legend, self._note, margin=2, spacing=2))
        self._stack.addWidget(self.placeholder)
        self._stack.addWidget(self._plot_area)
        theme().changed.connect(self._redraw)
        self._redraw()

    def draw(self, chart: Chart, faint: Collection[Line] = ()) -> None:
        """Show a chart, with the lines in `faint` drawn thin and pale."""
        self.shown, self._faint = chart, faint
        self._redraw()

    def set_cursor_line(self, x: float | None) -> None:
        """Show a vertical line at this x, or hide it with None."""
        self._cursor_x = x
        if self._plot is not None:
            self._plot.set_cursor_line(x)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._redraw()

    def _redraw(self) -> None:
        """Update the plot and the legend from the shown chart."""
        chart = self.shown
        if chart.lines and self._plot is None:
            self._plot = _Plot(self._spans, self._dot)
            self._plot.set_cursor_line(self._cursor_x)
            self._plot_area.setLayout(ui.column(self._plot))
        self._stack.setCurrentIndex(1 if chart.lines else 0)
        self.setAccessibleName(f"{chart.y_label} against {chart.x_label}")
        if self._plot is not None:
            self._plot.draw(chart, self._faint)
        self._legend.setVisible(self._has_legend and 1 < len(chart.lines) <= _MOST_IN_LEGEND)
        self._note.setText(chart.note)
        self._note.setVisible(bool(chart.note and chart.lines))
        if self._has_legend:
            self._legend.setText(" &nbsp; ".join(map(_legend_entry, chart.lines)))


def _pen_for(line: Line, faint: bool) -> QPen:
    """Return the pen for a line: its colour and dashes, and thin and pale if `faint`."""
    colour = ink_colour(line.ink)
    colour.setAlphaF(0.55 if faint else 1)
    # A cosmetic pen is measured in the screen's own pixels.
    width = QApplication.primaryScreen().devicePixelRatio() * (1 if faint else 2)
    pen = QPen(colour, width)
    pen.setCosmetic(True)
    if dashes := line.dashes:
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        pen.setDashPattern([length * (2 if faint else 1) for length in dashes])
    return pen


def _is_dense(y: Numbers) -> bool:
    """Return whether a line zigzags so much that a wide pen would be slow, and make a blot."""
    return len(y) > 1 and bool(np.abs(np.diff(y)).sum() > _MOST_BOLD_TRAVEL * np.ptp(y))


def _symbol_for(line: Line) -> str:
    """Return pyqtgraph's name for the shape of a line's dots."""
    return list(_SYMBOLS)[line.ink.variant % len(_SYMBOLS)]


def _legend_entry(line: Line) -> str:
    """Return a line's entry in the legend as HTML: a coloured mark and the label."""
    mark, colour = "•••" if line.level else _SYMBOLS[_symbol_for(line)], ink_colour(line.ink)
    spaces = "(?<!,) " if len(line.label) > _LONG_LABEL else " "
    label = re.sub(spaces, "&nbsp;", html.escape(line.label)).replace("-", "\u2011")
    return f'<span style="color: {colour.name()}">{mark}</span>&nbsp;{label}'


def _axis_range(values: Numbers, exact: bool = False) -> tuple[float, float]:
    """Return a range around the values, in round steps unless `exact`.

    Round steps keep the axes still while a curve grows.
    """
    low, high = float(values.min()), float(values.max())
    if low == high:
        return low - (margin := 0.1 * abs(low) or 1), high + margin
    grain = 10 ** math.floor(math.log10((high - low) / 3)) / 2
    return (low, high) if exact else (low // grain * grain, math.ceil(high / grain) * grain)
