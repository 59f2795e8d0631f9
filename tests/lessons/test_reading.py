"""Lesson files as teachers write and save them."""

import codecs
import math
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctn_gui.core.errors import InputError
from ctn_gui.inspection import methods
from ctn_gui.lessons.catalogue import find_lesson, lesson_files, read_listing
from ctn_gui.lessons.formula import Formula
from ctn_gui.lessons.measurements import PICTURE, figures_of
from ctn_gui.lessons.model import Show
from ctn_gui.lessons.reading import methods_of, read_lesson
from ctn_gui.lessons.text import Template, to_html
from ctn_gui.solvers import installed

LESSON = '''\
title = "Ränge"

[[step]]
title = "First"
text = "There are {picture.values} values."
damage = { missing = { rate = 0.5 } }

[[step]]
title = "Second"
text = """
One paragraph.

And **another**.
"""
question = "Well?"

[step.run]
ring = { algorithm = "gd", paper = true, rank = 2, iterations = 3 }

[[step.answer]]
text = "Good"
right = "ring.psnr > 40"

[[step.answer]]
text = "Bad"

[[step.finding]]
text = "It scores {ring.psnr}."
claim = "ring.psnr < 40"
'''
FIGURES = {"a.psnr": 20.25, "b.psnr": 17.0, "a.steps": 12345, "a.held_out": math.nan}


def measure(subject, figure, *arguments):
    return sum(arguments) if arguments else FIGURES[f"{subject}.{figure}"]


@pytest.fixture
def save(tmp_path):
    def write(content, name="mine.toml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("start, newline", [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_a_file_from_notepad_reads_as_any_other(save, start, newline):
    lesson = read_lesson(save(start + LESSON.replace("\n", newline).encode()))
    first, second = lesson.steps
    assert lesson.title == "Ränge" and second.damage == first.damage
    assert second.text.fill(measure) == "One paragraph.\n\nAnd **another**."
    options = methods_of(lesson, installed())["ring"].options
    assert (options["learning_rate"], options["rank"]) == (1e-4, 2)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('title = "Ränge"', "", "mine.toml: title is missing."),
        (
            '"Second"',
            "“Second”",
            "mine.toml, step 2: This is not valid TOML. Invalid value (at line 9",
        ),
        ("question", "qestion", "step 2: There is no key 'qestion' here; did you mean question?"),
        ("rate = 0.5", "rate = 50", "step 1, damage: Missing rate must be a number from 0 to 0.99"),
        ("damage =", "# ", "step 2: A run needs a damaged picture"),
        ("{ring.psnr}", "{ring.pnsr}", "step 2, finding 1: There is no figure 'pnsr' here; did"),
        ("{ring.psnr}", "{ring.psnr", "step 2, finding 1: A { is never closed."),
        ("{ring.psnr}", "{ring.psnr:>99999}", "put % or a count of decimals after the colon"),
        ("{ring.psnr}", "{ring.steps_to}", "finding 1: Write ring.steps_to(a number)."),
        ("One paragraph", "{ring.psnr}", "step 2: There is no finished run 'ring' here"),
        ("ring.psnr > 40", "ring.psnr", "step 2, answer 1: 'ring.psnr' is not a claim"),
        ("ring.psnr < 40", "ring.psnr = 40", "finding 1: 'ring.psnr = 40' is not a formula."),
        ("ring.psnr < 40", "ring.__class__ < 1", "There is no figure '__class__' here"),
        ('[[step.answer]]\ntext = "Bad"', "", "step 2: A question needs 2 to 9 [[step.answer]]s."),
        (
            "[[step.finding]]",
            "[step.finding]",
            "Begin each finding with the line [[step.finding]].",
        ),
        ("question =", 'recall = ["x"]\nquestion =', "step 2: There is no earlier run 'x' here."),
        ("question =", 'show = { point_at = "chart" }\nquestion =', "restore page has no chart"),
        ('"gd"', '"GD"', "step 2, run ring: There is no algorithm 'GD' here; did you mean gd?"),
        ("rank = 2", "rank = 0", "step 2, run ring: Rank must be a whole number from 1 to"),
        ("rank = 2", "rank = [2, 4]", "run ring: rank must be one number"),
        ("rank = 2", "rnak = 2", "run ring: There is no key 'rnak' here; did you mean rank?"),
    ],
)
def test_a_fault_is_named_with_its_file_and_step(save, old, new, message):
    assert old in LESSON
    with pytest.raises(InputError) as caught:
        methods_of(read_lesson(save(LESSON.replace(old, new))), installed())
    assert str(caught.value).startswith("mine.toml") and message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "content, message",
    [
        (LESSON.encode("utf-16"), "save it again as UTF-8"),
        (LESSON.encode("cp1252"), "save it again as UTF-8"),
        (b"#" * 200_001, "200,000 bytes at most"),
        (b"a = " + b"[" * 5000, "mine.toml: "),
    ],
    ids=["utf-16", "ansi", "large", "nested"],
)
def test_other_files_are_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        read_lesson(save(content))


def test_a_faulty_lesson_hides_no_other(save, tmp_path):
    save("title = ", "a.toml"), save(LESSON, "b.TOML"), save(LESSON, ".hidden.toml")
    listings = [read_listing(path) for path in lesson_files(tmp_path)]
    assert [each.faulty for each in listings] == [False] * 13 + [True, False]
    assert find_lesson("14", tmp_path).name == "b.TOML"
    with pytest.raises(InputError, match="There is no lesson 15; they go from 0 to 14"):
        find_lesson("15", tmp_path)


@pytest.mark.parametrize(
    "source, expected",
    [
        ("{a.steps} steps, {b.psnr - a.psnr:2} dB", "12,345 steps, −3.25\N{NO-BREAK SPACE}dB"),
        ("{b.psnr} {1 / 8:%} {1 / 80:%} {-0.001} {a.steps / 2}", "17.0 12% 1.2% 0.00 6,172"),
        ("{max(a.psnr, abs(-30)) * 2} {a.training_at(2 + 3)}", "60 5"),
        ("{min(1, a.held_out)} {1 / 0}", "(not measured) (not measured)"),
        (r"The set \{1, 2}", r"The set \{1, 2}"),
    ],
)
def test_figures_are_worked_out_and_worded(source, expected):
    assert Template.parse(source).fill(measure) == expected


@pytest.mark.parametrize(
    "claim, holds",
    [
        ("b.psnr < a.psnr <= 20.25", True),
        ("b.psnr < a.psnr < 20", False),
        ("a.psnr < 0 or b.psnr == 17 and a.steps > 1", True),
        ("a.psnr > 0 and b.psnr < 0", False),
        ("a.held_out < 1 or a.held_out >= 1", False),
    ],
)
def test_claims(claim, holds):
    assert Formula.claim(claim).holds(measure) is holds


@pytest.mark.parametrize(
    "source", ["print(1)", "9 ** 9 ** 9", "'a' * 9", "a.psnr.real", "[1][0]", "a", "1+" * 200 + "1"]
)
def test_nothing_but_arithmetic_is_a_figure(source):
    with pytest.raises(InputError):
        Formula.number(source)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"{}()-*/,:<%\\0", "a.psnr", "min", "abs", "1e999", " "]), max_size=9)
)
def test_any_text_is_refused_or_filled(pieces):
    try:
        text = Template.parse("{" + "".join(pieces) + "}")
    except InputError:
        return
    assert isinstance(text.fill(lambda *_: 1.0), str)


def test_a_text_can_hold_no_link_image_or_markup():
    html = to_html('<img src="a.png"> ![a](a.png) [b](b.html) <b.html> **c** *d* `e`\n\n- f')
    tags = {part.partition(">")[0].strip("/") for part in html.split("<")[1:]}
    assert tags == {"p", "strong", "em", "code", "ul", "li"}


@pytest.mark.parametrize(("known", "unknown"), [("likeness", "likness"), ("bias", "bais")])
def test_a_methods_own_names_are_checked_once_it_has_loaded(save, known, unknown):
    source = LESSON.replace("{ring.psnr}", "{ring.likeness}")
    source = source.replace("question =", 'show = { view = "bias" }\nquestion =')
    solvers = installed()
    methods.register_solvers({})
    try:
        sound = read_lesson(save(source, "sound.toml"))
        faulty = read_lesson(save(source.replace(known, unknown)))
    finally:
        methods.register_solvers(solvers)
    assert methods_of(sound, solvers)
    with pytest.raises(InputError, match=f"step 2, .*did you mean {known}"):
        methods_of(faulty, solvers)


def test_the_manual_has_a_sound_example_and_every_figure_and_key(save):
    manual = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text(encoding="utf-8")
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    assert set(methods_of(read_lesson(save(example)), installed())) == {"low", "high"}
    for name in (*figures_of(PICTURE), *figures_of("run"), *Show.options()):
        assert re.search(rf"[.`]{name}[(`]", manual), name
