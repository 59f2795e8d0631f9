"""The small live view beside the curves."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QWidget

from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.features.inspect.options import ControlRow
from ctn_gui.gui.features.inspect.timeline import Timeline
from ctn_gui.gui.features.inspect.view import FigureView
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.messages import tooltip
from ctn_gui.inspection import parts
from ctn_gui.inspection.choices import Choices

_SHARE_OF_A_RUN = 0.3


class WeightsPanel(QWidget):
    """The dock that shows a small overview of the weights, with the replay's controls."""

    def __init__(self, inspector: Inspector, timeline: Timeline) -> None:
        super().__init__()
        self._inspector, self.timeline = inspector, timeline
        self.view = FigureView(inspector, self._choices, _SHARE_OF_A_RUN)
        self.view.setMinimumSize(150, 90)
        self.view.setToolTip(tooltip("Click an image to enlarge it on the Inspect page."))
        tip = "See how the cores give this pixel its value."
        self.explain = ui.tool_button("Pixel", tip, "crosshairs")
        self.explain.clicked.connect(lambda: inspector.show("pixel"))
        self.explain.hide()
        self.options = ControlRow(inspector, self._choices, self.view)
        below = ui.row(self.options, (timeline, 1), self.explain, spacing=2)
        self.setLayout(ui.column(self.view, below, margin=(0, 0, 0, 2), spacing=2))
        self.view.chosen.connect(self._open_inspect_page)
        self.view.drawn.connect(self._outline_part)
        self.view.seen_changed.connect(self._outline_part)
        inspector.pixel_clicked.connect(self._show_pixel_button)
        inspector.controller.selection_changed.connect(self.explain.hide)

    def sizeHint(self) -> QSize:
        return QSize(360, 220)

    def on_key(self, key: int, down: bool) -> None:
        """Give up the chosen part on Escape, so that its outline leaves the picture."""
        if key == Qt.Key.Key_Escape and down and self.view.is_seen:
            self._inspector.choose(pixel=None, part=None)
            self.explain.hide()

    def _choices(self) -> Choices:
        """Return the choices for the overview, with the Inspect page's mode, scale and part."""
        chosen = self._inspector.choices
        shown = Choices(view="glance", mode=chosen.mode, shared_scale=chosen.shared_scale)
        return replace(shown, pixel=chosen.pixel, part=chosen.part)

    def _outline_part(self) -> None:
        """Have the picture outline the part that the panel shows, once the user has chosen one."""
        wanted = self.view.is_seen and self._inspector.choices.part
        self._inspector.controller.part_outlined.emit(self.view.figure.part if wanted else None)

    def _open_inspect_page(self, changes: dict[str, Any]) -> None:
        """Open the Inspect page with the choices that a click on a tile gave."""
        self._inspector.show(**changes)

    def _show_pixel_button(self) -> None:
        """Show the button that explains the clicked pixel, if the run's cores cover that pixel."""
        snapshot, pixel = self._inspector.snapshot, self._inspector.choices.pixel
        if snapshot and snapshot.internals and pixel and not snapshot.subject.stack:
            self.explain.setVisible(parts.has_parts(snapshot) or snapshot.modelled.holds(pixel))
