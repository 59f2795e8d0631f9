"""Arrays that stay in their file, and are read or written one box at a time.

The boxes here follow the file's own order of axes, and have a start and a stop on every axis.
"""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box, lengths
from ctn_gui.io.formats.errors import TruncatedFileError

_RUN_BYTES = 1 << 24


class LazyArray(ABC):
    """An array in an open file. Indexing it with a box reads the values of that box."""

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = tuple(shape), dtype

    @abstractmethod
    def __getitem__(self, box: Box) -> Pixels:
        """Read a box of values into a new array."""

    def verify(self) -> None:  # noqa: B027
        """Refuse the file if its length or checksum shows damage outside the boxes read."""

    def close(self) -> None:  # noqa: B027
        """Release any decoder. The file itself stays open."""


class RawArray(LazyArray):
    """An array whose values lie one after another in a file or stream, from byte `offset` on.

    It uses ordinary reads and writes. With a memory map, a full disk or a file that another
    program shortens would end the process, and some file systems have no such maps.
    """

    def __init__(
        self,
        file: Any,
        offset: int,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        order: Literal["C", "F"] = "C",
    ) -> None:
        super().__init__(shape, dtype)
        self._file, self._offset, self.order = file, offset, order
        self._end = offset + math.prod(shape) * dtype.itemsize

    def __getitem__(self, box: Box) -> Pixels:
        values = np.empty(lengths(box), self.dtype, self.order)
        for position, shape, inner, view in self._runs(box, values):
            run = view if view.shape == shape else np.empty(shape, self.dtype)
            if self._read_into(run, position) < run.nbytes:
                raise TruncatedFileError
            if run is not view:
                view[...] = run[inner]
        return values

    def __setitem__(self, box: Box, values: Pixels) -> None:
        """Write a box of values. The file must be open for reading too."""
        for position, shape, inner, view in self._runs(box, values):
            if view.shape == shape:
                run = np.ascontiguousarray(view, self.dtype)
            else:
                run = np.zeros(shape, self.dtype)
                self._read_into(run, position)  # what other boxes have written there
                run[inner] = view
            self._file.seek(position)
            self._file.write(run.reshape(-1).view(np.uint8).data)

    def verify(self) -> None:
        """Refuse the file if it ends before the array's last value."""
        if self._file.seek(0, io.SEEK_END) < self._end:
            raise TruncatedFileError

    def memory_map(self) -> Pixels:
        """Return the whole array as a read-only memory map, which outlives the open file."""
        return np.memmap(self._file, self.dtype, "r", self._offset, self.shape, self.order)

    def _read_into(self, run: Pixels, position: int) -> int:
        """Fill a contiguous array from a position in the file. Return the number of bytes read."""
        self._file.seek(position)
        return self._file.readinto(run.reshape(-1).view(np.uint8).data)

    def _runs(self, box: Box, values: Pixels) -> Iterator[tuple[int, tuple[int, ...], Box, Pixels]]:
        """Cover a box with unbroken runs of the file, in order, of up to `_RUN_BYTES` each.

        For each run, yield its position in the file, its shape, the part of it that is inside the
        box, and the view of the box's `values` that matches this part.
        """
        shape = self.shape
        if self.order == "F":
            shape, box, values = shape[::-1], box[::-1], values.T
        strides = [self.dtype.itemsize * math.prod(shape[n + 1 :]) for n in range(len(shape))]
        # A run has one position on the axes before this one, and the whole of the axes after it.
        axis = next(n for n, stride in enumerate(strides) if stride <= _RUN_BYTES)
        step, inner = _RUN_BYTES // strides[axis], (slice(None), *box[axis + 1 :])
        for outer in np.ndindex(values.shape[:axis]):
            for first in range(0, values.shape[axis], step):
                view = values[outer][first : first + step]
                steps = zip(box, (*outer, first), strides, strict=False)
                position = sum((side.start + index) * stride for side, index, stride in steps)
                yield self._offset + position, (len(view), *shape[axis + 1 :]), inner, view


class PagedArray(LazyArray):
    """An array that is stored as pages, which `read_page` decodes one at a time by their number.

    The pages run along the first axes, whose lengths are `grid`. The last of these changes fastest.
    """

    def __init__(
        self,
        grid: Sequence[int],
        page_shape: Sequence[int],
        dtype: np.dtype[Any],
        read_page: Callable[[int], Pixels],
    ) -> None:
        super().__init__((*grid, *page_shape), dtype)
        # The last page stays decoded, since a large one is read in many boxes.
        self._grid, self._read_page = tuple(grid), lru_cache(maxsize=1)(read_page)

    def __getitem__(self, box: Box) -> Pixels:
        values = np.empty(lengths(box), self.dtype)
        for number, index in _pages_in(box, self._grid):
            values[index] = self._read_page(number)[box[len(self._grid) :]]
        return values


def pages_in_order(
    parts: Iterable[tuple[Box, Pixels]], shape: Sequence[int], grid_axes: int
) -> Iterator[Pixels]:
    """Yield the pages of an array in order, from parts that tile it and come in any order.

    The pages run along the first `grid_axes` axes. A page is held in memory until it is complete
    and its turn has come, so parts that follow the order of the pages need the least.
    """
    grid, page_shape = tuple(shape[:grid_axes]), tuple(shape[grid_axes:])
    pages: dict[int, Pixels] = {}
    filled: dict[int, int] = {}
    turn = 0
    for box, values in parts:
        for number, index in _pages_in(box, grid):
            piece = values[index]
            if number == turn and piece.shape == page_shape:
                pages[number] = piece
            else:
                if number not in pages:
                    pages[number] = np.empty(page_shape, values.dtype)
                pages[number][box[grid_axes:]] = piece
            filled[number] = filled.get(number, 0) + piece.size
            while filled.get(turn) == math.prod(page_shape):
                del filled[turn]
                yield pages.pop(turn)
                turn += 1


def _pages_in(box: Box, grid: tuple[int, ...]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield the number of each page that a box touches, and that page's index inside the box."""
    for index in np.ndindex(lengths(box)[: len(grid)]):
        number = 0
        for side, position, length in zip(box, index, grid, strict=False):
            number = number * length + side.start + position
        yield number, index
