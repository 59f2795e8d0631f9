"""Damaging a clean picture on purpose, so that the repair can be scored."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ctn_gui.core.damage import masks
from ctn_gui.core.data.data import COLOUR, PICTURE_AXES, Data
from ctn_gui.core.data.pixels import (
    Missing,
    Pixels,
    cast_to,
    from_unit,
    mask_with_non_finite,
    peak,
    row_bands_of,
    to_unit,
)
from ctn_gui.core.options import AUTO, Options, Value, option
from ctn_gui.core.task import Task

_SEED_HELP = "The same seed gives the same damage."


@dataclass(frozen=True, kw_only=True)
class MaskRecipe(Options):
    """The settings from which a random mask of missing values is generated."""

    pattern: str = option(
        "pixels", "The shape of what goes missing.", choices=masks.PATTERNS + masks.STACK_PATTERNS
    )
    rate: float = option(
        0.9, "The share of the picture that goes missing.", low=0, high=0.99, label="Missing rate"
    )
    size: int | Literal["auto"] = option(
        AUTO,
        "Width in pixels of a block, stripe, scratch, letter or speck.",
        kind=int,
        low=1,
        high=1024,
        automatic=True,
    )
    seed: int = option(0, _SEED_HELP, low=0, high=2**31 - 1)

    def generate(self, shape: tuple[int, ...], axes: tuple[str, ...] = PICTURE_AXES) -> Missing:
        """Return the mask for a picture or a stack with this shape and these axes."""
        size = None if self.size == "auto" else self.size
        rng = np.random.default_rng([self.seed, 0])
        if axes == PICTURE_AXES:
            return masks.generate(self.pattern, shape, self.rate, rng, size)
        return masks.generate_for_stack(self.pattern, shape, COLOUR in axes, self.rate, rng, size)


@dataclass(frozen=True, kw_only=True)
class NoiseRecipe(Options):
    """The settings for added white Gaussian noise, rounded and clipped to the data's type."""

    unit: str = option(
        "sigma", "Give the noise as σ on a 0..255 scale, or as SNR in dB.", choices=("sigma", "snr")
    )
    level: float = option(25.0, "How much noise to add.", low=0, high=255, label="Noise")
    seed: int = option(0, _SEED_HELP, low=0, high=2**31 - 1)

    def sigma(self, clean: Data) -> float:
        """Return the noise's deviation on a 0..255 scale. For an SNR it is RMS · 10^(−dB / 20)."""
        if self.unit == "sigma":
            return self.level
        unknown = mask_with_non_finite(clean.pixels, clean.ignored())
        counted = True if unknown is None else ~unknown
        values = np.zeros(clean.pixels.shape, np.float32)
        np.divide(clean.pixels, np.float32(clean.span), out=values, where=counted)
        rms = math.sqrt(np.square(values, out=values).mean(dtype=np.float64, where=counted))
        return 255 * rms * 10 ** (-self.level / 20)

    def add_to(self, clean: Data) -> Pixels:
        """Return the data's values with this noise added. Ignored values stay as they are."""
        rng, pixels = np.random.default_rng([self.seed, 1]), clean.pixels
        deviation = np.float32(self.sigma(clean) / 255 * (clean.span / peak(pixels.dtype)))
        noisy = np.empty_like(pixels)
        for rows in row_bands_of(pixels):
            noise = deviation * rng.standard_normal(pixels[rows].shape, np.float32)
            if clean.is_picture:
                noisy[rows] = from_unit(to_unit(pixels[rows]) + noise, pixels.dtype)
            else:
                values = pixels[rows] + noise.astype(np.float64) * peak(pixels.dtype)
                noisy[rows] = cast_to(values, pixels.dtype, avoiding=clean.no_data)
        if (ignored := clean.ignored()) is not None:
            np.copyto(noisy, pixels, where=ignored)
        return noisy


@dataclass(frozen=True, kw_only=True)
class Hole(Options):
    """One missing square, whose place and size are shares of the picture's shorter side."""

    top: float = option(0.375, "Where it begins, from above.", low=0, high=0.99)
    left: float = option(0.375, "Where it begins, from the left.", low=0, high=0.99)
    side: float = option(0.25, "Its height and width.", low=0.01, high=0.99)

    def generate(self, shape: tuple[int, ...], axes: tuple[str, ...] = PICTURE_AXES) -> Missing:
        """Return a mask of the square, which runs through all slices and channels."""
        top, left, side = (
            round(min(shape[:2]) * each) for each in (self.top, self.left, self.side)
        )
        missing = np.zeros((*shape[:2], *[1] * (len(axes) - 2)), bool)
        missing[top : top + side, left : left + side] = True
        return missing


@dataclass(frozen=True)
class Damage:
    """A mask and a noise to apply to clean data. It depends on no other data, nor on the method."""

    mask: MaskRecipe | Hole | None = None
    noise: NoiseRecipe | None = None

    def at(self, levels: Mapping[str, Value], fixed: Collection[str] = ()) -> "Damage":
        """Return this damage at the `levels` of one point of a sweep.

        Their keys are "missing", "noise", "snr" or "seed". The "mask" or the "noise" keeps its seed
        if it is `fixed`.
        """
        mask, noise = self.mask, self.noise
        if "missing" in levels:
            recipe = mask if isinstance(mask, MaskRecipe) else MaskRecipe()
            mask = replace(recipe, rate=float(levels["missing"]))
        for name, unit in (("noise", "sigma"), ("snr", "snr")):
            if name in levels:
                noise = replace(noise or NoiseRecipe(), unit=unit, level=float(levels[name]))
        if "seed" in levels and isinstance(mask, MaskRecipe) and "mask" not in fixed:
            mask = replace(mask, seed=int(levels["seed"]))
        if "seed" in levels and noise and "noise" not in fixed:
            noise = replace(noise, seed=int(levels["seed"]))
        return Damage(mask, noise)

    def apply(
        self, name: str, clean: Data, missing: Missing | None = None, noisy: Pixels | None = None
    ) -> Task:
        """Return an experiment's task: `clean` with noise added and its missing values set to 0.

        `missing` replaces the generated mask, and `noisy` the noisy values, where the caller has
        them already.
        """
        if missing is None and self.mask:
            missing = self.mask.generate(clean.pixels.shape, clean.axes)
        pixels = clean.pixels
        if self.noise:
            pixels = self.noise.add_to(clean) if noisy is None else noisy
        if missing is not None:
            missing = missing if (ignored := clean.ignored()) is None else missing & ~ignored
            pixels = np.where(missing, pixels.dtype.type(0), pixels)
        sigma = self.noise.sigma(clean) if self.noise else 0.0
        return Task(name, replace(clean, pixels=pixels), missing, sigma, clean.pixels)
