"""Messages and questions. Everything shown here is plain text, never markup."""

import html
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QLabel, QMessageBox, QWidget

from ctn_gui.core import errors
from ctn_gui.gui.widgets.theme import theme

EXACT_KINDS = {"PNG": (".png",), "TIFF": (".tif", ".tiff")}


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


def choose_files(parent: QWidget, title: str, kind: str, *suffixes: str) -> list[Path]:
    """Ask the user for files to open, and return their paths. Cancel gives an empty list."""
    names, _ = QFileDialog.getOpenFileNames(
        parent, title, _last_folder(), _filters_with_all_files(kind, suffixes)
    )
    return [_remember_folder(Path(name)) for name in names]


def choose_file(parent: QWidget, title: str, kind: str = "", *suffixes: str) -> Path | None:
    """Ask the user for one file to open, and return its path, or None for Cancel."""
    filters = _filters_with_all_files(kind, suffixes)
    name, _ = QFileDialog.getOpenFileName(parent, title, _last_folder(), filters)
    return _remember_folder(Path(name)) if name else None


def choose_folder(parent: QWidget, title: str) -> Path | None:
    """Ask the user for a folder, and return its path, or None for Cancel."""
    name = QFileDialog.getExistingDirectory(parent, title, _last_folder())
    return _remember_folder(Path(name)) if name else None


def choose_destination(
    parent: QWidget, title: str, suggestion: str | Path, kinds: Mapping[str, Sequence[str]]
) -> Path | None:
    """Ask the user where to save, and return the path, or None for Cancel.

    If the file exists, the user has agreed to replace it. `kinds` maps a name, such as "PNG", to
    its suffixes. A bare name gets the chosen kind's suffix, which is empty for a folder.
    """
    filters = {_name_filter(kind, suffixes): suffixes for kind, suffixes in kinds.items()}
    start = Path(_last_folder(), suggestion)
    first = next((text for text, each in filters.items() if _has_suffix(start, each)), "")
    name, chosen = QFileDialog.getSaveFileName(parent, title, str(start), ";;".join(filters), first)
    if not name:
        return None
    path = _remember_folder(Path(name))
    if any(_has_suffix(path, suffixes) for suffixes in kinds.values()):
        return path
    # The dialog asked about the name as typed, which is not the one that will be written.
    path = path.with_name(path.name + filters.get(chosen, next(iter(filters.values())))[0])
    if path.exists() and not ask(parent, title, f"{path.name} already exists.", "Replace"):
        return None
    return path


def _has_suffix(path: Path, suffixes: Sequence[str]) -> bool:
    """Return whether a file's name ends in one of these suffixes, in any case."""
    return path.name.lower().endswith(tuple(filter(None, suffixes)))


def _name_filter(kind: str, suffixes: Sequence[str]) -> str:
    """Return a file dialog's filter for one kind, such as "TIFF (*.tif *.tiff)"."""
    return f"{kind} ({' '.join('*' + suffix for suffix in suffixes)})"


def _filters_with_all_files(kind: str, suffixes: Sequence[str]) -> str:
    """Return a file dialog's filters: this kind, if there is one, and then "All files".

    Patterns are case-sensitive in some dialogs, and a file's content decides anyway.
    """
    return f"{_name_filter(kind, suffixes)};;All files (*)" if kind else "All files (*)"


def _message_box(parent: QWidget | None, icon: str, title: str, text: str) -> QMessageBox:
    """Return a message box with an icon, a title and plain text, but no buttons yet."""
    box = QMessageBox(parent)
    box.setIconPixmap(theme().icon(icon, "accent").pixmap(36, 36))
    box.setText(title)
    box.setInformativeText(text)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return box


def _last_folder() -> str:
    """Return the folder that a file dialog was last used in, or the home folder."""
    return str(QSettings().value("folder", str(Path.home())))


def _remember_folder(path: Path) -> Path:
    """Store a path's folder as the start of the next file dialog, and return the path."""
    QSettings().setValue("folder", str(path.parent))
    return path
