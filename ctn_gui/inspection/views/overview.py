"""The Replay view shows the picture, the weights and the loss together.

Its miniature shows the weights alone, for the panel beside the curves.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from ctn_gui.core.records import Curves
from ctn_gui.inspection import algebra, parts
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import KEPT_SIDE, Rect, Snapshot, subsample, subsample_curves
from ctn_gui.inspection.view import Control, NothingToShow, View
from ctn_gui.inspection.views import chooser, common, cores


def controls(snapshot: Snapshot, choices: Choices) -> Sequence[Control]:
    """Return the controls of the solver's own miniature, if it has any."""
    own = inspection_of(snapshot).miniature_controls
    return (
        own(snapshot, choices)
        if own and snapshot.internals and not parts.has_only_cores(snapshot)
        else ()
    )


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the Replay view: the damaged and restored pictures and the weights, above the loss."""
    subject, em = snapshot.subject, figure.em
    if snapshot.pixels is None:
        common.require_cores(snapshot)
    assert snapshot.pixels is not None
    figure.title = "Replay"
    figure.hint = "Drag the slider, or press Play, to go through the run."
    figure.caption = (
        "The picture, what the method has learned, and the loss on the values that it trains on and"
        " on those held out. Both axes are logarithmic, as most happens at the start."
    )
    box = figure.box.inset(0.6 * em)
    side = min((box.width - 2 * em) / 3, box.height - 10 * em)
    height = min(box.height, 1.8 * side + 2.4 * em)
    above, below = Box.around(box.centre, 3 * side + 2 * em, height).split_top(
        side + 1.6 * em, 0.6 * em
    )
    damaged, restored, learned = above.grid(1, 3, em)
    blank = None if subject.missing is None else subsample(subject.missing, KEPT_SIDE)
    given = subject.look.colours(subsample(subject.given, KEPT_SIDE), blank)
    plots.draw_slice(figure, figure.heading(damaged, "Damaged"), given, subject.geometry)
    restored = figure.heading(restored, f"{subject.title} · {snapshot.moment}")
    if parts.has_parts(snapshot):
        chooser.draw_parts(figure, restored, snapshot, Rect.of_picture(subject.picture))
    else:
        result = subject.look.colours(subsample(snapshot.pixels, KEPT_SIDE))
        plots.draw_slice(figure, restored, result, subject.geometry)
    try:
        draw_learned(figure, learned, snapshot, choices)
    except NothingToShow as reason:
        figure.text(
            figure.heading(learned, "Weights"), str(reason), "muted", align="left", wrap=True
        )
    draw_loss(figure, below, snapshot)


def draw_miniature(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw only the weights or cores, for the small panel beside the curves."""
    if not snapshot.subject.algorithm:
        raise NothingToShow("The first layer's weights, or the cores, appear here during a run.")
    box = figure.box.inset(0.3 * figure.em)
    if parts.has_parts(snapshot) and not inspection_of(snapshot).miniature_is_shared:
        box, strip = box.split_bottom(1.2 * figure.em, 2)
        noun = inspection_of(snapshot).part_name
        text = f"For one {noun}. Click the picture to choose it."
        if choices.part:
            text = f"For the outlined {noun}. Click the picture for another."
        figure.text(strip, text, "muted", 0.92, align="left")
    draw_learned(figure, box, snapshot, choices)
    figure.title = figure.caption = f"What {snapshot.subject.title} has learned, {snapshot.moment}"


def draw_learned(figure: Figure, box: Box, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the solver's miniature, or else its cores. A click on either opens the full view."""
    common.require_cores(snapshot)
    first = len(figure.spots)
    own = None if parts.has_only_cores(snapshot) else inspection_of(snapshot).miniature
    opened = (own or _draw_cores)(figure, box, snapshot, choices)

    def opening_full_view(spot: Hotspot) -> Hotspot:
        """Return a copy of a hotspot whose click also opens the full view."""
        choose = spot.choose or (lambda *_: {})
        return replace(spot, choose=lambda *cell: {**choose(*cell), **opened})

    figure.spots[first:] = map(opening_full_view, figure.spots[first:])


def _draw_cores(figure: Figure, box: Box, snapshot: Snapshot, choices: Choices) -> Changes:
    """Draw every core as one heat map, and return the choices that open the Cores view.

    A ring core with few slices has them side by side. Other cores are unfolded.
    """
    internals = snapshot.cores
    size = f"{len(internals.cores)} cores, {internals.parameters:,} numbers"
    box = figure.heading(box, f"{cores.format_name(snapshot)}: {size}")
    labels = (*common.plain_labels(internals), "core tensor")
    across = math.ceil(len(internals.cores) ** 0.5)
    cells = box.grid(math.ceil(len(internals.cores) / across), across, 4)
    for index, (core, cell) in enumerate(zip(internals.cores, cells, strict=False)):
        if core.ndim == 3 and core.shape[1] <= 4:
            matrix = core.reshape(len(core), -1)
        else:
            matrix = algebra.unfolding(core, min(core.ndim - 2, 1)).T
        name = cores.core_name(internals, index)
        label, cell = cell.split_top(1.15 * figure.em)
        figure.text(label, labels[index], "muted", 0.92, align="left")
        plots.heat_map(figure, cell, matrix, colours.max_abs(matrix), name, {"core": index})
    return {"view": cores.VIEW.name}


def draw_loss(figure: Figure, box: Box, snapshot: Snapshot) -> None:
    """Plot the training and held-out error against the steps, with a legend."""
    em = figure.em
    title, box = box.split_top(figure.line_height, 2)
    figure.text(title, "Mean squared error", bold=True, align="left")
    curves = subsample_curves(snapshot.curves) if snapshot.curves else None
    lines = _loss_curves(curves) if curves else {}
    if not curves or not lines:
        figure.text(box, "There is no curve: no steps of training have been taken.", "muted")
        return
    keys = title.split_left(title.width - 15 * em)[1].grid(1, 2, 0)
    for (name, line), key in zip(lines.items(), keys, strict=False):
        sample, label = key.split_left(1.8 * em, 4)
        figure.line([sample.at(0, 0.5), sample.at(1, 0.5)], line.ink, 2, line.dashed)
        figure.text(label, name, "muted", 0.9, align="left")
    plots.log_chart(figure, box, list(lines.values()), curves.step[-1], snapshot.step)


def _loss_curves(curves: Curves) -> dict[str, plots.Curve]:
    """Return the training and held-out curves by name, leaving out one that has no points."""
    lines = {
        "training": plots.Curve(curves.step, curves.loss, "accent"),
        "held out": plots.Curve(curves.step, curves.held_out, colours.SECOND_INK, dashed=True),
    }
    return {name: line for name, line in lines.items() if (line.values > 0).any()}


VIEW = View(
    "replay",
    "Replay",
    "The picture, the weights and the loss together, step by step.",
    draw,
    controls,
    {"overview": {}},
    needs_cores=False,
    for_stacks=True,
    chooser=False,
)
MINIATURE = View(
    "glance",
    "Weights",
    "The small view beside the curves.",
    draw_miniature,
    controls,
    needs_cores=False,
    for_stacks=True,
    chooser=False,
)
