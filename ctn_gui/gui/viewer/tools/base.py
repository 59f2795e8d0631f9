"""What every tool declares. Its menu entry, button, shortcut and settings follow from this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from PySide6.QtGui import QPainter, QPainterPath

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.options import Option, Value
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer.pointer import PointerState

Change = Callable[[Image], Image]


@dataclass
class Gesture:
    """The stroke and the path of one drag, from a press of the mouse to its release."""

    stroke: Stroke  # drawn over the picture until its edit is made
    path: list[Point]
    # The keys that were held at the press, and the present pressure.
    pointer_state: PointerState = field(default_factory=PointerState)
    repairs: bool = False  # its stroke is repaired at once, unless the tool has an edit of its own


@dataclass(eq=False)
class Tool:
    """The base class of what the mouse can do on the picture, such as a brush or the crop."""

    name: ClassVar[str]
    title: ClassVar[str]  # with & before its letter in the menu
    tip: ClassVar[str]
    key: ClassVar[str]
    icon: ClassVar[str]
    menu: ClassVar[str] = "Mask"
    options: ClassVar[tuple[Option, ...]] = ()  # tools that share one share its value
    draws: ClassVar[bool] = True  # otherwise the left button pans
    pictures_only: ClassVar[bool] = False
    erases: ClassVar[bool] = False
    joins: ClassVar[bool] = False  # Shift-click draws a line from the end of the last stroke
    takes_alt: ClassVar[bool] = False  # otherwise Alt-click inspects a pixel
    deferred: ClassVar[bool] = False  # a job draws its stroke, after the button's release
    confirms: ClassVar[str] = ""  # the button that ends its work, as Enter does

    controller: Controller
    settings: Mapping[str, Value]

    def reader(self, image: Image) -> Callable[[Box], Pixels]:
        """Return a function that reads boxes of the pixels that a stroke builds on.

        Those are a result's pixels, even before the result is applied.
        """
        run = self.controller.session.state(image).unapplied_run
        return self.controller.slicer_for(image).reader(
            run.pixels if run else image.input.__getitem__
        )

    def hover(self, point: Point | None, pointer_state: PointerState) -> None:
        """Follow the pointer between gestures. None means that it has left the picture's view."""

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke | None:
        """Return the stroke that begins at a point, or None if the click needs no stroke."""
        return Stroke(self.controller.slicer_for(image).shape, self.erases)

    def drag(self, gesture: Gesture) -> Box | None:
        """Extend the stroke to the path's new point. Return the box that changed, or None."""
        return None

    def release(self, gesture: Gesture) -> Box | None:
        """Complete the stroke when the button is released. Return the box that changed, or None."""
        return None

    def edit(self, gesture: Gesture) -> Change | None:
        """Return the edit that a finished stroke makes inside its box.

        With None, the stroke is added to the mask, or repaired at once.
        """
        return None

    def adjustments(self, gesture: Gesture) -> Mapping[str, Value]:
        """Return the tool settings that a finished gesture changes."""
        return {}

    def confirm(self) -> None:
        """Carry out the tool's pending work, when the user presses Enter or its button."""

    def cancel(self) -> None:
        """Drop the tool's work that is not confirmed yet."""

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the outline that follows the pointer, in picture coordinates."""
        return QPainterPath()

    def paint(self, painter: QPainter, path: list[Point], pointer: Point | None) -> None:
        """Draw what the tool shows below its outline, within the outline's bounds."""
