import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

import ctn_gui
from ctn_gui.cli import main
from ctn_gui.core.damage.selection import DustMap, DustSearch
from ctn_gui.detectors import dust_marks
from ctn_gui.io.weights import read_weights

PHOTO = data.astronaut()[:256, 128:384]
SPECKS = ctn_gui.make_mask(PHOTO.shape, 0.01, "dust", size=5)
MARKS = SPECKS | ctn_gui.make_mask(PHOTO.shape, 0.004, "scratches", size=2)


def dusty(level, marks=MARKS, photo=PHOTO):
    return np.where(marks[..., None], 0.2 * photo + 0.8 * level, photo).astype(np.uint8)


@pytest.mark.parametrize("level", [0, 255])
def test_dust_is_found_and_repaired(level):
    before, after = (
        ctn_gui.score(each, PHOTO).psnr
        for each in (dusty(level), ctn_gui.restore(dusty(level), "auto"))
    )
    assert after > before + 8


@pytest.mark.parametrize("name", ["astronaut", "gravel"])
def test_a_clean_photograph_is_spared(name):
    assert ctn_gui.find_dust(getattr(data, name)()[:320, :320]).mean() < 0.0005


def test_hot_pixels_are_found_in_any_channel():
    night = np.full((64, 80, 3), 30, np.uint8)
    places = (0, 20, 20, 63), (5, 30, 31, 79)
    night[*places, (0, 1, 2, 0)] = 255
    assert ctn_gui.find_dust(night)[places].all()
    assert np.abs(ctn_gui.restore(night, "auto").astype(int) - 30).max() <= 3


def test_a_doubtful_mark_counts_among_sure_ones_but_not_alone():
    alone = np.full((200, 200), -100, np.int8)
    alone[20:23, 20:23] = 3 * DustMap.STEPS
    among = alone.copy()
    among[100:120, 100:120] = 8 * DustMap.STEPS
    flat = np.zeros(alone.shape, np.uint8)
    maps = (DustMap(dust_marks.score_marks(np.stack([each] * 2), flat)) for each in (alone, among))
    assert [bool(each.marks(DustSearch())[21, 21, 0]) for each in maps] == [False, True]


@pytest.mark.parametrize(("shade", "level"), [(0, 230), (1, 10)])
def test_a_mark_takes_in_its_halo_only_in_calm_surroundings(shade, level):
    grey = np.full((40, 80), 120, np.uint8)
    grey[:, 40:] = np.random.default_rng(0).integers(60, 180, (40, 40))
    logits = np.full((2, 40, 80), -100, np.int8)
    for column in (20, 60):
        grey[:, column], logits[shade, :, column] = level, 8 * DustMap.STEPS
    marks = DustMap(dust_marks.score_marks(logits, grey)).marks(DustSearch())
    assert np.flatnonzero(marks[20]).tolist() == [*range(17, 24), 60]


def test_a_field_of_stars_is_spared():
    assert ctn_gui.find_dust(data.hubble_deep_field()[:320, :320]).mean() < 0.0005


def test_dust_is_found_in_a_soft_scan():
    soft, clean = (cv2.GaussianBlur(each, (0, 0), 1) for each in (dusty(255), PHOTO))
    repaired = ctn_gui.restore(soft, "auto", texture=0)
    assert ctn_gui.score(repaired, clean).psnr > ctn_gui.score(soft, clean).psnr + 5


def test_sensitivity_and_shade_narrow_the_proposal():
    few, usual, many = (ctn_gui.find_dust(dusty(255), sensitivity=each) for each in (0, 0.5, 1))
    assert (few <= usual).all() and (usual <= many).all() and few.sum() < many.sum()
    assert ctn_gui.find_dust(dusty(255), shade="dark").sum() < 0.1 * usual.sum()


def test_twelve_bits_and_large_scans_give_the_same_marks():
    usual = ctn_gui.find_dust(dusty(255))
    counts = ctn_gui.find_dust(dusty(255).astype(np.uint16) * 16)
    large = ctn_gui.find_dust(dusty(255).repeat(3, 0).repeat(3, 1), width=48)
    assert (counts != usual).sum() < 0.15 * usual.sum()
    assert np.array_equal(large[::3, ::3], usual)


def test_a_batch_finds_each_pictures_own_dust(tmp_path, capsys):
    (tmp_path / "in").mkdir()
    flat = np.full((40, 50, 3), 90, np.uint8)
    for name, pixels in {"dusty": dusty(255), "clean": flat}.items():
        Image.fromarray(pixels).save(tmp_path / f"in/{name}.png")
    assert (
        main(["restore", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--mask", "auto"]) == 0
    )
    assert "No dust was found" in capsys.readouterr().err
    clean, dusted = (np.asarray(Image.open(tmp_path / f"out/{n}.png")) for n in ("clean", "dusty"))
    assert np.array_equal(clean, flat)
    assert np.array_equal(dusted, ctn_gui.restore(dusty(255), "auto"))


@pytest.mark.parametrize("detector", ["dust", "noise"])
def test_the_documented_command_trains_each_detector(tmp_path, detector):
    for folder, pixels in {"photos": PHOTO, "outlines": np.uint8(255) * MARKS}.items():
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels).save(tmp_path / folder / "a.png")
    output, outlines = tmp_path / "mine.safetensors", str(tmp_path / "outlines")
    flags = ["--algorithm", detector, "--steps", "2", "--from", "shipped", "--outlines", outlines]
    assert main(["pretrain", str(tmp_path / "photos"), "-o", str(output), *flags]) == 0
    assert read_weights(output, detector).details["steps"] > 2
