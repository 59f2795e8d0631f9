"""This module builds the `ctn` command that repeats a run made in the window."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import pixel_mask_shape
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.core.geometry.resize import to_paper_size
from ctn_gui.core.options import Value
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.engine.batch import naming
from ctn_gui.io import writing
from ctn_gui.io.atomic import atomic_path
from ctn_gui.io.formats.stack_layout import source_format
from ctn_gui.io.masks.files import write_mask
from ctn_gui.io.reading import ReadOptions
from ctn_gui.io.registry import find_format, own_suffix, stem_of

_PLAIN_ON_WINDOWS = re.compile(r"[\w\\/:=-][\w\\/:.=-]*")
# What PowerShell or cmd still acts on between double quotes.
_ACTIVE_ON_WINDOWS = re.compile('[$`"“”„%!]')


def quote_command(words: Sequence[str], windows: bool = os.name == "nt") -> str:
    """Join words into a command line, quoted for sh, bash and zsh, or for PowerShell."""
    return " ".join(map(_quote_for_windows, words)) if windows else shlex.join(words)


def _quote_for_windows(word: str) -> str:
    """Quote one word for PowerShell, in a way that cmd also reads where possible."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if not _ACTIVE_ON_WINDOWS.search(word):
        return f'"{word}"'  # which cmd reads too
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


class RunCommand:
    """A builder of the command that repeats one run. Creating it reads the source files again.

    `unsaved` names the inputs that exist only in the window; `save` them before asking for
    `words`. Weights in the `temporary` folder are among them, since it goes with the window.
    """

    def __init__(self, run: Run, document: Document, temporary: Path | None = None) -> None:
        self._run = run
        self._images = images = [each.image for each in _joint_runs(run, document)]
        self._first = first = images[0]
        if len({(each.experiment, each.noise, _repair_sigma(each)) for each in images}) > 1:
            raise InputError(
                "These pictures ran jointly with different noise or kinds of work, which one"
                " command cannot express."
            )
        readings = {_source_flags(image) for image in images}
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
        """Write the `unsaved` inputs to a new folder inside `parent`, and return that folder."""
        name = f"{_safe_stem(self._run.image)}-run-{self._run.number}"
        self._folder = folder = naming.unused_path(parent, name)
        naming.make_folder(folder)
        if self._reading is None:
            wanted = [
                Path(_safe_stem(image) + own_suffix(image.picture, exact=True))
                for image in self._images
            ]
            self._pictures = [folder / name for name in naming.output_names(wanted)]
            for image, path in zip(self._images, self._pictures, strict=True):
                writing.write(path, image.picture)
            self._reading = _layout_flags(self._first.picture, self._pictures[0])
        if self._needs_masks:
            self._save_masks(folder)
        if self._needs_weights and self._weights:
            with atomic_path(folder / self._weights.name, overwrite=False) as copy:
                shutil.copyfile(self._weights, copy)
            self._weights = folder / self._weights.name
        return folder

    def words(self) -> list[str]:
        """Return the command as a list of words, starting with "ctn".

        Every path is absolute, so none can be taken for a flag, wherever the command is run.
        """
        assert self._folder or not self.unsaved
        experiment, method = self._first.experiment, self._run.result.method
        words = ["ctn", "experiment" if experiment else "restore"]
        words += [*(str(path.absolute()) for path in self._pictures), *(self._reading or ())]
        settings = self._damage_settings() if experiment else self._repair_settings()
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
        for line in () if experiment or len(self._images) > 1 else self._first.sources.guides:
            # With "=", a first number below 0 is not taken for a flag.
            words.append("--guide=" + ",".join(f"{each:.10g}" for point in line for each in point))
        return words + [
            word for name, value in settings.items() for word in _flag_words(name, value)
        ]

    def _save_masks(self, folder: Path) -> None:
        """Write each image's mask into `folder`, and remember the path for `--mask`."""
        several = len(self._images) > 1
        suffix = ".npy" if any(image.picture.is_stack for image in self._images) else ".png"
        self._masks = (
            folder / "masks" if several else folder / f"{_safe_stem(self._first)}-mask{suffix}"
        )
        if several:
            naming.make_folder(self._masks)
        for image, picture in zip(self._images, self._pictures, strict=True):
            nothing = np.zeros(pixel_mask_shape(image.picture), bool)
            path = self._masks / f"{picture.name}{suffix}" if several else self._masks
            missing = nothing if image.missing is None else image.missing
            write_mask(path, missing, of=image.picture)

    def _damage_settings(self) -> dict[str, Value]:
        """Return the flags' values, by name, that recreate an experiment's damage."""
        recipe, noise = self._recipe, self._first.noise
        seed = self._run.result.method.options.get("seed", 0)
        settings: dict[str, Value] = {}
        if recipe:
            settings |= {"pattern": recipe.pattern, "missing": recipe.rate}
            if recipe.size != "auto":
                settings["size"] = recipe.size
            if recipe.seed != seed:
                settings["mask_seed"] = recipe.seed
        if noise:
            settings["noise" if noise.unit == "sigma" else "snr"] = noise.level
            if noise.seed != seed:
                settings["noise_seed"] = noise.seed
        return settings

    def _repair_settings(self) -> dict[str, Value]:
        """Return the flags' values, by name, for a repair's output, σ and strengths."""
        name = f"{_safe_stem(self._run.image)}-run-{self._run.number}-restored"
        folder = self._folder or self._pictures[0].absolute().parent
        suffix = own_suffix(self._first.picture) if len(self._images) == 1 else ""
        settings: dict[str, Value] = {"output": str(folder / f"{name}{suffix}")}
        if self._first.sigma:
            settings["sigma"] = self._first.sigma
        brightness, colour = self._run.strengths
        if brightness < 1:
            settings["strength"] = brightness
        if colour != brightness:
            settings["colour_strength"] = colour
        return settings


def _joint_runs(run: Run, document: Document) -> list[Run]:
    """Return all the runs that were fitted jointly with `run`, itself included.

    Such runs have consecutive numbers. Raises InputError if one of them was deleted.
    """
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


def _source_flags(image: Image) -> tuple[str, ...] | None:
    """Return the flags that read exactly this picture from its source file.

    Return None if there is no such file, or if it holds other pixels.
    """
    picture = image.picture
    if not image.source:
        return None
    try:
        found = ReadOptions.of(picture).read(Path(image.source))
    except InputError:
        return None
    flags, pixels = _reading_flags(ReadOptions.of(picture)), found.pixels
    if Path(image.source).is_dir():
        flags += ("--as-stack",)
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


def _reading_flags(reading: ReadOptions) -> tuple[str, ...]:
    """Return the --frame, --axes and --array flags that a way of reading a file needs."""
    given = {
        "--frame": "" if reading.frame is None else str(reading.frame + 1),
        "--axes": ",".join(reading.axes or ()),
        "--array": reading.array,
    }
    return tuple(word for flag, value in given.items() if value for word in (flag, value))


def _layout_flags(data: Data, saved: Path) -> tuple[str, ...]:
    """Return the flags for reading a saved copy of the data with the same axes.

    A copy in another format than the source's names its axes itself, and needs none.
    """
    own = find_format(saved)
    return _reading_flags(ReadOptions.of(data)) if own and own.name == source_format(data) else ()


def _repair_sigma(image: Image) -> Value:
    """Return the noise level that is set for a repair, or 0 for an experiment."""
    return 0 if image.experiment else image.sigma


def _safe_stem(image: Image) -> str:
    """Return an image's name without its suffix, in a form that any file system accepts."""
    return re.sub(r"[^\w-]+", "-", stem_of(Path(image.name)))[:48].strip("-") or "picture"


def _flag_words(name: str, value: Value) -> list[str]:
    """Return the command-line words for one setting, such as ["--rank", "8"] or ["--no-x"]."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return [f"--{flag}", text] if text else []
