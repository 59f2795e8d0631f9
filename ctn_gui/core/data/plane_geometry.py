"""How a plane of a volume is drawn: the shape of its pixels, and the names of its sides."""

from dataclasses import dataclass

# A calibration that goes beyond this is more likely a wrong unit, and could not be seen anyway.
MOST_STRETCH = 100.0


@dataclass(frozen=True)
class PlaneGeometry:
    """The shape of a plane's pixels, and its anatomical labels. The default is a picture's."""

    pixel_size: tuple[float, float] = (1.0, 1.0)  # width and height; the smaller one is 1
    sides: str = ""  # the letters at the left, right, top and bottom, such as "LRAP", or none

    def size(self, shape: tuple[int, ...]) -> tuple[float, float]:
        """Return the width and height at which H × W pixels are drawn, at a zoom of 1."""
        return shape[1] * self.pixel_size[0], shape[0] * self.pixel_size[1]
