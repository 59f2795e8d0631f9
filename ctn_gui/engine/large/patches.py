"""A restored part's changes, and pasting them onto any box of the stack with fading overlaps."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Missing, Pixels, cast_to
from ctn_gui.core.geometry.box import Box, lengths, part_of, to_local
from ctn_gui.core.geometry.tiling import Tile, ramp
from ctn_gui.engine.large.parts import damaged_pixels


@dataclass(frozen=True, eq=False)
class Patch:
    """The new values of the K pixels that changed in any slice of a part."""

    places: NDArray[np.int32]  # 2 × K: their rows and columns in the part
    values: Pixels  # K × the part's further axes and colour
    changed: Missing  # which of these values are new; a length of 1 is the whole axis

    @classmethod
    def of(cls, pixels: Pixels, changed: Missing) -> Self:
        """Return the patch of a restored part's `changed` values."""
        rows, columns = np.nonzero(damaged_pixels(changed, pixels.shape))
        changed = np.broadcast_to(changed, (*pixels.shape[:2], *changed.shape[2:]))
        return cls(
            np.array([rows, columns], np.int32), pixels[rows, columns], changed[rows, columns]
        )

    def area(self, part: Tile) -> Box:
        """Return the stack's rows and columns that hold the changed pixels."""
        return tuple(
            slice(side.start + int(each.min()), side.start + int(each.max()) + 1)
            for side, each in zip(part.outer, self.places, strict=False)
        )

    def paste(self, part: Tile, box: Box, onto: Pixels, no_data: float | None) -> None:
        """Write the changes into the values of a box, fading in over the parts pasted before."""
        pairs = zip(part.outer, box, strict=True)
        shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
        own, theirs = to_local(shared, part.outer), to_local(shared, box)
        within = [(s.start <= at) & (at < s.stop) for s, at in zip(own, self.places, strict=False)]
        if not (chosen := within[0] & within[1]).any():
            return
        rows, columns = self.places[:, chosen]
        new = np.asarray(self.values[:, *own[2:]][chosen])
        changed = part_of(self.changed, (slice(None), *own[2:]))[chosen]
        down, across = (b.start - a.start for a, b in zip(own[:2], theirs, strict=False))
        index = (rows + down, columns + across, *theirs[2:])
        old = onto[index]
        if any(side.start < fade for side, fade in zip(own, part.fade, strict=True)):
            ramps = list(map(ramp, lengths(part.outer), part.fade))
            further = (each[side] for each, side in zip(ramps[2:], own[2:], strict=True))
            weight = reduce(np.multiply.outer, further, ramps[0][rows] * ramps[1][columns])
            fading = (weight < 1) & changed & (new != old) & np.isfinite(old)
            earlier = old[fading].astype(np.float64)
            mixed = earlier + weight[fading] * (new[fading] - earlier)
            new[fading] = cast_to(mixed, new.dtype, avoiding=no_data)
        onto[index] = np.where(changed, new, old)
