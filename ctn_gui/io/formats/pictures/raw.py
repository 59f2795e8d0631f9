"""Recognising cameras' raw files. Many are TIFFs whose only readable picture is a thumbnail."""

from collections.abc import Iterable
from typing import Any

REFUSAL = "it is a camera's raw file; develop it first, and open the TIFF or JPEG that you export"
# Olympus, Panasonic, Fujifilm, Sigma and Minolta; Canon's CRW, CR2 and CR3; Phase One.
_STARTS = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILMCCD-RAW", b"FOVb", b"\0MRM")
_MARKS = ((6, b"HEAPCCDR"), (8, b"CR\2\0"), (4, b"ftypcrx "), (8, b"IIII"))
_MOSAIC, _LINEAR_RAW = 32803, 34892
_MAKERS_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)
_DNG_VERSION = 50706


def has_raw_header(head: bytes) -> bool:
    """Return whether a file's first bytes are those of a camera's raw format."""
    # Pixels may follow a TIFF's header at once, so the marks there need more to go on.
    return head.startswith(_STARTS) or any(
        head.startswith(mark, at) and (mark != b"IIII" or head[13:16] == b"waR")
        for at, mark in _MARKS
    )


def has_raw_page(pages: Iterable[Any]) -> bool:
    """Return whether any of a TIFF's pages marks the file as a camera's raw file or a DNG."""
    return any(
        page.photometric in (_MOSAIC, _LINEAR_RAW)
        or (page.compression in _MAKERS_COMPRESSIONS and page.photometric > 1)
        or (_DNG_VERSION in page.tags and page.is_reduced)
        for page in pages
    )
