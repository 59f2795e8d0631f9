"""Decoding and encoding through Pillow: WebP, BMP and AVIF, and the basis of other formats."""

import re
import struct
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_PIXELS
from ctn_gui.io.formats.errors import UnsupportedFileError
from ctn_gui.io.formats.samples import (
    StoredPicture,
    check_frame_index,
    check_picture_size,
    interleave_alpha,
    low_bit_depth,
)
from ctn_gui.io.metadata.exif_blocks import EXIF_PREFIX, ORIENTATION, exif_dpi, without_orientation

# Pillow's own guard against decompression bombs would refuse pictures within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

EXTRA_IMAGES = "The file's extras (preview, depth map, HDR gain map or video) are not saved."
# For lossless WebP, `quality` is the effort. `exact` keeps the colour under alpha 0.
LOSSLESS_WEBP: dict[str, Any] = {"lossless": True, "exact": True, "quality": 25, "method": 2}
DEFAULT_QUALITY = 95
# Pillow has no class of error for these.
_UNSUPPORTED = re.compile("unsupported|cannot handle|unknown pixel mode", re.IGNORECASE)


def decode(file: BinaryIO, frame: int, kind: str) -> StoredPicture:
    """Decode one frame of a file in the format that Pillow calls `kind`."""
    return decode_image(open_image(file, kind), frame)


def decode_image(image: Image.Image, frame: int) -> StoredPicture:
    """Decode one frame of an image that Pillow has opened, with its metadata."""
    check_picture_size(*image.size)
    frames = _count_frames(image)
    check_frame_index(frame, frames)
    image.seek(frame)
    check_picture_size(*image.size)
    image.load()
    mode = _plain_mode(image)
    samples = np.asarray(image if image.mode == mode else image.convert(mode))
    decoded = StoredPicture(
        samples=np.atleast_3d(samples),
        colours=len(mode.removesuffix("A")),
        icc=image.info.get("icc_profile") or None,
        exif=image.info.get("exif") or None,
        xmp=image.info.get("xmp") or None,
        dpi=image.info.get("dpi"),
        frames=frames,
        origin={"bits": 1} if image.mode == "1" else {},
    )
    try:
        if text := image.info.get("Raw profile type exif"):  # ImageMagick's, in PNG
            decoded.exif = decoded.exif or bytes.fromhex("".join(text.split("\n")[3:]))
        exif = image.getexif()  # also finds an orientation in XMP
        decoded.orientation = exif.get(ORIENTATION, 1)
        decoded.exif = decoded.exif or (exif.tobytes() if exif else None)
    except (SyntaxError, struct.error, ValueError):
        pass  # the block is dropped, with a notice, when the picture is assembled
    return decoded


def has_several_frames(file: BinaryIO, kind: str) -> bool:
    """Return whether a file in the format that Pillow calls `kind` has more than one frame."""
    return _count_frames(open_image(file, kind)) > 1


def lost_to_picture(file: BinaryIO, kind: str) -> str | None:
    """Return "other frames" if a file in Pillow's format `kind` has several, and otherwise None."""
    return "other frames" if has_several_frames(file, kind) else None


def encode_webp(picture: Data, file: BinaryIO) -> None:
    """Write a picture as a lossless WebP, with its metadata."""
    to_pillow_image(picture).save(file, "WEBP", **LOSSLESS_WEBP, **metadata_arguments(picture))


def encode_avif(picture: Data, file: BinaryIO, quality: int) -> None:
    """Write a picture as an 8-bit AVIF at a quality, without subsampling its colour."""
    grey = picture.pixels.shape[2] == 1 and picture.alpha is None
    options = {"quality": quality, "speed": 8, "subsampling": "4:0:0" if grey else "4:4:4"}
    # Seeing an orientation tag, Pillow rewrites the block and spoils text that is not ASCII.
    if picture.exif:
        picture = replace(picture, exif=without_orientation(picture.exif))
    to_pillow_image(picture).save(file, "AVIF", **options, **metadata_arguments(picture))


def encode_bmp(picture: Data, file: BinaryIO) -> None:
    """Write a picture as a BMP of 1 or 8 bits a sample, with any alpha."""
    image = to_pillow_image(picture)
    if picture.alpha is not None:
        _encode_bmp_with_alpha(image, picture.dpi or (0, 0), file)
        return
    if low_bit_depth(picture) == 1:
        image = image.convert("1", dither=Image.Dither.NONE)
    image.save(file, "BMP", dpi=picture.dpi or (0, 0))


def _encode_bmp_with_alpha(image: Image.Image, dpi: tuple[float, float], file: BinaryIO) -> None:
    """Write an RGBA image as a BMP with a version 4 header, which Pillow does not write.

    Readers see alpha only under that header.
    """
    rows = image.tobytes("raw", "BGRA", 0, -1)
    per_metre = (round(dots / 0.0254) for dots in dpi)
    header = struct.pack("<LllHHLLll8x", 108, *image.size, 1, 32, 3, len(rows), *per_metre)
    header += struct.pack("<4L4s48x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs")
    start = 14 + len(header)
    file.write(b"BM" + struct.pack("<L4xL", start + len(rows), start) + header)
    file.write(rows)


def holds_dpi_in_exif(picture: Data) -> bool:
    """Return whether a picture's EXIF states the same resolution as its `dpi`."""
    stated = exif_dpi(picture.exif)
    return stated is not None and picture.dpi is not None and np.allclose(stated, picture.dpi, 0.01)


def open_image(file: BinaryIO, kind: str) -> Image.Image:
    """Open a file with Pillow's reader for the format `kind`, without decoding its pixels."""
    try:
        try:
            file.seek(0)
            return Image.open(file, formats=[kind])
        except UnidentifiedImageError:  # which hides the reason that the format's own reader gave
            file.seek(0)
            return Image.OPEN[kind][0](file, "")
    except (OSError, SyntaxError) as error:
        if _UNSUPPORTED.search(str(error)):
            raise UnsupportedFileError(
                f"{kind}: {str(error).removeprefix('Unsupported ')}"
            ) from error
        raise


def _count_frames(image: Image.Image) -> int:
    """Return the number of frames in an open image. A JPEG's previews do not count."""
    several = image.format != "MPO" or _has_several_views(image)
    return getattr(image, "n_frames", 1) if several else 1


def _plain_mode(image: Image.Image) -> str:
    """Return the Pillow mode to decode an image into: "L", "LA", "RGB", "RGBA" or "CMYK"."""
    if image.mode == "CMYK":
        return "CMYK"
    base = "L" if image.mode in ("1", "L", "LA", "I;16") else "RGB"
    return base + "A" if image.has_transparency_data else base


def _has_several_views(image: Any) -> bool:
    """Return whether an MPO file holds several real pictures, such as a stereo pair.

    Most JPEGs with several images hold one photograph and a preview or gain map.
    """
    entries = image.mpinfo[0xB002]
    return any(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries)


def to_pillow_image(picture: Data) -> Image.Image:
    """Return an 8-bit picture and its alpha as a Pillow image."""
    samples = interleave_alpha(picture)
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def metadata_arguments(picture: Data) -> dict[str, Any]:
    """Return a picture's profile, EXIF, XMP and DPI as keyword arguments for Pillow's `save`."""
    exif = EXIF_PREFIX + picture.exif if picture.exif else None
    details = {"icc_profile": picture.icc, "exif": exif, "xmp": picture.xmp, "dpi": picture.dpi}
    return {name: value for name, value in details.items() if value}
