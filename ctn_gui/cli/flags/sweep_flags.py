"""These functions read lists of values in flags, such as --rank 4,8,16, and the sweep of γ."""

import argparse
from pathlib import Path

from ctn_gui.cli.flags.option_flags import add_option
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value
from ctn_gui.engine.study import sweep
from ctn_gui.engine.training.pretrain import Pretraining
from ctn_gui.solvers import installed


def add_gamma_flags(parser: argparse.ArgumentParser) -> None:
    """Add --gamma, --train and --train-steps, which sweep tCTN's pretraining."""
    group = parser.add_argument_group(
        "sweeping γ", "γ shapes tCTN's pretraining, so each value gets a short pretraining."
    )
    group.add_argument("--gamma", metavar="N,M", help="The values of γ to pretrain with.")
    text = "Clean pictures to pretrain on. Any that is also an input is left out."
    group.add_argument("--train", type=Path, metavar="FOLDER", help=text)
    add_option(group, sweep.TRAINING_STEPS)


def take_sweeps(arguments: argparse.Namespace) -> dict[str, tuple[Value, ...]]:
    """Return the values of each flag that holds a list, by the option's name.

    In `arguments`, each such flag is left with only its first value.
    """
    sweeps = {}
    for name, option in _sweepable_options(arguments.algorithm).items():
        if (text := getattr(arguments, f"solver_{name}")) is None:
            continue
        if len(items := sweep.split_list(name, text)) > 1:
            sweeps[name] = sweep.parse_list(option, text)
            setattr(arguments, f"solver_{name}", items[0])
    for name, option in sweep.LEVELS.items():
        if (text := getattr(arguments, name)) is not None:
            sweeps[name] = sweep.parse_list(option, text)
            setattr(arguments, name, sweeps[name][0])
    sweeps = {name: values for name, values in sweeps.items() if len(values) > 1}
    if (arguments.gamma is None) != (arguments.train is None):
        raise InputError("--gamma and --train go together: each γ needs a pretraining of its own.")
    if arguments.gamma is not None:
        if arguments.solver_weights:
            raise InputError("--gamma makes its own weights, so it does not go with --weights.")
        sweeps["gamma"] = sweep.parse_list(Pretraining.options()["gamma"], arguments.gamma)
    return sweeps


def _sweepable_options(algorithms: str) -> dict[str, Option]:
    """Return the options of these comma-separated algorithms that can take a list of values.

    Switches and files cannot.
    """
    named = [installed().get(name.strip().lower()) for name in algorithms.split(",")]
    return {
        name: option
        for solver in filter(None, reversed(named))
        for name, option in solver.options().items()
        if option.kind is not bool and not option.is_file
    }
