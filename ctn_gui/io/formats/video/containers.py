"""Recognising and opening the container of a video, and decoding its main track."""

import io
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

from ctn_gui.core.errors import InputError
from ctn_gui.io.formats.video import matroska

MP4, MATROSKA, WEBM, AVI = FORMATS = ("MP4", "Matroska", "WebM", "AVI")
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_FORMAT_OF_MUXER = {"mp4": MP4, "mov": MP4, "matroska": MATROSKA, "webm": WEBM, "avi": AVI}
_HEAD_BYTES = 128
# A video's coded file: its bytes, or its path if it is not to be held in memory.
Source = bytes | Path
# FFmpeg's own VP8 and VP9 decoders ignore alpha.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


def import_av() -> Any:
    """Return the PyAV module, or raise an InputError that says how to install it."""
    try:
        import av
    except ImportError:
        raise InputError(
            "Video needs PyAV, which the launcher installs, as does pip install av. The desktop"
            " bundle comes without it."
        ) from None
    return av


def muxer_of(head: bytes) -> str | None:
    """Return FFmpeg's name for the container that starts with these bytes, if it is one."""
    if head[4:8] == b"ftyp":
        return "mov" if head[8:12] == b"qt  " else "mp4"
    if head[4:8] in (b"moov", b"mdat", b"wide"):
        return "mov"
    if head.startswith(matroska.SIGNATURE):
        return "webm" if b"webm" in head[:64] else "matroska"
    return "avi" if head.startswith(b"RIFF") and head[8:12] == b"AVI " else None


def format_of(head: bytes) -> str | None:
    """Return which of `FORMATS` starts with these bytes, if any does."""
    return _FORMAT_OF_MUXER.get(muxer_of(head) or "")


def muxer_of_source(source: BinaryIO | Source) -> str | None:
    """Return FFmpeg's name for the container of a video file, of its path or of its bytes."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            return muxer_of(read_head(file))
    return muxer_of(source if isinstance(source, bytes) else read_head(source))


def open_video(source: BinaryIO | Source) -> Any:
    """Open a video file, its path or its bytes, from its start."""
    muxer = muxer_of_source(source)
    file: Any = io.BytesIO(source) if isinstance(source, bytes) else source
    if isinstance(source, Path):
        file = f"file:{source}"  # or FFmpeg would take a name with a colon for an address
    options = {"export_xmp": "1"} if muxer in ("mp4", "mov") else {}
    # With the format named, a playlist cannot lead to other files.
    return import_av().open(
        file, "r", format=muxer or "mp4", container_options=options, metadata_errors="replace"
    )


def is_cover(track: Any) -> bool:
    """Return whether a track is a cover picture, and not moving video."""
    return bool(track.disposition & import_av().stream.Disposition.attached_pic)


def main_track(container: Any) -> Any:
    """Return the first video track that is not a cover picture, or None."""
    return next((track for track in container.streams.video if not is_cover(track)), None)


def decoder_for(track: Any) -> Any:
    """Return a decoder that gives all of a video track's planes."""
    decoder = track.codec_context
    tags = {key.lower(): text for key, text in track.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = import_av().CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
        for tag in COLOUR_TAGS:
            setattr(decoder, tag, getattr(track.codec_context, tag))
    # Without frame threads, a codec of independent frames returns each frame with its packet.
    if not decoder.codec.intra_only and not decoder.is_open:
        decoder.thread_type = "AUTO"
    return decoder


def decoded_frames(container: Any, **options: str) -> Iterator[tuple[Any, Any]]:
    """Yield each frame of the main track, with the packet that the decoder took last.

    `options` are FFmpeg's options for the decoder.
    """
    track = main_track(container)
    decoder = decoder_for(track)
    if not decoder.is_open:
        decoder.options = options
    for packet in container.demux(track):
        if packet.size:  # an empty packet would end the decoding
            for frame in decoder.decode(packet):
                yield frame, packet
    for frame in decoder.decode(None):
        yield frame, None


def filter_graph(frame: Any, *filters: tuple[str, str]) -> Any:
    """Return a chain of filters, each given by its name and arguments, for frames like `frame`."""
    graph = import_av().filter.Graph()
    source = graph.add_buffer(template=frame, time_base=Fraction(1))
    nodes = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    return graph


def read_head(file: BinaryIO) -> bytes:
    """Return enough of a file's first bytes to tell its container, and rewind it."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    return head
