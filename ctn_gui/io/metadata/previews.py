"""Erasing JPEG previews from metadata, where they would still show what was retouched away."""

import re

# Minolta and Sony spoil the first byte of theirs, so it is not looked for.
_START = re.compile(rb"\xd8(?=\xff[\xc0-\xc4\xdb\xdd\xe0-\xef\xfe])")
_START_OF_SCAN = 0xDA


def without_previews(block: bytes) -> bytes:
    """Return a block with zeros in the place of each JPEG stream, so that no offset changes."""
    erased = bytearray(block)
    position = 0
    while found := _START.search(block, position):
        position = found.end()
        if end := _end_of_stream(block, position):
            start, position = max(0, found.start() - 1), end
            erased[start:end] = bytes(end - start)
    return bytes(erased)


def _end_of_stream(block: bytes, position: int) -> int | None:
    """Return where the JPEG stream whose segments start at `position` ends, or None if it is none.

    A chain of segments must lead to a scan, which other data does not do by chance.
    """
    while position + 4 <= len(block) and block[position] == 0xFF and block[position + 1] >= 0xC0:
        if block[position + 1] == _START_OF_SCAN:
            end = block.find(b"\xff\xd9", position)
            return len(block) if end < 0 else end + 2
        position += 2 + int.from_bytes(block[position + 2 : position + 4])
    return None
