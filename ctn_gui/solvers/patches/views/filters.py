"""Drawing Patch CTN's first layers. Each unit's weights are a small picture, its filter."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.noise_level import OPPONENT
from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control
from ctn_gui.solvers.patches.views.run import Unit

_MODES = "weights", "change"


@dataclass(frozen=True, kw_only=True)
class UnitChoices(Choices):
    """The choices of Patch CTN's views: a `unit` of the network `core`, and those switched off."""

    unit: int = 0
    switched_off: frozenset[Unit] = frozenset()


def filters_of(cores: Cores, name: str = "first") -> Floats:
    """Return the named first layer as networks × units × S × S × C, in the picture's colours.

    Each channel's mean is left out, since the contexts have none.
    """
    count, channels, weights = len(cores.shape), cores.shape[-1], cores.learned[name]
    side = math.isqrt(weights.shape[1] // channels)
    filters = np.moveaxis(weights.reshape(count, -1, channels, side, side), 2, -1)
    filters = filters - filters.mean((2, 3), keepdims=True)
    return filters @ OPPONENT if channels == 3 else filters


def shown_filters(cores: Cores, choices: Choices) -> Floats:
    """Return the filters or, in the mode "change", how far they have moved from their start."""
    filters = filters_of(cores)
    return filters - filters_of(cores, "first_initial") if choices.mode == "change" else filters


def filter_colours(values: Floats, limit: float) -> colours.Colours:
    """Return the colours of one filter, S × S × 3, with zero as mid-grey."""
    return colours.signed_colours(np.broadcast_to(values, (*values.shape[:2], 3)), limit)


def network_names(cores: Cores) -> list[str]:
    """Return a label for each network, with what the index of its core picks in a patch."""
    picks = [f"{1 << k}×{1 << k} blocks" if k else "pixels" for k in range(len(cores.shape) - 1)]
    return [f"Network {k} · {pick}" for k, pick in enumerate([*picks, "colour"], 1)]


def mode_control(choices: Choices) -> Control:
    """Return the tabs that choose between the filters and their change."""
    tips = "The filters as they are.", "How far the filters have moved since the start of the run."
    return Control(
        "tabs",
        "What to show",
        "How the filters are drawn.",
        int(choices.mode == "change"),
        lambda index: {"mode": _MODES[index]},
        ("Filters", "Change"),
        tips,
    )


def draw_networks(
    figure: Figure,
    box: Box,
    cores: Cores,
    choices: Choices,
    spot: Callable[[Box, Unit], Hotspot],
    crossed: Collection[Unit] = (),
) -> dict[Unit, Box]:
    """Draw each network's filters under its name, and return where each filter is.

    `spot` makes the hotspot of a filter, and those that are `crossed` are struck out.
    """
    filters, heading = shown_filters(cores, choices), 1.25 * figure.em
    count, width = filters.shape[:2]
    arrangements = (_arranged(box, grid, width, heading) for grid in ((count, 1), (1, count)))
    pitch, columns, bands = max(arrangements, key=lambda each: each[0])
    gap, places = max(1, round(0.07 * pitch)), {}
    for network, (name, band) in enumerate(zip(network_names(cores), bands, strict=True)):
        title, band = band.split_top(heading)
        label = name if title.width > 11 * figure.em else name.removeprefix("Network ")
        figure.text(title, label, size=0.9, bold=True, align="left")
        for index, values in enumerate(filters[network]):
            row, column = divmod(index, columns)
            place = Box(band.x + column * pitch, band.y + row * pitch, pitch - gap, pitch - gap)
            limit = colours.max_abs(filters if choices.shared_scale else values)
            is_crossed = (network, index) in crossed
            figure.raster(place, filter_colours(values, 4 * limit if is_crossed else limit))
            if is_crossed:
                for start in (0, 1):
                    figure.line([place.at(start, 0), place.at(1 - start, 1)], colours.MARKER_INK, 2)
            figure.spots.append(spot(place, (network, index)))
            places[network, index] = place
    return places


def _arranged(
    box: Box, grid: tuple[int, int], units: int, heading: float
) -> tuple[float, int, list[Box]]:
    """Lay out networks of so many units in a grid of rows and columns, each under a heading.

    Return the distance between filters, the filters in a row, and each network's box.
    """
    down, across, gap = *grid, 0.3 * heading
    room = box.grid(down, across, gap)[0].split_top(heading)[1]
    rows, columns = plots.best_grid(room, units)
    pitch = min(room.height / rows, room.width / columns)
    width, height = across * (columns * pitch + gap), down * (rows * pitch + heading + gap)
    return pitch, columns, Box.around(box.centre, width - gap, height - gap).grid(down, across, gap)


def unit_name(unit: Unit) -> str:
    """Return a unit's name, such as "Network 1, unit 5"."""
    return f"Network {unit[0] + 1}, unit {unit[1] + 1}"


def choosing_spot(place: Box, unit: Unit, *, on_hover: bool = False) -> Hotspot:
    """Return the hotspot with which a click, or also the pointer alone, chooses a unit."""
    choice = {"core": unit[0], "unit": unit[1]}
    return Hotspot(place, lambda *_: unit_name(unit), lambda *_: choice, follows_pointer=on_hover)


def draw_miniature(figure: Figure, box: Box, snapshot: Snapshot, choices: Choices) -> Changes:
    """Draw the filters for the Weights panel, and return the choices that open the full view."""
    em = figure.em
    note, box = box.split_top(1.25 * em)
    what = (
        "how one unit's filter has changed"
        if choices.mode == "change"
        else "a pattern that one unit looks for"
    )
    figure.text(note, f"Each square is {what}.", "muted", 0.9)
    draw_networks(figure, box, snapshot.cores, choices, choosing_spot)
    return {"view": "weights"}
