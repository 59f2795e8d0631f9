"""The One pixel view shows a value's indices, the core slices that they select, and the product."""

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.pixels import Pixels, to_unit
from ctn_gui.inspection import algebra, parts
from ctn_gui.inspection.choices import CHANNELS, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.labels import format_number, subscript
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, View
from ctn_gui.inspection.views import blocks, common
from ctn_gui.inspection.views.cores import core_name

_CAPTIONS = {
    "ring": "Each index picks one slice of its core. Multiply the slices in order, and add up the"
    " diagonal: that trace is the value.",
    "train": "Each index picks one slice of its core. The first is a row and the last a column, so"
    " their product is a single number: the value.",
    "cp": "Each index picks one row of its factor. Multiply the rows entry by entry and add up the"
    " result. CP is a ring whose slices have these rows on their diagonals, so that is a trace.",
    "tucker": "Each index picks one row of its factor. Multiplying the core tensor by each row in"
    " turn leaves a single number: the value.",
}
_MOST_TERMS = 8


def controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return the controls that select a pixel and a channel, wherever the run has cores."""
    area = snapshot.modelled
    reach = Rect.of_picture(snapshot.subject.picture) if parts.has_parts(snapshot) else area
    return blocks.pixel_controls(choices, area, reach, snapshot.cores.shape[-1])


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the One pixel view: the chosen pixel, the slices that it selects, and their product."""
    internals = snapshot.cores
    area, em, look = snapshot.modelled, figure.em, snapshot.subject.look
    pixel = common.chosen_pixel(choices, area)
    index = algebra.tensor_index(internals, *pixel, choices.channel)
    product = algebra.entry_product(internals, index)
    figure.title = f"One pixel: row {pixel[0]}, column {pixel[1]}"
    figure.hint = "Click any pixel, or another colour."
    if internals.folded:
        figure.hint = "Click any pixel, or another quarter of a block: then only one slice changes."
    figure.caption = _CAPTIONS[internals.format] + " Each matrix has its own colour scale."
    figure.caption += common.tile_caption(snapshot)
    if choices.pixel not in (None, pixel):
        figure.caption += " The chosen pixel lies outside it, so its nearest pixel is shown."

    box = figure.box.inset(0.6 * em)
    chain, summary = box.split_bottom(4.2 * em, 0.2 * em)
    side, chain = chain.split_left(min(0.24 * box.width, chain.height - 7 * em), 1.4 * em)
    side = figure.heading(side, "The chosen pixel")
    pixels = snapshot.restored(area)
    place = blocks.draw_picker(figure, side, pixels, look, area, pixel)
    notes = side.split_top(place.height, 0.5 * em)[1]
    channels = internals.shape[-1]
    channel = CHANNELS[index[-1]] if channels == 3 else "grey"
    lines = f"Row {pixel[0]}, column {pixel[1]}, {channel}", f"i = ({', '.join(map(str, index))})"
    for line in lines:
        strip, notes = notes.split_top(figure.line_height)
        figure.text(strip, line, align="left")
    bar, spare = notes.split_top(0.6 * em)[1].split_top(1.9 * em, 0.8 * em)
    spare = spare.split_bottom(0.6 * em)[0]
    plots.colour_bar(figure, bar, ("−max", "+max"))
    if spare.height > 9 * em and len(product.partial[-1]) > 1:
        place, whole = figure.heading(spare, "The whole product").fitted(1, 1), product.partial[-1]
        plots.heat_map(figure, place, whole, colours.max_abs(whole), "The whole product")
        _draw_diagonal(figure, place, len(whole))

    squares = _draw_chain(figure, chain, internals, index, product)
    kept = snapshot.value_at(*pixel)
    if internals.folded:
        tile = blocks.padded_tile(pixels, look, snapshot.extent)
        for level, square in enumerate(squares[:-1]):
            blocks.draw_block(figure, square, tile, snapshot.extent, area, pixel, level)
    else:
        _draw_row_and_column(figure, squares, pixels, snapshot, pixel)
    colour = np.full(3, 128, np.uint8) if kept is None else look.colours(kept[None, None])[0, 0]
    blocks.draw_channels(figure, squares[-1], colour, channels, index[-1])
    _draw_sum(figure, summary, product, explain_value(snapshot, pixel, index[-1], product.value))


def explain_value(snapshot: Snapshot, pixel: tuple[int, int], channel: int, value: float) -> str:
    """Return sentences that relate the cores' `value` at a pixel to the restored picture."""
    subject, kept = snapshot.subject, snapshot.value_at(*pixel)
    eight_bit = subject.picture.dtype == np.uint8
    if note := inspection_of(snapshot).entry_note:
        text = note
    elif eight_bit:
        text = f"White is 1, so that is {255 * value:.1f} of 255.".replace("-", "−")
    else:
        text = "That is on the solver's scale, where the picture's range is about 0 to 1."
    if kept is None:
        return text
    kept = kept[min(channel, len(kept) - 1)]
    restored = str(kept) if eight_bit else format_number(float(to_unit(np.atleast_1d(kept))[0]), 4)
    text += f" The restored picture has {restored}"
    if subject.missing is None:
        return text + "."
    if subject.missing[pixel][min(channel, subject.missing.shape[2] - 1)]:
        return text + ", where the value was missing."
    unchanged = kept == subject.given[pixel][min(channel, subject.given.shape[2] - 1)]
    return text + (": a known value is kept as it was." if unchanged else ".")


def _draw_chain(
    figure: Figure,
    box: Box,
    internals: Cores,
    index: tuple[int, ...],
    product: algebra.EntryProduct,
) -> list[Box]:
    """Draw, for each mode, the selected slice and the running product under it.

    Return the squares of the top row, which are left empty for the caller to fill.
    """
    em, count, tucker = figure.em, len(index), internals.format == "tucker"
    gap = 0.9 * em
    side = max(1, min((box.width - gap * (count - 1)) / count, (box.height - 10.6 * em) / 3))
    width = min(box.width, count * (1.5 * side + gap))
    titles = (
        "Its place at each scale" if internals.folded else "Its row, column and colour",
        "The row that each index picks" if tucker else "The slice that each index picks",
        "The core tensor times the rows so far" if tucker else "The product so far",
    )
    rows = []
    box = box.split_top(min(box.height, 3 * side + 17 * em))[0]
    top, rest = box.split_top((box.height + 2.2 * em) / 3)  # its labels take two lines
    for title, row in zip(titles, (top, *rest.grid(2, 1, 0)), strict=True):
        row = figure.heading(row, title).split_left(width)[0].split_top(side)[0]
        rows.append([cell.fitted(1, 1) for cell in row.grid(1, count, gap)])
    names = algebra.modes_of(internals)
    for k, (square, picked, partial) in enumerate(zip(*rows, strict=True)):
        name, first = core_name(internals, k), core_name(internals, 0)
        so_far = f"C {first}" if tucker else first
        if k > 1:
            so_far += "…"
        if k > 0:
            so_far += name
        spatial = internals.folded and k < count - 1
        scale = f"{2 << k}×{2 << k}" if spatial else names[k]
        _draw_label(figure, square, f"{subscript('i', k)} = {index[k]}", scale)
        for place, matrix, label in (
            (picked, product.slices[k], f"{name}[{index[k]}]"),
            (partial, product.partial[k], so_far),
        ):
            inner = place.fitted(*(max(each, max(matrix.shape) / 8) for each in matrix.shape), 0.5)
            plots.heat_map(figure, inner, matrix, colours.max_abs(matrix), label)
            _draw_label(figure, place, label)
        if k:
            middle = (rows[1][k - 1].right + picked.x) / 2, picked.centre[1]
            figure.text(Box.around(middle, em, em), "×", "muted")
    if len(product.partial[-1]) > 1:
        _draw_diagonal(figure, rows[2][-1], len(product.terms))
    return rows[0]


def _draw_diagonal(figure: Figure, box: Box, size: int) -> None:
    """Outline the diagonal of a size × size heat map: the entries that the trace adds up."""
    size = min(size, max(2, int(box.width / 5)))  # steps finer than this would hide the entries
    upper = [((k + 1) / size, (k + rise) / size) for k in range(size) for rise in (0, 1)]
    outline = [(0.0, 0.0), *upper, *((y, x) for x, y in reversed(upper)), (0.0, 0.0)]
    figure.line([box.at(*corner) for corner in outline], "#000000", 1.5 if size <= 16 else 1)


def _draw_label(figure: Figure, above: Box, text: str, detail: str = "") -> None:
    """Write `text` centred under the box `above`, with `detail` as a second line."""
    em = figure.em
    box = Box.around((above.centre[0], above.bottom + 0.7 * em), above.width + 0.8 * em, 1.2 * em)
    figure.text(box, text, size=0.9)
    if detail:
        figure.text(box.part(0, 0.9, 1, 1), detail, "muted", 0.8)


def _draw_row_and_column(
    figure: Figure, squares: list[Box], pixels: Pixels, snapshot: Snapshot, pixel: tuple[int, int]
) -> None:
    """Draw the picture twice: with the pixel's row highlighted, and with its column."""
    area = snapshot.modelled
    row, column = (
        plots.draw_picture(figure, s, pixels, snapshot.subject.look, 0.5) for s in squares[:2]
    )
    plots.draw_highlight(
        figure, row.part(0, (pixel[0] - area.top) / area.height, 1, 1 / area.height)
    )
    plots.draw_highlight(
        figure, column.part((pixel[1] - area.left) / area.width, 0, 1 / area.width, 1)
    )


def _draw_sum(figure: Figure, box: Box, product: algebra.EntryProduct, sentence: str) -> None:
    """Write the sum of the trace's terms as an equation, with `sentence` under it."""
    figure.shape(box, "hover")
    first, second = box.inset(0.5 * figure.em).grid(2, 1, 0)
    terms = [format_number(term) for term in product.terms]
    if len(terms) > _MOST_TERMS:
        terms[_MOST_TERMS - 2 : -1] = ["…"]
    total = format_number(product.value, 4)
    working = " + ".join(terms).replace("+ −", "− ")
    equation = f"trace = {working} = {total}" if len(terms) > 1 else f"value = {total}"
    figure.text(first, equation, size=1.1, bold=True)
    figure.text(second, sentence)


VIEW = View(
    "pixel",
    "One pixel",
    "The slices whose product gives one pixel its value.",
    draw,
    controls,
    {"pixel": {}},
)
