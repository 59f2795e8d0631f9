"""Zoom buttons and keys for a page whose pictures have a camera of their own."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QToolButton, QWidget

from ctn_gui.gui.viewer.picture_view import PictureView
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme


class ZoomButtons(QWidget):
    """Acts on the camera of `view`. In a view that it `watches`, so do the keys + - 0 and 1."""

    def __init__(self, view: PictureView) -> None:
        super().__init__()
        camera, keys = view.camera, Qt.Key
        self._keys: dict[int, Callable[[], None]] = {}
        layout = ui.row(spacing=0)
        for name, icon, shortcuts, act in (
            ("Zoom out", "magnify-minus-outline", [keys.Key_Minus], lambda: view.zoom_by(2**-0.5)),
            (
                "Zoom in",
                "magnify-plus-outline",
                [keys.Key_Plus, keys.Key_Equal],
                lambda: view.zoom_by(2**0.5),
            ),
            ("Fit", "fit-to-screen-outline", [keys.Key_0], camera.fit),
            ("Actual size", "numeric-1-box-outline", [keys.Key_1], view.actual_size),
        ):
            button = QToolButton()
            button.setIcon(theme().icon(icon))
            button.setIconSize(QSize(18, 18))
            ui.describe(button, name, f"{name}, in all the pictures. ({chr(shortcuts[0])})")
            button.clicked.connect(lambda _=False, act=act: act())
            layout.addWidget(button)
            self._keys |= dict.fromkeys(shortcuts, act)
        self.setLayout(layout)

    def watch(self, view: PictureView) -> None:
        view.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.key() not in self._keys:
            return False
        if event.modifiers() & Qt.KeyboardModifier.AltModifier and event.key() == Qt.Key.Key_1:
            return False  # the shortcut of the first page
        # Accepting the override keeps the window's own shortcuts from zooming the hidden canvas.
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            self._keys[event.key()]()
        return True
