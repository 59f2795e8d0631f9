"""This module works the real window as a user does, by the names of its menus and controls.

A script is a generator. It yields after each action, and goes on once the window is idle.
"""

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from PySide6.QtCore import QPoint, QSettings, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QFileDialog,
    QMainWindow,
    QMessageBox,
    QWidget,
)

from ctn_gui import gui

_TICK_MS = 100
# The window is idle once it has used less than this much CPU time in each of so many ticks.
_IDLE_SECONDS, _IDLE_TICKS = 0.004, 8


class User:
    """A simulated user of the window, with a stopwatch that counts CPU time."""

    def __init__(self) -> None:
        self.stopwatch = 0.0  # the CPU time at which timing began; 0 includes the start

    @property
    def window(self) -> QMainWindow:
        """Return the app's main window."""
        return next(w for w in QApplication.topLevelWidgets() if isinstance(w, QMainWindow))

    def start_timing(self) -> None:
        """Leave everything so far out of the measured time."""
        self.stopwatch = time.process_time()

    def action(self, text: str) -> QAction:
        """Return the enabled menu entry with this text, or raise LookupError."""
        for action in self.window.findChildren(QAction):
            label = action.text().replace("&", "")
            if label.startswith("Undo "):  # it goes on to name the edit
                label = "Undo"
            if label == text and action.isEnabled() and not action.menu():
                return action
        raise LookupError(f"no enabled menu entry is called {text!r}")

    def choose(self, text: str, file: str = "") -> None:
        """Trigger a menu entry. If it asks for a file, answer with `file`."""
        path = str(Path(file).absolute())
        QFileDialog.getOpenFileNames = lambda *_: ([path], "")
        QFileDialog.getOpenFileName = QFileDialog.getSaveFileName = lambda *_: (path, "")
        QTimer.singleShot(0, self.action(text).trigger)

    def control(self, name: str, kind: type = QWidget) -> QWidget:
        """Return the enabled control with this accessible name or text, or raise LookupError.

        Of several, take one in an open dialog, or else a visible one, or else one in the window.
        """
        found = []
        for widget in self.window.findChildren(kind):
            text = widget.text() if isinstance(widget, QAbstractButton) else ""
            if name in (widget.accessibleName(), text) and widget.isEnabled():
                found.append(widget)
        if not found:
            raise LookupError(f"no enabled control is called {name!r}")

        def preference(widget: QWidget) -> tuple[bool, bool, bool]:
            in_dialog = widget.window() is not self.window
            return in_dialog and widget.isVisible(), widget.isVisible(), not in_dialog

        return max(found, key=preference)

    def click(self, name: str, kind: type = QAbstractButton) -> None:
        """Click the button with this name."""
        QTimer.singleShot(0, self.control(name, kind).click)

    def drag(self, start: tuple[int, int], end: tuple[int, int], *, alt: bool = False) -> None:
        """Drag the mouse over the picture, between two offsets from the middle of its view."""
        window, button = self.window, Qt.MouseButton.LeftButton
        page = window.centralWidget()
        view = page.childAt(QPoint(page.width() // 3, page.height() // 2))
        keys = Qt.KeyboardModifier.AltModifier if alt else Qt.KeyboardModifier.NoModifier
        first, last = (view.rect().center() + QPoint(*offset) for offset in (start, end))
        QTest.mousePress(view, button, keys, first)
        for step in range(1, 21):
            QTest.mouseMove(view, first + (last - first) * (step / 20))
            QApplication.processEvents()
        QTest.mouseRelease(view, button, keys, last)


Script = Callable[[User], Iterator[None]]


def run_script(script: Script, arguments: list[str], report: Callable[[float], None]) -> NoReturn:
    """Start `ctn-gui` with these arguments, play a script, report its CPU seconds, and exit.

    A message box counts as a failure.
    """
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(Path.cwd()))
    user = User()
    steps = script(user)
    ticks = [0.0]  # the CPU time at each tick since the window was last busy

    def tick() -> None:
        """Play the script's next step if the window is idle."""
        now = time.process_time()
        if now - ticks[-1] > _IDLE_SECONDS:
            ticks.clear()
        ticks.append(now)
        try:
            if len(ticks) > _IDLE_TICKS:
                if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
                    raise RuntimeError(f"{box.text()} {box.informativeText()}")
                finished = ticks[0]
                del ticks[:-1]
                next(steps)
        except StopIteration:
            report(finished - user.stopwatch)
            os._exit(0)  # closing the window would ask whether to save
        except Exception:
            traceback.print_exc()
            os._exit(1)
        QTimer.singleShot(_TICK_MS, tick)

    # A timer needs the application, which `main` makes, so start ours when its event loop starts.
    run_event_loop = QApplication.exec

    def start_ticking(*_: object) -> int:
        QTimer.singleShot(_TICK_MS, tick)
        return run_event_loop()

    QApplication.exec = start_ticking
    raise SystemExit(gui.main(arguments) or "The window closed before the script had ended.")
