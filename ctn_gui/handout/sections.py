"""This module plays each step of a lesson, and decides what the page shows before and after it."""

from collections.abc import Iterator

from ctn_gui.handout.exhibits import Exhibits
from ctn_gui.handout.inspected import view_exhibit
from ctn_gui.handout.model import Choice, Exhibit, Section
from ctn_gui.handout.playback import Playback
from ctn_gui.handout.svg import Painter


def play_sections(playback: Playback, painter: Painter) -> Iterator[Section]:
    """Play the lesson's steps in order, and yield the section of the page for each."""
    attempt, seen = playback.attempt, None
    for index, step in enumerate(attempt.lesson.steps):
        playback.go_to(index)
        playback.report("drawing the figures")
        before = _opening_exhibits(playback, painter, is_new=attempt.image is not seen)
        seen = attempt.image
        playback.finish_step()
        outcome, measure = attempt.outcome, attempt.measure
        assert outcome is not None
        yield Section(
            title=step.title,
            text=step.text.fill(measure),
            equation=step.equation,
            question=step.question.fill(measure) if step.question else "",
            choices=[
                Choice(answer.text.fill(measure), number in outcome.right, outcome.verdict(number))
                for number, answer in enumerate(step.answers)
            ],
            before=before,
            findings=[finding.text for finding in outcome.findings],
            after=_closing_exhibits(playback, painter),
            table=Exhibits(playback, painter).table() if step.planned_runs else [],
        )


def _opening_exhibits(playback: Playback, painter: Painter, is_new: bool) -> list[Exhibit]:
    """Return what a reader sees with the step's text: its view, or its picture if that `is_new`.

    A step that changes nothing has its whole exhibits here, since its question is about them.
    """
    step = playback.attempt.step
    if not _changes(playback):
        return _result_exhibits(playback, painter)
    if step.show.page == "inspect" and (view := view_exhibit(playback, painter, step.show, False)):
        return view
    return Exhibits(playback, painter).pictures(step.show, ()) if is_new and step.question else []


def _closing_exhibits(playback: Playback, painter: Painter) -> list[Exhibit]:
    """Return what a reader sees with the step's findings."""
    return _result_exhibits(playback, painter) if _changes(playback) else []


def _changes(playback: Playback) -> bool:
    """Return whether the current step shows something else at its end than at its start."""
    step = playback.attempt.step
    return bool(step.planned_runs) or step.then != step.show


def _result_exhibits(playback: Playback, painter: Painter) -> list[Exhibit]:
    """Return the exhibits of a step whose runs have all finished."""
    attempt, exhibits = playback.attempt, Exhibits(playback, painter)
    show = attempt.step.then
    view = view_exhibit(playback, painter, show, True) if show.page == "inspect" else []
    # A step that points at the view's own replay needs no other.
    if view and (show.point_at == "replay" or not attempt.step.planned_runs):
        return view
    pictures, swept = exhibits.pictures(show, attempt.shown), exhibits.sweep(show)
    # The slider through a sweep has that chart in it.
    charted = show.page == "compare" and not (swept and show.by == "sweep")
    charts = [*swept, *(exhibits.chart(show) if charted or show.point_at == "curves" else ())]
    charts += exhibits.spectrum(show, attempt.inspected)
    replays = exhibits.replays(show)
    # What the text points at comes first.
    if show.point_at in ("curves", "weights"):
        return [*replays, *charts, *pictures]
    if show.point_at == "chart":
        return [*charts, *pictures, *replays]
    return [*view, *pictures, *charts, *replays]
