"""Painting a figure with Pillow."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from importlib.resources import files
from io import BytesIO
from itertools import pairwise

from PIL import Image, ImageDraw, ImageFont

from ctn_gui.inspection.colours import PAPER
from ctn_gui.inspection.figure import LEAST_TEXT, Box, Figure, Point, Polyline, Raster, Shape, Text

# Pillow does not smooth lines, so slanted ones are drawn this much larger and then shrunk.
_OVERSAMPLING = 3


def render(figure: Figure) -> Image.Image:
    image = Image.new("RGB", (round(figure.width), round(figure.height)), PAPER["panel"])
    for mark in figure.marks:
        match mark:
            case Raster():
                _paint_raster(image, mark)
            case Text():
                _paint_text(image, mark)
            case Polyline():
                _paint_line(image, mark)
            case Shape():
                _paint_shape(image, mark)
    return image


def render_labelled(figure: Figure, subtitle: str) -> Image.Image:
    """The figure under its title, and over its caption."""
    em, margin = figure.em, 0.6 * figure.em
    width = figure.width - 2 * margin
    lines = _wrapped(figure.caption, _font(em, False), width)
    top, bottom = round(3 * em), round((1.4 * len(lines) + 1.2) * em)
    page = Figure(figure.width, top + figure.height + bottom, em)
    title, beside = Box(margin, 0.4 * em, width, 2.2 * em).split_left(0.58 * width)
    page.text(title, figure.title, size=1.35, bold=True, align="left")
    page.text(beside, subtitle, "muted", align="right")
    below = Box(margin, top + figure.height + 0.4 * em, width, bottom)
    page.text(below, figure.caption, "muted", align="left", wrap=True)
    image = render(page)
    image.paste(render(figure), (0, top))
    return image


@lru_cache(maxsize=64)
def _font(size: float, bold: bool) -> ImageFont.FreeTypeFont:
    file = files("ctn_gui.resources") / "fonts" / ("bold.ttf" if bold else "regular.ttf")
    # This face is wider than the window's, for which the views leave room.
    return ImageFont.truetype(BytesIO(file.read_bytes()), 0.92 * size)


def _colour(ink: str) -> str:
    return PAPER.get(ink, ink)


def _corners(box: Box) -> tuple[int, int, int, int]:
    left, top = round(box.x), round(box.y)
    return left, top, max(left + 1, round(box.right)), max(top + 1, round(box.bottom))


def _paint_raster(image: Image.Image, mark: Raster) -> None:
    left, top, right, bottom = _corners(mark.box)
    smooth = mark.smooth and right - left < 2 * mark.colours.shape[1]
    sampling = Image.Resampling.BILINEAR if smooth else Image.Resampling.NEAREST
    size = right - left, bottom - top
    image.paste(Image.fromarray(mark.colours).resize(size, sampling), (left, top))


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: float) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and font.getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _paint_text(image: Image.Image, mark: Text) -> None:
    box, font, text = mark.box, _font(mark.size, mark.bold), mark.text
    across, anchor = {"left": (0, "lm"), "centre": (0.5, "mm"), "right": (1, "rm")}[mark.align]
    x, y = box.at(across, 0.5)
    if mark.wrap:
        lines = _wrapped(text, font, box.width)
        placed = [(box.y + (0.7 + 1.4 * k) * mark.size, line) for k, line in enumerate(lines)]
    else:
        if (length := font.getlength(text)) > box.width:
            font = _font(mark.size * max(LEAST_TEXT, 0.98 * box.width / length), mark.bold)
            while len(text) > 1 and font.getlength(text) > box.width:
                text = text[:-2] + "…"
        placed = [(y, text)]
    for y, line in placed:
        ImageDraw.Draw(image).text((x, y), line, _colour(mark.ink), font, anchor)


def _paint_smoothly(
    image: Image.Image,
    points: Sequence[Point],
    width: float,
    ink: str,
    paint: Callable[[ImageDraw.ImageDraw, list[Point], int], object],
) -> None:
    """`paint` draws a mask from enlarged `points`, with a pen of the width that it is given."""
    xs, ys = zip(*points, strict=True)
    left, top, right, bottom = _corners(
        Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)).inset(-width - 1)
    )
    mask = Image.new("L", ((right - left) * _OVERSAMPLING, (bottom - top) * _OVERSAMPLING))
    enlarged = [((x - left) * _OVERSAMPLING, (y - top) * _OVERSAMPLING) for x, y in points]
    paint(ImageDraw.Draw(mask), enlarged, round(width * _OVERSAMPLING))
    image.paste(_colour(ink), (left, top, right, bottom), mask.reduce(_OVERSAMPLING))


def _dashes(points: list[Point], dash: float) -> Iterator[list[Point]]:
    travelled = 0.0
    for start, end in pairwise(points):
        length = math.dist(start, end)
        count = math.ceil(4 * length / dash)
        for k in range(count):
            if (travelled + length * k / count) % (1.6 * dash) < dash:
                shares = k / count, (k + 1) / count
                yield [
                    (start[0] + t * (end[0] - start[0]), start[1] + t * (end[1] - start[1]))
                    for t in shares
                ]
        travelled += length


def _paint_line(image: Image.Image, mark: Polyline) -> None:
    def paint(draw: ImageDraw.ImageDraw, points: list[Point], width: int) -> None:
        for part in _dashes(points, 4 * width) if mark.dashed else [points]:
            draw.line(part, 255, width, "curve")

    _paint_smoothly(image, mark.points, mark.width, mark.ink, paint)


def _paint_shape(image: Image.Image, mark: Shape) -> None:
    draw, outer = ImageDraw.Draw(image), mark.box.inset(-mark.width / 2)
    for ink, box, filled in ((mark.fill, mark.box, True), (mark.outline, outer, False)):
        if ink and mark.round:
            paint = _fill_disc if filled else _outline_disc
            _paint_smoothly(image, [box.at(0, 0), box.at(1, 1)], mark.width, ink, paint)
        elif ink:
            left, top, right, bottom = _corners(box)
            fill = _colour(ink) if filled else None
            draw.rectangle(
                (left, top, right - 1, bottom - 1), fill, _colour(ink), round(mark.width)
            )


def _fill_disc(draw: ImageDraw.ImageDraw, corners: list[Point], width: int) -> None:
    draw.ellipse(corners, 255)


def _outline_disc(draw: ImageDraw.ImageDraw, corners: list[Point], width: int) -> None:
    draw.ellipse(corners, None, 255, width)
