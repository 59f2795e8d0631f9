"""These flags on files and output are shared by several commands. They load no torch."""

import argparse
from pathlib import Path
from typing import Any

from ctn_gui.io.save_options import SaveOptions

_SWITCHES = {
    "--overwrite": "Replace files that exist.",
    "--json": "Print JSON instead of a table.",
    "--joint": "Fit the pictures together, where the method can.",
    "--recursive": "Also take the subfolders, whose results go to subfolders of the same names.",
    "--resize": "Resize to 256×256 first.",
    "--quiet": "Print only notes and errors.",
}


def add_output(group: Any, metavar: str, text: str, **details: Any) -> None:
    """Add -o/--output, a required path with this help text.

    `details` override argparse's settings.
    """
    usual = {"type": Path, "required": True, "metavar": metavar, "help": text}
    group.add_argument("-o", "--output", **usual | details)


def add_save_options(group: Any) -> None:
    """Add --quality and --no-location, which say how pictures are saved."""
    quality, location = SaveOptions.options().values()
    group.add_argument("--quality", default=quality.default, metavar="N|auto", help=quality.help)
    group.add_argument("--no-location", action="store_true", help=location.help)


def save_options(arguments: argparse.Namespace) -> SaveOptions:
    """Return the checked values of --quality and --no-location."""
    quality = SaveOptions.options()["quality"].parse(arguments.quality)
    return SaveOptions.from_values({"quality": quality, "no_location": arguments.no_location})


def add_switches(group: Any, *flags: str) -> None:
    """Add some of the shared on/off flags, such as "--overwrite", by name."""
    for flag in flags:
        short = ["-q"] if flag == "--quiet" else []
        group.add_argument(*short, flag, action="store_true", help=_SWITCHES[flag])
