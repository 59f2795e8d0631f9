"""The error map: how much a result differs from a reference, as indices into 256 colours."""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Pixels, to_unit

# The difference, on a 0..255 scale, that gets the last colour. It is fixed so that maps compare.
ERROR_RANGE = 64


def error_levels(result: Pixels, reference: Pixels) -> NDArray[np.uint8]:
    """Return the H × W colour indices for the mean absolute difference of the channels."""
    difference = np.abs(to_unit(result) - to_unit(reference)).mean(axis=2)
    level = np.nan_to_num(difference * (255 * 255 / ERROR_RANGE), nan=255)
    return level.clip(0, 255).astype(np.uint8)
