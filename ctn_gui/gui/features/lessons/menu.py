"""The Lessons menu. It reads the lesson files each time that it opens."""

from pathlib import Path

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QAction, QDesktopServices

from ctn_gui.gui.features.lessons.export import HandoutExport
from ctn_gui.gui.features.lessons.panel import LessonPanel
from ctn_gui.gui.features.lessons.player import Player, user_lessons_folder
from ctn_gui.gui.model.comparisons import Comparisons
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.file_dialogs import choose_file
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.lessons.catalogue import lesson_files, numbers_by_heading, read_listing
from ctn_gui.lessons.reading import SUFFIX

_LONGEST_TITLE = 70


class Lessons(QObject):
    """The Lessons menu, and the owner of the lesson's player and panel."""

    def __init__(self, controller: Controller, shell: Shell, comparisons: Comparisons) -> None:
        super().__init__(controller)
        self._window, self._controller = shell.dialog_parent, controller
        self.player = player = Player(controller, shell, comparisons)
        self.panel = LessonPanel(controller, player)
        shell.layout.set_guide(self.panel)
        self._entries: list[QAction] = []
        self._menu = menu = shell.menus.insert("&Lessons")
        self._end_of_list, add, idle = menu.addSeparator(), menu.add, self._why_no_lesson
        # Page Down and Page Up are what a presenter's remote control sends.
        add("&Continue", "Run this step, or go on.", player.advance, idle, keys="PgDown")
        add("&Back", "Go to the step before.", player.back, idle, keys="PgUp")
        add("Start &again", "Read the lesson's file again.", player.restart, idle)
        self.export = export = HandoutExport(controller, shell, player)
        tip = "Save this lesson, on this picture, as one web page for students."
        add("&Export as a handout…", tip, export.start, idle, export.why_busy)
        add("&Leave the lesson", "Go back to your own work.", player.leave, idle)
        menu.addSeparator()
        add("&Open a lesson file…", "Play a lesson from a file.", self._choose_file)
        add("Show my lessons &folder", "Lessons in it are listed here.", self._show_folder)
        menu.addSeparator()
        menu.addAction(shell.present)
        menu.aboutToShow.connect(self._list_lessons)
        player.changed.connect(lambda: shell.menus.refresh())

    def _why_no_lesson(self) -> str | None:
        """Return a sentence for the user if no lesson is open, or else None."""
        return None if self.player.attempt else "No lesson is open."

    def _list_lessons(self) -> None:
        """Read the lesson files, and list them in the menu under their headings."""
        for entry in self._entries:
            self._menu.removeAction(entry)
            entry.deleteLater()
        self._entries, paths = [], lesson_files(user_lessons_folder())
        for title, numbers in numbers_by_heading(len(paths)).items():
            heading = QAction(title, self, enabled=False)  # a section loses its text in most styles
            ui.describe(heading, title, "The heading of the lessons below it.")
            self._entries += [
                heading,
                *(self._make_entry(each, paths[each]) for each in numbers),
            ]
        self._menu.insertActions(self._end_of_list, self._entries)

    def _make_entry(self, number: int, path: Path) -> QAction:
        """Return the menu entry that starts the lesson in a file, marked if the file is faulty."""
        lesson = read_listing(path)
        title = messages.menu_text(lesson.title[:_LONGEST_TITLE])
        if len(lesson.title) > _LONGEST_TITLE:
            title += "…"
        if lesson.faulty:
            title += " (faulty)"
        entry = QAction(f"    {title}", self)
        entry.setData(number)
        ui.describe(entry, lesson.title, f"{lesson.summary} (--lesson {number})".strip())
        if lesson.faulty:
            entry.setIcon(theme().icon("alert-circle-outline"))
        entry.triggered.connect(lambda: self.player.start(path))
        return entry

    def _choose_file(self) -> None:
        """Ask the user for a lesson file, and start that lesson."""
        if path := choose_file(self._window, "Open a lesson", "Lessons", SUFFIX):
            self.player.start(path)

    def _show_folder(self) -> None:
        """Create the folder for the user's own lessons, and open it in the file manager."""
        folder = user_lessons_folder()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"{folder}: {error.strerror}."
            self._controller.failed.emit("The folder cannot be made", cause)
            return
        self._controller.notified.emit(f"Put your own lesson files in {folder}")
        QDesktopServices.openUrl(QUrl.fromLocalFile(folder))
