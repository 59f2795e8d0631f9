"""Volumes in the window: upright, with their voxels' true shape, and marked on the right voxels."""

import base64
import io

import nibabel
import numpy as np
import pytest
import tifffile
from nibabel import orientations
from PIL import Image as Pillow
from PySide6.QtCore import QPointF

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.box import WHOLE
from ctn_gui.core.task import Task
from ctn_gui.document.edits.masks import generate_in_planes, mark_similar, paint_mask
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer, SliceSettings
from ctn_gui.gui.widgets.methods import NAME
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.metadata.anatomy import anatomical_planes, geometry_of
from ctn_gui.io.reading import read_stack
from ctn_gui.io.writing import write_stack
from ctn_gui.report.pictures import Pictures

# Its axes run to the right, to the front and up, in steps of 1, 2 and 4 mm. No value repeats.
RAS = np.arange(24 * 14 * 8, dtype=np.int16).reshape(24, 14, 8)
UPRIGHT = {
    "axial": (lambda volume, at: volume[:, ::-1, at].T, (1, 2), "LRAP"),
    "coronal": (lambda volume, at: volume[:, at, ::-1].T, (1, 4), "LRSI"),
    "sagittal": (lambda volume, at: volume[at, ::-1, ::-1].T, (1, 2), "APSI"),
}


def volume_file(folder, codes):
    """Write the volume with its axes in this order and direction, and a little tilted."""
    tilt = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2, 0.1))
    image = nibabel.Nifti1Image(RAS, tilt @ np.diag([1, 2, 4, 1]))
    turn = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("RAS", codes)))
    nibabel.save(image.as_reoriented(turn), path := folder / f"{codes}.nii")
    return path


def choose(chooser, text):
    chooser.setCurrentIndex(chooser.findText(text))
    chooser.activated.emit(chooser.currentIndex())


@pytest.mark.parametrize("codes", ["RAS", "LPI", "PIR", "SLA", "ASL", "IPR"])
def test_every_plane_is_upright_and_marks_land_on_the_voxels_shown(tmp_path, codes):
    stack = read_stack(path := volume_file(tmp_path, codes))
    assert PlaneSlicer(stack, SliceSettings.initial(stack)).geometry.sides == "LRAP"
    for name, plane in anatomical_planes(stack).items():
        cut, pixel_size, sides = UPRIGHT[name]
        seen = plane.cut(stack, stack.pixels)[..., 0]
        assert any(np.array_equal(seen, cut(RAS, at)) for at in (0, -1))
        assert geometry_of(stack, plane).pixel_size == pytest.approx(pixel_size)
        assert geometry_of(stack, plane).sides == sides

        image, stroke = Image.opened("a", stack), Stroke(seen.shape)
        stroke.planes = [plane]
        stroke.rectangle((2, 1), (4, 1))
        assert set(stack.pixels[paint_mask(image, stroke).missing]) == set(seen[1, 2:5])
        assert stack.pixels[mark_similar(image, plane, (1, 2), 0, True).missing] == seen[1, 2]
    write_stack(saved := tmp_path / "saved.nii", stack)
    assert len(anatomical_planes(stack)) == 3 and saved.read_bytes() == path.read_bytes()


def test_a_report_shows_a_volume_upright_and_in_its_true_shape(tmp_path):
    stack = read_stack(volume_file(tmp_path, "ILA"))
    uri = Pictures.of(Task("a", stack), stack.pixels, DisplayTransform(levels=(0, 2700))).result
    seen = np.asarray(Pillow.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))[..., 0]
    assert seen.shape == (32, 24) and seen[0, 0] < seen[0, -1] and seen[0].sum() > seen[-1].sum()


def test_a_header_without_orientation_gives_spacing_but_no_labels(tmp_path):
    image = nibabel.Nifti1Image(RAS, None)
    image.header.set_zooms((1, 1, 3))
    nibabel.save(image, path := tmp_path / "plain.nii")
    stack = read_stack(path)
    side = geometry_of(stack, Plane(shown=("depth", "columns")))
    assert (side.pixel_size, side.sides) == ((1, 3), "") and not anatomical_planes(stack)
    assert np.array_equal(SliceSettings.initial(stack).plane.cut(stack, RAS)[..., 0], RAS[:, :, 4])


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_tiffs_calibration_shapes_its_side_views_but_not_those_along_time(tmp_path, kind):
    ome = {"PhysicalSizeX": 0.5, "PhysicalSizeZ": 1500, "PhysicalSizeZUnit": "nm"}
    stated = {"spacing": 1.5, "unit": "um", "finterval": 9} if kind == "imagej" else ome
    values, path = np.zeros((2, 5, 6, 7), np.uint8), tmp_path / "cells.tif"
    metadata = {"axes": "TZYX", **stated}
    tifffile.imwrite(path, values, resolution=(2, 2), metadata=metadata, **{kind: True})
    pairs = ("rows", "columns"), ("depth", "columns"), ("time", "columns")
    sizes = [geometry_of(read_stack(path), Plane(shown=pair)).pixel_size for pair in pairs]
    assert np.allclose(sizes, [(1, 1), (1, 3), (1, 1)])


def test_a_brush_thinner_than_a_voxel_draws_an_unbroken_line():
    stroke = Stroke((6, 40))
    stroke.pixel_size = 1, 8
    stroke.line((0.5, 0.1), (39.5, 4.9), 2)
    assert stroke.cover.any(axis=0).all() and stroke.cover.sum(axis=0).max() <= 2


def test_the_view_the_brush_and_the_readout_follow_the_voxels(user, tmp_path, qtbot):
    user.open(volume_file(tmp_path, "PIR"))
    app, controller = user.app, user.controller
    viewer, stack, said = app.restore.viewer, controller.image.picture, []
    view, planes = viewer.views[0], viewer.slices.shown
    assert [planes.itemText(row) for row in range(planes.count())] == [*map(str.title, UPRIGHT)]
    assert viewer.slices.convention.isVisible()
    choose(planes, "Coronal")
    seen = view.pane.read(WHOLE)[..., 0]
    assert np.array_equal(seen, RAS[:, 6, ::-1].T)
    assert view.transform().m22() == pytest.approx(4 * view.transform().m11())

    anchor = view.viewport.center() + QPointF(20, 30)
    before = view.to_picture(anchor)
    view.zoom_by(1.2, anchor)
    assert (view.to_picture(anchor) - before).manhattanLength() < 0.2
    view.fit()
    viewer.pointed.connect(said.append)
    view.hovered.emit(QPointF(9.5, 2.5))
    i, j, k = np.argwhere(stack.pixels == seen[2, 9])[0]
    assert said[-1] == f"i {i}  j {j}  k {k}  ({seen[2, 9]:.0f})"

    app.restore.tools.configure(size=11)
    user.drag(view, (2, 9))
    circle = app.restore.tools.tool.outline([], (9.5, 2.5))
    on_screen = view.transform().mapRect(circle.boundingRect())
    assert on_screen.width() == pytest.approx(on_screen.height())
    covered = {
        seen[y, x] for y, x in np.ndindex(8, 24) if circle.contains(QPointF(x + 0.5, y + 0.5))
    }
    assert set(stack.pixels[controller.image.missing]) == covered and len(covered) == 25

    app.shell.layout.show_page("Compare")
    qtbot.wait(1)
    assert app.compare.grid.camera.geometry == viewer.camera.geometry


def test_a_long_time_course_is_named_and_keeps_its_spikes_and_gaps(user, qtbot):
    values = np.random.default_rng(0).normal(size=(2, 2, 20_000)).astype(np.float32)
    values[1, 1, 12_345], values[1, 1, 3000:4000] = 50, np.nan
    stack = Data(values, axes=("rows", "columns", "time"))
    user.controller.add_images(Image.opened("long", stack))
    user.wait_until(lambda: user.app.stacks.spectrum.chart.shown.lines)
    (line,) = user.app.stacks.spectrum.chart.shown.lines
    assert user.app.shell.layout.docks["Spectrum"].windowTitle() == "Time course"
    assert len(line.x) <= 1200 and line.x[np.nanargmax(line.y)] == 12_346
    assert np.isnan(line.y[(line.x > 3050) & (line.x < 3950)]).all() and np.isnan(line.y).any()


def test_generate_mask_obeys_this_slice_and_unfit_methods_say_why(user):
    controller, steps = user.controller, user.app.restore.steps
    controller.add_images(Image.opened("a", Data(RAS, axes=("rows", "columns", "depth"))))
    steps.damage.experiment.mask_form.set_values({"rate": 0.9})
    user.click(steps.damage.generate)

    def shares():
        user.settle()
        return controller.image.missing.mean(axis=(0, 1)).round(1).tolist()

    assert shares() == [0, 0, 0, 0, 0.9, 0, 0, 0]
    steps.damage.experiment.mask_form.set_values({"rate": 0.5})
    steps.damage.experiment.mask_form.changed.emit()
    controller.slices.step(1)
    user.click(steps.damage.experiment.generate)
    assert shares() == [0, 0, 0, 0, 0.5, 0.5, 0, 0]
    user.click(steps.damage.reach.buttons["all"])
    user.click(steps.damage.experiment.generate)
    assert min(shares()) > 0.3 and controller.image.recipe == MaskRecipe(rate=0.5)

    user.app.shell.layout.show_page("Compare")
    for model in (steps.method.algorithm.model(), user.app.compare.methods.model()):
        items = {model.item(row).data(NAME): model.item(row) for row in range(model.rowCount())}
        assert not items["tctn"].isEnabled() and "cannot take a stack" in items["tctn"].toolTip()
        assert items["als"].isEnabled()


@pytest.mark.parametrize("pattern", ["channels", "slices", "band-stripes"])
def test_each_pattern_fits_one_frame_of_a_video(pattern):
    film = Data(np.zeros((10, 10, 3, 3), np.uint8), axes=("rows", "columns", "time", "colour"))
    recipe = MaskRecipe(pattern=pattern, rate=0.3)
    missing = generate_in_planes(Image.opened("a", film), recipe, [Plane({"time": 1})]).missing
    assert missing.mean(axis=(0, 1, 3)).tolist() == [0, 1 if pattern == "slices" else 0.3, 0]
    assert missing.shape[-1] == (3 if pattern == "channels" else 1)
