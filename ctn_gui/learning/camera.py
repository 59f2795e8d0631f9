"""A simulated camera, to train on noise as it reaches real files. Pictures are H × W × C, 0..1."""

from copy import deepcopy

import numpy as np
from scipy.ndimage import gaussian_filter

from ctn_gui.core.damage.noise_level import OPPONENT, white_bands
from ctn_gui.core.data.pixels import Floats, from_unit, to_unit
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.learning.compression import through_jpeg
from ctn_gui.learning.filters import blur, log_uniform, resized, sharpened
from ctn_gui.learning.photographs import Photographs, Rng
from ctn_gui.learning.scenery import with_objects

_GAMMA = 2.2


def through_a_lens(clean: Floats, rng: Rng) -> Floats:
    """Blur a crop now and then, since shrunk photographs are crisper than a camera's pixels."""
    return blur(clean, rng.uniform(0.4, 1.5)) if rng.random() < 0.55 else clean


def at_full_size(clean: Floats, photos: Photographs, rng: Rng) -> Floats:
    """Make a crop look as a camera's own pixels do in poor light: soft, dim or sharpened."""
    side, enlarged = len(clean), rng.random() < 0.5
    if enlarged:
        part = round(side / log_uniform(1.2, 4, rng))
        clean = resized(clean[:part, :part], side, rng)
        clean = with_objects(clean, photos, rng) if rng.random() < 0.3 else clean
    if rng.random() < 0.75:
        clean = blur(clean, log_uniform(0.5, 2.5 if enlarged else 3.5, rng))
        clean = sharpened(clean, rng) if rng.random() < 0.3 else clean
    if rng.random() < 0.4:
        level = clean.mean(axis=(0, 1)) * np.float32(rng.uniform(0.5, 1.1))
        clean = (level + (clean - level) * np.float32(rng.uniform(0.15, 0.8))).clip(0, 1)
    return clean


def noisy_shot(clean: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Return a scene as a camera stores it without noise, and as one noisy 8-bit exposure.

    The first stands for the mean of many exposures, so it has the JPEG's subsampled colour too.
    """
    colour = np.broadcast_to(clean, (*clean.shape[:2], 3))
    if rng.random() < 0.7:
        noise = _processed(_sensor_noise(colour, rng), colour, rng)
    else:
        noise = _grain(colour, rng)
    if clean.shape[2] == 1:
        noise = noise.mean(axis=2, keepdims=True)
    sigma = np.exp(rng.triangular(np.log(1), np.log(4.5), np.log(32))) / 255
    shot = clean + noise * np.float32(sigma / noise.std())
    if rng.random() < 0.3:  # saved by the camera, and later by an editor
        qualities = [rng.integers(85, 99), rng.integers(60, 93)]
    else:
        qualities = [rng.integers(55, 99)] if rng.random() < 0.7 else []
    for quality in qualities:
        # A copy of the generator draws the same blocks and the same subsampling.
        clean = through_jpeg(clean, 100, deepcopy(rng))
        shot = through_jpeg(shot, int(quality), rng)
    return clean, to_unit(from_unit(shot, np.uint8))


def smoothed(bands: Floats, cells: float) -> Floats:
    """Smooth a map of noise bands, by averaging their powers over about so many cells."""
    return np.sqrt(gaussian_filter(np.square(bands), (cells, cells, 0), truncate=2))


def white_noise(clean: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Add Gaussian noise, and return the noisy crop with its bands in each cell.

    Some of the noise varies with brightness and place, as a detector's does.
    """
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
    """Return the shot and read noise of a Bayer sensor, after a camera's colour processing."""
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
    """Return what is left of sensor noise after a camera's own smoothing and sharpening."""
    planes = noise @ OPPONENT.T
    brightness, colour = planes[..., :1], planes[..., 1:]
    if rng.random() < 0.75:
        grey = clean.mean(axis=2, keepdims=True)
        busy = blur(np.abs(grey - blur(grey, 1.5)), 1.5) / np.float32(rng.uniform(0.003, 0.03))
        smoothing = np.float32(rng.uniform(0.3, 1)) / (1 + busy**2)
        brightness = blur(brightness, rng.uniform(0.2, 1))
        brightness += smoothing * (blur(brightness, rng.uniform(0.7, 2)) - brightness)
        colour = blur(colour, rng.uniform(0.7, 5)) * np.float32(rng.uniform(0.4, 1.3))
    if rng.random() < 0.25:  # coring removes the weak fine detail, and leaves scattered specks
        limit = brightness.std() * np.float32(rng.uniform(0.3, 1.5))
        brightness = brightness - (brightness - blur(brightness, 1.2)).clip(-limit, limit)
    if rng.random() < 0.5:  # blotches, which are too wide for the camera's filter
        wide = _blotches(len(noise), rng) * brightness.std()
        brightness = brightness + wide[..., :1] * np.float32(rng.uniform(0, 0.5))
        colour = colour + wide[..., 1:] * np.float32(rng.uniform(0.05, 0.7))
    if rng.random() < 0.5:
        sharpening = np.float32(rng.uniform(0.2, 1.5))
        brightness = brightness + sharpening * (brightness - blur(brightness, rng.uniform(0.7, 2)))
    return np.concatenate([brightness, colour], axis=2) @ OPPONENT


def _grain(clean: Floats, rng: Rng) -> Floats:
    """Return film grain, or a resized picture's noise: smeared, and loosely tied to brightness."""
    white = rng.standard_normal(clean.shape, np.float32)
    brightness = blur(white[..., :1], rng.uniform(0.2, 1.3))
    colour = blur(white[..., 1:], rng.uniform(0.4, 3.0))
    colour *= rng.uniform(0.1, 1.1) * brightness.std() / colour.std()
    gain = (clean + 0.1) ** np.float32(rng.uniform(-0.7, 0.4))
    return np.concatenate([brightness, colour], axis=2) @ OPPONENT * gain


def _blotches(side: int, rng: Rng) -> Floats:
    """Return noise with a deviation near 1 that varies over 2 to 10 pixels: side × side × 3."""
    count = max(3, round(side / log_uniform(2, 10, rng)))
    coarse = 0.5 + 0.1 * rng.standard_normal((count, count, 3), np.float32)
    return (resized(coarse, side, rng) - 0.5) * 12
