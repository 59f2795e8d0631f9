"""Opening a video as upright RGB frames, with what is needed to save it again."""

import struct
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data.data import COLUMNS, ROWS, TIME
from ctn_gui.io import colour
from ctn_gui.io.formats import stacked
from ctn_gui.io.formats.samples import Unreadable, check_frame, check_size
from ctn_gui.io.formats.stacked import Stored
from ctn_gui.io.formats.video import containers, encoders, inventory, planes, tracks
from ctn_gui.io.formats.video.containers import main_track, open_video
from ctn_gui.io.metadata import orientation

# The EXIF orientation for the signs of a display matrix's a, b, c and d, which take the stored
# point (x, y) to (a x + c y, b x + d y).
_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def decode(file: BinaryIO, frame: int | None = None) -> Stored:
    """Return a video as upright RGB. With `frame`, read only that one, from any length of video."""
    with open_video(file) as container:
        track = main_track(container)
        if track is None:
            raise Unreadable("it has no video")
        if track.codec_context is None:
            raise Unreadable("FFmpeg has no decoder for its video")
        check_size(track.width, track.height)
        times = frame_times(container)
    count = len(times) - 1
    check_frame(frame or 0, count)
    with open_video(file) as container:
        first, _ = next(containers.decoded_frames(container, export_side_data="venc_params"))
        stored = _described(container, first, times)
    wanted = range(count) if frame is None else range(frame, frame + 1)
    with open_video(file) as container:
        _read_frames(container, first, wanted, stored)
    if frame is None:
        file.seek(0)
        stored.encoded = file.read()
    return stored


def display_matrix(frame: Any) -> tuple[int, ...] | None:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return None if matrix is None else struct.unpack("=9i", bytes(matrix))


def orientation_of(frame: Any) -> int:
    """Return the EXIF orientation that is nearest to the frame's display matrix."""
    if (matrix := display_matrix(frame)) is None:
        return 1
    a, b, _, c, d, *_ = matrix
    nearest = (a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)
    signs: Any = tuple(np.sign(nearest).tolist())
    return _ORIENTATIONS.get(signs, 1)


def frame_times(container: Any) -> list[int]:
    """Return when each frame starts and the last one ends, in the track's time base."""
    track = main_track(container)
    shown = [
        (packet.pts, packet.dts, packet.duration)
        for packet in container.demux(track)
        if _shows_a_frame(packet)
    ]
    # AVI stores only the order of decoding. FFmpeg's presentation times for it are guesses.
    column = 1 if container.format.name == "avi" else 0
    times = sorted(packet[column] for packet in shown)
    if not times:
        raise Unreadable("it has no frames")
    for index in range(1, len(times)):  # a muxer refuses two frames at one time
        times[index] = max(times[index], times[index - 1] + 1)
    # In MP4, a packet lasts until the next is decoded, so only the last one has a frame's length.
    last_step = times[-1] - times[-2] if len(times) > 1 else 1
    return [*times, times[-1] + (shown[-1][2] or last_step)]


def _shows_a_frame(packet: Any) -> bool:
    if not packet.size or packet.is_discard:
        return False
    # VP8 has packets that only update a reference frame. Their flag show_frame is not set.
    is_vp8 = packet.stream.codec_context.codec.canonical_name == "vp8"
    return not is_vp8 or bool(memoryview(packet)[0] & 0x10)


def _read_frames(container: Any, first: Any, wanted: range, stored: Stored) -> None:
    """Give `stored` the frames, and note the side data and the interlacing that any of them has."""
    converter, turn = planes.FrameConverter(), orientation_of(first)
    model = orientation.upright(converter.to_rgb(first), turn)
    height, width, samples = model.shape
    stacked.check_header((len(wanted), height, width, 3), model.dtype)
    # The memory is laid out as in a stack, so that the clip need not be copied to become one.
    values = np.moveaxis(np.empty((height, width, len(wanted), samples), model.dtype), 2, 0)
    side_data, has_fields, done = set[str](), False, 0
    for frame, _ in islice(containers.decoded_frames(container), wanted.start, wanted.stop):
        if (frame.width, frame.height) != (first.width, first.height):
            raise Unreadable("its frames differ in size")
        values[done] = orientation.upright(converter.to_rgb(frame), turn)
        side_data.update(inventory.side_data_of(frame))
        has_fields |= frame.interlaced_frame
        done += 1
    if done < len(wanted):
        raise Unreadable(f"only {done} of its {len(wanted)} frames can be decoded")
    stored.values = values
    stored.details |= {"side_data": sorted(side_data), "has_fields": has_fields}
    if has_fields or inventory.first_field(main_track(container), first):
        stored.origin["field_axis"] = 1 if turn in orientation.TRANSPOSED else 0
        stored.own.append("interlacing")
    # The display matrix is applied to the values, and so it is not lost in another format.
    names = map(inventory.side_data_name, sorted(side_data - {"DISPLAYMATRIX"}))
    stored.own += dict.fromkeys(names)


def _described(container: Any, first: Any, times: list[int]) -> Stored:
    """Return everything about a video but its values. `first` is its first frame."""
    track = main_track(container)
    aspect = track.sample_aspect_ratio or Fraction(1)
    if orientation_of(first) in orientation.TRANSPOSED:
        aspect = 1 / aspect
    rate = _frame_rate(track, times)
    colour_tags = {tag: int(getattr(first, tag)) for tag in containers.COLOUR_TAGS}
    stored = Stored(
        values=np.empty(0),
        axes=stacked.FILM,
        spacing={TIME: (float(1 / rate), "s")},
        icc=colour.profile_for_codes(first.color_primaries, first.color_trc, grey=False),
        details={
            "times": times,
            "time_base": str(track.time_base),
            "rate": str(rate),
            "aspect": str(aspect),
            "pixels": first.format.name,
            "colour": colour_tags | {"colorspace": planes.matrix_of(first)},
            "lossless": encoders.was_lossless(track, first),
            "holds_frames": True,
        },
        own=inventory.extras_of(container),
        origin={
            "video_tags": tracks.own_tags(container.metadata),
            "video_frames": len(times) - 1,
            "video_data_tracks": any(track.type == "data" for track in tracks.others(container)),
        },
    )
    if aspect != 1:
        stored.spacing |= {ROWS: (1.0, ""), COLUMNS: (float(aspect), "")}
    return stored


def _frame_rate(track: Any, times: list[int]) -> Fraction:
    """Return the rate that the file states if the frames' times agree, or else their average."""
    steps = [later - earlier for earlier, later in pairwise(times)]
    for stated in (track.average_rate, track.guessed_rate):
        # Matroska rounds each time to a millisecond, so allow for one unit over the whole clip.
        if stated and abs(len(steps) / stated / track.time_base - sum(steps)) <= 1.5:
            return Fraction(stated)
    return len(steps) / (sum(steps) * Fraction(track.time_base))
