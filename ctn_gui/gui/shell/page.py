"""What the shell, and through it a lesson, may ask of a page."""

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
    """A lesson's wishes for one step."""

    show: Show
    answered: bool  # until then, nothing may give the answer away
    about: Collection[str]  # the targets that the step points at, before and after
    beside: str = ""  # the id of a run to inspect beside the shown one
    inspected: bool = False  # the step ends on the Inspect page, which wants its runs' replays


class Page(QWidget):
    title: ClassVar[str]
    tip: ClassVar[str]
    icon: ClassVar[str]
    sides: ClassVar[tuple[Side, ...]] = ()  # where docks stay while it is shown
    takes_pictures: ClassVar[bool] = False  # opening one does not leave this page

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self.zoomed: PictureView | None = None  # what the View menu's zoom acts on
        self.clutter: Sequence[QWidget] = ()  # what a presentation puts away

    def run(self) -> None:
        """What the Run command does here."""
        self.controller.start_run()

    def targets(self) -> dict[str, QWidget]:
        """What a lesson can point at."""
        return {}

    def lend(self) -> Undo:
        """Get ready for a lesson. Returns how to put things back."""
        return []

    def follow(self, cue: Cue) -> None:
        """Called on every page, whichever the step shows."""
