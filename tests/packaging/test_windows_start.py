import sys
from types import SimpleNamespace

import pytest

from ctn_gui.gui import startup


@pytest.mark.parametrize("console", [True, False])
def test_a_missing_visual_cpp_runtime_is_named(monkeypatch, capsys, console):
    def load(name):
        raise FileNotFoundError(name)

    boxes = []
    user32 = SimpleNamespace(MessageBoxW=lambda owner, text, *_: boxes.append(text))
    windows = SimpleNamespace(platform="win32", stderr=sys.stderr if console else None)
    monkeypatch.setattr(startup, "sys", windows)
    monkeypatch.setattr(
        startup, "ctypes", SimpleNamespace(CDLL=load, windll=SimpleNamespace(user32=user32))
    )
    assert startup.main([]) == 1
    assert "vc_redist.x64.exe" in (capsys.readouterr().err if console else boxes[0])
