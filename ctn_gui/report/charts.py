"""These functions build a comparison's charts as plain data, for the window and exports to draw."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ctn_gui.core.options import Value
from ctn_gui.core.palette import GREY, Ink, assign_inks
from ctn_gui.engine.study import sweep
from ctn_gui.report.chart_data import Chart, Line, Numbers, slice_line
from ctn_gui.report.comparison import METRICS, Comparison, Entry, EntryState
from ctn_gui.report.curves import LOGARITHMIC, Curve, mean_curve, run_curve

SWEEP, PARAMETERS, SLICE = "sweep", "parameters", "slice"
_TIME_AXES = {"step": "Step", "seconds": "Seconds"}
_CURVES = {
    "psnr": METRICS["psnr"].axis,
    "held_out": METRICS["held_out"].axis,
    "loss": "Training loss",
    "error": "Training error (0..255)",
    "rank": "Rank",
}
# Beyond this ratio, the small ones would be squeezed against the axis of a linear scale.
_WIDE = 8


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

    Each line is a mean over the pictures and seeds, and the chart's note says so.
    """
    if x == SLICE:
        return _chart_by_slice(comparison)
    if x == SWEEP:
        return _chart_by_setting(comparison, y)
    if x not in _TIME_AXES:
        return _chart_by_parameters(comparison, y)
    return _chart_by_time(comparison, y, x)


def with_finish_line(chart: Chart, height: float) -> Chart:
    """Return a chart with a level line across it at this height, or as it is for NaN."""
    places = np.concatenate([np.empty(0), *(line.x for line in chart.lines)])
    if not (math.isfinite(height) and len(places)):
        return chart
    span = np.array([places.min(), places.max()])
    line = Line("Finish line", GREY, span, np.full(2, height), (span[:0], span[:0]), level=True)
    return replace(chart, lines=[*chart.lines, line])


def _chart_by_time(comparison: Comparison, y: str, x: str) -> Chart:
    """Build the chart of `y` against steps or seconds. A method without steps is a level line."""
    inks, geometric = line_inks(comparison, x), y in LOGARITHMIC
    groups = [runs for group in comparison.groups() if (runs := _plotted_runs(group))]
    lines, fewer = [], []
    planned = max(map(len, comparison.groups()), default=0)
    for runs in groups:
        curve = mean_curve([run_curve(entry, y, x) for entry in runs], geometric)
        if not len(curve.x) and not curve.result:
            continue
        label = _label_without(runs[0], "")
        dots = np.reshape(curve.result or (), (-1, 2)).astype(float).T
        level = bool(curve.result) and not any(entry.figures.get("iterations") for entry in runs)
        band = _level_band(runs, y, x) if level else curve.band
        lines.append(
            Line(label, inks[label], curve.x, curve.y, (dots[0], dots[1]), level, band=band)
        )
        if len(runs) < planned:
            fewer.append(f"{label}: only {len(runs)} of {planned} runs.")
    # Only runs that have ended count, or the scale would flip each time that one began.
    timed = [line for line in lines if x == "seconds" or (len(line.x) and not line.level)]
    log_x = _needs_log_scale([end for line in timed for end in line.dots[0] if end > 0])
    lines = [_without_zero(line) if log_x and not line.level else line for line in lines]
    sentences = []
    if comparison.averaged:
        mean = "geometric mean" if geometric else "mean"
        sentences += [f"Line: {mean} over {comparison.sample}.", "Band: ± one standard deviation."]
    if any(line.level for line in lines):
        sentences.append("A horizontal line is a method without steps.")
    alone = groups[0][0].curves if len(groups) == 1 == len(groups[0]) and x == "step" else None
    return Chart(
        x_label=_TIME_AXES[x],
        y_label=_CURVES[y],
        lines=_with_levels_across(lines, keep_dots=x == "seconds", log_x=log_x),
        log_x=log_x,
        log_y=geometric,
        note=" ".join([*sentences, *fewer]),
        stretches=alone.stretches if alone else (),
    )


def _plotted_runs(group: Sequence[Entry]) -> list[Entry]:
    """Return a group's finished runs or, until there is one, the first that has begun."""
    begun = [entry for entry in group if entry.curves]
    return [entry for entry in begun if entry.state is EntryState.FINISHED] or begun[:1]


def _level_band(runs: Sequence[Entry], y: str, x: str) -> tuple[Numbers, Numbers] | None:
    """Return the band around the mean result of runs without steps, for a line of two points."""
    results = [result for entry in runs if (result := run_curve(entry, y, x).result)]
    flat = [Curve(np.arange(2.0), np.full(2, value), None) for _, value in results]
    return mean_curve(flat, y in LOGARITHMIC).band


def _with_levels_across(lines: Sequence[Line], *, keep_dots: bool, log_x: bool) -> list[Line]:
    """Return the lines, with each level line drawn at its result across the whole x axis."""
    places = [line.x for line in lines if not line.level]
    places += [line.dots[0] for line in lines if keep_dots or not line.level]
    across = np.concatenate([np.empty(0), *places])
    across = across[across > 0] if log_x else np.append(across, 0)
    span = np.array([across.min(), across.max() or 1]) if len(across) else across
    return [
        replace(
            line,
            x=span,
            y=line.dots[1][[0, 0]],
            dots=line.dots if keep_dots else (span[:0], span[:0]),
        )
        if line.level
        else line
        for line in lines
    ]


def _chart_by_slice(comparison: Comparison) -> Chart:
    """Build the chart of PSNR in every slice of the first stack, as a mean over the seeds."""
    inks, lines = line_inks(comparison, SLICE), []
    first = Comparison(comparison.of_image(comparison.images[0]) if comparison.entries else ())
    for group in first.groups():
        if scored := [entry.slice_psnr for entry in _plotted_runs(group) if entry.slice_psnr]:
            label = _label_without(group[0], "")
            lines += slice_line(label, inks[label], np.mean(scored, axis=0).tolist())
    sentences = [f"On {first.images[0]}."] if len(comparison.images) > 1 else []
    if first.averaged:
        sentences.append(f"Line: mean over {first.sample}.")
    return Chart(x_label="Slice", y_label=_CURVES["psnr"], lines=lines, note=" ".join(sentences))


def line_labels(comparison: Comparison, x: str) -> list[str]:
    """Return, for each entry, the label of the line that it belongs to in a chart against `x`."""
    name = "" if x in (*_TIME_AXES, SLICE) else _varying_setting(comparison, x)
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


def _varying_setting(comparison: Comparison, x: str) -> str:
    """Return the name of the setting that changes along a line of results, or ""."""
    if x == SWEEP:
        return comparison.setting or ""
    return next((name for name in ("rank", "bonds") if name in comparison.sweeps), "")


def _label_without(entry: Entry, setting: str) -> str:
    """Return an entry's label without one swept setting, and without the seed."""
    return entry.variant.without(setting).without(sweep.SEED).label


def _without_zero(line: Line) -> Line:
    """Return a line without its points at x ≤ 0, which a logarithmic axis cannot show."""
    kept = line.x > 0
    band = line.band and (line.band[0][kept], line.band[1][kept])
    return replace(line, x=line.x[kept], y=line.y[kept], band=band)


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
        x_label=METRICS[PARAMETERS].axis,
        y_label=METRICS[y].axis,
        lines=lines,
        log_x=log_x,
        note=_about_results(comparison),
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
    lines = [_as_level(line, span) if np.isnan(line.x[0]) else line for line in found]
    heights = [height for line in lines for height in line.y]
    return Chart(
        x_label=sweep.heading(name),
        y_label=METRICS[y].axis,
        lines=lines,
        log_x=numeric and name not in sweep.LEVELS and _needs_log_scale(numbers),
        log_y=y in ("seconds", "parameters", "network_parameters", "ratio")
        and _needs_log_scale(heights),
        ticks={float(place): sweep.value_text(name, value) for value, place in places.items()},
        note=_about_results(comparison),
    )


def _as_level(line: Line, span: Numbers) -> Line:
    """Return a line of one result as a horizontal line across `span`, with its spread as a band."""
    y = line.y[[0, 0]]
    band = None if line.spread is None else (y - line.spread[0], y + line.spread[0])
    # A logarithmic axis could not show a band that reaches 0.
    band = band if band and band[0][0] > 0 else None
    return Line(line.label, line.ink, span, y, (span[:0], span[:0]), level=True, band=band)


def _about_results(comparison: Comparison) -> str:
    """Return the note under a chart of mean results: what they are, and which lack runs."""
    fewer = (f"{entry.label}: {entry.note}" for entry in comparison.means() if entry.partial)
    return " ".join([comparison.about_means, *fewer]).strip()


def _as_float(value: Value) -> float:
    """Convert a setting's value to a float, or to NaN if it is not a number."""
    try:
        return float(value)
    except ValueError:
        return np.nan


def _needs_log_scale(values: Sequence[float]) -> bool:
    """Return whether the values are all positive and span a ratio of at least `_WIDE`."""
    return bool(len(values) > 1 and min(values) > 0 and max(values) >= _WIDE * min(values))
