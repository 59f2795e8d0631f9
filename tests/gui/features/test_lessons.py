"""Lessons, played in the real window."""

import argparse
import re
from dataclasses import replace
from zlib import crc32

import numpy as np
import pytest
from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLabel

from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import invert_mask
from ctn_gui.gui.features.lessons.director import Highlight
from ctn_gui.gui.features.lessons.player import user_lessons_folder
from ctn_gui.inspection.drawing.figure import Text

# For each lesson, the right answer of each of its questions, counting from 1. In the
# order of the course.
RIGHT_ANSWERS = {
    0: [2, 1, 2, 1],
    1: [1, 1, 3, 1],
    2: [3, 2, 2, 2],
    3: [2, 2, 1],
    4: [1, 2, 2],
    5: [1, 2, 1, 2],
    10: [1, 2, 2, 1],
    7: [2, 2, 2, 2],
    11: [1, 2, 2, 2],
    6: [1, 2, 2, 2],
    8: [1, 2, 2],
    9: [2, 2, 2, 2],
    12: [2, 1, 2, 2, 2],
}
SHORT = """
title = "Mine & <b>yours</b>"
side = 64

[[step]]
title = "Rows"
text = "<img src='a.png'> has {picture.values} values."
damage = { noise = { level = 2 } }
question = "Will rank 1 do?"
run.one = { algorithm = "rtr-als", rank = 1, iterations = 3 }
answer = [{ text = "Yes", right = "one.psnr > 35" }, { text = "No", right = "one.psnr <= 35" }]
finding = [
    { claim = "one.psnr <= 35", text = "It blurs.", otherwise = "It is enough." },
    { claim = "one.psnr <= 35", text = "Rank 1 is too low." },
]

[[step]]
title = "Yours"
text = "Try it."
recall = ["one"]
show = { settings = true }
"""
ENDLESS = SHORT.replace('"rtr-als"', '"gd"').replace("iterations = 3", "iterations = 1_000_000")


class Student:
    def __init__(self, user, qtbot):
        self.user, self.app, self.controller = user, user.app, user.controller
        self.player, self.panel = self.app.lessons.player, self.app.lessons.panel
        self._qtbot = qtbot

    def entries(self):
        menu = self.app.shell.menus["Lessons"]
        menu.aboutToShow.emit()
        return [action for action in menu.actions() if action.data() is not None]

    def start(self, number):
        next(each for each in self.entries() if each.data() == number).trigger()
        self.user.settle()
        return self.player.attempt

    def start_own(self, text):
        user_lessons_folder().mkdir(parents=True, exist_ok=True)
        (user_lessons_folder() / "mine.toml").write_text(text, encoding="utf-8")
        return self.start(13)

    def words(self):
        return "\n".join(each.accessibleName() for each in self.panel.step.findChildren(QLabel))

    def press(self, key):
        self._qtbot.keyClick(QApplication.focusWidget(), key)

    def answer(self, number):
        """By keyboard alone."""
        self.press(str(number))
        self.press(Qt.Key.Key_Return)
        self.user.wait_until(lambda: self.player.attempt.outcome or self.user.seen)
        return self.player.attempt.outcome


@pytest.fixture
def student(user, qtbot, monkeypatch):
    monkeypatch.setattr("ctn_gui.gui.model.live._FRAME_GAP", (5.0, 5.0))  # nobody watches
    return Student(user, qtbot)


@pytest.fixture
def each_comparison_once(monkeypatch):
    """Lessons share many runs of the Compare page. A run that comes again is not computed again."""
    from ctn_gui.engine.batch.series import Series
    from ctn_gui.engine.run.driver import solver_for

    compute, known = Series.run, {}

    def run(series, tasks, method):
        arrays = (each for task in tasks for each in (task.pixels, task.missing, task.truth))
        inputs = [None if each is None else (each.shape, crc32(each.tobytes())) for each in arrays]
        facts = [(task.name, task.sigma, task.decompose) for task in tasks]
        if (key := (solver_for(method, tasks), *inputs, *facts)) not in known:
            known[key] = compute(series, tasks, method)
            return known[key]
        series.count(len(tasks))
        return [replace(result, method=method) for result in known[key]]

    monkeypatch.setattr(Series, "run", run)


def layout_of(app):
    docks = {title: dock.isVisible() for title, dock in app.shell.layout.docks.items()}
    bars = [
        bar.isVisible() for bar in (app.shell.toolbar, app.shell.status, app.restore.viewer.bar)
    ]
    return (
        docks,
        bars,
        app.shell.toolbar.pages.value,
        app.restore.tools.tool.name,
        app.restore.viewer.modes.value,
    )


def test_every_lesson_plays_to_its_end_and_its_claims_hold(student, subtests, each_comparison_once):
    """One after another, as the button at each lesson's end leads."""
    app, player, page = student.app, student.player, student.app.inspect
    assert len(student.entries()) == len(RIGHT_ANSWERS)
    before = layout_of(app)
    student.start(0)
    for number, expected in RIGHT_ANSWERS.items():
        attempt, right = player.attempt, []
        assert player.number == number
        for index, step in enumerate(attempt.lesson.steps):
            assert attempt.index == index
            outcome = student.answer(1) if step.waits else attempt.outcome
            words = student.words()
            with subtests.test(lesson=number, step=index + 1):
                for finding, said in zip(step.findings, outcome.findings, strict=True):
                    figures = finding.claim.references if finding.claim else ()
                    timed = any(each.figure == "seconds" for each in figures)
                    assert said.held or timed, said.text
                assert not re.search(r"not measured|∞|[{}*|]", words)
                assert ("You predicted right." in words) == (0 in outcome.right)
                assert app.shell.toolbar.pages.value.lower() == step.then.page
                pointers = [each for each in app.window.findChildren(Highlight) if each.isVisible()]
                assert len(pointers) == (step.then.point_at != "nothing")
                # Or the result's dot would stand alone. A large picture is scored only for frames.
                for run in attempt.runs.values() if attempt.lesson.side <= 256 else ():
                    traced = np.isfinite(run.result.curves.psnr)
                    assert traced[-1:].all() or not traced.any()
                if page.isVisible():
                    student.user.wait_until(lambda: page.view.is_up_to_date)
                    assert not page.view.figure.absent
                    assert page.view.width() < page.width()  # or the page would scroll sideways
                if step.finish_line:
                    line = app.compare.chart.view.shown.lines[-1]
                    assert line.label == "Finish line" and line.y[0] == attempt.finish_line
                assert app.window.size().toTuple() == (1280, 720)
            right += [each + 1 for each in outcome.right]
            student.press(Qt.Key.Key_PageDown)
            student.user.settle()
        with subtests.test(lesson=number):
            assert right == expected
            assert attempt.score == (expected.count(1), len(expected))
    assert player.attempt is None and layout_of(app) == before
    assert not (student.user.seen or student.controller.document.runs)


def test_a_prediction_is_marked_by_the_students_own_photograph(student, photo):
    assert student.start_own(SHORT).name == "Astronaut"
    assert student.answer(1).right == (1,)
    words = student.words()
    assert "Not what you predicted." in words and "It blurs." in words
    assert "<img src='a.png'> has 12,288 values." in words

    stripes = np.tile(np.linspace(40, 200, 150)[:, None, None], (1, 100, 3)).astype(np.uint8)
    student.user.will_pick(photo("stripes.png", Data(stripes)))
    student.panel.picture.activated.emit(student.panel.picture.count() - 1)
    student.user.settle()
    assert student.panel.picture.currentText() == "stripes.png"
    assert student.answer(1).right == (0,)
    words = student.words()
    assert "You predicted right." in words and "It is enough." in words
    assert "too low" not in words and "does not bear that out: one.psnr is " in words


def test_the_lesson_on_cubes_takes_a_stack_of_ones_own_and_no_photograph(student, photo, tmp_path):
    def pick(path):
        student.user.will_pick(path)
        student.panel.picture.activated.emit(student.panel.picture.count() - 1)
        student.user.settle()

    student.start(1)
    pick(photo())
    assert student.start(12).name == "Farmland"
    pick(photo("other.png"))
    assert "needs a stack of at least 12 slices" in student.user.seen[0]
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(20, 30, 70)))
    pick(tmp_path / "noise.npy")
    student.player.attempt.index = 1
    student.player.advance()
    assert student.controller.image.shape == (20, 30, 64)
    assert student.player.attempt.outcome.right == (1,)
    assert "have little in common" in student.words()


def test_a_lesson_gives_the_work_and_the_layout_back(student, photo):
    user, controller, app = student.user, student.controller, student.app
    user.open(photo())
    user.drag(app.restore.viewer.views[0], (10, 10), (20, 30))
    document, layout = controller.document, layout_of(app)
    student.start(2)
    assert (
        controller.image.name == "Astronaut" and not app.shell.layout.docks["Settings"].isVisible()
    )
    app.shell.layout.reset()
    user.wait_until(student.panel.isVisible)
    student.start(1)
    user.click(student.panel.leave)
    assert controller.document is document and layout_of(app) == layout
    assert app.compare.setup.isVisibleTo(app.compare)
    controller.undo()
    assert controller.image.missing is None and not user.seen


@pytest.mark.parametrize("way_out", ["leave", "open", "close"])
def test_what_the_student_made_in_a_lesson_is_kept(student, photo, way_out):
    user, controller = student.user, student.controller
    student.start_own(SHORT)
    student.answer(2)
    student.press(Qt.Key.Key_Return)
    run = user.run()
    controller.edit("Invert", invert_mask)
    student.player.back()
    assert controller.image.missing is None  # the lesson's own picture again
    if way_out == "leave":
        student.player.leave()
    elif way_out == "open":
        user.open(photo())
    else:
        student.app.window.close()
        assert "Save this work as a project?" in user.seen[0] and student.app.window.isVisible()
    assert student.player.attempt is None and not student.panel.isVisible()
    assert [each.result for each in controller.document.runs] == [run.result]
    assert [image.missing_share for image in controller.document.images].count(1) == 1
    assert controller.session.unsaved


def test_a_stopped_run_judges_nothing(student):
    attempt, user = student.start_own(ENDLESS), student.user
    for stop in (student.app.shell.stop.trigger, student.player.leave):
        student.app.shell.run.trigger()
        user.wait_until(lambda: student.controller.live_frame)
        assert student.panel.onward.text() == "Stop"
        stop()
        user.wait_until(lambda: not student.player.running)
        assert attempt.outcome is None and not student.controller.document.runs


def test_a_run_in_progress_is_stopped_only_with_leave(student):
    user, controller = student.user, student.controller
    controller.start_run(method=Method("gd", {"rank": 1, "iterations": 1_000_000}))
    user.wait_until(lambda: controller.live_frame)
    student.entries()[0].trigger()
    assert controller.runner.running and "Stop the run in progress?" in user.seen[0]
    user.answers.append("Stop it")
    assert student.start(1)
    student.player.leave()
    assert len(controller.document.runs) == 1


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"Try it."', '"{two.psnr}"', "mine.toml, step 2: There is no finished run 'two'"),
        ("rank = 1", "rank = -1", "mine.toml, step 1, run one: Rank must be"),
        ("noise = { level = 2 }", "hole = {}", "mine.toml, step 1, run one: rTR-ALS multiplies"),
    ],
)
def test_a_faulty_lesson_gives_one_message(student, old, new, message):
    if student.start_own(SHORT.replace(old, new)):
        assert student.answer(1) is None
    assert len(student.user.seen) == 1 and message in student.user.seen[0]
    assert len(student.entries()) == 14 and student.start(1).lesson.path.name.startswith("01")


def test_the_command_line_starts_a_lesson_on_a_file(student, photo):
    student.app.start(argparse.Namespace(files=[photo()], lesson="4"))
    student.user.wait_until(lambda: student.player.attempt)
    assert (student.player.number, student.controller.image.name) == (4, "photo.png")
    assert student.controller.image.shape == (256, 256, 3)
    student.app.start(argparse.Namespace(files=[], lesson="99"))
    student.user.settle()
    assert "There is no lesson 99; they go from 0 to 12." in student.user.seen[0]


def test_controls_have_names_and_tab_reaches_them(student):
    student.start_own(SHORT)
    assert student.entries()[-1].text().strip() == "Mine && <b>yours</b>"
    panel, reached = student.panel, set()
    for _ in range(40):
        student.press(Qt.Key.Key_Tab)
        reached.add(QApplication.focusWidget())
    first, second = (row.button for row in panel.step.answers)
    assert reached >= {panel.leave, panel.step, first, panel.picture, panel.onward}
    first.setFocus()
    student.press(Qt.Key.Key_Down)
    student.press(Qt.Key.Key_Space)
    assert second.isChecked() and student.player.attempt.predictions == {0: 1}
    for control in (*panel.findChildren(QAbstractButton), *panel.findChildren(QComboBox)):
        assert control.accessibleName() and control.toolTip(), control


@pytest.mark.parametrize("ends_first", ["lesson", "presentation"])
def test_presentation_mode_enlarges_and_clears_and_then_restores(student, qtbot, ends_first):
    app, view = student.app, student.app.restore.viewer.views[0]
    before, usual = layout_of(app), view.fontInfo().pixelSize()
    student.press(Qt.Key.Key_F11)
    qtbot.wait(1)
    assert app.window.isFullScreen() and view.fontInfo().pixelSize() >= 1.25 * usual
    docks, bars, *_ = layout_of(app)
    assert {title for title in docks if docks[title]} == {"Curves", "Weights"} and not any(bars)
    app.window.resize(1280, 720)  # the offscreen platform's own screen is only 800 wide
    student.start(2)
    assert student.panel.step.fontInfo().pixelSize() >= 1.25 * usual
    student.start(3)
    qtbot.wait(1)
    assert app.window.width() == 1280 and student.panel.width() > 1280 / 3
    endings = [student.player.leave, lambda: student.press(Qt.Key.Key_Escape)]
    for end in endings if ends_first == "lesson" else reversed(endings):
        assert not app.shell.layout.docks["Images"].isVisible()
        end()
        qtbot.wait(1)
    assert layout_of(app) == before and view.fontInfo().pixelSize() == usual
    assert not app.window.isFullScreen()


def test_a_presented_step_is_its_words_its_figure_and_its_findings(student, qtbot):
    app, player = student.app, student.player
    student.press(Qt.Key.Key_F11)
    qtbot.wait(1)
    app.window.resize(1280, 720)
    attempt = student.start_own(
        SHORT.replace("question =", 'then = { page = "inspect" }\nquestion =', 1)
    )

    def on_screen(key=None):
        if key:
            student.press(key)
            student.user.settle()
        wide = [each.isVisible() and each.width() > 1200 for each in (student.panel, app.inspect)]
        return attempt.index, *wide

    assert on_screen() == (0, True, False)
    assert on_screen(Qt.Key.Key_PageDown) == (0, False, True) and attempt.outcome
    view = app.inspect.view
    student.user.wait_until(lambda: view.is_up_to_date)
    sizes = [mark.size for mark in view.figure.marks if isinstance(mark, Text)]
    assert min(sizes) >= 720 / 40 and view.height() > 0.8 * 720
    assert on_screen(Qt.Key.Key_PageDown) == (0, True, False) and "It blurs." in student.words()
    assert on_screen(Qt.Key.Key_PageUp) == (0, False, True)
    player.advance()
    assert on_screen(Qt.Key.Key_PageDown) == (1, True, False)
    student.press(Qt.Key.Key_Escape)
    student.user.settle()
    assert student.panel.isVisible() and app.restore.isVisible()


def test_a_digit_still_answers_once_the_presentation_has_begun(student, qtbot):
    attempt = student.start(1)
    student.press(Qt.Key.Key_PageDown)
    student.user.wait_until(lambda: student.app.inspect.view.is_up_to_date)
    student.press(Qt.Key.Key_F11)
    qtbot.wait(1)
    student.press("2")
    assert attempt.predictions == {1: 1}


def test_closing_in_a_presented_lesson_remembers_the_usual_layout(student, new_app):
    before = layout_of(student.app)
    student.start(1)
    student.press(Qt.Key.Key_F11)
    student.app.window.close()
    student.user.wait_until(student.app.window.isHidden)
    assert QSettings().contains("layout") and layout_of(new_app()) == before


def export_handout(student, path):
    student.user.will_pick(path)
    menu = student.app.shell.menus["Lessons"]
    next(each for each in menu.actions() if "handout" in each.text()).trigger()
    return student.app.lessons.export


def test_a_handout_is_written_without_touching_the_open_lesson(student, tmp_path):
    attempt, document = student.start_own(SHORT), student.controller.document
    export = export_handout(student, tmp_path / "page.html")
    assert export.strip.isVisible()
    student.user.wait_until(lambda: export.job is None)
    assert "It blurs." in (tmp_path / "page.html").read_text("utf-8")
    assert not export.strip.isVisible() and not student.user.seen
    assert student.controller.document is document and not attempt.runs


def test_a_handout_makes_way_for_a_run_and_can_be_stopped(student, tmp_path):
    student.start_own(ENDLESS)
    export = export_handout(student, tmp_path / "page.html")
    student.user.wait_until(lambda: export.job.progress[1] == "Step 1 of 2: one")
    student.start_own(SHORT)
    assert student.answer(2).right == (1,)
    student.user.click(export.stop)
    student.user.wait_until(lambda: export.job is None)
    assert not (tmp_path / "page.html").exists() and not student.user.seen
