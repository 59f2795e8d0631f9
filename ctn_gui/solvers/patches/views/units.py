"""Patch CTN's First layer view: all the filters, and what one of them finds in the picture."""

from dataclasses import replace
from functools import partial

import numpy as np

from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.drawing.labels import format_number
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control
from ctn_gui.inspection.views import weights
from ctn_gui.solvers.patches.patches import MARGIN
from ctn_gui.solvers.patches.views import filters
from ctn_gui.solvers.patches.views.filters import UnitChoices
from ctn_gui.solvers.patches.views.run import PatchRun

_STRONGEST = 8


def controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return the controls for the mode and the colour scale."""
    tip = "Colour all filters on one scale, or each on its own."
    scale = Control.switch("One scale", tip, "shared_scale", bool(choices.shared_scale))
    return [filters.mode_control(choices), scale]


def draw(figure: Figure, snapshot: Snapshot, chosen: Choices) -> None:
    """Draw all the filters and, for the chosen unit, its responses and its strongest patches."""
    choices, run, em = UnitChoices.of(chosen), PatchRun(snapshot), figure.em
    shown = filters.shown_filters(snapshot.cores, choices)
    unit = min(choices.core, len(shown) - 1), min(choices.unit, shown.shape[1] - 1)
    side = shown.shape[2]
    figure.title = "First layer"
    figure.hint = "Point at a filter to see what it finds. Click a patch or the map to inspect it."
    figure.caption = (
        f"Each square is one unit's weights on a patch and its margin, {side}×{side} pixels, with"
        " zero as mid-grey. All the patches share them. A unit responds where the picture looks"
        " like its filter (orange) or like the opposite (blue)."
    )
    left, right = figure.box.inset(0.6 * em).split_left(0.47 * figure.width, em)
    spot = partial(filters.choosing_spot, on_hover=True)
    plots.draw_highlight(
        figure, filters.draw_networks(figure, left, snapshot.cores, choices, spot)[unit]
    )

    responses, stride = run.responses(unit)
    strip = min(right.width / _STRONGEST, 0.13 * right.height) + 1.7 * em
    above, below = right.split_bottom(2 * strip, 0.3 * em)
    own, where = above.split_left(0.28 * above.width, em)
    own = figure.heading(own, filters.unit_name(unit)).fitted(1, 1)
    figure.raster(own, filters.filter_colours(shown[unit], colours.max_abs(shown[unit])))
    _draw_responses(figure, figure.heading(where, "Where it responds"), run, responses, stride)
    rows = ("Patches that excite it most", 1), ("Patches that inhibit it most", -1)
    for (title, sign), row in zip(rows, below.grid(2, 1, 0), strict=True):
        cells = figure.heading(row, title).grid(1, _STRONGEST, 0.3 * em)
        for cell, peak in zip(cells, _peaks(sign * responses, -(-side // stride)), strict=False):
            origin = _origin_of(run, peak, stride)
            _draw_patch(figure, cell.fitted(1, 1), run, origin, float(responses[peak]))


def _draw_responses(
    figure: Figure, box: Box, run: PatchRun, responses: Floats, stride: int
) -> None:
    """Draw a unit's responses over a faint copy of the picture, where a click chooses a patch."""
    snapshot, area = run.snapshot, run.area
    picture = snapshot.subject.look.colours(snapshot.restored(area, max(responses.shape)))
    # The map's entries start half a patch before the picture.
    first = max(0, (run.size - stride) // 2 // stride)
    responses = responses[first : first + len(picture), first : first + picture.shape[1]]
    grey = picture[: len(responses), : responses.shape[1]].mean(axis=2, keepdims=True) / 255
    limit = float(np.quantile(np.abs(responses), 0.995))
    place = box.fitted(area.height, area.width)
    shaded = colours.signed_colours(responses, limit) * (0.65 + 0.35 * grey)
    figure.raster(place, shaded.astype(np.uint8), smooth=True)

    def pixel_of(row: int, column: int) -> tuple[int, int]:
        """Return the pixel of the picture under one entry of the map."""
        return area.nearest(area.top + stride * row, area.left + stride * column)

    def read(row: int, column: int) -> str:
        """Return the text for the entry under the pointer."""
        where = "Row {}, column {}".format(*pixel_of(row, column))
        return f"{where}: the unit's weighted sum is {format_number(responses[row, column])}"

    cells = len(responses), responses.shape[1]
    figure.spots.append(Hotspot(place, read, lambda *cell: _choosing(pixel_of(*cell)), cells))
    row, column = (at + run.size / 2 for at in snapshot.cores.origin)
    middle = place.at((column - area.left) / area.width, (row - area.top) / area.height)
    plots.draw_highlight(figure, Box.around(middle, 0.7 * figure.em, 0.7 * figure.em))


def _draw_patch(
    figure: Figure, box: Box, run: PatchRun, origin: tuple[int, int], response: float
) -> None:
    """Draw a restored patch with its margin. A click chooses it."""
    snapshot, middle = run.snapshot, (origin[0] + run.size // 2, origin[1] + run.size // 2)
    figure.raster(box, snapshot.subject.look.colours(snapshot.restored(run.around(origin, MARGIN))))
    text = f"Row {middle[0]}, column {middle[1]}: the weighted sum is {format_number(response)}"
    figure.spots.append(Hotspot(box, lambda *_: text, lambda *_: _choosing(middle)))


def _choosing(pixel: tuple[int, int]) -> Changes:
    """Return the choices that select a pixel and its patch."""
    return {"pixel": pixel, "part": pixel}


def _origin_of(run: PatchRun, entry: tuple[int, int], stride: int) -> tuple[int, int]:
    """Return the first pixel of the patch of one entry in `PatchRun.responses`."""
    area = run.area
    row, column = (stride * (each + 1) - run.size for each in entry)
    return area.nearest(area.top + row, area.left + column)


def _peaks(values: Floats, apart: int) -> list[tuple[int, int]]:
    """Return the places of the largest values that are at least `apart` from each other."""
    found: list[tuple[int, int]] = []
    values = values.copy()
    while len(found) < _STRONGEST and values.max() > 0:
        row, column = divmod(int(values.argmax()), values.shape[1])
        values[max(0, row - apart) : row + apart, max(0, column - apart) : column + apart] = 0
        found.append((row, column))
    return found


VIEW = replace(
    weights.VIEW,
    draw=draw,
    controls=controls,
    files={"first-layer": {"mode": "weights"}, "first-layer-change": {"mode": "change"}},
    chooser=False,
)
