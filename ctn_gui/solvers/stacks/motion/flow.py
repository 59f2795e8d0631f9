"""Optical flow in a clip with holes, and following one frame's pixels through the other frames."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.geometry.box import Box, whole
from ctn_gui.tensor.pyramid import overview
from ctn_gui.tensor.work import Work

# OpenCV's dense inverse search refuses, or reads outside, much smaller pictures.
_SMALLEST_SIDE = 48


class Clip:
    """The frames of a clip, and the flow from each to its neighbours.

    Attributes
    ----------
    frames : array, T × H × W × C
        The observed values, with a guess in the holes. At first that is a smooth fill.
    holes : array, T × H × W
        The pixels that lack any channel.
    flows : dict
        For each way through time, 1 and −1, an array of T × H × W × 2: how far each pixel moves
        right and down, to the next frame that way. `measure_flow` sets it.
    """

    def __init__(self, values: Floats, missing: Missing) -> None:
        """Take T × H × W × C values, which are 0 where they are `missing`. C is at most 3."""
        self.holes: Missing = np.asarray(missing.any(axis=3))
        self.frames = _interpolated(values, (~missing).astype(np.float32))
        self._kept = np.flatnonzero(~missing.all(axis=(1, 2, 3))).tolist()
        self._cross_fade_lost_frames()
        # A cubic sample beside a hole would partly show the guess.
        self._visible = np.stack([~_grown(each, 1) for each in self.holes]).view(np.uint8)
        self.flows = {way: np.zeros((*self.holes.shape, 2), np.float32) for way in (1, -1)}

    def _cross_fade_lost_frames(self) -> None:
        """Guess each wholly missing frame from the nearest kept ones."""
        frames, kept = self.frames, self._kept
        frames[: kept[0]], frames[kept[-1] :] = frames[kept[0]], frames[kept[-1]]
        for before, after in pairwise(kept):
            for lost in range(before + 1, after):
                share = (lost - before) / (after - before)
                frames[lost] = (1 - share) * frames[before] + share * frames[after]

    def measure_flow(self, rim: int) -> Work[None]:
        """Find the flow by dense inverse search (Kroeger et al. 2016).

        In the holes and a `rim` of so many pixels, that follows the guess and not the scene, so it
        is interpolated there. Across lost frames, the motion is taken to be steady.
        """
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        search.setFinestScale(0)
        search.setGradientDescentIterations(12)
        # Refinement would spread the guess's standstill into the scene.
        search.setVariationalRefinementIterations(0)
        greys, picture = _grey_bytes(self.frames), whole(self.holes.shape[1:])
        trusted = np.ones((*self.holes.shape, 1), np.float32)
        for done, (before, after) in enumerate(pairwise(self._kept)):
            flow = search.calc(greys[before], greys[after], None)[picture]  # type: ignore[call-overload]
            self.flows[1][before:after] = flow / (after - before)
            near = _grown(self.holes[before] | self.holes[after], rim)
            if near.mean() < 0.9:  # otherwise too little would be left to interpolate from
                trusted[before:after, near] = 0
            yield done / len(self._kept)
        self.flows[1] = _interpolated(self.flows[1] * trusted, trusted)
        pixels = places_in(picture)
        for index, flow in enumerate(self.flows[1][:-1], 1):
            # The way back is the inverse of the way there, found by one fixed-point step.
            self.flows[-1][index] = -sample(flow, pixels - flow)

    def follow(self, index: int, places: Floats, way: int) -> Iterator[tuple[int, Floats]]:
        """Follow h × w × 2 places of one frame. Yield each further frame's index and places."""
        for at in range(index, len(self.frames) - 1 if way > 0 else 0, way):
            places = places + sample(self.flows[way][at], places)
            yield at + way, places

    def is_visible(self, index: int, places: Floats) -> Missing:
        """Mark those of h × w × 2 places that lie on observed pixels of a frame."""
        return cv2.remap(self._visible[index], places, None, cv2.INTER_NEAREST).view(bool)


def places_in(box: Box) -> Floats:
    """Return the column and the row of each pixel of a box, h × w × 2."""
    return np.ascontiguousarray(np.mgrid[box][::-1].transpose(1, 2, 0), np.float32)


def sample(picture: Floats, places: Floats, cubic: bool = False) -> Floats:
    """Interpolate an H × W × C picture at h × w × 2 places."""
    kind = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    found = cv2.remap(picture, places, None, kind, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found, np.float32).reshape(*places.shape[:2], -1)


def _grown(marked: Missing, pixels: int) -> Missing:
    """Return an H × W mask, grown by so many pixels."""
    return cv2.dilate(marked.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)


def _interpolated(values: Floats, known: Floats) -> Floats:
    """Return T × H × W × C values with a smooth fill where `known` is 0."""
    planes = (torch.from_numpy(each).permute(0, 3, 1, 2) for each in (values, known))
    return overview(*planes).permute(0, 2, 3, 1).contiguous().numpy()


def _grey_bytes(frames: Floats) -> NDArray[np.uint8]:
    """Return the frames as the search takes them: grey, in 8 bits, and not too small."""
    grey = frames @ np.full(frames.shape[3], 1 / frames.shape[3], np.float32)
    low, high = np.quantile(grey[:, ::3, ::3], [0.001, 0.999]).tolist()
    grey = ((grey - low) * (255 / max(high - low, 1e-6))).clip(0, 255).round()
    padding = [(0, max(0, _SMALLEST_SIDE - side)) for side in grey.shape[1:]]
    return np.pad(grey.astype(np.uint8), [(0, 0), *padding], mode="edge")
