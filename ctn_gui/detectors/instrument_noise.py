"""Fitting a `NoiseModel` to a picture or a stack, from the variance of its blocks at each level."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ctn_gui.core.damage.noise_level import tensor_sigma
from ctn_gui.core.damage.noise_model import NoiseModel
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Missing, mask_union
from ctn_gui.detectors.background import constant_background
from ctn_gui.detectors.block_powers import BlockPowers, Doubles, block_powers

_MOST_BINS, _BLOCKS_IN_A_BIN = 24, 20
# Of the blocks at one level, this share with the least texture is used.
_QUIET_SHARE = 0.4
# Shot noise must raise the variance by this factor, and by so many standard errors.
_LEAST_RISE, _LEAST_EVIDENCE = 1.5, 5
# A channel gets a curve of its own if the common one is off by this much in log variance.
_TOLERANCE = 0.25
# A block looks white if its middle frequencies have at most this many times the power of the
# highest. Four in five blocks of pure noise do, and one in four of a typical clean photograph.
_WHITE_RATIO = 1.4
# These shares of blocks must look white: by themselves, or beside a telling curve of shot noise in
# a picture of 8 bits, or of more. Such a curve rises by this factor, and fits this closely.
_SURELY_WHITE, _WHITE_IN_8_BITS, _WHITE_IN_MORE = 0.58, 0.45, 0.25
_TELLING_RISE, _TELLING_MISFIT = 8, 0.1**2
_CLIPPED_SHARE, _RISE_FROM_CLIPPING, _MOST_PHOTONS_AT_FLOOR = 0.002, 4, 0.6
# Noise is removed from these numbers of steps between values on, and from this share of the range.
_FAINTEST_STEPS, _FAINTEST_SHARE = (0.4, 1), 1e-6


class InstrumentNoise(NamedTuple):
    """What was found out about the noise of a picture or a stack."""

    model: NoiseModel | None  # None for a picture that is left to the noise network
    background: Missing | None  # exactly constant, so without noise


@dataclass(frozen=True)
class _Curve:
    """The variance at each level."""

    level: float
    variance: float  # at that level
    gain: float = 0.0  # its slope
    is_telling: bool = False  # whether only shot noise would follow a line so far and so closely

    def at(self, levels: Doubles) -> Doubles:
        """Return the variance at some levels."""
        return np.maximum(self.variance + self.gain * (levels - self.level), 1e-6 * self.variance)


@dataclass(frozen=True)
class _Floor:
    """The data's lowest value, at which many values pile up."""

    level: float
    gap: float  # to the next value

    def is_darkness(self, curve: _Curve) -> bool:
        """Tell whether this is the level of no photon, with the next value one photon above."""
        photons = curve.at(np.array(self.level)) / curve.gain**2
        return bool(photons < _MOST_PHOTONS_AT_FLOOR and self.gap > curve.gain / 2)


@dataclass(frozen=True, eq=False)
class _Bins:
    """The measured variance at a few levels, from low to high."""

    level: Doubles
    variance: Doubles
    freedom: Doubles

    def misfit(self, curve: _Curve) -> float:
        """Return the mean square of a curve's error in log variance."""
        # Near darkness, a tiny error in the line's offset would be a large one in its logarithm.
        floor = 0.1 * curve.gain**2
        errors = np.log((self.variance + floor) / (curve.at(self.level) + floor))
        return float(np.average(errors**2, weights=self.freedom))


def instrument_noise(data: Data, unseen: Missing | None) -> InstrumentNoise:
    """Measure the noise of each band or channel, from the values that are not `unseen`.

    A stack always gets a model. A picture gets one only for white noise, and not for even noise
    between a true black and white. The noise network is trained on those other pictures.
    """
    powers = block_powers(data, unseen)
    whiteness = _whiteness(powers) if data.is_picture else 1.0
    if whiteness < (_WHITE_IN_8_BITS if data.pixels.dtype == np.uint8 else _WHITE_IN_MORE):
        return InstrumentNoise(None, None)
    if (background := constant_background(data, unseen)) is not None:
        unseen = mask_union(unseen, background)
        powers = block_powers(data, unseen)
        whiteness = _whiteness(powers)
    distinct, counts = np.unique(sample(data.pixels, unseen), return_counts=True)
    values = distinct.astype(np.float64)
    is_piled_up = len(values) > 1 and counts[0] > _CLIPPED_SHARE * counts.sum()
    floor = _Floor(values[0], values[1] - values[0]) if is_piled_up else None
    curves, shape = [_Curve(0, 0)], (1,) * data.pixels.ndim
    if powers is not None:
        curves, shape = _curves(powers, floor), powers.channel_shape
    elif len(values) > 1:
        curves = [_Curve(float(values.mean()), tensor_sigma(data, unseen) ** 2)]
    model = _model(curves, shape, values)
    if not data.is_picture:
        return InstrumentNoise(model, background)
    if whiteness < _SURELY_WHITE and not all(curve.is_telling for curve in curves):
        return InstrumentNoise(None, None)
    if not model.is_noisy.any() or (model.is_uniform and _has_ends(data)):
        return InstrumentNoise(None, background)
    return InstrumentNoise(model, background)


def _has_ends(picture: Data) -> bool:
    """Tell whether a picture has 8 bits, or its noise is cut off at black or white."""
    at_an_end = np.isin(sample(picture.pixels), picture.black_and_white)
    return picture.pixels.dtype == np.uint8 or bool(at_an_end.mean() > _CLIPPED_SHARE)


def _whiteness(powers: BlockPowers | None) -> float:
    """Return the share of blocks with about as much power at the highest frequencies as below."""
    if powers is None:
        return 0.0
    return float(np.mean((powers.middle <= _WHITE_RATIO * powers.high)[powers.usable]))


def _curves(powers: BlockPowers, floor: _Floor | None) -> list[_Curve]:
    """Return each channel's curve. Like channels share one, which keeps their values in step."""
    together = _binned(powers, slice(None))
    assert together is not None
    common, curves = _fitted(together, floor), []
    for channel in range(powers.level.shape[1]):
        curve = common
        if (bins := _binned(powers, slice(channel, channel + 1))) is not None:
            own, chance = _fitted(bins, floor), 30 / bins.freedom.sum()
            if bins.misfit(common) > bins.misfit(own) + _TOLERANCE**2 + chance:
                curve = own
        elif len(levels := powers.level[powers.whole[:, channel], channel]) >= _BLOCKS_IN_A_BIN:
            curve = _Curve(float(levels.mean()), 0)  # the channel is constant
        curves.append(curve)
    return curves


def _binned(powers: BlockPowers, channels: slice) -> _Bins | None:
    """Average the quietest blocks of some channels at each level. Return None if they are few."""
    usable = powers.usable[:, channels]
    level, high, middle = (
        each[:, channels][usable] for each in (powers.level, powers.high, powers.middle)
    )
    if len(level) < 4:
        return None
    count = min(_MOST_BINS, max(1, len(level) // _BLOCKS_IN_A_BIN))
    rows = []
    for members in np.array_split(np.argsort(level, kind="stable"), count):
        quiet = members[np.argsort(middle[members], kind="stable")]
        quiet = quiet[: math.ceil(_QUIET_SHARE * len(quiet))]
        # A hot pixel must not count, but a mean is needed: single photons have no telling median.
        variance = np.minimum(high[quiet], 6 * np.quantile(high[quiet], 0.75)).mean()
        rows.append((level[quiet].mean(), variance, powers.freedom * len(quiet)))
    levels, variances, freedom = np.transpose(rows)
    return _Bins(levels, np.maximum(variances, 1e-9 * variances.max() + 1e-300), freedom)


def _fitted(bins: _Bins, floor: _Floor | None) -> _Curve:
    """Return a rising line if the variance plainly follows one, and otherwise a constant."""
    middle = float(np.average(bins.level, weights=bins.freedom))
    flat = _Curve(middle, float(np.median(bins.variance)))
    if len(bins.level) < 4 or not (width := float(np.ptp(bins.level))):
        return flat
    design = np.stack([np.ones_like(bins.level), (bins.level - middle) / width], axis=1)
    expected = bins.variance
    for _ in range(4):  # a variance's error is in proportion to it, so the weights follow the fit
        weights = np.sqrt(bins.freedom / 2) / expected
        weighted, targets = design * weights[:, None], bins.variance * weights
        line = np.linalg.lstsq(weighted, targets)[0]
        expected = np.maximum(design @ line, 0.2 * bins.variance)
    scatter = max(1, np.square(weighted @ line - targets).sum() / (len(targets) - 2))
    centred = design[:, 1] - np.average(design[:, 1], weights=(weights / weights.max()) ** 2)
    evidence = line[1] * np.linalg.norm(centred * weights) / math.sqrt(scatter)
    lowest, highest = design[[0, -1]] @ line
    if evidence < _LEAST_EVIDENCE or highest < _LEAST_RISE * lowest or line[0] <= 0:
        return flat
    curve = _Curve(middle, float(line[0]), float(line[1] / width))
    if floor and highest < _RISE_FROM_CLIPPING * lowest and not floor.is_darkness(curve):
        return flat  # Gaussian noise that is cut off at black has less variance there too
    chance = 2 / bins.freedom.mean()
    telling = highest > _TELLING_RISE * lowest and bins.misfit(curve) < _TELLING_MISFIT + chance
    return replace(curve, is_telling=bool(telling))


def _model(curves: list[_Curve], shape: tuple[int, ...], values: Doubles) -> NoiseModel:
    """Join the channels' curves. `values` is a sorted sample of the distinct values."""
    level, variance, gain = (
        np.reshape([getattr(each, name) for each in curves], shape).astype(np.float64)
        for name in ("level", "variance", "gain")
    )
    faintest = 1.0
    if len(values) > 1:
        step, span = np.diff(values).min(), np.ptp(np.quantile(values, (0.001, 0.999)))
        faintest = np.clip(span / 255, *np.multiply(_FAINTEST_STEPS, step))
        faintest = max(faintest, _FAINTEST_SHARE * span)
        # Single photons are noise however seldom they come.
        variance_needed = np.where(gain > step / 2, 0, faintest**2)
    else:
        variance_needed = np.full(shape, np.inf)
    is_noisy = variance > variance_needed
    is_shot = is_noisy & (gain > 0)
    return NoiseModel(
        zero=level - np.divide(variance, gain, out=np.zeros(shape), where=is_shot),
        scale=np.where(is_shot, gain, np.maximum(np.sqrt(variance), faintest)),
        is_shot=is_shot,
        is_noisy=is_noisy,
        deviation=float(np.sqrt(variance.mean())),
    )
