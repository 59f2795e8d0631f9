"""This package holds the generic views, and draws any view: a generic one or a solver's own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from ctn_gui.inspection import methods, parts
from ctn_gui.inspection.choices import OPENING_MODE, Choices
from ctn_gui.inspection.drawing.figure import Figure
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control, NothingToShow, View
from ctn_gui.inspection.views import chooser, common, cores, folding, overview, pixel, weights

GENERIC = {
    view.name: view for view in (weights.VIEW, cores.VIEW, pixel.VIEW, folding.VIEW, overview.VIEW)
}
_OF_PICTURES = (pixel.VIEW.name, folding.VIEW.name)
_ONLY_PICTURES = "Some views are only for pictures; Cores shows those of a stack."


def available_views() -> dict[str, View]:
    """Return all views by name: the generic ones, and those of the solvers once loaded."""
    own = (
        view for solver in methods.registered_solvers().values() for view in solver.inspection.views
    )
    return GENERIC | {view.name: view for view in own if view.name not in GENERIC}


def views_of_method(algorithm: str) -> dict[str, View]:
    """Return one algorithm's views by name: the generic ones, with its own added."""
    solver = methods.registered_solvers().get(algorithm)
    return GENERIC | {view.name: view for view in (solver.inspection.views if solver else ())}


def views_of_run(snapshot: Snapshot | None) -> list[str]:
    """Return the names of the views that have something to show of a run, or of the one beside it.

    Before any run, they are the generic views.
    """
    if snapshot is None or not snapshot.subject.algorithm:
        on_stack = snapshot and snapshot.subject.stack
        return [name for name in GENERIC if not on_stack or name not in _OF_PICTURES]
    shown = {
        name
        for run in filter(None, (snapshot, snapshot.beside))
        for name, view in views_of_method(run.subject.algorithm).items()
        if _has_view(run, view)
    }
    return [name for name in available_views() if name in shown]


def _has_view(run: Snapshot, view: View) -> bool:
    """Return whether one of its solver's views suits a run."""
    # The cores of a run in progress may come with its next step.
    has_cores = run.internals or (run.step is not None and methods.inspection_of(run).has_cores)
    return (
        view.draw is not None
        and (view.for_stacks or not run.subject.stack)
        and (bool(has_cores) or not view.needs_cores)
        and (view.applies is None or view.applies(run))
    )


def draw(
    snapshot: Snapshot | None,
    choices: Choices,
    width: float,
    height: float,
    em: float,
    least_text: float = 0,
) -> Figure:
    """Draw the chosen view at this size, and return the figure.

    A snapshot with another one `beside` it is drawn as a pair. If there is nothing to draw, the
    figure is marked `absent` and its caption says why.
    """
    figure = Figure(width, height, em, least_text=least_text)
    if snapshot is None:
        return _absent(figure, NothingToShow("Open a picture first."))
    choices, view = _with_mode(snapshot, choices), _chosen_view(snapshot, choices)
    try:
        part = parts.chosen_part(snapshot, choices)
        if snapshot.beside:
            part = replace(part, beside=parts.chosen_part(snapshot.beside, choices))
    except NothingToShow as reason:
        return _draw_with_chooser(figure, snapshot, choices, reason)
    if view and view.chooser and parts.has_parts(part):
        figure = _draw_with_chooser(figure, part, choices)
    else:
        figure = _draw_runs(figure, part, choices)
    if parts.has_parts(part):
        figure.part = part.modelled.slices
    return figure


def _draw_with_chooser(
    figure: Figure, part: Snapshot, choices: Choices, failure: NothingToShow | None = None
) -> Figure:
    """Draw a view, or the reason for its absence, beside the picture that chooses its part."""
    widest = (10 if part.beside else 17) * figure.em  # two runs need the room
    column, room = figure.box.split_left(min(chooser.SHARE * figure.width, widest))
    own = figure.nested(room, min(figure.em, max(0.85 * figure.em, room.width / 64)))
    own = _absent(own, failure) if failure else _draw_runs(own, part, choices)
    if own.remedy or choices.view == overview.MINIATURE.name:  # another part would not help
        return own
    chooser.draw_chooser(figure, column.inset(0.6 * figure.em), part, choices)
    figure.place(own, (room.x, room.y))
    return replace(figure, title=own.title, caption=own.caption, hint=own.hint, absent=own.absent)


def _draw_runs(figure: Figure, snapshot: Snapshot, choices: Choices) -> Figure:
    """Draw the chosen view of a run, and of the one beside it if there is one."""
    if snapshot.beside and choices.view != overview.MINIATURE.name:
        return _draw_pair(figure, snapshot, replace(snapshot.beside, beside=snapshot), choices)
    return _draw_one(figure, snapshot, choices)


def _draw_pair(figure: Figure, first: Snapshot, second: Snapshot, choices: Choices) -> Figure:
    """Draw the chosen view of two runs in the two halves of a figure, and return the figure."""
    view, em = available_views().get(choices.view), figure.em
    rows, columns = (2, 1) if view and view.wide else (1, 2)
    halves = figure.box.grid(rows, columns, 0.4 * em)
    drawn = []
    for snapshot, half in zip((first, second), halves, strict=True):
        title, room = half.split_top(figure.line_height)
        small = min(0.85 * em, room.width / 50, room.height / 19)
        figure.shape(title, "hover")
        name = snapshot.subject.name or snapshot.subject.title
        figure.text(title, f"{name} · {snapshot.moment}", bold=True)
        own = _draw_one(figure.nested(room, small), snapshot, choices)
        drawn.append(own)
        figure.place(own, (room.x, room.y))
        if own.absent:
            figure.text(room.inset(2 * em), own.caption, "muted", wrap=True)
    shown = next((each for each in drawn if not each.absent), None)
    if shown is None:
        return drawn[0]
    figure.title, figure.caption, figure.hint = shown.title, shown.caption, shown.hint
    return figure


def _draw_one(figure: Figure, snapshot: Snapshot, choices: Choices) -> Figure:
    """Draw the chosen view of one run and return `figure`, or an empty figure that says why not."""
    try:
        view = _chosen_view(snapshot, choices)
        if view is None or view.needs_cores:
            common.require_cores(snapshot, choices.view)
        if view is None or view.draw is None:
            _raise_view_missing(snapshot, choices.view)
        if snapshot.subject.stack and not view.for_stacks:
            raise NothingToShow(_ONLY_PICTURES)
        if view.needs_cores and view not in GENERIC.values() and parts.has_only_cores(snapshot):
            raise NothingToShow(parts.ONLY_CORES)
        # A run that is about to diverge overflows.
        with np.errstate(all="ignore"):
            view.draw(figure, snapshot, choices)
    except NothingToShow as reason:
        return _absent(figure, reason)
    return figure


def _absent(figure: Figure, reason: NothingToShow) -> Figure:
    """Return an empty figure of the same size, whose caption says why it is empty."""
    size = figure.width, figure.height, figure.em
    return Figure(*size, caption=str(reason), absent=True, remedy=reason.remedy)


def _with_mode(snapshot: Snapshot, choices: Choices) -> Choices:
    """Return the choices with the solver's own mode, if the user has not chosen one."""
    if choices.mode != OPENING_MODE:
        return choices
    return replace(choices, mode=methods.inspection_of(snapshot).opening_mode)


def controls(snapshot: Snapshot | None, choices: Choices) -> Sequence[Control]:
    """Return the controls of the chosen view, or none if it cannot be drawn for this snapshot."""
    if (
        snapshot is None
        or (view := _chosen_view(snapshot, choices)) is None
        or view.controls is None
    ):
        return ()
    if snapshot.subject.stack and not view.for_stacks:
        return ()
    if view.needs_cores and not snapshot.internals:
        return ()
    try:
        part = parts.chosen_part(snapshot, choices)
        if view not in GENERIC.values() and parts.has_only_cores(part):
            return ()
        return view.controls(part, _with_mode(snapshot, choices))
    except NothingToShow:
        return ()


def _chosen_view(snapshot: Snapshot, choices: Choices) -> View | None:
    """Return the view that `choices` names, or None if the snapshot's solver lacks it."""
    if choices.view == overview.MINIATURE.name:
        return overview.MINIATURE
    return views_of_method(snapshot.subject.algorithm).get(choices.view)


def _raise_view_missing(snapshot: Snapshot, name: str) -> NoReturn:
    """Raise NothingToShow to say why a run lacks this view, and which solvers have it."""
    solvers, subject = methods.registered_solvers(), snapshot.subject
    owners = methods.solvers_with_view(name, subject.stack is not None)
    if not solvers:
        raise NothingToShow("This view appears once the methods have loaded.")
    if subject.stack and not owners:
        raise NothingToShow(_ONLY_PICTURES)
    if not owners:
        raise NothingToShow(f"No installed method has a view {name!r}.")
    reason = f"{subject.title} has no {available_views()[name].lacking}."
    if subject.algorithm not in solvers:
        reason = f"{subject.title} is not installed, so only its cores can be shown."
    *others, last = (solvers[owner].title for owner in owners)
    titles = f"{', '.join(others)} or {last}" if others else last
    raise NothingToShow(f"{reason} Run {titles} for this view.", owners[0])
