"""This module draws a comparison's chart on a figure that is narrow enough for a phone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctn_gui.inspection.drawing import plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Point
from ctn_gui.inspection.drawing.labels import format_number
from ctn_gui.report.chart_data import Chart, Line, Numbers

_WIDTH, _HEIGHT, _EM = 400, 270, 14
_LABEL_SIZE = 0.9
_DOT = 7


@dataclass(frozen=True)
class _Axis:
    """The range of one axis. On a logarithmic axis, `low` and `high` are powers of ten."""

    low: float
    high: float
    log: bool

    @classmethod
    def around(cls, values: Numbers, log: bool) -> "_Axis":
        """Return an axis that holds these values, with a small margin."""
        scaled = np.log10(values[values > 0]) if log else values
        scaled = scaled[np.isfinite(scaled)]
        low, high = (float(scaled.min()), float(scaled.max())) if len(scaled) else (0.0, 1.0)
        margin = 0.05 * (high - low) or 0.5
        return cls(low - margin, high + margin, log)

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1, or NaN if it is not on it."""
        if self.log:
            value = np.log10(value) if value > 0 else np.nan
        share = (value - self.low) / (self.high - self.low)
        return float(share) if 0 <= share <= 1 else np.nan

    def ticks(self) -> dict[float, str]:
        """Return a few round values on the axis, each with its label."""
        from matplotlib.ticker import MaxNLocator  # slow to import

        if self.log:
            values = [10**power for power in plots.log_ticks(self.low, self.high)]
        else:
            values = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(self.low, self.high))
        return {value: format_number(value, 4) for value in values if self.share(value) >= 0}


def draw_chart(chart: Chart, cursor: float | None = None) -> Figure:
    """Return the figure of a chart with its legend below. A vertical line marks x = `cursor`."""
    row = 1.4 * _EM
    figure = Figure(_WIDTH, _HEIGHT + row * len(chart.lines), _EM)
    box, legend = figure.box.split_top(_HEIGHT)
    box, x_title = figure.heading(box, chart.y_label).split_bottom(figure.line_height)
    y_labels, plot = box.split_left(3.4 * _EM, 0.4 * _EM)
    plot, x_labels = plot.split_left(plot.width - _EM)[0].split_bottom(figure.line_height)
    figure.text(Box(plot.x, x_title.y, plot.width, _EM), chart.x_label, "muted", _LABEL_SIZE)
    across = _Axis.around(np.hstack([[*e.x, *e.dots[0]] for e in chart.lines]), chart.log_x)
    up = _Axis.around(np.hstack([[*e.y, *e.dots[1]] for e in chart.lines]), chart.log_y)

    def points(xs: Numbers, ys: Numbers) -> list[Point]:
        """Return the places in the figure of those points that lie in the plot."""
        places = (plot.at(across.share(x), 1 - up.share(y)) for x, y in zip(xs, ys, strict=True))
        return [place for place in places if np.isfinite(place).all()]

    for value, text in up.ticks().items():
        y = plot.at(0, 1 - up.share(value))[1]
        figure.line([(plot.x, y), (plot.right, y)], "hover")
        label = Box(y_labels.x, y - _EM / 2, y_labels.width, _EM)
        figure.text(label, text, "muted", _LABEL_SIZE, align="right")
    for value, text in (chart.ticks or across.ticks()).items():
        if np.isfinite(x := plot.at(across.share(value), 0)[0]):
            figure.line([(x, plot.y), (x, plot.bottom)], "text" if value == cursor else "hover")
            label = Box.around((x, x_labels.centre[1]), 6 * _EM, _EM)
            figure.text(label, text, "muted", _LABEL_SIZE, bold=value == cursor)
    figure.line([plot.at(0, 0), plot.at(0, 1), plot.at(1, 1)], "border")
    for line, key in zip(chart.lines, legend.grid(len(chart.lines), 1, 0), strict=True):
        _draw_line(figure, line, points(line.x, line.y), points(*line.dots))
        sample, label = key.split_left(2.4 * _EM, 0.5 * _EM)
        dots = [sample.centre] if len(line.dots[0]) else []
        _draw_line(figure, line, [sample.at(0, 0.5), sample.at(1, 0.5)], dots)
        figure.text(label, line.label, size=_LABEL_SIZE, align="left")
    return figure


def _draw_line(figure: Figure, line: Line, path: Sequence[Point], dots: Sequence[Point]) -> None:
    """Draw a path and some dots in a line's colour."""
    colour = line.ink.colour()
    figure.line(path, colour, 2, dashed=bool(line.dashes))
    for dot in dots:
        figure.shape(Box.around(dot, _DOT, _DOT), colour, round=True)
