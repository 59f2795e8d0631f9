"""The One patch view follows a patch from the damaged picture, through its ring, to the result."""

import numpy as np
import torch
import torch.nn.functional as F

from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.labels import subscript
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import View
from ctn_gui.solvers.patches import patches
from ctn_gui.solvers.patches.patches import MARGIN
from ctn_gui.solvers.patches.views import filters
from ctn_gui.solvers.patches.views.run import PatchRun


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the stages of the chosen patch in a row, above its cores."""
    run, em, subject = PatchRun(snapshot), figure.em, snapshot.subject
    origin, look = snapshot.cores.origin, subject.look
    context, area = run.context_at(origin), run.around(origin, MARGIN)
    ring = patches.ring_patches(run.cores(context))
    read, given = (
        look.colours(run.as_pixels(patches.in_own_colours(context.on_own_scale(each)[0])))
        for each in (context.values, ring)
    )
    blank = None if subject.missing is None else subject.missing[area.slices]
    whole = Rect(origin[0] - MARGIN, origin[1] - MARGIN, len(read), len(read))
    stages = [
        ("Damaged", look.colours(subject.given[area.slices], blank), area),
        ("Filled in" if blank is not None else "As it is read", read, whole),
        ("Its ring", given, Rect(*origin, run.size, run.size)),
        ("Blended", look.colours(snapshot.restored(area)), area),
    ]
    if np.isfinite(snapshot.psnr):
        stages.append(("Truth", look.colours(subject.picture[area.slices]), area))
    figure.title = "One patch"
    figure.caption = (
        "The networks read the outlined patch with its margin, and each emits one core."
        if run.networks is not None
        else "The cores are fitted to the outlined patch alone."
    ) + " The ring of the cores gives the patch. The result blends all the patches that overlap."
    above, below = figure.box.inset(0.6 * em).split_top(0.42 * figure.height, 0.6 * em)
    for (title, shown, covered), cell in zip(stages, above.grid(1, len(stages), em), strict=True):
        square = figure.heading(cell, title).fitted(1, 1)
        figure.raster(_part_of(square, whole, covered), shown)
        plots.draw_highlight(figure, _part_of(square, whole, snapshot.modelled))
    _draw_cores(figure, below, run, context.values)


def _draw_cores(figure: Figure, box: Box, run: PatchRun, context: torch.Tensor) -> None:
    """Draw each core with its slices side by side, under the first layer of any network."""
    cores, em, networks = run.snapshot.cores, figure.em, run.networks
    columns = zip(
        cores.cores, filters.network_names(cores), box.grid(1, len(cores.cores), em), strict=True
    )
    for index, (core, name, column) in enumerate(columns):
        if networks is not None:
            sums = F.linear(context.flatten(), networks.first).view(len(cores.cores), 1, -1)
            outputs = F.elu(sums + networks.upper["first_bias"])[index].numpy()
            column = figure.heading(column, name)
            label, column = column.split_top(figure.line_height)
            figure.text(label, "What its first layer's units give", "muted", 0.9, align="left")
            strip, column = column.split_top(1.8 * em, 0.6 * em)
            plots.heat_map(figure, strip, outputs, colours.max_abs(outputs), name)
        title, matrix = subscript("G", index), core.reshape(len(core), -1)
        column = figure.heading(
            column, f"Core {title}: {core.shape[1]} slices of {len(core)}×{len(core)}"
        )
        place = column.fitted(*matrix.shape)
        plots.heat_map(figure, place, matrix, colours.max_abs(matrix), title)
        for each in place.grid(1, core.shape[1], 0):
            figure.shape(each, outline="text")


def _part_of(square: Box, whole: Rect, part: Rect) -> Box:
    """Return where a rectangle of the picture lies in a square that shows `whole`."""
    sides = part.left - whole.left, part.top - whole.top, part.width, part.height
    return square.part(*(each / whole.height for each in sides))


VIEW = View(
    "patch",
    "One patch",
    "One patch on its way from the damaged picture, through its ring, to the result.",
    draw,
    files={"patch": {}},
    lacking="patches",
)
