"""Previews go; makers' notes, paths and long XMP stay."""

import base64
import hashlib
import io
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from ctn_gui.core.data.data import Data
from ctn_gui.io.metadata import tags
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import save_losses, write_image

RGB = np.random.default_rng(0).integers(256, size=(24, 40, 3), dtype=np.uint8)
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]
OWNER = b"Somebody with a camera\0"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def jpeg(**details):
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, "JPEG", **details)
    return file.getvalue()


def opened(**details):
    Path("in.jpg").write_bytes(jpeg(**details))
    return read_image("in.jpg")


def saved(picture, suffix, **options):
    write_image(f"out{suffix}", picture, overwrite=True, **options)
    return Path(f"out{suffix}").read_bytes()


def segment(number, body):
    return struct.pack(">BBH", 0xFF, 0xE0 + number, len(body) + 2) + body


def resource(code, data, name=b"\0\0"):
    return (
        b"8BIM"
        + struct.pack(">H", code)
        + name
        + struct.pack(">L", len(data))
        + data
        + bytes(len(data) % 2)
    )


def packet(attributes="", elements=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:xmpNote="http://ns.adobe.com/xmp/note/">'
        f'<rdf:Description rdf:about="" {attributes}>{elements}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def exif_with_note(order, value=OWNER, *, absolute=True):
    """Canon's note counts from the start of the block, and Fujifilm's from its own."""

    def block(position):
        entries = {9: tags.Field(2, value)}
        if absolute:
            note = tags.encode_directory(entries, order, position)
        else:
            note = b"FUJIFILM\x0c\0\0\0" + tags.encode_directory(entries, "<", 12)
        main = {271: tags.Field(2, b"Canon\0"), 274: tags.number_field(order, tags.SHORT, 6)}
        main |= {34665: {37500: tags.Field(7, note)}, 296: tags.number_field(order, tags.SHORT, 2)}
        whole = tags.file_header(order) + tags.encode_directory(main, order)
        return whole, whole.index(note)

    return b"Exif\0\0" + block(block(0)[1])[0]


def note_of(content):
    """The note, and the bytes that its offsets count from."""
    start = min(at for magic in (b"II*\0", b"MM\0*") if (at := content.find(magic)) >= 0)
    reader = tags.Reader(io.BytesIO(content[start:]))
    return reader, reader.directory(reader.first)[34665][37500]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("route", [*zip(SUFFIXES), (".tif", ".tif"), (".tif", ".avif", ".jpg")])
def test_a_makers_note_still_finds_its_values(route, order):
    canon, fuji = (opened(exif=exif_with_note(order, absolute=each)) for each in (True, False))
    original = note_of(fuji.exif)[1].data
    for suffix in route:
        assert note_of(saved(fuji, suffix))[1].data == original
        fuji = read_image(f"out{suffix}")
        reader, note = note_of(saved(canon, suffix))
        canon = read_image(f"out{suffix}")
        assert reader.directory(note.position)[9].data == OWNER
    if exiftool := shutil.which("exiftool"):
        said = subprocess.check_output([exiftool, "-s3", "-OwnerName", "-Warning", f"out{suffix}"])
        assert said.strip() == OWNER[:-1]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("place", ["strips", "main", "unlinked", "note", "photoshop", "xmp"])
def test_no_preview_survives(place, suffix):
    secret = jpeg(quality=40)  # unlike the picture's own blocks, which are kept
    if place == "note":
        picture = opened(exif=exif_with_note("<", secret))
    elif place == "photoshop":
        resources = resource(1036, bytes(28) + secret) + resource(2000, bytes(26))
        picture = opened(extra=segment(13, b"Photoshop 3.0\0" + resources))
    elif place == "xmp":
        secret = base64.b64encode(secret)
        text = secret.decode()
        thumbnails = f'<a:Thumbnails xmlns:a="urn:a"><a:image>{text}</a:image></a:Thumbnails>'
        picture = opened(xmp=packet(f'xmlns:b="urn:b" b:Original="{text}"', thumbnails))
    else:
        secret = RGB[:8].tobytes()
        strips = {273: (8, 408), 279: (400, len(secret) - 400)}
        strips = {tag: tags.number_field("<", tags.LONG, *each) for tag, each in strips.items()}
        second = 8 + len(secret)
        body = secret + tags.encode_directory(strips, "<", second)
        main = {271: tags.Field(2, b"Abc\0")} | (strips if place == "main" else {})
        table = tags.encode_directory(main, "<", 8 + len(body))
        table = table[:-4] + struct.pack("<L", second) if place == "strips" else table
        picture = opened(exif=b"Exif\0\0" + tags.file_header("<", 8 + len(body)) + body + table)
    assert secret[-90:-10] in Path("in.jpg").read_bytes()
    content = saved(picture, suffix)
    assert secret[-90:-10] not in content and secret[630:710] not in content


@pytest.mark.parametrize(("orientation", "point"), [(1, (1, 4)), (6, (4, 15)), (3, (15, 12))])
def test_paths_keep_their_names_and_turn_with_the_picture(orientation, point):
    def resources(y, x):
        path = struct.pack(">HH22x", 0, 1) + struct.pack(">H6l", 1, *(y << 20, x << 20) * 3)
        return resource(2000, path, b"\4Head\0") + resource(2999, b"\4Head" + bytes(6))

    exif = Image.Exif()
    exif[274] = orientation
    picture = opened(exif=exif, extra=segment(13, b"Photoshop 3.0\0" + resources(1, 4)))
    assert resources(1, 4) in saved(picture, ".jpg")  # which stays on its side
    assert resources(*point) in saved(picture, ".jpg", quality=90) and saved(picture, ".tif")
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages[0].tags[34377].value == resources(*point)
    assert resources(*point) in saved(read_image("out.tif"), ".jpg")
    assert "paths" in save_losses("a.png", picture)[0]


def test_captions_in_a_project_of_format_1_are_still_saved():
    saved(Data(RGB, origin={"iptc": "1c0278000141"}), ".jpg")
    with Image.open("out.jpg") as image:
        assert image.info["photoshop"] == {1028: b"\x1c\x02\x78\0\x01A"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_extended_xmp_is_kept(suffix):
    words = "word " * 30_000 + "end"
    long = packet(elements=f"<xmp:Label>{words}</xmp:Label>")
    digest = hashlib.md5(long).hexdigest().upper()
    head = b"http://ns.adobe.com/xmp/extension/\0" + digest.encode()
    portions = [
        segment(1, head + struct.pack(">LL", len(long), at) + long[at : at + 60_000])
        for at in range(0, len(long), 60_000)
    ]
    short = packet(f'xmp:Rating="4" xmpNote:HasExtendedXMP="{digest}"')
    content = saved(opened(xmp=short, extra=b"".join(portions[::-1])), suffix)
    assert (b"HasExtendedXMP" in content) == (suffix == ".jpg")
    assert words.encode() in read_image(f"out{suffix}").xmp
    with Image.open(f"out{suffix}") as image:
        assert b'xmp:Rating="4"' in image.info["xmp"]
    if exiftool := shutil.which("exiftool"):
        said = subprocess.check_output([exiftool, "-s3", "-Label", "-Warning", f"out{suffix}"])
        assert said.decode().strip() == words
    cut = opened(xmp=short, extra=portions[0])
    assert "damaged" in cut.notices[0] and b"HasExtendedXMP" not in saved(cut, suffix)


@pytest.mark.parametrize("prefix", ["GCamera", "Camera"])
def test_a_motion_photo_without_its_video_is_not_called_one(prefix):
    spaces = f'xmlns:{prefix}="http://ns.google.com/photos/1.0/camera/" '
    spaces += 'xmlns:Container="http://ns.google.com/photos/1.0/container/" xmp:Rating="4"'
    flags = f' {prefix}:MotionPhoto="1" {prefix}:MicroVideoOffset="99"'
    items = (
        "<Container:Directory><rdf:Seq><rdf:li>video/mp4</rdf:li></rdf:Seq></Container:Directory>"
    )
    picture = opened(
        xmp=packet(spaces + flags, f"<{prefix}:MicroVideo>1</{prefix}:MicroVideo>{items}")
    )
    assert "video" in save_losses("out.jpg", picture)[0]
    assert packet(spaces) in saved(picture, ".jpg")
