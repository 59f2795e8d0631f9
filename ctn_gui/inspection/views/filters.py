"""A core network's first convolution: its filters, and how they answer this picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.cores import Array, Cores
from ctn_gui.core.pixels import Floats
from ctn_gui.inspection import colours, parts
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.figure import Box, Figure
from ctn_gui.inspection.methods import Inspection
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, NothingToShow, View
from ctn_gui.inspection.views.weights import VIEW, mode_control, scale_control, tile_hint

_SPREAD = 3


@dataclass(frozen=True, kw_only=True)
class FilterChoices(Choices):
    filter: int = 0
    first_slice: int = 0


@dataclass(frozen=True, eq=False)
class _Filters:
    """F filters, on three channels of each of the three inputs."""

    weights: Floats  # F × 9 × k × k
    initial: Floats  # the same, before it learned from this picture
    responses: Floats  # F × h × w, on a patch of the picture
    inputs: Sequence[str]
    planes: Sequence[str]


@dataclass(frozen=True)
class FirstConvolution:
    """The views of a network that emits a ring for each tile.

    Its `Cores.learned` has `filters` and `filters_initial` (F × 3C × k × k), `responses`, and the
    place in those of the `tile` that the cores describe.
    """

    inputs: Sequence[str]
    described: str  # the three inputs
    channels: str  # what an input's C channels are: "colours" or "slices"
    stride: int
    learning: str  # what changes the filters
    unchanged: str  # why they may not have changed

    def inspection(self, *views: View) -> Inspection:
        own = replace(VIEW, draw=self._draw, controls=self._controls, for_stacks=True)
        return Inspection(
            views=(own, *views),
            for_pictures=self.channels == "colours",
            miniature=self._draw_miniature,
            arrays=self._arrays,
            cores_title="One tile's ring",
            cores_note="This ring holds the tile's correction to a rough fill.",
            entry_note="That is this tile's correction to a rough fill;"
            " four overlapping tiles are blended.",
        )

    def _planes(self, cores: Cores) -> list[str]:
        count = cores.learned["filters"].shape[1] // len(self.inputs)
        names = "RGB" if self.channels == "colours" else range(1, count + 1)
        return [f"{kind} {name}" for kind in self.inputs for name in names]

    def _filters(self, cores: Cores, choices: Choices) -> _Filters:
        planes = self._planes(cores)
        count = len(planes) // len(self.inputs)
        first = min(FilterChoices.of(choices).first_slice, max(0, count - 3))
        shown = [count * kind + min(first + k, count - 1) for kind in range(3) for k in range(3)]
        weights, initial = (
            cores.learned[name][:, shown] for name in ("filters", "filters_initial")
        )
        names = [planes[each] for each in shown]
        return _Filters(weights, initial, cores.learned["responses"], self.inputs, names)

    def _arrays(self, cores: Cores) -> Mapping[str, Array]:
        arrays = {name: cores.learned[name] for name in ("filters", "filters_initial", "responses")}
        return {**arrays, "filter_planes": np.array(self._planes(cores))}

    def _patch(self, snapshot: Snapshot) -> Rect:
        """The part of the picture that the responses are of."""
        cores = snapshot.cores
        places = zip(cores.origin, cores.learned["tile"], strict=True)
        top, left = (origin + 1 - self.stride * int(tile) for origin, tile in places)
        height, width = (self.stride * side for side in cores.learned["responses"].shape[1:])
        return Rect(top, left, height, width).within(snapshot.subject.picture.shape)

    def _controls(self, snapshot: Snapshot, choices: Choices) -> list[Control]:
        tip = "Each filter's output on a patch of the picture."
        controls = [mode_control(choices, "Responses", tip), scale_control(choices)]
        if (count := len(self._planes(snapshot.cores)) // len(self.inputs)) > 3:
            entries = [f"Slices {first} to {first + 2}" for first in range(1, count - 1)]
            tip = "Which of the slices that the network reads at once are shown."
            first = FilterChoices.of(choices).first_slice
            controls.append(Control.menu("Slices", tip, "first_slice", first, entries))
        return controls

    def _draw_miniature(
        self, figure: Figure, box: Box, snapshot: Snapshot, choices: Choices
    ) -> Changes:
        filters, count = self._filters(snapshot.cores, choices), 12
        if box.width > 1.3 * box.height:
            count = 10 if box.width * box.height < 700 * figure.em**2 else 24
        title = f"Filters 1 to {count} of {len(filters.weights)}, under their responses"
        _draw_responses(figure, figure.heading(box, title), filters, choices.one_scale, count)
        return {"view": VIEW.name}

    def _draw(self, figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
        filters, em = self._filters(snapshot.cores, choices), figure.em
        weights, patch, inputs = filters.weights, self._patch(snapshot), ", ".join(self.inputs)
        figure.title = "Filters and their responses" if choices.mode == "paper" else "Filters"
        if choices.mode == "change":
            if np.array_equal(weights, filters.initial):
                raise NothingToShow(self.unchanged)
            weights = weights - filters.initial
            figure.title += f": change from {self.learning}"
        figure.hint, size = tile_hint(choices), parts.dimensions(weights.shape[2:])
        figure.caption = (
            f"Each of the {len(weights)} filters reads {size} pixels of three inputs:"
            f" {self.described}."
        )
        if choices.mode == "paper" or choices.enlarged:
            figure.caption += f" Responses are for one patch: {patch}."
        box = figure.box.inset(0.6 * em)
        side, body = box.split_left(min(14 * em, 0.22 * box.width), 1.2 * em)
        chosen = min(FilterChoices.of(choices).filter, len(weights) - 1)
        if choices.enlarged:
            _draw_one(figure, body, filters, weights, chosen)
        elif choices.mode == "paper":
            body = figure.heading(body, f"Responses, each over its filter: {inputs}")
            _draw_responses(figure, body, filters, choices.one_scale)
        else:
            body = figure.heading(body, f"Each filter's weights on: {inputs}")
            _draw_all(figure, body, replace(filters, weights=weights), choices.one_scale)
        shown = filters.responses if choices.mode == "paper" and not choices.enlarged else weights
        shown = shown[chosen][None] if choices.enlarged else shown
        _draw_side(figure, side, snapshot, patch, shown, choices)


def _swatches(weights: Floats) -> Floats:
    """F × 3G × k × k filters as F × G × k × k × 3: a small colour picture for each input."""
    count, _, height, width = weights.shape
    return weights.reshape(count, -1, 3, height, width).transpose(0, 1, 3, 4, 2)


def _spread(responses: Floats) -> float:
    """The end of a response's scale. Its few largest values would leave the rest pale."""
    return _SPREAD * float(np.sqrt(np.mean(np.square(responses))))


def _draw_responses(
    figure: Figure, box: Box, filters: _Filters, shared: bool, count: int | None = None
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
        _draw_swatches(figure, below, filters, limit, index)


def _draw_swatches(figure: Figure, box: Box, filters: _Filters, limit: float, index: int) -> None:
    choice = {"filter": index, "enlarged": True}
    inputs = zip(filters.inputs, _swatches(filters.weights)[index], box.grid(1, 3, 1), strict=True)
    for name, values, place in inputs:
        parts.heat_map(figure, place, values, limit, f"Filter {index + 1} on {name}", choice)


def _draw_all(figure: Figure, box: Box, filters: _Filters, shared: bool) -> None:
    weights = filters.weights
    rows, columns = parts.best_grid(box, len(weights), 0.33)
    cells = box.grid(rows, columns, 0.5 * figure.em)
    for index, (kernel, cell) in enumerate(zip(_swatches(weights), cells, strict=False)):
        label, place = cell.split_left(1.3 * figure.em, 2)
        place = place.fitted(1, 3, 0.5)
        figure.text(label, str(index + 1), "muted", 0.8, align="right")
        _draw_swatches(figure, place, filters, colours.reach(weights if shared else kernel), index)


def _draw_one(figure: Figure, box: Box, filters: _Filters, weights: Floats, index: int) -> None:
    left, right = box.fitted(1.1, 2).grid(1, 2, figure.em)
    back = {"enlarged": False}
    left = figure.heading(left, f"Filter {index + 1}").fitted(1, 1)
    limit = colours.reach(weights[index])
    for name, plane, cell in zip(filters.planes, weights[index], left.grid(3, 3, 4), strict=True):
        parts.heat_map(figure, cell, plane, limit, f"Filter {index + 1} on {name}", back)
        parts.tag(figure, cell, name)
    response = filters.responses[index]
    limit = _spread(response)
    right = figure.heading(right, f"Its response, out to ±{parts.number(limit, 2)}")
    place = right.fitted(*response.shape)
    parts.heat_map(figure, place, response, limit, f"Response {index + 1}", back)


def _draw_side(
    figure: Figure, box: Box, snapshot: Snapshot, area: Rect, values: Floats, choices: Choices
) -> None:
    em, responses = figure.em, values.ndim == 3
    box = figure.heading(box, "The patch, restored")
    patch, box = box.split_top(min(box.width, 0.5 * box.height), 0.8 * em)
    parts.picture(figure, patch, snapshot.restored(area), snapshot.subject.look)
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
