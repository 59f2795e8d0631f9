"""Writing a video file by a plan, frame by frame."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from typing import Any, BinaryIO

from ctn_gui.core.data.data import Data
from ctn_gui.io.formats.video import (
    containers,
    encoders,
    frames,
    matroska,
    planes,
    reading,
    tracks,
)
from ctn_gui.io.formats.video.containers import import_av, main_track, open_video
from ctn_gui.io.formats.video.encoders import Encoder
from ctn_gui.io.formats.video.frames import OutputFrame, RgbFrames

_TRIAL_FRAMES = 2
_UNKNOWN_LEVEL = -99


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The choices for writing a stack as a video: container, encoder and tracks to copy."""

    muxer: str
    copied_tracks: list[int]  # their indices in `Data.encoded`
    encoder: Encoder | None = None  # None writes only the copied tracks
    any_tags: bool = False  # whether MP4 gets QuickTime's free keys, in place of iTunes' fixed ones


def write(
    stack: Data, rgb_frames: RgbFrames, file: BinaryIO, plan: Plan, *, trial: bool = False
) -> None:
    """Write a stack as a video. A `trial` has the whole header, but only the first packets.

    The values come from `rgb_frames`, and all else from `stack`. `file` must be readable too.
    """
    av, source = import_av(), frames.stored_file(stack)
    with ExitStack() as opened:
        container = opened.enter_context(open_video(source)) if source else None
        chapters = container.chapters() if container else []
        options = _muxer_options(plan, frames.video_details(stack), chapters)
        target = opened.enter_context(av.open(file, "w", plan.muxer, container_options=options))
        target.metadata.update(stack.origin.get("video_tags", {}))
        packets = []
        if plan.encoder and not frames.original_file(stack):
            packets.append(_add_new_track(target, stack, rgb_frames, plan.encoder, trial))
        if source and container:
            copies, same_muxer = {}, containers.muxer_of_source(source) == plan.muxer
            target.set_chapters(chapters)
            for track in container.streams:
                if track.index in plan.copied_tracks:
                    if copy := tracks.add_copy(target, track, same_muxer):
                        copies[track.index] = copy
                elif (
                    plan.encoder and frames.original_file(stack) and track is main_track(container)
                ):
                    packets.append(
                        _add_edited_track(
                            target, stack, rgb_frames, plan.encoder, track, same_muxer, trial
                        )
                    )
            if video := main_track(target):
                video.metadata.update(tracks.timecode_tags(container))
            copied = tracks.copied_packets(opened.enter_context(open_video(source)), copies)
            packets.append(_first_of_each_track(copied, len(copies)) if trial else copied)
        aspect = _aspect_for_matroska(target, stack)
        target.start_encoding()
        for packet in heapq.merge(*packets, key=_decoding_time):
            target.mux(packet)
    if aspect:
        matroska.set_pixel_aspect(file, aspect)


def _aspect_for_matroska(target: Any, stack: Data) -> Fraction | None:
    """Return the pixel aspect that a Matroska header must be given, and reserve room for it."""
    track = main_track(target)
    if track is None or target.format.name not in ("matroska", "webm"):
        return None
    aspect = track.codec_context.sample_aspect_ratio
    if original := frames.original_file(stack):
        with open_video(original) as container:
            aspect = main_track(container).sample_aspect_ratio
    if aspect:
        track.metadata["title"] = track.metadata.get("title", "") + matroska.PLACEHOLDER
    return aspect


def _muxer_options(plan: Plan, details: Mapping[str, Any], chapters: list[Any]) -> dict[str, str]:
    """Return the options for an MP4 or QuickTime muxer. Other muxers need none."""
    if plan.muxer not in ("mp4", "mov"):
        return {}
    # The starts of the video and of the chapters are rounded to the movie's time scale.
    start = details["times"][0] * Fraction(details["time_base"])
    scale = math.lcm(chapters[0]["time_base"].denominator if chapters else 1000, start.denominator)
    # Without "unofficial", the MP4 muxer leaves out spherical and stereo metadata.
    options = {"movie_timescale": str(scale if scale <= 10**7 else 1000), "strict": "unofficial"}
    return options | ({"movflags": "use_metadata_tags"} if plan.any_tags else {})


def _add_new_track(
    target: Any, stack: Data, rgb_frames: RgbFrames, encoder: Encoder, trial: bool
) -> Iterator[Any]:
    """Add a track for frames that are made from RGB, and return its packets."""
    details = frames.video_details(stack)
    track = target.add_stream(encoder.name, _simple_rate(Fraction(details["rate"])))
    track.codec_context.sample_aspect_ratio = Fraction(details["aspect"])
    converted = frames.new_frames(stack, rgb_frames, encoder.pixel_format)
    return _start_encoding(track, stack, encoder, converted, trial)


def _add_edited_track(
    target: Any,
    stack: Data,
    rgb_frames: RgbFrames,
    encoder: Encoder,
    old: Any,
    same_muxer: bool,
    trial: bool,
) -> Iterator[Any]:
    """Add a track that replaces the original's `old` one, and return its packets."""
    decoder = old.codec_context
    same_codec = decoder.codec.canonical_name == encoder.codec
    # A template passes on what PyAV cannot set, which is all of the track's side data.
    # It takes the first encoder that has the name of the track's decoder.
    if same_codec and encoders.default_encoder(decoder.name) == encoder.name:
        track = target.add_stream_from_template(old, opaque=False)
        context = track.codec_context
        context.extradata, context.level = None, _UNKNOWN_LEVEL
        if not encoders.keeps_bit_rate(encoder):
            context.bit_rate = 0
        if target.format.flags & import_av().format.Flags.global_header.value:
            context.flags |= import_av().codec.context.Flags.global_header
    else:
        track = target.add_stream(encoder.name)
        context = track.codec_context
        context.field_order = decoder.field_order
        if same_codec:
            context.profile = decoder.profile
    if same_codec and same_muxer and decoder.pix_fmt == encoder.pixel_format:
        context.codec_tag = decoder.codec_tag
    context.framerate = _simple_rate(
        old.average_rate or Fraction(frames.video_details(stack)["rate"])
    )
    if old.sample_aspect_ratio:
        context.sample_aspect_ratio = old.sample_aspect_ratio
    track.metadata.update(tracks.track_tags(old))
    track.disposition = old.disposition
    edited = frames.edited_frames(stack, rgb_frames, encoder.pixel_format)
    return _start_encoding(track, stack, encoder, edited, trial, decoder if same_codec else None)


def _start_encoding(
    track: Any,
    stack: Data,
    encoder: Encoder,
    to_write: Iterator[OutputFrame],
    trial: bool,
    decoder: Any = None,
) -> Iterator[Any]:
    """Open a track's encoder for these frames, and return their packets.

    `decoder` is the original's, if that has the same codec.
    """
    details, context, first = frames.video_details(stack), track.codec_context, next(to_write)
    times, time_base = _frame_times(details, track.container.format.name)
    track.time_base = time_base
    # The encoder only counts frames, since some codecs take few time bases.
    context.time_base = 1 / context.framerate
    context.width, context.height = first.frame.width, first.frame.height
    context.pix_fmt = encoder.pixel_format
    for tag in containers.COLOUR_TAGS:
        setattr(context, tag, getattr(first.frame, tag))
    if details.get("has_fields") and frames.original_file(stack):
        flags = import_av().codec.context.Flags
        context.flags |= flags.interlaced_dct | flags.interlaced_me
    if track.container.format.name == "avi":
        context.max_b_frames = 0  # AVI cannot store the order in which frames are shown
    track.set_display_matrix(reading.display_matrix(first.frame))
    encoders.configure_encoder(context, encoder, first.frame, details.get("side_data", []))
    if location := planes.chroma_location(first.frame):
        context.options["chroma_sample_location"] = location
    context.open()
    # An independent frame that did not change is copied, and so loses nothing.
    can_copy = bool(decoder and decoder.codec.intra_only and not trial)
    can_copy = can_copy and not encoder.lossless and decoder.extradata == context.extradata
    every = islice(chain([first], to_write), _TRIAL_FRAMES if trial else None)
    return _set_packet_times(
        _encode_frames(track, every, can_copy), times, time_base, context.reorder_depth
    )


def _encode_frames(track: Any, to_write: Iterable[OutputFrame], can_copy: bool) -> Iterator[Any]:
    """Encode frames and yield their packets, with the frames' numbers as their times.

    With `can_copy`, an unchanged frame gives the original's packet instead.
    """
    kinds = import_av().video.frame.PictureType
    for number, each in enumerate(to_write):
        if can_copy and each.packet is not None:
            each.packet.stream, each.packet.pts = track, number
            yield each.packet
            continue
        frame = each.frame
        frame.pts, frame.duration, frame.time_base = number, 1, track.codec_context.time_base
        # Key frames stay where they were, as chapters may start on them.
        frame.pict_type = kinds.I if frame.key_frame else kinds.NONE
        yield from track.encode(frame)
    yield from track.encode()


def _set_packet_times(
    packets: Iterable[Any], times: list[int], time_base: Fraction, delay: int
) -> Iterator[Any]:
    """Yield the packets with each frame's number replaced by its time.

    An encoder that reorders frames needs them decoded `delay` frames before they are shown.
    x265's own decoding times are undefined in a clip that is no longer than that.
    """
    for decoded, packet in enumerate(packets, -delay):
        shown = packet.pts
        packet.pts, packet.duration = times[shown], times[shown + 1] - times[shown]
        packet.dts = times[decoded] if decoded >= 0 else times[0] + decoded * (times[1] - times[0])
        packet.time_base = time_base
        yield packet


def _frame_times(details: Mapping[str, Any], muxer: str) -> tuple[list[int], Fraction]:
    """Return when each frame starts and the last one ends, and the unit of those times."""
    times, time_base = list(details["times"]), Fraction(details["time_base"])
    if muxer == "avi":
        # AVI has one entry for each unit of time, so an even video counts in frames.
        length = 1 / Fraction(details["rate"])
        counted = [round(time * time_base / length) for time in times]
        if counted == list(range(counted[0], counted[0] + len(times))):
            return counted, length
    return times, time_base


def _simple_rate(rate: Fraction) -> Fraction:
    """Return the rate with a small denominator. That of an uneven video can have a huge one."""
    return rate.limit_denominator(1001) if rate >= 1 else 1 / (1 / rate).limit_denominator(1001)


def _first_of_each_track(packets: Iterable[Any], count: int) -> Iterator[Any]:
    """Yield only the first packet of each of `count` tracks."""
    seen = set()
    for packet in packets:
        if packet.stream.index not in seen:
            seen.add(packet.stream.index)
            yield packet
        if len(seen) == count:
            return


def _decoding_time(packet: Any) -> Fraction:
    """Return the time in seconds at which a packet is decoded."""
    time = packet.pts if packet.dts is None else packet.dts
    return (time or 0) * packet.time_base
