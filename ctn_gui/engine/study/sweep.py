"""Sweeps: the runs that lists of values stand for, in the window and on the command line alike."""

import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TYPE_CHECKING

from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value
from ctn_gui.core.task import Method
from ctn_gui.solvers import installed

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver

MOST_VALUES = 32
MOST_VARIANTS = 1000
# The settings that sweep the damage rather than the method.
LEVELS = {
    "missing": MaskRecipe.options()["rate"],
    "noise": NoiseRecipe.options()["level"],
    "snr": replace(NoiseRecipe.options()["level"], label="SNR"),
}
# A list of seeds repeats a study: each draws the damage and the solvers' start anew.
SEED = "seed"
# The options that say how a method was run, and not what it is.
INCIDENTALS = SEED, "device"
_DAMAGING = (*LEVELS, SEED)
TRAINING_STEPS = Option.of(
    "train_steps",
    100,
    "Steps of pretraining for each γ. The shipped weights had thousands, and score higher.",
    label="Training steps",
    low=1,
    high=100_000_000,
)

Swept = Mapping[str, Value]

_WORDING = {
    "noise": "σ {}",
    "snr": "SNR {} dB",
    "gamma": "γ {}",
    "learning_rate": "step size {}",
    "max_iterations": "step limit {}",
}
_HEADINGS = {
    "missing": "Missing rate",
    "noise": "Noise σ",
    "snr": "SNR (dB)",
    "gamma": "γ",
    "projection": "Projection size",
    "learning_rate": "Step size",
    "max_iterations": "Step limit",
}
_ITEM = re.compile(r"[^,;\s]+")
# A picture has at most three colours, so three sizes that end in 1, 2 or 3 are one projection.
_PROJECTION = re.compile(r"\d+\s*,\s*\d+\s*,\s*[123]\b|[^,;\s]+")


@dataclass(frozen=True)
class Variant:
    """One run of a comparison: a method, and the values of the swept settings."""

    series: str  # the name that it shares with the same method at other values
    method: Method  # with the swept options set
    swept: Swept = field(default_factory=dict)
    shade: int | None = None  # of its method's colour, kept through the steps of a lesson
    settings: str = ""  # in words: those that are neither swept nor at their defaults

    @property
    def label(self) -> str:
        """The variant's name in tables and legends, with its swept values and settings."""
        swept = itertools.starmap(describe, self.swept.items())
        return ", ".join(filter(None, [self.series, *swept, self.settings]))

    @property
    def damage(self) -> Swept:
        """The swept values that change the damage."""
        return {name: value for name, value in self.swept.items() if name in _DAMAGING}

    def without(self, setting: str) -> "Variant":
        """Return this variant less one swept setting, to group the runs that differ in it."""
        return replace(self, swept={k: value for k, value in self.swept.items() if k != setting})


def series_name(title: str) -> str:
    """Return an algorithm's title without its remark in brackets, for a legend."""
    return title.partition(" (")[0]


def describe(name: str, value: Value) -> str:
    """Return a setting with its value in words, such as "rank 8" or "90% missing"."""
    if name == "missing":
        return f"{value_text(name, value)} missing"
    return _WORDING.get(name, name.replace("_", " ") + " {}").format(value_text(name, value))


def changed_settings(
    method: Method, solver: "type[Solver] | None", omit: Collection[str] = ()
) -> str:
    """Return a method's settings that are not at their defaults, as the form names them.

    Parameters
    ----------
    method, solver
        The method, and its solver's class. Without the class, every option that is set counts.
    omit
        The names of options to leave out.

    Returns
    -------
    str
        Such as "step limit 350, weights own.safetensors". A file is named without its folder. The
        settings that the method's paper states are "paper settings" together.
    """
    declared = solver.options() if solver else {}
    defaults = {name: option.default for name, option in declared.items()}
    changed = {k: v for k, v in method.options.items() if k not in omit and v != defaults.get(k)}
    paper = {k: v for k, v in (solver.paper_settings if solver else {}).items() if k not in omit}
    words = []
    if len(paper.keys() & changed) > 1 and paper.items() <= {**defaults, **changed}.items():
        words.append("paper settings")
        changed = {name: value for name, value in changed.items() if name not in paper}
    for name, value in changed.items():
        label = declared[name].label if name in declared else name.replace("_", " ")
        label = label[0].lower() + label[1:]
        if isinstance(value, bool):
            words.append(label if value else f"{label} off")
        else:
            is_file = name == "weights" or (name in declared and declared[name].is_file)
            words.append(
                f"{label} {PurePath(str(value)).name if is_file else value_text(name, value)}"
            )
    return ", ".join(words)


def shared_incidentals(methods: Collection[Method]) -> list[str]:
    """Return the `INCIDENTALS` that all the methods share, and that labels leave out."""
    return [name for name in INCIDENTALS if len({each.options.get(name) for each in methods}) == 1]


def value_text(name: str, value: Value) -> str:
    """Return a setting's value as text. A missing rate becomes a percentage."""
    if name == "missing":
        return f"{100 * float(value):.10g}%"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def heading(name: str) -> str:
    """Return a setting's name for the heading of a column or an axis."""
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def split_list(name: str, text: str) -> list[str]:
    """Split a list such as "4,8,16" or "4 8 16" into its items."""
    items = (_PROJECTION if name == "projection" else _ITEM).findall(text)
    return ["".join(item.split()) for item in items]


def parse_list(option: Option, text: str) -> tuple[Value, ...]:
    """Return the checked values of a list that the user typed, each once."""
    items = split_list(option.name, text)
    if not 0 < len(items) <= MOST_VALUES:
        raise InputError(f"{option.label} takes 1 to {MOST_VALUES} values, not {len(items)}.")
    return tuple(dict.fromkeys(option.parse(_without_percent(item)) for item in items))


def variants(methods: Mapping[str, Method], sweeps: Mapping[str, Sequence[Value]]) -> list[Variant]:
    """Return each named method at every combination of values, grouped by damage.

    A method without a swept setting runs once for each damage, as a line to measure against.
    """
    damages = {name: values for name, values in sweeps.items() if name in _DAMAGING}
    own = {}
    for series, method in methods.items():
        solver = installed()[method.algorithm]
        has = {*solver.options(), *solver.training_options()} - {SEED}
        own[series] = {name: values for name, values in sweeps.items() if name in has}
    for name in sweeps.keys() - damages.keys():
        if not any(name in each for each in own.values()):
            raise InputError(f"{heading(name)} is a setting of none of the chosen methods.")
    count = _count(damages) * sum(map(_count, own.values()))
    if count > MOST_VARIANTS:
        raise InputError(f"The lists make {count} runs a picture; the limit is {MOST_VARIANTS}.")
    unnamed = [*sweeps, *shared_incidentals(methods.values())]
    fixed = {
        series: changed_settings(method, installed()[method.algorithm], unnamed)
        for series, method in methods.items()
    }
    return [
        Variant(
            series,
            _with_options(method, {**settings, **damage}),
            {**settings, **damage},
            settings=fixed[series],
        )
        for damage in _combinations(damages)
        for series, method in methods.items()
        for settings in _combinations(own[series])
    ]


def _without_percent(item: str) -> str:
    """Rewrite a percentage such as "90%" as a plain number. Other text stays."""
    return f"{item[:-1]}e-2" if re.fullmatch(r"[\d.]+%", item) else item


def _count(sweeps: Mapping[str, Sequence[Value]]) -> int:
    """Return the number of combinations of the swept values."""
    return math.prod(map(len, sweeps.values()))


def _combinations(sweeps: Mapping[str, Sequence[Value]]) -> list[dict[str, Value]]:
    """Return every combination of the swept values, as a mapping from each setting's name."""
    return [dict(zip(sweeps, each, strict=True)) for each in itertools.product(*sweeps.values())]


def _with_options(method: Method, settings: Swept) -> Method:
    """Return a method with those swept settings that are its own options."""
    options = {name: value for name, value in settings.items() if name not in ("gamma", *LEVELS)}
    return replace(method, options={**method.options, **options}) if options else method
