"""The edits that finish a picture: crop and straighten, and levels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctn_gui.core.adjust.tones import Tones, adjusted
from ctn_gui.core.data.pixels import Pixels, all_missing
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.texture_sources import TextureSources
from ctn_gui.document import edits
from ctn_gui.document.model import Image
from ctn_gui.io.metadata import calibration, photoshop


def crop(image: Image, frame: CropFrame) -> Image:
    """The original and the mask are cut alike. Damage done on purpose is done again."""
    edits.require_picture(image, "Cropping")
    picture, (height, width) = image.picture, image.shape[:2]
    frame = frame.within(image.shape)
    if not frame.angle and (frame.height, frame.width) == (height, width):
        return image

    def cut(pixels: Pixels) -> Pixels:
        return frame.cut(pixels, all_missing(pixels, replace(picture, pixels=pixels).ignored()))

    # Metadata counts places as shares of the sides, which a later resize leaves true.
    to_old = np.diag([1 / width, 1 / height, 1]) @ frame.to_picture * [frame.width, frame.height, 1]
    origin = photoshop.cropped(calibration.cropped(picture.origin, to_old), to_old)
    pixels = cut(picture.pixels)
    alpha = None if picture.alpha is None else frame.cut(picture.alpha[..., None])[..., 0]
    voids = picture.void_mask
    if voids is not None:
        voids = frame.reached_by(np.broadcast_to(voids, (height, width, voids.shape[2])))
    painted = image.sources.only, image.sources.never
    cropped = image.successor(
        picture=replace(
            picture, pixels=pixels, alpha=alpha, origin=origin, encoded=None, void_mask=voids
        ),
        original=pixels if image.original is picture.pixels else cut(image.original),
        cropped=True,
        sources=TextureSources.of(
            *(None if each is None else frame.reached_by(each) for each in painted)
        ),
        missing=None,
        recipe=None,
        noise=None,
        noisy=None,
    )
    cropped = edits.set_noise(cropped, image.noise)
    if image.experiment and image.recipe:
        return edits.generate_mask(cropped, image.recipe)
    return edits.set_mask(
        cropped, None if image.missing is None else frame.reached_by(image.missing)
    )


def set_levels(image: Image, tones: Sequence[Tones], span: tuple[float, float]) -> Image:
    """See `adjusted`. The values no longer measure what they did, so that scale is dropped."""
    edits.require_picture(image, "Levels")
    if all(each == Tones() for each in tones):
        return image
    origin = calibration.without_value_scale(image.picture.origin)
    picture = replace(image.picture, pixels=adjusted(image.picture, tones, span), origin=origin)
    return edits.set_noise(image.edited(picture=picture, noise=None, noisy=None), image.noise)
