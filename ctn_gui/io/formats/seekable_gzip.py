"""Reading a gzip file at any position. Python's own reader starts again for each step back."""

import io
import zlib
from bisect import bisect_right
from typing import Any, BinaryIO, NamedTuple

SIGNATURE = b"\x1f\x8b"
_GZIP_FORMAT = 16 + zlib.MAX_WBITS
_PACKED_CHUNK, _CHUNK = 1 << 16, 1 << 20
_FIRST_SPACING, _MOST_CHECKPOINTS = 1 << 24, 256  # each takes about 100 kB


class _Checkpoint(NamedTuple):
    """The decompressor's state at one position of the content."""

    position: int
    offset: int  # of the next packed byte in the file
    decompressor: Any


class SeekableGzip(io.BufferedIOBase):
    """The content of a gzip file. Seeking goes on from the nearest checkpoint that it has passed.

    Reading raises zlib.error if the file is damaged, and EOFError if it ends too soon.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._spacing = file, _FIRST_SPACING
        self._position, self._offset = 0, 0
        self._decompressor = zlib.decompressobj(_GZIP_FORMAT)
        self._checkpoints = [_Checkpoint(0, 0, self._decompressor.copy())]

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        """Go to a position from the start, or to the end if that comes first."""
        assert whence == io.SEEK_SET
        index = bisect_right(self._checkpoints, position, key=lambda each: each.position)
        nearest = self._checkpoints[index - 1]
        if not nearest.position <= self._position <= position:
            self._position, self._offset = nearest.position, nearest.offset
            self._decompressor = nearest.decompressor.copy()
        while self._position < position and self._next_chunk(position - self._position):
            pass
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        """Return the next `size` bytes, or fewer at the end."""
        assert size is not None and size >= 0
        chunks = []
        while size and (chunk := self._next_chunk(size)):
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    def _next_chunk(self, most: int) -> bytes:
        """Return at least one more byte of the content and at most `most`, or none at its end."""
        while True:
            self._file.seek(self._offset)
            packed = self._file.read(_PACKED_CHUNK)
            if self._decompressor.eof:
                # Stray bytes after the checksum do no harm, and gzip's own program ignores them.
                if not packed.startswith(SIGNATURE):
                    return b""
                self._decompressor = zlib.decompressobj(_GZIP_FORMAT)
            state = self._decompressor
            chunk = state.decompress(packed, min(most, _CHUNK))
            self._offset += len(packed) - len(state.unused_data or state.unconsumed_tail)
            self._position += len(chunk)
            if chunk:
                self._add_checkpoint()
                return chunk
            if not packed and not state.eof:
                raise EOFError

    def _add_checkpoint(self) -> None:
        """Keep the present state if it lies far past the last, and thin out too many of them."""
        if (
            self._position < self._checkpoints[-1].position + self._spacing
            or self._decompressor.eof
        ):
            return
        self._checkpoints.append(
            _Checkpoint(self._position, self._offset, self._decompressor.copy())
        )
        if len(self._checkpoints) > _MOST_CHECKPOINTS:
            self._checkpoints, self._spacing = self._checkpoints[::2], 2 * self._spacing
