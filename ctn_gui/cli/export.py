"""Write each picture of a project as it now stands, under its own name.

That is the run chosen in the window, or else its latest run if that is up to date, and otherwise
its working image. A note says where marked damage is left.

examples:
  ctn export album.ctnproj -o finished/
  ctn export trials.ctnproj -o results/ --runs
"""

import argparse
from pathlib import Path

from ctn_gui.cli.flags.file_flags import add_output, add_save_options, add_switches, save_options
from ctn_gui.cli.terminal import print_message, print_note, printable, with_file_name
from ctn_gui.core.errors import InputError
from ctn_gui.document import export
from ctn_gui.document.project_file.archive import load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn export` to its parser."""
    parser.add_argument("project", type=Path, metavar="PROJECT", help="A .ctnproj file.")
    add_output(parser, "FOLDER", "It is made if need be.")
    parser.add_argument(
        "--runs", action="store_true", help="Also write every run, as STEM-runN.EXT."
    )
    add_save_options(parser)
    add_switches(parser, "--overwrite")


def run(arguments: argparse.Namespace) -> int:
    """Write a project's pictures into a folder. Return 1 if any could not be written, else 0."""
    options = save_options(arguments).values()
    outputs = export.plan(load_project(arguments.project), arguments.output, runs=arguments.runs)
    if not outputs:
        raise InputError(f"There are no pictures in {arguments.project}.")
    taken = [each.path for each in outputs if each.exists]
    if taken and not arguments.overwrite:
        more = f", like {len(taken) - 1} more of the files" if len(taken) > 1 else ""
        raise InputError(f"{taken[0]} already exists{more}; add --overwrite to replace.")
    failed = False
    for output in outputs:
        try:
            notes = output.write(overwrite=arguments.overwrite, **options)
        except InputError as error:
            print_message(f"ctn: {with_file_name(output.path, str(error))}")
            failed = True
            continue
        print(printable(str(output.path)), flush=True)
        for sentence in notes:
            print_note(f"{output.path.name}: {sentence}")
    return int(failed)
