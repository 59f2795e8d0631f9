"""Following the offsets in cameras' private EXIF notes, many of which count from the block."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ctn_gui.io.metadata import tags

TAG = 37500
_LONGEST_NAME = 20  # of the maker, before the directory
_ENTRY = 12
_SUB_DIRECTORY = 13
_OLYMPUS_DIRECTORIES = range(0x2010, 0x2051)


class _Pointer(NamedTuple):
    """An offset inside a maker's note, with the position and the size of what it points to."""

    place: int  # in the note
    order: str
    target: int
    size: int


def referenced_ranges(note: tags.Field) -> list[range]:
    """Return the ranges of its EXIF block that a note points to, which may lie beyond the note."""
    return [range(each.target, each.target + each.size) for each in _absolute_pointers(note)]


def relocate(note: tags.Field, position: int) -> tags.Field:
    """Return a maker's note with its offsets rewritten for a new position in its block."""
    data = bytearray(note.data)
    for place, order, target, _ in _absolute_pointers(note):
        if note.position <= target < note.position + len(data):
            struct.pack_into(order + "L", data, place, target - note.position + position)
    for order in "<>":  # Canon's notes end with their own position
        if note.position < 2**32 and data.endswith(tags.file_header(order, note.position)):
            data[-8:] = tags.file_header(order, position)
    return tags.Field(note.kind, bytes(data), position)


def _absolute_pointers(note: tags.Field) -> list[_Pointer]:
    """Return a note's offsets if they count from the start of the block, and otherwise none.

    Nikon's, Fujifilm's and Apple's notes count from their own start.
    """
    for start in range(0, _LONGEST_NAME + 1, 2):
        for order in "<>":
            if entries := _find_entries(note.data, start, order):
                pointers = list(_iter_pointers(note, entries, order))
                values = range(note.position + entries.stop, note.position + len(note.data))
                inside = sum(each.target in values for each in pointers)
                first = min((each.target for each in pointers), default=0)
                return pointers if first in values and 2 * inside >= len(pointers) else []
    return []


def _find_entries(data: bytes, start: int, order: str) -> range | None:
    """Return the positions of the entries of a directory at `start`, or None if it seems none."""
    count = int.from_bytes(data[start : start + 2], "little" if order == "<" else "big")
    entries = range(start + 2, start + 2 + count * _ENTRY, _ENTRY)
    if start < 0 or entries.stop > len(data):
        return None
    kinds = (struct.unpack_from(order + "H", data, entry + 2)[0] for entry in entries)
    return entries if sum(kind in tags.SIZES for kind in kinds) > 0.8 * count else None


def _iter_pointers(
    note: tags.Field, entries: range, order: str, *, nested: bool = False
) -> Iterator[_Pointer]:
    """Yield the offsets in some entries of a note, and in the directories one level below them."""
    for entry in entries:
        tag, kind, count, target = struct.unpack_from(order + "HHLL", note.data, entry)
        size = count * tags.SIZES.get(kind, 0)
        if target and (size > 4 or kind == _SUB_DIRECTORY):
            yield _Pointer(entry + 8, order, target, size)
            olympus = note.data.startswith(b"OLYMP\0") and tag in _OLYMPUS_DIRECTORIES
            leads_on = not nested and (kind == _SUB_DIRECTORY or olympus)
            if leads_on and (inner := _find_entries(note.data, target - note.position, order)):
                yield from _iter_pointers(note, inner, order, nested=True)
