"""This package holds the views that Patch CTN and Patch GD add to the generic ones."""

from dataclasses import replace

from ctn_gui.core.cores import Array, Cores
from ctn_gui.inspection.methods import Inspection
from ctn_gui.solvers.patches.views import filters, one_patch, switches, units
from ctn_gui.solvers.patches.views.run import cores_at


def _exported_arrays(cores: Cores) -> dict[str, Array]:
    """Return θ for weights.npz, and the first layer once more as pictures."""
    return {**cores.learned, "filters": filters.filters_of(cores)}


OF_SEPARATE_RINGS = Inspection(
    views=(one_patch.VIEW,),
    cores_at=cores_at,
    part_name="patch",
    cores_title="One patch's ring",
    cores_note="This ring holds the patch less the mean of its surroundings.",
    entry_note="The mean of its surroundings is added, and overlapping patches are blended.",
)
OF_NETWORKS = replace(
    OF_SEPARATE_RINGS,
    views=(units.VIEW, switches.VIEW, one_patch.VIEW),
    miniature=filters.draw_miniature,
    miniature_controls=lambda snapshot, choices: [filters.mode_control(choices)],
    miniature_is_shared=True,
    arrays=_exported_arrays,
    opening_mode="weights",
)
