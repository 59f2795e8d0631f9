"""Loss and PSNR against step: the run in progress or shown, over the image's earlier ones."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.core.data.data import COLUMNS, ROWS
from ctn_gui.core.palette import Ink
from ctn_gui.core.records import Curves, Frame, Result
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.gui.widgets.controls import LiveLabel, Segments
from ctn_gui.report.chart_data import Chart, Line, method_inks, slice_line

_EARLIER_RUNS = 4
_MOST_POINTS = 250
_MOST_STRETCHES = 60  # a stack of many blocks has more than would be seen, or quickly drawn
_CHART_WIDTH = 270


class _Quantity(NamedTuple):
    """The texts for one kind of curve: its button, its axis and its description."""

    title: str
    axis: str
    what: str


_QUANTITIES = {
    "loss": _Quantity("Loss", "Loss (MSE)", "The training and held-out loss"),
    "psnr": _Quantity("PSNR", "PSNR (dB)", "PSNR against the original"),
    "slices": _Quantity("Slices", "PSNR (dB)", "The PSNR of each slice"),
    "rank": _Quantity("Rank", "Rank", "The rank that the method chooses"),
}


class CurvesPanel(QWidget):
    """The dock that plots the shown run's loss, PSNR and rank over those of earlier runs."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.charts = {
            key: ChartView("", legend=False, spans=(0, 5), dot=4 if key == "slices" else 8)
            for key in _QUANTITIES
        }
        entries = {
            key: (q.title, f"{q.what}." if key == "slices" else f"{q.what}, step by step.")
            for key, q in _QUANTITIES.items()
        }
        self.choice = Segments("Curve", entries)
        self._legend = LiveLabel(Qt.AlignmentFlag.AlignRight)
        charts = ui.row(*((chart, 1) for chart in self.charts.values()), spacing=4)
        top = ui.row(self.choice, self._legend)
        self.setLayout(ui.column(top, (charts, 1), margin=(0, 0, 0, 4), spacing=3))
        self.charts["slices"].hide()  # or it would widen the panel before that is first shown
        runner = controller.runner
        for signal in (self.choice.chosen, controller.changed, runner.frame, runner.state_changed):
            signal.connect(self._refresh)
        controller.preview_changed.connect(self._update_cursor_lines)
        controller.slices.changed.connect(self._update_cursor_lines)

    def sizeHint(self) -> QSize:
        return QSize(440, 220)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        """Draw the charts that apply to the shown image and run, if the panel is visible."""
        if not self.isVisible():
            return
        controller = self._controller
        image, frame, run = controller.image, controller.live_frame, controller.run
        runs = controller.document.runs_of(image) if image else ()
        earlier = [each for each in runs if frame or each is not run][-_EARLIER_RUNS:]
        record = frame or (run.result if run else None)
        methods = [each.result.method for each in runs]
        if frame and (request := controller.runner.request):
            methods.append(request.method)
        inks = method_inks(methods)
        ink_of = dict(zip((each.id for each in runs), inks, strict=False))
        ink = inks[-1] if frame else ink_of.get(run.id if run else "", Ink(0))
        offered = ["loss"]
        if image is None or image.experiment:
            offered.append("psnr")
        if image and image.experiment and image.picture.is_stack:
            offered.append("slices")
        if record and _rank_changes(record):
            offered.append("rank")
        visible = self._choose_charts(offered)
        for key, view in self.charts.items():
            view.setVisible(key in visible)
            if key in visible:
                faint = [
                    line for each in earlier for line in _lines(each.result, ink_of[each.id], key)
                ]
                lines = [*faint, *(_shown_lines(record, ink, key) if record else ())]
                text = f"{_QUANTITIES[key].what} will appear here, if the method takes steps."
                if run and not controller.runner.running:
                    text = "This run took no training steps, so it has no curve."
                view.placeholder.setText(text)
                axis, log = _QUANTITIES[key].axis, key == "loss"
                across = "Slice" if key == "slices" else "Step"
                stretches = record.curves.stretches if record and log else ()
                view.draw(
                    Chart(
                        x_label=across, y_label=axis, lines=lines, log_y=log, stretches=stretches
                    ),
                    faint,
                )
        self._update_cursor_lines()
        keys = []
        if "loss" in visible and self.charts["loss"].shown.lines:
            keys += ["── training", "╌╌ held out"]
        if "psnr" in visible and any(each.result.scores for each in runs):
            keys.append("● result")
        if earlier and keys:
            keys.append("thin: earlier runs")
        self._legend.set_text("    ".join(keys) + "  ")

    def _choose_charts(self, offered: list[str]) -> list[str]:
        """Return the charts to show: all `offered` if they fit, or else the one that is chosen."""
        fit = len(offered) == 1 or self.width() >= _CHART_WIDTH * len(offered)
        self.choice.setVisible(not fit)
        for key, button in self.choice.buttons.items():
            button.setVisible(key in offered)
        if self.choice.value not in offered:
            self.choice.set_value("loss")
        return offered if fit else [self.choice.value]

    def _update_cursor_lines(self) -> None:
        """Put each chart's vertical line at the replay's step, or at the slice in view."""
        preview, slices = self._controller.preview, self._controller.slices
        places = dict.fromkeys(self.charts, preview.step if preview else None) | {"slices": None}
        if slices.stack and set((slice_settings := slices.settings).plane.shown) == {ROWS, COLUMNS}:
            places["slices"] = slice_settings.plane.number(slices.stack.picture) + 1
        for key, chart in self.charts.items():
            chart.set_cursor_line(places[key])


def _shown_lines(record: Frame | Result, ink: Ink, key: str) -> Iterator[Line]:
    """Yield the lines of the run in view. Each candidate's stretch of the loss has its colour."""
    curves = record.curves
    if key != "loss" or not 0 < len(curves.stretches) <= _MOST_STRETCHES:
        yield from _lines(record, ink, key)
        return
    ends = [*(each.start for each in curves.stretches[1:]), len(curves.step)]
    for stretch, end in zip(curves.stretches, ends, strict=True):
        part = {name: values[stretch.start : end] for name, values in curves.columns.items()}
        yield from _lines(
            replace(record, curves=Curves(**part, stretches=())), Ink(stretch.algorithm), key
        )


def _lines(record: Frame | Result, ink: Ink, key: str) -> Iterator[Line]:
    """Yield the lines of one kind of curve for a frame or a result, in its method's colour."""
    if key == "slices":
        yield from slice_line(key, ink, record.scores.slice_psnr if record.scores else ())
        return
    for name in ("loss", "held_out") if key == "loss" else (key,):
        values = getattr(record.curves, name)
        kept = np.flatnonzero(np.isfinite(values) & (values > 0 if key == "loss" else True))
        if len(kept) > _MOST_POINTS:
            kept = kept[np.linspace(0, len(kept) - 1, _MOST_POINTS).round().astype(int)]
        x, y = record.curves.step[kept], values[kept]
        dots = (x, y) if len(kept) == 1 else (x[:0], y[:0])
        scores = record.scores if key == "psnr" else None
        if scores and np.isfinite(scores.psnr) and isinstance(record, Result):
            dots = np.array([record.kept_step]), np.array([scores.psnr])
        if len(kept) or len(dots[0]):
            yield Line(name, ink, x, y, dots, level=name == "held_out", solid=True)


def _rank_changes(record: Frame | Result) -> bool:
    """Return whether the rank has changed during a run."""
    ranks = record.curves.rank[np.isfinite(record.curves.rank)]
    return bool(len(ranks) and np.ptp(ranks))
