"""Mask files that are as large as their stacks, and so are read one box at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctn_gui.core.data.data import COLOUR, Data
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Missing, Pixels, find_voids, peak
from ctn_gui.core.data.planes import pixel_mask_shape
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.geometry.tiling import slabs
from ctn_gui.io.fingerprint import Fingerprint
from ctn_gui.io.formats import nifti, stack_layout
from ctn_gui.io.masks import grids, stack_masks
from ctn_gui.io.masks.files import read_mask
from ctn_gui.io.reading import Reader, ReadOptions, can_read_in_parts, open_file

_MOST_AT_ONCE = 1 << 24  # values


@dataclass(frozen=True)
class MaskFile:
    """An open mask file."""

    read: Callable[[Box], Missing]  # takes a box with all the stack's axes
    key: str  # differs if the mask does

    def part(self, box: Box) -> Missing | None:
        """Return the mask of a box that has all the stack's axes, or None if it has no marks."""
        return missing if (missing := self.read(box)).any() else None


@contextmanager
def open_mask(
    path: Path, stack: Data, invert: bool = False, array: str | None = None
) -> Iterator[Missing | MaskFile]:
    """Yield a small mask as `read_mask` gives it, and a large one as an open file.

    `stack` may be a header's template.
    """
    if can_read_in_parts(path) and ReadOptions().gives_stack(path):
        with open_file(path) as reader:
            mask = reader.header.template
            if mask.pixels.size > _MOST_AT_ONCE and (read := _box_reader(path, reader, stack)):
                key = repr((invert, Fingerprint.of(path)))
                yield MaskFile((lambda box: ~read(box)) if invert else read, key)
                return
        if mask.pixels.size > MAX_STACK_VALUES:
            shapes = map(stack_layout.format_shape, (mask.pixels.shape, stack.pixels.shape))
            raise InputError(
                "The mask {} is {}, but the data is {}. So large a mask needs the data's shape and"
                " order of axes.".format(path, *shapes)
            )
    yield read_mask(path, stack, invert, array=array)


def _box_reader(path: Path, reader: Reader, stack: Data) -> Callable[[Box], Missing] | None:
    """Return a reader of a stack's boxes from an open mask, or None if their axes do not match."""
    mask = reader.header.template
    if (names := _matching_axes(mask, stack)) is None:
        return None
    flipped: set[str] = set()
    own, target = (
        header and nifti.grid_of(header) for header in map(nifti.header_of, (mask, stack))
    )
    if own and target:
        space = stack_layout.file_axes(stack)[:3]
        grids.align_to_grid(path, mask.pixels, own, target)  # which refuses another grid
        for axis, (place, direction) in zip(mask.axes, grids.turn_onto(own, target), strict=False):
            names[axis] = space[int(place)]
            if direction < 0:
                flipped.add(axis)
    sides = dict(zip(stack.axes, stack.pixels.shape, strict=True))
    shape = dict(zip(mask.axes, pixel_mask_shape(mask), strict=True))
    if any(shape[axis] not in (1, sides[name]) for axis, name in names.items()):
        return None
    marked = _painted_marks(reader) if mask.axes[-1] == COLOUR else _labelled_marks(reader)

    def read(box: Box) -> Missing:
        """Read the mask's own box for one of the stack, and turn it onto the stack's axes."""
        wanted, own_box = dict(zip(stack.axes, box, strict=True)), []
        for axis, length in shape.items():
            side = wanted[names[axis]] if length > 1 else slice(None)
            is_flipped = axis in flipped and length > 1
            own_box.append(slice(length - side.stop, length - side.start) if is_flipped else side)
        missing = marked(reader.read_as_stored(tuple(own_box)))
        missing = np.flip(missing, tuple(mask.axes.index(axis) for axis in flipped))
        order = [names.get(axis, f"the mask's {axis}") for axis in mask.axes]
        return stack_layout.reorder_axes(missing, order, stack.axes)

    return read


def _matching_axes(mask: Data, stack: Data) -> dict[str, str] | None:
    """Return the stack's axis for each of a mask's, but its colour, or None if they are too many.

    As for a small mask, an array without names has the order of the stack's file, or else ours.
    """
    ours = [axis for axis in stack_layout.file_axes(mask) if axis != COLOUR]
    lengths = dict(zip(mask.axes, mask.pixels.shape, strict=True))
    theirs = dict(zip(stack.axes, stack.pixels.shape, strict=True))
    kept, own = mask.origin["stack"], stack.origin["stack"]
    if not kept["named"] or all(kept[key] == own[key] for key in ("format", "shape")):
        for order in (stack_layout.file_axes(stack), stack.axes):
            for axes in (order, [axis for axis in order if axis != COLOUR]):
                pairs = dict(zip(ours, axes, strict=False))
                fits = all(lengths[axis] in (1, theirs[name]) for axis, name in pairs.items())
                if len(axes) == len(ours) and fits:
                    return pairs
    if set(ours) <= set(stack.axes):
        return {axis: axis for axis in ours}
    further = [[axis for axis, n in each.further_axes.items() if n > 1] for each in (mask, stack)]
    if len(further[0]) != len(further[1]):
        return None
    return dict(zip((*mask.axes[:2], *further[0]), (*stack.axes[:2], *further[1]), strict=True))


def _all_parts(reader: Reader) -> Iterator[Data]:
    """Yield all of a file's values, a few slices at a time."""
    header = reader.header
    order = [header.axes.index(axis) for axis in reader.stored_axes if axis != COLOUR]
    return map(reader.read_as_stored, slabs(header.shape, order, _MOST_AT_ONCE))


def _labelled_marks(reader: Reader) -> Callable[[Data], Missing]:
    """Return a function that marks the labels in a part of a mask, as `labelled` does in all."""
    mask = reader.header.template
    lowest, counts, voids_are_marks = 0.0, [0, 0], mask.no_data is not None
    if mask.pixels.dtype.kind in "if" or voids_are_marks or mask.origin.get("value_scale"):
        for part in _all_parts(reader):
            labels = stack_masks.with_scale_applied(part).pixels
            if (voids := find_voids(labels, mask.no_data)) is not None:
                labels = labels[~voids]
            if (least := float(np.fmin.reduce(labels, None, initial=0))) < lowest:
                lowest, counts[0] = least, 0
            counts = [
                n + int((labels == v).sum()) for n, v in zip(counts, (lowest, 0), strict=True)
            ]
            voids_are_marks &= not (labels > 0).any()
    background = lowest if lowest.is_integer() and counts[0] > counts[1] else 0

    def marked(part: Data) -> Missing:
        """Mark all but the background, NaN and the voids."""
        labels = stack_masks.with_scale_applied(part).pixels
        missing = (labels != background) & (labels == labels)
        if (voids := find_voids(labels, mask.no_data)) is None:
            return missing
        return voids & (labels > 0) & (labels <= 255) if voids_are_marks else missing & ~voids

    return marked


def _painted_marks(reader: Reader) -> Callable[[Data], Missing]:
    """Return a function that marks the paint in a part of a mask in colour, such as a video."""
    brightest, least_alpha, most_alpha = 0.0, math.inf, 0.0
    for part in _all_parts(reader):
        brightest = max(brightest, float(part.pixels.max()))
        if part.alpha is not None:
            least_alpha = min(least_alpha, float(part.alpha.min()))
            most_alpha = max(most_alpha, float(part.alpha.max()))
        elif brightest == peak(part.pixels.dtype):
            break

    def marked(part: Data) -> Missing:
        """Mark all over half the greatest brightness or, on a transparent layer, opacity."""
        if part.alpha is not None and least_alpha < most_alpha / 2:
            return part.alpha[..., None] > most_alpha / 2
        colours: Pixels = np.moveaxis(part.pixels, -1, 0)
        return (np.maximum.reduce(list(colours)) > brightest / 2)[..., None]

    return marked
