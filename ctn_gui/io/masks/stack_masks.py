"""Masks that are themselves stacks or arrays. Whatever is not background is missing."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctn_gui.core.data.data import COLOUR, COLUMNS, DEPTH, ROWS, Data
from ctn_gui.core.data.labels import labelled
from ctn_gui.core.data.pixels import Missing, Pixels, find_voids, float_type
from ctn_gui.core.data.planes import pixel_mask_shape, planes
from ctn_gui.core.errors import InputError
from ctn_gui.io import writing
from ctn_gui.io.formats import arrays, nifti, stack_layout
from ctn_gui.io.masks import grids
from ctn_gui.io.registry import find_format


def from_stack(path: Path, mask: Data, data: Data) -> Missing:
    """Return which values of `data` a mask stack marks, along the axes of `data`.

    Raise an InputError, which names the mask's `path`, if the shapes do not match.
    """
    mask = _on_nifti_grid(path, with_scale_applied(mask), data)
    kept, own = mask.origin["stack"], data.origin.get("stack", {})
    twins = all(kept[key] == own.get(key) for key in ("format", "shape"))
    # Files of one kind and shape are laid out alike, whatever `data` has been said to be.
    laid_out_alike = not kept["named"] or (twins and COLOUR not in mask.axes)
    ways = (
        (_match_by_order, _match_by_further_axes)
        if laid_out_alike
        else (_match_by_further_axes, _match_by_order)
    )
    for way in ways:
        if (missing := way(mask, data)) is not None:
            return np.ascontiguousarray(missing)
    if data.frames == len(every := list(planes(mask))) and _has_same_sides(mask, data):
        return every[data.frame].cut(mask, _marked_pixels(mask)).copy()
    shapes = mask.pixels.shape, data.pixels.shape, data.axes
    mask_shape, data_shape, axes = map(stack_layout.format_shape, shapes)
    raise InputError(
        f"The mask {path} is {mask_shape}, but the data is {data_shape} ({axes}). It needs that"
        " shape, or that of one slice."
    )


def write_stack_mask(path: Path, missing: Missing, stack: Data, overwrite: bool) -> None:
    """Save a stack's mask. An array gets the order of the stack's file, and NIfTI its grid."""
    target = find_format(path)
    as_array = target is not None and target.name in arrays.FORMATS
    by_colour = stack.axes[-1] == COLOUR and missing.shape[-1] > 1
    if (by_colour and not as_array) or (target and target.is_movie):
        raise InputError(f"{path.name} cannot hold this mask exactly; use .npy.")
    marked = np.broadcast_to(missing, stack.pixels.shape if by_colour else pixel_mask_shape(stack))
    mask = Data(marked * np.uint8(255), axes=stack.axes)
    if as_array:
        values = stack_layout.reorder_axes(
            marked, stack.axes, order := stack_layout.file_axes(stack)
        )
        stored = stack_layout.StoredStack(values=values, axes=order, details={"name": "mask"})
        mask = stack_layout.assemble_stack(stored, arrays.NPY)
    elif target and target.name == nifti.NAME and (header := nifti.header_of(stack)):
        mask = nifti.mask_like(stack, header, np.broadcast_to(marked, stack.pixels.shape))
    writing.write(path, mask, overwrite=overwrite)


def with_scale_applied(mask: Data) -> Data:
    """Return a NIfTI mask with its slope and intercept applied, and near-whole values rounded.

    A whole number is stored only to the nearest step of the scale.
    """
    if not (scale := mask.origin.get("value_scale")):
        return mask
    slope, intercept = scale
    values = mask.pixels.astype(float_type(mask.pixels.dtype)) * slope + intercept
    error = 1e-6 * abs(intercept)  # the header's numbers are float32
    if mask.pixels.dtype.kind != "f":
        error += abs(slope) / 2
    whole = np.rint(values)
    return replace(mask, pixels=np.where(np.abs(values - whole) <= error, whole, values))


def _on_nifti_grid(path: Path, mask: Data, data: Data) -> Data:
    """Reorder a NIfTI mask's voxels as those of the NIfTI file that `data` came from."""
    if mask.origin["stack"]["format"] != nifti.NAME or not mask.encoded:
        return mask
    header, axes = nifti.header_of(data), stack_layout.file_axes(mask)
    if volume := data.origin.get("nifti"):  # `data` is one frame of it
        header = bytes.fromhex(volume["header"])
        axes = volume["axes"] if len(volume["axes"]) == len(axes) else axes
    values = stack_layout.values_in_file_order(mask)
    if header and (own := nifti.grid_of(mask.encoded)) and (target := nifti.grid_of(header)):
        turned = grids.align_to_grid(path, np.atleast_3d(values), own, target)
        if values.ndim == 2 and turned.shape[2] > 1:
            axes = (*axes, DEPTH)
        values = turned if len(axes) > 2 else turned[..., 0]
    return stack_layout.assemble_stack(
        stack_layout.StoredStack(values=values, axes=axes), nifti.NAME
    )


def _marked_labels(values: Pixels, mask: Data) -> Missing:
    """Return where some values of a mask are neither its background nor its voids."""
    return labelled(values, find_voids(values, mask.no_data))


def _marked_pixels(mask: Data) -> Missing:
    """Return what a mask stack marks: its labels or, in colour, all over half the brightest.

    Colour means paint or video, whose black is not quite even.
    """
    if mask.axes[-1] != COLOUR:
        return _marked_labels(mask.pixels, mask)
    level = mask.pixels.max(axis=-1, keepdims=True)
    if mask.alpha is not None and mask.alpha.min() < mask.alpha.max() / 2:
        level = mask.alpha[..., None]
    return level > level.max() / 2


def _has_same_sides(mask: Data, data: Data) -> bool:
    """Return whether a mask has as many rows and columns as the data."""
    return mask.pixels.shape[:2] == data.pixels.shape[:2]


def _match_by_order(mask: Data, data: Data) -> Missing | None:
    """Match a mask's array to the data by position of axes. Return None if the shapes differ.

    The array is taken to have the order of the data's file, or else that of the data itself.
    """
    values = stack_layout.values_in_file_order(mask)
    lengths = dict(zip(data.axes, data.pixels.shape, strict=True))
    for order in (stack_layout.file_axes(data), data.axes):
        without_colour = [axis for axis in order if axis != COLOUR]
        for axes in (order, without_colour, [axis for axis in order if axis in (ROWS, COLUMNS)]):
            sides = zip(axes, values.shape, strict=False)
            if len(axes) == values.ndim and all(n in (1, lengths[axis]) for axis, n in sides):
                missing = stack_layout.reorder_axes(_marked_labels(values, mask), axes, data.axes)
                whole = (*data.pixels.shape[:2], missing.shape[2])
                return np.broadcast_to(missing, whole) if data.is_picture else missing
    return None


def _match_by_further_axes(mask: Data, data: Data) -> Missing | None:
    """Match a mask to the data by the names of its further axes, or else by their lengths.

    Return None if neither fits.
    """
    if not _has_same_sides(mask, data):
        return None
    marked, theirs = _marked_pixels(mask), data.further_axes
    ours = {axis: length for axis, length in mask.further_axes.items() if length > 1}
    if ours.items() <= theirs.items():
        return stack_layout.reorder_axes(marked, mask.axes, data.axes)
    count = math.prod(ours.values())
    as_long = [axis for axis, length in theirs.items() if length == count]
    if len(ours) == len(as_long) == 1:
        line = marked.reshape(*marked.shape[:2], count)
        return stack_layout.reorder_axes(line, (ROWS, COLUMNS, *as_long), data.axes)
    plain_pages = len(ours) == 1 and count == math.prod(theirs.values())
    if plain_pages or list(ours.values()) == [length for length in theirs.values() if length > 1]:
        return marked.reshape(pixel_mask_shape(data))
    return None
