"""The dialogs that ask for files and folders. They start in the folder that was last used."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget

from ctn_gui.gui.widgets.messages import ask

EXACT_KINDS = {"PNG": (".png",), "TIFF": (".tif", ".tiff")}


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


def _last_folder() -> str:
    """Return the folder that a file dialog was last used in, or the home folder."""
    return str(QSettings().value("folder", str(Path.home())))


def _remember_folder(path: Path) -> Path:
    """Store a path's folder as the start of the next file dialog, and return the path."""
    QSettings().setValue("folder", str(path.parent))
    return path
