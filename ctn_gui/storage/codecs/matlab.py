"""MATLAB's .mat, versions 5 to 7.3. The other variables are copied and never interpreted."""

import io
import re
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data import Data
from ctn_gui.core.pixels import Pixels
from ctn_gui.storage.codecs import arrays, stacked
from ctn_gui.storage.codecs.samples import Unreadable
from ctn_gui.storage.codecs.stacked import Stored

SIGNATURE = b"MATLAB "
_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_HEADER, _OBJECTS_AT, _VERSION = 128, slice(116, 124), slice(124, 128)
_HDF5_START = 512
_HDF5_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\0\2IM"
_MOST_BYTES_BEFORE_HDF5 = 2**31 - 1024


def decode(file: BinaryIO, array: str | None) -> Stored:
    return (_decode_hdf5 if _is_hdf5(file) else _decode_plain)(file, array)


def encode(stack: Data, file: BinaryIO) -> None:
    values, name = arrays.values_of(stack), arrays.name_of(stack)
    name = name if re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII) else arrays.USUAL_NAME
    details = stacked.details_for(stack, arrays.MATLAB) or {}
    kept = stack.encoded if details else None
    if details.get("hdf5") or (not kept and values.nbytes > _MOST_BYTES_BEFORE_HDF5):
        _encode_hdf5(name, values, kept, file)
    else:
        _encode_plain(name, values, kept, details.get("place", 0), file)


def names(file: BinaryIO) -> set[str]:
    if not _is_hdf5(file):
        return {name for name, _ in _variables(file) if name}
    import h5py

    with h5py.File(file, "r") as source:
        return {name for name in source if not name.startswith("#")}


def _is_hdf5(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(_HEADER)[_VERSION] in (b"\0\2IM", b"\2\0MI")


def _variables(file: BinaryIO) -> list[tuple[str, io.BytesIO]]:
    """Each as a file of its own."""
    from scipy.io.matlab import varmats_from_mat  # slow to import

    return varmats_from_mat(file)


def _decode_plain(file: BinaryIO, array: str | None) -> Stored:
    from scipy.io import loadmat, whosmat

    variables, headers = _variables(file), {}
    for name, variable in variables:
        with suppress(TypeError):  # an object, such as a table, has no shape
            ((_, shape, kind),) = whosmat(variable)
            if name and kind in _TYPES:
                headers[name] = shape, np.dtype(_TYPES[kind])
    name = stacked.chosen_array(headers, array)
    place = [each for each, _ in variables].index(name)
    values = loadmat(variables[place][1])[name]
    if not isinstance(values, np.ndarray) or values.dtype.kind == "c":
        raise Unreadable(f"its array {name} is complex or sparse")
    # MATLAB packs whole numbers into a narrower type than their class.
    stored = Stored(values=values.astype(headers[name][1], copy=False), details={"name": name})
    parts = [variable.getbuffer() for _, variable in variables]
    if parts[place][_VERSION] != _saved(name, np.zeros(1))[_VERSION]:
        stored.losses += ["The other variables are big-endian, and are not saved."] * bool(
            parts[1:]
        )
    elif parts[1:]:
        header, bodies = parts[place][:_HEADER], [part[_HEADER:] for part in parts]
        gone = len(bodies.pop(place))
        stored.details["place"] = start = _HEADER + sum(map(len, bodies[:place]))
        stored.encoded = b"".join([_shifted(bytes(header), start, -gone), *bodies])
        stored.own.append(arrays.OTHER_VARIABLES)
    return stored


def _encode_plain(
    name: str, values: Pixels, kept: bytes | None, place: int, file: BinaryIO
) -> None:
    saved = _saved(name, values)
    if kept:
        body = saved[_HEADER:]
        file.writelines([_shifted(kept[:_HEADER], place, len(body)), kept[_HEADER:place], body])
    file.write(kept[place:] if kept else saved)


def _saved(name: str, values: Pixels) -> memoryview:
    from scipy.io import savemat

    savemat(file := io.BytesIO(), {name: values}, do_compression=True)
    return file.getbuffer()


def _shifted(header: bytes, place: int, by: int) -> bytes:
    """The header says where the objects' own data begin, which moves with what is before it."""
    offset = int.from_bytes(header[_OBJECTS_AT], "little")
    if offset < place or header[_OBJECTS_AT].isspace():
        return header
    return header[: _OBJECTS_AT.start] + (offset + by).to_bytes(8, "little") + header[_VERSION]


def _decode_hdf5(file: BinaryIO, array: str | None) -> Stored:
    import h5py

    with h5py.File(file, "r") as source:
        headers = {}
        for name in source:
            # Links and external storage would read other files.
            item = (
                source[name]
                if source.get(name, getclass=True, getlink=True) is h5py.HardLink
                else None
            )
            if isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual):
                kind = np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()
                if kind in _TYPES and item.dtype.names is None:
                    headers[name] = item.shape[::-1], np.dtype(_TYPES[kind])
        name = stacked.chosen_array(headers, array)
        values = source[name][()].T.astype(headers[name][1], copy=False)
        stored = Stored(values=values, details={"name": name, "hdf5": True})
        if len(source) > 1:
            with h5py.File(others := io.BytesIO(), "w", userblock_size=_HDF5_START) as kept:
                _copy_others(source, kept, name)
            stored.encoded = others.getvalue()
            stored.own.append(arrays.OTHER_VARIABLES)
    return stored


def _copy_others(source: Any, target: Any, without: str) -> None:
    """Cells and structs refer to their parts by address, so those are set again."""
    import h5py

    for name in source:
        if name != without and source.get(name, getclass=True, getlink=True) is h5py.HardLink:
            source.copy(name, target)
    paths: list[str] = []
    target.visit(paths.append)
    moved = {source[path].id: target[path].ref for path in paths}
    follow = np.vectorize(lambda old: moved[source[old].id] if old else old, otypes=[object])
    for path in paths:
        if isinstance(item := source[path], h5py.Dataset) and h5py.check_ref_dtype(item.dtype):
            target[path][...] = follow(item[()]).astype(h5py.ref_dtype)


def _encode_hdf5(name: str, values: Pixels, kept: bytes | None, file: BinaryIO) -> None:
    import h5py

    file.write(kept or b"")
    is_logical = values.dtype == bool
    opened = h5py.File(file, "r+") if kept else h5py.File(file, "w", userblock_size=_HDF5_START)
    with opened as target:
        stored = values.T.view(np.uint8) if is_logical else values.T
        item = target.create_dataset(name, data=stored, compression="gzip", compression_opts=3)
        kind = next(kind for kind, dtype in _TYPES.items() if dtype == values.dtype)
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        if is_logical:
            item.attrs["MATLAB_int_decode"] = np.int32(1)
    file.seek(0)
    file.write(_HDF5_HEADER)
