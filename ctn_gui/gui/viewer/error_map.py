"""Error maps and their colour scale, for the canvas and the Compare page."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QWidget

from ctn_gui.core.areas import Area
from ctn_gui.core.error_map import ERROR_RANGE, error_levels
from ctn_gui.core.pixels import Pixels
from ctn_gui.gui.viewer.layers import Layer, to_qimage
from ctn_gui.gui.widgets import ui
from ctn_gui.storage.display import Look


@cache
def error_colours() -> NDArray[np.uint8]:
    return pg.colormap.get("inferno").getLookupTable(nPts=256, alpha=False)


def error_layer(read: Callable[[Area], Pixels], reference: Pixels, look: Look) -> Layer:
    def sample(box: Area) -> NDArray[np.uint8]:
        return error_colours()[
            error_levels(look.stretched(read(box)), look.stretched(reference[box]))
        ]

    return Layer(reference.shape, sample)


def error_legend() -> QWidget:
    strip = ui.label()
    strip.setPixmap(QPixmap.fromImage(to_qimage(np.tile(error_colours()[::4], (8, 1, 1)))))
    ends = ui.label("  0", "muted"), ui.label(f"{ERROR_RANGE}+", "muted")
    legend = ui.holder(ui.row(ends[0], strip, ends[1], spacing=4))
    ui.describe(
        legend, "Colour scale", "Mean absolute difference, with black at 0 and white at 255."
    )
    legend.hide()
    return legend
