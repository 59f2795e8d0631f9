"""This module records what each solver adds to the generic views.

A solver declares that as its `inspection`, and the solver registry calls `register_solvers` once
it has loaded. Until then, and for the run of a removed plugin, only the generic views exist.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ctn_gui.core.cores import Array, Cores
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Controls, View


@dataclass(frozen=True, eq=False, kw_only=True)
class Inspection:
    """The views, exports and lesson figures that one solver adds to the generic ones.

    A solver declares an instance as its class attribute `inspection`. The functions are called only
    for that solver's runs, and only once these have cores.

    Parameters
    ----------
    views : sequence of View
        The solver's own views. One with the name of a generic view replaces that view.
    miniature : callable, optional
        ``miniature(figure, box, snapshot, choices)`` draws in place of the cores in the replay and
        beside the curves. It returns the changes to the choices that a click on it makes.
    miniature_controls : callable, optional
        ``miniature_controls(snapshot, choices)`` returns the controls of the replay view.
    arrays : callable, optional
        ``arrays(cores)`` returns what goes into weights.npz beside the cores. The default is all of
        `Cores.learned`.
    reduced : callable, optional
        ``reduced(cores)`` returns a smaller `Cores.learned`, for a replay to keep of each step.
    cores_at : callable, optional
        ``cores_at(snapshot, row, column)`` returns the `Cores` of the part of a picture that holds
        this pixel, with their `origin` and `learned`, or raises `NothingToShow`. The user can then
        click the picture, and every view gets the chosen part as `snapshot.cores`.
    has_parts : callable, optional
        ``has_parts(snapshot)`` returns False for a run whose parts `cores_at` cannot compute.
    part_name : str
        What such a part is called, such as "tile" or "patch".
    miniature_is_shared : bool
        Whether the miniature shows weights that all the parts share.
    opening_mode : {"paper", "weights", "change"}
        How the window draws the weights until the user chooses.
    replays_every_step : bool
        For a method with a few dozen steps to read: whether a replay keeps each, and plays slowly.
    figures : mapping of str to callable
        Functions of a `Snapshot` that return a number, by the names under which lessons quote them.
    has_cores : bool
        False for a solver that is not a tensor method.
    for_pictures : bool
        If False, an empty view of a picture never proposes this solver.
    cores_title, cores_note, entry_note : str
        For cores that are not simply the picture: their name, a sentence on what they hold, and a
        sentence on what one entry means.

    Examples
    --------
    >>> inspection = Inspection(figures={"first_size": lambda run: run.cores.cores[0].size})
    >>> list(inspection.figures)
    ['first_size']
    """

    views: Sequence[View] = ()
    miniature: Callable[[Figure, Box, Snapshot, Choices], Changes] | None = None
    miniature_controls: Controls | None = None
    arrays: Callable[[Cores], Mapping[str, Array]] | None = None
    reduced: Callable[[Cores], Mapping[str, Array]] | None = None
    cores_at: Callable[[Snapshot, int, int], Cores] | None = None
    has_parts: Callable[[Snapshot], bool] | None = None
    part_name: str = "tile"
    miniature_is_shared: bool = False
    opening_mode: str = "paper"
    replays_every_step: bool = False
    figures: Mapping[str, Callable[[Snapshot], float]] = field(default_factory=dict)
    has_cores: bool = True
    for_pictures: bool = True
    cores_title: str = ""
    cores_note: str = ""
    entry_note: str = ""


class Inspectable(Protocol):
    """The attributes of a solver class that the views need."""

    @property
    def title(self) -> str: ...

    @property
    def inspection(self) -> Inspection: ...


_GENERIC = Inspection()
_solvers: Mapping[str, Inspectable] = {}


def register_solvers(solvers: Mapping[str, Inspectable]) -> None:
    """Store the installed solver classes, by name, so that their views can be found."""
    global _solvers
    _solvers = solvers


def registered_solvers() -> Mapping[str, Inspectable]:
    """Return the solver classes by name. The mapping is empty until they have loaded."""
    return _solvers


def inspection_of(snapshot: Snapshot) -> Inspection:
    """Return the `Inspection` of the solver that made a snapshot, or else the default one."""
    return inspection_named(snapshot.subject.algorithm)


def inspection_named(algorithm: str) -> Inspection:
    """Return the `Inspection` of the solver of this name, or else the default one."""
    solver = _solvers.get(algorithm)
    return solver.inspection if solver else _GENERIC


def solvers_with_view(name: str, stack: bool = False) -> list[str]:
    """Return the names of the solvers that can draw this view of a picture or a stack.

    Solvers whose views export the most files come first.
    """
    file_counts = {}
    for key, solver in _solvers.items():
        views = solver.inspection.views
        matching = [view for view in views if view.name == name]
        if stack:
            suits = any(view.for_stacks for view in matching)
        else:
            suits = bool(matching) and solver.inspection.for_pictures
        if suits:
            file_counts[key] = sum(len(view.files) for view in views)
    return sorted(file_counts, key=lambda key: -file_counts[key])
