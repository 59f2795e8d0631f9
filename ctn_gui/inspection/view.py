"""A view and its controls, as plain data that the window and the command line both read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ctn_gui.core.errors import InputError
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.figure import Figure
from ctn_gui.inspection.snapshot import Snapshot


class NothingToShow(InputError):
    """A view has nothing to draw. `remedy` names an algorithm whose run would give it something."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


@dataclass(frozen=True)
class Control:
    """A widget above a view. Its value is an entry's index, a number, or whether it is on."""

    kind: Literal["tabs", "menu", "number", "switch", "button"]
    name: str
    tip: str
    value: int
    choose: Callable[[Any], Changes]  # from a new value
    entries: Sequence[str] = ()  # of tabs or a menu
    tips: Sequence[str] = ()  # one for each tab
    span: range = range(0)  # of a number

    @classmethod
    def menu(cls, name: str, tip: str, key: str, value: int, entries: Sequence[str]) -> Self:
        """It sets the choice `key` to an entry's index."""
        return cls("menu", name, tip, min(value, len(entries) - 1), lambda k: {key: k}, entries)

    @classmethod
    def switch(cls, name: str, tip: str, key: str, on: bool) -> Self:
        return cls("switch", name, tip, on, lambda on: {key: on})


Controls = Callable[[Snapshot, Choices], Sequence[Control]]


@dataclass(frozen=True, eq=False)
class View:
    name: str  # in `Choices.view` and in lessons
    title: str
    summary: str  # one sentence
    # None keeps the place of a view that only some methods have.
    draw: Callable[[Figure, Snapshot, Choices], None] | None
    controls: Controls | None = None  # unless `needs_cores` is off, called only if there are cores
    # What `ctn inspect` saves: each file's name without its suffix, and its choices.
    files: Mapping[str, Changes] = field(default_factory=dict)
    lacking: str = "such view"  # ends "GD has no …"
    needs_cores: bool = True
    for_stacks: bool = False
    wide: bool = False  # two runs go one above the other, and not side by side
