"""Presentation mode: the whole screen, large type, and only what an audience needs to see."""

from PySide6.QtCore import QObject, Qt, QTimer

from ctn_gui.gui.shell.layout import Layout
from ctn_gui.gui.shell.menus import Menu
from ctn_gui.gui.shell.window import MainWindow

# What the audience reads, by the lines of it that would fill the screen. Forms and menus are the
# presenter's, and keep their size.
_ENLARGED = {
    40: ("LessonPanel",),
    48: ("PictureView", "ChartView", "ScoreTable", "CurvesPanel", "FigureView"),
}
_LEAST_GROWTH = 1.3


class Presentation(QObject):
    def __init__(self, window: MainWindow, layout: Layout, menu: Menu) -> None:
        super().__init__(window)
        self._window, self._layout = window, layout
        self._state = Qt.WindowState.WindowNoState
        tip = "Fill the screen, enlarge the type and put the tools away. Esc ends it."
        self.action = menu.add_switch(
            "&Presentation mode", tip, self._switch, keys="F11", icon="presentation"
        )
        window.resized.connect(self._follow_size)
        window.key_held.connect(self._take_key)

    def end(self) -> None:
        if self.action.isChecked():
            self.action.trigger()

    def _take_key(self, key: int, down: bool) -> None:
        if key == Qt.Key.Key_Escape and down:
            self.end()

    def _switch(self, on: bool) -> None:
        window, pages = self._window, self._layout.pages.values()
        for clutter in (window.statusBar(), *(each for page in pages for each in page.clutter)):
            clutter.setVisible(not on)
        if on:
            self._state = window.windowState()
            self._enlarge()
            self._rearrange()
            window.setWindowState(self._state | Qt.WindowState.WindowFullScreen)
        else:
            window.setStyleSheet("")
            window.setWindowState(self._state)
            self._rearrange()

    def _follow_size(self) -> None:
        if self.action.isChecked():
            self._enlarge()
            QTimer.singleShot(0, self, self._rearrange)

    def _rearrange(self) -> None:
        self._layout.present(self.action.isChecked())

    def _enlarge(self) -> None:
        window = self._window
        usual, sheet = window.fontInfo(), ""
        for lines, names in _ENLARGED.items():
            growth = max(_LEAST_GROWTH, window.height() / lines / usual.pixelSize())
            selectors = ", ".join(f"{name}, {name} *" for name in names)
            sheet += f"{selectors} {{ font-size: {round(growth * usual.pointSizeF())}pt; }}"
        if sheet != window.styleSheet():
            window.setStyleSheet(sheet)
