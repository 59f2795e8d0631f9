"""A file too large for memory is marked and tried on a few slices, and then restored whole."""

import nibabel
import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF

from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import whole
from ctn_gui.core.task import Method
from ctn_gui.document.edits import excerpts, masks
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Document
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.engine.large import parts
from ctn_gui.gui.features.files.large_files import RangeDialog
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.widgets import messages
from ctn_gui.io.reading import ReadOptions
from ctn_gui.io.writing import write

SLICES, ROWS, COLUMNS = np.ogrid[:50, :40, :48]
CLEAN = (1000 + 10 * SLICES + 3 * ROWS + 2 * COLUMNS).astype(np.uint16)


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A stack that counts as large, with a bright spot in slices 11 to 40."""
    monkeypatch.setattr(excerpts, "MAX_STACK_VALUES", 20_000)
    monkeypatch.setattr(excerpts, "_MOST_SLICES", 8)
    monkeypatch.setattr(parts, "MOST_VALUES", 40_000)
    pages = CLEAN.copy()
    pages[10:40, 20, 24] = 9000
    tifffile.imwrite(tmp_path / "cells.tif", pages, metadata={"axes": "ZYX"})
    return tmp_path / "cells.tif"


def test_marks_are_tried_given_a_range_and_restored_in_the_whole_file(user, large, monkeypatch):
    app, controller = user.app, user.controller
    user.open(large)
    strip, slider = app.files.large, app.restore.viewer.slices.rows[0].position.slider
    assert controller.image.shape == (40, 48, 8) and slider.maximum() == 49

    def go_to(position):
        slider.setValue(position)
        user.wait_until(lambda: controller.slices.awaited is None)

    go_to(19)
    shown = controller.image.picture.pixels[0, 0, controller.slices.settings.position("depth")]
    assert shown == CLEAN[19, 0, 0] and "slices 17–24 of 50" in strip.words.text
    controller.set_method(Method("smoothing"))
    app.restore.tools.set_through(True)
    user.drag(app.restore.viewer.views[0], (20, 24))
    user.settle()
    assert strip.marks.text == "Marks are in all slices."
    run = user.run()
    assert run.result.pixels.max() < 2000 and not app.restore.commands.apply.isEnabled()
    go_to(49)
    assert controller.run is None and controller.image.missing[20, 24].all()
    controller.select_run(run)
    assert controller.image.first_slice == 16 and 16 <= slider.value() < 24

    user.click(strip.range)
    dialog = app.window.findChild(RangeDialog)
    dialog.first.setValue(11)
    dialog.last.setValue(40)
    user.click(dialog.ok)
    go_to(0)
    assert strip.marks.text == "Marks are in slices 11–40." and controller.image.missing is None

    app.files.saving.save_result.trigger()
    user.will_pick(large.with_name("cells-restored.tif"))
    strip.dialog._choose_target()
    user.click(strip.dialog.start)
    user.wait_until(lambda: not strip.dialog.busy)
    restored = tifffile.imread(large.with_name("cells-restored.tif")).astype(int)
    assert np.abs(restored - CLEAN).max() < 30 and np.array_equal(restored[40:], CLEAN[40:])
    asked = []
    monkeypatch.setattr(messages, "ask", lambda _, title, *texts: asked.append(title))
    user.click(strip.dialog.start)
    assert asked == ["Replace the file?"] and not strip.dialog.busy
    strip.dialog.reject()

    slider.setValue(30)  # a stroke on the slice that is still in view keeps it there
    app.restore.tools.press(QPointF(5, 5), PointerState())
    app.restore.tools.cancel()
    user.settle()
    assert (slider.value(), controller.image.first_slice) == (0, 0)

    large.rename(moved := large.with_name("moved.tif"))
    go_to(30)
    assert slider.value() == 0 and "no longer in" in app.restore.viewer.notice.label.text()
    app.shell.activated.emit(True)
    user.wait_until(strip.locate.isVisible)
    user.will_pick(moved)
    user.click(strip.locate)
    user.wait_until(strip.restore.isEnabled)
    go_to(30)
    assert controller.image.first_slice == 24
    controller.undo()
    controller.undo()
    assert controller.image.excerpt.marks.ranges() == [range(50)]


def test_a_project_refers_to_the_file_and_keeps_the_marks_of_all_of_it(large):
    image = excerpts.open_image("cells.tif", large, ReadOptions())
    logo, speck = np.zeros((40, 48, 1), bool), np.zeros(image.shape, bool)
    logo[3:6, 3:6] = speck[30, 30, 2] = True
    image = masks.add_to_mask(masks.add_to_mask(image, logo), speck)
    image = masks.mark_plane(image, Plane({"depth": 5}), erase=True)
    save_project(project := large.with_suffix(".ctnproj"), Document(images=(image,)))
    (excerpt,) = (each.excerpt for each in load_project(project).images)
    expected = np.repeat(logo, 50, axis=2)
    expected[30, 30, 2], expected[..., 5] = True, False
    assert np.array_equal(excerpt.marks.part((slice(0, 40), slice(0, 48), slice(0, 50))), expected)
    assert excerpt.problem() is None and project.stat().st_size < large.stat().st_size / 4
    with pytest.raises(InputError, match="other frames"):
        write(large, image.picture, overwrite=True)
    tifffile.imwrite(large, CLEAN[::-1], metadata={"axes": "ZYX"})
    assert "has changed" in excerpt.problem()
    with pytest.raises(InputError, match="not the file"):
        excerpts.located_at(image, large)


def stroke(box, at=None, erase=False):
    """A stroke in the slice in memory with the index `at`, or else through all slices."""
    drawn = Stroke((40, 48), erase)
    drawn.cover[box], drawn.box = True, box
    drawn.planes, drawn.through = [Plane({"depth": at or 0})], at is None
    return drawn


def file_mask(image):
    marks = image.excerpt.marks.part(whole((40, 48, 50)))
    mask = np.broadcast_to(False if marks is None else marks, (40, 48, 50))
    assert (mask[..., :8] == (False if image.missing is None else image.missing)).all()
    return mask


def test_marks_of_single_slices_never_spread_to_the_whole_file(large):
    image, spot = excerpts.open_image("cells.tif", large, ReadOptions()), np.s_[3:6, 3:6]
    for at in range(8):
        image = masks.paint_mask(image, stroke(spot, at))
    assert image.excerpt.marks.ranges() == [range(8)]
    assert file_mask(masks.paint_mask(image, stroke(spot)))[spot].all()


def test_edits_of_the_mask_keep_to_the_range_of_its_marks(large):
    image = excerpts.open_image("cells.tif", large, ReadOptions())
    logo, expected = np.zeros((40, 48, 1), bool), np.zeros((40, 48, 50), bool)
    logo[3:6, 3:6] = expected[3:6, 3:6, :20] = True
    image = excerpts.hold_marks_for(image, logo, range(20))
    assert np.array_equal(file_mask(masks.grow_mask(image)), masks.dilate(expected))
    assert np.array_equal(file_mask(masks.invert_mask(image)), ~expected)
    assert (file_mask(masks.set_mask(image, masks.dilate(logo))) == masks.dilate(logo)).all()
    image = excerpts.hold_marks_for(image, logo, range(4, 30))
    assert not file_mask(masks.paint_mask(image, stroke(np.s_[:9, :9], erase=True))).any()
    assert not file_mask(masks.clear_mask(image)).any()


def test_a_sagittal_volume_opens_on_a_whole_slice_and_is_marked_where_it_is_seen(large):
    sagittal = np.array([[0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
    values = CLEAN.transpose(1, 2, 0).copy()
    values[5, 9] = 9000
    nibabel.save(nibabel.Nifti1Image(values, sagittal), path := large.with_name("head.nii"))
    image = excerpts.open_image("head.nii", path, ReadOptions())
    plane = image.initial_slice_settings().plane
    assert plane.flipped and sorted(plane.size(image.picture)) == [40, 48]
    drawn = Stroke.from_mask(plane.cut(image.picture, image.picture.pixels) == 9000)
    drawn.planes, drawn.through = [plane], True
    assert np.array_equal(file_mask(masks.paint_mask(image, drawn)), values == 9000)
