"""Proposing masks: pixels of one colour, small specks, and the dust finder's marks."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Missing, Pixels, row_bands, row_bands_of, to_unit
from ctn_gui.core.options import Options, option

_USUAL_WIDTH = 16
_WIDEST_SPECK = 5
SPECK_REACH = _WIDEST_SPECK + 1  # how far around a pixel `specks` looks
# The logit that a mark needs at a sensitivity of 0, and of 1.
_SUREST, _LEAST_SURE = 6.5, -2.5


def by_colour(pixels: Pixels, row: int, column: int, tolerance: float, contiguous: bool) -> Missing:
    """Mark the pixels with every channel within `tolerance` (0..255) of the clicked pixel's.

    If `contiguous`, only those that are connected to that pixel are marked.
    """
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


def specks(pixels: Pixels, contrast: float, dark: bool) -> Missing:
    """Mark narrow specks that are over `contrast` (0..255) lighter or darker than around them.

    A median keeps edges and shading, and loses what is narrow. A mark's soft rim counts with it.
    """
    from scipy import ndimage

    grey = np.nan_to_num(to_unit(pixels)).clip(0, 1).mean(axis=2, keepdims=True)
    around = grey
    for size in ((2 * _WIDEST_SPECK + 1, 1, 1), (1, 2 * _WIDEST_SPECK + 1, 1)):
        around = ndimage.median_filter(around, size, mode="mirror")
    standing_out = (around - grey if dark else grey - around) > contrast / 255
    return ndimage.binary_dilation(standing_out, np.ones((3, 3, 1), bool))


def alike_in_stack(
    values: Pixels, place: tuple[int, ...], tolerance: float, contiguous: bool
) -> Missing:
    """Mark a stack's entries that are within `tolerance` of the one at `place`.

    `values` has any axes and then colour. `tolerance` is in the values' own units.
    """
    from scipy import ndimage

    colour, alike = values[place].astype(np.float64), np.empty(values.shape[:-1], bool)
    for rows in row_bands_of(values):
        alike[rows] = (np.abs(values[rows] - colour) <= tolerance).all(axis=-1)
    alike[place] = True
    if contiguous:
        labels, _ = ndimage.label(alike)
        alike = labels == labels[place]
    return alike


@dataclass(frozen=True, kw_only=True)
class DustSearch(Options):
    """The user's settings for the dust finder."""

    sensitivity: float = option(
        0.5, "Higher finds fainter damage, and more that is not damage.", low=0, high=1
    )
    shade: str = option(
        "both",
        "Whether the damage is lighter or darker than what is around it.",
        choices=("both", "light", "dark"),
    )
    width: int = option(
        _USUAL_WIDTH, "The widest speck or crack to look for, in pixels.", low=1, high=128
    )

    @property
    def reduction(self) -> int:
        """How many times smaller the picture must be for the network to see such marks."""
        return math.ceil(self.width / _USUAL_WIDTH)


@dataclass(frozen=True, eq=False)
class DustMap:
    """The dust finder's score for each pixel, which gives a mask at any sensitivity."""

    scores: NDArray[np.int8]  # light and dark × H × W: each mark's logit, in `STEPS`
    STEPS: ClassVar = 12
    NONE: ClassVar = -128

    def marks(self, search: DustSearch) -> Missing:
        """Return the H × W × 1 mask of the pixels that pass the search's sensitivity and shade."""
        logit = _SUREST + (_LEAST_SURE - _SUREST) * search.sensitivity
        shades = {"both": self.scores, "light": self.scores[:1], "dark": self.scores[1:]}
        return (shades[search.shade].max(axis=0) > round(logit * self.STEPS))[..., None]
