"""This module renders charts as PNG, SVG or PDF.

It uses only matplotlib's objects, and not pyplot, so any thread may call it.
"""

from ctn_gui.io.figures import figure_bytes
from ctn_gui.report.charts import Chart

_MARKERS = "osD^v"
_LEGEND_ROWS = 16


def render(chart: Chart, kind: str) -> bytes:
    """Plot a chart, and return the bytes of a file of this `kind`: "png", "svg" or "pdf"."""
    from matplotlib.figure import Figure  # slow to import
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

    figure = Figure(figsize=(5.6, 3.8), dpi=200, facecolor="white")
    axes = figure.add_subplot(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.set_xscale("log" if chart.log_x else "linear")
    axes.set_yscale("log" if chart.log_y else "linear")
    keys = []
    for line in chart.lines:
        colour, marker = line.ink.colour(), _MARKERS[line.ink.variant % len(_MARKERS)]
        dashes = (0, line.dashes)
        axes.plot(line.x, line.y, color=colour, linestyle=dashes, linewidth=1.6)
        axes.plot(*line.dots, marker, color=colour, markersize=5)
        if line.spread is not None:
            axes.errorbar(*line.dots, line.spread, fmt="none", color=colour, capsize=3)
        marker = marker if len(line.dots[0]) else ""
        keys.append(Line2D([], [], color=colour, linestyle=dashes, marker=marker, markersize=5))
    if chart.ticks:
        axes.set_xticks(list(chart.ticks), list(chart.ticks.values()), parse_math=False)
        axes.xaxis.set_minor_locator(NullLocator())
    elif chart.log_x:
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    elif chart.x_label == "Step":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    bottom, top = axes.get_ylim()
    if chart.log_y and 10 * bottom <= top < 1000 * bottom:
        axes.set_yticks([], minor=True)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.grid(color="#e4e4e4", linewidth=0.7)
    axes.spines[["top", "right"]].set_visible(False)
    if keys:
        legend = axes.legend(
            keys,
            [line.label for line in chart.lines],
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            ncols=-(-len(keys) // _LEGEND_ROWS),
            frameon=False,
            fontsize=9,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure_bytes(figure, kind, bbox_inches="tight")
