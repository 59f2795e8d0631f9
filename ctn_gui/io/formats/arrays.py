"""numpy's .npy and .npz. Nothing is ever unpickled."""

import io
import json
import zipfile
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Pixels
from ctn_gui.io import compressed
from ctn_gui.io.formats import stacked
from ctn_gui.io.formats.samples import Unreadable
from ctn_gui.io.formats.stacked import Stored

NPY, NPZ, MATLAB = FORMATS = ("NumPy", "NumPy archive", "MATLAB")
NPY_SIGNATURE, NPZ_SIGNATURE = npy.MAGIC_PREFIX, b"PK\x03\x04"
OTHER_VARIABLES, USUAL_NAME = "other variables", "data"
_MOST_BYTES = 8 * MAX_STACK_VALUES


def values_of(stack: Data) -> Pixels:
    """As they were in a file of arrays, and from any other as rows × columns × further axes."""
    was_array = stack.origin.get("stack", {}).get("format") in FORMATS
    return stacked.in_order(stack, stacked.file_axes(stack) if was_array else stack.axes)


def name_of(stack: Data) -> str:
    return stack.origin.get("stack", {}).get("details", {}).get("name", USUAL_NAME)


def decode_npy(file: BinaryIO) -> Stored:
    stacked.check_header(*_header(file))
    file.seek(0)
    return Stored(values=npy.read_array(file, allow_pickle=False))


def encode_npy(stack: Data, file: IO[bytes]) -> None:
    npy.write_array(file, values_of(stack), allow_pickle=False)


def decode_npz(file: BinaryIO, array: str | None) -> Stored:
    """The other members are kept as bytes, with an empty one in this array's place."""
    with zipfile.ZipFile(file) as archive:
        if sum(each.file_size for each in archive.infolist()) > _MOST_BYTES:
            raise Unreadable(f"it unpacks to more than the limit of {_MOST_BYTES // 10**9} GB")
        members = (each for each in archive.namelist() if each.endswith(".npy"))
        headers = {each.removesuffix(".npy"): _header(archive.open(each)) for each in members}
        if "core_0" in headers and _is_compressed(archive, headers):
            raise Unreadable("it holds the cores of ctn compress, which ctn expand multiplies out")
        name = stacked.chosen_array(headers, array)
        values = npy.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
        with zipfile.ZipFile(others := io.BytesIO(), "w") as kept:
            for each in archive.infolist():
                content = b"" if each.filename == f"{name}.npy" else archive.read(each)
                kept.writestr(each.filename, content, each.compress_type)
        own = [OTHER_VARIABLES] * (len(archive.namelist()) > 1)
    return Stored(values=values, encoded=others.getvalue(), details={"name": name}, own=own)


def encode_npz(stack: Data, file: BinaryIO) -> None:
    own = f"{name_of(stack)}.npy"
    members: dict[str, tuple[bytes, int]] = {own: (b"", zipfile.ZIP_DEFLATED)}
    if stacked.details_for(stack, NPZ) and stack.encoded:
        with zipfile.ZipFile(io.BytesIO(stack.encoded)) as kept:
            members = {e.filename: (kept.read(e), e.compress_type) for e in kept.infolist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, (content, compression) in members.items():
            archive.compression = compression
            with archive.open(name, "w", force_zip64=True) as member:
                if name == own:
                    encode_npy(stack, member)
                else:
                    member.write(content)


def npz_names(file: BinaryIO) -> set[str]:
    with zipfile.ZipFile(file) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    return shape, dtype


def _is_compressed(archive: zipfile.ZipFile, headers: dict[str, Any]) -> bool:
    is_text = "meta" in headers and headers["meta"][0] == () and headers["meta"][1].kind == "U"
    return (
        is_text and json.dumps(compressed.TYPE) in npy.read_array(archive.open("meta.npy")).item()
    )
