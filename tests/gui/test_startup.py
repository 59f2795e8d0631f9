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


def test_the_window_is_built_without_torch():
    code = """
import sys
from PySide6.QtWidgets import QApplication
from ctn_gui.gui.application import MainWindow
application = QApplication([])
window = MainWindow()
print("torch" in sys.modules)
"""
    assert python(code, QT_QPA_PLATFORM="offscreen").stdout == "False\n"
