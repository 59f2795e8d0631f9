"""JPEG files. A picture is saved over its own blocks if it can be, or else coded faithfully."""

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
    metadata_arguments,
    open_image,
    to_pillow_image,
)
from ctn_gui.io.formats.samples import (
    StoredPicture,
    check_picture_size,
)
from ctn_gui.io.metadata import exif_blocks, photoshop, xmp
from ctn_gui.io.metadata.orientation import (
    TRANSPOSED,
    apply_orientation,
    inverse_orientation,
    upright_matrix,
)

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
    _add_metadata(decoded, image)
    _add_coding(decoded, image, file, frame)
    return decoded


def has_own_quality(picture: Data) -> bool:
    """Return whether a picture comes from a JPEG whose quantisation tables can be used again."""
    return "jpeg" in picture.origin


def keeps_blocks(picture: Data) -> bool:
    """Return whether saving a picture as JPEG without a quality keeps its untouched blocks."""
    share = _changed_share(picture)
    return share <= _LOCAL_SHARE or _recode_changed_blocks(picture, share) is not None


def encode(picture: Data, file: BinaryIO, quality: int | None) -> None:
    """Write a JPEG. Without a quality, keep the source's blocks, or stay close to the pixels."""
    if quality is not None:
        _save_jpeg(picture, file, **_settings_for_quality(quality))
    else:
        file.write(
            _recode_changed_blocks(picture, _changed_share(picture)) or _encode_faithfully(picture)
        )


def _settings_for_quality(quality: int) -> dict[str, Any]:
    """Return Pillow's JPEG settings for a quality. Below 90, colour is subsampled."""
    return {"quality": quality, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}


def _changed_share(picture: Data) -> float:
    """Return the share of blocks in which a picture differs from the JPEG that it came from.

    Return 1 if none of that file's blocks can be kept.
    """
    if not (picture.encoded and has_own_quality(picture) and jpeg_blocks.AVAILABLE):
        return 1.0
    orientation = picture.origin["jpeg"]["orientation"]
    source = open_image(BytesIO(picture.encoded), "JPEG")
    pixels = apply_orientation(picture.pixels, inverse_orientation(orientation))
    # The blocks may lie on their side, which only EXIF or XMP can then say.
    in_exif = (
        picture.exif and exif_blocks.with_orientation(picture.exif, orientation) != picture.exif
    )
    in_xmp = picture.xmp and xmp.with_orientation(picture.xmp, orientation) != picture.xmp
    can_state_orientation = orientation == 1 or in_exif or in_xmp
    if not can_state_orientation or pixels.shape != (
        source.height,
        source.width,
        len(source.getbands()),
    ):
        return 1.0
    return jpeg_blocks.changed_share(picture.encoded, pixels)


def _recode_changed_blocks(picture: Data, share: float) -> bytes | None:
    """Return a picture's source JPEG with only the changed blocks coded again.

    `share` is the share of changed blocks. Return None if they are too many.
    """
    if share > _MOST_SHARE or not picture.encoded:
        return None
    stored, carrier = _turn_as_stored(picture, picture.origin["jpeg"]["orientation"]), BytesIO()
    _save_jpeg(replace(stored, pixels=stored.pixels[:1, :1]), carrier)
    segments = jpeg_blocks.metadata_segments(carrier.getvalue())
    jpeg = jpeg_blocks.rewrite(picture.encoded, stored.pixels, segments)
    return jpeg if share <= _LOCAL_SHARE or _is_faithful(jpeg, stored.pixels) else None


def _encode_faithfully(picture: Data) -> bytes:
    """Return a picture coded with its source's tables or, if they lose too much, finer ones."""
    codings = [_settings_for_quality(quality) for quality in _QUALITIES]
    if own := picture.origin.get("jpeg"):
        codings.insert(0, {"qtables": own["tables"], "subsampling": own["subsampling"]})
    for coding in codings:
        _save_jpeg(picture, file := BytesIO(), **coding)
        if _is_faithful(file.getvalue(), picture.pixels):
            break
    return file.getvalue()


def _is_faithful(jpeg: bytes, pixels: Pixels) -> bool:
    """Return whether a JPEG decodes to within `FAITHFUL_PSNR` of these pixels."""
    decoded = np.atleast_3d(np.asarray(open_image(BytesIO(jpeg), "JPEG")))
    return psnr(decoded, Data(pixels)) >= FAITHFUL_PSNR + _PSNR_MARGIN


def _turn_as_stored(picture: Data, orientation: int) -> Data:
    """Return an upright picture turned back to an EXIF orientation, with metadata that says so."""
    pixels, dpi, exif = (
        apply_orientation(picture.pixels, inverse_orientation(orientation)),
        picture.dpi,
        picture.exif,
    )
    dpi = (dpi[1], dpi[0]) if dpi and orientation in TRANSPOSED else dpi
    if exif:
        exif = exif_blocks.with_size_and_dpi(exif, pixels.shape[0], pixels.shape[1], dpi)
        exif = exif_blocks.with_orientation(exif, orientation)
    packet = xmp.with_orientation(picture.xmp, orientation) if picture.xmp else None
    origin = photoshop.crop_origin(picture.origin, upright_matrix(orientation))
    return replace(picture, pixels=pixels, dpi=dpi, exif=exif, xmp=packet, origin=origin)


def _save_jpeg(picture: Data, file: BinaryIO, **coding: Any) -> None:
    """Write a picture and all its metadata as a JPEG. `coding` has Pillow's JPEG settings."""
    details = metadata_arguments(picture) | coding
    details["comment"] = bytes.fromhex(picture.origin.get("jpeg_comment", ""))
    details["xmp"], extension = xmp.split_for_jpeg(picture.xmp or b"") or (b"", [])
    resources = photoshop.split_into_segments(photoshop.resource_block(picture))
    details["extra"] = b"".join(
        struct.pack(">BBH", 0xFF, 0xE0 + number, len(body) + 2) + body
        for number, bodies in ((_XMP_SEGMENT, extension), (_PHOTOSHOP_SEGMENT, resources))
        for body in bodies
    )
    to_pillow_image(picture).save(file, "JPEG", **details)


def _check_scan_ends(file: BinaryIO) -> None:
    """Refuse a JPEG whose scan ends in zeros and has no end marker.

    An unfinished download is often padded with zeros, which libjpeg decodes as picture.
    """
    scan = file.read()  # Pillow has read as far as the start of the scan
    if scan.endswith(bytes(16)) and b"\xff\xd9" not in scan:
        raise TruncatedFileError


def _add_metadata(decoded: StoredPicture, image: Any) -> None:
    """Add a JPEG's comment, Photoshop resources and extended XMP to a decoded frame."""

    def segments(number: int) -> list[bytes]:
        """Return the contents of the JPEG's APP segments with this number."""
        return [body for name, body in image.applist if name == f"APP{number}"]

    if image.info.get("jfif_unit") not in (1, 2):
        decoded.dpi = None  # Pillow makes up 72 where EXIF states nothing
    if getattr(image, "n_frames", 1) > decoded.frames:
        decoded.losses.append(EXTRA_IMAGES)
    if comment := image.info.get("comment"):
        decoded.origin["jpeg_comment"] = comment.hex()
    resources = photoshop.join_segments(segments(_PHOTOSHOP_SEGMENT))
    decoded.origin |= photoshop.read_origin(resources, decoded.orientation)
    if decoded.xmp:
        if whole := xmp.join_extension(decoded.xmp, segments(_XMP_SEGMENT)):
            decoded.xmp = whole
        else:
            decoded.losses.append("The extended part of the XMP is damaged, and is not saved.")


def _add_coding(decoded: StoredPicture, image: Any, file: BinaryIO, frame: int) -> None:
    """Add a grey or YCbCr JPEG's tables, subsampling and coded blocks to a decoded frame.

    The tables of a CMYK or RGB file mean something else, so such a file adds nothing.
    """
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
