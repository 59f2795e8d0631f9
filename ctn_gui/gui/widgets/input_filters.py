"""Keeping the mouse wheel and plain keys from acting where the user does not mean them to."""

from PySide6 import QtWidgets
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent


def guard_wheel(field: QtWidgets.QWidget) -> None:
    """Keep the mouse wheel from changing a field by accident."""
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # the wheel does not give it the focus
    field.installEventFilter(_WheelGuard(field))


def keep_plain_keys(part: QtWidgets.QWidget) -> None:
    """Keep plain keys that are typed in a widget from triggering the window's shortcuts.

    Otherwise typing G to find GD in a list would be taken for a shortcut of the picture.
    """
    part.installEventFilter(_PlainKeys(part))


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
