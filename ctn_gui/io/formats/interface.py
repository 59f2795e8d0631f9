"""What a file format provides to the registry: its functions, and what it can hold."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import BinaryIO

from ctn_gui.core.data.data import Data
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.samples import StoredPicture
from ctn_gui.io.formats.stack_layout import StoredStack

_UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class Format:
    """A file format for pictures, for stacks, or for both.

    A function that is None is something that the format cannot do. The writers of a lossy format
    also take the keyword `quality`.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]  # whether a file with these first bytes has this format
    _: KW_ONLY

    # Pictures, which are always decoded and encoded whole.
    decode_picture: Callable[[BinaryIO, int], StoredPicture] | None = None  # takes a frame's index
    encode_picture: Callable[..., None] | None = None  # takes a picture and a file

    # Stacks. `open_stack` also takes the name of an array. Its result has lazy values if the format
    # can be read in parts. It is None for pages that must each be decoded as a picture.
    open_stack: Callable[[BinaryIO, str | None], StoredStack | None] | None = None
    # A format has `stream_stack` if it can be written in parts, and otherwise `encode_stack`.
    stream_stack: Callable[..., None] | None = None  # takes a header, its parts and a file
    axes_written: Callable[[Data], Sequence[str]] | None = None  # by that, the slowest first
    encode_stack: Callable[[Data, BinaryIO], None] | None = None

    # For a format of both kinds: whether a file is a stack, and whether each of its pages is more
    # than a picture.
    has_slices: Callable[[BinaryIO], bool] | None = None
    has_volume_pages: Callable[[BinaryIO], bool] | None = None

    # These name what a file would lose if a picture, or the given stack, replaced it.
    lost_to_picture: Callable[[BinaryIO], str | None] | None = None
    lost_to_stack: Callable[[BinaryIO, Data], str | None] | None = None

    # What the format holds of any data.
    longest_side: int = _UNLIMITED
    icc: bool = False
    lossy: bool = False
    default_quality: int | None = None  # None lets the writer choose

    # What it holds of a picture.
    types: tuple[str, ...] = ("uint8",)  # from the shallowest to the deepest
    low_depths: tuple[int, ...] = ()  # the depths of grey below 8 bits
    grey: bool = True
    alpha: bool = True
    any_alpha: bool = False  # also on grey, and when it is all opaque
    metadata_bytes: int = _UNLIMITED  # the most EXIF; 0 means no XMP either
    dpi: bool = True  # otherwise only EXIF can state it

    # What it holds of a stack.
    is_movie: bool = False  # it holds frames for the screen, along one axis
    spacing: bool = False
    muxer: str | None = None  # FFmpeg's name for the container of a video

    def is_stack_file(self, file: BinaryIO) -> bool:
        """Return whether a file of this format opens as a stack, and not as one picture."""
        if self.has_slices is not None:
            return self.has_slices(file)
        return self.open_stack is not None

    def saves_as_stack(self, data: Data) -> bool:
        """Return whether this format saves the data with its writer of stacks."""
        if self.encode_picture is None:
            return True
        return data.is_stack and self.open_stack is not None

    def can_stream(self, data: Data) -> bool:
        """Return whether this format saves such data part by part, without holding all of it."""
        return self.stream_stack is not None and self.saves_as_stack(data)

    def write(
        self, header: Header, parts: Iterable[Part], file: BinaryIO, quality: int | None
    ) -> None:
        """Write checked parts to an empty file that is open for reading and writing.

        The data must have been converted to what the format holds.
        """
        options = {"quality": quality} if self.lossy else {}
        if self.can_stream(header.template):
            assert self.stream_stack is not None
            self.stream_stack(header, parts, file, **options)
            return
        encode = self.encode_stack if self.saves_as_stack(header.template) else self.encode_picture
        assert encode is not None
        # Given a real file, Pillow overlooks a short write, and a full disk would go unnoticed.
        encoded = io.BytesIO()
        encode(header.assemble(parts), encoded, **options)
        file.write(encoded.getbuffer())
