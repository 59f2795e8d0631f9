"""The lessons on offer: the shipped ones, then those in the user's folder."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.lessons.reading import SUFFIX, read_lesson

# The shipped lessons' numbers, in the order of a course.
COURSE = {
    "Tensors": (1, 2, 3),
    "Restoring": (4, 5),
    "Core networks": (10, 7, 11, 6),
    "Beyond one ring": (8, 9, 12),
}
FIRST_LESSON = 10  # for someone who has just watched the first run


@dataclass(frozen=True)
class Listing:
    path: Path
    title: str
    summary: str  # or what is wrong with the file
    faulty: bool = False


def lesson_files(own_folder: Path) -> list[Path]:
    """In the order of their numbers, from 1. Each folder's files go by name."""
    shipped = Path(str(files("ctn_gui.resources") / "lessons"))
    return [
        path
        for folder in (shipped, own_folder)
        for path in sorted(folder.glob("[!.]*"), key=lambda path: path.name.casefold())
        if path.suffix.lower() == SUFFIX
    ]


def grouped(count: int) -> dict[str, tuple[int, ...]]:
    """The numbers of so many lessons under their headings: the course, then the user's own."""
    own = tuple(range(sum(map(len, COURSE.values())) + 1, count + 1))
    return COURSE | ({"Your own": own} if own else {})


def listing(path: Path) -> Listing:
    try:
        lesson = read_lesson(path)
    except InputError as error:
        return Listing(path, path.name, str(error), faulty=True)
    return Listing(path, lesson.title, lesson.summary)


def find_lesson(choice: str, own_folder: Path) -> Path:
    """The file that a number in the menu, or a path, stands for."""
    if not choice.isdecimal():
        return Path(choice)
    paths = lesson_files(own_folder)
    if not 1 <= int(choice) <= len(paths):
        raise InputError(f"There is no lesson {choice}; they go from 1 to {len(paths)}.")
    return paths[int(choice) - 1]
