"""The Lessons menu, the panel that a lesson is read in, and presentation mode."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from ctn_gui.gui.features.lessons.menu import LessonsMenu
from ctn_gui.gui.features.lessons.panel import LessonPanel
from ctn_gui.gui.features.lessons.player import Player
from ctn_gui.gui.features.lessons.presentation import Presentation
from ctn_gui.gui.features.lessons.room import Room

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow


def install_lessons(window: "MainWindow") -> None:
    room = Room(window)
    player = Player(window, room)
    room.add_lesson_dock(LessonPanel(window, player))
    LessonsMenu(window, player)
    presentation = Presentation(window, room)

    def follow(arguments: argparse.Namespace) -> None:
        if getattr(arguments, "present", False):
            presentation.action.trigger()
        if choice := getattr(arguments, "lesson", None):
            start = partial(player.start_as_asked, choice, on_open_picture=bool(arguments.files))
            window.controller.when_idle(start)  # once the files are open

    window.started.connect(follow)
