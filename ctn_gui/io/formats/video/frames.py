"""Making the frames to encode: the original's with the changes, or new ones from RGB."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.io.formats import stacked
from ctn_gui.io.formats.video import containers, planes, reading
from ctn_gui.io.formats.video.containers import FORMATS, library, open_video
from ctn_gui.io.metadata import orientation, timing

_FINEST_TIME_BASE = 60_000


@dataclass(frozen=True)
class OutputFrame:
    frame: Any
    # If the frame is unchanged, the packet that the decoder took last. That is the frame's own
    # packet if the codec has independent frames.
    packet: Any = None


def stored_file(stack: Data) -> bytes | None:
    """Return the video file that a stack holds. It may have only the sound and other tracks."""
    return stack.encoded if details_of(stack) is stacked.details_for(stack, *FORMATS) else None


def original_of(stack: Data) -> bytes | None:
    """Return the file that a stack was read from, if the stack still has that file's frames."""
    has_same_axes = stacked.file_axes(stack)[1:] == stacked.FILM[1:]
    return stored_file(stack) if details_of(stack).get("holds_frames") and has_same_axes else None


def details_of(stack: Data) -> Mapping[str, Any]:
    """Return the times, pixel aspect and colours to write: the video's own, or the usual ones."""
    own = stacked.details_for(stack, *FORMATS)
    if own and len(own["times"]) == stacked.frame_count(stack) + 1:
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


def is_unchanged(stack: Data) -> bool:
    """Return whether a stack that has its original still shows exactly the original's frames."""
    converter = planes.FrameConverter()
    pairs = _beside_the_original(stack)
    return all(np.array_equal(converter.to_rgb(frame), samples) for samples, frame, _ in pairs)


def edited_frames(stack: Data, pixel_format: str) -> Iterator[OutputFrame]:
    """Yield the original's frames in their own planes, with the pixels that the stack changed."""
    converter, wanted = planes.FrameConverter(), library().VideoFormat(pixel_format)
    for samples, frame, packet in _beside_the_original(stack):
        if frame.format.is_rgb and not wanted.is_rgb:
            frame.colorspace, frame.color_range = planes.BT_709, planes.LIMITED_RANGE
        if (edited := converter.with_changes(frame, samples)) is None:
            yield OutputFrame(converter.converted(frame, wanted), packet)
        else:
            yield OutputFrame(converter.converted(edited, wanted))


def new_frames(stack: Data, pixel_format: str) -> Iterator[OutputFrame]:
    """Yield a stack's frames in a pixel format, converted from RGB."""
    av, graph = library(), None
    tags = dict(details_of(stack)["colour"])
    if av.VideoFormat(pixel_format).is_rgb:
        tags |= {"colorspace": planes.RGB_MATRIX, "color_range": planes.FULL_RANGE}
    elif tags["colorspace"] == planes.RGB_MATRIX:
        tags |= {"colorspace": planes.BT_709, "color_range": planes.LIMITED_RANGE}
    for samples in stacked.each_frame(stack):
        rgb = _rgb_frame(samples)
        graph = graph or _conversion(rgb, pixel_format, tags)
        graph.push(rgb)
        frame = graph.pull()
        for tag, value in tags.items():
            setattr(frame, tag, value)
        yield OutputFrame(frame)


def new_pixel_format(stack: Data, lossless: bool) -> Any:
    """Return the pixel format for frames that are made from RGB."""
    av, is_deep = library(), stack.pixels.itemsize > 1
    if lossless and not is_deep:
        return av.VideoFormat("rgb24" if stack.alpha is None else "rgba")
    source = details_of(stack)["pixels"]
    sampling = next((kind for kind in ("444", "422") if kind in source), "420")
    alpha, depth = "" if stack.alpha is None else "a", "10le" if is_deep else ""
    return av.VideoFormat(f"yuv{alpha}{sampling}p{depth}")


def _beside_the_original(stack: Data) -> Iterator[tuple[Pixels, Any, Any]]:
    """Yield each frame turned as the original stores it, with the original's frame and packet."""
    with open_video(original_of(stack) or b"") as container:
        pairs = zip(stacked.each_frame(stack), containers.decoded_frames(container), strict=False)
        turn = None
        for samples, (frame, packet) in pairs:
            turn = turn or orientation.inverse(reading.orientation_of(frame))
            yield orientation.upright(samples, turn), frame, packet


def _rgb_frame(samples: Pixels) -> Any:
    if samples.shape[2] < 3:
        samples = samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]
    name = planes.rgb_format(samples.shape[2] == 4, samples.itemsize > 1)
    return library().VideoFrame.from_ndarray(np.ascontiguousarray(samples), name)


def _conversion(rgb: Any, pixel_format: str, tags: Mapping[str, int]) -> Any:
    """Return a filter graph, since only a filter can put chroma on the left, as H.264 has it."""
    if library().VideoFormat(pixel_format).is_rgb:
        return containers.filter_graph(rgb, ("format", pixel_format))
    matrix = planes.MATRICES.get(tags["colorspace"], "bt601")
    levels = "full" if tags["color_range"] == planes.FULL_RANGE else "limited"
    scaling = (
        f"flags={'+'.join(planes.SCALER_FLAGS)}:out_chroma_loc=left"
        f":out_color_matrix={matrix}:out_range={levels}"
    )
    return containers.filter_graph(rgb, ("scale", scaling), ("format", pixel_format))
