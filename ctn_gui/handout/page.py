"""This module writes a lesson as one HTML page, within a limit on its size."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import jinja2

from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Watcher
from ctn_gui.document.model.document import Image
from ctn_gui.handout.images import ImageStore
from ctn_gui.handout.model import Section, Slider, Still
from ctn_gui.handout.playback import Playback
from ctn_gui.handout.sections import play_sections
from ctn_gui.handout.svg import Painter, equation_markup, image_symbol
from ctn_gui.io.atomic import check_target, write_bytes
from ctn_gui.lessons.model import Lesson
from ctn_gui.lessons.text import to_html

MOST_BYTES = 15_000_000
MOST_STEPS = 60
# Pictures are made smaller before any slider is left with fewer positions than this.
_FEW_STILLS = 5
_MOST_HALVINGS = 2


@dataclass(frozen=True)
class Written:
    """The size of a handout in bytes, and a sentence on each thing that was reduced to fit."""

    size: int
    notices: tuple[str, ...]


def write_handout(
    path: Path, lesson: Lesson, clean: Image, watcher: Watcher | None = None, *, overwrite: bool
) -> Written:
    """Play a whole lesson, and write it as a page that needs no other file and no network.

    Parameters
    ----------
    path : Path
        Where to write. The file appears only when it is complete.
    lesson, clean : Lesson, Image
        The lesson and the picture that it is played on, as `open_lesson` returns them.
    watcher : Watcher, optional
        It gets the progress through the lesson, and can stop the work.
    overwrite : bool
        Whether an existing file may be replaced.

    Raises
    ------
    InputError
        If the lesson is faulty or too long, or if the file cannot be written.
    Stopped
        If the watcher asked for a stop. Nothing is written then.
    """
    check_target(path, overwrite=overwrite)
    if len(lesson.steps) > MOST_STEPS:
        raise InputError(
            f"A handout may have {MOST_STEPS} steps, and {lesson.path.name} has"
            f" {len(lesson.steps)}. Split the lesson."
        )
    playback, painter = Playback(lesson, clean, watcher or Watcher()), Painter()
    sections = list(play_sections(playback, painter))

    def render() -> bytes:
        """Return the page as it stands."""
        playback.report("writing the page", 1)
        return _render(lesson, clean.name, sections, painter.images)

    sliders = [slider for section in sections for slider in section.sliders]
    content, notices = _fit(render, sliders, painter.images)
    write_bytes(path, content, overwrite=overwrite)
    return Written(len(content), notices)


def _fit(
    render: Callable[[], bytes], sliders: Sequence[Slider], images: ImageStore
) -> tuple[bytes, tuple[str, ...]]:
    """Reduce the sliders and the images until the page fits. Return it, and what was reduced.

    The heaviest sliders lose positions first. Then the images are halved, and at last the sliders
    keep only the still that they open on. Raises InputError if that is not enough.
    """
    reduced: dict[str, None] = {}
    halvings = 0
    while (excess := len(content := render()) - MOST_BYTES) >= 0:
        if _thin(sliders, images, excess, _FEW_STILLS):
            reduced["some sliders have fewer positions"] = None
        elif halvings < _MOST_HALVINGS:
            images.shrink()
            halvings += 1
            reduced["the pictures are smaller"] = None
        elif _thin(sliders, images, excess, 1):
            reduced["some figures have no slider"] = None
        else:
            raise InputError(
                f"The page would take {len(content) / 1e6:.1f} MB even with small pictures and no"
                f" sliders, and a handout may take {MOST_BYTES / 1e6:g} MB. Split the lesson."
            )
    return content, tuple(f"To stay under {MOST_BYTES / 1e6:g} MB, {each}." for each in reduced)


def _thin(sliders: Sequence[Slider], images: ImageStore, excess: int, fewest: int) -> bool:
    """Halve the heaviest sliders of more than `fewest` stills, to save about `excess` bytes.

    Return whether there was any such slider.
    """
    weights = {each: _weight(each.stills, images) for each in sliders if len(each.stills) > fewest}
    found = bool(weights)
    while weights and excess >= 0:
        heaviest = max(weights, key=weights.__getitem__)
        heaviest.halve()
        left = _weight(heaviest.stills, images)
        excess -= weights.pop(heaviest) - left
        if len(heaviest.stills) > fewest:
            weights[heaviest] = left
    return found


def _weight(stills: Sequence[Still], images: ImageStore) -> int:
    """Return about how many bytes some stills take in the page."""
    pieces = {piece for still in stills for piece in still.markup}
    return sum(map(len, pieces)) + sum(map(images.size, _images_of(stills)))


def _images_of(stills: Iterable[Still]) -> list[int]:
    """Return the numbers of the images that some stills use, each once and in order."""
    return sorted({number for still in stills for number in still.images})


def _render(lesson: Lesson, picture: str, sections: Sequence[Section], images: ImageStore) -> bytes:
    """Return the bytes of the page."""
    folder = files("ctn_gui.resources") / "handout"
    source, style, script = (
        (folder / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js")
    )
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    sliders = [slider for section in sections for slider in section.sliders]
    moving = [slider for slider in sliders if len(slider.stills) > 1]
    opening = _images_of(slider.first for slider in sliders)
    page = template.render(
        lesson=lesson,
        picture=picture,
        sections=sections,
        moving=moving,
        symbols=[image_symbol(number, images) for number in opening],
        recording=_recording(moving, images, loaded=set(opening)),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        prose=to_html,
        equation_markup=equation_markup,
        version=version("ctn-workbench"),
    )
    return page.encode(errors="replace")  # a file's name may not be valid Unicode


def _recording(
    sliders: Sequence[Slider], images: ImageStore, loaded: set[int]
) -> dict[str, object]:
    """Return the sliders' stills as data for the page's script, with each piece of markup once.

    It also holds the images that are not `loaded` with the page. A browser takes seconds to load
    thousands of them, so the script adds a slider's own when that comes near the screen.
    """
    pieces: dict[str, int] = {}

    def numbers(markup: Iterable[str]) -> list[int]:
        """Return the place of each piece of markup in `pieces`, adding those that are new."""
        return [pieces.setdefault(piece, len(pieces)) for piece in markup]

    recorded = []
    for slider in sliders:
        later = (number for number in _images_of(slider.stills) if number not in loaded)
        stills = [
            {"label": e.label, "title": e.title, "caption": e.caption, "pieces": numbers(e.markup)}
            for e in slider.stills
        ]
        symbols = numbers(image_symbol(number, images) for number in later)
        recorded.append({"stills": stills, "symbols": symbols})
    return {"pieces": list(pieces), "sliders": recorded}
