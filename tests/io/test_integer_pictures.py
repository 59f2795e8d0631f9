"""Signed and wide integers keep their type and values, whatever the number of pages."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image as PillowImage

import ctn_gui
from ctn_gui.cli import main
from ctn_gui.core.adjust.tones import Tones
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.document.edits.geometry import crop
from ctn_gui.document.edits.levels import set_levels
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.writing import save_losses

RAMP = np.add.outer(np.arange(40), 2 * np.arange(48))  # 0 to 133
STARTS = {"int8": -70, "int16": -5, "int32": -(10**9), "uint32": 4 * 10**9, "int64": -(10**12)}
HOLE = np.zeros(RAMP.shape, bool)
HOLE[18:22, 20:25] = True


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=STARTS)
def values(request):
    values = (RAMP + STARTS[request.param]).astype(request.param)
    tifffile.imwrite("in.tif", values)
    return values


def assert_same(ours, expected):
    assert ours.dtype == expected.dtype and np.array_equal(ours.squeeze(), expected)


def test_one_page_reads_as_a_page_of_a_stack_does(values):
    tifffile.imwrite("two.tif", np.stack([values, values]), photometric="minisblack")
    np.save("two.npy", np.dstack([values, values]))
    assert_same(ctn_gui.read_stack("two.tif").pixels[..., 1], values)
    for picture in (
        ctn_gui.read_image("in.tif"),
        ctn_gui.read_stack("in.tif"),
        ctn_gui.read_image("two.tif", 1),
        ctn_gui.read_stack("two.npy", frame=1),
    ):
        assert picture.is_picture
        assert_same(picture.pixels, values)


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
def test_the_whole_range_is_saved_back_exactly(dtype, photometric):
    limits, shape = np.iinfo(dtype), (5, 6, 3) if photometric == "rgb" else (5, 6)
    values = np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)
    tifffile.imwrite("in.tif", values, photometric=photometric, byteorder=">")
    picture = ctn_gui.read_image("in.tif")
    assert save_losses("out.tif", picture) == []
    ctn_gui.write_image("out.tif", picture)
    with tifffile.TiffFile("out.tif") as saved:
        assert_same(saved.asarray(), values)
        assert saved.pages[0].photometric.name.lower() == photometric


def test_a_repair_uses_the_picture_method_and_changes_only_the_hole(values):
    tifffile.imwrite("in.tif", np.where(HOLE, values.max(), values))
    PillowImage.fromarray(HOLE).save("mask.png")
    assert main(["restore", "in.tif", "-o", "out.tif", "--mask", "mask.png", "-q"]) == 0
    saved = tifffile.imread("out.tif")
    assert_same(saved[~HOLE], values[~HOLE])
    assert np.abs(saved.astype(float) - values).max() <= 3
    result = ctn_gui.experiment(ctn_gui.read_image("out.tif"), HOLE, noise=10, effort="fast")
    assert result.method.algorithm == "tiled" and result.pixels.dtype == values.dtype
    assert result.scores.psnr > 33


def test_the_screen_and_a_png_show_the_ramp(values):
    picture = ctn_gui.read_image("in.tif")
    ctn_gui.write_image("out.png", picture)
    assert values.dtype.name in save_losses("out.png", picture)[0]
    screen = DisplayTransform.of(picture).colours(picture.pixels)[..., 0]
    for grey in (screen, np.asarray(PillowImage.open("out.png"))):
        assert np.corrcoef(grey.ravel(), RAMP.ravel())[0, 1] > 0.999


def test_counts_that_fit_a_png_stay_those_counts():
    tifffile.imwrite("in.tif", (RAMP * 7).astype(np.int32))
    ctn_gui.write_image("out.png", ctn_gui.read_image("in.tif"))
    assert np.array_equal(ctn_gui.read_image("out.png").pixels[..., 0], RAMP * 7)


def test_a_project_keeps_the_values(values):
    image = Image.opened("in.tif", ctn_gui.read_image("in.tif"))
    save_project(Path("a.ctnproj"), Document(images=(image,)))
    assert_same(load_project(Path("a.ctnproj")).images[0].picture.pixels, values)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_a_compressed_file_keeps_the_type_and_the_sign(dtype):
    tifffile.imwrite("in.tif", values := (RAMP - 70).astype(dtype))
    assert main(["compress", "in.tif", "-o", "a.npz", "--rank", "3", "-q"]) == 0
    assert main(["expand", "a.npz", "-o", "out.tif", "-q"]) == 0
    assert_same(tifffile.imread("out.tif"), values)


def test_straightening_and_levels_keep_the_type_and_the_detail(values):
    image = Image.opened("in.tif", ctn_gui.read_image("in.tif"))
    turned = crop(image, CropFrame(24, 20, 20, 16, angle=0.01)).picture.pixels
    assert turned.dtype == values.dtype
    assert np.abs(turned[..., 0].astype(float) - values[12:28, 14:34]).max() <= 1
    span = float(values.min()), float(values.max())
    lighter = set_levels(image, [Tones(gamma=2)], span).picture.pixels[..., 0]
    assert lighter.dtype == values.dtype and (lighter >= values).all() and (lighter > values).any()


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_voids_at_the_end_of_the_type_survive_compression(dtype):
    void = np.iinfo(dtype).max
    values = RAMP.astype(dtype)
    values[HOLE] = void
    tifffile.imwrite("in.tif", values, extratags=[(42113, "s", 0, str(void))])
    assert main(["compress", "in.tif", "-o", "a.npz", "--rank", "3", "-q"]) == 0
    assert main(["expand", "a.npz", "-o", "out.tif", "-q"]) == 0
    assert np.array_equal(tifffile.imread("out.tif") == void, HOLE)
