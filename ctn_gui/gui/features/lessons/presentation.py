"""Presentation mode: the whole screen, large type, and only what an audience needs to see."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent

from ctn_gui.gui.features.compare.page import ComparePage
from ctn_gui.gui.features.lessons.room import Room

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

# What the audience reads, by the lines of it that would fill the screen. Forms and menus are the
# presenter's, and keep their size.
_ENLARGED = {
    40: ("LessonPanel",),
    48: ("PictureView", "ResultGrid", "ChartView", "ScoreTable", "CurvesPanel", "FigureView"),
}
_LEAST_GROWTH = 1.3


class Presentation(QObject):
    def __init__(self, window: "MainWindow", room: Room) -> None:
        super().__init__(window)
        self._window, self._room = window, room
        self._state = Qt.WindowState.WindowNoState
        self.action = window.add_action(
            "&Lessons",
            "&Presentation mode",
            "Fill the screen, enlarge the type and put the tools away. Esc ends it.",
            self._switch,
            "F11",
            "presentation",
            checkable=True,
        )
        window.menu("View").addAction(self.action)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close:  # or the next start would have this layout
            self.action.trigger()
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() == Qt.Key.Key_Escape:
                self.action.trigger()
        elif event.type() == QEvent.Type.Resize:
            self._enlarge()
            self._window.projects.later(self._rearrange)
        return False

    def _switch(self) -> None:
        window, on = self._window, self.action.isChecked()
        page = window.findChild(ComparePage)
        assert page is not None
        for clutter in (window.status, window.canvas.bar, page.actions_bar):
            clutter.setVisible(not on)
        if on:
            self._state = window.windowState()
            self._enlarge()
            self._rearrange()
            window.installEventFilter(self)
            window.setWindowState(self._state | Qt.WindowState.WindowFullScreen)
        else:
            window.removeEventFilter(self)
            window.setStyleSheet("")
            window.setWindowState(self._state)
            self._rearrange()

    def _rearrange(self) -> None:
        self._room.present(self.action.isChecked())

    def _enlarge(self) -> None:
        window = self._window
        usual, sheet = window.fontInfo(), ""
        for lines, names in _ENLARGED.items():
            growth = max(_LEAST_GROWTH, window.height() / lines / usual.pixelSize())
            selectors = ", ".join(f"{name}, {name} *" for name in names)
            sheet += f"{selectors} {{ font-size: {round(growth * usual.pointSizeF())}pt; }}"
        if sheet != window.styleSheet():
            window.setStyleSheet(sheet)
