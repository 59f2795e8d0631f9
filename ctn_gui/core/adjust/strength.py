"""Setting the strength of denoising, by blending a restored picture with its input."""

from typing import Literal

import numpy as np

from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.pixels import Pixels, cast_to, from_unit, row_bands_of, to_unit
from ctn_gui.core.options import AUTO, Option
from ctn_gui.core.task import Task

STRENGTH = Option.of(
    "strength",
    1.0,
    "How much of the noise removal to keep, from 0 to 1. Holes are always filled.",
    low=0,
    high=1,
)
COLOUR_STRENGTH = Option.of(
    "colour_strength",
    AUTO,
    "The strength for colour noise alone; Strength is then for brightness. Auto is the same.",
    kind=float,
    low=0,
    high=1,
    automatic=True,
)
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def blend(
    task: Task, restored: Pixels, strength: float, colour: float | Literal["auto"] = AUTO
) -> Pixels:
    """Blend a denoised result with its input: `strength` 1 gives the result, and 0 the input.

    Holes stay filled at any strength. With a strength for `colour`, the first one is for brightness
    alone.
    """
    has_colour = task.data.axes[-1] == COLOUR and restored.shape[-1] == 3
    colour = strength if colour == AUTO or not has_colour else colour
    if strength == colour == 1 or task.sigma == 0:
        return restored
    blended = restored.copy()
    for band in row_bands_of(restored):
        before, after = task.pixels[band], restored[band]
        if task.data.is_picture:
            before, after = to_unit(before), to_unit(after)
        else:
            before, after = before.astype(np.float64), after.astype(np.float64)
        observed = np.isfinite(before)
        if task.missing is not None:
            observed &= ~np.broadcast_to(task.missing, restored.shape)[band]
        if task.ignored is not None:
            observed &= ~task.ignored[band]
        noise = np.subtract(before, after, out=np.zeros_like(after), where=observed)
        left = np.float32(1 - colour) * noise
        if colour != strength:
            left += np.float32(colour - strength) * (noise @ _LUMA)
        mixed = before if strength == colour == 0 else after + left
        mixed = (from_unit if task.data.is_picture else cast_to)(mixed, restored.dtype)
        if task.data.no_data is not None:  # a blend must not make a void
            observed &= mixed != task.data.no_data
        np.copyto(blended[band], mixed, where=observed)
    return blended
