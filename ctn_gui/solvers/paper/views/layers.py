"""The Layers view shows one layer of a core network, and each layer's change and gradient."""

from dataclasses import dataclass

from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.labels import format_number, format_shape
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control, View
from ctn_gui.inspection.views import common
from ctn_gui.solvers.paper.views import first_layer
from ctn_gui.solvers.paper.views.core_network import CoreNetwork, as_matrix
from ctn_gui.solvers.paper.views.first_layer import FirstLayer

_NAMES = tuple(f"Layer {number}" for number in range(1, 5))


@dataclass(frozen=True, kw_only=True)
class LayersChoices(Choices):
    """The choices of the Layers view, which add the index of the layer."""

    layer: int = 1


def controls(snapshot: Snapshot, chosen: Choices) -> list[Control]:
    """Return the controls that select a layer and a core network."""
    choices = LayersChoices.of(chosen)
    tips = [f"The weights and outputs of layer {number}." for number in range(1, 5)]
    layer = Control(
        "tabs", "Layer", "Which layer.", choices.layer, lambda k: {"layer": k}, _NAMES, tips
    )
    return [layer, common.core_menu("Network", snapshot.cores, choices)]


def draw(figure: Figure, snapshot: Snapshot, chosen: Choices) -> None:
    """Draw one layer's weights and outputs, beside curves of all layers' change and gradient."""
    choices, model, em = LayersChoices.of(chosen), snapshot.cores, figure.em
    network = CoreNetwork(model, min(choices.core, len(model.cores) - 1))
    figure.title = f"{_NAMES[choices.layer]} of network {network.core + 1}"
    figure.hint = "Point at a value to read it."
    figure.caption = (
        "A layer multiplies its input by its weights and adds a bias; the first three then apply"
        " ELU. The curves are root mean squares over each layer's weights: of their distance from"
        " the start, and of the loss's gradient on them."
    ) + common.tile_caption(snapshot)
    left, right = figure.box.inset(0.6 * em).grid(1, 2, 1.5 * em)
    above, below = left.split_bottom(0.25 * left.height, 0.6 * em)
    if choices.layer:
        _draw_matrix(figure, above, "Weights, inputs × outputs", network.layer(choices.layer)[0])
    else:
        _draw_first_layer(figure, above, network)
    outputs = network.activations()[choices.layer]
    if choices.layer < 3:
        _draw_matrix(figure, below, "Outputs for this input", outputs[None])
    else:
        _draw_matrix(figure, below, "Output: the main core", as_matrix(outputs))
    steps, history = model.learned["history_step"], model.learned["history"][..., network.core]
    key, charts = right.split_top(figure.line_height, 2)
    inks = dict(zip(_NAMES, colours.INDEX_INKS, strict=True))
    for (name, ink), cell in zip(inks.items(), key.grid(1, 4, 0), strict=True):
        sample, label = cell.split_left(em, 4)
        figure.line([sample.at(0, 0.5), sample.at(1, 0.5)], ink, 3)
        figure.text(label, name, size=0.9, bold=name == _NAMES[choices.layer], align="left")
    titles = "Change since the start", "Gradient"
    for title, sizes, box in zip(
        titles, history.transpose(1, 2, 0), charts.grid(2, 1, em / 2), strict=True
    ):
        curves = [
            plots.Curve(steps, values, ink, 3 if layer == choices.layer else 1.3)
            for layer, (values, ink) in enumerate(zip(sizes, inks.values(), strict=True))
        ]
        now = format_number(float(sizes[choices.layer, -1]), 2)
        plots.log_chart(figure, figure.heading(box, f"{title}: {now}"), curves, steps[-1])


def _draw_matrix(figure: Figure, box: Box, name: str, values: Floats) -> None:
    """Draw a matrix as a heat map, under a heading with its name, shape and colour limit."""
    limit = colours.max_abs(values)
    title = f"{name} · {format_shape(values.shape)} · ±{format_number(limit, 2)}"
    plots.heat_map(figure, figure.heading(box, title), values, limit, name)


def _draw_first_layer(figure: Figure, box: Box, network: CoreNetwork) -> None:
    """Draw each unit of a network's first layer as a picture, or else the units' mean."""
    layer = FirstLayer.of(network.model)
    if layer.only_mean:
        title, units = "Weights, mean of the units", first_layer.mean_weights(layer)[[network.core]]
    else:
        title, units = "Weights · 16 units of 128×128×3", layer.weights(network.core)
    box, limit = figure.heading(box, title), colours.max_abs(units)
    cells = box.grid(*plots.best_grid(box, len(units)), 3)
    for unit, (values, cell) in enumerate(zip(units, cells, strict=False)):
        choice = {
            "view": "weights",
            "mode": "weights",
            "units": True,
            "unit": unit,
            "enlarged": True,
        }
        plots.heat_map(figure, cell.fitted(1, 1), values, limit, f"Unit {unit + 1}", choice)


VIEW = View(
    "layers",
    "Layers",
    "Each of the four layers, with its change and its gradient over the run.",
    draw,
    controls,
    {"layers": {}},
    lacking="core networks",
    for_stacks=True,
)
