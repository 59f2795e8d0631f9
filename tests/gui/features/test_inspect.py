"""The Weights panel and the Inspect page, through mouse and keyboard, on real runs."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtWidgets import QWidget

from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.project_file.archive import save_project
from ctn_gui.document.samples.catalogue import FIRST_DAMAGE, sample
from ctn_gui.inspection import views
from ctn_gui.solvers.paper.views.first_layer import FirstLayer

Key = Qt.Key


class Student:
    def __init__(self, app, user, qtbot):
        self.user, self.qtbot, self.controller = user, qtbot, app.controller
        self.inspector = app.inspect.inspector
        self.page, self.panel = app.inspect, app.inspect.panel

    def run(self, algorithm="ctn", **options):
        self.controller.set_method(Method(algorithm, {"iterations": 10, "rank": 3, **options}))
        return self.user.run()

    def figure(self, part=None):
        view = (part or self.page).view
        self.qtbot.wait(1)
        self.user.wait_until(lambda: view.is_up_to_date)
        return view.figure

    def click(self, start, cell=(0, 0), part=None):
        spot = next(s for s in self.figure(part).spots if s.read(0, 0).startswith(start))
        point = QPointF(*spot.cell_box(*cell).centre).toPoint()
        self.qtbot.mouseClick((part or self.page).view, Qt.MouseButton.LeftButton, pos=point)


@pytest.fixture
def student(app, user, qtbot):
    return Student(app, user, qtbot)


def test_from_the_live_panel_to_each_view(student, user, qtbot):
    panel, page, inspector = student.panel, student.page, student.inspector
    assert panel.isVisible() and student.figure(panel).absent
    student.controller.start_run(method=Method("ctn", {"iterations": 10}), paused=True)
    user.wait_until(lambda: student.controller.live_frame)
    assert len(student.figure(panel).spots) == 9  # one for each network
    student.controller.runner.resume()
    user.settle()

    assert student.figure(panel).spots[0].read(0, 0).startswith("Change, core 1")
    user.click(panel.options.shown["What to show"].buttons["1"])  # Figure 4
    student.click("Trained, core 6", (64, 64), panel)
    assert inspector.choices.mode == "paper"
    assert page.isVisible() and (inspector.choices.core, inspector.choices.enlarged) == (5, True)
    user.click(page.options.shown["What to show"].buttons["1"])
    student.figure()
    page.view.setFocus()
    qtbot.keyClick(page.view, Key.Key_Right)
    qtbot.keyClick(page.view, Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    place, _, values = page.reading.text.rpartition(": ")
    assert place.startswith("Trained, core 6 (32 px)")
    row, column = (int(part.split()[1]) for part in place.split(", ")[-2:])
    internals = student.controller.run.result.internals
    wanted = FirstLayer.of(internals).weights(5)[:, row, column].mean(axis=0)
    shown = [float(each) for each in values.replace("−", "-").split(", ")]
    np.testing.assert_allclose(shown, wanted, rtol=1e-3)
    qtbot.keyClick(page.view, Key.Key_Return)
    assert not inspector.choices.enlarged

    user.click(page.views.buttons["cores"])
    student.click("G₉ (colour)")
    assert student.figure().title == "Tensor ring: core G₉"
    assert page.options.shown["Core or mode"].currentText() == "G₉ · colour"

    user.click(page.views.buttons["pixel"])
    page.options.shown["Row"].setValue(200)
    page.options.shown["Column"].setValue(31)
    student.click("i₈ = 0", (0, 1))  # the top right quarter
    assert student.figure().title == "One pixel: row 72, column 159"
    assert page.caption.text() == page.view.accessibleDescription() == student.figure().caption
    controls = [w for w in page.findChildren(QWidget) if w.focusPolicy() & Qt.FocusPolicy.TabFocus]
    plain = [w for w in controls if w.isVisible() and w.focusProxy() is None]
    assert len(plain) > 10 and all(widget.accessibleName() for widget in plain)


def test_the_slider_moves_picture_weights_and_curve_together(student, user, qtbot, tmp_path):
    run, controller, inspector = student.run(), student.controller, student.inspector
    slider = student.panel.timeline.slider
    user.click(slider)
    assert abs(inspector.position - len(inspector.moments) / 2) <= 1
    qtbot.keyClick(slider, Key.Key_Home)
    assert not FirstLayer.of(inspector.snapshot.internals).shift.any()
    for _ in range(3):
        qtbot.keyClick(slider, Key.Key_Right)
    assert controller.preview.step == 3 and "step 3" in student.figure(student.panel).title
    known = np.broadcast_to(~run.image.missing, run.image.shape)
    shown = controller.preview.pixels
    assert (shown != run.result.pixels).any() and (shown == run.result.pixels)[known].all()
    error = np.mean((shown / 255 - run.image.picture.pixels / 255) ** 2)
    assert -10 * np.log10(error) == pytest.approx(run.result.curves.psnr[3], abs=1e-3)

    exports = student.page.exports
    for action, name in ((exports.weights, "w.npz"), (exports.view, "v.png")):
        user.will_pick(tmp_path / name)
        action.trigger()
    user.wait_until(lambda: not exports.queue.busy)
    with np.load(tmp_path / "w.npz") as saved:
        np.testing.assert_array_equal(saved["core_4"], inspector.snapshot.internals.cores[3])
    assert Image.open(tmp_path / "v.png").width == 1600 and not user.seen

    inspector.seek(len(inspector.moments) - 2)
    inspector.play()
    user.wait_until(lambda: not inspector.playing)
    assert controller.preview is None and inspector.snapshot.pixels is run.result.pixels
    inspector.seek(0)
    controller.select_run(None)
    assert inspector.position is None and not slider.isEnabled()


def test_a_readout_does_not_outlast_its_page(student, app, qtbot):
    student.run()
    layout, readout = app.shell.layout, app.shell.status.pointer
    view = app.restore.viewer.views[0]
    view.hovered.emit(QPointF(5, 7))
    assert readout.text.startswith("x 5  y 7")
    layout.show_page("Compare")
    assert not readout.text

    layout.show_page("Restore")
    student.figure(student.panel)
    qtbot.keyClick(student.panel.view, Key.Key_Right)
    assert readout.text
    layout.show_page("Compare")
    assert not readout.text


def test_hidden_views_cost_nothing(student, app, monkeypatch):
    student.figure(student.panel)
    app.shell.layout.docks["Weights"].close()
    frames, drawn, runner = [], [], student.controller.runner
    monkeypatch.setattr(views, "draw", lambda *arguments: drawn.append(arguments))
    runner.frame.connect(lambda frame: frames.append(frame.internals))
    runner.recorded.connect(lambda frame: frames.append("recorded"))
    student.run("gd")
    assert frames and not any(frames) and not drawn and not student.inspector.moments


def test_a_view_without_a_run_offers_one_and_exports_its_replay(student, user, tmp_path):
    page, controller = student.page, student.controller
    student.inspector.show("folding")
    assert not student.figure().absent and not page.remedy.isVisible()
    student.inspector.show("bias")
    assert student.figure().absent
    controller.runner.frame.connect(lambda _: controller.runner.stop())
    user.click(page.remedy)
    user.settle()
    assert student.figure().title == "Main cores and bias cores"
    assert controller.document.method == Method()
    user.will_pick(tmp_path / "replay")
    page.exports.replay.trigger()
    user.wait_until(lambda: not page.exports.queue.busy)
    assert Image.open(tmp_path / "replay.gif").n_frames >= 2


def test_joint_runs_and_reopened_projects(student, app, user, tmp_path):
    controller, page = student.controller, student.page
    first, cat = controller.image, sample("Cat")
    controller.add_images(cat)
    controller.select(first, cat)
    student.inspector.show("weights", mode="change", units=True)
    student.run(iterations=2)
    assert student.inspector.moments
    entry = page.runs.findText("Cat", Qt.MatchFlag.MatchEndsWith)
    page.runs.activated.emit(entry)
    assert controller.image.id == cat.id and not student.inspector.moments
    before = student.figure().spots[3].read(5, 6)

    save_project(tmp_path / "work.ctnproj", controller.document)
    user.answers.append("Discard")
    user.open(tmp_path / "work.ctnproj")
    controller.select_run(controller.document.runs[1])
    student.inspector.show("weights")
    assert student.figure().spots[3].read(5, 6) == before
    assert "projects do not store them" in page.timeline.slider.toolTip()


def test_a_large_picture_replays_at_its_own_size(student, user):
    controller = student.controller
    image = sample(damage=None)
    pixels = np.tile(image.original[:40], (1, 3, 1))
    image = replace(image, picture=image.picture.with_pixels(pixels), original=pixels)
    controller.add_images(generate_mask(image, FIRST_DAMAGE))
    student.run("gd", iterations=2)
    student.inspector.seek(1)
    user.wait_until(lambda: controller.preview)
    assert controller.preview.pixels.shape == (40, 768, 3)
    assert "smaller size" in controller.preview.caption

    controller.pixel_clicked.emit(12, 34)
    user.click(student.panel.explain)
    assert student.figure().title == "One pixel: row 12, column 34"


def test_a_click_chooses_a_tile_live_in_the_replay_and_in_a_reopened_project(
    student, app, user, photo, tmp_path
):
    controller, view = student.controller, app.restore.viewer.views[2]
    user.open(photo(shape=(40, 700)))
    user.click(app.restore.steps.damage.generate)
    controller.start_run(method=Method("gd", {"iterations": 3, "rank": 2}), paused=True)
    user.wait_until(lambda: controller.live_frame and controller.live_frame.internals)
    assert student.figure(student.panel).part[1] == slice(0, 256) and view.outline is None
    user.drag(view, (20, 650))
    assert student.figure(student.panel).part[1] == slice(444, 700)
    assert view.outline == QRectF(444, 0, 256, 40)
    controller.runner.resume()
    user.settle()

    student.inspector.show("cores")
    student.click("Row 0, column 0", (20, 350))
    result = student.figure().spots[-1].read(0, 0), student.figure().part
    assert result[1][1] == slice(222, 478)
    student.inspector.seek(1)
    assert student.figure().part == result[1]
    assert student.figure().spots[-1].read(0, 0) != result[0]
    student.inspector.seek(None)

    save_project(tmp_path / "work.ctnproj", controller.document)
    user.answers.append("Discard")
    user.open(tmp_path / "work.ctnproj")
    student.inspector.show("cores")
    assert (student.figure().spots[-1].read(0, 0), student.figure().part) == result
    app.shell.layout.show_page("Restore")
    app.shell.key_held.emit(Key.Key_Escape, True)
    student.figure(student.panel)
    assert view.outline is None


def test_patch_ctns_units_follow_the_pointer_and_can_be_switched_off(
    student, user, qtbot, tmp_path
):
    student.run("patch-ctn", stride=4)
    student.click("Network 2, unit 3", part=student.panel)
    page, inspector = student.page, student.inspector
    assert page.isVisible() and (inspector.choices.core, inspector.choices.others["unit"]) == (1, 2)
    spot = next(s for s in student.figure().spots if s.read(0, 0) == "Network 3, unit 9")
    qtbot.mouseMove(page.view, QPointF(*spot.box.centre).toPoint())
    assert (inspector.choices.core, inspector.choices.others["unit"]) == (2, 8)

    save_project(tmp_path / "patches.ctnproj", student.controller.document)
    user.answers.append("Discard")
    user.open(tmp_path / "patches.ctnproj")
    inspector.show("switches")
    student.click("Network 1, unit 1:")
    student.figure()
    user.click(page.options.shown["Network 2"])
    assert len(inspector.choices.others["switched_off"]) == 17 and not student.figure().absent


def test_the_page_has_only_the_tabs_of_the_run(student, app):
    def tabs():
        app.shell.layout.show_page("Inspect")
        return [name for name, tab in student.page.views.buttons.items() if tab.isVisible()]

    student.run("gd", iterations=1)
    assert tabs() == ["cores", "pixel", "folding", "replay"]
    assert student.figure().title.startswith("Tensor ring")
    student.inspector.show("layers")  # as the menu does
    assert "layers" in tabs() and student.figure().remedy
    student.controller.set_method(Method("biharmonic"))
    student.user.run()
    assert tabs() == ["replay"]
    student.run(iterations=1)
    assert {"weights", "network", "play"} < {*tabs()} and "texture" not in tabs()
    assert student.page.views.value == "layers"


def test_a_fresh_picture_can_be_damaged_with_one_click(app, user, photo):
    user.open(photo())
    damage, controller = app.restore.steps.damage, app.controller
    user.click(damage.add_noise)
    assert controller.image.experiment and controller.image.noise.level == 25
    assert not damage.add_noise.isVisible() and damage.experiment.generate.isVisible()
    controller.undo()
    assert not controller.image.experiment and controller.image.noise is None
    user.click(damage.generate)
    assert controller.image.experiment and controller.image.missing_share > 0.5
