"""The errors with which a format refuses a file."""

from collections.abc import Mapping
from typing import BinaryIO

from ctn_gui.core.errors import InputError


class UnreadableFileError(Exception):
    """A file cannot be opened. The message completes the sentence "Cannot open NAME: …"."""


class TruncatedFileError(UnreadableFileError):
    """A file ends before the data that its own structure promises."""

    def __init__(self) -> None:
        super().__init__("the file is truncated")


class UnsupportedFileError(UnreadableFileError):
    """A file may be valid, but is of a kind that none of our libraries reads."""

    def __init__(self, kind: str) -> None:
        super().__init__(f"its kind is unsupported ({kind}); save it again as PNG or plain TIFF")


class SeveralArraysError(InputError):
    """A file holds several arrays, and the user must choose one.

    `arrays` maps each array's name to its shape and type, in words.
    """

    def __init__(self, message: str, arrays: Mapping[str, str]) -> None:
        super().__init__(message)
        self.arrays = arrays


def read_exactly(file: BinaryIO, count: int) -> bytes:
    """Read `count` bytes, or raise a TruncatedFileError if the file ends before them."""
    if len(data := file.read(count)) < count:
        raise TruncatedFileError
    return data
