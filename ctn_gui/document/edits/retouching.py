"""Painting with pixels: those of another place, or those of the picture as it was opened."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ctn_gui.core.adjust.healing import correction
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, either, fitted_to, float_type
from ctn_gui.core.geometry.box import Box
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.masks import set_mask
from ctn_gui.document.edits.strokes import SoftStroke
from ctn_gui.document.model.document import Image

Offset = tuple[int, int]  # rows and columns, from where the brush is to where it takes from

_RIM = 4  # pixels around a stroke, which healing matches


@dataclass(frozen=True)
class Source:
    """What a brush paints with."""

    read: Callable[[Box], Pixels]
    like: Data  # gives the size, the type, the voids and the transparency
    offset: Offset = (0, 0)
    mirrored: bool = False  # a column is then subtracted from the offset, and not added to it

    def under(self, box: Box) -> tuple[Pixels, Missing]:
        """The pixels for a box, whose slices may have a step, and which of them are usable."""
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
        inner = _inside(rows, shape[0]), _inside(columns, shape[1])
        rows, columns = rows[inner[0]], columns[inner[1]]
        if rows and columns:
            taken = (
                slice(rows[0], rows[-1] + 1, rows.step),
                slice(columns[0], columns[-1] + 1, columns.step),
            )
            part = replace(self.like.part(taken), pixels=self.read(taken))
            usable[inner] = ~_unusable(part)
            pixels[inner] = np.where(usable[inner], part.pixels, 0)
        return pixels[:, ::direction], usable[:, ::direction]


def clone(
    image: Image, stroke: SoftStroke, offset: Offset, heal: bool = False, mirrored: bool = False
) -> Image:
    """Copy from `offset` away. Healing keeps the copy's texture and the tone of its new place."""
    require_picture(image, "Cloning")
    if stroke.box is None:
        return image
    picture = image.picture
    rows, columns = (
        slice(max(0, side.start - _RIM), min(length, side.stop + _RIM))
        for side, length in zip(stroke.box, image.shape, strict=False)
    )
    box = rows, columns
    copy, usable = Source(picture.pixels.__getitem__, picture, offset, mirrored).under(box)
    paint, opacity = copy.astype(float_type(copy.dtype)), stroke.opacity[box] * usable
    if heal:
        unknown = stroke.cover[box] | ~usable | _unusable(picture.part(box))
        if image.missing is not None:  # damage beside the stroke must not tint it
            unknown |= image.missing[box].any(axis=2, keepdims=True)
        paint += correction(picture.pixels[box] - paint, ~unknown[..., 0])
    painted = _painted(image, box, paint, opacity)
    if image.missing is None or painted is image:
        return painted
    # What is painted over is repaired, unless the paint is itself marked as damaged.
    marked, _ = Source(image.missing.__getitem__, Data(image.missing), offset, mirrored).under(box)
    missing = image.missing.copy()
    np.copyto(missing[box], missing[box] & marked, where=opacity > 127)
    return set_mask(painted, missing)


def bring_back(image: Image, stroke: SoftStroke) -> Image:
    """Paint with the picture as it was opened."""
    require_picture(image, "Bringing back")
    if (box := stroke.box) is None:
        return image
    original, usable = Source(image.original.__getitem__, image.picture).under(box)
    paint = original.astype(float_type(original.dtype))
    return _painted(image, box, paint, stroke.opacity[box] * usable)


def _painted(image: Image, box: Box, paint: Pixels, opacity: Pixels) -> Image:
    part = image.picture.part(box)
    old, share = part.pixels, opacity / np.float32(255)
    share = share.astype(paint.dtype)  # so that the two shares add up to 1 in that precision
    mixed = np.where(np.isfinite(old), old, paint) * (1 - share) + paint * share
    spared = either(part.voids(), opacity == 0)
    assert spared is not None
    new = np.where(spared, old, fitted_to(mixed, old.dtype, part.no_data))
    if np.array_equal(new, old, equal_nan=True):
        return image
    pixels = image.picture.pixels.copy()
    pixels[box] = new
    return image.edited(picture=image.picture.with_pixels(pixels))


def _unusable(part: Data) -> Missing:
    lacking = either(part.ignored(), ~np.isfinite(part.pixels))
    assert lacking is not None
    return lacking.max(axis=2, keepdims=True)


def _inside(places: range, length: int) -> slice:
    """Which of these places lie in the picture."""
    return slice(*(len(range(places.start, end, places.step)) for end in (0, length)))
