"""Draws the same charts that the reports export."""

import html
import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QPen
from PySide6.QtWidgets import QLabel, QWidget

from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.plot import Plot, series_pen
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.report.charts import Chart, Line, Numbers

_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DashDotLine)
_SYMBOLS = {"o": "●", "s": "■", "d": "◆"}
_MOST_IN_LEGEND = 12


class ChartView(QWidget):
    """A plot over its legend. Items are kept between frames: new ones cost more than drawing."""

    def __init__(self, placeholder: str) -> None:
        super().__init__()
        self.shown = Chart(x_label="", y_label="", lines=())
        self.plot = Plot("", "")
        self.placeholder = placeholder
        self._chosen: str | None = None
        self._scales: object = None
        self._curves: list[pg.PlotCurveItem] = []
        self._dots = pg.ScatterPlotItem(size=8, pen=None)
        self._dots.setZValue(1)
        self.plot.getViewBox().addItem(self._dots)
        self.plot.getViewBox().disableAutoRange()
        self._legend = QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self._legend.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        layout = ui.column(spacing=2)
        layout.addWidget(self.plot, 1)
        layout.addWidget(self._legend)
        self.setLayout(layout)
        theme().changed.connect(self._redraw)
        self._redraw()

    def draw(self, chart: Chart, chosen: str | None = None) -> None:
        """The line with the label `chosen`, if there is one, stands out from the others."""
        self.shown = chart
        self._chosen = chosen if any(line.label == chosen for line in chart.lines) else None
        self._redraw()

    def _redraw(self) -> None:
        chart, plot = self.shown, self.plot
        plot.set_placeholder("" if chart.lines else self.placeholder)
        plot.set_labels(chart.x_label, chart.y_label)
        plot.setAccessibleName(
            f"{chart.y_label} against {chart.x_label}" if chart.lines else self.placeholder
        )
        while len(self._curves) < len(chart.lines):
            self._curves.append(pg.PlotCurveItem(antialias=True, skipFiniteCheck=True))
            plot.getViewBox().addItem(self._curves[-1])
        dots, points = [], []
        for index, curve in enumerate(self._curves):
            curve.setVisible(index < len(chart.lines))
        for curve, line in zip(self._curves, chart.lines, strict=False):
            pen = self._pen(line)
            curve.setData(*(path := self._scaled(line.x, line.y)), pen=pen)
            points += [path, ends := self._scaled(*line.dots)]
            style = {"brush": pen.color(), "symbol": _symbol(line)}
            dots += [{"pos": position, **style} for position in zip(*ends, strict=True)]
        self._dots.setData(dots)
        if points:
            self._frame(*(np.concatenate(axis) for axis in zip(*points, strict=True)))
        self._legend.setVisible(1 < len(chart.lines) <= _MOST_IN_LEGEND)
        self._legend.setText(" &nbsp; ".join(map(_key, chart.lines)))

    def _scaled(self, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        chart = self.shown
        return np.log10(x) if chart.log_x else x, np.log10(y) if chart.log_y else y

    def _pen(self, line: Line) -> QPen:
        pen = series_pen(line.series, faint=self._chosen not in (None, line.label))
        pen.setStyle(Qt.PenStyle.DotLine if line.level else _DASHES[_turn(line)])
        return pen

    def _frame(self, x: Numbers, y: Numbers) -> None:
        chart, item = self.shown, self.plot.getPlotItem()
        ticks = chart.ticks or (_decades(x.min(), x.max()) if chart.log_x else {})
        places = [math.log10(place) if chart.log_x else place for place in ticks]
        if (scales := (chart.log_y, places, ticks)) != self._scales:
            self._scales = scales
            item.getAxis("left").setLogMode(chart.log_y)
            labelled = list(zip(places, map(str, ticks.values()), strict=True))
            item.getAxis("bottom").setTicks([labelled] if ticks else None)
        across = _rounded(np.append(x, places if chart.ticks else []), exact=bool(ticks))
        item.getViewBox().setRange(xRange=across, yRange=_rounded(y), padding=0.05)


def _turn(line: Line) -> int:
    """How often the colours have been used up before this line's."""
    return line.series // len(theme().colours.series) % len(_DASHES)


def _symbol(line: Line) -> str:
    return list(_SYMBOLS)[_turn(line)]


def _key(line: Line) -> str:
    mark = "┈" if line.level else _SYMBOLS[_symbol(line)]
    label = html.escape(line.label).replace(" ", "&nbsp;").replace("-", "\u2011")
    return (
        f'<span style="color: {series_pen(line.series).color().name()}">{mark}</span>&nbsp;{label}'
    )


def _decades(low: float, high: float) -> dict[float, str]:
    digits = (1,) if high - low > 2.5 else (1, 3) if high - low > 1.2 else (1, 2, 5)
    powers = range(math.floor(low), math.ceil(high) + 1)
    return {(tick := digit * 10.0**power): f"{tick:g}" for power in powers for digit in digits}


def _rounded(values: Numbers, exact: bool = False) -> tuple[float, float]:
    """A range in round steps, so that the axes hold still while a curve grows."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return low - (margin := 0.1 * abs(low) or 1), high + margin
    grain = 10 ** math.floor(math.log10((high - low) / 3)) / 2
    return (low, high) if exact else (low // grain * grain, math.ceil(high / grain) * grain)
