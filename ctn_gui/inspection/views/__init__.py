"""One module for each view. Each has `draw(figure, snapshot, choices)`."""

from collections.abc import Callable

import numpy as np

from ctn_gui.inspection.choices import Choices, NothingToShow
from ctn_gui.inspection.figure import Figure
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.views import bias, cores, folding, overview, pixel, weights

# "glance" is the small view beside the curves.
_VIEWS: dict[str, Callable[[Figure, Snapshot, Choices], None]] = {
    "weights": weights.draw,
    "cores": cores.draw,
    "bias": bias.draw,
    "pixel": pixel.draw,
    "folding": folding.draw,
    "replay": overview.draw,
    "glance": overview.draw_glance,
}


def draw(
    snapshot: Snapshot | None, choices: Choices, width: float, height: float, em: float
) -> Figure:
    """The chosen view, laid out for this size, or a figure that says why there is none."""
    figure = Figure(width, height, em)
    try:
        if snapshot is None:
            raise NothingToShow("Open a picture first.")
        # A run that is about to diverge overflows.
        with np.errstate(all="ignore"):
            _VIEWS[choices.view](figure, snapshot, choices)
    except NothingToShow as reason:
        return Figure(width, height, em, caption=str(reason), absent=True, remedy=reason.remedy)
    return figure
