"""Cropping and straightening."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.data.levels import baseline
from ctn_gui.core.data.pixels import Missing, Pixels, cast_to, float_type

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class CropFrame:
    """A rectangle, perhaps turned, to crop from a picture.

    Places are (x, y), and the first pixel covers 0 to 1.
    """

    x: float  # of its centre
    y: float
    width: int
    height: int
    angle: float = 0.0  # degrees clockwise

    @classmethod
    def between(cls, corner: Vector, opposite: Vector, angle: float = 0.0) -> Self:
        """Return the frame with these two opposite corners, turned by `angle`."""
        width, height = np.abs(turn(-angle) @ (opposite - corner)).round().clip(1).astype(int)
        x, y = (corner + opposite) / 2
        return cls(float(x), float(y), int(width), int(height), angle)

    @classmethod
    def quarter_turn(cls, shape: tuple[int, ...], clockwise: bool) -> Self:
        """Return the frame that gives a whole picture of this shape, turned by 90 degrees."""
        height, width = shape[:2]
        return cls(width / 2, height / 2, height, width, -90 if clockwise else 90)

    @property
    def is_on_grid(self) -> bool:
        """Whether the frame's sides follow rows and columns, so that nothing is resampled."""
        return self.angle % 90 == 0

    @property
    def to_picture(self) -> Vector:
        """The 3 × 3 matrix that takes a place (x, y, 1) in the frame to the picture.

        A frame on the grid is moved onto whole pixels.
        """
        matrix = np.eye(3)
        matrix[:2, :2] = turn(self.angle)
        matrix[:2, 2] = (self.x, self.y) - matrix[:2, :2] @ (self.width / 2, self.height / 2)
        return matrix.round() if self.is_on_grid else matrix

    def within(self, shape: tuple[int, ...]) -> Self:
        """Shrink the frame about its centre, keeping its proportions, until it fits a picture."""
        size = np.array(shape[1::-1], float)
        centre = np.clip((self.x, self.y), 0.5, size - 0.5)
        reach = np.abs(turn(self.angle)) @ (self.width / 2, self.height / 2)
        scale = min(1, *np.minimum(centre, size - centre) / reach)
        width, height = (max(1, int(scale * side + 1e-6)) for side in (self.width, self.height))
        return replace(self, x=float(centre[0]), y=float(centre[1]), width=width, height=height)

    def cut(self, pixels: Pixels, unusable: Missing | None = None) -> Pixels:
        """Return the pixels inside the frame, turned upright.

        No `unusable` value is mixed into another.
        """
        if self.is_on_grid:
            corners = self.to_picture[:2] @ [[0, self.width], [0, self.height], [1, 1]]
            (left, right), (top, bottom) = np.sort(corners).astype(int)
            return np.rot90(pixels[top:bottom, left:right], round(self.angle / 90)).copy()
        # Pillow resamples in float32, which cannot hold fine detail beside a large offset.
        offset = baseline(pixels, unusable) if float_type(pixels.dtype) == np.float64 else 0.0
        with np.errstate(over="ignore"):  # from a void, which is copied below
            result = self._resample(pixels - offset if offset else pixels, Image.Resampling.BICUBIC)
        if offset:
            result = cast_to(result + offset, pixels.dtype)
        if unusable is not None:
            rows, columns = (
                self._resample(np.atleast_3d(places), Image.Resampling.NEAREST)[..., 0]
                for places in np.indices(pixels.shape[:2], np.int32)
            )
            nearest = pixels[rows, columns]
            np.copyto(result, nearest, where=self.reached_by(unusable))
        return result

    def reached_by(self, marked: Missing) -> Missing:
        """Return a mask of those pixels of the cropped picture that draw on a `marked` pixel."""
        if self.is_on_grid:
            return self.cut(marked)
        from scipy.ndimage import maximum_filter  # slow to import

        wider = maximum_filter(marked, size=(3, 3, 1)).astype(np.uint8) * np.uint8(255)
        return self._resample(wider, Image.Resampling.BILINEAR) > 0

    def _resample(self, pixels: Pixels, method: Image.Resampling) -> Pixels:
        """Sample each channel on the frame's turned grid, with one of Pillow's filters."""
        size, matrix = (self.width, self.height), tuple(self.to_picture[:2].ravel())
        result = np.empty((self.height, self.width, pixels.shape[2]), pixels.dtype)
        for channel in range(pixels.shape[2]):
            plane = Image.fromarray(pixels[..., channel].astype(np.float32))
            turned = plane.transform(size, Image.Transform.AFFINE, matrix, method)
            result[..., channel] = cast_to(np.array(turned), pixels.dtype)
        return result


def turn(degrees: float) -> Vector:
    """Return the 2 × 2 matrix that rotates (x, y) clockwise, where y points down."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])
