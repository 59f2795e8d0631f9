"""Where the texture of a filled hole may come from, and where it did come from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box, bounding_box, expanded, union
from ctn_gui.core.geometry.grid import GRID

# Two or more (row, column) points. The middle of the first pixel is (0, 0).
GuideLine = tuple[tuple[float, float], ...]

MOST_GUIDES = 64
_LONGEST_GUIDE = 200_000  # pixels
_NEAREST, _FARTHEST = 48, 512


def guide_lines(
    lines: Iterable[ArrayLike], shape: tuple[int, ...] | None = None
) -> tuple[GuideLine, ...]:
    """Return sequences of (row, column) points as guide lines.

    Raises InputError if one is no line, or if it lies wholly outside a picture of `shape`.
    """
    wrong = "A guide line must be two or more different (row, column) points."
    try:
        arrays = [np.asarray(line, np.float64) for line in lines]
    except (TypeError, ValueError):
        raise InputError(wrong) from None
    if len(arrays) > MOST_GUIDES:
        raise InputError(f"A picture can have at most {MOST_GUIDES} guide lines.")
    for points in arrays:
        if (
            points.shape[1:] != (2,)
            or not np.isfinite(points).all()
            or (points == points[:1]).all()
        ):
            raise InputError(wrong)
        if max(abs(points).max(), abs(np.diff(points, axis=0)).sum()) > _LONGEST_GUIDE:
            raise InputError(f"A guide line can be at most {_LONGEST_GUIDE:,} pixels long or away.")
        if shape and not _reaches_picture(points, shape):
            raise InputError(
                f"A guide line lies outside the picture, which has {shape[0]} rows and"
                f" {shape[1]} columns."
            )
    return tuple(tuple((row, column) for row, column in each.tolist()) for each in arrays)


def moved_guides(
    lines: Iterable[GuideLine], matrix: NDArray[np.floating], shape: tuple[int, ...]
) -> tuple[GuideLine, ...]:
    """Return the guide lines of a cropped, turned or resized picture of this shape.

    The 3 × 3 `matrix` takes an old place (x, y, 1) to the new, where the first pixel covers 0 to 1.
    """
    moved = ((np.flip(line, 1) + 0.5) @ matrix[:2, :2].T + matrix[:2, 2] - 0.5 for line in lines)
    return guide_lines(each[:, ::-1] for each in moved if _reaches_picture(each[:, ::-1], shape))


def _reaches_picture(points: NDArray[np.float64], shape: tuple[int, ...]) -> bool:
    """Tell whether the box around N × 2 points overlaps a picture of this shape."""
    return bool((points.max(0) > -1).all() and (points.min(0) < shape[:2]).all())


@dataclass(frozen=True, eq=False)
class TextureSources:
    """The areas and the lines that the user has drawn to steer texture.

    Texture is copied `only` from the first area, and `never` from the second. Each is H × W × 1, or
    None. The picture is continued along the `guides`, and each side of one keeps its own texture.
    """

    only: Missing | None = None
    never: Missing | None = None
    guides: tuple[GuideLine, ...] = ()

    @classmethod
    def of(
        cls, only: Missing | None, never: Missing | None, guides: tuple[GuideLine, ...] = ()
    ) -> Self:
        """Return the sources for two masks, with None in place of an empty one."""
        only, never = (each if each is not None and each.any() else None for each in (only, never))
        return cls(only, never, guides)

    def __bool__(self) -> bool:
        """Tell whether the user has painted any area or drawn any line."""
        return self.is_painted or bool(self.guides)

    @property
    def is_painted(self) -> bool:
        """Whether the user has painted any area."""
        return self.only is not None or self.never is not None

    def part(self, area: Box) -> Self:
        """Return the sources inside one box of the picture."""
        only, never = (None if each is None else each[area] for each in (self.only, self.never))
        return self.of(only, never, self.guides_in(area))

    def guides_in(self, area: Box) -> tuple[GuideLine, ...]:
        """Return the guide lines, with their points counted from the corner of a box."""
        top, left = (side.start or 0 for side in area[:2]) if self.guides else (0, 0)
        return tuple(tuple((y - top, x - left) for y, x in line) for line in self.guides)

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
