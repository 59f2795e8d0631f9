"""A real window with settings and data of its own, and a user to drive it."""

import argparse
import gc
import threading
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PySide6.QtCore import QPointF, QSettings, Qt, QThread, QTimer
from PySide6.QtGui import QFont, QFontDatabase
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.samples import catalogue
from ctn_gui.gui.app import Workbench
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.save_options import SaveOptionsDialog
from ctn_gui.io.writing import write_image

PATIENCE_MS = 120_000
read_sample_once = cache(catalogue.read_image)


@pytest.fixture(autouse=True, scope="session")
def font(qapp):
    """Gives the tests one font on every system. On Windows, Qt's offscreen platform has none."""
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        assert QFontDatabase.addApplicationFont(str(folder / name)) >= 0
    qapp.setFont(QFont("DejaVu Sans", 9))


@pytest.fixture(autouse=True)
def isolated(qapp, tmp_path, monkeypatch, object_stand_in):
    qapp.setOrganizationName("ctn-tests")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "ini"))
    monkeypatch.setattr(messages, "data_folder", lambda: tmp_path / "data")
    monkeypatch.setattr(catalogue, "read_image", read_sample_once)
    # Pytest holds a test's window until after its teardown, so the next test collects it. What
    # outlives that is set aside, which keeps these collections short.
    gc.collect()
    gc.freeze()
    # As in the app: a collection at a random moment may destroy widgets that Qt is listing.
    gc.disable()
    yield
    gc.collect(1)
    gc.enable()


@pytest.fixture
def new_app(qtbot):
    """Makes started windows of 1280 × 720, and checks at the end that they leave no thread."""
    made = []

    def make(*files, method=None):
        made.append(app := Workbench())
        app.window.setWindowState(Qt.WindowState.WindowNoState)  # the offscreen screen is 800 wide
        app.window.resize(1280, 720)
        app.window.show()
        app.window.activateWindow()
        app.start(argparse.Namespace(files=list(files)))
        if method:  # before the engine has loaded, so that only this method's form is made
            app.controller.set_method(method)
        qtbot.waitUntil(lambda: app.controller.jobs.engine is not None, timeout=PATIENCE_MS)
        return app

    before = {thread for thread in threading.enumerate() if not thread.daemon}
    yield make
    for app in made:
        app.files.projects.close_without_asking()
        qtbot.waitUntil(app.window.isHidden, timeout=PATIENCE_MS)
        assert not any(thread.isRunning() for thread in app.window.findChildren(QThread))
        app.window.deleteLater()
    qtbot.wait(1)
    assert {thread for thread in threading.enumerate() if not thread.daemon} <= before


@pytest.fixture
def app(new_app):
    """The window with the first start's damaged sample, and the quick default method."""
    return new_app(method=Method())


@pytest.fixture
def user(app, qtbot, monkeypatch):
    user = User(app, qtbot, monkeypatch)
    yield user
    user.leave()
    assert not user.answers, "a question that was expected was never asked"


@pytest.fixture
def photo(tmp_path):
    """Writes a smooth picture, or the one given, and returns its path."""

    def write(name="photo.png", picture=None, shape=(48, 64)):
        y, x = np.mgrid[: shape[0], : shape[1]]
        smooth = np.dstack([40 + 150 * x / shape[1], 60 + 120 * y / shape[0], 90 + 0 * x])
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        write_image(path, picture or Data(smooth.astype(np.uint8)))
        return path

    return write


class User:
    """Uses the mouse, reads every message box into `seen`, and answers from `answers`."""

    def __init__(self, app, qtbot, monkeypatch):
        self.app, self.controller = app, app.controller
        self.seen, self.answers = [], []
        self.quality = 95  # what it chooses when asked
        self._qtbot, self._monkeypatch = qtbot, monkeypatch
        # A box is seen as it takes the focus. Looking more often would slow the computing thread.
        self.watch = QTimer(interval=50)
        self.watch.timeout.connect(self._read_message)
        self._glance = QTimer(interval=0, singleShot=True)
        self._glance.timeout.connect(self._read_message)
        QApplication.instance().focusWindowChanged.connect(self._glance_soon)
        self.watch.start()

    def leave(self):
        """Stop reading message boxes."""
        QApplication.instance().focusWindowChanged.disconnect(self._glance_soon)
        self._glance.stop()
        self.watch.stop()

    def wait_until(self, condition):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        """Wait for runs, edits and messages to end."""
        controller = self.controller
        self._qtbot.wait(1)
        self.wait_until(lambda: not (controller.edit_queue.busy or controller.runner.running))
        self._read_message()

    def click(self, widget):
        assert widget.isVisible() and widget.isEnabled()
        self._qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)

    def drag(self, view, *pixels):
        """Through the middles of these (row, column) pixels."""
        self._qtbot.wait(1)  # for the layout
        points = [view.transform().map(QPointF(x + 0.5, y + 0.5)) for y, x in pixels]
        points = [QPointF(point.x() // 1, point.y() // 1).toPoint() for point in points]
        self._qtbot.mousePress(view, Qt.MouseButton.LeftButton, pos=points[0])
        for point in points[1:]:
            self._qtbot.mouseMove(view, point)
        self._qtbot.mouseRelease(view, Qt.MouseButton.LeftButton, pos=points[-1])

    def open(self, *paths):
        self.app.files.open_paths(paths)
        self.settle()

    def run(self):
        self.click(self.app.restore.steps.run)
        self.settle()
        return self.controller.run

    def will_pick(self, path):
        """What the file dialogs return from now on."""
        for name in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))

    def _glance_soon(self):
        if self.watch.isActive():
            self._glance.start()

    def _read_message(self):
        # Listing all windows each time would keep the interpreter from the thread that computes.
        if QApplication.activeModalWidget() is None:
            return
        for box in QApplication.topLevelWidgets():
            if isinstance(box, SaveOptionsDialog) and box.isVisible():
                box.quality.setValue(self.quality)
                box.accept()
            if isinstance(box, QMessageBox) and box.isVisible():
                self.seen.append(f"{box.text()}\n{box.informativeText()}")
                buttons = {button.text().replace("&", ""): button for button in box.buttons()}
                answer = self.answers.pop(0) if len(buttons) > 1 and self.answers else "Cancel"
                buttons.get(answer, box.buttons()[0]).click()
