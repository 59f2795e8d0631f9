"""These flags choose a method and set its options.

They are generated from the installed solvers.
"""

import argparse
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mode

from ctn_gui.cli.flags.option_flags import argument_details, flag_for
from ctn_gui.cli.flags.reading_flags import reading_from
from ctn_gui.cli.terminal import print_note
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value
from ctn_gui.core.task import Method, default_algorithm
from ctn_gui.solvers import build, installed, registry
from ctn_gui.tensor import devices


def set_default_algorithm(arguments: argparse.Namespace, paths: Sequence[Path]) -> None:
    """Fill in `arguments.algorithm` if --algorithm was not given.

    That is the default for stacks if all of the files are stacks, and otherwise the default for
    pictures.
    """
    if arguments.algorithm is None:
        defaults = default_algorithms(arguments, paths)
        arguments.algorithm = defaults[0] if defaults else default_algorithm(for_stacks=False)


def default_algorithms(arguments: argparse.Namespace, paths: Iterable[Path]) -> list[str]:
    """Return the default algorithm of each kind among the files: pictures first, then stacks."""
    kinds = set(map(reading_from(arguments).gives_stack, paths))
    return [default_algorithm(for_stacks=is_stack) for is_stack in sorted(kinds)]


def add_method_flags(
    parser: argparse.ArgumentParser,
    *,
    several: bool = False,
    for_tensors: bool = False,
    default: str | None = None,
) -> None:
    """Add --algorithm, --paper, and a flag for every option that any of the solvers has.

    With `several`, --algorithm takes a list. `for_tensors` offers only the solvers that decompose a
    tensor. Without a `default`, the data decides: see `set_default_algorithm`.
    """
    defaults = (default_algorithm(for_stacks=each) for each in (False, True))
    default_text = default or "{}, and {} for a stack".format(*defaults)
    solvers = installed(for_tensors=for_tensors, with_cores=for_tensors)
    for fault in registry().faults:
        print_note(fault)
    parser.set_defaults(solvers=solvers)
    basic = parser.add_argument_group("method")
    advanced = parser.add_argument_group("advanced options of the methods")
    basic.add_argument(
        "--algorithm",
        default=default,
        metavar="A,B" if several else "A",
        help=f"{'Any' if several else 'One'} of {', '.join(solvers)}. Default: {default_text}.",
    )
    basic.add_argument(
        "--paper", action="store_true", help="Start from the settings of the method's paper."
    )
    for name, declared in _declarations_by_name(solvers).items():
        usual_help = mode(option.help for option in declared.values())
        usual = next(option for option in declared.values() if option.help == usual_help)
        described = argument_details(usual, _describe_defaults(declared, len(solvers)))
        if choices := [str(each) for option in declared.values() for each in option.choices]:
            described["metavar"] = "|".join(dict.fromkeys(choices))
        group = advanced if all(option.advanced for option in declared.values()) else basic
        group.add_argument(flag_for(name), dest=f"solver_{name}", default=None, **described)


def methods_from(arguments: argparse.Namespace, *, several: bool = False) -> list[Method]:
    """Return a checked method for each algorithm that --algorithm names.

    A flag goes to the algorithms that have its option. One that applies to none gets a note.
    """
    names = list(dict.fromkeys(name.strip().lower() for name in arguments.algorithm.split(",")))
    for name in names:
        if name not in arguments.solvers:
            known = ", ".join(arguments.solvers)
            raise InputError(f"There is no algorithm {name!r} here; use {known}.")
    if len(names) > 1 and not several:
        raise InputError("This command takes one algorithm; ctn experiment compares several.")
    given = {
        name: getattr(arguments, f"solver_{name}")
        for name in _declarations_by_name(arguments.solvers)
    }
    given = {name: value for name, value in given.items() if value is not None}
    methods = [_build_method(name, given, paper=arguments.paper) for name in names]
    unused = [flag_for(name) for name in given if not any(name in m.options for m in methods)]
    if arguments.paper and not any(installed()[name].paper_settings for name in names):
        unused.append("--paper")
    for flag in unused:
        print_note(f"{flag} does not apply to {' or '.join(names)}, and is ignored.")
    return methods


def _build_method(algorithm: str, given: Mapping[str, str | bool], *, paper: bool) -> Method:
    """Return one algorithm's checked method, from the `given` flags that it has options for.

    With `paper`, they are applied on top of the paper's settings.
    """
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


def _declarations_by_name(solvers: Collection[str]) -> dict[str, dict[str, Option]]:
    """Return, for each option's name, its declaration in each algorithm that has it."""
    found: dict[str, dict[str, Option]] = defaultdict(dict)
    for algorithm in solvers:
        for name, option in installed()[algorithm].options().items():
            found[name][algorithm] = option
    return found


def _describe_defaults(declared: Mapping[str, Option], solvers: int) -> str:
    """Return the help's sentence on an option's default, by algorithm where they differ.

    `solvers` is the number of algorithms on offer.
    """
    algorithms = defaultdict(list)
    for algorithm, option in declared.items():
        algorithms[str(option.default) or "none"].append(algorithm)
    if len(algorithms) == 1 and len(declared) == solvers:
        return f"Default: {next(iter(algorithms))}."
    each = (f"{default} for {', '.join(names)}" for default, names in algorithms.items())
    return f"Default: {'; '.join(each)}."
