"""Finding out whether an animation has lost its end.

Pillow stops without an error where such a file ends between two frames.
"""

from typing import BinaryIO

from ctn_gui.io.formats.errors import TruncatedFileError, read_exactly
from ctn_gui.io.formats.pictures import pillow

_GIF_HEADER_BYTES, _GIF_DESCRIPTOR_BYTES = 13, 9
_GIF_EXTENSION, _GIF_FRAME, _GIF_END = b"!", b",", b";"
_GIF_LOOP_LABEL = b"\xff"


def check_gif(file: BinaryIO) -> None:
    """Refuse a GIF that ends before its last byte, unless it is one whole, still picture."""
    file.seek(0)
    _skip_palette(file, read_exactly(file, _GIF_HEADER_BYTES)[10])
    frames, loops, marker = 0, False, b""
    while (following := file.read(1)) != _GIF_END:
        if not following:
            if frames == 1 and not loops and marker == _GIF_FRAME:
                return
            raise TruncatedFileError
        if following == _GIF_FRAME:
            _skip_palette(file, read_exactly(file, _GIF_DESCRIPTOR_BYTES)[-1])
            frames += 1
        elif following != _GIF_EXTENSION:
            continue  # Pillow skips stray bytes too
        # An extension starts with its label, and a frame's data with its code size.
        marker, first = following, read_exactly(file, 1)
        loops |= (marker, first) == (_GIF_EXTENSION, _GIF_LOOP_LABEL)
        while size := read_exactly(file, 1)[0]:
            read_exactly(file, size)


def check_png(file: BinaryIO) -> None:
    """Refuse an animated PNG whose later frames are cut off, though only one is opened."""
    if pillow.has_several_frames(file, "PNG"):
        pillow.open_image(file, "PNG").verify()


def _skip_palette(file: BinaryIO, flags: int) -> None:
    """Read past a GIF's colour table, if the flags of its descriptor say that one follows."""
    if flags & 0x80:
        read_exactly(file, 3 * 2 ** (1 + (flags & 7)))
