"""Masks that are themselves stacks or arrays. Whatever is not zero is missing."""

import math
from pathlib import Path

import numpy as np

from ctn_gui.core.data import COLOUR, COLUMNS, ROWS, Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.pixels import Missing, Pixels
from ctn_gui.core.planes import planes, whole_pixels
from ctn_gui.storage import stacks
from ctn_gui.storage.codecs import arrays, stacked
from ctn_gui.storage.stack_formats import stack_format_for


def placed(path: Path, mask: Data, data: Data) -> Missing:
    """`mask`, as it was read from `path`, along the axes of `data`."""
    kept, own = mask.origin["stack"], data.origin.get("stack", {})
    twins = all(kept[key] == own.get(key) for key in ("format", "shape"))
    # Files of one kind and shape are laid out alike, whatever `data` has been said to be.
    laid_out_alike = not kept["named"] or (twins and COLOUR not in mask.axes)
    ways = (_by_order, _by_slices) if laid_out_alike else (_by_slices, _by_order)
    for way in ways:
        if (missing := way(mask, data)) is not None:
            return np.ascontiguousarray(missing)
    if data.frames == len(every := list(planes(mask))) and _has_plane_of(mask, data):
        return every[data.frame].cut(mask, _marked(mask)).copy()
    raise InputError(
        f"The mask {path} is {stacked.dimensions(mask.pixels.shape)}, but the data is"
        f" {stacked.dimensions(data.pixels.shape)} ({stacked.dimensions(data.axes)}). It needs"
        " that shape, or that of one slice."
    )


def write(path: Path, missing: Missing, stack: Data, overwrite: bool) -> None:
    """An array has the order of the stack's own file, as `placed` expects."""
    target = stack_format_for(path)
    as_array = target is not None and target.name in arrays.FORMATS
    by_colour = stack.axes[-1] == COLOUR and missing.shape[-1] > 1
    if (by_colour and not as_array) or (target and target.film):
        raise InputError(f"{path.name} cannot hold this mask exactly; use .npy.")
    marked = np.broadcast_to(missing, stack.pixels.shape if by_colour else whole_pixels(stack))
    mask = Data(marked * np.uint8(255), axes=stack.axes)
    if as_array:
        values = stacked.reordered(marked, stack.axes, order := stacked.file_axes(stack))
        stored = stacked.Stored(values=values, axes=order, details={"name": "mask"})
        mask = stacked.assembled(stored, arrays.NPY)
    stacks.write_stack(path, mask, overwrite=overwrite)


def _is_set(values: Pixels) -> Missing:
    return (values != 0) & (values == values)


def _marked(mask: Data) -> Missing:
    """Colour means paint or video, whose black is not quite even."""
    if mask.axes[-1] != COLOUR:
        return _is_set(mask.pixels)
    level = mask.pixels.max(axis=-1, keepdims=True)
    if mask.alpha is not None and mask.alpha.min() < mask.alpha.max() / 2:
        level = mask.alpha[..., None]
    return level > level.max() / 2


def _has_plane_of(mask: Data, data: Data) -> bool:
    return mask.pixels.shape[:2] == data.pixels.shape[:2]


def _by_order(mask: Data, data: Data) -> Missing | None:
    """An array in the order of the data's file, or else of the data itself."""
    values = stacked.in_file_order(mask)
    lengths = dict(zip(data.axes, data.pixels.shape, strict=True))
    for order in (stacked.file_axes(data), data.axes):
        without_colour = [axis for axis in order if axis != COLOUR]
        for axes in (order, without_colour, [axis for axis in order if axis in (ROWS, COLUMNS)]):
            sides = zip(axes, values.shape, strict=False)
            if len(axes) == values.ndim and all(n in (1, lengths[axis]) for axis, n in sides):
                missing = stacked.reordered(_is_set(values), axes, data.axes)
                whole = (*data.pixels.shape[:2], missing.shape[2])
                return np.broadcast_to(missing, whole) if data.is_picture else missing
    return None


def _by_slices(mask: Data, data: Data) -> Missing | None:
    """By the names of its further axes, or else by their lengths."""
    if not _has_plane_of(mask, data):
        return None
    marked, theirs = _marked(mask), data.further_axes
    ours = {axis: length for axis, length in mask.further_axes.items() if length > 1}
    if ours.items() <= theirs.items():
        return stacked.reordered(marked, mask.axes, data.axes)
    count = math.prod(ours.values())
    as_long = [axis for axis, length in theirs.items() if length == count]
    if len(ours) == len(as_long) == 1:
        line = marked.reshape(*marked.shape[:2], count)
        return stacked.reordered(line, (ROWS, COLUMNS, *as_long), data.axes)
    plain_pages = len(ours) == 1 and count == math.prod(theirs.values())
    if plain_pages or list(ours.values()) == [length for length in theirs.values() if length > 1]:
        return marked.reshape(whole_pixels(data))
    return None
