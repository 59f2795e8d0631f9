"""The Levels edit, which changes a picture's black point, white point and gamma."""

from collections.abc import Sequence
from dataclasses import replace

from ctn_gui.core.adjust.tones import Tones, adjusted
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.damage import set_noise
from ctn_gui.document.model.document import Image
from ctn_gui.io.metadata import calibration


def set_levels(image: Image, tones: Sequence[Tones], span: tuple[float, float]) -> Image:
    """Return the picture with each channel's black point, white point and gamma applied.

    `span` holds the values of black and white. The new values do not measure what the old ones did,
    so the file's value scale is dropped.
    """
    require_picture(image, "Levels")
    if all(each == Tones() for each in tones):
        return image
    origin = calibration.without_value_scale(image.picture.origin)
    picture = replace(image.picture, pixels=adjusted(image.picture, tones, span), origin=origin)
    return set_noise(image.edited(picture=picture, noise=None, noisy=None), image.noise)
