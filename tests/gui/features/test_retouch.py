"""The retoucher's tools, through the mouse and the pen."""

from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QPointingDevice, QTabletEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QFileDialog, QPushButton

from ctn_gui.core.data.data import Data
from ctn_gui.gui.widgets.save_options import stored_save_options
from ctn_gui.io.reading import read_image

KEYS, LEFT = Qt.KeyboardModifier, Qt.MouseButton.LeftButton
NOISE = np.random.default_rng(0).integers(20, 200, (48, 64, 3), np.uint8)


@pytest.fixture
def use(user, photo, qtbot):
    """Drags a tool through (row, column) pixels of an open picture."""
    user.open(photo("noise.png", Data(NOISE)))
    view = user.app.restore.viewer.views[0]

    def drag(tool, *pixels, keys=KEYS.NoModifier):
        user.app.restore.commands.tools[tool].trigger()
        qtbot.wait(1)
        points = [view.transform().map(QPointF(x + 0.3, y + 0.3)).toPoint() for y, x in pixels]
        qtbot.mousePress(view, LEFT, keys, points[0])
        qtbot.mouseRelease(view, LEFT, keys, points[-1])
        user.settle()
        return user.controller.image

    return drag


def test_lines_subtraction_cloning_and_the_pen(user, use):
    use("brush", (10, 10))
    assert use("brush", (10, 50), keys=KEYS.ShiftModifier).missing[10, 10:50].all()
    missing = use("box", (0, 20), (20, 30), keys=KEYS.AltModifier).missing
    assert not missing[10, 20:31].any() and missing[10, 19] and missing[10, 31]

    assert not use("clone", (35, 40)).retouched
    assert "Alt-click" in user.app.restore.viewer.notice.label.text()
    use("clone", (35, 10), keys=KEYS.AltModifier)
    use("clone", (35, 40))
    image = use("clone", (35, 55))
    assert np.array_equal(image.input[35, [40, 55]], NOISE[35, [10, 25]])

    pen, at = QPointingDevice.primaryPointingDevice(), QPointF()
    touch = QTabletEvent(
        QEvent.Type.TabletPress, pen, at, at, 0.5, 0, 0, 0, 0, 0, KEYS.NoModifier, LEFT, LEFT
    )
    QApplication.sendEvent(user.app.restore.viewer.views[0], touch)
    half = use("original", (35, 40)).input[35, 40]
    assert half == pytest.approx(NOISE[35, 10] / 2 + NOISE[35, 40] / 2, abs=1)
    assert np.array_equal(use("original", (35, 40)).input[35, 40], NOISE[35, 40])


def test_the_speck_brush_marks_specks_under_it_and_neither_grain_nor_edges(user, use, photo):
    pixels = NOISE // 12 + 60
    pixels[:, 32:] += 100
    pixels[20, 15] = pixels[44, 15] = pixels[10:30, 45] = 250
    pixels[24, 22] = 0
    user.open(photo("dusty.png", Data(pixels)))
    user.app.restore.tools.configure(size=30)
    expected = np.zeros((48, 64, 1), bool)
    expected[19:22, 14:17] = expected[9:31, 44:47] = True
    assert np.array_equal(use("specks", (20, 8), (20, 56)).missing, expected)

    user.controller.undo()
    user.app.restore.tools.configure(dark=True)
    user.app.restore.tools.set_repairing(True)
    repaired = use("specks", (20, 8), (20, 56)).input
    assert repaired[24, 22].min() > 50
    repaired = repaired.copy()
    repaired[23:26, 21:24] = pixels[23:26, 21:24]
    assert np.array_equal(repaired, pixels)


def test_each_tick_box_of_the_tools_changes_its_setting(user):
    page = user.app.restore
    changed = set()
    for box in page.tool_settings.findChildren(QCheckBox):
        before = dict(page.tools.settings)
        box.click()
        changed |= {name for name, value in page.tools.settings.items() if value != before[name]}
    assert changed == {"connected", "subtract", "dark", "aligned", "mirror", "avoid"}
    assert not user.seen


def test_a_notice_does_not_move_the_picture(user, use, qtbot):
    viewer = user.app.restore.viewer
    view, notice = viewer.views[0], viewer.notice
    qtbot.wait(20)
    before = view.mapTo(viewer, QPoint()), view.size()
    notice.show_text("This sentence is long enough to wrap. " * 10)
    qtbot.wait(20)
    assert (view.mapTo(viewer, QPoint()), view.size()) == before and notice.isVisible()
    assert notice.label.height() >= notice.label.heightForWidth(notice.label.width())


def test_quarter_turns_are_exact_and_take_the_mask_along(user, use):
    commands, marked = user.app.restore.commands, use("brush", (10, 10)).missing
    commands.turn_right.trigger()
    turned = user.controller.image
    assert np.array_equal(turned.input, np.rot90(NOISE, -1))
    assert np.array_equal(turned.missing, np.rot90(marked, -1))
    commands.turn_left.trigger()
    assert np.array_equal(user.controller.image.input, NOISE)


@pytest.mark.parametrize(
    ("drags", "kept"),
    [
        ([], np.s_[6:42, :]),
        ([((2, 4), (34, 30))], np.s_[2:34, 4:22]),
        ([((2, 4), (34, 30)), ((34, 13), (18, 13))], np.s_[2:18, 8:17]),
    ],
)
def test_a_crop_keeps_the_chosen_ratio(user, use, drags, kept):
    tools = user.app.restore.tools
    tools.select_tool("crop")
    tools.configure(ratio="16:9")
    for drag in drags:
        use("crop", *drag)
    tools.tool.confirm()
    assert np.array_equal(user.controller.image.input, NOISE[kept])


def test_a_repair_is_named_by_its_work_and_the_thumbnail_follows(user, use):
    page = user.app.restore
    before = page.images.list.item(0).icon().pixmap(80).toImage()
    use("box", (0, 0), (11, 15))
    user.run()
    assert page.runs.list.item(0).text().startswith("1. Filled 6.2%\nTiled tCTN")
    user.controller.apply()
    assert page.images.list.item(0).icon().pixmap(80).toImage() != before


def test_save_remembers_a_folder_other_than_the_originals(user, use, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    offered, answers = [], [tmp_path / name for name in ("out/a.png", "b.png", "c.png")]

    def choose(parent, title, start, *_):
        offered.append(Path(start).parent)
        return str(answers.pop(0)), ""

    monkeypatch.setattr(QFileDialog, "getSaveFileName", choose)
    user.app.restore.commands.turn_left.trigger()
    for _ in range(3):
        user.app.files.saving.save_result.trigger()
        user.settle()
    assert offered == [tmp_path, tmp_path / "out", tmp_path]


def test_a_mirrored_source_stays_aligned_and_previews_what_it_paints(user, use):
    tools = user.app.restore.tools
    tools.configure(mirror=True, softness=0)
    use("clone", (20, 10), keys=KEYS.AltModifier)
    assert np.array_equal(use("clone", (30, 40)).input[30, 37:44], NOISE[20, 13:6:-1])
    tools.configure(size=9)
    image = use("clone", (40, 49))  # its source is partly outside the picture
    assert np.array_equal(image.input[40, 46:51], NOISE[30, 4::-1])
    assert np.array_equal(image.input[40, 51:], NOISE[40, 51:])
    zoomed_out, _ = tools.tool.source(image, (0, 0)).pixels_for(np.s_[10:12, 36:43:2])
    assert np.array_equal(zoomed_out, NOISE[:2, 14:7:-2])


def test_a_frame_drawn_from_the_very_corner_trims_a_border(user, use, qtbot):
    use("crop", (0, 0), (45, 60))
    qtbot.keyClick(user.app.restore.viewer.views[0], Qt.Key.Key_Return)
    user.settle()
    assert np.array_equal(user.controller.image.input, NOISE[:45, :60])


def test_crop_levels_undo_reopening_and_a_jpegs_quality(user, use, qtbot, tmp_path):
    controller, page = user.controller, user.app.restore
    count, view = len(controller.document.images), page.viewer.views[0]
    use("crop", (10, 10), (14, 50), keys=KEYS.ControlModifier)
    assert page.tools.settings["angle"] == pytest.approx(5.7, abs=0.2)
    qtbot.keyClick(view, Qt.Key.Key_Escape)
    use("crop", (8, 10), (40, 50))
    use("crop", (20, 50), (20, 42))
    qtbot.keyClick(view, Qt.Key.Key_Return)
    user.settle()
    assert np.array_equal(controller.image.input, NOISE[8:40, 10:42])
    assert len(controller.document.images) == count

    page.commands.adjust_levels.trigger()
    page.commands.levels.auto.click()
    shown = view.pane.read(np.s_[:, :])
    page.commands.levels.accept()
    user.settle()
    assert np.array_equal(controller.image.input, shown) and np.ptp(shown) == 255

    user.quality = 60
    user.will_pick(tmp_path / "out.jpg")
    user.app.files.saving.save_result.trigger()
    user.wait_until((tmp_path / "out.jpg").exists)
    assert stored_save_options().quality == 60 and not user.seen
    assert read_image(tmp_path / "out.jpg").origin["jpeg"]["tables"][0][0] == 13

    page.viewer.set_mode("slider")
    page.viewer.camera.aim(9, 7, 5)
    user.will_pick(tmp_path / "work.ctnproj")
    user.app.files.projects.save()
    user.settle()
    controller.undo(), controller.undo()
    assert np.array_equal(controller.image.input, NOISE)
    page.viewer.set_mode("side")
    user.answers.append("Discard")
    user.open(tmp_path / "work.ctnproj")
    assert controller.image.name == "noise.png" and page.viewer.modes.value == "slider"
    assert (view.zoom, view.camera.centre.toPoint()) == (5, QPoint(7, 9))


def test_levels_closes_when_another_picture_comes_into_view(user, photo):
    page = user.app.restore
    page.viewer.set_mode("single")
    page.commands.adjust_levels.trigger()
    assert page.viewer.views[0].pane.title == "Preview"
    user.open(photo())
    assert not page.commands.levels.isVisible() and page.viewer.views[0].pane.title != "Preview"


def test_the_crop_button_works_only_where_the_frame_is_seen(user, use):
    use("crop", (8, 10), (40, 50))
    button = user.app.restore.tool_settings.currentWidget().findChild(QPushButton)
    for page, shape in (("Compare", (48, 64)), ("Restore", (32, 40))):
        user.app.shell.layout.show_page(page)
        button.click()
        user.settle()
        assert user.controller.image.input.shape[:2] == shape


def test_a_crop_says_that_it_removed_the_runs(user, use, qtbot):
    viewer = user.app.restore.viewer
    use("brush", (10, 10))
    user.run()
    use("crop", (8, 10), (40, 50))
    qtbot.keyClick(viewer.views[0], Qt.Key.Key_Return)
    user.settle()
    assert not user.controller.document.runs
    qtbot.waitUntil(lambda: "Undo restores both" in viewer.notice.label.text())
