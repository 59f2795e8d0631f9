"""The comparison's plot, with the choice of its axes."""

import math

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ctn_gui.core.palette import Ink
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.gui.widgets.controls import Chooser, Segments
from ctn_gui.report import charts
from ctn_gui.report.comparison import Comparison

_EMPTY = "The runs' curves appear here, over one another."
_ACROSS = {
    "step": ("Step", "Overlay the curves by step."),
    "seconds": ("Seconds", "Overlay the curves by the solver's time."),
    charts.PARAMETERS: ("Size", "Each run's result against its number of parameters."),
    charts.SLICE: ("Slice", "Each run's PSNR in each slice of the stack."),
    charts.SWEEP: ("Setting", "Each run's result against the swept setting."),
}


class ChartPanel(QWidget):
    """The comparison's plot, with the controls that choose its two axes."""

    axes_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._comparison = Comparison()
        self._chosen: int | None = None
        self._wanted = "", "seconds"  # kept while a comparison cannot offer it
        self.finish_lines: dict[str, float] = {}  # a lesson's, by the vertical axis
        self.view = ChartView(_EMPTY)
        self.figure = Chooser("Figure to plot", "What the vertical axis shows.")
        self.figure.setMinimumWidth(100)
        self.figure.chosen.connect(self._on_axis_chosen)
        self.against = Segments("Horizontal axis", _ACROSS)
        self.against.chosen.connect(self._on_axis_chosen)
        self.bar = ui.row(self.figure, ui.label("by", "muted"), self.against, None)
        self.setLayout(ui.column(self.bar, (self.view, 1), spacing=3))
        self._draw()

    @property
    def axes(self) -> tuple[str, str]:
        """Return the names of the y and x axes, as `charts.build_chart` takes them."""
        return self.figure.currentData(), self.against.value

    def set_axes(self, y: str, x: str) -> None:
        """Plot the metric `y` against `x`. An empty `y` stands for the main score."""
        self._wanted = y, x
        self._draw()
        self.axes_changed.emit()

    def inks(self) -> list[Ink]:
        """Return the ink that each entry has in the plot."""
        inks = charts.line_inks(self._comparison, self.against.value)
        return [inks[label] for label in charts.line_labels(self._comparison, self.against.value)]

    def show_comparison(self, comparison: Comparison, chosen: int | None) -> None:
        """Plot a comparison, and make the line of the entry at index `chosen` stand out."""
        self._comparison, self._chosen = comparison, chosen
        self._draw()

    def _on_axis_chosen(self) -> None:
        """Plot the axes that the user has chosen in the controls."""
        self.set_axes(*self.axes)

    def _draw(self) -> None:
        """Offer the axes that the comparison has, and draw its chart on the wanted ones."""
        comparison, (y, x) = self._comparison, self._wanted
        across = charts.x_axes(comparison)
        x = x if x in across else "seconds"
        for key in (charts.SWEEP, charts.SLICE):
            self.against.buttons[key].setVisible(key in across)
        self.against.buttons[charts.SWEEP].setText(across.get(charts.SWEEP, ""))
        self.against.set_value(x)
        up = charts.y_axes(comparison, x)
        self.figure.set_entries(up, y if y in up else next(iter(up), None))
        measured = any(entry.figures for entry in comparison.entries)
        self.view.placeholder.setText("No run has measured this yet." if measured else _EMPTY)
        chosen = None if self._chosen is None else charts.line_labels(comparison, x)[self._chosen]
        chart = charts.build_chart(comparison, *self.axes)
        others = [line for line in chart.lines if line.label != chosen]
        faint = others if len(others) < len(chart.lines) else ()
        height = self.finish_lines.get(self.axes[0], math.nan)
        self.view.draw(charts.with_finish_line(chart, height), faint=faint)
