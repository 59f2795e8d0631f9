"""PNG files at every depth. Pillow alone would cut 16-bit colour to 8 bits."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import imagecodecs
import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.io import colour
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.pictures import pillow, truncation
from ctn_gui.io.formats.samples import StoredPicture, interleave_alpha, low_bit_depth, pack_rows

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_CHUNKS = ("cICP", "sRGB", "gAMA", "cHRM")
_TEXT_CHUNKS = ("tEXt", "zTXt", "iTXt")
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_PALETTE = 3
_END_OF_HEADER = 33
_INCHES_PER_METRE = 1 / 0.0254


def decode(file: BinaryIO, frame: int) -> StoredPicture:
    """Decode one frame of a PNG at its full depth, and keep its colour and text chunks."""
    truncation.check_png(file)
    decoded = pillow.decode(file, frame, "PNG")
    file.seek(0)
    data = file.read()
    chunks = list(_ancillary_chunks(data))
    bits, colour_type = data[24:26]
    # Pillow also misplaces the transparent colour of grey pictures below 8 bits.
    if bits != 8 and colour_type != _PALETTE:
        if frame:
            raise UnreadableFileError(
                f"only the first frame of an animated {bits}-bit PNG can be read"
            )
        decoded.samples = np.atleast_3d(imagecodecs.png_decode(data))
        decoded.colours = 1 if decoded.samples.shape[2] < 3 else 3
        decoded.origin = {"bits": bits} if bits < 8 else {}
    decoded.icc = decoded.icc or _implied_profile(dict(chunks), grey=decoded.colours == 1)
    if chunks:
        decoded.origin["png_chunks"] = [[name, body.hex()] for name, body in chunks]
    return decoded


def encode(picture: Data, file: BinaryIO) -> None:
    """Write a picture as a PNG of 1 to 16 bits, with its metadata."""
    height, width = picture.pixels.shape[:2]
    bits = low_bit_depth(picture)
    # Below 8 bits PNG filters whole bytes, so packed rows encode as if they were 8-bit grey.
    samples = pack_rows(picture.pixels[..., 0], bits) if bits else interleave_alpha(picture)
    # The encoder checks strides, which numpy leaves arbitrary on an axis of length 1.
    samples = samples.ravel().reshape(samples.shape)
    encoded = memoryview(imagecodecs.png_encode(samples, level=4))
    header = struct.pack(">LLB", width, height, bits or encoded[24]) + encoded[25:29]
    file.write(SIGNATURE)
    for name, body in [("IHDR", header), *_metadata_chunks(picture)]:
        tagged = name.encode() + body
        file.write(struct.pack(">L", len(body)) + tagged + struct.pack(">L", zlib.crc32(tagged)))
    file.write(encoded[_END_OF_HEADER:])


def _ancillary_chunks(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each colour or text chunk that a saved copy repeats."""
    position = len(SIGNATURE)
    name = ""
    while name != "IEND" and position + 8 <= len(data):
        length, code = struct.unpack_from(">L4s", data, position)
        name = code.decode("latin-1")
        if name in _COLOUR_CHUNKS + _TEXT_CHUNKS:
            body = data[position + 8 : position + 8 + length]
            # These copies of the metadata would bring back the old orientation and thumbnail.
            if not body.startswith((_XMP_KEYWORD, b"Raw profile type", b"exif:")):
                yield name, body
        position += length + 12


def _implied_profile(chunks: Mapping[str, bytes], *, grey: bool) -> bytes | None:
    """Return an ICC profile for what a PNG's cICP, or gAMA and cHRM, say, or None for sRGB."""
    if len(codes := chunks.get("cICP", b"")) == 4:
        return colour.profile_for_codes(codes[0], codes[1], grey=grey)
    if "sRGB" in chunks:
        return None
    gamma = int.from_bytes(chunks.get("gAMA", b"")) / 100_000
    chromaticity = list(colour.SRGB_CHROMATICITY)
    if len(chunks.get("cHRM", b"")) == 32:
        chromaticity = [value / 100_000 for value in struct.unpack(">8L", chunks["cHRM"])]
    # Programs write a gamma of 1 / 2.2 to mean sRGB.
    if gamma and abs(gamma - 1 / 2.2) > 0.01:
        return colour.build_profile(chromaticity, lambda code: code ** (1 / gamma), grey=grey)
    if grey or np.allclose(chromaticity, colour.SRGB_CHROMATICITY, atol=0.005):
        return None
    return colour.build_profile(chromaticity, colour.srgb_curve, grey=False)


def _metadata_chunks(picture: Data) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each chunk for a picture's profile, text, DPI, EXIF and XMP."""
    kept = [(name, bytes.fromhex(body)) for name, body in picture.origin.get("png_chunks", ())]
    implied = _implied_profile(dict(kept), grey=picture.pixels.shape[2] == 1)
    if picture.icc and picture.icc != implied:
        yield "iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)
        kept = [(name, body) for name, body in kept if name != "sRGB"]  # PNG forbids both
    yield from kept
    if picture.dpi:
        across, down = (round(dots * _INCHES_PER_METRE) for dots in picture.dpi)
        yield "pHYs", struct.pack(">LLB", across, down, 1)
    if picture.exif:
        yield "eXIf", picture.exif
    if picture.xmp:
        yield "iTXt", _XMP_KEYWORD + bytes(5) + picture.xmp


def has_text(picture: Data) -> bool:
    """Return whether a picture carries text chunks from the PNG that it was read from."""
    return any(name in _TEXT_CHUNKS for name, _ in picture.origin.get("png_chunks", ()))
