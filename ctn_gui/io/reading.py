"""Reading files. `open_file` gives a header and boxes of values, and `read` gives the whole."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from PIL import Image

from ctn_gui.core.data.data import PICTURE_AXES, Data
from ctn_gui.core.data.pixels import MAX_PIXELS, Pixels
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box, lengths
from ctn_gui.io.formats import folder, nifti, stack_layout
from ctn_gui.io.formats.errors import SeveralArraysError, UnreadableFileError, UnsupportedFileError
from ctn_gui.io.formats.header import Header
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.lazy_arrays import LazyArray, RawArray
from ctn_gui.io.formats.pictures.assembly import assemble_picture
from ctn_gui.io.formats.samples import check_frame_index, exact_no_data, non_finite_notices
from ctn_gui.io.formats.stack_layout import StoredStack
from ctn_gui.io.listing import list_images
from ctn_gui.io.registry import identify

# These libraries log remarks about files that open well, which Python would print.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The user's choices for opening a file: one frame, the names of its axes, or one array."""

    frame: int | None = None  # only this one, as a picture
    axes: tuple[str, ...] | None = None  # in the file's order
    array: str | None = None  # which of the variables of a .mat or .npz

    @classmethod
    def of(cls, data: Data) -> Self:
        """Return the options that give this data again from its file."""
        layout = data.origin.get("stack", {})
        was_renamed = layout.get("order") != layout.get("usual")
        return cls(
            frame=data.frame if data.frames > 1 else None,
            axes=stack_layout.file_axes(data) if was_renamed else None,
            array=layout.get("details", {}).get("name") or data.origin.get("array"),
        )

    def read(self, path: Path) -> Data:
        """Read a file, or a folder of frames, with these options."""
        return read(path, self)

    def gives_stack(self, path: Path) -> bool:
        """Return whether reading a path with these options gives a stack, and not a picture.

        As a rule, only the file's header is read. A file that cannot be opened gives no stack.
        """
        if self.frame is not None:
            return False
        with suppress(Exception), path.open("rb") as file:
            if not identify(file).is_stack_file(file):
                return False
            if set(self.axes or ()) != set(PICTURE_AXES):
                return True
            with open_file(path, self) as reader:
                return reader.header.template.is_stack
        return path.is_dir()


DEFAULT_READ_OPTIONS = ReadOptions()


class Reader(ABC):
    """An open file, from which a header and boxes of values can be read. One thread may use it."""

    @property
    @abstractmethod
    def header(self) -> Header:
        """Return the file's shape, type, axes and metadata."""

    @abstractmethod
    def read(self, box: Box = ()) -> Data:
        """Read the data in a box along the header's axes. The default box is the whole file.

        Raise an InputError if the file is damaged there, or if the box has too many values.
        """

    def read_as_stored(self, box: Box) -> Data:
        """Read a box as `read` does, but without notices, and with its memory in the file's order.

        This is several times faster for values that are only to be copied, or picked from.
        """
        return self.read(box)

    @property
    def stored_axes(self) -> tuple[str, ...]:
        """Return the header's axes as the file lays them out, from the slowest to the fastest."""
        return self.header.axes


def read(path: str | Path, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Data:
    """Read all of a file or a folder of frames. A picture is a stack with no further axes."""
    with open_file(path, options) as reader:
        return reader.read()


@contextmanager
def open_file(path: str | Path, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Iterator[Reader]:
    """Open a file or a folder of frames, and yield a reader of its header and its boxes.

    A .npy file, a TIFF stack, a NIfTI volume and a video may have any size, as their values are
    decoded only when a box is read. Other files are decoded whole at once.
    """
    path = Path(path)
    if options.axes:
        options = replace(options, axes=stack_layout.parse_axes(options.axes))
    with ExitStack() as resources:
        with _explain_errors(path):
            reader = _open(path, options, resources)
            if isinstance(reader, _StackReader) and options.frame is not None:
                reader = _PictureReader(reader.read_frame(options.frame))
        yield reader


def can_read_in_parts(path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS) -> bool:
    """Return whether a file has a format whose boxes can be read without decoding all of it."""
    with suppress(Exception), path.open("rb") as file:
        return options.frame is None and identify(file).stream_stack is not None
    return False


def map_array(path: Path) -> Pixels:
    """Return a .npy file's array as a memory map, in the file's order and of any size."""
    with _explain_errors(path), path.open("rb") as file:
        found = identify(file)
        stored = found.open_stack(file, None) if found.open_stack else None
        if stored is None or found.suffixes != (".npy",):
            raise UnreadableFileError(f"it is a {found.name} file, and not a .npy file")
        assert isinstance(stored.values, RawArray)
        stored.values.verify()
        return stored.values.memory_map()


def read_image(path: str | Path, frame: int = 0) -> Data:
    """Read one frame of a picture file, turned upright.

    The file's content decides how it is read, and not its name.

    Parameters
    ----------
    path : str or Path
        A PNG, JPEG, TIFF, WebP, BMP, GIF, AVIF or HEIC file of up to 200 megapixels.
    frame : int, optional
        The frame or page to read, counted from 0.

    Returns
    -------
    picture : Data
        Its `pixels` are H × W × 1 (grey) or H × W × 3 (RGB). They are uint8 or uint16, or have a
        TIFF's own type of integer or float. It also holds the file's `alpha` (H × W, or None), its
        metadata, and `notices` to show to the user.

    Raises
    ------
    InputError
        If the file is absent, damaged, too large or of another format, or has no such frame.

    Examples
    --------
    >>> picture = ctn_gui.read_image("scan.tif")
    >>> picture.pixels.shape, picture.pixels.dtype
    ((3000, 2000, 3), dtype('uint16'))
    """
    path = Path(path)
    with _explain_errors(path), path.open("rb") as file:
        return _decode_picture(file, identify(file, pictures_only=True), frame)


def read_stack(
    path: str | Path,
    *,
    axes: str | Sequence[str] | None = None,
    array: str | None = None,
    frame: int | None = None,
) -> Data:
    """Read a whole file, or the frames in a folder, as a stack or a picture.

    Parameters
    ----------
    path : str or Path
        A TIFF, .npy, .npz, .mat, NIfTI, animation or video file, any picture file, or a folder of
        pictures of one size. A stack may have up to 500 million values.
    axes : str or sequence of str, optional
        The names of the file's axes in its own order, such as "time,rows,columns". They overrule
        the file's names. The others are "depth", "bands", "slices" and "colour".
    array : str, optional
        The variable to read from a .mat or .npz file, such as "cube" or "scene.cube".
    frame : int, optional
        The only slice to read, counted from 0.

    Returns
    -------
    data : Data
        Its `pixels` are rows × columns × further axes, then any colour, in the file's own type.
        `axes` names them, with any `spacing` and `labels`. With `frame`, or from a file that holds
        one picture, it is a picture, as from `read_image`.

    Raises
    ------
    InputError
        If the file is absent, damaged, too large or of another format; if `axes`, `array` or
        `frame` do not fit it; or if it holds several likely arrays and none is named.

    Examples
    --------
    >>> stack = ctn_gui.read_stack("clip.npy", axes="time,rows,columns")
    >>> stack.axes
    ('rows', 'columns', 'time')
    """
    names = stack_layout.parse_axes(axes) if axes else None
    return read(path, ReadOptions(frame=frame, axes=names, array=array))


class _PictureReader(Reader):
    """A reader of a picture that has been decoded whole."""

    def __init__(self, picture: Data) -> None:
        self._picture = picture

    @property
    def header(self) -> Header:
        return Header.of(self._picture)

    def read(self, box: Box = ()) -> Data:
        """Return a copy of a box of the picture, or the picture itself for the whole box."""
        header, pixels, alpha = self.header, self._picture.pixels, self._picture.alpha
        box = header.resolve(box)
        if lengths(box) == header.shape:
            return self._picture
        alpha = None if alpha is None else alpha[box[:2]].copy()
        return header.with_values(box, pixels[box].copy(), alpha)


class _StackReader(Reader):
    """A reader of a stack, which translates between the file's order of axes and ours."""

    def __init__(
        self,
        path: Path,
        file: BinaryIO | None,
        stored: StoredStack,
        kind: str,
        axes: Sequence[str] | None,
    ) -> None:
        self._path, self._file, self._stored, self._kind = path, file, stored, kind
        self._axes = axes
        self._layout = self._describe()  # which refuses axes that do not fit

    @property
    def header(self) -> Header:
        """Return the header.

        A video's has the interlacing and side data of the frames read, and its file's path.
        """
        stack = self._describe().template
        if self._stored.keeps_file:
            path = {stack_layout.FILE_PATH: self._path.absolute()}
            stack = replace(stack, origin={**stack.origin, **path})
        return Header(stack)

    @property
    def stored_axes(self) -> tuple[str, ...]:
        values, axes = self._stored.values, self._layout.axes
        order = stack_layout.file_axes(self._layout.template)
        if isinstance(values, RawArray) and values.order == "F":
            order = order[::-1]
        return (*order, *(axis for axis in axes if axis not in order))

    def read(self, box: Box = ()) -> Data:
        """Read a box of the stack, with a notice of any NaN and infinite values in it."""
        box = self._layout.resolve(box)
        with _explain_errors(self._path):
            pixels, alpha = self._read_values(box)
            stack = self._describe().with_values(box, pixels, alpha)
            if self._stored.keeps_file and self._file and pixels.shape == self._layout.shape:
                position = self._file.tell()  # where a decoder may be reading
                self._file.seek(0)
                stack = replace(stack, encoded=self._file.read())
                self._file.seek(position)
            return replace(stack, notices=(*stack.notices, *non_finite_notices(stack)))

    def read_as_stored(self, box: Box) -> Data:
        box = self._layout.resolve(box)
        with _explain_errors(self._path):
            pixels, alpha = self._read_values(box, contiguous=False)
            return self._describe().with_values(box, pixels, alpha)

    def read_frame(self, frame: int) -> Data:
        """Read the slice with this index as a picture. The last further axis changes fastest."""
        further = self._layout.template.further_axes
        count = math.prod(further.values())
        check_frame_index(frame, count)
        position = map(int, np.unravel_index(frame, tuple(further.values())))
        plane = Plane(dict(zip(further, position, strict=True)))
        box = self._layout.resolve(plane.index(self._layout.template, self._layout.shape))
        pixels, alpha = self._read_values(box)
        if isinstance(self._stored.values, LazyArray):
            self._stored.values.verify()
        header = self._describe()
        picture = stack_layout.as_picture(header.with_values(box, pixels, alpha))
        origin = dict(picture.origin)
        if array := ReadOptions.of(header.template).array:
            origin["array"] = array
        if block := nifti.header_of(header.template):  # so that a volume's mask can be aligned
            axes = stack_layout.file_axes(header.template)
            origin["nifti"] = {"header": block.hex(), "axes": list(axes)}
        notices = (f"The file has {count} frames; this is frame {frame + 1}.",) if count > 1 else ()
        return replace(picture, frame=frame, frames=count, notices=notices, origin=origin)

    def _describe(self) -> Header:
        """Return the header as far as it is known, without reading anything more."""
        stack = stack_layout.describe_stack(self._stored, self._kind, self._axes)
        if self._axes or self._stored.axes or len(self._stored.values.shape) <= 2:
            return Header(stack)
        axes, shape = map(stack_layout.format_shape, (stack.axes, stack.pixels.shape))
        notice = f"The file names no axes, so its {shape} are taken as {axes}."
        return Header(replace(stack, notices=(*stack.notices, notice)))

    def _read_values(self, box: Box, contiguous: bool = True) -> tuple[Pixels, Pixels | None]:
        """Read the pixels and the alpha of a resolved box, unless it is over the size limit."""
        stored, layout = self._stored, self._layout
        order = stack_layout.file_axes(layout.template)
        sides = dict(zip(layout.axes, lengths(box), strict=True))
        stack_layout.check_stack_size([sides[axis] for axis in order])
        values = stored.values[layout.reorder_box(box, order)]
        if isinstance(stored.values, np.ndarray) and values.shape != stored.values.shape:
            values = values.copy()  # so that a change to this box does not reach a later one
        if stored.no_data is not None:
            stored.no_data = exact_no_data(stored.no_data, values)
        return stack_layout.from_file_order(values, layout.template, contiguous=contiguous)


def _open(path: Path, options: ReadOptions, resources: ExitStack) -> Reader:
    """Return a reader of a file or a folder. What must be closed later goes into `resources`."""
    if path.is_dir():
        return _StackReader(path, None, _join_folder(path), folder.NAME, options.axes)
    file = resources.enter_context(path.open("rb"))
    found = identify(file)
    if not found.is_stack_file(file) or _wants_page(file, found, options):
        return _PictureReader(_decode_picture(file, found, options.frame or 0))
    assert found.open_stack is not None
    file.seek(0)
    stored = found.open_stack(file, options.array) or _join_pages(file, found)
    if isinstance(stored.values, LazyArray):
        resources.callback(stored.values.close)
    return _StackReader(path, file, stored, found.name, options.axes)


def _wants_page(file: BinaryIO, found: Format, options: ReadOptions) -> bool:
    """Return whether the options ask for one frame that is a picture with its own metadata."""
    if options.frame is None or options.axes or found.decode_picture is None:
        return False
    return found.has_volume_pages is None or not found.has_volume_pages(file)


def _decode_picture(file: BinaryIO, found: Format, frame: int) -> Data:
    """Decode one frame of a file in a format of pictures, as upright grey or RGB."""
    assert found.decode_picture is not None
    file.seek(0)
    return assemble_picture(found.decode_picture(file, frame), frame)


def _join_pages(file: BinaryIO, found: Format) -> StoredStack:
    """Decode each page of a file as a picture, and join them into a stack."""
    count = _decode_picture(file, found, 0).frames
    pictures = (_decode_picture(file, found, page) for page in range(count))
    stored = folder.join_frames(pictures, [f"page {page + 1}" for page in range(count)])
    stored.losses.append("The pages are saved as plain, upright grey or RGB, without their tags.")
    stored.encoded, stored.labels, stored.format_only = None, {}, []
    return stored


def _join_folder(path: Path) -> StoredStack:
    """Read the pictures in a folder, and join them into a stack."""
    if not (paths := list_images(path)):
        raise UnreadableFileError("there are no pictures directly in it")
    return folder.join_frames(map(read_image, paths), [each.name for each in paths])


@contextmanager
def _explain_errors(path: Path) -> Iterator[None]:
    """Turn any error in the block into an InputError that starts "Cannot open" and the path."""
    try:
        yield
    except SeveralArraysError as error:
        raise SeveralArraysError(f"Cannot open {path}: {error}.", error.arrays) from None
    except InputError as error:
        if str(error).startswith("Cannot "):
            raise
        raise InputError(f"Cannot open {path}. {error}") from error
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise InputError(f"Cannot open {path}: {_describe_cause(error)}.") from error


def _describe_cause(error: Exception) -> str:
    """Return a clause for the user that says why a decoder's error kept a file from opening."""
    if isinstance(error, UnreadableFileError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return error.strerror
    detail = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, NotImplementedError):
        return str(UnsupportedFileError(detail))
    return f"the file is truncated or damaged ({detail})"
