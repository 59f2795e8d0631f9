"""The Lessons menu. It reads the lesson files each time that it opens."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QAction, QDesktopServices

from ctn_gui.gui.features.lessons.player import Player, own_folder
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.lessons.catalogue import lesson_files, listing
from ctn_gui.lessons.reading import SUFFIX

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

_LONGEST_TITLE = 70


class LessonsMenu(QObject):
    def __init__(self, window: "MainWindow", player: Player) -> None:
        super().__init__(window)
        self._window, self._player = window, player
        self._entries: list[QAction] = []
        self._menu = menu = window.menu("&Lessons")
        menu.setToolTipsVisible(True)
        add = partial(window.add_action, menu)
        self._end_of_list = menu.addSeparator()
        # Page Down and Page Up are what a presenter's remote control sends.
        self._onward = add("&Continue", "Run this step, or go on.", player.advance, "PgDown")
        self._back = add("&Back", "Go to the step before.", player.back, "PgUp")
        self._again = add("Start &again", "Read the lesson's file again.", player.restart)
        self._leave = add("&Leave the lesson", "Go back to your own work.", player.leave)
        menu.addSeparator()
        add("&Open a lesson file…", "Play a lesson from a file.", self._choose_file)
        add("Show my lessons &folder", "Lessons in it are listed here.", self._show_folder)
        menu.addSeparator()
        menu.aboutToShow.connect(self._list)
        player.changed.connect(self._refresh)
        self._refresh()

    def _list(self) -> None:
        for entry in self._entries:
            self._menu.removeAction(entry)
            entry.deleteLater()
        self._entries = [self._entry(*each) for each in enumerate(lesson_files(own_folder()), 1)]
        self._menu.insertActions(self._end_of_list, self._entries)

    def _entry(self, number: int, path: Path) -> QAction:
        lesson = listing(path)
        title = lesson.title[:_LONGEST_TITLE] + "…" * (len(lesson.title) > _LONGEST_TITLE)
        title = messages.menu_text(title) + " (faulty)" * lesson.faulty
        entry = QAction(f"{'&' * (number < 10)}{number}  {title}", self)
        ui.describe(entry, lesson.title, lesson.summary)
        if lesson.faulty:
            entry.setIcon(theme().icon("alert-circle-outline"))
        entry.triggered.connect(lambda: self._player.start(path))
        return entry

    def _choose_file(self) -> None:
        kinds = f"{messages.file_filter('Lessons', [SUFFIX])};;All files (*)"
        if path := messages.choose_file(self._window, "Open a lesson", kinds):
            self._player.start(path)

    def _show_folder(self) -> None:
        folder = own_folder()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"{folder}: {error.strerror}."
            self._window.controller.failed.emit("The folder cannot be made", cause)
            return
        self._window.controller.notified.emit(f"Put your own lesson files in {folder}")
        QDesktopServices.openUrl(QUrl.fromLocalFile(folder))

    def _refresh(self) -> None:
        idle = None if self._player.attempt else "No lesson is open."
        for action in (self._onward, self._back, self._again, self._leave):
            ui.disable(action, idle)
