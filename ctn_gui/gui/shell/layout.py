"""Pages and docks. Other pages, lessons and presentations give the user's own layout back.

Docks are only hidden, shown and resized for that. `QMainWindow.restoreState` rebuilds the whole
layout, and has crashed in a window that was in use, so it is called only before the window shows.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from PySide6.QtCore import QByteArray, QObject, QSettings, QSize, Qt, Signal
from PySide6.QtWidgets import QDockWidget, QMainWindow, QSizePolicy, QStackedWidget, QWidget

from ctn_gui.gui.shell.page import Page, Side
from ctn_gui.gui.shell.toolbar import Toolbar
from ctn_gui.gui.widgets import ui

_AREAS = {
    "left": Qt.DockWidgetArea.LeftDockWidgetArea,
    "right": Qt.DockWidgetArea.RightDockWidgetArea,
    "bottom": Qt.DockWidgetArea.BottomDockWidgetArea,
}
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_FIRST_SIZE = QSize(1440, 880)
_LEAST_WIDTH = 1280  # that the panels are laid out for
# A guide is this many letters wide, if that is no more than this share of the window.
_GUIDE_LETTERS, _GUIDE_SHARE = 58, 0.36


class _PageStack(QStackedWidget):
    """The stack of pages, which asks its scroll area for no more than its least height."""

    def heightForWidth(self, width: int) -> int:
        """Return the least height. Qt's default is the largest that any page would like."""
        return self.minimumSizeHint().height()


@dataclass(frozen=True)
class _UserLayout:
    """The user's layout of the home page, kept while another layout is in its place."""

    opened: Collection[QDockWidget]
    sizes: Mapping[QDockWidget, QSize]  # of the docks that were in front
    folded: bool
    state: QByteArray  # for the next start, if the window is closed meanwhile


class Layout(QObject):
    """The manager of which page and which docks the main window shows, and of their sizes."""

    changed = Signal()  # the page, or whether the lower panels are folded

    def __init__(self, window: QMainWindow, toolbar: Toolbar) -> None:
        super().__init__(window)
        self.pages: dict[str, Page] = {}  # the first is the home page
        self.docks: dict[str, QDockWidget] = {}
        self._window, self._toolbar = window, toolbar
        self._sides: dict[QDockWidget, Side] = {}
        self._offered: dict[QDockWidget, bool] = {}  # of those that are there only when they apply
        self._partners: dict[QDockWidget, QDockWidget] = {}
        self._to_raise: QDockWidget | None = None
        self._stack = _PageStack()
        self._user_layout: _UserLayout | None = None
        self._folded: list[QDockWidget] = []
        self._emptied: dict[str, bool] = {}  # what `set_empty` has yet to act on, by title
        self._closed_as_empty: set[str] = set()
        self._in_front: list[QDockWidget] = []
        self._widths: dict[QDockWidget, int] = {}  # of the folded docks
        self._lower_height = self._guide_width = 0
        self._presenting = self._guide_alone = False
        self._beside: Collection[str] | None = None  # the docks beside the guide, if that is shown
        self._guide = QDockWidget("Lesson", window)
        self._guide.setObjectName("Lesson")
        self._guide.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self._guide.setTitleBarWidget(QWidget())
        self._guide.toggleViewAction().setVisible(False)
        self._guide.hide()
        window.addDockWidget(_AREAS["left"], self._guide)
        # A page that the font makes too large scrolls, where it would push the window.
        self._centre = ui.scroller(self._stack)
        window.setCentralWidget(self._centre)
        window.setCorner(Qt.Corner.BottomLeftCorner, _AREAS["left"])
        window.setCorner(Qt.Corner.BottomRightCorner, _AREAS["right"])
        toolbar.pages.chosen.connect(self.show_page)

    @property
    def page(self) -> Page:
        """Return the page that is shown."""
        return self.pages[self._toolbar.pages.value]

    @property
    def at_home(self) -> bool:
        """Return whether the home page, which is the first page added, is shown."""
        return self.page is next(iter(self.pages.values()))

    @property
    def folded(self) -> bool:
        """Return whether the lower panels are hidden to give the page their room."""
        return bool(self._folded)

    def add_page(self, page: Page) -> None:
        """Add a page to the window, with its button in the toolbar."""
        self.pages[page.title] = page
        self._stack.addWidget(page)
        self._toolbar.pages.add(page.title, page.title, page.tip, page.icon)

    def ensure_built(self, page: Page) -> None:
        """Have a page make its widgets, unless it has them already."""
        if not page.built:
            # Added again as a whole, the page comes just before its widgets in the tab order.
            self._stack.removeWidget(page)
            page.setParent(None)
            page.build()
            self._stack.addWidget(page)
            page.built = True

    def add_dock(
        self, title: str, widget: QWidget, side: Side, on_offer_with: str = ""
    ) -> QDockWidget:
        """Add a widget as a dock on one side of the window, and return the dock.

        With `on_offer_with`, it is a tab beside that dock, and shows only while `set_offered` says
        so.
        """
        self.docks[title] = dock = QDockWidget(title, self._window)
        dock.setObjectName(title)
        self._sides[dock] = side
        dock.setWidget(widget)
        if not on_offer_with:
            self._window.addDockWidget(_AREAS[side], dock)
        else:
            self._partners[dock] = self.docks[on_offer_with]
            dock.setFeatures(dock.features() & ~dock.DockWidgetFeature.DockWidgetClosable)
            dock.toggleViewAction().setVisible(False)
            dock.hide()
            self._offered[dock] = False
        return dock

    def set_offered(self, title: str, offered: bool) -> None:
        """Show or remove an optional dock, which is there only while it applies."""
        if self._offered[dock := self.docks[title]] != offered:
            self._offered[dock], self._to_raise = offered, dock if offered else None
            self._arrange()

    def set_empty(self, title: str, empty: bool) -> None:
        """Close a dock that has become empty, or open it again if it was closed for that.

        This waits until the user's own layout is shown.
        """
        self._emptied[title] = empty
        if self._user_layout is None:
            self._close_empty_docks()

    def show_page(self, title: str = "") -> None:
        """Show the page with this title or, without a title, the home page."""
        title = title or next(iter(self.pages))
        self._toolbar.pages.set_value(title)
        if self.page is not self._stack.currentWidget():
            self._arrange()

    def set_guide(self, panel: QWidget) -> None:
        """Set the widget of the guide, which is the dock that a lesson is read in."""
        self._guide.setWidget(panel)

    def show_guide(self, page: str, beside: Collection[str] | None) -> None:
        """Show a page with the lesson's guide and only the docks `beside`.

        With None, the guide is hidden and the user's own docks come back.
        """
        self._beside = beside
        self._toolbar.pages.set_value(page)
        self._arrange()

    def set_guide_alone(self, alone: bool) -> None:
        """Choose whether the guide or the page fills the screen, in a presented lesson."""
        if alone != self._guide_alone:
            self._guide_alone = alone
            if self._presenting:
                self._arrange()

    def set_presenting(self, presenting: bool) -> None:
        """Hide the toolbar and the side docks for a presentation, or bring them back."""
        self._presenting = presenting
        self._arrange()

    def set_folded(self, folded: bool) -> None:
        """Hide the lower panels to give the page their room, or bring them back."""
        if folded and (docks := self._lower_docks()):
            self._in_front = [dock for dock in docks if not dock.visibleRegion().isEmpty()]
            self._lower_height = max(dock.height() for dock in self._in_front or docks)
            self._folded += docks
            if self._in_front:  # none is, if they were unfolded only for a moment
                self._widths = {dock: dock.width() for dock in self._in_front}
            for dock in docks:
                dock.hide()
        elif not folded and (docks := self._folded):
            self._folded = []
            for dock in docks:
                dock.show()
            for dock in self._in_front:
                dock.raise_()
            self._set_heights({docks[0]: self._lower_height})
            if widths := {dock: self._widths[dock] for dock in docks if dock in self._widths}:
                self._window.resizeDocks(list(widths), list(widths.values()), _ACROSS)
        self.changed.emit()

    def reset(self) -> None:
        """Put the docks back as at the first start. A lesson resets only its own layout."""
        self._guide_width = 0
        if self._beside is not None:
            self._arrange()
            return
        self.set_folded(False)
        self._user_layout = None
        for dock, side in self._sides.items():
            dock.setFloating(False)
            self._window.removeDockWidget(dock)
            if dock in self._offered:
                self._to_raise = dock
            else:
                self._window.addDockWidget(_AREAS[side], dock)
                dock.show()
        self._toolbar.pages.set_value(next(iter(self.pages)))
        self._arrange()
        if self._user_layout is None:
            self._set_default_sizes()

    def restore_saved(self) -> None:
        """Restore the last layout. Call this after adding the docks, before showing the window."""
        window, room = self._window, self._window.screen().availableSize()
        window.resize(_FIRST_SIZE.boundedTo(room))
        if room.width() < _FIRST_SIZE.width() or room.height() < _FIRST_SIZE.height() + 40:
            window.setWindowState(Qt.WindowState.WindowMaximized)  # the frame needs room too
        self._size_for_page()
        self._set_default_sizes()
        geometry, layout = QSettings().value("geometry"), QSettings().value("layout")
        if isinstance(geometry, QByteArray) and isinstance(layout, QByteArray):
            window.restoreGeometry(geometry)
            window.restoreState(layout)
        for dock in self._offered:
            self._attach_or_remove(dock)
        for title in self.docks.keys() & str(QSettings().value("closed_as_empty", "")).split(","):
            self.docks[title].show()

    def save(self) -> None:
        """Store the window's geometry and the user's layout in the settings, for the next start."""
        self.set_folded(False)
        QSettings().setValue("closed_as_empty", ",".join(self._closed_as_empty))
        QSettings().setValue("geometry", self._window.saveGeometry())
        QSettings().setValue(
            "layout", self._user_layout.state if self._user_layout else self._window.saveState()
        )

    def _arrange(self) -> None:
        """Show the current page, and the docks that go with it at the user's sizes."""
        page, dragged, focus = self.page, self._guide.width(), self._window.focusWidget()
        self.ensure_built(page)
        folded = self.folded
        self.set_folded(False)
        self._user_layout = own = self._user_layout or self._capture_user_layout(folded)
        wanted = self._beside
        if wanted is None and self._presenting:
            wanted = [title for title, dock in self.docks.items() if self._sides[dock] == "bottom"]
        takes_turns = self._presenting and self._beside is not None
        has_page = not (takes_turns and self._guide_alone)
        for title, dock in self.docks.items():
            shown = dock in own.opened if wanted is None else title in wanted
            if dock in self._offered:
                self._attach_or_remove(dock)
                shown = self._offered[dock] and (shown or wanted is None)
            dock.setVisible(shown and has_page and self._sides[dock] in page.sides)
        self._guide.setVisible(self._beside is not None and not (takes_turns and has_page))
        self._centre.setVisible(has_page)
        self._toolbar.setVisible(not self._presenting)
        self._stack.setCurrentWidget(page)
        self._size_for_page()
        self._restore_sizes(own.sizes)
        if self._beside is not None:
            self._make_room_for_guide(dragged)
        if self._beside is None or takes_turns:
            self._guide_width = 0
        if wanted is None and self.at_home:
            self._user_layout, front, self._to_raise = None, self._to_raise, None
            if front and self._offered[front]:
                front.raise_()
                self._lay_out_now()
            self.set_folded(own.folded)
            self._close_empty_docks()
        if focus and focus.isVisible():  # a dock that is hidden for a moment passes its focus on
            focus.setFocus()
        elif focus:  # Qt would pass it to any other control, such as another page's button
            (page if has_page else self._guide.widget() or page).setFocus()
        self.changed.emit()

    def _close_empty_docks(self) -> None:
        """Carry out the calls of `set_empty`. A dock that the user has closed stays closed."""
        while self._emptied:
            title, empty = self._emptied.popitem()
            if empty and not self.docks[title].isHidden():
                self._closed_as_empty.add(title)
                self.docks[title].hide()
            elif not empty and title in self._closed_as_empty:
                self._closed_as_empty.remove(title)
                self.docks[title].show()

    def _capture_user_layout(self, folded: bool) -> _UserLayout:
        """Return a record of the open docks and their sizes, to restore them later."""
        self._lay_out_now()
        opened = [dock for dock in self._sides if not dock.isHidden()]
        # Qt moves a dock that is behind another tab out of the window.
        docked = (dock for dock in opened if not dock.isFloating())
        sizes = {dock: dock.size() for dock in docked if dock.geometry().right() >= 0}
        return _UserLayout(opened, sizes, folded, self._window.saveState())

    def _restore_sizes(self, sizes: Mapping[QDockWidget, QSize]) -> None:
        """Bring these docks to the front at these sizes, unless they are hidden."""
        docks = [dock for dock in sizes if not (dock.isHidden() or dock.isFloating())]
        for dock in docks:
            dock.raise_()
        self._lay_out_now()
        self._window.resizeDocks(docks, [sizes[dock].width() for dock in docks], _ACROSS)
        self._set_heights({dock: sizes[dock].height() for dock in docks})

    def _set_heights(self, heights: Mapping[QDockWidget, int]) -> None:
        """Resize docks. Qt takes a tab bar's height out of what is asked for, so ask again."""
        asked = dict(heights)
        for _ in range(2):
            self._window.resizeDocks(list(asked), list(asked.values()), _DOWN)
            self._lay_out_now()
            for dock in filter(self._window.tabifiedDockWidgets, heights):
                asked[dock] += max(0, heights[dock] - dock.height())

    def _attach_or_remove(self, dock: QDockWidget) -> None:
        """Put an optional dock in a tab beside its partner if offered, or else remove it.

        Even a hidden tab would upset the widths of its row, so it must leave the layout.
        """
        window, partner = self._window, self._partners[dock]
        if not self._offered[dock]:
            window.removeDockWidget(dock)
        elif window.dockWidgetArea(dock) == Qt.DockWidgetArea.NoDockWidgetArea:
            window.addDockWidget(_AREAS[self._sides[dock]], dock)
            if not partner.isFloating():
                window.tabifyDockWidget(partner, dock)

    def _size_for_page(self) -> None:
        """Make the stack of pages ignore the sizes of the hidden pages."""
        policies = QSizePolicy.Policy
        for page in self.pages.values():
            policy = policies.Expanding if page is self.page else policies.Ignored
            page.setSizePolicy(policy, policy)

    def _lower_docks(self) -> list[QDockWidget]:
        """Return the docks that are open and attached at the bottom of the window."""
        docked = (dock for dock in self._sides if not (dock.isFloating() or dock.isHidden()))
        return [dock for dock in docked if self._window.dockWidgetArea(dock) == _AREAS["bottom"]]

    def _set_default_sizes(self) -> None:
        """Give the docks their default sizes, which follow the window's size and the font."""
        window = self._window
        left, right, lower = ([d for d, at in self._sides.items() if at == side] for side in _AREAS)
        width = max(window.width(), _LEAST_WIDTH)
        # The picture keeps half, whatever the font.
        letter = min(window.fontMetrics().horizontalAdvance("x"), width // 150)
        middle = width - 73 * letter - 15  # less the three separators
        widths = [31 * letter, 42 * letter, round(0.55 * middle), round(0.45 * middle)]
        window.resizeDocks([left[0], right[0], *lower[:2]], widths, _ACROSS)
        window.resizeDocks(left, [window.height() // len(left)] * len(left), _DOWN)
        window.resizeDocks(lower[:1], [round(0.36 * window.height())], _DOWN)

    def _make_room_for_guide(self, dragged: int) -> None:
        """Size the lesson's guide and the lower docks.

        `dragged` is the guide's present width, which stays unless the window or the font has
        changed.
        """
        window, letter = self._window, (self._guide.widget() or self._guide).fontMetrics()
        if lower := self._lower_docks():
            window.resizeDocks(lower[:1], [round(0.42 * window.height())], _DOWN)
            window.resizeDocks(lower, [window.width()] * len(lower), _ACROSS)
        wanted = _GUIDE_LETTERS * letter.horizontalAdvance("x")
        width = min(wanted, round(_GUIDE_SHARE * window.width()))
        # A width that the reader has dragged it to stays.
        kept, self._guide_width = width == self._guide_width, width
        window.resizeDocks([self._guide], [dragged if kept else width], _ACROSS)
        self._lay_out_now()

    def _lay_out_now(self) -> None:
        """Give the docks their sizes now, because the next change may precede the event loop."""
        if layout := self._window.layout():
            layout.activate()
