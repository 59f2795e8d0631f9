"""Damage clean pictures, restore them with one or more methods, and score the results.

Every method gets the same damage. --seed sets both the damage and the solver's start.
A list, in --missing, --noise, --snr, --gamma or a method's option, runs each of its values.
A list of seeds repeats it all, for the mean and the standard deviation.

examples:
  ctn experiment photos/ --missing 0.9 --per-channel --algorithm gd,ctn,tctn --rank 8
  ctn experiment cat.png --noise 25 --json
  ctn experiment cat.png --pattern scratches --missing 0.1 -o pictures/
  ctn experiment cat.png --algorithm gd,als --rank 4,8,16 --report report/
  ctn experiment cat.png --algorithm gd,tctn --seed 1,2,3
  ctn experiment cube.mat --pattern band-stripes --missing 0.2
"""

import argparse
import itertools
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ctn_gui.cli.experiment_outputs import ExperimentOutputs
from ctn_gui.cli.flags import sweep_flags
from ctn_gui.cli.flags.damage_flags import add_damage_flags, subject_from
from ctn_gui.cli.flags.file_flags import add_output, add_switches
from ctn_gui.cli.flags.method_flags import (
    add_method_flags,
    methods_from,
    set_default_algorithm,
)
from ctn_gui.cli.flags.reading_flags import add_reading_flags
from ctn_gui.cli.scores import print_scores
from ctn_gui.cli.terminal import Notices, ProgressBar, print_message, print_note, with_file_name
from ctn_gui.core.errors import InputError
from ctn_gui.engine.batch import naming
from ctn_gui.engine.study import sweep
from ctn_gui.engine.study.study import GammaTraining, Study, Trial
from ctn_gui.io.display import DisplayTransform
from ctn_gui.report import export, page
from ctn_gui.report.comparison import Comparison, Entry, EntryState
from ctn_gui.report.pictures import Pictures, describe_damage
from ctn_gui.solvers import build, installed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn experiment` to its parser."""
    parser.usage = "%(prog)s INPUT... [--missing X,Y] [--noise X,Y] [--algorithm A,B] [options]"
    files = parser.add_argument_group("files")
    files.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="Pictures, stacks, or folders of them."
    )
    add_output(
        files, "FOLDER", "Save each damaged picture, its mask and its results here.", required=False
    )
    files.add_argument(
        "--report",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="Write the table (.csv, .tex), the main plot (.png, .svg, .pdf), one page with"
        " everything (.html) or, in a folder, all of these. May be given several times.",
    )
    add_switches(files, "--overwrite", "--json", "--joint")
    add_reading_flags(files)
    add_damage_flags(parser, lists=True)
    sweep_flags.add_gamma_flags(parser)
    add_method_flags(parser, several=True)


def run(arguments: argparse.Namespace) -> int:
    """Damage each input, run every variant on it, and print the scores and write the reports.

    Return the exit status, which is 1 if any run failed.
    """
    mask = arguments.mask
    if mask and mask.is_dir():
        masks, not_inputs = naming.list_files(mask), naming.MaskFolder(mask).marked
    else:
        masks = not_inputs = [mask] if mask else []
    paths = naming.find_inputs(arguments.inputs, not_inputs, as_stacks=arguments.as_stack)
    set_default_algorithm(arguments, paths)
    sweeps = sweep_flags.take_sweeps(arguments)
    methods = methods_from(arguments, several=True)
    named = {sweep.series_name(installed()[each.algorithm].title): each for each in methods}
    variants = sweep.variants(named, sweeps)
    for variant in variants:
        try:
            build(variant.method)
        except InputError as error:
            raise InputError(f"{variant.method.algorithm}: {error}") from error
    template = subject_from(arguments, Path())
    repeats = Counter(path.name for path in paths)
    files = {
        path.name if path.name and repeats[path.name] == 1 else str(path): path for path in paths
    }
    writer = None
    if arguments.output:
        writer = ExperimentOutputs(arguments.output, files, arguments.overwrite)
    reports = dict(
        target
        for path in arguments.report
        for target in export.report_targets(
            path,
            swept=bool(sweeps.keys() - {sweep.SEED}),
            stacks=template.reading.gives_stack(paths[0]),
        )
    )
    outputs = itertools.chain(reports, writer.paths(variants) if writer else ())
    naming.check_outputs(outputs, [*paths, *masks], overwrite=arguments.overwrite)
    for path in reports:
        naming.make_folder(path.parent)
    has_page = any(path.suffix.lower() == ".html" for path in reports)
    log = _TrialLog(files, list(files)[: page.MOST_IMAGES] if has_page else [])
    with tempfile.TemporaryDirectory(prefix="ctn-") as workspace:
        subjects = [replace(template, name=name, path=path) for name, path in files.items()]
        training = GammaTraining(arguments.train, arguments.train_steps, Path(workspace))
        study = Study(subjects, variants, arguments.joint, training)
        try:
            with ProgressBar() as bar:
                bar.wants_psnr = bool(reports)
                for trial in study.trials(bar, print_note):
                    log.add(trial)
                    if writer:
                        writer.save(trial)
        finally:  # what was measured before Ctrl-C or a full disk is still worth having
            print_scores(log.entries, as_json=arguments.json)
            if log.entries:
                for target in reports.items():
                    export.write(Comparison(log.entries), target, overwrite=arguments.overwrite)
    return 1 if any(entry.state is EntryState.FAILED for entry in log.entries) else 0


class _TrialLog:
    """A collector of one table entry for each trial, which prints failures and notices at once.

    The entries of the inputs named in `pictured` also get thumbnails, for the HTML report.
    """

    def __init__(self, files: Mapping[str, Path], pictured: Sequence[str]) -> None:
        self.entries: list[Entry] = []
        self._files, self._pictured = files, pictured
        self._notices = Notices()
        self._printed: set[str] = set()

    def add(self, trial: Trial) -> None:
        """Store the entry of a finished or failed trial, and print its notices."""
        task, result = trial.task, trial.result
        if task is None or result is None:
            self._add_failure(trial)
            return
        for sentence in (*task.data.notices, *result.notices):
            self._notices.add(task.name, sentence)
        pictured = task.name in self._pictured
        pictures = (
            Pictures.of(task, result.pixels, DisplayTransform.of(task.clean)) if pictured else None
        )
        entry = Entry.of_result(trial.variant, result)
        self.entries.append(replace(entry, damage=describe_damage(task), pictures=pictures))

    def _add_failure(self, trial: Trial) -> None:
        """Store a failed trial's entry, and print its error unless that was printed before."""
        name, variant, message = trial.subject.name, trial.variant, trial.failure
        path = self._files[name]
        reason = message.replace(str(path), name)  # a report travels, so it tells no folder
        self.entries.append(
            Entry(image=name, variant=variant, state=EntryState.FAILED, note=reason)
        )
        label = replace(variant, series=variant.method.algorithm, settings="").label
        line = (
            with_file_name(name, f"{label}: {message}")
            if trial.task
            else with_file_name(path, message)
        )
        if line not in self._printed:
            self._printed.add(line)
            print_message(f"ctn: {line}")
