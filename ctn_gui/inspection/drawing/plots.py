"""These functions draw heat maps, pictures, colour bars, histograms and charts on a figure."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.data.plane_geometry import PlaneGeometry
from ctn_gui.core.records import thinned_steps
from ctn_gui.inspection.drawing import colours
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot, Point
from ctn_gui.inspection.drawing.labels import format_number, format_numbers
from ctn_gui.io.display import DisplayTransform

Values = NDArray[np.floating]
_BINS = 41
_MOST_POINTS = 150


def best_grid(box: Box, count: int, aspect: float = 1) -> tuple[int, int]:
    """Return the numbers of rows and columns that make `count` cells in a box largest.

    `aspect` is a cell's height divided by its width.
    """
    grids = ((math.ceil(count / columns), columns) for columns in range(1, count + 1))
    return max(grids, key=lambda grid: min(box.height / grid[0] / aspect, box.width / grid[1]))


def heat_map(
    figure: Figure,
    box: Box,
    values: Values,
    limit: float,
    name: str,
    choice: Mapping[str, Any] | None = None,
) -> None:
    """Draw signed values as a heat map, whose cells show their values under the pointer.

    Parameters
    ----------
    figure : Figure
        The figure to draw on.
    box : Box
        The rectangle that the heat map fills.
    values : (h, w) or (h, w, 3) ndarray of float
        A matrix is drawn from blue through white to orange. Three channels are drawn in colour,
        with zero as mid-grey.
    limit : float
        The colour scale runs from ``-limit`` to ``+limit``. Larger values are clipped.
    name : str
        The name of the array, which is shown with the value under the pointer.
    choice : mapping, optional
        The changes to the `Choices` that a click makes, such as ``{"core": 2}``.

    Examples
    --------
    >>> figure = Figure(400, 300, em=14)
    >>> heat_map(figure, figure.box, np.eye(4), 1.0, "Identity")
    >>> figure.spots[0].read(2, 2)
    'Identity, row 2, column 2: 1'
    """
    # No more cells are coloured than the box has pixels for, on a dense screen.
    down, across = (
        max(1, int(cells / (2 * room)))
        for cells, room in zip(values.shape, (box.height, box.width), strict=False)
    )
    figure.raster(box, colours.signed_colours(values[::down, ::across], limit))
    if values.ndim == 2:
        figure.shape(box, outline="border")

    def read(row: int, column: int) -> str:
        """Return the text for the value under the pointer."""
        return f"{name}, row {row}, column {column}: {format_numbers(values[row, column])}"

    choose = (lambda *_: choice) if choice else None
    figure.spots.append(Hotspot(box, read, choose, (values.shape[0], values.shape[1])))


def draw_picture(
    figure: Figure, box: Box, pixels: Pixels, look: DisplayTransform, down: float = 0
) -> Box:
    """Draw a picture as large as fits in `box`, and return the rectangle that it covers.

    `down` places it vertically: 0 at the top, and 1 at the bottom.
    """
    place = box.fitted(len(pixels), pixels.shape[1], down)
    figure.raster(place, look.colours(pixels), smooth=True)
    return place


def draw_slice(
    figure: Figure, box: Box, colours: NDArray[np.uint8], geometry: PlaneGeometry
) -> None:
    """Draw h × w × 3 colours as large as fits in `box`, in their true shape, with side labels."""
    width, height = geometry.size(colours.shape)
    place, em = box.fitted(height, width), figure.em
    figure.raster(place, colours, smooth=True)
    shares = (0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)
    for letter, (across, down) in zip(geometry.sides, shares, strict=False):
        left, top = place.x + across * (place.width - em), place.y + down * (place.height - em)
        figure.shape(tag := Box(left, top, em, em), "#20242a")
        figure.text(tag, letter, "#ffffff", 0.75)


def draw_tag(figure: Figure, box: Box, text: str) -> None:
    """Draw a small white-on-dark label in the top left corner of a box."""
    size = 0.85 if box.width > 6 * figure.em else 0.75
    width = min(box.width, size * figure.em * (0.48 * len(text) + 0.9))
    place = Box(box.x, box.y, width, 1.35 * size * figure.em)
    figure.shape(place, "#20242a")
    figure.text(place, text, "#ffffff", size)


def draw_highlight(figure: Figure, box: Box) -> None:
    """Outline a box in yellow on black, which stands out on any picture."""
    figure.shape(box, outline="#000000", width=4.5)
    figure.shape(box, outline=colours.MARKER_INK, width=2.5)


def colour_bar(figure: Figure, box: Box, ends: tuple[str, str], as_colour: bool = False) -> None:
    """Draw a colour bar, labelled with `ends` at its ends and 0 in the middle.

    It shows the diverging map or, with `as_colour`, the grey ramp that each channel of a colour
    picture follows.
    """
    strip, labels = box.split_bottom(1.2 * figure.em)
    ramp = np.linspace(-1, 1, 255, dtype=np.float32)[None]
    figure.raster(strip, colours.signed_colours(np.dstack([ramp] * 3) if as_colour else ramp, 1))
    figure.shape(strip, outline="border")
    low, middle, high = labels.grid(1, 3, 0)
    figure.text(low, ends[0], "muted", 0.85, align="left")
    figure.text(middle, "0", "muted", 0.85)
    figure.text(high, ends[1], "muted", 0.85, align="right")


def limit_labels(limit: float) -> tuple[str, str]:
    """Return the labels for the two ends of a colour bar, −limit and +limit."""
    return format_number(-limit, 2), "+" + format_number(limit, 2)


def _bin_fractions(values: Values, limit: float) -> Values:
    """Return the fraction of the values in each histogram bin from −limit to +limit.

    The two end bins also count the values beyond the limits.
    """
    counts = np.bincount(colours.diverging_levels(values, limit).ravel(), minlength=255)
    return np.add.reduceat(counts, np.arange(_BINS) * 255 // _BINS) / values.size


def histogram(
    figure: Figure, box: Box, values: Values, limit: float, beside: Values | None = None
) -> None:
    """Draw a histogram of `values` from −limit to +limit as bars, and of `beside` as a line."""
    edges = np.append(np.arange(_BINS) * 255 // _BINS, 255)
    found = [_bin_fractions(each, limit) for each in (values, beside) if each is not None]
    # Bins differ in width by one level, which must not show as ripples.
    densities = [each / np.diff(edges) for each in found]
    top = max(each.max() for each in densities)
    for place, density in zip(box.grid(1, _BINS, 0), densities[0], strict=True):
        if density:
            figure.shape(place.part(0, 1 - density / top, 0.9, density / top), "accent")
    for density in densities[1:]:
        points = [box.at((k + 0.5) / _BINS, 1 - each / top) for k, each in enumerate(density)]
        figure.line(points, colours.SECOND_INK, 1.5)

    def read(_: int, column: int) -> str:
        """Return the text for the bin under the pointer."""
        low, high = ((edges[column + side] - 127.5) / 127 * limit for side in (0, 1))
        if column == 0:
            span = f"below {format_number(high)}"
        elif column == _BINS - 1:
            span = f"above {format_number(low)}"
        else:
            span = f"from {format_number(low)} to {format_number(high)}"
        return f"{found[0][column]:.1%} of the values are {span}"

    figure.spots.append(Hotspot(box, read, cells=(1, _BINS)))


def bar_chart(
    figure: Figure, box: Box, values: Values, name: Callable[[int], str], first: int = 1
) -> None:
    """Draw non-negative values as bars, with the largest value marked on the axis.

    Parameters
    ----------
    figure : Figure
        The figure to draw on.
    box : Box
        The rectangle that the chart and its axes fill.
    values : (n,) ndarray of float
        The heights of the bars, from left to right. More than 64 are drawn as a line.
    name : callable
        ``name(k)`` returns the name of bar `k`, from 0. It is shown under the pointer.
    first : int
        The number under the first bar.

    Examples
    --------
    >>> figure = Figure(400, 300, em=14)
    >>> bar_chart(figure, figure.box, np.array([3.0, 1.5]), lambda k: f"Value {k + 1}")
    >>> figure.spots[0].read(0, 1)
    'Value 2: 1.5'
    """
    axis, plot = box.split_left(2.8 * figure.em, 0.3 * figure.em)
    plot, below = plot.split_bottom(1.2 * figure.em)
    axis = axis.split_top(plot.height)[0]
    top = float(values.max()) or 1
    figure.text(axis.split_top(figure.em)[0], format_number(top), "muted", 0.85, align="right")
    figure.text(axis.split_bottom(figure.em)[1], "0", "muted", 0.85, align="right")
    count = len(values)
    if count <= 64:
        places = zip(plot.grid(1, count, 0), below.grid(1, count, 0), values, strict=True)
        for order, (place, label, value) in enumerate(places, first):
            figure.shape(place.part(0.12, 1 - value / top, 0.76, value / top), "accent")
            if count <= 8:
                figure.text(label, str(order), "muted", 0.85)
    else:
        points = [plot.at((k + 0.5) / count, 1 - value / top) for k, value in enumerate(values)]
        figure.line(points, "accent", 2)
    if count > 8:
        figure.text(below, str(first), "muted", 0.85, align="left")
        figure.text(below, str(first + count - 1), "muted", 0.85, align="right")
    figure.line([plot.at(0, 0), plot.at(0, 1), plot.at(1, 1)], "border")
    figure.spots.append(
        Hotspot(plot, lambda _, k: f"{name(k)}: {format_number(values[k], 5)}", cells=(1, count))
    )


class Curve(NamedTuple):
    """The points and the line style of one curve in a `log_chart`."""

    steps: Values
    values: Values
    ink: str
    width: float = 2
    dashed: bool = False


def log_chart(
    figure: Figure,
    box: Box,
    curves: Sequence[Curve],
    last: float,
    cursor: int | None = None,
    unit: str = "step",
) -> None:
    """Plot curves against the steps from 0 to `last`, with both axes logarithmic.

    A vertical line marks the step `cursor`, if one is given. `unit` is the word for a step.
    """
    em, last = figure.em, max(last, 1)
    axis, plot = box.split_left(3.4 * em, 0.4 * em)
    plot, below = plot.split_bottom(1.4 * em)
    drawn = [np.flatnonzero(np.isfinite(each.values) & (each.values > 0)) for each in curves]
    drawn = [thinned_steps(each, _MOST_POINTS) for each in drawn]
    logs = [np.log10(each.values[kept]) for each, kept in zip(curves, drawn, strict=True)]
    every = np.concatenate(logs)
    if not len(every):
        figure.text(box, "It is 0 so far.", "muted")
        return
    low, high = float(every.min()) - 0.05, float(every.max()) + 0.05

    def at(step: float, log: float) -> Point:
        """Return the point in the figure for a step and the logarithm of a value."""
        return plot.at(math.log1p(step) / math.log1p(last), (high - float(log)) / (high - low))

    for log in log_ticks(low, high):
        x, y = at(0, log)
        figure.line([(x, y), (plot.right, y)], "hover")
        label = Box(axis.x, y - em / 2, axis.width, em)
        figure.text(label, format_number(10**log, 2), "muted", 0.85, align="right")
    for step in (0, *(10**power for power in range(int(math.log10(last)) + 1))):
        x = at(step, low)[0]
        figure.line([(x, plot.y), (x, plot.bottom)], "hover")
        if x < plot.right - 5 * em:
            figure.text(Box.around((x, below.centre[1]), 4 * em, em), f"{step:,}", "muted", 0.85)
    figure.text(below, f"{unit} {last:,.0f}", "muted", 0.85, align="right")
    for curve, kept, values in zip(curves, drawn, logs, strict=True):
        if len(kept):
            figure.line([*map(at, curve.steps[kept], values)], curve.ink, curve.width, curve.dashed)
    if cursor is not None:
        x = at(cursor, low)[0]
        figure.line([(x, plot.y), (x, plot.bottom)], "text", 1.5)
    figure.line([plot.at(0, 0), plot.at(0, 1), plot.at(1, 1)], "border")


def log_ticks(low: float, high: float) -> list[float]:
    """Return the base-10 logarithms of a few round numbers from 10**low to 10**high."""
    powers = range(math.floor(low), math.ceil(high) + 1)
    for factors in ((1,), (1, 3), (1, 2, 3, 5), (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)):
        ticks = [
            p + math.log10(f) for p in powers for f in factors if low <= p + math.log10(f) <= high
        ]
        if len(ticks) >= 2:
            break
    return ticks[:: math.ceil(len(ticks) / 4) or 1]
