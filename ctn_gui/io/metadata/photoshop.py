"""Photoshop's resources in JPEG and TIFF. Paths and captions are kept, and previews are not."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.io.metadata.orientation import upright_matrix
from ctn_gui.io.metadata.previews import without_previews

_SIGNATURE, _SEGMENT = b"8BIM", b"Photoshop 3.0\0"
_PORTION = 65_500
_IPTC, _WORK_PATH, _CLIPPING_PATH_NAME = 1028, 1025, 2999
_PATHS = {_WORK_PATH, *range(2000, 2998)}
_COPYRIGHT_FLAG, _COPYRIGHT_ADDRESS, _IPTC_DIGEST = 1034, 1035, 1061
_KEPT = _PATHS | {_CLIPPING_PATH_NAME, _IPTC, _IPTC_DIGEST, _COPYRIGHT_FLAG, _COPYRIGHT_ADDRESS}
_PLACES = (26, 27, 90, 92, 95, 100, 101)  # IPTC's location, city, state and country
_RECORD = np.dtype([("kind", ">u2"), ("points", ">i4", (3, 2))])
_KNOTS = (1, 2, 4, 5)
_WHOLE_SIDE = 1 << 24


def read_origin(block: bytes, orientation: int) -> dict[str, str]:
    """Return a block's paths, turned upright, and its captions as an entry for `Data.origin`."""
    kept = b""
    for code, name, data in _iter_resources(block):
        if code in _PATHS:
            kept += _encode_resource(code, name, _transform_path(data, upright_matrix(orientation)))
        elif code in _KEPT:
            kept += _encode_resource(code, name, without_previews(data))
    return {"photoshop": kept.hex()} if kept else {}


def crop_origin(kept: Mapping[str, Any], to_old: NDArray[np.float64]) -> dict[str, Any]:
    """Return a picture's `origin` with its Photoshop paths moved for a crop or a turn.

    `to_old` takes a new place (x, y, 1) to the old one, both as shares of the sides.
    """
    block, to_new = b"", np.linalg.inv(to_old)
    for code, name, data in _iter_resources(bytes.fromhex(kept.get("photoshop", ""))):
        block += _encode_resource(
            code, name, _transform_path(data, to_new) if code in _PATHS else data
        )
    return {**kept, "photoshop": block.hex()} if block else dict(kept)


def resource_block(picture: Data) -> bytes:
    """Return the Photoshop resources that a picture carries. They may be empty."""
    # Projects and compressed files of format 1 hold only the captions.
    if iptc := bytes.fromhex(picture.origin.get("iptc", "")):
        return _encode_resource(_IPTC, b"", without_previews(iptc))
    return bytes.fromhex(picture.origin.get("photoshop", ""))


def without_location(picture: Data) -> bytes:
    """Return a picture's Photoshop resources without the IPTC fields that name a place."""
    return b"".join(
        _encode_resource(code, name, _without_places(data) if code == _IPTC else data)
        for code, name, data in _iter_resources(resource_block(picture))
    )


def join_segments(segments: Iterable[bytes]) -> bytes:
    """Return the block of resources that a JPEG's APP13 segments hold."""
    return b"".join(each[len(_SEGMENT) :] for each in segments if each.startswith(_SEGMENT))


def split_into_segments(block: bytes) -> list[bytes]:
    """Return a block of resources as the contents of a JPEG's APP13 segments."""
    return [_SEGMENT + block[at : at + _PORTION] for at in range(0, len(block), _PORTION)]


def _without_places(iptc: bytes) -> bytes:
    """Return IPTC data without its fields for location, city, state and country."""
    kept, position = b"", 0
    while position + 5 <= len(iptc) and iptc[position] == 0x1C:
        record, field, length = struct.unpack_from(">xBBH", iptc, position)
        if length & 0x8000:  # the number of bytes that hold the length
            length &= 0x7FFF
            length += int.from_bytes(iptc[position + 5 : position + 5 + length])
        if record != 2 or field not in _PLACES:
            kept += iptc[position : position + 5 + length]
        position += 5 + length
    return kept + iptc[position:]


def _iter_resources(block: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield the code, the name and the data of each resource in a block."""
    position = 0
    while position + 12 <= len(block):
        signature, code, letters = struct.unpack_from(">4sHB", block, position)
        start = position + 12 + letters - letters % 2
        end = start + int.from_bytes(block[start - 4 : start])
        if signature == _SIGNATURE and end <= len(block):
            yield code, block[position + 7 : position + 7 + letters], block[start:end]
        position = end + end % 2


def _encode_resource(code: int, name: bytes, data: bytes) -> bytes:
    """Return the bytes of one resource, with its header and padding."""
    head = struct.pack(">4sHB", _SIGNATURE, code, len(name)) + name
    return head + bytes(len(head) % 2) + struct.pack(">L", len(data)) + data + bytes(len(data) % 2)


def _transform_path(data: bytes, matrix: NDArray[np.floating]) -> bytes:
    """Return a Photoshop path with its points transformed by a 3 × 3 matrix.

    The points are (y, x) as shares of the sides, so resizing leaves them true.
    """
    records = np.frombuffer(data, _RECORD, len(data) // _RECORD.itemsize).copy()
    knots = np.isin(records["kind"], _KNOTS)
    turned = records["points"][knots][..., ::-1] @ matrix[:2, :2].T + _WHOLE_SIDE * matrix[:2, 2]
    records["points"][knots] = turned[..., ::-1].round().clip(-(2**31), 2**31 - 1)
    return records.tobytes() + data[records.nbytes :]
