"""The small view of CTN's first layer, in the Weights panel and in the replay."""

from dataclasses import replace

from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control
from ctn_gui.inspection.views import common
from ctn_gui.inspection.views.overview import MINIATURE
from ctn_gui.solvers.paper.views.weights import FirstLayerChoices, draw_panels, panels_of

# For each mode: its tab, its heading, and a sentence on what a square shows.
_MODES = {
    "change": (
        "Change",
        "What training changed",
        "Each square is one network's first layer. Grey weights have not moved.",
    ),
    "paper": (
        "Figure 4",
        "The paper's Figure 4",
        "Each square is a network's weights × the picture. Untrained ones show it too.",
    ),
    "weights": ("Weights", "The weights", "Each square is one network's first layer."),
}
_SCALES = " Network 1 draws the finest detail, and 8 the coarsest."
# The least and the greatest width of the explanation, in sizes of text.
_TEXT_WIDTHS = 9, 17


def controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return the tabs that choose what is drawn. The panel has room for only two."""
    in_panel = choices.view == MINIATURE.name and choices.mode != "weights"
    modes = list(_MODES)[: 2 if in_panel else 3]
    tabs, titles, _ = zip(*(_MODES[mode] for mode in modes), strict=True)
    tips = [f"{title}." for title in titles]
    tip, current = "How the weights are drawn.", modes.index(choices.mode)
    return [Control("tabs", "What to show", tip, current, lambda k: {"mode": modes[k]}, tabs, tips)]


def draw(
    figure: Figure, box: Box, snapshot: Snapshot, chosen: Choices, pretrained: bool
) -> Changes:
    """Draw the networks' first layers in `box`, and return the choices that open the full view.

    A wide box also gets an explanation, and a wider one the control too.
    """
    em, (_, title, text) = figure.em, _MODES[chosen.mode]
    least, most = (em * width for width in _TEXT_WIDTHS)
    control = box.width > 2 * (box.height - figure.line_height) + least
    choices = replace(FirstLayerChoices.of(chosen), units=False, enlarged=False, control=control)
    # On one scale, the change of most networks would be too faint for these small squares.
    if choices.mode == "change" and choices.shared_scale is None:
        choices = replace(choices, shared_scale=False)
    labels = common.plain_labels(snapshot.cores)
    panels = [replace(each, labels=labels) for each in panels_of(snapshot, choices, pretrained)]
    if box.width < 1.3 * box.height:
        draw_panels(figure, figure.heading(box, title), panels, choices, headed=False)
        return {"view": "weights", "units": False}
    width = min(len(panels) * box.height, box.width - least)
    box = Box.around(box.centre, min(box.width, width + most), box.height)
    grid, words = box.split_left(width, 0.6 * em)
    draw_panels(figure, grid, panels, choices, headed=len(panels) > 1)
    heading, words = words.split_top((1 if words.width > 15 * em else 2) * 1.25 * em, 0.2 * em)
    figure.text(heading, title, bold=True, align="left", wrap=True)
    if snapshot.parts and chosen.mode != "paper" and "first_change" in snapshot.cores.learned:
        text += " The tiles share them."
    text += _SCALES if snapshot.cores.folded and words.height > 10 * em else ""
    figure.text(words, text, size=0.92, align="left", wrap=True)
    return {"view": "weights", "units": False}
