"""An array with named axes, and everything that a faithful save needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from PIL import Image

from ctn_gui.core.cores import MAX_ORDER
from ctn_gui.core.data.levels import nominal_range
from ctn_gui.core.data.pixels import (
    MAX_PIXELS,
    PICTURE_TYPES,
    Missing,
    Pixels,
    find_voids,
    from_unit,
    is_fixed_point,
    is_numeric,
    mask_union,
    peak,
    shared_axes,
    to_unit,
)
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import WHOLE, Box

ROWS, COLUMNS, COLOUR = PICTURE_AXES = ("rows", "columns", "colour")
DEPTH, TIME, BANDS, SLICES = FURTHER_AXES = ("depth", "time", "bands", "slices")
SPATIAL = (ROWS, COLUMNS, DEPTH)


@dataclass(frozen=True, eq=False)
class Data:
    """A picture or a tensor of any order, with its named axes and its file's metadata.

    A stack is a tensor of any real type: rows × columns × further axes, then colour if it has any.
    """

    pixels: Pixels
    alpha: Pixels | None = None  # the pixels' type and shape, less colour; not premultiplied
    icc: bytes | None = None  # describes `pixels` as they are now; None means sRGB
    exif: bytes | None = None  # a TIFF block with the orientation reset and no thumbnail
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    no_data: float | None = None  # the value, which may be NaN, that marks a GeoTIFF's voids
    frame: int = 0  # which of the file's `frames` this is, from 0
    frames: int = 1
    notices: tuple[str, ...] = ()  # sentences to show when the picture is opened
    # How the file was encoded, such as a JPEG's tables. Only `io` knows what it holds.
    origin: Mapping[str, Any] = field(default_factory=dict)
    axes: tuple[str, ...] = PICTURE_AXES
    # Parts of the file that are saved as they were: a JPEG's blocks, sound, other variables.
    encoded: bytes | None = None
    # For the axes of a stack whose file says so: the length of a step and its unit, such as "mm",
    spacing: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    # and a name for each position.
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Voids that a GeoTIFF's mask page marks, whatever their values. A length of 1 is a whole axis.
    void_mask: Missing | None = None

    @classmethod
    def of_tensor(cls, values: Pixels, axes: Sequence[str] | None = None) -> Self:
        """Wrap a tensor, or raise an InputError.

        By default its first modes are rows and columns.
        """
        if not is_numeric(values.dtype):
            raise InputError(
                f"The tensor must hold real numbers of up to 64 bits, not {values.dtype}."
            )
        if not 2 <= values.ndim <= MAX_ORDER or values.size == 0:
            raise InputError(
                f"The tensor must have 2 to {MAX_ORDER} modes, none of them empty, but its shape is"
                f" {values.shape}."
            )
        if axes is None:
            axes = (ROWS, COLUMNS, *(f"mode {mode}" for mode in range(3, values.ndim + 1)))
        if isinstance(axes, str) or not len(axes) == len(set(axes)) == values.ndim:
            raise InputError(f"The tensor needs {values.ndim} different axis names, not {axes!r}.")
        return cls(values, axes=tuple(axes))

    @property
    def is_picture(self) -> bool:
        """Whether this is one grey or colour picture, H × W × 1 or 3."""
        pixels = self.pixels
        usual = pixels.shape[2:] in ((1,), (3,)) and pixels.dtype in PICTURE_TYPES
        return usual and self.axes == PICTURE_AXES

    @property
    def is_stack(self) -> bool:
        """Whether this has rows and columns first, but is not a picture."""
        return self.axes[:2] == (ROWS, COLUMNS) and not self.is_picture

    @property
    def further_axes(self) -> dict[str, int]:
        """The length of each axis that a picture does not have, by name."""
        lengths = zip(self.axes, self.pixels.shape, strict=True)
        return {axis: length for axis, length in lengths if axis not in PICTURE_AXES}

    @property
    def spectral_axis(self) -> str | None:
        """The name of the axis along which values may be a spectrum, or None."""
        further = self.further_axes
        return next((axis for axis in (BANDS, SLICES) if further.get(axis, 0) > 1), None)

    def position_name(self, axis: str, position: int) -> str:
        """Return the file's name for a place along an axis, such as "DAPI" or "1.2 s", or ""."""
        if names := self.labels.get(axis):
            return names[position]
        step, unit = self.spacing.get(axis, (0.0, ""))
        return f"{position * step:.5g} {unit}".strip() if step else ""

    @property
    def is_measurement(self) -> bool:
        """Whether the values are floats, or signed or wide integers."""
        return not is_fixed_point(self.pixels.dtype)

    def levels(self, unseen: Missing | None = None) -> tuple[float, float]:
        """Return the values that stand for black and white, judged without the `unseen` ones."""
        if limits := self.origin.get("levels"):  # of a large file, or of an earlier project
            return float(limits[0]), float(limits[1])
        if (bits := self.origin.get("count_bits")) and self.pixels.dtype.kind == "u":
            return 0.0, 2.0**bits - 1
        unseen = mask_union(unseen, self.voids())
        return nominal_range(self.pixels, unseen, counts=bool(self.origin.get("counts")))

    @cached_property
    def black_and_white(self) -> tuple[float, float]:
        """The values that stand for black and white."""
        return self.levels()

    @property
    def span(self) -> float:
        """White less black."""
        black, white = self.black_and_white
        return white - black

    def check(self, name: str, missing: Missing | None) -> None:
        """Raise an InputError if no run can take this data with this mask."""
        shape = self.pixels.shape
        if len(shape) != len(self.axes) or 0 in shape:
            raise InputError(f"{name} must be a grey or RGB picture, not of shape {shape}.")
        if self.is_picture and shape[0] * shape[1] > MAX_PIXELS:
            raise InputError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
        if missing is None:
            return
        fits = missing.ndim == len(shape) and all(
            ours == theirs or (ours == 1 and (axis == COLOUR or not self.is_picture))
            for axis, ours, theirs in zip(self.axes, missing.shape, shape, strict=True)
        )
        if not fits:
            rule = "" if self.is_picture else "; each mode needs the same length, or 1"
            raise InputError(
                f"The mask's shape is {missing.shape}, but that of {name} is {shape}{rule}."
            )

    def sheet(self, array: Pixels) -> Pixels:
        """Lay the values, or a mask of them, out as one picture, one slice below another."""
        if self.is_picture:
            return array
        last = [self.axes.index(name) for name in (ROWS, COLUMNS) if name in self.axes]
        array = np.broadcast_to(array, self.pixels.shape)
        array = np.moveaxis(array, last, range(-len(last), 0))
        return array.reshape(-1, array.shape[-1], 1)

    def part(self, area: Box) -> Self:
        """Return one box of the data, with its alpha and its voids."""
        if area is WHOLE:
            return self
        alpha = None if self.alpha is None else self.alpha[area]
        voids = self.void_mask
        if voids is not None:
            voids = np.broadcast_to(voids, self.pixels.shape)[area]
        return replace(self, pixels=self.pixels[area], alpha=alpha, encoded=None, void_mask=voids)

    def with_pixels(self, pixels: Pixels) -> Self:
        """Return the same file with other pixels. Alpha and DPI follow their size and type.

        A void of the `void_mask` that gets a new value has been filled, and is a void no more.
        """
        voids = self._unfilled_voids(pixels)
        if self.is_stack:
            return replace(self, pixels=pixels, void_mask=voids)
        alpha, dpi = self.alpha, self.dpi
        (height, width), (old_height, old_width) = pixels.shape[:2], self.pixels.shape[:2]
        if dpi and self.pixels.size:
            dpi = dpi[0] * (width / old_width), dpi[1] * (height / old_height)
        if alpha is not None and (alpha.shape, alpha.dtype) != (pixels.shape[:2], pixels.dtype):
            size = width, height
            opacity = Image.fromarray(to_unit(alpha).astype(np.float32, copy=False))
            resized = opacity.resize(size, Image.Resampling.BILINEAR)
            alpha = from_unit(np.asarray(resized), pixels.dtype)
        return replace(self, pixels=pixels, alpha=alpha, dpi=dpi, void_mask=voids)

    def _unfilled_voids(self, pixels: Pixels) -> Missing | None:
        """Return the part of `void_mask` that these new pixels leave unchanged, or None."""
        if self.void_mask is None or pixels.shape != self.pixels.shape:
            return None
        changed = (pixels != self.pixels) & (pixels == pixels)  # NaN fills nothing
        return self.void_mask & ~changed.any(shared_axes(self.void_mask), keepdims=True)

    def transparent(self) -> Missing | None:
        """Mark the pixels that are more than half transparent. Return None if there are none."""
        if self.alpha is None:
            return None
        clear = self.alpha < peak(self.alpha.dtype) / 2
        return clear[..., None] if clear.any() else None

    def voids(self) -> Missing | None:
        """Mark the values that are `no_data`, ±3.4e38 or in the `void_mask`, or return None."""
        found = find_voids(self.pixels, self.no_data)
        if self.void_mask is None or not self.void_mask.any():
            return found
        return mask_union(found, np.broadcast_to(self.void_mask, self.pixels.shape))

    def void_value(self) -> float | None:
        """Return the value to write for a void: `no_data`, or else the one that the voids have."""
        if self.no_data is None and (voids := find_voids(self.pixels, None)) is not None:
            return float(self.pixels.flat[voids.argmax()])
        return self.no_data

    def ignored(self) -> Missing | None:
        """Mark the values that are no part of the picture: voids, and what alpha hides wholly."""
        hidden = None if self.alpha is None or self.alpha.all() else self.alpha[..., None] == 0
        return mask_union(self.voids(), hidden)

    def made_opaque(self) -> Self:
        """Return the data with a fully opaque alpha, which cannot hide a repair."""
        if self.alpha is None:
            return self
        return replace(self, alpha=np.full_like(self.alpha, peak(self.alpha.dtype)))
