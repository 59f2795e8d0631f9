"""A lesson in presentation mode, in which the words and the figure take turns on the screen."""

from typing import Literal

from ctn_gui.lessons.attempt import Attempt

# A step's words come first, then its figure, and then its words again if it has found anything.
Slide = Literal["words", "figure", "findings"]


def next_slide(slide: Slide, attempt: Attempt) -> Slide | None:
    """Return the slide of the present step that follows this one, or None after its last."""
    if slide == "words":
        return "figure"
    has_news = attempt.step.waits and bool(attempt.step.findings or attempt.step.answers)
    return "findings" if slide == "figure" and has_news else None


def previous_slide(slide: Slide) -> Slide | None:
    """Return the slide of the same step that comes before this one, or None before its first."""
    earlier: dict[Slide, Slide] = {"findings": "figure", "figure": "words"}
    return earlier.get(slide)
