"""Random damage for the tiled model's training crops: masks, Gaussian noise and camera noise."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ctn_gui.core import masks
from ctn_gui.core.noise_level import OPPONENT, bands_of, white_bands
from ctn_gui.core.pixels import Floats, Missing, from_unit, to_unit

Rng = np.random.Generator


@dataclass(frozen=True)
class Example:
    clean: Floats  # H × W × 3
    noisy: Floats  # H × W × 3, complete
    missing: Missing  # H × W × 3
    bands: Floats  # 6; zero without noise


def degrade(clean: Floats, rng: Rng) -> Example:
    """Damage one square colour crop, which may first be turned grey."""
    grey = rng.random() < 0.1
    if grey:
        clean = clean.mean(axis=2, keepdims=True)
    kind = rng.choice(["mask", "white", "camera", "both"], p=[0.43, 0.39, 0.11, 0.07])
    noisy, bands = clean, np.zeros(6, np.float32)
    if kind == "camera" or (kind == "both" and rng.random() < 0.2):
        noisy, bands = _camera_noise(clean, rng)
    elif kind != "mask":
        sigma = float(2 + 76 * rng.random() ** 1.6) / 255
        noisy = _quantise(clean + sigma * rng.standard_normal(clean.shape, np.float32))
        bands = white_bands(sigma, clean.shape[2])
    missing = _mask(clean.shape, rng) if kind in ("mask", "both") else np.zeros((1, 1, 1), bool)
    shape = (*clean.shape[:2], 3)
    return Example(
        np.broadcast_to(clean, shape),
        np.broadcast_to(noisy, shape),
        np.broadcast_to(missing, shape),
        bands,
    )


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


def _camera_noise(clean: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Noise as a camera leaves it: tied to brightness, smeared by processing, often a JPEG."""
    white = rng.standard_normal((*clean.shape[:2], 3), np.float32)
    brightness = _smear(white[..., :1], rng.uniform(0.2, 1.1))
    colour = _smear(white[..., 1:], rng.uniform(0.4, 3.0)) * rng.uniform(0.1, 1.1)
    noise = np.concatenate([brightness, colour], axis=2) @ OPPONENT
    gain = (clean + 0.1) ** np.float32(rng.uniform(-0.7, 0.4))
    sigma = np.exp(rng.uniform(np.log(2), np.log(28))) / 255
    noise = noise[..., : clean.shape[2]] * gain * np.float32(sigma / gain.mean())
    noisy = _quantise(clean + noise)
    if rng.random() < 0.6:
        noisy = _through_jpeg(noisy, rng)
    bands = bands_of(np.broadcast_to(noisy - clean, white.shape))
    # Measured bands are rough, and one set serves a whole picture.
    error = np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.12, 6))
    return noisy, (bands * error).astype(np.float32)


def _smear(noise: Floats, width: float) -> Floats:
    smeared = gaussian_filter(noise, (width, width, 0), mode="wrap", truncate=2.5)
    return smeared / smeared.std()


def _through_jpeg(picture: Floats, rng: Rng) -> Floats:
    file = io.BytesIO()
    quality, subsampling = int(rng.integers(75, 99)), int(rng.integers(3))
    Image.fromarray(from_unit(picture, np.uint8).squeeze()).save(
        file, "JPEG", quality=quality, subsampling=subsampling
    )
    return to_unit(np.asarray(Image.open(file))).reshape(picture.shape)


def _quantise(picture: Floats) -> Floats:
    return to_unit(from_unit(picture, np.uint8))
