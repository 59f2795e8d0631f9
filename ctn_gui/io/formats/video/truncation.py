"""Finding out whether a video has lost its end.

FFmpeg stops without an error where a file ends between two frames.
"""

import io
from typing import BinaryIO

from ctn_gui.io.formats.errors import TruncatedFileError, read_exactly
from ctn_gui.io.formats.video import containers, matroska

_NEEDED_BOXES = (b"mdat", b"moov", b"moof")
_UNKNOWN_AVI_SIZE = 0xFFFFFFFF


def check_video(file: BinaryIO) -> None:
    """Refuse a video that is shorter than its container states."""
    head = containers.read_head(file)
    if containers.format_of(head) == containers.MP4:
        _check_boxes(file)
        return
    if containers.format_of(head) == containers.AVI:
        size = int.from_bytes(head[4:8], "little")
        needed = 0 if size == _UNKNOWN_AVI_SIZE else 8 + size
    else:
        needed = matroska.stated_length(head)
    if file.seek(0, io.SEEK_END) < needed:
        raise TruncatedFileError


def _check_boxes(file: BinaryIO) -> None:
    """Refuse an MP4 or QuickTime file whose frames or index reach past its end."""
    end, position = file.seek(0, io.SEEK_END), 0
    while position + 8 <= end:
        file.seek(position)
        size, name = int.from_bytes(file.read(4)), file.read(4)
        if size == 1:  # the size needs 64 bits
            size = int.from_bytes(read_exactly(file, 8))
        if size < 8:  # the box runs to the end of the file
            break
        position += size
        if position > end and name in _NEEDED_BOXES:
            raise TruncatedFileError
    file.seek(0)
