"""A simulated camera, to train on noise as it reaches real files. Pictures are H × W × C, 0..1."""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ctn_gui.core.areas import GRID
from ctn_gui.core.noise_level import OPPONENT, white_bands
from ctn_gui.core.pixels import Floats, from_unit, to_unit
from ctn_gui.learning.photographs import Rng

_GAMMA = 2.2


def through_a_lens(clean: Floats, rng: Rng) -> Floats:
    """Training photographs are shrunk, so they are crisper than a camera's own pixels."""
    return blur(clean, rng.uniform(0.4, 1.5)) if rng.random() < 0.55 else clean


def at_full_size(clean: Floats, rng: Rng) -> Floats:
    """As a camera's own pixels show a scene in poor light: soft, and often dim or sharpened."""
    if rng.random() < 0.8:
        clean = blur(clean, np.exp(rng.uniform(np.log(0.5), np.log(3.5))))
        clean = sharpened(clean, rng) if rng.random() < 0.3 else clean
    if rng.random() < 0.4:
        level = clean.mean(axis=(0, 1)) * np.float32(rng.uniform(0.5, 1.1))
        clean = (level + (clean - level) * np.float32(rng.uniform(0.15, 0.8))).clip(0, 1)
    return clean


def noisy_shot(clean: Floats, rng: Rng) -> Floats:
    """One 8-bit exposure, such that the mean of many is close to `clean`."""
    colour = np.broadcast_to(clean, (*clean.shape[:2], 3))
    if rng.random() < 0.7:
        noise = _processed(_sensor_noise(colour, rng), colour, rng)
    else:
        noise = _grain(colour, rng)
    if clean.shape[2] == 1:
        noise = noise.mean(axis=2, keepdims=True)
    sigma = np.exp(rng.uniform(np.log(1.2), np.log(26))) / 255
    return stored(clean + noise * np.float32(sigma / noise.std()), rng, jpeg=0.75)


def stored(picture: Floats, rng: Rng, jpeg: float, worst: int = 65) -> Floats:
    """In 8 bits and, with the chance `jpeg`, compressed at a quality from `worst` up."""
    rounded = from_unit(picture, np.uint8)
    return to_unit(_through_jpeg(rounded, worst, rng) if rng.random() < jpeg else rounded)


def sharpened(clean: Floats, rng: Rng) -> Floats:
    detail = clean - blur(clean, rng.uniform(0.5, 1.5))
    return (clean + np.float32(rng.uniform(0.3, 2)) * detail).clip(0, 1)


def smoothed(bands: Floats, cells: float) -> Floats:
    """A map of bands, with their powers averaged over about so many cells."""
    return np.sqrt(gaussian_filter(np.square(bands), (cells, cells, 0), truncate=2))


def white_noise(clean: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Gaussian noise and its bands. Some varies with brightness and place, as a detector's does."""
    side, _, channels = clean.shape
    sigma = np.full((side, side, 1), (1 + 77 * rng.random() ** 1.7) / 255, np.float32)
    if rng.random() < 0.18:
        gain = (clean.mean(axis=2, keepdims=True) + 0.03) ** np.float32(rng.uniform(0, 0.5))
        down, across = (np.linspace(0, slope, side, dtype="f4") for slope in rng.normal(0, 0.7, 2))
        gain *= np.exp(down[:, None] + across)[..., None]
        sigma *= gain / gain.mean()
    noisy = clean + sigma * rng.standard_normal(clean.shape, np.float32)
    cells = np.square(sigma).reshape(side // GRID, GRID, -1, GRID, 1).mean(axis=(1, 3))
    # Files of floats neither clip nor round.
    kept = noisy if rng.random() < 0.12 else to_unit(from_unit(noisy, np.uint8))
    return kept, np.sqrt(cells) * white_bands(1, channels)


def _sensor_noise(clean: Floats, rng: Rng) -> Floats:
    """Shot and read noise on a Bayer mosaic, after white balance, colour matrix and tone curve."""
    light = clean**_GAMMA
    balance = np.array([rng.uniform(1.3, 2.5), 1, rng.uniform(1.3, 2.5)], np.float32)
    read = np.float32(np.exp(rng.uniform(np.log(1e-3), np.log(0.1))))
    white = rng.standard_normal((*clean.shape[:2], 1), np.float32)
    noise = _demosaiced(white * np.sqrt(light / balance + read), rng) * balance
    grey = noise.mean(axis=2, keepdims=True)
    noise = grey + (noise - grey) * np.float32(rng.uniform(1, 1.8))
    toe = np.float32(np.exp(rng.uniform(np.log(4e-3), np.log(0.1))))
    return noise * (light + toe) ** (1 / _GAMMA - 1)


def _demosaiced(samples: Floats, rng: Rng) -> Floats:
    """Keep one channel at each pixel, and interpolate the colours, which share their detail."""
    rows, columns = np.indices(samples.shape[:2]) + rng.integers(2, size=(2, 1, 1))
    sites = ((rows % 2 + columns % 2)[..., None] == np.arange(3)).astype(np.float32)
    width = rng.uniform(0.6, 1.1)
    smooth = blur(samples * sites, width) / blur(sites, width)
    detail = ((samples - smooth) * sites).sum(axis=2, keepdims=True)
    return smooth + detail * np.float32(rng.uniform(0.3, 1))


def _processed(noise: Floats, clean: Floats, rng: Rng) -> Floats:
    """What a camera's own smoothing and sharpening leave. It smooths flat areas most."""
    planes = noise @ OPPONENT.T
    brightness, colour = planes[..., :1], planes[..., 1:]
    if rng.random() < 0.75:
        grey = clean.mean(axis=2, keepdims=True)
        busy = blur(np.abs(grey - blur(grey, 1.5)), 1.5) / np.float32(rng.uniform(0.003, 0.03))
        smoothing = np.float32(rng.uniform(0.3, 1)) / (1 + busy**2)
        brightness = blur(brightness, rng.uniform(0.2, 1))
        brightness += smoothing * (blur(brightness, rng.uniform(0.7, 2)) - brightness)
        colour = blur(colour, rng.uniform(0.7, 5)) * np.float32(rng.uniform(0.4, 1.3))
    if rng.random() < 0.5:
        sharpening = np.float32(rng.uniform(0.2, 1.5))
        brightness = brightness + sharpening * (brightness - blur(brightness, rng.uniform(0.7, 2)))
    return np.concatenate([brightness, colour], axis=2) @ OPPONENT


def _grain(clean: Floats, rng: Rng) -> Floats:
    """Film grain, or noise in a resized picture: smeared, and loosely tied to brightness."""
    white = rng.standard_normal(clean.shape, np.float32)
    brightness = blur(white[..., :1], rng.uniform(0.2, 1.3))
    colour = blur(white[..., 1:], rng.uniform(0.4, 3.0))
    colour *= rng.uniform(0.1, 1.1) * brightness.std() / colour.std()
    gain = (clean + 0.1) ** np.float32(rng.uniform(-0.7, 0.4))
    return np.concatenate([brightness, colour], axis=2) @ OPPONENT * gain


def blur(planes: Floats, width: float) -> Floats:
    return gaussian_filter(planes, (width, width, 0), truncate=2.5)


def _through_jpeg(shot: np.ndarray, worst: int, rng: Rng) -> np.ndarray:
    file = io.BytesIO()
    quality, subsampling = int(rng.integers(worst, 99)), min(2, int(rng.integers(4)))
    Image.fromarray(shot.squeeze()).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file)).reshape(shot.shape)
