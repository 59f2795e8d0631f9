"""Edits of an image's mask of missing values, and of its painted texture sources."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.damage.selection import alike_in_stack
from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.data.planes import Plane, pixel_mask_shape
from ctn_gui.core.texture_sources import TextureSources
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.excerpts import with_marks
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image


def set_mask(image: Image, missing: Missing | None, recipe: MaskRecipe | None = None) -> Image:
    """Return the image with this mask in place of its own. An empty mask becomes None.

    `recipe` is what generated the mask, if anything did. Of a large file, the mask replaces the
    marks of all the slices.
    """
    if missing is not None and not missing.any():
        missing = None
    if missing is None and image.missing is None:
        return image
    excerpt = image.excerpt and image.excerpt.cleared()
    if excerpt and missing is not None:
        excerpt = excerpt.with_mask_added(missing)
    return image.edited(
        missing=missing, recipe=None if missing is None else recipe, excerpt=excerpt
    )


def add_to_mask(image: Image, missing: Missing) -> Image:
    """Return the image with these values marked as missing, besides those that are already."""
    if image.excerpt:
        return with_marks(image, image.excerpt.with_mask_added(missing).marks)
    return set_mask(image, missing if image.missing is None else image.missing | missing)


def generate_mask(image: Image, recipe: MaskRecipe) -> Image:
    """Return the image with its mask replaced by the random mask that a recipe generates."""
    return set_mask(image, recipe.generate(image.shape, image.picture.axes), recipe)


def generate_in_planes(image: Image, recipe: MaskRecipe, planes: Sequence[Plane]) -> Image:
    """Return a stack with the marks of these planes replaced by a recipe's random pattern.

    Each plane gets other places. No recipe describes the whole mask, so it counts as painted.
    """
    stack = image.picture
    for plane in planes:
        image = mark_plane(image, plane, erase=recipe.pattern != "slices")
        if recipe.pattern != "slices":
            seed = (recipe.seed + sum(plane.voxel(stack, (0, 0)).values())) % 2**31
            apart = recipe.pattern == "channels" and stack.axes[-1] == COLOUR
            shape = (*plane.size(stack), image.shape[-1] if apart else 1)
            covers = np.dsplit(replace(recipe, seed=seed).generate(shape), shape[2])
            marked = np.concatenate([plane.marked(stack, each) for each in covers], axis=-1)
            image = _add_or_erase(image, marked, erase=False)
    return image


def clear_mask(image: Image) -> Image:
    """Return the image with nothing marked as missing."""
    return set_mask(image, None)


def invert_mask(image: Image) -> Image:
    """Return the image with its missing and its observed values swapped."""
    whole = (*image.shape[:2], *[1] * (len(image.shape) - 2))
    if excerpt := image.excerpt:
        marks = excerpt.cleared().painted(np.ones(whole, bool)).marks
        for span in excerpt.marks.spans:
            marks = marks.painted(span.start, span.stop, span.missing, erase=True)
        return with_marks(image, marks)
    return set_mask(image, np.ones(whole, bool) if image.missing is None else ~image.missing)


def grow_mask(image: Image) -> Image:
    """Return the image with its mask one pixel wider on every side."""
    if image.missing is None:
        return image
    if excerpt := image.excerpt:
        spans = tuple(replace(each, missing=dilate(each.missing)) for each in excerpt.marks.spans)
        return with_marks(image, replace(excerpt.marks, spans=spans))
    return set_mask(image, dilate(image.missing))


def dilate(missing: Missing, by: int = 1) -> Missing:
    """Return a mask that is `by` pixels wider along rows and columns, corners included."""
    for _ in range(by):
        tall = missing.copy()
        tall[1:] |= missing[:-1]
        tall[:-1] |= missing[1:]
        missing = tall.copy()
        missing[:, 1:] |= tall[:, :-1]
        missing[:, :-1] |= tall[:, 1:]
    return missing


def paint_mask(image: Image, stroke: Stroke) -> Image:
    """Return the image with a stroke's pixels added to its mask, or erased from it."""
    box = stroke.box
    if box is None or (stroke.erase and image.missing is None):
        return image
    if image.picture.is_stack:
        for plane in stroke.planes:
            marked = plane.marked(image.picture, stroke.cover, through=stroke.through)
            image = _add_or_erase(image, marked, stroke.erase)
        return image
    missing = np.zeros(stroke.cover.shape, bool) if image.missing is None else image.missing.copy()
    before = missing[box].copy()
    np.copyto(missing[box], not stroke.erase, where=stroke.cover[box])
    return image if np.array_equal(before, missing[box]) else set_mask(image, missing)


def mark_plane(image: Image, plane: Plane, erase: bool = False) -> Image:
    """Mark a whole plane of a stack as missing or, with `erase`, remove all its marks."""
    shape = zip(image.picture.axes, image.shape, strict=True)
    marked = np.zeros([1 if axis in (*plane.shown, COLOUR) else n for axis, n in shape], bool)
    marked[plane.index(image.picture, marked.shape)] = True
    return _add_or_erase(image, marked, erase)


def spread_marks(image: Image, plane: Plane) -> Image:
    """Copy the marks of one plane of a stack to all of its other planes."""
    if image.missing is None:
        return image
    cover = plane.cut(image.picture, image.missing).max(axis=2, keepdims=True)
    return _add_or_erase(image, plane.marked(image.picture, cover, through=True), erase=False)


def mark_similar(
    image: Image, plane: Plane, pixel: tuple[int, int], tolerance: float, connected: bool
) -> Image:
    """Mark in every slice of a stack the values within `tolerance` of one pixel's.

    `pixel` is a row and a column of `plane`. If `connected`, only the values that are connected to
    that pixel are marked.
    """
    stack = image.picture
    place = tuple(plane.voxel(stack, pixel).values())
    values = image.input if stack.axes[-1] == COLOUR else image.input[..., None]
    alike = alike_in_stack(values, place, tolerance, connected)
    alike = alike.reshape(pixel_mask_shape(stack))
    return add_to_mask(image, alike) if image.excerpt else _add_or_erase(image, alike, erase=False)


def _add_or_erase(image: Image, marked: Missing, erase: bool) -> Image:
    """Return the image with `marked` added to its mask, or erased. The shapes broadcast."""
    before = np.zeros((1,) * marked.ndim, bool) if image.missing is None else image.missing
    missing = before & ~marked if erase else before | marked
    if image.excerpt:  # its other slices may change, though those in memory do not
        excerpt = image.excerpt.painted(marked, erase=erase)
        return image.edited(
            missing=missing if missing.any() else None, recipe=None, excerpt=excerpt
        )
    return image if (missing == before).all() else set_mask(image, missing)


def paint_sources(image: Image, stroke: Stroke) -> Image:
    """Return the image with a stroke added to the areas where texture must or must not come from.

    An erasing stroke clears both kinds of area.
    """
    require_picture(image, "Texture")
    only, never = (
        np.zeros_like(stroke.cover) if each is None else each & ~stroke.cover
        for each in (image.sources.only, image.sources.never)
    )
    if not stroke.erase:
        np.copyto(only if stroke.marks == "only" else never, True, where=stroke.cover)
    sources = TextureSources.of(only, never, image.sources.guides)
    return (
        image.edited(sources=sources) if sources.is_painted or image.sources.is_painted else image
    )


def clear_sources(image: Image) -> Image:
    """Return the image without its painted texture sources."""
    bare = TextureSources(guides=image.sources.guides)
    return image.edited(sources=bare) if image.sources.is_painted else image


def mark_transparent(image: Image) -> Image:
    """Mark transparent pixels as missing, and make them opaque so that the repair shows."""
    transparent = image.picture.transparent()
    if transparent is None:
        return image
    return add_to_mask(image, transparent).edited(picture=image.picture.made_opaque())
