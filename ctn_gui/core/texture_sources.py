"""Where the texture of a filled hole may come from, and where it did come from."""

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
    """The areas that the user has painted to steer texture. Each is H × W × 1, or None.

    Texture is copied `only` from the first, and `never` from the second.
    """

    only: Missing | None = None
    never: Missing | None = None

    @classmethod
    def of(cls, only: Missing | None, never: Missing | None) -> Self:
        """Return the sources for two masks, with None in place of an empty one."""
        return cls(*(each if each is not None and each.any() else None for each in (only, never)))

    def __bool__(self) -> bool:
        """Tell whether the user has painted any area."""
        return self.only is not None or self.never is not None

    def part(self, area: Box) -> Self:
        """Return the sources inside one box of the picture."""
        return self.of(*(None if each is None else each[area] for each in (self.only, self.never)))

    def around(self, hole: Box, depth: float, shape: tuple[int, ...]) -> Box:
        """Return the box to search for texture, for a hole that is at most `depth` from its rim."""
        margin = min(_NEAREST + 2 * int(depth), _FARTHEST)
        area = expanded(hole, margin, shape, GRID)
        return area if self.only is None else union(area, bounding_box(self.only))


@dataclass(frozen=True, eq=False)
class TextureOrigins:
    """Where filled pixels got their texture. A place counts pixels in reading order."""

    places: NDArray[np.int32]  # ascending
    shifts: NDArray[np.int32]  # from each to its origin
    amount: float  # 0 to 1

    @classmethod
    def joined(cls, parts: Sequence["TextureOrigins"]) -> Self | None:
        """Merge the origins of several holes into one record. Return None without any."""
        if not parts:
            return None
        places = np.concatenate([part.places for part in parts])
        shifts, order = np.concatenate([part.shifts for part in parts]), places.argsort()
        return cls(places[order], shifts[order], parts[0].amount)

    def shifts_at(self, places: NDArray[np.integer]) -> NDArray[np.int32]:
        """Return the shift from each of these places to its origin, or 0 where none was copied."""
        found = np.searchsorted(self.places, places).clip(max=len(self.places) - 1)
        return np.where(self.places[found] == places, self.shifts[found], 0)

    def fits(self, pixels: int) -> bool:
        """Tell whether the record is sound, and lies within a picture of so many pixels."""
        places, shifts = self.places, self.shifts
        if not (places.dtype == shifts.dtype == np.int32 and places.shape == (shifts.size,)):
            return False
        ends = np.concatenate([places, places + shifts.ravel()])
        return shifts.ndim == 1 and len(ends) > 0 and bool(0 <= ends.min() <= ends.max() < pixels)
