"""Converting between a video frame's own planes and the RGB that is shown and restored."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box, expanded, lengths, to_local, whole
from ctn_gui.io.formats.video.containers import COLOUR_TAGS, filter_graph, import_av

# Code points of ITU-T H.273, and FFmpeg's numbers for the range.
RGB_MATRIX, BT_709, UNSPECIFIED, BT_601 = 0, 1, 2, 6
LIMITED_RANGE, FULL_RANGE = 1, 2
# The matrices that FFmpeg's scaler has, by its names for them.
MATRICES = {1: "bt709", 4: "fcc", 5: "bt601", 6: "bt601", 7: "smpte240m", 9: "bt2020"}
_BT_2020, _BT_2020_CONSTANT_LUMINANCE = 9, 10
# By default the scaler truncates, and so each round trip would darken the picture. It must also
# give the same values on every processor, because saving compares them with those that were read.
SCALER_FLAGS = ("lanczos", "accurate_rnd", "full_chroma_int", "full_chroma_inp", "bitexact")
# An area converts as in the whole frame if it has this margin for the scaler's chroma filter, and
# starts on this grid, which keeps the fields' order and the rows' alignment in memory.
_CROP_MARGIN, _CROP_GRID = 16, 32


def has_alpha(pixel_format: Any) -> bool:
    """Return whether a PyAV pixel format has an alpha component."""
    return any(component.is_alpha for component in pixel_format.components)


def bit_depth(pixel_format: Any) -> int:
    """Return the bits of the deepest component of a PyAV pixel format."""
    return max(component.bits for component in pixel_format.components)


def subsampling(pixel_format: Any) -> tuple[int, int]:
    """Return how many rows and columns of pixels share one chroma sample."""
    return 4 // pixel_format.chroma_height(4), 4 // pixel_format.chroma_width(4)


def rgb_format(with_alpha: bool, deep: bool) -> str:
    """Return the name of the pixel format that has the layout of an H × W × 3 or 4 array."""
    if with_alpha:
        return "rgba64le" if deep else "rgba"
    return "rgb48le" if deep else "rgb24"


def matrix_of(frame: Any) -> int:
    """Return the frame's YUV matrix. Without a tag, players take HD as BT.709 and SD as BT.601."""
    if frame.colorspace in MATRICES:
        return frame.colorspace
    if frame.colorspace == _BT_2020_CONSTANT_LUMINANCE:
        return _BT_2020
    return BT_709 if frame.width >= 1280 or frame.height > 576 else BT_601


def editable_format(pixel_format: Any) -> Any:
    """Return the format itself if each pixel has its own bytes, or else one that holds it exactly.

    Palettes, single bits and interleaved chroma, as in UYVY and NV12, need another format.
    """
    av = import_av()
    if pixel_format.has_palette or pixel_format.is_bit_stream:
        return av.VideoFormat("bgr24")  # the order that raw AVI has
    planes = {component.plane for component in pixel_format.components}
    is_packed = len(planes) == 1 and subsampling(pixel_format) == (1, 1)
    if is_packed or len(planes) == len(pixel_format.components):
        return pixel_format
    planar = [f"yuv{kind}p{bits}" for kind in (420, 422, 444) for bits in ("", "10le", "16le")]
    return av.codec.find_best_pix_fmt_of_list(planar, pixel_format)[0]


def chroma_location(frame: Any) -> str | None:
    """Return FFmpeg's name for where a frame's chroma samples lie, unless that is the centre.

    PyAV does not show this property. A patch of noise with the frame's properties reveals it, since
    the patch converts to other RGB values when it is given another location.
    """
    if subsampling(frame.format) == (1, 1):
        return None
    side = 32 if frame.width == 16 else 16  # another size than the frame's, to get a copy
    patch, converter = frame.reformat(side, side, "yuv420p"), FrameConverter()
    for index in range(3):
        plane = _plane_bytes(patch, index)
        plane[:] = np.random.default_rng(index).integers(64, 192, plane.shape)
    for location in ("left", "topleft"):
        graph = filter_graph(patch, ("setparams", f"chroma_location={location}"))
        graph.push(patch)
        if np.array_equal(converter.to_rgb(graph.pull()), converter.to_rgb(patch)):
            return location
    return None


class FrameConverter:
    """A converter of one video's frames, which keeps FFmpeg's scalers from frame to frame."""

    def __init__(self) -> None:
        self._scalers: dict[tuple[str, str], Any] = {}
        self._crop: tuple[object, Any] = None, None  # the last crop's key, and its filter graph

    def to_rgb(self, frame: Any, area: Box | None = None) -> Pixels:
        """Return a frame as unturned RGB, H × W × 3 or 4, in 8 bits or, if it has more, in 16.

        With an `area` of rows and columns, only that is returned, and little more is converted.
        """
        if area is None:
            return self._rgb_frame(frame).to_ndarray()
        cropped, outer = self._cropped(frame, area)
        return self.to_rgb(cropped)[to_local(area, outer)]

    def with_area_changed(self, frame: Any, area: Box, change: Callable[[Pixels], object]) -> Any:
        """Return the frame after `change` has altered an area's RGB in place, as `with_changes`."""
        cropped, outer = self._cropped(frame, area)
        samples = self.to_rgb(cropped).copy()
        change(samples[to_local(area, outer)])
        edited = self.with_changes(cropped, samples)
        if edited is None or cropped is frame:
            return edited
        frame.make_writable()
        for index in range(len(frame.planes)):
            down, across = subsampling(frame.format) if index in (1, 2) else (1, 1)
            plane = _plane_bytes(edited, index)
            corner = _plane_bytes(frame, index)[
                outer[0].start // down :, outer[1].start // across :
            ]
            corner[: plane.shape[0], : plane.shape[1]] = plane
        return frame

    def with_changes(self, frame: Any, samples: Pixels) -> Any:
        """Return the frame with the pixels that differ in `samples`, or None if none do.

        `samples` is laid out as by `to_rgb`. Every other pixel keeps its values in the frame's own
        planes, and the frame keeps its flags and side data. `frame` itself may be modified.
        """
        rgb = self._rgb_frame(frame)
        differs = rgb.to_ndarray() != samples
        if not differs.any():
            return None
        edited = self.converted(frame, editable_format(frame.format))
        # The decoder may still predict other frames from these planes.
        edited.make_writable()
        if rgb.format.name == edited.format.name:
            _write_samples(edited, samples)
            return edited
        rgb.make_writable()
        _write_samples(rgb, samples)
        rgb.colorspace, rgb.color_range = matrix_of(frame), frame.color_range
        _copy_pixels(self.converted(rgb, edited.format), edited, differs)
        return edited

    def converted(self, frame: Any, pixel_format: Any) -> Any:
        """Return the frame in another pixel format, with the same matrix, range and side data."""
        av, names = import_av(), (frame.format.name, pixel_format.name)
        if names[0] == names[1]:
            return frame
        flags = av.video.reformatter.Interpolation
        scaler = self._scalers.setdefault(names, av.video.reformatter.VideoReformatter())
        tag, frame.colorspace = frame.colorspace, matrix_of(frame)
        result = scaler.reformat(
            frame,
            format=pixel_format,
            interpolation=flags.LANCZOS
            | flags.ACCURATE_RND
            | flags.FULL_CHR_H_INT
            | flags.FULL_CHR_H_INP
            | flags.BITEXACT,
        )
        frame.colorspace = result.colorspace = tag
        if names[0] == "yuva444p12le" and names[1] == "yuva444p10le":
            # ProRes decodes to 12 bits and encodes from 10. Its decoder repeats alpha's top bits
            # in the two that it adds, so rounding them would change alpha.
            _plane_bytes(result, 3).view("<u2")[:] = _plane_bytes(frame, 3).view("<u2") >> 2
        return result

    def _cropped(self, frame: Any, area: Box) -> tuple[Any, Box]:
        """Return a frame that shares the planes around an area, and the box that it shows.

        It is the frame itself if a part of it would convert to other values than the whole does.
        """
        size, pixel_format = (frame.height, frame.width), frame.format
        outer = expanded(area, _CROP_MARGIN, size, _CROP_GRID)
        has_own_planes = len(frame.planes) == len(pixel_format.components) > 2
        down, across = subsampling(pixel_format)
        is_even = size[0] % (2 * down) == 0 and size[1] % across == 0
        if lengths(outer) == size or not (has_own_planes and is_even):
            return frame, whole(size)
        (height, width), (rows, columns) = lengths(outer), outer
        arguments = f"{width}:{height}:{columns.start}:{rows.start}"
        if (key := (arguments, pixel_format.name)) != self._crop[0]:
            self._crop = key, filter_graph(frame, ("crop", arguments))
        self._crop[1].push(frame)
        cropped = self._crop[1].pull()
        for tag in COLOUR_TAGS:
            setattr(cropped, tag, getattr(frame, tag))
        cropped.colorspace = matrix_of(frame)  # which goes by the size of an untagged frame
        return cropped, outer

    def _rgb_frame(self, frame: Any) -> Any:
        """Return a frame as a PyAV frame in packed RGB that keeps its depth and any alpha."""
        pixel_format = editable_format(frame.format)
        name = rgb_format(has_alpha(pixel_format), bit_depth(pixel_format) > 8)
        return self.converted(frame, import_av().VideoFormat(name))


def _write_samples(rgb: Any, samples: Pixels) -> None:
    """Overwrite the pixels of a packed RGB frame with an H × W × 3 or 4 array."""
    _plane_bytes(rgb, 0).view(samples.dtype)[:] = samples


def _plane_bytes(frame: Any, index: int) -> NDArray[np.uint8]:
    """Return a view of one plane, as rows × columns × the bytes of one sample or packed pixel."""
    plane, pixel_format = frame.planes[index], frame.format
    bits = bit_depth(pixel_format) if pixel_format.is_planar else pixel_format.padded_bits_per_pixel
    size = (bits + 7) // 8
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, abs(plane.line_size))
    if plane.line_size < 0:
        rows = rows[::-1]
    return rows[:, : plane.width * size].reshape(plane.height, plane.width, size)


def _copy_pixels(source: Any, target: Any, differs: NDArray[np.bool_]) -> None:
    """Copy the samples of the pixels that differ. `differs` has a value for R, G, B and alpha."""
    colour = differs[..., 0] | differs[..., 1] | differs[..., 2]
    for index in range(len(target.planes)):
        plane = _plane_bytes(target, index)
        if len(target.planes) == 1:
            changed = colour | differs[..., -1]
        elif index == 3:
            changed = differs[..., 3]
        elif index == 0:
            changed = colour
        else:
            changed = _chroma_mask(colour, target)
        np.copyto(plane, _plane_bytes(source, index), where=changed[..., None])


def _chroma_mask(changed: NDArray[np.bool_], frame: Any) -> NDArray[np.bool_]:
    """Return the chroma samples that cover a changed pixel. Each field has its own rows of them."""
    down, across = subsampling(frame.format)
    plane, fields = frame.planes[1], 2 if frame.interlaced_frame else 1
    mask = np.zeros((plane.height, plane.width), bool)
    for field in range(fields):
        rows, columns = np.nonzero(changed[field::fields])
        own = mask[field::fields]
        own[np.minimum(rows // down, len(own) - 1), columns // across] = True
    return mask
