"""NIfTI 1 and 2. Values stay as they are stored, and the header is saved byte for byte."""

import gzip
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data import BANDS, COLUMNS, DEPTH, ROWS, SLICES, TIME, Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.planes import whole_pixels
from ctn_gui.storage.codecs import stacked
from ctn_gui.storage.codecs.samples import Unreadable
from ctn_gui.storage.codecs.stacked import Stored

NAME = "NIfTI"
GZIP_SIGNATURE = b"\x1f\x8b"
HEADER_BYTES = 348
_AXES = (ROWS, COLUMNS, DEPTH, TIME, BANDS, SLICES, SLICES)
_UNITS = {"meter": "m", "mm": "mm", "micron": "µm", "sec": "s", "msec": "ms", "usec": "µs"}
_MOST_HEADER_BYTES = 1 << 28
_LONGEST_IN_VERSION_1 = 2**15 - 1


def version_of(head: bytes) -> int | None:
    return 1 if head[344:348] == b"n+1\0" else 2 if head[4:8] == b"n+2\0" else None


def decode(file: BinaryIO) -> Stored:
    import nibabel  # slow to import

    packed = file.read(2) == GZIP_SIGNATURE
    file.seek(0)
    stream: Any = gzip.open(file) if packed else file  # noqa: SIM115
    if (version := version_of(stream.read(HEADER_BYTES))) is None:
        raise Unreadable("it is packed with gzip, but is no NIfTI volume")
    stream.seek(0)
    image: Any = (nibabel.Nifti1Image if version == 1 else nibabel.Nifti2Image).from_stream(stream)
    stacked.check_header(image.shape, dtype := image.get_data_dtype())
    if image.dataobj.offset > _MOST_HEADER_BYTES:
        raise Unreadable("its header is damaged")
    # Not mapped: the file may be replaced by its result.
    values = np.array(image.dataobj.get_unscaled())
    stream.seek(0)
    header, axes = stream.read(image.dataobj.offset), _AXES[: values.ndim]
    space, time = (_UNITS.get(each, "") for each in image.header.get_xyzt_units())
    steps = zip(axes, image.header.get_zooms(), (space, space, space, time), strict=False)
    scale = [float(image.dataobj.slope), float(image.dataobj.inter)]
    return Stored(
        values=values,
        axes=axes,
        spacing={axis: (float(str(step)), unit) for axis, step, unit in steps if step > 0},
        encoded=header,
        details={"type": dtype.str},
        own=["affine and the rest of the header"],
        origin={"value_scale": scale} if scale != [1, 0] else {},
    )


def encode(stack: Data, file: BinaryIO) -> None:
    if (details := stacked.details_for(stack, NAME)) and stack.encoded:
        file.write(stack.encoded)
        file.write(stacked.in_file_order(stack).astype(details["type"], copy=False).tobytes("F"))
        return
    import nibabel

    axes = axes_for(stack)
    values = stacked.in_order(stack, axes)
    steps, units = zip(*(stack.spacing.get(axis, (1.0, "")) for axis in axes), strict=True)
    kind = (
        nibabel.Nifti1Image if max(values.shape) <= _LONGEST_IN_VERSION_1 else nibabel.Nifti2Image
    )
    image: Any = kind(values, np.diag([*steps[:3], 1]), dtype=values.dtype)
    image.header.set_zooms(steps)
    names = {short: name for name, short in _UNITS.items()}
    space = units[0] if units[0].endswith("m") and set(units[:3]) <= {units[0], ""} else ""
    time = units[3] if units[3:] and units[3].endswith("s") else ""
    image.header.set_xyzt_units(names.get(space), names.get(time))
    file.write(image.to_bytes())


def encode_packed(stack: Data, file: BinaryIO) -> None:
    packed: Any
    with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
        encode(stack, packed)


def axes_for(stack: Data) -> list[str]:
    """The format's third axis is space, and its fourth is time."""
    others = sorted((axis for axis in stack.further_axes if axis != TIME), key=DEPTH.__ne__)
    later = [TIME, *others[1:]] if TIME in stack.axes or others[1:] else []
    axes = [ROWS, COLUMNS, *(others[:1] or [DEPTH]), *later]
    coloured = stack.alpha is not None or whole_pixels(stack) != stack.pixels.shape
    if coloured or len(axes) > len(_AXES):
        raise InputError("NIfTI is saved without colour, and with at most 7 axes; use TIFF.")
    return axes
