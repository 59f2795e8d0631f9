"""This module paints figures and equations as SVG inside HTML. All their text is escaped."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape

from matplotlib.transforms import Affine2D

from ctn_gui.core.errors import InputError
from ctn_gui.handout import panels
from ctn_gui.handout.images import ImageStore
from ctn_gui.handout.model import Still
from ctn_gui.handout.panels import Mark, Panel
from ctn_gui.inspection.drawing.colours import EXPORT_COLOURS
from ctn_gui.inspection.drawing.figure import Box, Figure, Polyline, Raster, Shape, Text
from ctn_gui.inspection.drawing.render import set_text
from ctn_gui.lessons import equation

_MOST_COLUMNS = 5
# A wider figure keeps its layout only on a wide screen.
_TABLET_WIDTH = 900
_ANCHORS = {"left": (0, "start"), "centre": (0.5, "middle"), "right": (1, "end")}
# The letters of matplotlib's path codes.
_COMMANDS = {1: "M", 2: "L", 3: "Q", 4: "C", 79: "Z"}
_UPSIDE_DOWN = Affine2D().scale(1, -1)  # in SVG, y grows downwards


class Painter:
    """The painter of one page's stills, which share their images."""

    def __init__(self) -> None:
        self.images = ImageStore()

    def row(self, label: str, shown: Sequence[Panel], caption: str = "") -> Still:
        """Return a still whose panels stand in a row, which wraps on a narrow screen."""
        return self._still(label, '<div class="panels row">', shown, caption)

    def grid(self, label: str, shown: Sequence[Panel], caption: str = "") -> Still:
        """Return a still whose panels are all of one width."""
        columns = math.ceil(len(shown) / math.ceil(len(shown) / _MOST_COLUMNS))
        opening = f'<div class="panels grid" style="--columns:{columns}">'
        return self._still(label, opening, shown, caption)

    def figure(self, label: str, figure: Figure) -> Still:
        """Return a still that is laid out as drawn on a wide screen, and wraps on a narrow one."""
        shown = panels.cut(figure)
        style = f"--whole-width:{figure.width:.0f};--whole-height:{figure.height:.0f}"
        screen = "tablet" if figure.width <= _TABLET_WIDTH else "desktop"
        opening = f'<div class="panels drawn {screen}" style="{style}">'
        return replace(self._still(label, opening, shown, figure.caption), title=figure.title)

    def _still(self, label: str, opening: str, shown: Sequence[Panel], caption: str) -> Still:
        """Return the still of some panels, inside the element that `opening` begins."""
        used: set[int] = set()
        pieces = [piece for panel in shown for piece in self._panel(panel, used)]
        return Still(label, (opening, *pieces, "</div>"), frozenset(used), caption)

    def _panel(self, panel: Panel, used: set[int]) -> Iterator[str]:
        """Yield the markup of a panel, and add the numbers of its images to `used`."""
        box, first = panel.box, next(iter(panel.marks), None)
        sizes = {"x": box.x, "y": box.y, "width": box.width, "least": panel.least_width}
        style = ";".join(f"--{name}:{_number(value)}" for name, value in sizes.items())
        yield f'<figure class="{_kind(panel)}" style="{style}">'
        if panel.heading:
            yield f"<figcaption><b>{escape(panel.heading)}</b> {escape(panel.detail)}</figcaption>"
        if panel.is_text and isinstance(first, Text):
            tag = "b" if first.bold else "span"
            yield f"<p><{tag}>{escape(first.text)}</{tag}></p>"
        corners = " ".join(map(_number, (box.x, box.y, box.width, box.height)))
        yield f'<div><svg viewBox="{corners}">'
        for mark in panel.marks:
            yield self._mark(mark, used)
        yield "</svg></div></figure>"

    def _mark(self, mark: Mark, used: set[int]) -> str:
        """Return the SVG element of one mark, and add the number of its image to `used`."""
        match mark:
            case Raster():
                used.add(number := self.images.add(mark))
                blurred = mark.smooth and mark.box.width < 2 * mark.colours.shape[1]
                kind = "" if blurred else ' class="cells"'
                return f'<use href="#image{number}"{kind} {_place(mark.box)}/>'
            case Polyline():
                points = " ".join(f"{_number(x)},{_number(y)}" for x, y in mark.points)
                dashes = f' stroke-dasharray="{_number(3 * mark.width)}"' if mark.dashed else ""
                return f'<polyline points="{points}"{_stroke(mark.ink, mark.width)}{dashes}/>'
            case Shape():
                fill = f' fill="{_colour(mark.fill)}"' if mark.fill else ""
                corners = ' rx="100%" ry="100%"' if mark.round else ""
                return (
                    f"<rect {_place(mark.box)}{corners}{fill}{_stroke(mark.outline, mark.width)}/>"
                )
            case Text():
                return _text(mark)


def image_symbol(number: int, images: ImageStore) -> str:
    """Return the SVG symbol through which stills use an image, stretched to any box."""
    return (
        f'<symbol id="image{number}" viewBox="0 0 1 1" preserveAspectRatio="none">'
        f'<image width="1" height="1" preserveAspectRatio="none" href="{images.uri(number)}"/>'
        "</symbol>"
    )


def equation_markup(source: str) -> list[str]:
    r"""Return an equation as SVG outlines: one for each part, if it can be broken at `\quad`."""
    try:
        paths = [equation.typeset(part) for part in re.split(r"\\q?quad\b", source) if part.strip()]
    except InputError:  # the break lies inside a bracket
        paths = [equation.typeset(source)]
    paths = [path for path in paths if len(path)]
    if not paths:
        return []
    extents = [path.get_extents().padded(4) for path in paths]
    # One height for all parts keeps them on one baseline.
    top, bottom = max(each.y1 for each in extents), min(each.y0 for each in extents)
    parts = []
    for path, extent in zip(paths, extents, strict=True):
        outline = ""
        for points, code in path.transformed(_UPSIDE_DOWN).iter_segments(simplify=False):
            command = _COMMANDS[int(code)]
            outline += command if command == "Z" else command + " ".join(map(_number, points))
        corners = " ".join(map(_number, (extent.x0, -top, extent.width, top - bottom)))
        style = f"--width:{extent.width / equation.SIZE:.2f}"
        parts.append(f'<svg viewBox="{corners}" style="{style}"><path d="{outline}"/></svg>')
    return parts


def _kind(panel: Panel) -> str:
    """Return the class by which the page's style lays a panel out."""
    if panel.backdrop:
        return "backdrop"
    if panel.is_text:
        return "words"
    if len(panel.marks) == 1 and isinstance(panel.marks[0], Raster):
        return "picture"
    return "wide" if panel.least_width > panels.PHONE_WIDTH else "plain"


def _text(mark: Text) -> str:
    """Return the SVG elements of a text mark's lines."""
    (size, lines), (across, anchor) = set_text(mark), _ANCHORS[mark.align]
    style = f'font-size="{_number(size)}" fill="{_colour(mark.ink)}" text-anchor="{anchor}"'
    style += ' font-weight="bold"' if mark.bold else ""
    starts = ((line.box.at(across, 0.85), line.text) for line in lines)
    return "".join(
        f'<text x="{_number(x)}" y="{_number(y)}" {style}>{escape(text)}</text>'
        for (x, y), text in starts
    )


def _place(box: Box) -> str:
    """Return the attributes that put an element in a box."""
    return " ".join(f'{name}="{_number(value)}"' for name, value in vars(box).items())


def _stroke(ink: str | None, width: float) -> str:
    """Return the attributes of an outline, or "" without an ink."""
    return f' stroke="{_colour(ink)}" stroke-width="{_number(width)}"' if ink else ""


def _colour(ink: str) -> str:
    """Return the colour of an ink, which is a theme's role or a colour."""
    return escape(EXPORT_COLOURS.get(ink, ink))


def _number(value: float) -> str:
    """Format a length to a tenth of a pixel."""
    return f"{value:z.1f}".removesuffix(".0")
