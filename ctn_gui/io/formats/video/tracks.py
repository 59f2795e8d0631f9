"""Copying a video's tags, its chapters, and the tracks beside the one that is restored."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from ctn_gui.io.formats.video.containers import import_av, is_cover, main_track

# These tags describe how the old file was written, and a muxer writes its own.
_WRITER_TAGS = (
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "software",
    "vendor_id",
    "alpha_mode",
    "duration",
    "bps",
    "number_of_",
    "_statistics_",
)


def copyable_tags(metadata: Mapping[str, str]) -> dict[str, str]:
    """Return the tags to copy to a new file: not the old writer's, and not XMP.

    FFmpeg reads XMP as a tag too, but cannot write it.
    """
    return {
        key: text
        for key, text in metadata.items()
        if key != "xmp" and not key.lower().startswith(_WRITER_TAGS)
    }


def track_tags(track: Any) -> dict[str, str]:
    """Return a track's tags under the names that the muxers take."""
    tags = copyable_tags(track.metadata)
    if tags.get("handler_name") in ("VideoHandler", "SoundHandler"):  # the muxer's own defaults
        del tags["handler_name"]
    if "name" in tags:  # the MP4 muxer writes the title, which its demuxer calls the name
        tags.setdefault("title", tags.pop("name"))
    return tags


def timecode_tags(container: Any) -> dict[str, str]:
    """Return the timecode and the reel's name, from which a muxer makes a timecode track."""
    holders = [container, *container.streams.video[:1], *container.streams.data]
    return {
        key.lower(): text
        for holder in holders
        for key, text in holder.metadata.items()
        if key.lower() in ("timecode", "reel_name")
    }


def other_tracks(container: Any) -> list[Any]:
    """Return the tracks to copy: all except the main one and those that a muxer makes anew.

    The MP4 muxer makes the track of chapter titles, which the demuxer marks to be discarded,
    and the timecode track.
    """
    main, discarded = main_track(container), import_av().stream.Discard.all
    return [
        track
        for track in container.streams
        if track is not main
        and not (track.type == "data" and "timecode" in track.metadata)
        and not (track.type == "data" and track.discard == discarded)
    ]


def can_copy(track: Any, muxer: str, same_muxer: bool) -> bool:
    """Return whether a container takes this track, by writing a header with it."""
    av = import_av()
    if track.type == "data" and track.name is None:
        return False  # FFmpeg does not know the format, and would write it without its description
    if track.type == "attachment" or is_cover(track):
        return muxer == "matroska" or (muxer == "mp4" and is_cover(track))
    try:
        with av.open(io.BytesIO(), "w", format=muxer) as target:
            add_copy(target, track, same_muxer)
            target.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def add_copy(target: Any, track: Any, same_muxer: bool) -> Any:
    """Add a track like `track` to `target`. Return it, or None if it takes no packets."""
    if is_cover(track) and target.format.name == "matroska":
        codec = track.codec_context.name
        kind = "jpeg" if codec == "mjpeg" else codec
        name = track.metadata.get("filename", f"cover.{kind}")
        # Matroska holds a cover as an attachment, which FFmpeg reads as a track of one packet.
        track.container.seek(0)
        picture = bytes(next(track.container.demux(track)))
        added = target.add_attachment(name, f"image/{kind}", picture)
        added.metadata.update(track_tags(track))
        return None
    copy = target.add_stream_from_template(track, opaque=True)
    copy.metadata.update(track_tags(track))
    copy.disposition = track.disposition
    if same_muxer and track.type == "video" and not is_cover(track):
        copy.codec_context.codec_tag = track.codec_context.codec_tag
    is_avi_sound = target.format.name == "avi" and track.type == "audio"
    if is_avi_sound and track.codec_context.codec.canonical_name in ("mp3", "ac3"):
        # The muxer would take the block size for that of one sample, and state a wrong length.
        copy.codec_context.options = {"block_align": "0"}
        copy.codec_context.open()
    return copy


def copied_packets(container: Any, copies: Mapping[int, Any]) -> Iterator[Any]:
    """Yield the packets of the tracks whose indices `copies` has, each assigned to its copy."""
    for packet in container.demux() if copies else ():
        if packet.size and packet.stream.index in copies:
            packet.stream = copies[packet.stream.index]
            yield packet
