"""Guide lines as smooth curves that lie on the picture's own edges.

A point is (row, column). A place along a curve counts pixels from its start, and a place across
it counts pixels along its normal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ctn_gui.core.data.pixels import Floats
from ctn_gui.core.texture_sources import GuideLine

Points = NDArray[np.float64]  # … × 2
Mask = NDArray[np.bool_]

# A line is cut in two where the cosine of its turn is below this.
_CORNER = 0.75
_SHORTEST = 8
_SMOOTHING = 5.0  # pixels along a curve, over which the hand's tremor is averaged
_HEADING_LENGTH = 48  # an end points the way that so many of its last pixels do
# The search for the edge averages stretches of this length, and tries offsets this far apart.
_STRETCH, _OFFSET_STEP = 6, 0.5
# What a step sideways and the largest offset cost, as shares of the edge's contrast.
_STEP_COST, _OFFSET_COST = 0.4, 0.15
_STRAIGHT_STIFFNESS = 5.0  # a step costs so many times as much for a line that was drawn straight
_FAINTEST_EDGE = 0.004
# Slopes show an edge if their mean along a curve is this many standard errors from 0.
_SIGNIFICANT = 4.0
_WING = 24  # pixels beyond each rim that tell how the edge bends


@dataclass(frozen=True, eq=False)
class Curve:
    """A curve as T × 2 points, which are one pixel apart."""

    points: Points

    @classmethod
    def through(cls, corners: Points) -> "Curve":
        """Return the curve that runs straight from each of N × 2 corners to the next."""
        lengths = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
        along = np.arange(int(lengths[-1]) + 1)
        return cls(np.stack([np.interp(along, lengths, axis) for axis in corners.T], 1))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def tangents(self) -> Points:
        """The T × 2 unit vectors along the curve."""
        steps = np.gradient(self.points, axis=0)
        return steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-9)

    @cached_property
    def normals(self) -> Points:
        """The T × 2 unit vectors across the curve."""
        return self.tangents[:, ::-1] * (1, -1)

    def at(self, along: NDArray[Any], across: NDArray[Any]) -> Points:
        """Return the points at these places along and across the curve, which broadcast."""
        nearest = np.rint(along).astype(int).clip(0, len(self) - 1)
        ahead = (along - nearest)[..., None] * self.tangents[nearest]
        return self.points[nearest] + ahead + across[..., None] * self.normals[nearest]

    def coordinates(self, hole: Mask) -> tuple[Floats, Floats]:
        """Return each pixel's place along the curve, and its signed distance from it, as H × W.

        Past an end of the curve, a pixel of the hole is on neither side, so its distance is NaN.
        Any other pixel there keeps its side, and counts as far away.
        """
        shape = hole.shape
        numbers = np.full(shape[:2], -1, np.int32)
        inside = is_inside(self.points, shape)
        numbers[*np.rint(self.points[inside]).astype(int).T] = np.flatnonzero(inside)
        nearest = numbers[*ndimage.distance_transform_edt(numbers < 0, None, False, True)]
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        down, right = rows - self.points[:, 0][nearest], columns - self.points[:, 1][nearest]
        sine, cosine = (axis[nearest] for axis in self.tangents.T)
        along, across = nearest + down * sine + right * cosine, down * cosine - right * sine
        past = (along < -1) | (along > len(self))
        across[past] = np.where(hole[past], np.nan, np.copysign(max(shape), across[past]))
        return along.astype(np.float32), across.astype(np.float32)

    def smoothed(self) -> "Curve":
        """Return the curve without its small wiggles. A straight one stays as it is."""
        margin = int(4 * _SMOOTHING)
        longer = np.pad(self.points, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
        return self.through(ndimage.gaussian_filter1d(longer, _SMOOTHING, 0)[margin:-margin])


def is_inside(points: Points, shape: tuple[int, ...]) -> Mask:
    """Tell, for each point, whether it lies on a pixel of a picture of this shape."""
    return np.all((points > -0.5) & (points < np.subtract(shape[:2], 0.5)), axis=-1)


def lookup(plane: NDArray[Any], points: Points, outside: Any) -> NDArray[Any]:
    """Return the values of an H × W array at the pixels nearest to some points, or `outside`."""
    rows, columns = np.moveaxis(np.rint(points).astype(int), -1, 0)
    values = plane[rows.clip(0, len(plane) - 1), columns.clip(0, plane.shape[1] - 1)]
    return np.where(is_inside(points, plane.shape), values, outside)


def interpolate(picture: Floats, points: Points, order: int = 1) -> Floats:
    """Return the colours of an H × W × C picture at some points, by splines of this order."""
    places = np.moveaxis(points, -1, 0)
    planes = np.moveaxis(picture, 2, 0)
    return np.stack(
        [ndimage.map_coordinates(each, places, order=order, mode="nearest") for each in planes], -1
    )


def runs_of(marked: Mask) -> list[slice]:
    """Return the unbroken runs of true values in a row."""
    ends = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(slice, ends[::2], ends[1::2]))


def fitted_curves(
    lines: Sequence[GuideLine], picture: Floats, depth: Floats, unknown: Mask, reach: float
) -> list[Curve]:
    """Return the curves of the lines in or beside a hole, each moved onto the edge that it follows.

    `picture` is H × W × C. Of the H × W arrays, `depth` is 0 outside the hole, and `unknown` pixels
    say nothing about an edge. An edge is sought within `reach` pixels. A line's ends go on
    straight, to find more of the edge to copy.
    """
    hole = depth > 0
    drawn = [curve for line in lines for curve in _smooth_parts(line, hole.shape)]
    near = ndimage.maximum_filter(hole, 2 * int(max(reach, depth.max())) + 1) if drawn else hole
    curves = []
    for curve in drawn:
        if not lookup(near, curve.points, False).any():
            continue
        others = [each.points for each in drawn if each is not curve]
        is_straight = np.ptp(curve.points @ curve.normals[0]) < 1
        stiffness = _STRAIGHT_STIFFNESS if is_straight else 1.0
        curve = _extended(curve, hole, others, 4 * reach, _WING + 2 * reach)
        curve = _tilted(curve, picture, unknown, reach)
        curve = _evened(_snapped(curve, picture, unknown, reach, stiffness), hole, 0.6 * reach)
        # The direction is better known now, so the ends can go further.
        curve = _extended(curve, hole, others, 0, max(hole.shape))
        curves.append(_snapped(curve, picture, unknown, reach / 2, stiffness))
    return curves


def _smooth_parts(line: GuideLine, shape: tuple[int, ...]) -> Iterator[Curve]:
    """Yield the parts of a line that lie in the picture, cut at its sharp corners."""
    corners = np.array(line)
    points = Curve.through(corners).points
    if len(points) < _SHORTEST:
        return
    # A turn is measured over a few pixels, so that a tremor of the hand is no corner.
    span = _SHORTEST
    chords = points[span:] - points[:-span]
    chords /= np.linalg.norm(chords, axis=1, keepdims=True).clip(1e-9)
    turns = (chords[span:] * chords[:-span]).sum(1)
    cuts = [span + run.start + int(turns[run].argmin()) for run in runs_of(turns < _CORNER)]
    for start, stop in pairwise([0, *cuts, len(points)]):
        part = points[start : stop + 1]
        for run in runs_of(is_inside(part, shape)):
            if len(part[run]) >= _SHORTEST and len(curve := Curve(part[run]).smoothed()) > 2:
                yield curve


def _extended(
    curve: Curve, hole: Mask, others: Sequence[Points], most_in_hole: float, length: float
) -> Curve:
    """Return a curve with its ends continued straight for `length` pixels, outside the hole.

    An end in the hole is continued if the rim is within `most_in_hole` pixels, unless the end meets
    one of the `others`, as at a corner.
    """
    points = curve.points
    for _ in range(2):
        end, heading = points[-1], points[-1] - points[-min(_HEADING_LENGTH, len(points))]
        steps = np.arange(1, int(length + most_in_hole))[:, None]
        ahead = end + steps * heading / max(np.linalg.norm(heading), 1e-9)
        ahead = ahead[is_inside(ahead, hole.shape)]
        clear = runs_of(~lookup(hole, ahead, False))
        meets = any(np.linalg.norm(each - end, axis=1).min() < most_in_hole / 2 for each in others)
        if clear and clear[0].start <= (0 if meets else most_in_hole):
            points = np.concatenate([points, ahead[: clear[0].stop]])
        points = points[::-1]
    return Curve(points)


def _slopes_across(
    curve: Curve, picture: Floats, unknown: Mask, reach: float
) -> tuple[NDArray[np.floating], Floats, Mask]:
    """Return N offsets from a curve, the S × N × C slopes there, and which S stretches are known.

    A slope is the change of colour across the curve, and is 0 where the picture is unknown.
    """
    stretches, half = max(1, len(curve) // _STRETCH), round(reach / _OFFSET_STEP)
    offsets = _OFFSET_STEP * np.arange(-half - 2, half + 3)
    points = curve.at(np.arange(stretches * _STRETCH).reshape(stretches, -1, 1), offsets)
    strip, seen = interpolate(picture, points).mean(1), ~lookup(unknown, points, True).max(1)
    seen = seen[:, 4:] & seen[:, :-4]
    return offsets[2:-2], (strip[:, 4:] - strip[:, :-4]) * seen[..., None], seen.mean(1) > 0.7


def _is_edge(along: Floats, around: Floats) -> bool:
    """Tell whether any of the S × … slopes along a curve agree more than grain or waves would."""
    noise = 1.48 * np.median(abs(around)) / np.sqrt(len(along))
    return bool(abs(along.mean(0)).max() > _SIGNIFICANT * noise)


def _tilted(curve: Curve, picture: Floats, unknown: Mask, reach: float) -> Curve:
    """Return a curve that is sheared until the edges beside it line up across the hole.

    Where several edges run side by side, this keeps the two rims from choosing different ones.
    """
    offsets, slopes, known = _slopes_across(curve, picture, unknown, 3 * reach)
    numbers = np.flatnonzero(known)
    if len(runs_of(known)) < 2:
        return curve
    middle, half = (numbers[0] + numbers[-1]) / 2, np.ptp(numbers) / 2
    # Tilts count the steps by which the ends move, and the gentlest come first to win a tie.
    most = round(reach / _OFFSET_STEP)
    tilts = np.array(sorted(range(-most, most + 1), key=abs))
    moves = np.rint(tilts[:, None] * (numbers - middle) / half).astype(int)
    columns = moves[..., None] + np.arange(most, len(offsets) - most)
    sheared = slopes[numbers[:, None], columns]
    sharpness = (sheared.mean(1) ** 2).sum((1, 2))
    merits = (sharpness + _FAINTEST_EDGE**2) * (1 - _OFFSET_COST * (tilts / most) ** 2)
    if not _is_edge(sheared[merits.argmax()], slopes[known]):
        return curve
    along = np.arange(len(curve))
    shares = (along / _STRETCH - 0.5 - middle) / half
    return Curve.through(curve.at(along, _OFFSET_STEP * tilts[merits.argmax()] * shares))


def _snapped(curve: Curve, picture: Floats, unknown: Mask, reach: float, stiffness: float) -> Curve:
    """Return a curve that is moved sideways onto the strongest edge within `reach` pixels.

    The edge must change colour the same way all along, so the curve cannot follow a rail's top on
    one side of a hole and its bottom on the other.
    """
    offsets, slopes, known = _slopes_across(curve, picture, unknown, reach)
    if known.sum() < 2:
        return curve
    flat = slopes.reshape(-1, slopes.shape[2])
    slopes = slopes @ np.linalg.eigh(flat.T @ flat)[1][:, -1]
    contrast = max(float(abs(slopes[known]).max(1).mean()), _FAINTEST_EDGE)
    # One very strong stretch, such as a post that crosses the line, must not decide alone.
    gains = (slopes / contrast).clip(-1.5, 1.5)
    straying = _OFFSET_COST * (offsets / reach) ** 2 * known[:, None]
    steps = [stiffness * _STEP_COST * (offsets[:, None] - offsets) ** 2] * (len(known) - 1)
    _, path = min(cheapest_chain(straying - sign * gains, steps) for sign in (1, -1))
    if not _is_edge(slopes[np.arange(len(path)), path][known], slopes[known]):
        return curve
    middles = _STRETCH * (np.flatnonzero(known) + 0.5)
    along = np.arange(len(curve))
    moved = curve.at(along, np.interp(along, middles, offsets[path][known]))
    return Curve(moved).smoothed()


def _evened(curve: Curve, hole: Mask, tolerance: float) -> Curve:
    """Return a curve that crosses the hole in an even arc, wherever it was drawn near to one.

    The arc bends only as far as both the drawing and the edge beyond the rims do, so a shaky line
    along a straight edge becomes straight.
    """
    points = curve.points.copy()
    for run in runs_of(lookup(hole, points, False)):
        first, last = run.start - 1, run.stop
        if first < 0 or last >= len(points):
            continue
        chord = points[last] - points[first]
        if (length := np.linalg.norm(chord)) < _SHORTEST:
            continue
        normal = chord[::-1] * (1, -1) / length
        shares = (points - points[first]) @ chord / length**2
        heights, arc = (points - points[first]) @ normal, shares * (1 - shares)
        wings = np.r_[max(0, first - _WING) : first, last + 1 : min(len(points), last + _WING)]
        bends = [
            heights[each] @ arc[each] / (arc[each] @ arc[each] + 1e-9) for each in (run, wings)
        ]
        excess = heights[run] - np.median([0, *bends]) * arc[run]
        if abs(excess).max() <= tolerance:
            points[run] -= excess[:, None] * normal
    return Curve.through(points)


def cheapest_chain(costs: NDArray[Any], steps: Sequence[NDArray[Any]]) -> tuple[float, list[int]]:
    """Return the least total cost of a chain of K choices, and the choices (Viterbi 1967).

    `costs` is K × M. Each of the K − 1 `steps` is M × M, from one choice to the next.
    """
    total, before = costs[0], []
    for cost, step in zip(costs[1:], steps, strict=True):
        sums = total[:, None] + step
        before.append(sums.argmin(0))
        total = sums.min(0) + cost
    path = [int(total.argmin())]
    for choices in reversed(before):
        path.append(int(choices[path[-1]]))
    return float(total.min()), path[::-1]
