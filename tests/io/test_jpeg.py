"""A JPEG stays itself, and a location can be left out."""

import tempfile

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin
from skimage import data

from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.core.metrics import psnr
from ctn_gui.io.formats.pictures import jpeg_blocks
from ctn_gui.io.metadata.location import has_location
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import save_losses, write_image

PHOTO = Image.fromarray(data.astronaut()[:301, :403])
KINDS = [
    {},
    {"subsampling": 1, "optimize": True},
    {"subsampling": 0, "progressive": True},
    {"restart_marker_rows": 1},
    {"mode": "L"},
]


def retouched(path):
    picture = read_image(path)
    pixels = picture.pixels.copy()
    pixels[100:120, -20:] = [200, 60, 90][: pixels.shape[2]]
    return picture.with_pixels(pixels)


@pytest.mark.skipif(not jpeg_blocks.AVAILABLE, reason="jpeglib has no wheel for this system")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_small_repair_leaves_distant_pixels_and_the_size_alone(tmp_path, orientation):
    old, new, exif = tmp_path / "old.jpg", tmp_path / "new.jpg", Image.Exif()
    exif[274], kind = orientation, dict(KINDS[orientation % len(KINDS)])
    PHOTO.convert(kind.pop("mode", "RGB")).save(old, quality=88, exif=exif, dpi=(100, 200), **kind)
    wanted = retouched(old)
    assert not save_losses(new, wanted)
    write_image(new, wanted)
    saved = read_image(new)
    error = np.abs(saved.pixels.astype(int) - wanted.pixels)
    assert error[104:116, -16:].mean() < 4 and saved.dpi == wanted.dpi
    error[82:138, -38:] = 0
    assert not error.any()
    assert new.stat().st_size == pytest.approx(old.stat().st_size, rel=0.05)


@pytest.mark.skipif(not jpeg_blocks.AVAILABLE, reason="jpeglib has no wheel for this system")
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_repair_of_a_coarse_jpeg_is_saved_finely_among_the_old_blocks(tmp_path, kind):
    kind, path = dict(kind), tmp_path / "coarse.jpg"
    (clean := PHOTO.convert(kind.pop("mode", "RGB"))).save(path, quality=8, **kind)
    picture, box = read_image(path), np.s_[96:144, 192:240]
    pixels = picture.pixels.copy()
    pixels[box] = np.atleast_3d(clean)[box]
    write_image(path, picture.with_pixels(pixels), overwrite=True)
    saved = read_image(path).pixels
    assert psnr(saved[box], Data(pixels[box])) > 38
    saved[94:146, 190:242] = pixels[94:146, 190:242]  # colour is interpolated across the border
    assert np.array_equal(saved, pixels)


@pytest.mark.parametrize("quality", [12, 75, 98])
@pytest.mark.parametrize("kind", [*KINDS[:3], {"mode": "L"}, {"mode": "CMYK"}], ids=str)
def test_after_a_wide_change_the_file_is_42_db_from_the_picture(tmp_path, kind, quality):
    kind, old, new = dict(kind), tmp_path / "old.jpg", tmp_path / "new.jpg"
    PHOTO.crop((150, 0, 300, 150)).convert(kind.pop("mode", "RGB")).save(
        old, quality=quality, **kind
    )
    picture = read_image(old)
    for rows in (slice(None), slice(60)):
        pixels = picture.pixels.copy()
        pixels[rows] ^= np.random.default_rng(0).integers(16, size=pixels[rows].shape, dtype="u1")
        write_image(new, picture.with_pixels(pixels), overwrite=True)
        assert psnr(read_image(new).pixels, Data(pixels)) >= 42


def test_the_command_line_saves_a_denoised_jpeg_without_its_blocks(tmp_path, capsys):
    PHOTO.crop((180, 80, 244, 144)).save(old := tmp_path / "old.jpg", quality=12)
    for name in ("new.jpg", "new.png"):
        main(["restore", str(old), "-o", str(tmp_path / name), "--sigma", "20", "--effort", "fast"])
    assert psnr(read_image(tmp_path / "new.jpg").pixels, read_image(tmp_path / "new.png")) >= 42
    assert "42 dB" in "".join(capsys.readouterr())


def test_a_jpeg_keeps_tables_that_suffice_unless_a_quality_is_given(tmp_path):
    PHOTO.save(tmp_path / "old.jpg", quality=70, subsampling=1)
    PHOTO.save(tmp_path / "forty.jpg", quality=40)
    part = read_image(tmp_path / "old.jpg").part(np.s_[16:208, 32:304])
    for name, options, sampling in (("old", {}, 1), ("forty", {"quality": 40}, 2)):
        write_image(tmp_path / "new.jpg", part, overwrite=True, **options)
        with Image.open(tmp_path / "new.jpg") as new, Image.open(tmp_path / f"{name}.jpg") as like:
            assert new.quantization == like.quantization
            assert JpegImagePlugin.get_sampling(new) == sampling


def test_a_repair_is_saved_when_the_users_name_is_not_ascii(tmp_path, monkeypatch):
    """Windows reads the UTF-8 bytes that jpeglib gives to `fopen` in its own code page."""
    binding = pytest.importorskip("jpeglib._bind").CJpegLib
    as_utf8 = binding.cstr
    misread = staticmethod(lambda path: as_utf8(path and path.encode().decode("cp1252")))
    monkeypatch.setattr(binding, "cstr", misread)
    (home := tmp_path / "Zoë").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    PHOTO.save(path := home / "photo.jpg", quality=90)
    write_image(path, wanted := retouched(path), overwrite=True)
    assert np.array_equal(read_image(path).pixels[:80], wanted.pixels[:80])
    assert psnr(read_image(path).pixels, wanted) > 42
    assert tempfile.gettempdir() == str(home)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_no_trace_of_the_location_is_left(tmp_path, suffix):
    exif = Image.Exif()
    exif[271] = "Maker"
    exif.get_ifd(34853).update({1: "N", 2: (48.0, 51.0, 29.0), 18: "SECRET"})
    exif.get_ifd(34665)[37500] = b"SECRET note"
    packet = (
        b'<x exif:GPSLatitude="SECRET" dc:title="Kept"><photoshop:City>SECRET</photoshop:City></x>'
    )
    iptc = b"\x1c\x02\x5a\x00\x06SECRET\x1c\x02\x78\x00\x04Text"
    given = Data(np.asarray(PHOTO), exif=exif.tobytes(), xmp=packet, origin={"iptc": iptc.hex()})
    write_image(tmp_path / "old.jpg", given)
    picture, new = read_image(tmp_path / "old.jpg"), tmp_path / f"new.{suffix}"
    assert has_location(picture) and (tmp_path / "old.jpg").read_bytes().count(b"SECRET") == 5
    write_image(new, picture, no_location=True)
    saved = read_image(new)
    assert b"SECRET" not in new.read_bytes() + saved.exif + saved.xmp and not has_location(saved)
    assert b"Maker" in saved.exif and b"Kept" in saved.xmp
