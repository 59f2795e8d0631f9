"""Listing the files in a folder that can be opened."""

import re
from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.io.registry import ONLY_STACK_SUFFIXES, PICTURE_READ_SUFFIXES


def list_images(
    folder: str | Path, suffixes: tuple[str, ...] = PICTURE_READ_SUFFIXES
) -> list[Path]:
    """Return the files with these suffixes directly in a folder, with 2 sorted before 10.

    Hidden files are left out. The default suffixes are those of pictures.
    """
    try:
        paths = [
            path
            for path in Path(folder).iterdir()
            if path.name.lower().endswith(suffixes)
            and not path.name.startswith(".")
            and not path.is_dir()
        ]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(paths, key=_natural_sort_key)


def list_stacks(folder: str | Path) -> list[Path]:
    """Return the arrays, volumes and videos directly in a folder, with 2 sorted before 10."""
    return list_images(folder, ONLY_STACK_SUFFIXES)


def _natural_sort_key(path: Path) -> tuple[str, str]:
    """Return a key that sorts file names without regard to case, and their numbers by value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name
