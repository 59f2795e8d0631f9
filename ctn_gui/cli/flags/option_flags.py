"""These functions turn a declared option into a command-line flag."""

import argparse
from typing import Any

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value


def flag_for(name: str) -> str:
    """Return the flag for an option's name, such as "--max-rank" for "max_rank"."""
    return "--" + name.replace("_", "-")


def add_option(group: Any, option: Option, flag: str | None = None, **details: Any) -> None:
    """Add a flag for a declared option to a parser or group, with the option's check and default.

    `details` override what is passed to `add_argument`.
    """
    described = argument_details(option, f"Default: {str(option.default) or 'none'}.")
    if option.kind is not bool:
        described["type"] = lambda text: _parse_value(option, text)
    group.add_argument(
        flag or flag_for(option.name), **described | {"default": option.default} | details
    )


def argument_details(option: Option, default: str) -> dict[str, Any]:
    """Return an option's keywords for `add_argument`: its help, and its metavar or action.

    `default` is the sentence on the default that ends the help.
    """
    text = f"{option.help} {default}".replace("%", "%%")
    if option.kind is bool:
        return {"help": text, "action": argparse.BooleanOptionalAction}
    placeholder = "FILE" if option.is_file else {int: "N", float: "X"}.get(option.kind, "TEXT")
    if option.choices:
        placeholder = "|".join(map(str, option.choices))
    elif option.automatic:
        placeholder += "|auto"
    return {"help": text, "metavar": placeholder}


def _parse_value(option: Option, text: str) -> Value:
    """Parse a flag's text as the option's value, and raise argparse's error if it is invalid."""
    try:
        return option.parse(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
