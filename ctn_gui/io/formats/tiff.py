"""TIFF at every depth, with its EXIF and its calibration."""

import io
import math
import zlib
from contextlib import suppress
from decimal import Decimal
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, fitted_to, float_type, peak
from ctn_gui.io import colour
from ctn_gui.io.formats import common, raw, tiff_pages, tiff_truncation
from ctn_gui.io.formats.samples import (
    Decoded,
    Unreadable,
    Unsupported,
    check_frame,
    check_size,
    count_depth,
    interleaved,
    low_depth,
    packed_rows,
    widen,
)
from ctn_gui.io.metadata import calibration, photoshop, tags
from ctn_gui.io.metadata import exif as metadata
from ctn_gui.io.metadata.orientation import upright

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
WHITE_IS_ZERO, GREY, RGB, PALETTE, _MASK, _CMYK, YCBCR = range(7)
_SIGNED_LAB, _UNSIGNED_LAB = 8, 9
_PREMULTIPLIED, _STRAIGHT = 1, 2
PLAIN, JPEG, _DEFLATE = 1, 7, 8
XMP, _IPTC, _PHOTOSHOP, _ICC, NO_DATA = 700, 33723, 34377, 34675, 42113
# Tags about the picture rather than its encoding: names, camera, dates, rating, copyright.
DESCRIPTIVE = {269, 270, 271, 272, 285, 305, 306, 315, 316, 18246, 33432, *range(40091, 40096)}
DESCRIPTIVE |= {tags.EXIF_DIRECTORY, tags.GPS_DIRECTORY, _IPTC}
_STRIP_BYTES = 1 << 20
_MOST_SAMPLES = 8
_LARGEST_EXACT_INTEGER = 2**53  # in float64


def decode(file: BinaryIO, frame: int) -> Decoded:
    with tiff_pages.open_tiff(file) as tiff:
        pages = tiff_pages.Pages(tiff)
        if raw.has_raw_page(pages.every):
            raise Unreadable(raw.REFUSAL)
        check_size(pages.page(0).imagewidth, pages.page(0).imagelength)
        tiff_truncation.check_complete(file, tiff, pages)
        check_frame(frame, pages.count)
        page, first = pages.page(frame), pages.chain[0]
        index = pages.every.index(page)
        check_page(page)
        if page.imagedepth > 1 or page.samplesperpixel > _MOST_SAMPLES:
            raise Unreadable(f"it holds a volume of shape {page.shape}, not a picture")
        orientation = int(page.tags.valueof(metadata.ORIENTATION, 1))
        if page.photometric == YCBCR and page.compression != JPEG:
            decoded = common.decode(file, index, "TIFF")  # Pillow also turns it upright
            decoded.losses.append("YCbCr colours are converted to RGB.")
        else:
            decoded = _decode_page(page, pages.samples(frame))
            decoded.orientation = orientation
        decoded.frames = pages.count
        if (voids := pages.voids(frame)) is not None:
            decoded.void_mask = np.ascontiguousarray(upright(voids[0, ..., None], orientation))
        if pages.has_other_masks:
            decoded.losses.append("The file's infrared or mask page is not saved.")
        if tiff_pages.has_layers(page):
            decoded.losses.append("The file's layers are not saved, only their merged picture.")
        # These descriptions give the layout of the old file.
        laid_out = tiff.is_shaped or tiff.is_imagej or tiff.is_ome
    reader = tags.Reader(file)
    _add_metadata(decoded, reader, page.offset, orientation, with_description=not laid_out)
    # The first page speaks for the rest of a stack.
    alike = tiff.is_ome or (page.imagewidth, page.imagelength) == (
        first.imagewidth,
        first.imagelength,
    )
    wanted = calibration.TAGS | {NO_DATA}
    found = reader.directory(first.offset, wanted) if alike else {}
    own = wanted - {calibration.DESCRIPTION} if laid_out else wanted
    found |= reader.directory(page.offset, own)
    size = page.imagewidth, page.imagelength
    decoded.origin |= calibration.origin(reader, found, index, size, orientation)
    if isinstance(void := found.get(NO_DATA), tags.Field) and page.photometric in (GREY, RGB):
        with suppress(ValueError):
            text = no_data_text_of(void)
            value = _working_value(text, decoded.samples.dtype, decoded.origin)
            decoded.no_data = unrounded(value, decoded.samples)
            decoded.origin["tiff_no_data"] = text
    return decoded


def no_data_text_of(field: tags.Field) -> str:
    return field.data.decode("latin-1").strip("\0 ").replace(",", ".")


def _add_metadata(
    decoded: Decoded, reader: tags.Reader, offset: int, orientation: int, *, with_description: bool
) -> None:
    wanted = DESCRIPTIVE if with_description else DESCRIPTIVE - {calibration.DESCRIPTION}
    found = reader.directory(offset, wanted | {*metadata.RESOLUTION, XMP, _PHOTOSHOP})
    decoded.dpi = metadata.stated_dpi(reader, found)
    xmp, resources = found.pop(XMP, None), found.pop(_PHOTOSHOP, None)
    decoded.xmp = xmp.data if isinstance(xmp, tags.Field) else None
    if isinstance(resources, tags.Field):
        decoded.origin |= photoshop.origin(resources.data, orientation)
    decoded.exif = metadata.exif_block(found, reader.order) if found.keys() & wanted else None


def check_page(page: Any) -> None:
    """Refuse a page that is too large, or of a kind that cannot be decoded."""
    import tifffile

    check_size(page.imagewidth, page.imagelength)
    bits = page.bitspersample
    if page.photometric not in (*range(7), _SIGNED_LAB, _UNSIGNED_LAB):
        raise Unsupported(f"TIFF in the colour space {getattr(page.photometric, 'name', 'given')}")
    if page.dtype is None or isinstance(bits, tuple) or (page.photometric == YCBCR and bits > 8):
        raise Unsupported(f"TIFF with these samples of {bits} bits")
    if page.photometric != YCBCR and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise Unsupported(f"TIFF with the compression {name}")


def _decode_page(page: Any, stored: NDArray[Any]) -> Decoded:
    colours = tiff_pages.colours_of(page)
    has_alpha = tiff_pages.has_alpha(page, colours)
    decoded = Decoded(samples=stored[..., : colours + has_alpha], colours=colours)
    decoded.premultiplied = has_alpha and _PREMULTIPLIED in page.extrasamples[:1]
    decoded.icc = page.iccprofile
    if tiff_pages.has_other_channels(page):
        decoded.losses.append("Channels other than colour and alpha are not saved.")
    if page.photometric == PALETTE:
        _look_up_palette(decoded, page.colormap.T)
    elif page.photometric in (_SIGNED_LAB, _UNSIGNED_LAB):
        _convert_lab(decoded, page.bitspersample, signed=page.photometric == _SIGNED_LAB)
    else:
        _to_working_type(decoded, page.bitspersample, page.tags.valueof(NO_DATA))
    if page.photometric == WHITE_IS_ZERO:
        grey = decoded.samples[..., :1]
        np.subtract(_white(grey.dtype, decoded.origin.get("count_bits")), grey, out=grey)
        if "tiff_type" not in decoded.origin:
            decoded.origin["white_is_zero"] = True
    return decoded


def _white(dtype: np.dtype[Any], count_bits: int | None) -> Any:
    return dtype.type(2**count_bits - 1 if count_bits else peak(dtype))


def _look_up_palette(decoded: Decoded, palette: NDArray[np.uint16]) -> None:
    # Entries have 16 bits, though some writers fill only the lower eight.
    entries = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    indices = decoded.samples[..., 0].astype(np.uint16)
    decoded.samples = np.dstack([entries[indices], decoded.samples[..., 1:].astype(np.uint8)])
    decoded.colours = 3


def _convert_lab(decoded: Decoded, bits: int, *, signed: bool) -> None:
    if bits not in (8, 16) or decoded.samples.dtype.kind == "f":
        raise Unsupported(f"Lab TIFF with these samples of {bits} bits")
    samples = decoded.samples.view(f"u{bits // 8}")
    if decoded.colours == 3:  # lightness alone is near enough to grey
        samples[..., :3] = colour.lab_to_srgb(samples[..., :3], signed=signed)
    decoded.samples, decoded.icc = samples, None
    decoded.losses.append("Lab colours are converted to sRGB, and saved as RGB.")


def _to_working_type(decoded: Decoded, bits: int, void: str | None) -> None:
    """Convert the samples to a type of pictures, and note how to write them back."""
    stored = decoded.samples
    if stored.dtype.kind in "ub" and bits <= 16:
        if bits in (1, 2, 4, 8, 16) or decoded.colours == 4 or stored.shape[2] > decoded.colours:
            decoded.samples = widen(stored, bits)
        else:  # a detector's counts, such as 12 bits
            decoded.origin["count_bits"] = bits
        if bits in (1, 2, 4):
            decoded.origin["bits"] = bits
    elif stored.dtype.kind == "f":
        decoded.samples = stored.astype(float_type(stored.dtype), copy=False)
        decoded.origin["tiff_type"] = stored.dtype.name
    elif stored.dtype.kind in "iu":
        _fit_integers(decoded, bits, void)
    else:
        raise Unreadable(f"its samples are {stored.dtype.name}, not real numbers")


def _fit_integers(decoded: Decoded, bits: int, void: str | None) -> None:
    """Shift signed or wide integers into uint16 if they fit, or else convert them to float64.

    In uint16, a no-data value beyond 16 bits gets a free end of the range.
    """
    stored, voids = decoded.samples, np.zeros((), bool)
    with suppress(ValueError):
        if void and not -32768 <= float(void) <= 32767:
            voids = stored == float(void)
    values = stored[~voids] if voids.any() else stored
    low, high = (int(values.min()), int(values.max())) if values.size else (0, 0)
    offset = 32768 if low < 0 else 0
    free = 65535 if high + offset < 65535 else 0
    if low + offset < int(voids.any() and not free) or high + offset > 65535:
        if max(-low, high) > _LARGEST_EXACT_INTEGER:
            raise Unreadable(f"its {bits}-bit integers are too large to be held exactly as floats")
        decoded.samples = stored.astype(np.float64)
        decoded.origin["tiff_type"] = stored.dtype.name
        return
    decoded.samples = (stored.astype(np.int32) + offset).astype(np.uint16)
    decoded.origin |= {"tiff_type": stored.dtype.name, "tiff_offset": offset}
    if voids.any():
        decoded.samples[voids] = decoded.origin["tiff_void"] = free


def _working_value(text: str, working: np.dtype[Any], origin: Any) -> float:
    """What a stored value has become in `_to_working_type`."""
    if working.kind != "f":
        return float(origin.get("tiff_void", float(text) + origin.get("tiff_offset", 0)))
    stored = np.dtype(origin.get("tiff_type", working))
    with np.errstate(over="ignore"):
        return float(working.type(stored.type(text) if stored.kind == "f" else text))


def unrounded(void: float, samples: Pixels) -> float:
    """Programs print the ends of float32 with too few digits, as in -3.40282e+38."""
    end = math.copysign(float(np.finfo(np.float32).max), void)
    return end if math.isclose(void, end, rel_tol=1e-3) and (samples == end).any() else void


def encode(picture: Data, file: BinaryIO) -> None:
    """EXIF, strips, then the tags. No TIFF library for Python writes EXIF at every depth."""
    order, directory = _write_exif(picture.exif, file)
    height, width, colours = picture.pixels.shape
    channels = colours + (picture.alpha is not None)
    stored = _stored_type(picture).newbyteorder("<" if order == "<" else ">")
    bits, counts = low_depth(picture), count_depth(picture)
    inverted = picture.origin.get("white_is_zero") and channels == 1 and stored.kind == "u"
    differenced = stored.kind == "u" and stored.itemsize <= 2 and not bits and not counts
    void = _no_data_text(picture, stored)
    rows = min(height, max(1, _STRIP_BYTES // (width * channels * stored.itemsize)))
    starts, lengths = [], []
    for top in range(0, height, rows):
        strip = interleaved(picture, slice(top, top + rows))
        if counts:
            strip = np.minimum(strip, 2**counts - 1)
        if inverted:
            strip = _white(strip.dtype, counts) - strip
        if counts:  # not deflated, as ImageJ reads these only plain
            data = imagecodecs.packints_encode(strip.ravel(), counts, runlen=width * channels)
        else:
            if bits:
                strip = packed_rows(strip[..., 0], bits)
            elif differenced:
                strip = np.diff(strip, axis=1, prepend=strip.dtype.type(0)).astype(stored)
            else:
                strip = _as_stored(strip, stored, picture, void)
            data = zlib.compress(strip.tobytes(), 4)
        starts.append(file.tell())
        lengths.append(file.write(data))
    longs = {256: [width], 257: [height], 273: starts, 278: [rows], 279: lengths}
    shorts = {
        258: [bits or counts or 8 * stored.itemsize] * channels,
        259: [PLAIN if counts else _DEFLATE],
        262: [WHITE_IS_ZERO if inverted else GREY if colours == 1 else RGB],
        metadata.ORIENTATION: [1],
        277: [channels],
        284: [1],  # samples are interleaved
        317: [2] if differenced else [],  # predictor
        338: [_STRAIGHT] * (channels - colours),
        339: ["uif".index(stored.kind) + 1] * channels,
    }
    for kind, values in ((tags.LONG, longs), (tags.SHORT, shorts)):
        directory |= {tag: tags.field(order, kind, *each) for tag, each in values.items() if each}
    directory |= calibration.directory(picture, order, channels, stored)
    for tag, kind, block in (
        (_ICC, tags.UNDEFINED, picture.icc),
        (XMP, tags.BYTE, picture.xmp),
        (_PHOTOSHOP, tags.BYTE, photoshop.block_of(picture)),
        (NO_DATA, tags.ASCII, void and void.encode() + b"\0"),
    ):
        if block:
            directory[tag] = tags.Field(kind, block)
    file.write(b"\0" * (file.tell() % 2))
    following = 0
    if picture.void_mask is not None:
        voids = np.broadcast_to(picture.void_mask.all(axis=2), (height, width))
        following = _write_mask_page(voids, order, file)
    offset = file.tell()
    file.write(tags.encode(directory, order, offset, following))
    file.seek(0)
    file.write(tags.header(order, offset))


def _write_mask_page(voids: Missing, order: str, file: BinaryIO) -> int:
    """Write GDAL's kind of mask, in which 1 is a valid pixel. Return where its directory is."""
    (height, width), start = voids.shape, file.tell()
    length = file.write(zlib.compress(np.packbits(~voids, axis=1).tobytes()))
    file.write(b"\0" * (length % 2))
    longs = {254: tiff_pages.MASK, 256: width, 257: height, 273: start, 278: height, 279: length}
    shorts = {258: 1, 259: _DEFLATE, 262: tiff_pages.MASK, 277: 1}
    directory: tags.Directory = {
        tag: tags.field(order, kind, value)
        for kind, values in ((tags.LONG, longs), (tags.SHORT, shorts))
        for tag, value in values.items()
    }
    offset = file.tell()
    file.write(tags.encode(directory, order, offset))
    return offset


def _write_exif(block: bytes | None, file: BinaryIO) -> tuple[str, tags.Directory]:
    """Start the file with the block itself, so that a maker's note stays at its offset."""
    if not block:
        file.write(tags.header("<"))
        return "<", {}
    file.write(block)
    reader = tags.Reader(io.BytesIO(block))
    directory = reader.directory(reader.first, DESCRIPTIVE)
    pointers = reader.directory(reader.first, directory, follow=False)
    return reader.order, directory | pointers


def _stored_type(picture: Data) -> np.dtype[Any]:
    """The source's own type, such as int16 or float64, if the pixels still stand for it."""
    working = picture.pixels.dtype
    source = np.dtype(picture.origin.get("tiff_type", working))
    if source.kind == "f":
        return source if working.kind == "f" else working
    return source if working in (np.uint16, np.float64) else working


def _no_data_text(picture: Data, stored: np.dtype[Any]) -> str | None:
    """As the source spelled it, for a double may not have survived as a float."""
    if picture.no_data is None:
        return None
    if text := picture.origin.get("tiff_no_data"):
        read = _working_value(text, picture.pixels.dtype, picture.origin)
        if np.array_equal(read, picture.no_data, equal_nan=True):
            return str(text)
    offset = picture.origin.get("tiff_offset", 0) if stored.kind == "i" else 0
    return f"{picture.no_data - offset:.17g}"


def _as_stored(
    strip: Pixels, stored: np.dtype[Any], picture: Data, void: str | None
) -> NDArray[Any]:
    if stored.kind == "f":
        values = strip.astype(stored)
        if void and stored.itemsize > strip.itemsize:
            values[strip == picture.no_data] = float(void)
        return values
    limits = np.iinfo(stored.name)
    if strip.dtype.kind == "f":
        values = fitted_to(np.nan_to_num(strip), stored, avoiding=picture.no_data)
        if void and limits.min <= float(void) <= limits.max + 1:
            values[strip == picture.no_data] = min(int(Decimal(void)), limits.max)
        return values
    signed = strip.astype(np.int64) - picture.origin.get("tiff_offset", 0)
    values = np.clip(signed, limits.min, min(limits.max, 65535)).astype(stored)
    if void and picture.no_data == picture.origin.get("tiff_void"):
        values[strip == picture.no_data] = min(int(float(void)), limits.max)
    return values
