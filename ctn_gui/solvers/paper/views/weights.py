"""The First layer view shows the first layer of CTN's networks, beside an untrained control."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection import algebra
from ctn_gui.inspection.choices import CHANNELS, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.labels import format_number, subscript
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control, NothingToShow
from ctn_gui.inspection.views import common
from ctn_gui.inspection.views.weights import mode_control, scale_control, tile_hint
from ctn_gui.solvers.paper.views import first_layer
from ctn_gui.solvers.paper.views.first_layer import FirstLayer

# Standardised pictures are shown out to this many deviations.
DEVIATIONS = 2.5
_TITLES = {
    "paper": "First layer: weights × restored picture",
    "weights": "First layer: the weights",
    "change": "First layer: change since the start",
}
_CAPTIONS = {
    "paper": "The paper's Figure 4: weights times the restored picture, standardised. Untrained"
    " weights show the picture too, so a likeness alone is no sign of learning. Change shows what"
    " training added.",
    "weights": "Each core network has one weight per unit for every value of its 128×128×3 input.",
    "change": "The weights now, less the weights at the start of this run.",
}
_RANK_ONE = " On one picture Adam moves all of a unit's weights equally far, by the input's sign."


@dataclass(frozen=True, kw_only=True)
class FirstLayerChoices(Choices):
    """The choices of CTN's First layer view."""

    units: bool = False  # one core network's 16 units, in place of the nine averages
    unit: int = 0
    control: bool = True
    plane: int | None = None  # one colour plane of the weights, or all three as colour


@dataclass(frozen=True, eq=False)
class Panel:
    """One titled grid of tiles, such as the trained weights or the untrained control."""

    title: str
    tiles: Floats  # N × h × w × 3
    modes: tuple[str, ...]  # what each core's index chooses
    labels: Sequence[str] = ()  # for the tiles, in place of the modes


def controls(snapshot: Snapshot, chosen: Choices) -> list[Control]:
    """Return the controls for the mode, the network, the channel, the control and the scale."""
    choices, names = FirstLayerChoices.of(chosen), algebra.modes_of(snapshot.cores)
    paper = "Weights × picture", "The paper's Figure 4: the weights times the restored picture."
    networks = Control(
        "menu",
        "Cores or units",
        "All the networks, or one's 16 units.",
        min(choices.core + 1, len(names)) if choices.units else 0,
        lambda k: {"units": k > 0, "core": k - 1 if k else choices.core, "enlarged": False},
        ["All cores", *(f"Units of {k} · {name}" for k, name in enumerate(names, 1))],
    )
    plane = Control(
        "menu",
        "Colour plane",
        "All three planes, or one as a heat map.",
        0 if choices.plane is None else choices.plane + 1,
        lambda k: {"plane": k - 1 if k else None},
        ["In colour", *map(str.capitalize, CHANNELS)],
    )
    tip = "Show the same view of untrained weights beside it."
    control = Control.switch("Control", tip, "control", choices.control)
    return [mode_control(choices, *paper), networks, plane, control, scale_control(choices)]


def draw(figure: Figure, snapshot: Snapshot, chosen: Choices, pretrained: bool) -> None:
    """Draw the First layer view: a grid of tiles for each panel, and a histogram as the legend."""
    layer, choices = FirstLayer.of(snapshot.cores), FirstLayerChoices.of(chosen)
    figure.title, figure.hint = _TITLES[choices.mode], tile_hint(choices)
    core = min(choices.core, len(layer.initial) - 1)
    mode = algebra.modes_of(snapshot.cores)[core]
    figure.caption = _CAPTIONS[choices.mode]
    if choices.mode == "change" and layer.shift is not None:
        figure.caption += _RANK_ONE
    if choices.units:
        figure.caption += f" These are the units of core network {core + 1} ({mode})."
    else:
        figure.caption += " Each image is one core network, averaged over its 16 units"
        if snapshot.cores.folded:
            figure.caption += "; its core tells apart squares of the size shown"
        figure.caption += "."
    if snapshot.parts and layer.dense_change is not None and choices.mode != "paper":
        figure.caption += " The tiles that ran together share these weights."
    else:
        figure.caption += common.tile_caption(snapshot)
    shown, em = panels_of(snapshot, choices, pretrained), figure.em
    box = figure.box.inset(0.6 * em)
    if (box.width - 15 * em) / len(shown) > box.height - 6.8 * em:  # wide: the legend goes beside
        width = min(box.width, len(shown) * box.height + 16 * em)
        body, legend = Box.around(box.centre, width, box.height).split_left(width - 15 * em, em)
        legend = legend.split_top(figure.line_height)[1].split_top(15 * em)[0]
        chart, key = legend.split_top(8 * em, 0.5 * em)
    else:
        body, legend = box.split_bottom(4.6 * em, 0.6 * em)
        legend = Box.around(legend.centre, min(legend.width, 52 * em), legend.height)
        chart, key = legend.split_left(0.5 * legend.width, em)
    limits = draw_panels(figure, body, shown, choices, least=_limit_beside(snapshot, choices))
    note = _draw_histogram(figure, chart, shown, limits, choices)
    figure.text(key, note, "muted", 0.92, align="left", wrap=True)


def panels_of(snapshot: Snapshot, choices: FirstLayerChoices, pretrained: bool) -> list[Panel]:
    """Return the panels for the chosen mode: the trained layer and, if wanted, its control."""
    layer, modes = FirstLayer.of(snapshot.cores), algebra.modes_of(snapshot.cores)
    core = min(choices.core, len(layer.initial) - 1)
    if choices.units and layer.only_mean:
        raise NothingToShow(
            "A replay of several tiles or pictures keeps only the mean of the units."
            " Move the slider to the end to see each unit."
        )
    if choices.mode == "change":
        change = layer.change(core) if choices.units else layer.mean_change()
        found = [Panel("Change", change, modes)]
        if layer.direction is not None and choices.control:
            found.append(Panel("Sign of the input", layer.direction[None], modes))
        return found
    trained = layer.weights(core) if choices.units else first_layer.mean_weights(layer)
    found = [Panel("Trained", trained, modes)]
    if choices.control:
        control = _untrained_weights(layer, core if choices.units else None, pretrained)
        found.append(Panel("Untrained control", control, modes))
    if choices.mode == "weights":
        return found
    if snapshot.cores.folded:
        small = first_layer.halve_size(snapshot.restored(snapshot.modelled))
    else:  # the weights lie on a summary of the tensor
        small = snapshot.cores.learned["input"].astype(np.float32)
    return [
        replace(each, tiles=first_layer.paper_pictures(each.tiles, small, choices.one_scale))
        for each in found
    ]


def draw_panels(
    figure: Figure,
    box: Box,
    shown: list[Panel],
    choices: FirstLayerChoices,
    headed: bool = True,
    least: float = 0,
) -> list[list[float]]:
    """Draw panels side by side as square grids. Return each drawn tile's colour limit.

    A scale that the tiles share reaches at least to `least`.
    """
    heading = figure.line_height + 0.2 * figure.em if headed else 0
    gap = min(1.5 * figure.em, 0.025 * box.width)
    side = max(1, min((box.width - gap * (len(shown) - 1)) / len(shown), box.height - heading))
    room = Box.around(box.centre, side * len(shown) + gap * (len(shown) - 1), side + heading)
    limits = _colour_limits(shown, choices, least)
    for panel, place, panel_limits in zip(
        shown, room.grid(1, len(shown), gap), limits, strict=True
    ):
        place = figure.heading(place, panel.title) if headed else place
        drawn = _visible_tiles(panel, choices)
        across = math.ceil(len(drawn) ** 0.5)
        for index, cell in zip(drawn, place.grid(across, across, 2 + side / 200), strict=False):
            _draw_tile(figure, cell, panel, index, panel_limits[index], choices)
    return [
        [each[index] for index in _visible_tiles(panel, choices)]
        for panel, each in zip(shown, limits, strict=True)
    ]


def _untrained_weights(layer: FirstLayer, core: int | None, pretrained: bool) -> Floats:
    """Return control weights: one network's units or, if `core` is None, all the means.

    They are CTN's own start. tCTN's start is trained already, so it gets a random draw.
    """
    shape = layer.initial.shape
    if core is None:
        return first_layer.random_means(shape) if pretrained else first_layer.mean_initial(layer)
    if pretrained:
        return first_layer.random_units(shape, core)
    return layer.initial[core].astype(np.float32)


def _limit_beside(snapshot: Snapshot, choices: FirstLayerChoices) -> float:
    """Return the largest value in the same view of the run beside this one, or 0 without one."""
    other = snapshot.beside
    if not (choices.one_scale and other and other.internals) or choices.mode == "paper":
        return 0.0
    if "input" not in other.cores.learned:  # it has no core networks of this kind
        return 0.0
    try:
        return colours.max_abs(panels_of(other, replace(choices, control=False), False)[0].tiles)
    except NothingToShow:
        return 0.0


def _colour_limits(
    shown: list[Panel], choices: FirstLayerChoices, least: float
) -> list[list[float]]:
    """Return the value at the end of the colour scale, for each tile of each panel."""
    if choices.mode == "paper":
        return [[DEVIATIONS] * len(panel.tiles) for panel in shown]
    limits = [[colours.max_abs(tile) for tile in panel.tiles] for panel in shown]
    if choices.one_scale:
        alike = limits[:1] if choices.mode == "change" else limits  # a sign has its own scale
        limits[: len(alike)] = [[max(least, *map(max, alike))] * len(each) for each in alike]
    return limits


def _visible_tiles(panel: Panel, choices: FirstLayerChoices) -> list[int]:
    """Return the indices of the tiles to draw: all, or only the enlarged one."""
    chosen = min(choices.unit if choices.units else choices.core, len(panel.tiles) - 1)
    return [chosen] if choices.enlarged else list(range(len(panel.tiles)))


def _select_channel(tiles: Floats, choices: FirstLayerChoices) -> Floats:
    """Return the chosen colour channel of the tiles, or all three if none is chosen."""
    return tiles if choices.plane is None else tiles[..., choices.plane]


def _draw_tile(
    figure: Figure, cell: Box, panel: Panel, index: int, limit: float, choices: FirstLayerChoices
) -> None:
    """Draw one tile of a panel as a labelled heat map, which a click enlarges or shrinks."""
    values = _select_channel(panel.tiles[index], choices)
    cell = cell.fitted(*values.shape[:2])
    if len(panel.tiles) == 1:
        plots.heat_map(figure, cell, values, limit, panel.title)
        return
    scale = panel.modes[min(choices.core if choices.units else index, len(panel.modes) - 1)]
    name = f"unit {index + 1}" if choices.units else f"core {index + 1} ({scale})"
    choice = {"unit" if choices.units else "core": index, "enlarged": not choices.enlarged}
    plots.heat_map(figure, cell, values, limit, f"{panel.title}, {name}", choice)
    roomy = cell.width > 6 * figure.em
    label = f"{subscript('G', index)} · {scale}" if roomy else scale
    label = str(index + 1) if choices.units else panel.labels[index] if panel.labels else label
    plots.draw_tag(figure, cell, name.capitalize() if choices.enlarged else label)
    if choices.mode != "paper" and not choices.one_scale and roomy:
        corner = cell.split_bottom(1.35 * 0.85 * figure.em)[1]
        plots.draw_tag(figure, corner, "±" + format_number(limit, 2))


def _draw_histogram(
    figure: Figure,
    box: Box,
    shown: list[Panel],
    limits: list[list[float]],
    choices: FirstLayerChoices,
) -> str:
    """Draw a histogram of the tiles on top of a colour bar. Return a note on reading both."""
    chart, bar = box.split_bottom(1.9 * figure.em, 2)
    compared = limits[:1] if choices.mode == "change" else limits[:2]
    separate = len({limit for each in compared for limit in each}) > 1
    samples = []
    for panel, panel_limits in zip(shown, limits, strict=True):
        pairs = zip(_visible_tiles(panel, choices), panel_limits, strict=True)
        tiles = [panel.tiles[index] / (limit or 1) for index, limit in pairs]
        samples.append(_select_channel(np.stack(tiles), choices))
    has_control = len(shown) > 1 and choices.mode != "change"
    limit = 1 if separate else limits[0][0]
    beside = samples[1] * limit if has_control else None
    plots.histogram(figure, chart, samples[0] * limit, limit, beside)
    ends = ("−largest", "+largest") if separate else plots.limit_labels(limit)
    plots.colour_bar(figure, bar, ends, choices.plane is None)
    sentences = []
    if has_control:
        sentences.append("Histogram: bars are trained, the line is the control.")
    if choices.plane is None:
        sentences.append("Red, green and blue each follow the grey ramp.")
    else:
        sentences.append(f"Only the weights on the {CHANNELS[choices.plane]} channel.")
    if choices.mode == "paper":
        sentences.append("Values are in standard deviations.")
    elif separate:
        sentences.append("Each image has its own scale.")
    return " ".join(sentences)
