"""Functions that make Qt's controls, each with a name and a tooltip, and lay them out."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from PySide6 import QtWidgets
from PySide6.QtCore import QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QPainter

from ctn_gui.gui.widgets.input_filters import Scrubber, guard_wheel
from ctn_gui.gui.widgets.messages import menu_text, tooltip
from ctn_gui.gui.widgets.theme import theme

# A widget or a layout, perhaps with its stretch, or None for empty room.
Part = (
    QtWidgets.QWidget | QtWidgets.QLayout | tuple[QtWidgets.QWidget | QtWidgets.QLayout, int] | None
)
Margins = int | tuple[int, int, int, int]  # left, top, right and bottom
Control = TypeVar("Control", bound=QtWidgets.QWidget | QAction)
Box = TypeVar("Box", bound=QtWidgets.QBoxLayout)
Slot = Callable[..., object]
_WHEEL_FIELDS = QtWidgets.QComboBox, QtWidgets.QAbstractSpinBox, QtWidgets.QSlider


def describe(control: Control, name: str, tip: str) -> Control:
    """Give a control its accessible name and its tooltip, and return the control.

    Every field passes here, so this also guards it against a stray mouse wheel.
    """
    if isinstance(control, _WHEEL_FIELDS) and control.property("tip") is None:
        guard_wheel(control)
    if isinstance(control, QtWidgets.QWidget):
        control.setAccessibleName(name)
        control.setAccessibleDescription(tip)
    control.setProperty("tip", tip)
    control.setToolTip(tooltip(tip))
    return control


def disable(control: QtWidgets.QWidget | QAction, reason: str | None) -> None:
    """Disable a control and say why in its tooltip, or enable it if there is no reason."""
    if (reason or "") != (control.property("reason") or ""):
        control.setProperty("reason", reason or "")
        control.setEnabled(not reason)
        control.setToolTip(tooltip("\n".join(filter(None, (control.property("tip"), reason)))))


def label(text: str = "", role: str = "", wrap: bool = False) -> QtWidgets.QLabel:
    """Return a label that never reads its text as HTML. `role` may be muted or heading."""
    made = QtWidgets.QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setText(text)
    made.setProperty("role", role)
    return made


def button(
    text: str, tip: str, clicked: Slot, icon: str = "", primary: bool = False
) -> QtWidgets.QPushButton:
    """Return a push button with a tooltip, which calls `clicked` without arguments."""
    made = describe(QtWidgets.QPushButton(autoDefault=False), text, tip)
    made.setProperty("role", "primary" if primary else "")
    relabel(made, text, icon)
    made.clicked.connect(lambda: clicked())
    return made


def relabel(control: QtWidgets.QPushButton, text: str, icon: str = "") -> None:
    """Change a button's text, accessible name and icon, if the text differs."""
    if text != control.text():
        control.setText(text)
        control.setAccessibleName(text)
        if icon:
            control.setIcon(theme().icon(icon, "on_accent" if control.property("role") else "text"))


def button_for(action: QAction, text: str = "") -> QtWidgets.QPushButton:
    """Return a push button that triggers an action, and is enabled when the action is."""
    made = button(text or action.text().replace("&", ""), action.property("tip"), action.trigger)
    made.setIcon(action.icon())
    disable(made, action.property("reason"))
    action.changed.connect(lambda: disable(made, action.property("reason")))
    return made


def tool_button(name: str, tip: str, icon: str, with_text: bool = False) -> QtWidgets.QToolButton:
    """Return a flat button with an icon and a tooltip, and perhaps its name beside it."""
    made = describe(QtWidgets.QToolButton(), name, tip)
    made.setText(menu_text(name))
    if icon:
        made.setIcon(theme().icon(icon))
    if icon and with_text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def menu_button(name: str, tip: str, icon: str, menu: QtWidgets.QMenu) -> QtWidgets.QToolButton:
    """Return a flat button that opens a menu when it is clicked."""
    made = tool_button(name, tip, icon, with_text=True)
    made.setPopupMode(QtWidgets.QToolButton.ToolButtonPopupMode.InstantPopup)
    made.setMenu(menu)
    return made


def action_button(action: QAction, with_text: bool = False) -> QtWidgets.QToolButton:
    """Return a flat button that shows and triggers an action."""
    made = QtWidgets.QToolButton()
    made.setDefaultAction(action)
    made.setAccessibleName(action.iconText())
    made.setIconSize(QSize(18, 18))
    if with_text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def check_box(text: str, tip: str, clicked: Slot | None = None) -> QtWidgets.QCheckBox:
    """Return a check box with a tooltip, which calls `clicked` when the user toggles it."""
    made = describe(QtWidgets.QCheckBox(text), text, tip)
    if clicked:
        made.clicked.connect(clicked)
    return made


def slider(name: str, tip: str, most: int, moved: Slot) -> QtWidgets.QSlider:
    """Return a horizontal slider from 0 to `most`, which passes each new value to `moved`."""
    made = describe(QtWidgets.QSlider(Qt.Orientation.Horizontal), name, tip)
    made.setMaximum(most)
    made.valueChanged.connect(moved)
    return made


def scrubber(name: str, tip: str, moved: Slot) -> QtWidgets.QSlider:
    """Return a horizontal slider that jumps to where it is clicked, as in a video player."""
    made = describe(Scrubber(Qt.Orientation.Horizontal), name, tip)
    made.setPageStep(5)
    made.valueChanged.connect(moved)
    return made


def set_quietly(
    control: QtWidgets.QSlider | QtWidgets.QSpinBox | QtWidgets.QDoubleSpinBox, value: Any
) -> None:
    """Set a control's value without emitting signals.

    An equal value is not set, because that would undo what is being typed.
    """
    if value != control.value():
        with QSignalBlocker(control):
            control.setValue(value)


def scroller(content: QtWidgets.QWidget) -> QtWidgets.QScrollArea:
    """Return a scroll area around a widget."""
    made = QtWidgets.QScrollArea(widgetResizable=True)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setWidget(content)
    return made


def rule() -> QtWidgets.QFrame:
    """Return a thin horizontal line that separates two sections."""
    line = QtWidgets.QFrame()
    line.setProperty("role", "rule")
    return line


def step_heading(number: int, title: str, *extras: Part) -> QtWidgets.QHBoxLayout:
    """Return a row with a numbered badge, a bold title, and `extras` after them."""
    return row(step_badge(number), label(title, "heading"), *(extras or [None]))


def step_badge(number: int) -> QtWidgets.QLabel:
    """Return a small round label that shows a step's number."""
    badge = label(str(number), "badge")
    badge.setMinimumSize(18, 18)
    badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
    badge.setSizePolicy(QtWidgets.QSizePolicy.Policy.Fixed, QtWidgets.QSizePolicy.Policy.Fixed)
    return badge


def row(*parts: Part, margin: Margins = 0, spacing: int = 6) -> QtWidgets.QHBoxLayout:
    """Return a horizontal layout of widgets and layouts. None adds stretching space."""
    return _fill_layout(QtWidgets.QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: Margins = 0, spacing: int = 6) -> QtWidgets.QVBoxLayout:
    """Return a vertical layout of widgets and layouts. None adds stretching space."""
    return _fill_layout(QtWidgets.QVBoxLayout(), parts, margin, spacing)


def holder(layout: QtWidgets.QLayout) -> QtWidgets.QWidget:
    """Return a plain widget that has this layout."""
    widget = QtWidgets.QWidget()
    widget.setLayout(layout)
    return widget


def paint_placeholder(painter: QPainter, area: QRectF, text: str) -> None:
    """Draw muted, centred text that says what will appear in an empty view."""
    painter.setPen(theme().colours.muted)
    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(area.adjusted(16, 0, -16, 0), flags, text)


def paint_if_empty(view: QtWidgets.QAbstractItemView, text: str) -> None:
    """Draw placeholder text on a list or a table that has no rows."""
    if not view.model().rowCount():
        with QPainter(view.viewport()) as painter:
            paint_placeholder(painter, view.viewport().rect().toRectF(), text)


def _fill_layout(layout: Box, parts: Iterable[Part], margin: Margins, spacing: int) -> Box:
    """Add the parts to a box layout, set its margins and spacing, and return it."""
    layout.setContentsMargins(*((margin,) * 4 if isinstance(margin, int) else margin))
    layout.setSpacing(spacing)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QtWidgets.QWidget):
            layout.addWidget(item, stretch)
        else:
            layout.addLayout(item, stretch)
    return layout


def set_least_text_size(window: QtWidgets.QWidget, pixels: int) -> None:
    """Set the size below which no text of a window's figures may shrink. 0 is no limit."""
    window.setProperty("leastTextSize", pixels)


def least_text_size(widget: QtWidgets.QWidget) -> int:
    """Return the size in pixels below which the text that a widget paints may not shrink."""
    return int(widget.window().property("leastTextSize") or 0)
