"""The running application: its name, its log and its one window."""

import argparse
import gc
import logging
import signal
import sys
from logging.handlers import RotatingFileHandler
from types import TracebackType

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QIcon

from ctn_gui.gui.shell.desktop import Application
from ctn_gui.gui.shell.window import MainWindow
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.theme import resource


class _Accidents(QObject):
    """Logs the errors that nothing caught, and tells the user of each kind once."""

    happened = Signal(str)

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._told: set[str] = set()
        self.happened.connect(self._tell)

    def catch(self, kind: type, error: BaseException, traceback: TracebackType | None) -> None:
        self.happened.emit(messages.explain(error))  # perhaps from another thread

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            messages.show_error(self._window, "That did not work", text)


def run(application: Application, arguments: argparse.Namespace) -> int:
    application.setOrganizationName("ctn-workbench")
    application.setApplicationName("ctn-workbench")
    application.setApplicationDisplayName("CTN Workbench")
    application.setDesktopFileName("ctn-workbench")
    application.setWindowIcon(QIcon(str(resource("icon.svg"))))
    _start_log()
    window = MainWindow()
    application.file_opened.connect(window.open_from_desktop)
    sys.excepthook = _Accidents(window).catch
    collect_garbage_here(window)
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    window.show()
    QTimer.singleShot(0, lambda: window.start(arguments))
    return application.exec()


def collect_garbage_here(window: MainWindow) -> None:
    """A collection on another thread could destroy Qt objects that belong to this one."""
    gc.disable()
    runner = window.controller.runner
    timer = QTimer(window, interval=500)  # its ticks also let Python run the handler of Ctrl+C
    timer.timeout.connect(lambda: None if runner.loader.busy else _collect())
    timer.start()
    # The many objects that torch brings are never garbage, and take long to look through.
    runner.engine_loaded.connect(gc.freeze)


def _collect() -> None:
    due = [count >= limit for count, limit in zip(gc.get_count(), gc.get_threshold(), strict=True)]
    if due[0]:
        gc.collect(2 if due[2] else 1 if due[1] else 0)


def _start_log() -> None:
    path = messages.log_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(path, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    except OSError:
        return  # logging then writes to standard error
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(name)s %(levelname)s %(message)s")
    logging.captureWarnings(True)
