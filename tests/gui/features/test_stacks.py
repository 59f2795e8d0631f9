"""Video, cubes and volumes in the window."""

import argparse
import math

import numpy as np
import pytest
import scipy.io
import tifffile
from matplotlib import colormaps
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QInputDialog

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.box import WHOLE
from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.gui.features.stacks.axes import AxesDialog
from ctn_gui.gui.widgets.methods import NAME
from ctn_gui.io.reading import read_stack
from ctn_gui.io.writing import write_image, write_stack

_Y, _X, _B = np.mgrid[:24, :32, :10]
CUBE = (1000 + 30 * _Y + (20 + 3 * _B) * _X + 200 * _B).astype(np.int16)
FILM = Data(
    np.stack([40 + 3 * _X + _B, 60 + 4 * _Y, 90 + 8 * _B], axis=-1).astype(np.uint8),
    axes=("rows", "columns", "time", "colour"),
    spacing={"time": (0.04, "s")},
)
QUICK = Method("smoothing")


@pytest.fixture
def cube(user, tmp_path):
    """A .mat file, open in the window."""
    scipy.io.savemat(path := tmp_path / "cube.mat", {"X": CUBE, "note": "kept"})
    user.open(path)
    return path


@pytest.fixture
def viewer(app):
    return app.restore.viewer


def choose(chooser, text):
    assert chooser.isVisible() and chooser.findText(text) >= 0
    chooser.setCurrentText(text)
    chooser.activated.emit(chooser.currentIndex())


def colours(view):
    return view.pane.layers[0].sample(WHOLE)


def marked(controller):
    image = controller.image
    return np.broadcast_to(False if image.missing is None else image.missing, image.shape)


def dialog(user, kind):
    def shown():
        return [each for each in user.app.window.findChildren(kind) if each.isVisible()]

    user.wait_until(shown)
    return shown()[0]


def experiment(user, pattern="band-stripes"):
    panel = user.app.restore.steps.damage
    user.click(panel.kind.buttons["experiment"])
    user.click(panel.reach.buttons["all"])
    panel.experiment.mask_form.set_values({"rate": 0.2})
    field = panel.experiment.mask_form.fields["pattern"].editor
    field.setCurrentIndex(field.findData(pattern))
    user.settle()
    assert user.controller.image.recipe == MaskRecipe(pattern=pattern, rate=0.2)


@pytest.mark.parametrize(
    "name", ["a.tif", "a.npy", "a.npz", "a.mat", "a.nii.gz", "a.gif", "a.webp", "a.mp4"]
)
def test_a_dropped_stack_is_restored_and_saved_whole_in_its_own_format(user, tmp_path, name):
    is_film = name.endswith((".gif", ".webp", ".mp4"))
    stack = FILM if is_film else Data.of_tensor(CUBE, ("rows", "columns", "depth"))
    write_stack(path := tmp_path / name, stack)
    given, dropped = read_stack(path), QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(path)])
    user.app.window.dropped.emit(dropped)
    user.wait_until(lambda: user.controller.on_stack)
    assert np.array_equal(user.controller.image.picture.pixels, given.pixels)

    user.controller.slices.step(1)
    user.app.stacks.lose.trigger()
    user.controller.set_method(QUICK)
    result = user.run().result.pixels
    offered = []

    def accept(parent, title, suggestion, filters, first):
        offered.append(first)
        return suggestion, first

    user._monkeypatch.setattr(QFileDialog, "getSaveFileName", accept)
    user.click(user.app.restore.steps.save)
    user.wait_until((target := tmp_path / name.replace("a.", "a-restored.")).exists)
    saved = read_stack(target)
    assert f"*{name[1:]}" in offered[0] and saved.axes == given.axes
    assert np.abs(saved.pixels - result.astype(float)).mean() <= 3 * is_film
    assert saved.pixels.dtype == given.pixels.dtype and saved.spacing == given.spacing


def test_a_folder_is_a_stack_only_when_asked_and_is_saved_as_frames(user, tmp_path, monkeypatch):
    (folder := tmp_path / "frames").mkdir()
    for index in range(3):
        write_image(folder / f"f{index}.png", Plane({"time": index}).picture(FILM))
    user.open(folder)
    assert len(user.controller.document.images) == 3 and not user.controller.on_stack
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    user.app.files.open_frames.trigger()
    user.settle()
    assert np.array_equal(user.controller.image.picture.pixels, FILM.pixels[:, :, :3])
    user.app.start(argparse.Namespace(files=[folder], as_stack=True))
    user.settle()
    assert [each.picture.is_stack for each in user.controller.document.images[3:]] == [True] * 2

    user.drag(user.app.restore.viewer.views[0], (5, 5))
    user.controller.set_method(QUICK)
    result = user.run().result.pixels
    chosen = str(out := tmp_path / "out"), "Folder of frames (*)"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: chosen)
    user.click(user.app.restore.steps.save)
    user.settle()
    assert sorted(each.name for each in out.iterdir()) == ["f0.png", "f1.png", "f2.png"]
    assert np.array_equal(read_stack(out).pixels, result)


def test_the_array_to_open_and_the_one_that_is_the_mask_are_chosen(user, tmp_path):
    lost = CUBE % 7 == 0
    np.savez(path := tmp_path / "two.npz", a=CUBE, **{"<b>b": CUBE + 1}, lost=lost)
    user.open(path)
    question = dialog(user, QInputDialog)
    assert question.comboBoxItems()[1] == "<b>b  (24 × 32 × 10, int16)"
    question.setTextValue(question.comboBoxItems()[1])
    question.accept()
    user.settle()
    assert np.array_equal(user.controller.image.picture.pixels, CUBE + 1)

    user.will_pick(path)
    user.app.restore.commands.import_mask.trigger()
    question = dialog(user, QInputDialog)
    question.setTextValue(question.comboBoxItems()[2])
    question.accept()
    user.settle()
    assert np.array_equal(marked(user.controller), lost) and not user.seen


def test_the_user_says_what_the_axes_are(user, tmp_path):
    np.save(path := tmp_path / "film.npy", np.moveaxis(FILM.pixels, 2, 0))
    user.open(path)
    assert "names no axes" in user.app.restore.viewer.notice.label.text()
    user.app.stacks.axes.trigger()
    axes = dialog(user, AxesDialog)
    assert axes.choosers[0].findText("Colour") < 0
    choose(axes.choosers[0], "Time")
    assert not axes.ok.isEnabled() and "rows" in axes.problem.text()
    for place, name in ((1, "Rows"), (2, "Columns"), (3, "Colour")):
        choose(axes.choosers[place], name)
    user.click(axes.ok)
    user.settle()
    (image,) = user.controller.document.images
    assert image.picture.axes == FILM.axes and np.array_equal(image.picture.pixels, FILM.pixels)
    assert np.array_equal(colours(user.app.restore.viewer.views[0]), FILM.pixels[:, :, 0])


def test_one_frame_is_opened_or_taken_as_a_picture(user, cube, monkeypatch):
    controller = user.controller
    user.drag(user.app.restore.viewer.views[0], (5, 5))
    marks = marked(controller)[:, :, 5:6]
    user.app.stacks.take.trigger()
    user.settle()
    assert controller.image.name == "cube slice 6" and controller.method == Method()
    assert np.array_equal(controller.image.picture.pixels, CUBE[:, :, 5:6])
    assert marks.any() and np.array_equal(controller.image.missing, marks)

    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(cube)], ""))
    user.app.files.open_frame.trigger()
    user.settle()
    user.app.restore.steps.damage.frame.setValue(4)
    user.settle()
    assert np.array_equal(controller.image.picture.pixels, CUBE[:, :, 3:4])


def test_sliders_keys_and_play_move_along_each_axis(user, viewer, tmp_path, qtbot):
    values = np.arange(3 * 4 * 6 * 8, dtype=np.uint16).reshape(3, 4, 6, 8)
    tifffile.imwrite(path := tmp_path / "a.tif", values, imagej=True, metadata={"axes": "TZYX"})
    user.open(path)
    view, slices = viewer.views[0], user.controller.slices
    rows = {row.axis: row for row in viewer.slices.rows}

    def shows(time, depth):
        return np.array_equal(view.pane.read(WHOLE)[..., 0], values[time, depth])

    assert shows(0, 2)
    rows["time"].position.slider.setValue(1)
    rows["depth"].position.number.setValue(1)
    assert shows(1, 0)
    view.setFocus()
    qtbot.keyClick(view, Qt.Key.Key_Right)
    qtbot.keyClick(view, ".")
    assert shows(1, 2)
    qtbot.keyClick(view, "x")
    qtbot.keyClick(view, Qt.Key.Key_Left)
    qtbot.keyClick(view, ",")  # and no further than the first
    assert shows(0, 2) and viewer.camera.fitted
    middle, held = QPointF(view.rect().center()), Qt.KeyboardModifier.ControlModifier
    turn = QPoint(), QPoint(0, -240), Qt.MouseButton.NoButton, held, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(view, QWheelEvent(middle, middle, *turn, False))
    assert shows(2, 2) and viewer.camera.fitted

    user.click(rows["depth"].play)
    user.wait_until(lambda: shows(2, 1))  # by way of the last and the first
    user.click(rows["depth"].play)
    assert not slices.playing
    choose(viewer.slices.shown, "Depth × columns")
    assert np.array_equal(view.pane.read(WHOLE)[..., 0], values[2, :, 3])
    assert {row.axis for row in viewer.slices.rows if row.isVisible()} == {"rows", "time"}
    assert user.app.window.size().toTuple() == (1280, 720)


def test_colour_maps_false_colour_and_each_slices_contrast(user, cube, viewer):
    view = viewer.views[0]

    def stretched(band):
        low, high = np.quantile(CUBE[..., band], (0.001, 0.999))
        return (255 * (CUBE[..., band] - low) / (high - low)).clip(0, 255)

    grey = colours(view)[..., 0]
    assert np.abs(grey - stretched(5)).max() <= 1
    choose(viewer.slices.colours, "Viridis")
    assert np.array_equal(colours(view), colormaps["viridis"](grey, bytes=True)[..., :3])
    choose(viewer.slices.colours, "False colour")
    for band, number in zip(viewer.slices.rows[0].bands, (10, 1, 4), strict=True):
        band.number.setValue(number)
    assert np.abs(colours(view) - np.dstack([*map(stretched, (9, 0, 3))])).max() <= 1

    user.app.files.saving.copy.trigger()
    user.settle()
    copied = QApplication.clipboard().image().convertToFormat(QImage.Format.Format_RGB888)
    assert copied.pixelColor(20, 7).getRgb()[:3] == tuple(colours(view)[7, 20])
    user.click(viewer.contrast.each)
    assert colours(view)[..., 1].max() < 130 < colours(view)[..., 0].max()
    user.drag(view, (5, 5))
    assert np.flatnonzero(marked(user.controller)[5, 5]).tolist() == [0, 3, 9]


def test_the_spectrum_follows_the_pointer_for_truth_input_and_result(user, cube, viewer, qtbot):
    experiment(user)
    user.controller.set_method(QUICK)
    result, view = user.run().result.pixels, viewer.view("Damaged")
    lost = marked(user.controller)
    column = int(lost[0].sum(axis=1).argmax())
    qtbot.wait(5)  # for the layout
    qtbot.mouseMove(view, view.transform().map(QPointF(column + 0.5, 7.5)).toPoint())
    lines = {line.label: line.y for line in user.app.stacks.spectrum.chart.shown.lines}
    assert np.array_equal(lines["Truth"], CUBE[7, column])
    assert np.array_equal(lines["Result"], result[7, column])
    given = np.where(lost[7, column], np.nan, CUBE[7, column])
    assert np.isnan(given).any() and np.array_equal(lines["Input"], given, equal_nan=True)
    user.controller.slices.step(2)
    assert user.app.shell.status.pointer.text.endswith(f"({CUBE[7, column, 7]})")


def test_marks_go_on_one_slice_through_all_or_on_a_side_view(user, cube, viewer):
    app, controller, view = user.app, user.controller, viewer.views[0]
    expected, reach = np.zeros(CUBE.shape, bool), app.restore.steps.damage.reach

    def tinted():
        return view.pane.layers[1].sample(WHOLE)[..., 0] > 0

    app.restore.tools.select_tool("box")
    user.drag(view, (2, 3), (4, 6))
    expected[2:5, 3:7, 5] = True
    assert np.array_equal(tinted(), expected[..., 5])
    user.click(reach.buttons["all"])
    user.drag(view, (10, 10), (11, 12))
    expected[10:12, 10:13] = True
    controller.slices.step(1)
    assert np.array_equal(tinted(), expected[..., 6])
    app.stacks.lose.trigger()
    expected[..., 6] = True
    user.click(reach.buttons["one"])
    choose(viewer.slices.shown, "Rows × slices")
    user.drag(view, (20, 1), (21, 2))
    expected[20:22, 16, 1:3] = True
    assert np.array_equal(marked(controller), expected)

    controller.slices.set_settings(SliceSettings(Plane({"slices": 6})))
    app.stacks.unmark.trigger()
    assert not app.stacks.spread.isEnabled()
    controller.slices.step(-1)
    app.stacks.spread.trigger()
    expected[..., 6] = False
    assert np.array_equal(marked(controller), expected | expected[..., 5:6])
    for _ in range(6):
        controller.undo()
    assert controller.image.missing is None


def test_a_stroke_ends_on_the_slice_that_it_began_on(user, cube):
    tools, view = user.app.restore.tools, user.app.restore.viewer.views[0]
    tools.press(QPointF(5, 5), view.pointer_state)
    user.controller.slices.step(1)
    tools.release(QPointF(28, 20))
    assert np.flatnonzero(marked(user.controller).any(axis=(0, 1))).tolist() == [5]
    assert not (marked(user.controller)[20, 28].any() or tools.strokes)


def test_one_click_marks_a_dead_value_in_one_slice_or_in_all(user, tmp_path, viewer):
    dead = MaskRecipe(pattern="band-stripes", rate=0.2).generate(CUBE.shape, FILM.axes[:3])
    np.save(path := tmp_path / "striped.npy", np.where(dead, 0, CUBE))
    user.open(path)
    tools = user.app.restore.tools
    tools.select_tool("colour")
    tools.configure(connected=False)
    for through, expected in ((False, dead & (_B == 5)), (True, dead)):
        tools.set_through(through)
        user.drag(viewer.views[0], (3, int(dead[0, :, 5].argmax())))
        user.settle()
        assert np.array_equal(marked(user.controller), expected)


def test_masks_are_read_from_a_picture_and_written_whole(user, cube, photo, tmp_path):
    commands, flat = user.app.restore.commands, (_X[..., :1] < 4) * np.uint8(255)
    user.will_pick(photo("mask.png", Data(flat)))
    commands.import_mask.trigger()
    user.settle()
    user.app.stacks.lose.trigger()
    user.will_pick(path := tmp_path / "mask.npy")
    commands.export_mask.trigger()
    user.settle()
    assert np.array_equal(np.load(path), (_X < 4) | (_B == 5))


def test_dust_is_found_in_every_slice(user, tmp_path):
    pixels = np.tile(FILM.pixels[:, :, :3], (2, 2, 1, 1))
    places = (10, 12, 0), (30, 40, 2)
    for row, column, frame in places:
        pixels[row - 1 : row + 2, column - 1 : column + 2, frame] = 255
    write_stack(path := tmp_path / "dusty.tif", FILM.with_pixels(pixels))
    user.open(path)
    finder = user.app.restore.commands.dust
    user.click(user.app.restore.steps.damage.repair.dust)
    user.wait_until(finder.add.isEnabled)
    user.click(finder.add)
    user.settle()
    found = marked(user.controller)
    assert all(found[place].all() for place in places) and not found[10, 12, 1].any()


def test_each_kind_of_image_has_its_own_tools_methods_and_panels(user, photo, tmp_path):
    app, controller = user.app, user.controller
    commands, panel = app.restore.commands, app.restore.steps.method
    of_pictures = [commands.tools[name] for name in ("clone", "heal", "crop", "sources")]
    of_pictures += [commands.adjust_levels, app.restore.steps.damage.repair.live]
    of_stacks = app.restore.viewer.slices, app.stacks.menu.menuAction(), app.stacks.spectrum
    pattern = app.restore.steps.damage.experiment.mask_form.fields["pattern"].editor

    def methods():
        return [panel.algorithm.itemData(row, NAME) for row in range(panel.algorithm.count())]

    assert pattern.view().isRowHidden(pattern.findData("slices"))
    widths = [app.shell.layout.docks[title].width() for title in ("Curves", "Weights")]
    user.open(photo())
    picture = controller.image
    commands.tools["clone"].trigger()
    app.restore.tools.set_repairing(True)
    np.save(path := tmp_path / "cube.npy", CUBE)
    user.open(path)
    assert panel.algorithm.currentData() == methods()[1] == "auto"
    assert app.restore.tools.tool.name == "brush"
    assert all(not each.isEnabled() and "for pictures" in each.toolTip() for each in of_pictures)
    assert all(each.isVisible() for each in of_stacks)
    user.drag(app.restore.viewer.views[0], (5, 5))
    assert [app.shell.layout.docks[title].width() for title in ("Curves", "Spectrum")] == widths
    assert controller.image.missing is not None and not controller.image.retouched
    choose(panel.algorithm, "TR-ALS")
    assert set(app.compare.methods.ticked()) >= {"auto", "t-ctv"}

    controller.select(picture)
    assert panel.algorithm.currentData() == "tiled" and not {"auto", "t-ctv"} & set(methods())
    assert "auto" not in app.compare.methods.items
    assert all(each.isEnabled() for each in of_pictures)
    assert not any(each.isVisible() for each in of_stacks)
    assert controller.document.stack_method == Method("als") and not user.seen


def test_auto_shows_a_result_as_it_goes_and_then_its_choice_and_scores(user, cube, viewer):
    app, frames = user.app, []
    experiment(user, "slices")
    user.controller.set_method(Method("auto", {"effort": "fast"}))
    app.shell.step.trigger()
    user.wait_until(lambda: user.controller.live_frame)
    assert viewer.view("Restored").pane.layers and user.controller.live_frame.pixels.min() > 0
    user.controller.runner.frame.connect(frames.append)
    result = user.run().result
    assert frames and "%" in viewer.notice.label.text()

    lost = np.flatnonzero(marked(user.controller)[0, 0])
    viewer.slices.rows[0].position.slider.setValue(int(lost[0]))
    error = np.square(result.pixels[..., lost[0]] - CUBE[..., lost[0]].astype(float)).mean()
    psnr = 10 * math.log10(user.controller.image.picture.span**2 / error)
    figures = app.restore.steps.scores.figures
    assert figures["This slice"] == f"{psnr:.2f} dB"
    assert figures["Angle"] == f"{result.scores.angle:.2f}°"
    user.click(app.restore.curves.choice.buttons["slices"])
    (line,) = app.restore.curves.charts["slices"].shown.lines
    assert line.x.tolist() == (lost + 1).tolist() and line.y[0] == pytest.approx(psnr, abs=0.01)


def test_noise_is_measured_and_removed_at_a_chosen_strength(user, tmp_path, viewer):
    noise = np.random.default_rng(0).normal(0, 8, FILM.pixels.shape)
    noisy = (FILM.pixels + noise).round().clip(0, 255).astype(np.uint8)
    write_stack(path := tmp_path / "noisy.tif", FILM.with_pixels(noisy))
    user.open(path)
    steps = user.app.restore.steps
    user.drag(viewer.views[0], (5, 5))
    user.click(steps.damage.repair.noise_form.fields["sigma"].auto)
    user.wait_until(lambda: "σ" in steps.damage.repair.estimate.text())
    assert float(steps.damage.repair.estimate.text().split()[-1][:-1]) == pytest.approx(8, abs=1)
    user.controller.set_method(Method("auto", {"effort": "fast"}))
    result = user.run().result.pixels
    assert np.abs(result - FILM.pixels.astype(float)).mean() < np.abs(noise).mean() / 2
    steps.strength.setValue(40)
    user.controller.slices.step(3)
    shown = colours(viewer.view("Restored"))
    assert np.array_equal(shown, user.controller.run.pixels()[:, :, 3])
    assert not np.array_equal(shown, result[:, :, 3])


def test_a_project_reopens_on_the_same_slice_and_exports_whole(
    user, cube, viewer, tmp_path, monkeypatch
):
    app, controller = user.app, user.controller
    app.stacks.lose.trigger()
    controller.set_method(QUICK)
    result = user.run().result.pixels
    choose(viewer.slices.shown, "Slices × columns")
    choose(viewer.slices.colours, "Inferno")
    viewer.slices.rows[0].position.slider.setValue(3)
    viewer.views[0].zoom_by(1.5)
    before, zoom = colours(viewer.views[0]), viewer.views[0].zoom
    user.will_pick(path := tmp_path / "a.ctnproj")
    app.files.projects.save()
    user.settle()
    app.files.projects.new()
    assert not viewer.slices.isVisible()
    user.open(path)
    assert np.array_equal(colours(viewer.views[0]), before) and viewer.views[0].zoom == zoom
    assert controller.method == QUICK
    controller.slices.step(5)
    user.open(path)
    assert viewer.slices.rows[0].position.number.value() == 4

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    app.files.saving.export_all.trigger()
    user.settle()
    saved = scipy.io.loadmat(tmp_path / "out" / "cube.mat")
    assert np.array_equal(saved["X"], result) and saved["note"] == "kept"


@pytest.mark.parametrize("as_stack", [False, True])
def test_a_batch_takes_stacks_and_frames_with_the_stacks_method(user, photo, tmp_path, as_stack):
    (folder := tmp_path / "in").mkdir()
    batch, mask = user.app.batch.dialog, (_X[..., :1] == 9) * np.uint8(255)
    if as_stack:
        write_stack(folder, FILM)
    else:
        np.save(folder / "in.npy", np.moveaxis(FILM.pixels, 2, 0))
    user.controller.set_method(QUICK, for_stacks=True)
    batch.open()
    assert "on stacks, Smoothing" in batch.state.text()
    axes = "" if as_stack else "time,rows,columns,colour"
    batch.form.set_values({"as_stack": as_stack, "axes": axes, "format": "TIFF"})
    for field, path in ((batch.source, folder), (batch.masks, photo("m.png", Data(mask)))):
        field.line.setText(str(path))
    batch.target.line.setText(str(tmp_path / "out"))
    user.click(batch.start)
    user.wait_until(lambda: "Finished" in batch.state.text() or user.seen)
    assert "1 restored" in batch.state.text(), batch.log.toPlainText()
    (saved,) = (tmp_path / "out").iterdir()
    assert np.abs(read_stack(saved).pixels - FILM.pixels.astype(int)).max() < 9


def test_compare_shows_every_result_on_one_slice_and_psnr_by_slice(user, cube):
    page = user.app.compare
    experiment(user)
    user.app.shell.layout.show_page("Compare")
    page.setup.methods.tick("smoothing", "als")
    page.setup.rank.setValue(1)
    page.setup.paper.setChecked(True)
    user.click(page.setup.start)
    user.settle()
    page.grid.slices.rows[0].position.slider.setValue(8)
    display, runs = (
        user.controller.display_transform(user.controller.image),
        user.app.comparisons.runs().values(),
    )
    for view, run in zip(page.grid.views[2:], runs, strict=True):
        assert np.array_equal(colours(view), display.colours(run.result.pixels[..., 8:9]))
    user.click(page.chart.against.buttons["slice"])
    drawn = [line.y.tolist() for line in page.chart.view.shown.lines]
    assert len(drawn) == 2 and drawn == [list(run.result.scores.slice_psnr) for run in runs]


def test_a_stack_is_compressed_saved_opened_and_expanded(user, cube, tmp_path):
    page = user.app.compress
    user.app.shell.layout.show_page("Compress")
    page.controls.number.setValue(2)
    user.wait_until(page.save.isEnabled)
    made = page.shown.picture.pixels
    assert page.shown.scores.psnr > 35 and colours(page.result).shape == (24, 32, 3)
    user.will_pick(tmp_path / "cores.npz")
    user.click(page.save)
    user.settle()
    user.controller.commit("Remove", user.controller.document.without(user.controller.image.id))
    user.click(page.open)
    user.settle()
    middle = colours(page.result)
    choose(page.slices.shown, "Rows × slices")
    assert (middle.shape, colours(page.result).shape) == ((24, 32, 3), (24, 10, 3))
    user.will_pick(path := tmp_path / "back.mat")
    user.click(page.expand)
    user.settle()
    assert np.array_equal(scipy.io.loadmat(path)["X"], made) and not user.seen


def test_inspect_shows_a_stacks_cores_filters_and_replay(user, cube, viewer):
    page, controller = user.app.inspect, user.controller

    def figure(view):
        page.inspector.show(view)
        user.wait_until(lambda: page.view.is_up_to_date)
        return page.view.figure

    controller.edit("Damage", lambda image: generate_mask(image, MaskRecipe(rate=0.5)))
    controller.set_method(Method("als", {"rank": 2, "iterations": 2}))
    user.run()
    assert not figure("cores").absent
    assert page.options.shown["Core or mode"].itemText(2) == "G₃ · slices"
    assert figure("pixel").absent and figure("weights").remedy
    controller.set_method(Method("self-trained", {"iterations": 4}))
    run = user.run()
    assert figure("weights").title == "Filters and their responses"
    assert not figure("replay").absent
    controller.slices.step(2)
    assert np.array_equal(page.inspector.snapshot.pixels, run.result.pixels[..., 7:8])

    page.inspector.seek(len(page.inspector.moments) - 1)  # recorded on the middle slice
    assert controller.slices.settings.position("slices") == 5
    user.app.shell.layout.show_page("Restore")
    assert np.array_equal(viewer.view("Restored").pane.read(WHOLE), page.inspector.snapshot.pixels)
    viewer.set_mode("error")
    assert colours(viewer.view("Changes")).shape == (24, 32, 3)
    controller.slices.step(1)
    assert controller.preview is None and page.inspector.position is None


def test_the_sample_stack_opens_as_an_experiment(user):
    next(each for each in user.app.files.samples.actions() if "stack" in each.text()).trigger()
    user.settle()
    image, row = user.controller.image, user.app.restore.viewer.slices.rows[0]
    assert image.experiment and image.recipe.pattern == "band-stripes"
    assert row.position.note.text() == "660 nm" and not user.app.welcome.isVisible()
