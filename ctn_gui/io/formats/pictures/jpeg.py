"""JPEG. A picture is saved over its own blocks if it can be, or else at a faithful quality."""

import struct
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from PIL import JpegImagePlugin

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.metrics import psnr
from ctn_gui.io.formats.errors import TruncatedFileError
from ctn_gui.io.formats.pictures import jpeg_blocks
from ctn_gui.io.formats.pictures.pillow import (
    DEFAULT_QUALITY,
    EXTRA_IMAGES,
    decode_image,
    details_of,
    open_image,
    to_pillow_image,
)
from ctn_gui.io.formats.samples import (
    StoredPicture,
    check_picture_size,
)
from ctn_gui.io.metadata import exif_blocks, photoshop, xmp
from ctn_gui.io.metadata.orientation import TRANSPOSED, inverse, upright, upright_matrix

# A JPEG that is coded anew without a given quality is at least this close to the picture, in dB.
FAITHFUL_PSNR = 42
_PSNR_MARGIN = 0.5  # decoders differ a little
_QUALITIES = (DEFAULT_QUALITY, 98, 100)
# A change to no more than the first share of a JPEG's blocks always leaves the others as they
# were. Up to the second share it does so if the result is faithful, which subsampling can prevent.
_LOCAL_SHARE, _MOST_SHARE = 0.2, 0.75
_XMP_SEGMENT, _PHOTOSHOP_SEGMENT = 1, 13


def decode(file: BinaryIO, frame: int) -> StoredPicture:
    """Decode one frame of a JPEG or MPO, with the tables and blocks that saving can use again."""
    image = open_image(file, "JPEG")
    check_picture_size(*image.size)
    _check_scan_ends(file)
    decoded = decode_image(image, frame)
    _add_jpeg_details(decoded, image)
    _add_jpeg_coding(decoded, image, file, frame)
    return decoded


def has_own_quality(picture: Data) -> bool:
    """Whether it comes from a JPEG whose tables can be used again."""
    return "jpeg" in picture.origin


def keeps_blocks(picture: Data) -> bool:
    """Return whether saving it as JPEG, without a quality, leaves untouched blocks as they were."""
    share = _changed_share(picture)
    return share <= _LOCAL_SHARE or _over_own_blocks(picture, share) is not None


def encode(picture: Data, file: BinaryIO, quality: int | None) -> None:
    """Write a JPEG. Without a quality, keep the source's blocks, or stay close to the pixels."""
    if quality is not None:
        _save_jpeg(picture, file, **_coding_at(quality))
    else:
        file.write(_over_own_blocks(picture, _changed_share(picture)) or _faithful_jpeg(picture))


def _coding_at(quality: int) -> dict[str, Any]:
    return {"quality": quality, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}


def _changed_share(picture: Data) -> float:
    """Return the share of its source's blocks that have changed, or 1 if none can be kept."""
    if not (picture.encoded and has_own_quality(picture) and jpeg_blocks.AVAILABLE):
        return 1.0
    orientation = picture.origin["jpeg"]["orientation"]
    source = open_image(BytesIO(picture.encoded), "JPEG")
    pixels = upright(picture.pixels, inverse(orientation))
    # The blocks may lie on their side, which only EXIF or XMP can then say.
    in_exif = (
        picture.exif and exif_blocks.with_orientation(picture.exif, orientation) != picture.exif
    )
    in_xmp = picture.xmp and xmp.with_orientation(picture.xmp, orientation) != picture.xmp
    sayable = orientation == 1 or in_exif or in_xmp
    if not sayable or pixels.shape != (source.height, source.width, len(source.getbands())):
        return 1.0
    return jpeg_blocks.changed_share(picture.encoded, pixels)


def _over_own_blocks(picture: Data, share: float) -> bytes | None:
    """Return the source with only its changed blocks coded again, or None if they are too many."""
    if share > _MOST_SHARE or not picture.encoded:
        return None
    stored, carrier = _as_stored(picture, picture.origin["jpeg"]["orientation"]), BytesIO()
    _save_jpeg(replace(stored, pixels=stored.pixels[:1, :1]), carrier)
    segments = jpeg_blocks.metadata_of(carrier.getvalue())
    jpeg = jpeg_blocks.rewritten(picture.encoded, stored.pixels, segments)
    return jpeg if share <= _LOCAL_SHARE or _is_faithful(jpeg, stored.pixels) else None


def _faithful_jpeg(picture: Data) -> bytes:
    """Code the whole picture with its source's tables or, if they lose too much, finer ones."""
    codings = [_coding_at(quality) for quality in _QUALITIES]
    if own := picture.origin.get("jpeg"):
        codings.insert(0, {"qtables": own["tables"], "subsampling": own["subsampling"]})
    for coding in codings:
        _save_jpeg(picture, file := BytesIO(), **coding)
        if _is_faithful(file.getvalue(), picture.pixels):
            break
    return file.getvalue()


def _is_faithful(jpeg: bytes, pixels: Pixels) -> bool:
    decoded = np.atleast_3d(np.asarray(open_image(BytesIO(jpeg), "JPEG")))
    return psnr(decoded, Data(pixels)) >= FAITHFUL_PSNR + _PSNR_MARGIN


def _as_stored(picture: Data, orientation: int) -> Data:
    """Turned back as its file had it, with metadata that says so."""
    pixels, dpi, exif = upright(picture.pixels, inverse(orientation)), picture.dpi, picture.exif
    dpi = (dpi[1], dpi[0]) if dpi and orientation in TRANSPOSED else dpi
    if exif:
        exif = exif_blocks.exif_for(exif, pixels.shape[0], pixels.shape[1], dpi)
        exif = exif_blocks.with_orientation(exif, orientation)
    packet = picture.xmp and xmp.with_orientation(picture.xmp, orientation)
    origin = photoshop.cropped(picture.origin, upright_matrix(orientation))
    return replace(picture, pixels=pixels, dpi=dpi, exif=exif, xmp=packet, origin=origin)


def _save_jpeg(picture: Data, file: BinaryIO, **coding: Any) -> None:
    details = details_of(picture) | coding
    details["comment"] = bytes.fromhex(picture.origin.get("jpeg_comment", ""))
    details["xmp"], extension = xmp.split(picture.xmp or b"") or (b"", [])
    resources = photoshop.split(photoshop.block_of(picture))
    details["extra"] = b"".join(
        struct.pack(">BBH", 0xFF, 0xE0 + number, len(body) + 2) + body
        for number, bodies in ((_XMP_SEGMENT, extension), (_PHOTOSHOP_SEGMENT, resources))
        for body in bodies
    )
    to_pillow_image(picture).save(file, "JPEG", **details)


def _check_scan_ends(file: BinaryIO) -> None:
    """An unfinished download is often padded with zeros, which libjpeg decodes as picture."""
    scan = file.read()  # Pillow has read as far as the start of the scan
    if scan.endswith(bytes(16)) and b"\xff\xd9" not in scan:
        raise TruncatedFileError


def _add_jpeg_details(decoded: StoredPicture, image: Any) -> None:
    def segments(number: int) -> list[bytes]:
        return [body for name, body in image.applist if name == f"APP{number}"]

    if image.info.get("jfif_unit") not in (1, 2):
        decoded.dpi = None  # Pillow makes up 72 where EXIF states nothing
    if getattr(image, "n_frames", 1) > decoded.frames:
        decoded.losses.append(EXTRA_IMAGES)
    if comment := image.info.get("comment"):
        decoded.origin["jpeg_comment"] = comment.hex()
    resources = photoshop.joined(segments(_PHOTOSHOP_SEGMENT))
    decoded.origin |= photoshop.origin(resources, decoded.orientation)
    if decoded.xmp:
        if whole := xmp.joined(decoded.xmp, segments(_XMP_SEGMENT)):
            decoded.xmp = whole
        else:
            decoded.losses.append("The extended part of the XMP is damaged, and is not saved.")


def _add_jpeg_coding(decoded: StoredPicture, image: Any, file: BinaryIO, frame: int) -> None:
    """Of grey and YCbCr files. Those of CMYK or RGB have tables that mean something else."""
    names, across, down, tables = zip(*image.layer, strict=True)
    rgb = image.info.get("adobe_transform") == 0 or bytes(names) == b"RGB"
    if len(names) > 3 or (len(names) == 3 and rgb):
        return
    decoded.origin["jpeg"] = {
        "tables": [list(image.quantization[number]) for number in dict.fromkeys(tables)],
        "subsampling": max(0, JpegImagePlugin.get_sampling(image)),
        "orientation": int(decoded.orientation) if decoded.orientation in range(1, 9) else 1,
    }
    if frame == 0 and not any(max(each) % factor for each in (across, down) for factor in each):
        file.seek(0)
        decoded.encoded = jpeg_blocks.without_metadata(file.read())
