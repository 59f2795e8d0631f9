"""Reading lesson files. A fault is one InputError that names the file, the step and the cause."""

import difflib
import keyword
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ctn_gui.core.damage import Damage, Hole, MaskRecipe, NoiseRecipe
from ctn_gui.core.errors import InputError
from ctn_gui.core.folding import SIDE
from ctn_gui.core.options import Option, Options, Value
from ctn_gui.core.task import Method
from ctn_gui.document.samples import SAMPLES, STACK_SAMPLES
from ctn_gui.inspection import views
from ctn_gui.inspection.methods import declared as loaded_methods
from ctn_gui.lessons import equation
from ctn_gui.lessons.formula import Formula, Reference
from ctn_gui.lessons.measurements import PICTURE, figures_of
from ctn_gui.lessons.model import TARGETS, Answer, Finding, Lesson, LessonStep, PlannedRun, Show
from ctn_gui.lessons.pictures import BANDS_TAKEN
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
    *("question", "answer", "finding", "bands"),
)
_DAMAGES: dict[str, type[Options]] = {"missing": MaskRecipe, "hole": Hole, "noise": NoiseRecipe}

Table = Mapping[str, Any]
Kind = TypeVar("Kind")
Settings = TypeVar("Settings", bound=Options)


def read_lesson(path: Path) -> Lesson:
    table = _load(path)
    with _within(path.name):
        _only(table, ("title", "summary", "sample", "side", "step"))
        title, summary = _line(table, "title"), _get(table, "summary", str, "")
        sample = _get(table, "sample", str, next(iter(SAMPLES)))
        _one_of(sample, SAMPLES | STACK_SAMPLES, "sample")
        side = int(_SIDE.check(table.get("side", SIDE)))
        if not (tables := _tables(table, "step", "[[step]]")):
            raise InputError("There is no [[step]].")
    steps: list[LessonStep] = []
    for number, each in enumerate(tables, 1):
        with _within(f"{path.name}, step {number}"):
            steps.append(_step(each, steps))
            if "bands" in each and sample not in STACK_SAMPLES:
                raise InputError(f"Only a stack has bands, and {sample} is a photograph.")
    return Lesson(
        path=path, title=title, summary=summary, sample=sample, side=side, steps=tuple(steps)
    )


def methods_of(lesson: Lesson, solvers: Mapping[str, type[Options]]) -> dict[str, Method]:
    """Each run's method, checked. This is apart from reading because the solvers load slowly."""
    read_lesson(lesson.path)  # again, as only now are the methods' own views and figures known
    methods = {}
    for number, step in enumerate(lesson.steps, 1):
        if step.equation:
            with _within(f"{lesson.path.name}, step {number}"):
                equation.outlines(step.equation)
        for trial in step.trials:
            with _within(f"{lesson.path.name}, step {number}, run {trial.name}"):
                _one_of(trial.algorithm, solvers, "algorithm")
                solver, options = solvers[trial.algorithm], dict(trial.options)
                declared = solver.options()
                _only(options, declared)
                for name, value in options.items():
                    if declared[name].is_file and value:
                        options[name] = str(lesson.path.absolute().parent / str(value))
                    elif declared[name].kind is str:  # such as a projection of one number
                        options[name] = str(value)
                if trial.paper:
                    options = {**getattr(solver, "paper_settings", {}), **options}
                solver.from_values(options)
                methods[trial.name] = Method(trial.algorithm, options)
    return methods


def _load(path: Path) -> Table:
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


def _step(table: Table, before: Sequence[LessonStep]) -> LessonStep:
    _only(table, _STEP_KEYS)
    earlier = {trial.name: trial for step in before for trial in step.trials}
    runs = _get(table, "run", dict, {})
    trials = tuple(each for pair in runs.items() for each in _trials(*pair, earlier))
    if len(trials) > len(runs) > 1:
        raise InputError("A joint run must be the only run of its step.")
    names = _get(table, "recall", list, [])
    recalled = tuple(earlier[_one_of(name, earlier, "earlier run")] for name in names)
    if len(shown := recalled + trials) > _MOST_RUNS:
        raise InputError(f"A step may show {_MOST_RUNS} runs, not {len(shown)}.")
    sweep = _get(table, "sweep", str, "")
    if sweep and not any(sweep in trial.options for trial in shown):
        raise InputError(f"sweep is {sweep!r}, but none of the step's runs sets that option.")
    if len({(trial.label, str(trial.options.get(sweep))) for trial in shown}) < len(shown):
        raise InputError("Two of the runs shown have the same label.")

    damage = before[-1].damage if before else Damage()
    if "damage" in table:
        damage = _damage(_get(table, "damage", dict))
    if trials and damage == Damage():
        raise InputError("A run needs a damaged picture: give this or an earlier step a damage.")
    chosen = {"page": "compare" if len(shown) > 1 else "restore"} | _get(table, "show", dict, {})
    later = _get(table, "then", dict, {})
    if later.get("page", chosen["page"]) != chosen["page"]:
        later = {"point_at": "nothing"} | later

    afterwards = [*earlier, *(trial.name for trial in trials)]
    for beside in filter(None, (chosen.get("beside"), later.get("beside"))):
        _one_of(beside, [trial.name for trial in shown], "run")
    answers = _tables(table, "answer", "[[step.answer]]")
    if ("question" in table or answers) and not 2 <= len(answers) <= _MOST_ANSWERS:
        raise InputError(f"A question needs 2 to {_MOST_ANSWERS} [[step.answer]]s.")
    findings = _tables(table, "finding", "[[step.finding]]")
    return LessonStep(
        title=_line(table, "title"),
        text=_text(table, "text", earlier),
        equation=" ".join(_get(table, "equation", str, "").split()),
        damage=damage,
        bands=_one_of(
            _get(table, "bands", str, before[-1].bands if before else "all"),
            BANDS_TAKEN,
            "choice of bands",
        ),
        show=_show(chosen, "show"),
        then=_show(chosen | later, "then"),
        trials=trials,
        recalled=recalled,
        sweep=sweep,
        question=_text(table, "question", earlier) if answers else None,
        answers=tuple(_answer(*pair, earlier, afterwards) for pair in enumerate(answers, 1)),
        findings=tuple(_finding(*pair, afterwards) for pair in enumerate(findings, 1)),
    )


def _trials(name: str, table: object, taken: Collection[str]) -> list[PlannedRun]:
    """A run `jointly` with samples is one for each of those too, such as NAME_cat."""
    if not (isinstance(table, dict) and "jointly" in table):
        return [_trial(name, table, taken)]
    own = {key: value for key, value in table.items() if key != "jointly"}
    with _within(f"run {name}"):
        samples = [_one_of(each, SAMPLES, "sample") for each in _get(table, "jointly", list)]
    first = _trial(name, own, taken)
    others = (
        replace(
            _trial(f"{name}_{each.lower()}", own, taken),
            label=f"{first.label}, {each}",
            sample=each,
        )
        for each in samples
    )
    return [first, *others]


def _trial(name: str, table: object, taken: Collection[str]) -> PlannedRun:
    with _within(f"run {name}"):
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
            label=_line(table, "label") if "label" in table else name,
            algorithm=_get(table, "algorithm", str),
            options={k: v for k, v in table.items() if k not in ("label", "algorithm", "paper")},
            paper=_get(table, "paper", bool, False),
        )


def _damage(table: Table) -> Damage:
    with _within("damage"):
        _only(table, _DAMAGES)
        if "missing" in table and "hole" in table:
            raise InputError("Give missing or hole, not both.")
        parts: Table = {key: _settings(_DAMAGES[key], _get(table, key, dict)) for key in table}
        return Damage(parts.get("missing") or parts.get("hole"), parts.get("noise"))


def _show(table: Table, key: str) -> Show:
    with _within(key):
        show = _settings(Show, table)
        if loaded_methods():
            _one_of(show.view, views.offered(), "view")
        if show.point_at not in ("nothing", *TARGETS[show.page]):
            targets = ", ".join(TARGETS[show.page])
            raise InputError(f"The {show.page} page has no {show.point_at}; point at {targets}.")
        return show


def _answer(number: int, table: Table, before: Collection[str], after: Collection[str]) -> Answer:
    with _within(f"answer {number}"):
        _only(table, ("text", "right"))
        right = table.get("right", False)
        source = str(right) if isinstance(right, bool) else _get(table, "right", str)
        return Answer(_text(table, "text", before), _claim(source, after))


def _finding(number: int, table: Table, runs: Collection[str]) -> Finding:
    with _within(f"finding {number}"):
        _only(table, ("text", "claim", "otherwise"))
        claimed = "claim" in table or "otherwise" in table
        return Finding(
            _text(table, "text", runs),
            _claim(_get(table, "claim", str), runs) if claimed else None,
            _text(table, "otherwise", runs) if "otherwise" in table else None,
        )


def _text(table: Table, key: str, runs: Collection[str]) -> Template:
    text = Template.parse(_get(table, key, str))
    _check_references(text.references, runs)
    return text


def _claim(source: str, runs: Collection[str]) -> Formula:
    claim = Formula.claim(source)
    _check_references(claim.references, runs)
    return claim


def _check_references(references: Sequence[Reference], runs: Collection[str]) -> None:
    for subject, figure, arguments in references:
        figures = figures_of(_one_of(subject, (PICTURE, *runs), "finished run"))
        if figure not in figures and subject != PICTURE and not loaded_methods():
            continue
        if figures[_one_of(figure, figures, "figure")] != arguments:
            raise InputError(f"Write {subject}.{figure}{'(a number)' * figures[figure]}.")


def _settings(kind: type[Settings], table: Table) -> Settings:
    _only(table, kind.options())
    return kind.from_values(table)


def _tables(table: Table, key: str, heading: str) -> list[Table]:
    found = table.get(key, [])
    if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
        raise InputError(f"Begin each {key} with the line {heading}.")
    return found


def _line(table: Table, key: str) -> str:
    if not (line := " ".join(_get(table, key, str).split())):
        raise InputError(f"{key} is empty.")
    return line


def _get(table: Table, key: str, kind: type[Kind], default: Kind | None = None) -> Kind:
    if (value := table.get(key, default)) is None:
        raise InputError(f"{key} is missing.")
    if not isinstance(value, kind):
        raise InputError(f"{key} must be {_KINDS[kind]}.")
    return value


def _only(table: Table, keys: Collection[str]) -> None:
    for key in table:
        _one_of(key, keys, "key")


def _one_of(name: object, known: Collection[str], noun: str) -> str:
    if not isinstance(name, str) or name not in known:
        near = difflib.get_close_matches(str(name).lower(), known, 1)
        hint = f"did you mean {near[0]}?" if near else f"use {', '.join(known)}."
        raise InputError(f"There is no {noun} {name!r} here" + (f"; {hint}" if known else "."))
    return name


class _Placed(InputError):
    """Its message begins with where in the file the fault is."""


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Placed(f"{place}{',' if isinstance(error, _Placed) else ':'} {error}") from None
