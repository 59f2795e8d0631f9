"""What the systems' desktops do differently: keys that they keep, and how they hand over files."""

import sys
from pathlib import Path

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QFileOpenEvent, QKeySequence
from PySide6.QtWidgets import QApplication

# Qt's Ctrl is the Command key there, and its Alt is Option.
_ON_MACOS = {
    "F11": "Ctrl+Shift+F",  # shows the desktop
    "Ctrl+Shift+A": "Ctrl+Alt+A",  # searches the man pages
    **{f"Alt+{digit}": f"Ctrl+Alt+{digit}" for digit in range(1, 8)},  # type characters
}


def shortcuts(keys: str, platform: str = sys.platform) -> list[QKeySequence]:
    """Return the key sequences of text such as "Ctrl+R; F5", avoiding those that macOS takes."""
    instead = _ON_MACOS if platform == "darwin" else {}
    return [QKeySequence(instead.get(each, each)) for each in keys.split("; ") if each]


class Application(QApplication):
    """A QApplication that emits `file_opened` when the desktop hands it a file."""

    file_opened = Signal(object)  # a Path from the Finder or the Dock, which pass no arguments

    def event(self, event: QEvent) -> bool:
        """Emit `file_opened` for a file-open event, and leave all other events to Qt."""
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_opened.emit(Path(event.file()))
            return True
        return super().event(event)
