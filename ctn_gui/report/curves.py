"""These functions turn the curves of runs into points to plot, and average them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctn_gui.core.records import thinned_steps
from ctn_gui.report.chart_data import Numbers
from ctn_gui.report.comparison import Entry, EntryState

# The quantities that are plotted on a logarithmic axis.
LOGARITHMIC = ("loss", "error")
_MOST_POINTS = 300


class Curve(NamedTuple):
    """The points of one run, or the mean of several runs."""

    x: Numbers
    y: Numbers
    result: tuple[float, float] | None  # the x and y of what was kept, once the run has ended
    band: tuple[Numbers, Numbers] | None = None  # one standard deviation below and above `y`


def run_curve(entry: Entry, y: str, x: str) -> Curve:
    """Return one run's curve of the quantity `y` against "step" or "seconds"."""
    assert entry.curves is not None
    across, up = getattr(entry.curves, x), getattr(entry.curves, "loss" if y == "error" else y)
    if y in ("held_out", "error"):
        up = 255 * np.sqrt(up)
    kept = np.flatnonzero(np.isfinite(up) & (up > 0 if y in LOGARITHMIC else True))
    kept = thinned_steps(kept, _MOST_POINTS)
    final = entry.figures.get(y, up[kept[-1]] if len(kept) else np.nan)
    if entry.state is EntryState.RUNNING or not np.isfinite(final):
        return Curve(across[kept], up[kept], None)
    end = entry.figures["seconds"] if x == "seconds" else max([1, *across[-1:]])
    if x == "step" and y in ("psnr", "held_out"):
        end = max(1, entry.kept_step)
    across, up = across[kept], up[kept]
    # PSNR is measured at few steps. Its curve leads to the result unless an earlier step was kept.
    if y == "psnr" and len(kept) and entry.kept_step == entry.curves.step[-1]:
        across, up = np.append(across, end), np.append(up, final)
    return Curve(across, up, (end, final))


def mean_curve(curves: Sequence[Curve], geometric: bool = False) -> Curve:
    """Return the mean of several runs' curves, with a band of one standard deviation.

    A run that has ended keeps its last value, so every point is the mean of the same runs. For that
    reason there are no points if any run has none.

    Parameters
    ----------
    curves
        The runs' curves, which may have been measured at different places.
    geometric
        Whether to take the mean and the deviation of the logarithms, as suits a logarithmic axis.
    """
    if len(curves) == 1:
        return curves[0]
    forward, back = (np.log, np.exp) if geometric else (np.positive, np.positive)
    result = None
    if len(results := [each.result for each in curves if each.result]) == len(curves):
        ends, finals = np.transpose(results)
        result = float(ends.mean()), float(back(forward(finals).mean()))
    if not all(len(each.x) for each in curves):
        return Curve(np.empty(0), np.empty(0), result)
    places = np.unique(np.concatenate([each.x for each in curves]))
    places = places[places >= max(each.x[0] for each in curves)]
    places = places[thinned_steps(np.arange(len(places)), _MOST_POINTS)]
    values = np.array([np.interp(places, each.x, forward(each.y)) for each in curves])
    mean, deviation = values.mean(0), values.std(0, ddof=1)
    return Curve(places, back(mean), result, (back(mean - deviation), back(mean + deviation)))
