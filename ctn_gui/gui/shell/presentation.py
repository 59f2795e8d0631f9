"""Presentation mode: the whole screen, large type, and only what an audience needs to see."""

import math

from PySide6.QtCore import QObject, Qt, QTimer

from ctn_gui.gui.shell.layout import Layout
from ctn_gui.gui.shell.menus import Menu
from ctn_gui.gui.shell.window import MainWindow
from ctn_gui.gui.widgets import ui

# What the audience reads, by the lines of it that would fill the screen. Forms and menus are the
# presenter's, and keep their size.
_ENLARGED = {
    27: ("LessonPanel",),
    37: ("PictureView", "ChartView", "ScoreTable", "CurvesPanel", "FigureView"),
}
# No text in a figure is smaller than so many lines would be.
_MOST_LINES = 40


class Presentation(QObject):
    """The presentation mode, with its menu action."""

    def __init__(self, window: MainWindow, layout: Layout, menu: Menu) -> None:
        super().__init__(window)
        self._window, self._layout = window, layout
        self._state = Qt.WindowState.WindowNoState
        tip = "Fill the screen, enlarge the type and put the tools away. Esc ends it."
        self.action = menu.add_switch(
            "&Presentation mode", tip, self._set_enabled, keys="F11", icon="presentation"
        )
        window.resized.connect(self._on_resized)
        window.key_held.connect(self._on_key)

    def end(self) -> None:
        """Leave presentation mode, if it is on."""
        if self.action.isChecked():
            self.action.trigger()

    def _on_key(self, key: int, down: bool) -> None:
        """Leave presentation mode when Escape is pressed."""
        if key == Qt.Key.Key_Escape and down:
            self.end()

    def _set_enabled(self, on: bool) -> None:
        """Go full screen with large type and no clutter, or go back to the normal window."""
        window, pages = self._window, self._layout.pages.values()
        for page in pages:
            self._layout.ensure_built(page)  # or its clutter would show when it is built
        for clutter in (window.statusBar(), *(each for page in pages for each in page.clutter)):
            clutter.setVisible(not on)
        if on:
            self._state = window.windowState()
            self._enlarge_fonts()
            self._rearrange()
            window.setWindowState(self._state | Qt.WindowState.WindowFullScreen)
        else:
            ui.set_least_text_size(window, 0)
            window.setStyleSheet("")
            window.setWindowState(self._state)
            self._rearrange()

    def _on_resized(self) -> None:
        """Fit the type and the docks to the window's new size, during a presentation."""
        if self.action.isChecked():
            self._enlarge_fonts()
            QTimer.singleShot(0, self, self._rearrange)

    def _rearrange(self) -> None:
        """Tell the layout whether a presentation is on, so that it shows the right docks."""
        self._layout.set_presenting(self.action.isChecked())

    def _enlarge_fonts(self) -> None:
        """Enlarge the fonts of the widgets that an audience reads, by the window's height."""
        window = self._window
        ui.set_least_text_size(window, math.ceil(window.height() / _MOST_LINES))
        sheet = ""
        for lines, names in _ENLARGED.items():
            size = max(window.fontInfo().pixelSize(), math.ceil(window.height() / lines))
            selectors = ", ".join(f"{name}, {name} *" for name in names)
            sheet += f"{selectors} {{ font-size: {size}px; }}"
        if sheet != window.styleSheet():
            window.setStyleSheet(sheet)
