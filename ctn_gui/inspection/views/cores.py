"""The Cores view shows the tensor network, and the slices and singular values of one core."""

import math

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection import algebra
from ctn_gui.inspection.choices import CHANNELS, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot, Point
from ctn_gui.inspection.drawing.labels import format_shape, subscript
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control, View
from ctn_gui.inspection.views import common

FORMAT_NAMES = {"ring": "Tensor ring", "train": "Tensor train", "cp": "CP", "tucker": "Tucker"}
QUARTERS = ("top left", "bottom left", "top right", "bottom right")
_CAPTIONS = {
    "ring": "Each core is a stack of matrices, one slice for each value of its index. Its shape"
    " is rank in × slices × rank out. A bond joins neighbours, and a free leg is one index of the"
    " picture.",
    "train": "A train is a ring cut open: its first slices are rows and its last are columns. A"
    " core's shape is rank in × slices × rank out, and a free leg is one index of the picture.",
    "cp": "CP sums R products, each of one column from every factor: all the factors share one"
    " bond. A free leg is one index of the picture.",
    "tucker": "Each factor is a basis for one mode, and the core tensor weighs their combinations."
    " The number on a bond is the rank, and a free leg is one index of the picture.",
}
_MOST_SLICES = 4
# A few huge entries, as in a Tucker core, would leave all the others white.
_MOST_CONTRAST = 15
_MOST_SVD_WORK = 2e9  # a second or two


def core_name(internals: Cores, index: int) -> str:
    """Return a core's symbol: such as G₁ in a ring or train, A₁ in CP, and U₁ or C in Tucker."""
    if internals.format == "tucker":
        return "C" if index == len(internals.cores) - 1 else subscript("U", index)
    return subscript("A" if internals.format == "cp" else "G", index)


def format_name(snapshot: Snapshot) -> str:
    """Return the title of a snapshot's decomposition, such as "Tensor ring"."""
    return inspection_of(snapshot).cores_title or FORMAT_NAMES[snapshot.cores.format]


def core_control(choices: Choices, names: list[str]) -> Control:
    """Return a menu that selects one of the named cores or modes."""
    tip = "The core or mode to look at closely."
    return Control.menu("Core or mode", tip, "core", choices.core, names)


def controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return the Cores view's only control, a menu of the cores."""
    cores = snapshot.cores
    names = (*algebra.modes_of(cores), "core tensor")[: len(cores.cores)]
    return [core_control(choices, [f"{core_name(cores, k)} · {n}" for k, n in enumerate(names)])]


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the Cores view: the network's diagram, and one core's slices and singular values."""
    internals = snapshot.cores
    index, em = min(choices.core, len(internals.cores) - 1), figure.em
    figure.title = f"{format_name(snapshot)}: core {core_name(internals, index)}"
    figure.caption = _CAPTIONS[internals.format]
    if snapshot.subject.stack:
        figure.caption = figure.caption.replace("picture", "stack")
    if internals.format in ("ring", "train"):
        figure.caption += " One tall bar across the slices means that they are nearly alike."
    figure.caption += common.tile_caption(snapshot)
    if note := inspection_of(snapshot).cores_note:
        figure.caption += f" {note}"
    figure.hint = "Click a core to see inside it, and point at a value to read it."
    box = figure.box.inset(0.6 * em)
    left, right = box.split_left(min(0.54 * box.width, 1.35 * box.height), 1.2 * em)
    size, values = internals.parameters, math.prod(internals.shape)
    ratio = f" ({size / values:.1%})" if size < values else ""
    summary = f"{format_name(snapshot)}: {size:,} numbers for {values:,} values{ratio}"
    _draw_diagram(figure, figure.heading(left, summary), internals, index)
    slices, spectra = right.split_bottom(min(0.42 * right.height, 15 * em), 0.6 * em)
    _draw_slices(figure, slices, internals, index)
    _draw_singular_values(figure, spectra, internals, index)


def _draw_diagram(figure: Figure, box: Box, internals: Cores, chosen: int) -> None:
    """Draw the cores as nodes on a circle, with their bonds, free legs and shapes."""
    em, sizes = figure.em, internals.shape
    count = len(sizes)
    tall = max(em, box.height / 2 - 5.4 * em)
    radius = max(em, min(box.width / 2 - 8.6 * em, tall))
    stretch = max(0, min(tall, 1.6 * radius) - radius)  # in a narrow box the ring is an oval
    node, leg = min(2.2 * em, max(em, 0.17 * radius)), 1.1 * em

    def at(turn: float, distance: float) -> Point:
        """Return the point at this distance from the centre, towards core number `turn`."""
        angle = 2 * math.pi * (turn + 0.5) / count
        x, y = box.centre
        vertical = distance + stretch * min(1, distance / radius)
        return x + distance * math.sin(angle), y - vertical * math.cos(angle)

    def bond(start: Point, end: Point, rank: int, bright: bool) -> None:
        """Draw a bond as a line that thickens with its rank."""
        figure.line([start, end], "accent" if bright else "muted", 1.2 + math.log2(rank) / 2)

    star = internals.format in ("cp", "tucker")
    for k, core in enumerate(internals.cores[:count]):
        rank = core.shape[-1]
        if star:
            bond(at(k, radius), box.centre, rank, k == chosen)
            if internals.format == "tucker":
                label = Box.around(at(k + 0.22, 0.55 * radius), 2.4 * em, 1.3 * em)
                figure.text(label, str(rank), "muted", 0.9)
        elif k < count - 1 or internals.format == "ring":
            bond(at(k, radius), at(k + 1, radius), rank, chosen in (k, (k + 1) % count))
            inside = radius * math.cos(math.pi / count) - em
            figure.text(Box.around(at(k + 0.5, inside), 2.4 * em, em), str(rank), "muted", 0.9)
        figure.line([at(k, radius), at(k, radius + node + leg)], "muted", 1.5)
    names = algebra.modes_of(internals)
    for k, core in enumerate(internals.cores):
        place = Box.around(at(k, radius) if k < count else box.centre, 2 * node, 2 * node)
        _draw_node(figure, place, internals, k, k == chosen)
        if k < count:
            x, y = at(k, radius + node + leg)
            across, down = ((x - box.centre[0]), (y - box.centre[1]))
            length = math.hypot(across, down)
            middle = x + 3.2 * em * across / length, y + 1.7 * em * down / length
            first, second = Box.around(middle, 7 * em, 2.4 * em).grid(2, 1, 0)
            figure.text(first, names[k], size=0.9, bold=k == chosen)
            figure.text(second, f"{format_shape(core.shape)} = {core.size:,}", "muted", 0.8)
    if internals.format == "cp":
        hub = Box.around(box.centre, 3.4 * em, 3.4 * em)
        figure.shape(hub, "panel", "muted", round=True)
        figure.text(hub, f"R={internals.cores[0].shape[1]}", size=0.9)


def _describe_core(internals: Cores, index: int) -> str:
    """Return a line of text with a core's symbol, mode, shape and size."""
    core, names = internals.cores[index], (*algebra.modes_of(internals), "core tensor")
    shape = f"{format_shape(core.shape)} = {core.size:,} numbers"
    return f"{core_name(internals, index)} ({names[index]}): {shape}"


def _draw_node(figure: Figure, box: Box, internals: Cores, index: int, chosen: bool) -> None:
    """Draw one core as a labelled circle, which a click selects."""
    figure.shape(box, "accent" if chosen else "selection", "accent", 1.5, round=True)
    size = min(1.25, 0.5 * box.width / figure.em)
    figure.text(
        box, core_name(internals, index), "on_accent" if chosen else "text", size, bold=True
    )
    text = _describe_core(internals, index)
    figure.spots.append(Hotspot(box, lambda *_: text, lambda *_: {"core": index}))


def _slice_matrices(internals: Cores, index: int) -> list[tuple[str, str, Floats]]:
    """Return the matrices to show for a core, each as (name, what it stands for, values)."""
    core, name = internals.cores[index], core_name(internals, index)
    if internals.format == "tucker" and index == len(internals.cores) - 1:
        flat = core.reshape(len(core), -1, core.shape[-1])
        shown = range(min(core.shape[-1], _MOST_SLICES))
        return [(f"{name}[…, {k}]", "", flat[..., k]) for k in shown]
    if core.ndim == 2:
        return [(f"{name}, transposed", "one column for each value of the index", core.T)]
    if core.shape[1] > _MOST_SLICES:
        return [(f"{name}, unfolded", "each column is one slice", algebra.unfolding(core, 1).T)]
    meanings: tuple[str, ...]
    if internals.modes and internals.modes[index] != "colour":
        meanings = tuple(f"{internals.modes[index]} {k}" for k in range(core.shape[1]))
    elif index == len(internals.cores) - 1:
        meanings = CHANNELS if core.shape[1] == 3 else ("grey",)
    elif internals.folded:
        meanings = QUARTERS
    else:
        meanings = tuple(f"{('row', 'column')[index]} {k}" for k in range(core.shape[1]))
    return [(f"{name}[{k}]", meaning, core[:, k]) for k, meaning in enumerate(meanings)]


def _draw_slices(figure: Figure, box: Box, internals: Cores, index: int) -> None:
    """Draw one core's slices as heat maps on one scale, above a colour bar."""
    em, slices = figure.em, _slice_matrices(internals, index)
    box = figure.heading(box, _describe_core(internals, index))
    box, bar = box.split_bottom(1.9 * em, 0.5 * em)
    core = internals.cores[index]
    limit = colours.max_abs(core)
    ends = plots.limit_labels(limit)
    if limit > (typical := _MOST_CONTRAST * float(np.abs(core).mean())):
        limit, (low, high) = typical, plots.limit_labels(typical)
        ends = f"≤ {low}", f"≥ {high}"
    room = Box(box.x, box.y, box.width, box.height - 2.6 * em)
    rows, columns = plots.best_grid(room, len(slices), 1.2)
    if (rows, columns) == (2, 2) and slices[0][1] == QUARTERS[0]:
        slices = [slices[k] for k in (0, 2, 1, 3)]  # each where its quarter is
    for (name, meaning, matrix), cell in zip(
        slices, box.grid(rows, columns, 0.6 * em), strict=False
    ):
        place = cell.split_bottom(2.6 * em)[0]
        if len(slices) > 1 or max(matrix.shape) <= 16:
            place = place.fitted(len(matrix), matrix.shape[1], 0.5)
        plots.heat_map(figure, place, matrix, limit, name)
        first, second = Box(cell.x, place.bottom + 2, cell.width, 2.4 * em).grid(2, 1, 0)
        figure.text(first, name, size=0.95)
        figure.text(second, meaning, "muted", 0.85)
    bar = Box.around(bar.centre, min(bar.width, 20 * em), bar.height)
    plots.colour_bar(figure, bar, ends)


def _draw_singular_values(figure: Figure, box: Box, internals: Cores, index: int) -> None:
    """Draw bar charts of the singular values of one or two unfoldings of a core."""
    core = internals.cores[index]
    if core.ndim == 2:
        axes = {"Of the factor": 0}
    elif internals.format == "tucker":
        axes = dict(zip(algebra.modes_of(internals), range(core.ndim), strict=True))
        axes = {f"Along {name}": axis for name, axis in list(axes.items())[:2]}
    else:
        axes = {"Across the slices": 1}
        if core.shape[2] > 1:
            axes["Along the bond out"] = 2
        else:
            axes["Along the bond in"] = 0
    box = figure.heading(box, "Singular values")
    for (title, axis), place in zip(axes.items(), box.grid(1, len(axes), figure.em), strict=True):
        label, chart = place.split_top(figure.line_height, 2)
        figure.text(label, title, "muted", 0.9)
        if core.size * min(core.shape[axis], core.size / core.shape[axis]) > _MOST_SVD_WORK:
            figure.text(chart, "Too large to work out here.", "muted", 0.9)
            continue
        values = algebra.singular_values(core, axis)
        plots.bar_chart(figure, chart, values, lambda k: f"Singular value {k + 1}")


VIEW = View(
    "cores",
    "Cores",
    "The ring, train or other network, and the numbers in each core.",
    draw,
    controls,
    {"cores": {}},
    for_stacks=True,
)
