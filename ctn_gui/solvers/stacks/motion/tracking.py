"""Filling a clip's holes along the optical flow. Squared errors are on a scale of 0 to 255."""

from collections.abc import Iterator, Mapping
from itertools import islice

import cv2
import numpy as np

from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.geometry.box import bounding_box, expanded
from ctn_gui.solvers.stacks.motion.flow import Clip, places_in, sample
from ctn_gui.tensor.work import Work

# A hole's pixels are looked for in the frames that are so many away.
_DISTANCES = (1, 2, 3, 4, 6, 8, 11, 15, 20)
# A match is judged on the observed pixels within about this reach, which are averaged in cells.
_RIM, _CELL = 12, 4
# The error that is assumed where nothing is observed to judge by, as in a lost frame.
_UNKNOWN_ERROR = 30.0
# At the first error a sample is worth as much as a guess. At the second it is of another scene.
_GUESS_ERROR, _CUT_ERROR = 72.0, 600.0
# Samples whose variance is this large are together worth no more than a guess.
_GUESS_VARIANCE = 100.0
# From one frame to the next, a guess keeps this share of its weight, or half of it at this error.
_MEMORY, _HALVING_ERROR = 0.95, 40.0
# A frame needs no guess of its own while one of this weight reaches it, or if nearly all is seen.
_ENOUGH_CARRIED, _NEARLY_SEEN = 0.6, 0.02
_SMOOTH_FILL_WEIGHT = 0.01


class Tracker:
    """Gathers what the other frames of a clip show of each frame's holes.

    Its work covers only `box`, the rows and columns of the holes and their rim.
    """

    def __init__(self, clip: Clip) -> None:
        self._clip = clip
        ever_hidden = np.asarray(clip.holes.any(axis=0))
        self.box = expanded(bounding_box(ever_hidden), _RIM, ever_hidden.shape)
        self._holes, self._frames = clip.holes[:, *self.box], clip.frames[:, *self.box]
        self._places = places_in(self.box)
        # The mean of each pixel's samples, and its weight. A guess has the weight 1.
        self._means = np.zeros_like(self._frames)
        self._weights = np.zeros_like(self._frames[..., :1])
        # For each way: the share of its weight that a guess keeps, coming from the frame that way.
        self._kept = {way: np.zeros_like(self._weights) for way in (1, -1)}

    def gather(self) -> Work[None]:
        """Follow each frame's holes both ways, and average them wherever they come into view."""
        for index in np.flatnonzero(self._holes.any(axis=(1, 2))).tolist():
            total, sums = np.full_like(self._weights[0], 1e-9), np.zeros_like(self._means[0])
            squares = np.zeros_like(total)
            for way in (1, -1):
                for values, weights in self._samples(index, way):
                    total += weights
                    sums += weights * values
                    squares += weights * _mean_square(values)
            self._means[index] = means = sums / total
            # A flat rim matches at any shift. A wrong flow then shows in samples that disagree.
            inside = total * self._holes[index, ..., None]
            variance = _local_mean((squares / total - _mean_square(means)) * inside, inside)
            self._weights[index] = total / (1 + total * np.square(variance / _GUESS_VARIANCE))
            yield index / len(self._holes)

    def _samples(self, index: int, way: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield a frame's box as later or earlier frames show it, with h × w × 1 weights."""
        clip, hole = self._clip, self._holes[index]
        path = islice(clip.follow(index, self._places, way), _DISTANCES[-1])
        errors = np.zeros_like(self._weights[index])
        for distance, (other, places) in enumerate(path, 1):
            if distance not in _DISTANCES:
                continue
            visible = clip.is_visible(other, places)
            if distance > 1 and not (visible & hole).any():
                continue
            values = sample(clip.frames[other], places, cubic=True)
            near, overall = _mismatch(self._frames[index] - values, visible & ~hole)
            if overall > _CUT_ERROR:
                return
            # A path that has gone wrong once stays wrong, however well it matches later.
            errors = np.maximum(errors, near)
            if distance == 1:
                self._kept[way][index] = _MEMORY / (1 + np.square(errors / _HALVING_ERROR))
            weights = np.square(_GUESS_ERROR / (errors + (4 + 2 * distance)))
            yield values, weights * visible[..., None]

    def key_frames(self) -> list[int]:
        """Return the frames that need a guess of their own, since too little of others arrives."""
        keys, carried = [], 0.0
        for index, hole in enumerate(self._holes):
            unseen = hole / (1 + self._weights[index, ..., 0])
            if hole.all() or unseen.sum() <= _NEARLY_SEEN * hole.sum():
                carried = 0.0
                continue
            carried *= float(np.average(self._kept[-1][index, ..., 0], weights=unseen))
            if carried < _ENOUGH_CARRIED:
                keys.append(index)
                carried = 1.0
        return keys

    def blend(self, guesses: Mapping[int, Floats]) -> Floats:
        """Return the box of every frame, filled from its samples and from key frames' `guesses`.

        The guesses are carried along the flow both ways and averaged, so they do not flicker.
        """
        own = self._frames.copy()
        own_weights = np.full_like(self._weights, _SMOOTH_FILL_WEIGHT)
        for index, guess in guesses.items():
            own[index], own_weights[index] = guess[self.box], 1
        sums, total = own * own_weights, own_weights.copy()
        for way in (1, -1):
            for index, values, weights in self._carried(own, own_weights, way):
                sums[index] += values * weights
                total[index] += weights
        return (self._means * self._weights + sums / total) / (self._weights + 1)

    def _carried(
        self, own: Floats, own_weights: Floats, way: int
    ) -> Iterator[tuple[int, Floats, Floats]]:
        """Yield each frame's index, with the mean and the weight of the guesses from that way."""
        first, *others = range(len(own))[::-way]
        values, weights = own[first], own_weights[first]
        for index in others:
            places = self._places - self._places[0, 0] + self._clip.flows[way][index][self.box]
            values = sample(values, places, cubic=True)
            weights = sample(weights, places) * self._kept[way][index]
            yield index, values, weights
            weights = weights + own_weights[index]
            # Observed pixels replace what was carried, and holes average it with their own guess.
            shares = np.where(self._holes[index, ..., None], own_weights[index] / weights, 1)
            values = values + shares * (own[index] - values)


def _mean_square(values: Floats) -> Floats:
    """Return the mean square of the channels of h × w × C values from 0 to 1, as h × w × 1."""
    channels = values.shape[2]
    return np.square(values) @ np.full((channels, 1), 255**2 / channels, np.float32)


def _local_mean(weighted: Floats, weights: Floats) -> Floats:
    """Return the mean of 5 × 5 neighbours, from h × w × 1 weighted values and their weights."""
    sums, total = (cv2.blur(each, (5, 5)).clip(min=0) for each in (weighted, weights))
    return (sums / (total + 1e-9))[..., None]


def _mismatch(differences: Floats, compared: Missing) -> tuple[Floats, float]:
    """Return the mean squared difference at the `compared` pixels: near each pixel, and overall."""
    height, width = compared.shape
    counts = compared[..., None].astype(np.float32)
    squares = _mean_square(differences) * counts
    overall = float(squares.sum() + _UNKNOWN_ERROR) / float(counts.sum() + 1)
    cells = -(-width // _CELL), -(-height // _CELL)
    sums, total = (
        cv2.resize(each, cells, interpolation=cv2.INTER_AREA) for each in (squares, counts)
    )
    # Deep in a wide hole nothing is compared, and the overall error stands in.
    near = _local_mean(sums + 0.02 * overall, total + 0.02)
    return np.asarray(cv2.resize(near, (width, height)), np.float32)[..., None], overall
