"""The list of recently used files."""

from pathlib import Path

from PySide6.QtCore import QSettings

_LENGTH = 10


def paths() -> list[Path]:
    """Return the recently used files, latest first."""
    names = QSettings().value("recent", [], list)
    return [Path(name) for name in names] if isinstance(names, list) else []


def add(path: Path) -> None:
    """Put a file at the top of the recently used files."""
    latest_first = dict.fromkeys([path.absolute(), *paths()])
    QSettings().setValue("recent", [str(each) for each in latest_first][:_LENGTH])


def clear() -> None:
    """Empty the list of recently used files."""
    QSettings().remove("recent")
