"""Stacks made of separate pictures: a folder of frames, or pages that are each converted."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ctn_gui.core.data.data import COLOUR, COLUMNS, ROWS, SLICES, TIME, Data
from ctn_gui.core.data.pixels import peak
from ctn_gui.core.data.planes import planes
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.samples import exact_suffix
from ctn_gui.io.formats.stack_layout import StoredStack

NAME = "a folder of frames"
_BLOBS = ("icc", "exif", "xmp")


def join_frames(pictures: Iterable[Data], names: Sequence[str]) -> StoredStack:
    """Join pictures of one size and type into a stack that remembers each one's metadata.

    Grey frames among colour ones become colour, and opaque ones among others get alpha.
    """
    found: list[Data] = []
    for name, picture in zip(names, pictures, strict=True):
        found.append(replace(picture, encoded=None))
        stack_layout.check_stack_size((len(names), *picture.pixels.shape))
        if (kind := _size_and_type(picture)) != (first := _size_and_type(found[0])):
            raise UnreadableFileError(
                f"its frames differ: {names[0]} is {first}, and {name} is {kind}"
            )
    colours, dtype = max(each.pixels.shape[2] for each in found), found[0].pixels.dtype
    samples = colours + any(each.alpha is not None for each in found)
    values = np.full((len(found), *found[0].pixels.shape[:2], samples), peak(dtype), dtype)
    for frame, picture in zip(values, found, strict=True):
        frame[..., :colours] = picture.pixels
        if picture.alpha is not None:
            frame[..., colours] = picture.alpha
    model = next(each for each in found if each.pixels.shape[2] == colours)
    voids = None
    if any(each.void_mask is not None for each in found):
        blank = np.zeros((*values.shape[1:3], 1), bool)
        voids = np.stack([blank if each.void_mask is None else each.void_mask for each in found])
    described = [
        _describe_frame(name, each if each.pixels.shape[2] == colours else Data(each.pixels))
        for name, each in zip(names, found, strict=True)
    ]
    has_metadata = any(each.exif or each.xmp or each.dpi for each in found)
    return StoredStack(
        values=values if samples > 1 else values[..., 0],
        axes=(TIME, ROWS, COLUMNS, COLOUR) if samples > 1 else (SLICES, ROWS, COLUMNS),
        labels={TIME if samples > 1 else SLICES: tuple(names)},
        icc=model.icc,
        no_data=model.no_data,
        void_mask=voids if voids is None or samples > 1 else voids[..., 0],
        encoded=zlib.compress(json.dumps(described).encode()),
        format_only=["frames' own metadata"] if has_metadata else [],
        losses=list(dict.fromkeys(s for each in found for s in each.origin.get("losses", ()))),
        origin={key: model.origin[key] for key in ("count_bits",) if key in model.origin},
    )


def split_frames(stack: Data) -> Iterator[tuple[Path, Data]]:
    """Yield each slice of a stack as a picture, with a file name for it.

    Frames that came from a folder get their own names and metadata back. Others are numbered.
    """
    every, described = list(planes(stack)), []
    if stack_layout.source_format(stack) == NAME and stack.encoded:
        described = json.loads(zlib.decompress(stack.encoded))
    for number, plane in enumerate(every, 1):
        picture = plane.picture(stack)
        if len(described) != len(every):
            yield Path(f"{number:0{len(str(len(every)))}}{exact_suffix(picture.pixels)}"), picture
            continue
        own = described[number - 1]
        blobs: dict[str, Any] = {
            part: bytes.fromhex(own[part]) if own[part] else None for part in _BLOBS
        }
        dpi = tuple(own["dpi"]) if own["dpi"] else None
        alpha = picture.alpha if own["alpha"] else None
        # A project or a compressed file gives the name, which must not lead out of the folder.
        name = Path(Path(own["name"]).name)
        yield name, replace(picture, **blobs, alpha=alpha, dpi=dpi, origin=own["origin"])


def _size_and_type(picture: Data) -> str:
    """Return a picture's size and type in words, such as "640 × 480 in uint8"."""
    return (
        f"{stack_layout.format_shape(picture.pixels.shape[1::-1])} in {picture.pixels.dtype.name}"
    )


def _describe_frame(name: str, picture: Data) -> dict[str, object]:
    """Return a frame's file name and metadata as JSON values."""
    blobs = {}
    for part in _BLOBS:
        blob = getattr(picture, part)
        blobs[part] = blob.hex() if blob else None
    has_alpha = picture.alpha is not None
    return {"name": name, "alpha": has_alpha, "dpi": picture.dpi, "origin": picture.origin} | blobs
