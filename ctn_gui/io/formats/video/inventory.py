"""Listing what a video file holds, so that a saved file can be compared with its original."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from ctn_gui.io.formats.video import containers, planes, tracks
from ctn_gui.io.formats.video.containers import is_cover, main_track, open_video

USER_DATA, CAPTIONS = "SEI_UNREGISTERED", "A53_CC"
_TRACK_KINDS = {"audio": "sound track", "attachment": "attachment"}
_INTERLACED_ORDERS = {2: "top", 3: "bottom", 4: "top", 5: "bottom"}  # FFmpeg's AVFieldOrder
# This side data describes how a frame was coded, and means nothing once it is decoded.
_CODING_SIDE_DATA = ("VIDEO_ENC_PARAMS", "FILM_GRAIN_PARAMS", "PANSCAN", "GOP_TIMECODE")
_SIDE_DATA_NAMES = {
    "DISPLAYMATRIX": "rotation or mirroring",
    "MASTERING_DISPLAY_METADATA": "mastering display",
    "CONTENT_LIGHT_LEVEL": "light levels",
    "DOVI_METADATA": "Dolby Vision metadata",
    "DOVI_RPU_BUFFER": "Dolby Vision metadata",
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "ICC_PROFILE": "colour profile",
    "S12M_TIMECODE": "timecodes of single frames",
    "STEREO3D": "stereo layout",
    "SPHERICAL": "spherical projection",
    CAPTIONS: "closed captions",
    USER_DATA: "camera's data in the frames",
}


@dataclass(frozen=True)
class Inventory:
    """The features of a video file, by names that complete "It would lose its …"."""

    exact: Mapping[str, object]  # each must come back equal
    at_least: Mapping[str, float]  # each must come back at least as great

    def missing_from(self, saved: "Inventory") -> list[str]:
        """Return the names of this inventory's features that the `saved` file lacks."""
        lost = [name for name, value in self.exact.items() if saved.exact.get(name) != value]
        lost += [name for name, least in self.at_least.items() if saved.at_least[name] < least]
        # The tags of a track that is lost need no mention.
        return [name for name in lost if name.partition(" of ")[2] not in lost]


def take_inventory(
    source: BinaryIO | containers.Source,
    other_tracks: list[int] | None = None,
    tags: Mapping[str, str] | None = None,
) -> Inventory:
    """Return the inventory of a video, from its header and its first frame.

    `other_tracks` gives the indices of the tracks to list beside the main one, and `tags` the
    file's tags to list. None lists all.
    """
    with open_video(source) as container:
        track = main_track(container)
        first, _ = next(containers.decoded_frames(container))
        exact = dict(_picture_features(track, first)) | dict(_container_features(container))
        exact |= _track_features(track, "the video track")
        for key in tag_names(tracks.copyable_tags(container.metadata) if tags is None else tags):
            exact[f"tag “{key}”"] = True
        for index, name in track_names(container, other_tracks).items():
            exact |= {name: True} | _track_features(container.streams[index], name)
    pixel_format = planes.editable_format(first.format)
    down, across = planes.subsampling(pixel_format)
    at_least = {
        "transparency": planes.has_alpha(pixel_format),
        "bit depth": planes.bit_depth(pixel_format),
        "colour resolution": 0 if len(pixel_format.components) < 3 else 1 / (down * across),
    }
    return Inventory(exact, at_least)


def track_names(container: Any, indices: list[int] | None = None) -> dict[int, str]:
    """Return names such as "aac sound track 2" for these tracks, or for all but the main one."""
    names, counts = {}, Counter[str]()
    for track in tracks.other_tracks(container):
        if indices is not None and track.index not in indices:
            continue
        name = _track_kind(track)
        if track.codec_context is not None and not is_cover(track):
            name = f"{track.codec_context.codec.canonical_name} {name}"
        counts[name] += 1
        names[track.index] = name if counts[name] == 1 else f"{name} {counts[name]}"
    return names


def extras_of(container: Any) -> list[str]:
    """Return the kinds of content that a file holds beside its frames, such as "sound"."""
    plain = {"sound track": "sound", "subtitle track": "subtitles"}
    kinds = [plain.get(kind, kind) for kind in map(_track_kind, tracks.other_tracks(container))]
    if container.chapters():
        kinds.append("chapters")
    if tracks.timecode_tags(container):
        kinds.append("timecode")
    return list(dict.fromkeys(kinds))


def first_field(track: Any, frame: Any) -> str | None:
    """Return "top" or "bottom" for interlaced video, going by a frame or else by its track."""
    if frame.interlaced_frame:
        return "top" if is_top_field_first(frame) else "bottom"
    return _INTERLACED_ORDERS.get(track.codec_context.field_order)


def is_top_field_first(frame: Any) -> bool:
    """Return the flag of an interlaced frame, which PyAV shows only to filters."""
    graph = containers.filter_graph(frame, ("select", "eq(interlace_type,TOPFIRST)"))
    graph.push(frame)
    try:
        return graph.pull() is not None
    except BlockingIOError:
        return False


def encoder_settings_in(side_data: Any) -> bytes:
    """Return the text in which x264 or x265 lists its settings. It is empty for other side data."""
    if side_data.type.name != USER_DATA:
        return b""
    text = bytes(side_data)[16:]  # after the identifier
    return text if text.startswith((b"x264 ", b"x265 ")) else b""


def side_data_of(frame: Any) -> dict[str, bytes]:
    """Return a frame's side data by FFmpeg's names, without what only describes its coding."""
    return {
        each.type.name: bytes(each)
        for each in frame.side_data[:]
        if each.type.name not in _CODING_SIDE_DATA and not encoder_settings_in(each)
    }


def side_data_name(kind: str) -> str:
    """Return words for the user for FFmpeg's name of a kind of side data."""
    return _SIDE_DATA_NAMES.get(kind, f"side data ({kind.lower().replace('_', ' ')})")


def _track_kind(track: Any) -> str:
    """Return what a track is, in words such as "sound track" or "cover picture"."""
    if is_cover(track):
        return "cover picture"
    kind = "further video" if track.type == "video" else track.type
    return _TRACK_KINDS.get(kind, f"{kind} track")


def _picture_features(track: Any, frame: Any) -> Iterator[tuple[str, object]]:
    """Yield the name and value of a video's codec, aspect, interlacing, colours and side data."""
    yield f"codec ({track.codec_context.codec.canonical_name})", True
    if track.sample_aspect_ratio not in (None, 1):
        yield "pixel aspect", round(float(track.sample_aspect_ratio), 3)
    if field := first_field(track, frame):
        yield f"interlacing ({field} field first)", True
    if not frame.format.is_rgb and len(frame.format.components) > 2:
        if frame.color_range == planes.FULL_RANGE:
            yield "full range", True
        yield "colour matrix", planes.MATRICES[planes.matrix_of(frame)]
    for name, tag in (("colour primaries", "color_primaries"), ("transfer curve", "color_trc")):
        if getattr(frame, tag) not in (0, planes.UNSPECIFIED):
            yield name, int(getattr(frame, tag))
    # Containers round the numbers in side data differently, so only its presence is compared.
    for kind in side_data_of(frame):
        yield side_data_name(kind), True


def _container_features(container: Any) -> Iterator[tuple[str, object]]:
    """Yield the name and value of a file's chapters, timecode and XMP, where it has them."""
    if chapters := container.chapters():
        starts = [round(each["start"] * each["time_base"] * 1000) for each in chapters]
        yield "chapters", starts
    if timecode := tracks.timecode_tags(container).get("timecode"):
        yield "timecode", timecode
    if "xmp" in container.metadata:
        yield "XMP metadata", True


def _track_features(track: Any, name: str) -> dict[str, object]:
    """Return the tags and flags of a track as features, each named after the track's `name`."""
    tags = tracks.track_tags(track)
    # A muxer gives every track a handler's name and the file's own time of creation.
    keys = [key for key in tag_names(tags) if key not in ("handler_name", "creation_time")]
    if tags.get("language") == "und":
        keys.remove("language")
    facts: dict[str, object] = {f"{key} of {name}": True for key in keys}
    # Of a single track of its kind, players do not ask whether it is the default.
    is_alone = sum(_track_kind(each) == _track_kind(track) for each in track.container.streams) == 1
    for flag in track.disposition:
        if not (flag.name == "default" and is_alone):
            facts[f"flag “{flag.name}” of {name}"] = True
    return facts


def tag_names(tags: Mapping[str, str]) -> list[str]:
    """Return the keys of some tags in lower case, without the timecode and empty or repeated tags.

    FFmpeg repeats some with a language, as in "location-eng".
    """
    keys = [key.lower() for key, text in tags.items() if text]
    return [key for key in keys if key.rpartition("-")[0] not in keys and key != "timecode"]
