"""This module reads and checks lesson files.

A fault raises one InputError that names the file, the step and the cause.
"""

import difflib
import keyword
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ctn_gui.core.damage.recipes import Damage, Hole, MaskRecipe, NoiseRecipe
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.core.options import Option, Options, Value
from ctn_gui.core.task import Method
from ctn_gui.document.samples.catalogue import SAMPLES, STACK_SAMPLES
from ctn_gui.inspection import views
from ctn_gui.inspection.methods import registered_solvers
from ctn_gui.lessons import equation
from ctn_gui.lessons.formula import Formula, Reference
from ctn_gui.lessons.measurements import PICTURE, figures_of
from ctn_gui.lessons.model import TARGETS, Answer, Finding, Lesson, LessonStep, PlannedRun, Show
from ctn_gui.lessons.pictures import BAND_CHOICES
from ctn_gui.lessons.text import Template

SUFFIX = ".toml"
_MOST_BYTES = 200_000
_MOST_RUNS, _MOST_ANSWERS = 12, 9
_SIDE = Option.of("side", SIDE, "", label="side", low=32, high=1024)
_KINDS = {
    str: "text in quotes",
    bool: "true or false",
    dict: "a table, such as { name = value }",
    list: "a list in square brackets",
}
_STEP_KEYS = (
    *("title", "text", "equation", "damage", "show", "then", "run", "recall", "sweep"),
    *("question", "answer", "finding", "bands", "finish_line"),
)
_DAMAGES: dict[str, type[Options]] = {"missing": MaskRecipe, "hole": Hole, "noise": NoiseRecipe}

Table = Mapping[str, Any]
Kind = TypeVar("Kind")
Settings = TypeVar("Settings", bound=Options)


def read_lesson(path: Path) -> Lesson:
    """Read and check a TOML lesson file. Raise InputError with the place of the first fault."""
    table = _load_toml(path)
    with _error_location(path.name):
        _check_keys(table, ("title", "summary", "sample", "side", "step"))
        title, summary = _get_line(table, "title"), _get(table, "summary", str, "")
        sample = _get(table, "sample", str, next(iter(SAMPLES)))
        _check_name(sample, SAMPLES | STACK_SAMPLES, "sample")
        side = int(_SIDE.check(table.get("side", SIDE)))
        if not (tables := _get_tables(table, "step", "[[step]]")):
            raise InputError("There is no [[step]].")
    steps: list[LessonStep] = []
    for number, each in enumerate(tables, 1):
        with _error_location(f"{path.name}, step {number}"):
            steps.append(_parse_step(each, steps))
            if "bands" in each and sample not in STACK_SAMPLES:
                raise InputError(f"Only a stack has bands, and {sample} is a photograph.")
    return Lesson(
        path=path, title=title, summary=summary, sample=sample, side=side, steps=tuple(steps)
    )


def methods_of(lesson: Lesson, solvers: Mapping[str, type[Options]]) -> dict[str, Method]:
    """Check a lesson against the loaded solvers, and return each run's method by name.

    This is separate from `read_lesson` because the solvers load slowly.
    """
    read_lesson(lesson.path)  # again, as only now are the methods' own views and figures known
    methods = {}
    for number, step in enumerate(lesson.steps, 1):
        if step.equation:
            with _error_location(f"{lesson.path.name}, step {number}"):
                equation.typeset(step.equation)
        for planned in step.planned_runs:
            with _error_location(f"{lesson.path.name}, step {number}, run {planned.name}"):
                _check_name(planned.algorithm, solvers, "algorithm")
                solver, options = solvers[planned.algorithm], dict(planned.options)
                declared = solver.options()
                _check_keys(options, declared)
                for name, value in options.items():
                    if declared[name].is_file and value:
                        options[name] = str(lesson.path.absolute().parent / str(value))
                    elif declared[name].kind is str:  # such as a projection of one number
                        options[name] = str(value)
                if planned.paper:
                    options = {**getattr(solver, "paper_settings", {}), **options}
                solver.from_values(options)
                methods[planned.name] = Method(planned.algorithm, options)
    return methods


def _load_toml(path: Path) -> Table:
    """Parse a TOML file, or raise InputError if it is too large, unreadable or invalid."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path.name}: A lesson file may have {_MOST_BYTES:,} bytes at most.")
        source = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path.name}: It cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name}: It is not UTF-8 text; save it again as UTF-8.") from None
    try:
        return tomllib.loads(source)
    except RecursionError:
        raise InputError(f"{path.name}: Its brackets are nested too deeply.") from None
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        above = source.split("\n")[: int(line[1]) if line else None]
        step = sum(bool(re.match(r"\s*\[\[\s*step\s*]]", each)) for each in above)
        place = f"{path.name}, step {step}" if step else path.name
        raise InputError(f"{place}: This is not valid TOML. {error}.") from None


def _parse_step(table: Table, before: Sequence[LessonStep]) -> LessonStep:
    """Build one step from its TOML table. Damage and bands default to the previous step's."""
    _check_keys(table, _STEP_KEYS)
    earlier = {planned.name: planned for step in before for planned in step.planned_runs}
    runs = _get(table, "run", dict, {})
    planned_runs = tuple(each for pair in runs.items() for each in _parse_runs(*pair, earlier))
    if len(planned_runs) > len(runs) > 1:
        raise InputError("A joint run must be the only run of its step.")
    names = _get(table, "recall", list, [])
    recalled = tuple(earlier[_check_name(name, earlier, "earlier run")] for name in names)
    if len(shown := recalled + planned_runs) > _MOST_RUNS:
        raise InputError(f"A step may show {_MOST_RUNS} runs, not {len(shown)}.")
    sweep = _get(table, "sweep", str, "")
    if sweep and not any(sweep in planned.options for planned in shown):
        raise InputError(f"sweep is {sweep!r}, but none of the step's runs sets that option.")
    if len({(planned.label, str(planned.options.get(sweep))) for planned in shown}) < len(shown):
        raise InputError("Two of the runs shown have the same label.")

    damage = before[-1].damage if before else Damage()
    if "damage" in table:
        damage = _parse_damage(_get(table, "damage", dict))
    if planned_runs and damage == Damage():
        raise InputError("A run needs a damaged picture: give this or an earlier step a damage.")
    chosen = {"page": "compare" if len(shown) > 1 else "restore"} | _get(table, "show", dict, {})
    later = _get(table, "then", dict, {})
    if later.get("page", chosen["page"]) != chosen["page"]:
        later = {"point_at": "nothing"} | later

    afterwards = [*earlier, *(planned.name for planned in planned_runs)]
    for beside in filter(None, (chosen.get("beside"), later.get("beside"))):
        _check_name(beside, [planned.name for planned in shown], "run")
    answers = _get_tables(table, "answer", "[[step.answer]]")
    if ("question" in table or answers) and not 2 <= len(answers) <= _MOST_ANSWERS:
        raise InputError(f"A question needs 2 to {_MOST_ANSWERS} [[step.answer]]s.")
    findings = _get_tables(table, "finding", "[[step.finding]]")
    return LessonStep(
        title=_get_line(table, "title"),
        text=_parse_text(table, "text", earlier),
        equation=" ".join(_get(table, "equation", str, "").split()),
        damage=damage,
        bands=_check_name(
            _get(table, "bands", str, before[-1].bands if before else "all"),
            BAND_CHOICES,
            "choice of bands",
        ),
        show=_parse_show(chosen, "show"),
        then=_parse_show(chosen | later, "then"),
        planned_runs=planned_runs,
        recalled=recalled,
        sweep=sweep,
        finish_line=_parse_finish_line(table, earlier),
        question=_parse_text(table, "question", earlier) if answers else None,
        answers=tuple(_parse_answer(*pair, earlier, afterwards) for pair in enumerate(answers, 1)),
        findings=tuple(_parse_finding(*pair, afterwards) for pair in enumerate(findings, 1)),
    )


def _parse_runs(name: str, table: object, taken: Collection[str]) -> list[PlannedRun]:
    """Return the runs of one [step.run.NAME] table.

    That is one run, and one more for each sample listed under `jointly`, with a name such as
    NAME_cat.
    """
    if not (isinstance(table, dict) and "jointly" in table):
        return [_parse_run(name, table, taken)]
    own = {key: value for key, value in table.items() if key != "jointly"}
    with _error_location(f"run {name}"):
        samples = [_check_name(each, SAMPLES, "sample") for each in _get(table, "jointly", list)]
    first = _parse_run(name, own, taken)
    others = (
        replace(
            _parse_run(f"{name}_{each.lower()}", own, taken),
            label=f"{first.label}, {each}",
            sample=each,
        )
        for each in samples
    )
    return [first, *others]


def _parse_run(name: str, table: object, taken: Collection[str]) -> PlannedRun:
    """Build one planned run from its table, and check that its name is valid and not `taken`."""
    with _error_location(f"run {name}"):
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or keyword.iskeyword(name):
            raise InputError("Choose another name, of letters, digits and _, with a letter first.")
        if name in (PICTURE, *taken):
            raise InputError("That name is taken already.")
        if not isinstance(table, dict):
            raise InputError("Each run needs a heading with its name, as in [step.run.ring].")
        for key, value in table.items():
            if not isinstance(value, Value):
                raise InputError(f"{key} must be one number, one text, or true or false.")
        return PlannedRun(
            name=name,
            label=_get_line(table, "label") if "label" in table else name,
            algorithm=_get(table, "algorithm", str),
            options={k: v for k, v in table.items() if k not in ("label", "algorithm", "paper")},
            paper=_get(table, "paper", bool, False),
        )


def _parse_damage(table: Table) -> Damage:
    """Build a step's damage from a table with the keys missing, hole and noise."""
    with _error_location("damage"):
        _check_keys(table, _DAMAGES)
        if "missing" in table and "hole" in table:
            raise InputError("Give missing or hole, not both.")
        parts: Table = {key: _parse_options(_DAMAGES[key], _get(table, key, dict)) for key in table}
        return Damage(parts.get("missing") or parts.get("hole"), parts.get("noise"))


def _parse_show(table: Table, key: str) -> Show:
    """Build the window's settings from a step's `show` or `then` table, which `key` names."""
    with _error_location(key):
        show = _parse_options(Show, table)
        if registered_solvers():
            _check_name(show.view, views.available_views(), "view")
        if show.point_at not in ("nothing", *TARGETS[show.page]):
            targets = ", ".join(TARGETS[show.page])
            raise InputError(f"The {show.page} page has no {show.point_at}; point at {targets}.")
        return show


def _parse_answer(
    number: int, table: Table, before: Collection[str], after: Collection[str]
) -> Answer:
    """Build one answer from its table.

    Its text may quote the runs `before` the step. Its claim may use all the runs that exist `after`
    the step.
    """
    with _error_location(f"answer {number}"):
        _check_keys(table, ("text", "right"))
        right = table.get("right", False)
        source = str(right) if isinstance(right, bool) else _get(table, "right", str)
        return Answer(_parse_text(table, "text", before), _parse_claim(source, after))


def _parse_finding(number: int, table: Table, runs: Collection[str]) -> Finding:
    """Build one finding from its table. Its text and its claim may refer to `runs`."""
    with _error_location(f"finding {number}"):
        _check_keys(table, ("text", "claim", "otherwise"))
        claimed = "claim" in table or "otherwise" in table
        return Finding(
            _parse_text(table, "text", runs),
            _parse_claim(_get(table, "claim", str), runs) if claimed else None,
            _parse_text(table, "otherwise", runs) if "otherwise" in table else None,
        )


def _parse_text(table: Table, key: str, runs: Collection[str]) -> Template:
    """Parse the text under `key` as a template, which may quote only the picture and `runs`."""
    text = Template.parse(_get(table, key, str))
    _check_references(text.references, runs)
    return text


def _parse_finish_line(table: Table, runs: Collection[str]) -> Formula | None:
    """Parse a step's `finish_line`, a formula that may quote the earlier `runs`, if it has one."""
    if "finish_line" not in table:
        return None
    with _error_location("finish_line"):
        formula = Formula.number(_get(table, "finish_line", str))
        _check_references(formula.references, runs)
    return formula


def _parse_claim(source: str, runs: Collection[str]) -> Formula:
    """Parse a claim, and check that it refers only to the picture and `runs`."""
    claim = Formula.claim(source)
    _check_references(claim.references, runs)
    return claim


def _check_references(references: Sequence[Reference], runs: Collection[str]) -> None:
    """Raise InputError for an unknown run or figure, or a wrong number of arguments.

    A run's unknown figure passes until the solvers have loaded, since a solver may declare it.
    """
    for subject, figure, arguments in references:
        figures = figures_of(_check_name(subject, (PICTURE, *runs), "finished run"))
        if figure not in figures and subject != PICTURE and not registered_solvers():
            continue
        if figures[_check_name(figure, figures, "figure")] != arguments:
            placeholders = ", ".join("a number" for _ in range(figures[figure]))
            brackets = f"({placeholders})" if placeholders else ""
            raise InputError(f"Write {subject}.{figure}{brackets}.")


def _parse_options(kind: type[Settings], table: Table) -> Settings:
    """Build an options object of class `kind` from a table, and reject unknown keys."""
    _check_keys(table, kind.options())
    return kind.from_values(table)


def _get_tables(table: Table, key: str, heading: str) -> list[Table]:
    """Return the list of tables under `key`. `heading` is their TOML heading, for the error."""
    found = table.get(key, [])
    if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
        raise InputError(f"Begin each {key} with the line {heading}.")
    return found


def _get_line(table: Table, key: str) -> str:
    """Return the text under `key` as a single line, or raise InputError if it is empty."""
    if not (line := " ".join(_get(table, key, str).split())):
        raise InputError(f"{key} is empty.")
    return line


def _get(table: Table, key: str, kind: type[Kind], default: Kind | None = None) -> Kind:
    """Return the value under `key`, or raise InputError if it is missing or not of type `kind`."""
    if (value := table.get(key, default)) is None:
        raise InputError(f"{key} is missing.")
    if not isinstance(value, kind):
        raise InputError(f"{key} must be {_KINDS[kind]}.")
    return value


def _check_keys(table: Table, keys: Collection[str]) -> None:
    """Raise InputError if the table has a key that is not among `keys`."""
    for key in table:
        _check_name(key, keys, "key")


def _check_name(name: object, known: Collection[str], noun: str) -> str:
    """Return `name` if it is among `known`. Otherwise raise InputError with a suggestion."""
    if not isinstance(name, str) or name not in known:
        near = difflib.get_close_matches(str(name).lower(), known, 1)
        hint = f"did you mean {near[0]}?" if near else f"use {', '.join(known)}."
        raise InputError(f"There is no {noun} {name!r} here" + (f"; {hint}" if known else "."))
    return name


class _LocatedError(InputError):
    """An InputError whose message already begins with the place of the fault in the file."""


@contextmanager
def _error_location(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any InputError that is raised in the block."""
    try:
        yield
    except InputError as error:
        raise _LocatedError(
            f"{place}{',' if isinstance(error, _LocatedError) else ':'} {error}"
        ) from None
