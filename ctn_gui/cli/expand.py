"""Multiply out the cores that ctn compress stored.

examples:
  ctn expand photo.npz -o photo.png
  ctn expand frames.npz -o frames/
  ctn expand cube.npz -o cube.npy
"""

import argparse

from ctn_gui.cli.flags.file_flags import add_output, add_switches
from ctn_gui.cli.terminal import Notices, ProgressBar, print_message
from ctn_gui.engine.compress import expand
from ctn_gui.io.compressed import read_compressed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn expand` to its parser."""
    parser.add_argument("input", metavar="FILE.npz", help="A file made by ctn compress.")
    add_output(
        parser,
        "RESULT",
        "A picture, a folder or a stack, as the input was, or a .npy file for anything.",
    )
    add_switches(parser, "--overwrite", "--quiet")


def run(arguments: argparse.Namespace) -> int:
    """Rebuild the data from a compressed file, write it, and return the exit status."""
    compressed, notices = read_compressed(arguments.input), Notices()
    with ProgressBar(visible=not arguments.quiet) as progress:
        written = expand(
            compressed,
            arguments.output,
            overwrite=arguments.overwrite,
            watcher=progress,
            notify=notices.add,
        )
    notices.print_counts()
    if not arguments.quiet:
        result = written[0] if len(written) == 1 else f"{len(written)} files in {arguments.output}"
        print_message(f"{arguments.input} -> {result}")
    return 0
