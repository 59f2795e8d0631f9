"""The settings with which a stack is viewed, and cutting the viewed slice from its arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np

from ctn_gui.core.data.data import COLOUR, TIME, Data
from ctn_gui.core.data.pixels import Missing, Pixels, picture_type
from ctn_gui.core.data.plane_geometry import PlaneGeometry
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry.box import Box
from ctn_gui.io.display import COLOUR_MAPS, GREY
from ctn_gui.io.metadata.anatomy import anatomical_planes, geometry_of, upright


@dataclass(frozen=True)
class SliceSettings:
    """The plane of a stack that is in view, and its colours. They change no value."""

    plane: Plane = field(default_factory=Plane)
    along: str = ""  # the axis that keys step along, and that the spectrum follows
    colour_map: str = GREY
    mix: tuple[int, int, int] | None = None  # the bands that show as red, green and blue
    own_levels: bool = False  # each slice has its own black and white

    @classmethod
    def initial(cls, stack: Data, across: str = "") -> Self:
        """Return the settings to open a stack with: the first frame, or else the middle slice.

        A volume with an orientation opens on its axial plane, unless that would show the axis
        `across`. Spectral bands differ much in brightness, so each gets its own contrast limits.
        """
        lengths = zip(stack.axes, stack.pixels.shape, strict=True)
        at = {axis: 0 if axis == TIME else length // 2 for axis, length in lengths}
        # The one slice of a thin scan is seen whole, and not from its edge.
        wide = (each for each in anatomical_planes(stack).values() if min(each.size(stack)) > 1)
        plane = replace(next((each for each in wide if across not in each.shown), Plane()), at=at)
        counts = stack.pixels.dtype not in (np.uint8, bool)
        return cls(plane, own_levels=counts and bool(stack.spectral_axis)).clamped_to(stack)

    def clamped_to(self, stack: Data) -> Self:
        """Return the nearest settings that are valid for this stack, with the plane upright."""
        moved = replace(self, plane=upright(stack, self.plane.within(stack)))
        hidden = moved.slider_axes(stack)
        bands = moved.band_axis(stack)
        grey = stack.axes[-1] != COLOUR
        mix = None
        if self.mix and bands:
            red, green, blue = (min(max(0, each), hidden[bands] - 1) for each in self.mix)
            mix = red, green, blue
        longest = max(hidden, key=hidden.__getitem__, default="")
        return replace(
            moved,
            along=self.along if self.along in hidden else longest,
            colour_map=self.colour_map if grey and self.colour_map in COLOUR_MAPS else GREY,
            mix=mix,
            own_levels=self.own_levels and grey,
        )

    def slider_axes(self, stack: Data) -> dict[str, int]:
        """Return the length of each axis that is not shown and has more than one slice."""
        lengths = zip(stack.axes, stack.pixels.shape, strict=True)
        return {a: n for a, n in lengths if n > 1 and a not in (*self.plane.shown, COLOUR)}

    def band_axis(self, stack: Data) -> str | None:
        """Return the spectral axis of which three bands could show as colour, or None."""
        axis = stack.spectral_axis
        return axis if axis in self.slider_axes(stack) and stack.axes[-1] != COLOUR else None

    def position(self, axis: str) -> int:
        """Return the index of the slice in view along an axis."""
        return self.plane.at.get(axis, 0)

    def moved(self, axis: str, position: int) -> Self:
        """Return the settings at another position along an axis, which becomes `along`."""
        return replace(self, plane=self.plane.moved(axis, position), along=axis)


def default_rgb_bands(bands: int) -> tuple[int, int, int]:
    """Return the indices of the bands to show as red, green and blue, out of `bands`.

    Long waves are red. Two channels are magenta and green, as microscopists show them.
    """
    if bands <= 3:
        return 0, 1, 2 if bands == 3 else 0
    return 3 * bands // 4, bands // 2, bands // 6


@dataclass(frozen=True, eq=False)
class PlaneSlicer:
    """An object that cuts the plane in view from a stack's arrays. Pictures pass whole."""

    data: Data
    slice_settings: SliceSettings = field(default_factory=SliceSettings)

    @property
    def planes(self) -> tuple[Plane, ...]:
        """Return the planes in view: one, or three in false colour."""
        slice_settings, axis = self.slice_settings, self.slice_settings.band_axis(self.data)
        if slice_settings.mix and axis:
            return tuple(slice_settings.plane.moved(axis, band) for band in slice_settings.mix)
        return (slice_settings.plane,)

    @property
    def key(self) -> tuple[object, ...]:
        """Return a value that is equal for slicers that cut the same part of an array."""
        return tuple(plane.key for plane in self.planes) if self.data.is_stack else ()

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of the picture in view: H × W × 1 or H × W × 3."""
        data = self.data
        if not data.is_stack:
            return data.pixels.shape
        colours = data.pixels.shape[-1] if data.axes[-1] == COLOUR else len(self.planes)
        return (*self.slice_settings.plane.size(data), colours)

    @property
    def geometry(self) -> PlaneGeometry:
        """Return the shape of the pixels in view, and the labels of the picture's sides."""
        data = self.data
        return geometry_of(data, self.slice_settings.plane) if data.is_stack else PlaneGeometry()

    @property
    def alpha(self) -> Pixels | None:
        """Return the H × W transparency of the picture in view, or None."""
        data = self.data
        if data.alpha is None or not data.is_stack:
            return data.alpha
        return self.slice_settings.plane.cut(data, data.alpha[..., None])[..., 0]

    def slice_mask(self, missing: Missing | None) -> Missing | None:
        """Return the part of a mask that lies in the planes in view, as H × W × C."""
        if missing is None or not self.data.is_stack:
            return missing
        return np.dstack([plane.cut(self.data, missing) for plane in self.planes])

    def reader(self, read: Callable[[Any], Pixels]) -> Callable[[Box], Pixels]:
        """Turn a function that reads the whole data into one that reads boxes of the view."""
        data = self.data
        if not data.is_stack:
            return read

        @cache
        def read_view() -> Pixels:
            """Return the whole H × W × C picture in view."""
            # Without the index of colour, which alpha lacks.
            places = (
                p.index(data, data.pixels.shape)[: len(data.further_axes) + 2] for p in planes
            )
            parts = [plane.cut(data, read(at)) for plane, at in zip(planes, places, strict=True)]
            values = parts[0] if len(parts) == 1 else np.dstack(parts)
            return values.astype(picture_type(values.dtype), copy=False)

        planes = self.planes
        return lambda box: read_view()[box]
