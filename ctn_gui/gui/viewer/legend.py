"""The colour scale of the error maps."""

import numpy as np
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QWidget

from ctn_gui.core.error_map import ERROR_RANGE
from ctn_gui.gui.viewer.cache import error_colours
from ctn_gui.gui.viewer.layers import to_qimage
from ctn_gui.gui.widgets import ui


def error_legend() -> QWidget:
    """Return a hidden widget that shows the error maps' colour scale and its range."""
    strip = ui.label()
    strip.setPixmap(QPixmap.fromImage(to_qimage(np.tile(error_colours()[::4], (8, 1, 1)))))
    parts = ui.label("  0", "muted"), strip, ui.label(f"{ERROR_RANGE}+", "muted")
    legend = ui.holder(ui.row(*parts, spacing=4))
    legend.hide()
    tip = "Mean absolute difference, with black at 0 and white at 255."
    return ui.describe(legend, "Colour scale", tip)
