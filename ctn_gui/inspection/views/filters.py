"""This view shows the filters of a network's first convolution, and their responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.cores import Array, Cores
from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.labels import format_number, format_shape
from ctn_gui.inspection.methods import Inspection
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, NothingToShow, View
from ctn_gui.inspection.views.weights import VIEW, mode_control, scale_control, tile_hint

_RESPONSE_RMS_LIMIT = 3


@dataclass(frozen=True, kw_only=True)
class FilterChoices(Choices):
    """The choices of the filter view: which filter, and the first of three input slices."""

    filter: int = 0
    first_slice: int = 0


@dataclass(frozen=True, eq=False)
class _Filters:
    """The F filters of a first convolution, cut to three channels of each of its three inputs."""

    weights: Floats  # F × 9 × k × k
    initial: Floats  # the same, before it learned from this picture
    responses: Floats  # F × h × w, on a patch of the picture
    inputs: Sequence[str]
    planes: Sequence[str]


@dataclass(frozen=True)
class FirstConvolution:
    """A builder of the first-layer view for a convolutional network that emits a ring per tile.

    The run's `Cores.learned` must hold `filters` and `filters_initial` (F × 3C × k × k),
    `responses` (F × h × w), and `tile`: where in the responses the cores' tile lies.
    """

    inputs: Sequence[str]
    described: str  # the three inputs
    channels: str  # what an input's C channels are: "colours" or "slices"
    stride: int
    learning: str  # what changes the filters
    unchanged: str  # why they may not have changed

    def inspection(self, *views: View) -> Inspection:
        """Return a solver's `Inspection`, with the filter view and any further `views`."""
        own = replace(VIEW, draw=self._draw, controls=self._controls, for_stacks=True)
        return Inspection(
            views=(own, *views),
            for_pictures=self.channels == "colours",
            miniature=self._draw_miniature,
            arrays=self._exported_arrays,
            cores_title="One tile's ring",
            cores_note="This ring holds the tile's correction to a rough fill.",
            entry_note="That is this tile's correction to a rough fill;"
            " four overlapping tiles are blended.",
        )

    def _channel_names(self, cores: Cores) -> list[str]:
        """Return a name for each of the convolution's 3C input channels."""
        count = cores.learned["filters"].shape[1] // len(self.inputs)
        names = "RGB" if self.channels == "colours" else range(1, count + 1)
        return [f"{kind} {name}" for kind in self.inputs for name in names]

    def _visible_filters(self, cores: Cores, choices: Choices) -> _Filters:
        """Return the filters, cut to the three chosen channels of each input."""
        planes = self._channel_names(cores)
        count = len(planes) // len(self.inputs)
        first = min(FilterChoices.of(choices).first_slice, max(0, count - 3))
        shown = [count * kind + min(first + k, count - 1) for kind in range(3) for k in range(3)]
        weights, initial = (
            cores.learned[name][:, shown] for name in ("filters", "filters_initial")
        )
        names = [planes[each] for each in shown]
        return _Filters(weights, initial, cores.learned["responses"], self.inputs, names)

    def _exported_arrays(self, cores: Cores) -> Mapping[str, Array]:
        """Return the filters, responses and channel names for weights.npz."""
        arrays = {name: cores.learned[name] for name in ("filters", "filters_initial", "responses")}
        return {**arrays, "filter_planes": np.array(self._channel_names(cores))}

    def _response_area(self, snapshot: Snapshot) -> Rect:
        """Return the rectangle of the picture on which the responses were computed."""
        cores = snapshot.cores
        places = zip(cores.origin, cores.learned["tile"], strict=True)
        top, left = (origin + 1 - self.stride * int(tile) for origin, tile in places)
        height, width = (self.stride * side for side in cores.learned["responses"].shape[1:])
        return Rect(top, left, height, width).within(snapshot.subject.picture.shape)

    def _controls(self, snapshot: Snapshot, choices: Choices) -> list[Control]:
        """Return the view's controls: the mode, the scale and, for many slices, which."""
        tip = "Each filter's output on a patch of the picture."
        controls = [mode_control(choices, "Responses", tip), scale_control(choices)]
        if (count := len(self._channel_names(snapshot.cores)) // len(self.inputs)) > 3:
            entries = [f"Slices {first} to {first + 2}" for first in range(1, count - 1)]
            tip = "Which of the slices that the network reads at once are shown."
            first = FilterChoices.of(choices).first_slice
            controls.append(Control.menu("Slices", tip, "first_slice", first, entries))
        return controls

    def _draw_miniature(
        self, figure: Figure, box: Box, snapshot: Snapshot, choices: Choices
    ) -> Changes:
        """Draw the first few filters' responses, and return the choices for a click."""
        filters, count = self._visible_filters(snapshot.cores, choices), 12
        if box.width > 1.3 * box.height:
            count = 10 if box.width * box.height < 700 * figure.em**2 else 24
        title = f"What {count} of {len(filters.weights)} filters find in the picture"
        _draw_responses(figure, figure.heading(box, title), filters, choices.one_scale, count)
        return {"view": VIEW.name}

    def _draw(self, figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
        """Draw the filter view: responses, weights or their change, beside a side panel."""
        filters, em = self._visible_filters(snapshot.cores, choices), figure.em
        weights, patch, inputs = (
            filters.weights,
            self._response_area(snapshot),
            ", ".join(self.inputs),
        )
        figure.title = "Filters and their responses" if choices.mode == "paper" else "Filters"
        if choices.mode == "change":
            if np.array_equal(weights, filters.initial):
                raise NothingToShow(self.unchanged)
            weights = weights - filters.initial
            figure.title += f": change from {self.learning}"
        figure.hint, size = tile_hint(choices), format_shape(weights.shape[2:])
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
            _draw_enlarged_filter(figure, body, filters, weights, chosen)
        elif choices.mode == "paper":
            body = figure.heading(body, f"Responses, each over its filter: {inputs}")
            _draw_responses(figure, body, filters, choices.one_scale)
        else:
            body = figure.heading(body, f"Each filter's weights on: {inputs}")
            _draw_all_filters(figure, body, replace(filters, weights=weights), choices.one_scale)
        shown = filters.responses if choices.mode == "paper" and not choices.enlarged else weights
        shown = shown[chosen][None] if choices.enlarged else shown
        _draw_side_panel(figure, side, snapshot, patch, shown, choices)


def _colour_swatches(weights: Floats) -> Floats:
    """Reshape F × 3G × k × k filters to F × G × k × k × 3, an RGB picture for each input."""
    count, _, height, width = weights.shape
    return weights.reshape(count, -1, 3, height, width).transpose(0, 1, 3, 4, 2)


def _response_limit(responses: Floats) -> float:
    """Return the colour limit for responses, which is three times their RMS.

    With the largest value as the limit, most of a response would be pale.
    """
    return _RESPONSE_RMS_LIMIT * float(np.sqrt(np.mean(np.square(responses))))


def _draw_responses(
    figure: Figure, box: Box, filters: _Filters, shared: bool, count: int | None = None
) -> None:
    """Draw the first `count` responses in a grid, each with its filter's weights under it."""
    count = min(count or len(filters.responses), len(filters.responses))
    kernels = _colour_swatches(filters.weights)
    shared_limit = _response_limit(filters.responses) if shared else 0
    rows, columns = plots.best_grid(box, count, 4 / 3)
    room = box.fitted(rows * 4 / 3, columns)
    cells = room.grid(rows, columns, max(3, 0.07 * room.width / columns))
    for index, cell in enumerate(cells[:count]):
        choice = {"filter": index, "enlarged": True}
        response, (place, below) = filters.responses[index], cell.split_bottom(cell.width / 3, 1)
        limit = shared_limit or _response_limit(response)
        plots.heat_map(figure, place, response, limit, f"Response {index + 1}", choice)
        limit = colours.max_abs(kernels if shared else kernels[index])
        _draw_swatches(figure, below, filters, limit, index)


def _draw_swatches(figure: Figure, box: Box, filters: _Filters, limit: float, index: int) -> None:
    """Draw one filter's weights as three small colour pictures, one for each input."""
    choice = {"filter": index, "enlarged": True}
    inputs = zip(
        filters.inputs, _colour_swatches(filters.weights)[index], box.grid(1, 3, 1), strict=True
    )
    for name, values, place in inputs:
        plots.heat_map(figure, place, values, limit, f"Filter {index + 1} on {name}", choice)


def _draw_all_filters(figure: Figure, box: Box, filters: _Filters, shared: bool) -> None:
    """Draw every filter's weights in a numbered grid, on one colour scale if `shared`."""
    weights = filters.weights
    rows, columns = plots.best_grid(box, len(weights), 0.33)
    cells = box.grid(rows, columns, 0.5 * figure.em)
    for index, (kernel, cell) in enumerate(zip(_colour_swatches(weights), cells, strict=False)):
        label, place = cell.split_left(1.3 * figure.em, 2)
        place = place.fitted(1, 3, 0.5)
        figure.text(label, str(index + 1), "muted", 0.8, align="right")
        _draw_swatches(
            figure, place, filters, colours.max_abs(weights if shared else kernel), index
        )


def _draw_enlarged_filter(
    figure: Figure, box: Box, filters: _Filters, weights: Floats, index: int
) -> None:
    """Draw one filter's nine channels as heat maps, beside its response."""
    left, right = box.fitted(1.1, 2).grid(1, 2, figure.em)
    back = {"enlarged": False}
    left = figure.heading(left, f"Filter {index + 1}").fitted(1, 1)
    limit = colours.max_abs(weights[index])
    for name, plane, cell in zip(filters.planes, weights[index], left.grid(3, 3, 4), strict=True):
        plots.heat_map(figure, cell, plane, limit, f"Filter {index + 1} on {name}", back)
        plots.draw_tag(figure, cell, name)
    response = filters.responses[index]
    limit = _response_limit(response)
    right = figure.heading(right, f"Its response, out to ±{format_number(limit, 2)}")
    place = right.fitted(*response.shape)
    plots.heat_map(figure, place, response, limit, f"Response {index + 1}", back)


def _draw_side_panel(
    figure: Figure, box: Box, snapshot: Snapshot, area: Rect, values: Floats, choices: Choices
) -> None:
    """Draw the restored patch, and under it a histogram and colour bar of `values`."""
    em, responses = figure.em, values.ndim == 3
    box = figure.heading(box, "The patch, restored")
    patch, box = box.split_top(min(box.width, 0.5 * box.height), 0.8 * em)
    plots.draw_picture(figure, patch, snapshot.restored(area), snapshot.subject.look)
    box = figure.heading(box, "Responses" if responses else "Weights")
    chart, box = box.split_top(min(5 * em, 0.35 * box.height), 2)
    bar, note = box.split_top(1.9 * em, 0.3 * em)
    end, word = (
        (_response_limit, f"{_RESPONSE_RMS_LIMIT} rms") if responses else (colours.max_abs, "max")
    )
    limit, shared = end(values), choices.one_scale or choices.enlarged
    if not shared:
        values, limit = np.stack([each / (end(each) or 1) for each in values]), 1
    plots.histogram(figure, chart, values, limit)
    as_colour = not (responses or choices.enlarged)
    plots.colour_bar(
        figure, bar, plots.limit_labels(limit) if shared else (f"−{word}", f"+{word}"), as_colour
    )
    text = ""
    if not shared:
        text += "Each has its own scale. "
    if not choices.enlarged:
        text += "In a filter, grey is zero."
    figure.text(note, text, "muted", 0.85, align="left", wrap=True)
