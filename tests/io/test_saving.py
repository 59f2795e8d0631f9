import io
import itertools
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.display import to_display
from ctn_gui.io.metadata import tags
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import save_losses, write_image

RGB = np.random.default_rng(0).integers(256, size=(24, 40, 3), dtype=np.uint8)
WIDE = imagecodecs.cms_profile("adobergb")
LINEAR_GREY = imagecodecs.cms_profile("gray", whitepoint=(0.3127, 0.329), gamma=1.0)
SUFFIXES = [".png", ".tif", ".jpg", ".webp", ".avif", ".bmp", ".gif"]
XMP = b'<x tiff:Orientation="6"><dc:title>Cat</dc:title><xmp:Thumbnails>old</xmp:Thumbnails></x>'


def camera_exif(order, thumbnail=b""):
    """Turned, with a lens, a place, a maker's note and, last, a thumbnail."""

    def text(words):
        return tags.Field(2, words.encode() + b"\0")

    inner = {42036: text("50 mm"), 37500: tags.Field(7, b"maker's note")}
    inner |= {
        40962: tags.number_field(order, tags.LONG, 40),
        40963: tags.number_field(order, tags.SHORT, 24),
    }
    main = {274: tags.number_field(order, tags.SHORT, 6), 33432: text("© Zoë"), 34665: inner}
    body = bytearray(tags.encode_directory(main | {34853: {1: text("N")}}, order))
    link, end = 2 + 12 * 4, 8 + len(body)
    body[link : link + 4] = tags.number_field(order, tags.LONG, end).data
    place = {513: end + 30, 514: len(thumbnail)}
    second = {tag: tags.number_field(order, tags.LONG, value) for tag, value in place.items()}
    return (
        tags.file_header(order)
        + bytes(body)
        + tags.encode_directory(second, order, end)
        + thumbnail
    )


@st.composite
def pictures(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    size = draw(st.integers(1, 13)), draw(st.integers(1, 13))
    channels = draw(st.sampled_from([1, 3]))
    dtype = np.dtype(draw(st.sampled_from(["u1", "u1", "u2", "f4"])))
    if dtype.kind == "f":
        samples = rng.normal(size=(*size, 4)).astype(dtype)
    else:
        samples = rng.integers(256**dtype.itemsize, size=(*size, 4)).astype(dtype)
    samples[..., 3] *= rng.random(size) < 0.7
    return Data(
        samples[..., :channels],
        alpha=draw(st.sampled_from([None, samples[..., 3]])),
        icc=draw(st.sampled_from([None, WIDE if channels == 3 else LINEAR_GREY])),
        xmp=draw(st.sampled_from([None, b"<x>words</x>"])),
        dpi=draw(st.sampled_from([None, (300.0, 600.0)])),
    )


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(picture=pictures(), suffix=st.sampled_from(SUFFIXES))
def test_whatever_a_save_changes_was_announced(tmp_path_factory, picture, suffix):
    path = tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    losses = " ".join(save_losses(path, picture))
    write_image(path, picture, overwrite=True)
    back = read_image(path)

    def announced(*words):
        return any(word in losses for word in words)

    assert back.pixels.shape[:2] == picture.pixels.shape[:2]
    assert back.pixels.dtype == picture.pixels.dtype or announced("bits")
    assert back.pixels.shape == picture.pixels.shape or announced("as RGB")
    assert (back.pixels == picture.pixels).all() or announced(
        "bits", "lossy", "sRGB", "white", "GIF"
    )
    assert np.array_equal(back.alpha, picture.alpha) or announced("bits", "transparen", "alpha")
    assert back.icc == picture.icc or announced("profile")
    assert back.xmp == picture.xmp or announced("XMP")
    assert back.dpi == pytest.approx(picture.dpi, abs=0.02) or announced("DPI")
    if suffix == ".tif" or (suffix == ".png" and picture.pixels.dtype.kind == "u"):
        assert not losses


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_metadata_is_kept_and_brought_up_to_date(tmp_path, suffix, order):
    thumbnail = io.BytesIO()
    Image.fromarray(RGB).save(thumbnail, "JPEG")
    exif = b"Exif\0\0" + camera_exif(order, thumbnail.getvalue())
    Image.fromarray(RGB).save(tmp_path / "in.jpg", exif=exif, xmp=XMP, icc_profile=WIDE)
    path = tmp_path / f"out{suffix}"
    write_image(path, read_image(tmp_path / "in.jpg"), quality=90)
    with Image.open(path) as saved:
        kept = saved.getexif()
        inner = kept.get_ifd(34665)
        assert saved.size == (24, 40) == (inner[40962], inner[40963])
        assert kept.get(274, 1) == 1
        assert (inner[42036], inner[37500], kept.get_ifd(34853)[1]) == (
            "50 mm",
            b"maker's note",
            "N",
        )
        assert not kept.get_ifd(-1)
        assert saved.info["icc_profile"] == WIDE
        assert saved.info["xmp"] == b'<x tiff:Orientation="1"><dc:title>Cat</dc:title></x>'
    assert "© Zoë".encode() in path.read_bytes()
    assert thumbnail.getvalue()[-200:] not in path.read_bytes()


def test_exif_passes_through_a_sixteen_bit_tiff(tmp_path):
    write_image(tmp_path / "a.tif", Data(RGB * np.uint16(251), exif=camera_exif(">")))
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), RGB * np.uint16(251))
    write_image(tmp_path / "b.png", read_image(tmp_path / "a.tif"))
    with Image.open(tmp_path / "b.png") as saved:
        assert saved.getexif().get_ifd(34665)[42036] == "50 mm"


def test_a_tiff_of_many_strips_opens_in_libtiff(tmp_path):
    pixels = np.tile(RGB, (40, 20, 1))
    write_image(tmp_path / "a.tif", Data(pixels))
    assert np.array_equal(imagecodecs.tiff_decode((tmp_path / "a.tif").read_bytes()), pixels)


def test_captions_stay_in_their_own_format(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "Zoë")
    Image.fromarray(RGB).save(tmp_path / "a.png", pnginfo=text)
    iptc = b"\xff\xed\x00\x22Photoshop 3.0\08BIM\x04\x04\0\0\0\0\0\x06\x1c\x02\x78\0\x01A"
    Image.fromarray(RGB).save(tmp_path / "a.jpg", comment="Roll 7", extra=iptc)
    for suffix, key in ((".png", "Title"), (".jpg", "comment"), (".jpg", "photoshop")):
        source, copy = tmp_path / f"a{suffix}", tmp_path / f"{key}{suffix}"
        write_image(copy, read_image(source))
        with Image.open(source) as before, Image.open(copy) as after:
            assert after.info[key] == before.info[key]
        assert "kept only in" in save_losses("b.tif", read_image(source))[0]


@pytest.mark.parametrize(
    ("bits", "suffix"), [*itertools.product([1, 2, 4], [".png", ".tif"]), (1, ".bmp")]
)
def test_shallow_grey_keeps_its_depth(tmp_path, bits, suffix):
    levels = RGB[:, :13, 0] >> (8 - bits)
    tifffile.imwrite(
        tmp_path / "in.tif",
        levels.astype(bool) if bits == 1 else levels,
        bitspersample=bits,
        photometric="minisblack",
        metadata=None,
        software=False,
    )
    picture, path = read_image(tmp_path / "in.tif"), tmp_path / f"out{suffix}"
    assert save_losses(path, picture) == []
    write_image(path, picture)
    with Image.open(path) as saved:
        assert np.array_equal(np.asarray(saved.convert("L")), levels * (255 // (2**bits - 1)))
    assert read_image(path).origin["bits"] == bits
    assert "rounded" in save_losses(path, picture.with_pixels(RGB[..., :1]))[0]


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint32", "int64", "float16", "float64"])
def test_other_tiff_types_come_back_as_they_were(tmp_path, dtype):
    values = (np.arange(12).reshape(3, 4) * 9 - (0 if dtype[0] == "u" else 50)).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", values, photometric="minisblack")
    write_image(tmp_path / "out.tif", read_image(tmp_path / "in.tif"))
    back = tifffile.imread(tmp_path / "out.tif")
    assert back.dtype == dtype and np.array_equal(back, values)


def test_a_jpeg_saved_ten_times_barely_moves(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(RGB).resize((160, 96)).save(path, quality=75)
    first = read_image(path)
    for _ in range(10):
        write_image(path, read_image(path), overwrite=True)
    assert np.abs(read_image(path).pixels.astype(int) - first.pixels).mean() < 1


def test_formats_without_alpha_or_a_profile_still_look_right(tmp_path):
    picture = Data(RGB, alpha=np.tile(np.array([0, 255], np.uint8), (24, 20)), icc=WIDE)
    write_image(tmp_path / "a.jpg", picture, quality=100)
    laid_over_white = np.where(picture.alpha[..., None], RGB, 255).astype(int)
    assert np.abs(read_image(tmp_path / "a.jpg").pixels - laid_over_white).max() <= 4
    write_image(tmp_path / "a.bmp", picture)
    saved = read_image(tmp_path / "a.bmp")
    assert np.array_equal(saved.pixels, to_display(RGB, WIDE))
    assert np.array_equal(saved.alpha, picture.alpha)


@pytest.mark.parametrize("transparent", [False, True])
def test_a_gif_within_its_palette_is_exact(tmp_path, transparent):
    picture = Data(np.tile(RGB[:15, :17], (2, 1, 1)))
    if transparent:
        picture = replace(picture, alpha=np.full((30, 17), 255, np.uint8))
        picture.alpha[:3] = 0
    assert not any("colours" in loss for loss in save_losses("a.gif", picture))
    write_image(tmp_path / "a.gif", picture)
    back = read_image(tmp_path / "a.gif")
    assert np.array_equal(back.pixels[3:], picture.pixels[3:])
    assert np.array_equal(back.alpha, picture.alpha)
    assert "256 colours" in save_losses("a.gif", Data(RGB))[0]


@pytest.mark.parametrize(
    ("name", "cause"), [("a.heic", "end the name with"), ("a", "end the name"), ("a.webp", "16383")]
)
def test_what_cannot_be_written_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_image(tmp_path / name, Data(np.zeros((1, 20_000, 3), np.uint8)))
    assert not list(tmp_path.iterdir())
