"""Finding out whether an animation or a video has lost its end.

Pillow and FFmpeg stop without an error where such a file ends between two frames.
"""

import io
from typing import BinaryIO

from ctn_gui.io.formats import common
from ctn_gui.io.formats.samples import Truncated
from ctn_gui.io.formats.video import containers, matroska

_GIF_HEADER_BYTES, _GIF_DESCRIPTOR_BYTES = 13, 9
_GIF_EXTENSION, _GIF_FRAME, _GIF_END = b"!", b",", b";"
_GIF_LOOP_LABEL = b"\xff"
_NEEDED_BOXES = (b"mdat", b"moov", b"moof")
_UNKNOWN_AVI_SIZE = 0xFFFFFFFF


def check_gif(file: BinaryIO) -> None:
    """Refuse a GIF that ends before its last byte, unless it is one whole, still picture."""
    file.seek(0)
    _skip_palette(file, _read(file, _GIF_HEADER_BYTES)[10])
    frames, loops, marker = 0, False, b""
    while (following := file.read(1)) != _GIF_END:
        if not following:
            if frames == 1 and not loops and marker == _GIF_FRAME:
                return
            raise Truncated
        if following == _GIF_FRAME:
            _skip_palette(file, _read(file, _GIF_DESCRIPTOR_BYTES)[-1])
            frames += 1
        elif following != _GIF_EXTENSION:
            continue  # Pillow skips stray bytes too
        # An extension starts with its label, and a frame's data with its code size.
        marker, first = following, _read(file, 1)
        loops |= (marker, first) == (_GIF_EXTENSION, _GIF_LOOP_LABEL)
        while size := _read(file, 1)[0]:
            _read(file, size)


def check_png(file: BinaryIO) -> None:
    """Refuse an animated PNG whose later frames are cut off, though only one is opened."""
    if common.count_frames(file, "PNG") > 1:
        common.open_image(file, "PNG").verify()


def check_video(file: BinaryIO) -> None:
    """Refuse a video that is shorter than its container states."""
    head = containers.head_of(file)
    if containers.format_of(head) == containers.MP4:
        _check_boxes(file)
        return
    if containers.format_of(head) == containers.AVI:
        size = int.from_bytes(head[4:8], "little")
        needed = 0 if size == _UNKNOWN_AVI_SIZE else 8 + size
    else:
        needed = matroska.stated_length(head)
    if file.seek(0, io.SEEK_END) < needed:
        raise Truncated


def _check_boxes(file: BinaryIO) -> None:
    """Refuse an MP4 or QuickTime file whose frames or index reach past its end."""
    end, position = file.seek(0, io.SEEK_END), 0
    while position + 8 <= end:
        file.seek(position)
        size, name = int.from_bytes(file.read(4)), file.read(4)
        if size == 1:  # the size needs 64 bits
            size = int.from_bytes(_read(file, 8))
        if size < 8:  # the box runs to the end of the file
            break
        position += size
        if position > end and name in _NEEDED_BOXES:
            raise Truncated
    file.seek(0)


def _skip_palette(file: BinaryIO, flags: int) -> None:
    if flags & 0x80:
        _read(file, 3 * 2 ** (1 + (flags & 7)))


def _read(file: BinaryIO, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise Truncated
    return data
