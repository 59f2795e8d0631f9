"""These functions build a comparison's charts as plain data, for the window and exports to draw."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.options import Value
from ctn_gui.core.palette import Ink, assign_inks
from ctn_gui.core.records import thinned_steps
from ctn_gui.core.task import Method
from ctn_gui.engine.study import sweep
from ctn_gui.report.comparison import METRICS, Comparison, Entry, EntryState

Numbers = NDArray[np.float64]

SWEEP, PARAMETERS, SLICE = "sweep", "parameters", "slice"
_TIME_AXES = {"step": "Step", "seconds": "Seconds"}
_CURVES = {
    "psnr": METRICS["psnr"].axis,
    "held_out": METRICS["held_out"].axis,
    "loss": "Training loss",
    "error": "Training error (0..255)",
    "rank": "Rank",
}
_MOST_POINTS = 300
# Beyond this ratio, the small ones would be squeezed against the axis of a linear scale.
_WIDE = 8


@dataclass(frozen=True, eq=False)
class Line:
    """One labelled curve of a chart, with dots for its final results."""

    label: str
    ink: Ink
    x: Numbers
    y: Numbers
    dots: tuple[Numbers, Numbers]  # final results
    level: bool = False  # a method that the swept setting does not touch
    solid: bool = False  # whatever its ink, where dashes have another meaning
    spread: Numbers | None = None  # of each dot: its standard deviation over seeds

    @property
    def dashes(self) -> tuple[float, ...]:
        """Return the lengths of the dashes and gaps in line widths, or () for a solid line."""
        return (1.5, 2) if self.level else () if self.solid else self.ink.dashes

    @property
    def bars(self) -> tuple[Numbers, Numbers]:
        """Return the x and y of the error bars' ends, in pairs. Both are empty without a spread."""
        if self.spread is None:
            return self.x[:0], self.y[:0]
        x, y = self.dots
        return np.repeat(x, 2), np.stack([y - self.spread, y + self.spread], axis=1).ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    """The lines of one chart, with the labels and scales of its axes."""

    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = False
    log_y: bool = False
    ticks: dict[float, str] = field(default_factory=dict)  # of the x axis, if they are fixed


def x_axes(comparison: Comparison) -> dict[str, str]:
    """Return the keys of the horizontal axes that a comparison offers, each with its label."""
    axes = _TIME_AXES | {PARAMETERS: METRICS[PARAMETERS].axis}
    if comparison.setting:
        axes[SWEEP] = sweep.heading(comparison.setting)
    if any(entry.slice_psnr for entry in comparison.entries):
        axes[SLICE] = "Slice"
    return axes


def y_axes(comparison: Comparison, x: str) -> dict[str, str]:
    """Return the keys of what can be plotted against `x`, each with its label.

    The main score comes first.
    """
    if x == SLICE:
        return {"psnr": _CURVES["psnr"]}
    if x not in _TIME_AXES:
        keys = sorted(
            (key for key in comparison.columns if key != x), key=lambda key: key == "rank"
        )
        return {key: METRICS[key].axis for key in keys}
    return {key: name for key, name in _CURVES.items() if comparison.has_truth or key != "psnr"}


def build_chart(comparison: Comparison, y: str, x: str) -> Chart:
    """Build the chart of the quantity `y` against `x`.

    Curves over steps or time are those of the first picture. A sweep shows the mean over all
    pictures.
    """
    if x == SLICE:
        return _chart_by_slice(comparison)
    if x == SWEEP:
        return _chart_by_setting(comparison, y)
    if x not in _TIME_AXES:
        return _chart_by_parameters(comparison, y)
    entries = comparison.of_image(comparison.images[0]) if comparison.entries else []
    inks = line_inks(replace(comparison, entries=entries), x)
    lines = [_curve_line(entry, inks[entry.label], y, x) for entry in entries if entry.curves]
    lines = [line for line in lines if len(line.x) or len(line.dots[0])]
    # Only runs that have ended count, or the scale would flip each time that one began.
    ends = [end for line in lines if x == "seconds" or len(line.x) for end in line.dots[0]]
    log_x = _needs_log_scale([end for end in ends if end > 0])
    return Chart(
        x_label=_TIME_AXES[x],
        y_label=_CURVES[y],
        lines=[_without_zero(line) for line in lines] if log_x else lines,
        log_x=log_x,
        log_y=y in ("loss", "error"),
    )


def _chart_by_slice(comparison: Comparison) -> Chart:
    """Build the chart of each run's PSNR in every slice of the first stack."""
    entries = comparison.of_image(comparison.images[0]) if comparison.entries else []
    inks = line_inks(replace(comparison, entries=entries), SLICE)
    lines = [line for e in entries for line in slice_line(e.label, inks[e.label], e.slice_psnr)]
    return Chart(x_label="Slice", y_label=_CURVES["psnr"], lines=lines)


def slice_line(label: str, ink: Ink, slice_psnr: Sequence[float]) -> list[Line]:
    """Return a list with the line of PSNR against slice number, or [] if no PSNR is finite.

    If some slices are exact, and so have no finite PSNR, the others are also marked by dots.
    """
    psnr = np.array(slice_psnr)
    if not len(scored := np.flatnonzero(np.isfinite(psnr))):
        return []
    x, y = scored.astype(np.float64) + 1, psnr[scored]
    return [Line(label, ink, x, y, (x, y) if len(scored) < len(psnr) else (x[:0], y[:0]))]


def line_labels(comparison: Comparison, x: str) -> list[str]:
    """Return, for each entry, the label of the line that it belongs to in a chart against `x`."""
    if x in (*_TIME_AXES, SLICE):
        return [entry.label for entry in comparison.entries]
    name = _varying_setting(comparison, x)
    return [_label_without(entry, name) for entry in comparison.entries]


def line_inks(comparison: Comparison, x: str) -> dict[str, Ink]:
    """Return each line's ink, by its label. Lines of one method differ in shade and dashes.

    Lines keep the shades that their runs were given, if those tell them all apart.
    """
    pairs = zip(line_labels(comparison, x), comparison.entries, strict=True)
    variants = {label: entry.variant for label, entry in pairs}
    given = {
        label: Ink(variant.method.algorithm, variant.shade)
        for label, variant in variants.items()
        if variant.shade is not None
    }
    if len(set(given.values())) == len(variants):
        return given
    return assign_inks({label: variant.method.algorithm for label, variant in variants.items()})


def method_inks(methods: Sequence[Method]) -> list[Ink]:
    """Return an ink for each of a picture's runs, oldest first. Equal settings share an ink."""
    keys = [(method.algorithm, frozenset(method.options.items())) for method in methods]
    inks = assign_inks({key: key[0] for key in keys})
    return [inks[key] for key in keys]


def _varying_setting(comparison: Comparison, x: str) -> str:
    """Return the name of the setting that changes along a line of results, or ""."""
    if x == SWEEP:
        return comparison.setting or ""
    return next((name for name in ("rank", "bonds") if name in comparison.sweeps), "")


def _label_without(entry: Entry, setting: str) -> str:
    """Return an entry's label without one swept setting, and without the seed."""
    return entry.variant.without(setting).without(sweep.SEED).label


def _curve_line(entry: Entry, ink: Ink, y: str, x: str) -> Line:
    """Return one run's curve of `y` against steps or seconds, with a dot for its final result."""
    assert entry.curves is not None
    across, up = getattr(entry.curves, x), getattr(entry.curves, "loss" if y == "error" else y)
    if y in ("held_out", "error"):
        up = 255 * np.sqrt(up)
    kept = np.flatnonzero(np.isfinite(up) & (up > 0 if y in ("loss", "error") else True))
    kept = thinned_steps(kept, _MOST_POINTS)
    final = entry.figures.get(y, up[kept[-1]] if len(kept) else np.nan)
    line = Line(entry.label, ink, across[kept], up[kept], (up[:0], up[:0]))
    if entry.state is EntryState.RUNNING or not np.isfinite(final):
        return line
    end = entry.figures["seconds"] if x == "seconds" else max([1, *across[-1:]])
    if x == "step" and y in ("psnr", "held_out"):
        end = max(1, entry.kept_step)
    # PSNR is measured at few steps. Its curve leads to the result unless an earlier step was kept.
    if y == "psnr" and len(kept) and entry.kept_step == entry.curves.step[-1]:
        line = replace(line, x=np.append(line.x, end), y=np.append(line.y, final))
    return replace(line, dots=(np.array([end], float), np.array([final])))


def _without_zero(line: Line) -> Line:
    """Return a line without its points at x ≤ 0, which a logarithmic axis cannot show."""
    return replace(line, x=line.x[line.x > 0], y=line.y[line.x > 0])


def _result_lines(
    comparison: Comparison, y: str, x: str, place: Callable[[Entry], float]
) -> list[Line]:
    """Return a line through each method's mean results. `place` gives an entry's x value."""
    # Every line keeps its colour while others are still waiting for their first point.
    name, inks = _varying_setting(comparison, x), line_inks(comparison, x)
    points: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for entry in comparison.means():
        if np.isfinite(entry.figures.get(y, np.nan)):
            point = place(entry), entry.figures[y], entry.spread.get(y, 0.0)
            points[_label_without(entry, name)].append(point)
    lines = []
    for label, found in points.items():
        across, up, spread = np.array(sorted(found), float).T
        bars = spread if spread.any() else None
        lines.append(Line(label, inks[label], across, up, (across, up), spread=bars))
    return lines


def _chart_by_parameters(comparison: Comparison, y: str) -> Chart:
    """Build the chart of `y` against the number of parameters, for methods with cores."""
    lines = _result_lines(
        comparison, y, PARAMETERS, lambda entry: entry.figures.get(PARAMETERS, np.nan)
    )
    lines = [line for line in lines if np.isfinite(line.x).all()]
    log_x = _needs_log_scale([size for line in lines for size in line.x])
    return Chart(
        x_label=METRICS[PARAMETERS].axis, y_label=METRICS[y].axis, lines=lines, log_x=log_x
    )


def _chart_by_setting(comparison: Comparison, y: str) -> Chart:
    """Build the chart of `y` against the swept setting.

    A method that does not have the setting is drawn as a horizontal line.
    """
    name = _varying_setting(comparison, SWEEP)
    values = comparison.sweeps[name]
    numbers = [_as_float(value) for value in values]
    numeric = bool(np.isfinite(numbers).all())
    places = dict(zip(values, numbers if numeric else range(len(values)), strict=True))
    span = np.array([min(places.values()), max(places.values())], float)
    found = _result_lines(
        comparison, y, SWEEP, lambda e: places[e.swept[name]] if name in e.swept else np.nan
    )
    lines = [
        Line(each.label, each.ink, span, each.y[[0, 0]], (span[:0], span[:0]), level=True)
        if np.isnan(each.x[0])
        else each
        for each in found
    ]
    heights = [height for line in lines for height in line.y]
    return Chart(
        x_label=sweep.heading(name),
        y_label=METRICS[y].axis,
        lines=lines,
        log_x=numeric and name not in sweep.LEVELS and _needs_log_scale(numbers),
        log_y=y in ("seconds", "parameters", "network_parameters", "ratio")
        and _needs_log_scale(heights),
        ticks={float(place): sweep.value_text(name, value) for value, place in places.items()},
    )


def _as_float(value: Value) -> float:
    """Convert a setting's value to a float, or to NaN if it is not a number."""
    try:
        return float(value)
    except ValueError:
        return np.nan


def _needs_log_scale(values: Sequence[float]) -> bool:
    """Return whether the values are all positive and span a ratio of at least `_WIDE`."""
    return bool(len(values) > 1 and min(values) > 0 and max(values) >= _WIDE * min(values))
