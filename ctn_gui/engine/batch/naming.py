"""Which files a list of files and folders stands for, their masks, and their outputs' names."""

import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.io.atomic import check_target
from ctn_gui.io.listing import list_images, list_stacks
from ctn_gui.io.registry import (
    ONLY_STACK_SUFFIXES,
    PICTURE_READ_SUFFIXES,
    READ_SUFFIXES,
    WRITE_SUFFIXES,
    stem_of,
    suffix_of,
)

_MASK_ENDINGS = ("_mask", "-mask")


def identity(path: Path) -> str:
    """Return a string that is equal for two paths to one file, which need not exist."""
    return os.path.normcase(os.path.realpath(path))


def find_inputs(
    inputs: Iterable[str | Path], without: Iterable[Path] = (), *, as_stacks: bool = False
) -> list[Path]:
    """Expand files and folders into a list of files, each once, in the order given.

    A folder stands for its pictures or, if it has none, for its arrays, volumes and videos. With
    `as_stacks` it stands for itself. `without` leaves files out of folders' listings.
    """
    unwanted = {identity(path) for path in without}
    found: dict[tuple[str, str], Path] = {}
    for given in map(Path, inputs):
        if not os.path.lexists(given):
            raise InputError(f"There is no file or folder {given}.")
        paths = [given]
        if given.is_dir() and not as_stacks:
            for listing in (list_images, list_stacks):
                if paths := [path for path in listing(given) if identity(path) not in unwanted]:
                    break
            if not paths:
                raise InputError(f"There are no pictures directly in the folder {given}.")
        for path in paths:
            found.setdefault((identity(path.parent), path.name), path)
    return list(found.values())


def list_files(folder: Path) -> list[Path]:
    """Return the pictures and the stacks directly in a folder."""
    return list_images(folder, READ_SUFFIXES)


def subfolders(folder: Path, without: Iterable[Path] = ()) -> list[Path]:
    """Return a folder's subfolders that hold pictures, at any depth.

    Hidden ones, links and those in `without` are left out.
    """
    unwanted, found = set(map(identity, without)), []

    def refuse(error: OSError) -> None:
        """Raise an InputError for a folder that cannot be listed."""
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.")

    for name, below, _ in os.walk(folder, onerror=refuse):
        here = Path(name)
        below[:] = sorted(
            each for each in below if each[0] != "." and identity(here / each) not in unwanted
        )
        if here != folder and list_files(here):
            found.append(here)
    return found


class MaskFolder:
    """Finds the mask for cat.jpg: cat.jpg, else cat.jpg.*, cat_mask.*, cat-mask.* or cat.*."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self.marked = []  # the files whose names say that they are masks
        for path in list_files(folder):
            self._by_stem[_comparable(stem_of(path))].append(path)
            if _comparable(stem_of(path)).endswith(_MASK_ENDINGS):
                self.marked.append(path)

    def mask_for(self, source: Path) -> Path:
        """Return the one mask whose name matches this picture's, or raise an InputError."""
        stem = _comparable(stem_of(source))
        choices = [self._by_stem[stem + ending] for ending in _MASK_ENDINGS]
        # Beside the pictures themselves, only the ending tells a mask from a picture.
        if identity(source.parent) != identity(self._folder):
            namesakes = self._by_stem[stem]
            exact = [path for path in namesakes if path.name == source.name]
            choices = [exact, self._by_stem[_comparable(source.name)], *choices, namesakes]
        matches = next(filter(None, choices), [])
        if source.suffix.lower() in PICTURE_READ_SUFFIXES:  # an array beside a mask is no rival
            matches = [m for m in matches if m.suffix.lower() in PICTURE_READ_SUFFIXES] or matches
        if len(matches) > 1:
            names = " and ".join(path.name for path in matches)
            raise InputError(f"The masks {names} both match its name; keep one.")
        if not matches:
            raise InputError(f"There is no mask of this name in {self._folder}.")
        return matches[0]


def output_names(
    sources: Sequence[Path], suffix: str | None = None, *, one_frame: bool = False
) -> list[str]:
    """Return a name for each source's result, all different even where case is ignored.

    A file keeps its name, with `suffix` if given, or .png if its own format cannot be written.
    After a clash it becomes cat.heic.png, and then cat-2.png. `one_frame` of a stack is a .tif.
    """

    def first_choice(source: Path) -> str:
        """Return the name that a source's result gets if nothing clashes with it."""
        own = suffix_of(source)
        if suffix is None and one_frame and own in ONLY_STACK_SUFFIXES:
            return f"{stem_of(source)}.tif"
        keeps = suffix is None and own in WRITE_SUFFIXES
        return source.name if keeps else stem_of(source) + (suffix or ".png")

    wanted = list(map(first_choice, sources))
    # Files that keep their own name choose first.
    order = sorted(range(len(sources)), key=lambda index: wanted[index] != sources[index].name)
    owners = {_comparable(wanted[index]): index for index in reversed(order)}
    names = list(wanted)
    for index in order:
        source, name = sources[index], Path(wanted[index])
        ending = name.name.removeprefix(stem := stem_of(name))
        spelled_out = [source.name + ending] if source.suffix != name.suffix else []
        numbered = (f"{stem}-{number}{ending}" for number in itertools.count(2))
        for candidate in itertools.chain([name.name], spelled_out, numbered):
            if owners.setdefault(_comparable(candidate), index) == index:
                names[index] = candidate
                break
    return names


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse outputs that would replace an input or, without consent, any other file."""
    needed = set(map(identity, inputs))
    for path in outputs:
        if identity(path) in needed:
            raise InputError(f"The result {path} would replace an input.")
        check_target(path, overwrite=overwrite)


def unused_path(parent: Path, name: str) -> Path:
    """Return the absolute path of `name` in a folder or, if that exists, of `name-2` and so on."""
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    paths = (parent.absolute() / each for each in itertools.chain([name], numbered))
    return next(path for path in paths if not os.path.lexists(path))


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, or raise an InputError."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error


def _comparable(name: str) -> str:
    """Return a name as macOS and Windows compare it: in one case and one Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()
