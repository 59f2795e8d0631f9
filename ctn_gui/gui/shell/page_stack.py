"""The window's pages, none of which can make it larger than the user has it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QStackedWidget


class PageStack(QStackedWidget):
    def in_frame(self) -> QScrollArea:
        """A page that the font makes too large scrolls in this, where it would push the window."""
        frame = QScrollArea(widgetResizable=True)
        frame.setFrameShape(QScrollArea.Shape.NoFrame)
        frame.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        frame.setWidget(self)
        return frame

    def heightForWidth(self, width: int) -> int:
        """The frame takes this for the least height. Qt's is the most that any page would like."""
        return self.minimumSizeHint().height()
