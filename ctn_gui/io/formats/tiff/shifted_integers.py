"""Restoring the integers of a TIFF picture that an earlier release stored in another type.

Projects and compressed files of formats 1 and 2 hold a one-page TIFF of signed or wide integers as
uint16. Its `origin` has the file's type as `tiff_type`, and what was added to each value as
`tiff_offset`. A no-data value beyond 16 bits was replaced by `tiff_void`.
"""

from dataclasses import replace
from decimal import Decimal

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels

_KEYS = ("tiff_type", "tiff_offset", "tiff_void")


def is_shifted(picture: Data) -> bool:
    """Return whether a picture holds a TIFF's signed or wide integers shifted into uint16."""
    origin = picture.origin
    return "tiff_offset" in origin and picture.is_picture and picture.pixels.dtype == np.uint16


def unshift_values(values: Pixels, picture: Data) -> Pixels:
    """Return the pixels or the alpha of a shifted picture as the file's own type and values."""
    dtype = np.dtype(picture.origin["tiff_type"])
    limits = np.iinfo(dtype)
    signed = values.astype(np.int32) - picture.origin["tiff_offset"]
    restored = signed.clip(max(limits.min, -32768), min(limits.max, 65535)).astype(dtype)
    if "tiff_void" in picture.origin and (text := picture.origin.get("tiff_no_data")):
        void = max(limits.min, min(int(Decimal(text)), limits.max))
        restored[values == picture.origin["tiff_void"]] = void
    return restored


def unshift_picture(picture: Data) -> Data:
    """Return a shifted picture with its file's own type and values. Other data is unchanged.

    The picture keeps the black and white that it had, so that its σ and scores keep their meaning.
    """
    if not is_shifted(picture):
        return picture
    offset, no_data = picture.origin["tiff_offset"], picture.no_data
    if no_data is not None:
        no_data = float(picture.origin.get("tiff_no_data", no_data - offset))
    origin = {key: value for key, value in picture.origin.items() if key not in _KEYS}
    return replace(
        picture,
        pixels=unshift_values(picture.pixels, picture),
        alpha=None if picture.alpha is None else unshift_values(picture.alpha, picture),
        no_data=no_data,
        origin=origin | {"levels": [-offset, 65535 - offset]},
    )
