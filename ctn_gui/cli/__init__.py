"""This package is the `ctn` command.

Each name in COMMANDS is a module of this package with `add_arguments(parser)` and
`run(arguments) -> exit status`, and its docstring is the command's help. Only the module that is
asked for gets imported, so `ctn --help` need not wait for torch.
"""

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from types import ModuleType
from typing import NoReturn

from ctn_gui.cli.terminal import INTERRUPTED, print_message, print_note
from ctn_gui.core.errors import InputError, explain

COMMANDS = {
    "restore": "repair damaged pictures and stacks",
    "experiment": "damage clean pictures, restore them, and score the result",
    "export": "write the pictures of a project as they now stand",
    "inspect": "save views of the weights and cores that a method learns",
    "lesson": "write a lesson as one web page to hand out",
    "compress": "store a picture, a folder of them, a stack or a tensor as small cores",
    "expand": "turn such cores back into pictures, a stack or a tensor",
    "pretrain": "train a method's weights on your own pictures",
}

_FAILED, _BAD_USAGE = 1, 2
_DEVICE_ARGUMENTS = "device", "solver_device"  # where the commands keep --device


class _Parser(argparse.ArgumentParser):
    """An argument parser that reports a usage error in one line."""

    def error(self, message: str) -> NoReturn:
        """Print the message with a pointer to --help, and exit with status 2."""
        print_message(f"{self.prog}: {message} (see {self.prog} --help)")
        raise SystemExit(_BAD_USAGE)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one `ctn` command and return its exit status. An input error is printed as one line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    # What Pillow remarks on in a file is either harmless or reported in our own words.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        status = _dispatch(sys.argv[1:] if argv is None else list(argv), own_process=argv is None)
        sys.stdout.flush()
        return status
    except SystemExit as request:  # argparse, after --help or a usage error
        return int(request.code or 0)
    except (InputError, MemoryError) as error:
        print_message(f"ctn: {explain(error)}")
    except KeyboardInterrupt:
        print_message("ctn: Stopped.")
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return _FAILED


def _dispatch(argv: list[str], own_process: bool) -> int:
    """Import the command that `argv` names, parse its flags, and return its exit status."""
    if not argv or argv[0] not in COMMANDS:
        overview = _top_level_parser()
        overview.parse_args(argv)  # exits on --help, --version and anything unknown
        overview.print_help(sys.stderr)
        return _BAD_USAGE
    load = _import_for_good if own_process else importlib.import_module
    command = load(f"{__name__}.{argv[0]}")
    parser = _Parser(
        prog=f"ctn {argv[0]}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    arguments = parser.parse_intermixed_args(argv[1:])
    _note_unused_gpu(arguments)
    return command.run(arguments)


def _import_for_good(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector from all the objects that exist by then.

    Those that torch brings are never garbage, and take long to look through, also at the exit.
    """
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _note_unused_gpu(arguments: argparse.Namespace) -> None:
    """Print advice if the device is left to us, and an NVIDIA card is there but unusable."""
    chosen = [value for name, value in vars(arguments).items() if name in _DEVICE_ARGUMENTS]
    if chosen and chosen[0] in (None, "auto"):
        from ctn_gui.tensor import devices  # the command has loaded torch by now

        if advice := devices.advice():
            print_note(advice)


def _top_level_parser() -> _Parser:
    """Return the parser of `ctn` itself, which lists the commands and has --version."""
    parser = _Parser(
        prog="ctn",
        description="Restore images with tensor networks. ctn-gui opens the window.",
        epilog="ctn COMMAND --help lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"ctn {version('ctn-workbench')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
