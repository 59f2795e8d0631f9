"""The description of a picture or a stack without its values, and the parts that fill it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ctn_gui.core.data.data import COLOUR, Data
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Pixels
from ctn_gui.core.geometry.box import Box, lengths

# A box of a picture or a stack, and the data inside that box.
Part = tuple[Box, Data]


def placeholder(shape: Sequence[int], dtype: np.dtype[Any]) -> Pixels:
    """Return a read-only array of zeros that takes no memory, whatever its shape."""
    return np.broadcast_to(np.zeros((), dtype.newbyteorder("=")), tuple(shape))


@dataclass(frozen=True, eq=False)
class Header:
    """The shape, type, axes and metadata of a picture or a stack, without its values.

    `template` is the data with placeholders for its pixels and alpha. It serves any function that
    looks only at metadata.
    """

    template: Data

    @classmethod
    def of(cls, data: Data) -> Self:
        """Return the header of data that is in memory. The header does not keep its values."""
        pixels, alpha = placeholder(data.pixels.shape, data.pixels.dtype), None
        if data.alpha is not None:
            alpha = placeholder(data.alpha.shape, data.alpha.dtype)
        return cls(replace(data, pixels=pixels, alpha=alpha))

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of the pixels: rows × columns × further axes, then any colour."""
        return self.template.pixels.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.template.pixels.dtype

    @property
    def axes(self) -> tuple[str, ...]:
        return self.template.axes

    def resolve(self, box: Box) -> Box:
        """Return a box with a start and a stop on every axis, clipped to the shape.

        Raise a ValueError if the box is empty, has a step, or leaves out some colours.
        """
        if len(box) > len(self.shape):
            raise ValueError(f"the box has {len(box)} axes, and the data has {len(self.shape)}")
        padded = (*box, *[slice(None)] * (len(self.shape) - len(box)))
        sides = []
        for axis, side, length in zip(self.axes, padded, self.shape, strict=True):
            start, stop, step = side.indices(length)
            if step != 1 or start >= stop:
                raise ValueError(f"the box is empty or has a step along {axis}")
            if axis == COLOUR and stop - start != length:
                raise ValueError("a box must have all the colours")
            sides.append(slice(start, stop))
        return tuple(sides)

    def reorder_box(self, box: Box, axes: Sequence[str]) -> Box:
        """Return a box for an array with the given axes, in which alpha is the last colour.

        An axis that the data does not have is of length 1.
        """
        sides = dict(zip(self.axes, self.resolve(box), strict=True))
        if self.template.alpha is not None:
            sides[COLOUR] = slice(0, sides[COLOUR].stop + 1)
        return tuple(sides.get(axis, slice(0, 1)) for axis in axes)

    def shape_in_order(self, axes: Sequence[str]) -> tuple[int, ...]:
        """Return the shape of an array with the given axes, in which alpha is the last colour."""
        return lengths(self.reorder_box((), axes))

    def with_values(self, box: Box, pixels: Pixels, alpha: Pixels | None) -> Data:
        """Return the data of a box from its values, with the labels and voids of that box."""
        data = replace(self.template, pixels=pixels, alpha=alpha)
        if pixels.shape == self.shape:
            return data
        box = self.resolve(box)
        sides = dict(zip(self.axes, box, strict=True))
        labels = {axis: names[sides[axis]] for axis, names in data.labels.items()}
        voids = data.void_mask
        if voids is not None:
            voids = np.broadcast_to(voids, self.shape)[box]
        # `encoded` belongs to the whole file.
        return replace(data, labels=labels, void_mask=voids, encoded=None)

    def check_parts(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Yield the parts with resolved boxes. Raise a ValueError unless they tile the data."""
        starts = stops = np.empty((0, len(self.shape)), np.int64)
        lacking = math.prod(self.shape)
        for box, part in parts:
            box = self.resolve(box)
            if part.pixels.shape != lengths(box) or part.pixels.dtype.name != self.dtype.name:
                raise ValueError("a part does not have its box's shape and the header's type")
            if (part.alpha is None) != (self.template.alpha is None):
                raise ValueError("a part must have alpha exactly if the header has it")
            start, stop = [side.start for side in box], [side.stop for side in box]
            if ((starts < stop) & (stops > start)).all(axis=1).any():
                raise ValueError("two parts overlap")
            starts, stops = np.vstack([starts, start]), np.vstack([stops, stop])
            lacking -= part.pixels.size
            yield box, part
        if lacking:
            raise ValueError(f"the parts leave out {lacking} values")

    def assemble(self, parts: Iterable[Part]) -> Data:
        """Join checked parts into the whole data. A single part is not copied."""
        whole = None
        for box, part in parts:
            if part.pixels.shape == self.shape:
                whole = replace(
                    self.template, pixels=part.pixels, alpha=part.alpha, void_mask=part.void_mask
                )
                continue
            if whole is None:
                whole = self._allocate()
            whole.pixels[box] = part.pixels
            if whole.alpha is not None:
                whole.alpha[box[:-1]] = part.alpha
            if whole.void_mask is not None and part.void_mask is not None:
                whole.void_mask[box] = part.void_mask
        assert whole is not None
        return whole

    def _allocate(self) -> Data:
        """Return data with this header, whose values are unset and in which nothing is a void."""
        if math.prod(self.shape) > MAX_STACK_VALUES and not self.template.is_picture:
            raise ValueError(
                "this format needs all the values at once, and the limit for that is"
                f" {MAX_STACK_VALUES // 10**6} million"
            )
        data = replace(self.template, pixels=np.empty(self.shape, self.dtype))
        if data.alpha is not None:
            data = replace(data, alpha=np.empty(data.alpha.shape, data.alpha.dtype))
        if data.void_mask is not None:
            data = replace(data, void_mask=np.zeros(self.shape, bool))
        return data
