"""One page of a TIFF as a picture, at every depth, with its EXIF and its calibration."""

import io
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, float_type, is_fixed_point
from ctn_gui.io import colour
from ctn_gui.io.formats.errors import UnreadableFileError, UnsupportedFileError
from ctn_gui.io.formats.pictures import pillow, raw
from ctn_gui.io.formats.samples import (
    StoredPicture,
    check_frame_index,
    check_picture_size,
    count_bit_depth,
    exact_no_data,
    interleave_alpha,
    low_bit_depth,
    pack_rows,
    widen_samples,
)
from ctn_gui.io.formats.tiff import tiff_pages, tiff_truncation
from ctn_gui.io.metadata import calibration, exif_blocks, photoshop, tags
from ctn_gui.io.metadata.orientation import apply_orientation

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


def decode(file: BinaryIO, frame: int) -> StoredPicture:
    """Decode one frame of a TIFF, with its metadata, calibration and voids."""
    with tiff_pages.open_tiff(file) as tiff:
        pages = tiff_pages.Pages(tiff)
        if raw.has_raw_page(pages.every):
            raise UnreadableFileError(raw.REFUSAL)
        check_picture_size(pages.page(0).imagewidth, pages.page(0).imagelength)
        tiff_truncation.check_complete(file, tiff, pages)
        check_frame_index(frame, pages.count)
        page, first = pages.page(frame), pages.chain[0]
        index = pages.every.index(page)
        check_page(page)
        if page.imagedepth > 1 or page.samplesperpixel > _MOST_SAMPLES:
            raise UnreadableFileError(f"it holds a volume of shape {page.shape}, not a picture")
        orientation = int(page.tags.valueof(exif_blocks.ORIENTATION, 1))
        if page.photometric == YCBCR and page.compression != JPEG:
            decoded = pillow.decode(file, index, "TIFF")  # Pillow also turns it upright
            decoded.losses.append("YCbCr colours are converted to RGB.")
        else:
            decoded = _interpret_samples(page, pages.samples(frame))
            decoded.orientation = orientation
        decoded.frames = pages.count
        if (voids := pages.voids(frame)) is not None:
            decoded.void_mask = np.ascontiguousarray(
                apply_orientation(voids[0, ..., None], orientation)
            )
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
    decoded.origin |= calibration.read_origin(reader, found, index, size, orientation)
    if isinstance(void := found.get(NO_DATA), tags.Field) and page.photometric in (GREY, RGB):
        with suppress(ValueError):
            text = no_data_text(void)
            value = _parse_no_data(text, decoded.samples.dtype, decoded.origin)
            decoded.no_data = exact_no_data(value, decoded.samples)
            decoded.origin["tiff_no_data"] = text
    return decoded


def no_data_text(field: tags.Field) -> str:
    """Return the number in GDAL's no-data tag as text, with a point for any decimal comma."""
    return field.data.decode("latin-1").strip("\0 ").replace(",", ".")


def _add_metadata(
    decoded: StoredPicture,
    reader: tags.Reader,
    offset: int,
    orientation: int,
    *,
    with_description: bool,
) -> None:
    """Add the DPI, XMP, Photoshop resources and EXIF of the directory at `offset` to a frame."""
    wanted = DESCRIPTIVE if with_description else DESCRIPTIVE - {calibration.DESCRIPTION}
    found = reader.directory(offset, wanted | {*exif_blocks.RESOLUTION, XMP, _PHOTOSHOP})
    decoded.dpi = exif_blocks.stated_dpi(reader, found)
    xmp, resources = found.pop(XMP, None), found.pop(_PHOTOSHOP, None)
    decoded.xmp = xmp.data if isinstance(xmp, tags.Field) else None
    if isinstance(resources, tags.Field):
        decoded.origin |= photoshop.read_origin(resources.data, orientation)
    decoded.exif = exif_blocks.encode_block(found, reader.order) if found.keys() & wanted else None


def check_page(page: Any) -> None:
    """Refuse a page that is too large, or of a kind that cannot be decoded."""
    import tifffile

    check_picture_size(page.imagewidth, page.imagelength)
    bits = page.bitspersample
    if page.photometric not in (*range(7), _SIGNED_LAB, _UNSIGNED_LAB):
        raise UnsupportedFileError(
            f"TIFF in the colour space {getattr(page.photometric, 'name', 'given')}"
        )
    if page.dtype is None or isinstance(bits, tuple) or (page.photometric == YCBCR and bits > 8):
        raise UnsupportedFileError(f"TIFF with these samples of {bits} bits")
    if page.photometric != YCBCR and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise UnsupportedFileError(f"TIFF with the compression {name}")


def _interpret_samples(page: Any, stored: NDArray[Any]) -> StoredPicture:
    """Turn a page's H × W × samples into colours and alpha, as its photometric tag says."""
    colours = tiff_pages.count_colours(page)
    has_alpha = tiff_pages.has_alpha(page, colours)
    decoded = StoredPicture(samples=stored[..., : colours + has_alpha], colours=colours)
    decoded.premultiplied = has_alpha and _PREMULTIPLIED in page.extrasamples[:1]
    decoded.icc = page.iccprofile
    if tiff_pages.has_other_channels(page):
        decoded.losses.append("Channels other than colour and alpha are not saved.")
    if page.photometric == PALETTE:
        _look_up_palette(decoded, page.colormap.T)
    elif page.photometric in (_SIGNED_LAB, _UNSIGNED_LAB):
        _convert_lab(decoded, page.bitspersample, signed=page.photometric == _SIGNED_LAB)
    else:
        _to_picture_type(decoded, page.bitspersample)
    if page.photometric == WHITE_IS_ZERO:
        grey = decoded.samples[..., :1]
        if grey.dtype.kind != "i":  # signed values are measurements, which stay as they are
            np.subtract(_white_value(grey.dtype, decoded.origin.get("count_bits")), grey, out=grey)
        if grey.dtype.kind != "f":
            decoded.origin["white_is_zero"] = True
    return decoded


def _white_value(dtype: np.dtype[Any], count_bits: int | None) -> Any:
    """Return the value of white in an unsigned or float type, or in counts of that many bits."""
    if count_bits:
        return dtype.type(2**count_bits - 1)
    return dtype.type(np.iinfo(dtype).max if dtype.kind == "u" else 1)


def _look_up_palette(decoded: StoredPicture, palette: NDArray[np.uint16]) -> None:
    """Replace a decoded frame's palette indices with 8-bit RGB from an N × 3 palette."""
    # Entries have 16 bits, though some writers fill only the lower eight.
    entries = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    indices = decoded.samples[..., 0].astype(np.uint16)
    decoded.samples = np.dstack([entries[indices], decoded.samples[..., 1:].astype(np.uint8)])
    decoded.colours = 3


def _convert_lab(decoded: StoredPicture, bits: int, *, signed: bool) -> None:
    """Convert a decoded frame's Lab samples to sRGB in place, and note that as a loss."""
    if bits not in (8, 16) or decoded.samples.dtype.kind == "f":
        raise UnsupportedFileError(f"Lab TIFF with these samples of {bits} bits")
    samples = decoded.samples.view(f"u{bits // 8}")
    if decoded.colours == 3:  # lightness alone is near enough to grey
        samples[..., :3] = colour.lab_to_srgb(samples[..., :3], signed=signed)
    decoded.samples, decoded.icc = samples, None
    decoded.losses.append("Lab colours are converted to sRGB, and saved as RGB.")


def _to_picture_type(decoded: StoredPicture, bits: int) -> None:
    """Widen samples of a type that no picture has, and note in `origin` how to write them back."""
    stored = decoded.samples
    if stored.dtype.kind in "ub" and bits <= 16:
        if bits in (1, 2, 4, 8, 16) or decoded.colours == 4 or stored.shape[2] > decoded.colours:
            decoded.samples = widen_samples(stored, bits)
        else:  # a detector's counts, such as 12 bits
            decoded.origin["count_bits"] = bits
        if bits in (1, 2, 4):
            decoded.origin["bits"] = bits
    elif stored.dtype.kind == "f":
        decoded.samples = stored.astype(float_type(stored.dtype), copy=False)
        decoded.origin["tiff_type"] = stored.dtype.name
    elif stored.dtype.kind not in "iu":
        raise UnreadableFileError(f"its samples are {stored.dtype.name}, not real numbers")
    elif decoded.colours == 4:  # inks are shares of their type's range
        decoded.samples = stored / np.iinfo(stored.dtype).max


def _parse_no_data(text: str, dtype: np.dtype[Any], origin: Mapping[str, Any]) -> float:
    """Return the value that a file's no-data text has among pixels of this type."""
    if dtype.kind != "f":
        return float(text)
    stored = np.dtype(origin.get("tiff_type", dtype))
    with np.errstate(over="ignore"):
        return float(dtype.type(stored.type(text)))


def encode(picture: Data, file: BinaryIO) -> None:
    """Write a picture as a one-page TIFF in its own type: its EXIF, its strips, then its tags.

    No TIFF library for Python writes EXIF at every depth.
    """
    order, directory = _write_exif(picture.exif, file)
    height, width, colours = picture.pixels.shape
    channels = colours + (picture.alpha is not None)
    stored = _stored_type(picture).newbyteorder("<" if order == "<" else ">")
    bits, counts = low_bit_depth(picture), count_bit_depth(picture)
    white_is_zero = picture.origin.get("white_is_zero") and channels == 1 and stored.kind != "f"
    differenced = is_fixed_point(stored) and not bits and not counts
    void = _format_no_data(picture)
    rows = min(height, max(1, _STRIP_BYTES // (width * channels * stored.itemsize)))
    starts, lengths = [], []
    for top in range(0, height, rows):
        strip = interleave_alpha(picture, slice(top, top + rows))
        if counts:
            strip = np.minimum(strip, 2**counts - 1)
        if white_is_zero and stored.kind == "u":
            strip = _white_value(strip.dtype, counts) - strip
        if counts:  # not deflated, as ImageJ reads these only plain
            data = imagecodecs.packints_encode(strip.ravel(), counts, runlen=width * channels)
        else:
            if bits:
                strip = pack_rows(strip[..., 0], bits)
            elif differenced:
                strip = np.diff(strip, axis=1, prepend=strip.dtype.type(0)).astype(stored)
            else:
                strip = _to_stored_type(strip, stored, picture, void)
            data = zlib.compress(strip.tobytes(), 4)
        starts.append(file.tell())
        lengths.append(file.write(data))
    photometric = GREY if colours == 1 else RGB
    longs = {256: [width], 257: [height], 273: starts, 278: [rows], 279: lengths}
    shorts = {
        258: [bits or counts or 8 * stored.itemsize] * channels,
        259: [PLAIN if counts else _DEFLATE],
        262: [WHITE_IS_ZERO if white_is_zero else photometric],
        exif_blocks.ORIENTATION: [1],
        277: [channels],
        284: [1],  # samples are interleaved
        317: [2] if differenced else [],  # predictor
        338: [_STRAIGHT] * (channels - colours),
        339: ["uif".index(stored.kind) + 1] * channels,
    }
    for kind, values in ((tags.LONG, longs), (tags.SHORT, shorts)):
        directory |= {
            tag: tags.number_field(order, kind, *each) for tag, each in values.items() if each
        }
    directory |= calibration.calibration_tags(picture, order, channels, stored)
    for tag, kind, block in (
        (_ICC, tags.UNDEFINED, picture.icc),
        (XMP, tags.BYTE, picture.xmp),
        (_PHOTOSHOP, tags.BYTE, photoshop.resource_block(picture)),
        (NO_DATA, tags.ASCII, void.encode() + b"\0" if void else None),
    ):
        if block:
            directory[tag] = tags.Field(kind, block)
    file.write(b"\0" * (file.tell() % 2))
    following = 0
    if picture.void_mask is not None:
        voids = np.broadcast_to(picture.void_mask.all(axis=2), (height, width))
        following = _write_mask_page(voids, order, file)
    offset = file.tell()
    file.write(tags.encode_directory(directory, order, offset, following))
    file.seek(0)
    file.write(tags.file_header(order, offset))


def _write_mask_page(voids: Missing, order: str, file: BinaryIO) -> int:
    """Write GDAL's kind of mask, in which 1 is a valid pixel. Return where its directory is."""
    (height, width), start = voids.shape, file.tell()
    length = file.write(zlib.compress(np.packbits(~voids, axis=1).tobytes()))
    file.write(b"\0" * (length % 2))
    longs = {254: tiff_pages.MASK, 256: width, 257: height, 273: start, 278: height, 279: length}
    shorts = {258: 1, 259: _DEFLATE, 262: tiff_pages.MASK, 277: 1}
    directory: tags.Directory = {
        tag: tags.number_field(order, kind, value)
        for kind, values in ((tags.LONG, longs), (tags.SHORT, shorts))
        for tag, value in values.items()
    }
    offset = file.tell()
    file.write(tags.encode_directory(directory, order, offset))
    return offset


def _write_exif(block: bytes | None, file: BinaryIO) -> tuple[str, tags.Directory]:
    """Start a TIFF file with an EXIF block. Return the byte order and the block's tags to keep.

    The block is written as it is, so that a maker's note stays at its offset.
    """
    if not block:
        file.write(tags.file_header("<"))
        return "<", {}
    file.write(block)
    reader = tags.Reader(io.BytesIO(block))
    directory = reader.directory(reader.first, DESCRIPTIVE)
    pointers = reader.directory(reader.first, directory, follow=False)
    return reader.order, directory | pointers


def _stored_type(picture: Data) -> np.dtype[Any]:
    """Return the type to write: the source file's kind of float, or else the pixels' own type."""
    dtype = picture.pixels.dtype
    source = np.dtype(picture.origin.get("tiff_type", dtype))
    return source if source.kind == dtype.kind == "f" else dtype


def _format_no_data(picture: Data) -> str | None:
    """Return the no-data value as text, spelled as in the source file if it has not changed.

    The source's spelling may hold digits that the picture's type does not.
    """
    if picture.no_data is None:
        return None
    if text := picture.origin.get("tiff_no_data"):
        parsed = _parse_no_data(text, picture.pixels.dtype, picture.origin)
        if np.array_equal(parsed, picture.no_data, equal_nan=True):
            return str(text)
    return f"{picture.no_data:.17g}"


def _to_stored_type(
    strip: Pixels, stored: np.dtype[Any], picture: Data, void: str | None
) -> NDArray[Any]:
    """Convert a strip to the file's type. Voids that become doubles get the exact `void` value."""
    values = strip.astype(stored)
    if void and stored.itemsize > strip.itemsize:
        values[strip == picture.no_data] = float(void)
    return values
