"""What several views draw: heat maps, pictures, colour bars, histograms and bar charts."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.pixels import Pixels
from ctn_gui.core.records import thinned_steps
from ctn_gui.inspection import algebra, colours, methods
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.figure import Box, Figure, Point, Spot
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, NothingToShow
from ctn_gui.io.display import DisplayTransform

Values = NDArray[np.floating]
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_BINS = 41
_MOST_POINTS = 150


def number(value: float, digits: int = 3) -> str:
    digits = digits if abs(value) >= 1e5 else max(digits, len(f"{abs(value):.0f}"))
    return f"{value + 0:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("-", "−")


def numbers(values: Any) -> str:
    return ", ".join(number(value, 5) for value in np.atleast_1d(values))


def subscript(letter: str, index: int) -> str:
    """Such as G₁ for index 0."""
    return letter + str(index + 1).translate(_SUBSCRIPTS)


def dimensions(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def best_grid(box: Box, count: int, aspect: float = 1) -> tuple[int, int]:
    """The rows and columns that make `count` cells of this height over width largest."""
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
    """Signed values, h × w or h × w × 3, which the pointer can read. A click makes `choice`."""
    # No more cells are coloured than the box has pixels for, on a dense screen.
    down, across = (
        max(1, int(cells / (2 * room)))
        for cells, room in zip(values.shape, (box.height, box.width), strict=False)
    )
    figure.raster(box, colours.signed(values[::down, ::across], limit))
    if values.ndim == 2:
        figure.shape(box, outline="border")

    def read(row: int, column: int) -> str:
        return f"{name}, row {row}, column {column}: {numbers(values[row, column])}"

    choose = (lambda *_: choice) if choice else None
    figure.spots.append(Spot(box, read, choose, (values.shape[0], values.shape[1])))


def picture(
    figure: Figure, box: Box, pixels: Pixels, look: DisplayTransform, down: float = 0
) -> Box:
    """Draw it as large as fits, and return where."""
    place = box.fitted(len(pixels), pixels.shape[1], down)
    figure.raster(place, look.colours(pixels), smooth=True)
    return place


def tag(figure: Figure, box: Box, text: str) -> None:
    """A label in the corner of a picture."""
    size = 0.85 if box.width > 6 * figure.em else 0.75
    width = min(box.width, size * figure.em * (0.48 * len(text) + 0.9))
    place = Box(box.x, box.y, width, 1.35 * size * figure.em)
    figure.shape(place, "#20242a")
    figure.text(place, text, "#ffffff", size)


def mark(figure: Figure, box: Box) -> None:
    """An outline that shows on any picture."""
    figure.shape(box, outline="#000000", width=4.5)
    figure.shape(box, outline=colours.MARKER_INK, width=2.5)


def colour_bar(figure: Figure, box: Box, ends: tuple[str, str], as_colour: bool = False) -> None:
    """A strip with labels under it. `as_colour` is the ramp of each channel of a colour picture."""
    strip, labels = box.split_bottom(1.2 * figure.em)
    ramp = np.linspace(-1, 1, 255, dtype=np.float32)[None]
    figure.raster(strip, colours.signed(np.dstack([ramp] * 3) if as_colour else ramp, 1))
    figure.shape(strip, outline="border")
    low, middle, high = labels.grid(1, 3, 0)
    figure.text(low, ends[0], "muted", 0.85, align="left")
    figure.text(middle, "0", "muted", 0.85)
    figure.text(high, ends[1], "muted", 0.85, align="right")


def ends(limit: float) -> tuple[str, str]:
    return number(-limit, 2), "+" + number(limit, 2)


def shares(values: Values, limit: float) -> Values:
    """The share of the values in each bin from −limit to limit. The end bins take those beyond."""
    counts = np.bincount(colours.levels(values, limit).ravel(), minlength=255)
    return np.add.reduceat(counts, np.arange(_BINS) * 255 // _BINS) / values.size


def histogram(
    figure: Figure, box: Box, values: Values, limit: float, beside: Values | None = None
) -> None:
    """Bars for `values`, and a line for the values `beside` them."""
    edges = np.append(np.arange(_BINS) * 255 // _BINS, 255)
    found = [shares(each, limit) for each in (values, beside) if each is not None]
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
        low, high = ((edges[column + side] - 127.5) / 127 * limit for side in (0, 1))
        span = f"from {number(low)} to {number(high)}"
        span = {0: f"below {number(high)}", _BINS - 1: f"above {number(low)}"}.get(column, span)
        return f"{found[0][column]:.1%} of the values are {span}"

    figure.spots.append(Spot(box, read, cells=(1, _BINS)))


def bar_chart(figure: Figure, box: Box, values: Values, name: Callable[[int], str]) -> None:
    """Magnitudes in order, with the largest marked on the axis."""
    axis, plot = box.split_left(2.8 * figure.em, 0.3 * figure.em)
    plot, below = plot.split_bottom(1.2 * figure.em)
    axis = axis.split_top(plot.height)[0]
    top = float(values.max()) or 1
    figure.text(axis.split_top(figure.em)[0], number(top), "muted", 0.85, align="right")
    figure.text(axis.split_bottom(figure.em)[1], "0", "muted", 0.85, align="right")
    count = len(values)
    if count <= 64:
        places = zip(plot.grid(1, count, 0), below.grid(1, count, 0), values, strict=True)
        for order, (place, label, value) in enumerate(places, 1):
            figure.shape(place.part(0.12, 1 - value / top, 0.76, value / top), "accent")
            if count <= 8:
                figure.text(label, str(order), "muted", 0.85)
    else:
        points = [plot.at((k + 0.5) / count, 1 - value / top) for k, value in enumerate(values)]
        figure.line(points, "accent", 2)
    if count > 8:
        figure.text(below, "1", "muted", 0.85, align="left")
        figure.text(below, str(count), "muted", 0.85, align="right")
    figure.line([plot.at(0, 0), plot.at(0, 1), plot.at(1, 1)], "border")
    figure.spots.append(
        Spot(plot, lambda _, k: f"{name(k)}: {number(values[k], 5)}", cells=(1, count))
    )


class Curve(NamedTuple):
    steps: Values
    values: Values
    ink: str
    width: float = 2
    dashed: bool = False


def log_chart(
    figure: Figure, box: Box, curves: Sequence[Curve], last: float, cursor: int | None = None
) -> None:
    """Values against the steps up to `last`, both on logarithmic axes."""
    em, last = figure.em, max(last, 1)
    axis, plot = box.split_left(3.4 * em, 0.4 * em)
    plot, below = plot.split_bottom(1.4 * em)
    drawn = [np.flatnonzero(np.isfinite(each.values) & (each.values > 0)) for each in curves]
    drawn = [thinned_steps(each, _MOST_POINTS) for each in drawn]
    logs = [np.log10(each.values[kept]) for each, kept in zip(curves, drawn, strict=True)]
    if not len(every := np.concatenate(logs)):
        figure.text(box, "It is 0 so far.", "muted")
        return
    low, high = float(every.min()) - 0.05, float(every.max()) + 0.05

    def at(step: float, log: float) -> Point:
        return plot.at(math.log1p(step) / math.log1p(last), (high - float(log)) / (high - low))

    for log in _ticks(low, high):
        x, y = at(0, log)
        figure.line([(x, y), (plot.right, y)], "hover")
        label = Box(axis.x, y - em / 2, axis.width, em)
        figure.text(label, number(10**log, 2), "muted", 0.85, align="right")
    for step in (0, *(10**power for power in range(int(math.log10(last)) + 1))):
        x = at(step, low)[0]
        figure.line([(x, plot.y), (x, plot.bottom)], "hover")
        if x < plot.right - 5 * em:
            figure.text(Box.around((x, below.centre[1]), 4 * em, em), f"{step:,}", "muted", 0.85)
    figure.text(below, f"step {last:,.0f}", "muted", 0.85, align="right")
    for curve, kept, values in zip(curves, drawn, logs, strict=True):
        if len(kept):
            figure.line([*map(at, curve.steps[kept], values)], curve.ink, curve.width, curve.dashed)
    if cursor is not None:
        x = at(cursor, low)[0]
        figure.line([(x, plot.y), (x, plot.bottom)], "text", 1.5)
    figure.line([plot.at(0, 0), plot.at(0, 1), plot.at(1, 1)], "border")


def _ticks(low: float, high: float) -> list[float]:
    """Logarithms of a few round numbers in this range."""
    powers = range(math.floor(low), math.ceil(high) + 1)
    for factors in ((1,), (1, 3), (1, 2, 3, 5), (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)):
        ticks = [
            p + math.log10(f) for p in powers for f in factors if low <= p + math.log10(f) <= high
        ]
        if len(ticks) >= 2:
            break
    return ticks[:: math.ceil(len(ticks) / 4) or 1]


def core_menu(noun: str, cores: Cores, choices: Choices) -> Control:
    """Chooses one of the cores, or its network."""
    entries = [f"{noun} {k} · {name}" for k, name in enumerate(algebra.modes_of(cores), 1)]
    return Control.menu(noun, f"Which {noun.lower()}.", "core", choices.core, entries)


def require_cores(snapshot: Snapshot, view: str = Choices.view) -> Cores:
    """The snapshot's internals, or the reason why it has none."""
    subject, internals = snapshot.subject, snapshot.internals
    stack = subject.stack is not None
    remedy = next(
        iter(methods.with_view(view, stack) or methods.with_view(Choices.view, stack)), ""
    )
    if not subject.algorithm:
        raise NothingToShow("Run a method, and what it learns appears here.", remedy)
    if not methods.inspection_of(snapshot).has_cores:
        reason = f"{subject.title} is not a tensor method: it has no cores and no weights."
        raise NothingToShow(reason, remedy)
    if internals is None and snapshot.pixels is not None and snapshot.step is None:
        raise NothingToShow("This run ended before it had made any cores.", remedy)
    if internals is None:
        raise NothingToShow("What the run has learned appears with its next step.")
    if not all(np.isfinite(core).all() for core in internals.cores):
        raise NothingToShow("The run had diverged by this step: its cores are no longer numbers.")
    return internals


def which_part(snapshot: Snapshot) -> str:
    """A sentence for a caption, if the cores describe less than the whole picture."""
    area = snapshot.modelled
    if (area.height, area.width) == snapshot.subject.picture.shape[:2]:
        return ""
    return f" Shown for one tile of the picture: {area}."


def chosen_pixel(choices: Choices, area: Rect) -> tuple[int, int]:
    # The very middle would have the index 0 in seven modes, which explains little.
    default = area.top + area.height * 15 // 41, area.left + area.width * 18 // 41
    return area.nearest(*(choices.pixel or default))
