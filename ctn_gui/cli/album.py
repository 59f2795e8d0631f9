"""The pictures that `ctn experiment -o` saves."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ctn_gui.engine.batch import naming
from ctn_gui.engine.study.study import Trial
from ctn_gui.engine.study.sweep import Swept, Variant
from ctn_gui.io import writing
from ctn_gui.io.masks.files import mask_suffix, write_mask
from ctn_gui.io.registry import STACK_FORMATS, own_suffix

_SUFFIXES = (".png", *(each.suffixes[0] for each in STACK_FORMATS if not each.is_movie))


class Album:
    """Saves NAME-damaged, NAME-mask and NAME-ALGORITHM as PNG, or as TIFF for floats.

    A stack keeps its format, if that is exact, and otherwise becomes a TIFF.

    In a sweep each name ends with its values, as in cat-gd-rank8.png.
    """

    def __init__(self, folder: Path, files: Mapping[str, Path], overwrite: bool) -> None:
        unique = naming.output_names(list(files.values()), ".png")
        self._stems = {
            name: folder / Path(each).stem for name, each in zip(files, unique, strict=True)
        }
        self._overwrite = overwrite
        self._begun: set[Path] = set()

    def paths(self, variants: Sequence[Variant]) -> Iterator[Path]:
        """Every file that it may write."""
        labels = {_label(each.method.algorithm, each.swept) for each in variants}
        labels |= {_label(part, each.damage) for each in variants for part in ("damaged", "mask")}
        for name in self._stems:
            for label in sorted(labels):
                yield from (self._path(name, label, suffix) for suffix in _SUFFIXES)

    def save(self, trial: Trial) -> None:
        task, variant = trial.task, trial.variant
        if task is None or trial.result is None:
            return
        suffix = own_suffix(task.data, exact=True)
        pictures = {_label(variant.method.algorithm, variant.swept): trial.result.pixels}
        ending = ".png" if task.missing is None else mask_suffix(task.missing, task.data)
        mask = self._path(task.name, _label("mask", variant.damage), ending)
        if mask not in self._begun:
            self._begun.add(mask)
            pictures[_label("damaged", variant.damage)] = task.pixels
            naming.make_folder(mask.parent)
            if task.missing is not None:
                write_mask(mask, task.missing, overwrite=self._overwrite, of=task.data)
        for label, pixels in pictures.items():
            path = self._path(task.name, label, suffix)
            writing.write(path, task.data.with_pixels(pixels), overwrite=self._overwrite)

    def _path(self, name: str, label: str, suffix: str) -> Path:
        return Path(f"{self._stems[name]}-{label}{suffix}")


def _label(what: str, swept: Swept) -> str:
    return "-".join([what, *(f"{name}{value}".removesuffix(".0") for name, value in swept.items())])
