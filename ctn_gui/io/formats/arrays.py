"""NumPy's .npy and .npz, and what they share with .mat. Nothing is ever unpickled."""

import io
import json
import zipfile
from collections.abc import Callable, Container, Iterable, Mapping
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Pixels, is_numeric
from ctn_gui.io import compressed
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.errors import SeveralArraysError, UnreadableFileError
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.lazy_arrays import RawArray
from ctn_gui.io.formats.stack_layout import StoredStack

NPY, NPZ, MATLAB = FORMATS = ("NumPy", "NumPy archive", "MATLAB")
NPY_SIGNATURE, NPZ_SIGNATURE = npy.MAGIC_PREFIX, b"PK\x03\x04"
OTHER_VARIABLES, USUAL_NAME = "other variables", "data"
_MOST_BYTES = 8 * MAX_STACK_VALUES


def array_axes(stack: Data) -> tuple[str, ...]:
    """Return the order of axes for an array file: the source's if that was one, or else ours."""
    was_array = stack.origin.get("stack", {}).get("format") in FORMATS
    return stack_layout.file_axes(stack) if was_array else stack.axes


def array_values(stack: Data) -> Pixels:
    """Return a stack's values and alpha as one array, in the order that an array file gets."""
    return stack_layout.values_in_order(stack, array_axes(stack))


def variable_name(stack: Data) -> str:
    """Return the name of the variable that a stack was read from, or else "data"."""
    return stack.origin.get("stack", {}).get("details", {}).get("name", USUAL_NAME)


def choose_array(
    headers: Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]],
    name: str | None,
    inner: Container[str] = (),
) -> str:
    """Return the name of the array to open: the given one, or else the only likely one.

    `headers` has each array's shape and type. A cube comes before a table, numbers before a mask,
    and a variable before an `inner` part of one. A tie raises a SeveralArraysError.
    """
    ranks, descriptions = {}, {}
    for each, (shape, dtype) in headers.items():
        long_axes = sum(side > 1 for side in shape)
        if is_numeric(dtype) and long_axes > 1:
            ranks[each] = min(3, long_axes), dtype.kind != "b", each not in inner
            descriptions[each] = f"{stack_layout.format_shape(shape)}, {dtype.name}"
    if not ranks:
        raise UnreadableFileError("it holds no array of real numbers with two or more axes")
    listed = ", ".join(f"{each} ({text})" for each, text in descriptions.items())
    if not name:
        best, must_ask = max(ranks.values()), name == stack_layout.ASK_FOR_ARRAY
        name, *others = (each for each in ranks if must_ask or ranks[each] == best)
        if others:
            message = f"it holds several arrays, so name one of {listed}"
            raise SeveralArraysError(message, descriptions)
    elif name not in ranks:
        raise UnreadableFileError(f"it has no array {name!r} to open, but {listed}")
    stack_layout.check_stack_layout(*headers[name])
    stack_layout.check_stack_size(headers[name][0])
    return name


def open_npy(file: BinaryIO) -> StoredStack:
    """Read a .npy file's header, and leave its values in the file."""
    shape, is_fortran, dtype = _read_npy_header(file)
    stack_layout.check_stack_layout(shape, dtype)
    return StoredStack(values=RawArray(file, file.tell(), shape, dtype, "F" if is_fortran else "C"))


def stream_npy(header: Header, parts: Iterable[Part], file: BinaryIO) -> None:
    """Write a .npy file, putting each part in its place as it comes."""
    axes = array_axes(header.template)
    shape = header.shape_in_order(axes)
    description = npy.dtype_to_descr(header.dtype)
    npy.write_array_header_1_0(file, {"descr": description, "fortran_order": False, "shape": shape})
    array = RawArray(file, file.tell(), shape, header.dtype)
    for box, values in stack_layout.parts_in_order(header, parts, axes):
        array[box] = values


def decode_npz(file: BinaryIO, array: str | None) -> StoredStack:
    """Read the named or the most likely array of an .npz file.

    The other members are kept as bytes, with an empty member in this array's place.
    """
    with zipfile.ZipFile(file) as archive:
        if sum(each.file_size for each in archive.infolist()) > _MOST_BYTES:
            raise UnreadableFileError(
                f"it unpacks to more than the limit of {_MOST_BYTES // 10**9} GB"
            )
        headers = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                shape, _, dtype = _read_npy_header(archive.open(member))
                headers[member.removesuffix(".npy")] = shape, dtype
        if "core_0" in headers and _holds_cores(archive, headers):
            raise UnreadableFileError(
                "it holds the cores of ctn compress, which ctn expand multiplies out"
            )
        name = choose_array(headers, array)
        values = npy.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
        with zipfile.ZipFile(others := io.BytesIO(), "w") as kept:
            for each in archive.infolist():
                content = b"" if each.filename == f"{name}.npy" else archive.read(each)
                kept.writestr(each.filename, content, each.compress_type)
        own = [OTHER_VARIABLES] if len(archive.namelist()) > 1 else []
    return StoredStack(
        values=values, encoded=others.getvalue(), details={"name": name}, format_only=own
    )


def encode_npz(stack: Data, file: BinaryIO) -> None:
    """Write a stack as an .npz file, with the other members of the archive that it came from."""
    own = f"{variable_name(stack)}.npy"
    members: dict[str, tuple[bytes, int]] = {own: (b"", zipfile.ZIP_DEFLATED)}
    if stack_layout.source_details(stack, NPZ) and stack.encoded:
        with zipfile.ZipFile(io.BytesIO(stack.encoded)) as kept:
            members = {e.filename: (kept.read(e), e.compress_type) for e in kept.infolist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, (content, compression) in members.items():
            archive.compression = compression
            with archive.open(name, "w", force_zip64=True) as member:
                if name == own:
                    npy.write_array(member, array_values(stack), allow_pickle=False)
                else:
                    member.write(content)


def npz_names(file: BinaryIO) -> set[str]:
    """Return the names of the members of an .npz file, without their suffix."""
    with zipfile.ZipFile(file) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def lost_variables(
    file: BinaryIO, stack: Data, kind: str, list_names: Callable[[BinaryIO], set[str]]
) -> str | None:
    """Return "other variables" if a .npz or .mat file has any that the stack would not save.

    `kind` is the file's format, and `list_names` lists the variables of a file in that format.
    """
    saved = {variable_name(stack)}
    if stack_layout.source_format(stack) == kind and stack.encoded:
        saved |= list_names(io.BytesIO(stack.encoded))
    held = list_names(file)
    return OTHER_VARIABLES if len(held) > 1 and held - saved else None


def _read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read a .npy header: the shape, whether the order is Fortran's, and the type."""
    if npy.read_magic(file) == (1, 0):
        return npy.read_array_header_1_0(file)
    return npy.read_array_header_2_0(file)


def _holds_cores(archive: zipfile.ZipFile, headers: dict[str, Any]) -> bool:
    """Return whether an .npz archive was written by `ctn compress`."""
    is_text = "meta" in headers and headers["meta"][0] == () and headers["meta"][1].kind == "U"
    return (
        is_text and json.dumps(compressed.TYPE) in npy.read_array(archive.open("meta.npy")).item()
    )
