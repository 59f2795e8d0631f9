"""NIfTI 1 and 2 volumes. Values stay as they are stored, and the header is saved with them."""

import gzip
import io
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data.data import BANDS, COLUMNS, DEPTH, ROWS, SLICES, SPATIAL, TIME, Data
from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.data.planes import pixel_mask_shape
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.errors import TruncatedFileError, UnreadableFileError
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.lazy_arrays import RawArray, pages_in_order
from ctn_gui.io.formats.seekable_gzip import SeekableGzip
from ctn_gui.io.formats.stack_layout import StoredStack
from ctn_gui.io.masks.grids import Grid, make_grid
from ctn_gui.io.metadata.units import METRES, SECONDS

NAME = "NIfTI"
HEADER_BYTES = 348
_VERSION_2_HEADER_BYTES = 540
_AXES = (ROWS, COLUMNS, DEPTH, TIME, BANDS, SLICES, SLICES)
# The bits of xyzt_units that nifti1.h gives to each kind of unit, and its codes for them.
_SPACE_BITS, _SPACE_UNITS = 0x07, {1: "m", 2: "mm", 3: "µm"}
_TIME_BITS, _TIME_UNITS = 0x38, {8: "s", 16: "ms", 24: "µs"}
_MOST_HEADER_BYTES = 1 << 28
_LONGEST_IN_VERSION_1 = 2**15 - 1
_CHUNK_BYTES = 1 << 20
_WRONG_CHECKSUM = "the file is damaged: its content does not match its gzip checksum"


def version_of(head: bytes) -> int | None:
    """Return the version of a file that starts with these bytes, or None if it is no NIfTI."""
    return 1 if head[344:348] == b"n+1\0" else 2 if head[4:8] == b"n+2\0" else None


class _GzippedArray(RawArray):
    """The voxels of a .nii.gz file. Reading the last of them also checks the file's checksum."""

    def __getitem__(self, box: Box) -> Pixels:
        with _explain_gzip_errors(self._file):
            values = super().__getitem__(box)
        if all(side.stop == length for side, length in zip(box, self.shape, strict=True)):
            self.verify()
        return values

    def verify(self) -> None:
        """Read the stream to its end, and refuse it if it is short or its checksum is wrong."""
        with _explain_gzip_errors(self._file):
            _read_to_end(self._file)
        if self._file.tell() < self._end:
            raise TruncatedFileError

    def close(self) -> None:
        self._file.close()


def open_plain(file: BinaryIO) -> StoredStack:
    """Read a .nii file's header, and leave its voxels in the file."""
    return _open(file, RawArray)


def open_gzipped(file: BinaryIO) -> StoredStack:
    """Read a .nii.gz file's header, and leave its voxels in the file."""
    stream = SeekableGzip(file)
    with _explain_gzip_errors(stream):
        return _open(stream, _GzippedArray)


@contextmanager
def _explain_gzip_errors(stream: SeekableGzip) -> Iterator[None]:
    """Turn an error in the block into a message about the checksum, if the stream is damaged."""
    try:
        try:
            yield
        except (zlib.error, EOFError):
            raise
        except Exception:
            _read_to_end(stream)  # damage is the most likely cause, and the best message
            raise
    except zlib.error as error:
        raise UnreadableFileError(_WRONG_CHECKSUM) from error
    except EOFError as error:
        raise UnreadableFileError(
            "the file is truncated or damaged: it ends before its checksum"
        ) from error


def _read_to_end(stream: SeekableGzip) -> None:
    """Read the rest of a gzip stream, which makes zlib compare its checksum."""
    while stream.read(_CHUNK_BYTES):
        pass


def _open(stream: Any, array_class: type[RawArray]) -> StoredStack:
    """Read the header and extensions from a stream. The voxels become an `array_class` in it."""
    header = _parse_header(stream.read(_VERSION_2_HEADER_BYTES))
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    stack_layout.check_stack_layout(shape, dtype)
    # nifti1.h: in a .nii file, a vox_offset of less than 352 is equivalent to 352.
    offset = max(header.single_vox_offset, int(np.nan_to_num(header["vox_offset"])))
    if offset > _MOST_HEADER_BYTES:
        raise UnreadableFileError("its header is damaged")
    # The saved file states the offset, because nibabel and others would read from byte 0.
    header["vox_offset"] = offset
    stream.seek(len(header.binaryblock))
    start = header.binaryblock + stream.read(offset - len(header.binaryblock))
    if len(start) < offset:
        raise TruncatedFileError
    axes, (space, time) = _AXES[: len(shape)], _header_units(header)
    steps = zip(axes, np.abs(header.get_zooms()), (space, space, space, time), strict=False)
    scale = [float(header[key]) for key in ("scl_slope", "scl_inter")]
    scale = [each if math.isfinite(each) else 0.0 for each in scale]  # a slope of 0 means none
    return StoredStack(
        values=array_class(stream, offset, shape, dtype, "F"),
        axes=axes,
        spacing={axis: (float(str(step)), unit) for axis, step, unit in steps if step > 0},
        encoded=start,
        details={"type": dtype.str},
        format_only=["affine and the rest of the header"],
        origin={"value_scale": scale} if scale[0] and scale != [1, 0] else {},
    )


def _parse_header(start: bytes) -> Any:
    """Return nibabel's header for the start of a file, with every field as it is stored."""
    import nibabel  # slow to import

    if (version := version_of(start)) is None:
        raise UnreadableFileError("it is packed with gzip, but is no NIfTI volume")
    kind = nibabel.Nifti1Header if version == 1 else nibabel.Nifti2Header
    if len(start) < kind.sizeof_hdr:
        raise TruncatedFileError
    return kind(start[: kind.sizeof_hdr], check=False)


def _header_units(header: Any) -> tuple[str, str]:
    """Return the units of space and of time that a header states. An unknown one is empty."""
    code = int(header["xyzt_units"])
    return _SPACE_UNITS.get(code & _SPACE_BITS, ""), _TIME_UNITS.get(code & _TIME_BITS, "")


def header_of(stack: Data) -> bytes | None:
    """Return the header, without extensions, of a stack that came from a NIfTI file."""
    if stack_layout.source_format(stack) != NAME or not stack.encoded:
        return None
    return _parse_header(stack.encoded).binaryblock


def grid_of(block: bytes) -> Grid | None:
    """Return where the voxels of a file with this header lie, or None if it does not say."""
    header = _parse_header(block)
    if header["sform_code"] <= 0 and header["qform_code"] <= 0:
        return None
    # nifti1.h takes a qfac of 0 as 1 and the steps as positive, where nibabel raises an error.
    qfac = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"] = [qfac, *np.abs(header["pixdim"][1:])]
    affine = header.get_sform() if header["sform_code"] > 0 else header.get_qform()
    return make_grid(affine, METRES.get(_header_units(header)[0]))


def axis_directions(stack: Data) -> dict[str, str]:
    """Return the sides of the subject from and to which each spatial axis runs, such as "LR".

    An oblique axis gets the nearest sides. There are none unless a NIfTI header gives them.
    """
    block = stack.encoded if stack_layout.source_format(stack) == NAME else None
    if stack.origin.get("is_excerpt") and (volume := stack.origin.get("nifti")):
        block = bytes.fromhex(volume["header"])
    if not block:
        return {}
    directions = _directions_in(block[:_VERSION_2_HEADER_BYTES])
    named = zip(stack_layout.file_axes(stack), directions, strict=False)
    return {axis: sides for axis, sides in named if axis in SPATIAL}


@lru_cache(maxsize=64)  # the window asks at every step through a volume
def _directions_in(block: bytes) -> tuple[str, ...]:
    """Return the directions of the first three axes of a file with this header, or none."""
    from nibabel import orientations  # slow to import

    if (grid := grid_of(block)) is None:
        return ()
    labels = ("RL", "LR"), ("AP", "PA"), ("SI", "IS")
    directions = orientations.aff2axcodes(grid.affine, labels)
    return directions if all(directions) else ()


def mask_like(stack: Data, block: bytes, marked: Missing) -> Data:
    """Return a mask of a stack as a volume on the same grid. `block` is the stack's header."""
    header, axes = _parse_header(block), stack_layout.file_axes(stack)
    header.set_data_dtype(np.uint8)
    header.set_slope_inter(1, 0)
    header["vox_offset"], header["cal_min"], header["cal_max"] = header.single_vox_offset, 0, 0
    header.set_intent("none")
    stored = StoredStack(
        values=stack_layout.reorder_axes(marked * np.uint8(255), stack.axes, axes),
        axes=axes,
        encoded=header.binaryblock.ljust(header.single_vox_offset, b"\0"),
        details={"type": "u1"},
    )
    return stack_layout.assemble_stack(stored, NAME)


def stream_plain(header: Header, parts: Iterable[Part], file: BinaryIO) -> None:
    """Write a .nii file, putting each part in its place as it comes."""
    start, axes, dtype = _file_layout(header)
    file.write(start)
    array = RawArray(file, len(start), header.shape_in_order(axes), dtype, "F")
    for box, values in stack_layout.parts_in_order(header, parts, axes):
        array[box] = values


def stream_gzipped(header: Header, parts: Iterable[Part], file: BinaryIO) -> None:
    """Write a .nii.gz file, one slice after another as the parts complete them."""
    start, axes, dtype = _file_layout(header)
    slowest_first = axes[::-1]
    ordered = stack_layout.parts_in_order(header, parts, slowest_first)
    with gzip.GzipFile("", "wb", 4, file, mtime=0) as stream:
        stream.write(start)
        for page in pages_in_order(ordered, header.shape_in_order(slowest_first), len(axes) - 2):
            stream.write(page.astype(dtype, copy=False).tobytes())


def axes_written(stack: Data) -> Sequence[str]:
    """Return the axes of a saved volume, from the slowest to the fastest."""
    return _file_layout(Header(stack))[1][::-1]


def _file_layout(header: Header) -> tuple[bytes, Sequence[str], np.dtype[Any]]:
    """Return the bytes that come before a saved file's voxels, and the voxels' axes and type.

    A stack from a NIfTI file keeps that file's header. Any other gets an affine of its spacing.
    """
    stack = header.template
    if (details := stack_layout.source_details(stack, NAME)) and stack.encoded:
        return stack.encoded, stack_layout.file_axes(stack), np.dtype(details["type"])
    import nibabel

    axes = axes_for(stack)
    values = stack_layout.values_in_order(stack, axes)
    spacing = [stack.spacing.get(axis, (1.0, "")) for axis in axes]
    lengths, space_code = _convert_to_one_unit(spacing[:3], _SPACE_UNITS, METRES)
    times, time_code = _convert_to_one_unit(spacing[3:4], _TIME_UNITS, SECONDS)
    kind = (
        nibabel.Nifti1Image if max(values.shape) <= _LONGEST_IN_VERSION_1 else nibabel.Nifti2Image
    )
    image: Any = kind(values, np.diag([*lengths, 1]), dtype=values.dtype)
    image.header.set_zooms([*lengths, *times, *(step for step, _ in spacing[4:])])
    image.header["xyzt_units"] = space_code | time_code
    image.update_header()
    image.header.set_slope_inter(1, 0)
    start = io.BytesIO()
    image.header.write_to(start)
    return start.getvalue().ljust(image.header.get_data_offset(), b"\0"), axes, header.dtype


def _convert_to_one_unit(
    spacing: list[tuple[float, str]], codes: dict[int, str], sizes: dict[str, float]
) -> tuple[list[float], int]:
    """Convert steps to one NIfTI unit, the nearest to their first. Return them and its code.

    If there is no unit, or an unknown one, the steps stay as they are and the code is 0.
    """
    stated = [unit for _, unit in spacing if unit]
    if not stated or not set(stated) <= sizes.keys():
        return [step for step, _ in spacing], 0
    code = min(codes, key=lambda each: abs(math.log(sizes[codes[each]] / sizes[stated[0]])))
    size = sizes[codes[code]]
    return [step * (sizes.get(unit, size) / size) for step, unit in spacing], code


def axes_for(stack: Data) -> list[str]:
    """Return the order in which a stack's axes are saved as NIfTI: space third, and time fourth.

    Raise an InputError for colour, or for more than 7 axes.
    """
    others = sorted((axis for axis in stack.further_axes if axis != TIME), key=DEPTH.__ne__)
    later = [TIME, *others[1:]] if TIME in stack.axes or others[1:] else []
    axes = [ROWS, COLUMNS, *(others[:1] or [DEPTH]), *later]
    coloured = stack.alpha is not None or pixel_mask_shape(stack) != stack.pixels.shape
    if coloured or len(axes) > len(_AXES):
        raise InputError("NIfTI is saved without colour, and with at most 7 axes; use TIFF.")
    return axes
