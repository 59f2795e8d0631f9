import os
import subprocess
import sys

import pytest

START = "import sys; from ctn_gui.gui import main; sys.exit(main([]))"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems ship what Qt needs")


def python(code, **environment):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "XDG_SESSION_TYPE")
    kept = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=kept | environment, capture_output=True, text=True, timeout=120
    )


@linux_only
def test_no_display_gets_a_message_not_an_abort():
    ended = python(START, QT_QPA_PLATFORM="xcb")
    assert ended.returncode == 1 and "no display" in ended.stderr and "xcb" not in ended.stderr


@linux_only
def test_a_missing_library_names_the_packages(tmp_path):
    (tmp_path / "libEGL.so.1").touch()
    ended = python(START, LD_LIBRARY_PATH=str(tmp_path), QT_QPA_PLATFORM="xcb")
    assert ended.returncode == 1 and "libEGL" in ended.stderr and "apt-get install" in ended.stderr


def test_the_window_shows_without_torch_and_logs_what_nothing_caught(tmp_path):
    code = """
import os, pathlib, sys
from PySide6.QtCore import QSettings, QTimer
from ctn_gui.gui import main
from ctn_gui.gui.model.jobs import JobQueue
from ctn_gui.gui.widgets import messages
def load_engine(self):
    print(self.parent().parent().isVisible(), "torch" in sys.modules)
    QTimer.singleShot(0, self.parent().parent().close)
    raise RuntimeError("a slip")

JobQueue.load_engine = load_engine
messages.data_folder = lambda: pathlib.Path(os.environ["FOLDER"])
QSettings.setDefaultFormat(QSettings.Format.IniFormat)
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, os.environ["FOLDER"])
sys.exit(main([]))
"""
    ended = python(code, QT_QPA_PLATFORM="offscreen", FOLDER=str(tmp_path))
    assert (ended.returncode, ended.stdout) == (0, "True False\n")
    assert "RuntimeError: a slip" in (tmp_path / "ctn-workbench.log").read_text()


FROM_FINDER = """
import argparse, sys
from PySide6.QtCore import QStandardPaths, QTimer
from PySide6.QtGui import QFileOpenEvent
from ctn_gui.gui import app as application
from ctn_gui.gui.shell import desktop
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import JobQueue

JobQueue.load_engine = lambda self: None
app = desktop.Application([])
QStandardPaths.setTestModeEnabled(True)

def follow():
    (window,) = (each for each in app.topLevelWidgets() if each.findChild(Controller))
    controller = window.findChild(Controller)
    names = [image.name for image in controller.document.images]
    if len(names) == 1 and not controller.edit_queue.busy:
        app.sendEvent(app, QFileOpenEvent(sys.argv[2]))
    elif len(names) > 1:
        print(*names)
        watch.stop()
        window.close()

QTimer.singleShot(0, lambda: app.sendEvent(app, QFileOpenEvent(sys.argv[1])))
watch = QTimer(interval=50, timeout=follow)
watch.start()
application.run(app, argparse.Namespace(files=[]))
"""


def test_files_from_the_finder_open_before_and_after_the_start(photo, tmp_path):
    command = [sys.executable, "-c", FROM_FINDER, photo("a.png"), photo("b.png")]
    own = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
    ended = subprocess.run(
        command, env=os.environ | own, capture_output=True, text=True, timeout=120
    )
    assert ended.stdout == "a.png b.png\n", ended.stderr
