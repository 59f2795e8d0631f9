"""TIFF at every depth, with its EXIF."""

import io
import zlib
from fractions import Fraction
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.picture import Picture
from ctn_gui.core.pixels import Pixels, peak
from ctn_gui.storage import metadata, tags
from ctn_gui.storage.codecs import common
from ctn_gui.storage.codecs.samples import (
    Decoded,
    Unreadable,
    check_frame,
    check_size,
    interleaved,
    low_depth,
    packed_rows,
    widen,
)

_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_COLOURS = {_WHITE_IS_ZERO: 1, _GREY: 1, _RGB: 3, _PALETTE: 1, _CMYK: 4}
_PREMULTIPLIED, _STRAIGHT = 1, 2
_JPEG, _DEFLATE = 7, 8
_DESCRIPTION, _XMP, _IPTC, _ICC = 270, 700, 33723, 34675
# Tags about the picture rather than its encoding: names, camera, dates, rating, copyright.
_DESCRIPTIVE = {269, 270, 271, 272, 285, 305, 306, 315, 316, 18246, 33432, *range(40091, 40096)}
_DESCRIPTIVE |= {tags.EXIF_DIRECTORY, tags.GPS_DIRECTORY, _IPTC}
_RESOLUTION = {metadata.X_RESOLUTION, metadata.Y_RESOLUTION, metadata.RESOLUTION_UNIT}
_STRIP_BYTES = 1 << 20
_MOST_SAMPLES = 8


def decode(file: BinaryIO, frame: int) -> Decoded:
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="") as tiff:
        every: list[Any] = list(tiff.pages)
        # Scanners add previews as further pages.
        pages = [page for page in every if not page.is_reduced and not page.is_mask] or every
        if not pages:
            raise Unreadable("the file is truncated or damaged (it has no page)")
        check_frame(frame, len(pages))
        page = pages[frame]
        _check_page(page, tiff.filehandle.size)
        if page.photometric in _COLOURS or (page.photometric, page.compression) == (_YCBCR, _JPEG):
            decoded = _decode_page(page)
            decoded.orientation = int(page.tags.valueof(metadata.ORIENTATION, 1))
            decoded.icc = page.iccprofile
        else:  # Lab and subsampled YCbCr, which Pillow converts and turns upright
            decoded = common.decode(file, every.index(page), "TIFF")
            decoded.losses.append("Lab or YCbCr colours are converted to RGB.")
        decoded.frames = len(pages)
        # These descriptions give the layout of the old file.
        stale = {_DESCRIPTION} if tiff.is_shaped or tiff.is_imagej or tiff.is_ome else set()
    reader = tags.Reader(file)
    found = reader.directory(page.offset, (_DESCRIPTIVE - stale) | _RESOLUTION | {_XMP})
    decoded.dpi = metadata.stated_dpi(reader, found)
    xmp = found.pop(_XMP, None)
    decoded.xmp = xmp.data if isinstance(xmp, tags.Field) else None
    exif = tags.header(reader.order) + tags.encode(found, reader.order)
    decoded.exif = exif if found.keys() & _DESCRIPTIVE else None
    return decoded


def _check_page(page: Any, file_size: int) -> None:
    check_size(page.imagewidth, page.imagelength)
    if page.imagedepth > 1 or page.samplesperpixel > _MOST_SAMPLES:
        raise Unreadable(f"it holds a volume of shape {page.shape}, not a picture")
    ends = [sum(segment) for segment in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if not ends or max(ends) > file_size:
        raise Unreadable("the file is truncated")


def _decode_page(page: Any) -> Decoded:
    stored = page.asarray(squeeze=False)  # planes × 1 × H × W × interleaved samples
    stored = np.moveaxis(stored[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    colours = _COLOURS.get(page.photometric, 3)
    # Writers that omit ExtraSamples mean alpha. Type 0 is something else, such as infrared.
    kinds = page.extrasamples or (_STRAIGHT,)
    has_alpha = stored.shape[2] > colours and kinds[0] in (_PREMULTIPLIED, _STRAIGHT)
    decoded = Decoded(samples=stored[..., : colours + has_alpha], colours=colours)
    decoded.premultiplied = has_alpha and kinds[0] == _PREMULTIPLIED
    if stored.shape[2] > colours + has_alpha:
        decoded.losses.append("Channels other than colour and alpha are not saved.")
    if page.photometric == _PALETTE:
        _look_up_palette(decoded, page.colormap.T)
        return decoded
    _to_working_type(decoded, page.bitspersample)
    if page.photometric == _WHITE_IS_ZERO:
        grey = decoded.samples[..., :1]
        np.subtract(grey.dtype.type(peak(grey.dtype)), grey, out=grey)
    return decoded


def _look_up_palette(decoded: Decoded, palette: NDArray[np.uint16]) -> None:
    # Entries have 16 bits, though some writers fill only the lower eight.
    entries = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    indices = decoded.samples[..., 0].astype(np.uint16)
    decoded.samples = np.dstack([entries[indices], decoded.samples[..., 1:].astype(np.uint8)])
    decoded.colours = 3


def _to_working_type(decoded: Decoded, bits: int) -> None:
    """Make the samples uint8, uint16 or float32, and note how to write them back."""
    stored = decoded.samples
    if stored.dtype.kind in "ub" and bits <= 16:
        decoded.samples = widen(stored, bits)
        if bits in (1, 2, 4):
            decoded.origin["bits"] = bits
    elif stored.dtype.kind == "f":
        with np.errstate(over="ignore"):
            decoded.samples = stored.astype(np.float32, copy=False)
        decoded.origin["tiff_type"] = stored.dtype.name
        if stored.itemsize > 4 and not np.array_equal(decoded.samples, stored, equal_nan=True):
            decoded.losses.append("64-bit values are rounded to 32-bit floats.")
    elif stored.dtype.kind in "iu":
        offset = 32768 if stored.min() < 0 else 0
        if int(stored.min()) + offset < 0 or int(stored.max()) + offset > 65535:
            raise Unreadable(f"its {bits}-bit integers do not fit in 16 bits; save it as float")
        decoded.samples = (stored.astype(np.int32) + offset).astype(np.uint16)
        decoded.origin |= {"tiff_type": stored.dtype.name, "tiff_offset": offset}
    else:
        raise Unreadable(f"its samples are {stored.dtype.name}, not real numbers")


def encode(picture: Picture, file: BinaryIO) -> None:
    """Deflated strips, then the tags. No TIFF library for Python writes EXIF at every depth."""
    order, directory = "<", tags.Directory()
    if picture.exif:
        reader = tags.Reader(io.BytesIO(picture.exif))
        order, directory = reader.order, reader.directory(reader.first, _DESCRIPTIVE)
    height, width, colours = picture.pixels.shape
    channels = colours + (picture.alpha is not None)
    stored = _stored_type(picture).newbyteorder("<" if order == "<" else ">")
    bits = low_depth(picture)
    differenced = stored.kind == "u" and stored.itemsize <= 2 and not bits
    rows = min(height, max(1, _STRIP_BYTES // (width * channels * stored.itemsize)))
    starts, lengths = [], []
    file.write(tags.header(order))
    for top in range(0, height, rows):
        strip = interleaved(picture, slice(top, top + rows))
        if bits:
            strip = packed_rows(strip[..., 0], bits)
        elif differenced:
            strip = np.diff(strip, axis=1, prepend=strip.dtype.type(0)).astype(stored)
        else:
            strip = _as_stored(strip, stored, picture.origin.get("tiff_offset", 0))
        starts.append(file.tell())
        lengths.append(file.write(zlib.compress(strip.tobytes(), 4)))
    longs = {256: [width], 257: [height], 273: starts, 278: [rows], 279: lengths}
    shorts = {
        258: [bits or 8 * stored.itemsize] * channels,
        259: [_DEFLATE],
        262: [_GREY if colours == 1 else _RGB],
        metadata.ORIENTATION: [1],
        277: [channels],
        284: [1],  # samples are interleaved
        metadata.RESOLUTION_UNIT: [2 if picture.dpi else 1],
        317: [2] if differenced else [],  # predictor
        338: [_STRAIGHT] * (channels - colours),
        339: ["uif".index(stored.kind) + 1] * channels,
    }
    for kind, values in ((tags.LONG, longs), (tags.SHORT, shorts)):
        directory |= {tag: tags.field(order, kind, *each) for tag, each in values.items() if each}
    axes = metadata.X_RESOLUTION, metadata.Y_RESOLUTION
    for tag, dots in zip(axes, picture.dpi or (1, 1), strict=True):
        ratio = Fraction(dots).limit_denominator(max(1, int(1e8 / (dots + 1))))
        directory[tag] = tags.field(order, tags.RATIONAL, *ratio.as_integer_ratio())
    if picture.icc:
        directory[_ICC] = tags.Field(tags.UNDEFINED, picture.icc)
    if picture.xmp:
        directory[_XMP] = tags.Field(tags.BYTE, picture.xmp)
    file.write(b"\0" * (file.tell() % 2))
    offset = file.tell()
    file.write(tags.encode(directory, order, offset))
    file.seek(0)
    file.write(tags.header(order, offset))


def _stored_type(picture: Picture) -> np.dtype[Any]:
    """The source's own type, such as int16 or float64, if the pixels still stand for it."""
    working = picture.pixels.dtype
    source = np.dtype(picture.origin.get("tiff_type", working))
    return source if working == (np.float32 if source.kind == "f" else np.uint16) else working


def _as_stored(strip: Pixels, stored: np.dtype[Any], offset: int) -> NDArray[Any]:
    if stored.kind == "f":
        return strip.astype(stored)
    limits = np.iinfo(stored.name)
    return np.clip(strip.astype(np.int64) - offset, limits.min, min(limits.max, 65535)).astype(
        stored
    )
