"""Viewing a stack one two-dimensional plane at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ctn_gui.core.data.data import COLOUR, COLUMNS, PICTURE_AXES, ROWS, Data
from ctn_gui.core.data.pixels import Missing, Pixels, picture_type


@dataclass(frozen=True)
class Plane:
    """A plane through a stack: the two axes that are shown, and a position on each of the others.

    The arrays that it takes have the stack's axes. As in a mask, a length of 1 is the whole axis.
    """

    at: Mapping[str, int] = field(default_factory=dict)  # 0 on an axis that is not named
    shown: tuple[str, str] = (ROWS, COLUMNS)  # down and across
    flipped: tuple[str, ...] = ()  # those of `shown` that run backwards, to stand a volume upright

    @property
    def key(self) -> tuple[object, ...]:
        """A hashable value that is equal for all planes that lie in the same place."""
        placed = (pair for pair in self.at.items() if pair[1] and pair[0] not in self.shown)
        return self.shown, self.flipped, *sorted(placed)

    def moved(self, axis: str, position: int) -> Self:
        """Return this plane at another position along one axis."""
        return replace(self, at={**self.at, axis: position})

    def within(self, stack: Data) -> Self:
        """Return the nearest plane that exists in this stack."""
        lengths = dict(zip(stack.axes, stack.pixels.shape, strict=True))
        at = {a: min(max(0, self.at[a]), lengths[a] - 1) for a in lengths if a in self.at}
        has_axes = len(set(self.shown) & (lengths.keys() - {COLOUR})) == 2
        return replace(self, at=at) if has_axes else type(self)(at)

    @classmethod
    def middle(cls, stack: Data) -> Self:
        """Return the plane of rows and columns in the middle of each further axis."""
        return cls({axis: length // 2 for axis, length in stack.further_axes.items()})

    def number(self, stack: Data) -> int:
        """Return this plane's index among those that `planes(stack)` yields."""
        number = 0
        for axis, length in stack.further_axes.items():
            number = number * length + self.at.get(axis, 0)
        return number

    def index(self, stack: Data, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """Return the slices that select this plane from such an array, keeping every axis."""
        whole = (*self.shown, COLOUR)
        return tuple(
            slice(None)
            if axis in whole or length == 1
            else slice(at := self.at.get(axis, 0), at + 1)
            for axis, length in zip(stack.axes, shape, strict=True)
        )

    def cut(self, stack: Data, array: Pixels) -> Pixels:
        """Extract this plane from a stack's values or mask, as a read-only H × W × 1 or 3 view."""
        part = np.moveaxis(array[self.index(stack, array.shape)], self._shown_axes(stack), (0, 1))
        colours = part.shape[-1] if stack.axes[-1] == COLOUR else 1
        part = self._flip(part.reshape(*part.shape[:2], colours))
        return np.broadcast_to(part, (*self.size(stack), colours))

    def false_colour(
        self, stack: Data, array: Pixels, axis: str, positions: tuple[int, int, int]
    ) -> Pixels:
        """Return an H × W × 3 picture with three positions along `axis` as red, green and blue."""
        return np.dstack([self.moved(axis, each).cut(stack, array) for each in positions])

    def profile(self, stack: Data, array: Pixels, axis: str, pixel: tuple[int, int]) -> Pixels:
        """Return the spectrum or time course under a pixel (row, column), as length × 1 or 3."""
        at = self.voxel(stack, pixel)
        index = [slice(None) if each in (axis, COLOUR) else at.get(each, 0) for each in stack.axes]
        line = np.broadcast_to(array, stack.pixels.shape)[tuple(index)]
        return line.reshape(len(line), -1)

    def voxel(self, stack: Data, pixel: tuple[int, int]) -> dict[str, int]:
        """Return the index along each of a stack's axes of this plane's pixel (row, column)."""
        at = {axis: self.at.get(axis, 0) for axis in stack.axes if axis != COLOUR}
        for axis, place, length in zip(self.shown, pixel, self.size(stack), strict=True):
            at[axis] = length - 1 - place if axis in self.flipped else place
        return at

    def size(self, stack: Data) -> tuple[int, int]:
        """Return this plane's height and width in a stack."""
        down, across = (stack.pixels.shape[place] for place in self._shown_axes(stack))
        return down, across

    def picture(self, stack: Data, pixels: Pixels | None = None) -> Data:
        """Return this plane as a picture, of the stack's own values or of `pixels`.

        Types that no picture has become floats, with the same values.
        """
        dtype, alpha, voids = picture_type(stack.pixels.dtype), None, None
        if stack.alpha is not None:
            alpha = self.cut(stack, stack.alpha[..., None])[..., 0].astype(dtype, order="C")
        if stack.void_mask is not None:
            voids = self.cut(stack, stack.void_mask).copy()
        picture = Data(
            self.cut(stack, stack.pixels).astype(dtype, order="C"),
            alpha,
            icc=stack.icc,
            no_data=stack.no_data,
            origin={key: stack.origin[key] for key in ("count_bits",) if key in stack.origin},
            axes=PICTURE_AXES,
            void_mask=voids,
        )
        if pixels is None:
            return picture
        values = self.cut(stack, pixels)
        return picture.with_pixels(values.astype(picture_type(values.dtype), order="C"))

    def marked(self, stack: Data, cover: Missing, *, through: bool = False) -> Missing:
        """Convert an H × W × 1 mask of this plane to a mask of the stack.

        It marks this plane alone or, with `through`, every plane that is parallel to it.
        """
        spread = self._flip(cover).reshape(*cover.shape[:2], *[1] * (stack.pixels.ndim - 2))
        spread = np.moveaxis(spread, (0, 1), self._shown_axes(stack))
        if through:
            return spread
        mask = np.zeros(pixel_mask_shape(stack), bool)
        mask[self.index(stack, mask.shape)] = spread
        return mask

    def _flip(self, picture: Pixels) -> Pixels:
        """Return a view of an H × W × C array with the `flipped` axes reversed."""
        return np.flip(picture, tuple(map(self.shown.index, self.flipped)))

    def _shown_axes(self, stack: Data) -> list[int]:
        """Return the numbers of the two shown axes in a stack."""
        return [stack.axes.index(axis) for axis in self.shown]


def planes(stack: Data) -> Iterator[Plane]:
    """Yield each plane of rows × columns of a stack. The last further axis changes fastest."""
    further = stack.further_axes
    for position in np.ndindex(*further.values()):
        yield Plane(dict(zip(further, position, strict=True)))


def pixel_mask_shape(stack: Data) -> tuple[int, ...]:
    """Return the shape of a mask that can mark any pixel of any slice, but no single colour."""
    lengths = zip(stack.axes, stack.pixels.shape, strict=True)
    return tuple(1 if axis == COLOUR else length for axis, length in lengths)
