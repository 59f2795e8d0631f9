"""The running application: it makes the model and the shell, and hands each feature its part."""

import argparse
import gc
import logging
import signal
import sys
from functools import partial
from logging.handlers import RotatingFileHandler
from types import TracebackType

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QIcon

from ctn_gui.gui.features.about import Help
from ctn_gui.gui.features.batch import BatchCommand
from ctn_gui.gui.features.compare.page import ComparePage
from ctn_gui.gui.features.compress.page import CompressPage
from ctn_gui.gui.features.files.opening import Files
from ctn_gui.gui.features.inspect.page import InspectPage
from ctn_gui.gui.features.lessons.menu import Lessons
from ctn_gui.gui.features.pretrain import PretrainCommand
from ctn_gui.gui.features.restore.page import RestorePage
from ctn_gui.gui.features.stacks.menu import StackMenu
from ctn_gui.gui.features.welcome import Welcome
from ctn_gui.gui.model.comparisons import Comparisons
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.desktop import Application
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.shell.window import MainWindow
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.theme import resource, theme
from ctn_gui.lessons.catalogue import FIRST_LESSON


class Workbench:
    """The main window with its model, its shell and all of its features.

    Menu entries, pages and docks appear in the order in which their features are made.
    """

    def __init__(self) -> None:
        self.window = MainWindow()
        self.controller = controller = Controller(self.window)
        self.comparisons = Comparisons(controller)
        self.shell = shell = Shell(self.window, controller)
        with theme().styling_postponed():
            self._make_features(controller, shell)
        shell.toolbar.add_group(self.files.open, self.files.saving.save_result, worded=True)
        shell.toolbar.add_group(shell.undo, shell.redo)
        shell.toolbar.add_group(shell.run, shell.pause, shell.step, shell.stop)
        shell.toolbar.add_group(self.restore.tool_settings)
        shell.finish_setup()
        self.restore.viewer.views[0].setFocus()

    def _make_features(self, controller: Controller, shell: Shell) -> None:
        """Make the pages, docks and dialogs, each of which adds itself to the shell."""
        self.files = files = Files(controller, shell)
        self.batch = BatchCommand(controller, shell)
        self.stacks = stacks = StackMenu(controller, shell)
        self.restore = RestorePage(
            controller, shell, files.saving.save_result, files.samples, (stacks.lose, stacks.axes)
        )
        self.inspect = InspectPage(controller, shell)
        stacks.add_panel(beside="Weights")
        self.compare = ComparePage(controller, shell, self.comparisons)
        self.compress = CompressPage(controller, shell)
        self.pretrain = PretrainCommand(controller, shell)
        self.lessons = Lessons(controller, shell, self.comparisons)
        look_inside = partial(self.inspect.inspector.show, "weights")
        learn = partial(self.lessons.player.start_as_asked, str(FIRST_LESSON), False)
        self.welcome = Welcome(controller, files.open.trigger, look_inside, learn)
        self.restore.put_above(self.welcome)
        self.restore.put_above(files.large)
        self.help = Help(controller, shell)

    def start(self, arguments: argparse.Namespace) -> None:
        """Load the engine and open what the command line asks for, once the window shows."""
        QTimer.singleShot(0, self.window, self.controller.jobs.load_engine)
        self.files.start(arguments.files, as_stacks=getattr(arguments, "as_stack", False))
        if getattr(arguments, "present", False):
            self.shell.present.trigger()
        if choice := getattr(arguments, "lesson", None):
            self.lessons.player.start_as_asked(choice, on_open_picture=bool(arguments.files))


class _UncaughtErrors(QObject):
    """An exception hook that logs uncaught errors, and tells the user of each kind once."""

    happened = Signal(str)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._failed = controller.failed
        self._shown_texts: set[str] = set()
        self.happened.connect(self._show_once)

    def catch(self, kind: type, error: BaseException, traceback: TracebackType | None) -> None:
        """Log an uncaught exception from any thread, and pass it to the window's thread."""
        self.happened.emit(messages.explain(error))  # perhaps from another thread

    def _show_once(self, text: str) -> None:
        """Show an error's text to the user, unless the same text was shown before."""
        if text not in self._shown_texts:
            self._shown_texts.add(text)
            self._failed.emit("That did not work", text)


def run(application: Application, arguments: argparse.Namespace) -> int:
    """Build and show the window, run Qt's event loop, and return the exit status."""
    application.setOrganizationName("ctn-workbench")
    application.setApplicationName("ctn-workbench")
    application.setApplicationDisplayName("CTN Workbench")
    application.setDesktopFileName("ctn-workbench")
    application.setWindowIcon(QIcon(str(resource("icon.svg"))))
    _start_log()
    workbench = Workbench()
    application.file_opened.connect(workbench.files.open_from_desktop)
    sys.excepthook = _UncaughtErrors(workbench.controller).catch
    collect_garbage_here(workbench.controller)
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, workbench.window.close))
    workbench.window.show()
    QTimer.singleShot(0, lambda: workbench.start(arguments))
    return application.exec()


def collect_garbage_here(controller: Controller) -> None:
    """Turn automatic garbage collection off, and collect on a timer in this thread.

    A collection on another thread could destroy Qt objects that belong to this one.
    """

    def collect() -> None:
        """Collect the oldest generation that is due, unless the engine is loading."""
        due = [a >= b for a, b in zip(gc.get_count(), gc.get_threshold(), strict=True)]
        if due[0] and not controller.jobs.loading:
            gc.collect(2 if due[2] else 1 if due[1] else 0)

    gc.disable()
    # Its ticks also let Python run the handler of Ctrl+C.
    timer = QTimer(controller, interval=500)
    timer.timeout.connect(collect)
    timer.start()
    # The many objects that torch brings are never garbage, and take long to look through.
    controller.jobs.engine_loaded.connect(gc.freeze)


def _start_log() -> None:
    """Send log records and warnings to the rotating log file, if that can be opened."""
    path = messages.log_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(path, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    except OSError:
        return  # logging then writes to standard error
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(name)s %(levelname)s %(message)s")
    logging.captureWarnings(True)
