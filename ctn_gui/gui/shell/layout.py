"""Pages and docks. Other pages, lessons and presentations give the user's own layout back."""

from collections.abc import Collection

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
    def heightForWidth(self, width: int) -> int:
        """Its scroller takes this for the least height. Qt's is the most that any page likes."""
        return self.minimumSizeHint().height()


class Layout(QObject):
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
        self._own: QByteArray | None = None  # the user's layout, while another is in its place
        self._first = QByteArray()
        self._folded: list[QDockWidget] = []
        self._in_front: list[QDockWidget] = []
        self._widths: dict[QDockWidget, int] = {}  # of the folded docks
        self._lower_height = self._guide_width = 0
        self._refold = self._presenting = False
        self._beside: Collection[str] | None = None  # the docks beside the guide, if that is shown
        self._guide = QDockWidget("Lesson", window)
        self._guide.setObjectName("Lesson")
        self._guide.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self._guide.setTitleBarWidget(QWidget())
        self._guide.toggleViewAction().setVisible(False)
        self._guide.hide()
        window.addDockWidget(_AREAS["left"], self._guide)
        # A page that the font makes too large scrolls, where it would push the window.
        window.setCentralWidget(ui.scroller(self._stack))
        window.setCorner(Qt.Corner.BottomLeftCorner, _AREAS["left"])
        window.setCorner(Qt.Corner.BottomRightCorner, _AREAS["right"])
        toolbar.pages.chosen.connect(self.show_page)

    @property
    def page(self) -> Page:
        return self.pages[self._toolbar.pages.value]

    @property
    def at_home(self) -> bool:
        return self.page is next(iter(self.pages.values()))

    @property
    def folded(self) -> bool:
        return bool(self._folded)

    def add_page(self, page: Page) -> None:
        self.pages[page.title] = page
        self._stack.addWidget(page)
        self._toolbar.pages.add(page.title, page.title, page.tip, page.icon)

    def add_dock(
        self, title: str, widget: QWidget, side: Side, on_offer_with: str = ""
    ) -> QDockWidget:
        """One that is `on_offer_with` another is a tab of that, while it is `offer`ed."""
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

    def offer(self, title: str, offered: bool) -> None:
        if self._offered[dock := self.docks[title]] != offered:
            self._offered[dock], self._to_raise = offered, dock if offered else None
            self._arrange()

    def show_page(self, title: str = "") -> None:
        """Without a title, the home page."""
        title = title or next(iter(self.pages))
        self._toolbar.pages.set_value(title)
        if self.page is not self._stack.currentWidget():
            self._arrange()

    def set_guide(self, panel: QWidget) -> None:
        """The panel that a lesson is read in."""
        self._guide.setWidget(panel)

    def show_guide(self, page: str, beside: Collection[str] | None) -> None:
        """Show a page with the guide and only these docks or, with None, take the guide away."""
        self._beside = beside
        self._toolbar.pages.set_value(page)
        self._arrange()

    def present(self, presenting: bool) -> None:
        self._presenting = presenting
        self._arrange()

    def fold(self, folded: bool) -> None:
        """Give the lower panels' room to the page, or give it back."""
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
            self._window.resizeDocks(docks[:1], [self._lower_height], _DOWN)
            if widths := {dock: self._widths[dock] for dock in docks if dock in self._widths}:
                self._window.resizeDocks(list(widths), list(widths.values()), _ACROSS)
        self.changed.emit()

    def reset(self) -> None:
        """In a lesson it is the lesson's layout that is reset, and the user's own is left alone."""
        self.fold(False)
        self._guide_width = 0
        for dock in self._offered:
            self._window.removeDockWidget(dock)
            self._to_raise = dock
        if self._beside is None:
            self._own, self._refold = self._first, False
            self._toolbar.pages.set_value(next(iter(self.pages)))
        self._arrange()
        if self._own is None:
            self._share_room()

    def recall(self) -> None:
        """Once every page and dock has been added."""
        window, room = self._window, self._window.screen().availableSize()
        window.resize(_FIRST_SIZE.boundedTo(room))
        if room.width() < _FIRST_SIZE.width() or room.height() < _FIRST_SIZE.height() + 40:
            window.setWindowState(Qt.WindowState.WindowMaximized)  # the frame needs room too
        self._size_for_page()
        self._share_room()
        self._first = window.saveState()
        geometry, layout = QSettings().value("geometry"), QSettings().value("layout")
        if isinstance(geometry, QByteArray) and isinstance(layout, QByteArray):
            window.restoreGeometry(geometry)
            window.restoreState(layout)
        for dock in self._offered:
            self._place(dock)

    def remember(self) -> None:
        self.fold(False)
        QSettings().setValue("geometry", self._window.saveGeometry())
        QSettings().setValue("layout", self._own or self._window.saveState())

    def _arrange(self) -> None:
        window, page, dragged = self._window, self.page, self._guide.width()
        focus = window.focusWidget()
        self._refold = self.folded if self._own is None else self._refold
        self.fold(False)
        if self._own is None:
            self._own = window.saveState()
        window.restoreState(self._own)
        wanted = self._beside
        if wanted is None and self._presenting:
            wanted = [title for title, dock in self.docks.items() if self._sides[dock] == "bottom"]
        for title, dock in self.docks.items():
            shown = not dock.isHidden() if wanted is None else title in wanted
            if dock in self._offered:
                self._place(dock)
                shown = self._offered[dock] and (shown or wanted is None)
            dock.setVisible(shown and self._sides[dock] in page.sides)
        self._guide.setVisible(self._beside is not None)
        self._toolbar.setVisible(not self._presenting)
        self._stack.setCurrentWidget(page)
        self._size_for_page()
        if self._beside is not None:
            self._make_room_for_guide(dragged)
        else:
            self._guide_width = 0
        if wanted is None and self._stack.currentIndex() == 0:
            self._own, front, self._to_raise = None, self._to_raise, None
            self.fold(self._refold)
            if front and self._offered[front]:
                front.raise_()
                self._in_front.append(front)
        if focus and focus.isVisible():  # a dock that is hidden for a moment passes its focus on
            focus.setFocus()
        self.changed.emit()

    def _place(self, dock: QDockWidget) -> None:
        """Even a hidden tab would upset the widths of its row, so it leaves the layout."""
        window, partner = self._window, self._partners[dock]
        if not self._offered[dock]:
            window.removeDockWidget(dock)
        elif window.dockWidgetArea(dock) == Qt.DockWidgetArea.NoDockWidgetArea:
            window.addDockWidget(_AREAS[self._sides[dock]], dock)
            if not partner.isFloating():
                window.tabifyDockWidget(partner, dock)

    def _size_for_page(self) -> None:
        """A stack is as large as its largest page, unless the hidden ones are ignored."""
        policies = QSizePolicy.Policy
        for page in self.pages.values():
            policy = policies.Expanding if page is self.page else policies.Ignored
            page.setSizePolicy(policy, policy)

    def _lower_docks(self) -> list[QDockWidget]:
        docked = (dock for dock in self._sides if not (dock.isFloating() or dock.isHidden()))
        return [dock for dock in docked if self._window.dockWidgetArea(dock) == _AREAS["bottom"]]

    def _share_room(self) -> None:
        window = self._window
        left, right, lower = ([d for d, at in self._sides.items() if at == side] for side in _AREAS)
        width = max(window.width(), _LEAST_WIDTH)
        # The picture keeps half, whatever the font.
        letter = min(window.fontMetrics().horizontalAdvance("x"), width // 150)
        middle = width - 73 * letter - 15  # less the three separators
        widths = [31 * letter, 42 * letter, round(0.55 * middle), round(0.45 * middle)]
        window.resizeDocks([left[0], right[0], *lower[:2]], widths, _ACROSS)
        window.resizeDocks(lower[:1], [round(0.36 * window.height())], _DOWN)

    def _make_room_for_guide(self, dragged: int) -> None:
        window, letter = self._window, (self._guide.widget() or self._guide).fontMetrics()
        if lower := self._lower_docks():
            window.resizeDocks(lower[:1], [round(0.42 * window.height())], _DOWN)
            window.resizeDocks(lower, [window.width()] * len(lower), _ACROSS)
        wanted = _GUIDE_LETTERS * letter.horizontalAdvance("x")
        width = min(wanted, round(_GUIDE_SHARE * window.width()))
        # A width that the reader has dragged it to stays.
        kept, self._guide_width = width == self._guide_width, width
        window.resizeDocks([self._guide], [dragged if kept else width], _ACROSS)
        if layout := window.layout():
            layout.activate()  # now, as the next change may come before the event loop does
