"""This module cuts a wide figure into panels, which a phone shows one below another.

A figure that is shrunk to a phone's width cannot be read. So it is cut along its empty gutters,
the widest first, until each part fits with legible text. This is the recursive XY-cut of page
segmentation. A part that has no gutter keeps its size, and the reader scrolls it sideways.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ctn_gui.inspection.drawing.figure import Box, Figure, Polyline, Raster, Shape, Text
from ctn_gui.inspection.drawing.render import set_text

Mark = Text | Raster | Polyline | Shape

# In CSS pixels: the room for a panel on a phone, and the size of the smallest legible text.
PHONE_WIDTH = 350
SMALLEST_TEXT = 10.5
# A panel without text may shrink to this share of its size.
_SMALLEST_SCALE = 0.6
# A narrower gap, in the figure's pixels, lies within a panel, as between tiles.
_NARROWEST_GUTTER = 1.5
_MARGIN = 2


@dataclass(frozen=True, eq=False)
class Panel:
    """A rectangle of a figure with the marks in it, and an optional heading of plain text."""

    box: Box
    marks: Sequence[Mark]
    heading: str = ""
    detail: str = ""  # follows the heading, in a lighter type

    @classmethod
    def of(cls, figure: Figure, heading: str = "", detail: str = "") -> "Panel":
        """Return a whole figure as one panel."""
        return cls(figure.box, figure.marks, heading, detail)

    @property
    def least_width(self) -> float:
        """Return the smallest width, in CSS pixels, at which all the panel's text is legible."""
        sizes = [set_text(mark)[0] for mark in self.marks if isinstance(mark, Text)]
        return self.box.width * (SMALLEST_TEXT / min(sizes) if sizes else _SMALLEST_SCALE)

    @property
    def is_text(self) -> bool:
        """Return whether the panel is one text alone, which the page can wrap to any width."""
        return len(self.marks) == 1 and isinstance(self.marks[0], Text)


def cut(figure: Figure) -> list[Panel]:
    """Return a figure's panels in reading order. Together they hold all that it shows."""
    marks = [mark for mark in figure.marks if _is_visible(mark)]
    marks = [mark for mark in marks if not _is_title_band(mark, marks)]
    return _cut([(mark, _extent(mark)) for mark in marks]) if marks else []


def _cut(placed: list[tuple[Mark, Box]]) -> list[Panel]:
    """Return the panels of some marks, each of which is given with the box that it covers."""
    panel = Panel(_bounds([box for _, box in placed]).inset(-_MARGIN), [mark for mark, _ in placed])
    if panel.least_width <= PHONE_WIDTH:
        return [panel]
    across = _gutters([(box.x, box.right) for _, box in placed])
    down = _gutters([(box.y, box.bottom) for _, box in placed])
    if _is_chart(panel, across):
        across = []
    # Of gutters that are equal but for rounding, one between rows keeps the order of reading.
    found = [(round(width), 1, -middle) for width, middle in down]
    found += [(round(width), 0, -middle) for width, middle in across]
    if not found:
        return [panel]
    _, axis, place = max(found)
    first = _cut([each for each in placed if each[1].centre[axis] < -place])
    second = _cut([each for each in placed if each[1].centre[axis] >= -place])
    return [*first, *second]


def _gutters(spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return the width and the middle of each gap between some intervals, the widest first."""
    found, reached = [], min(spans)[1]
    for start, end in sorted(spans):
        if start - reached >= _NARROWEST_GUTTER:
            found.append((start - reached, (start + reached) / 2))
        reached = max(reached, end)
    return sorted(found, reverse=True)


def _is_chart(panel: Panel, gutters: Sequence[tuple[float, float]]) -> bool:
    """Return whether a panel's vertical gutters lie within one chart, as between its bars.

    That is so if it has no image, and none of the gutters is clearly the widest.
    """
    has_image = any(isinstance(mark, Raster) for mark in panel.marks)
    return not has_image and len(gutters) > 1 and gutters[0][0] < 1.5 * gutters[1][0]


def _is_visible(mark: Mark) -> bool:
    """Return whether a mark puts anything on the page."""
    if isinstance(mark, Text):
        return bool(mark.text.strip())
    return len(mark.points) > 1 if isinstance(mark, Polyline) else True


def _is_title_band(mark: Mark, marks: Sequence[Mark]) -> bool:
    """Return whether a mark is only the background of a title that is wider than a phone."""
    if not isinstance(mark, Shape) or mark.box.width <= PHONE_WIDTH or mark.fill != "hover":
        return False
    return any(isinstance(other, Text) and other.box == mark.box for other in marks)


def _extent(mark: Mark) -> Box:
    """Return the rectangle that a mark covers. That of a text is often less than its box."""
    if isinstance(mark, Text):
        return _bounds([line.box for line in set_text(mark)[1]])
    if isinstance(mark, Polyline):
        return _bounds([Box(x, y, 0, 0) for x, y in mark.points])
    return mark.box


def _bounds(boxes: Sequence[Box]) -> Box:
    """Return the smallest rectangle that holds all these."""
    left, top = min(box.x for box in boxes), min(box.y for box in boxes)
    right, bottom = max(box.right for box in boxes), max(box.bottom for box in boxes)
    return Box(left, top, right - left, bottom - top)
