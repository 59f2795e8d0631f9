"""These functions paint a figure with matplotlib, for export.

They use only matplotlib's objects, and not pyplot, so any thread may call them.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import patches
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as MatplotlibFigure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL import Image

from ctn_gui.inspection.drawing.colours import EXPORT_COLOURS
from ctn_gui.inspection.drawing.figure import (
    MIN_TEXT_SCALE,
    Box,
    Figure,
    Polyline,
    Raster,
    Shape,
    Text,
)

_DPI = 72  # so that a point is a pixel
# DejaVu Sans, which comes with matplotlib, is wider than the face that the views leave room for.
_TEXT_SCALE = 0.92
_ALIGNMENTS = {"left": (0, "left"), "centre": (0.5, "center"), "right": (1, "right")}


def render(figure: Figure) -> Image.Image:
    """Paint a figure, without its title and caption, and return it as an RGB Pillow image."""
    canvas = FigureCanvasAgg(to_matplotlib(figure))
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])


def to_matplotlib(figure: Figure, subtitle: str | None = None) -> MatplotlibFigure:
    """Convert a figure's marks to a matplotlib figure.

    If a `subtitle` is given, even an empty one, the title is added above and the caption below.
    """
    page, marks = figure.box, figure.marks
    if subtitle is not None:
        page, labels = _title_and_caption(figure, subtitle)
        marks = [*marks, *labels.marks]
    sheet = MatplotlibFigure(
        (page.width / _DPI, page.height / _DPI), _DPI, facecolor=EXPORT_COLOURS["panel"]
    )
    axes = sheet.add_axes((0, 0, 1, 1), xlim=(page.x, page.right), ylim=(page.bottom, page.y))
    axes.set_axis_off()
    for order, mark in enumerate(marks):
        _paint_mark(axes, mark, zorder=order)
    return sheet


def _title_and_caption(figure: Figure, subtitle: str) -> tuple[Box, Figure]:
    """Return the enlarged page's box, and a figure with the title, subtitle and caption."""
    em, margin = figure.em, 0.6 * figure.em
    labels, width = Figure(figure.width, figure.height, em), figure.width - 2 * margin
    lines = _wrap_text(figure.caption, _font(em, False), width)
    top, bottom = round(3 * em), round((1.4 * len(lines) + 1.2) * em)
    title, beside = Box(margin, 0.4 * em - top, width, 2.2 * em).split_left(0.58 * width)
    labels.text(title, figure.title, size=1.35, bold=True, align="left")
    labels.text(beside, subtitle, "muted", align="right")
    below = Box(margin, figure.height + 0.4 * em, width, bottom)
    labels.text(below, figure.caption, "muted", align="left", wrap=True)
    return Box(0, -top, figure.width, top + figure.height + bottom), labels


def _paint_mark(axes: Axes, mark: Text | Raster | Polyline | Shape, **style: Any) -> None:
    """Add one mark to matplotlib axes. `style` holds further arguments for its artist."""
    match mark:
        case Raster(box, colours, smooth):
            left, top, right, bottom = map(round, (box.x, box.y, box.right, box.bottom))
            extent = left, max(right, left + 1), max(bottom, top + 1), top
            smooth = smooth and box.width < 2 * colours.shape[1]
            style |= {"origin": "upper", "aspect": "auto", "extent": extent}
            axes.imshow(colours, interpolation="bilinear" if smooth else "nearest", **style)
        case Polyline(points, ink, width, dashed):
            style |= {"linestyle": "--" if dashed else "-", "marker": "", "linewidth": width}
            axes.plot(*zip(*points, strict=True), color=_resolve_ink(ink), **style)
        case Shape(box, fill, outline, width):
            style |= {
                "facecolor": _resolve_ink(fill),
                "edgecolor": _resolve_ink(outline),
                "linewidth": width,
            }
            if mark.round:
                axes.add_artist(patches.Ellipse(box.centre, box.width, box.height, **style))
            else:
                axes.add_artist(patches.Rectangle((box.x, box.y), box.width, box.height, **style))
        case Text():
            (across, anchor), (size, lines) = _ALIGNMENTS[mark.align], set_text(mark)
            # A name with $ or \ in it is no formula.
            style |= {
                "parse_math": False,
                "usetex": False,
                "ha": anchor,
                "color": _resolve_ink(mark.ink),
                "font": _font(size, mark.bold),
            }
            for line in lines:
                baseline = line.box.centre[1] + 0.35 * _TEXT_SCALE * size
                axes.text(line.box.at(across, 0)[0], baseline, line.text, **style)


class TextLine(NamedTuple):
    """One line of a text mark, and the rectangle that its letters cover."""

    text: str
    box: Box


@lru_cache(maxsize=1024)
def set_text(mark: Text) -> tuple[float, tuple[TextLine, ...]]:
    """Fit or wrap a text mark to its box, and return the size of its type and its lines."""
    box, font = mark.box, _font(mark.size, mark.bold)
    if mark.wrap:
        texts = _wrap_text(mark.text, font, box.width)
    else:
        texts = [_fit_text(mark.text, font, box.width)]
    size, lines = font.get_size() / _TEXT_SCALE, []
    for row, text in enumerate(texts):
        middle = box.y + (0.7 + 1.4 * row) * size if mark.wrap else box.centre[1]
        width = _text_width(text, font)
        left = box.x + _ALIGNMENTS[mark.align][0] * (box.width - width)
        lines.append(TextLine(text, Box(left, middle - size / 2, width, size)))
    return size, tuple(lines)


def _resolve_ink(ink: str | None) -> str:
    """Return the matplotlib colour for an ink, which is a theme role, a colour or None."""
    return EXPORT_COLOURS.get(ink, ink) if ink else "none"


def _font(size: float, bold: bool) -> FontProperties:
    """Return the export font for text of this size in pixels."""
    weight = "bold" if bold else "normal"
    return FontProperties(family="DejaVu Sans", weight=weight, size=_TEXT_SCALE * size)


def _text_width(text: str, font: FontProperties) -> float:
    """Return the width of one line of text, in pixels."""
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _fit_text(text: str, font: FontProperties, width: float) -> str:
    """Shrink `font` in place so that the text fits `width`, and return the text.

    If it is still too wide at the smallest size, it is cut and ends in an ellipsis.
    """
    if (length := _text_width(text, font)) > width:
        font.set_size(font.get_size() * max(MIN_TEXT_SCALE, 0.98 * width / length))
        while len(text) > 1 and _text_width(text, font) > width:
            text = text[:-2] + "…"
    return text


def _wrap_text(text: str, font: FontProperties, width: float) -> list[str]:
    """Break text at spaces into lines no wider than `width`.

    Matplotlib's own wrapping knows only the edge of its figure.
    """
    lines: list[str] = []
    length = 0.0
    for word in text.split():
        if lines:
            # Measuring takes time for each letter, so only what the word adds is measured.
            end = lines[-1][-1]
            length += _text_width(f"{end} {word}", font) - _text_width(end, font)
        if lines and length <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
            length = _text_width(word, font)
    return lines
