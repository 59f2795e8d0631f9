"""The settings of the current tool, for the toolbar."""

import math
from functools import partial

from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QSizePolicy,
    QSpinBox,
    QStackedWidget,
    QWidget,
)

from ctn_gui.core.options import Option, Value
from ctn_gui.gui.viewer.tools.base import Tool
from ctn_gui.gui.viewer.tools.marking import SIZE
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Chooser

_SLIDER_STEPS = 100
_UNITS = {"size": " px", "margin": " px", "softness": "%", "angle": "°"}
_LARGEST = SIZE.high or 1


class ToolSettings(QStackedWidget):
    """The toolbar's fields for the current tool. It is as wide as the widest tool needs."""

    def __init__(self, tools: Toolbox) -> None:
        super().__init__()
        self._tools = tools
        self._fields: list[tuple[str, Chooser | QCheckBox | QSpinBox | QDoubleSpinBox]] = []
        # It is logarithmic: small brushes need the finer steps.
        self._slider = ui.slider("Brush size", SIZE.help, _SLIDER_STEPS, self._on_slider_moved)
        self._slider.setMaximumWidth(90)
        alike = {tool.options: tool for tool in tools.tools.values()}
        self._rows = {options: self._make_row(tool) for options, tool in alike.items()}
        for row in self._rows.values():
            self.addWidget(row)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        tools.changed.connect(self._refresh)

    def _make_row(self, tool: Tool) -> QWidget:
        """Return a widget with the fields of a tool's options, and its confirming button."""
        parts = [part for option in tool.options for part in self._make_field(option)]
        if tool.confirms:
            parts.append(ui.button(tool.confirms, tool.tip, tool.confirm, "check-bold"))
        return ui.holder(ui.row(*parts, None))

    def _make_field(self, option: Option) -> list[QWidget]:
        """Return the widgets that edit one option: a check box, a list, or a labelled number."""
        change = partial(self._set_option, option.name)
        if option.kind is bool:
            # Qt cannot count a partial's arguments, and would not pass it the state.
            check = ui.check_box(option.label, option.help, lambda ticked: change(ticked))
            self._fields.append((option.name, check))
            return [check]
        label = ui.label(f"  {option.label}", "muted")
        if option.choices:
            chooser = Chooser(option.label, option.help)
            names: dict[object, str] = {each: str(each).capitalize() for each in option.choices}
            chooser.set_entries(names, option.default)
            chooser.chosen.connect(change)
            self._fields.append((option.name, chooser))
            return [label, chooser]
        box = QDoubleSpinBox(singleStep=0.1) if option.kind is float else QSpinBox()
        box.setRange(int(option.low or 0), int(option.high or 0))
        box.setSuffix(_UNITS.get(option.name, ""))
        box.valueChanged.connect(change)
        box.editingFinished.connect(box.clearFocus)
        self._fields.append((option.name, ui.describe(box, option.label, option.help)))
        if option is SIZE and self._slider.parent() is None:
            return [label, self._slider, box]
        return [label, box]

    def _set_option(self, name: str, value: Value) -> None:
        """Set one of the tools' settings in the toolbox."""
        self._tools.configure(**{name: value})

    def _on_slider_moved(self, position: int) -> None:
        """Set the brush size from the slider's position."""
        self._tools.configure(size=_size_at(position))

    def _refresh(self) -> None:
        """Show the current tool's fields, with the present settings."""
        settings = self._tools.settings
        self.setCurrentWidget(self._rows[self._tools.tool.options])
        for name, field in self._fields:
            if isinstance(field, QCheckBox):
                field.setChecked(bool(settings[name]))
            elif isinstance(field, Chooser):
                field.set_value(settings[name])
            else:
                ui.set_quietly(field, settings[name])
        if (size := int(settings["size"])) != _size_at(self._slider.value()):
            ui.set_quietly(self._slider, round(_SLIDER_STEPS * math.log(size, _LARGEST)))


def _size_at(position: int) -> int:
    """Return the brush size for a position of the logarithmic slider."""
    return round(_LARGEST ** (position / _SLIDER_STEPS))
