"""Taking an array out of a struct or cell of a .mat file before version 7.3, and putting it back.

scipy's loadmat and savemat would change the rest of the struct: logical arrays become uint8, and
objects cannot be written. So its bytes are kept, as MathWorks' "MAT-File Format" lays them out.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ctn_gui.io.formats.errors import TruncatedFileError

# A longer cell or struct array is a list of records, whose parts are not offered as stacks.
MOST_ELEMENTS = 100
# The classes of real numbers.
TYPES: dict[str, np.dtype[Any]] = {
    "logical": np.dtype(bool),
    **{name: np.dtype(name) for name in ("double", "single")},
    **{name: np.dtype(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}
_TAG_BYTES = 8
_INT8, _MATRIX, _COMPRESSED = 1, 14, 15
_CELL_CLASS, _STRUCT_CLASS, _NUMBER_CLASSES = 1, 2, range(6, 16)


@dataclass(frozen=True)
class Matrix:
    """One MATLAB array of any class, held as the bytes of its uncompressed element and tag."""

    element: memoryview
    order: str  # "<" or ">"

    @classmethod
    def of(cls, variable: bytes | memoryview, order: str) -> Self:
        """Return the array for a variable's bytes in a file, which may be compressed."""
        variable = memoryview(variable)
        if struct.unpack_from(f"{order}I", variable)[0] == _COMPRESSED:
            variable = memoryview(zlib.decompress(variable[_TAG_BYTES:]))
        return cls(variable, order)

    def compressed(self) -> bytes:
        """Return the array as a compressed element, as a file stores it."""
        return self._tagged(_COMPRESSED, zlib.compress(self.element))

    def named(self, name: str) -> "Matrix":
        """Return the array under another name. A part of a struct or cell has the empty one."""
        old = self._spans(3)[2]
        return self._spliced(old, self._tagged(_INT8, name.encode()) + bytes(-len(name) % 8))

    def arrays(self, name: str) -> Iterator[tuple[str, "Matrix"]]:
        """Yield the arrays of numbers inside, with paths such as `name.cube` or `name{2}`."""
        for step, span in self._children():
            child = Matrix(self.element[span], self.order)
            if child._class() in (_CELL_CLASS, _STRUCT_CLASS):
                yield from child.arrays(name + step)
            elif child._class() in _NUMBER_CLASSES:
                yield name + step, child

    def replaced(self, path: str, array: "Matrix") -> "Matrix":
        """Return a copy with `array` at a path such as `.cube`. The empty path is the whole."""
        if not path:
            return array
        for step, span in self._children():
            rest = path.removeprefix(step)
            if rest != path and rest[:1] in ".({":
                child = Matrix(self.element[span], self.order)
                return self._spliced(span, child.replaced(rest, array).element)
        raise ValueError(f"the struct has no {path}")

    def _class(self) -> int:
        """Return the code of MATLAB's class, or 0 for an empty field, which has no content."""
        spans = self._spans(1)
        return self._integers(spans[0])[0] & 0xFF if spans else 0

    def _children(self) -> Iterator[tuple[str, slice]]:
        """Yield the step that leads to each part of a struct or cell, and where that part lies."""
        if (kind := self._class()) not in (_CELL_CLASS, _STRUCT_CLASS):
            return
        if (count := math.prod(self._integers(self._spans(2)[1]))) > MOST_ELEMENTS:
            return
        # The flags, the shape and the name come first.
        spans = self._spans()[3:]
        if kind == _CELL_CLASS:
            yield from ((f"{{{number}}}", span) for number, span in enumerate(spans, 1))
            return
        (length,), text = self._integers(spans[0]), bytes(self._content(spans[1]))
        starts = range(0, len(text), length or 1)  # a struct without fields may give 0
        fields = [text[start : start + length].partition(b"\0")[0] for start in starts]
        for place, span in enumerate(spans[2:]):
            index, field = divmod(place, len(fields))
            prefix = f"({index + 1})" if count > 1 else ""
            yield f"{prefix}.{fields[field].decode()}", span

    def _spans(self, most: float = math.inf) -> list[slice]:
        """Return where the first elements inside this one lie, with their tags and padding."""
        spans: list[slice] = []
        position = _TAG_BYTES
        while position < len(self.element) and len(spans) < most:
            start, size = self._extent(position)
            if start + size > len(self.element):
                raise TruncatedFileError
            spans.append(slice(position, position := 8 * math.ceil((start + size) / 8)))
        return spans

    def _extent(self, position: int) -> tuple[int, int]:
        """Return the start and the size of an element's content. A small one's is in its tag."""
        kind, size = struct.unpack_from(f"{self.order}II", self.element, position)
        return (position + 4, kind >> 16) if kind >> 16 else (position + _TAG_BYTES, size)

    def _content(self, span: slice) -> memoryview:
        """Return the bytes of the element at `span`, without its tag and padding."""
        start, size = self._extent(span.start)
        return self.element[start : start + size]

    def _integers(self, span: slice) -> tuple[int, ...]:
        """Return the content of the element at `span` as 32-bit integers."""
        content = self._content(span)
        return struct.unpack(f"{self.order}{len(content) // 4}i", content)

    def _spliced(self, span: slice, new: bytes | memoryview) -> "Matrix":
        """Return a copy of the array in which `new` replaces the bytes at `span`."""
        content = b"".join([self.element[_TAG_BYTES : span.start], new, self.element[span.stop :]])
        return Matrix(memoryview(self._tagged(_MATRIX, content)), self.order)

    def _tagged(self, kind: int, content: bytes) -> bytes:
        """Return `content` as an element, after a tag that states its type and size."""
        return struct.pack(f"{self.order}II", kind, len(content)) + content
