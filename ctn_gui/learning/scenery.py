"""Clean training crops, with the things that the photographs lack: buildings, letters, stars."""

import math
import string

import numpy as np
from PIL import Image, ImageDraw

from ctn_gui.core.damage.masks import font
from ctn_gui.core.data.pixels import Floats, from_unit, to_unit
from ctn_gui.learning.faces import with_a_face
from ctn_gui.learning.filters import blur, coverage, log_uniform
from ctn_gui.learning.photographs import Photographs, Rng

_FINER = 2  # shapes are drawn so many times larger, for smooth edges


def dust_lookalikes(photos: Photographs, side: int, rng: Rng) -> Floats:
    """Return a side × side × 3 crop that is full of things that are easy to mistake for dust."""
    if rng.random() < 0.35:
        crop = _thumbnail(photos, side, rng)
    else:
        crop = photos.lively_crop(side, rng, 2, rng.choice([2, 99]))
    subject = rng.random()
    if subject < 0.06:
        return with_a_face(crop, rng)
    if subject < 0.11:
        crop = with_stars(crop, rng)
    if rng.random() < 0.25:
        crop = with_objects(crop, photos, rng)
    if rng.random() < 0.25:  # hard light, or a hard print
        pivot = crop.mean() * rng.uniform(0.6, 1.4)
        crop = (pivot + (crop - pivot) * rng.uniform(1, 1.9)).clip(0, 1).astype(np.float32)
    return crop


def with_objects(crop: Floats, photos: Photographs, rng: Rng) -> Floats:
    """Lay a few slabs, railings, windows or lines of letters over a square crop."""
    for _ in range(rng.integers(1, 5)):
        cover = (_letters if rng.random() < 0.2 else _structure)(len(crop), rng)
        colour = (rng.beta(0.5, 0.5) + rng.normal(0, 0.25 * rng.random() ** 2, 3)).clip(0, 1)
        paint = photos.crop(len(crop), rng)
        paint = paint + np.float32(rng.random() ** 0.5) * (colour.astype(np.float32) - paint)
        if crop.shape[2] == 1:
            paint = paint.mean(axis=2, keepdims=True)
        crop = crop + cover * np.float32(min(1, rng.uniform(0.2, 2))) * (paint - crop)
    return crop


def with_stars(crop: Floats, rng: Rng) -> Floats:
    """Dim a square colour crop and add points of light, as telescopes and microscopes see them."""
    side, width = len(crop), log_uniform(0.6, 2.5, rng)
    count = 4 + int(side**2 * log_uniform(0.002, 0.03, rng) / width)
    # Faint stars far outnumber bright ones.
    peaks = (rng.uniform(0.03, 0.15) * (1 + rng.pareto(1.1, (count, 1)))).clip(max=4)
    tints = np.exp(rng.normal(0, 0.35 * rng.random(), (count, 1)) * [1, 0, -1])
    widths = np.full((count, 2), width)
    if rng.random() < 0.5:  # galaxies, or cells, are wider than a point and seldom round
        widths *= 1 + rng.exponential(0.7, (count, 2)) * (rng.random((count, 1)) < 0.4)
    offsets = np.arange(side) - rng.uniform(0, side, (count, 2, 1))
    down, across = np.exp(-0.5 * (offsets / widths[..., None]).clip(-8, 8) ** 2).swapaxes(0, 1)
    stars = np.dstack([(down * light[:, None]).T @ across for light in (peaks * tints).T])
    sky = blur(crop, rng.uniform(0.3, 6)) * rng.uniform(0.02, 0.3) + 0.12 * rng.random() ** 2
    return (sky + stars).clip(0, 1).astype(np.float32)


def _thumbnail(photos: Photographs, side: int, rng: Rng) -> Floats:
    """Return a much shrunk crop, in which a scene is all glints and twigs."""
    crop = Image.fromarray(from_unit(photos.lively_crop(2 * side, rng, 4, 3), np.uint8))
    width, height = rng.uniform(side, 2 * side, 2)
    method = rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])
    return to_unit(np.asarray(crop.resize((side, side), method, (0, 0, width, height))))


def _letters(side: int, rng: Rng) -> Floats:
    """Return how much of each pixel a few lines of letters cover, side × side × 1."""
    size, height = _FINER * side, _FINER * 2 * round(log_uniform(4, 24, rng))
    canvas, alphabet = Image.new("L", (size, size)), list(string.ascii_letters + "0123456789 .,:")
    lines = rng.choice(alphabet, (rng.integers(1, 4), min(12, 2 * size // height + 1)))
    text, (x, y) = "\n".join(map("".join, lines)), rng.uniform(0, size, 2)
    ImageDraw.Draw(canvas).text((x, y), text, 255, font(height), anchor="mm")
    return coverage(canvas.rotate(rng.normal(0, 12), Image.Resampling.BILINEAR), _FINER)


def _structure(side: int, rng: Rng) -> Floats:
    """Return how much of each pixel a slab, railings or windows cover, side × side × 1."""
    size = _FINER * side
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
    return coverage(Image.fromarray(shape), _FINER)


def _bars(size: int, heading: float, rng: Rng) -> np.ndarray:
    """Return a size × size mask of evenly spaced bars, seen in perspective."""
    place = np.linspace(-1, 1, size, dtype=np.float32)
    x, y = place[None], place[:, None]
    lean_x, lean_y = rng.uniform(-0.25, 0.25, 2).tolist()
    along = (math.cos(heading) * x + math.sin(heading) * y) / (1 + lean_x * x + lean_y * y)
    phase = along * np.float32(np.exp(rng.uniform(np.log(2.5), np.log(14))))
    return phase - np.floor(phase) < rng.uniform(0.12, 0.6)
