"""A picture with everything that a faithful save needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from ctn_gui.core.pixels import Missing, Pixels, from_unit, peak, to_unit


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright pixels and their metadata. Every field is an array, bytes or a JSON value."""

    pixels: Pixels
    alpha: Pixels | None = None  # H × W, of the pixels' type, not premultiplied
    icc: bytes | None = None  # describes `pixels` as they are now; None means sRGB
    exif: bytes | None = None  # a TIFF block with the orientation reset and no thumbnail
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    no_data: float | None = None  # the value, which may be NaN, that marks a GeoTIFF's voids
    frame: int = 0  # which of the file's `frames` this is, from 0
    frames: int = 1
    notices: tuple[str, ...] = ()  # sentences to show when the picture is opened
    # How the file was encoded, such as a JPEG's tables. Only `storage` reads it.
    origin: Mapping[str, Any] = field(default_factory=dict)

    def with_pixels(self, pixels: Pixels) -> Self:
        """The same file with other pixels. Alpha and DPI follow if their size or type differs."""
        alpha, dpi = self.alpha, self.dpi
        (height, width), (old_height, old_width) = pixels.shape[:2], self.pixels.shape[:2]
        if dpi and self.pixels.size:
            dpi = dpi[0] * (width / old_width), dpi[1] * (height / old_height)
        if alpha is not None and (alpha.shape, alpha.dtype) != (pixels.shape[:2], pixels.dtype):
            size = width, height
            resized = Image.fromarray(to_unit(alpha)).resize(size, Image.Resampling.BILINEAR)
            alpha = from_unit(np.asarray(resized), pixels.dtype)
        return replace(self, pixels=pixels, alpha=alpha, dpi=dpi)

    def transparent(self) -> Missing | None:
        """The pixels that are more than half transparent, or None if there are none."""
        if self.alpha is None:
            return None
        clear = self.alpha < peak(self.alpha.dtype) / 2
        return clear[..., None] if clear.any() else None

    def voids(self, area: tuple[slice, slice] = (slice(None), slice(None))) -> Missing | None:
        """The values in `area` that are `no_data`, or None if there are none."""
        if self.no_data is None:
            return None
        pixels = self.pixels[area]
        found = np.isnan(pixels) if np.isnan(self.no_data) else pixels == self.no_data
        return found if found.any() else None

    def ignored(self, area: tuple[slice, slice] = (slice(None), slice(None))) -> Missing | None:
        """The values in `area` that are no part of the picture: voids, and what alpha hides."""
        found = self.voids(area)
        if self.alpha is not None:
            hidden = self.alpha[area][..., None] == 0
            found = hidden if found is None else found | hidden
        return found if found is not None and found.any() else None

    def made_opaque(self) -> Self:
        """For saving once `transparent` pixels are filled in, as alpha would hide the repair."""
        if self.alpha is None:
            return self
        return replace(self, alpha=np.full_like(self.alpha, peak(self.alpha.dtype)))
