"""This module opens a lesson on its own sample, or on a picture that the user has chosen."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ctn_gui.core.data.data import Data
from ctn_gui.core.options import Options
from ctn_gui.document.model.document import Image
from ctn_gui.document.samples.catalogue import sample_picture
from ctn_gui.io.reading import read_stack
from ctn_gui.lessons.model import Lesson
from ctn_gui.lessons.pictures import clean_cube, clean_image, is_cube
from ctn_gui.lessons.reading import methods_of, read_lesson


@dataclass(frozen=True, eq=False)
class Photograph:
    """A picture that the user has chosen in the place of a lesson's sample."""

    name: str
    source: Data | Path | None = None  # None for the sample of this name

    def picture(self) -> Data:
        """Return the chosen picture, reading it from its file or the samples if need be."""
        if isinstance(self.source, Path):
            return read_stack(self.source)
        return self.source or sample_picture(self.name)


def open_lesson(
    path: Path,
    photograph: Photograph | None,
    solvers: Mapping[str, type[Options]] | None,
    *,
    inherited: bool = False,
) -> tuple[Lesson, Image]:
    """Read and check a lesson, and return it with the clean image that it is played on.

    Parameters
    ----------
    path : Path
        The lesson's file.
    photograph : Photograph or None
        The picture to use. None is the lesson's own sample.
    solvers : mapping or None
        The installed solvers by name, against which the runs are checked. None skips that check.
    inherited : bool
        Whether the photograph was chosen for an earlier lesson. A lesson that needs a stack then
        takes its own sample, where it would otherwise refuse the photograph.

    Raises
    ------
    InputError
        If the file is faulty, or the picture does not suit the lesson.
    """
    lesson = read_lesson(path)
    if solvers:
        methods_of(lesson, solvers)
    chosen = photograph or Photograph(lesson.sample)
    picture = chosen.picture()
    if lesson.on_stack and inherited and not is_cube(picture):
        chosen = Photograph(lesson.sample)
        picture = chosen.picture()
    clean = clean_cube if lesson.on_stack else clean_image
    return lesson, clean(chosen.name, picture, lesson.side)
