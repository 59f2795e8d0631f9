"""Files of format 2 hold signed and wide TIFFs as uint16. They open with the TIFF's own values."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import ctn_gui
from ctn_gui.cli import main
from ctn_gui.document import export
from ctn_gui.document.project_file.archive import load_project, save_project

NO_DATA = 42113


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("shifted-integers.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_same_tiff(path, expected):
    with tifffile.TiffFile(path) as ours, tifffile.TiffFile(expected) as theirs:
        assert ours.pages[0].dtype == theirs.pages[0].dtype
        assert np.array_equal(ours.asarray(), theirs.asarray())
        assert ours.pages[0].tags.valueof(NO_DATA) == theirs.pages[0].tags.valueof(NO_DATA)


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_project_has_its_files_own_values_and_saves_the_same_results(saved_again):
    document = load_project(Path("work.ctnproj"))
    if saved_again:
        save_project(Path("again.ctnproj"), document)
        document = load_project(Path("again.ctnproj"))
    outputs = export.plan(document, Path("new"))
    for image, run, output in zip(document.images[:3], document.runs, outputs, strict=False):
        fresh = ctn_gui.read_image(f"in/{image.name}")
        for values in (image.picture.pixels, image.original):
            assert values.dtype == fresh.pixels.dtype and np.array_equal(values, fresh.pixels)
        assert image.picture.no_data == fresh.no_data
        assert run.is_up_to_date(image) and run.image.picture.pixels is image.picture.pixels
        output.write()
        assert_same_tiff(output.path, f"out/{image.name}")


def test_an_experiment_keeps_its_noise_and_its_score():
    run = load_project(Path("work.ctnproj")).runs[1]
    assert run.image.noisy.dtype == np.uint32
    score = ctn_gui.score(run.picture(), run.image.picture)
    assert score.psnr == pytest.approx(run.result.scores.psnr)


def test_a_folder_of_frames_saves_their_own_values():
    ctn_gui.write_stack("new", load_project(Path("work.ctnproj")).images[3].picture)
    for name in ("0.tif", "1.tif"):
        assert_same_tiff(f"new/{name}", f"in/frames/{name}")


def test_a_compressed_file_expands_to_the_same_tiff():
    assert main(["expand", "voids.npz", "-o", "new.tif"]) == 0
    assert_same_tiff("new.tif", "out/expanded.tif")
