"""Values far from zero are restored as well as values around it, and huge ones are voids."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

import ctn_gui
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.geometry.resize import to_paper_size
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.display import DisplayTransform

ROWS, COLUMNS, SLICES = np.ogrid[:40, :48, :4]
CUBE = 2.5 * np.sin(ROWS / 5) * np.cos(COLUMNS / 6 + SLICES / 7)
WAVES = CUBE[..., 0]
HOLE = np.zeros(WAVES.shape, bool)
HOLE[20:26, 20:26] = True
SMOOTH = {"algorithm": "biharmonic"}


def rms(difference):
    return float(np.sqrt(np.mean(np.square(difference, dtype=np.float64))))


@pytest.mark.parametrize(
    "options", [SMOOTH, {"effort": "fast"}, {"algorithm": "gd", "iterations": 10}], ids=str
)
def test_a_picture_of_doubles_is_filled_as_well_far_from_zero(options):
    near, far = (ctn_gui.restore(WAVES + each, HOLE, **options) - each for each in (0, 1e7))
    assert rms(far - WAVES) < 1.05 * rms(near - WAVES)


@pytest.mark.parametrize("options", [{"algorithm": "smoothing"}, {"algorithm": "als", "rank": 2}])
@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("f8", 1, 1e7), ("f8", 1, -3e11), ("i4", 200, 2 * 10**9), ("i8", 200, 10**15)],
)
def test_a_tensor_is_filled_as_well_far_from_zero(dtype, gain, offset, options):
    missing = np.random.default_rng(0).random(CUBE.shape) < 0.3
    near = (gain * CUBE).astype(dtype)
    far = near + offset
    errors = [
        rms(ctn_gui.complete(each * ~missing, missing, **options) - each) for each in (near, far)
    ]
    assert errors[1] < 1.05 * errors[0] + 1e-3 * gain


def test_doubles_are_denoised_and_scored_alike_at_any_offset():
    near, far = (ctn_gui.experiment(WAVES + each, noise=15, effort="fast") for each in (0, 1e7))
    assert far.scores.psnr == pytest.approx(near.scores.psnr, abs=0.1)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"), [("f8", 1, 1e7), ("i4", 200, -(2 * 10**9)), ("u8", 200, 10**15)]
)
def test_a_tiff_keeps_every_digit_through_a_project_and_a_repair(dtype, gain, offset, tmp_path):
    truth = (gain * WAVES + offset).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", truth * ~HOLE)
    image = Image.opened("in", ctn_gui.read_image(tmp_path / "in.tif"))
    save_project(tmp_path / "work.ctnproj", Document(images=(image,)))
    picture = load_project(tmp_path / "work.ctnproj").images[0].picture
    ctn_gui.write_image(tmp_path / "out.tif", ctn_gui.restore(picture, HOLE, **SMOOTH))
    saved = tifffile.imread(tmp_path / "out.tif")
    assert saved.dtype == dtype
    assert np.array_equal(saved[~HOLE], truth[~HOLE])
    assert rms((saved.astype(float) - truth)[HOLE]) < 0.05 * gain


def test_doubles_in_colour_that_were_stored_as_a_stack_keep_their_dead_column(tmp_path):
    column = np.arange(48)[None, :, None] == 3
    image = replace(Image.opened("in", Data(CUBE[..., :3])), missing=column)
    save_project(tmp_path / "old.ctnproj", Document(images=(image,)))
    missing = load_project(tmp_path / "old.ctnproj").images[0].missing
    assert np.array_equal(missing, np.broadcast_to(column, (40, 48, 1)))


def test_a_slice_of_doubles_is_shown_resized_and_straightened_with_its_detail():
    near, far = (Plane().picture(Data.of_tensor(CUBE + each)) for each in (0, 1e7))
    shown = [DisplayTransform.of(each).colours(each.pixels).astype(int) for each in (near, far)]
    assert np.abs(shown[1] - shown[0]).max() <= 1
    for change in (
        lambda picture: to_paper_size(picture)[0].pixels,
        lambda picture: CropFrame(24, 20, 20, 20, 10).cut(picture.pixels, HOLE[..., None]),
    ):
        assert np.abs(change(far) - 1e7 - change(near)).max() < 1e-4


@pytest.mark.parametrize(
    ("dtype", "void"),
    [("f4", 3.4028235e38), ("f4", -3.4e38), ("f8", -3.40282e38), ("f8", 1.7976931348623157e308)],
)
@pytest.mark.parametrize("shape", [(40, 48), (40, 48, 4)], ids=["picture", "stack"])
def test_an_untagged_huge_value_is_a_void(dtype, void, shape, tmp_path):
    ground = (500 + (CUBE if len(shape) == 3 else WAVES)).astype(dtype)
    ground[:, :20], ground[0, -1] = void, -void
    tifffile.imwrite(tmp_path / "in.tif", ground, photometric="minisblack", planarconfig="contig")
    data = ctn_gui.read_stack(tmp_path / "in.tif")
    restored = ctn_gui.restore(data, HOLE, **SMOOTH).pixels.reshape(shape)
    assert np.array_equal(restored[~HOLE], ground[~HOLE])
    assert np.abs(restored[HOLE] - ground[HOLE]).max() < 1
    assert data.black_and_white == replace(data, pixels=data.pixels[1:, 20:]).black_and_white
