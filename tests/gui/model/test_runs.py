"""Steering a run, and what happens when one goes wrong."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QObject

from ctn_gui.core.records import StopReason
from ctn_gui.core.task import Method
from ctn_gui.document.edits.geometry import resize_to_paper
from ctn_gui.document.edits.masks import invert_mask, set_mask
from ctn_gui.document.model.document import Document
from ctn_gui.document.project_file.archive import load_project
from ctn_gui.document.samples.catalogue import sample
from ctn_gui.gui.model.controller import Preview

ENDLESS = Method("gd", {"rank": 2, "iterations": 1_000_000})


@pytest.fixture
def runner(user):
    user.controller.set_method(ENDLESS)
    return user.controller.runner


def test_step_pause_resume_and_stop(user, runner, qtbot):
    commands = user.app.shell
    for step in range(3):
        commands.step.trigger()
        user.wait_until(lambda step=step: runner.latest and runner.latest.step == step)
    qtbot.wait(50)
    assert runner.paused and runner.latest.step == 2
    user.click(user.app.restore.steps.run)  # Resume
    user.wait_until(lambda: runner.latest.step > 5)
    commands.pause.trigger()
    commands.stop.trigger()
    user.settle()
    result = user.controller.run.result
    assert result.stop is StopReason.CANCELLED and result.iterations > 5


def test_a_step_asked_for_as_soon_as_a_frame_shows_is_not_lost(user, runner):
    steps = []
    runner.frame.connect(lambda frame: (steps.append(frame.step), len(steps) < 9 and runner.step()))
    user.controller.start_run(paused=True)
    user.wait_until(lambda: len(steps) == 9)
    assert steps == list(range(9))


def test_an_earlier_result_cannot_be_saved_in_place_of_the_live_one(user, runner):
    steps = user.app.restore.steps
    user.controller.start_run(method=Method("gd", {"iterations": 1}))
    user.settle()
    assert steps.save.isEnabled()
    user.controller.start_run(paused=True)
    assert not (steps.save.isEnabled() or steps.apply.isEnabled())


def test_editing_mid_run_does_not_touch_the_run(user, runner):
    before = user.controller.image
    user.app.shell.step.trigger()
    user.wait_until(lambda: runner.latest)
    user.controller.edit("Invert", invert_mask)
    runner.stop()
    user.settle()
    assert user.controller.run.image is before
    assert "before the last edit" in user.app.restore.viewer.view("Restored").pane.detail


@pytest.mark.parametrize("paused", [False, True])
def test_closing_mid_run_asks_and_then_ends_the_thread(user, runner, paused):
    user.controller.start_run(paused=paused)
    user.wait_until(lambda: runner.latest)
    assert not user.app.window.close() and runner.running and "run is in progress" in user.seen[0]
    user.answers = ["Discard"]
    user.app.window.close()
    user.wait_until(user.app.window.isHidden)
    assert not runner.running


def test_saving_on_closing_keeps_a_paused_run(user, runner, tmp_path):
    user.controller.start_run(paused=True)
    user.wait_until(lambda: runner.latest)
    user.will_pick(path := tmp_path / "work.ctnproj")
    user.answers = ["Save"]
    user.app.window.close()
    user.wait_until(user.app.window.isHidden)
    assert len(load_project(path).runs) == 1


def test_undoing_a_resize_mid_run_keeps_the_run(user, runner, photo):
    user.open(photo())
    user.controller.edit("Noise σ", lambda image: image.edited(sigma=10.0))
    user.controller.edit("Resize", resize_to_paper)
    user.controller.start_run(paused=True)
    user.wait_until(lambda: runner.latest)
    user.controller.undo()
    runner.stop()
    user.settle()
    assert user.controller.document.runs[0].image.shape == (256, 256, 3)


def test_an_engine_error_is_shown_and_the_app_goes_on(user, monkeypatch, caplog):
    with monkeypatch.context() as patched:
        patched.setattr("ctn_gui.engine.run.driver.run", lambda *_: 1 / 0)
        assert user.run() is None
    assert "ZeroDivisionError" in user.seen[0] and "Traceback" in caplog.text
    user.controller.set_method(Method("gd", {"iterations": 1}))
    assert user.run().result.iterations == 1


@pytest.mark.parametrize(("invert", "cause"), [(False, "nothing"), (True, "missing")])
def test_nothing_to_do_and_all_missing_name_the_cause(user, photo, invert, cause):
    user.open(photo())
    if invert:
        user.app.restore.commands.invert.trigger()
    assert user.run() is None and cause in user.seen[0].lower()


def test_one_frame_is_in_flight_however_slow_the_window(user, runner, monkeypatch):
    user.app.shell.layout.docks["Weights"].close()  # a replay waits for the window, by design
    monkeypatch.setattr("ctn_gui.gui.model.live._FRAME_GAP", (0, 0))
    frames, thirty_steps = [], threading.Event()
    runner.frame.connect(frames.append)
    runner.started.connect(
        lambda: runner.set_recording_schedule(lambda step: step == 30 and thirty_steps.set())
    )
    user.controller.start_run()
    assert thirty_steps.wait(60)  # with no event handled
    runner.stop_and_wait(keep=False)
    assert len(frames) == 1


def test_panels_get_internals_and_chosen_steps_only_on_request(user, runner):
    recorded = []
    user.app.shell.layout.docks["Weights"].close()
    runner.started.connect(lambda: runner.set_recording_schedule(lambda step: step in (1, 4, 5)))
    runner.recorded.connect(recorded.append)

    user.controller.set_method(Method("gd", {"rank": 2, "iterations": 6}))
    user.run()
    assert {1, 4, 5} == {frame.step for frame in recorded}
    assert all(len(frame.internals.cores) == 9 for frame in recorded)


def test_a_preview_stands_in_until_the_next_run(user, runner):
    user.controller.show_preview(Preview(np.zeros((256, 256, 3), np.uint8), "step 3", 3))
    assert user.app.restore.viewer.view("Restored").pane.detail == "step 3"
    user.controller.start_run(paused=True)
    assert user.controller.preview is None


def test_a_scratch_document_gives_the_work_back(user):
    controller = user.controller
    controller.edit("Invert", invert_mask)
    own = controller.document
    controller.open_scratch(Document(images=(sample("Cat"),), method=ENDLESS))
    controller.start_run()
    controller.close_scratch()
    assert controller.document is own and controller.session.undo_label == "Invert"


def test_100_runs_keep_nothing_but_their_results(user, photo, monkeypatch):
    from ctn_gui.engine.run import driver as engine

    user.open(photo())
    controller = user.controller
    controller.edit("Mask", lambda image: set_mask(image, image.input[..., :1] == 40))
    result = engine.run([controller.image.task()], Method("gd", {"rank": 2, "iterations": 2}))[0]
    given = []

    def quick(tasks, method, watcher):
        given.extend(weakref.ref(each) for each in (*tasks, watcher))
        return [result]

    monkeypatch.setattr("ctn_gui.engine.run.driver.run", quick)

    def run(times):
        for _ in range(times):
            controller.start_run()
            while controller.runner.running:
                QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return len(user.app.window.findChildren(QObject))

    def growth(times):
        tracemalloc.start()
        assert run(times) <= objects + 2
        grown, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return grown

    objects = run(60)
    # A leak shows both times, and a table of the interpreter's that doubles only once.
    grown = min(growth(20), growth(20))
    assert len(controller.document.runs) == 100
    assert grown < 200_000 and not any(each() for each in given)
