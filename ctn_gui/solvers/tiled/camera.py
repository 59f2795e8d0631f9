"""A simulated camera, to train on noise as it reaches real files. Pictures are H × W × C, 0..1."""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ctn_gui.core.noise_level import OPPONENT
from ctn_gui.core.pixels import Floats, from_unit, to_unit

Rng = np.random.Generator
_GAMMA = 2.2


def through_a_lens(clean: Floats, rng: Rng) -> Floats:
    """Training photographs are shrunk, so they are crisper than a camera's own pixels."""
    return _blur(clean, rng.uniform(0.4, 1.5)) if rng.random() < 0.55 else clean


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
    shot = from_unit(clean + noise * np.float32(sigma / noise.std()), np.uint8)
    return to_unit(_through_jpeg(shot, rng) if rng.random() < 0.65 else shot)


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
    smooth = _blur(samples * sites, width) / _blur(sites, width)
    detail = ((samples - smooth) * sites).sum(axis=2, keepdims=True)
    return smooth + detail * np.float32(rng.uniform(0.3, 1))


def _processed(noise: Floats, clean: Floats, rng: Rng) -> Floats:
    """What a camera's own smoothing and sharpening leave. It smooths flat areas most."""
    planes = noise @ OPPONENT.T
    brightness, colour = planes[..., :1], planes[..., 1:]
    if rng.random() < 0.75:
        grey = clean.mean(axis=2, keepdims=True)
        busy = _blur(np.abs(grey - _blur(grey, 1.5)), 1.5) / np.float32(rng.uniform(0.003, 0.03))
        smoothing = np.float32(rng.uniform(0.3, 1)) / (1 + busy**2)
        brightness = _blur(brightness, rng.uniform(0.2, 0.8))
        brightness += smoothing * (_blur(brightness, rng.uniform(0.7, 2)) - brightness)
        colour = _blur(colour, rng.uniform(0.7, 4)) * np.float32(rng.uniform(0.4, 1.3))
    if rng.random() < 0.5:
        sharpening = np.float32(rng.uniform(0.2, 1.5))
        brightness = brightness + sharpening * (brightness - _blur(brightness, rng.uniform(0.7, 2)))
    return np.concatenate([brightness, colour], axis=2) @ OPPONENT


def _grain(clean: Floats, rng: Rng) -> Floats:
    """Film grain, or noise in a resized picture: smeared, and loosely tied to brightness."""
    white = rng.standard_normal(clean.shape, np.float32)
    brightness = _blur(white[..., :1], rng.uniform(0.2, 1.3))
    colour = _blur(white[..., 1:], rng.uniform(0.4, 3.0))
    colour *= rng.uniform(0.1, 1.1) * brightness.std() / colour.std()
    gain = (clean + 0.1) ** np.float32(rng.uniform(-0.7, 0.4))
    return np.concatenate([brightness, colour], axis=2) @ OPPONENT * gain


def _blur(planes: Floats, width: float) -> Floats:
    return gaussian_filter(planes, (width, width, 0), truncate=2.5)


def _through_jpeg(shot: np.ndarray, rng: Rng) -> np.ndarray:
    file = io.BytesIO()
    quality, subsampling = int(rng.integers(75, 100)), int(rng.integers(3))
    Image.fromarray(shot.squeeze()).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file)).reshape(shot.shape)
