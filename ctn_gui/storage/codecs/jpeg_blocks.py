"""Saving a JPEG over its own coefficients, so that only the blocks that changed are coded again."""

import io
import re
import tempfile
import threading
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.errors import InputError
from ctn_gui.core.pixels import Pixels, row_bands

AVAILABLE = find_spec("jpeglib") is not None  # it has no wheel for Linux on ARM

_START, _END, _SCAN, _COMMENT = b"\xff\xd8", b"\xff\xd9", 0xDA, 0xFE
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # that ends a scan
_TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
# The start of the standard's table for brightness. A file without it has tables made to measure.
_STANDARD_HUFFMAN = bytes.fromhex("0002010303020403050504040000017d01020300")
_LIBRARY = threading.Lock()  # which libjpeg is in use is a global of jpeglib


def without_metadata(data: bytes) -> bytes:
    """The picture alone: no preview, location or appended video."""
    coding = b"".join(part for part, is_metadata in _parts(data) if not is_metadata)
    return _START + coding + _END


def metadata_of(data: bytes) -> bytes:
    return b"".join(part for part, is_metadata in _parts(data) if is_metadata)


def rewritten(source: bytes, pixels: Pixels, metadata: bytes) -> bytes:
    """`source`, showing these pixels, which lie as it stores them."""
    old = Image.open(io.BytesIO(source))
    changed = (np.atleast_3d(np.asarray(old)) != pixels).any(axis=2)
    if changed.any():
        try:
            source = _recoded(source, pixels, changed, "progressive" in old.info)
        except OSError as error:
            advice = "give a quality, or save as PNG"
            raise InputError(f"Cannot keep the JPEG's own blocks ({error}); {advice}.") from error
    return _START + metadata + without_metadata(source)[len(_START) :]


def _recoded(source: bytes, pixels: Pixels, changed: NDArray[np.bool_], progressive: bool) -> bytes:
    import jpeglib

    # Each writes the kind of scans that it does by default.
    library = jpeglib.version("mozjpeg403" if progressive else "turbo210")
    with _LIBRARY, library, tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.jpg"), Path(folder, "new.jpg")
        old.write_bytes(source)
        jpeg = jpeglib.read_dct(old)
        jpeg.load()
        steps = jpeg.samp_factor.max(axis=0) // jpeg.samp_factor
        for index, blocks in enumerate((jpeg.Y, jpeg.Cb, jpeg.Cr)[: pixels.shape[2]]):
            _update(blocks, jpeg.get_component_qt(index), pixels, changed, index, *steps[index])
        jpeg.qt = -1  # the source's tables
        # On a full disk this writer ends the process, so Python finds that out first.
        new.write_bytes(bytes(2 * len(source) + np.count_nonzero(changed) * 3))
        jpeg.write_dct(new, flags=[] if _STANDARD_HUFFMAN in source else ["+OPTIMIZE_CODING"])
        return new.read_bytes()


def _update(
    blocks: NDArray[np.int16],
    table: NDArray[np.uint16],
    pixels: Pixels,
    changed: NDArray[np.bool_],
    component: int,
    down: int,
    across: int,
) -> None:
    """Code again the blocks that hold a change. A sample stands for `down` × `across` pixels."""
    from scipy.fft import dctn  # slow to import

    (height, width), tall, wide = changed.shape, 8 * down, 8 * across
    weights = _TO_YCC[component] if pixels.shape[2] == 3 else np.ones(1, np.float32)
    for band in row_bands(height, width, tall):
        touched = changed[band]
        for axis, side in enumerate((tall, wide)):
            touched = np.logical_or.reduceat(touched, range(0, touched.shape[axis], side), axis)
        rows, columns = np.nonzero(touched)
        rows += band.start // tall
        # Past the edge, the last pixel repeats.
        y = np.minimum(rows[:, None] * tall + np.arange(tall), height - 1)
        x = np.minimum(columns[:, None] * wide + np.arange(wide), width - 1)
        values = pixels[y[:, :, None], x[:, None, :]] @ weights - 128 * (component == 0)
        samples = values.reshape(-1, 8, down, 8, across).mean(axis=(2, 4))
        coefficients = dctn(samples, axes=(1, 2), norm="ortho") / np.maximum(table, 1)
        blocks[rows, columns] = coefficients.round().clip(-1023, 1023)


def _parts(data: bytes) -> Iterator[tuple[bytes, bool]]:
    """The segments between the start and the end, each with its scan; and which are metadata."""
    position = len(_START)
    while (position := data.find(b"\xff", position)) >= 0 and position + 1 < len(data):
        code = data[position + 1]
        if code == _END[1]:
            return
        if code in (0, 0xFF):  # padding
            position += 1
            continue
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        if code == _SCAN:
            end = found.start() if (found := _MARKER.search(data, end)) else len(data)
        yield data[position:end], 0xE0 <= code <= 0xEF or code == _COMMENT
        position = end
