"""What the shell, and through it a lesson, may ask of a page."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from PySide6.QtWidgets import QWidget

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer.picture_view import PictureView
from ctn_gui.lessons.model import Show

Side = Literal["left", "right", "bottom"]
Undo = list[Callable[[], object]]


@dataclass(frozen=True)
class Cue:
    """What one step of a lesson asks the pages to show."""

    show: Show
    answered: bool  # until then, nothing may give the answer away
    about: Collection[str]  # the targets that the step points at, before and after
    beside: str = ""  # the id of a run to inspect beside the shown one
    inspected: bool = False  # the step ends on the Inspect page, which wants its runs' replays
    finish_line: float = math.nan  # the height of a line across the chart


class Page(QWidget):
    """The base class of the window's pages, such as Restore and Compare."""

    title: ClassVar[str]
    tip: ClassVar[str]
    icon: ClassVar[str]
    sides: ClassVar[tuple[Side, ...]] = ()  # where docks stay while it is shown
    takes_pictures: ClassVar[bool] = False  # opening one does not leave this page
    built = True  # a page with False gets `build` called before its first use

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self.zoomed: PictureView | None = None  # what the View menu's zoom acts on
        self.clutter: Sequence[QWidget] = ()  # what a presentation puts away

    def build(self) -> None:
        """Make the widgets that are put off until their first use, for a quicker start."""

    def run(self) -> None:
        """Do what the Run command means on this page. By default, restore the selection."""
        self.controller.start_run()

    def targets(self) -> dict[str, QWidget]:
        """Return the widgets that a lesson can point at, by name."""
        return {}

    def prepare_for_lesson(self) -> Undo:
        """Prepare the page for a lesson, and return the functions that put things back."""
        return []

    def apply_cue(self, cue: Cue) -> None:
        """Set the page up as a lesson's step asks. Every page is called, shown or not."""
