"""Saving and loading a project: a zip of `project.json` and a file for each distinct array."""

import hashlib
import json
import math
import tokenize
import zipfile
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.lib import format as npy
from numpy.typing import NDArray

from ctn_gui.core.errors import InputError
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file import codec, packing
from ctn_gui.document.project_file.codec import Blob
from ctn_gui.document.project_file.stored import FORMAT, migrate, unshift_integers
from ctn_gui.document.project_file.validation import check_shapes
from ctn_gui.engine.batch.naming import identity
from ctn_gui.io.atomic import atomic_path

SUFFIX = ".ctnproj"
MAX_BYTES = 8 << 30  # of arrays, unpacked
MAX_MANIFEST_BYTES = 32 << 20
_HEADER_BYTES = 256  # at most, of a .npy file
_MANIFEST = "project.json"
_ERRORS_OF_DAMAGED_FILES = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,  # another type where a migration expects an object
    EOFError,
    KeyError,
    RuntimeError,  # an encrypted member, or JSON or differences nested too deep
    OSError,  # an offset outside the file
    OverflowError,
    SyntaxError,  # in an array's header
    tokenize.TokenError,
    TypeError,
    ValueError,
)


class _RefusedError(InputError):
    """A project is refused for its size or its newer format, although it may be sound."""


class ChangedOnDisk(InputError):
    """The file is no longer the one that was opened or saved."""


def is_project(path: Path) -> bool:
    """Return whether a path has the suffix of a project file."""
    return path.suffix.lower() == SUFFIX


def same_file(path: Path, other: Path | None) -> bool:
    """Return whether two paths name the same file. With None, they do not."""
    return other is not None and identity(path) == identity(other)


def file_fingerprint(path: Path) -> str:
    """Return a hash that changes with a project file's content, or "" if it is unreadable.

    Only the zip's directory is read.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = [(each.filename, each.CRC, each.file_size) for each in archive.infolist()]
        return hashlib.sha256(repr((path.stat().st_size, members)).encode()).hexdigest()
    except _ERRORS_OF_DAMAGED_FILES:
        return ""


def save_project(
    path: Path,
    document: Document,
    *,
    overwrite: bool = False,
    expected: str | None = None,
    quick: bool = False,
) -> str:
    """Write a document to a project file atomically, and return the file's fingerprint.

    With `expected`, only a file of that fingerprint is replaced; any other raises ChangedOnDisk. A
    `quick` save does not store pictures as differences, so its file is larger.
    """
    blobs: dict[str, Blob] = {}
    names: dict[int, str] = {}
    bases = {} if quick else packing.find_bases(document)
    differences: dict[str, str | None] = {}  # the members that hold one, and from which member

    def store(blob: Blob) -> str:
        """Note an array or byte string for writing, and return its name in the zip."""
        if id(blob) not in names:
            base = bases.get(id(blob))
            base_name = None if base is None else store(base)
            name = names[id(blob)] = _name_by_content(blob)
            if blobs.setdefault(name, blob) is blob and id(blob) in bases:
                differences[name] = base_name
        return names[id(blob)]

    content = {"format": FORMAT, "document": codec.encode(document, store)}
    content["differences"] = differences
    manifest = json.dumps(content, allow_nan=False).encode()
    # Never write what could not be opened again.
    sizes = (len(b) if isinstance(b, bytes) else b.nbytes + _HEADER_BYTES for b in blobs.values())
    _check_size(path, len(manifest), sum(sizes))
    with atomic_path(path, overwrite=overwrite) as temporary:
        _write_zip(temporary, manifest, blobs, differences)
        # Last of all, as writing can take long enough for another window to save.
        if expected is not None and file_fingerprint(path) != expected:
            raise ChangedOnDisk(f"{path.name} has changed on disk.")
        return file_fingerprint(temporary)


def _write_zip(
    path: Path, manifest: bytes, blobs: dict[str, Blob], differences: dict[str, str | None]
) -> None:
    """Write the manifest and the blobs to a zip, those in `differences` as differences."""
    with zipfile.ZipFile(path, "w", compresslevel=1) as archive:
        archive.writestr(_MANIFEST, manifest, zipfile.ZIP_DEFLATED)
        for name, blob in blobs.items():
            if isinstance(blob, bytes):
                archive.writestr(name, blob, zipfile.ZIP_DEFLATED)
                continue
            if name in differences:
                base = blobs.get(differences[name] or "")
                assert not isinstance(base, bytes)
                blob = packing.to_difference(blob, base)
            # Masks and differences shrink. Other arrays hardly do, and slowly.
            shrinks = blob.dtype == bool or name in differences
            archive.compression = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, blob, version=(1, 0), allow_pickle=False)


def load_project(path: Path) -> Document:
    """Read a project file of any released format, and return its document.

    Raises InputError if the file is unreadable, damaged, too large or of a newer format.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _read_document(path, archive)
    except _RefusedError:
        raise
    except _ERRORS_OF_DAMAGED_FILES as error:
        cause = " ".join(str(error).split()).strip("\"'.")[:200]
        raise InputError(f"{path.name} is damaged, or is not a project ({cause}).") from error


def _name_by_content(blob: Blob) -> str:
    """Return a blob's name in the zip, from a hash, so that equal blobs are stored once."""
    if isinstance(blob, bytes):
        return f"metadata/{hashlib.sha256(blob).hexdigest()[:32]}.bin"
    digest = hashlib.sha256(f"{blob.dtype.str}{blob.shape}".encode())
    digest.update(np.ascontiguousarray(blob).reshape(-1).view(np.uint8).data)
    return f"arrays/{digest.hexdigest()[:32]}.npy"


def _read_document(path: Path, archive: zipfile.ZipFile) -> Document:
    """Check an open project's size and format, and return its migrated, checked document."""
    members = archive.infolist()
    # Python unpacks the other methods without a bound.
    if any(
        each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members
    ):
        raise ValueError("it is packed in an unknown way")
    manifest_bytes = archive.getinfo(_MANIFEST).file_size
    content_bytes = sum(each.file_size for each in members) - manifest_bytes
    _check_size(path, manifest_bytes, content_bytes)
    if content_bytes > (memory := psutil.virtual_memory().total):
        raise _RefusedError(
            f"{path.name} needs {content_bytes / 2**30:.1f} GB of memory, "
            f"and this computer has {memory / 2**30:.1f} GB."
        )
    manifest = json.loads(_read_bytes(archive, _MANIFEST))
    if manifest["format"] > FORMAT:
        raise _RefusedError(
            f"{path.name} was saved by a newer CTN Workbench (format {manifest['format']}; "
            f"this one reads up to {FORMAT}). Update the app to open it."
        )

    differences = manifest.get("differences", {})

    @cache
    def load(name: str) -> Any:
        """Return the array or byte string of this name, adding a difference to its base."""
        if not name.endswith(".npy"):
            return _read_bytes(archive, name)
        if name not in differences:
            return _read_array(archive, name)
        base = load(differences[name]) if differences[name] else None
        return packing.from_difference(_read_array(archive, name), base)

    migrate(manifest["document"], manifest["format"])
    document = codec.decode(Document, manifest["document"], load)
    document = replace(
        document,
        images=tuple(map(_with_full_mask, document.images)),
        runs=tuple(replace(run, image=_with_full_mask(run.image)) for run in document.runs),
    )
    check_shapes(document)
    return unshift_integers(document)


def _with_full_mask(image: Image) -> Image:
    """Widen the mask of a colour picture that was a stack before format 3, because of its type.

    A stack's mask may have one row or column that stands for all.
    """
    missing = image.missing
    if missing is None or not image.picture.is_picture or not image.picture.is_measurement:
        return image
    if missing.shape[:2] == image.shape[:2]:
        return image
    wide = np.broadcast_to(missing, (*image.shape[:2], missing.shape[-1]))
    return replace(image, missing=wide.copy())


def _read_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a zip member's bytes, and never more than the zip's directory states."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Return a zip member's .npy array. Raises ValueError if its header is false."""
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        # The header decides how much memory is taken, so it must agree with the size checked.
        size = archive.getinfo(name).file_size - member.tell()
        if dtype.kind not in "buif" or math.prod(shape) * dtype.itemsize != size:
            raise ValueError("an array is not what its header says")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def _check_size(path: Path, manifest_bytes: int, content_bytes: int) -> None:
    """Raise an InputError if a project's settings or arrays exceed the size limits."""
    if content_bytes > MAX_BYTES or manifest_bytes > MAX_MANIFEST_BYTES:
        raise _RefusedError(
            f"{path.name} is too large: a project holds at most {MAX_BYTES >> 30} GB of images "
            f"and runs, and {MAX_MANIFEST_BYTES >> 20} MB of settings."
        )
