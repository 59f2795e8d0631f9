"""TIFF tag directories, which EXIF also uses, with each value kept as the bytes it was.

Pillow and tifffile decode values and guess their types again on writing, or leave EXIF out.
"""

import struct
from collections.abc import Container
from typing import BinaryIO, NamedTuple

BYTE, SHORT, LONG, RATIONAL, UNDEFINED = 1, 3, 4, 5, 7
EXIF_DIRECTORY, GPS_DIRECTORY, _INTEROP_DIRECTORY = 34665, 34853, 40965

_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), start=1)) | {16: 8, 18: 8}
_INTEGERS = {BYTE: "B", SHORT: "H", LONG: "L", RATIONAL: "L", 13: "L", 16: "Q", 18: "Q"}
_LARGEST_VALUE = 1 << 24


class Field(NamedTuple):
    kind: int
    data: bytes
    position: int = 0  # of `data` in its file


Directory = dict[int, "Field | Directory"]


def field(order: str, kind: int, *numbers: int) -> Field:
    """Unsigned integers, or the two parts of a rational, in the byte order "<" or ">"."""
    return Field(kind, struct.pack(f"{order}{len(numbers)}{_INTEGERS[kind]}", *numbers))


class Reader:
    """Reads a TIFF file or an EXIF block. A broken structure raises struct.error."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.seek(0)
        magic = file.read(4)
        if magic not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            raise struct.error("not a TIFF structure")
        self.order = "<" if magic.startswith(b"II") else ">"
        self._count, self._word = ("Q", "Q") if b"+" in magic else ("H", "L")
        self._word_size = struct.calcsize(self.order + self._word)
        (self.first,) = self._unpack(self._word_size, self._word)

    def directory(
        self, offset: int, only: Container[int] | None = None, depth: int = 0
    ) -> Directory:
        """The tags at `offset`, without any that are cut short or of an unknown type."""
        found: Directory = {}
        for entry in self._entries(offset):
            tag, kind, count, pointer = self._unpack(entry, "HH" + 2 * self._word)
            size = count * _SIZES.get(kind, 0)
            if not 0 < size < _LARGEST_VALUE or (only is not None and tag not in only):
                continue
            position = pointer if size > self._word_size else entry + 4 + self._word_size
            self._file.seek(position)
            value = Field(kind, self._file.read(size), position)
            if len(value.data) < size:
                continue
            if tag not in (EXIF_DIRECTORY, GPS_DIRECTORY, _INTEROP_DIRECTORY):
                found[tag] = value
            elif depth < 2 and (target := self.numbers(value)) and target[0]:
                try:
                    found[tag] = self.directory(target[0], depth=depth + 1)
                except struct.error:
                    continue  # editors leave such pointers dangling; the rest is still good
        return found

    def link(self, offset: int) -> Field:
        """The pointer from the directory at `offset` to the next one."""
        position = self._entries(offset).stop
        self._file.seek(position)
        return Field(LONG, self._file.read(4), position)

    def numbers(self, value: "Field | Directory | None") -> tuple[int, ...]:
        """A field's unsigned integers; none if it is absent or holds something else."""
        if not isinstance(value, Field) or value.kind not in _INTEGERS:
            return ()
        code = _INTEGERS[value.kind]
        count = len(value.data) // struct.calcsize(self.order + code)
        return struct.unpack_from(f"{self.order}{count}{code}", value.data)

    def _entries(self, offset: int) -> range:
        (count,) = self._unpack(offset, self._count)
        start, step = offset + struct.calcsize(self.order + self._count), 4 + 2 * self._word_size
        return range(start, start + count * step, step)

    def _unpack(self, position: int, layout: str) -> tuple[int, ...]:
        self._file.seek(position)
        layout = self.order + layout
        return struct.unpack(layout, self._file.read(struct.calcsize(layout)))


def header(order: str, first: int = 8) -> bytes:
    """The eight bytes that start a file whose first directory is at `first`."""
    return (b"II" if order == "<" else b"MM") + struct.pack(order + "HL", 42, first)


def encode(directory: Directory, order: str, offset: int = 8) -> bytes:
    """A directory and its values, to be placed at the even position `offset`."""
    entries, values = struct.pack(order + "H", len(directory)), b""
    start = offset + 2 + 12 * len(directory) + 4
    for tag, value in sorted(directory.items()):
        pointer = field(order, LONG, start + len(values))
        if isinstance(value, dict):
            values += encode(value, order, start + len(values))
            value = pointer
        inline = value.data.ljust(4, b"\0")
        if len(value.data) > 4:
            values += value.data + b"\0" * (len(value.data) % 2)
            inline = pointer.data
        count = len(value.data) // _SIZES[value.kind]
        entries += struct.pack(order + "HHL", tag, value.kind, count) + inline
    return entries + bytes(4) + values
