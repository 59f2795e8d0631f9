"""A comparison's plots as lines and labels, which the window and the exports both draw."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.options import Value
from ctn_gui.core.records import thinned_steps
from ctn_gui.engine import sweep
from ctn_gui.report.comparison import METRICS, Comparison, Entry, EntryState

Numbers = NDArray[np.float64]

SWEEP = "sweep"
_TIME_AXES = {"step": "Step", "seconds": "Seconds"}
_CURVES = {
    "psnr": METRICS["psnr"].axis,
    "held_out": METRICS["held_out"].axis,
    "loss": "Training loss",
    "rank": "Rank",
}
_MOST_POINTS = 300
# Beyond this ratio, the small ones would be squeezed against the axis of a linear scale.
_WIDE = 8


@dataclass(frozen=True, eq=False)
class Line:
    label: str
    series: int  # chooses the colour and, once colours run out, the dashes
    x: Numbers
    y: Numbers
    dots: tuple[Numbers, Numbers]  # final results
    level: bool = False  # a method that the swept setting does not touch


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = False
    log_y: bool = False
    ticks: dict[float, str] = field(default_factory=dict)  # of the x axis, if they are fixed


def x_axes(comparison: Comparison) -> dict[str, str]:
    """What a chart can be drawn against, with its name."""
    swept = next(iter(comparison.sweeps), None)
    return _TIME_AXES | ({SWEEP: sweep.heading(swept)} if swept else {})


def y_axes(comparison: Comparison, x: str) -> dict[str, str]:
    """What can be drawn against `x`, with its name. The first is the one to judge by."""
    if x == SWEEP:
        keys = sorted(comparison.columns, key=lambda key: key == "rank")
        return {key: METRICS[key].axis for key in keys}
    return {key: name for key, name in _CURVES.items() if comparison.has_truth or key != "psnr"}


def chart(comparison: Comparison, y: str, x: str) -> Chart:
    """Curves are those of the first picture; a sweep is the mean over all of them."""
    if x == SWEEP:
        return _against_setting(comparison, y)
    entries = comparison.of_image(comparison.images[0]) if comparison.entries else []
    lines = [_curve(entry, index, y, x) for index, entry in enumerate(entries) if entry.curves]
    lines = [line for line in lines if len(line.x) or len(line.dots[0])]
    # Only runs that have ended count, or the scale would flip each time that one began.
    ends = [end for line in lines if x == "seconds" or len(line.x) for end in line.dots[0]]
    log_x = _is_wide([end for end in ends if end > 0])
    return Chart(
        x_label=_TIME_AXES[x],
        y_label=_CURVES[y],
        lines=[_without_zero(line) for line in lines] if log_x else lines,
        log_x=log_x,
        log_y=y == "loss",
    )


def line_labels(comparison: Comparison, x: str) -> list[str]:
    """For each entry, the label of the line that it belongs to. Colours go by first appearance."""
    name = next(iter(comparison.sweeps)) if x == SWEEP else ""
    return [_label_without(entry, name) for entry in comparison.entries]


def _label_without(entry: Entry, setting: str) -> str:
    others = {name: value for name, value in entry.swept.items() if name != setting}
    return replace(entry.variant, swept=others).label


def _curve(entry: Entry, series: int, y: str, x: str) -> Line:
    assert entry.curves is not None
    across, up = getattr(entry.curves, x), getattr(entry.curves, y)
    if y == "held_out":
        up = 255 * np.sqrt(up)
    kept = np.flatnonzero(np.isfinite(up) & (up > 0 if y == "loss" else True))
    kept = thinned_steps(kept, _MOST_POINTS)
    final = entry.figures.get(y, up[kept[-1]] if len(kept) else np.nan)
    line = Line(entry.label, series, across[kept], up[kept], (up[:0], up[:0]))
    if entry.state is EntryState.RUNNING or not np.isfinite(final):
        return line
    end = entry.figures["seconds"] if x == "seconds" else max([1, *across[-1:]])
    # PSNR is measured at few steps. Its curve leads to the result unless an earlier step was kept.
    checked = entry.curves.held_out[np.isfinite(entry.curves.held_out)]
    if y == "psnr" and len(kept) and not (len(checked) and checked[-1] > 1.01 * checked.min()):
        line = replace(line, x=np.append(line.x, end), y=np.append(line.y, final))
    return replace(line, dots=(np.array([end], float), np.array([final])))


def _without_zero(line: Line) -> Line:
    return replace(line, x=line.x[line.x > 0], y=line.y[line.x > 0])


def _against_setting(comparison: Comparison, y: str) -> Chart:
    name, values = next(iter(comparison.sweeps.items()))
    numbers = [_number(value) for value in values]
    numeric = bool(np.isfinite(numbers).all())
    places = dict(zip(values, numbers if numeric else range(len(values)), strict=True))
    span = np.array([min(places.values()), max(places.values())], float)
    # Every line keeps its colour while others are still waiting for their first point.
    order = list(dict.fromkeys(line_labels(comparison, SWEEP)))
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for entry in comparison.means():
        if np.isfinite(entry.figures.get(y, np.nan)):
            place = places[entry.swept[name]] if name in entry.swept else np.nan
            points[_label_without(entry, name)].append((place, entry.figures[y]))
    lines = []
    for label, found in points.items():
        across, up = np.array(sorted(found), float).T
        if np.isnan(across[0]):
            lines.append(Line(label, order.index(label), span, up[[0, 0]], (up[:0], up[:0]), True))
        else:
            lines.append(Line(label, order.index(label), across, up, (across, up)))
    heights = [height for line in lines for height in line.y]
    return Chart(
        x_label=sweep.heading(name),
        y_label=METRICS[y].axis,
        lines=lines,
        log_x=numeric and name not in sweep.LEVELS and _is_wide(numbers),
        log_y=y in ("seconds", "parameters", "ratio") and _is_wide(heights),
        ticks={float(place): sweep.value_text(name, value) for value, place in places.items()},
    )


def _number(value: Value) -> float:
    try:
        return float(value)
    except ValueError:
        return np.nan


def _is_wide(values: Sequence[float]) -> bool:
    return bool(len(values) > 1 and min(values) > 0 and max(values) >= _WIDE * min(values))
