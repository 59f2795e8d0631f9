"""Video files, through PyAV, which is optional.

A video is opened as upright RGB, and `Data.encoded` holds the file that it came from. A header has
that file's path instead. Saving decodes the file again, frame by frame, and changes only the pixels
that differ from it. All else is copied. What would be lost is found by a trial save, and not from a
list of what formats hold.
"""

from ctn_gui.io.formats.video.containers import AVI, FORMATS, MATROSKA, MP4, WEBM, muxer_of
from ctn_gui.io.formats.video.frames import FrameEdit, original_file
from ctn_gui.io.formats.video.planning import (
    is_lossless,
    losses,
    lost_by_replacing,
    stream_edits,
    stream_stack,
    without_frames,
)
from ctn_gui.io.formats.video.reading import open_stack

__all__ = [
    "AVI",
    "FORMATS",
    "MATROSKA",
    "MP4",
    "WEBM",
    "FrameEdit",
    "is_lossless",
    "losses",
    "lost_by_replacing",
    "muxer_of",
    "open_stack",
    "original_file",
    "stream_edits",
    "stream_stack",
    "without_frames",
]
