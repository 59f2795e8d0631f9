from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import UNFINISHED
from ctn_gui.document.edits.damage import copy_damage, set_experiment, set_noise
from ctn_gui.document.edits.geometry import resize_to_paper
from ctn_gui.document.edits.masks import generate_mask, grow_mask, invert_mask, paint_mask
from ctn_gui.document.edits.repairs import apply_run, repair_stroke
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.samples.catalogue import SAMPLES, sample
from ctn_gui.document.session import Session


def noise_picture(height=30, width=40):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    return Image.opened("noise", Data(pixels))


def boxed(image, corner, opposite):
    stroke = Stroke(image.shape)
    stroke.rectangle(corner, opposite)
    return stroke


def test_an_experiment_is_damaged_as_on_the_command_line(assert_same):
    recipe, noise = MaskRecipe(pattern="channels", seed=5), NoiseRecipe(unit="snr", level=20)
    clean = set_experiment(noise_picture(), True)
    image = set_noise(generate_mask(clean, recipe), noise)
    assert_same(
        Damage(recipe, noise).apply("noise", clean.picture),
        image.task(),
    )
    repair = set_experiment(image, False).task()
    assert repair.truth is None and repair.sigma == 0 and (repair.pixels == clean.input).all()


def test_grow_is_a_dilation():
    image = generate_mask(noise_picture(), MaskRecipe(rate=0.03))
    grown = grow_mask(image)
    assert (grown.missing == ndimage.binary_dilation(image.missing, np.ones((3, 3, 1)))).all()
    assert grown.recipe is None


def test_a_repaired_stroke_changes_nothing_else_and_hides_nearby_marks():
    image = noise_picture()
    image = paint_mask(image, boxed(image, (0, 0), (10, 10)))
    stroke, given = boxed(image, (8, 8), (15, 12)), []
    repaired = repair_stroke(image, stroke, lambda task: given.append(task) or ~task.pixels)
    assert ((repaired.input != image.input) == stroke.cover).all()
    assert (given[0].missing == image.missing | stroke.cover).all()
    assert (repaired.missing == image.missing & ~stroke.cover).all()


def test_apply_keeps_marks_painted_since_the_run(random_document):
    image = noise_picture()
    first, later = boxed(image, (0, 0), (3, 3)), boxed(image, (20, 20), (22, 22))
    image = paint_mask(image, first)
    run = random_document(0).runs[0]
    run = replace(run, image=image, result=replace(run.result, pixels=~image.input), strength=1)
    applied = apply_run(paint_mask(image, later), run)
    assert (applied.missing == later.cover).all()
    assert applied.input is run.result.pixels and applied.original is image.original
    unfinished = replace(run, result=replace(run.result, notices=(UNFINISHED,)))
    applied = apply_run(paint_mask(image, later), unfinished)
    assert (applied.missing == first.cover | later.cover).all()
    assert apply_run(image, replace(unfinished, image=image.edited(sigma=9.0))).sigma == 9


def test_a_painted_mask_is_not_stretched_to_another_size():
    model = invert_mask(noise_picture())
    with pytest.raises(InputError, match="not the same size"):
        copy_damage(noise_picture(9, 9), model)


def test_resizing_replaces_a_picture_unless_work_would_go_with_it():
    plain = noise_picture()
    painted = paint_mask(noise_picture(), boxed(plain, (0, 0), (19, 29)))
    session = Session(Document(images=(plain, painted)))
    session.commit_edits("Resize", [(i, resize_to_paper(i)) for i in (plain, painted)], None)
    first, kept, second = session.history.document.images
    assert kept is painted and first.shape == second.shape == (256, 256, 3)
    assert second.missing_share == 0.5 and session.selected == (first.id,)


def test_only_edits_and_runs_count_as_unsaved_until_there_is_a_file(tmp_path):
    image = noise_picture()
    session = Session(Document())
    session.history.commit("Open", Document(images=(image,)))
    assert not session.unsaved
    session.history.commit_image("Invert", invert_mask(image))
    assert session.unsaved
    session.path = tmp_path
    session.mark_saved(session.history.document)
    session.history.undo(image.id)
    assert session.unsaved
    session.history.redo(image.id)
    assert not session.unsaved


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_come_damaged_without_a_download(name):
    image = sample(name)
    assert image.shape[:2] == (256, 256) and image.experiment and not image.retouched
    assert image.missing_share == pytest.approx(0.8, abs=1e-4)


def test_nan_is_damage_unless_it_is_the_files_no_data_value():
    pixels = np.array([[[1], [np.nan], [np.inf]]], np.float32)
    assert Image.opened("a", Data(pixels)).missing.ravel().tolist() == [False, True, True]
    voids = Data(pixels, no_data=np.nan)
    assert Image.opened("a", voids).missing.ravel().tolist() == [False, False, True]
    assert Image.opened("a", voids.with_pixels(pixels[:, :2])).missing is None
