"""Saving a JPEG over its own coefficients, so that only the blocks that changed are coded again."""

import io
import re
import struct
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.data.pixels import Floats, Pixels, row_bands
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats.pictures.ascii_paths import ascii_temporary_folder

AVAILABLE = find_spec("jpeglib") is not None  # it has no wheel for Linux on ARM

_START, _END, _SCAN, _COMMENT = b"\xff\xd8", b"\xff\xd9", 0xDA, 0xFE
_TABLES = 0xDB  # the marker of quantisation tables
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # that ends a scan
_TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
# The start of the standard's table for brightness. A file without it has tables made to measure.
_STANDARD_HUFFMAN = bytes.fromhex("0002010303020403050504040000017d01020300")
_LIBRARY = threading.Lock()  # which libjpeg is in use is a global of jpeglib
_LARGEST_COEFFICIENT = 1023
# A file lists a table along its diagonals, to and fro.
_ZIGZAG = sorted(np.ndindex(8, 8), key=lambda place: (sum(place), place[1 - sum(place) % 2]))
# What a squared error in Y, Cb and Cr adds to that of an average RGB value.
_ERROR_WEIGHTS = np.square(np.linalg.inv(_TO_YCC)).mean(axis=0).tolist()
# Mean squared errors, of 34 dB and 44 dB.
_VISIBLE_ERROR, _INVISIBLE_ERROR = 255**2 / 10**3.4, 255**2 / 10**4.4
_STEP_LIMITS = (32, 16, 8, 4, 2)
_MOST_GROWTH = 8  # of a file whose tables become finer

Table = NDArray[np.int32]  # 8 × 8 quantisation steps
Tables = dict[int, Table]  # by their numbers in the file


@dataclass(frozen=True, eq=False)
class _Component:
    """The Y, Cb or Cr blocks of a JPEG, with the new blocks that are to replace some of them."""

    blocks: NDArray[np.int16]  # down × across × 8 × 8, in steps of the table
    table: int  # its number
    touched: NDArray[np.bool_]  # down × across
    new: Floats  # N × 8 × 8 coefficients for the touched blocks, not yet quantised

    def rounding_error(self, table: Table) -> float:
        """Return the mean squared error that this table would give the new blocks."""
        steps = table.astype(np.float32)
        return float(np.square(self.new - steps * np.rint(self.new / steps)).mean())

    def update(self, old: Table, new: Table) -> None:
        """Put the new blocks in, and requantise all blocks from the table `old` to `new`.

        Each step of `new` divides that of `old`, so the other blocks decode as before.
        """
        self.blocks[...] *= (old // new).astype(np.int16)
        rounded = np.rint(self.new / new.astype(np.float32))
        self.blocks[np.nonzero(self.touched)] = rounded.clip(
            -_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT
        )


def without_metadata(data: bytes) -> bytes:
    """Return a JPEG with only its coded picture: no metadata, preview or appended video."""
    coding = b"".join(part for part, is_metadata in _segments(data) if not is_metadata)
    return _START + coding + _END


def metadata_segments(data: bytes) -> bytes:
    """Return a JPEG's application and comment segments, joined."""
    return b"".join(part for part, is_metadata in _segments(data) if is_metadata)


def changed_share(source: bytes, pixels: Pixels) -> float:
    """Return the share of the 8 × 8 blocks of `source` in which these pixels differ from it."""
    return float(_changed_blocks(_changed_pixels(source, pixels), 8, 8).mean())


def rewrite(source: bytes, pixels: Pixels, metadata: bytes) -> bytes:
    """Return the JPEG `source` with new metadata segments, and recoded where `pixels` differ.

    `pixels` are turned as the file stores them.
    """
    if (changed := _changed_pixels(source, pixels)).any():
        try:
            source = _recode(source, pixels, changed)
        except OSError as error:
            advice = "give a quality, or save as PNG"
            raise InputError(f"Cannot keep the JPEG's own blocks ({error}); {advice}.") from error
    return _START + metadata + without_metadata(source)[len(_START) :]


def _changed_pixels(source: bytes, pixels: Pixels) -> NDArray[np.bool_]:
    """Return an H × W mask of where `pixels` differ from the decoded JPEG `source`."""
    return (np.atleast_3d(np.asarray(Image.open(io.BytesIO(source)))) != pixels).max(axis=2)


def _changed_blocks(changed: NDArray[np.bool_], tall: int, wide: int) -> NDArray[np.bool_]:
    """Return whether each block of `tall` × `wide` pixels holds a change."""
    for axis, side in enumerate((tall, wide)):
        changed = np.logical_or.reduceat(changed, range(0, changed.shape[axis], side), axis)
    return changed


def _recode(source: bytes, pixels: Pixels, changed: NDArray[np.bool_]) -> bytes:
    """Return the JPEG `source` with new coefficients in the blocks that hold a `changed` pixel."""
    import jpeglib

    # Each writes the kind of scans that it does by default.
    progressive = "progressive" in Image.open(io.BytesIO(source)).info
    library = jpeglib.version("mozjpeg403" if progressive else "turbo210")
    with _LIBRARY, library, ascii_temporary_folder() as folder:
        old, new = folder / "old.jpg", folder / "new.jpg"
        old.write_bytes(source)
        jpeg = jpeglib.read_dct(old)
        jpeg.load()
        strides = jpeg.samp_factor.max(axis=0) // jpeg.samp_factor
        components = [
            _Component(
                blocks,
                int(jpeg.quant_tbl_no[index]),
                *_new_blocks(pixels, changed, index, *strides[index]),
            )
            for index, blocks in enumerate((jpeg.Y, jpeg.Cb, jpeg.Cr)[: pixels.shape[2]])
        ]
        own = {each.table: jpeg.qt[each.table].astype(np.int32).clip(1) for each in components}
        tables = _choose_tables(own, components)
        for each in components:
            each.update(own[each.table], tables[each.table])
        # jpeglib writes the source's tables. Given others, it would renumber the components.
        jpeg.qt = -1
        # On a full disk this writer ends the process, so Python finds that out first.
        growth = 2 if tables is own else _MOST_GROWTH
        new.write_bytes(bytes(growth * len(source) + np.count_nonzero(changed) * 3))
        standard = tables is own and _STANDARD_HUFFMAN in source
        jpeg.write_dct(new, flags=[] if standard else ["+OPTIMIZE_CODING"])
        return new.read_bytes() if tables is own else _with_tables(new.read_bytes(), tables)


def _new_blocks(
    pixels: Pixels, changed: NDArray[np.bool_], component: int, down: int, across: int
) -> tuple[NDArray[np.bool_], Floats]:
    """Return which blocks of a component hold a change, and their exact DCT coefficients.

    One sample of the component stands for `down` × `across` pixels.
    """
    from scipy.fft import dctn  # slow to import

    (height, width), tall, wide = changed.shape, 8 * down, 8 * across
    weights = _TO_YCC[component] if pixels.shape[2] == 3 else np.ones(1, np.float32)
    touched, found = _changed_blocks(changed, tall, wide), []
    for band in row_bands(len(touched), tall * width):
        rows, columns = np.nonzero(touched[band])
        # Past the edge, the last pixel repeats.
        y = np.minimum((band.start + rows[:, None]) * tall + np.arange(tall), height - 1)
        x = np.minimum(columns[:, None] * wide + np.arange(wide), width - 1)
        values = pixels[y[:, :, None], x[:, None, :]] @ weights - 128 * (component == 0)
        samples = values.reshape(-1, 8, down, 8, across).mean(axis=(2, 4))
        found.append(dctn(samples, axes=(1, 2), norm="ortho"))
    return touched, np.concatenate(found)


def _choose_tables(own: Tables, components: list[_Component]) -> Tables:
    """Return the file's own tables or, if they would visibly spoil the new blocks, finer ones."""

    def error(tables: Tables) -> float:
        """Return the mean squared error in the new blocks, whose DCT keeps it as it is."""
        pairs = zip(components, _ERROR_WEIGHTS, strict=False)
        return sum(weight * each.rounding_error(tables[each.table]) for each, weight in pairs)

    share = float(components[0].touched.mean())
    if (found := error(own)) <= _VISIBLE_ERROR and found * share <= _INVISIBLE_ERROR:
        return own
    peaks = {number: np.ones((8, 8), np.int32) for number in own}
    for each in components:
        peaks[each.table] = np.maximum(peaks[each.table], np.abs(each.blocks).max(axis=(0, 1)))
    for limit in _STEP_LIMITS:
        tables = {number: _divide_table(own[number], limit, peaks[number]) for number in own}
        if error(tables) <= _INVISIBLE_ERROR:
            break
    return tables


def _divide_table(table: Table, limit: int, peaks: Table) -> Table:
    """Divide each step by the smallest whole factor that brings it down to `limit`.

    Coefficients multiplied by that factor decode to exactly the same pixels. `peaks` are the
    largest of them, which must stay within JPEG's range.
    """
    finer = table.copy()
    for place, step in np.ndenumerate(table):
        most = max(1, min(int(step), _LARGEST_COEFFICIENT // int(peaks[place])))
        steps = [step // factor for factor in range(1, most + 1) if step % factor == 0]
        finer[place] = next((each for each in steps if each <= limit), steps[-1])
    return finer


def _with_tables(data: bytes, tables: Tables) -> bytes:
    """Return a JPEG with other quantisation tables, and without its metadata."""
    segments = []
    for number, table in tables.items():
        wide = int(table.max() > 255)
        steps = np.array([table[place] for place in _ZIGZAG], ">u2" if wide else "u1").tobytes()
        segments.append(struct.pack(">BBHB", 0xFF, _TABLES, 3 + len(steps), wide << 4 | number))
        segments.append(steps)
    rest = (part for part, is_metadata in _segments(data) if not is_metadata and part[1] != _TABLES)
    return b"".join([_START, *segments, *rest, _END])


def _segments(data: bytes) -> Iterator[tuple[bytes, bool]]:
    """Yield each segment of a JPEG, with any scan that follows it, and whether it is metadata."""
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
