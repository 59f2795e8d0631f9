"""Clean crops for the dust finder's training, full of things that are easy to mistake for dust."""

import math

import numpy as np
from PIL import Image, ImageDraw

from ctn_gui.core.pixels import Floats, from_unit, to_unit
from ctn_gui.learning.photographs import Photographs, Rng

_FINER = 2  # shapes are drawn so many times larger, for smooth edges


def scene(photos: Photographs, side: int, rng: Rng) -> Floats:
    """Side × side × 3."""
    if rng.random() < 0.35:
        crop = _thumbnail(photos, side, rng)
    else:
        crop = photos.lively_crop(side, rng, 2, rng.choice([2, 99]))
    if rng.random() < 0.25:
        for _ in range(rng.integers(1, 6)):
            crop = _with_a_thing(crop, photos, rng)
    if rng.random() < 0.25:  # hard light, or a hard print
        pivot = crop.mean() * rng.uniform(0.6, 1.4)
        crop = (pivot + (crop - pivot) * rng.uniform(1, 1.9)).clip(0, 1).astype(np.float32)
    return crop


def _thumbnail(photos: Photographs, side: int, rng: Rng) -> Floats:
    """Much shrunk, a scene is all glints and twigs."""
    crop = Image.fromarray(from_unit(photos.lively_crop(2 * side, rng, 4, 3), np.uint8))
    width, height = rng.uniform(side, 2 * side, 2)
    method = rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])
    return to_unit(np.asarray(crop.resize((side, side), method, (0, 0, width, height))))


def _with_a_thing(crop: Floats, photos: Photographs, rng: Rng) -> Floats:
    """The photographs show little that is built, so add some: a slab, railings or windows."""
    side, size = len(crop), _FINER * len(crop)
    canvas = Image.new("L", (size, size))
    middle, reach = rng.uniform(0, size, 2), size * rng.uniform(0.15, 0.8, 2)
    turns = rng.uniform(0, 2 * np.pi) + np.sort(rng.normal(np.arange(4) * np.pi / 2, 0.25))
    corners = middle + reach * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), 255)
    shape = np.asarray(canvas)
    if rng.random() < 0.6:
        heading = rng.choice([rng.normal(0, 0.05), rng.uniform(0, np.pi)])
        bars = _bars(size, heading + rng.integers(2) * np.pi / 2, rng)
        if rng.random() < 0.6:
            bars = bars | _bars(size, heading + rng.normal(np.pi / 2, 0.15), rng)
        shape = shape * (bars if rng.random() < 0.5 else ~bars)
    cover = to_unit(np.asarray(Image.fromarray(shape).reduce(_FINER))[..., None])
    colour = (rng.beta(0.5, 0.5) + rng.normal(0, 0.25 * rng.random() ** 2, 3)).clip(0, 1)
    paint = photos.crop(side, rng)
    paint = paint + np.float32(rng.random() ** 0.5) * (colour.astype(np.float32) - paint)
    return crop + cover * (paint - crop)


def _bars(size: int, heading: float, rng: Rng) -> np.ndarray:
    """Evenly spaced, and seen in perspective."""
    place = np.linspace(-1, 1, size, dtype=np.float32)
    x, y = place[None], place[:, None]
    lean_x, lean_y = rng.uniform(-0.25, 0.25, 2).tolist()
    along = (math.cos(heading) * x + math.sin(heading) * y) / (1 + lean_x * x + lean_y * y)
    phase = along * np.float32(np.exp(rng.uniform(np.log(2.5), np.log(14))))
    return phase - np.floor(phase) < rng.uniform(0.12, 0.6)
