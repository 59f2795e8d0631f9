"""Proposing masks: pixels of one colour, and dust and scratches."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.pixels import Floats, Missing, Pixels, row_bands, to_unit

_BAND_ROWS = 512


def by_colour(pixels: Pixels, row: int, column: int, tolerance: float, contiguous: bool) -> Missing:
    """Pixels with every channel within `tolerance` (0..255) of the clicked pixel's."""
    from scipy import ndimage  # slow to import

    colour = to_unit(pixels[row, column])
    alike = np.empty(pixels.shape[:2], bool)
    for rows in row_bands(*pixels.shape[:2]):
        distance = np.abs(to_unit(pixels[rows]) - colour)
        alike[rows] = (distance <= tolerance / 255 + 1e-6).all(axis=2)
    alike[row, column] = True
    if contiguous:
        labels, _ = ndimage.label(alike, np.ones((3, 3)))
        alike = labels == labels[row, column]
    return alike[..., None]


def find_dust(
    pixels: Pixels,
    width: int = 6,
    sensitivity: float = 0.45,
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

    smooth = ndimage.gaussian_filter(grey, 0.5)
    # The picture without its thin bright things. Closing it again spares the bright gaps between
    # dark details, such as an eyelid.
    opened = ndimage.grey_opening(smooth, size=width + 1)
    rise = smooth - ndimage.grey_closing(opened, size=2 * width + 1)
    # Among edges or grain, a mark has to stand out further. Roots keep marks out of the grain.
    edges = ndimage.uniform_filter(ndimage.gaussian_gradient_magnitude(opened, 1.0), 3 * width + 1)
    grain = ndimage.uniform_filter(np.sqrt(rise.clip(min=0)), 5 * width + 1) ** 2
    bar = (0.045 + 5.5 * edges + 2.5 * grain) * 2 ** (2 - 4 * sensitivity)
    # Damage lies on the print, so it is sharper than anything that went through the lens.
    sharp = grey - ndimage.gaussian_filter(grey, 1.5) > 0.3 * bar
    # Follow each clear mark along its fainter parts, then take in its soft edge.
    square = np.ones((3, 3))
    marks = ndimage.binary_dilation(sharp & (rise > bar), square, 2 * width, mask=rise > 0.45 * bar)
    return ndimage.binary_dilation(marks, square)
