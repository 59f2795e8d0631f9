"""Blending a restored picture with the one it came from."""

import numpy as np

from ctn_gui.core.options import Option
from ctn_gui.core.pixels import Pixels, from_unit, row_bands, to_unit
from ctn_gui.core.task import Task

STRENGTH = Option.of(
    "strength",
    1.0,
    "How much of the noise removal to keep, from 0 to 1. Holes are always filled.",
    low=0,
    high=1,
)


def blend(task: Task, restored: Pixels, strength: float) -> Pixels:
    """At 1 the result, at 0 the input's observed values. Holes stay filled at any strength."""
    if strength == 1 or task.sigma == 0:
        return restored
    blended = restored.copy()
    for band in row_bands(*restored.shape[:2]):
        before, after = to_unit(task.pixels[band]), to_unit(restored[band])
        observed = np.isfinite(before)
        if task.missing is not None:
            observed &= ~task.missing[band]
        before = np.where(observed, before, after)
        blended[band] = from_unit(before + np.float32(strength) * (after - before), restored.dtype)
    return blended
