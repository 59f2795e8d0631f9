"""Pages, calibration, counts and voids, from a file made by tifffile to one read by it."""

import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.document.model.document import Document
from ctn_gui.document.model.document import Image as OpenImage
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import save_losses, write_image

STACK = np.random.default_rng(0).integers(256, size=(5, 24, 40), dtype=np.uint8)
GREY, RGB = STACK[0], np.dstack(STACK[:3])
SCALE, TIEPOINT = (33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (2, 1, 0, 5e5, 4e6, 0))


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copied(target="out.tif", size=None, frame=0):
    """in.tif saved again, at another height and width if given."""
    picture = read_image("in.tif", frame)
    if size:
        picture = picture.with_pixels(np.zeros((*size, 1), picture.pixels.dtype))
    write_image(target, picture, overwrite=True)
    return target


def tags_of(path):
    with tifffile.TiffFile(path) as tiff:
        return {tag.code: tag.value for tag in tiff.pages[0].tags}


def with_second_page(**options):
    with tifffile.TiffWriter("in.tif") as tiff:
        tiff.write(RGB, metadata=None, subifds=options.pop("subifds", None))
        tiff.write(GREY > 99, metadata=None, **options)


def with_infrared_page():
    """Scanners call it a mask, but store it as grey. tifffile writes no such page."""
    with_second_page(subfiletype=2)
    with tifffile.TiffFile("in.tif", mode="r+") as tiff:
        tiff.pages[1].tags["NewSubfileType"].overwrite(4)


def animated(kind):
    first, *rest = map(Image.fromarray, STACK)
    first.save("in.tif", kind, save_all=True, append_images=rest, speed=10)


MORE_THAN_A_PICTURE = {
    "imagej": lambda: tifffile.imwrite("in.tif", STACK, imagej=True),
    "one directory": lambda: tifffile.imwrite("in.tif", STACK, imagej=True, truncate=True),
    "shaped": lambda: tifffile.imwrite("in.tif", STACK, truncate=True),
    "ome": lambda: tifffile.imwrite("in.tif", STACK, ome=True),
    "infrared page": with_infrared_page,
    "page below": lambda: with_second_page(subifds=1),
    "infrared channel": lambda: tifffile.imwrite(
        "in.tif", np.dstack(STACK[:4]), photometric="rgb", extrasamples=["unspecified"]
    ),
    "layers": lambda: tifffile.imwrite("in.tif", RGB, extratags=[(37724, 7, 8, b"layers..")]),
    **{kind: lambda kind=kind: animated(kind) for kind in ("GIF", "PNG", "WEBP", "AVIF")},
}


@pytest.mark.parametrize("kind", MORE_THAN_A_PICTURE)
def test_one_picture_never_replaces_a_file_that_holds_more(tmp_path, kind):
    MORE_THAN_A_PICTURE[kind]()
    before, picture = (tmp_path / "in.tif").read_bytes(), read_image("in.tif")
    assert save_losses("out.tif", picture)
    with pytest.raises(InputError, match="would lose its"):
        save_losses("in.tif", picture)
    with pytest.raises(InputError, match="would lose its"):
        write_image("in.tif", Data(picture.pixels), overwrite=True)
    assert (tmp_path / "in.tif").read_bytes() == before


def test_a_preview_page_does_not_stop_a_save_and_does_not_survive_it():
    with_second_page(subfiletype=1)
    with tifffile.TiffFile(copied("in.tif")) as tiff:
        assert len(tiff.pages) == 1 and np.array_equal(tiff.asarray(), RGB)


@pytest.mark.parametrize("order", "<>")
def test_every_slice_of_a_stack_with_one_directory_opens(order):
    deep = STACK * np.uint16(251)
    tifffile.imwrite("in.tif", deep, imagej=True, truncate=True, byteorder=order)
    picture = read_image("in.tif", 3)
    assert picture.frames == 5 and np.array_equal(picture.pixels[..., 0], deep[3])


@pytest.mark.parametrize(("size", "shrink"), [(None, (1, 1)), ((12, 10), (4, 2))])
class TestCalibration:
    def test_imagej(self, size, shrink):
        details = {"unit": "um", "axes": "ZYX", "xorigin": 8}
        tifffile.imwrite("in.tif", STACK, imagej=True, resolution=(200 / 13, 5), metadata=details)
        with tifffile.TiffFile(copied(size=size, frame=2)) as tiff:
            assert tiff.series[0].shape == (size or GREY.shape)
            assert tiff.imagej_metadata["unit"] == "um" and "slices" not in tiff.imagej_metadata
            assert tiff.imagej_metadata["xorigin"] == 8 / shrink[0]
            assert tiff.pages[0].resolution == pytest.approx(np.divide((200 / 13, 5), shrink))
        assert "pixel size" in save_losses("a.png", read_image("in.tif"))[-1]

    @pytest.mark.parametrize(("dots", "unit"), [(153_846, 3), (300, 2), (7, 1)])
    def test_resolution(self, size, shrink, dots, unit):
        tifffile.imwrite("in.tif", GREY, resolution=(dots, dots), resolutionunit=unit)
        with tifffile.TiffFile(copied(size=size)) as tiff:
            assert tiff.pages[0].resolutionunit == unit
            assert tiff.pages[0].resolution == pytest.approx(np.divide(dots, shrink))

    def test_dpi_in_other_formats(self, size, shrink):
        tifffile.imwrite("in.tif", GREY, resolution=(600, 600))
        with Image.open(copied("out.jpg", size)) as saved:
            assert saved.info["dpi"] == (600 / shrink[0], 600 / shrink[1])
            assert saved.getexif()[282] == 600 / shrink[0]

    def test_ome(self, size, shrink):
        details = {"PhysicalSizeX": 65, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
        details |= {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "µ"]}}
        details |= {"Plane": {"PositionZ": [0, 0, 7, 7]}}
        with tifffile.TiffWriter("in.tif", ome=True) as tiff:
            tiff.write(GREY[:9], metadata={"PhysicalSizeX": 1})
            tiff.write(STACK[:4].reshape(2, 2, 24, 40), metadata=details)
        with tifffile.TiffFile(copied(size=size, frame=4)) as tiff:
            assert (tiff.series[0].kind, tiff.series[0].shape) == ("ome", size or GREY.shape)
            pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]) == (65 * shrink[0], "nm")
        assert pixels["PhysicalSizeY"] == 0.5 * shrink[1]
        assert (pixels["Channel"]["Name"], pixels["Plane"]["PositionZ"]) == ("µ", 7)

    @pytest.mark.parametrize("point", [False, True])
    def test_geotiff(self, size, shrink, point):
        keys = (1, 1, 0, 2, 1025, 0, 1, 1 + point, 3072, 0, 1, 32633)
        extra = [SCALE, TIEPOINT, (34735, "H", 12, keys), (34737, "s", 0, "WGS 84|")]
        tifffile.imwrite("in.tif", GREY, extratags=extra, byteorder=">")
        saved = tags_of(copied(size=size))
        assert (saved[34735], saved[34737]) == (keys, "WGS 84|")
        assert saved[33550] == (30 * shrink[0], 20 * shrink[1], 0)
        (across, down, _), (column, row, _, east, north, _) = saved[33550], saved[33922]
        half = point / 2  # the picture's corner has not moved
        assert east - (column + half) * across == 5e5 - (2 + half) * 30
        assert north + (row + half) * down == 4e6 + (1 + half) * 20


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_geotiff_keeps_each_pixel_in_its_place(orientation):
    marked = np.zeros_like(GREY)
    marked[5, 9] = 255
    tifffile.imwrite("in.tif", marked, extratags=[SCALE, TIEPOINT, (274, "H", 1, orientation)])
    ((row, column),) = np.argwhere(tifffile.imread(copied()))
    place = np.reshape(tags_of("out.tif")[34264], (4, 4)) @ [column + 0.5, row + 0.5, 0, 1]
    assert place[:2] == pytest.approx([5e5 + 7.5 * 30, 4e6 - 4.5 * 20], abs=1e-6)


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
@pytest.mark.parametrize("bits", [6, 10, 12, 14])
def test_packed_counts_are_kept(bits, photometric):
    counts = (RGB if photometric == "rgb" else GREY)[:, :37].astype(np.uint16) * 61 % 2**bits
    counts = counts.astype(np.uint8) if bits < 8 else counts
    tifffile.imwrite("in.tif", counts, bitspersample=bits, photometric=photometric)
    assert np.array_equal(tifffile.imread(copied()), counts)
    assert all(tags_of("out.tif")[code] == tags_of("in.tif")[code] for code in (258, 262))
    if photometric != "miniswhite":
        assert np.array_equal(read_image("in.tif").pixels.squeeze(), counts)
        shown = np.asarray(Image.open(copied("out.bmp")))
        assert np.abs(shown - counts * (255 / (2**bits - 1))).max() <= 0.5


@pytest.mark.parametrize("maker", ["dng", "nef", "cr2", "orf", "raf", "cr3"])
def test_a_raw_file_must_be_developed_first(tmp_path, maker):
    heads = {"cr2": b"II*\0\x10\0\0\0CR\2\0", "orf": b"IIRO", "raf": b"FUJIFILMCCD-RAW"}
    heads["cr3"] = b"\0\0\0\x18ftypcrx "
    with tifffile.TiffWriter("in.tif") as tiff:
        version = [(50706, "B", 4, (1, 4, 0, 0))] * (maker == "dng")
        tiff.write(RGB, subfiletype=1, subifds=1, extratags=version)
        tiff.write(GREY, photometric="cfa" if maker == "nef" else "minisblack")
    if maker in heads:
        (tmp_path / "in.tif").write_bytes(heads[maker] + bytes(99))
    with pytest.raises(InputError, match="raw file; develop it first"):
        read_image("in.tif")


@pytest.mark.parametrize("signed", [True, False])
def test_sixteen_bit_lab_opens_as_its_colours(signed):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.fromarray(RGB // 2 + 80), *profiles, outputMode="LAB")
    lightness, *opposed = (np.asarray(band).astype(np.uint16) for band in lab.split())
    deep = np.dstack([lightness * 257, *((band ^ 128 * signed) * 256 for band in opposed)])
    tifffile.imwrite("in.tif", deep, photometric="cielab" if signed else "icclab")
    pixels = read_image("in.tif").pixels
    assert pixels.dtype == np.uint16 and np.abs(pixels / 257 - (RGB // 2 + 80)).mean() < 0.7


@pytest.mark.parametrize("kind", ["4-4-4 BMP", "12-bit JPEG", "compression", "colour space"])
def test_a_sound_file_of_an_unreadable_kind_is_not_called_damaged(tmp_path, kind):
    path = tmp_path / "in.tif"
    if kind == "4-4-4 BMP":
        header = struct.pack("<LllHHLL16x3L", 40, 2, 2, 1, 16, 3, 8, 0xF00, 0xF0, 0xF)
        path.write_bytes(b"BM" + struct.pack("<L4xL", 74, 66) + header + bytes(8))
    elif kind == "12-bit JPEG":
        Image.fromarray(GREY).save(path, "JPEG")
        path.write_bytes(path.read_bytes().replace(b"\xc0\0\x0b\x08", b"\xc1\0\x0b\x0c"))
    else:
        tifffile.imwrite(path, GREY)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            code, value = (259, 32809) if kind == "compression" else (262, 32844)
            tiff.pages[0].tags[code].overwrite(value)
    with pytest.raises(InputError, match="unsupported") as refusal:
        read_image(path)
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("f4", "-9999"),
        ("f4", "nan"),
        ("f4", "-3.4028235e+38"),
        ("f8", "-1.7976931348623157e+308"),
        ("f8", "-9999.9"),
        ("i2", "-32768"),
        ("u1", "0"),
    ],
)
def test_voids_are_known_kept_and_transparent_elsewhere(dtype, text):
    voids = GREY < 30
    values = np.where(voids, float(text), GREY.astype(float)).astype(dtype)
    tifffile.imwrite("in.tif", values, extratags=[(42113, "s", 0, text)])
    picture = read_image("in.tif")
    assert np.array_equal(picture.ignored()[..., 0], voids)
    assert not any("missing" in notice for notice in picture.notices)
    assert np.array_equal(tifffile.imread(copied()), values, equal_nan=True)
    assert tags_of("out.tif")[42113] == text
    assert any("transparent" in loss for loss in save_losses("out.png", picture))
    shown = np.asarray(Image.open(copied("out.png")).convert("RGBA"))
    assert np.array_equal(shown[..., 3] == 0, voids)
    assert np.array_equal(shown[~voids, 0], GREY[~voids])


def test_a_project_keeps_voids_and_georeference(tmp_path):
    tifffile.imwrite("in.tif", GREY / 2, extratags=[SCALE, TIEPOINT, (42113, "s", 0, "nan")])
    image = OpenImage.opened("in.tif", read_image("in.tif"))
    save_project(tmp_path / "a.ctnproj", Document(images=(image,)))
    picture = load_project(tmp_path / "a.ctnproj").images[0].picture
    write_image("out.tif", picture)
    assert np.isnan(picture.no_data)
    assert all(
        tags_of("out.tif")[code] == tags_of("in.tif")[code] for code in (33550, 33922, 42113)
    )


@pytest.mark.parametrize("outlier", [None, 1e9, np.nan])
@pytest.mark.parametrize(("white", "saved"), [(1, 65535), (255, 255), (65535, 65535), (1e7, 65535)])
def test_floats_on_any_scale_give_the_picture(white, saved, outlier):
    shares = np.linspace(0, 1.03 if white == 1 else 1, 10_000).reshape(100, 100, 1)
    values = (white * shares).astype(np.float32)
    values[0, 0] = outlier or 0
    for name, top in (("a.png", saved), ("a.bmp", 255)):
        write_image(name, Data(values))
        expected = top * shares[1:, :, 0].clip(0, 1)
        assert np.abs(np.asarray(Image.open(name))[1:] - expected).max() < 0.51
