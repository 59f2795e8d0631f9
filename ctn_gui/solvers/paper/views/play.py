"""The Play view edits a copy of the cores, and shows how the picture changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.cores import Cores, merge
from ctn_gui.core.data.pixels import Floats
from ctn_gui.inspection import algebra
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing import colours, plots
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.labels import format_number, subscript
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control, NothingToShow, View
from ctn_gui.inspection.views import common
from ctn_gui.solvers.paper.views.bias import draw_reconstruction
from ctn_gui.solvers.paper.views.core_network import CoreNetwork, as_matrix

# New cores by their index, and a sentence on what was done.
Edit = tuple[dict[int, Floats], str]


@dataclass(frozen=True, kw_only=True)
class PlayChoices(Choices):
    """The choices of the Play view: which edit is made (`touch`), and that edit's settings."""

    touch: str = "reset"
    slice: int = 0
    percent: int = 50
    kept_rank: int = 6
    hidden_layer: int = 0
    silent_unit: int = 0


def _reset_core(snapshot: Snapshot, core: int, choices: PlayChoices) -> Edit:
    """Return the edit that puts one core back to its values at step 0."""
    start = CoreNetwork(snapshot.cores, core).model.learned[f"start_core_{core + 1}"]
    return {core: start}, f"Core {core + 1} is as it was at step 0."


def _scale_slice(snapshot: Snapshot, core: int, choices: PlayChoices) -> Edit:
    """Return the edit that multiplies one slice of a core by the chosen percentage."""
    scaled = snapshot.cores.cores[core].copy()
    index = min(choices.slice, scaled.shape[-2] - 1)
    scaled[..., index, :] *= choices.percent / 100
    text = f"Slice {index} of core {core + 1} is at {choices.percent}%, and so is every value"
    return {core: scaled}, f"{text} whose index picks it."


def _truncate_bond(snapshot: Snapshot, core: int, choices: PlayChoices) -> Edit:
    """Return the edit that lowers the rank of the bond after a core, by a truncated SVD.

    For CP, only the largest terms are kept.
    """
    cores = snapshot.cores.cores
    rank, after = min(choices.kept_rank, cores[core].shape[-1]), (core + 1) % len(cores)
    if snapshot.cores.format == "cp":
        sizes = np.prod([np.linalg.norm(each, axis=0) for each in cores], axis=0)
        kept = sizes >= np.sort(sizes)[-rank]
        return {core: cores[core] * kept}, f"CP has one bond: its {rank} largest terms are left."
    left, right = cores[core], cores[after]
    pair = merge(left, right).reshape(left.shape[0] * left.shape[1], -1)
    u, s, v = np.linalg.svd(pair, full_matrices=False)
    cut = {
        core: (u * s)[:, :rank].reshape(*left.shape[:2], -1),
        after: v[:rank].reshape(-1, *right.shape[1:]),
    }
    text = f"The bond from core {core + 1} to core {after + 1} is cut from rank {len(right)}"
    text += f" to {rank}, by the singular values of their product."
    return cut, f"{text} Nothing is fitted again: a run with that bond would do far better."


def _silence_unit(snapshot: Snapshot, core: int, choices: PlayChoices) -> Edit:
    """Return the edit that sets one hidden unit's output to 0, and so changes its core."""
    network, layer = CoreNetwork(snapshot.cores, core), choices.hidden_layer
    outputs = network.activations()
    unit = min(choices.silent_unit, len(outputs[layer]) - 1)
    moved = network.activations((layer, unit))[-1] - outputs[-1]
    text = f"Unit {unit + 1} of layer {layer + 1} in network {core + 1} gives 0 in place of"
    return {core: snapshot.cores.cores[core] + moved}, f"{text} {outputs[layer][unit]:.2f}."


def _swap_core(snapshot: Snapshot, core: int, choices: PlayChoices) -> Edit:
    """Return the edit that takes one core from the run beside this one.

    Raises NothingToShow if there is no such run, or if its core has another shape.
    """
    other = snapshot.beside.internals if snapshot.beside else None
    if other is None or not other.folded:
        raise NothingToShow("Choose another picture of a joint run under Beside, below this view.")
    if core >= len(other.cores) or other.cores[core].shape != snapshot.cores.cores[core].shape:
        raise NothingToShow("That core has another shape in the other run, so it would not fit.")
    return {core: other.cores[core]}, f"Core {core + 1} comes from the other run."


_EDITS: dict[str, tuple[str, str, Callable[[Snapshot, int, PlayChoices], Edit]]] = {
    "reset": ("Reset", "Put one core back to its start.", _reset_core),
    "scale": ("Scale", "Multiply one slice of a core.", _scale_slice),
    "cut": ("Cut", "Lower the rank of the bond after a core.", _truncate_bond),
    "silence": ("Unit off", "Switch off one unit of a core's network.", _silence_unit),
    "swap": ("Swap", "Take one core from the run that is beside this one.", _swap_core),
}


def edit_cores(snapshot: Snapshot, chosen: Choices) -> tuple[Cores, str]:
    """Apply the chosen edit to a copy of the cores. Return the copy and a sentence about it."""
    choices, model = PlayChoices.of(chosen), snapshot.cores
    core = min(choices.core, len(model.cores) - 1)
    new, text = _EDITS[choices.touch][2](snapshot, core, choices)
    return replace(model, cores=[new.get(k, old) for k, old in enumerate(model.cores)]), text


def controls(snapshot: Snapshot, chosen: Choices) -> list[Control]:
    """Return the controls that select an edit, a core, and the settings of that edit."""
    choices, names = PlayChoices.of(chosen), list(_EDITS)
    core = snapshot.cores.cores[min(choices.core, len(snapshot.cores.cores) - 1)]
    titles, tips, _ = zip(*_EDITS.values(), strict=True)

    def number(name: str, tip: str, key: str, span: range, shown_from: int = 0) -> Control:
        """Return a number field for the choice `key`, which is shown plus `shown_from`."""
        value = min(getattr(choices, key) + shown_from, span[-1])
        return Control("number", name, tip, value, lambda k: {key: k - shown_from}, span=span)

    units = range(1, 33 if choices.hidden_layer else 17)
    own = {
        "scale": [
            number("Slice", "The index that picks it.", "slice", range(core.shape[-2])),
            number("Percent", "What it is multiplied by.", "percent", range(-200, 401)),
        ],
        "cut": [number("Rank", "What is left of it.", "kept_rank", range(1, core.shape[-1] + 1))],
        "silence": [
            number("Layer", "The unit's layer.", "hidden_layer", range(1, 4), 1),
            number("Unit", "The unit to switch off.", "silent_unit", units, 1),
        ],
    }
    current = names.index(choices.touch)
    what = Control(
        "tabs", "Touch", "What to do.", current, lambda k: {"touch": names[k]}, titles, tips
    )
    return [what, common.core_menu("Core", snapshot.cores, choices), *own.get(choices.touch, ())]


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the picture before and after the chosen edit, their difference, and the edited cores."""
    model, area, em = snapshot.cores, snapshot.modelled, figure.em
    changed, text = edit_cores(snapshot, choices)
    before, after = (
        np.nan_to_num(algebra.reconstruct_picture(cores)[: area.height, : area.width])
        for cores in (model, changed)
    )
    figure.title, figure.hint = "Play with the cores", "Click a core to choose it."
    figure.caption = (
        f"{text} These are the cores' own pictures, with no known pixels pasted back. The run"
        " stays as it is." + common.tile_caption(snapshot)
    )
    box = figure.box.inset(0.5 * em)
    if box.width > 3.6 * box.height:
        above, strip = box.split_left(0.72 * box.width, em)
        cells = strip.grid(3, 3, 4)
    else:
        above, strip = box.split_bottom(min(5 * em, 0.2 * box.height), 0.6 * em)
        cells = strip.grid(1, len(model.cores), 6)
    side = min((above.width - 2 * em) / 3, above.height - 1.6 * em)
    places = Box.around(above.centre, 3 * side + 2 * em, side + 1.6 * em).grid(1, 3, em)
    for title, values, place in zip(
        ("As fitted", "Changed"), (before, after), places, strict=False
    ):
        draw_reconstruction(figure, figure.heading(place, title), title, values, snapshot)
    difference = after - before if after.shape[2] == 3 else (after - before)[..., 0]
    size = format_number(255 * float(np.sqrt(np.mean(np.square(difference)))), 2)
    place = figure.heading(places[2], f"Difference: {size} of 255").fitted(area.height, area.width)
    plots.heat_map(figure, place, difference, colours.max_abs(difference), "Difference")
    for index, (core, cell) in enumerate(zip(changed.cores, cells, strict=True)):
        name = subscript("G", index)
        plots.heat_map(figure, cell, as_matrix(core), colours.max_abs(core), name, {"core": index})
        plots.draw_tag(figure, cell, name)
        if core is not model.cores[index]:
            plots.draw_highlight(figure, cell)


VIEW = View(
    "play",
    "Play",
    "Change a core, a bond or a unit, and see the picture answer.",
    draw,
    controls,
    lacking="core networks to play with",
    wide=True,
)
