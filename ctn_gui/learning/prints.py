"""Simulated scans of old prints, for training. Pictures are square, H × W × C, from 0 to 1."""

import numpy as np

from ctn_gui.core.data.pixels import Floats
from ctn_gui.learning.compression import stored
from ctn_gui.learning.filters import blur, log_uniform, sharpened
from ctn_gui.learning.photographs import Rng


def old_print(clean: Floats, rng: Rng) -> Floats:
    """Turn a photograph into a soft, faded and toned print without grain, H × W × 3."""
    return _toned(_faded(clean, rng), rng)


def grainy_print(clean: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Return an old print of a photograph without grain, and a scan of it with grain."""
    grey = _faded(clean, rng)
    # Grain is strongest in the middle tones, where half of the silver is developed.
    strength = (grey * (1 - grey) + 0.03) ** np.float32(rng.uniform(0, 0.8))
    grain = _grain(len(grey), rng) * strength
    grain *= np.float32(log_uniform(1.5, 16, rng) / 255 / grain.std())
    both = _toned(np.stack([grey, (grey + grain).clip(0, 1)]), rng)
    planes = np.concatenate(list(both), axis=2)
    clean, scan = np.split(sharpened(planes, rng) if rng.random() < 0.35 else planes, 2, axis=2)
    if rng.random() < 0.3:  # the scanner's own noise
        scan = scan + rng.standard_normal(scan.shape, np.float32) * rng.uniform(0.001, 0.01)
    return clean, stored(scan, rng, jpeg=0.55, worst=55)


def _faded(clean: Floats, rng: Rng) -> Floats:
    """Return a soft grey version with less contrast, H × W × 1."""
    grey = clean @ rng.dirichlet((3, 4, 2)[: clean.shape[2]]).astype(np.float32)[:, None]
    if rng.random() < 0.7:
        grey = blur(grey, rng.uniform(0.3, 1.5))
    black, white = 0.25 * rng.random() ** 1.5, rng.uniform(0.6, 1)
    return (black + (white - black) * grey.clip(0, 1)) ** np.float32(
        np.exp(rng.uniform(-0.45, 0.5))
    )


def _toned(grey: Floats, rng: Rng) -> Floats:
    """Tint grey values, from a cold grey through sepia to an olive without blue in its shadows."""
    warmth = (1.6 * rng.random() ** 2.5 - 0.04) * np.array([0, rng.uniform(0.1, 0.55), 1], "f4")
    fog = 0.15 * rng.random() * warmth
    return ((grey ** (1 + warmth) - fog) / (1 - fog)).clip(0, 1)


def _grain(side: int, rng: Rng) -> Floats:
    """Return clumps of silver, some with the mottle or the weave of the paper: side × side × 1."""

    def clumps(width: float) -> Floats:
        """Return noise of deviation 1 that is blurred by `width`."""
        noise = blur(rng.standard_normal((side, side, 1), np.float32), width)
        return noise / noise.std()

    grain = clumps(log_uniform(0.3, 1.5, rng))
    if rng.random() < 0.4:  # a few grains are much plainer than the rest
        grain *= np.abs(grain) ** np.float32(rng.uniform(0, 0.7))
    if rng.random() < 0.5:
        grain += clumps(rng.uniform(1.2, 3)) * np.float32(rng.uniform(0.1, 0.5))
    if rng.random() < 0.12:
        y, x = np.indices((side, side, 1), np.float32)[:2]
        waves, frequency = int(rng.integers(2, 4)), 2 * np.pi / rng.uniform(2.5, 7)
        depth, heading = rng.uniform(0.3, 1.2), rng.uniform(0, np.pi)
        for angle in (heading + np.pi * np.arange(waves) / waves).tolist():
            along = np.float32(np.cos(angle)) * x + np.float32(np.sin(angle)) * y
            grain += depth * np.sin(frequency * along + 0.5 * clumps(4))
    return grain
