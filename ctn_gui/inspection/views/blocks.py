"""These functions draw the pixel picker and the nested blocks of the folding and pixel views."""

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.inspection.choices import CHANNELS, Changes, Choices
from ctn_gui.inspection.drawing import plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.drawing.labels import subscript
from ctn_gui.inspection.snapshot import Rect
from ctn_gui.inspection.view import Control
from ctn_gui.inspection.views import common
from ctn_gui.io.display import DisplayTransform


def padded_tile(pixels: Pixels, look: DisplayTransform, extent: Rect) -> Pixels:
    """Return the display colours of `extent`: `pixels` inside the picture, and grey beyond it."""
    tile = np.full((extent.height, extent.width, 3), 128, np.uint8)
    inside = Rect(max(0, -extent.top), max(0, -extent.left), *pixels.shape[:2])
    tile[inside.slices] = look.colours(pixels)
    return tile


def pixel_controls(choices: Choices, area: Rect, reach: Rect, channels: int) -> list[Control]:
    """Return the controls that select a row and a column in `reach`, and a colour channel.

    `area` is the part that is shown. A pixel outside it chooses another part.
    """

    def move(*pixel: int) -> Changes:
        """Return the choices that select a pixel, and its part if that is another."""
        stays = area.holds((pixel[0], pixel[1]))
        return {"pixel": pixel} if stays else {"pixel": pixel, "part": pixel}

    row, column = common.chosen_pixel(choices, area)
    rows, columns = (range(side.start, side.stop) for side in reach.slices)
    tip = "The pixel's {}, counting from 0.".format
    controls = [
        Control("number", "Row", tip("row"), row, lambda y: move(y, column), span=rows),
        Control("number", "Column", tip("column"), column, lambda x: move(row, x), span=columns),
    ]
    names = [name.capitalize() for name in CHANNELS]
    channel = Control.menu(
        "Channel", "The pixel's colour channel.", "channel", choices.channel, names
    )
    return [*controls, channel] if channels == 3 else controls


def draw_picker(
    figure: Figure,
    box: Box,
    pixels: Pixels,
    look: DisplayTransform,
    area: Rect,
    pixel: tuple[int, int],
) -> Box:
    """Draw `area` of a picture with `pixel` highlighted, and return the rectangle covered.

    A click on it selects another pixel.
    """
    place = plots.draw_picture(figure, box, pixels, look)

    def read(row: int, column: int) -> str:
        """Return the text for the pixel under the pointer."""
        return f"Row {area.top + row}, column {area.left + column}: click to choose this pixel"

    spot = Hotspot(
        place,
        read,
        lambda row, column: {"pixel": (area.top + row, area.left + column)},
        (area.height, area.width),
    )
    figure.spots.append(spot)
    cell = spot.cell_box(pixel[0] - area.top, pixel[1] - area.left)
    side = max(cell.width, 0.6 * figure.em)
    plots.draw_highlight(figure, Box.around(cell.centre, side, side))
    return place


def draw_block(
    figure: Figure,
    box: Box,
    tile: Pixels,
    extent: Rect,
    area: Rect,
    pixel: tuple[int, int],
    level: int,
) -> None:
    """Draw the block of side 2^(level + 1) around a pixel, and highlight the pixel's quarter.

    `tile` covers `extent`, of which `area` lies in the picture. A click on another quarter changes
    that one index of the folded tensor.
    """
    row, column, half = pixel[0] - extent.top, pixel[1] - extent.left, 1 << level
    top, left = row - row % (2 * half), column - column % (2 * half)
    figure.raster(box, tile[top : top + 2 * half, left : left + 2 * half], smooth=True)
    for line in ([box.at(0.5, 0), box.at(0.5, 1)], [box.at(0, 0.5), box.at(1, 0.5)]):
        figure.line(line, "panel")

    def read(down: int, across: int) -> str:
        """Return the text for the quarter under the pointer."""
        index = f"{subscript('i', level)} = {down + 2 * across}"
        return f"{index}: this quarter of the {2 * half}×{2 * half} block. Click to move there"

    def choose(down: int, across: int) -> dict[str, object]:
        """Return the choices that move the pixel to the same place in another quarter."""
        moved = row & ~half | down * half, column & ~half | across * half
        return {"pixel": area.nearest(extent.top + moved[0], extent.left + moved[1]), "core": level}

    spot = Hotspot(box, read, choose, (2, 2))
    figure.spots.append(spot)
    plots.draw_highlight(figure, spot.cell_box(row >> level & 1, column >> level & 1).inset(1))


def draw_channels(figure: Figure, box: Box, colour: Pixels, count: int, chosen: int) -> None:
    """Draw a pixel's `count` channels as clickable stripes, and highlight the chosen one."""
    stripes = np.diag(colour) if count == 3 else colour[None]
    figure.raster(box, stripes[None])
    names = ("Red", "Green", "Blue") if count == 3 else ("Grey",)
    spot = Hotspot(
        box,
        lambda _, channel: f"{names[channel]}, channel {channel}. Click to choose it",
        lambda _, channel: {"channel": channel},
        (1, count),
    )
    figure.spots.append(spot)
    for name, place in zip(names, box.grid(1, count, 0), strict=True):
        light = stripes[names.index(name)] @ (0.3, 0.6, 0.1) > 110
        figure.text(place, name[0] if count == 3 else "", "#000000" if light else "#ffffff", 0.9)
    plots.draw_highlight(figure, spot.cell_box(0, chosen).inset(1))
