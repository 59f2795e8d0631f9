"""This module cuts a wide figure into panels, which a phone shows one below another.

A figure that is shrunk to a phone's width cannot be read. So it is cut along its empty gutters,
the widest first, until each part fits with legible text. This is the recursive XY-cut of page
segmentation. A part that has no gutter keeps its size, and the reader scrolls it sideways.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ctn_gui.inspection.drawing.figure import Box, Figure, Polyline, Raster, Shape, Text
from ctn_gui.inspection.drawing.render import set_text

Mark = Text | Raster | Polyline | Shape

# In CSS pixels: the room for a panel on a phone, and the size of the smallest legible text.
PHONE_WIDTH = 364
SMALLEST_TEXT = 10
# A panel without text may shrink to this share of its size.
_SMALLEST_SCALE = 0.6
# In the figure's pixels.
_NARROWEST_GUTTER, _WIDEST_LABEL, _MARGIN = 1.5, 90, 2
# A gutter that has this share of another's width is as good a place for a cut.
_ALIKE = 0.7


@dataclass(frozen=True, eq=False)
class Panel:
    """A rectangle of a figure with the marks in it, and an optional heading of plain text."""

    box: Box
    marks: Sequence[Mark]
    heading: str = ""
    detail: str = ""  # follows the heading, in a lighter type
    backdrop: bool = False  # whether it lies behind others, and is left out once they move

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


class _Placed(NamedTuple):
    """A mark, and the rectangle that it covers."""

    mark: Mark
    box: Box

    def span(self, axis: int) -> tuple[float, float]:
        """Return where the mark begins and ends: across for axis 0, and down for axis 1."""
        return (self.box.y, self.box.bottom) if axis else (self.box.x, self.box.right)


class _Gutter(NamedTuple):
    """An empty band that runs right through some marks."""

    axis: int  # 0 between columns, and 1 between rows
    width: float
    middle: float


def cut(figure: Figure) -> list[Panel]:
    """Return a figure's panels: any backdrops, and then the others in reading order."""
    placed = [_Placed(mark, _extent(mark)) for mark in figure.marks if _is_visible(mark)]
    behind = [each for each in placed if _is_backdrop(each, placed)]
    placed = [each for each in placed if each not in behind]
    backdrops = [Panel(each.box, [each.mark], backdrop=True) for each in behind]
    return [*backdrops, *_cut(placed)] if placed else []


def _cut(placed: list[_Placed]) -> list[Panel]:
    """Return the panels of some marks, in reading order."""
    panel = _panel_of(placed)
    if panel.least_width <= PHONE_WIDTH:
        return [panel]
    gutters = [*_gutters(placed, 0), *_gutters(placed, 1)]
    if not gutters:
        return [panel]
    # Among the widest, one between rows keeps the order of reading, and one in the middle gives
    # the fewest panels.
    wide = _ALIKE * max(each.width for each in gutters)
    gutters.sort(key=lambda e: (e.width < wide, -e.axis, abs(e.middle - panel.box.centre[e.axis])))
    chosen = gutters[0]
    if chosen.axis == 0:
        # A narrower gutter is better if the two sides then need no further cut.
        enough = (e for e in gutters if e.axis == 0 and all(map(_fits, _sides(placed, e))))
        chosen = next(enough, chosen)
    return [each for side in _sides(placed, chosen) for each in _cut(side)]


def _panel_of(placed: Sequence[_Placed]) -> Panel:
    """Return the panel that just holds some marks."""
    bounds = _bounds([each.box for each in placed])
    return Panel(bounds.inset(-_MARGIN), [each.mark for each in placed])


def _fits(placed: Sequence[_Placed]) -> bool:
    """Return whether some marks are legible as one panel on a phone."""
    return _panel_of(placed).least_width <= PHONE_WIDTH


def _sides(placed: Sequence[_Placed], gutter: _Gutter) -> tuple[list[_Placed], list[_Placed]]:
    """Return the marks before a gutter, and those after it."""
    before = [each for each in placed if each.box.centre[gutter.axis] < gutter.middle]
    return before, [each for each in placed if each.box.centre[gutter.axis] >= gutter.middle]


def _gutters(placed: list[_Placed], axis: int) -> list[_Gutter]:
    """Return the gutters along one axis, but for those that would change what is shown.

    Labels must stay with what they name, and the bars of one chart must keep one scale.
    """
    strips: list[list[_Placed]] = []
    gutters, reached = [], -math.inf
    for each in sorted(placed, key=lambda each: each.span(axis)):
        start, end = each.span(axis)
        if start - reached >= _NARROWEST_GUTTER:
            if strips:
                gutters.append(_Gutter(axis, start - reached, (start + reached) / 2))
            strips.append([])
        strips[-1].append(each)
        reached = max(reached, end)
    drawn = [k for k, strip in enumerate(strips) if not _is_all_text(strip)]
    pairs = zip(gutters, pairwise(strips), strict=True)
    closed = {gutter for gutter, (one, other) in pairs if _baselines(one) & _baselines(other)}
    for index, strip in enumerate(strips):
        if drawn and _is_labels(strip, axis):
            ways = (gutters[min(index, other) : max(index, other)] for other in drawn)
            closed.update(min(ways, key=lambda way: sum(each.width for each in way)))
    return [each for each in gutters if each not in closed]


def _is_all_text(strip: Sequence[_Placed]) -> bool:
    """Return whether some marks are only texts, and the boxes behind them."""
    centres = [box.centre for mark, box in strip if isinstance(mark, Text)]
    return all(
        isinstance(mark, Text) or (isinstance(mark, Shape) and any(map(box.holds, centres)))
        for mark, box in strip
    )


def _is_labels(strip: Sequence[_Placed], axis: int) -> bool:
    """Return whether a strip is a row of several texts, or a narrow column of text."""
    if not _is_all_text(strip):
        return False
    if axis:
        return sum(isinstance(each.mark, Text) for each in strip) > 1
    return _bounds([each.box for each in strip]).width < _WIDEST_LABEL


def _baselines(strip: Sequence[_Placed]) -> set[int]:
    """Return the heights on which a strip's bars stand. A strip with an image has none."""
    if _is_all_text(strip) or any(isinstance(each.mark, Raster) for each in strip):
        return set()
    return {round(box.bottom) for mark, box in strip if isinstance(mark, Shape) and mark.fill}


def _is_visible(mark: Mark) -> bool:
    """Return whether a mark puts anything on the page."""
    if isinstance(mark, Text):
        return bool(mark.text.strip())
    return len(mark.points) > 1 if isinstance(mark, Polyline) else True


def _is_backdrop(own: _Placed, placed: Sequence[_Placed]) -> bool:
    """Return whether a mark is only the grey background of text that is wider than a phone."""
    mark = own.mark
    if not isinstance(mark, Shape) or mark.box.width <= PHONE_WIDTH or mark.fill != "hover":
        return False
    inside = [each for each in placed if each is not own and mark.box.holds(each.box.centre)]
    return bool(inside) and _is_all_text(inside)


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
