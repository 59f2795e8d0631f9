"""Decoding HEIC and AVIF pictures, at up to 12 bits."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from ctn_gui.io import colour
from ctn_gui.io.formats.pictures import pillow
from ctn_gui.io.formats.samples import (
    StoredPicture,
    check_frame_index,
    check_picture_size,
    widen_samples,
)


def is_avif(head: bytes) -> bool:
    """Return whether a file that starts with these bytes is an AVIF."""
    return _has_brand(head, b"avif", b"avis")


def is_heic(head: bytes) -> bool:
    """Return whether a file that starts with these bytes is a HEIF. An AVIF may be one too."""
    return _has_brand(head, b"hei", b"hev", b"mif1", b"msf1")


def _has_brand(head: bytes, *brands: bytes) -> bool:
    """Return whether a file starts with an `ftyp` box that names one of these brands."""
    stated = head[8 : int.from_bytes(head[:4])]
    return head[4:8] == b"ftyp" and any(brand in stated for brand in brands)


def decode_heic(file: BinaryIO, frame: int) -> StoredPicture:
    """Decode one picture of a HEIC file. The primary picture is frame 0."""
    import pi_heif

    container = pi_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(container, key=lambda image: not image.info["primary"])
    check_frame_index(frame, len(images))
    image = images[frame]
    check_picture_size(*image.size)
    info = image.info
    # libheif has turned the pixels upright already, whatever EXIF says.
    samples = widen_samples(np.atleast_3d(np.array(image)), info["bit_depth"])
    colours = 1 if samples.shape[2] < 3 else 3
    icc = info.get("icc_profile")
    if not icc and (codes := info.get("nclx_profile")):
        primaries, transfer = codes["color_primaries"], codes["transfer_characteristics"]
        icc = colour.profile_for_codes(primaries, transfer, grey=colours == 1)
    return StoredPicture(
        samples=samples,
        colours=colours,
        premultiplied=image.premultiplied_alpha,
        icc=icc,
        exif=info["exif"],
        xmp=info.get("xmp"),
        frames=len(images),
        losses=[pillow.EXTRA_IMAGES] if info["depth_images"] or info.get("aux") else [],
    )


def heic_lost_to_picture(file: BinaryIO) -> str | None:
    """Return "other frames" if a HEIC file holds more than one picture, and otherwise None."""
    import pi_heif

    return "other frames" if len(pi_heif.open_heif(file)) > 1 else None


def decode_avif(file: BinaryIO, frame: int) -> StoredPicture:
    """Decode one frame of an AVIF file at its full depth, with a profile for its colour codes."""
    decoded = pillow.decode(file, frame, "AVIF")
    file.seek(0)
    data = file.read()
    # Pillow tells neither the depth nor the colour codes, and gives 8 bits.
    flags = _read_property(data, b"av1C", 3)[2]
    if flags & 0x40:
        samples = np.atleast_3d(imagecodecs.avif_decode(data, index=frame))
        decoded.samples = widen_samples(samples, 12 if flags & 0x20 else 10)
        decoded.colours = 1 if samples.shape[2] < 3 else 3
    primaries, transfer = struct.unpack(">HH", _read_property(data, b"colrnclx", 4))
    grey = decoded.colours == 1
    decoded.icc = decoded.icc or colour.profile_for_codes(primaries, transfer, grey=grey)
    return decoded


def _read_property(data: bytes, name: bytes, length: int) -> bytes:
    """Return the first `length` bytes of a file's first item property of this name, or zeros."""
    box = data.find(b"ipco")
    end = box + int.from_bytes(data[box - 4 : box]) if box > 0 else 0
    start = data.find(name, box, end)
    return data[start + len(name) :][:length] if start > 0 else bytes(length)
