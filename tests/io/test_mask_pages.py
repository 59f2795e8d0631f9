"""A GeoTIFF's mask page marks voids, and is saved with the file."""

import numpy as np
import pytest
import tifffile

import ctn_gui
from ctn_gui import read_stack, write_stack
from ctn_gui.cli import main
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.geometry.resize import to_paper_size
from ctn_gui.document.edits.geometry import crop
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.formats.stack_layout import file_axes, rename_axes

VALID = np.ones((24, 28), bool)
VALID[:, :10] = VALID[20:22, 20:22] = False
HOLE = np.zeros(VALID.shape, bool)
HOLE[4:10, 8:14] = True  # strays into the large void
HOLE[19:23, 19:23] = True  # holds the whole small one
# The samples of a page, and how to write them.
KINDS = {
    "grey": (1, {}),
    "colour": (3, {"photometric": "rgb"}),
    "bands": (5, {"photometric": "minisblack", "planarconfig": "contig"}),
    "planes": (5, {"photometric": "minisblack", "planarconfig": "separate", "tile": (16, 16)}),
}


def write_scene(path, kind, masks=(VALID,)):
    """Write even ground at 200, with junk under the mask that includes that value."""
    samples, options = KINDS[kind]
    junk = np.random.default_rng(0).choice([0, 0, 200], (*VALID.shape, samples))
    with tifffile.TiffWriter(path) as tiff:
        for valid in masks:
            values = np.where(valid[..., None], 200, junk * (np.arange(28) < 15)[:, None])
            values = np.moveaxis(values, 2, 0) if kind == "planes" else values.squeeze()
            tiff.write(values.astype(np.uint8), metadata=None, **options)
            tiff.write(valid, photometric="mask", subfiletype=4, metadata=None)
    return path


def mask_pages(path):
    with tifffile.TiffFile(path) as tiff:
        return [page.asarray() for page in tiff.pages if page.is_mask]


@pytest.mark.parametrize("kind", KINDS)
def test_voids_are_no_source_and_stay_unless_they_are_marked_whole(tmp_path, kind):
    given = read_stack(path := write_scene(tmp_path / "scene.tif", kind))
    assert not given.notices
    save_project(tmp_path / "a.ctnproj", Document(images=(Image.opened("scene", given),)))
    reopened = load_project(tmp_path / "a.ctnproj").images[0].picture
    write_stack(path, ctn_gui.restore(reopened, HOLE, algorithm="biharmonic"), overwrite=True)
    saved, valid = read_stack(path).pixels, VALID | (np.arange(28) > 15)
    assert np.array_equal(*mask_pages(path), valid)
    assert (saved[valid] == 200).all()
    assert np.array_equal(saved[~valid], given.pixels[~valid])


def test_a_void_that_is_marked_in_one_band_stays(tmp_path):
    given = read_stack(write_scene(tmp_path / "scene.tif", "bands"))
    restored = ctn_gui.restore(given, HOLE[..., None] & (np.arange(5) == 2), algorithm="smoothing")
    assert np.array_equal(restored.voids(), given.voids())
    assert np.array_equal(restored.pixels[~VALID], given.pixels[~VALID])


def test_each_page_keeps_its_own_mask(tmp_path):
    masks = [VALID, VALID[::-1]]
    stack = read_stack(write_scene(tmp_path / "pages.tif", "grey", masks))
    turned = rename_axes(stack, file_axes(stack)[::-1])
    for name, data in (("same.tif", stack), ("turned.tif", turned)):
        write_stack(tmp_path / name, data)
        assert np.array_equal(mask_pages(tmp_path / name), masks)
    (tmp_path / "frames").mkdir()
    for number, valid in enumerate(masks):
        write_scene(tmp_path / "frames" / f"{number}.tif", "grey", [valid])
    write_stack(tmp_path / "joined.tif", read_stack(tmp_path / "frames"))
    assert np.array_equal(read_stack(tmp_path / "joined.tif").voids(), stack.voids())


def test_voids_follow_a_crop_a_resize_and_compression(tmp_path):
    picture = read_stack(path := write_scene(tmp_path / "scene.tif", "colour"))
    cropped = crop(Image.opened("scene", picture), CropFrame(14, 12, 16, 10)).picture
    assert np.array_equal(cropped.voids()[..., 0], ~VALID[7:17, 6:22])
    small, _ = to_paper_size(picture)
    assert small.voids().mean() == pytest.approx(np.mean(~VALID), abs=0.01)
    assert (small.pixels[~small.voids()] == 200).all()
    assert main(["compress", str(path), "-o", str(tmp_path / "cores.npz"), "--rank", "2"]) == 0
    assert main(["expand", str(tmp_path / "cores.npz"), "-o", str(tmp_path / "out.tif")]) == 0
    assert np.array_equal(*mask_pages(tmp_path / "out.tif"), VALID)
