"""Reading and editing the two parts of a Matroska or WebM header that PyAV hides.

A file is a tree of EBML elements (RFC 8794). Each is an ID, a size and that many bytes.
"""

import zlib
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

SIGNATURE = b"\x1a\x45\xdf\xa3"
# A track's title ends in this until `set_pixel_aspect` takes its room for the display size.
PLACEHOLDER = "#" * 32
_SEGMENT, _TRACKS, _TRACK, _VIDEO = b"\x18\x53\x80\x67", b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
_NAME, _VOID, _CRC = b"\x53\x6e", b"\xec", b"\xbf"
_PIXEL_WIDTH, _PIXEL_HEIGHT = b"\xb0", b"\xba"
_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT = b"\x54\xb0", b"\x54\xba", b"\x54\xb2"
_LONGEST_HEADER = 12  # of one element


def stated_length(head: bytes) -> int:
    """Return the length that a file's first bytes state, or 0 if it was recorded live."""
    if (start := head.find(_SEGMENT)) < 0:
        return 0
    _, header, size = _parse_element_header(head[start:])
    is_unknown = size == (1 << 7 * (header - len(_SEGMENT))) - 1
    return 0 if is_unknown else start + header + size


def set_pixel_aspect(file: BinaryIO, aspect: Fraction) -> None:
    """Give a display size to the track whose title ends in `PLACEHOLDER`, in a finished file.

    FFmpeg's muxer takes the aspect from a field that PyAV cannot set, and codecs such as VP9 do
    not store it themselves. No other byte moves, so the file's index stays right.
    """
    position = 0
    while True:
        file.seek(position)
        name, header, size = _parse_element_header(file.read(_LONGEST_HEADER))
        position += header
        if name == _TRACKS:
            break
        if name != _SEGMENT:
            position += size
    file.seek(position)
    content, has_checksum = b"", False
    for name, body, whole in _iter_elements(file.read(size)):
        if name == _CRC:
            has_checksum = True
        elif name == _TRACK and PLACEHOLDER.encode() in body:
            content += whole[: -len(body)] + _with_display_size(body, aspect)
        else:
            content += whole
    if has_checksum:
        content = _encode_element(_CRC, zlib.crc32(content).to_bytes(4, "little")) + content
    file.seek(position)
    file.write(content)


def _with_display_size(track: bytes, aspect: Fraction) -> bytes:
    """Return a track's elements with a display size for a pixel aspect, in as many bytes.

    The room comes from the placeholder in the track's title.
    """
    content = b""
    for name, body, whole in _iter_elements(track):
        if name == _NAME:
            title = body.removesuffix(PLACEHOLDER.encode())
            content += _encode_element(name, title) if title else b""
        elif name == _VIDEO:
            parts = {key: value for key, value, _ in _iter_elements(body) if key != _DISPLAY_UNIT}
            width = int.from_bytes(parts[_PIXEL_WIDTH]) * aspect
            height = int.from_bytes(parts[_PIXEL_HEIGHT])
            parts[_DISPLAY_WIDTH] = width.numerator.to_bytes(4)
            parts[_DISPLAY_HEIGHT] = (height * width.denominator).to_bytes(4)
            if width.denominator > 1:
                parts[_DISPLAY_UNIT] = b"\3"  # the two are a ratio, and not a number of pixels
            content += _encode_element(
                name, b"".join(_encode_element(*part) for part in parts.items())
            )
        else:
            content += whole
    return content + _encode_element(_VOID, bytes(len(track) - len(content) - len(_VOID) - 1))


def _parse_element_header(data: bytes) -> tuple[bytes, int, int]:
    """Return the ID of the element that `data` starts with, its header's length, and its size."""
    # The leading zeros of an ID or a size give its width in bytes.
    id_width = 9 - data[0].bit_length()
    size_width = 9 - data[id_width].bit_length()
    size = int.from_bytes(data[id_width : id_width + size_width]) & ((1 << 7 * size_width) - 1)
    return data[:id_width], id_width + size_width, size


def _iter_elements(data: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yield the ID, the content and all the bytes of each element in `data`."""
    while data:
        name, header, size = _parse_element_header(data)
        yield name, data[header : header + size], data[: header + size]
        data = data[header + size :]


def _encode_element(name: bytes, content: bytes) -> bytes:
    """Return the bytes of an EBML element with this ID and content."""
    width = ((len(content) + 1).bit_length() + 6) // 7
    return name + (1 << 7 * width | len(content)).to_bytes(width) + content
