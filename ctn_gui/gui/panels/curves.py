"""Loss and PSNR against step: the run in progress or shown, over the image's earlier ones."""

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.core.records import Curves
from ctn_gui.gui import widgets
from ctn_gui.gui.controller import Controller
from ctn_gui.gui.plot import Plot, series_pen
from ctn_gui.gui.theme import theme

_EARLIER_RUNS = 4
_MOST_POINTS = 250
_ROOM_FOR_BOTH = 560


@dataclass(frozen=True)
class _Line:
    curves: Curves
    name: str  # which of them
    series: int
    faint: bool


class _Chart(Plot):
    """Keeps its items between frames: making new ones costs more than drawing them."""

    def __init__(self, y_label: str, log_y: bool) -> None:
        super().__init__("Step", y_label, log_y=log_y)
        self._log = log_y
        self._items: list[pg.PlotCurveItem] = []
        self._lines: list[_Line] = []
        self._dots = pg.ScatterPlotItem(size=7, pen=None)  # for curves of one point
        self.marker = pg.InfiniteLine(pen=pg.mkPen("#888888", width=2))
        self.marker.hide()
        self.getViewBox().addItem(self._dots)
        self.getViewBox().addItem(self.marker, ignoreBounds=True)
        self.getViewBox().disableAutoRange()

    def draw(self, lines: list[_Line], placeholder: str, restyle: bool) -> None:
        if lines == self._lines and lines and not restyle:
            return
        self._lines = lines
        shown = [(line, points) for line in lines if len((points := self._points(line))[0])]
        while len(self._items) < len(shown):
            self._items.append(pg.PlotCurveItem(antialias=True, skipFiniteCheck=True))
            self.getViewBox().addItem(self._items[-1])
        dots = []
        for item, (line, (x, y)) in zip(self._items, shown, strict=False):
            pen = series_pen(line.series, line.name == "held_out", line.faint)
            item.setData(x, y, pen=pen)
            dots += [{"pos": (x[0], y[0]), "brush": pen.color()}] * (len(x) == 1)
        for index, item in enumerate(self._items):
            item.setVisible(index < len(shown))
        if dots or len(self._dots.data):
            self._dots.setData(dots)
        self.set_placeholder("" if shown else placeholder)
        if shown:
            self._frame(
                *(np.concatenate(axis) for axis in zip(*(each for _, each in shown), strict=True))
            )

    def _points(self, line: _Line) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        x, y = line.curves.step, getattr(line.curves, line.name)
        kept = np.flatnonzero(np.isfinite(y) & (y > 0 if self._log else True))
        if len(kept) > _MOST_POINTS:
            kept = kept[np.linspace(0, len(kept) - 1, _MOST_POINTS).round().astype(int)]
        return x[kept], np.log10(y[kept]) if self._log else y[kept]

    def _frame(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        """Ranges move in round steps, so that the axes hold still and need no redrawing."""
        grain = 0.1 if self._log else 1.0
        low, high = grain * np.floor(y.min() / grain - 0.2), grain * np.ceil(y.max() / grain + 0.2)
        unit = 10 ** np.floor(np.log10(max(x.max(), 10))) / 2
        self.getViewBox().setRange(
            xRange=(0, 1.03 * max(5, unit * np.ceil(x.max() / unit))),
            yRange=(low, high),
            padding=0.02,
        )


class CurvesPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.charts = {
            "loss": _Chart("Mean squared error", True),
            "psnr": _Chart("PSNR (dB)", False),
        }
        self.choice = widgets.Segments("Curve")
        self.choice.add("loss", "Loss", "The error on training pixels, and on held-out ones.")
        self.choice.add("psnr", "PSNR", "How near the result is to the original.")
        self.choice.chosen.connect(self._refresh)
        self._legend = widgets.LiveLabel(Qt.AlignmentFlag.AlignRight)
        layout = widgets.column(widgets.row(self.choice, self._legend), spacing=3)
        layout.setContentsMargins(0, 0, 0, 4)
        layout.addLayout(widgets.row(*self.charts.values(), spacing=4), 1)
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
        drawn = [(each.result.curves, each.number - 1, True) for each in earlier]
        if frame:
            drawn.append((frame.curves, controller.next_number - 1 + frame.task, False))
        elif run:
            drawn.append((run.result.curves, run.number - 1, False))
        has_truth = image is None or image.experiment
        both = has_truth and self.width() >= _ROOM_FOR_BOTH
        self.choice.setVisible(has_truth and not both)
        visible = set(self.charts) if both else {self.choice.value if has_truth else "loss"}
        for key, names in (("loss", ("loss", "held_out")), ("psnr", ("psnr",))):
            self.charts[key].setVisible(key in visible)
            if key in visible or restyle:
                lines = [
                    _Line(curves, name, series, faint)
                    for curves, series, faint in drawn
                    for name in names
                ]
                self.charts[key].draw(lines, self._placeholder(key, bool(drawn)), restyle)
        keys = ["── training", "╌╌ held out"] * ("loss" in visible and bool(drawn))
        self._legend.set_text("    ".join(keys + ["thin: earlier runs"] * bool(earlier)) + "  ")

    def _placeholder(self, key: str, has_run: bool) -> str:
        if has_run and not self._controller.runner.running:
            return "This run gave its result in one pass, so it has no curve."
        if key == "loss":
            return "The training and held-out loss appear here as a run learns."
        return "PSNR against the original appears here as a run learns."

    def _mark(self) -> None:
        step = self._controller.preview.step if self._controller.preview else None
        for chart in self.charts.values():
            chart.marker.setVisible(step is not None)
            chart.marker.setPos(step or 0)
