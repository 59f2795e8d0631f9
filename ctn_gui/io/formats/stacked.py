"""What the codecs of stacks share: between the order of a file's axes and that of a `Data`."""

import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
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
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Missing, Pixels, is_numeric
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats.samples import Unreadable
from ctn_gui.io.metadata.units import SECONDS

FILM = (TIME, ROWS, COLUMNS, COLOUR)
USUAL_FRAME_SECONDS = 0.1
MOST_COLOURS = 4  # with alpha
ASK = ""  # as the name of an array: let the user choose, however likely one of them is
_AXIS = re.compile(rf"{'|'.join(PICTURE_AXES)}|({'|'.join(FURTHER_AXES)})( \d+)?")


@dataclass(kw_only=True)
class Stored:
    """A stack in its file's order. A second or fourth value of colour is alpha."""

    values: Pixels
    axes: Sequence[str] | None = None  # None if the file does not name them
    spacing: dict[str, tuple[float, str]] = field(default_factory=dict)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    no_data: float | None = None
    void_mask: Missing | None = None  # with the axes of `values`
    encoded: bytes | None = None
    details: dict[str, Any] = field(default_factory=dict)  # for the same codec to save with
    own: list[str] = field(default_factory=list)  # what no other format keeps, such as "sound"
    losses: list[str] = field(default_factory=list)  # what no saved copy will have
    origin: dict[str, Any] = field(default_factory=dict)


class SeveralArrays(InputError):
    """The user must choose. `arrays` gives each one's name and a few words on it."""

    def __init__(self, message: str, arrays: Mapping[str, str]) -> None:
        super().__init__(message)
        self.arrays = arrays


class TooLarge(Unreadable):
    """A stack is refused from its header, and the rest of it need not be read."""


def check_header(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse what cannot be a stack, before any of it is read."""
    if not is_numeric(dtype):
        raise Unreadable(f"its values are not plain real numbers, but {dtype.name}")
    if not 2 <= len(shape) <= MAX_ORDER or 0 in shape:
        raise Unreadable(f"its shape is {tuple(shape)}, and a stack has 2 to {MAX_ORDER} axes")
    if math.prod(shape) > MAX_STACK_VALUES:
        raise TooLarge(
            f"it has {dimensions(shape)} values, and the limit for a stack is"
            f" {MAX_STACK_VALUES // 10**6} million"
        )


def dimensions(shape: Sequence[object]) -> str:
    return " × ".join(map(str, shape))


def chosen_array(
    headers: Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]],
    name: str | None,
    inner: Container[str] = (),
) -> str:
    """Return the array that is named, or else the only likely one.

    A cube comes before a table, numbers before a mask, and a variable before an `inner` part.
    """
    ranks = {
        each: (
            min(3, sum(side > 1 for side in shape)),
            dtype.kind != "b",
            each not in inner,
        )
        for each, (shape, dtype) in headers.items()
        if is_numeric(dtype) and sum(side > 1 for side in shape) > 1
    }
    described = {each: f"{dimensions(headers[each][0])}, {headers[each][1].name}" for each in ranks}
    listed = ", ".join(f"{each} ({text})" for each, text in described.items())
    if not ranks:
        raise Unreadable("it holds no array of real numbers with two or more axes")
    if not name:
        best = max(ranks.values())
        name, *others = (each for each in ranks if name == ASK or ranks[each] == best)
        if others:
            raise SeveralArrays(f"it holds several arrays, so name one of {listed}", described)
    elif name not in ranks:
        raise Unreadable(f"it has no array {name!r} to open, but {listed}")
    check_header(*headers[name])
    return name


def numbered(names: Sequence[str]) -> tuple[str, ...]:
    """A name that comes again becomes "slices 2"."""
    counts = (names[: place + 1].count(name) for place, name in enumerate(names))
    return tuple(f"{n} {count}" if count > 1 else n for n, count in zip(names, counts, strict=True))


def parsed_axes(axes: str | Sequence[str]) -> tuple[str, ...]:
    """From names, or from a text such as "time,rows,columns"."""
    words = axes.split(",") if isinstance(axes, str) else axes
    names = [word.strip().lower().replace("color", COLOUR) for word in words]
    counts = [names.count(each) for each in PICTURE_AXES]
    if not all(map(_AXIS.fullmatch, names)) or counts not in ([1, 1, 0], [1, 1, 1]):
        raise InputError(
            f"Name each axis in the file's order: rows and columns, and any of"
            f" {', '.join(FURTHER_AXES)} and colour. {','.join(names)!r} does not."
        )
    return numbered(names)


def assembled(stored: Stored, kind: str, axes: Sequence[str] | None = None) -> Data:
    """`kind` is the format's name, and `axes` overrule the file's."""
    values = stored.values
    usual = numbered(stored.axes or [ROWS, COLUMNS, *[SLICES] * (values.ndim - 2)])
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
        origin=stored.origin
        | ({"losses": stored.losses} if stored.losses else {})
        | {
            "stack": {"format": kind, "shape": list(values.shape), "dtype": values.dtype.name}
            | {"usual": list(usual)}
            | {"named": stored.axes is not None, "own": stored.own, "details": stored.details}
        },
    )
    return _arranged(stack, values, usual, axes or usual)


def with_axes(stack: Data, axes: Sequence[str]) -> Data:
    """The same file, as if its axes had these names."""
    voided = replace(stack, void_mask=void_mask_in_order(stack, file_axes(stack)))
    return _arranged(voided, in_file_order(stack), file_axes(stack), parsed_axes(axes))


def _arranged(stack: Data, values: Pixels, old: Sequence[str], names: Sequence[str]) -> Data:
    """Rename and reorder the axes. `values` and the stack's void mask have the `old` ones."""
    if len(names) != values.ndim:
        raise InputError(
            f"The shape is {dimensions(values.shape)}, so it needs {values.ndim} axis names, not"
            f" {len(names)}."
        )
    further = [name for name in names if name not in PICTURE_AXES]
    has_colour = COLOUR in names
    axes = (ROWS, COLUMNS, *(further or [SLICES] * (not has_colour)), *[COLOUR] * has_colour)
    pixels, alpha = reordered(values, names, axes), None
    if has_colour and pixels.shape[-1] > MOST_COLOURS:
        raise InputError(f"Colour has 1 to 4 values, not {pixels.shape[-1]}; call that axis bands.")

    def own(array: Pixels) -> Pixels:
        return np.require(array, array.dtype.newbyteorder("="), ["C", "W", "E"])

    if has_colour and pixels.shape[-1] in (2, 4):
        pixels, alpha = pixels[..., :-1], own(pixels[..., -1])
    voids = stack.void_mask
    if voids is not None:
        voids = own(reordered(voids, names, axes)[..., : pixels.shape[-1]])
    renamed = dict(zip(old, names, strict=True))
    kept = stack.origin.get("stack", {}) | {"order": list(names)}
    return replace(
        stack,
        pixels=own(pixels),
        alpha=alpha,
        axes=axes,
        void_mask=voids,
        spacing={renamed[axis]: each for axis, each in stack.spacing.items() if axis in renamed},
        labels={renamed[axis]: each for axis, each in stack.labels.items() if axis in renamed},
        origin={**stack.origin, "stack": kept, "counts": not has_colour},
    )


def reordered(values: Pixels, old: Sequence[str], new: Sequence[str]) -> Pixels:
    """A view. Axes that only one of the two orders has are of length 1."""
    every = [*old, *(axis for axis in new if axis not in old)]
    order = [every.index(axis) for axis in (*new, *(axis for axis in old if axis not in new))]
    moved = values.reshape(*values.shape, *[1] * (len(every) - len(old))).transpose(order)
    return moved.reshape(moved.shape[: len(new)])


def file_axes(stack: Data) -> tuple[str, ...]:
    """In the order of the file that it came from."""
    return tuple(stack.origin.get("stack", {}).get("order", stack.axes))


def file_shape(stack: Data) -> list[int]:
    """The lengths of `file_axes`, with any alpha among the colours."""
    lengths = dict(zip(stack.axes, stack.pixels.shape, strict=False))
    if stack.alpha is not None:
        lengths[COLOUR] += 1
    return [lengths.get(axis, 0) for axis in file_axes(stack)]


def in_order(stack: Data, axes: Sequence[str]) -> Pixels:
    """The values, with any alpha as the last of the colours."""
    values = stack.pixels
    if stack.alpha is not None:
        values = np.concatenate([values, stack.alpha[..., None]], axis=-1)
    return reordered(values, stack.axes, axes)


def void_mask_in_order(stack: Data, axes: Sequence[str]) -> Missing | None:
    """Return the stack's void mask with these axes, and with one value for a pixel's colours."""
    if (voids := stack.void_mask) is None:
        return None
    if stack.axes[-1] == COLOUR:
        voids = voids.min(axis=-1, keepdims=True)
    return reordered(voids, stack.axes, axes)


def in_file_order(stack: Data) -> Pixels:
    return in_order(stack, file_axes(stack))


def format_name(stack: Data) -> str | None:
    """Of the file that it came from, unless its shape or type has changed since."""
    if not (kept := stack.origin.get("stack", {})).get("format"):
        return None
    same = (file_shape(stack), stack.pixels.dtype.name) == (list(kept["shape"]), kept["dtype"])
    return kept["format"] if same else None


def details_for(stack: Data, *kinds: str) -> Mapping[str, Any] | None:
    """What the codec of one of these formats noted, if the stack came from it."""
    return stack.origin["stack"]["details"] if format_name(stack) in kinds else None


def frames_of(stack: Data) -> Pixels:
    """N × H × W × samples, of a stack with one further axis that is longer than 1."""
    longest = max(further := stack.further_axes, key=further.__getitem__, default=TIME)
    return in_order(stack, (longest, ROWS, COLUMNS, COLOUR))


def each_frame(stack: Data) -> Iterator[Pixels]:
    """Yield the frames of `frames_of`, without a copy of the whole stack for its alpha."""
    colours = frames_of(replace(stack, alpha=None))
    if stack.alpha is None:
        yield from colours
        return
    alphas = frames_of(replace(stack, pixels=stack.alpha[..., None], alpha=None))
    for pair in zip(colours, alphas, strict=True):
        yield np.concatenate(pair, axis=-1)


def frame_count(stack: Data) -> int:
    return max(stack.further_axes.values(), default=1)


def frame_seconds(stack: Data) -> float | None:
    """How long a frame lasts on average, if that is known."""
    step, unit = stack.spacing.get(TIME, (0.0, ""))
    return step * SECONDS.get(unit, 0) or None
