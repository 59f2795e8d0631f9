"""Filling holes with copies of the picture's own texture: where they may come from, and did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, union
from ctn_gui.core.geometry.grid import GRID

_NEAREST, _FARTHEST = 48, 512


@dataclass(frozen=True, eq=False)
class TextureSources:
    """What the user has said about where texture comes from. Each is H × W × 1, and not empty."""

    only: Missing | None = None
    never: Missing | None = None

    @classmethod
    def of(cls, only: Missing | None, never: Missing | None) -> Self:
        return cls(*(each if each is not None and each.any() else None for each in (only, never)))

    def __bool__(self) -> bool:
        return self.only is not None or self.never is not None

    def part(self, area: Box) -> Self:
        return self.of(*(None if each is None else each[area] for each in (self.only, self.never)))

    def around(self, hole: Box, depth: float, shape: tuple[int, ...]) -> Box:
        """The part of a picture to search, for a hole that is at most `depth` from its rim."""
        margin = min(_NEAREST + 2 * int(depth), _FARTHEST)
        area = expanded(hole, margin, shape, GRID)
        return area if self.only is None else union(area, bounding_box(self.only))


@dataclass(frozen=True, eq=False)
class TextureOrigins:
    """Where filled pixels got their texture. A place counts a picture's pixels in reading order."""

    places: NDArray[np.int32]  # ascending
    shifts: NDArray[np.int32]  # from each to its origin
    amount: float  # 0 to 1

    @classmethod
    def joined(cls, parts: Sequence["TextureOrigins"]) -> Self | None:
        if not parts:
            return None
        places = np.concatenate([part.places for part in parts])
        shifts, order = np.concatenate([part.shifts for part in parts]), places.argsort()
        return cls(places[order], shifts[order], parts[0].amount)

    def shifts_at(self, places: NDArray[np.integer]) -> NDArray[np.int32]:
        """0 where nothing was borrowed."""
        found = np.searchsorted(self.places, places).clip(max=len(self.places) - 1)
        return np.where(self.places[found] == places, self.shifts[found], 0)

    def fits(self, pixels: int) -> bool:
        """Whether it can describe a picture of so many pixels."""
        places, shifts = self.places, self.shifts
        if not (places.dtype == shifts.dtype == np.int32 and places.shape == (shifts.size,)):
            return False
        ends = np.concatenate([places, places + shifts.ravel()])
        return shifts.ndim == 1 and len(ends) > 0 and bool(0 <= ends.min() <= ends.max() < pixels)
