"""Proposing masks: pixels of one colour, and dust and scratches."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.pixels import Floats, Missing, Pixels, to_unit

_BAND_ROWS = 512


def by_colour(pixels: Pixels, row: int, column: int, tolerance: float, contiguous: bool) -> Missing:
    """Pixels with every channel within `tolerance` (0..255) of the clicked pixel's."""
    from scipy import ndimage  # slow to import

    colour = to_unit(pixels[row, column])
    alike = np.empty(pixels.shape[:2], bool)
    for top in range(0, len(pixels), _BAND_ROWS):
        distance = np.abs(to_unit(pixels[top : top + _BAND_ROWS]) - colour)
        alike[top : top + _BAND_ROWS] = (distance <= tolerance / 255 + 1e-6).all(axis=2)
    alike[row, column] = True
    if contiguous:
        labels, _ = ndimage.label(alike, np.ones((3, 3)))
        alike = labels == labels[row, column]
    return alike[..., None]


def find_dust(
    pixels: Pixels,
    width: int = 8,
    sensitivity: float = 0.5,
    shade: Literal["light", "dark", "both"] = "light",
) -> Missing:
    """Specks and lines up to `width` pixels across that stand out from their surroundings.

    Real detail can look the same, so this is a proposal to edit. `sensitivity` is 0 to 1.
    """
    signs = {"light": (1,), "dark": (-1,), "both": (1, -1)}[shade]
    found = np.zeros(pixels.shape[:2], bool)
    margin = 8 * width
    for top in range(0, len(pixels), _BAND_ROWS):
        start = max(0, top - margin)
        band = to_unit(pixels[start : top + _BAND_ROWS + margin])
        grey = np.nan_to_num(band.mean(axis=2), posinf=1, neginf=0)
        for sign in signs:
            marks = _bright_marks(sign * grey, width, sensitivity)
            found[top : top + _BAND_ROWS] |= marks[top - start :][:_BAND_ROWS]
    return found[..., None]


def _bright_marks(grey: Floats, width: int, sensitivity: float) -> NDArray[np.bool_]:
    from scipy import ndimage

    smooth = ndimage.gaussian_filter(grey, 0.6)
    # The top-hat: how far a pixel rises above what is left once thin bright things are removed.
    rise = smooth - ndimage.grey_opening(smooth, size=width + 2)
    # Texture has dark detail as well as bright; damage has only the one.
    dip = ndimage.grey_closing(smooth, size=width + 2) - smooth
    texture = ndimage.uniform_filter(np.minimum(dip, 0.15), 4 * width + 1)
    bar = (0.07 + 2.5 * texture) * 2 ** (2 - 4 * sensitivity)
    # Follow each clear mark along its fainter parts, then take in its soft edge.
    marks = ndimage.binary_dilation(
        rise > bar, np.ones((3, 3)), iterations=3 * width, mask=rise > 0.45 * bar
    )
    return ndimage.binary_dilation(marks, np.ones((3, 3)))
