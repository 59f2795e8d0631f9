"""The `ctn` line that repeats a run of the window."""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctn_gui.core.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.folding import SIDE
from ctn_gui.core.options import Value
from ctn_gui.core.planes import whole_pixels
from ctn_gui.core.resize import to_paper_size
from ctn_gui.document.model import Document, Image, Run
from ctn_gui.engine import naming
from ctn_gui.io.atomic import atomic_path
from ctn_gui.io.formats.stacked import format_name
from ctn_gui.io.masks.files import write_mask
from ctn_gui.io.stack_formats import stack_format_for, stem_of
from ctn_gui.io.stacks import Reading, own_suffix, write_stack

_PLAIN_ON_WINDOWS = re.compile(r"[\w\\/:=-][\w\\/:.=-]*")
# What PowerShell or cmd still acts on between double quotes.
_ACTIVE_ON_WINDOWS = re.compile('[$`"“”„%!]')


def quote(words: Sequence[str], windows: bool = os.name == "nt") -> str:
    """A line for sh, bash and zsh or, on Windows, for PowerShell."""
    return " ".join(map(_for_windows, words)) if windows else shlex.join(words)


def _for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if not _ACTIVE_ON_WINDOWS.search(word):
        return f'"{word}"'  # which cmd reads too
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


class Repetition:
    """How the command line can repeat a run. Making one reads the pictures' files again.

    `unsaved` names the inputs that exist only in the window; `save` them before asking for
    `words`. Weights in the `temporary` folder are among them, since it goes with the window.
    """

    def __init__(self, run: Run, document: Document, temporary: Path | None = None) -> None:
        self._run = run
        self._images = images = [each.image for each in _partners(run, document)]
        self._first = first = images[0]
        if len({(each.experiment, each.noise, _sigma(each)) for each in images}) > 1:
            raise InputError(
                "These pictures ran jointly with different noise or kinds of work, which one"
                " command cannot express."
            )
        readings = {_reading(image) for image in images}
        self._reading = readings.pop() if len(readings) == 1 else None
        self._pictures = [Path(image.source or "") for image in images]
        self._masks: Path | None = None
        self._folder: Path | None = None
        generated = first.experiment and {image.recipe for image in images} == {first.recipe}
        self._recipe = first.recipe if generated else None
        self._needs_masks = not self._recipe and any(each.missing is not None for each in images)
        names = {path.name for path in self._pictures}
        if len(names) < len(images):  # masks and results are matched by name
            self._reading = None
        weights = str(run.result.method.options.get("weights", ""))
        self._weights = Path(weights).absolute() if weights else None
        self._needs_weights = bool(temporary and weights and temporary in Path(weights).parents)
        needs = {
            "picture": self._reading is None,
            "mask": self._needs_masks,
            "weights": self._needs_weights,
        }
        self.unsaved = [name for name, needed in needs.items() if needed]

    def save(self, parent: Path) -> Path:
        """Write what is `unsaved` in a new folder inside `parent`, and return that folder."""
        name = f"{_stem(self._run.image)}-run-{self._run.number}"
        numbered = (parent.absolute() / f"{name}-{number}" for number in itertools.count(2))
        candidates = itertools.chain([parent.absolute() / name], numbered)
        self._folder = folder = next(path for path in candidates if not os.path.lexists(path))
        naming.make_folder(folder)
        if self._reading is None:
            wanted = [
                Path(_stem(image) + own_suffix(image.picture, exact=True)) for image in self._images
            ]
            self._pictures = [folder / name for name in naming.output_names(wanted)]
            for image, path in zip(self._images, self._pictures, strict=True):
                write_stack(path, image.picture)
            self._reading = _layout_flags(self._first.picture, self._pictures[0])
        if self._needs_masks:
            self._save_masks(folder)
        if self._needs_weights and self._weights:
            with atomic_path(folder / self._weights.name, overwrite=False) as copy:
                shutil.copyfile(self._weights, copy)
            self._weights = folder / self._weights.name
        return folder

    def words(self) -> list[str]:
        """Every path is absolute, so none can be taken for a flag, wherever the line is run."""
        assert self._folder or not self.unsaved
        experiment, method = self._first.experiment, self._run.result.method
        words = ["ctn", "experiment" if experiment else "restore"]
        words += [*(str(path.absolute()) for path in self._pictures), *(self._reading or ())]
        settings = self._damage() if experiment else self._repair()
        if self._masks:
            settings["mask"] = str(self._masks)
        if len(self._images) > 1:
            settings["joint"] = True
        settings |= {"algorithm": method.algorithm, **method.options}
        if self._weights:
            settings["weights"] = str(self._weights)
        if len(sizes := str(settings.get("projection")).split(",")) == 3:
            # More than three colours means all of them, but would read as a list of three runs.
            sizes[2] = str(min(int(sizes[2]), 3))
            settings["projection"] = ",".join(size.strip() for size in sizes)
        return words + [word for name, value in settings.items() for word in _flag(name, value)]

    def _save_masks(self, folder: Path) -> None:
        several = len(self._images) > 1
        suffix = ".npy" if any(image.picture.is_stack for image in self._images) else ".png"
        self._masks = folder / "masks" if several else folder / f"{_stem(self._first)}-mask{suffix}"
        if several:
            naming.make_folder(self._masks)
        for image, picture in zip(self._images, self._pictures, strict=True):
            nothing = np.zeros(whole_pixels(image.picture), bool)
            path = self._masks / f"{picture.name}{suffix}" if several else self._masks
            missing = nothing if image.missing is None else image.missing
            write_mask(path, missing, of=image.picture)

    def _damage(self) -> dict[str, Value]:
        recipe, noise = self._recipe, self._first.noise
        seed = self._run.result.method.options.get("seed", 0)
        settings: dict[str, Value] = {}
        if recipe:
            settings |= {"pattern": recipe.pattern, "missing": recipe.rate}
            settings |= {} if recipe.size == "auto" else {"size": recipe.size}
            settings |= {} if recipe.seed == seed else {"mask_seed": recipe.seed}
        if noise:
            settings["noise" if noise.unit == "sigma" else "snr"] = noise.level
            settings |= {} if noise.seed == seed else {"noise_seed": noise.seed}
        return settings

    def _repair(self) -> dict[str, Value]:
        name = f"{_stem(self._run.image)}-run-{self._run.number}-restored"
        folder = self._folder or self._pictures[0].absolute().parent
        suffix = own_suffix(self._first.picture) if len(self._images) == 1 else ""
        settings: dict[str, Value] = {"output": str(folder / f"{name}{suffix}")}
        settings |= {"sigma": self._first.sigma} if self._first.sigma else {}
        brightness, colour = self._run.strengths
        settings |= {"strength": brightness} if brightness < 1 else {}
        return settings | ({"colour_strength": colour} if colour != brightness else {})


def _partners(run: Run, document: Document) -> list[Run]:
    """The runs that were fitted jointly with `run`, which are numbered in a row, and itself."""
    alike = {
        other.number: other
        for other in document.runs
        if (other.joint, other.result.method) == (run.joint, run.result.method)
    } | {run.number: run}
    first = last = run.number
    while first - 1 in alike:
        first -= 1
    while last + 1 in alike:
        last += 1
    if (last + 1 - first) % run.joint:
        raise InputError("This picture ran jointly with others, and one of those runs is deleted.")
    start = run.number - (run.number - first) % run.joint
    return [alike[number] for number in range(start, start + run.joint)]


def _reading(image: Image) -> tuple[str, ...] | None:
    """The flags that get this very picture from its file, or None if the file does not give it."""
    picture = image.picture
    if not image.source:
        return None
    try:
        found = Reading.of(picture).read(Path(image.source))
    except InputError:
        return None
    flags, pixels = _flags_of(Reading.of(picture)), found.pixels
    flags += ("--as-stack",) * Path(image.source).is_dir()
    if (
        image.experiment
        and found.is_picture
        and image.shape[:2] == (SIDE, SIDE) != pixels.shape[:2]
    ):
        pixels, flags = to_paper_size(found)[0].pixels, (*flags, "--resize")
    same = pixels.dtype == picture.pixels.dtype and np.array_equal(
        pixels, picture.pixels, equal_nan=pixels.dtype.kind == "f"
    )
    if not image.experiment and found.alpha is not None:  # the window may have made it opaque
        same = same and picture.alpha is not None and np.array_equal(found.alpha, picture.alpha)
    return flags if same else None


def _flags_of(reading: Reading) -> tuple[str, ...]:
    given = {
        "--frame": "" if reading.frame is None else str(reading.frame + 1),
        "--axes": ",".join(reading.axes or ()),
        "--array": reading.array,
    }
    return tuple(word for flag, value in given.items() if value for word in (flag, value))


def _layout_flags(data: Data, saved: Path) -> tuple[str, ...]:
    """Those for reading a copy. One in another format names its axes itself."""
    own = stack_format_for(saved)
    return _flags_of(Reading.of(data)) if own and own.name == format_name(data) else ()


def _sigma(image: Image) -> Value:
    return 0 if image.experiment else image.sigma


def _stem(image: Image) -> str:
    """A name that any file system takes, whatever a project calls the picture."""
    return re.sub(r"[^\w-]+", "-", stem_of(Path(image.name)))[:48].strip("-") or "picture"


def _flag(name: str, value: Value) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return [f"--{flag}", text] if text else []
