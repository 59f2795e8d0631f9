"""Painting a figure with matplotlib. Only its objects are used, so any thread may call this."""

from typing import Any

import numpy as np
from matplotlib import patches
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Sheet
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL import Image

from ctn_gui.inspection.colours import PAPER
from ctn_gui.inspection.figure import LEAST_TEXT, Box, Figure, Polyline, Raster, Shape, Text

_DPI = 72  # so that a point is a pixel
# DejaVu Sans, which comes with matplotlib, is wider than the face that the views leave room for.
_TEXT_SCALE = 0.92
_ALIGNMENTS = {"left": (0, "left"), "centre": (0.5, "center"), "right": (1, "right")}


def render(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(sheet_of(figure))
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])


def sheet_of(figure: Figure, subtitle: str | None = None) -> Sheet:
    """With a `subtitle`, even an empty one, it stands under its title and over its caption."""
    page, marks = figure.box, figure.marks
    if subtitle is not None:
        page, labels = _labels(figure, subtitle)
        marks = [*marks, *labels.marks]
    sheet = Sheet((page.width / _DPI, page.height / _DPI), _DPI, facecolor=PAPER["panel"])
    axes = sheet.add_axes((0, 0, 1, 1), xlim=(page.x, page.right), ylim=(page.bottom, page.y))
    axes.set_axis_off()
    for order, mark in enumerate(marks):
        _paint(axes, mark, zorder=order)
    return sheet


def _labels(figure: Figure, subtitle: str) -> tuple[Box, Figure]:
    """The whole page, and what is written above and below the figure."""
    em, margin = figure.em, 0.6 * figure.em
    labels, width = Figure(figure.width, figure.height, em), figure.width - 2 * margin
    lines = _wrapped(figure.caption, _font(em, False), width)
    top, bottom = round(3 * em), round((1.4 * len(lines) + 1.2) * em)
    title, beside = Box(margin, 0.4 * em - top, width, 2.2 * em).split_left(0.58 * width)
    labels.text(title, figure.title, size=1.35, bold=True, align="left")
    labels.text(beside, subtitle, "muted", align="right")
    below = Box(margin, figure.height + 0.4 * em, width, bottom)
    labels.text(below, figure.caption, "muted", align="left", wrap=True)
    return Box(0, -top, figure.width, top + figure.height + bottom), labels


def _paint(axes: Axes, mark: Text | Raster | Polyline | Shape, **style: Any) -> None:
    match mark:
        case Raster(box, colours, smooth):
            left, top, right, bottom = map(round, (box.x, box.y, box.right, box.bottom))
            extent = left, max(right, left + 1), max(bottom, top + 1), top
            smooth = smooth and box.width < 2 * colours.shape[1]
            style |= {"origin": "upper", "aspect": "auto", "extent": extent}
            axes.imshow(colours, interpolation="bilinear" if smooth else "nearest", **style)
        case Polyline(points, ink, width, dashed):
            style |= {"linestyle": "--" if dashed else "-", "marker": "", "linewidth": width}
            axes.plot(*zip(*points, strict=True), color=_colour(ink), **style)
        case Shape(box, fill, outline, width):
            style |= {"facecolor": _colour(fill), "edgecolor": _colour(outline), "linewidth": width}
            if mark.round:
                axes.add_artist(patches.Ellipse(box.centre, box.width, box.height, **style))
            else:
                axes.add_artist(patches.Rectangle((box.x, box.y), box.width, box.height, **style))
        case Text(box, text, ink, size, bold, align, wrap):
            (across, anchor), font = _ALIGNMENTS[align], _font(size, bold)
            # A name with $ or \ in it is no formula.
            style |= {"parse_math": False, "usetex": False, "ha": anchor, "color": _colour(ink)}
            lines = _wrapped(text, font, box.width) if wrap else [_fitted(text, font, box.width)]
            x, y = box.at(across, 0.5)
            for row, line in enumerate(lines):
                middle = box.y + (0.7 + 1.4 * row) * size if wrap else y
                axes.text(x, middle + 0.35 * font.get_size(), line, font=font, **style)


def _colour(ink: str | None) -> str:
    return PAPER.get(ink, ink) if ink else "none"


def _font(size: float, bold: bool) -> FontProperties:
    weight = "bold" if bold else "normal"
    return FontProperties(family="DejaVu Sans", weight=weight, size=_TEXT_SCALE * size)


def _length(text: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _fitted(text: str, font: FontProperties, width: float) -> str:
    """Shrinks `font`, and then cuts the text."""
    if (length := _length(text, font)) > width:
        font.set_size(font.get_size() * max(LEAST_TEXT, 0.98 * width / length))
        while len(text) > 1 and _length(text, font) > width:
            text = text[:-2] + "…"
    return text


def _wrapped(text: str, font: FontProperties, width: float) -> list[str]:
    """Matplotlib wraps only at the edge of its figure."""
    lines: list[str] = []
    for word in text.split():
        if lines and _length(f"{lines[-1]} {word}", font) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
