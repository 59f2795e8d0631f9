"""`.ctnproj` files: a zip of `project.json` and one `.npy` file for each distinct array."""

import hashlib
import json
import math
import zipfile
import zlib
from dataclasses import fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ctn_gui.core.errors import InputError
from ctn_gui.core.pixels import MAX_PIXELS
from ctn_gui.document import codec
from ctn_gui.document.model import Document, Image
from ctn_gui.storage.atomic import atomic_path

SUFFIX = ".ctnproj"
FORMAT = 1
MAX_BYTES = 8 << 30  # of arrays, unpacked
MAX_MANIFEST_BYTES = 128 << 20
_MANIFEST = "project.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    RuntimeError,  # an encrypted member, an unknown compression, or JSON nested too deep
    OverflowError,
    TypeError,
    ValueError,
)


def save_project(path: Path, document: Document, *, overwrite: bool = False) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    names: dict[int, str] = {}

    def store(array: NDArray[Any]) -> str:
        if id(array) not in names:
            digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            names[id(array)] = name = f"arrays/{digest.hexdigest()[:32]}.npy"
            arrays[name] = array
        return names[id(array)]

    content = {"format": FORMAT, "document": codec.encode(_without_paths(document), store)}
    manifest = json.dumps(content, allow_nan=False).encode()
    # Never write what could not be opened again. A .npy header is 128 bytes.
    _check_size(path, len(manifest), sum(array.nbytes + 256 for array in arrays.values()))
    with (
        atomic_path(path, overwrite=overwrite) as temporary,
        zipfile.ZipFile(temporary, "w", compresslevel=1) as archive,
    ):
        archive.writestr(_MANIFEST, manifest, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            # Masks shrink a hundredfold. Photographs and weights hardly do, and slowly.
            archive.compression = (
                zipfile.ZIP_DEFLATED if array.dtype == bool else zipfile.ZIP_STORED
            )
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def load_project(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            try:
                return _read(path, zipfile.ZipFile(file))
            except InputError:
                raise
            except _DAMAGE as error:
                cause = str(error).strip("\"'.")[:200]
                raise InputError(
                    f"{path.name} is damaged, or is not a project: {cause}."
                ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror or error}.") from error


def _read(path: Path, archive: zipfile.ZipFile) -> Document:
    manifest_bytes = archive.getinfo(_MANIFEST).file_size
    total = sum(member.file_size for member in archive.infolist())
    _check_size(path, manifest_bytes, total - manifest_bytes)
    with archive.open(_MANIFEST) as member:
        manifest = json.loads(member.read(manifest_bytes))
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{path.name} was saved by a newer CTN Workbench (format {manifest['format']}; "
            f"this one reads up to {FORMAT}). Update the app to open it."
        )
    document = codec.decode(Document, manifest["document"], cache(partial(_read_array, archive)))
    _check_shapes(document)
    return _without_paths(document)


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        # The header decides how much memory is taken, so it must agree with the size checked.
        size = archive.getinfo(name).file_size - member.tell()
        if dtype.kind not in "buif" or math.prod(shape) * dtype.itemsize != size:
            raise ValueError("an array is not what its header says")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def _check_size(path: Path, manifest_bytes: int, array_bytes: int) -> None:
    if array_bytes > MAX_BYTES or manifest_bytes > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{path.name} is too large: a project holds at most {MAX_BYTES >> 30} GB of images "
            f"and runs, and {MAX_MANIFEST_BYTES >> 20} MB of settings and metadata."
        )


def _check_shapes(document: Document) -> None:
    ids = {image.id for image in document.images}
    if len(ids) < len(document.images) or not ids >= {run.image.id for run in document.runs}:
        raise ValueError("its runs and images do not match")
    for image in (*document.images, *(run.image for run in document.runs)):
        if not _is_consistent(image):
            raise ValueError("an image and its mask do not match")
    for run in document.runs:
        restored, curves = run.result.pixels, run.result.curves
        lengths = {getattr(curves, field.name).shape for field in fields(curves)}
        fits = (restored.shape, restored.dtype) == (run.image.shape, run.image.input.dtype)
        if not (fits and lengths == {(curves.step.size,)} and 0 <= run.strength <= 1):
            raise ValueError("a result does not match its image")


def _is_consistent(image: Image) -> bool:
    pixels, alpha, missing = image.picture.pixels, image.picture.alpha, image.missing
    if pixels.ndim != 3 or pixels.dtype not in (np.uint8, np.uint16, np.float32):
        return False
    size = pixels.shape[:2]
    versions = (other for other in (image.original, image.noisy) if other is not None)
    return (
        pixels.shape[2] in (1, 3)
        and 0 < image.area <= MAX_PIXELS
        and all((other.shape, other.dtype) == (pixels.shape, pixels.dtype) for other in versions)
        and (alpha is None or (alpha.shape, alpha.dtype) == (size, pixels.dtype))
        and (
            missing is None
            or (missing.dtype == bool and missing.shape in ((*size, 1), pixels.shape))
        )
    )


def _without_paths(document: Document) -> Document:
    """A project travels, so it neither tells nor follows where its files came from."""
    images = tuple(replace(image, source=None) for image in document.images)
    runs = tuple(replace(run, image=replace(run.image, source=None)) for run in document.runs)
    return replace(document, images=images, runs=runs)
