"""What is saved is what is seen."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QFileDialog

from ctn_gui import cli
from ctn_gui.core.data.data import Data
from ctn_gui.core.geometry.box import WHOLE
from ctn_gui.core.records import UNFINISHED
from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import grow_mask
from ctn_gui.io.reading import read_image

FIRST, SECOND = (11, 11), (31, 41)


@pytest.fixture
def run(user, photo):
    """Of a picture with two white spots, of which the first is marked."""
    spotted = read_image(photo("clean.png")).pixels.copy()
    spotted[10:13, 10:13] = spotted[30:33, 40:43] = 255
    user.open(photo("spots.png", Data(spotted)))
    user.app.restore.viewer.set_mode("side")
    user.drag(user.app.restore.viewer.view("Picture"), FIRST)
    user.controller.set_method(Method("tiled", {"effort": "fast"}))
    return user.run()


@pytest.fixture
def save(user, tmp_path):
    def save(*answers):
        (path := tmp_path / "out.png").unlink(missing_ok=True)
        user.will_pick(path)
        user.answers = list(answers)
        user.click(user.app.restore.steps.save)
        user.settle()
        return read_image(path).pixels if path.exists() else None

    return save


def seen(user):
    user.app.restore.viewer.set_mode("single")
    return user.app.restore.viewer.views[0].pane.read(WHOLE)


def spots(pixels):
    return [spot for spot in (FIRST, SECOND) if pixels[spot].min() == 255]


def dab(user):
    user.app.restore.tools.set_repairing(True)
    user.drag(user.app.restore.viewer.views[0], SECOND)
    user.settle()


def test_touch_ups_survive_reopening(user, run, save, tmp_path):
    user.click(user.app.restore.steps.apply)
    dab(user)
    user.will_pick(project := tmp_path / "w.ctnproj")
    user.app.files.projects.save()
    user.open(project)
    assert user.controller.run is None and user.controller.document.runs[0] is not run
    assert not spots(saved := save()) and (saved == seen(user)).all() and not user.seen


def test_a_dab_builds_on_the_result_in_one_undo_step(user, run, save):
    dab(user)
    assert not spots(saved := save()) and (saved == seen(user)).all() and not user.seen
    user.controller.undo()
    assert user.controller.run is run and spots(user.controller.image.input) == [FIRST, SECOND]
    assert (save() == run.pixels()).all() and not user.seen


@pytest.mark.parametrize("mode", ["side", "single", "slider"])
def test_marking_the_result_builds_on_it(user, run, save, mode):
    viewer = user.app.restore.viewer
    viewer.set_mode(mode)
    user.drag(viewer.views[mode == "side"], SECOND)
    image = user.controller.image
    assert spots(image.input) == [SECOND] and image.missing[SECOND] and not image.missing[FIRST]
    assert (save("Save") == seen(user)).all() and "Marked damage is left" in user.seen[0]


@pytest.mark.parametrize("change", ["brush", "eraser", "grow", "clear"])
def test_an_outdated_run_is_saved_only_by_choice(user, run, save, change):
    commands = user.app.restore.commands
    if change in commands.tools:
        commands.tools[change].trigger()
        user.drag(user.app.restore.viewer.view("Picture"), (14, 14))
    else:
        getattr(commands, change).trigger()
    assert save() is None and "Run 1 is out of date" in user.seen[0]
    assert spots(saved := save("Save")) == [FIRST, SECOND] and (saved == seen(user)).all()
    assert (save("Save run 1 instead") == run.pixels()).all()
    user.app.files.saving.copy.trigger()
    user.settle()
    assert QApplication.clipboard().image().pixelColor(*FIRST).name() == "#ffffff"
    QApplication.clipboard().clear()


def test_a_stopped_run_says_what_is_left_before_and_after_saving(user, run, save):
    user.drag(user.app.restore.viewer.view("Picture"), SECOND)
    both, pixels = user.controller.image, run.pixels()  # as if it had reached only the first
    stopped = replace(run, image=both, result=replace(run.result, notices=(UNFINISHED,)))
    user.controller.session.add_runs([stopped])
    left = f"{both.missing[24:].sum()} pixels (50% of the mask), within x 3"
    assert save() is None and left in user.seen[0]
    assert (save("Save") == pixels).all() and left in user.app.restore.viewer.notice.label.text()


def test_an_earlier_run_that_is_picked_is_seen_and_saved(user, run, save):
    user.controller.set_method(Method("gd", {"iterations": 1}))
    latest = user.run()
    assert (save() == latest.pixels()).all()
    user.controller.select_run(run)
    assert (save() == run.pixels()).all() and (seen(user) == run.pixels()).all()
    user.controller.edit("Grow mask", grow_mask)
    assert user.controller.state.outdated is run
    user.controller.undo()
    user.app.restore.commands.delete_run.trigger()
    assert user.controller.run is latest


def test_painting_on_an_experiments_result_leaves_its_truth(user):
    user.controller.set_method(Method("gd", {"iterations": 1}))
    truth = user.run().image.picture
    user.app.restore.tools.select_tool("brush")
    user.app.restore.tools.set_repairing(True)
    user.drag(user.app.restore.viewer.view("Restored"), (99, 99))
    assert user.controller.image.picture is truth and user.controller.state.run is None


def test_export_all_keeps_the_originals_unless_told(user, run, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    for answer, name in (("Keep both", "spots-2.png"), ("Replace", "spots.png")):
        assert spots(read_image(tmp_path / "spots.png").pixels) == [FIRST, SECOND]
        user.answers = [answer]
        user.app.files.saving.export_all.trigger()
        user.settle()
        assert (read_image(tmp_path / name).pixels == run.pixels()).all()
    user.app.restore.commands.grow.trigger()
    user.answers = ["Keep both"]
    user.app.files.saving.export_all.trigger()
    user.settle()
    assert "spots-3.png: Marked damage is left" in user.seen[-1]


def greys(layer):
    image = layer.thumbnail(64)
    return np.array([image.pixelColor(x, 30).red() for x in (3, 32, 60)])


@pytest.mark.parametrize(("dtype", "top"), [(np.uint16, 4095), (np.float32, 700)])
def test_deep_data_has_one_adjustable_range_on_every_page(user, photo, qtbot, dtype, top):
    app, bar = user.app, user.app.restore.viewer.contrast
    assert bar.isHidden()
    ramp = np.tile(np.linspace(0, top, 64), (64, 1))[..., None].astype(dtype)
    user.open(photo("deep.tif", Data(ramp)))
    app.restore.viewer.set_mode("side")
    user.drag(app.restore.viewer.views[0], (50, 30))
    user.controller.set_method(Method("gd", {"iterations": 1}))
    run = user.run()

    def everywhere():
        views = [app.restore.viewer.view("Picture"), app.restore.viewer.view("Restored")]
        app.shell.layout.show_page("Compare")
        views.append(app.compare.grid.views[0])
        app.shell.layout.show_page("Compress")
        views.append(app.compress.original)
        app.shell.layout.show_page("Restore")
        display = app.inspect.inspector.snapshot.subject.look
        icon = app.restore.images.list.item(0).icon().pixmap(64).toImage()
        thumbnail = [icon.pixelColor(x, 30).red() for x in (3, 32, 60)]
        inspected = display.colours(ramp)[30, [3, 32, 60], 0]
        return np.array([*(greys(view.pane.layers[0]) for view in views), inspected, thumbnail])

    assert bar.isVisible() and np.abs(everywhere() - (12, 130, 243)).max() < 5
    bar.numbers[1].selectAll()
    qtbot.keyClicks(bar.numbers[1], f"{2 * top}\r")
    assert np.abs(everywhere() - (6, 65, 121)).max() < 5 and not bar.auto.isChecked()
    assert (user.controller.state.picture().pixels == run.result.pixels).all()
    bar.auto.click()
    assert np.abs(everywhere() - (12, 130, 243)).max() < 5


def test_undo_never_closes_a_picture(user, run):
    user.controller.undo()
    assert not user.app.shell.undo.isEnabled() and user.controller.image.missing is None
    assert user.controller.document.runs == (run,)


def test_the_chosen_run_is_seen_and_exported_after_reopening(user, run, tmp_path, monkeypatch):
    controller = user.controller
    controller.set_method(Method("gd", {"iterations": 1}))
    assert (user.run().pixels() != run.pixels()).any()
    user.will_pick(project := tmp_path / "w.ctnproj")
    user.app.files.projects.save()
    user.settle()
    user.app.restore.runs.list.setCurrentRow(1)
    assert user.app.window.isWindowModified()
    controller.set_contrast((0.0, 200.0))
    user.app.files.projects.save()
    user.open(project)
    assert controller.run is not run and controller.run.id == run.id
    assert controller.display_transform(controller.image).levels == (0, 200)
    assert (seen(user) == run.pixels()).all()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "window"))
    user.app.files.saving.export_all.trigger()
    user.settle()
    assert cli.main(["export", str(project), "-o", str(tmp_path / "ctn")]) == 0
    for folder in ("window", "ctn"):
        assert (read_image(tmp_path / folder / "spots.png").pixels == run.pixels()).all()
