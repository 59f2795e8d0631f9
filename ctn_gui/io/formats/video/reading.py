"""Opening a video as upright RGB frames, with what is needed to save it again."""

import struct
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ctn_gui.core.data.data import COLUMNS, ROWS, TIME
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box, lengths
from ctn_gui.io import colour
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.lazy_arrays import LazyArray
from ctn_gui.io.formats.samples import check_picture_size
from ctn_gui.io.formats.stack_layout import StoredStack
from ctn_gui.io.formats.video import containers, encoders, inventory, planes, tracks, truncation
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
# The last frames stay decoded, so that the next box may overlap them.
_RECENT_FRAMES, _RECENT_PIXELS = 32, 100_000_000
# Seeking restarts the decoder, which pays only if it skips this many frames.
_WORTH_SEEKING = 16


class _Timeline(NamedTuple):
    """When a video's frames are shown, and at which of them decoding can start."""

    times: list[int]  # when each frame starts and the last one ends, in the track's time base
    key_frames: list[int]  # their indices; empty if a frame's time does not tell its index


def open_stack(file: BinaryIO) -> StoredStack:
    """Read a video's frame times, metadata and first frame, and leave the others in the file."""
    truncation.check_video(file)
    with open_video(file) as container:
        track = main_track(container)
        if track is None:
            raise UnreadableFileError("it has no video")
        if track.codec_context is None:
            raise UnreadableFileError("FFmpeg has no decoder for its video")
        check_picture_size(track.width, track.height)
        timeline = _read_timeline(container)
    with open_video(file) as container:
        first, _ = next(containers.decoded_frames(container, export_side_data="venc_params"))
        stored = _read_metadata(container, first, timeline.times)
        track_has_fields = inventory.first_field(main_track(container), first) is not None
    stored.values = _FrameArray(file, first, timeline, stored, track_has_fields)
    return stored


class _FrameArray(LazyArray):
    """A video's frames as upright RGB, N × H × W × 3 or 4, decoded as they are read.

    Any frame may be interlaced or have side data, so reading frames also completes `stored`.
    """

    def __init__(
        self,
        file: BinaryIO,
        first: Any,
        timeline: _Timeline,
        stored: StoredStack,
        track_has_fields: bool,
    ) -> None:
        self._file, self._stored = file, stored
        self._times, self._key_frames = timeline
        self._converter, self._turn = planes.FrameConverter(), orientation_of(first)
        self._size = first.width, first.height
        self._extras, self._track_has_fields = list(stored.format_only), track_has_fields
        self._side_data, self._has_fields = set[str](), False
        self._container: Any = None
        self._frames: Iterator[tuple[Any, Any]] = iter(())
        self._position = 0  # the index of the frame that `_frames` gives next
        kept = min(_RECENT_FRAMES, _RECENT_PIXELS // (first.width * first.height))
        self._recent: deque[Any] = deque(maxlen=max(1, kept))  # the frames before `_position`
        samples = self._convert(first)
        super().__init__((len(self._times) - 1, *samples.shape), samples.dtype)
        self._update_metadata()

    def __getitem__(self, box: Box) -> Pixels:
        """Decode a box of frames. Only its own rows and columns are converted to RGB."""
        wanted, (count, height, width, samples) = box[0], lengths(box)
        area = orientation.stored_box(box[1:3], self._turn, self._size[::-1])
        self._go_to(wanted.start)
        # The memory is laid out as in a stack, so that the clip need not be copied to become one.
        values = np.moveaxis(np.empty((height, width, count, samples), self.dtype), 2, 0)
        for index in range(wanted.start, wanted.stop):
            values[index - wanted.start] = self._convert(self._frame(index), area)[..., box[3]]
        self._update_metadata()
        return values

    def close(self) -> None:
        """Close the container that frames are being decoded from, if one is open."""
        if self._container is not None:
            self._frames = iter(())
            self._container.close()
            self._container = None
            self._recent.clear()

    def _frame(self, index: int) -> Any:
        """Return one of the recent frames, or decode up to a later one."""
        while self._position <= index:
            if (decoded := next(self._frames, None)) is None:
                raise UnreadableFileError(
                    f"only {self._position} of its {self.shape[0]} frames can be decoded"
                )
            self._recent.append(decoded[0])
            self._position += 1
        return self._recent[index - self._position]

    def _go_to(self, index: int) -> None:
        """Put the decoder where `_frame` reaches this frame soonest."""
        earlier = bisect_right(self._key_frames, index)
        key_frame = self._key_frames[earlier - 1] if earlier else 0
        is_ahead = self._container is not None and index >= self._position - len(self._recent)
        if is_ahead and key_frame < self._position + _WORTH_SEEKING:
            return
        self._rewind()
        if key_frame and not self._seek(key_frame):
            self._key_frames = []
            self._rewind()

    def _seek(self, key_frame: int) -> bool:
        """Move a fresh decoder to a key frame. Return whether that very frame comes next."""
        time = self._times[key_frame]
        try:
            self._container.seek(time, stream=main_track(self._container))
            # The frames before it may lack their references.
            later = (each for each in self._frames if each[0].pts is None or each[0].pts >= time)
            first = next(later, None)
        except containers.import_av().FFmpegError:
            return False
        if first is None or first[0].pts != time or not first[0].key_frame:
            return False
        self._frames, self._position = chain([first], self._frames), key_frame
        return True

    def _rewind(self) -> None:
        """Start decoding again at the first frame."""
        self.close()
        self._container = open_video(self._file)
        self._frames, self._position = containers.decoded_frames(self._container), 0

    def _convert(self, frame: Any, area: Box | None = None) -> Pixels:
        """Return a frame or a stored area of it as upright RGB. Note its side data and fields."""
        if (frame.width, frame.height) != self._size:
            raise UnreadableFileError("its frames differ in size")
        self._side_data.update(inventory.side_data_of(frame))
        self._has_fields |= frame.interlaced_frame
        return orientation.apply_orientation(self._converter.to_rgb(frame, area), self._turn)

    def _update_metadata(self) -> None:
        """Put the side data and the interlacing of the frames read so far into `stored`."""
        stored, own = self._stored, list(self._extras)
        found = {"side_data": sorted(self._side_data), "has_fields": self._has_fields}
        stored.details = stored.details | found
        if self._has_fields or self._track_has_fields:
            stored.origin["field_axis"] = 1 if self._turn in orientation.TRANSPOSED else 0
            own.append("interlacing")
        # The display matrix is applied to the values, and so it is not lost in another format.
        names = map(inventory.side_data_name, sorted(self._side_data - {"DISPLAYMATRIX"}))
        stored.format_only = [*own, *dict.fromkeys(names)]


def display_matrix(frame: Any) -> tuple[int, ...] | None:
    """Return the nine numbers of a frame's display matrix, or None if it has none."""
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
    return _read_timeline(container).times


def _read_timeline(container: Any) -> _Timeline:
    """Read the frames' times and the key frames from all of a video's packets, decoding none."""
    track = main_track(container)
    shown = [
        (packet.pts, packet.dts, packet.duration, packet.is_keyframe)
        for packet in container.demux(track)
        if _shows_a_frame(packet)
    ]
    # AVI stores only the order of decoding. FFmpeg's presentation times for it are guesses.
    column = 1 if container.format.name == "avi" else 0
    times = sorted(packet[column] for packet in shown)
    if not times:
        raise UnreadableFileError("it has no frames")
    key_frames = sorted(bisect_left(times, packet[column]) for packet in shown if packet[3])
    if len(set(times)) < len(times) or (column and track.codec_context.has_b_frames):
        key_frames = []
    for index in range(1, len(times)):  # a muxer refuses two frames at one time
        times[index] = max(times[index], times[index - 1] + 1)
    # In MP4, a packet lasts until the next is decoded, so only the last one has a frame's length.
    last_step = times[-1] - times[-2] if len(times) > 1 else 1
    return _Timeline([*times, times[-1] + (shown[-1][2] or last_step)], key_frames)


def _shows_a_frame(packet: Any) -> bool:
    """Return whether decoding a packet gives a frame that a player shows."""
    if not packet.size or packet.is_discard:
        return False
    # VP8 has packets that only update a reference frame. Their flag show_frame is not set.
    is_vp8 = packet.stream.codec_context.codec.canonical_name == "vp8"
    return not is_vp8 or bool(memoryview(packet)[0] & 0x10)


def _read_metadata(container: Any, first: Any, times: list[int]) -> StoredStack:
    """Return everything about a video but its values. `first` is its first frame."""
    track = main_track(container)
    aspect = track.sample_aspect_ratio or Fraction(1)
    if orientation_of(first) in orientation.TRANSPOSED:
        aspect = 1 / aspect
    rate = _frame_rate(track, times)
    colour_tags = {tag: int(getattr(first, tag)) for tag in containers.COLOUR_TAGS}
    stored = StoredStack(
        values=np.empty(0),
        keeps_file=True,
        axes=stack_layout.MOVIE_AXES,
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
        format_only=inventory.extras_of(container),
        origin={
            "video_tags": tracks.copyable_tags(container.metadata),
            "video_data_tracks": any(
                track.type == "data" for track in tracks.other_tracks(container)
            ),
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
