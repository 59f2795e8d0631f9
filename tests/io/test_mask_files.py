import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from ctn_gui.core.errors import InputError
from ctn_gui.io.masks.files import read_mask, write_mask

SHAPE = (40, 56, 3)
MARKED = np.zeros(SHAPE[:2], bool)
MARKED[5:21, 9:30] = MARKED[30:33] = True
PHOTOGRAPH = np.random.default_rng(0).integers(256, size=SHAPE[:2], dtype=np.uint8)


def painted(paint, ground):
    where = MARKED[..., None] if np.ndim(paint) else MARKED
    return Image.fromarray(np.where(where, paint, ground).astype(np.uint8))


def two_colours():
    image = painted((255, 0, 0), 0)
    image.paste((255, 255, 255), (0, 30, 56, 33))
    return image


def with_clear_margin():
    image = painted((255, 255, 255, 255), (0, 0, 0, 255))
    image.paste((255, 255, 255, 0), (0, 36, 56, 40))
    return image


MASKS = {
    "0-1.png": painted(1, 0),
    "0-255.png": painted(255, 0),
    "labels.png": Image.fromarray((MARKED * (1 + PHOTOGRAPH % 4)).astype(np.uint8)),
    "1-bit.png": Image.fromarray(MARKED),
    "1-bit.tif": Image.fromarray(MARKED),
    "1-bit.bmp": Image.fromarray(MARKED),
    "16-bit 0-1.png": Image.fromarray(MARKED.astype(np.uint16)),
    "16-bit 0-255.png": Image.fromarray(MARKED * np.uint16(255)),
    "32-bit.tif": Image.fromarray(MARKED.astype(np.int32)),
    "float.tif": Image.fromarray(MARKED.astype(np.float32)),
    "lossy.jpg": painted(255, 0),
    "lossy.webp": painted(255, 0),
    "palette.gif": painted((128, 0, 0), 0),
    "rgb.png": painted((255, 255, 255), 0),
    "rgb.jpg": painted((255, 255, 255), 0),
    "opaque.png": painted((255, 255, 255, 255), (0, 0, 0, 255)),
    "red on black.png": painted((255, 0, 0), 0),
    "red and white on black.png": two_colours(),
    "red on white.png": painted((237, 28, 36), 255),
    "white on grey.png": painted(255, 160),
    "alpha on black.png": painted((0, 0, 0, 255), 0),
    "alpha on white.png": painted((255, 255, 255, 255), (255, 255, 255, 0)),
    "grey and alpha.png": painted((0, 255), (0, 0)),
    "faint red layer.png": painted((255, 0, 0, 80), 0),
    "clear margin.png": with_clear_margin(),
    "erased photograph.png": Image.fromarray(np.dstack([PHOTOGRAPH, ~MARKED * np.uint8(255)])),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_way_to_save_a_mask_selects_the_same(tmp_path, name):
    MASKS[name].save(tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name, SHAPE), MARKED[..., None])
    assert np.array_equal(read_mask(tmp_path / name, SHAPE, invert=True), ~MARKED[..., None])


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 3])),
    rate=st.sampled_from([0, 0.02, 0.5, 0.9, 1]),
    suffix=st.sampled_from([".png", ".tif", ".webp", ".jpg", ".bmp", ".gif"]),
)
def test_masks_round_trip(tmp_path_factory, shape, rate, suffix):
    path = tmp_path_factory.getbasetemp() / f"mask{suffix}"
    missing = np.random.default_rng(shape).random(shape) < rate
    if shape[2] == 3 and suffix in (".jpg", ".bmp", ".gif"):
        with pytest.raises(InputError, match="single channel values"):
            write_mask(path, missing, overwrite=True)
    else:
        write_mask(path, missing, overwrite=True)
        assert np.array_equal(read_mask(path, (*shape[:2], 3)), missing)


def test_a_lost_red_channel_differs_from_red_paint(tmp_path):
    missing = MARKED[..., None] & [True, False, False]
    write_mask(tmp_path / "a.png", missing)
    assert np.array_equal(read_mask(tmp_path / "a.png", SHAPE), missing)
    assert np.array_equal(read_mask(tmp_path / "a.png", (40, 56, 1)), MARKED[..., None])


def test_random_channel_values_from_another_program(tmp_path):
    missing = np.random.default_rng(0).random(SHAPE) < 0.9
    tifffile.imwrite(tmp_path / "a.tif", missing.astype(np.uint8), photometric="rgb")
    assert np.array_equal(read_mask(tmp_path / "a.tif", SHAPE), missing)


def test_a_jpeg_of_random_pixels_is_still_a_mask(tmp_path):
    missing = np.random.default_rng(0).random(SHAPE[:2]) < 0.5
    Image.fromarray(missing).convert("L").save(tmp_path / "a.jpg", quality=75)
    assert np.array_equal(read_mask(tmp_path / "a.jpg", SHAPE)[..., 0], missing)


def test_a_soft_edge_is_cut_halfway(tmp_path):
    soft = painted(255, 0).filter(ImageFilter.GaussianBlur(2))
    soft.save(tmp_path / "a.png")
    assert np.array_equal(read_mask(tmp_path / "a.png", SHAPE)[..., 0], np.asarray(soft) > 127)


def test_a_mask_is_turned_upright_too(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    turned = painted(255, 0).transpose(Image.Transpose.ROTATE_90)
    turned.save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_mask(tmp_path / "a.png", SHAPE)[..., 0], MARKED)
    turned.save(tmp_path / "b.png")
    with pytest.raises(InputError, match=r"40 × 56 pixels, but the picture has 56 × 40\. Was"):
        read_mask(tmp_path / "b.png", SHAPE)


def test_a_photograph_is_not_a_mask(tmp_path):
    Image.fromarray(PHOTOGRAPH).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="looks like a photograph"):
        read_mask(tmp_path / "a.png", SHAPE)


@pytest.mark.parametrize("side", [1, 4])
@pytest.mark.parametrize(("count", "dtype"), [(20, "u1"), (140, "u1"), (140, "u2"), (20, "f4")])
def test_every_label_is_selected(tmp_path, count, dtype, side):
    numbers = np.arange(1, 141).reshape(10, 14)
    cell = np.pad(np.ones((side, side)), (0, 4 - side))
    labels = np.kron(numbers * (numbers <= count), cell).astype(dtype)
    labels[-1, -1] = 0
    tifffile.imwrite(tmp_path / "a.tif", labels * (9 if dtype == "u2" else 1))
    assert np.array_equal(read_mask(tmp_path / "a.tif", SHAPE)[..., 0], labels > 0)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("low", "high"), [(1, 1), (3, 3), (0, 2), (1, 3), (0, 9)])
def test_a_nearly_black_mask_selects_only_its_paint(tmp_path, low, high, channels):
    black = np.random.default_rng(0).integers(low, high + 1, (*SHAPE[:2], channels), np.uint8)
    Image.fromarray(black.squeeze()).save(tmp_path / "a.png")
    assert not read_mask(tmp_path / "a.png", SHAPE).any()
    black[MARKED] = 255
    Image.fromarray(black.squeeze()).save(tmp_path / "a.png")
    assert np.array_equal(read_mask(tmp_path / "a.png", SHAPE)[..., 0], MARKED)


@pytest.mark.parametrize("radius", [0.4, 1, 8, 60])
def test_a_soft_brush_is_not_taken_for_labels(tmp_path, radius):
    stroke = Image.new("L", (900, 600))
    stroke.paste(255, (0, 200, 300, 400))
    soft = np.asarray(stroke.filter(ImageFilter.GaussianBlur(radius)))
    Image.fromarray(soft).save(tmp_path / "a.png")
    assert np.array_equal(read_mask(tmp_path / "a.png", (600, 900))[..., 0], soft > soft.max() / 2)
