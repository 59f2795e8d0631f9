"""Loss and PSNR against step: the run in progress or shown, over the image's earlier ones."""

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.core.records import Frame, Result
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.plot import Plot, series_pen
from ctn_gui.gui.widgets.theme import theme

_EARLIER_RUNS = 4
_MOST_POINTS = 250
_CHART_WIDTH = 270


@dataclass(frozen=True)
class _Kind:
    title: str
    axis: str
    what: str
    lines: tuple[str, ...]


_KINDS = {
    "loss": _Kind("Loss", "Loss (MSE)", "The training and held-out loss", ("loss", "held_out")),
    "psnr": _Kind("PSNR", "PSNR (dB)", "PSNR against the original", ("psnr", "kept")),
    "rank": _Kind("Rank", "Rank", "The rank that the method chooses", ("rank",)),
}


@dataclass(frozen=True)
class _Line:
    record: Frame | Result
    name: str  # one of its curves, or "kept" for the PSNR of the result itself
    series: int
    faint: bool


class _Chart(Plot):
    """Keeps its items between frames: making new ones costs more than drawing them."""

    def __init__(self, y_label: str, log_y: bool) -> None:
        super().__init__("Step", y_label, log_y=log_y)
        self._log = log_y
        self.follow_font()
        self._ranges: object = None
        self._items: dict[_Line, pg.PlotCurveItem | pg.ScatterPlotItem] = {}
        self.marker = pg.InfiniteLine(pen=pg.mkPen("#888888", width=2))
        self.marker.hide()
        self.getViewBox().addItem(self.marker, ignoreBounds=True)
        self.getViewBox().disableAutoRange()

    def follow_font(self) -> None:
        super().follow_font()
        axis, metrics = self.getAxis("left"), self.fontMetrics()
        if axis.logMode:  # an axis that sizes itself does so one repaint late
            axis.setWidth(metrics.horizontalAdvance("0.0005") + metrics.height() + 16)

    def draw(self, lines: list[_Line], placeholder: str, restyle: bool) -> None:
        if restyle:
            self._remove(list(self._items))
        # A live line takes over the item of the frame before it.
        spare = [line for line in self._items if line not in lines]
        for line in lines:
            if line in self._items or not len((points := self._points(line))[0]):
                continue
            pen = series_pen(line.series, line.name == "held_out", line.faint)
            if len(points[0]) == 1:
                item = pg.ScatterPlotItem(*points, size=8, pen=None, brush=pen.color())
            elif old := next((each for each in spare if self._is_curve(each)), None):
                spare.remove(old)
                item = self._items.pop(old)
                item.setData(*points, pen=pen)
            else:
                item = pg.PlotCurveItem(*points, pen=pen, antialias=True, skipFiniteCheck=True)
            if item.scene() is None:
                self.getViewBox().addItem(item, ignoreBounds=True)
            item.setZValue(not line.faint)
            self._items[line] = item
        self._remove(spare)
        self.set_placeholder("" if self._items else placeholder)
        if self._items:
            self._frame(*np.hstack([item.getData() for item in self._items.values()]))

    @property
    def in_use(self) -> bool:
        return bool(self._items)

    def _is_curve(self, line: _Line) -> bool:
        return isinstance(self._items[line], pg.PlotCurveItem)

    def _remove(self, lines: list[_Line]) -> None:
        for line in lines:
            self.getViewBox().removeItem(self._items.pop(line))

    def _points(self, line: _Line) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        x, scores = line.record.curves.step, line.record.scores
        if line.name != "kept":
            y = getattr(line.record.curves, line.name)
        else:
            final = scores.psnr if scores and isinstance(line.record, Result) else np.nan
            x, y = np.array([x.max(initial=0)]), np.array([final])
        kept = np.flatnonzero(np.isfinite(y) & (y > 0 if self._log else True))
        if len(kept) > _MOST_POINTS:
            kept = kept[np.linspace(0, len(kept) - 1, _MOST_POINTS).round().astype(int)]
        return x[kept], np.log10(y[kept]) if self._log else y[kept]

    def _frame(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        """Ranges move in round steps, so that the axes hold still and need no redrawing."""
        grain = 0.1 if self._log else 1.0
        low, high = grain * np.floor(y.min() / grain - 0.2), grain * np.ceil(y.max() / grain + 0.2)
        unit = 10 ** np.floor(np.log10(max(x.max(), 10))) / 2
        ranges = (0, 1.03 * max(5, unit * np.ceil(x.max() / unit))), (low, high)
        if ranges != self._ranges:
            self._ranges = ranges
            self.getViewBox().setRange(xRange=ranges[0], yRange=ranges[1], padding=0.02)


class CurvesPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.charts = {key: _Chart(kind.axis, key == "loss") for key, kind in _KINDS.items()}
        self.choice = ui.Segments("Curve")
        for key, kind in _KINDS.items():
            self.choice.add(key, kind.title, f"{kind.what}, step by step.")
        self.choice.chosen.connect(self._refresh)
        self._legend = ui.LiveLabel(Qt.AlignmentFlag.AlignRight)
        layout = ui.column(ui.row(self.choice, self._legend), spacing=3)
        layout.setContentsMargins(0, 0, 0, 4)
        layout.addLayout(charts := ui.row(spacing=4), 1)
        for chart in self.charts.values():
            charts.addWidget(chart, 1)
        self.setLayout(layout)
        runner = controller.runner
        for signal in (controller.changed, runner.frame, runner.state_changed):
            signal.connect(self._refresh)
        controller.preview_changed.connect(self._mark)
        theme().changed.connect(self._restyle)

    def sizeHint(self) -> QSize:
        return QSize(440, 220)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        self._draw(restyle=False)

    def _restyle(self) -> None:
        self._draw(restyle=True)

    def _draw(self, restyle: bool) -> None:
        if not (self.isVisible() or restyle):
            return
        controller = self._controller
        image, frame, run = controller.image, controller.live, controller.run
        runs = controller.document.runs_of(image) if image else ()
        earlier = [each for each in runs if frame or each is not run][-_EARLIER_RUNS:]
        drawn: list[tuple[Frame | Result, int, bool]]
        drawn = [(each.result, each.number - 1, True) for each in earlier]
        if frame:
            drawn.append((frame, controller.document.next_number - 1 + frame.task, False))
        elif run:
            drawn.append((run.result, run.number - 1, False))
        offered = ["loss"] + ["psnr"] * (image is None or image.experiment)
        offered += ["rank"] * any(_rank_moves(record) for record, _, faint in drawn if not faint)
        visible = self._arrange(offered)
        for key, kind in _KINDS.items():
            self.charts[key].setVisible(key in visible)
            if key in visible or restyle:
                lines = [
                    _Line(record, name, series, faint)
                    for record, series, faint in drawn
                    for name in kind.lines
                ]
                self.charts[key].draw(lines, self._placeholder(key, run is not None), restyle)
        keys = ["── training", "╌╌ held out"] * ("loss" in visible and self.charts["loss"].in_use)
        keys += ["● result"] * ("psnr" in visible and any(each.result.scores for each in runs))
        self._legend.set_text(
            "    ".join(keys + ["thin: earlier runs"] * bool(earlier and keys)) + "  "
        )

    def _arrange(self, offered: list[str]) -> list[str]:
        """The charts to show: all of these if there is room, or else the one chosen."""
        fit = len(offered) == 1 or self.width() >= _CHART_WIDTH * len(offered)
        self.choice.setVisible(not fit)
        for key, button in self.choice.buttons.items():
            button.setVisible(key in offered)
        if self.choice.value not in offered:
            self.choice.set_value("loss")
        return offered if fit else [self.choice.value]

    def _placeholder(self, key: str, has_run: bool) -> str:
        if has_run and not self._controller.runner.running:
            return "This run gave its result in one pass, so it has no curve."
        return f"{_KINDS[key].what} will appear here as a run learns."

    def _mark(self) -> None:
        step = self._controller.preview.step if self._controller.preview else None
        for chart in self.charts.values():
            chart.marker.setVisible(step is not None)
            chart.marker.setPos(step or 0)


def _rank_moves(record: Frame | Result) -> bool:
    ranks = record.curves.rank[np.isfinite(record.curves.rank)]
    return bool(len(ranks) and np.ptp(ranks))
