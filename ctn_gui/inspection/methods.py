"""What each method adds to the generic views.

A solver declares it as its `inspection`, and the registry hands them all over once it has loaded.
Until then, and for the run of a plugin that is gone, there are only the generic views.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ctn_gui.core.cores import Array, Cores
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.figure import Box, Figure
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Controls, View


@dataclass(frozen=True, eq=False, kw_only=True)
class Inspection:
    """Its functions are called only for this method's runs, and only once these have cores."""

    views: Sequence[View] = ()
    # Drawn in place of the cores in the replay and beside the curves. Returns what a click opens.
    miniature: Callable[[Figure, Box, Snapshot, Choices], Changes] | None = None
    miniature_controls: Controls | None = None
    # What goes into weights.npz beside the cores. Without it, `Cores.learned` goes as it is.
    arrays: Callable[[Cores], Mapping[str, Array]] | None = None
    # A smaller `Cores.learned`, for a replay to keep of each moment.
    reduced: Callable[[Cores], Mapping[str, Array]] | None = None
    # What a lesson can quote of a run, beside the figures that all runs have.
    figures: Mapping[str, Callable[[Snapshot], float]] = field(default_factory=dict)
    has_cores: bool = True
    for_pictures: bool = True  # otherwise it is never proposed for one
    # For cores that are not simply the picture: their name, and a sentence on them and on an entry.
    cores_title: str = ""
    cores_note: str = ""
    entry_note: str = ""


class Inspectable(Protocol):
    """A solver's class."""

    @property
    def title(self) -> str: ...

    @property
    def inspection(self) -> Inspection: ...


_GENERIC = Inspection()
_declared: Mapping[str, Inspectable] = {}


def declare(solvers: Mapping[str, Inspectable]) -> None:
    global _declared
    _declared = solvers


def declared() -> Mapping[str, Inspectable]:
    """The methods by name. Empty until they have loaded."""
    return _declared


def inspection_of(snapshot: Snapshot) -> Inspection:
    solver = _declared.get(snapshot.subject.algorithm)
    return solver.inspection if solver else _GENERIC


def with_view(name: str, stack: bool = False) -> list[str]:
    """The methods that bring this view of a picture or a stack, those with the most first."""
    suited = (key for key, each in _declared.items() if stack or each.inspection.for_pictures)
    views = {key: _declared[key].inspection.views for key in suited}
    owners = (
        key
        for key in views
        if any(view.name == name and (view.for_stacks or not stack) for view in views[key])
    )
    return sorted(owners, key=lambda key: -sum(len(view.files) for view in views[key]))
