"""Reading and writing the .npz of `ctn compress`, which docs/compression.md describes.

The file holds plain arrays and one JSON text.
"""

import hashlib
import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import psutil
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.data import COLUMNS, ROWS, Data
from ctn_gui.core.data.pixels import (
    PICTURE_TYPES,
    Missing,
    Pixels,
    cast_to,
    is_numeric,
    typed_value,
)
from ctn_gui.core.errors import InputError
from ctn_gui.io.atomic import atomic_file
from ctn_gui.io.formats import video
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.samples import check_picture_size

SUFFIX = ".npz"
VERSION = 2
TYPE = "ctn-compressed"
_BLOBS = ("icc", "exif", "xmp")
_ORDERS = {"image": 3, "folder": 4}

Kind = Literal["image", "folder", "array", "stack"]


@dataclass(frozen=True, eq=False)
class Member:
    """The file name and metadata of one compressed picture or stack. Its `pixels` are empty."""

    name: str
    picture: Data
    voids: Missing | None = None  # which cores cannot tell exactly

    @classmethod
    def of(cls, name: str, picture: Data) -> Self:
        """Return the member for a picture or a stack: everything about it but its values."""
        picture = video.without_frames(picture)  # the cores take their place
        empty = replace(picture, pixels=picture.pixels[:0, :0].copy(), no_data=picture.void_value())
        return cls(name, replace(empty, void_mask=None), picture.voids())

    def with_pixels(self, pixels: Pixels) -> Data:
        """Return the picture with its voids, as `no_data` if it has that, or else as a mask."""
        picture = replace(self.picture, pixels=pixels)
        if (void := picture.no_data) is None:
            return replace(picture, void_mask=self.voids)
        pixels = cast_to(pixels.astype(np.result_type(pixels, np.float32)), pixels.dtype, void)
        if self.voids is not None:
            pixels[self.voids] = typed_value(void, pixels.dtype)
        return replace(picture, pixels=pixels)


def fill_voids_from_nearest(picture: Data) -> Pixels:
    """Return a picture's pixels with each void set to the nearest valid value in its channel.

    The cores then spend nothing on the edges of the voids.
    """
    if (voids := picture.voids()) is None:
        return picture.pixels
    from scipy.ndimage import distance_transform_edt

    pixels, voids = (each.reshape(*each.shape[:2], -1) for each in (picture.pixels, voids))
    filled = np.zeros_like(pixels)
    for channel in np.flatnonzero(~voids.all(axis=(0, 1))):
        rows, columns = distance_transform_edt(
            voids[..., channel], return_distances=False, return_indices=True
        )
        filled[..., channel] = pixels[rows, columns, channel]
    return filled.reshape(picture.pixels.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class Compressed:
    """A tensor that is stored as cores, with what is needed to turn it into files again.

    It is an image (H × W × C), a folder of images (N × H × W × C), a stack or an array.
    """

    decomposition: Cores
    dtype: np.dtype  # of the tensor that the cores describe
    kind: Kind
    members: tuple[Member, ...] = ()
    made_with: Mapping[str, Any] = field(default_factory=dict)  # for the record; JSON values


def write_compressed(path: str | Path, compressed: Compressed, *, overwrite: bool = False) -> None:
    """Write the cores and their members' metadata atomically to an .npz file."""
    cores = compressed.decomposition.cores
    arrays: dict[str, Any] = {f"core_{index}": core for index, core in enumerate(cores)}
    names: dict[object, str] = {}

    def store(array: NDArray[Any] | bytes | None) -> str | None:
        """Add an array or bytes to the file once, and return its name there.

        A folder's pictures often share a profile.
        """
        if array is None:
            return None
        array = np.frombuffer(array, np.uint8) if isinstance(array, bytes) else array
        content = array.shape, array.dtype, hashlib.sha256(array.tobytes()).digest()
        name = names.setdefault(content, f"extra_{len(names)}")
        arrays[name] = array
        return name

    def describe_axes(stack: Data) -> dict[str, Any]:
        """Return a stack's axes, spacing, labels and encoded parts as JSON values."""
        if compressed.kind != "stack":
            return {}
        parts = {"axes": stack.axes, "spacing": dict(stack.spacing), "labels": dict(stack.labels)}
        return parts | {"encoded": store(stack.encoded)}

    description = {
        "type": TYPE,
        "version": VERSION,
        "format": compressed.decomposition.format,
        "cores": len(cores),
        "shape": compressed.decomposition.shape,
        "dtype": compressed.dtype.name,
        "kind": compressed.kind,
        "made_with": dict(compressed.made_with),
        "pictures": [
            {
                "name": member.name,
                "dtype": member.picture.pixels.dtype.name,
                "channels": member.picture.pixels.shape[2],
                "dpi": member.picture.dpi,
                # As text, because JSON has no NaN.
                "no_data": None if member.picture.no_data is None else str(member.picture.no_data),
                "voids": store(member.voids),
                "origin": dict(member.picture.origin),
                **{part: store(getattr(member.picture, part)) for part in ("alpha", *_BLOBS)},
                **describe_axes(member.picture),
            }
            for member in compressed.members
        ],
    }
    with atomic_file(path, overwrite=overwrite) as file:
        np.savez_compressed(file, meta=np.array(json.dumps(description)), **arrays)


def read_compressed(path: str | Path) -> Compressed:
    """Read a compressed file of this or an earlier version.

    Raise an InputError if it is damaged or too new, or if its tensor would not fit in memory.
    """
    try:
        with Path(path).open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise UnreadableFileError("it is not an .npz file, or it is cut short")
            with zipfile.ZipFile(file) as archive:
                _check_memory(sum(entry.file_size for entry in archive.infolist()))
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                return _parse_compressed(arrays)
    except UnreadableFileError as error:
        raise InputError(f"Cannot open {path}: {error}.") from error
    except Exception as error:  # zip, zlib, numpy and json each have their own errors for damage
        cause = "the file is damaged"
        if isinstance(error, OSError) and error.filename and error.strerror:
            cause = error.strerror
        raise InputError(f"Cannot open {path}: {cause}.") from error


def _check_memory(needed: int) -> None:
    """Refuse a file that needs more bytes than half of this computer's memory."""
    installed = psutil.virtual_memory().total
    if needed > installed / 2:
        raise UnreadableFileError(
            f"it would need about {needed // 10**9} GB of memory, and this computer has"
            f" {installed // 10**9} GB"
        )


def _require(condition: object) -> None:
    """Raise a ValueError, which marks the file as damaged, unless the condition holds."""
    if not condition:
        raise ValueError("the parts of the file contradict each other")


def _parse_compressed(arrays: Mapping[str, NDArray[Any]]) -> Compressed:
    """Build a `Compressed` from the arrays of an .npz file, checking that they agree."""
    is_text = "meta" in arrays and arrays["meta"].dtype.kind == "U"
    meta = json.loads(arrays["meta"].item()) if is_text else None
    if not isinstance(meta, dict) or meta.get("type") != TYPE:
        raise UnreadableFileError("it was not made by ctn compress")
    if meta["version"] > VERSION:
        raise UnreadableFileError(
            f"it is in format {int(meta['version'])}, and this release reads up to format"
            f" {VERSION}; update CTN Workbench"
        )
    cores = [arrays[f"core_{index}"] for index in range(meta["cores"])]
    _require(all(core.dtype.kind == "f" and np.isfinite(core).all() for core in cores))
    precision = np.float64 if any(core.itemsize > 4 for core in cores) else np.float32
    decomposition = Cores(meta["format"], tuple(core.astype(precision) for core in cores))
    shape, dtype, kind = decomposition.shape, np.dtype(meta["dtype"]), meta["kind"]
    _require(is_numeric(dtype) and list(shape) == meta["shape"])
    _check_memory(math.prod(shape) * dtype.itemsize + decomposition.working_bytes)
    if kind == "array":
        _require(not meta["pictures"])
    elif kind == "stack":
        _require(len(meta["pictures"]) == 1)
    else:
        _require(len(shape) == _ORDERS[kind] and shape[-1] in (1, 3) and dtype in PICTURE_TYPES)
        _require(len(meta["pictures"]) == math.prod(shape[:-3]))
        check_picture_size(shape[-2], shape[-3])
    extras = {name: arrays[name] for name in arrays if name.startswith("extra_")}
    return Compressed(
        decomposition=decomposition,
        dtype=dtype,
        kind=kind,
        members=tuple(
            _parse_stack_member(each, extras, shape, dtype)
            if kind == "stack"
            else _parse_picture_member(each, extras, shape[-3:])
            for each in meta["pictures"]
        ),
        made_with=dict(meta["made_with"]),
    )


def _parse_picture_member(
    described: Mapping[str, Any], extras: Mapping[str, NDArray[Any]], shape: tuple[int, ...]
) -> Member:
    """Build the member for one picture of an image or a folder whose pictures have this shape."""
    dtype, channels = described["dtype"], described["channels"]
    _require(dtype in PICTURE_TYPES and channels in (1, shape[2]))
    return _parse_member(described, extras, (*shape[:2], channels), np.dtype(dtype))


def _parse_stack_member(
    described: Mapping[str, Any],
    extras: Mapping[str, NDArray[Any]],
    shape: tuple[int, ...],
    dtype: np.dtype,
) -> Member:
    """Build the member for a stack, with its axes, spacing, labels and encoded parts."""
    member, axes = (
        _parse_member(described, extras, shape, dtype),
        tuple(map(str, described["axes"])),
    )
    _require(len(set(axes)) == len(axes) == len(shape) and axes[:2] == (ROWS, COLUMNS))
    stack = replace(
        member.picture,
        axes=axes,
        spacing={
            axis: (float(step), str(unit)) for axis, (step, unit) in described["spacing"].items()
        },
        labels={axis: tuple(names) for axis, names in described["labels"].items()},
        encoded=extras[described["encoded"]].tobytes() if described["encoded"] else None,
    )
    return replace(member, picture=stack)


def _parse_member(
    described: Mapping[str, Any],
    extras: Mapping[str, NDArray[Any]],
    shape: tuple[int, ...],
    dtype: np.dtype,
) -> Member:
    """Build a member from its JSON description and the file's extra arrays, checking both."""
    _require(isinstance(name := described["name"], str))
    alpha = extras[described["alpha"]] if described["alpha"] else None
    _require(alpha is None or (alpha.shape == shape[:-1] and alpha.dtype == dtype))
    dpi = (float(described["dpi"][0]), float(described["dpi"][1])) if described["dpi"] else None
    _require(dpi is None or all(0 < dots < 65_536 for dots in dpi))
    no_data, voids = described.get("no_data"), described.get("voids")
    voids = extras[voids] if voids else None
    _require(voids is None or (voids.shape, voids.dtype) == (shape, bool))
    blobs = {part: extras[described[part]].tobytes() for part in _BLOBS if described[part]}
    picture = Data(
        np.empty((0, 0, *shape[2:]), dtype),
        alpha,
        blobs.get("icc"),
        blobs.get("exif"),
        blobs.get("xmp"),
        dpi,
        no_data=None if no_data is None else float(no_data),
        origin=dict(described["origin"]),
    )
    # The name comes from the file, and must not lead out of the folder that is written.
    if Path(name).name != name or name in ("", "..") or "\0" in name:
        raise UnreadableFileError(f"it names a picture {name!r}, which is not a plain file name")
    return Member(name, picture, voids)
