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
from ctn_gui.gui import main, messages, runner

def load_engine(self):
    print(self.parent().parent().isVisible(), "torch" in sys.modules)
    QTimer.singleShot(0, self.parent().parent().close)
    raise RuntimeError("a slip")

runner.Runner.load_engine = load_engine
messages.data_folder = lambda: pathlib.Path(os.environ["FOLDER"])
QSettings.setDefaultFormat(QSettings.Format.IniFormat)
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, os.environ["FOLDER"])
sys.exit(main([]))
"""
    ended = python(code, QT_QPA_PLATFORM="offscreen", FOLDER=str(tmp_path))
    assert (ended.returncode, ended.stdout) == (0, "True False\n")
    assert "RuntimeError: a slip" in (tmp_path / "ctn-workbench.log").read_text()
