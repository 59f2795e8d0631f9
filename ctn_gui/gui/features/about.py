"""The Help menu's two dialogs."""

import html
import platform
from importlib import metadata
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QKeySequence
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QTextBrowser, QWidget

from ctn_gui.gui.model.runner import Engine
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.theme import resource

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

_PACKAGES = ("torch", "numpy", "PySide6-Essentials", "pyqtgraph", "Pillow", "scikit-image")
_GESTURES = {
    "Zoom at the cursor": "Wheel",
    "Pan with any tool": "Space + drag, or middle button",
    "See the original": "Hold O",
    "Inspect a pixel with any tool": "Alt + click",
    "Cancel a stroke, or its repair": "Esc",
    "Pan": "Arrow keys",
    "Inspect the central pixel": "Enter",
    "Move the before / after slider": "Shift + Left or Right",
}


def report(engine: Engine | None) -> str:
    """What a bug report needs."""
    lines = [
        f"CTN Workbench {metadata.version('ctn-workbench')}",
        f"Python {platform.python_version()} on {platform.platform()}",
        *(f"{name} {metadata.version(name)}" for name in _PACKAGES),
        f"Display: {QApplication.platformName()}",
        f"Devices: {'; '.join(engine.devices.values()) if engine else 'still loading'}",
    ]
    return "\n".join([*lines, engine.advice] if engine and engine.advice else lines)


def show_about(window: "MainWindow") -> None:
    text = report(window.controller.runner.engine)
    icon = ui.label()
    icon.setPixmap(QIcon(str(resource("icon.svg"))).pixmap(56, 56))
    purpose = "Restore images, teach tensor decomposition, and inspect Core Tensor Networks."
    title = ui.column(
        ui.label("CTN Workbench", "heading"),
        ui.label(purpose, "muted", wrap=True),
        spacing=2,
    )
    header = ui.row(icon, spacing=12)
    header.addLayout(title, 1)
    details = QPlainTextEdit(text, readOnly=True, tabChangesFocus=True)
    details.setAccessibleName("Versions and device")
    log = ui.label(f"Unexpected errors are logged in {messages.log_path()}", "muted", wrap=True)
    log.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    copy = ui.button(
        "Copy",
        "Copy this for a bug report.",
        lambda: QApplication.clipboard().setText(text),
        "content-copy",
    )
    _show(
        window,
        "About",
        ui.holder(ui.column(header, details, log, spacing=10)),
        (500, 380),
        copy,
    )


def show_shortcuts(window: "MainWindow") -> None:
    groups = {"On the picture": _GESTURES}
    for entry in window.menuBar().actions():
        actions = window.menu(entry.text()).actions()
        groups[entry.iconText()] = {
            action.iconText(): action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            for action in actions
            if not action.shortcut().isEmpty()
        }
    rows = []
    for title, shortcuts in groups.items():
        rows += [
            f"<tr><th align=left style='padding-top: 10px'>{html.escape(title)}</th></tr>"
        ] * bool(shortcuts)
        rows += [
            f"<tr><td>{html.escape(name)}</td><td>{html.escape(keys)}</td></tr>"
            for name, keys in shortcuts.items()
        ]
    table = QTextBrowser()
    table.setTabChangesFocus(True)
    table.setAccessibleName("Keyboard shortcuts")
    table.setHtml(f"<table width=100% cellpadding=2>{''.join(rows)}</table>")
    _show(window, "Keyboard shortcuts", table, (480, 560))


def _show(
    parent: QWidget, title: str, content: QWidget, size: tuple[int, int], *buttons: QWidget
) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    close = ui.button("Close", "Close this dialog.", dialog.close)
    dialog.setLayout(ui.column(content, ui.row(*buttons, None, close), margin=14, spacing=10))
    dialog.resize(*size)
    dialog.show()
