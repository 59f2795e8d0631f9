"""Making the frames to encode: the original's with the changes, or new ones from RGB."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.lazy_arrays import pages_in_order
from ctn_gui.io.formats.video import containers, planes, reading
from ctn_gui.io.formats.video.containers import FORMATS, Source, import_av, open_video
from ctn_gui.io.metadata import orientation, timing

_FINEST_TIME_BASE = 60_000


@dataclass(frozen=True)
class FrameEdit:
    """A change to one area of the original's frame. The rest of it is never converted to RGB."""

    area: Box  # the rows and columns of the upright frame
    apply: Callable[[Pixels], object]  # changes the area's H × W × 1 × 3 values in place


# The upright frames to save, each H × W × samples. None stands for the original's own frame.
RgbFrames = Iterable[Pixels | FrameEdit | None]


@dataclass(frozen=True)
class OutputFrame:
    """A frame that is ready for the encoder, with the original's packet if it is unchanged."""

    frame: Any
    # If the frame is unchanged, the packet that the decoder took last. That is the frame's own
    # packet if the codec has independent frames.
    packet: Any = None


def stored_file(stack: Data) -> Source | None:
    """Return the video file that a stack holds. It may have only the sound and other tracks."""
    if video_details(stack) is not stack_layout.source_details(stack, *FORMATS):
        return None
    # Only a reader's header has a Path there. Text from a project's JSON must lead to no file.
    path = stack.origin.get(stack_layout.FILE_PATH)
    return path if isinstance(path, Path) else stack.encoded


def original_file(stack: Data) -> Source | None:
    """Return the file that a stack was read from, if the stack still has that file's frames."""
    has_same_axes = stack_layout.file_axes(stack)[1:] == stack_layout.MOVIE_AXES[1:]
    return (
        stored_file(stack) if video_details(stack).get("holds_frames") and has_same_axes else None
    )


def video_details(stack: Data) -> Mapping[str, Any]:
    """Return the times, pixel aspect and colours to write: the video's own, or the usual ones."""
    own = stack_layout.source_details(stack, *FORMATS)
    if own and len(own["times"]) == stack_layout.frame_count(stack) + 1:
        return own
    lengths = [
        Fraction(seconds).limit_denominator(_FINEST_TIME_BASE) or Fraction(1, _FINEST_TIME_BASE)
        for seconds in timing.frame_durations(stack)
    ]
    ticks = lengths[0].denominator if len(set(lengths)) == 1 else _FINEST_TIME_BASE
    return {
        "times": [round(time * ticks) for time in accumulate(lengths, initial=Fraction(0))],
        "time_base": f"1/{ticks}",
        "rate": str(len(lengths) / sum(lengths)),
        "aspect": "1",
        "pixels": "yuv420p",
        "colour": dict.fromkeys(containers.COLOUR_TAGS, planes.BT_709),
    }


def frames_in_order(header: Header, parts: Iterable[Part]) -> Iterator[Pixels]:
    """Yield a stack's frames, H × W × samples, one after another as the parts complete them."""
    axes = stack_layout.frame_axes(header.template)

    def single_frames() -> Iterator[tuple[Box, Pixels]]:
        """Split the parts by frame, so that joining colours and alpha copies little at a time."""
        for box, part in parts:
            times, *within = header.reorder_box(box, axes)
            for index, samples in enumerate(stack_layout.iter_frames(part), times.start):
                yield (slice(index, index + 1), *within), samples[None]

    return pages_in_order(single_frames(), header.shape_in_order(axes), 1)


def find_first_change(stack: Data, rgb_frames: Iterator[Pixels]) -> RgbFrames | None:
    """Compare frames with the stack's original until one differs. Return None if none does.

    Otherwise return all the frames again, with None in the place of those already found equal.
    """
    converter = planes.FrameConverter()
    with open_video(original_file(stack) or b"") as container:
        pairs = zip(rgb_frames, containers.decoded_frames(container), strict=False)
        turn = None
        for index, (samples, (frame, _)) in enumerate(pairs):
            turn = turn or reading.orientation_of(frame)
            if not np.array_equal(
                orientation.apply_orientation(converter.to_rgb(frame), turn), samples
            ):
                return chain(repeat(None, index), [samples], rgb_frames)
    return None


def edited_frames(stack: Data, rgb_frames: RgbFrames, pixel_format: str) -> Iterator[OutputFrame]:
    """Yield the original's frames in their own planes, with the pixels that `rgb_frames` change.

    Raise a ValueError if some of the original's frames cannot be decoded, since the changes and the
    times would then go to the wrong frames.
    """
    converter, wanted = planes.FrameConverter(), import_av().VideoFormat(pixel_format)
    with open_video(original_file(stack) or b"") as container:
        decoded, turn = containers.decoded_frames(container), None
        for number, samples in enumerate(rgb_frames):
            frame, packet = next(decoded, (None, None))
            if frame is None:
                count = stack_layout.frame_count(stack)
                raise ValueError(f"only {number} of the original's {count} frames can be decoded")
            turn = turn or reading.orientation_of(frame)
            if frame.format.is_rgb and not wanted.is_rgb:
                frame.colorspace, frame.color_range = planes.BT_709, planes.LIMITED_RANGE
            edited = None
            if isinstance(samples, FrameEdit):
                edited = _with_edit(converter, frame, samples, turn)
            elif samples is not None:
                back = orientation.inverse_orientation(turn)
                edited = converter.with_changes(frame, orientation.apply_orientation(samples, back))
            if edited is None:
                yield OutputFrame(converter.converted(frame, wanted), packet)
            else:
                yield OutputFrame(converter.converted(edited, wanted))


def _with_edit(converter: planes.FrameConverter, frame: Any, edit: FrameEdit, turn: int) -> Any:
    """Return a frame that has the EXIF orientation `turn` with an edit, or None if it is equal."""
    area = orientation.stored_box(edit.area, turn, (frame.height, frame.width))
    return converter.with_area_changed(
        frame,
        area,
        lambda samples: edit.apply(orientation.apply_orientation(samples, turn)[:, :, None, :3]),
    )


def new_frames(stack: Data, rgb_frames: RgbFrames, pixel_format: str) -> Iterator[OutputFrame]:
    """Yield a stack's frames in a pixel format, converted from RGB."""
    av, graph = import_av(), None
    tags = dict(video_details(stack)["colour"])
    if av.VideoFormat(pixel_format).is_rgb:
        tags |= {"colorspace": planes.RGB_MATRIX, "color_range": planes.FULL_RANGE}
    elif tags["colorspace"] == planes.RGB_MATRIX:
        tags |= {"colorspace": planes.BT_709, "color_range": planes.LIMITED_RANGE}
    for samples in rgb_frames:
        assert isinstance(samples, np.ndarray)
        rgb = _rgb_frame(samples)
        graph = graph or _conversion_graph(rgb, pixel_format, tags)
        graph.push(rgb)
        frame = graph.pull()
        for tag, value in tags.items():
            setattr(frame, tag, value)
        yield OutputFrame(frame)


def new_pixel_format(stack: Data, lossless: bool) -> Any:
    """Return the pixel format for frames that are made from RGB."""
    av, is_deep = import_av(), stack.pixels.itemsize > 1
    if lossless and not is_deep:
        return av.VideoFormat("rgb24" if stack.alpha is None else "rgba")
    source = video_details(stack)["pixels"]
    sampling = next((kind for kind in ("444", "422") if kind in source), "420")
    alpha, depth = "" if stack.alpha is None else "a", "10le" if is_deep else ""
    return av.VideoFormat(f"yuv{alpha}{sampling}p{depth}")


def _rgb_frame(samples: Pixels) -> Any:
    """Return H × W × samples of grey or RGB, with any alpha, as a PyAV frame in packed RGB."""
    if samples.shape[2] < 3:
        samples = samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]
    name = planes.rgb_format(samples.shape[2] == 4, samples.itemsize > 1)
    return import_av().VideoFrame.from_ndarray(np.ascontiguousarray(samples), name)


def _conversion_graph(rgb: Any, pixel_format: str, tags: Mapping[str, int]) -> Any:
    """Return a filter graph that converts RGB frames to a pixel format with these colour tags.

    Only a filter can put chroma on the left, as H.264 has it.
    """
    if import_av().VideoFormat(pixel_format).is_rgb:
        return containers.filter_graph(rgb, ("format", pixel_format))
    matrix = planes.MATRICES.get(tags["colorspace"], "bt601")
    levels = "full" if tags["color_range"] == planes.FULL_RANGE else "limited"
    scaling = (
        f"flags={'+'.join(planes.SCALER_FLAGS)}:out_chroma_loc=left"
        f":out_color_matrix={matrix}:out_range={levels}"
    )
    return containers.filter_graph(rgb, ("scale", scaling), ("format", pixel_format))
