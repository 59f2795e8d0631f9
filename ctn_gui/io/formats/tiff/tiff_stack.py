"""A TIFF with pages of one kind, or with many bands, as a stack.

The pages are saved in their own order, so that ImageJ's and OME's descriptions stay true.
"""

import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data.data import BANDS, COLOUR, COLUMNS, DEPTH, ROWS, SLICES, TIME, Data
from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.lazy_arrays import PagedArray, pages_in_order
from ctn_gui.io.formats.pictures import raw
from ctn_gui.io.formats.stack_layout import StoredStack
from ctn_gui.io.formats.tiff import tiff_pages, tiff_picture, tiff_truncation
from ctn_gui.io.metadata import calibration, exif_blocks, ome, tags, units, xmp

NAME = "TIFF"
_AXES = {"Z": DEPTH, "T": TIME, "C": BANDS, "E": BANDS, "Y": ROWS, "X": COLUMNS}
_LETTERS = {TIME: "T", DEPTH: "Z", BANDS: "C", ROWS: "Y", COLUMNS: "X", COLOUR: "S"}
_COLOUR_MAP, _IMAGEJ = 320, (50838, 50839)  # its slice labels, colour tables and overlays
_COPIED = {*tiff_picture.DESCRIPTIVE, _COLOUR_MAP, *_IMAGEJ} - {
    tags.EXIF_DIRECTORY,
    tags.GPS_DIRECTORY,
}
# A classic TIFF ends at 4 GiB. This leaves room for its directories, and for values that grow a
# little when they are packed.
_MOST_CLASSIC_BYTES, _DIRECTORY_BYTES = 2**32 - 2**25, 512
_NO_UNIT = "pixel"  # ImageJ's word
_LENGTHS = {2: (25.4, "mm"), 3: (10.0, "mm")}  # of the units of a resolution


def is_stack(file: BinaryIO) -> bool:
    """Return whether a TIFF has several alike pages, a volume or spectral bands."""
    with tiff_pages.open_tiff(file) as opened:
        pages = tiff_pages.Pages(opened)
        first = pages.page(0)
        several = pages.count > 1 or first.imagedepth > 1 or tiff_pages.has_bands(first)
        return several and pages.are_alike and not raw.has_raw_page(pages.every)


def open_stack(file: BinaryIO) -> StoredStack | None:
    """Read a TIFF stack's tags and mask pages, and leave its values in the file.

    Return None for pages that only the decoder of pictures can turn into plain, upright values.
    """
    opened = tiff_pages.open_tiff(file)  # which holds nothing open but `file`
    pages = tiff_pages.Pages(opened)
    page = pages.page(0)
    tiff_picture.check_page(page)
    stack_layout.check_stack_layout((pages.count, *page.shape), page.dtype)
    stack_layout.check_stack_size(page.shape)  # a page is always decoded whole
    tiff_truncation.check_complete(file, opened, pages)
    if not _is_plain(page, opened.is_imagej):
        return None
    layout, details = _page_grid(opened, pages), _page_details(page, opened.is_imagej)
    letters, lengths = layout or ("I", (pages.count,))
    samples = BANDS if tiff_pages.has_bands(page) else COLOUR
    axes = [samples if each == "S" else _AXES.get(each, SLICES) for each in letters + page.axes]

    def read_page(number: int) -> Pixels:
        """Decode the page with this index, with white as the largest value."""
        values = pages.stored(number).reshape(page.shape)
        return np.invert(values) if details["inverted"] else values

    stored = StoredStack(
        values=PagedArray(lengths, page.shape, page.dtype, read_page),
        axes=stack_layout.number_duplicates(axes),
        icc=page.iccprofile,
        details=details,
    )
    if page.dtype.kind == "u" and page.bitspersample < 8 * page.dtype.itemsize:
        stored.origin["count_bits"] = page.bitspersample
    if (voids := pages.voids()) is not None:
        leading = lengths if len(voids) > 1 else [1] * len(lengths)
        sides = zip(page.axes, page.shape, strict=True)
        within = [side if letter in "YX" else 1 for letter, side in sides]
        stored.void_mask = voids.reshape(*leading, *within)
    if pages.has_other_masks:
        stored.losses.append("The file's infrared or mask pages are not saved.")
    _add_tags(stored, file, opened, pages, described=bool(layout))
    return stored


def _is_plain(page: Any, is_imagej: bool) -> bool:
    """Return whether a page's stored values can be used without turning or converting them.

    ImageJ's palettes only colour a measurement, so their indices count as values.
    """
    kinds = {tiff_picture.WHITE_IS_ZERO, tiff_picture.GREY, tiff_picture.RGB}
    if is_imagej:
        kinds.add(tiff_picture.PALETTE)
    if page.compression == tiff_picture.JPEG:
        kinds.add(tiff_picture.YCBCR)
    upright = page.tags.valueof(exif_blocks.ORIENTATION, 1) == 1
    if page.imagedepth > 1 or tiff_pages.has_bands(page):
        return True
    straight = page.extrasamples[:1] != (1,) and not tiff_pages.has_other_channels(page)
    return page.photometric in kinds and upright and straight


def _page_grid(opened: Any, pages: tiff_pages.Pages) -> tuple[str, tuple[int, ...]] | None:
    """Return the letters and lengths of the axes that a TIFF's pages run along.

    Return None if the file does not say, or has its pages in another order.
    """
    if pages.count == 1:
        return "", ()
    series, page = opened.series[0], pages.page(0)
    found = [None if each is None else each.offset for each in series]
    in_turn = len(found) == 1 or found == [pages.page(n).offset for n in range(pages.count)]
    if not in_turn or series.size != pages.count * page.size:
        return None
    named = [each for each in zip(series.axes, series.shape, strict=True) if each[1] > 1]
    for count in range(len(named) + 1):
        if math.prod(lengths := tuple(length for _, length in named[:count])) == pages.count:
            return "".join(letter for letter, _ in named[:count]), lengths
    return None


def _page_details(page: Any, is_imagej: bool) -> dict[str, Any]:
    """Return how a page is laid out and coded, as JSON values with which to write it again."""
    photometric = int(page.photometric)
    whole = page.dtype.kind == "b" or page.bitspersample == 8 * page.dtype.itemsize
    return {
        "page": list(page.shape[1:] if page.axes[0] == "Z" else page.shape),
        "size": [page.imagelength, page.imagewidth],
        "samples": page.samplesperpixel,
        "photometric": tiff_picture.RGB if photometric == tiff_picture.YCBCR else photometric,
        "planar": int(page.planarconfig),
        "extra": list(map(int, page.extrasamples)),
        # ImageJ reads the pages as one block.
        "packed": page.compression != tiff_picture.PLAIN and not is_imagej,
        "inverted": photometric == tiff_picture.WHITE_IS_ZERO
        and whole
        and page.dtype.kind in "ub"
        and not is_imagej,
    }


def _add_tags(
    stored: StoredStack, file: BinaryIO, opened: Any, pages: tiff_pages.Pages, described: bool
) -> None:
    """Add the first page's calibration, description, XMP and no-data value to a stored stack.

    `described` says whether the file's description of its axes matches its pages.
    """
    page, reader = pages.page(0), tags.Reader(file)
    placing = reader.directory(page.offset, calibration.TAGS - {calibration.DESCRIPTION})
    stored.origin |= calibration.read_origin(
        reader, placing, 0, (page.imagewidth, page.imagelength), 1
    )
    copied = reader.directory(page.offset, _COPIED | {tiff_picture.NO_DATA, tiff_picture.XMP})
    if isinstance(packet := copied.pop(tiff_picture.XMP, None), tags.Field):
        stored.xmp = xmp.clean_packet(packet.data)
    if isinstance(void := copied.get(tiff_picture.NO_DATA), tags.Field):
        with suppress(ValueError):
            stored.no_data = float(tiff_picture.no_data_text(void))
    text = copied.pop(calibration.DESCRIPTION, None)
    description = text.data.rstrip(b"\0 \r\n") if isinstance(text, tags.Field) else b""
    if opened.is_ome:
        # It counts the file's directories, of which none may be left out.
        is_complete = len(pages.chain) == pages.count
        description = ome.without_own_name(description) if is_complete else b""
    elif (opened.is_imagej or opened.is_shaped) and not described:
        description = b""
    if description:
        copied[calibration.DESCRIPTION] = tags.Field(tags.ASCII, description + b"\0")
    stored.encoded = exif_blocks.encode_block(copied, reader.order)
    if opened.is_ome or opened.is_imagej or "calibration" in stored.origin:
        stored.format_only.append("calibration and the other tags")
    if reader.directory(page.offset, {tags.EXIF_DIRECTORY, tags.GPS_DIRECTORY}):
        stored.losses.append("The EXIF metadata of a stack is not saved.")
    resolution = exif_blocks.stated_resolution(reader, placing)
    with suppress(ValueError, TypeError):  # the steps are only for show
        _add_spacing(stored, opened, resolution, description)


def _add_spacing(
    stored: StoredStack,
    opened: Any,
    resolution: tuple[float, float, int] | None,
    description: bytes,
) -> None:
    """Add each axis's step and labels to a stored stack, from OME, ImageJ or the resolution."""
    across, down, code = resolution or (1.0, 1.0, 1)
    steps, names = {}, {}
    lengths = dict(zip(stored.axes or (), stored.values.shape, strict=True))
    if opened.is_ome and description:
        found, channels = ome.spacing_and_channels(description)
        steps, names = {_AXES[letter]: each for letter, each in found.items()}, {BANDS: channels}
    elif keys := _stated_calibration(opened):
        if unit := keys.get("unit"):
            steps[COLUMNS], steps[ROWS] = (1 / across, unit), (1 / down, keys.get("yunit", unit))
            steps[DEPTH] = float(keys.get("spacing", 1)), keys.get("zunit", unit)
        steps[TIME] = float(keys.get("finterval", 0)), keys.get("tunit", "s")
        further = [axis for axis in lengths if axis not in (ROWS, COLUMNS, COLOUR)]
        if len(further) == 1:
            names[further[0]] = tuple(each.partition("\n")[0] for each in keys.get("Labels", ()))
    elif code in _LENGTHS:
        length, unit = _LENGTHS[code]
        steps = {COLUMNS: (length / across, unit), ROWS: (length / down, unit)}
    stored.spacing = {
        axis: (step, units.usual_spelling(str(unit)))
        for axis, (step, unit) in steps.items()
        if axis in lengths and 0 < step < math.inf and (step, unit) != (1, _NO_UNIT)
    }
    stored.labels = {
        axis: each for axis, each in names.items() if any(each) and len(each) == lengths.get(axis)
    }


def _stated_calibration(opened: Any) -> dict[str, Any] | None:
    """Return ImageJ's description, or tifffile's if `_write_new` put ImageJ's keys in it."""
    if opened.is_imagej or not opened.is_shaped:
        return opened.imagej_metadata
    keys = opened.shaped_metadata[0]
    return keys if set(keys) & {"unit", "tunit"} else None


def _imagej_calibration(steps: dict[str, tuple[float, str]]) -> dict[str, Any]:
    """Return ImageJ's keys for the step and unit along X, Y, Z and T. Each has its own unit."""
    names = {letter: units.imagej_spelling(unit) for letter, (_, unit) in steps.items()}
    keys: dict[str, Any] = {}
    if any(map(names.get, "XYZ")):
        keys["unit"] = names.get("X") or _NO_UNIT
        for letter, key in (("Y", "yunit"), ("Z", "zunit")):
            if letter in names and (unit := names[letter] or _NO_UNIT) != keys["unit"]:
                keys[key] = unit
    if "Z" in steps:
        keys["spacing"] = steps["Z"][0]
    if "T" in steps:
        keys |= {"finterval": steps["T"][0], "tunit": names["T"]}
    return keys


def stream_stack(header: Header, parts: Iterable[Part], file: BinaryIO) -> None:
    """Write a TIFF stack, one page after another as the parts complete them."""
    details = stack_layout.source_details(header.template, NAME)
    if details and header.template.encoded:
        _write_like_source(header, parts, details, header.template.encoded, file)
    else:
        _write_new(header, parts, file)


def axes_written(stack: Data) -> Sequence[str]:
    """Return the order of a saved stack's axes: that of its own TIFF, or else ImageJ's."""
    if stack_layout.source_details(stack, NAME) and stack.encoded:
        return stack_layout.file_axes(stack)
    letters = _further_letters(stack)
    return [*sorted(letters, key=lambda axis: "QTZC".index(letters[axis])), ROWS, COLUMNS, COLOUR]


def _further_letters(stack: Data) -> dict[str, str]:
    """Return ImageJ's letter for each further axis of a stack, or Q where it has none."""
    letters = {axis: _LETTERS.get(axis, "Q") for axis in stack.further_axes}
    if SLICES in letters and DEPTH not in letters:
        letters[SLICES] = "Z"
    return letters


def _pages(
    header: Header, parts: Iterable[Part], axes: Sequence[str], page_axes: int
) -> Iterator[Pixels]:
    """Yield the pages of an array with these axes. One page has the last `page_axes` of them."""
    ordered = stack_layout.parts_in_order(header, parts, axes)
    pages = pages_in_order(ordered, header.shape_in_order(axes), len(axes) - page_axes)
    return map(np.ascontiguousarray, pages)


def _is_big(header: Header) -> bool:
    """Return whether a stack is too large for a classic TIFF. tifffile cannot tell from pages."""
    stack = header.template
    values = stack.pixels.nbytes + (0 if stack.alpha is None else stack.alpha.nbytes)
    return values + _DIRECTORY_BYTES * math.prod(stack.further_axes.values()) > _MOST_CLASSIC_BYTES


def _append_mask_pages(voids: Missing, file: BinaryIO) -> None:
    """Append GDAL's mask pages, in which 1 is valid, to a TIFF. `voids` is pages × H × W."""
    import tifffile

    kind: dict[str, Any] = {"photometric": tiff_pages.MASK, "subfiletype": tiff_pages.MASK}
    file.seek(0)
    with tifffile.TiffWriter(file, append="force") as writer:
        for page in voids[:1] if (voids == voids[0]).all() else voids:
            writer.write(~page, compression="zlib", metadata=None, **kind)


def _write_like_source(
    header: Header, parts: Iterable[Part], details: Any, block: bytes, file: BinaryIO
) -> None:
    """Write a stack with the pages, `details` and `block` of tags of the TIFF that it came from."""
    import tifffile

    stack, dtype = header.template, header.dtype
    axes = stack_layout.file_axes(stack)
    shape = header.shape_in_order(axes)
    pages = _pages(header, parts, axes, len(details["page"]))
    if details["inverted"]:
        pages = map(np.invert, pages)
    if bits := stack.origin.get("count_bits"):
        pages = (np.minimum(each, 2**bits - 1) for each in pages)
    reader, page = tags.Reader(io.BytesIO(block)), np.broadcast_to(0, (*details["size"], 1))
    found = reader.directory(reader.first)
    found |= calibration.calibration_tags(Data(page, origin=stack.origin), reader.order, 1, dtype)
    across, down, (unit,) = (reader.numbers(found.pop(code)) for code in exif_blocks.RESOLUTION)
    table = None
    if details["photometric"] == tiff_picture.PALETTE:
        table = np.array(reader.numbers(found.pop(_COLOUR_MAP)), np.uint16).reshape(3, -1)
    if stack.xmp:
        found[tiff_picture.XMP] = tags.Field(tags.BYTE, stack.xmp)
    fields = {code: each for code, each in found.items() if isinstance(each, tags.Field)}
    texts = {code: fields.pop(code).data.rstrip(b"\0") for code in (270, 305) if code in fields}
    packed, several = details["packed"] and not bits, details["samples"] > 1
    count = math.prod(shape) // math.prod(details["page"])
    # ImageJ reads no BigTIFF. Its large files have one directory, and then all the pages' values.
    is_big = _is_big(header)
    one_directory = is_big and texts.get(270, b"").startswith(b"ImageJ=") and not bits
    tifffile.imwrite(
        file,
        islice(pages, 1) if one_directory else pages,
        shape=(1 if one_directory else count, *details["page"]),
        bigtiff=is_big and not one_directory,
        dtype=dtype,
        byteorder="<" if reader.order == "<" else ">",
        photometric=details["photometric"],
        planarconfig=details["planar"] if several else None,
        extrasamples=details["extra"] or None,
        bitspersample=bits,
        colormap=table,
        compression="zlib" if packed else None,
        predictor=packed and dtype.kind in "ui" and dtype.itemsize <= 4,
        resolution=(across, down),  # type: ignore[arg-type]
        resolutionunit=unit,
        iccprofile=stack.icc,
        description=texts.get(270),
        software=texts.get(305, False),
        metadata=None,
        extratags=[(code, each.kind, None, each.data, True) for code, each in fields.items()],
    )
    if one_directory:
        file.seek(0, io.SEEK_END)
        stored_type = dtype.newbyteorder("<" if reader.order == "<" else ">")
        file.writelines(each.astype(stored_type, copy=False).data for each in pages)
    if (voids := stack_layout.void_mask_in_order(stack, axes)) is not None:
        voids = np.broadcast_to(voids, shape).reshape(-1, *details["page"])
        if several:
            voids = voids.min(axis=-1 if details["planar"] == tifffile.PLANARCONFIG.CONTIG else 1)
        _append_mask_pages(voids, file)


def _write_new(header: Header, parts: Iterable[Part], file: BinaryIO) -> None:
    """Write a stack as an ImageJ hyperstack if that holds it, or else in tifffile's own way."""
    import tifffile

    stack = header.template
    letters, order = _further_letters(stack), axes_written(stack)
    further = order[:-3]
    shape, pages = header.shape_in_order(order), _pages(header, parts, order, 3)
    samples, axes = shape[-1], "".join(map(letters.__getitem__, further)) + "YX"
    types = {1: ("uint8", "uint16", "float32"), 3: ("uint8",)}.get(samples, ())
    imagej = "Q" not in axes and header.dtype.name in types
    steps = {letters.get(axis) or _LETTERS[axis]: each for axis, each in stack.spacing.items()}
    across, down = (steps.get(letter, (1.0, ""))[0] for letter in "XY")
    # Given metadata, tifffile takes a last axis of one column for the samples. So ImageJ's pages
    # get that axis, and plain pages get a description that is written here.
    is_one_column = samples == header.shape[1] == 1
    with_samples = samples > 1 or (is_one_column and imagej)
    keys = {"axes": axes + "S" if with_samples else axes} | _imagej_calibration(steps)
    description = None
    if is_one_column and not imagej:
        description = json.dumps({"shape": shape[:-1], **keys})
    void = []
    if stack.no_data is not None:
        void.append((tiff_picture.NO_DATA, tags.ASCII, None, f"{stack.no_data:.17g}", True))
    tifffile.imwrite(
        file,
        pages,
        shape=shape if with_samples else shape[:-1],
        dtype=header.dtype,
        imagej=imagej,
        bigtiff=_is_big(header) and not imagej,
        truncate=_is_big(header) and imagej,
        photometric="rgb" if samples > 2 else "minisblack",
        planarconfig="contig" if with_samples else None,
        extrasamples=["unassalpha"] if stack.alpha is not None else None,
        compression=None if imagej else "zlib",
        resolution=(1 / across, 1 / down),
        resolutionunit="none",
        iccprofile=stack.icc,
        description=description,
        metadata=None if description else keys,
        extratags=void,
    )
    if (voids := stack_layout.void_mask_in_order(stack, [*further, ROWS, COLUMNS])) is not None:
        voids = np.broadcast_to(voids, shape[:-1])
        _append_mask_pages(voids.reshape(-1, *voids.shape[-2:]), file)
