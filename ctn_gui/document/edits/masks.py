"""Edits of an image's mask of missing values, and of its painted texture sources."""

import numpy as np

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.damage.selection import alike_in_stack
from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.data.planes import Plane, whole_pixels
from ctn_gui.core.texture_sources import TextureSources
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image


def set_mask(image: Image, missing: Missing | None, recipe: MaskRecipe | None = None) -> Image:
    if missing is not None and not missing.any():
        missing = None
    if missing is None and image.missing is None:
        return image
    return image.edited(missing=missing, recipe=None if missing is None else recipe)


def add_to_mask(image: Image, missing: Missing) -> Image:
    return set_mask(image, missing if image.missing is None else image.missing | missing)


def generate_mask(image: Image, recipe: MaskRecipe) -> Image:
    return set_mask(image, recipe.generate(image.shape, image.picture.axes), recipe)


def clear_mask(image: Image) -> Image:
    return set_mask(image, None)


def invert_mask(image: Image) -> Image:
    whole = (*image.shape[:2], *[1] * (len(image.shape) - 2))
    return set_mask(image, np.ones(whole, bool) if image.missing is None else ~image.missing)


def grow_mask(image: Image) -> Image:
    return image if image.missing is None else set_mask(image, dilate(image.missing))


def dilate(missing: Missing, by: int = 1) -> Missing:
    """So many pixels wider on every side, corners included."""
    for _ in range(by):
        tall = missing.copy()
        tall[1:] |= missing[:-1]
        tall[:-1] |= missing[1:]
        missing = tall.copy()
        missing[:, 1:] |= tall[:, :-1]
        missing[:, :-1] |= tall[:, 1:]
    return missing


def paint_mask(image: Image, stroke: Stroke) -> Image:
    box = stroke.box
    if box is None or (stroke.erase and image.missing is None):
        return image
    if image.picture.is_stack:
        for plane in stroke.planes:
            marked = plane.marked(image.picture, stroke.cover, through=stroke.through)
            image = _mark(image, marked, stroke.erase)
        return image
    missing = np.zeros(stroke.cover.shape, bool) if image.missing is None else image.missing.copy()
    before = missing[box].copy()
    np.copyto(missing[box], not stroke.erase, where=stroke.cover[box])
    return image if np.array_equal(before, missing[box]) else set_mask(image, missing)


def mark_plane(image: Image, plane: Plane, erase: bool = False) -> Image:
    """Mark a whole plane of a stack as lost, or take all of its marks away."""
    shape = zip(image.picture.axes, image.shape, strict=True)
    marked = np.zeros([1 if axis in (*plane.shown, COLOUR) else n for axis, n in shape], bool)
    marked[plane.index(image.picture, marked.shape)] = True
    return _mark(image, marked, erase)


def spread_marks(image: Image, plane: Plane) -> Image:
    """Mark in every plane of a stack what is marked in this one."""
    if image.missing is None:
        return image
    cover = plane.cut(image.picture, image.missing).max(axis=2, keepdims=True)
    return _mark(image, plane.marked(image.picture, cover, through=True), erase=False)


def mark_similar(
    image: Image, plane: Plane, pixel: tuple[int, int], tolerance: float, connected: bool
) -> Image:
    """Mark in every slice of a stack the values within `tolerance` of one pixel's."""
    stack, at = image.picture, {**plane.at, **dict(zip(plane.shown, pixel, strict=True))}
    place = tuple(at.get(axis, 0) for axis in stack.axes if axis != COLOUR)
    values = image.input if stack.axes[-1] == COLOUR else image.input[..., None]
    alike = alike_in_stack(values, place, tolerance, connected)
    return _mark(image, alike.reshape(whole_pixels(stack)), erase=False)


def _mark(image: Image, marked: Missing, erase: bool) -> Image:
    before = np.zeros((1,) * marked.ndim, bool) if image.missing is None else image.missing
    missing = before & ~marked if erase else before | marked
    return image if (missing == before).all() else set_mask(image, missing)


def paint_sources(image: Image, stroke: Stroke) -> Image:
    """Say that texture is to come from under a stroke, or not. An erasing one takes both back."""
    require_picture(image, "Texture")
    only, never = (
        np.zeros_like(stroke.cover) if each is None else each & ~stroke.cover
        for each in (image.sources.only, image.sources.never)
    )
    if not stroke.erase:
        np.copyto(only if stroke.marks == "only" else never, True, where=stroke.cover)
    sources = TextureSources.of(only, never)
    return image.edited(sources=sources) if sources or image.sources else image


def clear_sources(image: Image) -> Image:
    return image.edited(sources=TextureSources()) if image.sources else image


def mark_transparent(image: Image) -> Image:
    """Treat transparent pixels as missing. They turn opaque, or alpha would hide the repair."""
    transparent = image.picture.transparent()
    if transparent is None:
        return image
    return add_to_mask(image, transparent).edited(picture=image.picture.made_opaque())
