"""These flags say how to read a file: which frame or array, and with which axes."""

import argparse
from typing import Any

from ctn_gui.cli.flags.option_flags import add_option
from ctn_gui.core.options import Option
from ctn_gui.io.formats.stack_layout import parse_axes
from ctn_gui.io.reading import ReadOptions

_FRAME = Option.of(
    "frame",
    1,
    "Take only this page, frame or slice of a stack, counting from 1.",
    low=1,
    high=1_000_000,
)


def add_reading_flags(group: Any, *, folders: bool = True) -> None:
    """Add --frame, --axes and --array and, with `folders`, --as-stack."""
    add_option(group, _FRAME, default=None, help=_FRAME.help)
    group.add_argument(
        "--axes",
        metavar="A,B,C",
        help="Name a stack's axes in the file's order, such as time,rows,columns,colour; also"
        " depth, bands and slices. Default: the file's own, or rows,columns,slices.",
    )
    group.add_argument("--array", metavar="NAME", help="Which variable of a .mat or .npz to take.")
    if folders:
        text = "Take the pictures in each folder as the frames of one stack."
        group.add_argument("--as-stack", action="store_true", help=text)


def add_mask_array(group: Any) -> None:
    """Add --mask-array, which names the mask's variable in a .mat or .npz file."""
    text = "Which variable of a .mat or .npz is the mask."
    group.add_argument("--mask-array", metavar="NAME", help=text)


def reading_from(arguments: argparse.Namespace) -> ReadOptions:
    """Return the options for reading a file that --frame, --axes and --array give."""
    return ReadOptions(
        frame=None if arguments.frame is None else arguments.frame - 1,
        axes=parse_axes(arguments.axes) if arguments.axes else None,
        array=arguments.array,
    )
