"""The place of a method's first layer among the views, and the controls that such views share."""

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
    """`first` and `tip` describe the method's own picture of its weights."""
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
    """An enlarged tile has no others to share a scale with, and gets the way back instead."""
    if choices.enlarged:
        tip = "Leave the enlarged tile. (Esc)"
        return Control("button", "Show all", tip, 0, lambda _: {"enlarged": False})
    tip = "Colour all tiles on one scale, or each on its own."
    return Control.switch("One scale", tip, "shared_scale", choices.one_scale)


def tile_hint(choices: Choices) -> str:
    action = "click to see them all again" if choices.enlarged else "click a tile to enlarge it"
    return f"Point at a value to read it, and {action}."
