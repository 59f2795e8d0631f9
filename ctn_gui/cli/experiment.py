"""Damage clean pictures, restore them with one or more methods, and score the results.

Every method gets the same damage. --seed sets both the damage and the solver's start.

examples:
  ctn experiment photos/ --missing 0.9 --per-channel --algorithm gd,ctn,tctn --rank 8
  ctn experiment cat.png --noise 25 --json
  ctn experiment cat.png --pattern scratches --missing 0.1 -o pictures/
"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rich import box
from rich.table import Column, Table

from ctn_gui.cli import flags
from ctn_gui.cli.damage_flags import add_damage_flags, damage_from
from ctn_gui.cli.terminal import Notices, ProgressBar, about, console, printable, say
from ctn_gui.core.errors import InputError
from ctn_gui.core.task import Method
from ctn_gui.engine import experiment, naming
from ctn_gui.engine.experiment import Failure, Trial
from ctn_gui.storage.atomic import check_target
from ctn_gui.storage.images import write_image
from ctn_gui.storage.masks import write_mask

Row = dict[str, Any]
# A row's figures, each with its heading and number format in the table.
_FIGURES = {
    "rank": ("Rank", ".3g"),
    "psnr": ("PSNR", ".2f"),
    "rse": ("RSE", ".4f"),
    "ssim": ("SSIM", ".4f"),
    "iterations": ("Steps", ".0f"),
    "seconds": ("Seconds", ".2f"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... [--missing X] [--noise X] [--algorithm A,B] [options]"
    files = parser.add_argument_group("files")
    files.add_argument("inputs", nargs="+", metavar="INPUT", help="Pictures, or folders of them.")
    files.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="Save each damaged picture, its mask and its results here.",
    )
    files.add_argument("--overwrite", action="store_true", help="Replace files that exist.")
    files.add_argument("--json", action="store_true", help="Print JSON instead of a table.")
    files.add_argument(
        "--joint", action="store_true", help="Fit the pictures together, where the method can."
    )
    flags.add_option(files, flags.FRAME)
    add_damage_flags(parser)
    flags.add_method_flags(parser, several=True)


def run(arguments: argparse.Namespace) -> int:
    methods = flags.methods_from(arguments, several=True)
    damage = damage_from(arguments)
    paths = naming.find_inputs(arguments.inputs, [arguments.mask] if arguments.mask else [])
    repeats = Counter(path.name for path in paths)
    files = {path.name if repeats[path.name] == 1 else str(path): path for path in paths}
    album = arguments.output and _Album(arguments.output, files, methods, arguments.overwrite)
    subjects = (
        experiment.load(path, name, damage, arguments.frame - 1) for name, path in files.items()
    )
    rows: list[Row] = []
    notices, failed = Notices(), False
    try:
        with ProgressBar() as progress:
            for trial in experiment.run(
                subjects, len(files), methods, progress, joint=arguments.joint
            ):
                if isinstance(trial, Failure):
                    failed = True
                    method = f"{trial.method.algorithm}: " if trial.method else ""
                    subject = trial.name if trial.method else files[trial.name]
                    say(f"ctn: {about(subject, method + trial.message)}")
                    continue
                rows.append(_row(trial))
                for sentence in (*trial.subject.picture.notices, *trial.result.notices):
                    notices.add(trial.result.name, sentence)
                if album:
                    album.save(trial)
    finally:  # what was measured before Ctrl-C or a full disk is still worth having
        if arguments.json:
            _print_json(rows)
        elif rows:
            _print_table(rows)
    return 1 if failed else 0


class _Album:
    """Saves NAME-damaged, NAME-mask and NAME-ALGORITHM as PNG, or as TIFF for floats."""

    def __init__(
        self, folder: Path, files: dict[str, Path], methods: Sequence[Method], overwrite: bool
    ) -> None:
        unique = naming.output_names(list(files.values()), ".png")
        self._stems = {
            name: folder / Path(each).stem for name, each in zip(files, unique, strict=True)
        }
        self._overwrite = overwrite
        self._begun: set[str] = set()
        inputs = {naming.identity(path) for path in files.values()}
        for name in files:
            for label in ("damaged", "mask", *(method.algorithm for method in methods)):
                for suffix in (".png", ".tif"):
                    path = self._path(name, label, suffix)
                    check_target(path, overwrite=overwrite)
                    if naming.identity(path) in inputs:
                        raise InputError(f"The result {path} would replace an input.")

    def save(self, trial: Trial) -> None:
        task, picture = trial.subject.task, trial.subject.picture
        suffix = ".tif" if task.pixels.dtype.kind == "f" else ".png"
        pictures = {trial.method.algorithm: trial.result.pixels}
        if task.name not in self._begun:
            self._begun.add(task.name)
            pictures["damaged"] = task.pixels
            path = self._path(task.name, "mask", ".png")
            naming.make_folder(path.parent)
            if task.missing is not None:
                write_mask(path, task.missing, overwrite=self._overwrite)
        for label, pixels in pictures.items():
            path = self._path(task.name, label, suffix)
            write_image(path, picture.with_pixels(pixels), overwrite=self._overwrite)

    def _path(self, name: str, label: str, suffix: str) -> Path:
        return Path(f"{self._stems[name]}-{label}{suffix}")


def _row(trial: Trial) -> Row:
    result = trial.result
    assert result.scores is not None
    return {
        "image": trial.subject.task.name,
        "algorithm": trial.method.algorithm,
        "rank": result.rank,
        "psnr": result.scores.psnr,
        "rse": result.scores.rse,
        "ssim": result.scores.ssim,
        "iterations": result.iterations,
        "seconds": result.seconds,
    }


def _print_json(rows: Sequence[Row]) -> None:
    def strict(value: object) -> object:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    runs = [{key: strict(value) for key, value in row.items()} for row in rows]
    print(json.dumps({"runs": runs}, indent=2, allow_nan=False))


def _print_table(rows: Sequence[Row]) -> None:
    figures = (Column(heading, justify="right") for heading, _ in _FIGURES.values())
    table = Table(
        Column("Image", overflow="fold"), "Algorithm", *figures, box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*_cells(row))
    if len({row["image"] for row in rows}) > 1:
        table.add_section()
        for algorithm in dict.fromkeys(row["algorithm"] for row in rows):
            table.add_row(
                *_cells(_mean([row for row in rows if row["algorithm"] == algorithm])), style="bold"
            )
    screen = console()
    if not screen.is_terminal:
        screen.width = 1000  # a file or pipe gets whole lines
    screen.print(table)


def _mean(rows: Sequence[Row]) -> Row:
    mean: Row = {"image": f"Mean of {len(rows)}", "algorithm": rows[0]["algorithm"]}
    for key in _FIGURES:
        known = [row[key] for row in rows if _is_known(row[key])]
        mean[key] = fmean(known) if known else None
    return mean


def _cells(row: Row) -> list[str]:
    figures = (
        format(row[key], style) if _is_known(row[key]) else "-"
        for key, (_, style) in _FIGURES.items()
    )
    return [printable(row["image"]), row["algorithm"], *figures]


def _is_known(figure: float | None) -> bool:
    return figure is not None and not math.isnan(figure)
