"""The tiled model's training examples: crops with random masks, noise or JPEG errors."""

from typing import NamedTuple

import numpy as np

from ctn_gui.core.damage import masks
from ctn_gui.core.damage.noise_level import measure_bands
from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.learning import camera, scenery
from ctn_gui.learning.compression import web_copy
from ctn_gui.learning.filters import sharpened
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.prints import grainy_print


class Example(NamedTuple):
    """One training crop, with its damage."""

    clean: Floats  # H × W × 3
    noisy: Floats  # H × W × 3, complete
    missing: Missing  # H × W × 3
    bands: Floats  # H/16 × W/16 × 6; zero without noise


def with_holes(photos: Photographs, side: int, rng: Rng) -> Example:
    """Return a side × side crop with a mask."""
    clean = _scene(photos, side, rng)
    return _example(clean, clean, _mask(clean.shape, rng), np.zeros(6, np.float32))


def with_noise(photos: Photographs, side: int, rng: Rng) -> Example:
    """Return a side × side crop with noise or JPEG errors, and now and then a mask too."""
    clean, kind = _scene(photos, side, rng), rng.random()
    if kind < 0.43:
        noisy, bands = camera.white_noise(clean, rng)
    else:
        if kind < 0.72:
            clean, noisy = web_copy(clean, rng)
            error = noisy - clean
        elif kind < 0.93:
            scene = camera.at_full_size(clean, photos, rng)
            clean, noisy = camera.noisy_shot(scene, rng)
            error = noisy - scene  # the estimator counts the JPEG's coarser colour as noise too
        else:
            clean, noisy = grainy_print(clean, rng)
            error = noisy - clean
        bands = _roughly_measured(error, rng)
    missing = _mask(clean.shape, rng) if rng.random() < 0.09 else np.zeros((1, 1, 1), bool)
    return _example(clean, noisy, missing, bands)


def _scene(photos: Photographs, side: int, rng: Rng) -> Floats:
    """Return a clean crop. Some have stars or objects drawn in, or are softened, or are grey."""
    clean = photos.lively_crop(side, rng)
    if stars := rng.random() < 0.03:
        clean = scenery.with_stars(clean, rng)
    elif rng.random() < 0.1:
        clean = scenery.with_objects(clean, photos, rng)
    if (optics := rng.random()) < 0.14:
        clean = camera.through_a_lens(clean, rng)
    elif optics < 0.18:
        clean = sharpened(clean, rng)
    return clean.mean(axis=2, keepdims=True) if rng.random() < (0.6 if stars else 0.11) else clean


def _example(clean: Floats, noisy: Floats, missing: Missing, bands: Floats) -> Example:
    """Return an example whose arrays all have three channels and their full size."""
    side = len(clean)
    return Example(
        np.broadcast_to(clean, (side, side, 3)),
        np.broadcast_to(noisy, (side, side, 3)),
        np.broadcast_to(missing, (side, side, 3)),
        np.broadcast_to(bands, (side // GRID, side // GRID, 6)),
    )


def _mask(shape: tuple[int, ...], rng: Rng) -> Missing:
    """Return a mask with a random pattern, size and rate."""
    side = shape[0]
    pattern = rng.choice(masks.PATTERNS, p=[0.3, 0.12, 0.14, 0.06, 0.2, 0.05, 0.13])
    if pattern in ("pixels", "channels"):
        return masks.generate(pattern, shape, 0.97 - 0.93 * rng.random() ** 2, rng)
    low, high = {
        "blocks": (6, 0.6 * side),
        "stripes": (1, 10),
        "scratches": (1, 12),
        "text": (10, 48),
        "dust": (3, 0.6 * side),
    }[pattern]
    size = round(low + (high - low) * rng.random() ** 1.5)
    missing = masks.generate(pattern, shape, rng.uniform(0.04, 0.3), rng, size)
    if rng.random() < 0.1:
        missing = missing | masks.generate("pixels", shape, rng.uniform(0, 0.8), rng)
    return missing


def _roughly_measured(noise: Floats, rng: Rng) -> Floats:
    """Return the bands of some noise as an estimator would: smoothed, and somewhat wrong."""
    bands = measure_bands(np.broadcast_to(noise, (*noise.shape[:2], 3)))
    smooth = camera.smoothed(bands, rng.choice([1.5, 2.5, 8.0]))
    return (smooth * np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.15, 6))).astype(np.float32)
