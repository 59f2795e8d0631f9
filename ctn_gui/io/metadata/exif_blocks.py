"""Reading and updating EXIF blocks, for pixels that are upright and have been changed.

A block is patched where it lies: makers' notes hold absolute offsets, which moving would break.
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


def clean_exif(block: bytes) -> bytes | None:
    """Return an EXIF block with its orientation reset and no previews, or None if it is broken."""
    block = block.removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX)
    try:
        reader, main = _read_main_directory(block := _remove_tags(block, _IMAGE_DATA))
    except struct.error:
        return None
    patched = bytearray(block)
    _overwrite_number(patched, reader, main.get(ORIENTATION), 1)
    if isinstance(packet := main.get(_XMP), tags.Field):
        _overwrite_value(patched, packet, xmp.clean_packet(packet.data).ljust(len(packet.data)))
    # Unlinking a thumbnail is not enough, so only the bytes that some tag needs are kept.
    needed = np.zeros(len(block), bool)
    note = _makers_note(main)
    for span in (
        range(8),
        *reader.spans(reader.first),
        *(makers_notes.referenced_ranges(note) if note else ()),
    ):
        needed[span.start : span.stop] = True
    kept = np.frombuffer(patched, np.uint8) * needed
    return without_previews(kept[: len(kept) - needed[::-1].argmax()].tobytes())


def encode_block(directory: tags.Directory, order: str) -> bytes:
    """Return an EXIF block that holds a directory of tags which was read from a TIFF file."""
    block = bytearray(tags.file_header(order) + tags.encode_directory(directory, order))
    old, new = _makers_note(directory), _makers_note(_read_main_directory(bytes(block))[1])
    if old and new:
        _overwrite_value(block, new, makers_notes.relocate(old, new.position).data)
    return bytes(block)


def with_size_and_dpi(
    block: bytes, height: int, width: int, dpi: tuple[float, float] | None
) -> bytes:
    """Return a clean EXIF block with new values in its tags for size and resolution, if any."""
    patched = bytearray(block)
    reader, main = _read_main_directory(block)
    inner = main.get(tags.EXIF_DIRECTORY)
    for directory in (main, inner if isinstance(inner, dict) else {}):
        for codes, length in ((_WIDTHS, width), (_HEIGHTS, height)):
            for code in codes:
                _overwrite_number(patched, reader, directory.get(code), length)
    if dpi and (stated := stated_dpi(reader, main)) and not np.allclose(stated, dpi):
        unit = (reader.numbers(main.get(RESOLUTION_UNIT)) or (2,))[0]
        for code, dots in zip(RESOLUTION, dpi, strict=False):
            if isinstance(old := main[code], tags.Field) and old.kind == tags.RATIONAL:
                _overwrite_value(
                    patched, old, tags.rational_field(reader.order, dots / PER_INCH[unit]).data
                )
    return bytes(patched)


def without_orientation(block: bytes) -> bytes:
    """Return an EXIF block without its orientation tag."""
    return _remove_tags(block, (ORIENTATION,))


def with_orientation(block: bytes, orientation: int) -> bytes:
    """Return an EXIF block with a new value in its orientation tag, if it has that tag."""
    patched, (reader, main) = bytearray(block), _read_main_directory(block)
    _overwrite_number(patched, reader, main.get(ORIENTATION), orientation)
    return bytes(patched)


def has_position(block: bytes) -> bool:
    """Return whether an EXIF block has any GPS data beyond the version number."""
    gps = _read_main_directory(block)[1].get(tags.GPS_DIRECTORY)
    return isinstance(gps, dict) and bool(gps.keys() - {_GPS_VERSION})


def without_location(block: bytes) -> bytes | None:
    """Return a clean EXIF block without GPS, XMP, IPTC and makers' notes, or None if broken.

    Makers' notes go because some name the place, each in a way of its own.
    """
    if (fresh := clean_exif(block)) is None:
        return None
    reader, main = _read_main_directory(fresh)
    if _makers_note(main):
        pointer = reader.directory(reader.first, follow=False)[tags.EXIF_DIRECTORY]
        fresh = _remove_tags(fresh, (makers_notes.TAG,), reader.numbers(pointer)[0])
    return clean_exif(_remove_tags(fresh, (tags.GPS_DIRECTORY, _XMP, _IPTC, _PHOTOSHOP)))


def exif_dpi(block: bytes | None) -> tuple[float, float] | None:
    """Return the DPI across and down that a clean EXIF block states, or None."""
    return None if block is None else stated_dpi(*_read_main_directory(block))


def stated_dpi(reader: tags.Reader, directory: tags.Directory) -> tuple[float, float] | None:
    """Return the DPI across and down that a directory's tags state, or None without a real unit."""
    across, down, unit = stated_resolution(reader, directory) or (0, 0, 0)
    return (PER_INCH[unit] * across, PER_INCH[unit] * down) if unit in PER_INCH else None


def stated_resolution(
    reader: tags.Reader, directory: tags.Directory
) -> tuple[float, float, int] | None:
    """Return a directory's pixels per unit across and down, and the unit's code, or None."""
    across, down, unit = (reader.numbers(directory.get(code)) for code in RESOLUTION)
    if len(across) != 2 or len(down) != 2 or 0 in across + down:
        return None
    return across[0] / across[1], down[0] / down[1], unit[0] if unit else 2


def _read_main_directory(block: bytes) -> tuple[tags.Reader, tags.Directory]:
    """Return a reader of an EXIF block, and the block's main directory."""
    reader = tags.Reader(io.BytesIO(block))
    return reader, reader.directory(reader.first)


def _makers_note(main: tags.Directory) -> tags.Field | None:
    """Return the maker's note in a main directory's EXIF directory, or None."""
    inner = main.get(tags.EXIF_DIRECTORY)
    note = inner.get(makers_notes.TAG) if isinstance(inner, dict) else None
    return note if isinstance(note, tags.Field) else None


def _remove_tags(block: bytes, codes: Container[int], start: int | None = None) -> bytes:
    """Return a block with these tags removed from one directory, and no link to the next one.

    The directory is at `start`, or by default is the main one.
    """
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


def _overwrite_number(
    block: bytearray, reader: tags.Reader, old: tags.Field | tags.Directory | None, number: int
) -> None:
    """Overwrite a tag's single integer in a block, if the tag exists and the number fits."""
    if isinstance(old, tags.Field) and len(reader.numbers(old)) == 1:
        size = len(old.data)
        if number < 256**size:
            _overwrite_value(
                block, old, number.to_bytes(size, "little" if reader.order == "<" else "big")
            )


def _overwrite_value(block: bytearray, old: tags.Field, data: bytes) -> None:
    """Overwrite the bytes of a field's value in a block."""
    block[old.position : old.position + len(data)] = data
