"""Small widgets that the panels share. Each gets an accessible name and a tooltip."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ctn_gui.gui.widgets.messages import menu_text, tooltip
from ctn_gui.gui.widgets.theme import theme

# A widget, a layout, or None for a stretch.
Part = QWidget | QLayout | None


def describe(control: QWidget | QAction, name: str, tip: str) -> None:
    if isinstance(control, QWidget):
        control.setAccessibleName(name)
        control.setAccessibleDescription(tip)
    control.setProperty("tip", tip)
    control.setToolTip(tooltip(tip))


def disable(control: QWidget | QAction, reason: str | None) -> None:
    """Disable a control and say why in its tooltip, or enable it if there is no reason."""
    if (reason or "") != (control.property("reason") or ""):
        control.setProperty("reason", reason or "")
        control.setEnabled(not reason)
        control.setToolTip(tooltip("\n".join(filter(None, (control.property("tip"), reason)))))


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label that never reads its text as HTML. `role` may be muted or heading."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    return made


def button(
    text: str, tip: str, clicked: Callable[[], object], icon: str = "", primary: bool = False
) -> QPushButton:
    made = QPushButton(text)
    made.setAutoDefault(False)
    describe(made, text, tip)
    if primary:
        made.setProperty("role", "primary")
    if icon:
        made.setIcon(theme().icon(icon, "on_accent" if primary else "text"))
    made.clicked.connect(lambda: clicked())
    return made


def action_button(action: QAction, with_text: bool = False) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(action)
    made.setAccessibleName(action.iconText())
    made.setIconSize(QSize(18, 18))
    if with_text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def rule() -> QFrame:
    line = QFrame()
    line.setProperty("role", "rule")
    return line


def step_heading(number: int, title: str, *extras: Part) -> QHBoxLayout:
    return row(step_badge(number), label(title, "heading"), None, *extras)


def step_badge(number: int) -> QLabel:
    badge = label(str(number), "badge")
    badge.setMinimumSize(18, 18)
    badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
    badge.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    return badge


def row(*parts: Part, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    _fill(layout := QHBoxLayout(), parts, margin, spacing)
    return layout


def column(*parts: Part, margin: int = 0, spacing: int = 6) -> QVBoxLayout:
    _fill(layout := QVBoxLayout(), parts, margin, spacing)
    return layout


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def paint_placeholder(painter: QPainter, area: QRectF, text: str) -> None:
    """What will appear in a view that is still empty."""
    painter.setPen(theme().colours.muted)
    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(area.adjusted(16, 0, -16, 0), flags, text)


def _fill(layout: QBoxLayout, parts: tuple[Part, ...], margin: int, spacing: int) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)


class LiveLabel(QWidget):
    """One line of plain text that is cut to fit. Changing it costs no new layout."""

    def __init__(self, alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft) -> None:
        super().__init__()
        self.text = ""
        self._alignment = alignment | Qt.AlignmentFlag.AlignVCenter
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def set_text(self, text: str) -> None:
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


class Segments(QFrame):
    """A row of buttons of which one is down."""

    chosen = Signal(str)  # by the user

    def __init__(self, name: str) -> None:
        super().__init__()
        self.buttons: dict[str, QToolButton] = {}
        self._group = QButtonGroup(self)
        self._row = row(margin=1, spacing=0)
        self.setLayout(self._row)
        self.setProperty("role", "segments")
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    def add(self, key: str, text: str, tip: str, icon: str = "") -> None:
        self.buttons[key] = made = QToolButton()
        made.setText(menu_text(text))
        describe(made, text, tip)
        if icon:
            made.setIcon(theme().icon(icon))
            made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        made.setCheckable(True)
        made.setChecked(len(self.buttons) == 1)
        made.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        made.clicked.connect(lambda: self.chosen.emit(key))
        self._group.addButton(made)
        self._row.addWidget(made)

    @property
    def value(self) -> str:
        return next(key for key, each in self.buttons.items() if each.isChecked())

    def set_value(self, key: str) -> None:
        self.buttons[key].setChecked(True)


class Notice(QFrame):
    """A sentence that stays until it is dismissed, and never interrupts."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self.label = label(wrap=True)
        close = QToolButton()
        close.setIcon(theme().icon("close"))
        describe(close, "Dismiss", "Dismiss this notice.")
        close.clicked.connect(self.hide)
        layout = row()
        layout.setContentsMargins(8, 2, 2, 2)
        layout.addWidget(self.label, 1)
        layout.addWidget(close)
        self.setLayout(layout)
        self.hide()

    def say(self, text: str) -> None:
        self.label.setText(text)
        self.setVisible(bool(text))


class ProgressBar(QProgressBar):
    def __init__(self, name: str = "Progress") -> None:
        super().__init__(maximum=500, textVisible=False)
        self.setAccessibleName(name)

    def show_share(self, done: float) -> None:
        self.setValue(round(self.maximum() * min(1, done)))
