"""The Help menu's two dialogs."""

import html
import platform
from functools import partial
from importlib import metadata

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QKeySequence
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QTextBrowser, QWidget

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.theme import resource

_PACKAGES = ("torch", "numpy", "PySide6-Essentials", "pyqtgraph", "Pillow", "scikit-image")
_GESTURES = {
    "Zoom at the cursor": "Wheel",
    "Pan with any tool": "Space + drag, or middle button",
    "See the original": "Hold O",
    "Inspect a pixel with any tool": "Alt + click",
    "Cancel a stroke, or its repair": "Esc",
    "Pan": "Arrow keys",
    "Another slice of a stack": "Left or Right, or Ctrl + wheel",
    "Inspect the central pixel": "Enter",
    "Move the before / after slider": "Shift + Left or Right",
}


def system_report(engine: Engine | None) -> str:
    """Return the versions, the platform and the devices as text, for a bug report."""
    lines = [
        f"CTN Workbench {metadata.version('ctn-workbench')}",
        f"Python {platform.python_version()} on {platform.platform()}",
        *(f"{name} {metadata.version(name)}" for name in _PACKAGES),
        f"Display: {QApplication.platformName()}",
        f"Devices: {'; '.join(engine.devices.values()) if engine else 'still loading'}",
    ]
    if engine:
        lines += filter(None, (engine.advice, *engine.faults))
    return "\n".join(lines)


class Help:
    """The Help menu's commands: the list of keyboard shortcuts, and About."""

    def __init__(self, controller: Controller, shell: Shell) -> None:
        self._jobs, self._shell, add = controller.jobs, shell, shell.menus["Help"].add
        add("Keyboard &shortcuts", "List the shortcuts.", self.show_shortcuts, keys="F1")
        add("&About", "Versions and device, for a bug report.", self.show_about)

    def show_about(self) -> None:
        """Open the About dialog, with the versions and devices ready to copy."""
        text, icon = system_report(self._jobs.engine), ui.label()
        icon.setPixmap(QIcon(str(resource("icon.svg"))).pixmap(56, 56))
        purpose = "Restore images, teach tensor decomposition, and inspect Core Tensor Networks."
        title = ui.label("CTN Workbench", "heading"), ui.label(purpose, "muted", wrap=True)
        header = ui.row(icon, (ui.column(*title, spacing=2), 1), spacing=12)
        details = QPlainTextEdit(text, readOnly=True, tabChangesFocus=True)
        details.setAccessibleName("Versions and device")
        log = ui.label(f"Unexpected errors are logged in {messages.log_path()}", "muted", wrap=True)
        log.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        take = partial(QApplication.clipboard().setText, text)
        copy = ui.button("Copy", "Copy this for a bug report.", take, "content-copy")
        self._show_dialog("About", ui.column(header, details, log, spacing=10), (500, 380), copy)

    def show_shortcuts(self) -> None:
        """Open a dialog that lists the menus' shortcuts and the gestures on the picture."""
        groups, native = {"On the picture": _GESTURES}, QKeySequence.SequenceFormat.NativeText
        for title, menu in self._shell.menus.bar.items():
            keys = {each.iconText(): each.shortcut().toString(native) for each in menu.actions()}
            groups[title] = {name: each for name, each in keys.items() if each}
        rows = []
        for title in filter(groups.get, groups):
            rows.append(f"<tr><th align=left style='padding-top: 10px'>{title}</th></tr>")
            rows += [
                f"<tr><td>{html.escape(name)}</td><td>{html.escape(keys)}</td></tr>"
                for name, keys in groups[title].items()
            ]
        table = QTextBrowser()
        table.setTabChangesFocus(True)
        table.setAccessibleName("Keyboard shortcuts")
        table.setHtml(f"<table width=100% cellpadding=2>{''.join(rows)}</table>")
        self._show_dialog("Keyboard shortcuts", table, (480, 560))

    def _show_dialog(
        self, title: str, content: ui.Part, size: tuple[int, int], *buttons: QWidget
    ) -> None:
        """Open a dialog that is not modal, with this content, these buttons and Close."""
        dialog = QDialog(self._shell.dialog_parent)
        dialog.setWindowTitle(title)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        close = ui.button("Close", "Close this dialog.", dialog.close)
        dialog.setLayout(ui.column(content, ui.row(*buttons, None, close), margin=14, spacing=10))
        dialog.resize(*size)
        dialog.show()
