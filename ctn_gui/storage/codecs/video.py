"""MP4 and QuickTime through PyAV, which is optional. Sound is copied, and never coded again."""

import io
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data import COLUMNS, ROWS, TIME, Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.pixels import Pixels
from ctn_gui.storage import colour
from ctn_gui.storage.codecs import stacked
from ctn_gui.storage.codecs.samples import Unreadable, check_frame, check_size
from ctn_gui.storage.codecs.stacked import Stored

NAME = "MP4"
LOSSLESS = 100
_USUAL_QUALITY = 95
_COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_BT_709 = dict.fromkeys(_COLOUR_TAGS, 1)
_MATRICES = {1: "bt709", 4: "fcc", 7: "smpte240m", 9: "bt2020"}  # any other is BT.601's
_FULL_RANGE = 2
# By default the scaler truncates, and so each round trip would darken the picture.
_SCALING = ("lanczos", "accurate_rnd", "full_chroma_int", "full_chroma_inp")
_OF_THE_OLD_FILE = ("major_brand", "minor_version", "compatible_brands", "encoder")


def library() -> Any:
    try:
        import av
    except ImportError:
        raise InputError(
            "Video needs PyAV, which the launcher installs, as does pip install av. The desktop"
            " bundle comes without it."
        ) from None
    return av


def decode(file: BinaryIO, frame: int | None = None) -> Stored:
    """Upright RGB. With `frame`, only that one, however long the video is."""
    is_quicktime = file.read(12)[8:] == b"qt  "
    with _open(file) as source:
        stream = _video_of(source)
        shown = (each for each in source.demux(stream) if each.size and not each.is_discard)
        lengths = {each.pts: each.duration for each in shown}
        count = len(lengths)
    with _open(file) as source:
        stream = _video_of(source)
        coded, stream.thread_type = stream.codec_context, "AUTO"
        deep = coded.format.components[0].bits > 8
        shape = (count if frame is None else 1, coded.height, coded.width, 3)
        check_size(coded.width, coded.height)
        check_frame(frame or 0, count)
        stacked.check_header(shape, dtype := np.dtype(np.uint16 if deep else np.uint8))
        values, turns = np.empty(shape, dtype), 0
        times: list[int] = []
        flags = library().video.reformatter.Interpolation
        exactly = flags.LANCZOS | flags.ACCURATE_RND | flags.FULL_CHR_H_INT  # as `_SCALING`
        for index, each in enumerate(source.decode(stream)):
            if frame in (None, index):
                values[len(times)] = each.to_ndarray(
                    format="rgb48le" if deep else "rgb24", interpolation=exactly
                )
                times.append(each.pts)
                turns = round(each.rotation / 90) % 4
            if len(times) == len(values):
                break
        if len(times) < len(values):
            raise Unreadable(f"only {len(times)} of its {count} frames can be decoded")
        aspect = stream.sample_aspect_ratio or Fraction(1)
        aspect = 1 / aspect if turns % 2 else aspect
        rate = Fraction(stream.average_rate or 1 / Fraction(str(stacked.USUAL_FRAME_SECONDS)))
        details = {
            "times": [*times, times[-1] + lengths.get(times[-1], 1)],
            "time_base": str(stream.time_base),
            "rate": str(rate),
            "aspect": str(aspect),
            "pixels": coded.pix_fmt,
            "colour": {tag: int(getattr(coded, tag)) for tag in _COLOUR_TAGS},
        }
        told = {k: text for k, text in source.metadata.items() if k not in _OF_THE_OLD_FILE}
        stored = Stored(
            values=np.rot90(values, turns, axes=(1, 2)),
            axes=stacked.FILM,
            spacing={TIME: (float(1 / rate), "s")},
            icc=colour.profile_for_codes(coded.color_primaries, coded.color_trc, grey=False),
            details=details,
            origin={"video_tags": told, "video_frames": count},
        )
        if aspect != 1:
            stored.spacing |= {ROWS: (1.0, ""), COLUMNS: (float(aspect), "")}
        if len(source.streams) > 1 + len(_copied(source)):
            stored.losses.append("Tracks other than the video, sound and subtitles are not saved.")
        if frame is None and _copied(source):
            stored.encoded = _without_video(file, "mov" if is_quicktime else "mp4")
            stored.own.append("sound" if source.streams.audio else "subtitles")
    return stored


def encode(stack: Data, file: BinaryIO, quality: int | None, container: str = "mp4") -> None:
    """As H.264. Without a quality, it is lossless only if its source was."""
    av, frames = library(), stacked.frames_of(stack)
    details = _details(stack, len(frames))
    lossless = is_lossless(stack, quality)
    rate_factor = 0 if lossless else 6 + (LOSSLESS - (quality or _USUAL_QUALITY)) * 0.4
    told = stack.origin.get("video_tags", {})
    flags = {"movflags": "use_metadata_tags"} if any("." in key for key in told) else {}
    with av.open(file, "w", format=container, options=flags) as target:
        target.metadata.update(told)
        stream = target.add_stream(
            "libx264rgb" if lossless else "libx264",
            Fraction(details["rate"]),
            {"crf": f"{rate_factor:.1f}"},
        )
        coded, tags = stream.codec_context, details["colour"]
        stream.time_base = coded.time_base = Fraction(details["time_base"])
        coded.height, coded.width = frames.shape[1:3]
        coded.sample_aspect_ratio = Fraction(details["aspect"])
        coded.pix_fmt = "rgb24" if lossless else _pixel_format(frames, details["pixels"])
        if lossless:
            tags = tags | {"colorspace": 0, "color_range": _FULL_RANGE}
        elif details["pixels"] == "gbrp":
            tags = tags | {"colorspace": 1, "color_range": 1}
        for tag, value in tags.items():
            setattr(coded, tag, value)
        sound = _remuxed(stack.encoded, target) if "times" in details and stack.encoded else []
        times = details.get("times") or range(len(frames) + 1)
        lengths = dict(zip(times, np.diff(times).tolist(), strict=False))
        for packet in _packets(stream, frames, times, tags):
            packet.duration = lengths[packet.pts]
            while sound and sound[-1].pts * sound[-1].time_base < packet.dts * packet.time_base:
                target.mux(sound.pop())
            target.mux(packet)
        target.mux(sound[::-1])


def is_lossless(stack: Data, quality: int | None) -> bool:
    was = (stacked.details_for(stack, NAME) or {}).get("pixels") == "gbrp"
    return stack.pixels.dtype == np.uint8 and (quality == LOSSLESS if quality else was)


def losses(stack: Data, quality: int | None) -> list[str]:
    library()
    if is_lossless(stack, quality):
        return []
    found = [
        f"MP4 is lossy: at quality {quality or _USUAL_QUALITY}, untouched pixels can change by a"
        f" few levels. TIFF is exact, as is quality {LOSSLESS} in 8 bits, which few players show."
    ]
    if any(side % 2 for side in stack.pixels.shape[:2]):
        found.append("A video with an odd side is saved in a form that few players show.")
    return found


def _open(file: BinaryIO) -> Any:
    file.seek(0)
    # With the format named, a playlist cannot lead to other files.
    return library().open(file, "r", format="mp4", metadata_errors="replace")


def _video_of(source: Any) -> Any:
    if not source.streams.video:
        raise Unreadable("it has no video")
    return source.streams.video[0]


def _copied(source: Any) -> list[Any]:
    return [
        each for each in (*source.streams.audio, *source.streams.subtitles) if each.codec_context
    ]


def _without_video(file: BinaryIO, container: str) -> bytes:
    with library().open(kept := io.BytesIO(), "w", format=container) as target:
        target.mux(_remuxed(file, target)[::-1])
    return kept.getvalue()


def _remuxed(file: BinaryIO | bytes, target: Any) -> list[Any]:
    """Gives `target` the file's sound and subtitles. Returns their packets, the latest first."""
    with _open(io.BytesIO(file) if isinstance(file, bytes) else file) as source:
        copies, packets = {}, []
        for stream in _copied(source):
            copies[stream.index] = target.add_stream_from_template(stream, opaque=True)
            copies[stream.index].metadata.update(stream.metadata)
        for packet in source.demux(*_copied(source)):
            if packet.dts is not None:
                packet.stream = copies[packet.stream.index]
                packets.append(packet)
    return sorted(packets, key=lambda each: each.dts * each.time_base)[::-1]


def _details(stack: Data, count: int) -> Mapping[str, Any]:
    kept = stacked.details_for(stack, NAME)
    if kept and len(kept["times"]) == count + 1:
        return kept
    seconds = stacked.frame_seconds(stack) or stacked.USUAL_FRAME_SECONDS
    length = Fraction(seconds).limit_denominator(60_000) or Fraction(1, 60_000)
    timing = {"time_base": str(length), "rate": str(1 / length)}
    return timing | {"aspect": "1", "pixels": "yuv420p", "colour": _BT_709}


def _pixel_format(frames: Pixels, source: str) -> str:
    """The source's resolution of colour, which half of an odd side cannot have."""
    odd = any(side % 2 for side in frames.shape[1:3])
    sampling = "444" if odd or "444" in source else "422" if "422" in source else "420"
    return f"yuv{sampling}p" + "10le" * (frames.itemsize > 1)


def _packets(stream: Any, frames: Pixels, times: Any, tags: Mapping[str, int]) -> Iterator[Any]:
    av, coded = library(), stream.codec_context
    rgb, graph = "rgb48le" if frames.itemsize > 1 else "rgb24", av.filter.Graph()
    # Only the filter can put the colour samples on the left, where H.264 has them.
    scaling = {
        "flags": "+".join(_SCALING),
        "out_chroma_loc": "left",
        "out_color_matrix": _MATRICES.get(tags["colorspace"], "bt601"),
        "out_range": "full" if tags["color_range"] == _FULL_RANGE else "limited",
    }
    source = {"width": coded.width, "height": coded.height, "time_base": coded.time_base}
    graph.link_nodes(
        graph.add_buffer(format=rgb, **source),
        *([] if coded.pix_fmt == rgb else [graph.add("scale", **scaling)]),
        graph.add("format", coded.pix_fmt),
        graph.add("buffersink"),
    ).configure()
    for samples, time in zip(frames, times, strict=False):
        coloured = np.ascontiguousarray(np.broadcast_to(samples, (*samples.shape[:2], 3)))
        graph.push(av.VideoFrame.from_ndarray(coloured, rgb))
        frame = graph.pull()
        frame.pts, frame.time_base = time, coded.time_base
        yield from stream.encode(frame)
    yield from stream.encode()
