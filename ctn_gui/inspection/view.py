"""Views and their controls are plain data, which the window and the command line both read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ctn_gui.core.errors import InputError
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing.figure import Figure
from ctn_gui.inspection.snapshot import Snapshot


class NothingToShow(InputError):
    """The error that a view raises when it has nothing to draw.

    The window shows the reason in place of the view, and `ctn inspect` skips the view's files.

    Parameters
    ----------
    reason : str
        A sentence for the user.
    remedy : str, optional
        The name of an algorithm whose run would give the view something to draw.

    Examples
    --------
    >>> def draw(figure, snapshot, choices):
    ...     if "filters" not in snapshot.cores.learned:
    ...         raise NothingToShow("This run kept no filters.")
    """

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


@dataclass(frozen=True)
class Control:
    """The description of a widget above a view, which changes the `Choices`.

    Parameters
    ----------
    kind : {"tabs", "menu", "number", "switch", "button"}
        The kind of widget.
    name, tip : str
        Its label and its tooltip.
    value : int
        The index of the current entry, the number, or whether the switch is on.
    choose : callable
        ``choose(value)`` returns the changes to the choices for a new value.
    entries : sequence of str
        The entries of tabs or of a menu.
    tips : sequence of str
        A tooltip for each tab.
    span : range
        The values that a number can take.

    Examples
    --------
    >>> menu = Control.menu("Layer", "Which layer.", "layer", 0, ["First", "Second"])
    >>> menu.choose(1)
    {'layer': 1}
    """

    kind: Literal["tabs", "menu", "number", "switch", "button"]
    name: str
    tip: str
    value: int
    choose: Callable[[Any], Changes]
    entries: Sequence[str] = ()
    tips: Sequence[str] = ()
    span: range = range(0)

    @classmethod
    def menu(cls, name: str, tip: str, key: str, value: int, entries: Sequence[str]) -> Self:
        """Return a drop-down menu that sets the choice `key` to the selected entry's index."""
        return cls("menu", name, tip, min(value, len(entries) - 1), lambda k: {key: k}, entries)

    @classmethod
    def switch(cls, name: str, tip: str, key: str, on: bool) -> Self:
        """Return a switch that sets the choice `key` to True or False."""
        return cls("switch", name, tip, on, lambda on: {key: on})


Controls = Callable[[Snapshot, Choices], Sequence[Control]]


@dataclass(frozen=True, eq=False)
class View:
    """One tab of the Inspect page, and the files that `ctn inspect` saves of it.

    Parameters
    ----------
    name : str
        The view's name in `Choices.view` and in lessons.
    title, summary : str
        The tab's label, and one sentence on what it shows.
    draw : callable or None
        ``draw(figure, snapshot, choices)`` draws the view, or raises `NothingToShow`. None keeps
        the place of a view that only some solvers have.
    controls : callable, optional
        ``controls(snapshot, choices)`` returns the `Control` objects above the view.
    files : mapping
        For each file that `ctn inspect` saves, its name without a suffix and its choices.
    lacking : str
        The words that end "GD has no …", for a solver without this view.
    needs_cores : bool
        If True, `draw` and `controls` are called only for a snapshot that has cores.
    for_stacks : bool
        Whether the view is also drawn for stacks.
    wide : bool
        If True, two runs are drawn one above the other, and not side by side.
    chooser : bool
        Whether a run with several tiles or patches gets a picture beside the view, to choose one.
    applies : callable, optional
        ``applies(snapshot)`` returns False for a run that should get no tab for this view.

    Examples
    --------
    >>> def draw(figure, snapshot, choices):
    ...     figure.text(figure.box, f"{snapshot.cores.parameters} numbers")
    >>> view = View("size", "Size", "How large the cores are.", draw, files={"size": {}})
    """

    name: str
    title: str
    summary: str
    draw: Callable[[Figure, Snapshot, Choices], None] | None
    controls: Controls | None = None
    files: Mapping[str, Changes] = field(default_factory=dict)
    lacking: str = "such view"
    needs_cores: bool = True
    for_stacks: bool = False
    wide: bool = False
    chooser: bool = True
    applies: Callable[[Snapshot], bool] | None = None
