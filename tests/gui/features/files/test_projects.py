"""No work is lost: not on closing, not on a failed save, not in a crash."""

import shutil
import subprocess
import sys

import pytest

from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import invert_mask
from ctn_gui.document.project_file.archive import load_project
from ctn_gui.solvers.paper.views.first_layer import FirstLayer

CRASHING_WINDOW = """
import sys
from pathlib import Path
from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication
from ctn_gui.document.edits.masks import invert_mask
from ctn_gui.document.samples.catalogue import sample
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.features.files import recovery

recovery._DELAY_SECONDS = 0.1
application, folder = QApplication([]), Path(sys.argv[1])
messages.data_folder = lambda: folder
controller = Controller()
keeper = recovery.Recovery(None, controller)
controller.add_images(invert_mask(sample("Cat")))
watch = QTimer(interval=50)
watch.timeout.connect(lambda: any(folder.glob("*/*/work.ctnproj")) and print("kept", flush=True))
watch.start()
QTimer.singleShot(120_000, application.quit)
application.exec()
"""


@pytest.fixture
def worked(user):
    user.controller.edit("Invert", invert_mask)
    return user


def test_a_saved_project_reopens_with_its_runs_and_settings(worked, tmp_path):
    controller, app = worked.controller, worked.app
    controller.set_method(Method("ctn", {"rank": 3, "iterations": 2}))
    before = worked.run()
    worked.will_pick(tmp_path / "work")
    app.files.projects.save()
    worked.settle()
    assert not app.window.isWindowModified()
    app.files.projects.new()
    controller.set_method(Method())
    assert controller.image is None
    worked.open(tmp_path / "work.ctnproj")
    assert (controller.run.result.pixels == before.result.pixels).all()
    initial = FirstLayer.of(controller.run.result.internals).initial
    assert (initial == FirstLayer.of(before.result.internals).initial).all()
    assert app.restore.steps.method.form.values()["rank"] == 3 and not worked.seen


@pytest.mark.parametrize(
    ("answer", "closes"), [("Cancel", False), ("Discard", True), ("Save", True)]
)
def test_closing_asks_about_unsaved_work(worked, tmp_path, answer, closes):
    worked.answers = [answer]
    worked.will_pick(path := tmp_path / "work.ctnproj")
    worked.app.window.close()
    worked.settle()
    worked.settle()
    assert worked.app.window.isHidden() == closes and path.exists() == (answer == "Save")
    if answer == "Save":
        assert load_project(path).images[0].missing_share == pytest.approx(0.2, abs=1e-4)


def test_a_failed_save_keeps_the_window_open(worked, tmp_path):
    worked.answers = ["Save"]
    worked.will_pick(tmp_path / "no such folder" / "work.ctnproj")
    worked.app.window.close()
    worked.settle()
    assert "Cannot write" in worked.seen[1]
    assert worked.app.window.isVisible() and worked.app.window.isWindowModified()


def test_a_damaged_project_leaves_the_open_one_alone(worked, tmp_path):
    (path := tmp_path / "broken.ctnproj").write_bytes(b"PK\x03\x04")
    before = worked.controller.document
    worked.open(path)
    assert "damaged" in worked.seen[0] and worked.controller.document is before


def test_work_is_recovered_after_a_kill(user, tmp_path):
    command = [sys.executable, "-c", CRASHING_WINDOW, str(tmp_path / "data")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as other:
        try:
            assert other.stdout.readline() == "kept\n"
            assert not user.app.files.recovery.offer() and not user.seen  # its owner is alive
        finally:
            other.kill()
    assert not user.app.files.recovery.offer() and len(user.seen) == 1  # Cancel keeps it
    user.answers = ["Recover"]
    assert user.app.files.recovery.offer()
    user.settle()
    image = user.controller.image
    assert image.name == "Cat" and image.missing_share == pytest.approx(0.2, abs=1e-4)
    user.answers = ["Discard"]
    user.app.window.close()
    user.wait_until(user.app.window.isHidden)
    assert not any((tmp_path / "data/recovery").iterdir())


def save_as(user, path):
    user.will_pick(path)
    user.app.files.projects.save()
    user.settle()
    return path


def test_a_second_window_wipes_nothing_unasked(worked, new_app, tmp_path):
    path = save_as(worked, tmp_path / "w.ctnproj")
    second = new_app(path)
    worked.wait_until(lambda: second.controller.session.path)
    worked.app.files.open_sample("Cat")
    save_as(worked, path)

    def save_second(*answers):
        worked.answers = list(answers)
        second.files.projects.save()
        worked.wait_until(lambda: not second.controller.edit_queue.busy)

    save_second("Cancel")
    assert "changed on disk" in worked.seen[0] and len(load_project(path).images) == 2
    save_second("Replace")
    save_second()
    assert len(worked.seen) == 2 and len(load_project(path).images) == 1

    worked.answers = ["Save as…"]
    worked.will_pick(rescued := tmp_path / "rescued.ctnproj")
    assert not worked.app.window.close()
    worked.wait_until(worked.app.window.isHidden)
    assert [len(load_project(each).images) for each in (rescued, path)] == [2, 1]


def test_a_vanished_project_is_noticed_on_closing_and_saving(worked, tmp_path):
    path = save_as(worked, tmp_path / "w.ctnproj")
    path.touch()
    assert worked.app.files.projects.nothing_to_lose
    path.unlink()
    assert not worked.app.window.close() and worked.app.window.isWindowModified()
    worked.answers = ["Save it there again"]
    save_as(worked, path)
    assert ["no longer on disk" in text for text in worked.seen] == [True, True]
    assert path.exists() and worked.app.window.close()


@pytest.fixture
def early_recovery_copy(monkeypatch):
    """Windows that are made after this keep their recovery copy without the usual wait."""
    monkeypatch.setattr("ctn_gui.gui.features.files.recovery._DELAY_SECONDS", 0.3)


@pytest.fixture
def crashed(early_recovery_copy, worked, tmp_path):
    """A project, and the recovery copy of a further picture in it, whose owner is gone."""
    path = save_as(worked, tmp_path / "w.ctnproj")
    worked.app.files.open_sample("Cat")
    worked.settle()
    root = tmp_path / "data/recovery"
    # A copy from before the save may still be there.
    worked.wait_until(
        lambda: any(len(load_project(each).images) == 2 for each in root.glob("*/work.ctnproj"))
    )
    shutil.copytree(next(root.glob("*/")), root / "dead")
    return path


@pytest.mark.parametrize("named", ["w.ctnproj", "other.ctnproj"])
def test_recovered_work_stays_and_knows_its_project(crashed, user, new_app, named):
    shutil.copy(crashed, crashed.with_name("other.ctnproj"))
    user.answers = ["Recover"]
    app = new_app(crashed.with_name(named))
    user.wait_until(lambda: not app.controller.edit_queue.busy)
    assert app.controller.session.path == crashed and app.window.isWindowModified()
    assert ("other.ctnproj" in app.restore.viewer.notice.label.text()) == (named != crashed.name)
    app.files.projects.save()
    user.wait_until(lambda: not app.controller.edit_queue.busy)
    assert len(user.seen) == 1 and len(load_project(crashed).images) == 2


def test_what_a_kill_left_half_written_is_deleted(crashed, user):
    root = crashed.parent / "data/recovery"
    (root / "first").mkdir()
    for leftover in ("first/.ctn-0a.ctnproj", "dead/.ctn-0b.ctnproj"):
        (root / leftover).write_bytes(b"pictures")
    user.app.files.recovery.offer()
    assert len(user.seen) == 1 and not (root / "first").exists()
    assert not any(root.glob("*/.ctn-*")) and len(list(root.glob("*/work.ctnproj"))) == 2
