"""Edits that paint with pixels: those of another place, or of the picture as it was opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ctn_gui.core.adjust.healing import correction
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, cast_to, float_type, mask_union
from ctn_gui.core.geometry.box import Box, expanded
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.masks import set_mask
from ctn_gui.document.edits.strokes import SoftStroke
from ctn_gui.document.model.document import Image

Offset = tuple[int, int]  # rows and columns, from where the brush is to where it takes from

_RIM = 4  # pixels around a stroke, which healing matches
_TILE = 64  # a stroke is painted in tiles, because a diagonal fills little of its box


class _PaintTile(NamedTuple):
    """The paint for one box of a stroke."""

    box: Box
    paint: Pixels  # h × w × C floats
    usable: Missing  # h × w × 1, where the source has pixels
    opacity: Pixels  # h × w × 1, from 0 to 255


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
    picture = image.picture
    source = PaintSource(picture.pixels.__getitem__, picture, offset, mirrored)
    tiles = _paint_tiles(stroke, source)
    if heal and tiles:
        _match_surroundings(image, stroke, tiles)
    painted = _blend_paint(image, tiles)
    if image.missing is None or painted is image:
        return painted
    # What is painted over is repaired, unless the paint is itself marked as damaged.
    marks = PaintSource(image.missing.__getitem__, Data(image.missing), offset, mirrored)
    missing = image.missing.copy()
    for box, _, _, opacity in tiles:
        np.copyto(missing[box], missing[box] & marks.pixels_for(box)[0], where=opacity > 127)
    return set_mask(painted, missing)


def paint_original(image: Image, stroke: SoftStroke) -> Image:
    """Return the picture with its pixels as they were opened painted under a stroke."""
    require_picture(image, "Bringing back")
    source = PaintSource(image.original.__getitem__, image.picture)
    return _blend_paint(image, _paint_tiles(stroke, source))


def _paint_tiles(stroke: SoftStroke, source: PaintSource) -> list[_PaintTile]:
    """Return the paint for those tiles of a stroke's box that the stroke or its rim reaches."""
    if stroke.box is None:
        return []
    shape, tiles = stroke.cover.shape, []
    rows, columns = expanded(stroke.box, _RIM, shape)
    for top, left in product(*(range(side.start, side.stop, _TILE) for side in (rows, columns))):
        box = slice(top, min(top + _TILE, rows.stop)), slice(left, min(left + _TILE, columns.stop))
        if stroke.cover[expanded(box, _RIM, shape)].any():
            copy, usable = source.pixels_for(box)
            paint = copy.astype(float_type(copy.dtype))
            tiles.append(_PaintTile(box, paint, usable, stroke.opacity[box] * usable))
    return tiles


def _match_surroundings(image: Image, stroke: SoftStroke, tiles: Sequence[_PaintTile]) -> None:
    """Add one smooth correction to the paint of all tiles, so that it takes its place's tone."""
    parts = []
    for box, paint, usable, _ in tiles:
        part = image.picture.part(box)
        unknown = stroke.cover[box] | ~usable | _unusable_pixels(part)
        if image.missing is not None:  # damage beside the stroke must not tint it
            unknown |= image.missing[box].any(axis=2, keepdims=True)
        difference = (part.pixels - paint).reshape(unknown.size, -1)
        parts.append((difference, ~unknown.ravel(), *np.mgrid[box].reshape(2, -1)))
    field = correction(*map(np.concatenate, zip(*parts, strict=True)))
    ends = np.cumsum([tile.usable.size for tile in tiles])
    for tile, own in zip(tiles, np.split(field, ends[:-1]), strict=True):
        tile.paint[...] += own.reshape(tile.paint.shape)


def _blend_paint(image: Image, tiles: Sequence[_PaintTile]) -> Image:
    """Return the image with each tile's paint blended in. Voids stay as they are."""
    pixels = None
    for box, paint, _, opacity in tiles:
        part = image.picture.part(box)
        old, share = part.pixels, opacity / np.float32(255)
        share = share.astype(paint.dtype)  # so that the two shares add up to 1 in that precision
        mixed = np.where(np.isfinite(old), old, paint) * (1 - share) + paint * share
        spared = mask_union(part.voids(), opacity == 0)
        assert spared is not None
        new = np.where(spared, old, cast_to(mixed, old.dtype, part.no_data))
        if not np.array_equal(new, old, equal_nan=True):
            pixels = image.picture.pixels.copy() if pixels is None else pixels
            pixels[box] = new
    return image if pixels is None else image.edited(picture=image.picture.with_pixels(pixels))


def _unusable_pixels(part: Data) -> Missing:
    """Return an H × W × 1 mask of the pixels that are ignored, NaN or infinite."""
    lacking = mask_union(part.ignored(), ~np.isfinite(part.pixels))
    assert lacking is not None
    return lacking.max(axis=2, keepdims=True)


def _within_length(places: range, length: int) -> slice:
    """Return the slice of `places` whose coordinates are from 0 up to `length`."""
    return slice(*(len(range(places.start, end, places.step)) for end in (0, length)))
