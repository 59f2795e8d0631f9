"""This module renders charts as PNG, SVG or PDF, in a size and type that suit a paper.

It uses only matplotlib's objects, and not pyplot, so any thread may call it.
"""

import re
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from ctn_gui.core.palette import Ink
from ctn_gui.io.figures import figure_bytes
from ctn_gui.report.chart_data import Chart, Line, stretch_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# The axes' size in inches. Shrunk to one column of a paper, the text keeps about 7 points.
_WIDTH, _HEIGHT = 3.9, 2.6
_POINTS, _SMALL_POINTS = 9, 7.5
# About how many characters of each size fit across the figure.
_LEGEND_CHARACTERS, _NOTE_CHARACTERS = 72, 82
_KEY_CHARACTERS = 9  # the room that a legend's sample of a line takes
_MARKERS = "osD^v"


def render(chart: Chart, kind: str) -> bytes:
    """Plot a chart, and return the bytes of a file of this `kind`: "png", "svg" or "pdf"."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(_WIDTH, _HEIGHT), dpi=300, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_xscale("log" if chart.log_x else "linear")
    axes.set_yscale("log" if chart.log_y else "linear")
    keys = [_draw_line(axes, line, chart.band_opacity) for line in chart.lines]
    _format_axes(axes, chart)
    _label_stretches(axes, chart)
    above: Any = axes.xaxis.label
    if keys:
        above = _add_legend(axes, keys, [line.label for line in chart.lines])
    if chart.note:
        _add_note(axes, chart.note, above)
    return figure_bytes(figure, kind, bbox_inches="tight", pad_inches=0.04)


def _draw_line(axes: "Axes", line: Line, band_opacity: float) -> Any:
    """Draw a line with its band, dots and error bars. Return its sample for the legend."""
    from matplotlib.lines import Line2D

    colour, marker = line.ink.colour(), _MARKERS[line.ink.variant % len(_MARKERS)]
    style: dict[str, Any] = {"color": colour, "linestyle": (0, line.dashes), "linewidth": 1.4}
    if line.band:
        axes.fill_between(line.x, *line.band, color=colour, alpha=band_opacity, linewidth=0)
    axes.plot(line.x, line.y, **style)
    axes.plot(*line.dots, marker, color=colour, markersize=4.5, zorder=3)
    if line.spread is not None:
        axes.errorbar(*line.dots, line.spread, fmt="none", color=colour, capsize=2, linewidth=0.8)
    return Line2D([], [], marker=marker if len(line.dots[0]) else "", markersize=4.5, **style)


def _format_axes(axes: "Axes", chart: Chart) -> None:
    """Give the axes their labels, round ticks and grid."""
    from matplotlib.ticker import MaxNLocator, NullLocator

    axes.set_xlabel(chart.x_label, fontsize=_POINTS)
    axes.set_ylabel(chart.y_label, fontsize=_POINTS)
    axes.tick_params(which="both", labelsize=_POINTS)
    if chart.ticks:
        axes.set_xticks(list(chart.ticks), list(chart.ticks.values()), parse_math=False)
        axes.xaxis.set_minor_locator(NullLocator())
    elif chart.log_x:
        _set_log_ticks(axes.xaxis)
    elif chart.x_label in ("Step", "Slice"):
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    if chart.log_y:
        _set_log_ticks(axes.yaxis)
    axes.grid(color="#e4e4e4", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _set_log_ticks(axis: "Axis") -> None:
    """Label a logarithmic axis with a few plain, round numbers. A wide one keeps powers of ten."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

    low, high = axis.get_view_interval()
    if high < 1000 * low and high < 1e6:
        subs = (1, 2, 5) if high < 100 * low else (1, 3)
        axis.set_major_locator(MaxNLocator(5) if high < 5 * low else LogLocator(subs=subs))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))


def _label_stretches(axes: "Axes", chart: Chart) -> None:
    """Mark where each candidate's stretch of the x axis starts, and name it above the axes."""
    low, high = np.log10(axes.get_xlim()) if chart.log_x else axes.get_xlim()
    gap = (high - low) * 1.2 * _SMALL_POINTS / 72 / _WIDTH
    for place, stretch in stretch_labels(chart, low, high, gap):
        colour, x = Ink(stretch.algorithm).colour(), 10**place if chart.log_x else place
        axes.axvline(max(stretch.start, chart.log_x), color=colour, linewidth=0.6)
        where: dict[str, Any] = {
            "transform": axes.get_xaxis_transform(),
            "rotation": 90,
            "va": "bottom",
        }
        label = _printable(stretch.label)
        axes.text(x, 1.01, label, color=colour, fontsize=_SMALL_POINTS, parse_math=False, **where)


def _add_legend(axes: "Axes", keys: list[Any], labels: list[str]) -> Any:
    """Put a legend under the axes, in as many columns as fit their width, and return it."""
    longest = _LEGEND_CHARACTERS - _KEY_CHARACTERS
    columns = max(1, _LEGEND_CHARACTERS // (max(map(len, labels)) + _KEY_CHARACTERS))
    legend = axes.legend(
        keys,
        [textwrap.fill(_printable(label), longest) for label in labels],
        loc="upper center",
        bbox_to_anchor=(0.47, -0.15),
        ncols=min(columns, len(keys)),
        frameon=False,
        fontsize=_POINTS - 0.5,
        handlelength=2.8,
        columnspacing=1.4,
        labelspacing=0.35,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return legend


def _add_note(axes: "Axes", note: str, above: Any) -> None:
    """Write a chart's note in small type under another part of the figure."""
    sentences = re.split(r"(?<=\.) ", _printable(note))
    lines = [""]
    for sentence in sentences:  # a line breaks between sentences where it can
        if len(lines[-1]) + len(sentence) < _NOTE_CHARACTERS:
            lines[-1] = f"{lines[-1]} {sentence}".strip()
        else:
            lines += textwrap.wrap(sentence, _NOTE_CHARACTERS)
    axes.annotate(
        "\n".join(filter(None, lines)),
        xy=(0.5, 0),
        xycoords=above,
        xytext=(0, -3),
        textcoords="offset points",
        annotation_clip=False,
        ha="center",
        va="top",
        fontsize=_SMALL_POINTS,
        color="#444444",
        parse_math=False,
    )


def _printable(text: str) -> str:
    """Replace the characters that a file's name may hold, but an SVG or a font may not."""
    return "".join(char if char.isprintable() else "?" for char in text)
