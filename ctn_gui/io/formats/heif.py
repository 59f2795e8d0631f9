"""HEIC and AVIF, at up to 12 bits."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from ctn_gui.io import colour
from ctn_gui.io.formats import common
from ctn_gui.io.formats.samples import Decoded, check_frame, check_size, widen


def decode_heic(file: BinaryIO, frame: int) -> Decoded:
    import pi_heif

    container = pi_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(container, key=lambda image: not image.info["primary"])
    check_frame(frame, len(images))
    image = images[frame]
    check_size(*image.size)
    info = image.info
    # libheif has turned the pixels upright already, whatever EXIF says.
    samples = widen(np.atleast_3d(np.array(image)), info["bit_depth"])
    colours = 1 if samples.shape[2] < 3 else 3
    icc = info.get("icc_profile")
    if not icc and (codes := info.get("nclx_profile")):
        primaries, transfer = codes["color_primaries"], codes["transfer_characteristics"]
        icc = colour.profile_for_codes(primaries, transfer, grey=colours == 1)
    return Decoded(
        samples=samples,
        colours=colours,
        premultiplied=image.premultiplied_alpha,
        icc=icc,
        exif=info["exif"],
        xmp=info.get("xmp"),
        frames=len(images),
        losses=[common.EXTRA_IMAGES] if info["depth_images"] or info.get("aux") else [],
    )


def count_heic_frames(file: BinaryIO) -> int:
    import pi_heif

    return len(pi_heif.open_heif(file))


def decode_avif(file: BinaryIO, frame: int) -> Decoded:
    decoded = common.decode(file, frame, "AVIF")
    file.seek(0)
    data = file.read()
    # Pillow tells neither the depth nor the colour codes, and gives 8 bits.
    flags = _property(data, b"av1C", 3)[2]
    if flags & 0x40:
        samples = np.atleast_3d(imagecodecs.avif_decode(data, index=frame))
        decoded.samples = widen(samples, 12 if flags & 0x20 else 10)
        decoded.colours = 1 if samples.shape[2] < 3 else 3
    primaries, transfer = struct.unpack(">HH", _property(data, b"colrnclx", 4))
    grey = decoded.colours == 1
    decoded.icc = decoded.icc or colour.profile_for_codes(primaries, transfer, grey=grey)
    return decoded


def _property(data: bytes, name: bytes, length: int) -> bytes:
    """The start of the first item property of this name, or zeros."""
    box = data.find(b"ipco")
    end = box + int.from_bytes(data[box - 4 : box]) if box > 0 else 0
    start = data.find(name, box, end)
    return data[start + len(name) :][:length] if start > 0 else bytes(length)
