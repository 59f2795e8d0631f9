"""The main window. It only passes on what happens to it: `Shell` is what features get."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow


class MainWindow(QMainWindow):
    """The main window, which turns drops, keys, resizing and closing into signals."""

    closing = Signal(object)  # the QCloseEvent, which a receiver may ignore
    closed = Signal()
    dropped = Signal(object)  # QMimeData with files or a picture
    key_held = Signal(int, bool)  # a plain key that no widget took, down or up
    activated = Signal(bool)
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """Accept a drag that holds a picture or local files."""
        data = event.mimeData()
        if data.hasImage() or any(url.isLocalFile() for url in data.urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        """Accept a drop as a copy, and emit its data as `dropped`."""
        # Never accept a move: the file manager would delete the file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.dropped.emit(event.mimeData())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Emit `key_held` for a key that is pressed without modifiers."""
        if not event.modifiers():
            self.key_held.emit(event.key(), True)
        super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        """Emit `key_held` for a key that is released, but not for an auto-repeat."""
        if not event.isAutoRepeat():
            self.key_held.emit(event.key(), False)

    def changeEvent(self, event: QEvent) -> None:
        """Emit `activated` when the window becomes active or inactive."""
        if event.type() == QEvent.Type.ActivationChange:
            self.activated.emit(self.isActiveWindow())
        super().changeEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Emit `closing`, and then `closed` unless a receiver has refused to close."""
        event.accept()
        self.closing.emit(event)
        if event.isAccepted():
            self.closed.emit()
