"""The methods: one folder for each family, and those that other packages install.

Each family's package lists its solvers in `SOLVERS`. Asking for them loads torch.
"""

import importlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any

from ctn_gui.core.errors import InputError
from ctn_gui.core.task import Method
from ctn_gui.inspection import methods
from ctn_gui.inspection.view import View

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver

PLUGIN_GROUP = "ctn_gui.solvers"
_FAMILIES = (
    "tiled",
    "paper",
    "patches",
    "stacks",
    "completion",
    "projected",
    "biharmonic",
    "demonstration",
)
_NAME = r"[a-z][a-z0-9_-]*"
# An option becomes a flag and a keyword argument, beside those that the commands and the API have.
_RESERVED = """algorithm axes colour_strength core dust_sensitivity dust_shade dust_width frame
gamma help image invert_mask joint json location mask mask_seed missing no_location noise noise_seed
output output_format overwrite paper pattern per_channel pixel quality quiet recursive replay report
resize sigma size skip_existing snr strength train train_steps transparent_is_missing watcher
figure_format array as_stack mask_array mask_frames start_afresh guide guides"""
RESERVED_NAMES = frozenset(_RESERVED.split())


@dataclass
class Registry:
    """The installed solvers by name, and what went wrong with the plugins that are not."""

    solvers: dict[str, type["Solver"]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # a sentence for each plugin that was skipped


@cache
def registry() -> Registry:
    """Load the built-in solvers and the plugins once, and return them."""
    found = Registry()
    for family in _FAMILIES:
        module = importlib.import_module(f"{__name__}.{family}")
        found.solvers |= {solver.name: solver for solver in module.SOLVERS}
    for entry in sorted(metadata.entry_points(group=PLUGIN_GROUP), key=lambda each: each.name):
        try:
            solver = _checked_plugin(entry.load(), found.solvers)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            found.faults.append(f"The plugin {entry.name} ({entry.value}) was skipped. {cause}")
        else:
            found.solvers[solver.name] = solver
    methods.register_solvers(found.solvers)
    return found


def installed(*, for_tensors: bool = False, with_cores: bool = False) -> dict[str, type["Solver"]]:
    """Return the solvers by name: all, those that take any tensor, or those that give cores."""
    return {
        name: each
        for name, each in registry().solvers.items()
        if not (for_tensors and each.pictures_only) and (each.decomposes or not with_cores)
    }


def build(method: Method) -> "Solver":
    """Return the solver for a method. Raise an InputError for a wrong name or option."""
    solvers = registry().solvers
    if method.algorithm not in solvers:
        unknown = f"There is no algorithm {method.algorithm!r}; use {', '.join(solvers)}."
        raise InputError(" ".join([unknown, *registry().faults]))
    return solvers[method.algorithm].from_values(method.options)


def _checked_plugin(solver: Any, others: Mapping[str, type["Solver"]]) -> type["Solver"]:
    """Return a plugin's solver, or raise an error if it would break a form or a command."""
    from ctn_gui.solvers.base import Solver

    if not (isinstance(solver, type) and issubclass(solver, Solver)):
        raise TypeError("it is not a subclass of ctn_gui.plugin.Solver")
    for part in ("name", "title", "summary", "family"):
        if not isinstance(getattr(solver, part, None), str):
            raise TypeError(f"it has no {part}")
    if not re.fullmatch(_NAME, solver.name):
        raise ValueError("a name is made of small letters, digits, - and _")
    if solver.name in others:
        raise ValueError(f"the name {solver.name!r} is taken")
    if not isinstance(solver.inspection, methods.Inspection):
        raise TypeError("its inspection is not a ctn_gui.plugin.Inspection")
    for view in solver.inspection.views:
        if not isinstance(view, View):
            raise TypeError("one of its views is not a ctn_gui.plugin.View")
        if not all(re.fullmatch(_NAME, name) for name in (view.name, *view.files)):
            raise ValueError("a view's name and files are made of small letters, digits, - and _")
    solver.from_values(solver.paper_settings)
    solver.from_values(solver.best_settings)
    switches = {
        name: option.kind is bool
        for other in others.values()
        for name, option in other.options().items()
    }
    for name, option in solver.options().items():
        if name in RESERVED_NAMES or switches.get(name, option.kind is bool) != (
            option.kind is bool
        ):
            raise ValueError(f"the option name {name!r} is taken")
    return solver
