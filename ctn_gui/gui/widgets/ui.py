"""Functions that make Qt's controls, each with a name and a tooltip, and lay them out."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from PySide6 import QtWidgets
from PySide6.QtCore import QEvent, QObject, QRectF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QPainter, QPaintEvent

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


def guard_wheel(field: QtWidgets.QWidget) -> None:
    """Keep the mouse wheel from changing a field by accident."""
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # the wheel does not give it the focus
    field.installEventFilter(_WheelGuard(field))


def keep_plain_keys(part: QtWidgets.QWidget) -> None:
    """Keep plain keys that are typed in a widget from triggering the window's shortcuts.

    Otherwise typing G to find GD in a list would be taken for a shortcut of the picture.
    """
    part.installEventFilter(_PlainKeys(part))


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


class Scrubber(QtWidgets.QSlider):
    """A slider on which a click goes straight to that place, as in a video player."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Move the slider to the clicked place."""
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Move the slider to the pointer while the left button is held."""
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.setValue(round(self.maximum() * event.position().x() / self.width()))


class _WheelGuard(QObject):
    """An event filter that passes the wheel on to a field's panel, unless the field is meant."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Keep a wheel event from the field, unless the user means to turn that field."""
        if event.type() != QEvent.Type.Wheel or not isinstance(watched, QtWidgets.QWidget):
            return False
        # A field keeps the focus long after it was used, so in a panel that scrolls it is no sign.
        meant = watched.hasFocus() or isinstance(watched, Scrubber)
        if meant and not isinstance(watched, QtWidgets.QComboBox) and not _can_scroll(watched):
            return False
        event.ignore()
        return True


def _can_scroll(widget: QtWidgets.QWidget) -> bool:
    """Return whether a scroll area around this widget has more content than room."""
    parent = None if widget.isWindow() else widget.parentWidget()
    if isinstance(parent, QtWidgets.QScrollArea) and parent.verticalScrollBar().maximum():
        return True
    return parent is not None and _can_scroll(parent)


class _PlainKeys(QObject):
    """An event filter that lets a widget keep plain keys which are also shortcuts."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Claim a typed character for the widget, so that it triggers no shortcut."""
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride):
            return False
        plain = bool(event.text()) and not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
        event.setAccepted(plain)
        return plain


class Chooser(QtWidgets.QComboBox):
    """A drop-down list of texts, each standing for a value.

    A `narrow` list shrinks to fit its layout.
    """

    chosen = Signal(object)  # by the user

    def __init__(self, name: str, tip: str, narrow: bool = False) -> None:
        super().__init__(maxVisibleItems=24)
        self._entries: list[tuple[object, str]] = []
        policies = self.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policies.AdjustToMinimumContentsLengthWithIcon if narrow else policies.AdjustToContents
        )
        self.setMinimumContentsLength(6 if narrow else 0)
        describe(self, name, tip)
        self.activated.connect(lambda row: self.chosen.emit(self.itemData(row)))

    def set_entries(
        self, entries: Mapping[object, str] | Iterable[str], current: object = 0
    ) -> None:
        """List these values with their texts, and select the value `current`.

        Plain texts stand for their own indices, from 0.
        """
        listed = list(entries.items() if isinstance(entries, Mapping) else enumerate(entries))
        if listed != self._entries:
            self._entries = listed
            self.clear()
            for value, text in listed:
                self.addItem(text, value)
        self.set_value(current)

    def set_value(self, value: object) -> None:
        """Select the entry that stands for this value, without emitting `chosen`."""
        self.setCurrentIndex(self.findData(value))

    def initStyleOption(self, option: QtWidgets.QStyleOptionComboBox) -> None:
        """Shorten a long current entry with an ellipsis, where Qt would cut a letter in two."""
        super().initStyleOption(option)
        box, field = QtWidgets.QStyle.ComplexControl, QtWidgets.QStyle.SubControl
        room = self.style().subControlRect(
            box.CC_ComboBox, option, field.SC_ComboBoxEditField, self
        )
        option.currentText = self.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideRight, room.width()
        )


class LiveLabel(QtWidgets.QWidget):
    """A line of muted text that is shortened to fit. Changing it costs no new layout."""

    def __init__(self, alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft) -> None:
        super().__init__()
        self.text = ""
        self._alignment = alignment | Qt.AlignmentFlag.AlignVCenter
        self.setSizePolicy(
            QtWidgets.QSizePolicy.Policy.Expanding, QtWidgets.QSizePolicy.Policy.Fixed
        )

    def set_text(self, text: str) -> None:
        """Show this text, and make it the accessible name."""
        if text != self.text:
            self.text = text
            self.setAccessibleName(text)
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(40, self.fontMetrics().height() + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text, Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.setPen(theme().colours.muted)
            painter.drawText(self.rect(), self._alignment, text)


class Segments(QtWidgets.QFrame):
    """A row of buttons of which one is down. Each has a text, a tooltip and perhaps an icon."""

    chosen = Signal(str)  # by the user

    def __init__(self, name: str, entries: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__()
        self.buttons: dict[str, QtWidgets.QToolButton] = {}
        self._group = QtWidgets.QButtonGroup(self)
        self._row = row(margin=1, spacing=0)
        self.setLayout(self._row)
        self.setProperty("role", "segments")
        self.setAccessibleName(name)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Maximum, QtWidgets.QSizePolicy.Policy.Fixed)
        for key, entry in entries.items():
            self.add(key, *entry)

    def add(self, key: str, text: str, tip: str, icon: str = "") -> None:
        """Add a button that stands for `key`. The first button starts as the one that is down."""
        self.buttons[key] = made = tool_button(text, tip, icon, with_text=True)
        made.setCheckable(True)
        made.setChecked(len(self.buttons) == 1)
        made.setSizePolicy(
            QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Fixed
        )
        made.clicked.connect(lambda: self.chosen.emit(key))
        self._group.addButton(made)
        self._row.addWidget(made)

    @property
    def value(self) -> str:
        """Return the key of the button that is down."""
        return next(key for key, each in self.buttons.items() if each.isChecked())

    def set_value(self, key: str) -> None:
        """Put the button of this key down, without emitting `chosen`."""
        self.buttons[key].setChecked(True)


class Notice(QtWidgets.QFrame):
    """A bar with a sentence, which stays until it is dismissed and never interrupts."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self.label = label(wrap=True)
        close = tool_button("Dismiss", "Dismiss this notice.", "close")
        close.clicked.connect(self.hide)
        self.setLayout(row((self.label, 1), close, margin=(8, 2, 2, 2)))
        self.hide()

    def show_text(self, text: str) -> None:
        """Show this sentence in the bar, or hide the bar if the text is empty."""
        self.label.setText(text)
        self.setVisible(bool(text))


class ProgressBar(QtWidgets.QProgressBar):
    """A thin progress bar without text."""

    def __init__(self, name: str = "Progress") -> None:
        super().__init__(maximum=500, textVisible=False)
        self.setAccessibleName(name)

    def set_fraction(self, done: float) -> None:
        """Fill the bar to a fraction from 0 to 1."""
        if (value := round(self.maximum() * min(1, done))) != self.value():
            self.setUpdatesEnabled(False)  # or it would repaint at once, apart from all else
            self.setValue(value)
            self.setUpdatesEnabled(True)
