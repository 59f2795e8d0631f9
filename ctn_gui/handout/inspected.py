"""This module makes the exhibit of a view of the Inspect page, with a slider for each control."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ctn_gui.handout.model import Exhibit, Slider, Still
from ctn_gui.handout.playback import Playback
from ctn_gui.handout.svg import Painter
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing.figure import Figure
from ctn_gui.inspection.replay import at_same_step
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control
from ctn_gui.lessons.model import Show

# The width, the height and the size of text: of one run, of two that are one above the other,
# and of two side by side. A pair's text is drawn smaller than it is given.
_SIZE, _STACKED_SIZE, _PAIRED_SIZE = (800, 440, 15), (860, 800, 17), (1400, 560, 17)
# A number with a longer span than this is recorded at a few values only.
_MOST_VALUES, _FEW_VALUES = 32, 7
_FEW_SPOTS = 12

# What to draw at one position of a slider: its label, the snapshot and the choices.
_Position = tuple[str, Snapshot, Choices]
Item = TypeVar("Item")


def view_exhibit(playback: Playback, painter: Painter, show: Show, sliders: bool) -> list[Exhibit]:
    """Return a list with the exhibit of a step's view, which is empty if that awaits a run.

    With `sliders`, it has one for each of the view's controls, and one through the run. If the run
    lacks the view, the exhibit says so, since a lesson may mean to show just that.
    """
    moments, choices = _paired_moments(playback, show), show.choices
    opening = _draw(moments[-1], choices)
    if opening.absent:
        reason = Still("", (), frozenset(), opening.caption)
        meant = sliders and playback.attempt.inspected
        return [Exhibit("", [Slider("", [reason], reason)])] if meant else []
    first = painter.figure("", opening)

    def record(name: str, positions: Sequence[_Position]) -> Slider:
        """Return the slider through some positions. It opens on the step's own, if it has that."""
        stills: list[Still] = []
        start = 0
        for label, moment, chosen in positions:
            playback.report("drawing the figures")
            if moment is moments[-1] and chosen is choices:
                start = len(stills)
                stills.append(replace(first, label=label))
            elif not (figure := _draw(moment, chosen)).absent:
                stills.append(painter.figure(label, figure))
        return Slider(name, stills, stills[start] if stills else first)

    made = []
    if sliders:
        for control in _recorded_controls(moments[-1], choices):
            made.append(record(control.name, _control_positions(control, moments[-1], choices)))
        training = record("Training", [(moment.moment, moment, choices) for moment in moments])
        if show.point_at == "replay":
            made.insert(0, replace(training, slow=True))
        else:
            made.append(training)
        made.append(record("Point at", _pointer_positions(opening, moments[-1], choices)))
    made = [each for each in made if len({still.markup for still in each.stills}) > 1]
    return [Exhibit(opening.title, made or [Slider("", [first], first)])]


def _paired_moments(playback: Playback, show: Show) -> list[Snapshot]:
    """Return the inspected run's snapshots, each with that of the run that `show` puts beside."""
    attempt = playback.attempt
    moments = playback.moments(attempt.inspected)
    other = next((each for each in attempt.shown if each.name == show.beside), None)
    if other is None or other is attempt.inspected or other.name not in attempt.runs:
        return moments
    *recorded, result = playback.moments(other)
    return [replace(each, beside=at_same_step(each, recorded) or result) for each in moments]


def _draw(snapshot: Snapshot, choices: Choices) -> Figure:
    """Draw the chosen view of a run, or of a pair of runs, at a size that suits it."""
    if not snapshot.beside:
        return views.draw(snapshot, choices, *_SIZE)
    view = views.available_views()[choices.view]
    return views.draw(snapshot, choices, *(_STACKED_SIZE if view.wide else _PAIRED_SIZE))


def _recorded_controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return the view's controls that a lesson can set too, and then its numbers.

    If there are none of either, return all that have several values.
    """
    controls = [each for each in views.controls(snapshot, choices) if each.kind != "button"]
    numbers = [each for each in controls if each.kind == "number"]
    others = [each for each in controls if each.kind != "number"]
    return [*(e for e in others if _can_be_set(e.choose(e.value))), *numbers] or controls


def _can_be_set(changes: Changes) -> bool:
    """Return whether these changes to the choices are all keys of a lesson's `show`."""
    return changes.keys() <= Show.options().keys()


def _control_positions(control: Control, snapshot: Snapshot, choices: Choices) -> list[_Position]:
    """Return the positions at which a control is recorded, in order."""
    if control.kind == "switch":
        labels: dict[int, str] = {False: "off", True: "on"}
    elif control.kind == "number":
        span = control.span if len(control.span) <= _MOST_VALUES else _few(control.span)
        labels = {value: str(value) for value in sorted({*span, control.value})}
    else:
        labels = dict(enumerate(control.entries))
    changed = {v: choices.changed(**control.choose(v)) for v in labels if v != control.value}
    return [(label, snapshot, changed.get(value, choices)) for value, label in labels.items()]


def _pointer_positions(figure: Figure, snapshot: Snapshot, choices: Choices) -> list[_Position]:
    """Return positions for some of the things that a figure lets the pointer alone choose."""
    spots = [spot for spot in figure.spots if spot.follows_pointer]
    return [
        (spot.read(0, 0), snapshot, choices.changed(**spot.choose(0, 0)))
        for spot in _few(spots, _FEW_SPOTS)
        if spot.choose
    ]


def _few(items: Sequence[Item], count: int = _FEW_VALUES) -> list[Item]:
    """Return at most `count` items, evenly spread from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[place] for place in places]
