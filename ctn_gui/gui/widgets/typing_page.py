"""A page on which plain keys belong to the control that has the focus."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget


class TypingPage(QWidget):
    """Otherwise typing G to find GD in a list would be taken for a shortcut of the canvas."""

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            plain = not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
            if plain and event.text():
                event.accept()
                return True
        return super().event(event)
