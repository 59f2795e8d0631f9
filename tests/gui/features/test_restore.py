"""Whole pieces of work, through the mouse."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from ctn_gui.core.data.data import Data
from ctn_gui.core.metrics import score
from ctn_gui.core.palette import Ink
from ctn_gui.core.task import Method
from ctn_gui.gui.features.restore.curves import CurvesPanel
from ctn_gui.io.reading import read_image

FAST = Method("tiled", {"effort": "fast"})


def choose_tool(user, name):
    user.app.restore.commands.tools[name].trigger()
    return user.app.restore.viewer.views[0]


def type_into(qtbot, field, text):
    field.editor.selectAll()
    qtbot.keyClicks(field.editor, text)
    qtbot.keyClick(field.editor, Qt.Key.Key_Return)


def test_the_first_start_needs_one_press_of_run(user):
    user.controller.set_method(FAST)
    run = user.run()
    damaged = score(run.image.task().pixels, run.image.picture)
    assert run.result.scores.psnr > damaged.psnr + 10
    assert (
        f"{run.result.scores.psnr:.2f} dB" in user.app.restore.viewer.view("Restored").pane.detail
    )
    assert user.app.restore.steps.scores.figures["RSE"] == f"{run.result.scores.rse:.3f}"
    assert user.app.restore.runs.list.count() == 1 and not user.seen


def test_open_paint_run_and_save(user, photo, tmp_path):
    clean = read_image(photo("clean.png")).pixels
    scratched = clean.copy()
    scratched[20:23, 10:50] = 255
    user.open(photo("scratched.png", Data(scratched, dpi=(300.0, 300.0))))
    assert [image.name for image in user.controller.document.images] == ["scratched.png"]
    assert user.app.restore.tools.tool.name == "brush" and not user.controller.image.experiment

    user.app.restore.tools.configure(size=5)
    user.drag(user.app.restore.viewer.view("Picture"), (21, 9), (21, 30), (21, 51))
    user.controller.set_method(FAST)
    assert user.run().result.scores is None  # there is no truth to score against
    assert "PSNR" not in user.app.restore.steps.scores.figures
    assert "dB" not in user.app.restore.viewer.view("Restored").pane.detail

    user.will_pick(tmp_path / "out")
    user.click(user.app.restore.steps.save)
    user.settle()
    saved, missing = read_image(tmp_path / "out.png"), user.controller.image.missing[..., 0]
    assert (saved.pixels[~missing] == scratched[~missing]).all()
    assert np.abs(saved.pixels.astype(int) - clean).max() < 25
    assert saved.dpi == pytest.approx((300, 300), abs=0.1) and not user.seen


@pytest.mark.parametrize("zoom", [1, 1.37, 2, 7.3, 31])
def test_painting_is_exact_at_any_zoom(user, photo, zoom):
    user.open(photo())
    view, viewer = choose_tool(user, "brush"), user.app.restore.viewer
    viewer.camera.move_to(QPointF(30.3, 20.7), zoom)
    user.app.restore.tools.configure(size=1)
    expected = np.zeros((48, 64), bool)
    user.drag(view, (18, 27))
    expected[18, 27] = True
    user.drag(choose_tool(user, "box"), (23, 34), (20, 29))
    expected[20:24, 29:35] = True
    user.drag(choose_tool(user, "eraser"), (21, 25), (21, 31))
    expected[21, 25:32] = False
    assert (user.controller.image.missing[..., 0] == expected).all()

    # The tint lies on those very pixels.
    user.app.restore.tools.hover(None)
    screen = view.grab().toImage()
    for row, column in np.ndindex(7, 9) if zoom == int(zoom) or zoom > 3 else ():
        point = view.transform().map(QPointF(27.5 + column, 17.5 + row))
        tinted = screen.pixelColor(int(point.x()), int(point.y())).green() < 70
        assert tinted == expected[17 + row, 27 + column]


def test_each_gesture_is_one_undo_step(user, photo):
    user.open(photo())
    user.drag(choose_tool(user, "lasso"), (5, 5), (5, 40), (30, 40), (30, 5))
    lassoed = user.controller.image.missing
    assert lassoed[6:30, 6:40].all() and lassoed.sum() <= 26 * 36
    user.drag(choose_tool(user, "brush"), (40, 5), (40, 20), (42, 60))
    painted = user.controller.image.missing
    user.app.shell.undo.trigger()
    assert (user.controller.image.missing == lassoed).all()
    user.app.shell.redo.trigger()
    assert (user.controller.image.missing == painted).all() and painted.sum() > lassoed.sum()


def test_the_wheel_zooms_every_view_about_the_cursor(user, qtbot):
    qtbot.wait(1)
    first, _, third = user.app.restore.viewer.views
    cursor = QPointF(70, 120)
    before, zoom = first.to_picture(cursor), first.zoom
    nothing = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(
        first, QWheelEvent(cursor, cursor, QPoint(), QPoint(0, 720), *nothing, False)
    )
    assert first.zoom == third.zoom == pytest.approx(4 * zoom)
    assert (first.to_picture(cursor) - before).manhattanLength() < 2 / zoom


def test_a_click_with_the_pan_tool_names_a_pixel(user, qtbot):
    user.app.restore.viewer.camera.move_to(QPointF(100, 100), 4)
    with qtbot.waitSignal(user.controller.pixel_clicked) as clicked:
        user.drag(user.app.restore.viewer.views[1], (97, 104))
    assert clicked.args == [97, 104] and not user.controller.session.unsaved


def test_repair_as_i_paint_is_one_undo_step_a_stroke(user, photo):
    spotted = read_image(photo("clean.png")).pixels.copy()
    spotted[10:13, 10:13] = spotted[30:33, 40:43] = 255
    user.open(photo("spots.png", Data(spotted)))
    user.app.restore.steps.damage.repair.live.click()
    for spot in ((11, 11), (31, 41)):
        user.drag(user.app.restore.viewer.views[0], spot)
    user.settle()
    image = user.controller.image
    assert image.input.max() < 230 and image.missing is None and not user.app.restore.tools.strokes
    assert (image.input[18:24] == spotted[18:24]).all()
    user.app.shell.undo.trigger()
    assert user.controller.image.input[[11, 31], [11, 41], 2].tolist() == [
        image.input[11, 11, 2],
        255,
    ]


def test_escape_cancels_a_stroke_that_waits_for_its_repair(user, photo, qtbot):
    user.open(photo())
    user.app.restore.tools.set_repairing(True)
    turn = threading.Event()
    user.controller.edit_queue.submit("Waiting", turn.wait)
    user.drag(view := user.app.restore.viewer.views[0], (11, 11))
    qtbot.keyClick(view, Qt.Key.Key_Escape)
    turn.set()
    user.settle()
    assert not (user.controller.image.revision or user.app.restore.tools.strokes or user.seen)


@pytest.mark.parametrize("mode", ["single", "side"])
def test_run_moves_no_panel_and_no_zoom(user, photo, mode):
    curves = user.app.shell.layout.docks["Curves"]
    user.open(photo())
    assert curves.isHidden()
    user.app.restore.viewer.set_mode(mode)
    user.drag(view := user.app.restore.viewer.views[0], (11, 11))
    user.controller.set_method(Method("gd", {"iterations": 2}))
    before = view.geometry(), view.transform()
    user.run()
    assert curves.isHidden() and (view.geometry(), view.transform()) == before
    user.app.shell.layout.set_folded(False)
    assert curves.widget().charts["loss"].shown.lines


def test_holding_o_shows_the_original(user, qtbot):
    first, _, last = user.app.restore.viewer.views
    qtbot.keyPress(first, Qt.Key.Key_O)
    assert last.pane.layers == first.pane.layers
    qtbot.keyRelease(first, Qt.Key.Key_O)
    assert last.pane.title == "Restored"


def test_denoise_with_auto_sigma_at_half_strength_then_apply(user, photo, qtbot):
    noise = np.random.default_rng(0).normal(128, 15, (64, 64, 3))
    user.open(photo("noisy.png", Data(noise.round().astype(np.uint8))))
    repair, steps = user.app.restore.steps.damage.repair, user.app.restore.steps
    repair.noise_form.fields["sigma"].auto.click()
    user.wait_until(lambda: "measures" in repair.estimate.text())
    user.controller.set_method(FAST)
    run = user.run()
    assert run.result.sigma == pytest.approx(15, abs=3) and steps.strength.isVisible()
    steps.strength.setValue(50)
    steps.colour_strength.setValue(50)
    user.click(steps.apply)
    image = user.controller.image
    assert np.abs(image.input - (run.result.pixels / 2 + image.original / 2)).max() <= 0.51
    assert image.sigma == 0 and user.controller.run is None and steps.save.isEnabled()


def test_an_experiment_on_ones_own_file(user, photo, qtbot):
    user.open(photo())
    damage = user.app.restore.steps.damage
    user.click(damage.kind.buttons["experiment"])
    type_into(qtbot, damage.experiment.mask_form.fields["rate"], "25")
    damage.experiment.noisy.click()
    type_into(qtbot, damage.experiment.noise_form.fields["level"], "10")
    image = user.controller.image
    assert image.missing_share == 0.25 and damage.share.text == "Mask: 25%"
    assert np.std(image.input - image.picture.pixels.astype(float)) == pytest.approx(10, abs=0.5)


def test_the_fields_never_replace_a_painted_mask_unasked(user, qtbot):
    user.drag(choose_tool(user, "box"), (50, 50), (90, 90))
    painted, section = user.controller.image.missing, user.app.restore.steps.damage.experiment
    type_into(qtbot, section.mask_form.fields["rate"], "10")
    assert user.controller.image.missing is painted
    user.click(section.generate)
    assert user.controller.image.missing_share == pytest.approx(0.1, abs=1e-4)


def test_select_by_colour_and_the_dust_finder_propose_masks(user, photo):
    dusty = np.full((64, 64, 3), 80, np.uint8)
    dusty[10:13, 10:13] = dusty[40:42, 30:50] = 250
    user.open(photo("dusty.png", Data(dusty)))
    user.drag(choose_tool(user, "colour"), (11, 11))
    user.settle()
    assert user.controller.image.missing.sum() == 9
    user.click(user.app.restore.steps.damage.repair.dust)
    finder = user.app.restore.commands.dust
    user.wait_until(finder.add.isEnabled)
    assert user.controller.image.missing.sum() == 9  # so far it is only shown
    user.click(finder.add)
    image = user.controller.image
    assert image.missing[dusty[..., :1] == 250].all() and image.missing_share < 0.1
    assert not user.app.restore.tools.strokes


def test_the_dust_finder_can_keep_to_a_marked_area(user, photo):
    dusty = np.full((64, 64, 3), 80, np.uint8)
    dusty[10:13, 10:13] = dusty[50:53, 50:53] = 250
    user.open(photo("dusty.png", Data(dusty)))
    user.click(user.app.restore.steps.damage.repair.dust)
    finder = user.app.restore.commands.dust
    user.wait_until(finder.add.isEnabled)
    assert not finder.within.isEnabled()
    user.drag(choose_tool(user, "box"), (2, 2), (30, 30))
    user.settle()
    finder.within.setChecked(True)
    user.click(finder.add)
    missing = user.controller.image.missing
    assert missing[10:13, 10:13].all() and missing.sum() == missing[7:16, 7:16].sum()  # its halo

    user.click(user.app.restore.steps.damage.repair.dust)
    user.wait_until(finder.add.isEnabled)
    user.click(finder.add)
    assert user.controller.image.missing[50:53, 50:53].all()


def test_run_repairs_the_dust_that_is_proposed(user, photo):
    dusty = np.full((64, 64, 3), 80, np.uint8)
    dusty[10:13, 10:13] = 250
    user.open(photo("dusty.png", Data(dusty)))
    user.click(user.app.restore.steps.damage.repair.dust)
    user.wait_until(user.app.restore.commands.dust.add.isEnabled)
    assert (user.run().pixels() == 80).all()


def test_selected_images_run_jointly(user, qtbot):
    user.app.files.open_sample("Cat")
    user.settle()
    images = user.app.restore.images.list
    first = images.visualItemRect(images.item(0)).center()
    qtbot.mouseClick(
        images.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, first
    )
    assert user.app.restore.steps.run.text() == "Run on 2 images jointly"
    user.controller.set_method(Method("gd", {"iterations": 3}))
    user.run()
    runs = user.controller.document.runs
    assert {(run.image.name, run.joint) for run in runs} == {("Astronaut", 2), ("Cat", 2)}


def test_curves_have_their_methods_colour_and_other_settings_another_shade(user):
    for algorithm, rank in (("gd", 2), ("als", 2), ("gd", 3), ("gd", 2)):
        user.controller.set_method(Method(algorithm, {"rank": rank, "iterations": 2}))
        user.run()
    curves = user.app.window.findChild(CurvesPanel)
    inks = [line.ink for line in curves.charts["loss"].shown.lines if line.label == "loss"]
    assert inks == [Ink("gd"), Ink("als"), Ink("gd", 1), Ink("gd")]
