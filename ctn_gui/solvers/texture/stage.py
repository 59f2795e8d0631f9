"""The texture stage: which holes get texture, and from which part of the picture.

A network trained on squared error fills a hole with the mean of all likely textures, which is a
smudge. This stage runs on the CPU, one hole at a time, on the network's finished picture.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Floats, Missing, Pixels, float_type
from ctn_gui.core.geometry.box import Box, bounding_box, from_local, to_local
from ctn_gui.core.geometry.grid import any_in_cells, cell_pixels, pixels_of
from ctn_gui.core.geometry.tiling import tiles_with_margin
from ctn_gui.core.texture_sources import TextureOrigins
from ctn_gui.solvers.problem import Repaired, Retouch
from ctn_gui.solvers.texture.patch_match import SIDE
from ctn_gui.solvers.texture.structure import propagate
from ctn_gui.solvers.texture.synthesis import depths, synthesise
from ctn_gui.tensor.pyramid import fill_smoothly

# Damage that is nowhere wide is taken in parts of this side, so that the work follows it.
_TILE = 320
_BRIGHTEST = 1e4  # times the usual range; squares of more would lose all precision
_NARROW = 16  # in a hole no deeper, the network knows the tone, whatever the painted source's
_TOUCHING = np.ones((3, 3), bool)
_NO_SOURCE = "Some holes have no whole patch of the picture to copy, so they got no texture."
_NO_STRUCTURE = "A guide line has nothing to continue. Draw it further past the rim of the hole."

# It fills the marked H × W pixels of an H × W × C picture anew, in place, and yields between steps.
Refill = Callable[[Floats, NDArray[np.bool_]], Iterator[object]]


@dataclass(frozen=True, eq=False)
class _Hole:
    """One part of the damage that is filled with texture by itself."""

    box: Box
    inside: NDArray[np.bool_]  # of the box's shape


def textured(
    repaired: Repaired, amount: float, refill: Refill, rng: torch.Generator
) -> Iterator[Retouch]:
    """Yield new values for each hole, `amount` of the way from the network's fill to texture.

    Guide lines are followed in full at any amount.
    """
    holes = list(_holes(repaired))
    sizes = [int(hole.inside.sum()) for hole in holes]
    done, work = 0, sum(sizes)
    for hole, size in zip(holes, sizes, strict=True):
        for step in _fill(repaired, hole, amount, refill, rng):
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
    repaired: Repaired, hole: _Hole, amount: float, refill: Refill, rng: torch.Generator
) -> Iterator[Retouch]:
    """Fill one hole along its guide lines, then with texture. Yield the progress and new values."""
    shape, sources = repaired.pixels.shape, repaired.sources
    own = depths(hole.inside, hole.box, shape)
    area = sources.around(hole.box, own.max(), shape)
    pixels = repaired.pixels[area]
    depth = np.zeros(pixels.shape[:2], np.float32)
    depth[to_local(hole.box, area)] = own

    filled = repaired.filled[area].max(axis=2)
    hidden = np.zeros_like(filled)
    if repaired.ignored is not None:
        hidden = repaired.ignored[area].max(axis=2) & ~filled
    barred = filled | hidden
    if sources.never is not None:
        barred |= sources.never[area][..., 0]

    low, span = _value_range(pixels, (filled | hidden)[..., None])
    picture = np.subtract(pixels, low, dtype=float_type(pixels.dtype))
    np.nan_to_num(picture, copy=False).clip(-_BRIGHTEST * span, _BRIGHTEST * span, out=picture)
    picture /= span
    picture = picture.astype(np.float32, copy=False)
    if hidden.any():
        fill_smoothly(picture, hidden[..., None])

    # These hold the hole's result until its end, so that a stop leaves no hole half done.
    places = np.argwhere(depth > 0)
    change, shifts = np.zeros_like(picture[*places.T]), np.zeros_like(places)
    numbers = np.zeros(depth.shape, np.int32)
    numbers[*places.T] = np.arange(len(places))

    sides, notice, is_changed = np.empty((*depth.shape, 0), np.float32), "", False
    seed, lines = rng.initial_seed(), sources.guides_in(area)
    chance = np.random.default_rng(seed) if seed else None
    if lines and (structure := propagate(lines, picture, depth, filled | hidden, barred, chance)):
        sides, notice = structure.sides, "" if structure.complete else _NO_STRUCTURE
        if is_changed := len(structure.places) > 0:
            band, before = tuple(structure.places.T), picture[*places.T]
            # The rest keeps its depth: beside a band, the network still only guesses.
            picture[band], depth[band], filled[band] = structure.values, 0, False
            shifts[numbers[band]] = structure.origins - structure.places
            if (rest := depth > 0).any():
                # The network's first fill knew nothing of the lines, and has mixed their sides.
                for _ in refill(picture, rest):
                    yield Retouch(0.0)
            change = picture[*places.T] - before

    if amount and depth.any():
        if sources.only is not None:
            barred |= ~sources.only[area][..., 0]
            if own.max() <= _NARROW:
                # Otherwise the best match in a darker source is its brightest flaw.
                picture -= ndimage.uniform_filter(picture, (2 * _NARROW + 1, 2 * _NARROW + 1, 1))
        planes, deep, others, unseen, free, distances = map(
            torch.from_numpy, (picture, depth, filled, hidden, ~barred, sides)
        )
        copy = None
        for progress, copy in synthesise(planes, deep, others, unseen, free, distances, rng):
            if copy is None:
                yield Retouch(progress)
        if copy is not None:
            copied, is_changed = numbers[*copy.places.numpy().T], True
            change[copied] += amount * copy.change.numpy()
            shifts[copied] = copy.shifts.numpy()
        elif sources.is_painted or own.max() > SIDE:
            # Densely scattered pixels clump, and leave no patch whole, but need no texture either.
            notice = _NO_SOURCE
    if not is_changed:
        yield Retouch(1.0, notice=notice)
        return
    corner = [side.start for side in area]
    flat = (np.dot(each, (shape[1], 1)).astype(np.int32) for each in (places + corner, shifts))
    borrowed = TextureOrigins(next(flat), next(flat), amount)
    yield Retouch(1.0, borrowed, pixels[*places.T] + span * change, notice)


def _value_range(pixels: Pixels, unseen: Missing) -> tuple[float, float]:
    """Return the value to map to 0 and the span to map to 1, for the patch search."""
    if pixels.dtype == np.uint8 or not len(values := sample(pixels, unseen)):
        return 0.0, 255.0
    low, high = np.quantile(values, (0.01, 0.99)).tolist()
    return low, 1.5 * (high - low) or 1.0
