"""The Folding view shows how a picture becomes a tensor of high order. It needs no run."""

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry import folding
from ctn_gui.inspection import algebra
from ctn_gui.inspection.choices import CHANNELS, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.drawing.labels import subscript
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, View
from ctn_gui.inspection.views import blocks, common
from ctn_gui.inspection.views.cores import QUARTERS, core_control
from ctn_gui.io.display import DisplayTransform

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def mode_slices(tile: Pixels, mode: int) -> list[Pixels]:
    """Return four half-size pictures: a tile's pixels with index 0, 1, 2 and 3 in one mode."""
    tensor = folding.fold(tile)
    return [folding.unfold(tensor.take(index, axis=mode)) for index in range(4)]


def index_map(mode: int) -> Pixels:
    """Return a 256 × 256 array of each pixel's index, 0 to 3, in one spatial mode."""
    bits = np.arange(folding.SIDE) >> mode & 1
    return bits[:, None] + 2 * bits


def _folded_square(snapshot: Snapshot, choices: Choices) -> Rect:
    """Return the square to fold: that of the run's cores, or else the pixel's 256 × 256 tile."""
    folded = snapshot.internals is not None and snapshot.cores.folded
    if folded and (choices.pixel is None or snapshot.modelled.holds(choices.pixel)):
        return snapshot.extent
    pixel = common.chosen_pixel(choices, Rect.of_picture(snapshot.subject.picture))
    top, left = (position - position % folding.SIDE for position in pixel)
    return Rect(top, left, folding.SIDE, folding.SIDE)


def controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return the Folding view's controls, which select a pixel and a mode."""
    picture, extent = snapshot.subject.picture, _folded_square(snapshot, choices)
    names = algebra.mode_names(True, extent.height.bit_length() - 1)
    modes = [f"Mode {k} · {name}" for k, name in enumerate(names, 1)]
    area, whole = extent.within(picture.shape), Rect.of_picture(picture)
    pixel = blocks.pixel_controls(choices, area, whole, picture.shape[2])
    return [*pixel, core_control(choices, modes)]


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the Folding view: a pixel's indices, and the slices along the chosen mode."""
    subject, em = snapshot.subject, figure.em
    height, width, channels = subject.picture.shape
    extent = _folded_square(snapshot, choices)
    area, size = extent.within((height, width)), extent.height
    pixel, levels = common.chosen_pixel(choices, area), size.bit_length() - 1
    pixels = subject.picture[area.slices]
    tile = blocks.padded_tile(pixels, subject.look, extent)
    place = pixel[0] - extent.top, pixel[1] - extent.left
    index = (*folding.indices(*place, levels), min(choices.channel, channels - 1))
    mode = min(choices.core, levels)
    times = ("once", "twice")[levels - 1] if levels < 3 else f"{_NUMBERS[levels - 1]} times"
    figure.title = f"A picture as a tensor of order {_NUMBERS[levels]}"
    figure.hint = "Click any pixel, another quarter of a block, or an index to see its mode."
    figure.caption = (
        f"Quarter a {size}×{size} picture {times}, and then pick a colour: {_NUMBERS[levels]}"
        f" choices find any value, so the picture is a tensor of {'4×' * levels}{channels}."
        " Each mode is one scale."
    )
    if (height, width) != (size, size):
        larger = max(height, width) > size
        figure.caption += f" Shown for {area}." if larger else " A smaller picture is padded."

    box = figure.box.inset(0.6 * em)
    side = min((box.width - levels * 0.6 * em) / (levels + 1), 0.24 * box.height)
    above, below = box.split_top(side + 4.6 * em, 0.6 * em)
    address = f"Row {pixel[0]}, column {pixel[1]} has the index ({', '.join(map(str, index))})"
    above = figure.heading(above, address)
    for level, cell in enumerate(above.grid(1, levels + 1, 0.6 * em)):
        square, labels = cell.split_top(side, 0.3 * em)
        square = square.fitted(1, 1)
        if level < levels:
            blocks.draw_block(figure, square, tile, extent, area, pixel, level)
        else:
            blocks.draw_channels(figure, square, tile[place], channels, index[-1])
        _draw_label(figure, labels, level, index, level == mode)

    side = min((below.width - 2.4 * em) / 3, below.height - 1.6 * em)
    places = Box.around(below.centre, 3 * side + 2.4 * em, side + 1.6 * em).grid(1, 3, 1.2 * em)
    picker = figure.heading(places[0], "The chosen pixel")
    blocks.draw_picker(figure, picker, pixels, subject.look, area, pixel)
    if mode < levels:
        _draw_index_map(figure, places[1], tile, mode, place)
        _draw_spatial_slices(figure, places[2], tile, mode)
    else:
        _draw_colour_mode(figure, places[1], places[2], tile, channels)


def _draw_label(figure: Figure, box: Box, level: int, index: tuple[int, ...], chosen: bool) -> None:
    """Draw the label with a pixel's index in one mode. A click on it selects that mode."""
    figure.shape(box, "accent" if chosen else "hover")
    first, second = box.inset(1).grid(2, 1, 0)
    ink, name = "on_accent" if chosen else "text", subscript("i", level)
    figure.text(first, f"{name} = {index[level]}", ink, bold=True)
    block = f"in {2 << level}×{2 << level}" if level < len(index) - 1 else "colour"
    figure.text(second, block, ink if chosen else "muted", 0.85)
    text = f"Mode {level + 1}: click to see every pixel's {name}, and the slices along it"
    figure.spots.append(Hotspot(box, lambda *_: text, lambda *_: {"core": level}))


def _draw_index_map(
    figure: Figure, box: Box, tile: Pixels, mode: int, place: tuple[int, int]
) -> None:
    """Draw the pixels around `place`, each tinted by its index in one spatial mode."""
    # The finest patterns would blur or alias at the size of the whole tile.
    name, side = subscript("i", mode), min(len(tile), 16 << mode)
    near = Rect(place[0] - place[0] % side, place[1] - place[1] % side, side, side).slices
    indices = index_map(mode)[near]
    tints = np.stack([colours.hex_to_rgb(ink) for ink in colours.INDEX_INKS])[indices]
    shade = 0.55 + tile[near].mean(axis=2, keepdims=True, dtype=np.float32) / 380
    where = f", in its {side}×{side} block" if side < len(tile) else ""
    box = figure.heading(box, f"Every pixel's {name}{where}")
    figure.raster(box, (tints * shade).clip(0, 255).astype(np.uint8))

    def read(row: int, column: int) -> str:
        """Return the text for the pixel under the pointer."""
        index = indices[row, column]
        return f"{name} = {index}: the {QUARTERS[index]} of a {2 << mode}×{2 << mode} block"

    figure.spots.append(Hotspot(box, read, cells=(side, side)))
    # The numbers, in the block that holds the chosen pixel.
    half = 1 << mode
    top, left = ((each % side & -2 * half) / side for each in place)
    block = box.part(left, top, 2 * half / side, 2 * half / side)
    for index, quarter in zip((0, 2, 1, 3), block.grid(2, 2, 0), strict=True):
        size = min(2, 0.9 * quarter.height / figure.em)
        figure.text(quarter, str(index), "#ffffff", size, bold=True)
    plots.draw_highlight(figure, block.inset(-1))


def _draw_spatial_slices(figure: Figure, box: Box, tile: Pixels, mode: int) -> None:
    """Draw the folded tile's four slices along one spatial mode, in a 2 × 2 grid."""
    name = subscript("i", mode)
    cells = figure.heading(box, f"The four slices along {name}").grid(2, 2, 0.7 * figure.em)
    for index, picture in enumerate(mode_slices(tile, mode)):
        cell = cells[2 * (index & 1) + (index >> 1)].inset(1.5)
        figure.raster(cell, picture, smooth=True)
        figure.shape(cell, outline=colours.INDEX_INKS[index], width=3)
        plots.draw_tag(figure, cell.inset(1.5), f"{name} = {index}")


def _draw_colour_mode(figure: Figure, left: Box, right: Box, tile: Pixels, channels: int) -> None:
    """Draw each channel of the tile as a grey picture, across both boxes."""
    room = Box(left.x, left.y, right.right - left.x, left.height)
    name = subscript("i", len(tile).bit_length() - 1)
    room = figure.heading(room, f"The slices along {name}: every pixel is in each")
    for index, cell in enumerate(room.grid(1, channels, 0.5 * figure.em)):
        place = plots.draw_picture(figure, cell, tile[..., index : index + 1], DisplayTransform())
        plots.draw_tag(
            figure, place, f"{name} = {index}, {CHANNELS[index] if channels == 3 else 'grey'}"
        )


VIEW = View(
    "folding",
    "Folding",
    "How a picture becomes a tensor with one mode for each scale.",
    draw,
    controls,
    {"folding": {}},
    needs_cores=False,
    applies=lambda run: run.internals is not None and run.cores.folded,
)
