"""Forms generated from declared options."""

import math
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QStandardItemModel, QValidator
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QListView,
    QSizePolicy,
    QToolTip,
    QWidget,
)

from ctn_gui.core.options import AUTO, Option, Value
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.file_dialogs import choose_file
from ctn_gui.gui.widgets.theme import theme

_CHOICE_NAMES = {
    "cp": "CP",
    "cpu": "CPU",
    "cuda": "CUDA",
    "mps": "Apple MPS",
    "sigma": "σ, on a 0..255 scale",
    "snr": "SNR in dB",
    "pixels": "Random pixels",
    "channels": "Random channels",
    "slices": "Lost slices",
    "band-stripes": "Stripes by band",
}
_LABEL_CHARACTERS = 13


class _NumberBox(QDoubleSpinBox):
    """A spin box that shows numbers without padding, and steps small ones in proportion."""

    def __init__(self, option: Option, scale: float) -> None:
        super().__init__()
        assert option.low is not None and option.high is not None
        self._whole = option.kind is int
        self.setDecimals(0 if self._whole else 15)
        self.setRange(option.low * scale, option.high * scale)
        if option.default == AUTO:  # where it starts once Auto is off: the middle, on a log scale
            self.setValue(float(f"{math.sqrt((option.low or 1) * option.high):.1g}"))
        self.setKeyboardTracking(False)
        self.setCorrectionMode(self.CorrectionMode.CorrectToPreviousValue)
        if scale != 1:
            self.setSuffix("%")
            self.setSingleStep(5)
        elif not self._whole and option.high <= 10:
            self.setStepType(self.StepType.AdaptiveDecimalStepType)

    def textFromValue(self, value: float) -> str:
        """Format a value without trailing zeros."""
        return f"{value:.0f}" if self._whole else f"{value:.10g}"

    def valueFromText(self, text: str) -> float:
        """Parse typed text, with a comma or a percent sign. Return NaN if it is no number."""
        try:
            return float(text.removesuffix("%").replace(",", "" if self._whole else "."))
        except ValueError:
            return math.nan

    def fixup(self, text: str) -> str:
        """Show a tooltip with the allowed range. Qt then goes back to the last good value."""
        low, high = (
            self.textFromValue(end) + self.suffix() for end in (self.minimum(), self.maximum())
        )
        noun = "a whole number" if self._whole else "a number"
        reason = f"{self.accessibleName()} must be {noun} from {low} to {high}."
        QToolTip.showText(self.mapToGlobal(self.rect().center()), messages.tooltip(reason), self)
        return text

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        """Accept a number in range, and treat any other text as still being typed."""
        value = self.valueFromText(text)
        fits = self.minimum() <= value <= self.maximum() and (not self._whole or value % 1 == 0)
        state = QValidator.State.Acceptable if fits else QValidator.State.Intermediate
        return state, text, position


class OptionField(QWidget):
    """The widget that edits one option: a number box, a list, a check box or a line of text."""

    changed = Signal()  # by the user

    def __init__(self, option: Option, percent: bool = False) -> None:
        super().__init__()
        self.option = option
        self.auto: QCheckBox | None = None
        self._scale = 100 if percent else 1
        self.editor = self._make_editor()
        ui.describe(self.editor, option.label, option.help)
        self.editor.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.editor.setMinimumWidth(56)
        self.setFocusProxy(self.editor)
        layout = ui.row((self.editor, 1))
        if option.automatic:
            self.auto = ui.describe(QCheckBox("Auto"), f"{option.label}: automatic", option.help)
            self.auto.toggled.connect(self._on_auto_toggled)
            self.auto.clicked.connect(self.changed)
            layout.addWidget(self.auto)
        if option.is_file:
            browse = ui.button("…", "Choose a file.", self._browse)
            browse.setAccessibleName(f"{option.label}: choose a file")
            layout.addWidget(browse)
        self.setLayout(layout)
        self.set_value(option.default)

    def value(self) -> Value:
        """Return the option's value as it stands in the field, or "auto"."""
        editor = self.editor
        if self.auto and self.auto.isChecked():
            return AUTO
        if isinstance(editor, _NumberBox):
            return self.option.kind(float(f"{editor.value() / self._scale:.12g}"))
        if isinstance(editor, QComboBox):
            return editor.currentData()
        return editor.isChecked() if isinstance(editor, QCheckBox) else editor.text()

    def set_value(self, value: Value) -> None:
        """Show a value in the field, without emitting `changed`."""
        editor = self.editor
        if value == self.value():
            return
        if self.auto:
            self.auto.setChecked(value == AUTO)
        with QSignalBlocker(editor):
            if isinstance(editor, _NumberBox):
                if value != AUTO:
                    editor.setValue(float(value) * self._scale)
            elif isinstance(editor, QComboBox):
                editor.setCurrentIndex(editor.findData(value))
            elif isinstance(editor, QCheckBox):
                editor.setChecked(bool(value))
            else:
                editor.setText(str(value))

    def suggest(self, value: float) -> None:
        """Set the number that the field will start from when Auto is turned off."""
        if isinstance(self.editor, _NumberBox) and self.value() == AUTO:
            with QSignalBlocker(self.editor):
                self.editor.setValue(value)

    def restrict(self, allowed: Collection[str], reason: str) -> None:
        """Grey out the choices that are not `allowed`, with `reason` as their tooltip."""
        if isinstance(self.editor, QComboBox):
            model = self.editor.model()
            assert isinstance(model, QStandardItemModel)
            for index, choice in enumerate(self.option.choices):
                if choice not in allowed:
                    model.item(index).setEnabled(False)
                    model.item(index).setToolTip(messages.tooltip(reason))

    def hide_choices(self, choices: Collection[str]) -> None:
        """Hide these choices from the list, and show all the others."""
        editor = self.editor
        assert isinstance(editor, QComboBox)
        model, view = editor.model(), editor.view()
        assert isinstance(model, QStandardItemModel) and isinstance(view, QListView)
        for index, choice in enumerate(self.option.choices):
            model.item(index).setEnabled(choice not in choices)
            view.setRowHidden(index, choice in choices)
        if self.value() in choices:
            self.set_value(self.option.default)

    def _make_editor(self) -> "QCheckBox | QComboBox | QLineEdit | _NumberBox":
        """Return a new check box, list, text line or number box, as the option's type needs."""
        option = self.option
        if option.kind is bool:
            box = QCheckBox(option.label)
            box.clicked.connect(self.changed)
            return box
        if option.choices:
            combo = QComboBox()
            for choice in option.choices:
                name = str(choice)
                combo.addItem(_CHOICE_NAMES.get(name, name[0].upper() + name[1:]), choice)
            combo.currentIndexChanged.connect(self.changed)
            return combo
        if option.kind is str:
            line = QLineEdit(placeholderText="Built in" if option.is_file else "")
            line.editingFinished.connect(self.changed)
            return line
        number = _NumberBox(option, self._scale)
        number.valueChanged.connect(self.changed)
        return number

    def _on_auto_toggled(self, automatic: bool) -> None:
        """Disable the editor and hide its number while Auto is ticked."""
        ui.disable(self.editor, "Turn Auto off to set it yourself." if automatic else None)
        # The number under Auto is not the one in use, so it is not shown.
        self.editor.setStyleSheet("QAbstractSpinBox { color: transparent; }" if automatic else "")

    def _browse(self) -> None:
        """Ask the user for a file, and make its path the option's value."""
        if path := choose_file(self, f"Choose {self.option.label.lower()}"):
            self.set_value(str(path))
            self.changed.emit()


def form_layout(*fields: QWidget) -> QFormLayout:
    """Return a form with a row for each field, labelled with the field's accessible name."""
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(4)
    layout.setHorizontalSpacing(6)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for field in fields:
        add_row(layout, field.accessibleName(), field, field.accessibleDescription())
    return layout


def add_row(layout: QFormLayout, text: str, field: QWidget, tip: str) -> None:
    """Add a labelled field to a form. Labels share a width, so that separate forms line up."""
    name = ui.label(text)
    name.setToolTip(messages.tooltip(tip))
    name.setBuddy(field)
    name.setMinimumWidth(
        max(name.sizeHint().width(), _LABEL_CHARACTERS * name.fontMetrics().horizontalAdvance("x"))
    )
    layout.addRow(name, field)


class PathField(QWidget):
    """A line for typing a path, with a button for each way to choose one."""

    def __init__(
        self, name: str, tip: str, choosers: Mapping[str, Callable[[], Path | None]]
    ) -> None:
        super().__init__()
        self.line = ui.describe(QLineEdit(placeholderText=tip), name, tip)
        self.setLayout(row := ui.row(self.line))
        ui.describe(self, name, tip).setFocusProxy(self.line)
        for text, choose in choosers.items():
            row.addWidget(button := ui.button(f"{text}…", tip, partial(self._browse, choose)))
            button.setAccessibleName(f"{name}: {text.lower() or 'choose'}")

    @property
    def path(self) -> Path | None:
        """Return the typed path with "~" expanded, or None if the line is empty."""
        text = self.line.text()
        return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111  (never raises)

    def _browse(self, choose: Callable[[], Path | None]) -> None:
        """Call a function that asks for a path, and put its answer in the line."""
        if path := choose():
            self.line.setText(str(path))


class OptionsForm(QWidget):
    """A form with a field for each option.

    With `fold`, the advanced fields are behind a disclosure button while they have their defaults.
    """

    changed = Signal()  # by the user

    def __init__(
        self, options: Mapping[str, Option], fold: bool = True, percent: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.fields = {
            name: OptionField(option, name in percent) for name, option in options.items()
        }
        self._basic, self._advanced = form_layout(), form_layout()
        self._advanced_part = ui.holder(ui.column(self._advanced))
        self._hidden_fields: set[str] = set()  # the fields that do not apply
        tip = "Show the options that are seldom needed."
        self.disclosure = ui.tool_button("Advanced", tip, "chevron-right", with_text=True)
        self.disclosure.setCheckable(True)
        self.disclosure.setProperty("role", "disclosure")
        self.disclosure.toggled.connect(self._on_disclosure_toggled)
        self.setLayout(ui.column(self._basic, self.disclosure, self._advanced_part, spacing=4))
        for field in self.fields.values():
            option = field.option
            layout = self._advanced if fold and option.advanced else self._basic
            if option.kind is bool:
                layout.addRow(field)
            else:
                add_row(layout, option.label, field, option.help)
            field.changed.connect(self.changed)
        self.disclosure.setVisible(self._advanced.rowCount() > 0)
        self._on_disclosure_toggled(False)

    def values(self) -> dict[str, Value]:
        """Return the value of every option, by name."""
        return {name: field.value() for name, field in self.fields.items()}

    def changed_values(self) -> dict[str, Value]:
        """Return the values that are not their option's default, as a `Method` holds them."""
        values = self.values().items()
        return {name: value for name, value in values if value != self.fields[name].option.default}

    def set_values(self, values: Mapping[str, Value]) -> None:
        """Show these values. Options that are not named go back to their defaults."""
        for name, field in self.fields.items():
            field.set_value(values.get(name, field.option.default))
        self._update_visible_rows()

    def restrict_devices(self, devices: Collection[str], advice: str | None) -> None:
        """Grey out the devices that this computer lacks, with `advice` as their tooltip."""
        self.fields["device"].restrict((AUTO, *devices), advice or "This computer has none.")

    def show_field(self, name: str, shown: bool) -> None:
        """Show or hide the row of one option."""
        if shown:
            self._hidden_fields.discard(name)
        else:
            self._hidden_fields.add(name)
        self._update_visible_rows()

    def _on_disclosure_toggled(self, shown: bool) -> None:
        """Turn the Advanced button's arrow, and show or hide the advanced rows."""
        self.disclosure.setIcon(theme().icon("chevron-down" if shown else "chevron-right"))
        self._update_visible_rows()

    def _update_visible_rows(self) -> None:
        """Show the rows that apply. An advanced row shows if unfolded, changed or in use."""
        changed, any_advanced = self.changed_values(), False
        for name, field in self.fields.items():
            shown = name not in self._hidden_fields
            if self._basic.indexOf(field) >= 0:
                self._basic.setRowVisible(field, shown)
                continue
            # A field stays while it is edited, also as its value passes the default.
            in_use = name in changed or field.isAncestorOf(QApplication.focusWidget() or self)
            shown = shown and (in_use or self.disclosure.isChecked())
            self._advanced.setRowVisible(field, shown)
            any_advanced = any_advanced or shown
        self._advanced_part.setVisible(any_advanced)
