"""Damaging a clean picture on purpose, so that the repair can be scored."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctn_gui.core import masks
from ctn_gui.core.levels import unit_span
from ctn_gui.core.options import AUTO, Options, option
from ctn_gui.core.pixels import Missing, Pixels, from_unit, row_bands, to_unit
from ctn_gui.core.task import Task

_SEED_HELP = "The same seed gives the same damage."


@dataclass(frozen=True, kw_only=True)
class MaskRecipe(Options):
    pattern: str = option("pixels", "The shape of what goes missing.", choices=masks.PATTERNS)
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

    def generate(self, shape: tuple[int, ...]) -> Missing:
        size = None if self.size == "auto" else self.size
        rng = np.random.default_rng([self.seed, 0])
        return masks.generate(self.pattern, shape, self.rate, rng, size)


@dataclass(frozen=True, kw_only=True)
class NoiseRecipe(Options):
    """White Gaussian noise, rounded and clipped as the picture's own type demands."""

    unit: str = option(
        "sigma", "Give the noise as σ on a 0..255 scale, or as SNR in dB.", choices=("sigma", "snr")
    )
    level: float = option(25.0, "How much noise to add.", low=0, high=255, label="Noise")
    seed: int = option(0, _SEED_HELP, low=0, high=2**31 - 1)

    def sigma(self, clean: Pixels, ignored: Missing | None = None) -> float:
        """The deviation on a 0..255 scale. For an SNR it is RMS · 10^(−dB / 20)."""
        if self.unit == "sigma":
            return self.level
        values = np.nan_to_num(to_unit(clean), copy=False, posinf=0, neginf=0)
        counted = True if ignored is None else ~ignored
        rms = math.sqrt(np.square(values, out=values).mean(dtype=np.float64, where=counted))
        return 255 * rms / unit_span(clean, ignored) * 10 ** (-self.level / 20)

    def add_to(self, clean: Pixels, ignored: Missing | None = None) -> Pixels:
        rng = np.random.default_rng([self.seed, 1])
        deviation = np.float32(self.sigma(clean, ignored) / 255 * unit_span(clean, ignored))
        noisy = np.empty_like(clean)
        for rows in row_bands(*clean.shape[:2]):
            band = to_unit(clean[rows])
            band += deviation * rng.standard_normal(band.shape, np.float32)
            noisy[rows] = from_unit(band, clean.dtype)
        if ignored is not None:
            np.copyto(noisy, clean, where=ignored)
        return noisy


def damaged_task(
    name: str,
    clean: Pixels,
    missing: Missing | None = None,
    noise: NoiseRecipe | None = None,
    ignored: Missing | None = None,
    noisy: Pixels | None = None,
) -> Task:
    """An experiment: `clean` with noise added and its missing values blanked.

    `ignored` values are spared. `noisy` is the picture with that noise, if it is at hand.
    """
    pixels = clean if noise is None else noise.add_to(clean, ignored) if noisy is None else noisy
    if missing is not None:
        missing = missing if ignored is None else missing & ~ignored
        pixels = np.where(missing, pixels.dtype.type(0), pixels)
    sigma = noise.sigma(clean, ignored) if noise else 0.0
    return Task(name, pixels, missing, sigma, clean, ignored)
