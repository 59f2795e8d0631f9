"""The row of controls above a view. It shows those that the view declares."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QWidget

from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Segments
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.view import Control


class ControlRow(QWidget):
    """The row of controls that the current inspection view declares."""

    def __init__(
        self, inspector: Inspector, choices: Callable[[], Choices], after: QWidget
    ) -> None:
        """Make an empty row for the view of `choices`, which Tab reaches `after` that widget."""
        super().__init__()
        self._inspector, self._choices, self._after = inspector, choices, after
        self.shown: dict[str, QWidget] = {}  # by the control's name
        self._controls: dict[str, Control] = {}
        # They are kept, so that none is deleted under the pointer or loses the focus.
        self._made: dict[tuple[str, ...], QWidget] = {}
        self._row = ui.row(None, spacing=8)
        self.setLayout(self._row)
        inspector.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _on_control_changed(self, name: str, value: int) -> None:
        """Change the inspector's choices as the control of this name does for a value."""
        if control := self._controls.get(name):
            self._inspector.choose(**control.choose(value))

    def _refresh(self) -> None:
        """Show the current view's controls with their values, and set their Tab order."""
        if not self.isVisible():
            return
        controls = views.controls(self._inspector.snapshot, self._choices())
        self._controls = {control.name: control for control in controls}
        before, self.shown = self.shown, {each.name: self._widget_for(each) for each in controls}
        if [*before.values()] == [*self.shown.values()]:
            return
        for widget in {*before.values()} - {*self.shown.values()}:
            widget.hide()
        stops = [self._after]
        for place, widget in enumerate(self.shown.values()):
            self._row.insertWidget(place, widget)
            widget.show()
            stops += widget.buttons.values() if isinstance(widget, Segments) else [widget]
        for pair in pairwise(stops):
            QWidget.setTabOrder(*pair)

    def _widget_for(self, control: Control) -> QWidget:
        """Return the cached widget of a control, or a new one, set to the control's value."""
        if (key := (control.kind, control.name, control.tip, *control.entries)) not in self._made:
            self._made[key] = _make_widget(control, partial(self._on_control_changed, control.name))
        _set_value(self._made[key], control)
        return self._made[key]


def _make_widget(control: Control, choose: Callable[[int], None]) -> QWidget:
    """Return a new widget for a declared control, which passes the user's value to `choose`."""
    made: QWidget
    match control.kind:
        case "button":
            return ui.button(control.name, control.tip, lambda: choose(0))
        case "tabs":
            entries = enumerate(zip(control.entries, control.tips, strict=True))
            tabs = Segments(control.name, {str(index): entry for index, entry in entries})
            tabs.chosen.connect(lambda key: choose(int(key)))
            return tabs
        case "menu":
            made = menu = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
            menu.addItems(control.entries)
            menu.activated.connect(lambda index: choose(index))
        case "switch":
            made = switch = QCheckBox(control.name)
            switch.clicked.connect(lambda: choose(switch.isChecked()))
        case "number":
            made = number = QSpinBox(prefix=f"{control.name} ")
            number.setKeyboardTracking(False)
            number.valueChanged.connect(lambda value: choose(value))
    ui.describe(made, control.name, control.tip)
    return made


def _set_value(widget: QWidget, control: Control) -> None:
    """Set a widget to its control's value and range, without emitting a change."""
    value, span = control.value, control.span
    match widget:
        case Segments():
            widget.set_value(str(value))
        case QComboBox():
            widget.setCurrentIndex(value)
        case QCheckBox():
            widget.setChecked(bool(value))
        # Setting what it has already would undo what is being typed.
        case QSpinBox() if (widget.minimum(), widget.maximum(), widget.value()) != (
            span[0],
            span[-1],
            value,
        ):
            with QSignalBlocker(widget):
                widget.setRange(span[0], span[-1])
                widget.setValue(value)
