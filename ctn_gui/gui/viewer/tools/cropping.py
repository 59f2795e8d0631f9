"""The tool that crops and straightens."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QColor, QPainter, QPainterPath, QTransform

from ctn_gui.core.geometry.crop import CropFrame, Vector, turn
from ctn_gui.core.options import Option, Value
from ctn_gui.document.edits.geometry import crop
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools.base import Gesture, Tool

ANGLE = Option.of(
    "angle",
    0.0,
    "Degrees by which the frame leans. Ctrl-drag along a horizon or an upright to set it.",
    low=-45,
    high=45,
)
RATIO = Option(
    name="ratio",
    label="Ratio",
    help="The frame's long side to its short side. Drag a tall frame for an upright picture.",
    kind=str,
    default="free",
    choices=("free", "original", "1:1", "5:4", "4:3", "7:5", "3:2", "16:9"),
)
_GRIP = 8  # screen pixels on either side of an edge


def crop_shown(controller: Controller, label: str, frame: CropFrame) -> None:
    """Crop or turn the shown picture to a frame, as an undo step with this label."""
    if reason := controller.why_unfinished():
        controller.notified.emit(reason)
    elif image := controller.image:
        had_runs = bool(controller.document.runs_of(image))

        def notify_of_removed_runs() -> None:
            """Tell the user if the edit has removed the picture's runs."""
            if had_runs and controller.document.image(image.id) is None:
                notice = "The runs were removed with the earlier picture. Undo restores both."
                # Selecting the cropped picture clears the banner, so the notice comes after.
                QTimer.singleShot(0, controller, partial(controller.notified.emit, notice))

        change = partial(crop, frame=frame)
        controller.edit(label, change, on_result=True, supersedes=True, then=notify_of_removed_runs)


@dataclass(eq=False)
class Crop(Tool):
    """The tool with which the user drags a crop frame and straightens the picture."""

    name, title, key, icon = "crop", "C&rop and straighten", "C", "crop"
    tip = "Drag a frame or its edges, Ctrl-drag along the horizon to straighten, and press Enter."
    menu, confirms = "Retouch", "Crop"
    options = (RATIO, ANGLE)
    takes_alt = pictures_only = True

    _chosen: CropFrame | None = None  # before it is shrunk to fit; None is the whole picture
    _pointer_state = PointerState()  # of the latest press

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke:
        """Store the keys of the press, and return an empty stroke so that the drag is tracked."""
        self._pointer_state = pointer_state
        return Stroke(image.shape)

    def release(self, gesture: Gesture) -> None:
        """Keep the crop frame that the drag has made, unless the drag was for straightening."""
        if not self._pointer_state.alt and self._has_moved(gesture.path):
            self._chosen = self._current_frame(gesture.path)

    def adjustments(self, gesture: Gesture) -> Mapping[str, Value]:
        """Return the angle that makes a Ctrl-dragged line level or upright."""
        if not (self._pointer_state.alt and self._has_moved(gesture.path)):
            return {}
        across, down = np.subtract(gesture.path[-1], gesture.path[0])
        return {"angle": round((math.degrees(math.atan2(down, across)) + 45) % 90 - 45, 2)}

    def confirm(self) -> None:
        """Crop the shown picture to the frame, as an undo step."""
        if frame := self._current_frame([]):
            crop_shown(self.controller, "Crop", frame)

    def cancel(self) -> None:
        """Put the crop frame back to the whole picture."""
        self._chosen = None

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the crop frame with its lines of thirds, and any straightening line."""
        shape = QPainterPath()
        if (frame := self._current_frame(path)) and (image := self.controller.image):
            untouched = not (path or self._chosen or frame.angle or self._ratio(image))
            for share in () if untouched else (1 / 3, 2 / 3):
                shape.moveTo(share * frame.width, 0)
                shape.lineTo(share * frame.width, frame.height)
                shape.moveTo(0, share * frame.height)
                shape.lineTo(frame.width, share * frame.height)
            shape.addRect(0, 0, frame.width, frame.height)
            shape = _frame_transform(frame).map(shape)
            shape.addRect(0, 0, image.shape[1], image.shape[0])  # so that the shade is repainted
        if path and self._pointer_state.alt:
            shape.moveTo(*path[0])
            shape.lineTo(*path[-1])
        return shape

    def paint(self, painter: QPainter, path: list[Point], pointer: Point | None) -> None:
        """Darken the part of the picture that lies outside the crop frame."""
        if (frame := self._current_frame(path)) and (image := self.controller.image):
            outside = QPainterPath()
            outside.addRect(0, 0, image.shape[1], image.shape[0])
            outside.addPolygon(_frame_transform(frame).map(QRectF(0, 0, frame.width, frame.height)))
            painter.fillPath(outside, QColor(0, 0, 0, 140))

    def _has_moved(self, path: list[Point]) -> bool:
        """Return whether a drag is long enough not to be a click."""
        return bool(path) and math.dist(path[0], path[-1]) * self._pointer_state.zoom >= _GRIP / 2

    def _current_frame(self, path: list[Point]) -> CropFrame | None:
        """Return the crop frame with the drag along `path` applied, or None without an image.

        A drag makes a new frame, moves the frame or pulls its edges, by where it began.
        """
        if (image := self.controller.image) is None:
            return None
        size, angle = np.array(image.shape[1::-1]), float(self.settings["angle"])
        chosen = self._chosen or CropFrame.between(0 * size, size)
        ratio = self._ratio(image)
        width, height = map(round, _shrunk_to(ratio, np.array([chosen.width, chosen.height])))
        frame = replace(chosen, width=width, height=height, angle=angle).within(image.shape)
        if self._pointer_state.alt or not self._has_moved(path):
            return frame
        start, end = np.array(path[0]), np.array(path[-1])
        centre, half = np.array([frame.x, frame.y]), np.array([frame.width, frame.height]) / 2
        grabbed, grip = turn(-angle) @ (start - centre), _GRIP / self._pointer_state.zoom
        beyond = np.abs(grabbed) - half
        # A frame that trims a scan's thin border begins on an edge, but crosses the picture.
        afresh = (beyond < -grip).all() or (np.abs(end - start) > half).all()
        if (beyond > grip).any() or (afresh and self._chosen is None):
            corners = start.round().clip(0, size), end.round().clip(0, size)
        elif (beyond < -grip).all():
            reach = np.abs(turn(angle)) @ half
            x, y = np.clip(centre + (end - start).round(), reach, size - reach)
            return replace(frame, x=x, y=y)
        else:
            side = np.where(grabbed < 0, -half, half)
            pulled = (turn(-angle) @ (end - start)).round() * (beyond >= -grip)
            moved = centre + turn(angle) @ (side + pulled)
            corners = centre - turn(angle) @ side, moved.clip(0, size)
            if ratio and (edges := beyond >= -grip).sum() == 1:
                # One edge sets the size, and the two beside it follow.
                drawn = CropFrame.between(*corners, angle)
                scale = drawn.width / frame.width if edges[0] else drawn.height / frame.height
                width, height = (max(1, round(scale * n)) for n in (frame.width, frame.height))
                return replace(drawn, width=width, height=height).within(image.shape)
        fixed, free = corners
        if ratio:
            diagonal = turn(-angle) @ (free - fixed)
            free = fixed + turn(angle) @ np.copysign(_shrunk_to(ratio, abs(diagonal)), diagonal)
        return CropFrame.between(fixed, free, angle).within(image.shape)

    def _ratio(self, image: Image) -> float | None:
        """Return the chosen ratio of the frame's long side to its short side, or None if free."""
        if (choice := str(self.settings["ratio"])) == "free":
            return None
        sides = image.shape[:2] if choice == "original" else tuple(map(int, choice.split(":")))
        return max(sides) / min(sides)


def _shrunk_to(ratio: float | None, sides: Vector) -> Vector:
    """Return the largest whole width and height within `sides` that have this ratio, if any."""
    if ratio is None:
        return sides
    shape = np.array([ratio, 1] if sides[0] >= sides[1] else [1, ratio])
    # Half a pixel of play keeps a frame that was rounded before as it is.
    return np.minimum(shape * ((sides + 0.49) / shape).min(), sides).round().clip(1)


def _frame_transform(frame: CropFrame) -> QTransform:
    """Return the Qt transform from a crop frame's coordinates to the picture's."""
    return QTransform(*frame.to_picture[:2].T.ravel())
