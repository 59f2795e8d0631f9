"""The toolbar: files, tools with their settings, run controls and pages."""

import math

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QToolBar,
    QToolButton,
    QWidget,
)

from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.viewer.tools.toolbox import SIZE_RANGE, Tools
from ctn_gui.gui.widgets import ui

_SLIDER_STEPS = 100


class Toolbar(QToolBar):
    def __init__(self, commands: Commands, tools: Tools) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self._tools = tools
        self._worded: list[QToolButton] = []
        self.toggleViewAction().setVisible(False)
        self.setIconSize(QSize(20, 20))
        for group in (
            (commands.open, commands.save_result),
            (commands.undo, commands.redo),
            (commands.run, commands.pause, commands.step, commands.stop),
            commands.tools.values(),
        ):
            if self.actions():
                self.addSeparator()
            for action in group:
                button = ui.action_button(action)
                if action in (commands.open, commands.save_result):
                    self._worded.append(button)
                button.setIconSize(self.iconSize())
                self.addWidget(button)

        self._slider = QSlider(Qt.Orientation.Horizontal)
        self._slider.setMaximum(_SLIDER_STEPS)
        self._slider.setMaximumWidth(90)
        self._size = QSpinBox(minimum=SIZE_RANGE[0], maximum=SIZE_RANGE[1], suffix=" px")
        self._tolerance = QSpinBox(maximum=255)
        self._contiguous = QCheckBox("Connected")
        for control in (self._slider, self._size):
            ui.describe(
                control, "Brush size", "Width of the brush, in the picture's pixels. ([ and ])"
            )
        ui.describe(self._tolerance, "Tolerance", "How far a colour may differ, on a 0..255 scale.")
        ui.describe(self._contiguous, "Connected", "Mark only the area that touches the click.")
        self._brush_settings = self._add_row(ui.label("  Size", "muted"), self._slider, self._size)
        self._colour_settings = self._add_row(
            ui.label("  Tolerance", "muted"), self._tolerance, self._contiguous
        )
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(spacer)
        self.pages = ui.Segments("Page")
        self.addWidget(self.pages)

        # The slider is logarithmic: small brushes need the finer steps.
        self._slider.valueChanged.connect(
            lambda position: tools.configure(
                size=round(SIZE_RANGE[1] ** (position / _SLIDER_STEPS))
            )
        )
        self._size.valueChanged.connect(lambda size: tools.configure(size=size))
        self._size.editingFinished.connect(self._size.clearFocus)
        self._tolerance.valueChanged.connect(lambda value: tools.configure(tolerance=value))
        self._contiguous.toggled.connect(lambda on: tools.configure(contiguous=on))
        tools.changed.connect(self._refresh)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Words go before any button does. The widest tool decides, so that nothing jumps."""
        super().resizeEvent(event)
        settings = [self.widgetForAction(a) for a in (self._brush_settings, self._colour_settings)]
        others = (self.widgetForAction(action) for action in self.actions())
        styles = Qt.ToolButtonStyle
        for button in self._worded:
            button.setToolButtonStyle(styles.ToolButtonTextBesideIcon)
        needed = max(each.sizeHint().width() for each in settings) + 16
        needed += sum(each.sizeHint().width() + 2 for each in others if each not in settings)
        for button in self._worded if needed > self.width() else ():
            button.setToolButtonStyle(styles.ToolButtonIconOnly)

    def _add_row(self, *parts: QWidget) -> QAction:
        holder = ui.holder(ui.row(*parts))
        holder.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        return self.addWidget(holder)

    def _refresh(self) -> None:
        tools = self._tools
        self._brush_settings.setVisible(tools.tool in ("brush", "eraser"))
        self._colour_settings.setVisible(tools.tool == "colour")
        if (
            not self._slider.hasFocus()
            or round(SIZE_RANGE[1] ** (self._slider.value() / _SLIDER_STEPS)) != tools.size
        ):
            with QSignalBlocker(self._slider):
                self._slider.setValue(round(_SLIDER_STEPS * math.log(tools.size, SIZE_RANGE[1])))
        if self._size.value() != tools.size:
            self._size.setValue(tools.size)
        if self._tolerance.value() != tools.tolerance:
            self._tolerance.setValue(tools.tolerance)
        self._contiguous.setChecked(tools.contiguous)
