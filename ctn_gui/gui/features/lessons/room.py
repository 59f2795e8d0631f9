"""The window's layout, which a lesson or a presentation borrows and then gives back."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QObject, Qt
from PySide6.QtWidgets import QDockWidget, QWidget

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

_LESSON = "Lesson"
_PRESENTED = ("Curves", "Weights")
# The lesson's panel is this many letters wide, if that is no more than this share of the window.
_LETTERS, _MOST_WIDTH = 58, 0.36


@dataclass(frozen=True)
class _Layout:
    docks: QByteArray
    lower_panels: bool


class Room(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self._own: _Layout | None = None
        self._panels: Collection[str] | None = None  # beside the lesson; None without a lesson
        self._presenting = False
        self._sized: object = None

    @property
    def page(self) -> str:
        return self._window.toolbar.pages.value

    def add_lesson_dock(self, panel: QWidget) -> None:
        dock = self._window.add_dock(_LESSON, panel, "left")
        dock.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        dock.setTitleBarWidget(QWidget())
        dock.hide()
        dock.toggleViewAction().setVisible(False)
        dock.toggleViewAction().toggled.connect(self._keep_lesson_shown)

    def lend_to_lesson(self, page: str, panels: Collection[str] | None) -> None:
        """Show a page with the lesson and these panels, or with None, take the lesson away."""
        self._panels = panels
        self._arrange(page)

    def present(self, presenting: bool) -> None:
        self._presenting = presenting
        self._arrange(self.page)

    def _arrange(self, page: str) -> None:
        window, lesson = self._window, self._panels is not None
        dragged = window.docks[_LESSON].width()
        # Other pages go by the layout that this one had when they were opened.
        window.show_page("Restore")
        if self._own is None:
            lower_panels = bool(window.shelf.docks())
            window.shelf.unfold()
            self._own = _Layout(window.saveState(), lower_panels)
        if not lesson:
            self._sized = None
            window.restoreState(self._own.docks)
        if lesson or self._presenting:
            shown = _PRESENTED if self._panels is None else (_LESSON, *self._panels)
            for title, dock in window.docks.items():
                dock.setVisible(title in shown)
            window.toolbar.setVisible(not self._presenting)
        else:
            if not self._own.lower_panels:
                window.shelf.fold()
            self._own = None
        if lesson:
            self._share_room(dragged)
        window.show_page(page)

    def _share_room(self, dragged: int) -> None:
        window, dock = self._window, self._window.docks[_LESSON]
        if lower := window.shelf.docks():
            window.resizeDocks(lower[:1], [round(0.42 * window.height())], Qt.Orientation.Vertical)
            window.resizeDocks(lower, [window.width()] * len(lower), Qt.Orientation.Horizontal)
        panel = dock.widget()
        assert panel is not None
        wanted = _LETTERS * panel.fontMetrics().horizontalAdvance("x")
        width = min(wanted, round(_MOST_WIDTH * window.width()))
        # A width that the reader has dragged it to stays.
        kept, self._sized = width == self._sized, width
        window.resizeDocks([dock], [dragged if kept else width], Qt.Orientation.Horizontal)
        _settle(window)

    def _keep_lesson_shown(self, shown: bool) -> None:
        """View ▸ Reset layout would leave the lesson running with no panel."""
        if not shown and self._panels is not None:
            self._window.projects.later(self._restore_lesson)

    def _restore_lesson(self) -> None:
        if self._panels is not None and self._window.docks[_LESSON].isHidden():
            self._sized = None
            self._arrange(self.page)


def _settle(widget: QWidget) -> None:
    """Lay it out now, as the next change may come before the event loop does."""
    if layout := widget.layout():
        layout.activate()
