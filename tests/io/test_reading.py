"""Files are made here by other encoders than ours.

The two HEIC files in data/ are synthetic patterns, kept because no dependency can encode HEIC.
"""

import io
import struct
import tracemalloc
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from ctn_gui.core.errors import InputError
from ctn_gui.io.display import to_display
from ctn_gui.io.listing import list_images
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import save_losses, write_image

DATA = Path(__file__).parent / "data"
RGB = np.random.default_rng(0).integers(256, size=(24, 40, 3), dtype=np.uint8)


def chunk(name, body):
    return struct.pack(">L", len(body)) + name + body + struct.pack(">L", zlib.crc32(name + body))


def handmade_png(width, height, bits, colour_type, rows=b"", extra=b""):
    header = struct.pack(">LLBBBBB", width, height, bits, colour_type, 0, 0, 0)
    body = chunk(b"IHDR", header) + extra + chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + body + chunk(b"IEND", b"")


def dull_cmyk_profile():
    """A press on which any ink at all prints mid-grey, unlike what a formula would give."""
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + (np.eye(3) * 65536).astype(">i4").tobytes()
    ramp = bytes(range(256))
    table += ramp * 4 + bytes([255, 128, 128]) + bytes([128, 128, 128]) * 14 + bytes([0, 128, 128])
    table += ramp * 3
    header = struct.pack(">L4xL", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12)
    return (
        (header + b"acsp").ljust(128, b"\0")
        + struct.pack(">L4sLL", 1, b"A2B0", 144, len(table))
        + table
    )


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
def test_every_orientation_opens_upright(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(tmp_path / f"turned{suffix}", exif=exif.tobytes(), speed=10)
    Image.fromarray(RGB).save(tmp_path / f"plain{suffix}", speed=10)
    with Image.open(tmp_path / f"plain{suffix}") as plain:
        reference = plain.convert("RGB")
    reference.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(reference))
    assert np.array_equal(read_image(tmp_path / f"turned{suffix}").pixels, expected)


def test_resolution_turns_with_the_picture_and_is_not_made_up(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(RGB).save(tmp_path / "fax.jpg", exif=exif, dpi=(200, 100))
    Image.fromarray(RGB).save(tmp_path / "none.jpg", exif=exif)
    assert read_image(tmp_path / "fax.jpg").dpi == (100, 200)
    assert read_image(tmp_path / "none.jpg").dpi is None


def test_heic_is_turned_once():
    picture = read_image(DATA / "turned.heic")
    assert picture.pixels.shape == (64, 32, 3)
    assert picture.pixels[8, 24, 0] > 240 and picture.pixels[8, 8, 0] < 16
    exif = Image.Exif()
    exif.load(picture.exif)
    assert (exif[271], exif[274]) == ("Maker", 1)


def test_ten_bit_heic_reaches_white_and_keeps_its_gamut():
    picture = read_image(DATA / "ramp-10-bit-p3.heic")
    assert picture.pixels.dtype == np.uint16
    assert np.abs(picture.pixels[0, :, 1] - np.linspace(0, 65535, 64)).max() < 160
    assert picture.pixels.max() == 65535
    # Display P3's (200, 100, 100) is more saturated than sRGB's.
    shown = to_display(np.array([[[200, 100, 100]]], np.uint8), picture.icc)
    assert np.abs(shown[0, 0] - np.array([215, 93, 97])).max() <= 2


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_keeps_every_level(tmp_path, bits):
    levels = np.random.default_rng(1).integers(2**bits, size=(16, 16, 3), dtype=np.uint16)
    data = imagecodecs.avif_encode(
        levels, level=100, speed=10, bitspersample=bits, pixelformat="444"
    )
    (tmp_path / "deep.avif").write_bytes(data)
    expected = np.rint(imagecodecs.avif_decode(data) * (65535 / (2**bits - 1)))
    assert len(np.unique(expected)) > 256
    assert np.array_equal(read_image(tmp_path / "deep.avif").pixels, expected)


def test_a_transparent_colour_becomes_alpha_at_any_depth(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(handmade_png(4, 1, 2, 0, b"\0\x1b", chunk(b"tRNS", b"\0\2")))
    picture = read_image(path)
    assert picture.pixels.ravel().tolist() == [0, 85, 170, 255]
    assert picture.alpha.tolist() == [[255, 255, 0, 255]]
    row = struct.pack(">x6H", 1, 2, 3, 1, 2, 4)
    path.write_bytes(handmade_png(2, 1, 16, 2, row, chunk(b"tRNS", row[1:7])))
    picture = read_image(path)
    assert picture.pixels.tolist() == [[[1, 2, 3], [1, 2, 4]]]
    assert picture.alpha.tolist() == [[0, 65535]]


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(("gamma", "shown"), [(100_000, 188), (45_455, 128)])
def test_png_gamma_changes_the_display_but_not_the_pixels(tmp_path, mode, gamma, shown):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">L", gamma))
    Image.new("L", (2, 2), 128).convert(mode).save(tmp_path / "a.png", pnginfo=info)
    picture = read_image(tmp_path / "a.png")
    assert (picture.pixels == 128).all()
    assert (to_display(picture.pixels, picture.icc) == shown).all()
    write_image(tmp_path / "b.png", picture)
    with Image.open(tmp_path / "b.png") as saved:
        assert saved.info == {"gamma": gamma / 100_000}


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_goes_through_its_profile(tmp_path, suffix):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    cyan.save(tmp_path / f"press{suffix}", icc_profile=dull_cmyk_profile())
    cyan.save(tmp_path / f"plain{suffix}")
    press, plain = (read_image(tmp_path / f"{name}{suffix}") for name in ("press", "plain"))
    assert np.abs(press.pixels.astype(int) - 119).max() <= 3
    assert np.abs(plain.pixels.astype(int) - [0, 255, 255]).max() <= 1
    assert press.icc is None
    assert "CMYK" in save_losses("a.tif", press)[0]


def test_a_cmyk_profile_left_on_rgb_pixels_is_dropped(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=dull_cmyk_profile())
    picture = read_image(tmp_path / "a.png")
    assert picture.icc is None and "profile" in picture.notices[0]


@pytest.mark.parametrize(
    "layout",
    [
        {"compression": "lzw", "predictor": True},
        {"tile": (16, 16), "compression": "zstd"},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"planarconfig": "separate"},
    ],
)
def test_tiff_layouts(tmp_path, layout):
    deep = RGB * np.uint16(251)
    stored = deep.transpose(2, 0, 1) if "planarconfig" in layout else deep
    tifffile.imwrite(
        tmp_path / "a.tif",
        stored,
        photometric="rgb",
        resolution=(30, 30),
        resolutionunit="centimeter",
        **layout,
    )
    picture = read_image(tmp_path / "a.tif")
    assert picture.pixels.dtype == np.uint16 and np.array_equal(picture.pixels, deep)
    assert picture.dpi == pytest.approx((76.2, 76.2))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "packbits"), ("RGB", "jpeg"), ("YCbCr", "jpeg")],
)
def test_tiff_kinds_agree_with_pillow(tmp_path, mode, compression):
    turned = {"compression": compression, "tiffinfo": {274: 6}}
    Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif", **turned)
    with Image.open(io.BytesIO((tmp_path / "a.tif").read_bytes())) as reference:
        reference.load()
        expected = np.asarray(reference.convert("RGB"), int)
    assert np.abs(read_image(tmp_path / "a.tif").pixels - expected).max() <= 2


def test_eight_bit_lab_opens_upright_as_its_colours(tmp_path):
    pale = RGB // 2 + 80
    Image.fromarray(pale).convert("LAB").save(tmp_path / "a.tif", tiffinfo={274: 6})
    assert np.abs(read_image(tmp_path / "a.tif").pixels - np.rot90(pale, -1).astype(int)).max() <= 4


def test_tiff_conventions_for_white_and_alpha(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, np.array([[0, 4095]], np.uint16), bitspersample=12, photometric="miniswhite"
    )
    assert read_image(path).pixels.ravel().tolist() == [4095, 0]
    pixel = np.array([[[64, 32, 0, 128]]], np.uint8)
    tifffile.imwrite(path, pixel, photometric="rgb", extrasamples=["assocalpha"])
    assert read_image(path).pixels.ravel().tolist() == [128, 64, 0]
    tifffile.imwrite(path, pixel, photometric="rgb", extrasamples=["unspecified"])
    infrared = read_image(path)
    assert infrared.alpha is None and "Channels" in save_losses("b.tif", infrared)[0]


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".png", ".webp", ".avif"])
def test_frames_can_be_chosen(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    first, *rest = (Image.new("RGB", (8, 8), (level,) * 3) for level in (0, 100, 200))
    first.save(path, save_all=True, append_images=rest, lossless=True, quality=100, speed=10)
    picture = read_image(path, frame=1)
    assert np.abs(picture.pixels.astype(int) - 100).max() <= 1
    assert picture.notices == ("The file has 3 frames; this is frame 2.",)
    assert save_losses("b.png", picture) == ["Only frame 2 of 3 is saved."]
    with pytest.raises(InputError, match="no frame 4; the file has 3"):
        read_image(path, frame=3)


def test_previews_are_not_frames(tmp_path):
    image = Image.fromarray(RGB)
    image.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[image.reduce(4)])
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1)
        tiff.write(RGB)
    for name in ("a.jpg", "a.tif"):
        picture = read_image(tmp_path / name)
        assert (picture.frames, picture.pixels.shape) == (1, RGB.shape)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize(
    "kind", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "HEIC", "16"]
)
def test_truncated_files_are_refused(tmp_path, kind, share):
    whole = io.BytesIO()
    if kind == "HEIC":
        whole.write((DATA / "turned.heic").read_bytes())
    elif kind == "16":
        whole.write(imagecodecs.png_encode(RGB * np.uint16(251)))
    else:
        Image.fromarray(RGB).save(whole, kind, speed=10)
    (tmp_path / "cut.png").write_bytes(whole.getvalue()[: int(share * len(whole.getvalue()))])
    with pytest.raises(InputError, match=r"^Cannot open .*cut.png: .*(truncated|not a PNG).*\.$"):
        read_image(tmp_path / "cut.png")


def test_a_download_padded_with_zeros_is_refused(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(np.tile(RGB, (8, 8, 1))).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_damaged_exif_does_not_stop_a_picture_opening(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=b"Exif\0\0not a TIFF block")
    picture = read_image(tmp_path / "a.jpg")
    assert picture.exif is None and "EXIF" in picture.notices[0]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [14_143, 60_000])
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "GIF"])
def test_over_200_megapixels_is_refused_from_the_header(tmp_path, kind, side):
    small = io.BytesIO()
    Image.new("L", (77, 77)).save(small, kind)
    layout = {"JPEG": ">H", "GIF": "<H"}.get(kind, "<L")
    data = small.getvalue().replace(struct.pack(layout, 77), struct.pack(layout, side), 2)
    (tmp_path / "huge").write_bytes(handmade_png(side, side, 8, 0) if kind == "PNG" else data)
    tracemalloc.start()
    with pytest.raises(InputError, match="200 megapixels"):
        read_image(tmp_path / "huge")
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < 20e6


def test_just_under_200_megapixels_is_not_refused_for_its_size(tmp_path):
    (tmp_path / "large.png").write_bytes(handmade_png(14_142, 14_142, 1, 0)[:45])
    with pytest.raises(InputError, match="truncated"):
        read_image(tmp_path / "large.png")


def test_a_folder_lists_its_pictures_in_natural_order(tmp_path):
    for name in ("b10.PNG", "b2.jpeg", "._b2.jpeg", "notes.txt", "A.heic"):
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == ["A.heic", "b2.jpeg", "b10.PNG"]
