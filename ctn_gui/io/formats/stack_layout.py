"""Translating a stack between its file's order of axes and ours.

Our order is rows × columns × further axes, then any colour. `origin["stack"]` records the file's
format, shape, type and order, so that the stack can be saved as it came.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ctn_gui.core.cores import MAX_ORDER
from ctn_gui.core.data.data import (
    COLOUR,
    COLUMNS,
    FURTHER_AXES,
    PICTURE_AXES,
    ROWS,
    SLICES,
    TIME,
    Data,
)
from ctn_gui.core.data.pixels import (
    MAX_FILE_SLICES,
    MAX_FILE_VALUES,
    MAX_PIXELS,
    MAX_STACK_VALUES,
    Missing,
    Pixels,
    is_numeric,
)
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.header import Header, Part, placeholder
from ctn_gui.io.formats.lazy_arrays import LazyArray
from ctn_gui.io.metadata.units import SECONDS

MOVIE_AXES = (TIME, ROWS, COLUMNS, COLOUR)
USUAL_FRAME_SECONDS = 0.1
FILE_PATH = "file_path"  # in a video header's `origin`: the Path that stands in for `encoded`
MOST_COLOURS = 4  # with alpha
ASK_FOR_ARRAY = ""  # as the name of an array: let the user choose, however likely one of them is
_AXIS = re.compile(rf"{'|'.join(PICTURE_AXES)}|({'|'.join(FURTHER_AXES)})( \d+)?")


@dataclass(kw_only=True)
class StoredStack:
    """A stack with its metadata, in its file's order. A second or fourth colour is alpha."""

    values: Pixels | LazyArray
    axes: Sequence[str] | None = None  # None if the file does not name them
    spacing: dict[str, tuple[float, str]] = field(default_factory=dict)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    no_data: float | None = None
    void_mask: Missing | None = None  # with the axes of `values`
    encoded: bytes | None = None
    keeps_file: bool = False  # whether `encoded` is to be the whole file, once all of it is read
    details: dict[str, Any] = field(default_factory=dict)  # for the same codec to save with
    format_only: list[str] = field(default_factory=list)  # what no other format keeps: "sound"
    losses: list[str] = field(default_factory=list)  # what no saved copy will have
    origin: dict[str, Any] = field(default_factory=dict)


def check_stack_layout(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse an array whose type or number of axes no stack can have."""
    if not is_numeric(dtype):
        raise UnreadableFileError(f"its values are not plain real numbers, but {dtype.name}")
    if not 2 <= len(shape) <= MAX_ORDER or 0 in shape:
        raise UnreadableFileError(
            f"its shape is {tuple(shape)}, and a stack has 2 to {MAX_ORDER} axes"
        )


def check_stack_size(shape: Sequence[int]) -> None:
    """Refuse an array that has too many values to be read into memory at once."""
    if math.prod(shape) > MAX_STACK_VALUES:
        raise UnreadableFileError(
            f"it has {format_shape(shape)} values, and the limit for a stack is"
            f" {MAX_STACK_VALUES // 10**6} million"
        )


def check_file_size(name: object, stack: Data) -> None:
    """Raise an InputError if a stack is too large even to be restored part by part."""
    (height, width, *_), slices = stack.pixels.shape, math.prod(stack.further_axes.values())
    limits = (
        (height * width, MAX_PIXELS, f"{MAX_PIXELS // 10**6} megapixels in a slice"),
        (slices, MAX_FILE_SLICES, f"{MAX_FILE_SLICES:,} frames or slices"),
        (stack.pixels.size, MAX_FILE_VALUES, f"{MAX_FILE_VALUES // 10**12} trillion values"),
    )
    for amount, limit, words in limits:
        if amount > limit:
            shape = format_shape(stack.pixels.shape)
            raise InputError(f"{name} has {shape} values, and the limit for a file is {words}.")


def format_shape(shape: Sequence[object]) -> str:
    """Return lengths or axis names as a text such as "3 × 4 × 5"."""
    return " × ".join(map(str, shape))


def number_duplicates(names: Sequence[str]) -> tuple[str, ...]:
    """Return axis names with a number on each repeat, so that a second "slices" is "slices 2"."""
    counts = (names[: place + 1].count(name) for place, name in enumerate(names))
    return tuple(f"{n} {count}" if count > 1 else n for n, count in zip(names, counts, strict=True))


def parse_axes(axes: str | Sequence[str]) -> tuple[str, ...]:
    """Return checked axis names from a list, or from a text such as "time,rows,columns".

    Raise an InputError unless all are known, with one each of rows and columns.
    """
    words = axes.split(",") if isinstance(axes, str) else axes
    names = [word.strip().lower().replace("color", COLOUR) for word in words]
    counts = [names.count(each) for each in PICTURE_AXES]
    if not all(map(_AXIS.fullmatch, names)) or counts not in ([1, 1, 0], [1, 1, 1]):
        raise InputError(
            f"Name each axis in the file's order: rows and columns, and any of"
            f" {', '.join(FURTHER_AXES)} and colour. {','.join(names)!r} does not."
        )
    return number_duplicates(names)


def describe_stack(stored: StoredStack, kind: str, axes: Sequence[str] | None = None) -> Data:
    """Return a stored stack in our order of axes, with placeholders for its pixels and alpha.

    `kind` is the format's name, and `axes` overrule the file's names for its axes.
    """
    values = placeholder(stored.values.shape, stored.values.dtype)
    usual = number_duplicates(stored.axes or [ROWS, COLUMNS, *[SLICES] * (values.ndim - 2)])
    origin = dict(stored.origin)
    if stored.losses:
        origin["losses"] = stored.losses
    origin["stack"] = {
        "format": kind,
        "shape": list(values.shape),
        "dtype": values.dtype.name,
        "usual": list(usual),
        "named": stored.axes is not None,
        "own": stored.format_only,
        "details": stored.details,
    }
    stack = Data(
        values,
        icc=stored.icc,
        exif=stored.exif,
        xmp=stored.xmp,
        no_data=stored.no_data,
        void_mask=stored.void_mask,
        encoded=stored.encoded,
        spacing=stored.spacing,
        labels=stored.labels,
        notices=tuple(stored.losses),
        origin=origin,
    )
    return _arrange_axes(stack, usual, axes or usual)


def assemble_stack(stored: StoredStack, kind: str) -> Data:
    """Return a stored stack whose values are in memory as data, as if read from a `kind` file."""
    assert isinstance(stored.values, np.ndarray)
    return _with_file_values(describe_stack(stored, kind), stored.values)


def rename_axes(stack: Data, axes: Sequence[str]) -> Data:
    """Return the stack that its file would give if the file's axes had these names."""
    order, values = file_axes(stack), values_in_file_order(stack)
    as_stored = replace(stack, pixels=values, void_mask=void_mask_in_order(stack, order))
    return _with_file_values(_arrange_axes(as_stored, order, parse_axes(axes)), values)


def _arrange_axes(stack: Data, old: Sequence[str], names: Sequence[str]) -> Data:
    """Give new names to a file's axes, and put them in our order. The values become views.

    The given stack's pixels and void mask are in the file's order, with the `old` names.
    """
    if len(names) != stack.pixels.ndim:
        raise InputError(
            f"The shape is {format_shape(stack.pixels.shape)}, so it needs {stack.pixels.ndim} axis"
            f" names, not {len(names)}."
        )
    axes = [ROWS, COLUMNS, *(name for name in names if name not in PICTURE_AXES)]
    has_colour = COLOUR in names
    if has_colour:
        axes.append(COLOUR)
    elif len(axes) == 2:
        axes.append(SLICES)
    values = reorder_axes(stack.pixels, names, axes)
    if has_colour and values.shape[-1] > MOST_COLOURS:
        raise InputError(f"Colour has 1 to 4 values, not {values.shape[-1]}; call that axis bands.")
    pixels, alpha = _split_alpha(values, axes)
    voids = stack.void_mask
    if voids is not None:
        voids = _contiguous(reorder_axes(voids, names, axes)[..., : pixels.shape[-1]])
    renamed = dict(zip(old, names, strict=True))
    layout = stack.origin.get("stack", {}) | {"order": list(names)}
    return replace(
        stack,
        pixels=pixels,
        alpha=alpha,
        axes=tuple(axes),
        void_mask=voids,
        spacing={renamed[axis]: each for axis, each in stack.spacing.items() if axis in renamed},
        labels={renamed[axis]: each for axis, each in stack.labels.items() if axis in renamed},
        origin={**stack.origin, "stack": layout, "counts": not has_colour},
    )


def from_file_order(
    values: Pixels, stack: Data, *, contiguous: bool = True
) -> tuple[Pixels, Pixels | None]:
    """Return values in the order of a stack's file as pixels and alpha in our order.

    Unless they are to be `contiguous`, they are views of the values if those are in native order.
    """
    if not contiguous:
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    pixels, alpha = _split_alpha(reorder_axes(values, file_axes(stack), stack.axes), stack.axes)
    if not contiguous:
        return pixels, alpha
    return _contiguous(pixels), None if alpha is None else _contiguous(alpha)


def _with_file_values(stack: Data, values: Pixels) -> Data:
    """Return a stack with new pixels and alpha, from values in the order of its file."""
    pixels, alpha = from_file_order(values, stack)
    return replace(stack, pixels=pixels, alpha=alpha)


def _split_alpha(values: Pixels, axes: Sequence[str]) -> tuple[Pixels, Pixels | None]:
    """Return views of the pixels and of the alpha, which is a second or fourth value of colour."""
    if axes[-1] == COLOUR and values.shape[-1] in (2, 4):
        return values[..., :-1], values[..., -1]
    return values, None


def _contiguous(array: Pixels) -> Pixels:
    """Return an array as a writable, C-ordered one of native byte order, copying only if needed."""
    return np.require(array, array.dtype.newbyteorder("="), ["C", "W", "E"])


def as_picture(data: Data) -> Data:
    """Return a stack's first slice as a picture, with any change of type noted among its losses.

    A picture is returned as it is.
    """
    if data.is_picture:
        return data
    picture = Plane().picture(data)
    if picture.pixels.dtype == data.pixels.dtype:
        return picture
    changed = f"The values are saved as {picture.pixels.dtype}, not as {data.pixels.dtype}."
    return replace(picture, origin={"losses": [changed]})


def reorder_axes(values: Pixels, old: Sequence[str], new: Sequence[str]) -> Pixels:
    """Return a view of an array with its axes moved from the `old` order to the `new` one.

    An axis that only one of the two orders has is of length 1.
    """
    every = [*old, *(axis for axis in new if axis not in old)]
    order = [every.index(axis) for axis in (*new, *(axis for axis in old if axis not in new))]
    moved = values.reshape(*values.shape, *[1] * (len(every) - len(old))).transpose(order)
    return moved.reshape(moved.shape[: len(new)])


def file_axes(stack: Data) -> tuple[str, ...]:
    """Return a stack's axis names in the order of the file that it came from."""
    return tuple(stack.origin.get("stack", {}).get("order", stack.axes))


def file_shape(stack: Data) -> list[int]:
    """Return the lengths of `file_axes`, with any alpha counted among the colours."""
    lengths = dict(zip(stack.axes, stack.pixels.shape, strict=False))
    if stack.alpha is not None:
        lengths[COLOUR] += 1
    return [lengths.get(axis, 0) for axis in file_axes(stack)]


def values_in_order(stack: Data, axes: Sequence[str]) -> Pixels:
    """Return a stack's values along the given axes, with any alpha as the last colour."""
    values = stack.pixels
    if stack.alpha is not None:
        values = np.concatenate([values, stack.alpha[..., None]], axis=-1)
    return reorder_axes(values, stack.axes, axes)


def void_mask_in_order(stack: Data, axes: Sequence[str]) -> Missing | None:
    """Return the stack's void mask with these axes, and with one value for a pixel's colours."""
    if (voids := stack.void_mask) is None:
        return None
    if stack.axes[-1] == COLOUR:
        voids = voids.min(axis=-1, keepdims=True)
    return reorder_axes(voids, stack.axes, axes)


def values_in_file_order(stack: Data) -> Pixels:
    """Return a stack's values in the order of its file, with any alpha as the last colour."""
    return values_in_order(stack, file_axes(stack))


def source_format(stack: Data) -> str | None:
    """Return the name of the format that a stack was read from.

    Return None if it came from no file, or if its shape or type has changed since.
    """
    if not (kept := stack.origin.get("stack", {})).get("format"):
        return None
    same = (file_shape(stack), stack.pixels.dtype.name) == (list(kept["shape"]), kept["dtype"])
    return kept["format"] if same else None


def source_details(stack: Data, *kinds: str) -> Mapping[str, Any] | None:
    """Return the details that a stack's decoder noted, if it came from one of these formats."""
    return stack.origin["stack"]["details"] if source_format(stack) in kinds else None


def frame_axes(stack: Data) -> tuple[str, ...]:
    """Return the order of axes for a movie: the longest further axis, rows, columns and colour."""
    further = stack.further_axes
    return max(further, key=further.__getitem__, default=TIME), ROWS, COLUMNS, COLOUR


def frame_array(stack: Data) -> Pixels:
    """Return a stack as N × H × W × samples. Only one further axis may be longer than 1."""
    return values_in_order(stack, frame_axes(stack))


def parts_in_order(
    header: Header, parts: Iterable[Part], axes: Sequence[str]
) -> Iterator[tuple[Box, Pixels]]:
    """Yield each part's box and values along the given axes, with any alpha as the last colour."""
    for box, part in parts:
        yield header.reorder_box(box, axes), values_in_order(part, axes)


def iter_frames(stack: Data) -> Iterator[Pixels]:
    """Yield the frames of `frame_array`, without copying the whole stack to add its alpha."""
    colours = frame_array(replace(stack, alpha=None))
    if stack.alpha is None:
        yield from colours
        return
    alphas = frame_array(replace(stack, pixels=stack.alpha[..., None], alpha=None))
    for pair in zip(colours, alphas, strict=True):
        yield np.concatenate(pair, axis=-1)


def frame_count(stack: Data) -> int:
    """Return the length of a stack's longest further axis, or 1 if it has none."""
    return max(stack.further_axes.values(), default=1)


def frame_seconds(stack: Data) -> float | None:
    """Return how many seconds a frame lasts on average, or None if that is unknown."""
    step, unit = stack.spacing.get(TIME, (0.0, ""))
    return step * SECONDS.get(unit, 0) or None
