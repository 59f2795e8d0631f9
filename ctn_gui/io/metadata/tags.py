"""Reading and writing the tag directories of TIFF and EXIF, with each value kept as bytes.

Pillow and tifffile decode values and guess their types again on writing, or leave EXIF out.
"""

import struct
from collections.abc import Container, Iterator
from fractions import Fraction
from typing import Any, BinaryIO, NamedTuple

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, DOUBLE = 1, 2, 3, 4, 5, 7, 12
EXIF_DIRECTORY, GPS_DIRECTORY, _INTEROP_DIRECTORY = 34665, 34853, 40965
_POINTERS = (EXIF_DIRECTORY, GPS_DIRECTORY, _INTEROP_DIRECTORY)

SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), start=1)) | {16: 8, 18: 8}
_INTEGERS = {BYTE: "B", SHORT: "H", LONG: "L", RATIONAL: "L", 13: "L", 16: "Q", 18: "Q"}
_REALS = _INTEGERS | {11: "f", DOUBLE: "d"}
_LARGEST_VALUE = 1 << 26


class Field(NamedTuple):
    """The value of one tag: its TIFF type, its bytes, and where those were in the file."""

    kind: int
    data: bytes
    position: int = 0  # of `data` in its file


Directory = dict[int, "Field | Directory"]


def number_field(order: str, kind: int, *numbers: float) -> Field:
    """Return a field of unsigned integers, doubles or a rational's parts, in order "<" or ">"."""
    return Field(kind, struct.pack(f"{order}{len(numbers)}{_REALS[kind]}", *numbers))


def rational_field(order: str, value: float) -> Field:
    """Return a RATIONAL field with the nearest fraction to a positive number."""
    most = 2**32 - 1
    ratio = Fraction(min(value, most)).limit_denominator(max(1, int(most / (value + 1))))
    return number_field(order, RATIONAL, *ratio.as_integer_ratio())


class Reader:
    """A reader of the tags of a TIFF file or an EXIF block. A broken one raises struct.error."""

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
        self,
        offset: int,
        only: Container[int] | None = None,
        depth: int = 0,
        *,
        follow: bool = True,
    ) -> Directory:
        """Return the tags at `offset`, or `only` some, without any cut short or of unknown type.

        With `follow`, a pointer to one of EXIF's directories gives that directory.
        """
        found: Directory = {}
        for tag, kind, span in self.values(offset):
            position, size = span.start, span.stop - span.start
            if not 0 < size < _LARGEST_VALUE or (only is not None and tag not in only):
                continue
            self._file.seek(position)
            value = Field(kind, self._file.read(size), position)
            if len(value.data) < size:
                continue
            if tag not in _POINTERS or not follow:
                found[tag] = value
            elif depth < 2 and (target := self.numbers(value)) and target[0]:
                try:
                    found[tag] = self.directory(target[0], depth=depth + 1)
                except struct.error:
                    continue  # editors leave such pointers dangling; the rest is still good
        return found

    def values(self, offset: int) -> Iterator[tuple[int, int, range]]:
        """Yield each tag of the directory at `offset`, its type, and the bytes of its value."""
        for entry in self.entries(offset):
            tag, kind, count, pointer = self._unpack(entry, "HH" + 2 * self._word)
            size = count * SIZES.get(kind, 0)
            position = pointer if size > self._word_size else entry + 4 + self._word_size
            yield tag, kind, range(position, position + size)

    def following(self, offset: int) -> int:
        """Return where the directory after the one at `offset` is, or 0 after the last."""
        return self._unpack(self.entries(offset).stop, self._word)[0]

    def spans(self, offset: int, depth: int = 0) -> Iterator[range]:
        """Yield the byte ranges of a directory, of its values, and of the directories below it."""
        yield range(offset, self.entries(offset).stop + self._word_size)
        below = self.directory(offset, _POINTERS, depth)
        for tag, value in self.directory(offset, follow=False).items():
            assert isinstance(value, Field)
            yield range(value.position, value.position + len(value.data))
            if tag in below:
                yield from self.spans(self.numbers(value)[0], depth + 1)

    def numbers(self, value: "Field | Directory | None") -> tuple[int, ...]:
        """Return a field's unsigned integers, or none if it is absent or holds something else."""
        return self._values(value, _INTEGERS)

    def reals(self, value: "Field | Directory | None") -> tuple[float, ...]:
        """Return a field's integers or floats, or none if it is absent or holds something else."""
        return self._values(value, _REALS)

    def _values(self, value: "Field | Directory | None", codes: dict[int, str]) -> tuple[Any, ...]:
        """Unpack a field by the struct code that `codes` gives for its type, or return nothing."""
        if not isinstance(value, Field) or value.kind not in codes:
            return ()
        code = codes[value.kind]
        count = len(value.data) // struct.calcsize(self.order + code)
        return struct.unpack_from(f"{self.order}{count}{code}", value.data)

    def entries(self, offset: int) -> range:
        """Return the file positions of the entries of the directory at `offset`."""
        (count,) = self._unpack(offset, self._count)
        start, step = offset + struct.calcsize(self.order + self._count), 4 + 2 * self._word_size
        return range(start, start + count * step, step)

    def _unpack(self, position: int, layout: str) -> tuple[int, ...]:
        """Read the numbers of a struct layout at a position, in the file's byte order."""
        self._file.seek(position)
        layout = self.order + layout
        return struct.unpack(layout, self._file.read(struct.calcsize(layout)))


def file_header(order: str, first: int = 8) -> bytes:
    """Return the eight bytes that start a TIFF whose first directory is at `first`."""
    return (b"II" if order == "<" else b"MM") + struct.pack(order + "HL", 42, first)


def encode_directory(
    directory: Directory, order: str, offset: int = 8, following: int = 0
) -> bytes:
    """Return a directory and its values, to be placed at the even position `offset`.

    `following` is the position of the next directory, if there is one.
    """
    entries, values = struct.pack(order + "H", len(directory)), b""
    start = offset + 2 + 12 * len(directory) + 4
    for tag, value in sorted(directory.items()):
        pointer = number_field(order, LONG, start + len(values))
        if isinstance(value, dict):
            values += encode_directory(value, order, start + len(values))
            value = pointer
        inline = value.data.ljust(4, b"\0")
        if len(value.data) > 4:
            values += value.data + b"\0" * (len(value.data) % 2)
            inline = pointer.data
        count = len(value.data) // SIZES[value.kind]
        entries += struct.pack(order + "HHL", tag, value.kind, count) + inline
    return entries + struct.pack(order + "L", following) + values
