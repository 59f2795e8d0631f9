"""EXIF, brought up to date with pixels that are upright and no longer the same.

It is patched where it lies: makers' notes hold absolute offsets, which moving would break.
"""

import io
import struct
from collections.abc import Container

import numpy as np

from ctn_gui.io.metadata import makers_notes, tags, xmp
from ctn_gui.io.metadata.previews import without_previews

EXIF_PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
RESOLUTION = (X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT)
PER_INCH = {2: 1.0, 3: 2.54}
# Strips, tiles, further directories and a JPEG stream.
_IMAGE_DATA = (273, 279, 324, 325, 330, 513, 514)
_XMP, _IPTC, _PHOTOSHOP = 700, 33723, 34377
_GPS_VERSION = 0
_WIDTHS, _HEIGHTS = (256, 40962), (257, 40963)


def fresh_exif(block: bytes) -> bytes | None:
    """The block with its orientation reset and every preview erased; None if it is unreadable."""
    block = block.removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX)
    try:
        reader, main = _read(block := _without(block, _IMAGE_DATA))
    except struct.error:
        return None
    patched = bytearray(block)
    _set(patched, reader, main.get(ORIENTATION), 1)
    if isinstance(packet := main.get(_XMP), tags.Field):
        _put(patched, packet, xmp.fresh(packet.data).ljust(len(packet.data)))
    # Unlinking a thumbnail is not enough, so only the bytes that some tag needs are kept.
    needed = np.zeros(len(block), bool)
    note = _makers_note(main)
    for span in (
        range(8),
        *reader.spans(reader.first),
        *(makers_notes.reach(note) if note else ()),
    ):
        needed[span.start : span.stop] = True
    kept = np.frombuffer(patched, np.uint8) * needed
    return without_previews(kept[: len(kept) - needed[::-1].argmax()].tobytes())


def exif_block(directory: tags.Directory, order: str) -> bytes:
    """A block of tags that were read from a TIFF file."""
    block = bytearray(tags.header(order) + tags.encode(directory, order))
    old, new = _makers_note(directory), _makers_note(_read(bytes(block))[1])
    if old and new:
        _put(block, new, makers_notes.moved(old, new.position).data)
    return bytes(block)


def exif_for(block: bytes, height: int, width: int, dpi: tuple[float, float] | None) -> bytes:
    """A fresh block whose tags for size and resolution, if it has any, say these."""
    patched = bytearray(block)
    reader, main = _read(block)
    inner = main.get(tags.EXIF_DIRECTORY)
    for directory in (main, inner if isinstance(inner, dict) else {}):
        for codes, length in ((_WIDTHS, width), (_HEIGHTS, height)):
            for code in codes:
                _set(patched, reader, directory.get(code), length)
    if dpi and (stated := stated_dpi(reader, main)) and not np.allclose(stated, dpi):
        unit = (reader.numbers(main.get(RESOLUTION_UNIT)) or (2,))[0]
        for code, dots in zip(RESOLUTION, dpi, strict=False):
            if isinstance(old := main[code], tags.Field) and old.kind == tags.RATIONAL:
                _put(patched, old, tags.rational(reader.order, dots / PER_INCH[unit]).data)
    return bytes(patched)


def without_orientation(block: bytes) -> bytes:
    return _without(block, (ORIENTATION,))


def with_orientation(block: bytes, orientation: int) -> bytes:
    """If it has that tag."""
    patched, (reader, main) = bytearray(block), _read(block)
    _set(patched, reader, main.get(ORIENTATION), orientation)
    return bytes(patched)


def has_position(block: bytes) -> bool:
    gps = _read(block)[1].get(tags.GPS_DIRECTORY)
    return isinstance(gps, dict) and bool(gps.keys() - {_GPS_VERSION})


def without_location(block: bytes) -> bytes | None:
    """Makers' notes go too: some name the place, each in a way of its own."""
    if (fresh := fresh_exif(block)) is None:
        return None
    reader, main = _read(fresh)
    if _makers_note(main):
        pointer = reader.directory(reader.first, follow=False)[tags.EXIF_DIRECTORY]
        fresh = _without(fresh, (makers_notes.TAG,), reader.numbers(pointer)[0])
    return fresh_exif(_without(fresh, (tags.GPS_DIRECTORY, _XMP, _IPTC, _PHOTOSHOP)))


def exif_dpi(block: bytes | None) -> tuple[float, float] | None:
    """The resolution that a fresh block states."""
    return None if block is None else stated_dpi(*_read(block))


def stated_dpi(reader: tags.Reader, directory: tags.Directory) -> tuple[float, float] | None:
    across, down, unit = stated_resolution(reader, directory) or (0, 0, 0)
    return (PER_INCH[unit] * across, PER_INCH[unit] * down) if unit in PER_INCH else None


def stated_resolution(
    reader: tags.Reader, directory: tags.Directory
) -> tuple[float, float, int] | None:
    """Pixels across and down in a unit, and the unit's code."""
    across, down, unit = (reader.numbers(directory.get(code)) for code in RESOLUTION)
    if len(across) != 2 or len(down) != 2 or 0 in across + down:
        return None
    return across[0] / across[1], down[0] / down[1], unit[0] if unit else 2


def _read(block: bytes) -> tuple[tags.Reader, tags.Directory]:
    reader = tags.Reader(io.BytesIO(block))
    return reader, reader.directory(reader.first)


def _makers_note(main: tags.Directory) -> tags.Field | None:
    inner = main.get(tags.EXIF_DIRECTORY)
    note = inner.get(makers_notes.TAG) if isinstance(inner, dict) else None
    return note if isinstance(note, tags.Field) else None


def _without(block: bytes, codes: Container[int], start: int | None = None) -> bytes:
    """With these tags gone from a directory, by default the main one, and no link to the next."""
    reader = tags.Reader(io.BytesIO(block))
    places = reader.entries(start := start or reader.first)
    if places.stop > len(block) or places.step != 12:
        raise struct.error("not a directory of EXIF")
    entries = (block[place : place + places.step] for place in places)
    kept = [
        each for each in entries if struct.unpack_from(reader.order + "H", each)[0] not in codes
    ]
    table = struct.pack(reader.order + "H", len(kept)) + b"".join(kept)
    end = places.stop + 4
    return block[:start] + table.ljust(end - start, b"\0") + block[end:]


def _set(
    block: bytearray, reader: tags.Reader, old: tags.Field | tags.Directory | None, number: int
) -> None:
    if isinstance(old, tags.Field) and len(reader.numbers(old)) == 1:
        size = len(old.data)
        if number < 256**size:
            _put(block, old, number.to_bytes(size, "little" if reader.order == "<" else "big"))


def _put(block: bytearray, old: tags.Field, data: bytes) -> None:
    block[old.position : old.position + len(data)] = data
