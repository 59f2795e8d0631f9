"""The flags about files and output that several commands have. They load no torch."""

from pathlib import Path
from typing import Any

_SWITCHES = {
    "--overwrite": "Replace files that exist.",
    "--json": "Print JSON instead of a table.",
    "--joint": "Fit the pictures together, where the method can.",
    "--resize": "Resize to 256×256 first.",
    "--quiet": "Print only notes and errors.",
}


def add_output(group: Any, metavar: str, text: str, **details: Any) -> None:
    """`details` override what is passed to `add_argument`."""
    usual = {"type": Path, "required": True, "metavar": metavar, "help": text}
    group.add_argument("-o", "--output", **usual | details)


def add_switches(group: Any, *flags: str) -> None:
    for flag in flags:
        short = ["-q"] if flag == "--quiet" else []
        group.add_argument(*short, flag, action="store_true", help=_SWITCHES[flag])
