"""Writing a document's pictures to a folder, each under its own name."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ctn_gui.core.options import Value
from ctn_gui.document.current import ImageState
from ctn_gui.document.model.document import Document, Image
from ctn_gui.engine.batch import naming
from ctn_gui.io import writing
from ctn_gui.io.formats.stack_layout import source_format
from ctn_gui.io.registry import (
    PICTURE_WRITE_SUFFIXES,
    READ_SUFFIXES,
    WRITE_SUFFIXES,
    find_format,
    format_for,
    own_suffix,
    stem_of,
    suffix_of,
)
from ctn_gui.io.writing import save_losses

_UNSAFE = r"[/\\\x00-\x1f\x7f\ud800-\udfff]"
_UNSAFE_ON_WINDOWS = r'[<>:"|?*]|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$))'
_WINDOWS = os.name == "nt"
_LONGEST_STEM = 220  # in bytes, which leaves room for numbers and a suffix within 255


@dataclass(frozen=True)
class Output:
    """One file of an export: its path, and the state of the image that goes into it."""

    path: Path
    state: ImageState

    @property
    def exists(self) -> bool:
        """Return whether the path is taken, even by a broken link."""
        return os.path.lexists(self.path)

    def write(self, *, overwrite: bool = False, **options: Value) -> list[str]:
        """Write the picture, and return a sentence for each thing that the file lacks."""
        picture = self.state.picture()
        losses = save_losses(self.path, picture, **options)
        naming.make_folder(self.path.parent)
        writing.write(self.path, picture, overwrite=overwrite, **options)
        return [*self.state.unfinished_warnings(), *losses]


def plan(
    document: Document, folder: Path, *, runs: bool = False, avoid: Iterable[Path] = ()
) -> list[Output]:
    """Return an output for each image's current state and, with `runs`, for each run.

    No two outputs have the same name, and none has the name of a picture in `avoid`.
    """
    taken = [path for path in avoid if suffix_of(path) in WRITE_SUFFIXES]
    states = [ImageState.current(document, image) for image in document.images]
    namesakes = Counter(image.name for image in document.images)
    wanted = [file_name(image, framed=namesakes[image.name] > 1) for image in document.images]
    names = _make_distinct(wanted, taken)
    if runs:
        own = {image.id: name for image, name in zip(document.images, names, strict=True)}
        states += [ImageState(run.image, run) for run in document.runs]
        numbered = [_with_run_number(own[run.image.id], run.number) for run in document.runs]
        names += _make_distinct(numbered, [*taken, *names])
    return [Output(folder / name, state) for name, state in zip(names, states, strict=True)]


def file_name(image: Image, *, framed: bool = False) -> Path:
    """Return a safe file name for an image, with a suffix whose format holds its values.

    The name points to no other folder. `framed` adds the number of the image's frame, if its file
    has several.
    """
    unsafe = f"{_UNSAFE}|{_UNSAFE_ON_WINDOWS}" if _WINDOWS else _UNSAFE
    name = Path(re.sub(unsafe, "_", image.name.strip(". "), flags=re.IGNORECASE) or "picture")
    picture, known = image.picture, suffix_of(name) in READ_SUFFIXES
    stem = stem_of(name) if known else name.name
    suffix = name.name.removeprefix(stem)
    if "stack" in picture.origin or picture.is_stack:
        fits = (own := find_format(name)) and own.name == source_format(picture)
    else:
        writable = suffix.lower() in PICTURE_WRITE_SUFFIXES
        fits = writable and picture.pixels.dtype.name in format_for(name).types
    suffix = suffix if fits else own_suffix(picture)
    frame = f"-frame{picture.frame + 1}" if framed and picture.frames > 1 else ""
    if excerpt := image.excerpt:
        frame = f"-slices{excerpt.start + 1}-{excerpt.start + excerpt.count}"
    return Path(stem.encode()[:_LONGEST_STEM].decode(errors="ignore") + frame + suffix)


def _with_run_number(name: Path, run: int) -> Path:
    """Return a file name with a run's number before the suffix, such as "cat-run3.png"."""
    return Path(f"{stem_of(name)}-run{run}{name.name.removeprefix(stem_of(name))}")


def _make_distinct(wanted: list[Path], taken: list[Path]) -> list[Path]:
    """Return the `wanted` names, changed so that they differ from each other and `taken`."""
    return [Path(name) for name in naming.output_names([*taken, *wanted])[len(taken) :]]


def suggested_path(image: Image, word: str, suffix: str) -> Path:
    """Return the path "NAME-WORD.SUFFIX" in the folder of the image's own file.

    The name is made safe first, because a name from a project could point to another folder.
    """
    name = f"{stem_of(file_name(image, framed=True))}-{word}{suffix}"
    return Path(image.source).with_name(name) if image.source else Path(name)
