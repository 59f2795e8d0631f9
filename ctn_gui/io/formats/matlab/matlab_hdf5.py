"""MATLAB's .mat of version 7.3, which is HDF5 after a header of 512 bytes."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.io.formats import arrays
from ctn_gui.io.formats.arrays import choose_array
from ctn_gui.io.formats.matlab.matlab_elements import MOST_ELEMENTS, TYPES
from ctn_gui.io.formats.stack_layout import StoredStack

_START = 512
_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\0\2IM"
_PACKING: dict[str, Any] = {"compression": "gzip", "compression_opts": 3}


def decode(file: BinaryIO, array: str | None) -> StoredStack:
    """Read one array. The rest of the file is kept, with no values in that array's place."""
    import h5py  # slow to import

    with h5py.File(file, "r") as source:
        found = dict(_find_arrays(source))
        headers = {
            name: (item.shape[::-1], TYPES[_matlab_class(item)]) for name, item in found.items()
        }
        name = choose_array(headers, array, inner=found.keys() - set(source))
        values = found[name][()].T.astype(headers[name][1], copy=False)
        stored = StoredStack(values=values, details={"name": name, "hdf5": True})
        if len(source) > 1 or name not in source:
            with h5py.File(others := io.BytesIO(), "w", userblock_size=_START) as kept:
                _copy_without_values(source, kept, found[name])
                _copy_references(source, kept)
            stored.encoded = others.getvalue()
            stored.format_only.append(arrays.OTHER_VARIABLES)
    return stored


def encode(name: str, values: Pixels, kept: bytes | None, file: BinaryIO) -> None:
    """Write an array under a name or path, into the file that `decode` kept or into a new one."""
    import h5py

    file.write(kept or b"")
    is_logical = values.dtype == bool
    opened = h5py.File(file, "r+") if kept else h5py.File(file, "w", userblock_size=_START)
    with opened as target:
        stored = values.T.view(np.uint8) if is_logical else values.T
        if (item := dict(_find_arrays(target)).get(name)) is not None:
            item[...] = stored
        else:
            item = target.create_dataset(name, data=stored, **_PACKING)
            kind = next(kind for kind, dtype in TYPES.items() if dtype == values.dtype)
            item.attrs["MATLAB_class"] = np.bytes_(kind)
            if is_logical:
                item.attrs["MATLAB_int_decode"] = np.int32(1)
    file.seek(0)
    file.write(_HEADER)


def variable_names(file: BinaryIO) -> set[str]:
    """Return the names of the variables, and the paths of the arrays inside them."""
    import h5py

    with h5py.File(file, "r") as source:
        return {name for name in source if not name.startswith("#")} | dict(
            _find_arrays(source)
        ).keys()


def _find_arrays(source: Any) -> Iterator[tuple[str, Any]]:
    """Yield the dataset of each array of real numbers, with its name or its path."""
    for name, item in _own_members(source):
        if not name.startswith("#"):
            yield from _find_arrays_in(name, item)


def _find_arrays_in(path: str, item: Any) -> Iterator[tuple[str, Any]]:
    """Yield the path and the dataset of each array of real numbers at or inside an HDF5 item."""
    import h5py

    kind = _matlab_class(item)
    if isinstance(item, h5py.Group):
        for field, member in _own_members(item) if kind == "struct" else ():
            if _matlab_class(member):
                yield from _find_arrays_in(f"{path}.{field}", member)
            else:  # a field of a struct array refers to its value in each element
                for number, element in _referenced_elements(member):
                    yield from _find_arrays_in(f"{path}({number}).{field}", element)
    elif kind == "cell":
        for number, element in _referenced_elements(item):
            yield from _find_arrays_in(f"{path}{{{number}}}", element)
    elif kind in TYPES and item.dtype.names is None and not (item.external or item.is_virtual):
        yield path, item


def _own_members(group: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and item of a group's members, without links, which may read other files."""
    import h5py

    for name in group:
        if group.get(name, getclass=True, getlink=True) is h5py.HardLink:
            yield name, group[name]


def _referenced_elements(item: Any) -> Iterator[tuple[int, Any]]:
    """Yield what a dataset of references refers to, numbered from 1 in MATLAB's order."""
    if _has_references(item) and item.size <= MOST_ELEMENTS:
        for number, reference in enumerate(np.ravel(item[()]), 1):
            if reference:
                yield number, item.file[reference]


def _has_references(item: Any) -> bool:
    """Return whether an HDF5 item is a dataset of references, as cells and struct arrays are."""
    import h5py

    return isinstance(item, h5py.Dataset) and bool(h5py.check_ref_dtype(item.dtype))


def _matlab_class(item: Any) -> str:
    """Return the MATLAB class of an HDF5 item, such as "double" or "struct", or ""."""
    return np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()


def _copy_without_values(source: Any, target: Any, chosen: Any) -> None:
    """Copy a group, in which the `chosen` dataset stays unwritten and so takes no room."""
    for name, item in _own_members(source):
        if item == chosen:
            copy = target.create_dataset(name, item.shape, item.dtype, **_PACKING)
        elif chosen.name.startswith(f"{item.name}/"):
            _copy_without_values(item, copy := target.create_group(name), chosen)
        else:
            source.copy(name, target)
            continue
        for key, value in item.attrs.items():
            copy.attrs.create(key, value, dtype=item.attrs.get_id(key).dtype)


def _copy_references(source: Any, target: Any) -> None:
    """Point the references in a copied file at the copy's own items.

    Cells and structs refer to their parts by address, and copying changes the addresses.
    """
    import h5py

    paths: list[str] = []
    target.visit(paths.append)
    moved = {source[path].id: target[path].ref for path in paths}
    follow = np.vectorize(lambda old: moved[source[old].id] if old else old, otypes=[object])
    for path in paths:
        if _has_references(item := source[path]):
            target[path][...] = follow(item[()]).astype(h5py.ref_dtype)
