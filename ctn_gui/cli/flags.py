"""Flags generated from declared options, and the flags that several commands share."""

import argparse
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

from ctn_gui.cli.terminal import note
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value
from ctn_gui.core.task import Method, default_algorithm
from ctn_gui.io.formats.stack_layout import parse_axes
from ctn_gui.io.reading import ReadOptions
from ctn_gui.solvers import build, installed, registry
from ctn_gui.tensor import devices

_FRAME = Option.of(
    "frame",
    1,
    "Take only this page, frame or slice of a stack, counting from 1.",
    low=1,
    high=1_000_000,
)


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_option(group: Any, option: Option, flag: str | None = None, **details: Any) -> None:
    """Add a flag to a parser or group. Its value is checked, and is the option's default if absent.

    `details` override what is passed to `add_argument`.
    """
    described = _described(option, f"Default: {str(option.default) or 'none'}.")
    if option.kind is not bool:
        described["type"] = lambda text: _parsed(option, text)
    group.add_argument(
        flag or flag_for(option.name), **described | {"default": option.default} | details
    )


def add_reading_flags(group: Any, *, folders: bool = True) -> None:
    """Those of `reading_from` and, with `folders`, --as-stack."""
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
    text = "Which variable of a .mat or .npz is the mask."
    group.add_argument("--mask-array", metavar="NAME", help=text)


def reading_from(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        frame=arguments.frame and arguments.frame - 1,
        axes=parse_axes(arguments.axes) if arguments.axes else None,
        array=arguments.array,
    )


def settle_algorithm(arguments: argparse.Namespace, paths: Sequence[Path]) -> None:
    """Without --algorithm, the default for stacks if all of these are stacks."""
    if arguments.algorithm is None:
        arguments.algorithm = (
            default_algorithms(arguments, paths) or [default_algorithm(for_stacks=False)]
        )[0]


def default_algorithms(arguments: argparse.Namespace, paths: Iterable[Path]) -> list[str]:
    """That for pictures and that for stacks, each if any of these files is one."""
    kinds = set(map(reading_from(arguments).gives_stack, paths))
    return [default_algorithm(for_stacks=is_stack) for is_stack in sorted(kinds)]


def add_method_flags(
    parser: argparse.ArgumentParser,
    *,
    several: bool = False,
    for_tensors: bool = False,
    default: str | None = None,
) -> None:
    """--algorithm, --paper, and a flag for every option that any of the solvers has.

    Without a `default`, the data decides: see `settle_algorithm`.
    """
    defaults = (default_algorithm(for_stacks=each) for each in (False, True))
    told = default or "{}, and {} for a stack".format(*defaults)
    solvers = installed(for_tensors=for_tensors, with_cores=for_tensors)
    for fault in registry().faults:
        note(fault)
    parser.set_defaults(solvers=solvers)
    basic = parser.add_argument_group("method")
    advanced = parser.add_argument_group("advanced options of the methods")
    basic.add_argument(
        "--algorithm",
        default=default,
        metavar="A,B" if several else "A",
        help=f"{'Any' if several else 'One'} of {', '.join(solvers)}. Default: {told}.",
    )
    basic.add_argument(
        "--paper", action="store_true", help="Start from the settings of the method's paper."
    )
    for name, declared in _solver_options(solvers).items():
        usual_help = mode(option.help for option in declared.values())
        usual = next(option for option in declared.values() if option.help == usual_help)
        described = _described(usual, _defaults(declared, len(solvers)))
        if choices := [choice for option in declared.values() for choice in option.choices]:
            described["metavar"] = "|".join(dict.fromkeys(choices))
        group = advanced if all(option.advanced for option in declared.values()) else basic
        group.add_argument(flag_for(name), dest=f"solver_{name}", default=None, **described)


def methods_from(arguments: argparse.Namespace, *, several: bool = False) -> list[Method]:
    """A checked method for each algorithm named. A flag goes to those that have its option."""
    names = list(dict.fromkeys(name.strip().lower() for name in arguments.algorithm.split(",")))
    for name in names:
        if name not in arguments.solvers:
            known = ", ".join(arguments.solvers)
            raise InputError(f"There is no algorithm {name!r} here; use {known}.")
    if len(names) > 1 and not several:
        raise InputError("This command takes one algorithm; ctn experiment compares several.")
    given = {
        name: getattr(arguments, f"solver_{name}") for name in _solver_options(arguments.solvers)
    }
    given = {name: value for name, value in given.items() if value is not None}
    methods = [_method(name, given, paper=arguments.paper) for name in names]
    unused = [flag_for(name) for name in given if not any(name in m.options for m in methods)]
    if arguments.paper and not any(installed()[name].paper_settings for name in names):
        unused.append("--paper")
    for flag in unused:
        note(f"{flag} does not apply to {' or '.join(names)}, and is ignored.")
    return methods


def _method(algorithm: str, given: Mapping[str, str | bool], *, paper: bool) -> Method:
    solver = installed()[algorithm]
    values: dict[str, Value] = dict(solver.paper_settings) if paper else {}
    for name, option in solver.options().items():
        if (value := given.get(name)) is not None:
            values[name] = option.parse(value) if isinstance(value, str) else value
            if option.is_file and value and not Path(str(value)).is_file():
                raise InputError(f"{flag_for(name)}: there is no file {value}.")
    method = Method(algorithm, values)
    devices.choose(build(method).device)  # refuse once, rather than for each file
    return method


def _solver_options(solvers: Collection[str]) -> dict[str, dict[str, Option]]:
    """For each option's name, its declaration in each algorithm that has it."""
    found: dict[str, dict[str, Option]] = defaultdict(dict)
    for algorithm in solvers:
        for name, option in installed()[algorithm].options().items():
            found[name][algorithm] = option
    return found


def _defaults(declared: Mapping[str, Option], solvers: int) -> str:
    algorithms = defaultdict(list)
    for algorithm, option in declared.items():
        algorithms[str(option.default) or "none"].append(algorithm)
    if len(algorithms) == 1 and len(declared) == solvers:
        return f"Default: {next(iter(algorithms))}."
    each = (f"{default} for {', '.join(names)}" for default, names in algorithms.items())
    return f"Default: {'; '.join(each)}."


def _described(option: Option, default: str) -> dict[str, Any]:
    text = f"{option.help} {default}".replace("%", "%%")
    if option.kind is bool:
        return {"help": text, "action": argparse.BooleanOptionalAction}
    placeholder = "FILE" if option.is_file else {int: "N", float: "X"}.get(option.kind, "TEXT")
    placeholder = "|".join(option.choices) or placeholder + "|auto" * option.automatic
    return {"help": text, "metavar": placeholder}


def _parsed(option: Option, text: str) -> Value:
    try:
        return option.parse(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
