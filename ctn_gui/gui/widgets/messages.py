"""Messages and questions. Everything shown here is plain text, never markup."""

import html
from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtWidgets import QInputDialog, QLabel, QMessageBox, QWidget

from ctn_gui.core import errors
from ctn_gui.gui.widgets.theme import theme


def tooltip(text: str) -> str:
    """Return text as a tooltip that wraps, and in which a file's name cannot act as HTML."""
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>"


def menu_text(text: str) -> str:
    """Return text escaped for a menu, tab or button, where "&" would mark a shortcut."""
    return text.replace("&", "&&").replace("\t", " ")


def data_folder() -> Path:
    """Return the user's folder for the log, the recovery files and their own lessons."""
    return Path(
        QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation)
    )


def log_path() -> Path:
    """Return the path of the file in which unexpected errors are logged."""
    return data_folder() / "ctn-workbench.log"


def explain(error: BaseException) -> str:
    """Return an error's message for the user. An unexpected error is also logged."""
    text = errors.explain(error)
    return text if errors.is_expected(error) else f"{text}\n\nThe details are in {log_path()}"


def show_error(
    parent: QWidget | None, title: str, error: BaseException | str, details: str = ""
) -> None:
    """Open a message box with an error, and return without waiting for it to close."""
    text = error if isinstance(error, str) else explain(error)
    box = _message_box(parent, "alert-circle-outline", title, text)
    box.setDetailedText(details)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask(parent: QWidget | None, title: str, text: str, *answers: str) -> str | None:
    """Ask a question in a modal box, and return the chosen answer, or None for Cancel.

    The first answer is the default.
    """
    box = _message_box(parent, "help-circle-outline", title, text)
    roles = QMessageBox.ButtonRole
    buttons = [
        box.addButton(answer, roles.DestructiveRole if index else roles.AcceptRole)
        for index, answer in enumerate(answers)
    ]
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[0])
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return next((a for a, button in zip(answers, buttons, strict=True) if button is clicked), None)


def choose_entry(
    parent: QWidget,
    title: str,
    question: str,
    entries: Mapping[str, str],
    then: Callable[[str], object],
) -> None:
    """Open a list to choose a name from, and return at once. `then` gets the chosen name.

    `entries` maps each name to a few words about it.
    """
    names = {f"{name}  ({words})": name for name, words in entries.items()}
    dialog = QInputDialog(parent)
    dialog.setOption(dialog.InputDialogOption.UseListViewForComboBoxItems)
    dialog.setWindowTitle(title)
    dialog.setLabelText(menu_text(question))
    dialog.setComboBoxItems(list(names))
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
    dialog.textValueSelected.connect(lambda text: then(names[text]))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


def _message_box(parent: QWidget | None, icon: str, title: str, text: str) -> QMessageBox:
    """Return a message box with an icon, a title and plain text, but no buttons yet."""
    box = QMessageBox(parent)
    box.setIconPixmap(theme().icon(icon, "accent").pixmap(36, 36))
    box.setText(title)
    box.setInformativeText(text)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return box
