"""Planning how a stack is saved as a video, and finding what that would lose."""

import io
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.video import (
    containers,
    encoders,
    frames,
    inventory,
    planes,
    reading,
    tracks,
)
from ctn_gui.io.formats.video.containers import FORMATS, import_av, main_track, open_video
from ctn_gui.io.formats.video.encoders import LOSSLESS_QUALITY, Encoder
from ctn_gui.io.formats.video.writing import Plan, write

_CODED_FROM_RGB = (
    "The original's own frames are not stored with this video, so it is coded again from RGB,"
    " without the original's codec, transparency, interlacing or HDR metadata. Open the original"
    " to keep them."
)


def stream_stack(
    header: Header, parts: Iterable[Part], file: BinaryIO, quality: int | None, muxer: str
) -> None:
    """Write a stack frame by frame, in the container that FFmpeg calls `muxer`.

    A video keeps its codec if FFmpeg can write it there. Anything else becomes H.264, or VP9 in
    WebM. Without a quality, it is lossless only if its original was.
    """
    stack, rgb_frames = header.template, frames.frames_in_order(header, parts)
    plan, _ = _find_plan(stack, quality, muxer)
    if quality is not None or (index := _copyable_main_track(stack, muxer)) is None:
        write(stack, rgb_frames, file, plan)
    elif (changed := frames.find_first_change(stack, rgb_frames)) is not None:
        write(stack, changed, file, plan)
    else:
        write(
            stack, (), file, replace(plan, encoder=None, copied_tracks=[index, *plan.copied_tracks])
        )


def stream_edits(
    stack: Data, edits: frames.RgbFrames, file: BinaryIO, quality: int | None, muxer: str
) -> None:
    """Write a stack's original video with an edit, or None, for each of its frames."""
    write(stack, edits, file, _find_plan(stack, quality, muxer)[0])


def is_lossless(stack: Data) -> bool:
    """Return whether a stack comes from a video that was coded without loss."""
    details = stack_layout.source_details(stack, *FORMATS) or {}
    # Projects of format 2 may lack the key. For them, only RGB was lossless.
    return details.get("lossless", details.get("pixels") == "gbrp")


def losses(stack: Data, quality: int | None, muxer: str) -> list[str]:
    """Return a sentence for each thing that saving a stack as a video would lose or change."""
    plan, trial = _find_plan(stack, quality, muxer)
    assert plan.encoder
    found = _coding_losses(stack, plan.encoder)
    if lost := _lost_features(stack, plan, trial):
        found.append(f"The saved video will lack the original's {_join_with_and(lost)}.")
    if stack_layout.source_format(stack) in FORMATS and not frames.original_file(stack):
        found.append(_CODED_FROM_RGB)
    return found


def lost_by_replacing(file: BinaryIO, stack: Data, quality: int | None, muxer: str) -> str | None:
    """Return what would be lost if `file` is the stack's original and the stack replaced it."""
    if not (details := stack_layout.source_details(stack, *FORMATS)):
        return None
    if original := frames.original_file(stack):
        if not _is_same_file(file, original):
            return None
        return _join_with_and(_lost_features(stack, *_find_plan(stack, quality, muxer))) or None
    # Without the original's bytes, take any file with the same frame times for it.
    try:
        with open_video(file) as container:
            if reading.frame_times(container)[:-1] != list(details["times"][:-1]):
                return None
        held = inventory.take_inventory(file)
    except Exception:  # what cannot be read as a video has nothing to lose
        return None
    return (
        _join_with_and(
            held.missing_from(inventory.take_inventory(_find_plan(stack, quality, muxer)[1]))
        )
        or None
    )


def without_frames(stack: Data) -> Data:
    """Return the data without the coded frames of its video, but with the sound and other tracks.

    Data that is not a video is returned as it is.
    """
    if not (original := frames.original_file(stack)):
        return stack
    muxer = containers.muxer_of_source(original) or "mp4"
    with open_video(original) as container:
        tags = {**stack.origin["video_tags"], **tracks.timecode_tags(container)}
        sound = [each.index for each in tracks.other_tracks(container) if each.type != "video"]
    encoded, kept = io.BytesIO(), [i for i in _copyable_tracks(stack, muxer) if i in sound]
    if kept:
        write(stack, (), encoded, Plan(muxer=muxer, copied_tracks=kept))
    stored = stack.origin["stack"]
    stored = {**stored, "details": {**stored["details"], "holds_frames": False}}
    origin = {**stack.origin, "stack": stored, "video_tags": tags}
    return replace(stack, encoded=encoded.getvalue() or None, origin=origin)


def _is_same_file(file: BinaryIO, original: containers.Source) -> bool:
    """Return whether an open file is the one at a path, or has these very bytes."""
    if isinstance(original, Path):
        return os.path.samestat(os.fstat(file.fileno()), original.stat())
    file.seek(0)
    return file.read(len(original) + 1) == original


def _find_plan(stack: Data, quality: int | None, muxer: str) -> tuple[Plan, bytes]:
    """Return the first plan for saving a video whose trial succeeds, and the trial's file."""
    av, codec, failure = import_av(), None, None
    if original := frames.original_file(stack):
        with open_video(original) as container:
            codec = main_track(container).codec_context.codec.canonical_name
        pixel_format = av.VideoFormat(frames.video_details(stack)["pixels"])
        if pixel_format.has_palette or pixel_format.is_bit_stream:  # a repair adds colours
            pixel_format = planes.editable_format(pixel_format)
    else:
        lossless = encoders.wants_lossless(quality, is_lossless(stack))
        pixel_format = frames.new_pixel_format(stack, lossless)
    copied = _copyable_tracks(stack, muxer)
    for encoder in encoders.candidate_encoders(
        codec, pixel_format, muxer, quality, is_lossless(stack)
    ):
        plan = Plan(muxer=muxer, copied_tracks=copied, encoder=encoder)
        try:
            trial = _write_trial(stack, plan)
        except (ValueError, av.FFmpegError) as error:
            failure = error
            continue
        if not _is_read_as_written(trial, encoder):
            continue
        if muxer in ("mp4", "mov") and _lacks_tags(stack, trial):
            plan = replace(plan, any_tags=True)
            trial = _write_trial(stack, plan)
        return plan, trial
    raise InputError(f"FFmpeg cannot write this video as {muxer}: {failure}.")


def _write_trial(stack: Data, plan: Plan) -> bytes:
    """Return a video file with a plan's whole header, but only the stack's first frames."""
    file = io.BytesIO()
    write(stack, stack_layout.iter_frames(stack), file, plan, trial=True)
    return file.getvalue()


def _is_read_as_written(trial: bytes, encoder: Encoder) -> bool:
    """Return whether a trial file decodes with the codec and raw pixel format that were written.

    A muxer may accept a codec, or a raw pixel format, that it has no name for.
    """
    try:
        with open_video(trial) as container:
            decoder = main_track(container).codec_context
            if decoder is None or decoder.codec.canonical_name != encoder.codec:
                return False
            frame, _ = next(containers.decoded_frames(container))
    except (StopIteration, import_av().FFmpegError):
        return False
    return encoder.name != "rawvideo" or frame.format.name == encoder.pixel_format


def _lacks_tags(stack: Data, trial: bytes) -> bool:
    """Return whether a trial file lacks any of the tags of the stack's original video."""
    with open_video(trial) as container:
        saved = inventory.tag_names(container.metadata)
    return not set(inventory.tag_names(stack.origin.get("video_tags", {}))) <= set(saved)


def _wanted_tracks(stack: Data) -> list[int]:
    """Return the indices of the tracks beside the main one, less any that the user leaves out."""
    if not (source := frames.stored_file(stack)):
        return []
    with open_video(source) as container:
        with_data = stack.origin.get("video_data_tracks", True)
        return [
            each.index
            for each in tracks.other_tracks(container)
            if with_data or each.type != "data"
        ]


def _copyable_tracks(stack: Data, muxer: str) -> list[int]:
    """Return the indices of the wanted tracks beside the main one that a container can take."""
    if not (source := frames.stored_file(stack)):
        return []
    same_muxer = containers.muxer_of_source(source) == muxer
    with open_video(source) as container:
        wanted = (container.streams[index] for index in _wanted_tracks(stack))
        return [each.index for each in wanted if tracks.can_copy(each, muxer, same_muxer)]


def _copyable_main_track(stack: Data, muxer: str) -> int | None:
    """Return the index of the original's main track, if it can be copied without decoding."""
    original = frames.original_file(stack)
    if not original or containers.muxer_of_source(original) != muxer:
        return None
    with open_video(original) as container:
        track = main_track(container)
        # A copy would show the frames that an edit list hides at the end.
        hides_frames = any(entry.is_discard for entry in track.index_entries)
        if hides_frames or not tracks.can_copy(track, muxer, same_muxer=True):
            return None
        return track.index


def _lost_features(stack: Data, plan: Plan, trial: bytes) -> list[str]:
    """Return the names of what the stack's stored file has and the trial lacks."""
    if not (source := frames.stored_file(stack)):
        return []
    with open_video(source) as container:
        names = inventory.track_names(container)
    lost = [names[index] for index in _wanted_tracks(stack) if index not in plan.copied_tracks]
    if not frames.original_file(stack):
        return lost
    assert plan.encoder
    original = inventory.take_inventory(source, plan.copied_tracks, stack.origin["video_tags"])
    saved = inventory.take_inventory(trial)
    lost += original.missing_from(saved)
    # The trial has only the first frames, and later ones may have other side data.
    for kind in frames.video_details(stack)["side_data"]:
        name = inventory.side_data_name(kind)
        if name not in saved.exact and not encoders.writes_side_data(plan.encoder, kind):
            lost.append(name)
    return list(dict.fromkeys(lost))


def _coding_losses(stack: Data, encoder: Encoder) -> list[str]:
    """Return a sentence for each way in which an encoder changes the pixels or limits playing."""
    av, found = import_av(), []
    if not encoder.lossless:
        found.append(
            f"The codec {encoder.codec} is lossy: at quality {encoder.quality}, untouched pixels"
            " can change by a few levels. "
            + (
                f"Quality {LOSSLESS_QUALITY} is exact, but few players show it."
                if encoders.has_lossless_mode(encoder)
                else "A TIFF stack is exact."
            )
        )
    written = av.VideoFormat(encoder.pixel_format)
    if frames.original_file(stack):
        read = planes.bit_depth(av.VideoFormat(frames.video_details(stack)["pixels"]))
        if encoder.codec == "prores" and read > planes.bit_depth(written):
            found.append(f"FFmpeg writes the changed frames of ProRes with 10 bits, not {read}.")
    elif any(side % 2 for side in stack.pixels.shape[:2]) and encoder.name == "libx264":
        found.append("A video with an odd side is saved in a form that few players show.")
    return found


def _join_with_and(names: list[str]) -> str:
    """Return names as a phrase such as "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
