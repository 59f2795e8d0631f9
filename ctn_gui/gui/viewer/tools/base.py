"""What every tool declares. Its menu entry, button, shortcut and settings follow from this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from PySide6.QtGui import QPainterPath

from ctn_gui.core.areas import Area
from ctn_gui.core.options import Option, Value
from ctn_gui.document.strokes import Point, Stroke
from ctn_gui.gui.model.controller import Controller


@dataclass
class Gesture:
    """From a press of the mouse to its release."""

    stroke: Stroke  # drawn over the mask until its edit is made
    path: list[Point]


@dataclass(frozen=True)
class Tool:
    name: ClassVar[str]
    title: ClassVar[str]  # with & before its letter in the menu
    tip: ClassVar[str]
    key: ClassVar[str]
    icon: ClassVar[str]
    options: ClassVar[tuple[Option, ...]] = ()  # tools that share one share its value
    draws: ClassVar[bool] = True  # otherwise the left button pans
    erases: ClassVar[bool] = False

    controller: Controller
    settings: Mapping[str, Value]

    def drag(self, gesture: Gesture) -> Area | None:
        """The path has grown. Returns where the stroke has."""
        return None

    def release(self, gesture: Gesture) -> Area | None:
        """As `drag`. What the stroke then covers is marked, or repaired."""
        return None

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """What follows the pointer, in picture coordinates."""
        return QPainterPath()
