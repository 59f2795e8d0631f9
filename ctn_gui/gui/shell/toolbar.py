"""The toolbar: groups of commands on the left, and the pages on the right."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolBar, QToolButton, QWidget

from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Segments


class Toolbar(QToolBar):
    """The main toolbar, with groups of commands and the buttons that switch pages."""

    def __init__(self) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self.toggleViewAction().setVisible(False)
        self.setIconSize(QSize(20, 20))
        self.pages = Segments("Page", {})
        self._worded: list[QToolButton] = []
        end = ui.holder(ui.row(None, self.pages))
        end.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._end = self.addWidget(end)

    def add_group(self, *parts: QAction | QWidget, worded: bool = False) -> None:
        """Add actions and widgets after a separator. If `worded`, the buttons show their text."""
        if len(self.actions()) > 1:
            self.insertSeparator(self._end)
        for part in parts:
            if isinstance(part, QAction):
                part = ui.action_button(part)
                part.setIconSize(self.iconSize())
                if worded:
                    self._worded.append(part)
            self.insertWidget(self._end, part)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Hide the buttons' text if the toolbar is too narrow, so that no button is lost."""
        super().resizeEvent(event)
        for button in self._worded:
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        parts = map(self.widgetForAction, self.actions())
        # The style sheet gives a padding of 6 at each end, and a spacing of 2.
        needed = 12 + sum(each.sizeHint().width() + 2 for each in parts)
        for button in self._worded if needed > self.width() else ():
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
