"""This package holds the views that CTN and tCTN add to the generic ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ctn_gui.core.cores import Array, Cores
from ctn_gui.core.errors import InputError
from ctn_gui.inspection.methods import Inspection
from ctn_gui.inspection.views.weights import VIEW as FIRST_LAYER
from ctn_gui.nn.layers import UpperLayers
from ctn_gui.solvers.paper.views import bias, figures, layers, miniature, network, play, weights
from ctn_gui.solvers.paper.views.first_layer import FirstLayer, mean_of_units

# With the first layer, all of θ. Runs of the first release have none of these.
_EXPORTED = (*UpperLayers.names(), "input", "history_step", "history")


def network_inspection(*, pretrained: bool) -> Inspection:
    """Return the `Inspection` of CTN or, with `pretrained`, of tCTN.

    A pretrained layer's start cannot serve as the untrained control, so random weights are drawn
    for that.
    """
    first_layer = replace(
        FIRST_LAYER,
        draw=partial(weights.draw, pretrained=pretrained),
        controls=weights.controls,
        for_stacks=True,
        files={**FIRST_LAYER.files, "first-layer-units": {"mode": "weights", "units": True}},
    )
    return Inspection(
        views=(first_layer, bias.VIEW, network.VIEW, layers.VIEW, play.VIEW),
        miniature=partial(miniature.draw, pretrained=pretrained),
        miniature_controls=miniature.controls,
        arrays=_exported_arrays,
        reduced=_replay_arrays,
        opening_mode="change",
        figures=figures.FIGURES,
    )


def _exported_arrays(cores: Cores) -> Mapping[str, Array]:
    """Return the main cores and all the networks' weights by name, for weights.npz.

    Raises InputError for a replay's step that kept only the mean of the units.
    """
    layer = FirstLayer.of(cores)
    if layer.only_mean:
        raise InputError("This step kept only the mean of the units; export the run's result.")
    return {
        **{f"main_core_{k}": core for k, core in enumerate(bias.main_cores(cores).cores, 1)},
        **{name: cores.learned[name] for name in _EXPORTED if name in cores.learned},
        "first_layer": np.stack([*map(layer.weights, range(len(layer.initial)))]),
        "first_layer_initial": layer.initial.astype(np.float32),
    }


def _replay_arrays(cores: Cores) -> Mapping[str, Array]:
    """Return `cores.learned` with the first layer's dense change averaged over its units.

    A replay keeps only that mean, since the whole change takes 28 MB a step.
    """
    change = FirstLayer.of(cores).dense_change
    mean = {} if change is None else {"first_change": mean_of_units(change)}
    return {**cores.learned, **mean}
