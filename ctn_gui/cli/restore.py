"""Repair damaged pictures and stacks: fill in what a mask marks, remove noise, or both.

examples:
  ctn restore scan.tif -o repaired.tif --mask scratches.png
  ctn restore beach.jpg -o empty.png --mask people.png --guide 105,200,110,420
  ctn restore slides/ -o dusted/ --mask auto
  ctn restore night.jpg -o clean.png --sigma auto
  ctn restore scans/ -o repaired/ --mask masks/ --skip-existing
  ctn restore clip.mp4 -o clean.mp4 --mask logo.png
  ctn restore film.mkv -o clean.mkv --mask caption.png --mask-frames 120-480
  ctn restore cube.mat -o filled.mat --array X
"""

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ctn_gui.cli.flags.file_flags import add_output, add_save_options, add_switches, save_options
from ctn_gui.cli.flags.method_flags import (
    add_method_flags,
    default_algorithms,
    methods_from,
)
from ctn_gui.cli.flags.option_flags import add_option
from ctn_gui.cli.flags.reading_flags import add_mask_array, add_reading_flags, reading_from
from ctn_gui.cli.terminal import Notices, ProgressBar, print_message, print_note, with_file_name
from ctn_gui.core.adjust.strength import COLOUR_STRENGTH, STRENGTH
from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.errors import InputError
from ctn_gui.core.task import SIGMA, Method
from ctn_gui.core.texture_sources import guide_lines
from ctn_gui.engine.batch import files, planning
from ctn_gui.engine.batch.files import Status
from ctn_gui.engine.batch.planning import FileRepair
from ctn_gui.io.registry import WRITABLE_FORMATS
from ctn_gui.tensor.cluster import Cluster, joined


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn restore` to its parser."""
    parser.usage = "%(prog)s INPUT... -o OUTPUT [--mask MASK] [--sigma N] [options]"
    files = parser.add_argument_group("files")
    files.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="Pictures, stacks, or folders of them."
    )
    add_output(
        files,
        "OUTPUT",
        "A file for one picture, or a folder in which results keep their names.",
        type=str,
    )
    files.add_argument(
        "--output-format",
        choices=[each.suffixes[0][1:] for each in WRITABLE_FORMATS],
        help="Save in this format in the output folder, rather than in each input's own.",
    )
    existing = files.add_mutually_exclusive_group()
    for flag, choice, text in (
        ("--overwrite", "overwrite", "Replace files that exist, even the inputs, each once."),
        ("--skip-existing", "skip", "Leave out pictures whose result exists, to resume."),
    ):
        existing.add_argument(flag, dest="existing", action="store_const", const=choice, help=text)
    files.add_argument(
        "--start-afresh",
        action="store_true",
        help="Delete the parts that an unfinished run on a large volume has left, and not resume.",
    )
    add_reading_flags(files)
    add_save_options(files)
    add_switches(files, "--recursive", "--resize", "--quiet")

    damage = parser.add_argument_group("what to repair")
    damage.add_argument(
        "--mask",
        help="A picture or stack in which white is missing, a folder of them matched by name, or"
        " auto to find dust and scratches.",
    )
    damage.add_argument(
        "--mask-frames",
        metavar="A-B,C-D",
        type=_frame_ranges,
        default=(),
        help="The frames or slices that a mask picture holds for, counting from 1. Default: all.",
    )
    add_mask_array(damage)
    for name, option in DustSearch.options().items():
        add_option(damage, option, f"--dust-{name}", help=f"With --mask auto. {option.help}")
    damage.add_argument("--invert-mask", action="store_true", help="Black is missing instead.")
    damage.add_argument(
        "--transparent-is-missing",
        action="store_true",
        help="Fill in transparent pixels too, and save an opaque picture.",
    )
    damage.add_argument(
        "--guide",
        action="append",
        default=[],
        type=_guide_points,
        metavar="ROW,COLUMN,...",
        help="A line through two or more points, along an edge that the fill is to continue, such"
        " as a horizon. Repeat the flag for more lines.",
    )
    add_option(damage, SIGMA)
    add_option(damage, STRENGTH)
    add_option(damage, COLOUR_STRENGTH)
    add_switches(damage, "--joint")
    add_method_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Repair each input file and save the result.

    Return 1 if any file failed, else 0. Under torchrun, the processes divide the files among
    themselves, and the parts of each large volume.
    """
    mask, dust = arguments.mask, None
    if mask == "auto":
        chosen = {name: getattr(arguments, f"dust_{name}") for name in DustSearch.options()}
        mask, dust = None, DustSearch.from_values(chosen)
    if arguments.invert_mask and mask is None:
        raise InputError("--invert-mask needs a --mask file.")
    if arguments.mask_frames and mask is None:
        raise InputError("--mask-frames needs a --mask file.")
    repairs = _plan_repairs(arguments, mask)
    method, stack_method = _picture_and_stack_methods(arguments, repairs)
    settings = files.Settings(
        method=method,
        stack_method=stack_method,
        sigma=arguments.sigma,
        strength=arguments.strength,
        dust=dust,
        guides=guide_lines(arguments.guide),
        invert_mask=arguments.invert_mask,
        mask_frames=arguments.mask_frames,
        transparent_is_missing=arguments.transparent_is_missing,
        resize=arguments.resize,
        reading=reading_from(arguments),
        mask_array=arguments.mask_array,
        joint=arguments.joint,
        colour_strength=arguments.colour_strength,
        saving=save_options(arguments),
        existing=arguments.existing or "refuse",
        start_afresh=arguments.start_afresh,
    )
    _check_overwriting(repairs, settings)
    # Joining waits for all processes, so that none plans while another already writes.
    with joined() as cluster:
        shared = [
            each for each in repairs if cluster.size > 1 and files.can_be_shared(each, settings)
        ]
        own = [each for each in repairs if each not in shared][cluster.rank :: cluster.size]
        try:
            tally = _run_repairs(own, settings, quiet=arguments.quiet, bar=cluster.rank == 0)
            if shared:
                quiet = arguments.quiet or cluster.rank > 0
                together = _run_repairs(shared, settings, quiet=quiet, bar=True, cluster=cluster)
                tally += together if cluster.rank == 0 else Counter()
        except KeyboardInterrupt:
            if len(repairs) > 1 and cluster.rank == 0:
                print_message(_resume_advice(repairs, settings))
            raise
        # This waits too: torchrun would end the others as soon as one reported a failure.
        tally = Counter(dict(zip(Status, cluster.total([tally[s] for s in Status]), strict=True)))
    if cluster.rank == 0 and not tally[Status.FAILED]:
        files.conclude(repairs)
    if len(repairs) > 1 and cluster.rank == 0 and (tally[Status.FAILED] or not arguments.quiet):
        print_message(
            ", ".join(f"{tally[status]} {status}" for status in Status if tally[status]) + "."
        )
    return 1 if tally[Status.FAILED] else 0


def _guide_points(text: str) -> list[tuple[float, float]]:
    """Return the (row, column) points of a `--guide` flag."""
    try:
        numbers = [float(each) for each in text.split(",")]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"give a row and a column for each point, such as 120,40,118,300, not {text!r}"
        ) from None


def _frame_ranges(text: str) -> tuple[range, ...]:
    """Return the ranges, counted from 0, of a text such as "1-30,45" that counts from 1."""
    ranges = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise argparse.ArgumentTypeError(f"{part!r} is not a frame or a range such as 120-480")
        ranges.append(range(int(found[1]) - 1, int(found[2] or found[1])))
    return tuple(ranges)


def _plan_repairs(arguments: argparse.Namespace, mask: str | None) -> list[FileRepair]:
    """Pair each input with its mask and its output path, and note any files that are left out."""
    suffix = f".{arguments.output_format}" if arguments.output_format else None
    places, one_frame = (arguments.inputs, arguments.output, mask), arguments.frame is not None
    if arguments.as_stack:
        if arguments.recursive or one_frame:
            raise InputError("--as-stack goes with neither --recursive nor --frame.")
        return planning.plan_frames(*places, suffix=suffix)
    if not arguments.recursive and (left := planning.left_out(*places)):
        print_note(f"{left} --recursive includes them.")
    repairs = planning.plan(
        *places, suffix=suffix, recursive=arguments.recursive, one_frame=one_frame
    )
    if left := planning.stacks_left_out(arguments.inputs, repairs):
        print_note(f"{left} Name them to restore them.")
    return repairs


def _picture_and_stack_methods(
    arguments: argparse.Namespace, repairs: Sequence[FileRepair]
) -> tuple[Method, Method]:
    """Return the method for pictures and the method for stacks, from the flags.

    Flags are checked only against a method that will be used.
    """
    names = [arguments.algorithm]
    if arguments.algorithm is None:
        names = default_algorithms(arguments, (each.source for each in repairs))
    chosen = argparse.Namespace(**vars(arguments) | {"algorithm": ",".join(names)})
    methods = methods_from(chosen, several=len(names) > 1)
    return methods[0], methods[-1]


def _check_overwriting(repairs: Sequence[FileRepair], settings: files.Settings) -> None:
    """Raise InputError if a result would replace a file that the flags do not let it replace."""
    if settings.existing == "overwrite":
        return
    originals = [repair for repair in repairs if repair.in_place]
    unasked = [repair for repair in originals if settings.existing != "skip" or not repair.resumed]
    if unasked and any(repair.resumed for repair in originals):
        raise InputError(
            "A batch that replaces these inputs is unfinished. --overwrite resumes it, and leaves"
            " alone the files that it has finished."
        )
    if unasked and settings.existing == "skip":
        raise InputError(
            f"There is no unfinished batch to resume for {unasked[0].source}, whose result would"
            " replace it. --overwrite restores every input, even one that was restored before."
        )
    if unasked:
        raise InputError(
            f"The result would replace the input {unasked[0].source}; --overwrite allows that."
        )
    taken: list[Path] = [repair.target for repair in repairs if repair.exists]
    if taken and settings.existing == "refuse":
        what = f"{taken[0]} already exists"
        if len(taken) > 1:
            what += f", like {len(taken) - 1} more of the results"
        raise InputError(f"{what}; add --overwrite to replace or --skip-existing to keep.")


def _resume_advice(repairs: Sequence[FileRepair], settings: files.Settings) -> str:
    """Return a sentence that says how to resume this batch after Ctrl-C."""
    if settings.existing == "skip" or any(repair.in_place for repair in repairs):
        return "To resume, run the same command again. It leaves the finished files alone."
    if settings.existing == "refuse":
        return "To resume, run the same command with --skip-existing."
    return "Some results may still be the old ones. The same command makes them all again."


def _run_repairs(
    repairs: Sequence[FileRepair],
    settings: files.Settings,
    *,
    quiet: bool,
    bar: bool,
    cluster: Cluster | None = None,
) -> Counter[Status]:
    """Run the repairs, print a line for each, and return how many ended with each status."""
    tally: Counter[Status] = Counter()
    notices = Notices()
    with ProgressBar(visible=bar and not quiet) as progress:
        for verdict in files.run(
            repairs,
            settings,
            progress,
            lambda repair, text: notices.add(repair.source, text),
            cluster,
        ):
            repair = verdict.repair
            tally[verdict.status] += 1
            if verdict.status is Status.FAILED:
                print_message(f"ctn: {with_file_name(repair.source, verdict.message)}")
            elif not quiet and (
                verdict.status is not Status.SKIPPED or len(repairs) == 1 or repair.in_place
            ):
                print_message(f"{repair.source} -> {repair.target}: {verdict.message}")
    notices.print_counts()
    return tally
