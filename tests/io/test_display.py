import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import from_unit, to_unit
from ctn_gui.io import colour
from ctn_gui.io.display import DisplayTransform, automatic_levels, to_display

RGB = np.random.default_rng(0).integers(64, 192, size=(9, 7, 3), dtype=np.uint8)
WIDE = imagecodecs.cms_profile("adobergb")


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_profile_shows_as_pillow_converts_it(dtype):
    expected = ImageCms.profileToProfile(
        Image.fromarray(RGB), io.BytesIO(WIDE), ImageCms.createProfile("sRGB")
    )
    error = to_display(from_unit(to_unit(RGB), dtype), WIDE).astype(int) - np.asarray(expected)
    assert np.abs(error).max() <= 2
    assert np.abs(np.asarray(expected, int) - RGB).max() > 20


@pytest.mark.parametrize("icc", [None, imagecodecs.cms_profile("srgb"), b"junk", WIDE[:200]])
def test_srgb_and_broken_profiles_change_nothing(icc):
    assert np.array_equal(to_display(RGB * np.uint16(257), icc), RGB)


def test_floats_are_clipped_and_grey_is_spread():
    shown = to_display(np.array([[[-1], [np.nan], [0.2], [7], [np.inf]]], np.float32), None)
    assert shown.flags.c_contiguous
    assert shown[0].tolist() == [[level] * 3 for level in (0, 0, 51, 255, 255)]


@pytest.mark.parametrize("shape", [(0, 5, 3), (1, 1, 1), (3, 1, 3), (3, 4, 1), (1, 3, 1)])
@pytest.mark.parametrize("grey", [False, True])
def test_any_crop_of_a_linear_picture(shape, grey):
    linear = colour.profile_for_codes(1, 8, grey=grey and shape[2] == 1)
    shown = to_display(np.full(shape, 0.5, np.float32), linear)
    assert shown.shape == (*shape[:2], 3) and (np.abs(shown.astype(int) - 188) <= 1).all()


@pytest.mark.parametrize(("transfer", "paper_white"), [(16, 0.58), (18, 0.75)])
def test_hdr_paper_white_is_light_but_leaves_room(transfer, paper_white):
    profile = colour.profile_for_codes(9, transfer, grey=False)
    assert 215 < to_display(np.full((1, 1, 3), paper_white, np.float32), profile)[0, 0, 1] < 235


RAMP = np.linspace(0, 1, 400 * 400).reshape(400, 400, 1)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("u2", 100, 4095),
        ("u2", 0, 1023),
        ("u2", 300, 16_000),
        ("u2", 32_000, 33_500),
        ("f4", 0, 255),
        ("f4", 0, 4095),
        ("f4", 0, 3),
        ("f4", -50, 50),
        ("f4", 271, 305),
        ("f4", 0, 1e-6),
        ("f4", -1e20, -1e19),
    ],
)
def test_data_on_any_scale_is_visible_despite_a_hot_pixel(dtype, low, high):
    pixels = (low + (high - low) * RAMP).astype(dtype)
    pixels[5, 5] = 65_535
    shown = DisplayTransform.of(Data(pixels)).colours(pixels)
    assert np.percentile(shown, 90) - np.percentile(shown, 10) > 180


@pytest.mark.parametrize(
    "picture",
    [
        Data(RGB // 8),
        Data(RGB * np.uint16(250)),
        Data(RGB // 8 * np.uint16(257)),
        Data(RGB * np.uint16(20), icc=WIDE),
        Data(to_unit(RGB)),
        Data(np.full((3, 3, 1), 30_000, np.uint16)),
        Data(np.full((3, 3, 1), np.nan, np.float32)),
    ],
)
def test_photographs_keep_their_brightness(picture):
    expected = to_display(picture.pixels, picture.icc)
    assert np.array_equal(DisplayTransform.of(picture).colours(picture.pixels), expected)


def test_what_is_not_part_of_the_picture_has_no_say_in_its_levels():
    pixels = (500 + 100 * RAMP).astype(np.float32)
    alpha, missing = np.ones((400, 400), np.float32), np.zeros((400, 400, 1), bool)
    pixels[::2], missing[::2] = 1e6, True
    pixels[:, :50], pixels[:, 50:99], pixels[:, 99:150], alpha[:, 99:150] = -9999, np.nan, 3e4, 0
    levels = automatic_levels(Data(pixels, alpha, no_data=-9999), missing)
    assert levels == pytest.approx((500, 600), abs=2)
