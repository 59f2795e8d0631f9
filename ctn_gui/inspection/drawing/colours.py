"""These functions map numbers to colours that can be read with red-green colour blindness."""

import numpy as np
from numpy.typing import NDArray

Colours = NDArray[np.uint8]

# The inks of an exported figure. The window takes the same roles from its theme.
EXPORT_COLOURS = {
    "panel": "#ffffff",
    "border": "#d2d6dc",
    "hover": "#e5e8ec",
    "text": "#1d232b",
    "muted": "#59626e",
    "accent": "#1668c7",
    "on_accent": "#ffffff",
    "selection": "#d7e7fa",
}
# From Okabe and Ito's set.
INDEX_INKS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
SECOND_INK = "#d55e00"
MARKER_INK = "#f0e442"

# Blue through near white to orange, evenly darker towards both ends.
_ANCHORS = ((12, 58, 122), (92, 156, 212), (246, 246, 244), (232, 140, 62), (128, 44, 4))
DIVERGING: Colours = (
    np.stack([np.interp(np.arange(255), np.linspace(0, 254, 5), c) for c in np.transpose(_ANCHORS)])
    .T.round()
    .astype(np.uint8)
)


def diverging_levels(values: NDArray[np.floating], limit: float) -> Colours:
    """Map values to uint8 levels: 0 at −limit, 127 at zero, and 254 at +limit."""
    scaled = values * np.float32(127 / limit if limit else 0)
    scaled += 127.5
    return scaled.clip(0, 254, out=scaled).astype(np.uint8)


def signed_colours(values: NDArray[np.floating], limit: float) -> Colours:
    """Return h × w × 3 uint8 colours for signed values, clipped at ±limit.

    An h × w array gets the diverging colour map. An h × w × 3 array is drawn in colour, with zero
    as mid-grey.
    """
    return (
        diverging_levels(values, limit)
        if values.ndim == 3
        else DIVERGING[diverging_levels(values, limit)]
    )


def max_abs(values: NDArray[np.floating]) -> float:
    """Return the largest absolute value in an array."""
    return float(max(values.max(), -values.min()))


def hex_to_rgb(ink: str) -> Colours:
    """Convert a colour such as "#0072b2" to three uint8 values."""
    return np.frombuffer(bytes.fromhex(ink[1:]), np.uint8)
