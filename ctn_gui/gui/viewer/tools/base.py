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
from ctn_gui.gui.viewer.picture_view import PointerState

Change = Callable[[Image], Image]


@dataclass
class Gesture:
    """From a press of the mouse to its release."""

    stroke: Stroke  # drawn over the picture until its edit is made
    path: list[Point]
    hand: PointerState = field(
        default_factory=PointerState
    )  # the keys of the press, and the pressure now


@dataclass(eq=False)
class Tool:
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
    confirms: ClassVar[str] = ""  # the button that ends its work, as Enter does

    controller: Controller
    settings: Mapping[str, Value]

    def reader(self, image: Image) -> Callable[[Box], Pixels]:
        """The pixels that a stroke builds on: a result's, also before it is applied."""
        run = self.controller.session.state(image).unapplied_run
        return self.controller.slicer_for(image).reader(
            run.pixels if run else image.input.__getitem__
        )

    def press(self, image: Image, point: Point, hand: PointerState) -> Stroke | None:
        """The stroke that begins here, or None if the click does all there is to do."""
        return Stroke(self.controller.slicer_for(image).shape, self.erases)

    def drag(self, gesture: Gesture) -> Box | None:
        """The path has grown. Returns where the stroke has."""
        return None

    def release(self, gesture: Gesture) -> Box | None:
        """As `drag`."""
        return None

    def edit(self, gesture: Gesture) -> Change | None:
        """What a finished stroke does, inside its box. With None it is marked, or repaired."""
        return None

    def adjustments(self, gesture: Gesture) -> Mapping[str, Value]:
        """The settings that a finished gesture changes."""
        return {}

    def confirm(self) -> None:
        """See `confirms`."""

    def cancel(self) -> None:
        """Drop what is not confirmed yet."""

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """What follows the pointer, in picture coordinates."""
        return QPainterPath()

    def paint(self, painter: QPainter, path: list[Point], pointer: Point | None) -> None:
        """What shows below the outline, and within its bounds."""
