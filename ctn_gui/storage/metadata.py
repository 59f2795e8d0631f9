"""EXIF and XMP, brought up to date with pixels that are upright and no longer the same.

EXIF is patched where it lies: makers' notes hold absolute offsets, which moving would break.
"""

import io
import re
import struct

from ctn_gui.storage import tags

EXIF_PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
_THUMBNAIL_START, _THUMBNAIL_LENGTH = 513, 514
_WIDTHS, _HEIGHTS = (256, 40962), (257, 40963)


def fresh_exif(block: bytes) -> bytes | None:
    """The block with its orientation reset and its thumbnail erased; None if it is unreadable."""
    block = block.removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX)
    patched = bytearray(block)
    try:
        reader = tags.Reader(io.BytesIO(block))
        _set(patched, reader, reader.directory(reader.first).get(ORIENTATION), 1)
    except struct.error:
        return None
    link = reader.link(reader.first)
    patched[link.position : link.position + 4] = bytes(4)
    # Unlinking is not enough: the thumbnail still shows what was retouched away.
    start, end = _thumbnail(reader, link)
    if block.startswith(b"\xff\xd8", start):
        patched[start:end] = bytes(end - start) if any(block[end:]) else b""
    return bytes(patched)


def exif_for_size(block: bytes, height: int, width: int) -> bytes:
    """A fresh block whose size tags, if it has any, say `width` × `height`."""
    patched = bytearray(block)
    reader = tags.Reader(io.BytesIO(block))
    main = reader.directory(reader.first)
    inner = main.get(tags.EXIF_DIRECTORY)
    for directory in (main, inner if isinstance(inner, dict) else {}):
        for codes, length in ((_WIDTHS, width), (_HEIGHTS, height)):
            for code in codes:
                _set(patched, reader, directory.get(code), length)
    return bytes(patched)


def without_orientation(block: bytes) -> bytes:
    reader = tags.Reader(io.BytesIO(block))
    main = reader.directory(reader.first)
    if main.pop(ORIENTATION, None) is None:
        return block
    return tags.header(reader.order) + tags.encode(main, reader.order)


def exif_dpi(block: bytes | None) -> tuple[float, float] | None:
    """The resolution that a fresh block states."""
    if block is None:
        return None
    reader = tags.Reader(io.BytesIO(block))
    return stated_dpi(reader, reader.directory(reader.first))


def stated_dpi(reader: tags.Reader, directory: tags.Directory) -> tuple[float, float] | None:
    across, down = (reader.numbers(directory.get(code)) for code in (X_RESOLUTION, Y_RESOLUTION))
    unit = reader.numbers(directory.get(RESOLUTION_UNIT)) or (2,)
    per_inch = {2: 1.0, 3: 2.54}.get(unit[0])
    if per_inch is None or len(across) != 2 or len(down) != 2 or 0 in across + down:
        return None
    return per_inch * across[0] / across[1], per_inch * down[0] / down[1]


def fresh_xmp(packet: bytes) -> bytes:
    """XMP repeats the orientation and may hold thumbnails of its own."""
    packet = re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", packet)
    return re.sub(rb"<(xmp|xap):Thumbnails>.*?</\1:Thumbnails>", b"", packet, flags=re.DOTALL)


def _thumbnail(reader: tags.Reader, link: tags.Field) -> tuple[int, int]:
    try:
        (offset,) = reader.numbers(link)
        directory = reader.directory(offset) if offset else {}
        (start,) = reader.numbers(directory.get(_THUMBNAIL_START))
        (length,) = reader.numbers(directory.get(_THUMBNAIL_LENGTH))
    except (struct.error, ValueError):
        return 0, 0
    return start, start + length


def _set(
    block: bytearray, reader: tags.Reader, old: tags.Field | tags.Directory | None, number: int
) -> None:
    if isinstance(old, tags.Field) and len(reader.numbers(old)) == 1:
        size = len(old.data)
        if number < 256**size:
            data = number.to_bytes(size, "little" if reader.order == "<" else "big")
            block[old.position : old.position + size] = data
