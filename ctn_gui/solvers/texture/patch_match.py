"""One level of a patch search (Wexler et al. 2007; Barnes et al. 2009).

Patches that touch the hole lie on a grid. Each is matched with a patch of the surroundings, and
then the patches over a pixel vote on its value. A place is an index into the flattened planes.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 8
# Patches at a time: their copies then stay in the processor's cache.
_CHUNK = 2048
# Products of a patch with a possible source, in one broad search.
_PAIRS, _FEWEST_SAMPLES, _MOST_SAMPLES = 500_000, 512, 2048
_REACHES = (8, 2, 1, 1)  # of the random tries around a match
# A level that lays out a hole of at most so many pixels gets a denser grid.
_SMALL_HOLE = 1200
# A patch may be lightened or tinted by this much, so that it can continue a gradient.
_MOST_TINT = 0.06
_MOST_LAYOUT_TINT = 0.008  # more would let the network's fog stay
_TINT_COST = 0.5  # the share of a difference that still counts, once it is tinted away
_HOLE_WEIGHT = 0.3  # of a guessed pixel in a match, beside a known one
_LAYOUT_DECAY = 1.4  # of that weight, with each pixel into the hole: a layout grows from the rim
_FAR_COST = 1.0  # the share by which a match costs more, for each width of the hole that it is away
_COHERENCE = 0.05  # and less, for each neighbour that it continues
_REUSE_COST = 0.1  # and more, for each time that its source is copied already
# In a new try, the shifts to the sources fall into stripes of this period, and those outside a
# third of each period cost this many times as much.
_SHUNNED_PERIOD, _SHUNNED_COST = 24, 3.0
_GOLDEN = (5**0.5 - 1) / 2
_FORESHORTENING = 4.0  # a step up or down counts as so many across
_DEPTH_DECAY = 1.4  # of a vote, with each pixel into the hole
# Patches within this many pixels of a guide line show its edge. A source must lie as its patch
# does, to within the slack. One on the wrong side costs more than any difference of colour.
_NEAR_GUIDE, _SIDE_SLACK, _SIDE_COST = 4.0, 0.3, 1.0


class Level:
    """One scale of a hole's fill, with each patch's current match in the surroundings.

    `planes` is H × W × F, of which the first are `colours`. The others are H × W: `depth` is 0
    outside the hole, `hidden` matches anything, and `sources` may be copied. A level that
    `lays_out` the hole's large shapes is searched with more care. `sides` is H × W × L, the signed
    distances from L guide lines.
    """

    def __init__(
        self,
        planes: Tensor,
        colours: int,
        depth: Tensor,
        hidden: Tensor,
        sources: Tensor,
        sides: Tensor,
        rng: torch.Generator,
        lays_out: bool = False,
    ) -> None:
        height, width = depth.shape
        padding = SIDE, SIDE + -width % SIDE, SIDE, SIDE + -height % SIDE
        self._inside = slice(SIDE, SIDE + height), slice(SIDE, SIDE + width)
        self._planes = F.pad(planes, (0, 0, *padding))
        self._colours, self._width, self._rng = colours, self._planes.shape[1], rng
        self._depth = F.pad(depth, padding)
        hole = self._depth > 0
        self._weights = F.pad(~hidden, padding).float()
        self._hole = hole.flatten().nonzero()[:, 0]
        deep = self._depth.flatten()[self._hole].clamp(max=32)
        decay = _LAYOUT_DECAY if lays_out else 1.0
        self._weights.view(-1)[self._hole] = _HOLE_WEIGHT * decay**-deep
        self._guide = self._planes.flatten(0, 1)[self._hole, :colours]
        self._usable = F.pad(whole_patches(sources), padding).flatten()
        # A patch is named by its corner, and lies on the side that its middle is on.
        sides = F.pad((sides / _NEAR_GUIDE).clamp(-1, 1), (0, 0, *padding), value=torch.nan)
        self._sides = sides.roll((-SIDE // 2,) * 2, (0, 1)).flatten(0, 1).T
        self.has_sources = bool(self._usable.any())

        self._stride = stride = 2 if lays_out and hole.sum() <= _SMALL_HOLE else 4
        span = SIDE // stride
        blocks = F.avg_pool2d(hole[None].float(), stride)[0] > 0
        touching = F.max_pool2d(blocks[None].float(), span, 1)[0] > 0
        self._cells = touching.nonzero()  # N × 2, in strides
        self._number = torch.full(blocks.shape, -1)
        self._number[*self._cells.T] = torch.arange(len(self._cells))
        self._corners = self._place(self._cells * stride)
        self._blocks = blocks.nonzero()
        behind = torch.cartesian_prod(torch.arange(span), torch.arange(span))
        self._voters = self._number[*(self._blocks[:, None] - behind).unbind(2)]  # blocks × span²
        taper = torch.sin((torch.arange(SIDE) + 0.5) * torch.pi / SIDE).square()
        tapers = torch.outer(taper, taper).view(span, stride, span, stride)
        self._tapers = tapers.transpose(1, 2).reshape(span * span, stride, stride)
        # A patch's last row and column step to pixels that may be no source.
        inner = F.pad(torch.ones(SIDE - 1, SIDE - 1), (0, 1, 0, 1)).view_as(tapers)
        self._inner = inner.transpose(1, 2).reshape_as(self._tapers)
        # Patches near the rim know more, so they lead.
        middles = self._depth.flatten()[self._corners + SIDE // 2 * (self._width + 1)]
        self._lead = (_DEPTH_DECAY * decay) ** -middles.clamp(max=32)
        self._far = 2 * float(depth.max()) + 2 * SIDE

        self._matches = torch.zeros_like(self._corners)  # the corner of each patch's source
        self._prices = torch.ones(len(self._usable) // SIDE**2)  # of copying from each square
        self._variant = 0
        self._costs = torch.ones(len(self._corners))
        self._most_tint = _MOST_LAYOUT_TINT if lays_out else _MOST_TINT
        self._tints = torch.zeros(len(self._corners), colours)

    @property
    def colours(self) -> Tensor:
        """This level's picture as it stands, H × W × C."""
        return self._planes[*self._inside, : self._colours]

    @property
    def hole(self) -> Tensor:
        """The H × W mask of the pixels to fill."""
        return self._depth[self._inside] > 0

    @property
    def patches(self) -> int:
        """The number of patches that touch the hole."""
        return len(self._corners)

    def inherit(self, coarser: "Level") -> None:
        """Start from the matches of the level of half this size."""
        middles = (self._cells * self._stride - SIDE // 2) / 2 + SIDE
        cells = ((middles - SIDE / 2) / coarser._stride).round().long()
        parents = coarser._number[*cells.T]
        shifts = coarser._point(coarser._matches) - coarser._point(coarser._corners)
        self._matches = self._corners + self._place(2 * shifts[parents])
        self._costs = coarser._costs[parents]
        lost = (~self._is_usable(self._matches)).nonzero()[:, 0]
        if len(lost):
            self._matches[lost] = self._broad_search(lost)
        # Tints keep that level's colours, so that its seams stay as soft as they were there.
        larger = F.interpolate(
            coarser.colours.permute(2, 0, 1)[None], scale_factor=2, mode="bilinear"
        )
        rows, columns = (self._point(self._hole) - SIDE).T
        self._planes.flatten(0, 1)[self._hole, : self._colours] = larger[0, :, rows, columns].T
        for part in torch.arange(self.patches).split(_CHUNK):
            weights = self._patch_weights(self._corners[part])
            gaps = self._gather(self._planes, self._corners[part], SIDE)
            gaps -= self._gather(self._planes, self._matches[part], SIDE)
            self._tints[part] = (weights @ gaps.flatten(1, 2))[:, 0, : self._colours]

    def search(self, broad: bool, variant: int = 0) -> Iterator[float]:
        """Let each patch try its neighbours' sources, and others near its own. Yield the progress.

        A `broad` search also tries the best of a sample of all the sources. Each `variant` but 0
        favours other shifts from a patch to its source, and so leads to another layout.
        """
        self._variant = variant
        copies = torch.bincount(self._square_index(self._matches), minlength=len(self._prices))
        repeats = (copies * (self._stride / SIDE) ** 2 - 1).clamp(min=0)
        self._prices = 1 + _REUSE_COST * repeats
        steps = torch.tensor([[0, 1], [1, 0], [0, -1], [-1, 0]])
        spread = torch.tensor(_REACHES)[:, None]
        for part in torch.arange(self.patches).split(_CHUNK // 4):
            if broad:
                found, old = self._broad_search(part), self._matches[part]
                self._matches[part] = old.where(self._is_usable(old), found)
            cells = (self._cells[part, None] + steps).clamp(min=0)
            beside = self._number[*cells.unbind(2)]
            beside = beside.where(beside >= 0, part[:, None])
            corners, own = self._corners[part, None], self._matches[part, None]
            continued = corners + self._matches[beside] - self._corners[beside]
            jumps = (2 * torch.rand(len(part), len(_REACHES), 2, generator=self._rng) - 1) * (
                spread + 0.5
            )
            tried = [own, continued, own + self._place(jumps.round().long())]
            if broad:
                tried.append(found[:, None])
            self._choose(part, torch.cat(tried, 1), continued)
            yield (int(part[-1]) + 1) / self.patches

    def vote(self, guided: float | None) -> None:
        """Set each pixel of the hole to the weighted mean of the patches over it.

        Up to about `guided` pixels from the rim, the result is drawn back to the network's fill.
        """
        flat = self._planes.flatten(0, 1)
        for pixels, sources, weights, voters in self._votes():
            values = self._gather(self._planes, sources, self._stride)
            values[..., : self._colours] += self._tints[voters][:, :, None, None]
            mean = (values * (weights / weights.sum(1, keepdim=True))[..., None]).sum(1)
            inside = self._depth.flatten()[pixels] > 0
            flat[pixels[inside]] = mean[inside]
        if guided:
            pull = (-(self._depth.flatten()[self._hole, None] / guided).square()).exp()
            colours = flat[:, : self._colours]
            colours[self._hole] = colours[self._hole].lerp(self._guide, pull)

    def slopes(self) -> Tensor:
        """Return the differences down and across that the patches vote for, as H × W × 2C."""
        colours = self._planes[..., : self._colours]
        slopes = torch.cat([colours.roll(-1, axis) - colours for axis in (0, 1)], 2)
        voted = torch.zeros_like(slopes)
        for pixels, sources, weights, _ in self._votes():
            weights = (weights * self._inner)[..., None]
            values = self._gather(slopes, sources, self._stride) * weights
            voted.flatten(0, 1)[pixels] = values.sum(1) / weights.sum(1)
        return voted[self._inside]

    def origins(self) -> tuple[Tensor, Tensor]:
        """Return the hole's pixels, and where the strongest vote on each came from, both K × 2."""
        places, origins = [], []
        for pixels, sources, weights, _ in self._votes():
            shifts = sources - pixels[:, :1, 0]
            best = shifts.gather(1, weights.flatten(2).max(1).indices).view_as(pixels)
            inside = self._depth.flatten()[pixels] > 0
            places.append(pixels[inside].int())
            origins.append((pixels + best)[inside].int())
        return self._point(torch.cat(places)) - SIDE, self._point(torch.cat(origins)) - SIDE

    def _votes(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Yield, for some blocks at a time, their pixels and each vote's source and weights.

        The fourth item is the number of the patch that casts the vote.
        """
        usual = self._costs.kthvalue(max(1, 3 * self.patches // 4)).values + 1e-12
        trust = (-self._costs / (2 * usual)).clamp(min=-8).exp() * self._lead
        within = torch.arange(self._stride)
        within = within[:, None] * self._width + within
        for blocks, voters in zip(
            self._blocks.split(_CHUNK), self._voters.split(_CHUNK), strict=True
        ):
            corners = self._place(blocks * self._stride)
            sources = corners[:, None] + self._matches[voters] - self._corners[voters]
            weights = trust[voters][..., None, None] * self._tapers
            yield corners[:, None, None] + within, sources, weights, voters

    def _choose(self, part: Tensor, tried: Tensor, continued: Tensor) -> None:
        """Match each patch of `part` with the cheapest source in its row of `tried`."""
        # Most neighbours already agree, so only the distinct candidates are compared.
        tried = tried.sort(1).values
        fresh = self._is_usable(tried)
        fresh[:, 1:] &= tried[:, 1:] != tried[:, :-1]
        rows, columns = fresh.nonzero().T
        corners = self._corners[part]
        weights = self._patch_weights(corners).index_select(0, rows)
        gaps = self._gather(self._planes, corners, SIDE).index_select(0, rows)
        gaps = gaps.sub_(self._gather(self._planes, tried[rows, columns], SIDE)).flatten(1, 2)
        means = (weights @ gaps)[:, 0, : self._colours]
        tints = means.clamp(-self._most_tint, self._most_tint)
        saved = (1 - _TINT_COST) * (tints * (2 * means - tints)).sum(1)
        costs = torch.full(tried.shape, torch.inf)
        costs[rows, columns] = (weights @ gaps.square_()).sum((1, 2)) - saved + 1e-9
        # Copying a large piece whole keeps its texture, where many small ones would blur it.
        agreeing = (tried[..., None] == continued[:, None]).sum(2)
        distances = (self._scene_points(tried) - self._scene_points(corners)[:, None]).norm(dim=2)
        prices = costs * self._cost_factor(corners, tried, distances) * (1 - _COHERENCE) ** agreeing
        best = self._add_side_costs(prices, corners, tried).argmin(1)
        chosen = torch.arange(len(part)), best
        self._matches[part], self._costs[part] = tried[chosen], costs[chosen]
        self._tints[part] = tints[(fresh.flatten().cumsum(0) - 1).view_as(fresh)[chosen]]

    def _broad_search(self, part: Tensor) -> Tensor:
        """Return, for each patch of `part`, the best of a random sample of all the sources."""
        places = self._usable.nonzero()[:, 0]
        count = min(max(_FEWEST_SAMPLES, _PAIRS // self.patches), _MOST_SAMPLES)
        if len(places) > count:
            places = places[torch.randint(len(places), (count,), generator=self._rng)]
        sources = self._gather(self._planes, places, SIDE).flatten(1, 2)
        centre = sources.mean((0, 1))  # keeps the squares small, for float32's sake
        squares = sources.sub_(centre).square().sum(2)
        found = []
        for corners in self._corners[part].split(_CHUNK):
            weights = self._gather(self._weights[..., None], corners, SIDE).flatten(1, 2)
            own = self._gather(self._planes, corners, SIDE).flatten(1, 2) - centre
            weighted = (weights * own).flatten(1)
            costs = torch.addmm(
                weights[..., 0] @ squares.T, weighted, sources.flatten(1).T, alpha=-2
            )
            costs += (weighted * own.flatten(1)).sum(1, keepdim=True)
            distances = torch.cdist(self._scene_points(corners), self._scene_points(places))
            costs *= self._cost_factor(corners, places, distances)
            found.append(places[self._add_side_costs(costs, corners, places).min(1).indices])
        return torch.cat(found)

    def _add_side_costs(self, costs: Tensor, corners: Tensor, places: Tensor) -> Tensor:
        """Raise the N × M costs of sources that are on another side of a line than their patch."""
        for side in self._sides:
            gaps = side[places.clamp(0, len(side) - 1)] - side[corners, None]
            costs += _SIDE_COST * (gaps.nan_to_num_().abs_() - _SIDE_SLACK).clamp_(min=0) ** 4
        return costs

    def _patch_weights(self, corners: Tensor) -> Tensor:
        """Return how much each pixel of N patches counts in a match, N × 1 × SIDE², adding to 1."""
        weights = self._gather(self._weights[..., None], corners, SIDE).view(len(corners), 1, -1)
        return weights / weights.sum(2, keepdim=True)

    def _cost_factor(self, corners: Tensor, places: Tensor, distances: Tensor) -> Tensor:
        """Return the factor on a source's cost, which grows with its distance and its reuse.

        Nearby texture has the right scale, light and focus, but a repeat gives a fill away.
        """
        factor = (1 + _FAR_COST / self._far * distances) * self._prices[self._square_index(places)]
        if self._variant:
            # A piece that is copied whole has one shift, so this does not break pieces up.
            theirs, ours = (
                self._point(each).sum(-1) / _SHUNNED_PERIOD for each in (places, corners)
            )
            phase = (theirs - ours[:, None] + self._variant * _GOLDEN % 1) % 1
            factor *= torch.where(phase < 1 / 3, 1, _SHUNNED_COST)
        return factor

    def _scene_points(self, places: Tensor) -> Tensor:
        """Return places as points whose distances count height more than width.

        What is at the same height in a photograph is mostly as far from the camera.
        """
        return self._point(places) * torch.tensor([_FORESHORTENING, 1.0])

    def _square_index(self, places: Tensor) -> Tensor:
        """Return the index of the square, in a grid of `SIDE`, that each place lies in."""
        rows, columns = (self._point(places.clamp(0, len(self._usable) - 1)) // SIDE).unbind(-1)
        return rows * (self._width // SIDE) + columns

    def _gather(self, planes: Tensor, corners: Tensor, side: int) -> Tensor:
        """Return the squares of `planes` at these `corners`, as … × side × side × F."""
        features = planes.shape[2]
        runs = planes.flatten().unfold(0, side * features, features)
        rows = corners[..., None] + self._width * torch.arange(side)
        return runs.index_select(0, rows.flatten()).view(*corners.shape, side, side, features)

    def _is_usable(self, places: Tensor) -> Tensor:
        """Tell, for each place, whether the patch with its corner there may be copied."""
        return self._usable[places.clamp(0, len(self._usable) - 1)]

    def _place(self, points: Tensor) -> Tensor:
        """Convert (row, column) points to indices into the flattened planes."""
        return points[..., 0] * self._width + points[..., 1]

    def _point(self, places: Tensor) -> Tensor:
        """Convert indices into the flattened planes to (row, column) points."""
        return torch.stack([places // self._width, places % self._width], -1)


def whole_patches(sources: Tensor) -> Tensor:
    """Mark the top left corners of the patches that lie wholly in `sources`."""
    sources = F.pad(sources, (0, 1, 0, 1))
    for axis in (0, 1):
        for shift in (1, 2, 4):
            sources = sources & sources.roll(-shift, axis)
    return sources[:-1, :-1]
