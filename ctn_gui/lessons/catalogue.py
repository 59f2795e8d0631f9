"""These functions list the lessons: the shipped ones, then those in the user's folder."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.lessons.reading import SUFFIX, read_lesson

# The shipped lessons' numbers, in the order of a course.
COURSE: dict[str, tuple[int, ...]] = {
    "One lecture": (0,),
    "Tensors": (1, 2, 3),
    "Restoring": (4, 5),
    "Core networks": (10, 7, 11, 6),
    "Beyond one ring": (8, 9, 12),
}
FIRST_LESSON = 0  # for someone who has just watched the first run


@dataclass(frozen=True)
class Listing:
    """One lesson's entry in the menu."""

    path: Path
    title: str
    summary: str  # or what is wrong with the file
    faulty: bool = False


def lesson_files(own_folder: Path | None) -> list[Path]:
    """Return the shipped lesson files and then the user's, each folder sorted by name.

    A lesson's number is its position in this list, from 0.
    """
    shipped = Path(str(files("ctn_gui.resources") / "lessons"))
    return [
        path
        for folder in filter(None, (shipped, own_folder))
        for path in sorted(folder.glob("[!.]*"), key=lambda path: path.name.casefold())
        if path.suffix.lower() == SUFFIX
    ]


def numbers_by_heading(count: int) -> dict[str, tuple[int, ...]]:
    """Return the lesson numbers under each menu heading, for `count` lessons in all.

    Numbers beyond the shipped course go under "Your own".
    """
    shipped = sum(len(numbers) for numbers in COURSE.values())
    headings = dict(COURSE)
    if count > shipped:
        headings["Your own"] = tuple(range(shipped, count))
    return headings


def read_listing(path: Path) -> Listing:
    """Read a lesson file's title and summary. A faulty file gets its error as the summary."""
    try:
        lesson = read_lesson(path)
    except InputError as error:
        return Listing(path, path.name, str(error), faulty=True)
    return Listing(path, lesson.title, lesson.summary)


def find_lesson(choice: str, own_folder: Path | None = None) -> Path:
    """Return the lesson file for `choice`, which is a lesson's number or a path."""
    if not choice.isdecimal():
        return Path(choice)
    paths = lesson_files(own_folder)
    if int(choice) >= len(paths):
        raise InputError(f"There is no lesson {choice}; they go from 0 to {len(paths) - 1}.")
    return paths[int(choice)]
