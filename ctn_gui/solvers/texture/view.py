"""The Texture view, which shows where each part of a fill was taken from."""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.texture_sources import TextureOrigins
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import NothingToShow, View

# Okabe and Ito's colours, which the colour-blind can tell apart.
_INKS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")
_COLOURS = np.array([list(bytes.fromhex(ink[1:])) for ink in _INKS], np.uint8)
_MOST_SIDE, _MOST_POINTS, _MARGIN = 900, 1_000_000, 16


def _draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the filled parts and their sources side by side, each part in one colour."""
    if (borrowed := snapshot.borrowed) is None:
        raise NothingToShow(
            "No texture has been copied. It is the last stage of a run with Texture above 0, which"
            " is the default in a repair, and hairlines and scattered pixels get none."
        )
    shape, every = snapshot.subject.picture.shape, 1 + len(borrowed.places) // _MOST_POINTS
    places, shifts = borrowed.places[::every], borrowed.shifts[::every]
    filled, origins = (np.stack(np.divmod(each, shape[1]), 1) for each in (places, places + shifts))
    ends = np.concatenate([filled, origins])
    corner = ends.min(0) - _MARGIN
    area = Rect(*corner.tolist(), *(ends.max(0) + _MARGIN - corner).tolist()).within(shape)
    step = -(-max(area.height, area.width) // _MOST_SIDE)
    plain = snapshot.subject.look.colours(snapshot.restored(area, _MOST_SIDE))

    # A part is what was copied with one shift. The largest get different colours.
    _, part, sizes = np.unique(shifts, return_inverse=True, return_counts=True)
    ranks = (-sizes).argsort(kind="stable").argsort()[part]
    cells = [(each - (area.top, area.left)) // step for each in (filled, origins)]
    left, right = figure.box.inset(0.6 * figure.em).grid(1, 2, figure.em)
    panels = []
    for box, title, where in ((left, "Filled", cells[0]), (right, "Taken from", cells[1])):
        panels.append(panel := figure.heading(box, title).fitted(*plain.shape[:2]))
        figure.raster(panel, _tinted(plain, where, ranks), smooth=True)
    for rank in range(min(len(_INKS), len(sizes))):
        middles = [each[ranks == rank].mean(0)[::-1] / plain.shape[1::-1] for each in cells]
        start, end = (panels[1].at(*middle) for middle in middles)
        figure.line([start, end], "#000000", 3.5)
        figure.line([start, end], _INKS[rank], 1.5)
        figure.shape(Box.around(start, 7, 7), _INKS[rank], "#000000", round=True)

    def read(row: int, column: int) -> str:
        """Return the sentence for the cell of the left panel under the pointer."""
        return _origin_of(borrowed, area.top + step * row, area.left + step * column, shape[1])

    figure.spots.append(Hotspot(panels[0], read, cells=(len(plain), plain.shape[1])))
    figure.title, figure.hint = "Where the texture came from", "Point at a fill to read its origin."
    figure.caption = (
        f"{len(borrowed.places):,} pixels took their finest detail from {len(sizes):,} parts of the"
        f" picture, in {area}. A part has one colour on both sides, and lines lead from the largest"
        " to where they went."
    )


def _tinted(
    plain: NDArray[np.uint8], cells: NDArray[np.integer], ranks: NDArray[np.intp]
) -> NDArray[np.uint8]:
    """Tint a picture's `cells` by their parts' `ranks`. Where parts overlap, the largest shows."""
    unused = np.iinfo(np.intp).max
    top = np.full(plain.shape[:2], unused)
    np.minimum.at(top, tuple(cells.T), ranks)
    return np.where((top < unused)[..., None], plain // 2 + _COLOURS[top % len(_INKS)] // 2, plain)


def _origin_of(borrowed: TextureOrigins, row: int, column: int, width: int) -> str:
    """Return a sentence that says where one pixel's texture was copied from."""
    place = row * width + column
    if not (shift := int(borrowed.shifts_at(np.array(place)))):
        return f"Row {row}, column {column}: nothing was copied here"
    return "Row {}, column {}: from row {}, column {}".format(
        row, column, *divmod(place + shift, width)
    )


TEXTURE_VIEW = View(
    "texture",
    "Texture",
    "Where each part of a fill was taken from.",
    _draw,
    files={"texture": {}},
    lacking="texture stage",
    chooser=False,
    applies=lambda run: run.borrowed is not None,
)
