"""This module holds the First layer view's placeholder, and the controls that solvers share."""

from ctn_gui.inspection.choices import MODES, Choices
from ctn_gui.inspection.view import Control, View

# A method fills it in with `dataclasses.replace`.
VIEW = View(
    "weights",
    "First layer",
    "The first layer of the network that emits the cores.",
    draw=None,
    files={
        "first-layer": {},
        "first-layer-weights": {"mode": "weights"},
        "first-layer-change": {"mode": "change"},
    },
    lacking="first layer",
)


def mode_control(choices: Choices, first: str, tip: str) -> Control:
    """Return the tabs that choose how weights are drawn.

    `first` and `tip` are the label and tooltip of the first tab, which is the solver's own picture
    of its weights.
    """
    return Control(
        "tabs",
        "What to show",
        "How the weights are drawn.",
        MODES.index(choices.mode),
        lambda index: {"mode": MODES[index]},
        (first, "Weights", "Change"),
        (
            tip,
            "The weights themselves.",
            "How far the weights have moved since the start of the run.",
        ),
    )


def scale_control(choices: Choices) -> Control:
    """Return the "One scale" switch or, while a tile is enlarged, the "Show all" button."""
    if choices.enlarged:
        tip = "Leave the enlarged image. (Esc)"
        return Control("button", "Show all", tip, 0, lambda _: {"enlarged": False})
    tip = "Colour all images on one scale, or each on its own."
    return Control.switch("One scale", tip, "shared_scale", choices.one_scale)


def tile_hint(choices: Choices) -> str:
    """Return the hint that says what pointing at a tile and clicking it do."""
    action = "click to see them all again" if choices.enlarged else "click an image to enlarge it"
    return f"Point at a value to read it, and {action}."
