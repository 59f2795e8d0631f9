"""Random damage for the tiled model's training crops: masks, and noise of several kinds."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from ctn_gui.core import masks
from ctn_gui.core.areas import GRID
from ctn_gui.core.noise_level import bands_of
from ctn_gui.core.pixels import Floats, Missing
from ctn_gui.learning import camera
from ctn_gui.learning.photographs import Rng


class Example(NamedTuple):
    clean: Floats  # H × W × 3
    noisy: Floats  # H × W × 3, complete
    missing: Missing  # H × W × 3
    bands: Floats  # H/16 × W/16 × 6; zero without noise


def with_holes(clean: Floats, rng: Rng) -> Example:
    """Mask one square colour crop."""
    clean = _scene(clean, rng)
    return _example(clean, clean, _mask(clean.shape, rng), np.zeros(6, np.float32))


def with_noise(clean: Floats, rng: Rng) -> Example:
    """Add noise to one square colour crop, and now and then a mask too."""
    clean = _scene(clean, rng)
    if rng.random() < 0.3:
        clean = camera.at_full_size(clean, rng)
        noisy = camera.noisy_shot(clean, rng)
        bands = _roughly_measured(noisy - clean, rng)
    else:
        noisy, bands = camera.white_noise(clean, rng)
    missing = _mask(clean.shape, rng) if rng.random() < 0.09 else np.zeros((1, 1, 1), bool)
    return _example(clean, noisy, missing, bands)


def _scene(clean: Floats, rng: Rng) -> Floats:
    """The crop as it is, or softened, or as points of light; some in grey."""
    if stars := rng.random() < 0.035:
        clean = _with_stars(clean, rng)
    elif rng.random() < 0.15:
        clean = camera.through_a_lens(clean, rng)
    return clean.mean(axis=2, keepdims=True) if rng.random() < (0.6 if stars else 0.11) else clean


def _example(clean: Floats, noisy: Floats, missing: Missing, bands: Floats) -> Example:
    side = len(clean)
    return Example(
        np.broadcast_to(clean, (side, side, 3)),
        np.broadcast_to(noisy, (side, side, 3)),
        np.broadcast_to(missing, (side, side, 3)),
        np.broadcast_to(bands, (side // GRID, side // GRID, 6)),
    )


def _with_stars(clean: Floats, rng: Rng) -> Floats:
    """Points of light on a dim ground, as telescopes and microscopes record them."""
    points = np.zeros((*clean.shape[:2], 1), np.float32)
    count = 1 + int(points.size * rng.uniform(0.001, 0.008))
    points.flat[rng.integers(points.size, size=count)] = rng.uniform(0.05, 0.9, count)
    width = rng.uniform(0.9, 3)
    stars = gaussian_filter(points, (width, width, 0)) * np.float32(2 * np.pi * width**2)
    return (clean * np.float32(rng.uniform(0.02, 0.2)) + stars).clip(0, 1)


def _mask(shape: tuple[int, ...], rng: Rng) -> Missing:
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
    """The bands as an estimator gives them: smooth or even uniform, and somewhat wrong."""
    bands = bands_of(np.broadcast_to(noise, (*noise.shape[:2], 3)))
    smooth = camera.smoothed(bands, rng.choice([1.0, 2.0, 8.0]))
    return (smooth * np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.15, 6))).astype(np.float32)
