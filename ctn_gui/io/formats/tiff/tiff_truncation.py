"""Finding out whether a TIFF file has lost its end.

tifffile only logs a page or a tag that lies past the end of the file, and goes on without it.
A truncated stack would then open as fewer slices, or as one picture.
"""

import struct
from typing import Any, BinaryIO

from ctn_gui.io.formats.errors import TruncatedFileError
from ctn_gui.io.formats.tiff.tiff_pages import Pages
from ctn_gui.io.metadata import tags

_SUB_DIRECTORIES = 330
_FIRST_PRIVATE_TAG = 32768
_MOST_PADDING = 16  # bytes that a writer leaves before a value, to align it


def check_complete(file: BinaryIO, opened: Any, pages: Pages) -> None:
    """Refuse a file that points past its own end. `opened` is its tifffile.TiffFile."""
    reader, size = tags.Reader(file), opened.filehandle.size
    try:
        complete = (
            all(_has_its_data(page, size) for page in pages.every)
            and all(_has_its_tags(reader, page.offset, size) for page in pages.every)
            and _has_every_directory(reader, pages)
            and _has_every_slice(opened, pages, size)
        )
    except struct.error:  # the file ends inside a directory
        complete = False
    if not complete:
        raise TruncatedFileError


def _has_its_data(page: Any, size: int) -> bool:
    """Return whether all of a page's strips or tiles lie within a file of `size` bytes."""
    ends = [sum(segment) for segment in zip(page.dataoffsets, page.databytecounts, strict=False)]
    return bool(ends) and max(ends) <= size


def _has_its_tags(reader: tags.Reader, offset: int, size: int) -> bool:
    """Return whether the values of the directory at `offset` lie within a file of `size` bytes."""
    for tag, _, span in reader.values(offset):
        # Editors copy private tags without their values, so those may point anywhere.
        is_dangling = tag >= _FIRST_PRIVATE_TAG and span.start > size + _MOST_PADDING
        if span.stop > size and not is_dangling:
            return False
    return True


def _has_every_directory(reader: tags.Reader, pages: Pages) -> bool:
    """Return whether every directory that another one points to was read."""
    linked = {reader.following(page.offset) for page in pages.chain}
    for page in pages.chain:
        linked.update(page.tags.valueof(_SUB_DIRECTORIES, ()))
    return linked <= {0, *(page.offset for page in pages.every)}


def _has_every_slice(opened: Any, pages: Pages, size: int) -> bool:
    """Return whether a stack with one directory has all its slices in the block after it.

    Any other TIFF passes.
    """
    page = pages.chain[0]
    # libtiff puts the directory last, and copies a stack's description to a slice taken from it.
    if len(pages.every) > 1 or not page.is_contiguous or page.offset > page.dataoffsets[0]:
        return True
    count = pages.count
    if opened.is_imagej:
        # Some writers count the samples of an RGB page as images.
        count = max(count, opened.imagej_metadata.get("images", 1) // page.samplesperpixel)
    return page.dataoffsets[0] + count * page.nbytes <= size
