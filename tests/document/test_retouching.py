"""Clone, heal, the original, crop, levels, and what a project makes of them."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.adjust.tones import Tones
from ctn_gui.core.data.data import Data
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.task import Task
from ctn_gui.document.edits import retouching
from ctn_gui.document.edits.geometry import crop
from ctn_gui.document.edits.levels import set_levels
from ctn_gui.document.edits.masks import set_mask
from ctn_gui.document.edits.strokes import SoftStroke
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import write_image

Y, X = np.mgrid[:120, :160]
GRAIN = np.random.default_rng(0).normal(0, 4, (120, 160, 3))


def opened(pixels, **details):
    return Image.opened("a", Data(pixels, **details))


def dab(size=40, softness=0.0, pressure=1.0):
    stroke = SoftStroke((120, 160))
    stroke.softness, stroke.pressure = softness, pressure
    stroke.line((110, 60), (110, 60), size)
    return stroke


def test_healing_takes_the_sources_grain_and_the_tone_of_its_place():
    clean = 40 + X[..., None] + GRAIN
    image = opened(np.where((np.hypot(X - 110, Y - 60) < 12)[..., None], 0, clean).astype("u1"))
    inside, stroke = np.s_[50:70, 100:120], dab()
    cloned, healed = (retouching.clone(image, stroke, (0, -60), heal).input for heal in (0, 1))
    assert np.array_equal(cloned[inside], image.input[50:70, 40:60])
    error = healed[inside] - (40.0 + X[inside][..., None])
    assert abs(error.mean()) < 1.5 and error.std() == pytest.approx(4, abs=0.5)
    assert ((healed == image.input) | stroke.cover).all()


def test_a_long_diagonal_heals_without_seams_and_reads_little_of_its_box(monkeypatch):
    y, x = np.mgrid[:900, :900]
    clean = ((x / 900) ** 2 * 30_000 + 20 * y).astype(np.uint16)[..., None]
    stroke, sizes = SoftStroke(clean.shape), []
    stroke.line((20, 20), (800, 880), 16)

    def correction(difference, *rest, solve=retouching.correction):
        sizes.append(len(difference))
        return solve(difference, *rest)

    monkeypatch.setattr(retouching, "correction", correction)
    image = opened(np.where(stroke.opacity == 255, 0, clean))
    healed = retouching.clone(image, stroke, (0, 60), heal=True).input
    assert np.abs(healed.astype(int) - clean).max() < 20 and sizes[0] < clean.size / 4


def test_a_soft_or_light_stroke_brings_back_a_share():
    image = opened(np.full((120, 160, 1), 60000, np.uint16))
    image = image.edited(picture=Data(0 * image.input))
    soft = retouching.paint_original(image, dab(softness=0.5)).input[60, 110:131, 0].astype(int)
    assert soft[0] == soft[8] == 60000 > soft[15] > soft[20] == 0 and (np.diff(soft) <= 0).all()
    assert retouching.paint_original(image, dab(pressure=0.2)).input.max() == 12000


def test_nothing_is_cloned_from_outside_or_from_a_void_and_nan_is_repaired():
    pixels = (X[..., None] + 1).astype(np.float32)
    pixels[60, 5], pixels[61, 112] = -9, np.nan
    image = opened(pixels, no_data=-9)
    after = retouching.clone(image, dab(), (0, -110))
    assert after.input[60, [105, 112, 115], 0].tolist() == [106, 3, 116]
    assert after.input[61, 112] == 3 and after.missing is None


@pytest.mark.parametrize("angle", [0, 7.5])
def test_a_cropped_map_stays_in_its_place(tmp_path, angle):
    east, north = 500 + 2 * (X + 0.5), 900 - 2 * (Y + 0.5)
    geo = [(33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0, 0, 0, 500, 900, 0))]
    values = np.dstack([east, north, X]).astype(np.float32)
    tifffile.imwrite(
        tmp_path / "a.tif", values, photometric="rgb", extratags=geo, resolution=(9, 9)
    )
    image = crop(Image.opened("a", read_image(tmp_path / "a.tif")), CropFrame(85, 60, 130, 100))
    image = crop(image, CropFrame(60, 50, 70, 40, angle))
    write_image(tmp_path / "b.tif", image.picture)
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        page, tags = file.pages[0], {tag.code: tag.value for tag in file.pages[0].tags}
        if angle:
            place = np.reshape(tags[34264], (4, 4)) @ (30.5, 10.5, 0, 1)
        else:
            place = np.add(tags[33922][3:], np.multiply(tags[33550], (30.5, -10.5, 0)))
        assert page.asarray()[10, 30, :2] == pytest.approx(place[:2], abs=0.25)
        assert page.shape[:2] == (40, 70) and page.resolution == pytest.approx((9, 9))


def test_straightening_leaves_no_blank_corner_and_keeps_the_damage_marked():
    pixels = np.full((120, 160, 3), 200, np.uint8)
    pixels[60, 40:100] = 0
    image = set_mask(opened(pixels), pixels[..., :1] == 0)
    after = crop(image, CropFrame(80, 60, 160, 120, -12))
    assert after.retouched and after.shape[1] / after.shape[0] == pytest.approx(4 / 3, abs=0.02)
    assert ((after.input == 200) | after.missing).all() and after.missing_share < 0.05


def test_levels_spare_voids_and_drop_a_scale_that_no_longer_holds():
    origin = {"calibration": {"imagej": "ImageJ=1\nunit=um\ncf=0\nc0=5\nc1=2\nvunit=HU\n"}}
    image = opened(np.array([[[0], [51], [102], [250]]], np.uint8), no_data=0, origin=origin)
    after = set_levels(image, [Tones(0.2, 0.6, 2)], (0, 255)).picture
    assert after.pixels.ravel().tolist() == [0, 1, 180, 255]
    assert after.origin["calibration"]["imagej"] == "ImageJ=1\nunit=um\n"


def test_colour_noise_can_go_while_the_grain_stays():
    noisy, flat = (0.5 + GRAIN / 255).astype(np.float32), np.full(GRAIN.shape, 0.5, np.float32)
    task, luma = Task("a", Data(noisy), sigma=4), np.array([0.299, 0.587, 0.114])
    grain = blend(task, flat, 0, 1)
    assert np.ptp(grain, axis=2).max() < 1e-6 and np.allclose(grain @ luma, noisy @ luma)
    assert np.allclose(blend(task, flat, 1, 0) @ luma, 0.5)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_project_stores_a_repair_as_its_difference(tmp_path, dtype):
    pixels = (128 + 8 * GRAIN).astype(dtype)
    image = opened(pixels)
    save_project(tmp_path / "a.ctnproj", Document(images=(image,)))
    repaired = retouching.clone(image, dab(10), (5, 5))
    twin = replace(repaired, id="twin", picture=image.picture, original=repaired.input.copy())
    save_project(tmp_path / "b.ctnproj", Document(images=(repaired, twin)))
    sizes = [(tmp_path / f"{name}.ctnproj").stat().st_size for name in "ab"]
    first, second = load_project(tmp_path / "b.ctnproj").images
    assert sizes[1] < 1.1 * sizes[0]
    assert np.array_equal(first.input, repaired.input) and np.array_equal(first.original, pixels)
    assert np.array_equal(second.original, repaired.input) and np.array_equal(second.input, pixels)


def test_a_project_of_hundreds_of_applied_runs_opens(tmp_path, random_document):
    model = random_document(0).runs[0]
    image, runs = opened(np.zeros((1, 600, 1), np.uint8)), []
    for number in range(600):
        pixels = image.input.copy()
        pixels[0, number] = 1
        result = replace(model.result, pixels=pixels, internals=None)
        runs.append(replace(model, image=image, result=result, id=str(number)))
        image = image.edited(picture=Data(pixels))
    save_project(tmp_path / "a.ctnproj", Document(images=(image,), runs=tuple(runs)))
    assert load_project(tmp_path / "a.ctnproj").images[0].input.all()


def test_a_quarter_turn_swaps_the_resolutions_and_turns_the_transparency():
    alpha = X.astype(np.uint8)
    image = opened(GRAIN, dpi=(300, 600), alpha=alpha / 255)
    turned = crop(image, CropFrame.quarter_turn(image.shape, clockwise=False)).picture
    assert turned.dpi == (600, 300) and np.array_equal(turned.pixels, np.rot90(GRAIN))
    assert np.array_equal(turned.alpha, np.rot90(alpha) / 255)
