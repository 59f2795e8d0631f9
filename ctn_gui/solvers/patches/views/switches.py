"""The Switch off view silences units of Patch CTN, and shows how the whole picture changes."""

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import to_unit
from ctn_gui.core.metrics import psnr
from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import Control, View
from ctn_gui.solvers.patches.views import filters
from ctn_gui.solvers.patches.views.filters import UnitChoices
from ctn_gui.solvers.patches.views.run import PatchRun, Unit


def controls(snapshot: Snapshot, choices: Choices) -> list[Control]:
    """Return a switch for each network, and a button that switches everything on."""
    count, width = filters.filters_of(snapshot.cores).shape[:2]
    off = _switched_off(snapshot, choices)

    def switch(network: int) -> Control:
        """Return the switch for all the units of one network."""
        units = {(network, index) for index in range(width)}

        def choose(is_on: bool) -> Changes:
            """Return the choices with those units switched on or off."""
            return {"switched_off": off - units if is_on else off | units}

        tip = "Switched off, this network gives the same core for every patch."
        return Control("switch", f"Network {network + 1}", tip, not units <= off, choose)

    tip = "Switch every unit on again."
    reset = Control("button", "All on", tip, 0, lambda _: {"switched_off": frozenset()})
    return [*map(switch, range(count)), reset]


def draw(figure: Figure, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the filters as switches, the picture without the silent units, and what they added."""
    run, off, em = PatchRun(snapshot), _switched_off(snapshot, choices), figure.em
    subject, area = snapshot.subject, run.area
    figure.title = "Switch off"
    figure.hint = "Click a filter to switch its unit off or on."
    figure.caption = (
        "A unit that is switched off gives 0 for every patch. The picture is what the rings then"
        " give in one pass, without the observed values pasted back. Nothing is trained again."
    )
    if area != Rect.of_picture(subject.given):
        figure.caption += f" Shown for {area}."

    def spot(place: Box, unit: Unit) -> Hotspot:
        """Return the hotspot that switches one unit."""
        text = f"{filters.unit_name(unit)}: click to switch it {'on' if unit in off else 'off'}"
        return Hotspot(place, lambda *_: text, lambda *_: {"switched_off": off ^ {unit}})

    left, right = figure.box.inset(0.6 * em).split_left(0.33 * figure.width, em)
    filters.draw_networks(figure, left, snapshot.cores, choices.changed(mode="weights"), spot, off)
    usual = run.blend(())
    changed = run.blend(off) if off else usual
    first, second = right.grid(*plots.best_grid(right, 2, area.height / area.width), 0.6 * em)
    title = (
        f"With {len(off)} unit{'s' if len(off) > 1 else ''} off" if off else "With every unit on"
    )
    if np.isfinite(snapshot.psnr):
        truth = Data(subject.picture[area.slices])
        title += f" · {psnr(changed, truth):.1f} dB"
        title += f", from {psnr(usual, truth):.1f}" if off else ""
    plots.draw_picture(figure, figure.heading(first, title, "centre"), changed, subject.look)
    if not off:
        text = "Click a filter, or untick a network. What it adds to the picture appears here."
        figure.text(figure.heading(second, "What they add", "centre"), text, "muted", wrap=True)
        return
    added = to_unit(usual) - to_unit(changed)
    limit = float(np.quantile(np.abs(added[::2, ::2]), 0.998))
    second = figure.heading(second, f"What they add · ±{100 * limit:.2g}% of white", "centre")
    figure.raster(
        second.fitted(*added.shape[:2]), filters.filter_colours(added, limit), smooth=True
    )


def _switched_off(snapshot: Snapshot, choices: Choices) -> frozenset[Unit]:
    """Return the chosen units that this run has. The choice may come from a larger model."""
    count, width = filters.filters_of(snapshot.cores).shape[:2]
    chosen = UnitChoices.of(choices).switched_off
    return frozenset(unit for unit in chosen if unit[0] < count and unit[1] < width)


VIEW = View(
    "switches",
    "Switch off",
    "Switch off a unit or a whole network, and see how the picture changes.",
    draw,
    controls,
    {"switched-off": {"switched_off": frozenset({(0, 0)})}},
    lacking="units that all patches share",
    chooser=False,
)
