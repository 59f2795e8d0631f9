"""The main window: where everything goes."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QMenu,
    QSizePolicy,
    QTabWidget,
    QWidget,
)

from ctn_gui.document.model import Document
from ctn_gui.document.project import is_project, same_file
from ctn_gui.document.samples import sample
from ctn_gui.document.session import Session
from ctn_gui.gui import extensions
from ctn_gui.gui.features.files.opening import Files
from ctn_gui.gui.features.files.projects import Projects
from ctn_gui.gui.features.files.recovery import Recovery
from ctn_gui.gui.features.files.saving import Saving
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.features.restore.curves import CurvesPanel
from ctn_gui.gui.features.restore.images import ImagesPanel
from ctn_gui.gui.features.restore.runs import RunsPanel
from ctn_gui.gui.features.restore.steps import StepsPanel
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell import desktop
from ctn_gui.gui.shell.layout import Shelf
from ctn_gui.gui.shell.page_stack import PageStack
from ctn_gui.gui.shell.status import StatusBar
from ctn_gui.gui.shell.toolbar import Toolbar
from ctn_gui.gui.viewer.canvas import Canvas
from ctn_gui.gui.viewer.tools.toolbox import Tools
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.theme import theme

_MENUS = ("&File", "&Edit", "&Mask", "&View", "&Run", "&Help")
_AREAS = {
    "left": Qt.DockWidgetArea.LeftDockWidgetArea,
    "right": Qt.DockWidgetArea.RightDockWidgetArea,
    "bottom": Qt.DockWidgetArea.BottomDockWidgetArea,
}
_FIRST_SIZE = QSize(1440, 880)
_LEAST_WIDTH = 1280  # that the panels are laid out for
_PEEK_KEY = Qt.Key.Key_O


class MainWindow(QMainWindow):
    started = Signal(object)  # the command line's arguments, once the first document is open

    def __init__(self) -> None:
        super().__init__()
        theme().choose(str(QSettings().value("theme", "system")))
        self.controller = controller = Controller(self)
        self.tools = Tools(controller)
        self.canvas = Canvas(controller, self.tools)
        self.projects = Projects(self, controller)
        self.files = Files(self, controller, self.projects)
        self.saving = Saving(self, controller)
        self.recovery = Recovery(self, controller)
        self.shelf = Shelf(self, controller)
        self.docks: dict[str, QDockWidget] = {}
        self._menus = {title.replace("&", ""): self.menuBar().addMenu(title) for title in _MENUS}
        self._pages: dict[str, tuple[QWidget, Collection[str] | None]] = {}
        self._page_layout: QByteArray | None = None  # the docks as the picture's page had them
        self._may_close = self._has_started = False
        self._handed: list[Path] = []  # by the desktop, and not yet opened
        self.stack = PageStack()
        self.commands = Commands(self)
        self.toolbar = Toolbar(self.commands, self.tools)
        self.status = StatusBar(controller)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        self.setCentralWidget(self.stack.in_frame())
        self.setAcceptDrops(True)
        self._arrange()
        self.canvas.pointed.connect(self.status.pointer.set_text)
        self.toolbar.pages.chosen.connect(self.show_page)
        self.files.opened.connect(self._ready_to_repair)
        controller.changed.connect(self._show_title)
        controller.failed.connect(self._show_failure)
        controller.runner.engine_loaded.connect(self._give_advice)
        extensions.install_all(self)
        self._restore_layout()
        self.canvas.views[0].setFocus()

    def start(self, arguments: argparse.Namespace) -> None:
        """Open the files asked for, or work left by a crash, or the sample."""
        self.projects.later(self.controller.runner.load_engine)
        recovering = self.recovery.offer([*arguments.files, *self._handed])
        self._handed[:0], self._has_started = arguments.files, True
        if recovering:
            self.controller.when_idle(self._open_beside_recovered)
        else:
            if not self._handed:
                self.controller.open_session(Session(Document(images=(sample(),))))
            self._open_handed()
        self.started.emit(arguments)

    def open_from_desktop(self, path: Path) -> None:
        """Files come one by one, perhaps before the start, and are opened together."""
        self._handed.append(path)
        if self._has_started:
            self.projects.later(self._open_handed)

    def menu(self, title: str) -> QMenu:
        """The menu of this name. A new one goes before Help."""
        name = title.replace("&", "")
        if name not in self._menus:
            self._menus[name] = QMenu(title, self)
            self.menuBar().insertMenu(self._menus["Help"].menuAction(), self._menus[name])
        return self._menus[name]

    def add_action(
        self,
        menu: str | QMenu,
        text: str,
        tip: str,
        slot: Callable[[], object],
        shortcut: str | QKeySequence.StandardKey = "",
        icon: str = "",
        checkable: bool = False,
    ) -> QAction:
        """A menu entry. Help lists its shortcut."""
        action = QAction(text, self, checkable=checkable)
        if isinstance(shortcut, str):
            action.setShortcuts(desktop.shortcuts(shortcut))
        else:
            action.setShortcuts(shortcut)
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        ui.describe(action, text, f"{tip} ({keys})" if keys else tip)
        if icon:
            action.setIcon(theme().icon(icon))
        action.triggered.connect(lambda: slot())
        (self.menu(menu) if isinstance(menu, str) else menu).addAction(action)
        self.addAction(action)  # so that the shortcut works with the menu bar hidden
        return action

    def add_dock(
        self, title: str, widget: QWidget, place: Literal["left", "right", "bottom"]
    ) -> QDockWidget:
        """A panel, listed under View."""
        self.docks[title] = dock = QDockWidget(title, self)
        dock.setObjectName(title)
        dock.setWidget(widget)
        self.addDockWidget(_AREAS[place], dock)
        self.commands.panels.addAction(dock.toggleViewAction())
        return dock

    def add_page(
        self,
        title: str,
        widget: QWidget,
        tip: str,
        icon: str = "",
        hides: Collection[str] | None = None,
    ) -> None:
        """A page that takes the picture's place, with a button in the toolbar.

        The docks named in `hides` give it their room. By default those are the bottom ones.
        If the page has a `run_page` method, Run calls it while the page is shown.
        """
        self._pages[title] = widget, hides
        self.stack.addWidget(widget)
        self._size_for_page()
        self.toolbar.pages.add(title, title, tip, icon)
        keys = f"Alt+{len(self._pages)}"
        self.add_action(self.commands.pages, title, tip, lambda: self.show_page(title), keys, icon)

    def show_page(self, title: str) -> None:
        widget, hides = self._pages[title]
        if widget is not self.stack.currentWidget():
            self.shelf.unfold()
            if self._page_layout is not None:
                self.restoreState(self._page_layout)
            self._page_layout = None if widget is self.canvas else self.saveState()
            for dock in self.shelf.docks() if hides is None else [self.docks[n] for n in hides]:
                dock.hide()
            self.stack.setCurrentWidget(widget)
            self._size_for_page()
        self.toolbar.pages.set_value(title)

    def reset_layout(self) -> None:
        self.show_page("Restore")
        self.shelf.unfold()
        self.restoreState(self._first_layout)
        self._share_room()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self.files.can_take(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Never accept a move: the file manager would delete the file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.files.take(event.mimeData())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == _PEEK_KEY and not event.modifiers():
            self.canvas.peek(True)
        elif event.key() == Qt.Key.Key_Escape:
            self.tools.cancel()
            self.tools.stop_repairs()
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == _PEEK_KEY and not event.isAutoRepeat():
            self.canvas.peek(False)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and not self.isActiveWindow():
            self.canvas.peek(False)  # another window gets the key's release
        elif event.type() == QEvent.Type.ActivationChange:
            self.controller.when_idle(self.projects.check_file)
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not (self._may_close or self.projects.nothing_to_lose):
            event.ignore()
            self.projects.leave(self.close_without_asking)
            return
        if not self.controller.session.scratch:
            self.shelf.unfold()
            settings = QSettings()
            settings.setValue("geometry", self.saveGeometry())
            settings.setValue("layout", self._page_layout or self.saveState())
        self.controller.shut_down(self)
        self.recovery.discard()
        event.accept()

    def close_without_asking(self) -> None:
        self._may_close = True
        self.projects.later(self.close)

    def _open_handed(self) -> None:
        paths, self._handed = self._handed, []
        self.files.open_paths(paths)

    def _open_beside_recovered(self) -> None:
        """Pictures join the recovered work. A project would take its place, so it stays shut."""
        session = self.controller.session
        named = [path for path in self._handed if is_project(path)] if session.unsaved else []
        self._handed = [path for path in self._handed if path not in named]
        self._open_handed()
        if others := [path.name for path in named if not same_file(path, session.path)]:
            self.controller.notified.emit(
                f"This is the recovered work. Save it, and then open {others[0]}."
            )

    def _arrange(self) -> None:
        self.setCorner(Qt.Corner.BottomLeftCorner, _AREAS["left"])
        self.setCorner(Qt.Corner.BottomRightCorner, _AREAS["right"])
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.South)
        self.add_page(
            "Restore", self.canvas, "Damage, restore and look closely.", "image-outline", ()
        )
        self.add_dock("Images", ImagesPanel(self.controller, self.commands), "left")
        self.add_dock("Runs", RunsPanel(self.controller, self.commands), "left")
        self.add_dock("Curves", CurvesPanel(self.controller), "bottom")
        self.steps = StepsPanel(self.controller, self.commands, self.tools, self.files)
        self.add_dock("Settings", self.steps, "right")

    def _size_for_page(self) -> None:
        """A stack is as large as its largest page, unless the hidden ones are ignored."""
        for page, _ in self._pages.values():
            shown = page is self.stack.currentWidget()
            policy = QSizePolicy.Policy.Expanding if shown else QSizePolicy.Policy.Ignored
            page.setSizePolicy(policy, policy)

    def _restore_layout(self) -> None:
        room = self.screen().availableSize()
        self.resize(_FIRST_SIZE.boundedTo(room))
        if room.width() < _FIRST_SIZE.width() or room.height() < _FIRST_SIZE.height() + 40:
            self.setWindowState(Qt.WindowState.WindowMaximized)  # the frame needs room too
        self._share_room()
        self._first_layout = self.saveState()
        geometry, layout = QSettings().value("geometry"), QSettings().value("layout")
        if isinstance(geometry, QByteArray) and isinstance(layout, QByteArray):
            self.restoreGeometry(geometry)
            self.restoreState(layout)

    def _share_room(self) -> None:
        letter, docks = self.fontMetrics().horizontalAdvance("x"), self.docks
        sides = [docks[title] for title in ("Images", "Settings", "Curves", "Weights")]
        width = max(self.width(), _LEAST_WIDTH)
        letter = min(letter, width // 150)  # the picture keeps half, whatever the font
        widths = [31 * letter, 42 * letter]
        middle = width - sum(widths) - 15  # less the three separators
        widths += [round(0.55 * middle), round(0.45 * middle)]
        self.resizeDocks(sides, widths, Qt.Orientation.Horizontal)
        self.resizeDocks([docks["Curves"]], [round(0.36 * self.height())], Qt.Orientation.Vertical)

    def _ready_to_repair(self) -> None:
        if getattr(self.stack.currentWidget(), "takes_pictures", False):
            return
        self.show_page("Restore")
        self.shelf.make_way()
        if self.tools.tool == "pan":
            self.tools.configure(tool="brush")

    def _show_title(self) -> None:
        session, image = self.controller.session, self.controller.image
        name = session.path.name if session.path else image.name if image else "No picture"
        self.setWindowTitle(name.replace("[*]", "[\u200b*]") + "[*]")
        self.setWindowModified(session.unsaved)

    def _show_failure(self, title: str, error: BaseException | str) -> None:
        messages.show_error(self, title, error)

    def _give_advice(self) -> None:
        engine = self.controller.runner.engine
        if engine and engine.advice and not QSettings().contains("advised"):
            QSettings().setValue("advised", True)  # About repeats it
            self.canvas.notice.say(engine.advice)
