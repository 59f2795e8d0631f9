"""Damage a clean picture, restore it, and save views of what the method has learned.

FOLDER gets a labelled figure for each view that the method has, and weights.npz. With several
algorithms, each gets a folder of its own inside it.

examples:
  ctn inspect cat.png --algorithm ctn --missing 0.9 --resize -o views/
  ctn inspect cat.png --algorithm gd --format train --core 5 --pixel 40,120 --replay -o views/
  ctn inspect cat.png --noise 25 -o views/
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ctn_gui.cli.flags.damage_flags import add_damage_flags, subject_from
from ctn_gui.cli.flags.file_flags import add_output, add_switches
from ctn_gui.cli.flags.method_flags import (
    add_method_flags,
    methods_from,
    set_default_algorithm,
)
from ctn_gui.cli.flags.option_flags import add_option
from ctn_gui.cli.flags.reading_flags import add_reading_flags
from ctn_gui.cli.scores import print_scores
from ctn_gui.cli.terminal import Notices, ProgressBar, print_message, print_note, with_file_name
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option
from ctn_gui.core.records import Frame
from ctn_gui.engine.batch import naming
from ctn_gui.engine.run import driver as engine
from ctn_gui.engine.study.sweep import Variant
from ctn_gui.inspection import export, parts, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.replay import EarlySteps, Replay
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.inspection.view import NothingToShow
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.figures import FIGURE_FORMATS
from ctn_gui.io.metadata.anatomy import upright
from ctn_gui.report.comparison import Entry
from ctn_gui.solvers import installed

_CORE = Option.of(
    "core",
    5,
    "The core, core network and mode to show in detail; a method with fewer shows its last.",
    low=1,
    high=10,
)
_FORMAT = Option.of(
    "figure_format", "png", "The figures' file type; SVG and PDF keep text.", choices=FIGURE_FORMATS
)
_WEIGHTS, _REPLAY = "weights.npz", "replay.gif"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn inspect` to its parser."""
    parser.usage = "%(prog)s IMAGE -o FOLDER [--missing X] [--noise X] [--algorithm A] [options]"
    files = parser.add_argument_group("files")
    files.add_argument("image", type=Path, metavar="IMAGE", help="A clean picture or stack.")
    add_output(files, "FOLDER", "Where to save.")
    add_switches(files, "--overwrite", "--json")
    add_reading_flags(files)
    views = parser.add_argument_group("views")
    add_option(views, _CORE)
    add_option(views, _FORMAT)
    views.add_argument(
        "--pixel",
        type=_parse_pixel,
        metavar="ROW,COLUMN",
        help="The pixel to explain, counting from 0. Every view shows its tile or patch.",
    )
    views.add_argument("--replay", action="store_true", help=f"Also save the run as {_REPLAY}.")
    add_damage_flags(parser)
    add_method_flags(parser, several=True)


def run(arguments: argparse.Namespace) -> int:
    """Damage a picture, run each method on it, save its views, and return the exit status."""
    set_default_algorithm(arguments, [arguments.image])
    methods, image = methods_from(arguments, several=True), arguments.image
    folders = [arguments.output / each.algorithm for each in methods]
    folders = folders if len(folders) > 1 else [arguments.output]
    other_files = [_WEIGHTS, _REPLAY] if arguments.replay else [_WEIGHTS]
    outputs = (
        folder / name
        for method, folder in zip(methods, folders, strict=True)
        for name in (*_view_files(method.algorithm, arguments), *other_files)
    )
    inputs = filter(None, (image, arguments.mask))
    naming.check_outputs(outputs, inputs, overwrite=arguments.overwrite)
    damaged, notices, entries = subject_from(arguments, image), Notices(), []
    try:
        task = damaged.task({})
    except InputError as error:
        raise InputError(with_file_name(image, str(error))) from error
    assert task.truth is not None
    height, width = task.pixels.shape[:2]
    if arguments.pixel and not (arguments.pixel[0] < height and arguments.pixel[1] < width):
        raise InputError(f"--pixel is outside the picture's {height} rows and {width} columns.")
    for method, folder in zip(methods, folders, strict=True):
        subject = InspectedRun(
            picture=task.truth,
            given=task.pixels,
            missing=task.missing,
            look=DisplayTransform.of(task.clean),
            algorithm=method.algorithm,
            title=installed()[method.algorithm].title,
        ).in_plane(task.clean, upright(task.clean, Plane.middle(task.clean)))
        with _ReplayWatcher(subject, arguments.replay, arguments.pixel) as recorder:
            (result,) = engine.run([task], method, recorder)
        for sentence in (*task.data.notices, *result.notices):
            notices.add(task.name, sentence)
        recorder.replay.finish(result.curves)
        moments = [*recorder.replay.moments, Snapshot.of_result(subject, result)]
        naming.make_folder(folder)
        print_message(f"Saved in {folder}: {', '.join(_save_outputs(folder, moments, arguments))}")
        entries.append(Entry.of_result(Variant(subject.title, method), result))
    print_scores(entries, as_json=arguments.json)
    return 0


class _ReplayWatcher(ProgressBar):
    """A progress bar that, if `recording`, also keeps a run's early steps for the replay."""

    wants_internals = wants_parts = True
    wants_scores = False

    def __init__(
        self, subject: InspectedRun, recording: bool, pixel: tuple[int, int] | None
    ) -> None:
        super().__init__()
        self.replay, self.inspected_pixel = Replay(), pixel
        self._subject, self._recording, self._schedule = (
            subject,
            recording,
            EarlySteps(subject.algorithm),
        )

    def wants_frame(self, step: int) -> bool:
        """Return whether this step is to be kept for the replay."""
        return self._recording and self._schedule(step)

    def show(self, frame: Frame) -> None:
        """Add a frame to the replay."""
        self.replay.add(Snapshot.of_frame(self._subject, frame), self.inspected_pixel)


def _parse_pixel(text: str) -> tuple[int, int]:
    """Parse "ROW,COLUMN" into two integers, for argparse."""
    row, _, column = (part.strip() for part in text.partition(","))
    if not (row.isdecimal() and column.isdecimal()):
        raise argparse.ArgumentTypeError(f"give a row and a column, such as 40,120, not {text!r}")
    return int(row), int(column)


def _view_files(algorithm: str, arguments: argparse.Namespace) -> dict[str, Choices]:
    """Return the name of each figure file that an algorithm's views may give, with its choices."""
    return {
        f"{stem}.{arguments.figure_format}": Choices(view=view.name).changed(**changes)
        for view in views.views_of_method(algorithm).values()
        for stem, changes in view.files.items()
    }


def _save_outputs(
    folder: Path, moments: list[Snapshot], arguments: argparse.Namespace
) -> Iterator[str]:
    """Save the views and weights of the last snapshot, and the replay if it is asked for.

    Yield the name of each file written. An empty view is skipped with a note.
    """
    result, overwrite, pixel, reasons = moments[-1], arguments.overwrite, arguments.pixel, []
    for name, choices in _view_files(result.subject.algorithm, arguments).items():
        chosen = replace(choices, core=arguments.core - 1, pixel=pixel, part=pixel)
        try:
            export.write_view(folder / name, result, chosen, overwrite=overwrite)
        except NothingToShow as reason:
            reasons.append(str(reason))
        else:
            yield name
    at_pixel = Choices(pixel=pixel, part=pixel)
    if result.internals:
        export.write_weights(
            folder / _WEIGHTS, parts.chosen_part(result, at_pixel), overwrite=overwrite
        )
        yield _WEIGHTS
    if arguments.replay:
        export.write_animation(folder / _REPLAY, moments, at_pixel, overwrite=overwrite)
        yield _REPLAY
    for sentence in dict.fromkeys(reasons):
        print_note(sentence)
