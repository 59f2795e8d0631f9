"""MATLAB's .mat, versions 5 to 7.3. The other variables are copied and never interpreted.

An array inside a struct or cell is named by its path, as in MATLAB: `scene.cube` or `runs{2}`.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.io.formats import arrays, stack_layout
from ctn_gui.io.formats.arrays import choose_array
from ctn_gui.io.formats.errors import TruncatedFileError, UnreadableFileError
from ctn_gui.io.formats.matlab import matlab_hdf5
from ctn_gui.io.formats.matlab.matlab_elements import TYPES, Matrix
from ctn_gui.io.formats.stack_layout import StoredStack

SIGNATURE = b"MATLAB "
_HEADER, _OBJECTS_AT, _VERSION = 128, slice(116, 124), slice(124, 128)
_TAG_BYTES = 8
_MOST_BYTES_BEFORE_HDF5 = 2**31 - 1024


def decode(file: BinaryIO, array: str | None) -> StoredStack:
    """Read the named or the most likely array of a .mat file, and keep the other variables."""
    return (matlab_hdf5.decode if _is_hdf5(file) else _decode_version_5)(file, array)


def encode(stack: Data, file: BinaryIO) -> None:
    """Write a stack as a .mat file, among the other variables of the file that it came from."""
    values, name = arrays.array_values(stack), arrays.variable_name(stack)
    details = stack_layout.source_details(stack, arrays.MATLAB) or {}
    kept = stack.encoded if details else None
    if not kept and not re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII):
        name = arrays.USUAL_NAME
    if details.get("hdf5") or (not kept and values.nbytes > _MOST_BYTES_BEFORE_HDF5):
        matlab_hdf5.encode(name, values, kept, file)
    elif not kept:
        file.write(_encode_variable(name, values))
    elif _top_variable(name) == name:
        file.write(_splice(kept, details["place"], 0, _encode_variable(name, values)[_HEADER:]))
    else:
        file.write(_with_inner_array(kept, details["place"], name, values))


def variable_names(file: BinaryIO) -> set[str]:
    """Return the names of the variables, and the paths of the arrays inside them."""
    if _is_hdf5(file):
        return matlab_hdf5.variable_names(file)
    variables = _split_variables(file)
    return {name for name, _ in variables if name} | {path for path, *_ in _find_arrays(variables)}


def _top_variable(path: str) -> str:
    """Return the variable that a path starts with, such as "scene" for "scene.cube"."""
    return re.split(r"[.({]", path)[0]


def _is_hdf5(file: BinaryIO) -> bool:
    """Return whether a .mat file is of version 7.3, which is HDF5."""
    file.seek(0)
    return file.read(_HEADER)[_VERSION] in (b"\0\2IM", b"\2\0MI")


def _byte_order(start: bytes | memoryview) -> str:
    """Return "<" or ">" from the header of a .mat file."""
    return "<" if start[_VERSION][2:] == b"IM" else ">"


def _variable_size_at(content: bytes | memoryview, place: int) -> int:
    """Return the size, with its tag, that the variable at this place in a file says it has."""
    return _TAG_BYTES + int(np.frombuffer(content, f"{_byte_order(content)}u4", 2, place)[1])


def _split_variables(file: BinaryIO) -> list[tuple[str, io.BytesIO]]:
    """Return each variable's name, and the variable as a file of its own."""
    from scipy.io.matlab import varmats_from_mat  # slow to import

    variables = varmats_from_mat(file)
    # scipy takes whatever is left of the last variable for the whole of it.
    last = variables[-1][1].getbuffer() if variables else None
    if last is None or len(last) < _HEADER + _variable_size_at(last, _HEADER):
        raise TruncatedFileError
    return variables


def _find_arrays(
    variables: list[tuple[str, io.BytesIO]],
) -> Iterator[tuple[str, io.BytesIO, tuple[tuple[int, ...], np.dtype[Any]]]]:
    """Yield each array of numbers at any depth: its path, it as a file, and its shape and type."""
    from scipy.io import whosmat

    for name, variable in variables:
        shape, kind = (), ""
        with suppress(TypeError):  # an object, such as a table, has no shape
            ((_, shape, kind),) = whosmat(variable)
        if name and kind in TYPES:
            yield name, variable, (shape, TYPES[kind])
        elif kind in ("struct", "cell"):
            content = variable.getbuffer()
            header, whole = (
                bytes(content[:_HEADER]),
                Matrix.of(content[_HEADER:], _byte_order(content)),
            )
            for path, array in whole.arrays(name):
                alone = io.BytesIO(header + array.named(arrays.USUAL_NAME).element)
                yield from _find_arrays([(path, alone)])


def _decode_version_5(file: BinaryIO, array: str | None) -> StoredStack:
    """Read one array of a .mat file before version 7.3, and keep the others as bytes."""
    from scipy.io import loadmat

    variables = _split_variables(file)
    found = list(_find_arrays(variables))
    headers = {path: header for path, _, header in found}
    name = choose_array(headers, array, inner=headers.keys() - dict(variables).keys())
    variable = _top_variable(name)
    alone = next(each for path, each, _ in found if path == name)
    values = loadmat(alone)[name if name == variable else arrays.USUAL_NAME]
    if not isinstance(values, np.ndarray) or values.dtype.kind == "c":
        raise UnreadableFileError(f"its array {name} is complex or sparse")
    # MATLAB packs whole numbers into a narrower type than their class.
    stored = StoredStack(values=values.astype(headers[name][1], copy=False), details={"name": name})
    if len(variables) == 1 and name == variable:
        return stored
    header = bytes(alone.getbuffer()[:_HEADER])
    if header[_VERSION] != _encode_variable("any", np.zeros(1))[_VERSION]:
        stored.losses.append("The other variables are big-endian, and are not saved.")
        return stored
    bodies = [each.getbuffer()[_HEADER:] for _, each in variables]
    index = [each for each, _ in variables].index(variable)
    stored.details["place"] = place = _HEADER + sum(map(len, bodies[:index]))
    whole = b"".join([header, *bodies])
    if name == variable:
        stored.encoded = _splice(whole, place, len(bodies[index]), b"")
    else:
        stored.encoded = _with_inner_array(whole, place, name, np.zeros((0, 0)))
    stored.format_only.append(arrays.OTHER_VARIABLES)
    return stored


def _with_inner_array(content: bytes, place: int, path: str, values: Pixels) -> bytes:
    """Return a file with `values` at a path inside the struct or cell that starts at `place`."""
    order, size = _byte_order(content), _variable_size_at(content, place)
    array = Matrix.of(_encode_variable("any", values, packed=False)[_HEADER:], order).named("")
    variable = Matrix.of(memoryview(content)[place : place + size], order)
    variable = variable.replaced(path.removeprefix(_top_variable(path)), array)
    return _splice(content, place, size, variable.compressed())


def _splice(content: bytes, place: int, size: int, new: bytes | memoryview) -> bytes:
    """Return a .mat file's bytes with `new` in the place of the `size` bytes at `place`."""
    header, view = (
        _shift_object_offset(content[:_HEADER], place, len(new) - size),
        memoryview(content),
    )
    return b"".join([header, view[_HEADER:place], new, view[place + size :]])


def _encode_variable(name: str, values: Pixels, packed: bool = True) -> memoryview:
    """Return the bytes of a version 5 .mat file that holds only this variable."""
    from scipy.io import savemat

    savemat(file := io.BytesIO(), {name: values}, do_compression=packed)
    return file.getbuffer()


def _shift_object_offset(header: bytes, place: int, by: int) -> bytes:
    """Return a file's header as it must read once the content at `place` has grown by `by` bytes.

    The header says where the objects' own data begin, and that moves with what lies before it.
    """
    offset = int.from_bytes(header[_OBJECTS_AT], "little")
    if offset < place or header[_OBJECTS_AT].isspace():
        return header
    return header[: _OBJECTS_AT.start] + (offset + by).to_bytes(8, "little") + header[_VERSION]
