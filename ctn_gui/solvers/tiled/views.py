"""The tiled model's first convolution: its filters, and how they answer this picture."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ctn_gui.core.cores import Array, Cores
from ctn_gui.core.data import Data
from ctn_gui.core.metrics import psnr
from ctn_gui.core.pixels import Floats, from_unit, to_unit
from ctn_gui.inspection import colours, parts
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.figure import Box, Figure
from ctn_gui.inspection.methods import Inspection
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, NothingToShow
from ctn_gui.inspection.views.weights import VIEW, mode_control, scale_control, tile_hint
from ctn_gui.solvers.tiled.network import PLANES, STRIDE
from ctn_gui.solvers.tiled.texture_view import TEXTURE_VIEW
from ctn_gui.tensor.pyramid import fill_smoothly

_SPREAD = 3
_TITLES = {
    "paper": "Filters and their responses",
    "weights": "Filters",
    "change": "Filters: change from adapting to this picture",
}


@dataclass(frozen=True, kw_only=True)
class FilterChoices(Choices):
    filter: int = 0


@dataclass(frozen=True, eq=False)
class Filters:
    """F filters over the P input planes."""

    weights: Floats  # F × P × k × k
    initial: Floats  # the same, before adapting to this picture
    responses: Floats  # F × h × w, on a patch of the picture
    tile: tuple[int, int]  # where in `responses` the tile that the cores describe is

    @classmethod
    def of(cls, model: Cores) -> Self:
        weights, initial, responses, (row, column) = (
            model.learned[name] for name in ("filters", "filters_initial", "responses", "tile")
        )
        return cls(weights, initial, responses, (int(row), int(column)))


def _arrays(cores: Cores) -> Mapping[str, Array]:
    arrays = {name: cores.learned[name] for name in ("filters", "filters_initial", "responses")}
    return {**arrays, "filter_planes": np.array(PLANES)}


def _patch_area(snapshot: Snapshot) -> Rect:
    """The part of the picture that the responses are of."""
    filters = Filters.of(snapshot.cores)
    top, left = (
        origin + 1 - STRIDE * tile
        for origin, tile in zip(snapshot.cores.origin, filters.tile, strict=True)
    )
    height, width = (STRIDE * side for side in filters.responses.shape[1:])
    return Rect(top, left, height, width).within(snapshot.subject.picture.shape)


def _swatches(weights: Floats) -> Floats:
    """F × 3G × k × k filters as F × G × k × k × 3: a small colour picture for each input."""
    count, _, height, width = weights.shape
    return weights.reshape(count, -1, 3, height, width).transpose(0, 1, 3, 4, 2)


def _controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    tip = "Each filter's output on a patch of the picture."
    return [mode_control(choices, "Responses", tip), scale_control(choices)]


def _draw_miniature(figure: Figure, box: Box, snapshot: Snapshot, choices: Choices) -> Changes:
    filters, count = Filters.of(snapshot.cores), 12
    if box.width > 1.3 * box.height:
        count = 10 if box.width * box.height < 700 * figure.em**2 else 24
    title = f"Filters 1 to {count} of {len(filters.weights)}, under their responses"
    _draw_responses(figure, figure.heading(box, title), filters, choices.one_scale, count)
    return {"view": VIEW.name}


def _draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    filters, em = Filters.of(snapshot.cores), figure.em
    weights = _weights(filters, choices.mode)
    figure.title, figure.hint = _TITLES[choices.mode], tile_hint(choices)
    size = parts.dimensions(weights.shape[2:])
    figure.caption = (
        f"Each of the {len(weights)} filters reads {size} pixels of three inputs: a rough fill of"
        " the picture, its fine detail, and the mask of missing values."
    )
    if choices.mode == "paper" or choices.enlarged:
        figure.caption += f" Responses are for one patch: {_patch_area(snapshot)}."
    box = figure.box.inset(0.6 * em)
    side, body = box.split_left(min(14 * em, 0.22 * box.width), 1.2 * em)
    chosen = min(FilterChoices.of(choices).filter, len(weights) - 1)
    if choices.enlarged:
        _draw_one(figure, body, filters, weights, chosen)
    elif choices.mode == "paper":
        body = figure.heading(body, "Responses, each over its filter: fill, detail, missing")
        _draw_responses(figure, body, filters, choices.one_scale)
    else:
        body = figure.heading(body, "Each filter's weights on: fill, detail, missing")
        _draw_all(figure, body, weights, choices.one_scale)
    shown = filters.responses if choices.mode == "paper" and not choices.enlarged else weights
    _draw_side(figure, side, snapshot, shown[chosen][None] if choices.enlarged else shown, choices)


def _draw_responses(
    figure: Figure, box: Box, filters: Filters, shared: bool, count: int | None = None
) -> None:
    """The first `count` responses, each with its filter under it."""
    count = min(count or len(filters.responses), len(filters.responses))
    kernels, common = _swatches(filters.weights), _spread(filters.responses) if shared else 0
    rows, columns = parts.best_grid(box, count, 4 / 3)
    room = box.fitted(rows * 4 / 3, columns)
    cells = room.grid(rows, columns, max(3, 0.07 * room.width / columns))
    for index, cell in enumerate(cells[:count]):
        choice = {"filter": index, "enlarged": True}
        response, (place, below) = filters.responses[index], cell.split_bottom(cell.width / 3, 1)
        limit = common or _spread(response)
        parts.heat_map(figure, place, response, limit, f"Response {index + 1}", choice)
        limit = colours.reach(kernels if shared else kernels[index])
        _draw_swatches(figure, below, kernels[index], limit, index)


def _spread(responses: Floats) -> float:
    """The end of a response's scale. Its few largest values would leave the rest pale."""
    return _SPREAD * float(np.sqrt(np.mean(np.square(responses))))


def _weights(filters: Filters, mode: str) -> Floats:
    if mode != "change":
        return filters.weights
    if np.array_equal(filters.weights, filters.initial):
        raise NothingToShow(
            "These filters are exactly the pretrained ones: the run has not adapted to this"
            " picture, or adapting did not lower the held-out error and was undone."
        )
    return filters.weights - filters.initial


def _draw_swatches(figure: Figure, box: Box, kernel: Floats, limit: float, index: int) -> None:
    choice = {"filter": index, "enlarged": True}
    inputs = zip(("fill", "detail", "missing"), kernel, box.grid(1, 3, 1), strict=True)
    for name, values, place in inputs:
        parts.heat_map(figure, place, values, limit, f"Filter {index + 1} on {name}", choice)


def _draw_all(figure: Figure, box: Box, weights: Floats, shared: bool) -> None:
    rows, columns = parts.best_grid(box, len(weights), 0.33)
    cells = box.grid(rows, columns, 0.5 * figure.em)
    for index, (kernel, cell) in enumerate(zip(_swatches(weights), cells, strict=False)):
        label, place = cell.split_left(1.3 * figure.em, 2)
        place = place.fitted(1, 3, 0.5)
        figure.text(label, str(index + 1), "muted", 0.8, align="right")
        _draw_swatches(figure, place, kernel, colours.reach(weights if shared else kernel), index)


def _draw_one(figure: Figure, box: Box, filters: Filters, weights: Floats, index: int) -> None:
    left, right = box.fitted(1.1, 2).grid(1, 2, figure.em)
    back = {"enlarged": False}
    left = figure.heading(left, f"Filter {index + 1}").fitted(1, 1)
    limit = colours.reach(weights[index])
    for name, plane, cell in zip(PLANES, weights[index], left.grid(3, 3, 4), strict=True):
        parts.heat_map(figure, cell, plane, limit, f"Filter {index + 1} on {name}", back)
        parts.tag(figure, cell, name)
    response = filters.responses[index]
    limit = _spread(response)
    right = figure.heading(right, f"Its response, out to ±{parts.number(limit, 2)}")
    place = right.fitted(*response.shape)
    parts.heat_map(figure, place, response, limit, f"Response {index + 1}", back)


def _draw_side(
    figure: Figure, box: Box, snapshot: Snapshot, values: Floats, choices: Choices
) -> None:
    em, responses = figure.em, values.ndim == 3
    box = figure.heading(box, "The patch, restored")
    patch, box = box.split_top(min(box.width, 0.5 * box.height), 0.8 * em)
    parts.picture(figure, patch, snapshot.restored(_patch_area(snapshot)), snapshot.subject.look)
    box = figure.heading(box, "Responses" if responses else "Weights")
    chart, box = box.split_top(min(5 * em, 0.35 * box.height), 2)
    bar, note = box.split_top(1.9 * em, 0.3 * em)
    end, word = (_spread, f"{_SPREAD} rms") if responses else (colours.reach, "max")
    limit, shared = end(values), choices.one_scale or choices.enlarged
    if not shared:
        values, limit = np.stack([each / (end(each) or 1) for each in values]), 1
    parts.histogram(figure, chart, values, limit)
    as_colour = not (responses or choices.enlarged)
    parts.colour_bar(
        figure, bar, parts.ends(limit) if shared else (f"−{word}", f"+{word}"), as_colour
    )
    text = "Each has its own scale. " * (not shared)
    text += "In a filter, grey is zero." * (not choices.enlarged)
    figure.text(note, text, "muted", 0.85, align="left", wrap=True)


def _rough_psnr(run: Snapshot) -> float:
    """The score of the smooth fill that the network starts from."""
    values = to_unit(run.subject.given).copy()
    if run.subject.missing is not None:
        fill_smoothly(values, run.subject.missing)
    return psnr(from_unit(values, run.subject.picture.dtype), Data(run.subject.picture))


INSPECTION = Inspection(
    views=(replace(VIEW, draw=_draw, controls=_controls), TEXTURE_VIEW),
    figures={"rough_psnr": _rough_psnr},
    miniature=_draw_miniature,
    arrays=_arrays,
    cores_title="One tile's ring",
    cores_note="This ring holds the tile's correction to a rough fill.",
    entry_note="That is this tile's correction to a rough fill;"
    " four overlapping tiles are blended.",
)
