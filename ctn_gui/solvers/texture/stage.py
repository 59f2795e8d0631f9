"""The texture stage: which holes get texture, and from which part of the picture.

A network trained on squared error fills a hole with the mean of all likely textures, which is a
smudge. This stage runs on the CPU, one hole at a time, on the network's finished picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Missing, Pixels, float_type
from ctn_gui.core.geometry.box import Box, bounding_box, from_local, to_local
from ctn_gui.core.geometry.grid import any_in_cells, cell_pixels, pixels_of
from ctn_gui.core.geometry.tiling import tiles_with_margin
from ctn_gui.core.texture_sources import TextureOrigins
from ctn_gui.solvers.problem import Repaired, Retouch
from ctn_gui.solvers.texture.patch_match import SIDE
from ctn_gui.solvers.texture.synthesis import depths, synthesise
from ctn_gui.tensor.pyramid import fill_smoothly

# Damage that is nowhere wide is taken in parts of this side, so that the work follows it.
_TILE = 320
_BRIGHTEST = 1e4  # times the usual range; squares of more would lose all precision
_NARROW = 16  # in a hole no deeper, the network knows the tone, whatever the painted source's
_TOUCHING = np.ones((3, 3), bool)
_NO_SOURCE = "Some holes have no whole patch of the picture to copy, so they got no texture."


@dataclass(frozen=True, eq=False)
class _Hole:
    """One part of the damage that is filled with texture by itself."""

    box: Box
    inside: NDArray[np.bool_]  # of the box's shape


def textured(repaired: Repaired, amount: float, rng: torch.Generator) -> Iterator[Retouch]:
    """Yield new values for each hole, `amount` of the way from the network's fill to texture."""
    holes = list(_holes(repaired))
    sizes = [int(hole.inside.sum()) for hole in holes]
    done, work = 0, sum(sizes)
    for hole, size in zip(holes, sizes, strict=True):
        for step in _fill(repaired, hole, amount, rng):
            yield step._replace(progress=(done + size * step.progress) / work)
        done += size


def _holes(repaired: Repaired) -> Iterator[_Hole]:
    """Split the damage that needs texture into holes.

    A wide one stays whole, as a cut would show.
    """
    thick = _thick(repaired.filled)
    if not thick.any():
        return
    blank = ~any_in_cells(~thick)
    wide = ndimage.binary_opening(blank, np.ones((2, 2), bool))
    labels, _ = ndimage.label(ndimage.binary_dilation(wide, _TOUCHING, 3), _TOUCHING)
    for label, cells in enumerate(ndimage.find_objects(labels), 1):
        around = pixels_of(cells)
        rest = thick[around]
        inside = rest & cell_pixels(labels[cells] == label, rest.shape)
        rest &= ~inside
        box = bounding_box(inside)
        yield _Hole(from_local(box, around), inside[box][..., 0])
    if thick.any():
        around = bounding_box(thick)
        for patch in tiles_with_margin(thick[around], _TILE, 0):
            yield _Hole(from_local(patch.inner, around), thick[around][patch.inner][..., 0])


def _thick(filled: Missing) -> Missing:
    """Mark the filled pixels in or beside a filled square of 3 × 3, which need texture."""
    thick = np.zeros((*filled.shape[:2], 1), bool)
    box = bounding_box(filled)
    whole = filled[box].all(axis=2)
    part = np.pad(whole, 2)
    for combine in (np.logical_and, np.logical_or, np.logical_or):
        for axis in (0, 1):
            part = combine(part, combine(np.roll(part, 1, axis), np.roll(part, -1, axis)))
    thick[box] = (part[2:-2, 2:-2] & whole)[..., None]
    return thick


def _fill(
    repaired: Repaired, hole: _Hole, amount: float, rng: torch.Generator
) -> Iterator[Retouch]:
    """Find texture for one hole. Yield the progress, and then its new values or a notice."""
    shape, sources = repaired.pixels.shape, repaired.sources
    own = depths(hole.inside, hole.box, shape)
    area = sources.around(hole.box, own.max(), shape)
    pixels, (top, left) = repaired.pixels[area], (side.start for side in area)
    depth = np.zeros(pixels.shape[:2], np.float32)
    depth[to_local(hole.box, area)] = own

    filled = repaired.filled[area].max(axis=2, keepdims=True)
    hidden = np.zeros_like(filled)
    if repaired.ignored is not None:
        hidden = repaired.ignored[area].max(axis=2, keepdims=True) & ~filled
    barred = filled | hidden
    if sources.only is not None:
        barred |= ~sources.only[area]
    if sources.never is not None:
        barred |= sources.never[area]

    low, span = _value_range(pixels, filled | hidden)
    picture = np.subtract(pixels, low, dtype=float_type(pixels.dtype))
    np.nan_to_num(picture, copy=False).clip(-_BRIGHTEST * span, _BRIGHTEST * span, out=picture)
    picture /= span
    picture = picture.astype(np.float32, copy=False)
    if hidden.any():
        fill_smoothly(picture, hidden)
    if sources.only is not None and own.max() <= _NARROW:
        # Otherwise the best match in a darker source is its brightest flaw.
        picture -= ndimage.uniform_filter(picture, (2 * _NARROW + 1, 2 * _NARROW + 1, 1))
    others, unseen, free = (torch.from_numpy(each[..., 0]) for each in (filled, hidden, ~barred))
    steps = synthesise(
        torch.from_numpy(picture), torch.from_numpy(depth), others, unseen, free, rng
    )
    for progress, copy in steps:
        if copy is None:
            yield Retouch(progress)
            continue
        (rows, columns), (down, across) = copy.places.numpy().T, copy.shifts.numpy().T
        places = (rows + top) * shape[1] + columns + left
        borrowed = TextureOrigins(places, down * shape[1] + across, amount)
        yield Retouch(1.0, borrowed, pixels[rows, columns] + amount * span * copy.change.numpy())
        return
    # Densely scattered pixels clump, and leave no patch whole, but need no texture either.
    yield Retouch(1.0, notice=_NO_SOURCE if sources or own.max() > SIDE else "")


def _value_range(pixels: Pixels, unseen: Missing) -> tuple[float, float]:
    """Return the value to map to 0 and the span to map to 1, for the patch search."""
    if pixels.dtype == np.uint8 or not len(values := sample(pixels, unseen)):
        return 0.0, 255.0
    low, high = np.quantile(values, (0.01, 0.99)).tolist()
    return low, 1.5 * (high - low) or 1.0
