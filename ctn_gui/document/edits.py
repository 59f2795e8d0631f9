"""Edits of one image. Each returns a new image, or the same one if it would change nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.damage.selection import alike_in_stack
from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.data.planes import Plane, whole_pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.core.geometry.resize import to_paper_size
from ctn_gui.core.records import UNFINISHED
from ctn_gui.core.task import Task
from ctn_gui.core.texture_sources import TextureSources
from ctn_gui.document.model import Image, Run
from ctn_gui.document.strokes import Stroke
from ctn_gui.io.formats.stack_layout import file_axes, rename_axes

# The solver may look at least as far around a stroke as around a hole of this depth.
_LEAST_DEPTH = 24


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
    return image if image.missing is None else set_mask(image, grown(image.missing))


def grown(missing: Missing, by: int = 1) -> Missing:
    """So many pixels wider on every side, corners included."""
    for _ in range(by):
        tall = missing.copy()
        tall[1:] |= missing[:-1]
        tall[:-1] |= missing[1:]
        missing = tall.copy()
        missing[:, 1:] |= tall[:, :-1]
        missing[:, :-1] |= tall[:, 1:]
    return missing


def paint(image: Image, stroke: Stroke) -> Image:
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


def mark_alike(
    image: Image, plane: Plane, pixel: tuple[int, int], tolerance: float, connected: bool
) -> Image:
    """Mark in every slice of a stack the values within `tolerance` of one pixel's."""
    stack, at = image.picture, {**plane.at, **dict(zip(plane.shown, pixel, strict=True))}
    place = tuple(at.get(axis, 0) for axis in stack.axes if axis != COLOUR)
    values = image.input if stack.axes[-1] == COLOUR else image.input[..., None]
    alike = alike_in_stack(values, place, tolerance, connected)
    return _mark(image, alike.reshape(whole_pixels(stack)), erase=False)


def slice_of(image: Image, plane: Plane, name: str) -> Image:
    """One plane of a stack as a picture of its own, with its marks."""
    taken = Image.opened(name, plane.picture(image.picture))
    if image.missing is not None:
        taken = add_to_mask(taken, plane.cut(image.picture, image.missing).copy())
    # It exists nowhere else, so it counts as work to be saved.
    return set_noise(taken.edited(experiment=image.experiment, sigma=image.sigma), image.noise)


def _mark(image: Image, marked: Missing, erase: bool) -> Image:
    before = np.zeros((1,) * marked.ndim, bool) if image.missing is None else image.missing
    missing = before & ~marked if erase else before | marked
    return image if (missing == before).all() else set_mask(image, missing)


def set_axes(image: Image, axes: Sequence[str]) -> Image:
    """Say what a stack's axes are, in the order of `file_axes`. Its marks stay on their values."""
    old = image.picture
    picture = rename_axes(old, axes)
    if file_axes(picture) == file_axes(old):
        return image
    missing = None
    if (marked := image.missing) is not None and not image.recipe:
        # With an alpha of its own, the mask has the shape of the file.
        alpha = None if old.alpha is None else np.zeros(old.alpha.shape, bool)
        mask = replace(old, pixels=np.broadcast_to(marked, image.shape), alpha=alpha)
        missing = rename_axes(mask, axes).pixels
    original = picture.pixels
    if image.original is not old.pixels:
        original = rename_axes(replace(old, pixels=image.original), axes).pixels
    picture = replace(picture, notices=tuple(picture.origin.get("losses", ())))
    turned = image.successor(picture=picture, original=original, missing=None, recipe=None)
    turned = replace(turned, noise=None, noisy=None, sources=TextureSources())
    return damaged(set_mask(turned, missing), image.damage)


def require_picture(image: Image, what: str) -> None:
    if image.picture.is_stack:
        raise InputError(f"{what} works on pictures, and {image.name} is a stack.")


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


def set_noise(image: Image, noise: NoiseRecipe | None) -> Image:
    if noise == image.noise:
        return image
    return image.edited(noise=noise, noisy=noise.add_to(image.picture) if noise else None)


def damaged(image: Image, damage: Damage) -> Image:
    """With this damage. If it names no mask, the image keeps its own."""
    if (mask := damage.mask) and mask != image.recipe:
        recipe = mask if isinstance(mask, MaskRecipe) else None
        image = set_mask(image, mask.generate(image.shape, image.picture.axes), recipe)
    return set_noise(image, damage.noise)


def set_experiment(image: Image, experiment: bool) -> Image:
    if experiment == image.experiment:
        return image
    return set_noise(image, None).edited(experiment=experiment)


def damage_like(image: Image, model: Image) -> Image:
    """The same kind of work, mask and noise as `model`."""
    if image.id == model.id:
        return image
    if model.recipe:
        image = generate_mask(image, model.recipe)
    elif model.missing is None:
        image = clear_mask(image)
    elif (image.shape, image.picture.axes) == (model.shape, model.picture.axes):
        image = set_mask(image, model.missing)
    elif image.shape[:2] == model.shape[:2] and image.picture.is_picture & model.picture.is_picture:
        grey = image.shape[2] == 1
        image = set_mask(image, model.missing.max(axis=2, keepdims=True) if grey else model.missing)
    else:
        raise InputError(
            f"{image.name} is not the same size as {model.name}, so its mask cannot fit."
        )
    return set_noise(image, model.noise).edited(experiment=model.experiment, sigma=model.sigma)


def resize_to_paper(image: Image) -> Image:
    """256 × 256. Damage done on purpose is done again at the new size."""
    require_picture(image, "Resizing")
    if image.shape[:2] == (SIDE, SIDE):
        return image
    if not image.experiment:
        picture, missing = to_paper_size(image.picture, image.missing)
    else:
        picture, _ = to_paper_size(image.picture)
        painted = image.missing is not None and not image.recipe
        missing = to_paper_size(image.picture, image.missing)[1] if painted else None
    pixels = picture.pixels
    small = image.successor(picture=picture, original=pixels, missing=None, noise=None, noisy=None)
    small = replace(small, recipe=None, sources=TextureSources())
    small = set_noise(set_mask(small, missing), image.noise)
    return generate_mask(small, image.recipe) if image.experiment and image.recipe else small


def apply_run(image: Image, run: Run) -> Image:
    """Make a result the working image. Marks painted since the run began stay to be repaired.

    So do all the marks of an unfinished run, which has left some of them blank, and its σ.
    """
    missing, marked = image.missing, run.image.missing
    if marked is not None and UNFINISHED in run.result.notices:
        missing = marked if missing is None else missing | marked
    elif marked is not None and missing is not None:
        missing = missing & ~marked
    applied = image.edited(
        picture=run.picture(),
        experiment=False,
        noise=None,
        noisy=None,
        sigma=run.image.sigma if UNFINISHED in run.result.notices else 0.0,
    )
    return set_mask(applied, missing)


def repair_stroke(image: Image, stroke: Stroke, restore: Callable[[Task], Pixels | None]) -> Image:
    """Fill in what a stroke covers, from its surroundings. Nothing outside it changes.

    `restore` returns None if it was cancelled.
    """
    require_picture(image, "Repairing a stroke at once")
    if stroke.box is None:
        return image
    depth = max(_LEAST_DEPTH, min(side.stop - side.start for side in stroke.box) / 2)
    around = image.sources.around(stroke.box, depth, image.shape)
    cover = stroke.cover[around]
    hidden = cover if image.missing is None else cover | image.missing[around]
    sources = image.sources.part(around)
    restored = restore(Task(image.name, image.picture.part(around), hidden, sources=sources))
    if restored is None:
        return image
    pixels = image.picture.pixels.copy()
    np.copyto(pixels[around], restored, where=cover)
    repaired = image.edited(picture=image.picture.with_pixels(pixels))
    if image.missing is None:
        return repaired
    missing = image.missing.copy()
    missing[around] &= ~cover
    return set_mask(repaired, missing)
