"""Reading and writing mask files. White is missing."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctn_gui.core.data.data import COLOUR, PICTURE_AXES, Data
from ctn_gui.core.data.pixels import (
    Missing,
)
from ctn_gui.core.data.planes import Plane, pixel_mask_shape
from ctn_gui.core.errors import InputError
from ctn_gui.io import writing
from ctn_gui.io.formats.stack_layout import reorder_axes
from ctn_gui.io.listing import list_images
from ctn_gui.io.masks import grids, picture_masks, stack_masks
from ctn_gui.io.metadata import calibration
from ctn_gui.io.reading import ReadOptions, read, read_image
from ctn_gui.io.registry import ONLY_STACK_SUFFIXES, PICTURE_FORMATS, format_for, suffix_of


def read_mask(
    path: str | Path,
    shape: tuple[int, ...] | Data,
    invert: bool = False,
    *,
    array: str | None = None,
) -> Missing:
    """Read a mask file, and return which values of a picture or a stack it marks as missing.

    White is missing. So are coloured paint, labels other than the background, and the erased parts
    of a photograph. A NIfTI or GeoTIFF mask is flipped and transposed to match its data.

    Parameters
    ----------
    path : str or Path
        A picture, an array or a stack. For a stack, it may also be a folder with one picture for
        each slice.
    shape : tuple of int or Data
        The picture or the stack that the mask is for. For a picture, its shape H × W or H × W × C
        is enough.
    invert : bool, optional
        Whether the file marks what is observed, and not what is missing.
    array : str, optional
        The variable to read from a .mat or .npz file.

    Returns
    -------
    missing : ndarray of bool
        True where a value is missing. For a picture it is H × W × 1, or H × W × 3 if it marks
        single channel values. For a stack it has the stack's axes, and a length of 1 stands for
        the whole axis.

    Raises
    ------
    InputError
        If the file cannot be opened, has another size or grid than the data, or is an opaque
        photograph.

    Examples
    --------
    >>> stack = ctn_gui.read_stack("clip.mp4")
    >>> ctn_gui.read_mask("logo.png", stack).shape
    (360, 640, 1, 1)
    """
    path, data = Path(path), shape
    if not isinstance(data, Data):
        data = Data(np.broadcast_to(np.uint8(0), (*data[:2], 3 if data[2:] == (3,) else 1)))
    if data.is_stack and path.is_dir():
        missing = _from_folder(path, data)
        return ~missing if invert else missing
    if data.is_stack or suffix_of(path) in ONLY_STACK_SUFFIXES:
        mask = read(path, ReadOptions(array=array))
    elif (mask := read_image(path)).frames == data.frames and data.frame:
        mask = read_image(path, data.frame)
    mask = _on_geotiff_grid(path, mask, data)
    if "stack" in mask.origin:
        missing = stack_masks.from_stack(path, mask, data)
    else:
        colours = data.pixels.shape[-1] if data.axes[-1] == COLOUR else 1
        flat = picture_masks.from_picture(path, mask, (*data.pixels.shape[:2], colours))
        missing = reorder_axes(flat, PICTURE_AXES, data.axes)
    return ~missing if invert else missing


def _on_geotiff_grid(path: Path, mask: Data, data: Data) -> Data:
    """Order a georeferenced mask's rows and columns as those of georeferenced data."""
    if not ((own := calibration.grid_of(mask)) and (target := calibration.grid_of(data))):
        return mask
    alpha, voids = mask.alpha, mask.void_mask
    if voids is not None:
        voids = grids.align_to_grid(path, voids, own, target)
    if alpha is not None:
        alpha = grids.align_to_grid(path, alpha[..., None], own, target)[..., 0]
    pixels = grids.align_to_grid(path, mask.pixels, own, target)
    return replace(mask, pixels=pixels, alpha=alpha, void_mask=voids)


def _from_folder(folder: Path, stack: Data) -> Missing:
    """Return a stack's mask from a folder that has one mask picture for each slice."""
    paths, count = list_images(folder), math.prod(stack.further_axes.values())
    if len(paths) != count:
        raise InputError(f"{folder} has {len(paths)} masks, but the stack has {count} slices.")
    each = [
        picture_masks.from_picture(path, read_image(path), stack.pixels.shape[:2]) for path in paths
    ]
    return np.dstack(each).reshape(pixel_mask_shape(stack))


def write_mask(
    path: str | Path, missing: Missing, *, overwrite: bool = False, of: Data | None = None
) -> None:
    """Save a mask with white for missing: H × W × 1 as grey, or H × W × 3 as RGB.

    A mask `of` a stack is saved as a stack, unless it is the same in every slice.
    """
    if of is not None and of.is_stack:
        if suffix_of(Path(path)) in ONLY_STACK_SUFFIXES or not _is_same_in_every_slice(missing, of):
            stack_masks.write_stack_mask(Path(path), missing, of, overwrite)
            return
        missing = Plane().cut(of, missing)
    per_channel = missing.shape[2] == 3
    target = format_for(Path(path), PICTURE_FORMATS)
    if per_channel and (target.lossy or not target.metadata_bytes):
        raise InputError(f"{target.name} cannot hold a mask of single channel values; use PNG.")
    mask = Data(missing * np.uint8(255), xmp=picture_masks.PER_CHANNEL_XMP if per_channel else None)
    writing.write(path, mask, overwrite=overwrite)


def mask_suffix(missing: Missing, data: Data) -> str:
    """Return the suffix of the most usual format that holds this mask of the data exactly."""
    if data.is_picture or _is_same_in_every_slice(missing, data):
        return ".png"
    return ".npy" if data.axes[-1] == COLOUR and missing.shape[-1] > 1 else ".tif"


def _is_same_in_every_slice(missing: Missing, stack: Data) -> bool:
    """Return whether a stack's mask has a length of 1 on all its further axes."""
    return all(missing.shape[stack.axes.index(axis)] == 1 for axis in stack.further_axes)
