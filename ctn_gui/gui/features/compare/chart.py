"""The comparison's plot, with the choice of its axes."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.chart import ChartView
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
    axes_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._comparison = Comparison()
        self._chosen: int | None = None
        self._wanted = "", "seconds"  # kept while a comparison cannot offer it
        self.view = ChartView(_EMPTY)
        self.figure = ui.Chooser("Figure to plot", "What the vertical axis shows.")
        self.figure.setMinimumWidth(100)
        self.figure.chosen.connect(self._read_choice)
        self.against = ui.Segments("Horizontal axis", _ACROSS)
        self.against.chosen.connect(self._read_choice)
        self.bar = ui.row(self.figure, ui.label("by", "muted"), self.against, None)
        self.setLayout(ui.column(self.bar, (self.view, 1), spacing=3))
        self._draw()

    @property
    def axes(self) -> tuple[str, str]:
        """The y and x that are shown, as `charts.build_chart` takes them."""
        return self.figure.currentData(), self.against.value

    def show_figure(self, y: str, x: str) -> None:
        """An empty `y` is the score to judge by."""
        self._wanted = y, x
        self._draw()
        self.axes_changed.emit()

    def colours(self) -> list[int]:
        """For each entry, the series of the line that it is part of."""
        labels = charts.line_labels(self._comparison, self.against.value)
        series = charts.line_colours(self._comparison, self.against.value)
        return [series[label] for label in labels]

    def show_comparison(self, comparison: Comparison, chosen: int | None) -> None:
        """The line of the entry at index `chosen` stands out."""
        self._comparison, self._chosen = comparison, chosen
        self._draw()

    def _read_choice(self) -> None:
        self.show_figure(*self.axes)

    def _draw(self) -> None:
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
        self.view.draw(chart, faint=others if len(others) < len(chart.lines) else ())
