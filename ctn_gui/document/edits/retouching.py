"""Edits that paint with pixels: those of another place, or of the picture as it was opened."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.adjust.healing import correction
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, cast_to, float_type, mask_union
from ctn_gui.core.geometry.box import Box
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.masks import set_mask
from ctn_gui.document.edits.strokes import SoftStroke
from ctn_gui.document.model.document import Image

Offset = tuple[int, int]  # rows and columns, from where the brush is to where it takes from

_RIM = 4  # pixels around a stroke, which healing matches


@dataclass(frozen=True)
class PaintSource:
    """The pixels that a brush paints with, and where they lie relative to the brush."""

    read: Callable[[Box], Pixels]
    like: Data  # gives the size, the type, the voids and the transparency
    offset: Offset = (0, 0)
    mirrored: bool = False  # a column is then subtracted from the offset, and not added to it

    def pixels_for(self, box: Box) -> tuple[Pixels, Missing]:
        """Return the h × w × C pixels to paint into a box, and a mask of the usable ones.

        The box's slices may have a step.
        """
        shape = self.like.pixels.shape
        rows, columns = (
            range(side.start + by, side.stop + by, side.step or 1)
            for side, by in zip(box, self.offset, strict=True)
        )
        direction = -1 if self.mirrored else 1
        if self.mirrored:
            twice = 2 * self.offset[1]
            columns = range(twice - columns.start, twice - columns.stop, -columns.step)[::-1]
        pixels = np.zeros((len(rows), len(columns), shape[2]), self.like.pixels.dtype)
        usable = np.zeros((len(rows), len(columns), 1), bool)
        inner = _within_length(rows, shape[0]), _within_length(columns, shape[1])
        rows, columns = rows[inner[0]], columns[inner[1]]
        if rows and columns:
            taken = (
                slice(rows[0], rows[-1] + 1, rows.step),
                slice(columns[0], columns[-1] + 1, columns.step),
            )
            part = replace(self.like.part(taken), pixels=self.read(taken))
            usable[inner] = ~_unusable_pixels(part)
            pixels[inner] = np.where(usable[inner], part.pixels, 0)
        return pixels[:, ::direction], usable[:, ::direction]


def clone(
    image: Image, stroke: SoftStroke, offset: Offset, heal: bool = False, mirrored: bool = False
) -> Image:
    """Return the picture with the pixels from `offset` away painted under a stroke.

    With `heal`, the copy keeps its texture and takes the tone of its new place.
    """
    require_picture(image, "Cloning")
    if stroke.box is None:
        return image
    picture = image.picture
    rows, columns = (
        slice(max(0, side.start - _RIM), min(length, side.stop + _RIM))
        for side, length in zip(stroke.box, image.shape, strict=False)
    )
    box = rows, columns
    copy, usable = PaintSource(picture.pixels.__getitem__, picture, offset, mirrored).pixels_for(
        box
    )
    paint, opacity = copy.astype(float_type(copy.dtype)), stroke.opacity[box] * usable
    if heal:
        unknown = stroke.cover[box] | ~usable | _unusable_pixels(picture.part(box))
        if image.missing is not None:  # damage beside the stroke must not tint it
            unknown |= image.missing[box].any(axis=2, keepdims=True)
        paint += correction(picture.pixels[box] - paint, ~unknown[..., 0])
    painted = _blend_paint(image, box, paint, opacity)
    if image.missing is None or painted is image:
        return painted
    # What is painted over is repaired, unless the paint is itself marked as damaged.
    marked, _ = PaintSource(
        image.missing.__getitem__, Data(image.missing), offset, mirrored
    ).pixels_for(box)
    missing = image.missing.copy()
    np.copyto(missing[box], missing[box] & marked, where=opacity > 127)
    return set_mask(painted, missing)


def paint_original(image: Image, stroke: SoftStroke) -> Image:
    """Return the picture with its pixels as they were opened painted under a stroke."""
    require_picture(image, "Bringing back")
    if (box := stroke.box) is None:
        return image
    original, usable = PaintSource(image.original.__getitem__, image.picture).pixels_for(box)
    paint = original.astype(float_type(original.dtype))
    return _blend_paint(image, box, paint, stroke.opacity[box] * usable)


def _blend_paint(image: Image, box: Box, paint: Pixels, opacity: Pixels) -> Image:
    """Return the image with `paint` blended into a box, at an `opacity` of 0 to 255.

    Voids stay as they are.
    """
    part = image.picture.part(box)
    old, share = part.pixels, opacity / np.float32(255)
    share = share.astype(paint.dtype)  # so that the two shares add up to 1 in that precision
    mixed = np.where(np.isfinite(old), old, paint) * (1 - share) + paint * share
    spared = mask_union(part.voids(), opacity == 0)
    assert spared is not None
    new = np.where(spared, old, cast_to(mixed, old.dtype, part.no_data))
    if np.array_equal(new, old, equal_nan=True):
        return image
    pixels = image.picture.pixels.copy()
    pixels[box] = new
    return image.edited(picture=image.picture.with_pixels(pixels))


def _unusable_pixels(part: Data) -> Missing:
    """Return an H × W × 1 mask of the pixels that are ignored, NaN or infinite."""
    lacking = mask_union(part.ignored(), ~np.isfinite(part.pixels))
    assert lacking is not None
    return lacking.max(axis=2, keepdims=True)


def _within_length(places: range, length: int) -> slice:
    """Return the slice of `places` whose coordinates are from 0 up to `length`."""
    return slice(*(len(range(places.start, end, places.step)) for end in (0, length)))
