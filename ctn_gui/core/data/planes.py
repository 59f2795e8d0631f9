"""A stack seen one plane at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ctn_gui.core.data.data import COLOUR, COLUMNS, PICTURE_AXES, ROWS, Data
from ctn_gui.core.data.pixels import Missing, Pixels, picture_type


@dataclass(frozen=True)
class Plane:
    """Two axes of a stack that are shown, and a position on each of the others.

    The arrays that it takes have the stack's axes. As in a mask, a length of 1 is the whole axis.
    """

    at: Mapping[str, int] = field(default_factory=dict)  # 0 on an axis that is not named
    shown: tuple[str, str] = (ROWS, COLUMNS)  # down and across

    @property
    def key(self) -> tuple[object, ...]:
        """The same for all that lie in the same place."""
        placed = (pair for pair in self.at.items() if pair[1] and pair[0] not in self.shown)
        return self.shown, *sorted(placed)

    def moved(self, axis: str, position: int) -> Self:
        return replace(self, at={**self.at, axis: position})

    def within(self, stack: Data) -> Self:
        """The nearest one that this stack has."""
        lengths = dict(zip(stack.axes, stack.pixels.shape, strict=True))
        at = {a: min(max(0, self.at[a]), lengths[a] - 1) for a in lengths if a in self.at}
        has_axes = len(set(self.shown) & (lengths.keys() - {COLOUR})) == 2
        return replace(self, at=at, shown=self.shown if has_axes else (ROWS, COLUMNS))

    @classmethod
    def middle(cls, stack: Data) -> Self:
        return cls({axis: length // 2 for axis, length in stack.further_axes.items()})

    def number(self, stack: Data) -> int:
        """Where it comes among `planes`, from 0."""
        number = 0
        for axis, length in stack.further_axes.items():
            number = number * length + self.at.get(axis, 0)
        return number

    def index(self, stack: Data, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """Where it lies in an array of this shape. Indexing with it keeps every axis."""
        whole = (*self.shown, COLOUR)
        return tuple(
            slice(None)
            if axis in whole or length == 1
            else slice(at := self.at.get(axis, 0), at + 1)
            for axis, length in zip(stack.axes, shape, strict=True)
        )

    def cut(self, stack: Data, array: Pixels) -> Pixels:
        """H × W × 1 or 3 of the values or of a mask, as a view that is not to be written to."""
        part = np.moveaxis(array[self.index(stack, array.shape)], self._places(stack), (0, 1))
        colours = part.shape[-1] if stack.axes[-1] == COLOUR else 1
        part = part.reshape(*part.shape[:2], colours)
        return np.broadcast_to(part, (*self.size(stack), colours))

    def false_colour(
        self, stack: Data, array: Pixels, axis: str, positions: tuple[int, int, int]
    ) -> Pixels:
        """H × W × 3 of a stack without colour: three places along `axis` as red, green and blue."""
        return np.dstack([self.moved(axis, each).cut(stack, array) for each in positions])

    def profile(self, stack: Data, array: Pixels, axis: str, pixel: tuple[int, int]) -> Pixels:
        """The spectrum or time course under a pixel (row, column) of the plane: length × 1 or 3."""
        at = {**self.at, **dict(zip(self.shown, pixel, strict=True))}
        index = [slice(None) if each in (axis, COLOUR) else at.get(each, 0) for each in stack.axes]
        line = np.broadcast_to(array, stack.pixels.shape)[tuple(index)]
        return line.reshape(len(line), -1)

    def size(self, stack: Data) -> tuple[int, int]:
        down, across = (stack.pixels.shape[place] for place in self._places(stack))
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
        """A mask of the stack from one of the plane, H × W × 1: on it alone, or `through` all."""
        spread = cover.reshape(*cover.shape[:2], *[1] * (stack.pixels.ndim - 2))
        spread = np.moveaxis(spread, (0, 1), self._places(stack))
        if through:
            return spread
        mask = np.zeros(whole_pixels(stack), bool)
        mask[self.index(stack, mask.shape)] = spread
        return mask

    def _places(self, stack: Data) -> list[int]:
        return [stack.axes.index(axis) for axis in self.shown]


def planes(stack: Data) -> Iterator[Plane]:
    """Each slice of rows × columns. The last further axis changes fastest."""
    further = stack.further_axes
    for position in np.ndindex(*further.values()):
        yield Plane(dict(zip(further, position, strict=True)))


def whole_pixels(stack: Data) -> tuple[int, ...]:
    """The shape of a mask that can mark any pixel of any slice, but no colour on its own."""
    lengths = zip(stack.axes, stack.pixels.shape, strict=True)
    return tuple(1 if axis == COLOUR else length for axis, length in lengths)
