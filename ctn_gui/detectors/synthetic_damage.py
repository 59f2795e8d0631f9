"""Simulated wear for the dust finder's training: dust and hair on film, and cracks in prints."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ctn_gui.core.data.pixels import Floats, Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.io.listing import list_images
from ctn_gui.io.reading import read_image
from ctn_gui.learning import camera
from ctn_gui.learning.compression import stored
from ctn_gui.learning.filters import blur, coverage, log_uniform, mottled, sharpened, unsharp_mask
from ctn_gui.learning.photographs import Rng
from ctn_gui.learning.prints import old_print

_FINER = 3  # lines are drawn so many times larger, for smooth edges


class Outlines:
    """A folder's masks of real dust and hair, white on black."""

    def __init__(self, folder: Path) -> None:
        masks = (read_image(file).pixels[..., 0] for file in list_images(folder))
        self._masks = [Image.fromarray(np.uint8(255) * (mask > mask.max() / 2)) for mask in masks]
        if not self._masks:
            raise InputError(f"{folder} holds no outlines of dust.")

    def cover(self, side: int, rng: Rng) -> Floats:
        """Return how much of each pixel a random part of the masks covers, side × side × 1."""
        mask = self._masks[rng.integers(len(self._masks))]
        reach = min(*mask.size, round(side / np.exp(rng.uniform(np.log(0.16), np.log(1.1)))))
        left, top = (int(rng.integers(length - reach + 1)) for length in mask.size)
        method = Image.Resampling.NEAREST if rng.random() < 0.3 else Image.Resampling.BILINEAR
        part = mask.resize((side, side), method, (left, top, left + reach, top + reach))
        cover: Pixels = np.rot90(np.asarray(part, np.float32) / 255, int(rng.integers(4)))
        return (cover > 0.5).astype("f4")[..., None] if rng.random() < 0.25 else cover[..., None]


class Scan(NamedTuple):
    """A simulated scan, and what the dust finder should learn from it."""

    picture: Floats  # H × W × 3
    change: Floats  # H × W × 2: how much light damage, and dark damage, has changed each pixel
    detail: Floats  # H × W × 1: the scene's local contrast, which hides a small change


def worn(clean: Floats, outlines: Outlines, rng: Rng) -> Scan:
    """Add dust, cracks or hot pixels to most square crops, and scan them."""
    side, is_print = len(clean), rng.random() < 0.4
    if is_print and rng.random() < 0.85:
        clean = old_print(clean, rng)
    elif rng.random() < 0.3:
        clean = sharpened(clean, rng)
    elif rng.random() < 0.25:
        clean = camera.through_a_lens(clean, rng)
    if not is_print and rng.random() < 0.1:
        return _scanned(_with_hot_pixels(clean, rng), clean, softness=0.1, sharpening=0.1, rng=rng)
    picture = clean
    if rng.random() < 0.85:
        if is_print and rng.random() < 0.55:
            picture = _with_creases(picture, rng)
        if is_print and rng.random() < 0.7:
            picture = _with_cracks(picture, rng)
        if not is_print or rng.random() < 0.4:
            light = rng.random() < (0.85 if is_print else 0.5)
            for shade in (light, not light)[: 1 + (rng.random() < 0.2)]:
                cover = outlines.cover(side, rng)
                if rng.random() < 0.25:
                    cover = np.maximum(cover, _scratches(side, rng))
                picture = _with_dust(picture, cover, shade, rng)
        if rng.random() < (0.35 if is_print else 0.12):
            picture = _with_dust(picture, _specks(side, rng), is_print or rng.random() < 0.6, rng)
    sharpening = 0.7 if is_print else 0.1
    return _scanned(picture, clean, softness=0.5, sharpening=sharpening, rng=rng)


def _scanned(damaged: Floats, clean: Floats, softness: float, sharpening: float, rng: Rng) -> Scan:
    """Blur, add grain, sharpen and compress. `softness` and `sharpening` are chances.

    The change goes through the same filters, so that a speck's halo counts as part of the speck.
    """
    side, change = len(clean), damaged - clean
    lighter, darker = change.max(axis=2).clip(min=0), (-change).max(axis=2).clip(min=0)
    planes = np.dstack([damaged, lighter, darker, clean.mean(axis=2)])
    if soft := rng.random() < softness:
        planes = blur(planes, rng.uniform(0.4, 1.8))
    if rng.random() < 0.22:
        grain = blur(rng.standard_normal((side, side, 1), np.float32), rng.uniform(0.2, 1))
        planes[..., [0, 1, 2, 5]] += grain * np.float32(
            log_uniform(0.003, 0.035, rng) / grain.std()
        )
    # A scanner's software sharpens the damage too, and its owner often does so again.
    for _ in range(rng.binomial(2, 0.35 if soft else sharpening / 2)):
        planes = unsharp_mask(planes, rng)
    picture, change, grey = np.split(planes, [3, 5], axis=2)
    detail = blur(np.abs(grey - blur(grey, 1.5)), 2)
    return Scan(stored(picture, rng, jpeg=0.55 if soft else 0.2, worst=55), np.abs(change), detail)


def _with_hot_pixels(clean: Floats, rng: Rng) -> Floats:
    """Make a few of a sensor's sites stuck: mostly bright, and mostly in one colour."""
    side = len(clean)
    count = 1 + int(side**2 * log_uniform(4e-4, 8e-3, rng))
    cover = np.zeros(clean.shape, np.float32)
    channels = np.eye(3)[rng.integers(3, size=count)] if rng.random() < 0.75 else 1
    cover[*rng.integers(side, size=(2, count))] = rng.uniform(0.4, 1.6, (count, 1)) * channels
    if rng.random() < 0.35:  # demosaicing spreads each over its neighbours
        cover = 2.5 * blur(cover, rng.uniform(0.45, 0.7))
    return clean + cover.clip(max=1) * (np.float32(rng.random() < 0.88) - clean)


def _specks(side: int, rng: Rng) -> Floats:
    """Draw dust of a pixel or two and short fibres, and return their cover, side × side × 1."""
    canvas = Image.new("L", (_FINER * side,) * 2)
    draw = ImageDraw.Draw(canvas)
    for place in rng.uniform(0, side, (1 + int(side**2 * rng.uniform(0, 0.003)), 2)):
        steps = rng.normal(0, 0.6, 2) + rng.normal(0, 0.4, (1 + rng.geometric(0.4), 2))
        path = _FINER * (place + steps.cumsum(0))
        draw.line(path.ravel().tolist(), int(rng.integers(110, 256)), int(rng.integers(2, 6)))
    return coverage(canvas, _FINER)


def _scratches(side: int, rng: Rng) -> Floats:
    """Draw a straight scratch or two, and return their cover, side × side × 1.

    The outlines have too few of them to outweigh the scenes' railings and wires.
    """
    canvas = Image.new("L", (_FINER * side,) * 2)
    draw = ImageDraw.Draw(canvas)
    for _ in range(1 + (rng.random() < 0.25)):
        middle, heading = rng.uniform(0, side, 2), rng.uniform(0, math.pi)
        reach = side * rng.uniform(0.15, 0.9) * np.array([math.cos(heading), math.sin(heading)])
        ends = _FINER * np.concatenate([middle - reach, middle + reach])
        draw.line(ends.tolist(), 255, round(_FINER * log_uniform(1.2, 6.5, rng)))
    return coverage(canvas, _FINER)


def _with_dust(picture: Floats, cover: Floats, light: bool, rng: Rng) -> Floats:
    """Lay light or dark dust with this cover over a picture, at a random opacity."""
    if rng.random() < 0.15:
        cover = blur(cover, rng.uniform(0.3, 1.1))
    opacity: Pixels | np.float32 = np.float32(rng.triangular(0.35, 0.9, 1))
    if rng.random() < 0.2:
        opacity = opacity * mottled(len(picture), rng.uniform(2, 10), rng.uniform(0.1, 0.6), rng)
    level = rng.uniform(0, 0.15) * (rng.random() < 0.45)
    return picture + cover * opacity * (np.float32(1 - level if light else level) - picture)


def _with_creases(picture: Floats, rng: Rng) -> Floats:
    """Add folds that have not broken the emulsion, and so catch the light on one side only."""
    side = len(picture)
    ridge = blur(_cracks(side, 2, rng), rng.uniform(0.3, 0.9))
    ridge *= mottled(side, rng.uniform(2, 8), rng.uniform(0.2, 0.8), rng) / (ridge.max() + 1e-6)
    shadow = _shadow(ridge, rng.uniform(0.3, 1), rng)
    picture = picture * (1 - shadow * np.float32(rng.uniform(0, 0.65)))
    return (picture + ridge * np.float32(rng.uniform(0.08, 0.3))).clip(0, 1)


def _cracks(side: int, widest: float, rng: Rng) -> Floats:
    """Draw a few cracks, and return how much of each pixel they cover, side × side × 1."""
    canvas = Image.new("L", (_FINER * side,) * 2)
    draw, roughness = ImageDraw.Draw(canvas), rng.uniform(0.03, 0.55)
    for _ in range(int(rng.geometric(0.35))):
        place, heading = rng.uniform(0, side, 2), rng.uniform(0, 2 * math.pi)
        width, length = 0.6 + widest * rng.random() ** 2.2, side * rng.uniform(0.1, 1.8)
        strength = min(255, int(rng.uniform(70, 360)))
        for way in (heading, heading + math.pi):
            _draw_crack(draw, place, way, width, length * rng.random(), roughness, strength, rng)
    return coverage(canvas, _FINER)


def _with_cracks(picture: Floats, rng: Rng) -> Floats:
    """Add cracks in which the paper shows, often with a shadow along one side."""
    side = len(picture)
    cover: Pixels = _cracks(side, 8, rng)
    if rng.random() < 0.4:  # flakes that have come off along the way
        flakes = blur(cover, rng.uniform(1.5, 4)) * mottled(side, 1.5, 1, rng)
        cover = np.maximum(cover, ((flakes / (flakes.max() + 1e-6) - 0.55) * 8).clip(0, 1))
    cover = blur(
        cover * mottled(side, rng.uniform(0.7, 3), rng.uniform(0, 0.7), rng), rng.uniform(0.2, 0.8)
    )
    if rng.random() < 0.5:
        shadow = _shadow(cover, rng.uniform(0.6, 1.6), rng)
        picture = picture * (1 - shadow * np.float32(rng.uniform(0.2, 1.5))).clip(min=0.1)
    if rng.random() < 0.4:  # curled emulsion that still lies in the tear, and shades it
        inner = _shadow(cover, rng.uniform(1, 2), rng)
        flap = ((inner / (inner.max() + 1e-6) - 0.5) * 4).clip(0, 1)
        cover = cover * (1 - 0.85 * flap * mottled(side, rng.uniform(1, 3), 1, rng))
    paper = rng.uniform(0.72, 1) * (1 - 0.45 * rng.random() ** 2 * np.array([0, 0.3, 1]))
    return picture + cover * (paper.astype(np.float32) - picture).clip(min=0)


def _shadow(cover: Floats, softness: float, rng: Rng) -> Floats:
    """Return a cover's shadow: a blurred copy, moved by up to two pixels."""
    return np.roll(blur(cover, softness), rng.integers(-2, 3, 2), (0, 1))


def _draw_crack(
    draw: ImageDraw.ImageDraw,
    place: np.ndarray,
    heading: float,
    width: float,
    length: float,
    roughness: float,
    strength: int,
    rng: Rng,
) -> None:
    """Draw a line that keeps its course but jags about it, swells and thins, and may fork."""
    count = max(1, int(length / 3))
    course = heading + rng.normal(0, 0.02 + roughness / 8, count).cumsum()
    jagged = course + rng.normal(0, roughness, count)
    path = _FINER * np.vstack(
        [place, place + 3 * np.stack([np.cos(jagged), np.sin(jagged)], 1).cumsum(0)]
    )
    widths = _FINER * width * np.exp(rng.normal(0, roughness, count)) * np.linspace(1, 0.6, count)
    for start, end, each in zip(path.tolist(), path[1:].tolist(), widths, strict=False):
        draw.line(start + end, fill=strength, width=max(1, round(each)))
    if length > 15 and rng.random() < 1.5 * roughness:
        fork, turn = rng.integers(count), rng.choice([-1, 1]) * rng.uniform(0.3, 1.3)
        smaller = 0.7 * width, length * rng.uniform(0.2, 0.7)
        _draw_crack(
            draw, path[fork] / _FINER, course[fork] + turn, *smaller, roughness, strength, rng
        )
