"""An instrument's white noise in each band or channel, and the transform that evens it out.

A channel has either Gaussian noise of one deviation, or shot noise, whose variance rises in a
straight line with the level. After `stabilise`, the noise has a deviation of 1 everywhere, so the
result depends neither on the data's offset nor on its unit.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Floats, Missing, Pixels, row_bands_of
from ctn_gui.core.geometry.box import Box, part_of

_ANSCOMBE_AT_ZERO = 2 * math.sqrt(3 / 8)
# Bias is corrected at these stabilised levels, from darkness up to about nine photons, as far as it
# shows in many more values than the prior count.
_KNOTS, _PRIOR_COUNT = _ANSCOMBE_AT_ZERO + np.array([0, 0.12, 0.35, 0.8, 1.6, 3, 5]), 300
# Rounding to whole counts is dithered if the shot noise is at least this many counts. Weaker noise
# would be replaced by almost as much dither.
_DITHERED_FROM = 1.0
# The steps of a low-discrepancy sequence along rows, columns and any further axis.
_DITHER_STEPS = (0.7548776662, 0.5698402910, 0.6180339887)


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Each array has the data's axes, with a length of 1 along those that hold no channels."""

    zero: NDArray[np.float64]  # the level at which shot noise vanishes, or any typical level
    scale: NDArray[np.float64]  # the signal of one photon, or the Gaussian noise's deviation
    is_shot: Missing
    is_noisy: Missing  # False for a channel whose noise is too faint to remove
    deviation: float  # the root mean square of the noise, in the data's own units

    @property
    def is_uniform(self) -> bool:
        """Whether the noise is about the same at every level and in every channel."""
        return not self.is_shot.any() and self.scale.max() <= 2 * self.scale.min()

    def stabilise(self, values: Pixels, block: Box) -> Floats:
        """Return a block of the data with noise of deviation 1 (Anscombe 1948).

        Read noise can take a value below `zero`. There the transform goes on as a straight line.
        """
        zero, scale, is_shot = self._for(block, values.shape)
        stable = np.empty(values.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):  # a missing place can hold anything
            for rows in row_bands_of(values):
                counts = (values[rows] - zero[rows]) / scale[rows]
                if self.is_shot.any():
                    curve = 2 * np.sqrt(counts.clip(min=0) + 3 / 8)
                    curve += counts.clip(max=0) * (2 / _ANSCOMBE_AT_ZERO)
                    counts = np.where(is_shot[rows], curve, counts)
                stable[rows] = counts
        return stable

    def unstabilise(self, stable: Pixels, block: Box, dtype: np.dtype) -> NDArray[np.float64]:
        """Return denoised values in the data's units, ready to be rounded to `dtype`.

        The plain inverse would darken faint areas. This is the unbiased one of Mäkitalo and Foi
        (2011, 2013). Rounding would bias a faint, even background too, so it is dithered.
        """
        zero, scale, is_shot = self._for(block, stable.shape)
        if not self.is_shot.any():
            return zero + scale * stable
        d, root = stable.clip(min=_ANSCOMBE_AT_ZERO).astype(np.float64), math.sqrt(3 / 2)
        counts = d**2 / 4 + root / (4 * d) - 11 / (8 * d**2) + 5 * root / (8 * d**3) - 1 / 8
        values = zero + scale * np.where(is_shot, counts, stable)
        if dtype.kind in "iu" and self.deviation >= _DITHERED_FROM:
            values += is_shot * _dither(stable.shape)
        return values

    def without_bias(self, estimate: Pixels, stable: Floats, used: Missing, block: Box) -> Pixels:
        """Shift an estimate of `stable`, so that at each level both have the same mean.

        A few photons are far from Gaussian even when stabilised, and a denoiser then takes some
        of them for outliers. Only the `used` values are compared and changed.
        """
        used = used & self._for(block, estimate.shape)[2] & (estimate < _KNOTS[-1])
        levels = estimate[used].clip(min=_ANSCOMBE_AT_ZERO)
        errors = stable[used] - levels
        tents = (np.interp(levels, _KNOTS, peak) for peak in np.eye(len(_KNOTS)))
        shifts = [tent @ errors / (tent.sum() + _PRIOR_COUNT) for tent in tents]
        estimate[used] = levels + np.interp(levels, _KNOTS, shifts)
        return estimate

    def _for(self, block: Box, shape: tuple[int, ...]) -> list[Pixels]:
        """Return `zero`, `scale` and `is_shot` for each value of a block."""
        parts = (part_of(each, block) for each in (self.zero, self.scale, self.is_shot))
        return [np.broadcast_to(each, shape) for each in parts]


def _dither(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return a fine, even pattern of values between −½ and ½."""
    phase = np.zeros(())
    for axis, places in enumerate(np.indices(shape, sparse=True)):
        phase = phase + places * _DITHER_STEPS[min(axis, 2)]
    return 0.99 * (phase % 1 - 0.5)
