"""The tool that draws guide lines, along which a fill continues the picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPath, QPolygonF

from ctn_gui.core.texture_sources import GuideLine
from ctn_gui.document.edits.guides import (
    add_guide,
    distance_to,
    line_through,
    path_of,
    remove_guide,
)
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools.base import Change, Gesture, Tool

# On the screen: a shorter drag is a click, and a click this near to a line hits it.
_GRIP = 8


class GuideEdit(NamedTuple):
    """The adding or the removal of one guide line."""

    label: str
    change: Change
    line: GuideLine
    on_result: bool  # it was drawn on a result that is not yet applied


@dataclass(eq=False)
class Guide(Tool):
    """The tool that draws and removes guide lines."""

    name, title, key, icon = "guide", "Gui&de line", "U", "vector-polyline"
    tip = (
        "Draw along an edge, across a hole, and the fill continues that edge. Shift draws straight."
        " Alt- or Ctrl-click removes a line."
    )
    menu = "Retouch"
    takes_alt = pictures_only = True

    # Makes an edit. The page sets it, since it knows which repair a line should redo.
    commit: Callable[[GuideEdit], None] = field(init=False)
    _last_end: Point | None = None  # where a Shift-click's line starts
    _is_straight: bool = False

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke:
        """Return a stroke that stays empty, and note whether the line is to be straight."""
        self._is_straight = pointer_state.shift
        return Stroke(image.shape)

    def release(self, gesture: Gesture) -> None:
        """Add the line that was drawn or, with Alt, remove the one that was clicked."""
        state, path, image = gesture.pointer_state, gesture.path, self.controller.image
        grip, on_result = _GRIP / state.zoom, gesture.stroke.on_result
        if state.alt:
            distance = partial(distance_to, point=path[0])
            line = min(image.sources.guides if image else (), key=distance, default=None)
            if line and distance(line) <= grip:
                self._last_end = None
                remove = partial(remove_guide, line=line)
                self.commit(GuideEdit("Remove guide line", remove, line, on_result))
            return
        if max(math.dist(path[0], point) for point in path) < grip:
            path = [self._last_end, path[0]] if state.shift and self._last_end else path[:1]
        elif self._last_end and math.dist(self._last_end, path[0]) < grip:
            path = [self._last_end, *path[1:]]
        line = line_through(
            _thinned(path[:: len(path) - 1 or 1] if state.shift else path, grip / 4)
        )
        self._last_end = path_of(line)[-1]
        if len(set(line)) > 1:
            self.commit(GuideEdit("Guide line", partial(add_guide, line=line), line, on_result))

    def cancel(self) -> None:
        """Forget where the last line ended."""
        self._last_end = None

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the line that is being drawn."""
        shape = QPainterPath()
        points = path[:1] + path[-1:] if self._is_straight else path
        shape.addPolygon(QPolygonF([QPointF(*point) for point in points]))
        return shape


def _thinned(path: list[Point], spacing: float) -> list[Point]:
    """Return a path without the points that are nearer than `spacing` to the one before."""
    kept = path[:1]
    for point in path[1:]:
        if math.dist(kept[-1], point) >= spacing:
            kept.append(point)
    return kept
