"""The Algorithm 3 view shows which line is running, beside the batch and the errors."""

import numpy as np

from ctn_gui.core.cores import Cores
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.methods import Inspection
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import View
from ctn_gui.io.display import DisplayTransform

GAMMA, SHOWN_TILES = 4, 4
# For each row of the listing: the paper's line, how deep it lies in loops, and what it does.
_LISTING = (
    (1, 0, "Start θ at random"),
    (2, 0, "Outer loop: round {round} of {rounds}"),
    (3, 1, "Draw other pictures"),
    (4, 1, "Set their B to zero"),
    (5, 1, "Inner loop: {inner} of γ = {gamma}"),
    (7, 2, "Step on B; θ stays"),
    (9, 1, "Measure what was reached"),
    (10, 1, "Step on θ; forget B"),
    (12, 0, "Our picture: set B to zero"),
    (15, 0, "Step on θ and B: {fitted}"),
)
_RUNNING_MEAN = 15  # rounds


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the listing with its current lines marked, some tiles, and the errors of both loops."""
    learned, em = snapshot.cores.learned, figure.em
    figure.title, figure.hint = "Algorithm 3", "Press Play, or drag the slider, to go line by line."
    figure.caption = (
        "The inner loop fits one batch's bias cores B. The outer loop then moves θ, so that the"
        " next batch starts nearer. The line numbers are the paper's. Its line 10 follows the"
        " loss's gradient; ours moves the main cores towards what the inner loop reached. Errors"
        " are on a scale of 0 to 255."
    )
    above, below = figure.box.inset(0.5 * em).split_top(0.64 * figure.height, 0.4 * em)
    listing, tiles = above.split_left(min(17 * em, 0.5 * above.width), em)
    _draw_listing(figure, listing, snapshot.cores)
    _draw_tiles(figure, tiles, snapshot.cores)
    left, right = below.split_left(0.4 * below.width, em)
    errors = learned["inner_errors"]
    if learned["position"][0] > 11:
        plots.bar_chart(
            figure, figure.heading(left, "Error on our picture"), errors, _after, first=0
        )
    else:
        bars = np.pad(errors, (0, GAMMA + 1 - len(errors)))
        plots.bar_chart(
            figure, figure.heading(left, "Error in the inner loop"), bars, _after, first=0
        )
    _draw_outer_errors(figure, right, learned["outer_errors"], int(learned["position"][2]))


def _after(steps: int) -> str:
    """Name the bar of the error after so many steps."""
    return f"After {steps} steps"


def _running_lines(line: int, steps: int, round: int) -> set[int]:
    """Return the lines that have just run, after so many steps of the inner loop or of the fit."""
    if line == 6 and not steps:
        return {1, 3, 4} if round == 1 else {3, 4}
    if line == 14:
        return {15} if steps else {12}
    return {6: {7}, 9: {7, 9}, 10: {10}}[line]


def _draw_listing(figure: Figure, box: Box, cores: Cores) -> None:
    """Write the algorithm's lines, with a bar beside each loop, and mark those that have run."""
    line, round, rounds = (int(each) for each in cores.learned["position"])
    steps, em = len(cores.learned["inner_errors"]) - 1, figure.em
    counts = {"round": round, "rounds": rounds, "gamma": GAMMA}
    counts |= {"inner": GAMMA, "fitted": steps} if line > 11 else {"inner": steps, "fitted": 0}
    rows = box.split_top(min(box.height, 2 * em * len(_LISTING)))[0].grid(len(_LISTING), 1, 0)
    for (number, depth, text), row in zip(_LISTING, rows, strict=True):
        is_running = number in _running_lines(line, steps, round)
        if is_running:
            figure.shape(row, "selection")
        margin, words = row.split_left(1.5 * em, (0.4 + depth) * em)
        figure.text(margin, str(number), "muted", 0.9, align="right")
        figure.text(words, text.format(**counts), bold=is_running, align="left")
        for level, ink in zip(range(depth), ("accent", colours.SECOND_INK), strict=False):
            x = margin.right + (0.7 + level) * em
            figure.line([(x, row.y), (x, row.bottom)], ink, 2.5)


def _draw_tiles(figure: Figure, box: Box, cores: Cores) -> None:
    """Draw some damaged tiles, what the main cores give for them, and what all the cores give."""
    learned, look = cores.learned, DisplayTransform()
    titles = {
        "given": "Our picture's tiles, T" if learned["position"][0] > 11 else "The batch, T",
        "main": "Main cores alone, f(θ, T)",
        "whole": "Main and bias cores, f(θ, T) + B",
    }
    for (name, title), row in zip(titles.items(), box.grid(3, 1, 0.2 * figure.em), strict=True):
        cells = figure.heading(row, title).fitted(1, 1.08 * SHOWN_TILES)
        cells = Box(row.x, cells.y, cells.width, cells.height)
        for tile, cell in zip(learned[name], cells.grid(1, SHOWN_TILES, 0), strict=False):
            figure.raster(cell.fitted(1, 1), look.colours(tile.clip(0, 1)))


def _draw_outer_errors(figure: Figure, box: Box, errors: np.ndarray, last: int) -> None:
    """Plot each round's error before and after its inner loop, as running means up to `last`."""
    title, box = box.split_top(figure.line_height, 2)
    names = ("Outer loop:", "text"), ("B at zero", "accent"), ("after γ steps", colours.SECOND_INK)
    for (name, ink), cell in zip(names, title.grid(1, 3, 0), strict=True):
        figure.text(cell, name, ink, bold=True, align="left")
    if len(errors) < 2:
        figure.text(box, "Each round adds a point.", "muted")
        return
    rounds = np.arange(1.0, len(errors) + 1)
    window = np.ones(_RUNNING_MEAN)
    means = [
        np.convolve(each, window)[: len(each)] / rounds.clip(max=_RUNNING_MEAN) for each in errors.T
    ]
    curves = [
        plots.Curve(rounds, each, ink) for each, (_, ink) in zip(means, names[1:], strict=True)
    ]
    plots.log_chart(figure, box, curves, last, unit="round")


def _error_at_start(run: Snapshot, rounds: slice) -> float:
    """Return the mean error of the main cores alone, over some rounds of the outer loop."""
    return float(run.cores.learned["outer_errors"][rounds, 0].mean())


INSPECTION = Inspection(
    views=(
        View(
            "algorithm",
            "Algorithm 3",
            "The inner and outer loops of the pretraining, line by line.",
            draw,
            files={"algorithm": {}},
            lacking="pretraining to watch",
        ),
    ),
    replays_every_step=True,
    figures={
        "first_rounds": lambda run: _error_at_start(run, slice(10)),
        "last_rounds": lambda run: _error_at_start(run, slice(-10, None)),
    },
    cores_title="One tile's ring",
)
