"""These functions prepare the picture that a lesson works on, and each step's damage to it."""

import math
from dataclasses import replace

import numpy as np

from ctn_gui.core.damage.recipes import Damage
from ctn_gui.core.data.data import BANDS, COLUMNS, ROWS, Data
from ctn_gui.core.data.pixels import from_unit
from ctn_gui.core.data.planes import Plane, planes
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.resize import resized
from ctn_gui.document.edits.damage import apply_damage
from ctn_gui.document.model.document import Image
from ctn_gui.io.display import percentile_levels

# What a step takes of a lesson's cube. The last is a control: the same bands, sharing nothing.
BAND_CHOICES = ("all", "three", "unrelated")
_FEWEST_BANDS, _MOST_BANDS = 12, 64
_RED_GREEN_BLUE = 0.47, 0.28, 0.09  # along the bands


def clean_image(name: str, picture: Data, side: int) -> Image:
    """Return an undamaged experiment image: the picture's middle square, resized to `side`.

    Transparency is dropped. Of a stack, the middle plane is taken.
    """
    picture = Plane.middle(picture).picture(picture) if picture.is_stack else picture
    height, width = picture.pixels.shape[:2]
    kept = min(height, width)
    top, left = (height - kept) // 2, (width - kept) // 2
    pixels, _ = resized(picture.pixels[top : top + kept, left : left + kept], None, side)
    square = Data(pixels, icc=picture.icc)
    return Image(name=name, picture=square, original=pixels, experiment=True)


def is_cube(data: Data) -> bool:
    """Return whether the data has enough slices for a lesson on a cube."""
    return math.prod(data.further_axes.values()) >= _FEWEST_BANDS


def clean_cube(name: str, stack: Data, side: int) -> Image:
    """Return an undamaged experiment cube, cut from the middle of a stack's slices.

    At most 64 slices are taken, and each is stretched to 8 bits on its own. Raises InputError if
    the stack has too few.
    """
    every = list(planes(stack))
    if not is_cube(stack):
        raise InputError(f"This lesson needs a stack of at least {_FEWEST_BANDS} slices.")
    top, left = (max(0, length - side) // 2 for length in stack.pixels.shape[:2])
    taken, bands = np.linspace(0, len(every) - 1, min(len(every), _MOST_BANDS)).round(), []
    for number in taken.astype(int):
        band = every[number].cut(stack, stack.pixels)[top : top + side, left : left + side]
        band = band.mean(axis=2, dtype=np.float64)
        black, white = percentile_levels(band[np.isfinite(band)]) or (0, 1)
        bands.append(from_unit(np.nan_to_num((band - black) / (white - black)), np.uint8))
    names = stack.labels.get(BANDS, ())
    labels = {BANDS: names} if len(names) == len(bands) else {}
    cube = Data(np.dstack(bands), axes=(ROWS, COLUMNS, BANDS), labels=labels)
    return Image(name=name, picture=cube, original=cube.pixels, experiment=True)


def rgb_bands(bands: int) -> tuple[int, int, int]:
    """Return the indices of the bands that stand for red, green and blue in a cube of `bands`."""
    red, green, blue = (round(share * (bands - 1)) for share in _RED_GREEN_BLUE)
    return red, green, blue


def with_bands(clean: Image, taken: str) -> Image:
    """Return a cube with "all" its bands, only the "three" RGB ones, or "unrelated" ones.

    "unrelated" shifts each of the other bands at random. The three RGB bands are the same in every
    case.
    """
    if taken == "all":
        return clean
    cube, kept = clean.picture, rgb_bands(clean.shape[2])
    if taken == "three":
        made = Data(np.ascontiguousarray(cube.pixels[..., kept]))
    else:
        made, rng = cube.with_pixels(cube.pixels.copy()), np.random.default_rng(0)
        for band in set(range(clean.shape[2])) - set(kept):
            shift = [rng.integers(length // 8, length - length // 8) for length in clean.shape[:2]]
            made.pixels[..., band] = np.roll(cube.pixels[..., band], shift, axis=(0, 1))
    return replace(clean, picture=made, original=made.pixels)


def with_damage(clean: Image, damage: Damage) -> Image:
    """Return a damaged copy of an image, with a new id so that its runs are kept apart."""
    return replace(apply_damage(clean.successor(), damage), revision="")
