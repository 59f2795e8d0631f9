"""How a stack is looked at, and the picture that this makes of its arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np

from ctn_gui.core.data.data import COLOUR, TIME, Data
from ctn_gui.core.data.pixels import Missing, Pixels, picture_type
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.box import Box
from ctn_gui.io.display import COLOUR_MAPS, GREY


@dataclass(frozen=True)
class SliceSettings:
    """It belongs to the view, and changes no value."""

    plane: Plane = field(default_factory=Plane)
    along: str = ""  # the axis that keys step along, and that the spectrum follows
    colour_map: str = GREY
    mix: tuple[int, int, int] | None = None  # the bands that show as red, green and blue
    own_levels: bool = False  # each slice has its own black and white

    @classmethod
    def first(cls, stack: Data) -> Self:
        """A film at its start, and all else in the middle. Bands differ much in brightness."""
        lengths = zip(stack.axes, stack.pixels.shape, strict=True)
        plane = Plane({axis: 0 if axis == TIME else length // 2 for axis, length in lengths})
        counts = stack.pixels.dtype not in (np.uint8, bool)
        return cls(plane, own_levels=counts and bool(stack.spectral_axis)).within(stack)

    def within(self, stack: Data) -> Self:
        """The nearest one that this stack allows."""
        seen = replace(self, plane=self.plane.within(stack))
        hidden, bands, grey = seen.hidden(stack), seen.band_axis(stack), stack.axes[-1] != COLOUR
        mix = None
        if self.mix and bands:
            red, green, blue = (min(max(0, each), hidden[bands] - 1) for each in self.mix)
            mix = red, green, blue
        longest = max(hidden, key=hidden.__getitem__, default="")
        return replace(
            seen,
            along=self.along if self.along in hidden else longest,
            colour_map=self.colour_map if grey and self.colour_map in COLOUR_MAPS else GREY,
            mix=mix,
            own_levels=self.own_levels and grey,
        )

    def hidden(self, stack: Data) -> dict[str, int]:
        """The length of each axis that there is to move along."""
        lengths = zip(stack.axes, stack.pixels.shape, strict=True)
        return {a: n for a, n in lengths if n > 1 and a not in (*self.plane.shown, COLOUR)}

    def band_axis(self, stack: Data) -> str | None:
        """The axis of which three places could show as colour."""
        axis = stack.spectral_axis
        return axis if axis in self.hidden(stack) and stack.axes[-1] != COLOUR else None

    def position(self, axis: str) -> int:
        return self.plane.at.get(axis, 0)

    def moved(self, axis: str, position: int) -> Self:
        return replace(self, plane=self.plane.moved(axis, position), along=axis)


def usual_mix(bands: int) -> tuple[int, int, int]:
    """Long waves are red. Two channels are magenta and green, as microscopists show them."""
    if bands <= 3:
        return 0, 1, 2 * (bands == 3)
    return 3 * bands // 4, bands // 2, bands // 6


@dataclass(frozen=True, eq=False)
class PlaneSlicer:
    """Gives what is seen of the arrays of some data: a stack's plane, or all of a picture."""

    data: Data
    sight: SliceSettings = field(default_factory=SliceSettings)

    @property
    def planes(self) -> tuple[Plane, ...]:
        """One, or three in false colour."""
        sight, axis = self.sight, self.sight.band_axis(self.data)
        if sight.mix and axis:
            return tuple(sight.plane.moved(axis, band) for band in sight.mix)
        return (sight.plane,)

    @property
    def key(self) -> tuple[object, ...]:
        """The same for lenses that see the same part of an array."""
        return tuple(plane.key for plane in self.planes) if self.data.is_stack else ()

    @property
    def shape(self) -> tuple[int, ...]:
        """H × W × 1 or 3."""
        data = self.data
        if not data.is_stack:
            return data.pixels.shape
        colours = data.pixels.shape[-1] if data.axes[-1] == COLOUR else len(self.planes)
        return (*self.sight.plane.size(data), colours)

    @property
    def alpha(self) -> Pixels | None:
        data = self.data
        if data.alpha is None or not data.is_stack:
            return data.alpha
        return self.sight.plane.cut(data, data.alpha[..., None])[..., 0]

    def marks(self, missing: Missing | None) -> Missing | None:
        if missing is None or not self.data.is_stack:
            return missing
        return np.dstack([plane.cut(self.data, missing) for plane in self.planes])

    def reader(self, read: Callable[[Any], Pixels]) -> Callable[[Box], Pixels]:
        """From what reads parts of the whole data, what reads boxes of the picture in view."""
        data = self.data
        if not data.is_stack:
            return read

        @cache
        def seen() -> Pixels:
            # Without the index of colour, which alpha lacks.
            places = (
                p.index(data, data.pixels.shape)[: len(data.further_axes) + 2] for p in planes
            )
            parts = [plane.cut(data, read(at)) for plane, at in zip(planes, places, strict=True)]
            values = parts[0] if len(parts) == 1 else np.dstack(parts)
            return values.astype(picture_type(values.dtype), copy=False)

        planes = self.planes
        return lambda box: seen()[box]
