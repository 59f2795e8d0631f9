"""The Network view draws the paper's Figure 1 with live values, from the input to the picture."""

import math
from dataclasses import dataclass

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.inspection import algebra
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot, Point
from ctn_gui.inspection.drawing.labels import format_shape, subscript
from ctn_gui.inspection.snapshot import KEPT_SIDE, Snapshot, subsample
from ctn_gui.inspection.view import View
from ctn_gui.inspection.views import common
from ctn_gui.io.display import DisplayTransform
from ctn_gui.solvers.paper.views.core_network import CoreNetwork, as_matrix

# The columns of a row: heading, width, and the stage of a lesson at which it appears.
_COLUMNS = (
    ("Layer 1", 2, 2),
    ("Layer 2", 3, 2),
    ("Layer 3", 3, 2),
    ("Main", 3, 3),
    ("Bias", 3, 4),
    ("Core", 3, 1),
)
_CAPTIONS = (
    "The cores, multiplied around a ring, give the picture. Known values are not pasted back.",
    "Each row is one network: a cell is a unit's output for this input, and an arrow is weights.",
    "A fourth layer emits the main core, drawn with its slices side by side.",
    "The bias core, this picture's own, is added. All three cores of a row share one scale.",
)


@dataclass(frozen=True, kw_only=True)
class NetworkChoices(Choices):
    """The choices of the Network view, which add how much of the diagram is drawn."""

    stage: int = len(_CAPTIONS)  # a lesson builds the diagram up


def draw(figure: Figure, snapshot: Snapshot, chosen: Choices) -> None:
    """Draw the input, a row of activations and cores for each network, the ring and the result."""
    model, em, stage = snapshot.cores, figure.em, NetworkChoices.of(chosen).stage
    networks = [CoreNetwork(model, core) for core in range(len(model.cores))]
    figure.title, figure.hint = "The core networks", "Click any part to open it."
    figure.caption = " ".join(_CAPTIONS[:stage]) + " Blue is negative, and orange positive."
    figure.caption += common.tile_caption(snapshot)
    box = figure.box.inset(0.5 * em)
    side = min(0.16 * box.width, box.height - 3 * em)
    tall = box.height > 2 * side + 7 * em
    given, rest = box.split_left(0.7 * side, 2 * em)
    ends_width = side * 1.25 if tall else 2 * side + 2 * em
    grid, ends = rest.split_left(rest.width - ends_width - 2 * em, 2 * em)
    title, grid = grid.split_top(figure.line_height)
    headings, grid = grid.split_top(figure.line_height, 2)
    rows = grid.grid(len(networks), 1, min(0.5 * em, grid.height / 60))
    columns = _row_cells(headings, em)
    for (name, _, first_stage), cell in zip(_COLUMNS, columns, strict=True):
        if stage >= first_stage:
            figure.text(cell, name, "muted", 0.9)
    spans = {
        "Networks with weights θ": (0, 2, 2),
        "f(θ, T)": (3, 3, 3),
        "B": (4, 4, 4),
        "G": (5, 5, 1),
    }
    for name, (first, last, first_stage) in spans.items():
        if stage >= first_stage:
            left, right = columns[first].x, columns[last].right
            figure.text(Box(left, title.y, right - left, title.height), name, bold=True)
    for network, row in zip(networks, rows, strict=True):
        _draw_row(figure, row, network, stage)
    if stage >= 2:
        _draw_input(figure, Box(given.x, grid.y, given.width, grid.height), model, rows)
    ring, picture = ends.grid(2, 1, 1.6 * em) if tall else ends.grid(1, 2, 2 * em)
    ring = _draw_ring(
        figure, figure.heading(ring, model.format.capitalize().replace("Cp", "CP"), "centre"), model
    )
    for row in rows:
        figure.line([row.at(1, 0.5), (ring.x - 0.2 * em, ring.centre[1])], "border", 1.2)
    room = figure.heading(picture, "What it gives", "centre")
    if tall:
        room = room.split_bottom(figure.line_height)[0]
    place = plots.draw_picture(
        figure, room, _own_picture(snapshot), DisplayTransform(), 0 if tall else 0.5
    )
    _add_link(figure, place, "What the cores give: how one pixel comes about", {"view": "pixel"})
    if tall:
        below = Box(room.x, place.bottom, room.width, figure.line_height)
        figure.text(below, "nothing pasted back", "muted", 0.9)
        _draw_arrow(figure, (ring.centre[0], picture.y - 1.3 * em), (ring.centre[0], picture.y))
    else:
        _draw_arrow(figure, (picture.x - 1.7 * em, ring.centre[1]), (picture.x - 4, ring.centre[1]))


def _own_picture(snapshot: Snapshot) -> Pixels:
    """Return what the cores give, without the observed values pasted back, from 0 to 1."""
    model, area, subject = snapshot.cores, snapshot.modelled, snapshot.subject
    if model.folded:
        values = algebra.reconstruct_picture(model)[: area.height, : area.width]
        return values.clip(0, 1)
    if subject.stack is None:
        return subsample(model.to_array(), KEPT_SIDE).clip(0, 1)
    # Of a stack, the middle slice is shown, over its own range.
    middles = (slice(length // 2, length // 2 + 1) for length in model.shape[2:])
    values = model.part(slice(None), slice(None), *middles).to_array().reshape(*model.shape[:2], 1)
    return (values - values.min()) / (np.ptp(values) or 1)


def _row_cells(row: Box, em: float) -> list[Box]:
    """Divide a row of the diagram into one box for each of `_COLUMNS`."""
    gap, cells, x = 1.3 * em, [], row.x
    unit = (row.width - gap * (len(_COLUMNS) - 1)) / sum(width for _, width, _ in _COLUMNS)
    for _, width, _ in _COLUMNS:
        cells.append(Box(x, row.y, width * unit, row.height))
        x += width * unit + gap
    return cells


def _draw_row(figure: Figure, row: Box, network: CoreNetwork, stage: int) -> None:
    """Draw one network's hidden activations and its main, bias and summed core, up to `stage`."""
    hidden, index, cells = network.activations()[:-1], network.core, _row_cells(row, figure.em)
    core, main = network.model.cores[index], network.model.learned[f"main_core_{index + 1}"]
    shown = [*(each.reshape(4, -1) for each in hidden), *map(as_matrix, (main, core - main, core))]
    limits = [*map(colours.max_abs, hidden), *[max(map(colours.max_abs, (main, core)))] * 3]
    opened: list[Changes] = [{"view": "layers", "layer": layer} for layer in range(4)]
    opened += [{"view": "bias"}, {"view": "cores"}]
    for column, (name, _, first_stage) in enumerate(_COLUMNS):
        if stage < first_stage:
            figure.shape(cells[column], outline="hover")
            continue
        cell, choice = cells[column], {**opened[column], "core": index, "enlarged": False}
        name = f"Network {index + 1}, {name.lower()}"
        plots.heat_map(figure, cell, shown[column], limits[column], name, choice)
        between = Box(cell.x - 1.3 * figure.em, cell.y, 1.3 * figure.em, cell.height)
        if column in (1, 2, 3):
            _draw_arrow(figure, between.at(0.15, 0.5), between.at(0.85, 0.5))
        elif column and stage == len(_CAPTIONS):
            figure.text(between, "+" if column == 4 else "=", "muted")
    if row.height > 1.6 * figure.em:
        plots.draw_tag(figure, cells[-1], subscript("G", index))


def _draw_input(figure: Figure, box: Box, model: Cores, rows: list[Box]) -> None:
    """Draw the networks' input picture, with a line from it to each network's row."""
    given = np.clip(model.learned["input"], 0, 1).astype(np.float32)
    place = plots.draw_picture(figure, box, given, DisplayTransform(), 0.5)
    line = figure.line_height
    figure.text(Box(box.x, place.y - line - 2, box.width, line), "Input T", bold=True)
    note = Box(box.x, place.bottom + 2, box.width, 3 * line)
    figure.text(note, "roughly filled, 128×128", "muted", 0.85, wrap=True)
    for row in rows:
        figure.line([place.at(1, 0.5), row.at(0, 0.5)], "border", 1.2)
    text = "The input: the first layer's weights on it"
    _add_link(figure, place, text, {"view": "weights", "enlarged": False})


def _draw_ring(figure: Figure, box: Box, model: Cores) -> Box:
    """Draw the cores as clickable nodes joined by bonds, and return the square that they fill."""
    room, count = box.fitted(1, 1, 0.5), len(model.cores)
    size = min(2.2 * figure.em, 0.23 * room.width)
    turns = (2 * math.pi * index / count for index in range(count))
    inner = room.inset(size / 2)
    centres = [inner.at(0.5 + math.sin(turn) / 2, 0.5 - math.cos(turn) / 2) for turn in turns]
    if model.format == "cp":
        for centre in centres:
            figure.line([centre, room.centre], "muted", 2)
    else:
        path = [*centres, centres[0]] if model.format == "ring" else centres
        figure.line(path, "muted", 2)
        figure.text(inner.inset(size / 2), f"rank {model.rank}", "muted", 0.9)
    for index, (centre, name) in enumerate(zip(centres, algebra.modes_of(model), strict=True)):
        node = Box.around(centre, size, size)
        figure.shape(node, "selection", "accent", 1.5, round=True)
        figure.text(node, subscript("G", index), size=0.9)
        text = f"Core {index + 1} ({name}): {format_shape(model.cores[index].shape)}"
        _add_link(figure, node, text, {"view": "cores", "core": index})
    return room


def _add_link(figure: Figure, box: Box, text: str, choice: Changes) -> None:
    """Make a box show `text` under the pointer, and apply `choice` when it is clicked."""
    figure.spots.append(Hotspot(box, lambda *_: text, lambda *_: choice))


def _draw_arrow(figure: Figure, start: Point, end: Point) -> None:
    """Draw an arrow from `start` to `end`."""
    tip = complex(*end)
    back = complex(*start) - tip
    barbs = [tip + back / abs(back) * 0.3 * figure.em * (1 + side * 0.7j) for side in (1, -1)]
    left, right = ((barb.real, barb.imag) for barb in barbs)
    figure.line([start, end, left, end, right], "muted", 1.2)


VIEW = View(
    "network",
    "Network",
    "The whole of CTN as one live diagram, from the input to the picture.",
    draw,
    files={"network": {}},
    lacking="core networks",
    for_stacks=True,
    wide=True,
)
