"""Edits that change an image's shape, and so make a new image: crop, resize, slice and axes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctn_gui.core.data.pixels import Pixels, mask_with_non_finite
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.geometry.folding import SIDE
from ctn_gui.core.geometry.resize import guides_at_paper_size, to_paper_size
from ctn_gui.core.texture_sources import TextureSources, moved_guides
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.damage import apply_damage, set_noise
from ctn_gui.document.edits.excerpts import open_image
from ctn_gui.document.edits.masks import add_to_mask, generate_mask, set_mask
from ctn_gui.document.model.document import Image
from ctn_gui.io.formats.stack_layout import file_axes, rename_axes
from ctn_gui.io.metadata import calibration, photoshop
from ctn_gui.io.reading import ReadOptions


def extract_slice(image: Image, plane: Plane, name: str) -> Image:
    """Return one plane of a stack as a picture of its own, with its marks and noise."""
    taken = Image.opened(name, plane.picture(image.picture))
    if image.missing is not None:
        taken = add_to_mask(taken, plane.cut(image.picture, image.missing).copy())
    # It exists nowhere else, so it counts as work to be saved.
    return set_noise(taken.edited(experiment=image.experiment, sigma=image.sigma), image.noise)


def set_axes(image: Image, axes: Sequence[str]) -> Image:
    """Return a stack with its axes named anew, in the order of `file_axes`.

    Its marks stay on their values. A large file is opened again, without marks.
    """
    old = image.picture
    picture = rename_axes(old, axes)
    if file_axes(picture) == file_axes(old):
        return image
    if image.excerpt:
        if problem := image.excerpt.problem():
            raise InputError(problem)
        return open_image(
            image.name, Path(image.excerpt.path), ReadOptions(axes=file_axes(picture))
        )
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
    return apply_damage(set_mask(turned, missing), image.damage)


def resize_to_paper(image: Image) -> Image:
    """Return the picture resized to 256 × 256. Synthetic damage is generated anew."""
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
    guides = guides_at_paper_size(image.sources.guides, image.shape)
    small = replace(small, recipe=None, sources=TextureSources(guides=guides))
    small = set_noise(set_mask(small, missing), image.noise)
    return generate_mask(small, image.recipe) if image.experiment and image.recipe else small


def crop(image: Image, frame: CropFrame) -> Image:
    """Return the picture cropped and straightened to a frame.

    The original and the mask are cut alike. Synthetic damage is generated anew.
    """
    require_picture(image, "Cropping")
    picture, (height, width) = image.picture, image.shape[:2]
    frame = frame.within(image.shape)
    if not frame.angle and (frame.height, frame.width) == (height, width):
        return image

    def cut(pixels: Pixels) -> Pixels:
        """Cut the frame out of an array, without letting missing values or voids spread."""
        return frame.cut(
            pixels, mask_with_non_finite(pixels, replace(picture, pixels=pixels).ignored())
        )

    # Metadata counts places as shares of the sides, which a later resize leaves true.
    to_old = np.diag([1 / width, 1 / height, 1]) @ frame.to_picture * [frame.width, frame.height, 1]
    origin = photoshop.crop_origin(calibration.crop_origin(picture.origin, to_old), to_old)
    pixels = cut(picture.pixels)
    alpha = None if picture.alpha is None else frame.cut(picture.alpha[..., None])[..., 0]
    voids = picture.void_mask
    if voids is not None:
        voids = frame.reached_by(np.broadcast_to(voids, (height, width, voids.shape[2])))
    dpi = picture.dpi[::-1] if picture.dpi and abs(frame.angle) == 90 else picture.dpi
    painted = image.sources.only, image.sources.never
    only, never = (None if each is None else frame.reached_by(each) for each in painted)
    guides = moved_guides(image.sources.guides, np.linalg.inv(frame.to_picture), pixels.shape)
    cropped = image.successor(
        picture=replace(
            picture,
            pixels=pixels,
            alpha=alpha,
            dpi=dpi,
            origin=origin,
            encoded=None,
            void_mask=voids,
        ),
        original=pixels if image.original is picture.pixels else cut(image.original),
        cropped=True,
        sources=TextureSources.of(only, never, guides),
        missing=None,
        recipe=None,
        noise=None,
        noisy=None,
    )
    cropped = set_noise(cropped, image.noise)
    if image.experiment and image.recipe:
        return generate_mask(cropped, image.recipe)
    return set_mask(cropped, None if image.missing is None else frame.reached_by(image.missing))
