"""These functions supply the checks, controls and captions that several views share."""

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.inspection import algebra, methods
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, NothingToShow


def core_menu(noun: str, cores: Cores, choices: Choices) -> Control:
    """Return a menu that selects one core. `noun`, such as "Network", labels its entries."""
    entries = [f"{noun} {k} · {name}" for k, name in enumerate(algebra.modes_of(cores), 1)]
    return Control.menu(noun, f"Which {noun.lower()}.", "core", choices.core, entries)


def plain_labels(cores: Cores) -> list[str]:
    """Return a short label for each mode, such as "1 fine", that assumes no knowledge."""
    names = algebra.modes_of(cores)
    if cores.folded:
        ends = {len(names) - 2: "coarse", 0: "fine", len(names) - 1: "colour"}
        names = tuple(ends.get(mode, "") for mode in range(len(names)))
    return [f"{number} {name}".strip() for number, name in enumerate(names, 1)]


def require_cores(snapshot: Snapshot, view: str = Choices.view) -> Cores:
    """Return a snapshot's cores, or raise NothingToShow with the reason why there are none.

    The error proposes a solver that can draw `view`.
    """
    subject, internals = snapshot.subject, snapshot.internals
    stack = subject.stack is not None
    solvers = methods.solvers_with_view(view, stack)
    if not solvers:
        solvers = methods.solvers_with_view(Choices.view, stack)
    remedy = solvers[0] if solvers else ""
    if not subject.algorithm:
        raise NothingToShow("Run a method, and what it learns appears here.", remedy)
    if not methods.inspection_of(snapshot).has_cores:
        reason = f"{subject.title} is not a tensor method: it has no cores and no weights."
        raise NothingToShow(reason, remedy)
    if internals is None and snapshot.pixels is not None and snapshot.step is None:
        raise NothingToShow("This run ended before it had made any cores.", remedy)
    if internals is None:
        raise NothingToShow("What the run has learned appears with its next step.")
    if not all(np.isfinite(core).all() for core in internals.cores):
        raise NothingToShow("The run had diverged by this step: its cores are no longer numbers.")
    return internals


def tile_caption(snapshot: Snapshot) -> str:
    """Return a sentence that names the part the cores cover, or "" if they cover everything."""
    area = snapshot.modelled
    if (area.height, area.width) == snapshot.subject.picture.shape[:2]:
        return ""
    return f" Shown for one {methods.inspection_of(snapshot).part_name} of the picture: {area}."


def chosen_pixel(choices: Choices, area: Rect) -> tuple[int, int]:
    """Return the selected pixel's row and column, moved inside `area`.

    If no pixel is selected, return one near the middle.
    """
    # The very middle would have the index 0 in seven modes, which explains little.
    default = area.top + area.height * 15 // 41, area.left + area.width * 18 // 41
    return area.nearest(*(choices.pixel or default))
