"""This view compares the networks' main cores with the bias cores that CTN adds to them (Eq. 7)."""

from dataclasses import replace

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection import algebra
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.drawing.labels import format_number, format_numbers
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import View
from ctn_gui.inspection.views import common
from ctn_gui.io.display import DisplayTransform


def main_cores(model: Cores) -> Cores:
    """Return the cores that the networks emit, f(θ, T), without the bias cores."""
    mains = [model.learned[f"main_core_{number}"] for number in range(1, len(model.cores) + 1)]
    return replace(model, cores=mains, learned={})


def explained_variance(main: Floats, whole: Floats) -> float:
    """Return the fraction of the variance of `whole` that `main` explains, at least 0.

    The arguments are the pictures of the main cores alone, and of the main plus bias cores.
    """
    return max(0.0, 1 - float(np.square(whole - main).mean() / (whole.var() or np.nan)))


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the main cores' picture, the full picture, their difference, and each core's norms."""
    internals = snapshot.cores
    figure.title = "Main cores and bias cores"
    figure.caption = (
        "Each core is a main core, which a shared network emits, plus a bias core that is fitted to"
        " this picture alone. These are the cores' own pictures, with no known pixels pasted back."
        " The percentage is the main cores' share of the variance."
    ) + common.tile_caption(snapshot)
    figure.hint = "Point at a value to read it."
    em, area = figure.em, snapshot.modelled
    main, both = (
        np.nan_to_num(algebra.reconstruct_picture(cores)[: area.height, : area.width])
        for cores in (main_cores(internals), internals)
    )
    box = figure.box.inset(0.6 * em)
    wide = box.width > 3 * box.height
    if wide:
        above, rest = box.split_left(0.64 * box.width, em)
    else:
        above, rest = box.split_bottom(min(9 * em, 0.3 * box.height), 0.8 * em)
    side = min((above.width - 2 * em) / 3, above.height - 1.6 * em)
    room = Box.around(above.centre, 3 * side + 2 * em, side + 1.6 * em)
    places = room.grid(1, 3, em)
    alone = figure.heading(places[0], f"Main cores alone: {explained_variance(main, both):.0%}")
    draw_reconstruction(figure, alone, "Main cores alone", main, snapshot)
    whole = figure.heading(places[1], "Main plus bias")
    draw_reconstruction(figure, whole, "Main plus bias", both, snapshot)
    difference = both - main
    difference = difference if difference.shape[2] == 3 else difference[..., 0]
    limit = colours.max_abs(difference)
    place = figure.heading(places[2], "Difference").fitted(area.height, area.width)
    plots.heat_map(figure, place, difference, limit, "Difference")
    if wide:
        norms, legend = rest.split_bottom(5.5 * em, 0.5 * em)
    else:
        norms, legend = Box(room.x, rest.y, room.width, rest.height).split_left(2 * side + em, em)
    bar, note = legend.split_top(1.9 * em, 0.4 * em)
    plots.colour_bar(figure, bar, plots.limit_labels(limit), difference.ndim == 3)
    size = format_number(float(np.sqrt(np.mean(np.square(difference)))), 2)
    text = f"The bias cores move the picture by {size} (root mean square; white is 1)."
    figure.text(note, text, "muted", 0.9, align="left", wrap=True)
    _draw_norms(figure, norms, internals)


def draw_reconstruction(
    figure: Figure, box: Box, title: str, values: Floats, snapshot: Snapshot
) -> None:
    """Draw the cores' picture, where white is 1, with its values readable by the pointer."""

    def read(row: int, column: int) -> str:
        """Return the text for the pixel under the pointer."""
        return f"{title}, row {row}, column {column}: {format_numbers(values[row, column])}"

    # The values are on the solver's scale, so only the colour profile applies to them.
    place = plots.draw_picture(figure, box, values, DisplayTransform(snapshot.subject.look.icc))
    figure.spots.append(Hotspot(place, read, cells=(values.shape[0], values.shape[1])))


def _draw_norms(figure: Figure, box: Box, internals: Cores) -> None:
    """Draw a bar chart of the norm of each main core beside the norm of its bias core."""
    pairs = zip(main_cores(internals).cores, internals.cores, strict=True)
    norms = np.array([(np.linalg.norm(main), np.linalg.norm(core - main)) for main, core in pairs])
    title, plot = box.split_top(figure.line_height, 2)
    figure.text(title, "Norm of each core", bold=True, align="left")
    inks = {"main": "accent", "bias": colours.SECOND_INK}
    keys = title.split_left(title.width - 9 * figure.em)[1].grid(1, 2, 0)
    for (name, ink), key in zip(inks.items(), keys, strict=True):
        swatch, label = key.split_left(figure.em, 4)
        figure.shape(swatch.fitted(1, 1, 0.5).inset(1), ink)
        figure.text(label, name, "muted", 0.9, align="left")
    names, top = algebra.mode_names(True), norms.max() or 1
    for index, cell in enumerate(plot.grid(1, len(norms), 0)):
        bars, label = cell.split_bottom(1.3 * figure.em)
        for order, (norm, ink) in enumerate(zip(norms[index], inks.values(), strict=True)):
            figure.shape(bars.part(0.15 + 0.36 * order, 1 - norm / top, 0.34, norm / top), ink)
        figure.text(label, names[index], "muted", 0.85)
        main, bias = map(format_number, norms[index])
        text = f"Core {index + 1} ({names[index]}): main {main}, bias {bias}"
        figure.spots.append(Hotspot(cell, lambda _row, _column, text=text: text))  # type: ignore[misc]


VIEW = View(
    "bias",
    "Main + bias",
    "What CTN's networks give, and what its bias cores add.",
    draw,
    files={"main-and-bias": {}},
    lacking="bias cores",
    wide=True,
)
