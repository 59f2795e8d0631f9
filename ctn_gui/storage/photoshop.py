"""Photoshop's resources in JPEG and TIFF. Paths and captions are kept; previews are not."""

import struct
from collections.abc import Iterable, Iterator

import numpy as np

from ctn_gui.core.data import Data
from ctn_gui.storage.orientation import upright_matrix
from ctn_gui.storage.previews import without_previews

_SIGNATURE, _SEGMENT = b"8BIM", b"Photoshop 3.0\0"
_PORTION = 65_500
_IPTC, _WORK_PATH, _CLIPPING_PATH_NAME = 1028, 1025, 2999
_PATHS = {_WORK_PATH, *range(2000, 2998)}
_COPYRIGHT_FLAG, _COPYRIGHT_ADDRESS, _IPTC_DIGEST = 1034, 1035, 1061
_KEPT = _PATHS | {_CLIPPING_PATH_NAME, _IPTC, _IPTC_DIGEST, _COPYRIGHT_FLAG, _COPYRIGHT_ADDRESS}
_RECORD = np.dtype([("kind", ">u2"), ("points", ">i4", (3, 2))])
_KNOTS = (1, 2, 4, 5)
_WHOLE_SIDE = 1 << 24


def origin(block: bytes, orientation: int) -> dict[str, str]:
    """What a picture keeps of a block of resources."""
    kept = b""
    for code, name, data in _resources(block):
        if code in _PATHS:
            kept += _resource(code, name, _upright_path(data, orientation))
        elif code in _KEPT:
            kept += _resource(code, name, without_previews(data))
    return {"photoshop": kept.hex()} if kept else {}


def block_of(picture: Data) -> bytes:
    # Projects and compressed files of format 1 hold only the captions.
    if iptc := bytes.fromhex(picture.origin.get("iptc", "")):
        return _resource(_IPTC, b"", without_previews(iptc))
    return bytes.fromhex(picture.origin.get("photoshop", ""))


def joined(segments: Iterable[bytes]) -> bytes:
    """The block in a JPEG's APP13 segments."""
    return b"".join(each[len(_SEGMENT) :] for each in segments if each.startswith(_SEGMENT))


def split(block: bytes) -> list[bytes]:
    return [_SEGMENT + block[at : at + _PORTION] for at in range(0, len(block), _PORTION)]


def _resources(block: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    position = 0
    while position + 12 <= len(block):
        signature, code, letters = struct.unpack_from(">4sHB", block, position)
        start = position + 12 + letters - letters % 2
        end = start + int.from_bytes(block[start - 4 : start])
        if signature == _SIGNATURE and end <= len(block):
            yield code, block[position + 7 : position + 7 + letters], block[start:end]
        position = end + end % 2


def _resource(code: int, name: bytes, data: bytes) -> bytes:
    head = struct.pack(">4sHB", _SIGNATURE, code, len(name)) + name
    return head + bytes(len(head) % 2) + struct.pack(">L", len(data)) + data + bytes(len(data) % 2)


def _upright_path(data: bytes, orientation: int) -> bytes:
    """Points are (y, x) as shares of the sides, so resizing leaves them true."""
    records = np.frombuffer(data, _RECORD, len(data) // _RECORD.itemsize).copy()
    knots, matrix = np.isin(records["kind"], _KNOTS), upright_matrix(orientation)
    turned = records["points"][knots][..., ::-1] @ matrix[:2, :2].T + _WHOLE_SIDE * matrix[:2, 2]
    records["points"][knots] = turned[..., ::-1]
    return records.tobytes() + data[records.nbytes :]
