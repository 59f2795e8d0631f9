from dataclasses import replace

import numpy as np
import pytest
import scipy.io

from ctn_gui import cli
from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.task import Method
from ctn_gui.document.current import ImageState
from ctn_gui.document.edits.damage import set_experiment, set_noise
from ctn_gui.document.edits.geometry import crop, resize_to_paper, set_axes
from ctn_gui.document.edits.masks import (
    generate_mask,
    grow_mask,
    invert_mask,
    mark_plane,
    paint_mask,
    spread_marks,
)
from ctn_gui.document.edits.repairs import apply_run
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.history import History
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.engine.run.driver import run
from ctn_gui.io.reading import read_stack
from ctn_gui.report.command import RunCommand

CUBE = np.einsum("i,j,k->ijk", *(np.linspace(1, 2, side) for side in (5, 20, 30)))


@pytest.fixture
def image(tmp_path):
    scipy.io.savemat(path := tmp_path / "cube.mat", {"X": CUBE, "note": "kept"})
    return Image.opened(path.name, read_stack(path, axes="time,rows,columns"), str(path))


def box(image, plane, corner=(2, 1), through=False, erase=False):
    stroke = Stroke(plane.size(image.picture), erase)
    stroke.planes, stroke.through = [plane], through
    stroke.rectangle(corner, (corner[0] + 3, corner[1] + 2))
    return paint_mask(image, stroke), stroke.box


def whole(image):
    return np.broadcast_to(False if image.missing is None else image.missing, image.shape)


def test_marks_go_on_one_plane_or_through_all_and_undo_takes_each_back(image):
    history, expected, states = History(Document(images=(image,))), whole(image).copy(), []
    side = Plane({"rows": 9}, ("time", "columns"))
    for plane, options, place, value in (
        (Plane(), {"through": True}, np.s_[1:4, 2:6], True),
        (Plane({"time": 3}), {"corner": (10, 10)}, np.s_[10:13, 10:14, 3], True),
        (side, {"corner": (20, 1)}, np.s_[9, 20:24, 1:4], True),
        (Plane({"time": 2}), {"erase": True}, np.s_[1:4, 2:6, 2], False),
    ):
        states.append(expected.copy())
        image, touched = box(image, plane, **options)
        history.commit_image("Paint", image, touched)
        expected[place] = value
        assert np.array_equal(whole(image), expected)
    assert box(image, Plane({"time": 2}), erase=True)[0] is image
    for earlier in reversed(states):
        history.undo(image.id)
        assert np.array_equal(whole(history.document.images[0]), earlier)
    for _ in states:
        history.redo(image.id)
    assert np.array_equal(whole(history.document.images[0]), expected)


def test_a_whole_slice_is_marked_and_one_slices_marks_are_spread(image):
    lost = mark_plane(image, Plane({"time": 1}))
    assert lost.missing_share == 0.2 and whole(lost)[..., 1].all()
    assert ImageState(lost).unfinished_warnings() == [
        "Marked damage is left unrepaired in 1 of the 5 slices."
    ]
    assert mark_plane(lost, Plane({"time": 1}), erase=True).missing is None
    spread = spread_marks(box(image, Plane({"time": 4}))[0], Plane({"time": 4}))
    assert np.array_equal(whole(spread), whole(box(image, Plane(), through=True)[0]))
    assert whole(grow_mask(spread)).sum() == 5 * 6 * 5
    assert whole(invert_mask(image)).all()


def test_other_axes_keep_the_marks_on_their_values(image):
    marked = box(image, Plane({"time": 4}))[0]
    turned = set_axes(marked, ("rows", "columns", "bands"))
    assert np.array_equal(turned.picture.pixels, CUBE) and turned.id != image.id
    assert np.array_equal(turned.missing, np.moveaxis(marked.missing, 2, 0))


def test_the_edits_of_pictures_refuse_a_stack(image):
    for edit in (resize_to_paper, lambda each: crop(each, CropFrame(5, 5, 4, 4))):
        with pytest.raises(InputError, match="is a stack"):
            edit(image)


def test_a_project_holds_a_stack_with_its_runs_and_exports_it(image, tmp_path):
    image = set_noise(set_experiment(image, True), NoiseRecipe(level=2))
    image = generate_mask(image, MaskRecipe(pattern="band-stripes", rate=0.2))
    (result,) = run([image.task()], Method("als", {"rank": 1}))
    made = Run(image=image, result=result, number=1, strength=0.5)
    slice_settings = {
        image.id: SliceSettings(Plane({"time": 3}, ("columns", "rows")), "time", "viridis")
    }
    document = Document(
        images=(image,), runs=(made,), slice_settings=slice_settings, stack_method=result.method
    )
    save_project(path := tmp_path / "a.ctnproj", document)
    opened = load_project(path)
    assert (opened.slice_settings, opened.method_for(opened.images[0])) == (
        slice_settings,
        result.method,
    )
    assert opened.runs[0].result.scores.slice_psnr == result.scores.slice_psnr
    assert cli.main(["export", str(path), "-o", str(tmp_path / "out"), "--runs"]) == 0
    saved = scipy.io.loadmat(tmp_path / "out" / "cube-run1.mat")
    assert saved["note"] == "kept" and np.array_equal(saved["X"], np.moveaxis(made.pixels(), 2, 0))
    wrong = replace(image, missing=np.ones((20, 30, 4), bool))
    save_project(path, Document(images=(wrong,)), overwrite=True)
    with pytest.raises(InputError, match="damaged"):
        load_project(path)


@pytest.mark.parametrize("from_file", [True, False])
def test_the_command_repeats_a_repair_of_a_stack(image, tmp_path, from_file):
    image = replace(box(image, Plane({"time": 4}))[0], source=image.source if from_file else None)
    (result,) = run([image.task()], Method("als", {"rank": 1}))
    made = Run(image=image, result=result, number=1)
    repetition = RunCommand(made, Document(images=(image,), runs=(made,)))
    folder = repetition.save(tmp_path)
    assert cli.main(repetition.words()[1:]) == 0
    saved = scipy.io.loadmat(folder / "cube-run-1-restored.mat")["X"]
    assert np.allclose(saved, np.moveaxis(result.pixels, 2, 0))
    assert apply_run(image, made).missing is None
