"""Structure propagation (Sun, Yuan, Jia and Shum 2005): continuing a picture along guide lines.

The picture is straightened along each line into a strip. Patches of the strip's known part are laid
along its unknown part, chosen by dynamic programming so that they agree with the rim and with each
other. The result is a band along the line, which the later stages treat as known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.texture_sources import GuideLine
from ctn_gui.solvers.texture.curves import (
    Curve,
    Mask,
    Points,
    cheapest_chain,
    fitted_curves,
    interpolate,
    lookup,
    runs_of,
)

# How far a band reaches to each side, and how far a line may be off its edge. Each is a share of
# the hole's depth, with the least and the most in pixels: a large hole is drawn at a low zoom.
_BAND, _REACH = (0.2, 10, 48), (0.1, 6, 20)
_SAMPLES_ACROSS = 12  # a wider band is compared at fewer of its pixels
_MOST_BARRED = 0.2  # the share of a patch that may be no source
# Beside the overlap of two patches: the weights of the rim, and of the profile that it suggests.
_RIM_WEIGHT, _PROFILE_WEIGHT = 3.0, 1.0
_ROUGHNESS = 3.0  # its weight in a profile, beside colour
# As shares of the cost of a good overlap: a source that is the hole's width away, a cut between two
# sources, a repeat, and chance in a new try.
_FAR_COST, _CUT_COST, _REPEAT_COST, _CHANCE = 3.0, 2.0, 1.0, 3.0
_GAP_COST, _LEAST_GAP_COST = 200.0, 0.1  # of a patch that would fill none of its pixels
_MOST_TINT, _TINT_COST = 0.12, 0.01
_CROSSING = 0.9  # two lines cross where the cosine of their angle is below this


@dataclass(frozen=True, eq=False)
class Structure:
    """What guide lines decide about a hole."""

    places: NDArray[np.intp]  # K × 2: the pixels of the bands
    origins: NDArray[np.intp]  # K × 2: where each was copied from
    values: Floats  # K × C
    # H × W × L: each pixel's signed distance from each line, as `Curve.coordinates` gives it.
    sides: Floats
    complete: bool  # every line had some of the picture to copy


def propagate(
    lines: Sequence[GuideLine],
    picture: Floats,
    depth: Floats,
    unknown: Mask,
    barred: Mask,
    chance: np.random.Generator | None,
) -> Structure | None:
    """Continue a picture into a hole along guide lines. Return None if no line is near the hole.

    `picture` is H × W × C, of about 0..1. The others are H × W: `depth` is 0 outside the hole,
    `unknown` pixels match anything, and `barred` ones are not copied. With `chance`, other patches
    than the very best may be chosen.
    """
    hole = depth > 0
    band, reach = (
        min(max(int(share * depth.max()), least), most) for share, least, most in (_BAND, _REACH)
    )
    curves = fitted_curves(lines, picture, depth, unknown, reach)
    if not curves:
        return None
    alongs, distances = zip(*(curve.coordinates(hole) for curve in curves), strict=True)
    sides = np.stack(distances, 2)
    owners = _owners(curves, alongs, sides, hole, band)

    found, complete = [(np.empty((0, 2), int),) * 2 + (picture[:0, 0],)], True
    for number, curve in enumerate(curves):
        places = np.argwhere(owners == number)
        others = np.delete(sides, number, axis=2)
        strip = _Strip(curve, band, picture, unknown, barred, others)
        if not len(strip.sources):
            complete &= not len(places)
            continue
        along, across = alongs[number][*places.T], sides[*places.T, number]
        for run in strip.gaps(along):
            inside = (along >= run[0]) & (along <= run[-1])
            origins, values = strip.copy(run, along[inside], across[inside], chance)
            usable = ~lookup(barred, origins, True)
            for other in np.moveaxis(others, 2, 0):
                usable &= ~(lookup(other, origins, np.nan) * other[*places[inside].T] < 0)
            found.append((places[inside][usable], origins[usable].round(), values[usable]))
    places, origins, values = (np.concatenate(each) for each in zip(*found, strict=True))
    return Structure(places, origins.astype(np.intp), values, sides, complete)


def _owners(
    curves: Sequence[Curve], alongs: Sequence[Floats], sides: Floats, hole: Mask, band: int
) -> NDArray[np.intp]:
    """Return, as H × W, the number of the line whose band fills each pixel, or -1.

    That is the nearest line. Where two lines cross, neither has a patch that shows both, so the
    very crossing is left to the network.
    """
    distances = np.nan_to_num(abs(sides[hole]), nan=np.inf)
    nearest = np.where(distances.min(1) <= band, distances.argmin(1), -1)
    tangents = [
        curve.tangents[along[hole].astype(int).clip(0, len(curve) - 1)]
        for curve, along in zip(curves, alongs, strict=True)
    ]
    for first, second in combinations(range(len(curves)), 2):
        crossing = abs((tangents[first] * tangents[second]).sum(1)) < _CROSSING
        nearest[crossing & (distances[:, [first, second]].max(1) < band / 2)] = -1
    owners = np.full(hole.shape, -1)
    owners[hole] = nearest
    return owners


class _Strip:
    """The picture along one curve, straightened, with the patches that may be copied from it.

    A patch is named by the place of its middle along the curve. It reaches `band` pixels in each
    direction, so neighbours that are `band` apart share half of their pixels.
    """

    def __init__(
        self, curve: Curve, band: int, picture: Floats, unknown: Mask, barred: Mask, others: Floats
    ) -> None:
        self._curve, self._band, self._picture, self._others = curve, band, picture, others
        self._every = max(1, round(band / _SAMPLES_ACROSS))
        self._across = np.linspace(-band, band, 2 * band // self._every + 1)
        # The margin lets a patch lie past the curve's ends.
        self._margin = 3 * band
        along = np.arange(-self._margin, len(curve) + self._margin)
        points = curve.at(along[:, None], self._across)
        beyond = ((along < 0) | (along >= len(curve)))[:, None]
        self._values = interpolate(picture, points)
        self._known = ~(lookup(unknown, points, True) | beyond)
        middles = np.arange(0, len(curve), self._every)
        shares = self._patches(lookup(barred, points, False) | beyond, middles).mean((1, 2))
        self.sources = middles[shares <= _MOST_BARRED]
        self._barred = lookup(barred, points, True) | beyond
        self._wanted = lookup(unknown, points, False) & ~beyond

    def gaps(self, along: Floats) -> list[NDArray[np.intp]]:
        """Return the middles of the patches for each stretch in which the places `along` lie."""
        step, wanted = self._band, np.zeros(len(self._curve), bool)
        wanted[along.astype(int).clip(0, len(wanted) - 1)] = True
        # Stretches whose patches would overlap are one chain.
        wanted = ndimage.maximum_filter1d(np.pad(wanted, step), 2 * step + 1)
        chains = []
        for run in runs_of(wanted):
            count = -(-(run.stop - run.start - step) // step)
            first = (run.start + run.stop - count * step) // 2 - step
            chains.append(first + step * np.arange(count + 1))
        return chains

    def copy(
        self,
        middles: NDArray[np.intp],
        along: Floats,
        across: Floats,
        chance: np.random.Generator | None,
    ) -> tuple[Points, Floats]:
        """Fill a chain of patches. Return the K × 2 origins and K × C values of K pixels in it."""
        chosen = self._choose(middles, chance)
        tints = self._tints(middles, chosen)
        position = (along - middles[0]) / self._band
        before = position.astype(int).clip(0, len(middles) - 2)
        # A long fade would blur the grain, so one patch gives way to the next within a few pixels.
        later = (3 * (position - before) - 1).clip(0, 1)[:, None]
        shifts = chosen - middles
        points = np.stack([self._curve.at(along + shifts[before + k], across) for k in (0, 1)])
        first, second = interpolate(self._picture, points, order=3)
        rows = np.interp(across, self._across, np.arange(len(self._across)))
        lighter = [interpolate(tints, np.stack([before + k, rows], 1)) for k in (0, 1)]
        values = (1 - later) * (first + lighter[0]) + later * (second + lighter[1])
        return np.where(later < 0.5, points[0], points[1]), values.astype(np.float32)

    def _choose(
        self, middles: NDArray[np.intp], chance: np.random.Generator | None
    ) -> NDArray[np.intp]:
        """Return the source of each patch in a chain, such that the chain's energy is least."""
        sources, half = self.sources, self._band // self._every
        patches = self._patches(self._values, sources)
        overlaps = _mean_squares(patches[:, half:], patches[:, :half])
        jumps = sources - sources[:, None] - self._band
        # A typical good overlap is the unit of the costs that do not come from the pixels.
        elsewhere = abs(jumps) > self._band / 2
        unit = float(np.quantile(overlaps[elsewhere], 0.1)) if elsewhere.any() else 0.0
        unit += 1e-6
        overlaps += unit * _CUT_COST * (abs(jumps) >= self._every)
        overlaps += unit * _REPEAT_COST * ((jumps < -1) & (jumps > -3 * self._band))

        own, known = self._patches(self._values, middles), self._patches(self._known, middles)
        costs = _RIM_WEIGHT * _mean_squares(own, patches, known)
        profiles = self._profiles(_with_roughness(own), known[:, 1:] & known[:, :-1])
        costs += _PROFILE_WEIGHT * _mean_squares(profiles, _with_roughness(patches).mean(1))
        costs += unit * _FAR_COST * abs(sources - middles[:, None]) / np.ptp(middles)
        # A pixel whose source is barred stays unfilled. Without this, a patch would match itself.
        wanted, barred = (
            self._patches(marks, places).reshape(len(places), -1).astype(np.float32)
            for marks, places in ((self._wanted, middles), (self._barred, sources))
        )
        costs += (_GAP_COST * unit + _LEAST_GAP_COST) * (wanted @ barred.T) / wanted.shape[1]
        for other in np.moveaxis(self._others, 2, 0):
            ours, theirs = (
                (lookup(other, self._curve.at(each, np.zeros(1)), np.nan) / self._band).clip(-1, 1)
                for each in (middles, sources)
            )
            costs += 4 * unit * np.nan_to_num(ours[:, None] - theirs) ** 2
        if chance:
            luck = chance.random(1 + len(self._curve) // (2 * self._band))
            costs += unit * _CHANCE * luck[sources // (2 * self._band)]
        return sources[cheapest_chain(costs, [overlaps] * (len(middles) - 1))[1]]

    def _profiles(self, own: Floats, known: Mask) -> Floats:
        """Return the features across each patch of a chain, K × N × F, as the rims suggest them.

        They keep the chain from drifting to a part of the curve where the edge has ended.
        """
        counts = known.sum(1)
        means = (own * known[..., None]).sum(1) / counts.clip(1)[..., None]
        profiles, numbers = own.mean(1), np.arange(len(own))
        for row, seen in enumerate(known.shape[1] / 4 <= counts.T):
            for channel in range(own.shape[3]) if seen.any() else ():
                there = means[seen, row, channel]
                profiles[:, row, channel] = np.interp(numbers, numbers[seen], there)
        return profiles

    def _tints(self, middles: NDArray[np.intp], chosen: NDArray[np.intp]) -> Floats:
        """Return the K × N × C colours to add across each patch, so that its seams do not show.

        They are the least-squares solution for the steps to the rim and between neighbours.
        """
        patches, half = self._patches(self._values, chosen), self._band // self._every
        known = self._patches(self._known, middles)[..., None]
        to_rim = ((self._patches(self._values, middles) - patches) * known).mean(1)
        steps = (patches[:-1, half:].mean(1) - patches[1:, :half].mean(1)).swapaxes(0, 1)
        # A large step is the edge of an object, which a tint would only smear.
        steps *= _shading_share(steps)
        to_rim *= _shading_share(to_rim / known.mean(1).clip(1e-6))
        differences = np.diff(np.eye(len(middles)), axis=0)
        weights = _RIM_WEIGHT * known.mean((1, 3)).T + _TINT_COST
        matrices = differences.T @ differences + weights[..., None] * np.eye(len(middles))
        targets = differences.T @ steps + _RIM_WEIGHT * to_rim.swapaxes(0, 1)
        tints = np.linalg.solve(matrices, targets).swapaxes(0, 1)
        # Tints that differ from row to row would draw streaks along the line.
        return ndimage.gaussian_filter1d(tints, 1.5, axis=1).clip(-_MOST_TINT, _MOST_TINT)

    def _patches(self, strip: NDArray[Any], middles: NDArray[np.intp]) -> NDArray[Any]:
        """Return the patches of a strip around some middles, as K × length × N × …."""
        half = self._every * np.arange(self._band // self._every)
        return strip[self._margin + middles[:, None] + np.r_[half - self._band, half]]


def _with_roughness(patches: Floats) -> Floats:
    """Return patches with their slopes along the curve as more channels, and one sample shorter.

    Without them, smooth patches would win everywhere.
    """
    return np.concatenate([patches[:, 1:], _ROUGHNESS * abs(np.diff(patches, axis=1))], 3)


def _shading_share(steps: Floats) -> Floats:
    """Return how much of each … × C step in colour is put down to shading, from 0 to 1."""
    return np.exp(-((abs(steps).max(-1, keepdims=True) / _MOST_TINT) ** 2))


def _mean_squares(first: Floats, second: Floats, weights: Mask | None = None) -> Floats:
    """Return the mean squared difference of each of K arrays from each of M, as K × M.

    `weights` has the shape of `first` without its colours, and marks the values that count.
    """
    counted = np.ones(first.shape) if weights is None else weights[..., None] * np.ones(first.shape)
    ours, theirs, counted = (
        each.reshape(len(each), -1).astype(np.float64) for each in (first, second, counted)
    )
    own = (counted * ours**2).sum(1, keepdims=True)
    other = (theirs**2).sum(1) if weights is None else counted @ (theirs**2).T
    return (own + other - 2 * (counted * ours) @ theirs.T).clip(0) / ours.shape[1]
