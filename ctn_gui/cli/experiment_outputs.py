"""This module saves the pictures of `ctn experiment -o`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ctn_gui.engine.batch import naming
from ctn_gui.engine.study.study import Trial
from ctn_gui.engine.study.sweep import Swept, Variant
from ctn_gui.io import writing
from ctn_gui.io.masks.files import mask_suffix, write_mask
from ctn_gui.io.registry import STACK_FORMATS, own_suffix

_SUFFIXES = (".png", *(each.suffixes[0] for each in STACK_FORMATS if not each.is_movie))


class ExperimentOutputs:
    """A writer of an experiment's files: NAME-damaged, NAME-mask and NAME-ALGORITHM.

    They are PNGs, or TIFFs for floats. A stack keeps its format, if that is exact, and otherwise
    becomes a TIFF. In a sweep each name ends with its values, as in cat-gd-rank8.png.
    """

    def __init__(self, folder: Path, files: Mapping[str, Path], overwrite: bool) -> None:
        unique = naming.output_names(list(files.values()), ".png")
        self._stems = {
            name: folder / Path(each).stem for name, each in zip(files, unique, strict=True)
        }
        self._overwrite = overwrite
        self._saved_masks: set[Path] = set()

    def paths(self, variants: Sequence[Variant]) -> Iterator[Path]:
        """Yield every path that these variants might write, in each possible format."""
        labels = {_file_label(each.method.algorithm, each.swept) for each in variants}
        labels |= {
            _file_label(part, each.damage) for each in variants for part in ("damaged", "mask")
        }
        for name in self._stems:
            for label in sorted(labels):
                yield from (self._path(name, label, suffix) for suffix in _SUFFIXES)

    def save(self, trial: Trial) -> None:
        """Save a trial's result. The first trial with each damage also saves the input and mask."""
        task, variant = trial.task, trial.variant
        if task is None or trial.result is None:
            return
        suffix = own_suffix(task.data, exact=True)
        pictures = {_file_label(variant.method.algorithm, variant.swept): trial.result.pixels}
        ending = ".png" if task.missing is None else mask_suffix(task.missing, task.data)
        mask = self._path(task.name, _file_label("mask", variant.damage), ending)
        if mask not in self._saved_masks:
            self._saved_masks.add(mask)
            pictures[_file_label("damaged", variant.damage)] = task.pixels
            naming.make_folder(mask.parent)
            if task.missing is not None:
                write_mask(mask, task.missing, overwrite=self._overwrite, of=task.data)
        for label, pixels in pictures.items():
            path = self._path(task.name, label, suffix)
            writing.write(path, task.data.with_pixels(pixels), overwrite=self._overwrite)

    def _path(self, name: str, label: str, suffix: str) -> Path:
        """Return the output path STEM-LABEL.SUFFIX for the input of this name."""
        return Path(f"{self._stems[name]}-{label}{suffix}")


def _file_label(what: str, swept: Swept) -> str:
    """Join a word and the swept values into a part of a file name, such as "gd-rank8"."""
    return "-".join([what, *(f"{name}{value}".removesuffix(".0") for name, value in swept.items())])
