"""Opening a file that is too large for memory, and changing which of its slices an image holds."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from ctn_gui.core.damage.ranged_mask import RangedMask, frame_axis
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Missing, mask_union
from ctn_gui.core.errors import InputError
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.excerpt import Excerpt
from ctn_gui.io.fingerprint import Fingerprint
from ctn_gui.io.formats import nifti, stack_layout
from ctn_gui.io.reading import Reader, ReadOptions, can_read_in_parts, open_file

# An image holds about so many values of a large file, within these numbers of slices.
_VALUES, _FEWEST_SLICES, _MOST_SLICES = 1 << 26, 3, 48


def open_image(name: str, path: Path, reading: ReadOptions) -> Image:
    """Return a file or a folder as an image. Of a file that is too large, it holds a few slices."""
    source = str(path.absolute())
    with open_file(path, reading) as reader:
        stack = reader.header.template
        is_large = stack.is_stack and stack.pixels.size > MAX_STACK_VALUES
        if not (is_large and can_read_in_parts(path, reading)):
            return Image.opened(name, reader.read(), source)
        stack_layout.check_file_size(path, stack)
        axis = frame_axis(stack)
        if _FEWEST_SLICES * (stack.pixels.size // stack.pixels.shape[axis]) > MAX_STACK_VALUES:
            axis = stack.axes.index(max(stack.further_axes, key=stack.further_axes.__getitem__))
        length = stack.pixels.shape[axis]
        fitting = _VALUES // (stack.pixels.size // length)
        excerpt = Excerpt(
            path=source,
            fingerprint=Fingerprint.of(path),
            axes=reading.axes,
            length=length,
            start=0,
            count=min(length, max(_FEWEST_SLICES, min(fitting, _MOST_SLICES))),
            marks=RangedMask(axis),
        )
        return replace(Image.opened(name, read_slices(reader, excerpt), source), excerpt=excerpt)


def read_slices(reader: Reader, excerpt: Excerpt) -> Data:
    """Read an excerpt's slices from its open file."""
    stack = reader.header.template
    data = reader.read(excerpt.box(stack.pixels.shape))
    # The details, such as all the frames' times, are for saving the whole file.
    origin = {**data.origin, "stack": {**data.origin["stack"], "details": {}}, "is_excerpt": True}
    if block := nifti.header_of(stack):
        origin["nifti"] = {"header": block.hex(), "axes": list(stack_layout.file_axes(stack))}
    return replace(data, origin=origin)


def with_slices(image: Image, picture: Data, start: int) -> Image:
    """Return the image with its file's slices from `start` on, and with their marks.

    This is no edit, so the revision stays.
    """
    assert image.excerpt is not None
    if image.experiment:
        raise InputError("An experiment stays on the slices that it has. Switch to a repair first.")
    excerpt = replace(image.excerpt, start=start)
    moved = replace(image, picture=picture, original=picture.pixels, excerpt=excerpt)
    return replace(moved, missing=_mask_of(moved, excerpt), recipe=None, noise=None, noisy=None)


def located_at(image: Image, path: Path) -> Image:
    """Return the image as an excerpt of the file at this path, which must be a copy of its own."""
    assert image.excerpt is not None
    try:
        found = Fingerprint.of(path)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    if not found.looks_like(image.excerpt.fingerprint):
        raise InputError(f"{path} is not the file that was opened: its size or content differs.")
    source = str(path.absolute())
    return image.edited(
        source=source, excerpt=replace(image.excerpt, path=source, fingerprint=found)
    )


def kinds_of_marks(excerpt: Excerpt, position: int) -> tuple[Missing | None, Missing | None]:
    """Return the marks of one slice of a file: those that every slice has, and the others."""
    spans = excerpt.marks.spans
    own = next((each.missing for each in spans if each.start <= position < each.stop), None)
    if own is None or excerpt.marks.ranges() != [range(excerpt.length)]:
        return None, own
    common = reduce(np.logical_and, (each.missing for each in spans))
    return common if common.any() else None, others if (others := own & ~common).any() else None


def hold_marks_for(image: Image, marks: Missing, frames: range) -> Image:
    """Return the image with these marks in a range of its file's slices, and in no others."""
    excerpt = image.excerpt
    assert excerpt is not None
    ranged = excerpt.marks.painted(0, excerpt.length, marks, erase=True)
    return with_marks(image, ranged.painted(frames.start, frames.stop, marks))


def clear_file_marks(image: Image) -> Image:
    """Return the image with no marks in any of its file's slices."""
    assert image.excerpt is not None
    return with_marks(image, image.excerpt.cleared().marks)


def with_marks(image: Image, marks: RangedMask) -> Image:
    """Return the image with these marks for all of its file."""
    assert image.excerpt is not None
    excerpt = replace(image.excerpt, marks=marks)
    return image.edited(excerpt=excerpt, missing=_mask_of(image, excerpt), recipe=None)


def _mask_of(image: Image, excerpt: Excerpt) -> Missing | None:
    """Return the mask of an image's slices: an excerpt's marks there, NaN and infinity."""
    non_finite = Image.opened(image.name, image.picture).missing
    return mask_union(excerpt.marks.part(excerpt.box(image.shape)), non_finite)
